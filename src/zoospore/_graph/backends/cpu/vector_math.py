"""Each primitive as vector code. The float32 approximations stay within a few ulp over the whole range."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch

from zoospore._core.threefry import encrypt
from zoospore._graph.backends.cpu.assembler import Vector

# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
_LN2_HIGH = round(math.log(2) * 2**12) / 2**12
_LN2_LOW = math.log(2) - _LN2_HIGH
# Adding this rounds a float32 to an integer, which is then found in the sum's low bits.
_ROUNDER = 1.5 * 2**23
_ERF_SPLIT, _ERF_SATURATED = 1.0, 4.0
# Beyond this, three parts of pi are too few.
_LARGEST_QUICK_ANGLE = 2.0**18


def _fma(a: Vector, b: Vector | float, c: Vector | float) -> Vector:
    return a.intrinsic("fmuladd", b, c)


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Horner's rule, from the constant term up."""
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _fma(total, x, coefficient)
    return total


def _at_most(x: Vector, limit: float) -> Vector:
    return (x > limit).select(x.like(limit), x)


def _bits(x: Vector) -> Vector:
    return x.convert("bitcast", torch.int32)


def _fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, [low, high])
    return [float(c) for c in series.convert(kind=np.polynomial.Polynomial).coef]


@cache
def _exp_coefficients() -> list[float]:
    """Of `(exp(r) - 1 - r) / r**2`, for what is left of an argument."""
    reach = math.log(2) / 2
    return _fit(lambda r: sum(r**k / math.factorial(k + 2) for k in range(12)), -reach, reach, 4)


def _as_exponent(bits: Vector) -> Vector:
    return bits.binary("shl", 23).convert("bitcast", torch.float32)


def _reduced(x: Vector, bias: int) -> tuple[Vector, Vector]:
    """`(n + bias, r)` with `exp(x) = 2**n * exp(r)`. Only the low bits of the first count."""
    shifted = _fma(x, 1 / math.log(2), _ROUNDER + bias)
    n = shifted - (_ROUNDER + bias)
    return _bits(shifted), _fma(n, -_LN2_LOW, _fma(n, -_LN2_HIGH, x))


def _small_exp(r: Vector) -> Vector:
    return _polynomial(r, [1, 1, *_exp_coefficients()])


def exp(x: Vector) -> Vector:
    vanishes = x < -104.0
    # Lanes that vanish compute on zero: an underflow costs a hundred cycles on some processors.
    n, r = _reduced(vanishes.select(x.like(0), _at_most(x, 89.0)), 2 * 127)
    # Two factors, since 2**n itself may be no float32.
    half = n.binary("lshr", 1)
    return vanishes.select(x.like(0), _small_exp(r) * _as_exponent(half) * _as_exponent(n - half))


def exp_below_zero(x: Vector) -> Vector:
    """For a softmax, which has no use for powers that are subnormal."""
    vanishes = x < -87.0
    n, r = _reduced(vanishes.select(x.like(0), x), 127)
    return vanishes.select(x.like(0), _small_exp(r) * _as_exponent(n))


def threefry(*words: Vector) -> Vector:
    return encrypt((words[0], words[1]), (words[2], words[3]), lambda x, bits: x.intrinsic("fshl", x, bits))


def _words(x: Vector) -> list[Vector]:
    """The low and the high half of an int64, or of an int32 that is not negative."""
    return [x.to(torch.int32), x.like(0) if x.dtype is torch.int32 else x.binary("lshr", 32).to(torch.int32)]


def key_words(key: Vector, width: int) -> list[Vector]:
    """A key is the same in all lanes, so it is taken apart in one."""
    return [word.broadcast(width) for word in _words(key.lanes([0]))]


def _random_bits(key: Vector, starts: Vector, offsets: Vector, dtype: torch.dtype) -> Vector:
    return threefry(*key_words(key, starts.width), *_words(starts + offsets))


def sigmoid(x: Vector) -> Vector:
    # Above 20 it is one. Below -88.4, where it is subnormal, the scale is infinite and so it is zero.
    n, r = _reduced(-_at_most((x < -89.0).select(x.like(-89.0), x), 20.0), 127)
    return x.like(1) / _fma(_small_exp(r), _as_exponent(n), 1)


def tanh(x: Vector) -> Vector:
    size = _at_most(x.intrinsic("fabs"), 10.0)
    n, r = _reduced(size + size, 127)
    scale = _as_exponent(n)
    expm1 = _fma(_fma(_polynomial(r, _exp_coefficients()), r * r, r), scale, scale - 1)
    return (expm1 / (expm1 + 2)).intrinsic("copysign", x)


def log(x: Vector) -> Vector:
    tiny = x < 2.0**-126
    bits = _bits(tiny.select(x * 2.0**24, x))
    n = (bits - _bits(x.like(math.sqrt(0.5)))).binary("ashr", 23)
    f = (bits - n.binary("shl", 23)).convert("bitcast", torch.float32) - 1
    exponent = n.to(torch.float32) - tiny.select(x.like(24), 0)
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    s = f / (f + 2)
    square = s * s
    series = square * _polynomial(square, [2 / k for k in (3, 5, 7, 9)])
    result = _fma(exponent, _LN2_HIGH, _fma(exponent, _LN2_LOW, _fma(s, series - f, f)))
    special = x.compare("eq", 0).select(x.like(-math.inf), (x < 0).select(x.like(math.nan), x))
    return ((x > 0) & (x < math.inf)).select(result, special)


