"""Arithmetic on two or more operands."""

from collections.abc import Sequence

from zoospore._core import checks
from zoospore._eager.operators.math import arithmetic, compound
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Add(Primitive):
    """`input + other`, element by element.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A Tensor of the broadcast shape and the common dtype. A number takes the Tensor's dtype, except that a
        float with integers gives float32.

    Examples:
        >>> print(ops.Add()(Tensor([[10], [20]]), Tensor([1, 2])))
        [[11 12]
         [21 22]]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return arithmetic.add(input, other)


class Sub(Primitive):
    """`x - y`, element by element.

    Inputs:
        x, y: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A Tensor of the broadcast shape and the common dtype. A number takes the Tensor's dtype, except that a
        float with integers gives float32.

    Examples:
        >>> print(ops.Sub()(Tensor([5, 7]), 0.5))
        [4.5 6.5]
    """

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.sub(x, y)


class Mul(Primitive):
    """`input * other`, element by element.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A Tensor of the broadcast shape and the common dtype. A number takes the Tensor's dtype, except that a
        float with integers gives float32.

    Examples:
        >>> print(ops.Mul()(Tensor([[1], [10]]), Tensor([2, 3])))
        [[ 2  3]
         [20 30]]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return arithmetic.mul(input, other)


class Div(Primitive):
    """`x / y`, element by element.

    Inputs:
        x, y: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A Tensor of the broadcast shape and the common dtype. Integers give float32, unlike in `RealDiv`.

    Examples:
        >>> print(ops.Div()(Tensor([7, -7]), 2))
        [ 3.5 -3.5]
    """

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.div(x, y)


class RealDiv(Primitive):
    """`x / y` in the operands' dtype, so that integers truncate towards zero.

    Inputs:
        x, y: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A Tensor of the broadcast shape and the common dtype.

    Examples:
        >>> print(ops.RealDiv()(Tensor([7.0, -7.0]), 2), ops.RealDiv()(Tensor([7, -7]), 2))
        [ 3.5 -3.5] [ 3 -3]
    """

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.real_div(x, y)


class FloorDiv(Primitive):
    """`input // other`. An integer divided by zero saturates."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return arithmetic.floor_divide(input, other)


class TruncateDiv(Primitive):
    """`x / y`, rounded toward zero."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.truncate_div(x, y)


class FloorMod(Primitive):
    """`x % y`, with the sign of `y`. An integer modulo zero is 0."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.remainder(x, y)


class Mod(Primitive):
    """The remainder with the sign of `x`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.fmod(x, y)


class Pow(Primitive):
    """`input ** exponent`, element by element.

    Inputs:
        input, exponent: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A Tensor of the broadcast shape and the common dtype. Integers stay integers, so 2 to the power -1 is
        0.

    Examples:
        >>> print(ops.Pow()(Tensor([2.0, 9.0]), Tensor([3.0, 0.5])))
        [8. 3.]
    """

    def __call__(self, input: Operand, exponent: Operand) -> Tensor:
        return arithmetic.pow(input, exponent)


class Maximum(Primitive):
    """The larger of each pair; NaN if either is.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A Tensor of the broadcast shape and the common dtype.

    Examples:
        >>> print(ops.Maximum()(Tensor([1, 5, 3]), Tensor([4, 2, 3])))
        [4 5 3]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return arithmetic.maximum(input, other)


class Minimum(Primitive):
    """The smaller of each pair; NaN if either is.

    Inputs:
        input, other: Tensors or numbers whose shapes broadcast together.

    Outputs:
        A Tensor of the broadcast shape and the common dtype.

    Examples:
        >>> print(ops.Minimum()(Tensor([1, 5, 3]), Tensor([4, 2, 3])))
        [1 2 3]
    """

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return arithmetic.minimum(input, other)


class Fmax(Primitive):
    """The larger of each pair; NaN only if both are."""

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        return arithmetic.fmax(x1, x2)


class Fmin(Primitive):
    """The smaller of each pair; NaN only if both are."""

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        return arithmetic.fmin(x1, x2)


class Gcd(Primitive):
    """The greatest common divisor."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return arithmetic.gcd(input, other)


class Lcm(Primitive):
    """The least common multiple."""

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        return arithmetic.lcm(x1, x2)


class DivNoNan(Primitive):
    """`x1 / x2`, and 0 where `x2` is 0."""

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        return compound.div_no_nan(x1, x2)


class MulNoNan(Primitive):
    """`x * y`, and 0 where `y` is 0 even if `x` is not finite."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return compound.mul_no_nan(x, y)


class Xdivy(Primitive):
    """`x / y`, and 0 where `x` is 0."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return compound.xdivy(x, y)


class Xlogy(Primitive):
    """`input * log(other)`, and 0 where `input` is 0."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return compound.xlogy(input, other)


class SquaredDifference(Primitive):
    """The square of the distance between `x` and `y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return compound.squared_difference(x, y)


class Lerp(Primitive):
    """`input + weight * (end - input)`."""

    def __call__(self, input: Tensor, end: Operand, weight: Operand) -> Tensor:
        return compound.lerp(input, end, weight)


class Addcmul(Primitive):
    """`input_data + value * x1 * x2`."""

    def __call__(self, input_data: Tensor, x1: Tensor, x2: Tensor, value: Operand) -> Tensor:
        return compound.addcmul(input_data, x1, x2, value)


class Addcdiv(Primitive):
    """`input_data + value * x1 / x2`."""

    def __call__(self, input_data: Tensor, x1: Tensor, x2: Tensor, value: Operand) -> Tensor:
        return compound.addcdiv(input_data, x1, x2, value)


class AddN(Primitive):
    """The sum of tensors of one shape and dtype."""

    def __call__(self, x: Sequence[Tensor]) -> Tensor:
        return compound.addn(x)


class BiasAdd(Primitive):
    """Adds one value to each channel.

    Args:
        data_format: 'NCHW' or 'NCDHW' if the channels lie along axis 1, 'NHWC' if along the last.

    Inputs:
        input_x: a Tensor with two to five axes.
        bias: a vector with a value for each channel, in the dtype of `input_x`.

    Outputs:
        A Tensor in the shape and dtype of `input_x`.

    Examples:
        >>> print(ops.BiasAdd()(ops.zeros((1, 2, 3)), Tensor([1.0, 5.0])))
        [[[1. 1. 1.]
          [5. 5. 5.]]]
    """

    def __init__(self, data_format: str = "NCHW") -> None:
        super().__init__()
        self.data_format = checks.one_of("BiasAdd", "data_format", data_format, ("NCHW", "NHWC", "NCDHW"))

    def __call__(self, input_x: Tensor, bias: Tensor) -> Tensor:
        return compound.bias_add(input_x, bias, -1 if self.data_format == "NHWC" else 1)
