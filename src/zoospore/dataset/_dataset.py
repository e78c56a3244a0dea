"""`Dataset`, whose methods build a pipeline from the steps of `_engine`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from zoospore.dataset import _checks, _serializing, _settings
from zoospore.dataset._engine import announcing, batching, caching, feedback, mapping, ordering, placing
from zoospore.dataset._engine.rows import Names, Row, as_names, as_value, called, positions, replaced
from zoospore.dataset._engine.step import Step
from zoospore.dataset._passing import PassingRows
from zoospore.dataset._randomness import Seed
from zoospore.dataset._recording import Recorded, recorded
from zoospore.dataset._samplers import Sampler
from zoospore.dataset.transforms._combining import flattened

_D = TypeVar("_D", bound="Dataset")


def _options(operator: str, given: dict[str, Any], *known: str) -> list[Any]:
    """The `known` keyword arguments. Those that only tune MindSpore's engine are passed over."""
    if unknown := given.keys() - {*known, "max_rowsize", "offload", "cache"}:
        raise TypeError(f"For '{operator}', there is no argument {min(unknown)!r}.")
    for name in ("python_multiprocessing", "offload"):
        _checks.option(operator, name, given.get(name))
    _checks.row_size(operator, given.get("max_rowsize"))
    return [given.get(name) for name in known]


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else [items]


def _function(operator: str, argument: str, value: Any) -> Any:
    if not callable(value):
        raise TypeError(f"For '{operator}', '{argument}' must be callable, but got {value!r}.")
    return value


def _datasets(operator: str, datasets: Any) -> list[Dataset]:
    if not all(isinstance(item, Dataset) for item in _listed(datasets)):
        raise TypeError(f"For '{operator}', expected datasets, but got {datasets!r}.")
    return _listed(datasets)


