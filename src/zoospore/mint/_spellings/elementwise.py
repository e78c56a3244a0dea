"""Element-wise operators under PyTorch's signatures."""

from typing import Any, overload

from zoospore._eager.operators.math import logic, mathematics, search
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor


@overload
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor: ...
@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """`input` where `condition` holds and `other` elsewhere; without them, the indices where it holds."""
    if input is None and other is None:
        return search.nonzero(condition, as_tuple=True)
    return logic.where(condition, input, other)


def sqrt(input: Tensor) -> Tensor:
    """The square root."""
    return mathematics.sqrt(input)
