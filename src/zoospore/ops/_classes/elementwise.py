"""Element-wise operators."""

from zoospore._kernels import (
    activation,
    arithmetic,
    logic,
    mathematics,
)
from zoospore._kernels.elementwise import Operand
from zoospore._tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Add(Primitive):
    """`x + y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.add(x, y)


class Sub(Primitive):
    """`x - y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.sub(x, y)


class Mul(Primitive):
    """`x * y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.mul(x, y)


class Div(Primitive):
    """`x / y`, in float32 for integers."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.div(x, y)


class RealDiv(Primitive):
    """`x / y` in the operands' dtype, so integers truncate."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.real_div(x, y)


class Exp(Primitive):
    """`e ** input`."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.exp(input)


class Tanh(Primitive):
    """The hyperbolic tangent."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.tanh(input)


class ReLU(Primitive):
    """`max(input, 0)`."""

    def __call__(self, input: Tensor) -> Tensor:
        return activation.relu(input)


class Sigmoid(Primitive):
    """The logistic function."""

    def __call__(self, input: Tensor) -> Tensor:
        return activation.sigmoid(input)


class GeLU(Primitive):
    """GELU in its tanh approximation."""

    def __call__(self, input: Tensor) -> Tensor:
        return activation.gelu(input, "tanh")


class Neg(Primitive):
    """`-input`."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.neg(input)


class Abs(Primitive):
    """The absolute value."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.abs(input)


class Square(Primitive):
    """`input * input`."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.square(input)


class Sqrt(Primitive):
    """The square root."""

    def __call__(self, x: Tensor) -> Tensor:
        return mathematics.sqrt(x)


class Log(Primitive):
    """The natural logarithm."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.log(input)


class Sin(Primitive):
    """The sine."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.sin(input)


class Cos(Primitive):
    """The cosine."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.cos(input)


class Pow(Primitive):
    """`input ** exponent`."""

    def __call__(self, input: Operand, exponent: Operand) -> Tensor:
        return arithmetic.pow(input, exponent)


class Maximum(Primitive):
    """The larger of each pair."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return arithmetic.maximum(input, other)


class Minimum(Primitive):
    """The smaller of each pair."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return arithmetic.minimum(input, other)


class Equal(Primitive):
    """`input == other`."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.equal(input, other)


class NotEqual(Primitive):
    """`input != other`."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.not_equal(input, other)


class Less(Primitive):
    """`input < other`."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.less(input, other)


class LessEqual(Primitive):
    """`input <= other`."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.less_equal(input, other)


class Greater(Primitive):
    """`input > other`."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.greater(input, other)


class GreaterEqual(Primitive):
    """`input >= other`."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return logic.greater_equal(input, other)


class LogicalAnd(Primitive):
    """Whether both hold."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return logic.logical_and(x, y)


class LogicalOr(Primitive):
    """Whether either holds."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return logic.logical_or(x, y)


class LogicalNot(Primitive):
    """Whether it does not hold."""

    def __call__(self, input: Tensor) -> Tensor:
        return logic.logical_not(input)


class Select(Primitive):
    """`input` where `condition` holds, `other` elsewhere."""

    def __call__(self, condition: Tensor, input: Operand, other: Operand) -> Tensor:
        return logic.where(condition, input, other)
