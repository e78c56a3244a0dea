"""MindRecord and TFRecord files."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks
from zoospore._formats import tfrecord
from zoospore._formats.mindrecord.reading import Table
from zoospore._formats.mindrecord.transaction import committed_parts
from zoospore._formats.records import Damaged
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._engine.rows import Names, Row, as_names
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import MappableDataset, Reading, StreamedDataset
from zoospore.dataset._readers.files import PathLike
from zoospore.dataset._samplers import Population, Shuffle
from zoospore.dataset._schema import Column, Schema, as_schema


def _as_array(value: Any, field: Mapping[str, Any]) -> NDArray[Any]:
    if field["type"] == "bytes":
        return np.array([bytes(value)])
    array = np.asarray(value, str if field["type"] == "string" else field["type"])
    return array.reshape(field.get("shape", ()))


class MindDataset(MappableDataset):
    """The rows of MindRecord files, with a column for each field. They are shuffled by default.

    With `MS_DEV_MINDRECORD_SHARD_BY_BLOCK=True` in the environment, a shard is a run of rows.

    Args:
        dataset_files: a list of files, or the name of one, which stands for all that were written with it.
        columns_list: the fields to read; by default all.
        num_parallel_workers: the threads that read; by default the setting of `dataset.config`.
        num_samples: the most rows to give in a pass; all for None.
        shuffle: whether each pass has a new random order. None, the default, shuffles.
        sampler: a Sampler or a list of indices, in place of `shuffle` and the shards.
        num_shards, shard_id: into how many equal parts the rows are divided, one for each rank, and which of
            them this is. Rows are repeated to even them out.
        cache: a `DatasetCache` that keeps the rows.
        padded_sample, num_padded: a dict with a value for each column, and how many copies of it follow the
            rows, so that the shards come out even.

    Examples:
        >>> ms.dataset.NumpySlicesDataset({"label": [7, 8, 9]}, shuffle=False).save("rows.mindrecord")
        >>> [label.item() for (label,) in ms.dataset.MindDataset("rows.mindrecord", shuffle=False)]
        [7, 8, 9]
    """

    def __init__(
        self,
        dataset_files: PathLike | Sequence[PathLike],
        columns_list: Names | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: Iterable[int] | None = None,
        padded_sample: Mapping[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        listed = [dataset_files] if isinstance(dataset_files, str | Path) else dataset_files
        for parts in committed_parts(list(map(Path, listed))):  # type: ignore[arg-type]
            files.file(self, parts.pages)
        table = Table(dataset_files)
        columns = table.chosen(as_names(columns_list))
        if (padded_sample is None) != (num_padded is None) or set(columns) - set(padded_sample or columns):
            raise RuntimeError(
                "For 'MindDataset', 'num_padded' goes with a 'padded_sample' that has every column."
            )
        total = len(table) + checks.integer("MindDataset", "num_padded", num_padded or 0, 0)
        if num_padded and total % (num_shards or 1):
            raise RuntimeError(
                f"For 'MindDataset', {total} rows with padding make no {num_shards} equal shards."
            )

        def fetch(at: int) -> Row:
            row = padded_sample if padded_sample and len(table) <= at < total else table.row(at, columns)
            return tuple([_as_array(row[name], table.fields[name]) for name in columns])

        by_block = os.environ.get("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", "").lower() == "true"
        rows = Population(total, functools.cache(table.column), list(map(len, table.shards)), by_block)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(columns, lambda: rows, fetch, reading)
        self.dataset_files, self.columns_list = dataset_files, columns_list

    def __getitem__(self, index: int) -> list[object]:
        """The columns of this row of the first pass."""
        return list(self._indexed().fetch(self._index_at(index)))


def _feature_as(
    name: str, feature: tfrecord.Feature, column: Column, inferred: bool, padded: bool
) -> NDArray[np.generic]:
    """A schema casts numbers. Byte strings are joined, if `padded` after filling each up to the longest."""
    array: NDArray[np.generic]
    if not isinstance(feature, list):
        if column.type == "string" or (inferred and len(feature) and feature.dtype != column.dtype):
            raise Damaged(f"the feature {name!r} has {feature.dtype}, but its column is of {column.type}")
        array = feature.astype(column.dtype)
    elif column.type == "string":
        array = np.array([item.decode() for item in feature], str)
    elif feature and column.type not in ("uint8", "int8"):
        raise Damaged(f"the feature {name!r} has bytes, but its column is of {column.type}")
    else:
        lengths = set(map(len, feature))
        width = max(lengths, default=0) if padded else 0
        array = np.frombuffer(b"".join([item.ljust(width) for item in feature]), column.dtype)
        if len(lengths) > 1 and -1 in (column.shape or ()):
            return array
    return array if column.shape is None else array.reshape(column.shape)


def _inferred(features: Mapping[str, tfrecord.Feature]) -> Schema:
    schema = Schema()
    for name, feature in sorted(features.items()):
        schema.add_column(name, "uint8" if isinstance(feature, list) else feature.dtype.name)
    return schema


class TFRecordDataset(StreamedDataset):
    """Files of `Example`s. Without a schema a feature is a vector of int64, float32 or uint8."""

    def __init__(
        self,
        dataset_files: PathLike | Sequence[PathLike],
        schema: Schema | str | None = None,
        columns_list: Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: DatasetCache | None = None,
        compression_type: str | None = None,
    ) -> None:
        paths = files.matching(self, dataset_files)
        compression = files.choice(self, "compression_type", compression_type or "", ("", "GZIP", "ZLIB"))

        def records(path: Path) -> Iterator[tuple[Path, bytes]]:
            with files.named(path):
                yield from ((path, record) for record in tfrecord.records(path, compression))

        def parse(task: tuple[Path, bytes]) -> Row:
            with files.named(task[0]):
                features = tfrecord.example(task[1], columns)
                return tuple(
                    [
                        _feature_as(name, features[name], column, inferred, padded)
                        for name, column in columns.items()
                    ]
                )

        path, first = next((record for path in paths for record in records(path)), (paths[0], None))
        described = Schema() if schema is None else as_schema(schema)
        num_samples = num_samples or described.num_rows
        if inferred := not described.by_name:
            with files.named(path):
                if first is None:
                    raise Damaged("it is empty")
                described = _inferred(tfrecord.example(first))
        # MindSpore pads byte strings only when it is given neither a schema nor columns.
        padded = inferred and not columns_list
        columns = described.chosen("TFRecordDataset", as_names(columns_list))
        equal_shards = shard_equal_rows or bool(compression and num_samples)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(list(columns), paths, records, parse, reading, equal_shards)
