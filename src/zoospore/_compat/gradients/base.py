"""How a `*Grad` operator gets its result: it differentiates its forward operator."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import torch

from zoospore import mint
from zoospore._core import checks, promotion, staging
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.autodiff.gradients import vjp
from zoospore._eager.autodiff.pullback import tensors_in
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

Forward = Callable[..., object]
Shape = Sequence[int] | Tensor


class Gradient(Primitive):
    """The gradient of the operator `of`, whose attributes it takes."""

    of: ClassVar[type[Primitive]]

    def __init__(self, *attributes: object, **named: object) -> None:
        super().__init__()
        make: Callable[..., Primitive] = self.of
        self._forward = make(*attributes, **named)
        vars(self).update(self._forward.attrs)


def _widened(operand: object, is_differentiated: bool) -> object:
    if not isinstance(operand, Tensor):
        return operand
    if not is_integral(operand._data.dtype):
        return wrap(promotion.widened(operand._data))
    return wrap(operand._data.double()) if is_differentiated else operand


@staging.opaque
def gradients(
    forward: Forward, cotangent: Tensor | Sequence[Tensor], operands: Sequence[object], by: Sequence[int]
) -> tuple[Tensor, ...]:
    """The gradients of `forward(*operands)` for the operands at the positions `by`, in their dtypes.

    The cotangents are those of the first results. The sums are in float32 at least.
    """
    name = getattr(forward, "name", "a gradient operator")
    dtypes = [unwrap(name, operands[at]).dtype for at in by]
    cotangents = list(cotangent) if isinstance(cotangent, Sequence) else [cotangent]
    for each in cotangents:
        unwrap(name, each, "dout")
    wide = [_widened(operand, at in by) for at, operand in enumerate(operands)]

    def first_results(*points: Tensor) -> list[Tensor]:
        moved = dict(zip(by, points, strict=True))
        results = staging.callee(forward)(*[moved.get(at, operand) for at, operand in enumerate(wide)])
        return tensors_in(results)[: len(cotangents)]

    found = vjp(first_results, *tensors_in([wide[at] for at in by]))[1](*cotangents)
    return tuple([wrap(each._data.to(dtype)) for each, dtype in zip(found, dtypes, strict=True)])


def gradient(forward: Forward, cotangent: Tensor, *operands: object) -> Tensor:
    """The gradient of `forward(*operands)` for its first operand."""
    return gradients(forward, cotangent, operands, (0,))[0]


@staging.opaque
def zeros(shape: Shape, like: Tensor) -> Tensor:
    """Stands for an operand of which only the shape matters."""
    name = "a gradient operator"
    return wrap(unwrap(name, like, "dout").new_zeros(checks.integers(name, "shape", shape, 0)))


def transposed(linear: Forward, cotangent: Tensor, shape: Shape, *others: object) -> Tensor:
    """The gradient of an operator that is linear in its first operand, which has `shape`."""
    return gradient(linear, cotangent, zeros(shape, cotangent), *others)


def tangent(forward: Forward, direction: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The derivative of `y = forward(x)` in a direction: the gradient's own gradient for its cotangent."""
    return transposed(lambda dy, x: gradient(forward, dy, x), direction, y.shape, x)


@staging.opaque
def scaled(
    operator: str, cotangent: Tensor, y: Tensor, slope: Callable[[torch.Tensor], torch.Tensor]
) -> Tensor:
    """The gradient of an element-wise operator whose derivative is known from its result `y`."""
    result, given = unwrap(operator, y, "y"), unwrap(operator, cotangent, "dout")
    checks.same_dtype(operator, result, given)
    checks.broadcast(operator, result.shape, given.shape)
    return wrap((promotion.widened(given) * slope(promotion.widened(result)).conj()).to(given.dtype))


def masked(found: Sequence[Tensor], mask: Sequence[int]) -> tuple[Tensor, ...]:
    """A gradient that is not asked for is zero."""
    return tuple(
        [each if wanted else mint.zeros_like(each) for each, wanted in zip(found, mask, strict=True)]
    )
