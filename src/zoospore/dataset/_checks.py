"""Checks of the arguments that the parts of a pipeline share."""

from collections.abc import Collection
from typing import TypeVar

import numpy as np

from zoospore._core import checks

_T = TypeVar("_T")
#: MindSpore keeps counts in int32, and other numbers in float32, whose whole numbers end here.
LARGEST_COUNT, LARGEST_NUMBER = 2**31 - 1, 2**24


class PipelineError(ValueError, RuntimeError):
    """A bad argument. MindSpore raises the second, since it finds out only when the pipeline runs."""


class LengthError(ValueError, TypeError):
    """A sequence of the wrong length. MindSpore raises the one or the other, by argument."""


def typed(operator: str, argument: str, value: _T, *kinds: type) -> _T:
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"For '{operator}', '{argument}' must be of type {wanted}, but got {value!r}.")
    return value


def flag(operator: str, argument: str, value: object) -> bool:
    return bool(value if isinstance(value, np.bool_) else typed(operator, argument, value, bool))


def option(operator: str, argument: str, value: object) -> bool:
    """A flag for which None is False."""
    return value is not None and flag(operator, argument, value)


def count(operator: str, argument: str, value: object, least: int = 1, most: int = LARGEST_COUNT) -> int:
    if not least <= (whole := checks.integer(operator, argument, value)) <= most:
        bound = f"at least {least}" if whole < least else f"at most {most}"
        raise PipelineError(f"For '{operator}', '{argument}' must be {bound}, but got {whole}.")
    return whole


def workers(operator: str, value: object) -> int | None:
    return None if value is None else count(operator, "num_parallel_workers", value)


def column(operator: str, name: str, columns: Collection[str]) -> str:
    if name not in columns:
        raise PipelineError(f"For '{operator}', there is no column {name!r}, only {list(columns)}.")
    return name


def row_size(operator: str, value: object) -> None:
    """`max_rowsize`, which has no effect: megabytes or -1, for both directions or for each."""
    if value is not None:
        sizes = value if isinstance(value, list | tuple) else [value, value]
        if len(sizes) != 2:
            raise LengthError(f"For '{operator}', 'max_rowsize' must be an int or two, but got {value!r}.")
        for size in sizes:
            count(operator, "max_rowsize", size, -1)
