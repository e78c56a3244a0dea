"""Steps that stack rows."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from zoospore._core import checks
from zoospore.dataset import _checks, _randomness
from zoospore.dataset._engine import running
from zoospore.dataset._engine.rows import Row, as_value, called, padded, positions, replaced, stacked
from zoospore.dataset._engine.step import Pass, Place, Step

PadInfo = Mapping[str, tuple[Sequence[int | None] | None, Any] | None]


class BatchInfo:
    """Which batch a function of `batch` is called for. Both numbers start at 0."""

    def __init__(self, epoch: int, batch: int) -> None:
        self._epoch, self._batch = epoch, batch

    def get_batch_num(self) -> int:
        """The batch's number within its pass."""
        return self._batch

    def get_epoch_num(self) -> int:
        """How many epochs the iterator has finished."""
        return self._epoch


class BatchMap(NamedTuple):
    """A function of whole batches, with its columns and where it runs."""

    function: Callable[..., Any]
    inputs: list[str]
    outputs: list[str]
    place: Place
    workers: int


def _paddings(operator: str, pad_info: PadInfo, columns: list[str]) -> list[tuple[Any, Any]]:
    if not isinstance(pad_info, Mapping):
        raise TypeError(f"For '{operator}', 'pad_info' must be a dict, but got {pad_info!r}.")
    positions(operator, list(pad_info), columns)
    paddings = [pad_info.get(name) or (None, None) for name in columns]
    if any(len(padding) != 2 for padding in paddings):
        raise ValueError(f"For '{operator}', 'pad_info' must hold (shape, value) pairs, but got {pad_info}.")
    return paddings


def _padded_batch(columns: list[str], rows: Sequence[Row], paddings: list[tuple[Any, Any]]) -> Row:
    parts = zip(columns, zip(*rows, strict=True), paddings, strict=True)
    return tuple([padded(name, items, *padding) for name, items, padding in parts])


class Batch(Step):
    gives_new_arrays = True

    def __init__(
        self,
        source: Step,
        count: int | Callable[[BatchInfo], int],
        drop_remainder: bool,
        batch_map: BatchMap | None = None,
        pad_info: PadInfo | None = None,
    ) -> None:
        self._count = count if callable(count) else _checks.count("batch", "batch_size", count)
        self._drop_remainder, self._map = _checks.flag("batch", "drop_remainder", drop_remainder), batch_map
        self._paddings = None if pad_info is None else _paddings("padded_batch", pad_info, source.columns)
        columns: Sequence[str] = source.columns
        place, workers = Place.ANYWHERE, 1
        if batch_map is not None:
            self._positions = positions("batch", batch_map.inputs, source.columns)
            columns = replaced(columns, self._positions, batch_map.outputs)
            place, workers = batch_map.place, batch_map.workers
        super().__init__(columns, [running.before(source, place, workers)], place, workers)

    def _groups(self, tasks: Iterator[Any], epoch: int) -> Iterator[tuple[list[Any], BatchInfo]]:
        for number in itertools.count():
            info, count = BatchInfo(epoch, number), self._count
            if callable(count):
                count = _checks.count("batch", "batch_size", called("batch", count, info))
            group = list(itertools.islice(tasks, count))
            if group and (len(group) == count or not self._drop_remainder):
                yield group, info
            if len(group) < count:
                return

    def tasks(self, turn: Pass) -> Iterator[Any]:
        return zip(self._groups(self.inputs[0].tasks(turn), turn.epoch), self.keys(turn), strict=False)

    def make(self, task: Any) -> Row:
        (group, info), key = task
        rows = list(map(self.inputs[0].make, group))
        if self._paddings is not None:
            return _padded_batch(self.columns, rows, self._paddings)
        columns: Sequence[Any] = list(zip(*rows, strict=True))
        if self._map is None:
            return tuple(map(stacked, self.columns, columns))
        _randomness.start_row(key, True)
        arguments = [[as_value(item, copy=True) for item in columns[at]] for at in self._positions]
        results = called("batch", self._map.function, *arguments, info)
        if not isinstance(results, tuple):
            results = results if isinstance(results, list) and len(self._map.outputs) > 1 else (results,)
        if len(results) != len(self._map.outputs):
            raise RuntimeError(
                f"For 'batch', 'per_batch_map' gave {len(results)} values for {self._map.outputs}."
            )
        columns = replaced(columns, self._positions, results)
        return tuple(
            stacked(name, list(map(as_value, items)))
            if isinstance(items, list | tuple) and items
            else as_value(items, copy=True)
            for name, items in zip(self.columns, columns, strict=True)
        )

    def size(self) -> int:
        total = self.inputs[0].size()
        if callable(self._count):
            return sum(1 for _ in self._groups(iter(range(total)), 0))
        return total // self._count if self._drop_remainder else -(-total // self._count)


