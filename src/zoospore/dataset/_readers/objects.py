"""Datasets over Python objects and arrays."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from numbers import Number
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks, dtypes
from zoospore.dataset import _checks, _randomness
from zoospore.dataset._engine import placing, sources
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._engine.rows import Names, Row, as_names, as_row, as_value, called, dtype_of, stacked
from zoospore.dataset._readers.base import MappableDataset, Reading, SourceDataset
from zoospore.dataset._readers.iterables import IterableSource
from zoospore.dataset._samplers import Population, Sampler, sample_limit, shard_of, shuffle_mode
from zoospore.dataset._schema import Column, Schema, as_schema


class GeneratorDataset(MappableDataset):
    """Rows from a Python object. One that can be indexed is shuffled by default.

    Args:
        source: an object with `__getitem__` and `__len__`; or an iterable or a generator function, which is
            read in order and cannot be sampled or sharded. A row is a tuple with an array or a number for
            each column.
        column_names: a name or a list of them.
        column_types: a dtype for each column, which the rows are checked against.
        schema: a `Schema` or the path of one, in place of `column_names`.
        num_parallel_workers, python_multiprocessing: how many rows are fetched at once, and whether by
            processes or by threads. One worker is the caller's own thread.
        num_samples: the most rows to give in a pass; all for None.
        shuffle: whether each pass has a new random order. None, the default, shuffles.
        sampler: a Sampler or a list of indices, in place of `shuffle` and the shards.
        num_shards, shard_id: into how many equal parts the rows are divided, one for each rank, and which of
            them this is. Rows are repeated to even them out.
        max_rowsize: has no effect.
        batch_sampler: gives lists of indices, of which each becomes one batch. It excludes the other
            arguments of sampling.
        collate_fn: makes such a batch from the list of its rows; by default they are stacked.

    Examples:
        >>> rows = [(np.ones(3, np.float32), label) for label in range(4)]
        >>> data = ms.dataset.GeneratorDataset(rows, ["features", "label"], shuffle=False).batch(2)
        >>> [(features.shape, label.tolist()) for features, label in data]
        [((2, 3), [0, 1]), ((2, 3), [2, 3])]
    """

    def __init__(
        self,
        source: Any,
        column_names: Names = None,
        column_types: Sequence[dtypes.Type] | None = None,
        schema: Schema | str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
    ) -> None:
        name = "GeneratorDataset"
        columns = as_names(column_names) if schema is None else list(as_schema(schema).by_name)
        if not columns:
            raise ValueError(f"For '{name}', 'column_names' or 'schema' is needed.")
        _checks.typed(name, "column_types", column_types, list, tuple, NoneType)
        _checks.option(name, "python_multiprocessing", python_multiprocessing)
        _checks.row_size(name, max_rowsize)
        # As in MindSpore: a `zip` of columns is common, and has only one pass.
        source = list(source) if isinstance(source, zip) else source
        self.source, self.column_names, self.column_types = source, columns, column_types
        self._is_batched = batch_sampler is not None
        checked = _row_checker(columns, column_types)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)

        def fetch(index: Any) -> Row:
            return checked(called(name, source.__getitem__, index))

        def fetch_batch(indices: Sequence[int]) -> Row:
            if not isinstance(indices, Iterable):
                raise RuntimeError(f"For '{name}', 'batch_sampler' must give lists, but gave {indices!r}.")
            if collate_fn is None:
                return tuple(map(stacked, columns, zip(*map(fetch, indices), strict=True)))
            return checked(called(name, lambda: collate_fn([source[at] for at in indices])))

        if batch_sampler is not None:
            if any(value is not None for value in (num_samples, shuffle, sampler, num_shards, shard_id)):
                raise ValueError(f"For '{name}', 'batch_sampler' excludes the other arguments of sampling.")
            reading = reading._replace(sampler=batch_sampler)  # type: ignore[arg-type]
        elif collate_fn is not None:
            raise ValueError(f"For '{name}', 'collate_fn' needs a 'batch_sampler'.")
        elif sampler is not None and not isinstance(sampler, Sampler):
            # As in MindSpore, plain indices decide alone: they may be shuffled and sharded already.
            if shard_of(name, num_shards, shard_id)[0] > 1 or shuffle:
                warnings.warn(f"For '{name}', 'sampler' overrules 'shuffle' and 'num_shards'.", stacklevel=2)
            reading = Reading(num_samples, num_parallel_workers, None, None, None, sampler)
        where = placing.for_users(name, num_parallel_workers, python_multiprocessing)
        if _is_indexable(source):
            fetcher = fetch if batch_sampler is None else fetch_batch
            super().__init__(columns, lambda: Population(len(source)), fetcher, reading, where=where)
        elif reading.sampler is not None or (num_shards, shard_id) != (None, None):
            raise ValueError(
                f"For '{name}', sampling and sharding need a source with __getitem__ and __len__."
            )
        else:
            SourceDataset.__init__(self, reading)
            shuffle_mode(name, shuffle)
            passes = IterableSource(source, checked, sample_limit(name, num_samples))
            self._step = sources.Iterated(columns, passes.rows, passes.size)

    def __getitem__(self, index: int) -> object:
        """What the source gives for this row of the first pass."""
        if not _is_indexable(self):
            raise RuntimeError(
                "For 'GeneratorDataset', a row is found by its index only in a source with __getitem__ and "
                "__len__, and without a 'batch_sampler'."
            )
        return self.source[self._index_at(index)]

    def get_batch_size(self) -> int:
        return -1 if self._is_batched else 1

    @property
    def source_len(self) -> int:
        """The length of the source, or -1 if it has none."""
        return len(self.source) if hasattr(self.source, "__len__") else -1


def _is_indexable(source: object) -> bool:
    if isinstance(source, GeneratorDataset):
        return source.sampler is not None and not source._is_batched
    return hasattr(source, "__getitem__") and hasattr(source, "__len__")


def _row_checker(columns: list[str], types: Sequence[dtypes.Type] | None) -> Callable[[Any], Row]:
    def checked(item: Any) -> Row:
        if item is None:
            raise RuntimeError("For 'GeneratorDataset', the source gave None for a row. Is a return missing?")
        # A source may fill the same buffer again for its next row.
        row = as_row(tuple(item) if isinstance(item, list) and len(item) == len(columns) else item, copy=True)
        if len(row) != len(columns):
            raise RuntimeError(
                f"For 'GeneratorDataset', the source gave {len(row)} values for the columns {columns}."
            )
        for column, value, wanted in zip(columns, row, types, strict=False) if types else ():
            if wanted is None or isinstance(value, dict) or (dtype := dtype_of(value)).kind in "SU":
                continue
            if dtype.hasobject or dtypes.as_dtype(dtype) != wanted:
                raise RuntimeError(
                    f"For 'GeneratorDataset', column {column!r} must hold {wanted}, "
                    f"but the source gave dtype {dtype}."
                )
        return row

    return checked


def _sliceable(items: Any) -> NDArray[Any]:
    """An array; one of objects if the rows are no arrays of one shape."""
    # A pandas frame as a dict has, for each column, a dict by row label.
    items = list(items.values()) if isinstance(items, dict) else items
    if isinstance(array := as_value(items), np.ndarray):
        return array
    return np.fromiter(items, object) if isinstance(items, Iterable) else np.asarray(items)


class NumpySlicesDataset(MappableDataset):
    """Rows from arrays in memory: row `i` holds `array[i]` of each. They are shuffled by default.

    Args:
        data: an array or list for one column; or a tuple of them, or a dict by name, all of one length.
        column_names: by default the dict's keys, or else "column_0", "column_1" and so on.
        num_parallel_workers: has no effect.
        num_samples: the most rows to give in a pass; all for None.
        shuffle: whether each pass has a new random order. None, the default, shuffles.
        sampler: a Sampler or a list of indices, in place of `shuffle` and the shards.
        num_shards, shard_id: into how many equal parts the rows are divided, one for each rank, and which of
            them this is. Rows are repeated to even them out.

    Examples:
        >>> data = ms.dataset.NumpySlicesDataset({"image": np.zeros((6, 8, 8)), "label": np.arange(6)})
        >>> len(data), data.get_col_names(), data.output_shapes()
        (6, ['image', 'label'], [[8, 8], []])
    """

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
        given = (
            tuple(data.values()) if isinstance(data, dict) else data if isinstance(data, tuple) else (data,)
        )
        if isinstance(data, str | Number | None):
            raise TypeError(
                f"For 'NumpySlicesDataset', expected an array, a list, a tuple or a dict: {data!r}."
            )
        arrays = list(map(_sliceable, given))
        defaults = list(data) if isinstance(data, dict) else [f"column_{at}" for at in range(len(arrays))]
        columns, lengths = as_names(column_names) or defaults, {array.shape[:1] for array in arrays}
        if len(columns) != len(arrays) or len(lengths) != 1 or lengths & {(), (0,)}:
            raise ValueError(
                f"For 'NumpySlicesDataset', the columns {columns} need non-empty arrays of one length, "
                f"but got shapes {[array.shape for array in arrays]}."
            )
        self.column_names, self.source_len = columns, len(arrays[0])
        _checks.workers("NumpySlicesDataset", num_parallel_workers)
        reading = Reading(num_samples, 1, shuffle, num_shards, shard_id, sampler)
        super().__init__(
            columns, len(arrays[0]), lambda at: tuple([as_value(a[at]) for a in arrays]), reading
        )

    def __getitem__(self, index: int) -> Row:
        """This row of the first pass."""
        return tuple([as_value(value, copy=True) for value in self._indexed().fetch(self._index_at(index))])


class PaddedDataset(MappableDataset):
    """The given rows, in order: filler to `concat` to a dataset so that its shards come out even."""

    def __init__(self, padded_samples: list[dict[str, Any]]) -> None:
        if not isinstance(padded_samples, list) or not all(isinstance(row, dict) for row in padded_samples):
            raise TypeError(f"For 'PaddedDataset', expected a list of dicts, but got {padded_samples!r}.")
        if not padded_samples or any(row.keys() != padded_samples[0].keys() for row in padded_samples):
            raise ValueError("For 'PaddedDataset', at least one row is needed, and all with the same keys.")
        columns = list(padded_samples[0])
        rows = [tuple(as_value(row[name]) for name in columns) for row in padded_samples]
        super().__init__(columns, len(rows), rows.__getitem__, Reading(None, 1, False, None, None))


def _random_value(column: Column, generator: np.random.Generator) -> Any:
    shape = [size if size >= 0 else int(generator.integers(1, 33)) for size in column.shape or ()]
    if column.dtype.kind in "fbSU":
        values = generator.random(shape)
        return np.asarray(values < 0.5 if column.dtype.kind == "b" else values).astype(column.dtype)
    limits = np.iinfo(column.dtype)
    return np.asarray(generator.integers(limits.min, limits.max, shape, column.dtype, endpoint=True))


class RandomDataset(MappableDataset):
    """Rows of random values, the same in each pass. Without a schema the columns are random too."""

    def __init__(
        self,
        total_rows: int | None = None,
        schema: Schema | str | None = None,
        columns_list: Names = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        cache: DatasetCache | None = None,
        shuffle: bool | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        generator = np.random.default_rng(seed := _randomness.Seed().value())
        if schema is None:
            schema = Schema()
            for name in as_names(columns_list) or [f"c{at}" for at in range(generator.integers(1, 5))]:
                shape = generator.integers(1, 33, generator.integers(1, 4)).tolist()
                schema.add_column(name, str(generator.choice(["uint8", "int32", "float32"])), shape)
        schema = as_schema(schema)
        columns = schema.chosen("RandomDataset", as_names(columns_list))
        total = total_rows or schema.num_rows or int(generator.integers(1, 1025))

        def fetch(at: int) -> Row:
            own = np.random.default_rng([seed, 1, at])
            return tuple([_random_value(column, own) for column in columns.values()])

        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(
            list(columns), checks.integer("RandomDataset", "total_rows", total, 1), fetch, reading
        )


class FakeImageDataset(MappableDataset):
    """Columns "image" (uint8) and "label" (uint32) of noise that depends on `base_seed` and the index."""

    def __init__(
        self,
        num_images: int = 1000,
        image_size: Sequence[int] = (224, 224, 3),
        num_classes: int = 10,
        base_seed: int = 0,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        name = "FakeImageDataset"
        if len(shape := checks.integers(name, "image_size", image_size, 1)) != 3:
            raise _checks.LengthError(f"For '{name}', 'image_size' must be (H, W, C), but got {image_size}.")
        count = _checks.count(name, "num_images", num_images)
        classes = _checks.count(name, "num_classes", num_classes)
        base_seed = checks.integer(name, "base_seed", base_seed) % 2**64
        labels = np.random.default_rng(base_seed).integers(classes, size=count, dtype=np.uint32)

        def fetch(at: int) -> Row:
            return np.random.default_rng([base_seed, 1, at]).integers(
                256, size=shape, dtype=np.uint8
            ), labels[at, ...]

        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["image", "label"], count, fetch, reading, labels)
