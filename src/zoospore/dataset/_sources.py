"""Datasets over Python objects and arrays."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from types import GeneratorType
from typing import Any

import numpy as np

from zoospore._core import checks, dtypes, random
from zoospore.dataset._pipeline import Names, Row, Rows, as_names, as_row, generators, refuse


def sampled(
    operator: str,
    fetch: Callable[[int], Row],
    total: int,
    num_samples: int | None,
    shuffle: bool | None,
    sampler: Iterable[int] | None,
    num_shards: int | None,
    shard_id: int | None,
) -> tuple[Callable[[], Iterable[Row]], Callable[[], int]]:
    """The rows and the size of a source with random access. It is shuffled unless told otherwise."""
    limit = (
        checks.integer(operator, "num_samples", num_samples, 0) or None if num_samples is not None else None
    )
    if sampler is not None:
        if (shuffle, num_shards, shard_id) != (None, None, None):
            raise RuntimeError(
                f"For '{operator}', 'sampler' excludes 'shuffle', 'num_shards' and 'shard_id'."
            )
        return lambda: map(fetch, itertools.islice(sampler, limit)), lambda: sum(
            1 for _ in itertools.islice(sampler, limit)
        )
    if (num_shards is None) != (shard_id is None):
        raise RuntimeError(f"For '{operator}', give both 'num_shards' and 'shard_id', or neither.")
    shards = 1 if num_shards is None else checks.integer(operator, "num_shards", num_shards, 1)
    shard = int(checks.number_in(operator, "shard_id", shard_id or 0, 0, shards - 1))
    each, passes = -(-total // shards), generators()
    if shards > 1 and random.get_data_seed() is None:
        # Every shard has to be cut from the same order.
        passes = (np.random.default_rng(epoch) for epoch in itertools.count())

    def rows() -> Iterator[Row]:
        order = np.arange(total) if shuffle is not None and not shuffle else next(passes).permutation(total)
        return map(fetch, np.resize(order, each * shards)[shard::shards][:limit].tolist())

    return rows, lambda: min(each, limit or each)


class GeneratorDataset(Rows):
    """Rows from an object with `__getitem__` and `__len__`, an iterable, or a generator function."""

    def __init__(
        self,
        source: Any,
        column_names: Names = None,
        column_types: Sequence[dtypes.Type] | None = None,
        schema: Any = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: Any = None,
        collate_fn: Any = None,
    ) -> None:
        name, columns = type(self).__name__, as_names(column_names)
        refuse(name, schema=schema, batch_sampler=batch_sampler, collate_fn=collate_fn)
        if not columns:
            raise ValueError(f"For '{name}', 'column_names' is needed.")

        def checked(item: Any) -> Row:
            row = as_row(tuple(item) if isinstance(item, list) and len(columns) > 1 else item)
            if len(row) != len(columns):
                raise RuntimeError(
                    f"For '{name}', the source gave {len(row)} values for the columns {columns}."
                )
            if column_types is not None and [dtypes.as_dtype(value.dtype) for value in row] != list(
                column_types
            ):
                raise RuntimeError(f"For '{name}', the source gave other dtypes than {list(column_types)}.")
            # A source may fill the same buffer again for its next row.
            return tuple([value.copy() for value in row])

        if hasattr(source, "__getitem__") and hasattr(source, "__len__"):
            settings = num_samples, shuffle, sampler, num_shards, shard_id
            super().__init__(columns, *sampled(name, lambda at: checked(source[at]), len(source), *settings))
            return
        if not callable(source) and not isinstance(source, Iterable):
            raise TypeError(
                f"For '{name}', 'source' must be indexable, iterable or callable, but got {source!r}."
            )
        if sampler is not None or num_shards is not None:
            raise ValueError(
                f"For '{name}', sampling and sharding need a source with __getitem__ and __len__."
            )
        if iter_once := isinstance(source, GeneratorType):
            # It cannot be started again, so what it gave is kept for the later passes.
            source = itertools.tee(source, 1)[0]

        def rows() -> Iterator[Row]:
            items = copy.copy(source) if iter_once else source if isinstance(source, Iterable) else source()
            return map(checked, itertools.islice(items, num_samples or None))

        def size() -> int:
            return (
                min(len(source), num_samples or len(source))
                if hasattr(source, "__len__")
                else sum(1 for _ in rows())
            )

        super().__init__(columns, rows, cache(size))


class NumpySlicesDataset(Rows):
    """Slices along the first axis of an array or list, a tuple of them, or a dict of them by column."""

    def __init__(
        self,
        data: Any,
        column_names: Names = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        arrays = as_row(tuple(data.values()) if isinstance(data, dict) else data)
        defaults = list(data) if isinstance(data, dict) else [f"column_{at}" for at in range(len(arrays))]
        columns, lengths = as_names(column_names) or defaults, {array.shape[:1] for array in arrays}
        if len(columns) != len(arrays) or len(lengths) != 1 or lengths & {(), (0,)}:
            raise ValueError(
                f"For 'NumpySlicesDataset', the columns {columns} need non-empty arrays of one length, "
                f"but got shapes {[array.shape for array in arrays]}."
            )
        settings = len(arrays[0]), num_samples, shuffle, sampler, num_shards, shard_id
        super().__init__(
            columns, *sampled("NumpySlicesDataset", lambda at: tuple([a[at, ...] for a in arrays]), *settings)
        )
