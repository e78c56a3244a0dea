"""Element-wise functions that have no primitive. A format that lacks one gets a formula."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from zoospore._core.torch_private import without_dispatch_modes
from zoospore._graph.ir.records import Record, define
from zoospore._graph.operators.arithmetic import export_function

Function = Callable[[torch.Tensor], torch.Tensor]
#: Stirling's series starts this far above its argument. The Bernoulli numbers from the second on, in twos.
_SHIFT, _BERNOULLI = 10, (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def _define(name: str, formula: Callable[..., torch.Tensor]) -> None:
    define(name, Record(is_elementwise=True, export=partial(export_function, name), for_export=formula))


def _expm1(x: torch.Tensor) -> torch.Tensor:
    # The quotient undoes the rounding of the power, which is all of a small x.
    power = x.exp()
    return torch.where(x.abs() >= 1, power - 1, x * torch.where(power == 1, 1, (power - 1) / power.log()))


def _logarithm(base: int, x: torch.Tensor) -> torch.Tensor:
    """A power of the base gives a whole number, as programs that round it down expect."""
    found = x.log() / math.log(base)
    whole = found.round()
    return torch.where(torch.pow(base, whole) == x, whole, found)


def _is_negative(x: torch.Tensor) -> torch.Tensor:
    """No format can tell the sign of NaN."""
    return (x < 0) | (1 / x < 0)


def _copysign(x: torch.Tensor, sign: torch.Tensor) -> torch.Tensor:
    return x.abs() * (1 - 2 * _is_negative(sign).to(x.dtype))


def _ratio(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Of magnitudes. That of two zeros is zero, and that of two infinities one."""
    return torch.where(a == b, (a != 0).to(a.dtype), a / b)


def _atan2(y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    angle = _ratio(y.abs(), x.abs()).atan()
    return _copysign(torch.where(_is_negative(x), math.pi - angle, angle), y)


def _hypot(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    longer, shorter = torch.maximum(a.abs(), b.abs()), torch.minimum(a.abs(), b.abs())
    return torch.where(a.isinf() | b.isinf(), math.inf, longer * (1 + _ratio(shorter, longer) ** 2).sqrt())


def _gcd(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Euclid's algorithm, for as many steps as Fibonacci's numbers, its worst case, would take."""
    for _ in range(math.ceil(8 * a.itemsize / math.log2((1 + math.sqrt(5)) / 2)) + 1):
        a, b = torch.where(b == 0, a, b), a.fmod(b + (b == 0))
    return a.abs()


_define("gcd", _gcd)
_define("lcm", lambda a, b: (a // _gcd(a, b).clamp(min=1) * b).abs())
_define("expm1", _expm1)
_define("exp2", lambda x: torch.pow(2, x))
_define("log2", partial(_logarithm, 2))
_define("log10", partial(_logarithm, 10))
_define("signbit", _is_negative)
_define("copysign", _copysign)
_define("atan2", _atan2)
_define("hypot", _hypot)
_define("angle", lambda x: torch.where(x.isnan(), x, (x < 0).to(x.dtype) * math.pi))


def _interpolated(function: Function, x: torch.Tensor, stop: float, degree: int) -> torch.Tensor:
    """Chebyshev's polynomial for a function that is smooth from zero to `stop`, by Clenshaw's recurrence."""
    points = np.polynomial.chebyshev.chebpts1(degree + 1)
    with without_dispatch_modes():
        values = function(torch.from_numpy((points + 1) * stop / 2)).numpy()
    first, *others = np.polynomial.chebyshev.chebfit(points, values, degree).tolist()
    twice = x * (4 / stop) - 2
    recent, earlier = x.new_zeros([]), x.new_zeros([])
    for coefficient in reversed(others):
        recent, earlier = twice * recent - earlier + coefficient, recent
    total: torch.Tensor = twice * recent / 2 - earlier + first
    return total


def _erfc(x: torch.Tensor) -> torch.Tensor:
    """`1 - erf` would lose the tail."""
    t, degree = 2 / (2 + x.abs()), 28 if x.dtype is torch.float64 else 12
    tail = (-x * x).exp() * t * _interpolated(lambda t: torch.special.erfcx(2 / t - 2) / t, t, 1, degree)
    return torch.where(x < 0, 2 - tail, tail)


def _erfinv(x: torch.Tensor) -> torch.Tensor:
    def slope(depth: torch.Tensor) -> torch.Tensor:
        near = (-(-depth * depth).expm1()).sqrt()
        far = -torch.special.ndtri((-depth * depth).exp() / (2 + 2 * near)) / math.sqrt(2)
        return torch.where(depth < 1, near.erfinv(), far) / near

    deepest, degree = (6.1, 72) if x.dtype is torch.float64 else (4.1, 26)
    depth = ((1 - x) * (1 + x)).log().clamp(max=0).neg().sqrt()
    return x * torch.where(x.abs() == 1, math.inf, _interpolated(slope, depth, deepest, degree))


def _reflected(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """In float64: `x`; `x` or `1 - x`, whichever is positive; and `pi * x` less whole turns of pi."""
    x = x.double()
    return x, torch.where(x > 0, x, 1 - x), math.pi * (x - x.round())


def _series(z: torch.Tensor, divisor: Callable[[int], int]) -> torch.Tensor:
    total = z.new_zeros([])
    for at, number in reversed([*enumerate(_BERNOULLI, 1)]):
        total = (total + number / divisor(2 * at)) / (z * z)
    return total


def _lgamma(x: torch.Tensor) -> torch.Tensor:
    x, positive, angle = _reflected(x)
    z = positive + _SHIFT
    found = (z - 0.5) * z.log() - z + math.log(2 * math.pi) / 2 + z * _series(z, lambda n: n * (n - 1))
    for step in range(_SHIFT):
        found = found - (positive + step).log()
    found = torch.where(x > 0, found, math.log(math.pi) - angle.sin().abs().log() - found)
    return torch.where(x.isinf(), math.inf, torch.where((x == 1) | (x == 2), 0, found))


def _digamma(x: torch.Tensor) -> torch.Tensor:
    x, positive, angle = _reflected(x)
    z = positive + _SHIFT
    found = z.log() - 0.5 / z - _series(z, lambda n: n)
    for step in range(_SHIFT):
        found = found - 1 / (positive + step)
    below = torch.where(angle == 0, math.nan, found - math.pi * angle.cos() / angle.sin())
    return torch.where(x > 0, found, torch.where(x == 0, -1 / x, below))


_define("erfc", _erfc)
_define("erfinv", _erfinv)
_define("lgamma", _lgamma)
_define("digamma", _digamma)
