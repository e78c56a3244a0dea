"""The patterns that element-wise operators follow."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import torch

from zoospore._core import checks, promotion
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._eager.operators.math import unsigned

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Number: TypeAlias = bool | int | float
Operand: TypeAlias = Union["Tensor", Number]
Kernel: TypeAlias = Callable[..., torch.Tensor]


def unary(operator: str, kernel: Kernel, input: object) -> Tensor:
    payload = unwrap(operator, input)
    try:
        return wrap(kernel(payload))
    except RuntimeError as error:
        return wrap(_after_refusal(operator, kernel, error, payload))


def binary(operator: str, kernel: Kernel, left: Any, right: Any, takes_number: bool = True) -> Tensor:
    """Promotes and broadcasts two operands. `takes_number`: the kernel's right one may be a number."""
    # The usual operands need no promotion. A 0-d one might, as it may stand for a Python number.
    y: Any = None
    if isinstance(left, Holder) and (x := left._data).ndim:
        if isinstance(right, Holder):
            y = right._data
            if y.dtype is not x.dtype:
                y = None
        elif takes_number and type(right) in (float, int) and x.dtype.is_floating_point:
            y = right
    if y is None:
        if operator in getattr(right, "_takes_over", ()):
            result: Tensor = getattr(right, f"__r{operator}__")(left)
            return result
        x, y = (promotion.operands if takes_number else promotion.tensor_operands)(operator, left, right)
    try:
        return wrap(kernel(x, y))
    except RuntimeError as error:
        checks.broadcast(operator, x.shape, getattr(y, "shape", ()))
        return wrap(_after_refusal(operator, kernel, error, x, y))


def _after_refusal(
    operator: str, kernel: Kernel, error: RuntimeError, x: torch.Tensor, *others: Any
) -> torch.Tensor:
    """The result for a dtype that torch has no kernel for, or else the error in MindSpore's terms."""
    with suppress(RuntimeError):
        if x.dtype in promotion.WIDE_UNSIGNED:
            return unsigned.through_int64(operator, kernel, x, *others)
        if x.dtype is torch.bool and operator in ("sub", "relu"):
            return kernel(x.to(torch.int8), *(other * 1 for other in others)).bool()
    raise checks.explained(operator, error, [x]) from None


def promoted(operator: str, first: Any, *others: Any) -> list[torch.Tensor]:
    """Any number of operands as payloads of their common dtype, whose shapes broadcast together."""
    widest = first
    for other in others:
        widest = wrap(promotion.tensor_operands(operator, widest, other)[0])
    payloads = [to_payload(operand, widest._data.dtype) for operand in (first, *others)]
    checks.broadcast(operator, *(payload.shape for payload in payloads))
    return payloads


def in_float(kernel: Kernel) -> Kernel:
    """`kernel` for operands of one dtype, computed in float32 at least. Integers give float32."""

    def compute(*operands: torch.Tensor) -> torch.Tensor:
        result, dtype = kernel(*map(promotion.widened, operands)), operands[0].dtype
        return result.to(dtype) if dtype.is_floating_point else result

    return compute
