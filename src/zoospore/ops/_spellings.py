"""Operators whose meaning is written elsewhere, under another signature."""

from collections.abc import Callable, Sequence
from functools import partial as bind
from typing import Any

from zoospore._core.dtypes import Type
from zoospore._kernels import arithmetic, shapes
from zoospore._kernels.elementwise import Operand
from zoospore._tensor.tensor import Tensor


def floor_div(x: Operand, y: Operand) -> Tensor:
    """`x // y`."""
    return arithmetic.floor_divide(x, y)


def clip_by_value(
    x: Any, clip_value_min: Operand | None = None, clip_value_max: Operand | None = None
) -> Any:
    """`clamp` for a Tensor, or for each of a sequence of them."""
    if isinstance(x, tuple | list):
        return type(x)([arithmetic.clamp(each, clip_value_min, clip_value_max) for each in x])
    return arithmetic.clamp(x, clip_value_min, clip_value_max)


def permute(input: Tensor, axis: Sequence[int]) -> Tensor:
    """Puts the axes in the order `axis`."""
    return shapes.transpose(input, axis)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Inserts an axis of size one."""
    return shapes.expand_dims(input, dim)


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis, each without that axis."""
    return shapes.unstack(input, dim)


def dtype(x: Tensor) -> Type:
    """The element type."""
    return x.dtype


def depend(value: Any, expr: Any) -> Any:
    """`value`. Effects always happen in program order, so nothing needs to be tied to `expr`."""
    return value


def partial(*args: Any) -> Callable[..., Any]:
    """The first argument as a function, with the others bound."""
    return bind(args[0], *args[1:])


def print_(*input_x: Any) -> None:
    """Prints each argument on a line of its own, a Tensor with its shape and dtype."""
    print(*[repr(Tensor(item)) if isinstance(item, Tensor) else item for item in input_x], sep="\n")
