"""Operators on the parts of numbers: bits, special values, real and imaginary parts."""

from zoospore._eager.operators.math import arithmetic, complexes, mathematics, representation
from zoospore._eager.operators.math.elementwise import Number, Operand
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class BitwiseAnd(Primitive):
    """`x & y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.bitwise_and(x, y)


class BitwiseOr(Primitive):
    """`x | y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.bitwise_or(x, y)


class BitwiseXor(Primitive):
    """`x ^ y`."""

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return arithmetic.bitwise_xor(x, y)


class Invert(Primitive):
    """Flips every bit."""

    def __call__(self, x: Tensor) -> Tensor:
        return arithmetic.bitwise_not(x)


class LeftShift(Primitive):
    """`x1 << x2`."""

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        return arithmetic.bitwise_left_shift(x1, x2)


class RightShift(Primitive):
    """`input_x >> input_y`."""

    def __call__(self, input_x: Operand, input_y: Operand) -> Tensor:
        return arithmetic.bitwise_right_shift(input_x, input_y)


class PopulationCount(Primitive):
    """The number of bits that are set, as uint8."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return representation.population_count(input_x)


class CompareAndBitpack(Primitive):
    """`x > threshold`, with eight results along the last axis in each uint8, the first in the top bit."""

    def __call__(self, x: Tensor, threshold: Operand) -> Tensor:
        return representation.compare_and_bitpack(x, threshold)


class Complex(Primitive):
    """`real + imag * 1j`."""

    def __call__(self, real: Operand, imag: Operand) -> Tensor:
        return complexes.complex(real, imag)


class Polar(Primitive):
    """`abs * exp(angle * 1j)`."""

    def __call__(self, abs: Operand, angle: Operand) -> Tensor:
        return complexes.polar(abs, angle)


class Real(Primitive):
    """The real part, in the same memory."""

    def __call__(self, input: Tensor) -> Tensor:
        return complexes.real(input)


class Imag(Primitive):
    """The imaginary part, in the same memory; zeros for a real tensor."""

    def __call__(self, input: Tensor) -> Tensor:
        return complexes.imag(input)


class Conj(Primitive):
    """The complex conjugate."""

    def __call__(self, input: Tensor) -> Tensor:
        return complexes.conj(input)


class Angle(Primitive):
    """The argument in radians."""

    def __call__(self, input: Tensor) -> Tensor:
        return complexes.angle(input)


class ComplexAbs(Primitive):
    """The modulus of complex numbers."""

    def __call__(self, x: Tensor) -> Tensor:
        return mathematics.abs(x)


class Eps(Primitive):
    """The distance from 1 to the next float of the dtype of `x`, in its shape."""

    def __call__(self, x: Tensor) -> Tensor:
        return representation.eps(x)


class NextAfter(Primitive):
    """The float next to `input` in the direction of `other`."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return representation.nextafter(input, other)


class CheckNumerics(Primitive):
    """The same values; RuntimeError if one of them, or of their gradient, is NaN or infinite."""

    def __call__(self, x: Tensor) -> Tensor:
        return representation.check_numerics(x)


class FloatStatus(Primitive):
    """Whether a Tensor holds a NaN or an infinity, as a number that can be added up over gradients.

    Inputs:
        x: a Tensor of any shape.

    Outputs:
        A float32 Tensor of shape `(1,)`, which is 1 if it does and 0 if not.

    Examples:
        >>> print(ops.FloatStatus()(Tensor([1.0, np.inf])), ops.FloatStatus()(Tensor([1.0, 2.0])))
        [1.] [0.]
    """

    def __call__(self, x: Tensor) -> Tensor:
        return representation.float_status(x)


class NanToNum(Primitive):
    """Replaces NaN and the infinities; by default with 0 and the dtype's largest and least values."""

    def __init__(
        self, nan: Number | None = None, posinf: Number | None = None, neginf: Number | None = None
    ) -> None:
        super().__init__()
        self.nan, self.posinf, self.neginf = nan, posinf, neginf

    def __call__(self, input: Tensor) -> Tensor:
        return representation.nan_to_num(input, self.nan, self.posinf, self.neginf)
