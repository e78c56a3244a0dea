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
    """`input` where `condition` holds and `other` elsewhere; without them, the indices where it holds.

    Args:
        condition: a bool Tensor.
        input, other: Tensors or numbers. The three shapes broadcast together.

    Returns:
        A Tensor of the broadcast shape, in the common dtype of `input` and `other`. Without them, a tuple
        with a vector of int64 indices for each axis.

    Examples:
        >>> x = Tensor([-2, 3, 5])
        >>> print(mint.where(x > 0, x, 0), *mint.where(x > 0))
        [0 3 5] [1 2]
    """
    if input is None and other is None:
        return search.nonzero(condition, as_tuple=True)
    return logic.where(condition, input, other)


def sqrt(input: Tensor) -> Tensor:
    """The square root of each element.

    Args:
        input: a Tensor of any shape. A negative element gives NaN.

    Returns:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(mint.sqrt(Tensor([0.25, 9.0, -1.0])))
        [0.5 3.  nan]
    """
    return mathematics.sqrt(input)
