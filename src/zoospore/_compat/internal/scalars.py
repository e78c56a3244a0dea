"""Python's arithmetic on numbers, as Primitives. A trace rewrites them, so run-time numbers stay open."""

import math

from zoospore._compat.internal.forms import primitive
from zoospore._eager.tensor.tensor import Tensor

# fmt: off
__all__ = [
    "ScalarAdd", "ScalarBool", "ScalarDiv", "ScalarEq", "ScalarFloorDiv", "ScalarGe", "ScalarGt", "ScalarLe",
    "ScalarLog", "ScalarLt", "ScalarMax", "ScalarMin", "ScalarMod", "ScalarMul", "ScalarPow", "ScalarSub",
    "ScalarUadd", "ScalarUsub", "bit_and", "bit_or", "bool_not",
]
# fmt: on


@primitive
def ScalarAdd(x: float, y: float) -> float:
    return x + y


@primitive
def ScalarSub(x: float, y: float) -> float:
    return x - y


@primitive
def ScalarMul(x: float, y: float) -> float:
    return x * y


@primitive
def ScalarDiv(x: float, y: float) -> float:
    return x / y


@primitive
def ScalarFloorDiv(x: float, y: float) -> float:
    return x // y


@primitive
def ScalarMod(x: float, y: float) -> float:
    return x % y


@primitive
def ScalarPow(x: float, y: float) -> complex:
    power: complex = x**y
    return power


@primitive
def ScalarMax(x: float, y: float) -> float:
    return max(x, y)


@primitive
def ScalarMin(x: float, y: float) -> float:
    return min(x, y)


@primitive
def ScalarEq(x: float, y: float) -> bool:
    return x == y


@primitive
def ScalarGt(x: float, y: float) -> bool:
    return x > y


@primitive
def ScalarGe(x: float, y: float) -> bool:
    return x >= y


@primitive
def ScalarLt(x: float, y: float) -> bool:
    return x < y


@primitive
def ScalarLe(x: float, y: float) -> bool:
    return x <= y


@primitive
def ScalarUadd(x: float) -> float:
    return +x


@primitive
def ScalarUsub(x: float) -> float:
    return -x


@primitive
def ScalarLog(x: float | Tensor) -> float | Tensor:
    """A number that is differentiated arrives as a Tensor."""
    return x.log() if isinstance(x, Tensor) else math.log(x)


@primitive
def ScalarBool(x: float) -> bool:
    return bool(x)


@primitive
def bool_not(x: float) -> bool:
    return not x


@primitive
def bit_and(x: int, y: int) -> int:
    return x & y


@primitive
def bit_or(x: int, y: int) -> int:
    return x | y
