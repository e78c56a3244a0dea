"""Special functions."""

from zoospore._core import checks
from zoospore._eager.operators.math import bessel, mathematics, special
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Erf(Primitive):
    """The Gauss error function."""

    def __call__(self, input: Tensor) -> Tensor:
        return mathematics.erf(input)


class Erfc(Primitive):
    """`1 - erf(input)`, accurate for large values."""

    def __call__(self, input: Tensor) -> Tensor:
        return special.erfc(input)


class Erfinv(Primitive):
    """The inverse of the error function."""

    def __call__(self, input: Tensor) -> Tensor:
        return special.erfinv(input)


class Sinc(Primitive):
    """`sin(pi * input) / (pi * input)`, and 1 at zero."""

    def __call__(self, input: Tensor) -> Tensor:
        return special.sinc(input)


class Lgamma(Primitive):
    """The logarithm of the gamma function's magnitude."""

    def __call__(self, x: Tensor) -> Tensor:
        return special.lgamma(x)


class Digamma(Primitive):
    """The derivative of `lgamma`."""

    def __call__(self, x: Tensor) -> Tensor:
        return special.digamma(x)


class Polygamma(Primitive):
    """The derivative of order `a` of `digamma`."""

    def __call__(self, a: Tensor | int, x: Tensor) -> Tensor:
        return special.polygamma(a, x)


class Zeta(Primitive):
    """Hurwitz's zeta function: the sum of `(k + q) ** -x` over `k` from 0."""

    def __call__(self, x: Operand, q: Operand) -> Tensor:
        return special.zeta(x, q)


class Igamma(Primitive):
    """The regularised lower incomplete gamma function, of shape `a` at `x`."""

    def __call__(self, a: Operand, x: Operand) -> Tensor:
        return special.igamma(a, x)


class Igammac(Primitive):
    """`1 - igamma(a, x)`, accurate where that is small."""

    def __call__(self, a: Operand, x: Operand) -> Tensor:
        return special.igammac(a, x)


class Betainc(Primitive):
    """The regularised incomplete beta function of shapes `a` and `b`, at `x`."""

    def __call__(self, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
        return special.betainc(a, b, x)


class BesselI0(Primitive):
    """The modified Bessel function of the first kind and order 0."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_i0(x)


class BesselI0e(Primitive):
    """`bessel_i0(x) * exp(-|x|)`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_i0e(x)


class BesselI1(Primitive):
    """The modified Bessel function of the first kind and order 1."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_i1(x)


class BesselI1e(Primitive):
    """`bessel_i1(x) * exp(-|x|)`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_i1e(x)


class BesselJ0(Primitive):
    """The Bessel function of the first kind and order 0."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_j0(x)


class BesselJ1(Primitive):
    """The Bessel function of the first kind and order 1."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_j1(x)


class BesselK0(Primitive):
    """The modified Bessel function of the second kind and order 0."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_k0(x)


class BesselK0e(Primitive):
    """`bessel_k0(x) * exp(x)`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_k0e(x)


class BesselK1(Primitive):
    """The modified Bessel function of the second kind and order 1."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_k1(x)


class BesselK1e(Primitive):
    """`bessel_k1(x) * exp(x)`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_k1e(x)


class BesselY0(Primitive):
    """The Bessel function of the second kind and order 0."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_y0(x)


class BesselY1(Primitive):
    """The Bessel function of the second kind and order 1."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel.bessel_y1(x)


class Mvlgamma(Primitive):
    """The logarithm of the multivariate gamma function of dimension `p`."""

    def __init__(self, p: int) -> None:
        super().__init__()
        self.p = checks.integer("Mvlgamma", "p", p, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return special.mvlgamma(x, self.p)


class Logit(Primitive):
    """`log(x / (1 - x))`. Unless `eps` is negative, `x` is first limited to `[eps, 1 - eps]`."""

    def __init__(self, eps: float = -1.0) -> None:
        super().__init__()
        self.eps = eps

    def __call__(self, x: Tensor) -> Tensor:
        return special.logit(x, self.eps)
