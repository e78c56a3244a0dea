"""The classes that transforms derive from, and the checks that they share."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks
from zoospore.dataset import _checks
from zoospore.dataset._checks import LARGEST_COUNT, LARGEST_NUMBER
from zoospore.dataset._randomness import generator
from zoospore.dataset._recording import Recorded

Array: TypeAlias = NDArray[Any]
Transform: TypeAlias = Callable[..., Any]
_Member = TypeVar("_Member", bound=Enum)


class TensorOperation(Recorded):
    """A transform of arrays. It can be called by itself or be given to `Dataset.map`."""

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _number(
        self, argument: str, value: object, low: float = -LARGEST_NUMBER, high: float = LARGEST_NUMBER
    ) -> float:
        return checks.number_in(self._name, argument, value, low, high)

    def _integer(
        self, argument: str, value: int, low: int = -LARGEST_COUNT, high: int = LARGEST_COUNT
    ) -> int:
        return _checks.count(self._name, argument, value, low, high)

    def _probability(self, value: Any) -> float:
        return self._number("prob", value, 0, 1)

    def _typed(self, argument: str, value: Any, *kinds: type) -> Any:
        return _checks.typed(self._name, argument, value, *kinds)

    def _flag(self, argument: str, value: Any) -> bool:
        return _checks.flag(self._name, argument, value)

    def _member(self, argument: str, value: Any, kind: type[_Member]) -> _Member:
        return kind(self._typed(argument, value, kind))

    def _numbers(
        self,
        argument: str,
        value: Sequence[object],
        counts: Sequence[int],
        low: float = -LARGEST_NUMBER,
        high: float = LARGEST_NUMBER,
    ) -> tuple[float, ...]:
        if len(self._typed(argument, value, tuple, list)) not in counts:
            wanted = " or ".join(map(str, counts))
            raise _checks.LengthError(
                f"For '{self._name}', '{argument}' must hold {wanted} numbers, but got {value}."
            )
        return tuple(self._number(argument, item, low, high) for item in value)

    def _interval(
        self,
        argument: str,
        value: Sequence[float],
        low: float = -LARGEST_NUMBER,
        high: float = LARGEST_NUMBER,
    ) -> tuple[float, float]:
        first, last = self._numbers(argument, value, (2,), low, high)
        if first > last:
            raise ValueError(f"For '{self._name}', '{argument}' must be (min, max), but got {value}.")
        return first, last

    def _transforms(self, transforms: Any) -> list[Transform]:
        if not self._typed("transforms", transforms, list, tuple):
            raise ValueError(f"For '{self._name}', 'transforms' must not be empty.")
        for transform in transforms:
            if not callable(transform):
                raise TypeError(f"For '{self._name}', a transform must be callable, but got {transform!r}.")
        return list(transforms)

    def _input(self, data: object) -> Array:
        """A column's value as an array."""
        array = np.asarray(data)
        if array.dtype.hasobject:
            raise TypeError(f"For '{self._name}', expected an array, but got {type(data).__name__}.")
        return array

    def _refused(self, reason: str) -> RuntimeError:
        """The error for data that the transform cannot take."""
        return RuntimeError(f"For '{self._name}', {reason}.")


class PyTensorOperation:
    """A base for users' transforms, which define either `__call__` or `_execute_py`."""

    def __call__(self, img: Any) -> Any:
        return self._execute_py(img)

    def _execute_py(self, img: Any) -> Any:
        raise NotImplementedError(f"'{type(self).__name__}' must define '__call__' or '_execute_py'.")


def happens(probability: float) -> bool:
    return generator().random() < probability


def uniform(interval: Sequence[float]) -> float:
    return interval[0] + (interval[1] - interval[0]) * generator().random()


def between(low: float, high: float) -> int:
    """A random int; both ends can come."""
    return int(generator().integers(int(low), int(high), endpoint=True))


def unwrapped(columns: Sequence[Any]) -> Any:
    """One column as itself, several as a tuple."""
    return columns[0] if len(columns) == 1 else tuple(columns)


def in_turn(transforms: Sequence[Transform], columns: tuple[Any, ...]) -> Any:
    """Passes the columns through each transform."""
    for transform in transforms:
        result = transform(*columns)
        columns = result if isinstance(result, tuple) else (result,)
    return unwrapped(columns)
