"""The error functions, the gamma family and their relatives."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import autocast, checks, staging
from zoospore._core.holder import Holder, wrap
from zoospore._eager.operators.math.derivatives import differentiable, numerical_derivative
from zoospore._eager.operators.math.elementwise import Operand, binary, in_float, promoted, unary

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_TINY = 1e-300
_MOST_FRACTION_TERMS = 10_000


def erfc(input: Tensor) -> Tensor:
    """`1 - erf(input)`, accurate for large values."""
    return unary("erfc", torch.erfc, input)


def erfinv(input: Tensor) -> Tensor:
    """The inverse of the error function."""
    return unary("erfinv", torch.erfinv, autocast.full(input))


def sinc(input: Tensor) -> Tensor:
    """`sin(pi * input) / (pi * input)`, and 1 at zero."""
    return unary("sinc", in_float(torch.sinc), input)


def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """`log(p / (1 - p))`, where `p` is `input`, limited to `[eps, 1 - eps]` if `eps` is at least 0."""

    def log_odds(p: torch.Tensor) -> torch.Tensor:
        if eps is not None and eps >= 0:
            p = torch.where(p < eps, eps, p.masked_fill(p > 1 - eps, 1 - eps))
        return torch.logit(p)

    return unary("logit", in_float(log_odds), input)


def lgamma(input: Tensor) -> Tensor:
    """The logarithm of the gamma function's magnitude."""
    return unary("lgamma", in_float(torch.lgamma), input)


def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
    return unary("digamma", in_float(torch.digamma), input)


def polygamma(n: Tensor | int, input: Tensor) -> Tensor:
    """The derivative of order `n` of `digamma`."""
    if not isinstance(n, Holder):
        order = checks.integer("polygamma", "n", n, 0)
        return unary("polygamma", in_float(lambda x: torch.polygamma(order, x)), input)
    orders = checks.indices("polygamma", staging.detach(n._data)).double()

    def by_zeta(x: torch.Tensor) -> torch.Tensor:
        k = orders.clamp(min=1)
        derivative = (2 * (k % 2) - 1) * (k + 1).lgamma().exp() * torch.special.zeta(k + 1, x.double())
        return torch.where(orders > 0, derivative.to(x.dtype), x.digamma()).masked_fill(orders < 0, torch.nan)

    return unary("polygamma", in_float(by_zeta), input)


def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
    dimension = checks.integer("mvlgamma", "p", p, 1)
    return unary("mvlgamma", in_float(lambda x: torch.mvlgamma(x, dimension)), input)


def _log_beta(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    # The three terms nearly cancel for large operands.
    return (a.double().lgamma() + b.double().lgamma() - (a.double() + b).lgamma()).to(a.dtype)


def lbeta(x: Operand, y: Operand) -> Tensor:
    """The logarithm of the beta function."""
    return binary("LBeta", in_float(_log_beta), x, y, takes_number=False)


def _zeta_derivatives(s: torch.Tensor, q: torch.Tensor) -> list[torch.Tensor]:
    by_s = numerical_derivative(lambda s: _zeta(s, q.double()), s, (s - 1).clamp(max=1))
    return [by_s, -s * _zeta(s + 1, q)]


_zeta = differentiable("zeta(Tensor s, Tensor q) -> Tensor", torch.special.zeta, _zeta_derivatives)


def zeta(input: Operand, other: Operand) -> Tensor:
    """Hurwitz's zeta function: the sum of `(k + other) ** -input` over `k` from 0."""
    return binary("zeta", in_float(_zeta), input, other, takes_number=False)


def _igamma_derivatives(a: torch.Tensor, x: torch.Tensor) -> list[torch.Tensor]:
    wide_a, wide_x, scale = a.double(), x.double(), torch.minimum(a, a.sqrt())
    of_lower = numerical_derivative(lambda a: _igamma(a, wide_x), a, scale)
    of_upper = numerical_derivative(lambda a: _igammac(a, wide_x), a, scale)
    density = (torch.xlogy(wide_a - 1, wide_x) - wide_x - wide_a.lgamma()).exp()
    # The smaller tail has the more digits.
    return [torch.where(x < a, of_lower, -of_upper), density.to(x.dtype)]


_igamma = differentiable("igamma(Tensor a, Tensor x) -> Tensor", torch.igamma, _igamma_derivatives)
_igammac = differentiable(
    "igammac(Tensor a, Tensor x) -> Tensor",
    torch.igammac,
    lambda a, x: [-each for each in _igamma_derivatives(a, x)],
)


def igamma(input: Operand, other: Operand) -> Tensor:
    """The regularised lower incomplete gamma function, of shape `input` at `other`."""
    return binary("igamma", in_float(_igamma), input, other, takes_number=False)


def igammac(input: Operand, other: Operand) -> Tensor:
    """`1 - igamma(input, other)`, accurate where that is small."""
    return binary("igammac", in_float(_igammac), input, other, takes_number=False)


def _beta_fraction(a: torch.Tensor, b: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """The continued fraction of the incomplete beta function, by Lentz's method."""

    def nonzero(value: torch.Tensor) -> torch.Tensor:
        return value.masked_fill(value.abs() < _TINY, _TINY)

    below = 1 / nonzero(1 - (a + b) * x / (a + 1))
    above, fraction = torch.ones_like(x), below
    for m in range(1, _MOST_FRACTION_TERMS):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            above, below = nonzero(1 + term / above), 1 / nonzero(1 + term * below)
            fraction = fraction * above * below
        if not ((above * below - 1).abs() > 1e-15).any():
            break
    return fraction


def _incomplete_beta(a: torch.Tensor, b: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    dtype = x.dtype
    a, b, x = a.double(), b.double(), x.double()
    x = x.masked_fill((a <= 0) | (b <= 0) | (x < 0) | (x > 1), torch.nan)
    front = (a * x.log() + b * (-x).log1p() - _log_beta(a, b)).exp()
    # The fraction converges quickly below the mean; above it, the mirrored function is used.
    mirrored = x > (a + 1) / (a + b + 2)
    a, b, x = torch.where(mirrored, b, a), torch.where(mirrored, a, b), torch.where(mirrored, 1 - x, x)
    tail = front * _beta_fraction(a, b, x) / a
    return torch.where(mirrored, 1 - tail, tail).to(dtype)


def _betainc_derivatives(*operands: torch.Tensor) -> list[torch.Tensor]:
    a, b, x = (operand.double() for operand in operands)
    by_a = numerical_derivative(lambda a: _betainc(a, b, x), a, torch.minimum(a, a.sqrt()))
    by_b = numerical_derivative(lambda b: _betainc(a, b, x), b, torch.minimum(b, b.sqrt()))
    by_x = (torch.xlogy(a - 1, x) + torch.special.xlog1py(b - 1, -x) - _log_beta(a, b)).exp()
    return [derivative.to(operands[0].dtype) for derivative in (by_a, by_b, by_x)]


_betainc = differentiable(
    "betainc(Tensor a, Tensor b, Tensor x) -> Tensor", _incomplete_beta, _betainc_derivatives
)


def betainc(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """The regularised incomplete beta function of shapes `a` and `b`, at `x`."""
    return wrap(in_float(_betainc)(*promoted("Betainc", a, b, x)))
