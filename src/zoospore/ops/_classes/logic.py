"""Comparisons, logic and selection by mask."""

from zoospore._core import checks
from zoospore._eager.operators.math import logic, mathematics
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Equal(Primitive):
    """`input == other`, element by element.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A bool Tensor of the broadcast shape. It is False where an operand is NaN.

    Examples:
        >>> print(ops.Equal()(Tensor([1, 2, 3]), 2))
        [False  True False]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.equal(input, other)


class NotEqual(Primitive):
    """`input != other`, element by element.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A bool Tensor of the broadcast shape. It is True where an operand is NaN.

    Examples:
        >>> print(ops.NotEqual()(Tensor([1, 2, 3]), 2))
        [ True False  True]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.not_equal(input, other)


class Less(Primitive):
    """`input < other`, element by element.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A bool Tensor of the broadcast shape. It is False where an operand is NaN.

    Examples:
        >>> print(ops.Less()(Tensor([1, 2, 3]), 2))
        [ True False False]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.less(input, other)


class LessEqual(Primitive):
    """`input <= other`, element by element.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A bool Tensor of the broadcast shape. It is False where an operand is NaN.

    Examples:
        >>> print(ops.LessEqual()(Tensor([1, 2, 3]), 2))
        [ True  True False]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.less_equal(input, other)


class Greater(Primitive):
    """`input > other`, element by element.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A bool Tensor of the broadcast shape. It is False where an operand is NaN.

    Examples:
        >>> print(ops.Greater()(Tensor([1, 2, 3]), 2))
        [False False  True]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.greater(input, other)


class GreaterEqual(Primitive):
    """`input >= other`, element by element.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A bool Tensor of the broadcast shape. It is False where an operand is NaN.

    Examples:
        >>> print(ops.GreaterEqual()(Tensor([1, 2, 3]), 2))
        [False  True  True]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.greater_equal(input, other)


class EqualCount(Primitive):
    """How many elements are equal, as a vector of one element in the dtype of `x`."""

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return logic.equal_count(x, y)


class IsNan(Primitive):
    """Whether each element is NaN."""

    def __call__(self, x: Tensor) -> Tensor:
        return mathematics.isnan(x)


class IsInf(Primitive):
    """Whether each element is infinite."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.isinf(input)


class IsFinite(Primitive):
    """Whether each element is neither infinite nor NaN."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.isfinite(input)


class LogicalAnd(Primitive):
    """Whether both are true, element by element. Any non-zero value counts as true.

    Inputs:
        x, y: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A bool Tensor of the broadcast shape.

    Examples:
        >>> print(ops.LogicalAnd()(Tensor([True, True, False]), Tensor([True, False, False])))
        [ True False False]
    """

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return logic.logical_and(x, y)


class LogicalOr(Primitive):
    """Whether either is non-zero."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return logic.logical_or(x, y)


class LogicalXor(Primitive):
    """Whether exactly one is non-zero."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return logic.logical_xor(x, y)


class LogicalNot(Primitive):
    """Whether each element is zero."""

    def __call__(self, x: Tensor) -> Tensor:
        return logic.logical_not(x)


class Select(Primitive):
    """`input` where `condition` holds, `other` elsewhere.

    Inputs:
        condition: a bool Tensor.
        input, other: Tensors or numbers. The three shapes broadcast together.

    Outputs:
        A Tensor of the broadcast shape, in the common dtype of `input` and `other`.

    Examples:
        >>> x = Tensor([-2, 3, -1])
        >>> print(ops.Select()(x > 0, x, 0))
        [0 3 0]
    """

    def __call__(self, condition: Tensor, input: Operand, other: Operand) -> Tensor:
        return logic.where(condition, input, other)


class MaskedFill(Primitive):
    """`value` where `mask` holds, in the dtype of `input_x`."""

    def __call__(self, input_x: Tensor, mask: Tensor, value: Operand) -> Tensor:
        return logic.masked_fill(input_x, mask, value)


class Heaviside(Primitive):
    """The unit step: 0 below zero, 1 above, and `values` at zero."""

    def __call__(self, x: Tensor, values: Operand) -> Tensor:
        return logic.heaviside(x, values)


class IsClose(Primitive):
    """Whether `|input - other| <= atol + rtol * |other|`."""

    def __init__(self, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> None:
        super().__init__()
        self.rtol, self.atol, self.equal_nan = rtol, atol, equal_nan

    def __call__(self, input: Tensor, other: Tensor) -> Tensor:
        return logic.isclose(input, other, self.rtol, self.atol, self.equal_nan)


class ApproximateEqual(Primitive):
    """Whether `|x - y| < tolerance`."""

    def __init__(self, tolerance: float = 1e-05) -> None:
        super().__init__()
        self.tolerance = checks.number_in("ApproximateEqual", "tolerance", tolerance, 0)

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return logic.approximate_equal(x, y, self.tolerance)