@cache
def _erf_coefficients() -> tuple[list[float], list[float]]:
    return (
        _fit(lambda t: math.erf(math.sqrt(t)) / math.sqrt(t), 0, _ERF_SPLIT**2, 6),
        _fit(lambda t: math.log(math.erfc(t + _ERF_SPLIT)), 0, _ERF_SATURATED - _ERF_SPLIT, 8),
    )


def erf(x: Vector) -> Vector:
    near, far = _erf_coefficients()
    size = _at_most(x.intrinsic("fabs"), _ERF_SATURATED)
    n, r = _reduced(_polynomial(size - _ERF_SPLIT, far), 127)
    large = _fma(-_small_exp(r), _as_exponent(n), 1).intrinsic("copysign", x)
    return (size < _ERF_SPLIT).select(x * _polynomial(x * x, near), large)


@cache
def _sine_constants() -> tuple[list[float], list[float]]:
    """Pi in three float32 parts, and the coefficients of `(sin(r) - r) / r**3` in `r**2`."""
    high = float(np.float32(math.pi))
    middle = float(np.float32(math.pi - high))
    # sin(math.pi) is the part of pi that a float64 leaves out.
    parts = [high, middle, math.pi - high - middle + math.sin(math.pi)]
    return parts, _fit(lambda t: -sum((-t) ** k / math.factorial(2 * k + 3) for k in range(12)), 0, 3, 4)


def _sine(x: Vector, name: str) -> Vector:
    """Sine or cosine: `x` less a multiple of pi, then the sine's series."""
    parts, series = _sine_constants()
    shifted = _fma(x, 1 / math.pi, 0.5) + _ROUNDER if name == "cos" else _fma(x, 1 / math.pi, _ROUNDER)
    turns, rest = shifted - _ROUNDER - 0.5 if name == "cos" else shifted - _ROUNDER, x
    for part in parts:
        # The product must not be rounded, whatever that costs on a processor without the instruction.
        rest = turns.intrinsic("fma", -part, rest)
    square = rest * rest
    sine = _fma(_polynomial(square, series), square * rest, rest)
    quick = (_bits(sine) ^ _bits(shifted).binary("shl", 31)).convert("bitcast", torch.float32)
    if name == "sin":
        quick = x.compare("eq", 0).select(x, quick)
    code, large = x.code, x.intrinsic("fabs") > _LARGEST_QUICK_ANGLE
    result = code.variable(quick)
    with code.when(code.any(large)):
        angles, exact = code.variable(x), code.variable(x)
        with code.loop(0, x.width) as lane:
            angle = code.load(code.address(angles, lane, 4), x.dtype, 1, 4)
            code.store(code.address(exact, lane, 4), angle.intrinsic(name), 4)
        code.set(result, large.select(code.get(exact, x.dtype, x.width), quick))
    return code.get(result, x.dtype, x.width)


def _extreme(relation: str) -> Callable[[Vector, Vector], Vector]:
    def pick(a: Vector, b: Vector) -> Vector:
        wins = a.compare(relation, b)
        return (wins | a.compare("ne", a) if a.is_float else wins).select(a, b)

    return pick


def _absolute(x: Vector) -> Vector:
    return x.intrinsic("fabs") if x.is_float else (x < 0).select(-x, x)


def _comparison(relation: str) -> Callable[[Vector, Vector], Vector]:
    return lambda a, b: a.compare(relation, b)


def _intrinsic(name: str) -> Callable[[Vector], Vector]:
    return lambda x: x.intrinsic(name)


EMITTERS: dict[str, Callable[..., Vector]] = {
    "copy": lambda x, order: x,
    "place": lambda x, strides: x,
    "cast": Vector.to,
    "add": Vector.__add__,
    "sub": Vector.__sub__,
    "mul": Vector.__mul__,
    "div": Vector.__truediv__,
    "neg": Vector.__neg__,
    "abs": _absolute,
    "maximum": _extreme("gt"),
    "minimum": _extreme("lt"),
    "where": Vector.select,
    "bitwise_and": Vector.__and__,
    "bitwise_or": Vector.__or__,
    "bitwise_xor": Vector.__xor__,
    "bitwise_not": lambda x: x ^ -1,
    "bitwise_right_shift": lambda x, bits: x.binary("ashr" if x.dtype.is_signed else "lshr", bits),
    "round": _intrinsic("roundeven"),
    "threefry": _random_bits,
    "exp": exp,
    "log": log,
    "sigmoid": sigmoid,
    "tanh": tanh,
    "erf": erf,
    "sin": lambda x: _sine(x, "sin"),
    "cos": lambda x: _sine(x, "cos"),
    **{name: _intrinsic(name) for name in ("sqrt", "floor", "ceil", "trunc")},
    **{name: _comparison(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}
#: Rough instruction counts, which decide on unrolling and threads; any other primitive counts one.
COSTS = {
    "div": 4,
    "sqrt": 4,
    "exp": 20,
    "sigmoid": 20,
    "tanh": 24,
    "log": 28,
    "erf": 40,
    "sin": 24,
    "cos": 24,
    "threefry": 45,
}
