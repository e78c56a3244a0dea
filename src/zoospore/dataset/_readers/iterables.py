"""Passes over a source of `GeneratorDataset` that has no indices. None of them may come out short."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from types import GeneratorType, WrapperDescriptorType
from typing import Any

from zoospore.dataset._engine.rows import Row, failure

_NAME = "GeneratorDataset"


def _cannot_rewind(source: object) -> bool:
    """True of Python's own iterators, such as `map`. The `__iter__` of a user's class may start again."""
    return isinstance(source, Iterator) and isinstance(type(source).__iter__, WrapperDescriptorType)


class IterableSource:
    """An iterable, or a function that gives one. `checked` makes a row of each item."""

    def __init__(self, source: Any, checked: Callable[[object], Row], limit: int | None) -> None:
        self._is_iterable = isinstance(source, Iterable) or hasattr(source, "__getitem__")
        if not self._is_iterable and not callable(source):
            raise TypeError(
                f"For '{_NAME}', 'source' must be indexable, iterable or callable, but got {source!r}."
            )
        self._source, self._checked, self._limit = source, checked, limit
        #: The rows of a source that cannot rewind. Those read from a copy of it are kept.
        self._rest = itertools.tee(map(checked, source), 1)[0] if _cannot_rewind(source) else None
        self._keeps_all, self._gave_rows = isinstance(source, GeneratorType), False
        self._error: Exception | None = None

    def size(self) -> int | None:
        """The rows that the source promises for a pass, if it has a length."""
        try:
            length = len(self._source)
        except (TypeError, NotImplementedError):
            return None
        return min(length, self._limit or length)

    def _items(self, looking: bool) -> Iterator[object]:
        if self._error is not None:
            raise failure(_NAME, self._error) from self._error
        try:
            if self._rest is None:
                items = self._source if self._is_iterable else self._source()
            else:
                items = copy.copy(self._rest) if looking or self._keeps_all else self._rest
            # Not `yield from`, which would close the user's iterator when a pass is left early.
            for item in items:  # noqa: UP028
                yield item
        except Exception as error:
            # The rows that are kept would pass for all of them.
            if self._rest is not None and (looking or self._keeps_all):
                self._error = error
            raise failure(_NAME, error) from error
        self._keeps_all |= looking

    def rows(self, looking: bool) -> Iterator[Row]:
        """One pass. The rows of one that is only `looking` are not used up."""
        promised, count = self.size(), 0
        for item in itertools.islice(self._items(looking), self._limit):
            count, self._gave_rows = count + 1, True
            yield self._checked(item)
        # A source may settle its length when a pass begins.
        if promised is not None and count not in (promised, self.size()):
            raise RuntimeError(
                f"For '{_NAME}', the source gave {count} rows, but its __len__ promises {promised}. "
                "Correct __len__, or let __iter__ start from the first row each time."
            )
        if promised is None and self._gave_rows and not count:
            raise RuntimeError(
                f"For '{_NAME}', the source is spent: it gave rows before, and none in this pass. Give a "
                "list, a generator function, or an object whose __iter__ starts from the first row each time."
            )