class Buckets(running.Sequential):
    """Padded batches of rows of about one length."""

    gives_new_arrays = True
    _NAME = "bucket_batch_by_length"

    def __init__(
        self,
        source: Step,
        measured: list[str],
        boundaries: Sequence[int],
        sizes: Sequence[int],
        length: Callable[..., int] | None,
        pad_info: PadInfo | None,
        to_boundary: bool,
        drop_remainder: bool,
    ) -> None:
        super().__init__(source.columns, [source])
        self._measured = positions(self._NAME, measured, source.columns)
        self._boundaries = self._counts("bucket_boundaries", boundaries)
        self._sizes = self._counts("bucket_batch_sizes", sizes)
        if not boundaries or list(boundaries) != sorted(set(boundaries)) or len(sizes) != len(boundaries) + 1:
            raise ValueError(
                f"For '{self._NAME}', expected rising boundaries and one more batch size than boundaries, "
                f"but got {boundaries} and {sizes}."
            )
        if length is None and len(measured) != 1:
            raise ValueError(f"For '{self._NAME}', several columns need an 'element_length_function'.")
        if length is not None and not callable(length):
            raise TypeError(f"For '{self._NAME}', 'element_length_function' is not callable: {length!r}.")
        self._length = length or (lambda value: len(value) if getattr(value, "ndim", 1) else 0)
        self._paddings = _paddings(self._NAME, {} if pad_info is None else pad_info, source.columns)
        self._to_boundary = _checks.flag(self._NAME, "pad_to_bucket_boundary", to_boundary)
        self._drop_remainder = _checks.flag(self._NAME, "drop_remainder", drop_remainder)

    def _counts(self, argument: str, values: Sequence[int]) -> tuple[int, ...]:
        return checks.integers(
            self._NAME, argument, _checks.typed(self._NAME, argument, values, list, tuple), 1
        )

    def _batch(self, bucket: int, rows: list[Row]) -> Row:
        def closed(size: int | None) -> int | None:
            if size not in (None, -1) or not self._to_boundary:
                return size
            if bucket == len(self._boundaries):
                raise RuntimeError(f"For '{self._NAME}', the last bucket has no boundary to pad a row to.")
            return self._boundaries[bucket] - 1

        paddings = [(shape and list(map(closed, shape)), fill) for shape, fill in self._paddings]
        return _padded_batch(self.columns, rows, paddings)

    def tasks(self, turn: Pass) -> Iterator[Row]:
        buckets: list[list[Row]] = [[] for _ in self._sizes]
        for row in running.rows(self.inputs[0], turn):
            length = called(self._NAME, self._length, *[row[at] for at in self._measured])
            at = bisect.bisect_right(self._boundaries, length)
            buckets[at].append(row)
            if len(buckets[at]) == self._sizes[at]:
                yield self._batch(at, buckets[at])
                buckets[at] = []
        if not self._drop_remainder:
            yield from (self._batch(at, rows) for at, rows in enumerate(buckets) if rows)
