"""Element-wise operators under other signatures."""

from typing import Any

from zoospore._kernels import arithmetic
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