class Dataset(PassingRows):
    """A lazy stream of rows with named columns. Each method gives a new dataset and leaves this one as it is.

    A pipeline starts with a source, such as `GeneratorDataset`. A loop over it gives each row as a list of
    Tensors, and only then are rows fetched and transformed.

    Args:
        children: the datasets that it reads from. Sources and methods pass these three; a program need not.
        num_parallel_workers, cache: kept as attributes.

    Examples:
        >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
        >>> [x.tolist() for (x,) in data.map(lambda x: x * x).batch(2)]
        [[1, 4], [9, 16], [25]]
    """

    def __init__(
        self,
        children: Dataset | Sequence[Dataset] | None = None,
        num_parallel_workers: int | None = None,
        cache: Any = None,
    ) -> None:
        self.children: list[Dataset] = [] if children is None else _listed(children)
        self.num_parallel_workers, self.cache = num_parallel_workers, cache
        self._input_indexs: Any = self.children[0].input_indexs if self.children else ()

    def _then(self, kind: type[_D], step: Step) -> _D:
        made = kind([self])
        made._step = step
        return made

    def _gates(self) -> list[feedback.Gate]:
        own = [self._step] if isinstance(self._step, feedback.Gate) else []
        return own + [gate for child in self.children for gate in child._gates()]

    @recorded
    def map(
        self,
        operations: Any,
        input_columns: Names = None,
        output_columns: Names = None,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> Dataset:
        """Transforms some columns of each row. The rows keep their order.

        Args:
            operations: a transform or a function, or a list of them to apply in turn. A function gets a NumPy
                array for each input column, and returns one or a tuple of them.
            input_columns: a name or a list of them; by default the first column alone.
            output_columns: names for the results; by default those of the inputs.
            num_parallel_workers: how many rows are worked on at once. By default a function of yours runs in
                the caller's thread.
            python_multiprocessing: whether its workers are processes, not threads.
            callbacks: `DSCallback` objects that hear of its epochs and steps.
            cache: a `DatasetCache` for the results.
            column_order: the columns to keep afterwards, as for `project`.
            max_rowsize, offload: have no effect.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset({"x": [1, 2], "y": [10, 20]}, shuffle=False)
            >>> [total.item() for (total,) in data.map(lambda x, y: x + y, ["x", "y"], ["total"])]
            [11, 22]
        """
        processes, callbacks, order = _options(
            "map", kwargs, "python_multiprocessing", "callbacks", "column_order"
        )
        functions = [_function("map", "operations", item) for item in _listed(operations) or [operations]]
        if classes := [each for each in functions if isinstance(each, type) and issubclass(each, Recorded)]:
            raise ValueError(f"For 'map', {classes[0].__name__} is a class. Give {classes[0].__name__}(...).")
        if placing.is_built_in(functions):
            where = placing.for_built_in("map", num_parallel_workers)
        else:
            where = placing.for_users("map", num_parallel_workers, bool(processes))
        names = as_names(input_columns), as_names(output_columns)
        step: Step = mapping.Map(self._step, _settings.with_hooks(flattened(functions)), *names, *where)
        step = caching.cached("map", step, kwargs.get("cache"))
        if callbacks not in (None, [], ()):
            step = announcing.Announced(step, _listed(callbacks))
        if _settings.tolerates_errors():
            step = mapping.Mended(
                step, _settings.get_error_samples_mode() == _settings.ErrorSamplesMode.REPLACE
            )
        mapped = self._then(MapDataset, step)
        return mapped.project(order) if order else mapped

    def _batched(self, step: Step, batch_size: Any, drop_remainder: bool) -> BatchDataset:
        made = self._then(BatchDataset, step)
        made.batch_size, made.drop_remainder = batch_size, drop_remainder
        for gate in self._gates():
            gate.rows_in_a_batch *= abs(made.get_batch_size())
        return made

    @recorded
    def batch(
        self,
        batch_size: int | Callable[[batching.BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> BatchDataset:
        """Stacks consecutive rows, so that a column of shape S gets the shape (batch_size, *S).

        Args:
            batch_size: the rows in a batch, or a function of a `BatchInfo` that gives each batch's.
            drop_remainder: whether a last batch that is smaller is left out.
            num_parallel_workers, python_multiprocessing: the workers of `per_batch_map`, as for `map`.
            per_batch_map: gets a list of a batch's values for each input column, and a `BatchInfo`. It
                returns a tuple of such lists, which are then stacked.
            input_columns, output_columns: what that function gets, by default all columns, and names for its
                results.
            pad_info: pads rows of different shapes, as in `padded_batch`.
            max_rowsize: has no effect.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
            >>> [x.tolist() for (x,) in data.batch(2, drop_remainder=True)]
            [[1, 2], [3, 4]]
        """
        function, inputs, outputs, processes, pad_info = _options(
            "batch",
            kwargs,
            "per_batch_map",
            "input_columns",
            "output_columns",
            "python_multiprocessing",
            "pad_info",
        )
        batch_map = None
        _checks.workers("batch", num_parallel_workers)
        if function is None and inputs is not None:
            raise ValueError("For 'batch', 'input_columns' needs a 'per_batch_map'.")
        if function is not None:
            if pad_info is not None:
                raise ValueError("For 'batch', give 'per_batch_map' or 'pad_info', not both.")
            inputs = as_names(inputs) or self._step.columns
            where = placing.for_users("batch", num_parallel_workers, bool(processes))
            function = _function("batch", "per_batch_map", function)
            batch_map = batching.BatchMap(function, inputs, as_names(outputs) or inputs, *where)
        step = batching.Batch(self._step, batch_size, drop_remainder, batch_map, pad_info)
        return self._batched(step, batch_size, drop_remainder)

    @recorded
    def padded_batch(
        self,
        batch_size: int | Callable[[batching.BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: batching.PadInfo | None = None,
    ) -> BatchDataset:
        """`pad_info` has a (shape, value) by column; other columns are padded with 0 to their longest row."""
        _checks.workers("padded_batch", num_parallel_workers)
        step = batching.Batch(self._step, batch_size, drop_remainder, pad_info=pad_info)
        return self._batched(step, batch_size, drop_remainder)

    @recorded
    def bucket_batch_by_length(
        self,
        column_names: Names,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: batching.PadInfo | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Sorts rows into buckets by length, and gives each bucket as a padded batch when it is full."""
        buckets = as_names(column_names), bucket_boundaries, bucket_batch_sizes, element_length_function
        step = batching.Buckets(self._step, *buckets, pad_info, pad_to_bucket_boundary, drop_remainder)
        return self._then(Dataset, step)

    @recorded
    def shuffle(self, buffer_size: int) -> Dataset:
        """Draws each row at random from a buffer of the next ones; anew on each pass.

        Args:
            buffer_size: the rows in the buffer, at least 2. Only one as large as the dataset mixes it fully.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
            >>> sorted(x.item() for (x,) in data.shuffle(5))
            [1, 2, 3, 4, 5]
        """
        if self._gates():
            raise RuntimeError("For 'shuffle', it cannot follow 'sync_wait'.")
        capacity = _checks.count("shuffle", "buffer_size", buffer_size, 2)
        return self._then(ShuffleDataset, ordering.Shuffled(self._step, capacity))

    @recorded
    def repeat(self, count: int | None = None) -> RepeatDataset:
        """Gives the rows several times over, as one pass. `Model.train` needs none of this for its epochs.

        Args:
            count: how often; without end for None or -1.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2], shuffle=False)
            >>> [x.item() for (x,) in data.repeat(2)]
            [1, 2, 1, 2]
        """
        times = None if count in (None, -1) else _checks.count("repeat", "count", count)
        made = self._then(RepeatDataset, ordering.Repeat(self._step, times))
        made.count = times or -1
        return made

    @recorded
    def take(self, count: int = -1) -> Dataset:
        """The first rows, or after `batch` the first batches.

        Args:
            count: how many at most; all for -1.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
            >>> [x.item() for (x,) in data.take(2)]
            [1, 2]
        """
        stop = None if count == -1 else _checks.count("take", "count", count)
        return self._then(TakeDataset, ordering.Slice(self._step, 0, stop))

    @recorded
    def skip(self, count: int) -> Dataset:
        """All but the first rows, or after `batch` the first batches.

        Args:
            count: how many to leave out.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
            >>> [x.item() for (x,) in data.skip(3)]
            [4, 5]
        """
        start = _checks.count("skip", "count", count, 0)
        return self._then(Dataset, ordering.Slice(self._step, start, None))

    @recorded
    def filter(
        self,
        predicate: Callable[..., Any],
        input_columns: Names = None,
        num_parallel_workers: int | None = None,
    ) -> Dataset:
        """The rows for which a function is true.

        Args:
            predicate: gets a NumPy array for each input column.
            input_columns: a name or a list of them; by default all.
            num_parallel_workers: has no effect.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
            >>> [x.item() for (x,) in data.filter(lambda x: x % 2 == 0)]
            [2, 4]
        """
        _checks.workers("filter", num_parallel_workers)
        predicate = _function("filter", "predicate", predicate)
        return self._then(Dataset, mapping.Filter(self._step, predicate, as_names(input_columns)))

    @recorded
    def flat_map(self, func: Callable[..., Dataset]) -> Dataset:
        """The rows of the datasets that `func` gives for the columns of each row."""

        def expand(row: Row) -> Step:
            return _datasets("flat_map", called("flat_map", func, *[as_value(v, copy=True) for v in row]))[
                0
            ]._step

        _function("flat_map", "func", func)
        return self._then(Dataset, ordering.Flattened(self._step, expand))

    @recorded
    def project(self, columns: Names) -> Dataset:
        """Keeps only some columns.

        Args:
            columns: a name, or a list of them in the order that they are to have.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset({"x": [1, 2], "y": [10, 20]}, shuffle=False)
            >>> data.project(["y", "x"]).get_col_names()
            ['y', 'x']
        """
        if not (names := as_names(columns)):
            raise ValueError("For 'project', at least one column is needed.")
        kept = positions("project", names, self._step.columns)
        return self._then(Dataset, mapping.Project(self._step, kept, names))

    @recorded
    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """Gives some columns other names.

        Args:
            input_columns, output_columns: the old name and the new one, or two lists of one length.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset({"x": [1, 2], "y": [10, 20]}, shuffle=False)
            >>> data.rename("y", "label").get_col_names()
            ['x', 'label']
        """
        old, new, columns = as_names(input_columns), as_names(output_columns), self._step.columns
        if len(old) != len(new):
            raise ValueError(f"For 'rename', the columns {old} cannot be given the names {new}.")
        names = replaced(columns, positions("rename", old, columns), new)
        return self._then(Dataset, mapping.Project(self._step, list(range(len(columns))), names))

    @recorded
    def concat(self, datasets: Dataset | Sequence[Dataset]) -> ConcatDataset:
        """These rows, and then those of other datasets. `a + b` is the same.

        Args:
            datasets: one or a list of them, with the same columns as this one.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
            >>> [x.item() for (x,) in data.skip(3).concat(data.take(1))]
            [4, 5, 1]
        """
        return ConcatDataset([self, *_listed(datasets)])

    __add__ = concat

    @recorded
    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """These columns beside those of other datasets, for as long as all have rows.

        Args:
            datasets: one or a tuple of them. No two columns may have the same name.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
            >>> [(x.item(), y.item()) for x, y in data.zip(data.skip(3).rename("x", "y"))]
            [(1, 4), (2, 5)]
        """
        return ZipDataset([self, *_listed(datasets)])

    def split(self, sizes: Sequence[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Divides the rows into parts with none in common, such as a training and a validation set.

        Args:
            sizes: the number of rows in each part, or fractions that sum to 1.
            randomize: whether the rows are assigned at random, once for all passes. If not, the parts are
                consecutive.

        Returns:
            A tuple of datasets.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
            >>> [len(part) for part in data.split([0.8, 0.2])]
            [4, 1]
        """
        _checks.flag("split", "randomize", randomize)
        if self.is_sharded():
            raise RuntimeError("For 'split', the dataset must not be sharded. Shard the parts instead.")
        counts = ordering.split_sizes(sizes, total := self.get_dataset_size())
        order = np.random.default_rng(Seed().value()).permutation(total) if randomize else np.arange(total)
        return self._parts(np.split(order, np.cumsum(counts)[:-1]), randomize)

    def _parts(self, places: list[Any], randomize: bool) -> tuple[Dataset, ...]:
        fixed = self._step.with_fixed_seeds()
        parts = tuple(self._then(Dataset, ordering.Part(fixed, own)) for own in places)
        for part in parts:
            part._changed_since = True
        return parts

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`apply_func(self)`, which must be a dataset."""
        return _datasets("apply", _function("apply", "apply_func", apply_func)(self))[0]

    @recorded
    def sync_wait(
        self, condition_name: str, num_batch: int = 1, callback: Callable[[Any], Any] | None = None
    ) -> Dataset:
        """Lets `num_batch` batches through, and more with each `sync_update`, which calls `callback`."""
        _checks.typed("sync_wait", "condition_name", condition_name, str)
        if callback is not None:
            _function("sync_wait", "callback", callback)
        if any(gate.name == condition_name for gate in self._gates()):
            raise RuntimeError(f"For 'sync_wait', the condition {condition_name!r} is already in use.")
        batches = _checks.count("sync_wait", "num_batch", num_batch)
        return self._then(Dataset, feedback.Gate(self._step, condition_name, batches, callback))

    def sync_update(self, condition_name: str, num_batch: int | None = None, data: Any = None) -> None:
        """Hands `data` to the callback of a `sync_wait`, and lets more batches through."""
        _checks.typed("sync_update", "condition_name", condition_name, str)
        is_positive = num_batch is None or (isinstance(num_batch, int | np.integer) and num_batch > 0)
        gates = {gate.name: gate for gate in self._gates()}
        if condition_name not in gates or not is_positive:
            raise RuntimeError(
                f"For 'sync_update', expected one of {list(gates)} and a positive 'num_batch'."
            )
        gates[condition_name].release(num_batch, data)

    def is_sync(self) -> bool:
        """Whether a `sync_wait` comes before."""
        return bool(self._gates())

    def disable_sync(self) -> None:
        """From now on no `sync_wait` before this holds rows back."""
        for gate in self._gates():
            gate.disable()

    def to_json(self, filename: str = "") -> dict[str, Any]:
        """What `serialize` gives."""
        return _serializing.serialize(self, filename)

    @property
    def input_indexs(self) -> Any:
        """A note of which columns a network takes, which later steps inherit. Nothing here reads it."""
        return self._input_indexs

    @input_indexs.setter
    def input_indexs(self, value: Any) -> None:
        self._input_indexs = value


class BatchDataset(Dataset):
    """What `batch` and `padded_batch` give."""

    batch_size: Any
    drop_remainder: bool

    def get_batch_size(self) -> int:
        return -1 if callable(self.batch_size) else int(self.batch_size)


class RepeatDataset(Dataset):
    """What `repeat` gives."""

    count: int

    def get_repeat_count(self) -> int:
        return self.count


class ConcatDataset(Dataset):
    """What `concat` gives."""

    _step: ordering.Concat

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        super().__init__(_datasets("concat", datasets))
        self._step = ordering.Concat([part._step for part in self.children])

    def use_sampler(self, sampler: Sampler) -> None:
        """Shards the rows, with a `DistributedSampler`, or interleaves the parts, with a `RandomSampler`."""
        self._step.use(sampler)
        self._changed_since = True

    def is_shuffled(self) -> bool:
        return super().is_shuffled() or (self._step.sampler is not None and self._step.sampler.is_shuffled())

    def is_sharded(self) -> bool:
        return super().is_sharded() or (self._step.sampler is not None and self._step.sampler.is_sharded())


class MapDataset(Dataset):
    """What `map` gives."""


class ShuffleDataset(Dataset):
    """What `shuffle` gives."""

    def is_shuffled(self) -> bool:
        return True


class TakeDataset(Dataset):
    """What `take` gives."""


class ZipDataset(Dataset):
    """What `zip` gives."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        super().__init__(_datasets("zip", datasets))
        self._step = ordering.Zip([part._step for part in self.children])


def zip_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """The columns of two or more datasets side by side."""
    if len(parts := _datasets("zip", datasets)) < 2:
        raise ValueError("For 'zip', at least two datasets are needed.")
    return parts[0].zip(parts[1:])
