"""Elementary functions."""

from zoospore._eager.operators.math import arithmetic, mathematics
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Neg(Primitive):
    """`-input`."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.neg(input)


class Abs(Primitive):
    """The absolute value of each element.

    Inputs:
        input: a Tensor of any shape.

    Outputs:
        A Tensor of the same shape and dtype, except that complex numbers give their real magnitudes.

    Examples:
        >>> print(ops.Abs()(Tensor([-3, 0, 2])))
        [3 0 2]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.abs(input)


class Sign(Primitive):
    """-1, 0 or 1; 0 for NaN."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.sign(input)


class Square(Primitive):
    """`input * input`, element by element.

    Inputs:
        input: a Tensor of any shape.

    Outputs:
        A Tensor of the same shape and dtype.

    Examples:
        >>> print(ops.Square()(Tensor([-3, 0, 2])))
        [9 0 4]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.square(input)


class Sqrt(Primitive):
    """The square root of each element.

    Inputs:
        x: a Tensor of any shape. A negative element gives NaN.

    Outputs:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.Sqrt()(Tensor([0.25, 9.0, -1.0])))
        [0.5 3.  nan]
    """

    def __call__(self, x: Tensor) -> Tensor:
        return mathematics.sqrt(x)


class Rsqrt(Primitive):
    """`1 / sqrt(input)`."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.rsqrt(input)


class Reciprocal(Primitive):
    """`1 / x`, element by element.

    Inputs:
        x: a Tensor of any shape. Zero gives infinity.

    Outputs:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.Reciprocal()(Tensor([4, -2, 0])))
        [ 0.25 -0.5    inf]
    """

    def __call__(self, x: Tensor) -> Tensor:
        return mathematics.reciprocal(x)


class Exp(Primitive):
    """`e ** input`, element by element.

    Inputs:
        input: a Tensor of any shape.

    Outputs:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.Exp()(Tensor([0.0, 1.0])).round(decimals=3))
        [1.    2.718]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.exp(input)


class Expm1(Primitive):
    """`exp(input) - 1`, accurate near zero."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.expm1(input)


class Log(Primitive):
    """The natural logarithm of each element.

    Inputs:
        input: a Tensor of any shape. Zero gives minus infinity, and a negative element NaN.

    Outputs:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.Log()(Tensor([1.0, 2.0, 0.0])).round(decimals=3))
        [0.    0.693  -inf]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.log(input)


class Log1p(Primitive):
    """`log(1 + input)`, accurate near zero."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.log1p(input)


class Hypot(Primitive):
    """`sqrt(x1 ** 2 + x2 ** 2)`, without overflow."""

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        return mathematics.hypot(x1, x2)


class Sin(Primitive):
    """The sine of each element.

    Inputs:
        input: a Tensor of angles in radians.

    Outputs:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.Sin()(Tensor([0.0, np.pi / 6, np.pi / 2])).round(decimals=3))
        [0.  0.5 1. ]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.sin(input)


class Cos(Primitive):
    """The cosine of each element.

    Inputs:
        input: a Tensor of angles in radians.

    Outputs:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.Cos()(Tensor([0.0, np.pi / 3, np.pi])).round(decimals=3))
        [ 1.   0.5 -1. ]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.cos(input)


class Tan(Primitive):
    """The tangent."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.tan(input)


class Asin(Primitive):
    """The inverse sine."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.asin(input)


class ACos(Primitive):
    """The inverse cosine."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.acos(input)


class Atan(Primitive):
    """The inverse tangent."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.atan(input)


class Atan2(Primitive):
    """The angle of the point with ordinate `input` and abscissa `other`."""

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return mathematics.atan2(input, other)


class Sinh(Primitive):
    """The hyperbolic sine."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.sinh(input)


class Cosh(Primitive):
    """The hyperbolic cosine."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.cosh(input)


class Tanh(Primitive):
    """The hyperbolic tangent, `(exp(input) - exp(-input)) / (exp(input) + exp(-input))`.

    Inputs:
        input: a Tensor of any shape.

    Outputs:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.Tanh()(Tensor([-20.0, 0.0, 1.0])).round(decimals=3))
        [-1.     0.     0.762]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.tanh(input)


class Asinh(Primitive):
    """The inverse hyperbolic sine."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.asinh(input)


class Acosh(Primitive):
    """The inverse hyperbolic cosine."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.acosh(input)


class Atanh(Primitive):
    """The inverse hyperbolic tangent."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.atanh(input)


class Floor(Primitive):
    """Rounds each element down, towards minus infinity.

    Inputs:
        input: a Tensor of any shape.

    Outputs:
        A Tensor of the same shape and dtype.

    Examples:
        >>> print(ops.Floor()(Tensor([-1.5, 0.9, 2.0])))
        [-2.  0.  2.]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.floor(input)


class Ceil(Primitive):
    """Rounds up."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.ceil(input)


class Trunc(Primitive):
    """Rounds toward zero."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.trunc(input)


class Rint(Primitive):
    """Rounds to the nearest integer, halves to even."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return mathematics.round(input_x)


class Round(Primitive):
    """Rounds to `decimals` places, halves to even."""

    def __call__(self, input: Tensor, decimals: int = 0) -> Tensor:
        return mathematics.round(input, decimals=decimals)


class Inv(Primitive):
    """`1 / x` in the dtype of `x`, so integers truncate."""

    def __call__(self, x: Tensor) -> Tensor:
        return arithmetic.real_div(1, x)
