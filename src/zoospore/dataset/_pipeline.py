"""Datasets as lazy streams of rows, and the steps that make one from another."""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks, random, staging
from zoospore._tensor.tensor import Tensor

Row = tuple[NDArray[Any], ...]
Names = str | Sequence[str] | None
# They tune how MindSpore's workers run. Rows are produced in the calling thread here.
_WORKER_OPTIONS = ("python_multiprocessing", "max_rowsize", "offload")


def as_row(item: Any) -> Row:
    return tuple(map(np.asarray, item if isinstance(item, tuple) else (item,)))


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def refuse(operator: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and name not in _WORKER_OPTIONS:
            raise NotImplementedError(f"For '{operator}', zoospore does not offer {name!r}.")


def generators() -> Iterator[np.random.Generator]:
    """A generator for each pass over a dataset, from the seed that is set now."""
    seed = random.get_data_seed()
    seed = secrets.randbits(63) if seed is None else seed
    return (np.random.default_rng([seed, epoch]) for epoch in itertools.count())


class Dataset:
    """Each method gives a new dataset and leaves this one as it is."""

    _columns: list[str]
    _rows: Callable[[], Iterable[Row]]
    _size: Callable[[], int]
    _batch_size: int

    def _then(self, rows: Callable[[], Iterable[Row]], size: Callable[[int], int] = lambda n: n) -> Dataset:
        return Rows(self._columns, rows, lambda: size(self._size()), self._batch_size)

    def _positions(self, operator: str, names: Sequence[str]) -> list[int]:
        return [
            self._columns.index(checks.one_of(operator, "a column", name, self._columns)) for name in names
        ]

    def map(
        self,
        operations: Any,
        input_columns: Names = None,
        output_columns: Names = None,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> Dataset:
        """Applies a function, or a list of them in turn, to some columns: by default the first."""
        refuse("map", **kwargs)
        steps = list(operations) if isinstance(operations, list | tuple) else [operations]
        if not steps or not all(map(callable, steps)):
            raise TypeError(
                f"For 'map', 'operations' must be a function or a list of them, but got {operations!r}."
            )
        inputs = as_names(input_columns) or self._columns[:1]
        positions, outputs = self._positions("map", inputs), as_names(output_columns) or inputs

        def merged(old: Sequence[Any], new: Sequence[Any]) -> tuple[Any, ...]:
            if len(new) != len(positions):
                return (*new, *(item for at, item in enumerate(old) if at not in positions))
            return tuple(new[positions.index(at)] if at in positions else item for at, item in enumerate(old))

        def apply(row: Row) -> Row:
            # A function may write to its arguments, which must not reach the source.
            values = tuple([row[at].copy() for at in positions])
            for step in steps:
                values = as_row(step(*values))
            if len(values) != len(outputs):
                raise RuntimeError(
                    f"For 'map', the operations gave {len(values)} values for the columns {outputs}."
                )
            return merged(row, values)

        return Rows(
            merged(self._columns, outputs), lambda: map(apply, self._rows()), self._size, self._batch_size
        )

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> Dataset:
        """Stacks consecutive rows."""
        refuse("batch", **kwargs)
        count = checks.integer("batch", "batch_size", batch_size, 1)

        def stack(name: str, items: Sequence[NDArray[Any]]) -> NDArray[Any]:
            if len(shapes := {item.shape for item in items}) > 1:
                raise RuntimeError(
                    f"For 'batch', the rows of column {name!r} differ in shape: {sorted(shapes)}."
                )
            return np.stack(items)

        def rows() -> Iterator[Row]:
            source = iter(self._rows())
            while (group := list(itertools.islice(source, count))) and (
                len(group) == count or not drop_remainder
            ):
                yield tuple(map(stack, self._columns, zip(*group, strict=True)))

        return Rows(
            self._columns, rows, lambda: (self._size() + (not drop_remainder) * (count - 1)) // count, count
        )

    def shuffle(self, buffer_size: int) -> Dataset:
        """Draws each row at random from the next `buffer_size`; anew on each pass."""
        capacity, passes = checks.integer("shuffle", "buffer_size", buffer_size, 2), generators()

        def rows() -> Iterator[Row]:
            generator, source = next(passes), iter(self._rows())
            buffer = list(itertools.islice(source, capacity))
            for row in source:
                at = generator.integers(len(buffer))
                yield buffer[at]
                buffer[at] = row
            yield from (buffer[at] for at in generator.permutation(len(buffer)))

        return self._then(rows)

    def repeat(self, count: int | None = None) -> Dataset:
        """The rows `count` times over; without end for None or -1."""
        times = None if count in (None, -1) else checks.integer("repeat", "count", count, 1)

        def rows() -> Iterator[Row]:
            for _ in itertools.islice(itertools.count(), times):
                source = iter(self._rows())
                if (first := next(source, None)) is None:
                    return
                yield first
                yield from source

        return self._then(rows, lambda size: size * (times or 1))

    def take(self, count: int = -1) -> Dataset:
        """The first `count` rows; all for -1."""
        if count == -1:
            return self._then(self._rows)
        checks.integer("take", "count", count, 1)
        return self._then(lambda: itertools.islice(self._rows(), count), lambda size: min(size, count))

    def skip(self, count: int) -> Dataset:
        """All but the first `count` rows."""
        checks.integer("skip", "count", count, 0)
        return self._then(
            lambda: itertools.islice(self._rows(), count, None), lambda size: max(size - count, 0)
        )

    def get_dataset_size(self) -> int:
        """The number of rows, or of batches, in one pass."""
        return self._size()

    __len__ = get_dataset_size

    def get_batch_size(self) -> int:
        """The rows in a batch; 1 before `batch`."""
        return self._batch_size

    def get_col_names(self) -> list[str]:
        """The names of the columns."""
        return list(self._columns)

    def create_tuple_iterator(
        self, columns: Names = None, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> Iterator[Any]:
        """Gives each row as a list of copies. It serves `num_epochs` passes; any number for -1."""
        positions = self._positions("create_tuple_iterator", as_names(columns) or self._columns)
        convert = np.array if output_numpy else Tensor
        return _Epochs(lambda: ([convert(row[at]) for at in positions] for row in self._rows()), num_epochs)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> Iterator[Any]:
        """Like `create_tuple_iterator`, with each row as a dict by column."""
        lists = self.create_tuple_iterator
        return _Epochs(
            lambda: (dict(zip(self._columns, row, strict=True)) for row in lists(None, 1, output_numpy)),
            num_epochs,
        )

    def __iter__(self) -> Iterator[Any]:
        return self.create_tuple_iterator(num_epochs=1)


class Rows(Dataset):
    """The dataset whose every pass is a call of `rows`."""

    def __init__(
        self,
        columns: Sequence[str],
        rows: Callable[[], Iterable[Row]],
        size: Callable[[], int],
        batch_size: int = 1,
    ) -> None:
        if len(set(columns)) < len(columns):
            raise ValueError(f"A dataset's columns need distinct names, but got {list(columns)}.")
        self._columns, self._rows, self._size, self._batch_size = list(columns), rows, size, batch_size


class _Epochs:
    """An iterator that stops at the end of each pass, and then starts the next."""

    def __init__(self, one_pass: Callable[[], Iterator[Any]], epochs: int) -> None:
        self._one_pass, self._left = (
            one_pass,
            epochs if epochs == -1 else checks.integer("an iterator", "num_epochs", epochs, 1),
        )
        self._current: Iterator[Any] | None = None

    def __iter__(self) -> _Epochs:
        return self

    def __next__(self) -> Any:
        staging.eager_only("a dataset is read")
        if self._current is None:
            if not self._left:
                raise RuntimeError("The iterator has gone through all of its 'num_epochs' passes.")
            self._current, self._left = self._one_pass(), self._left - (self._left > 0)
        try:
            return next(self._current)
        except StopIteration:
            self._current = None
            raise
