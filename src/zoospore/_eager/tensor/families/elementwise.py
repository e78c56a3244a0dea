"""Element-wise methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from zoospore._core.dtypes import Type
from zoospore._core.holder import Holder
from zoospore._eager.operators.math import (
    arithmetic,
    bessel,
    complexes,
    compound,
    logic,
    mathematics,
    representation,
    special,
)
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.nn import activation
from zoospore._eager.tensor.methods import method

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


class ElementwiseMethods(Holder):
    __slots__ = ()

    add = method(arithmetic.add)
    subtract = method(arithmetic.sub)
    mul = method(arithmetic.mul)
    div = divide = true_divide = method(arithmetic.div)
    floor_divide = method(arithmetic.floor_divide)
    fmod = method(arithmetic.fmod)
    pow = method(arithmetic.pow)
    gcd = method(arithmetic.gcd)
    maximum = method(arithmetic.maximum)
    minimum = method(arithmetic.minimum)
    fmax = method(arithmetic.fmax)
    fmin = method(arithmetic.fmin)
    lcm = method(arithmetic.lcm)
    clamp = clip = method(arithmetic.clamp)
    bitwise_and = method(arithmetic.bitwise_and)
    bitwise_or = method(arithmetic.bitwise_or)
    bitwise_xor = method(arithmetic.bitwise_xor)
    bitwise_not = invert = method(arithmetic.bitwise_not)
    bitwise_left_shift = method(arithmetic.bitwise_left_shift)
    bitwise_right_shift = method(arithmetic.bitwise_right_shift)

    lerp = method(compound.lerp)
    addcmul = method(compound.addcmul)
    addcdiv = method(compound.addcdiv)
    xdivy = method(compound.xdivy)
    xlogy = method(compound.xlogy)

    abs = absolute = method(mathematics.abs)
    neg = negative = method(mathematics.neg)
    positive = method(mathematics.positive)
    sign = sgn = method(mathematics.sign)
    square = method(mathematics.square)
    sqrt = method(mathematics.sqrt)
    rsqrt = method(mathematics.rsqrt)
    reciprocal = method(mathematics.reciprocal)
    exp = method(mathematics.exp)
    expm1 = method(mathematics.expm1)
    log = method(mathematics.log)
    log1p = method(mathematics.log1p)
    log2 = method(mathematics.log2)
    log10 = method(mathematics.log10)
    logaddexp = method(mathematics.logaddexp)
    logaddexp2 = method(mathematics.logaddexp2)
    hypot = method(mathematics.hypot)
    sin = method(mathematics.sin)
    cos = method(mathematics.cos)
    tan = method(mathematics.tan)
    asin = arcsin = method(mathematics.asin)
    acos = arccos = method(mathematics.acos)
    atan = arctan = method(mathematics.atan)
    atan2 = arctan2 = method(mathematics.atan2)
    deg2rad = method(mathematics.deg2rad)
    rad2deg = method(mathematics.rad2deg)
    sinh = method(mathematics.sinh)
    cosh = method(mathematics.cosh)
    tanh = method(mathematics.tanh)
    asinh = arcsinh = method(mathematics.asinh)
    acosh = arccosh = method(mathematics.acosh)
    atanh = arctanh = method(mathematics.atanh)
    erf = method(mathematics.erf)
    floor = method(mathematics.floor)
    ceil = method(mathematics.ceil)
    trunc = method(mathematics.trunc)
    frac = method(mathematics.frac)
    isnan = method(mathematics.isnan)
    isinf = method(mathematics.isinf)
    isposinf = method(mathematics.isposinf)
    isneginf = method(mathematics.isneginf)
    isfinite = method(mathematics.isfinite)

    erfc = method(special.erfc)
    erfinv = method(special.erfinv)
    sinc = method(special.sinc)
    logit = method(special.logit)
    lgamma = method(special.lgamma)
    digamma = method(special.digamma)
    mvlgamma = method(special.mvlgamma)
    igamma = method(special.igamma)
    igammac = method(special.igammac)
    i0 = method(bessel.bessel_i0)

    real = method(complexes.real)
    imag = method(complexes.imag)
    conj = method(complexes.conj)
    angle = method(complexes.angle)
    isreal = method(complexes.isreal)

    signbit = method(representation.signbit)
    copysign = method(representation.copysign)
    nextafter = method(representation.nextafter)
    ldexp = method(representation.ldexp)
    nan_to_num = method(representation.nan_to_num)

    sigmoid = method(activation.sigmoid)
    hardshrink = method(activation.hardshrink)
    soft_shrink = method(activation.softshrink)

    equal = eq = method(logic.equal)
    not_equal = ne = method(logic.not_equal)
    less = lt = method(logic.less)
    less_equal = le = method(logic.less_equal)
    greater = gt = method(logic.greater)
    greater_equal = ge = method(logic.greater_equal)
    allclose = method(logic.allclose)
    logical_and = method(logic.logical_and)
    logical_or = method(logic.logical_or)
    logical_xor = method(logic.logical_xor)
    logical_not = method(logic.logical_not)
    masked_fill = method(logic.masked_fill)
    heaviside = method(logic.heaviside)

    # The overloads below differ only in the name of the operand, which mypy cannot match with one body.
    @overload
    def sub(self, other: Operand, *, alpha: Operand = 1) -> Tensor: ...
    @overload
    def sub(self, y: Operand) -> Tensor: ...
    def sub(self: Any, other: Any = None, *, alpha: Operand = 1, y: Any = None) -> Tensor:  # type: ignore[misc]
        """`self - alpha * other`."""
        return arithmetic.sub(self, other if y is None else y, alpha=alpha)

    @overload
    def remainder(self, other: Operand) -> Tensor: ...
    @overload
    def remainder(self, divisor: Operand) -> Tensor: ...
    def remainder(self: Any, other: Any = None, *, divisor: Any = None) -> Tensor:  # type: ignore[misc]
        """`self % other`, with the sign of `other`."""
        return arithmetic.remainder(self, other if divisor is None else divisor)

    @overload
    def isclose(
        self, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
    ) -> Tensor: ...
    @overload
    def isclose(
        self, x2: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
    ) -> Tensor: ...
    def isclose(  # type: ignore[misc]
        self: Any,
        other: Any = None,
        rtol: float = 1e-05,
        atol: float = 1e-08,
        equal_nan: bool = False,
        *,
        x2: Any = None,
    ) -> Tensor:
        """Whether `|self - other| <= atol + rtol * |other|`."""
        return logic.isclose(self, other if x2 is None else x2, rtol, atol, equal_nan)

    def multiply(self: Any, value: Operand) -> Tensor:
        """`self * value`."""
        return arithmetic.mul(self, value)

    def inv(self: Any) -> Tensor:
        """`1 / self` in the same dtype, so integers truncate."""
        return arithmetic.real_div(1, self)

    def float_power(self: Any, other: Operand) -> Tensor:
        """`self ** other` in float64."""
        return arithmetic.float_power(self, other)

    def round(self: Any, decimals: int = 0) -> Tensor:
        """Rounds to `decimals` places, halves to even."""
        return mathematics.round(self, decimals=decimals)

    def approximate_equal(self: Any, other: Operand, tolerance: float = 1e-05) -> Tensor:
        """Whether `|self - other| < tolerance`."""
        return logic.approximate_equal(self, other, tolerance)

    def where(self: Any, condition: Tensor, y: Operand) -> Tensor:
        """`self` where `condition` holds, `y` elsewhere."""
        return logic.where(condition, self, y)

    def softmax(self: Any, axis: int = -1, dtype: Type | None = None, *, dim: int | None = None) -> Tensor:
        """Exponentials that sum to one along `axis`, which may also be given as `dim`."""
        return activation.softmax(self, axis if dim is None else dim, dtype=dtype)
