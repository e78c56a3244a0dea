"""Feeding a dataset to a network.

To "sink" is to run several steps in one call, from a stream of batches that goes on across epochs.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, TypeVar

from zoospore._cell.cell import Cell
from zoospore._core import checks, context, staging
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.decorators import JitConfig
from zoospore._jit.jit import jit
from zoospore.dataset import Dataset
from zoospore.ops._classes.queues import Queue

_T = TypeVar("_T")


def _endless(dataset: Any) -> Iterator[Any]:
    """The iterator is made now, not at the first row, so it starts where the dataset stands now."""
    return _rows_of(dataset.create_tuple_iterator(num_epochs=-1, do_copy=True))


def _rows_of(epochs: Iterator[_T]) -> Iterator[_T]:
    while True:
        row = None
        for row in epochs:
            yield row
        if row is None:
            raise ValueError("The dataset is empty.")


def check_sink(operator: str, dataset_sink_mode: bool, sink_size: int) -> None:
    if not isinstance(dataset_sink_mode, bool):
        raise TypeError(
            f"For '{operator}', 'dataset_sink_mode' must be a bool, but got {dataset_sink_mode!r}."
        )
    if checks.integer(operator, "sink_size", sink_size, -1) == 0:
        raise ValueError(f"For '{operator}', 'sink_size' must be -1 or positive, but got 0.")


class DatasetHelper:
    """Each iteration gives the inputs of the calls that make one epoch.

    In sink mode these are empty, since the network from `connect_network_with_dataset` takes its own. An
    epoch then has `sink_size` steps: all in one call in GRAPH_MODE, else one in each.
    """

    def __init__(
        self, dataset: Any, dataset_sink_mode: bool = True, sink_size: int = -1, epoch_num: int = 1
    ) -> None:
        check_sink("DatasetHelper", dataset_sink_mode, sink_size)
        self.dataset, self.dataset_sink_mode = dataset, dataset_sink_mode
        self._steps_per_call, self._calls = 1, 0
        if not dataset_sink_mode:
            self._rows = dataset.create_tuple_iterator(num_epochs=-1, do_copy=True)
            return
        self._rows, self._calls = (
            _endless(dataset),
            dataset.get_dataset_size() if sink_size == -1 else sink_size,
        )
        if context.graph_mode():
            self._steps_per_call, self._calls = self._calls, 1

    def __iter__(self) -> Iterator[Any]:
        return itertools.repeat((), self._calls) if self.dataset_sink_mode else iter(self._rows)

    def _rest(self, done: int) -> Iterator[Sequence[object]]:
        """The calls of an epoch that has `done` steps behind it."""
        if done and self._steps_per_call > 1:
            whole, self._steps_per_call = self._steps_per_call, self._steps_per_call - done
            yield ()
            self._steps_per_call = whole
        else:
            # Without a sink, a dataset of ours itself starts there.
            is_there = not self.dataset_sink_mode and isinstance(self.dataset, Dataset)
            yield from itertools.islice(self, 0 if is_there else done, None)

    @cached_property
    def iter(self) -> "DatasetHelper":
        """The helper itself. From now on `dataset.__transfer_dataset__.queue_name` serves `ops.GetNext`."""
        if self.dataset_sink_mode:
            self._queue = Queue(self._rows)
            self.dataset.__transfer_dataset__ = SimpleNamespace(queue_name=self._queue.queue_name)
        return self

    def sink_size(self) -> int:
        """The number of steps in one call of the connected network."""
        return self._steps_per_call

    def types_shapes(self) -> tuple[list[Any], list[tuple[int, ...]]]:
        """The dtypes and the shapes of the first batch."""
        row = next(_endless(self.dataset))
        return [column.dtype for column in row], [column.shape for column in row]

    def stop_send(self) -> None:
        """Batches are read on demand, so nothing is being sent that could be stopped."""

    def continue_send(self) -> None:
        """The counterpart of `stop_send`."""

    def release(self) -> None:
        """Lets go of the dataset's iterator."""
        self._rows, self._calls = iter(()), 0


class _Connected(Cell):
    def __init__(self, network: Cell, helper: DatasetHelper) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.training, self._helper = network, network.training, helper

    def __call__(self) -> Any:
        # Not `construct`: the network is compiled, and the reading of data is not.
        staging.eager_only("a dataset is read")
        outputs = None
        for row in itertools.islice(self._helper._rows, self._helper.sink_size()):
            outputs = self.network(*row)
        return outputs


def connect_network_with_dataset(network: Cell, dataset_helper: DatasetHelper) -> Cell:
    """A Cell without inputs that runs `network` on the next batches, and gives the last output."""
    if not dataset_helper.dataset_sink_mode:
        raise RuntimeError("For 'connect_network_with_dataset', the helper must have dataset_sink_mode=True.")
    return _Connected(network, dataset_helper)


def _check_signature(signature: Any, row: list[Tensor]) -> None:
    declared = [signature] if isinstance(signature, Tensor) else signature
    fits = len(declared) == len(row) and all(
        wanted.dtype is given.dtype
        and wanted.ndim == given.ndim
        and all(size in (-1, actual) for size, actual in zip(wanted.shape, given.shape, strict=True))
        for wanted, given in zip(declared, row, strict=True)
    )
    if not fits:
        found = [(column.dtype, column.shape) for column in row]
        raise TypeError(f"For 'data_sink', a batch of {found} does not fit 'input_signature'.")


def data_sink(
    fn: Callable[..., Any],
    dataset: Any,
    sink_size: int = 1,
    jit_config: JitConfig | None = None,
    input_signature: Any = None,
) -> Callable[[], Any]:
    """Makes a function that runs a step on the next batches of a dataset, which starts again when it ends.

    Args:
        fn: the step. It gets a batch's columns as its arguments.
        dataset: where the batches come from.
        sink_size: how many steps each call makes.
        jit_config: with a `JitConfig`, `fn` is compiled.
        input_signature: a placeholder Tensor for each column, whose dtype and shape every batch must fit.

    Returns:
        A function without arguments, which gives the output of its last step.

    Examples:
        >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3], shuffle=False)
        >>> run = ms.data_sink(lambda x: x * 10, data, sink_size=2)
        >>> run().item(), run().item()
        (20, 10)
    """
    checks.integer("data_sink", "sink_size", sink_size, 1)
    rows = _endless(dataset)
    step = fn if jit_config is None else jit(fn, infer_boost=jit_config.jit_config_dict["infer_boost"])

    def sink() -> Any:
        staging.eager_only("a dataset is read")
        outputs = None
        for row in itertools.islice(rows, sink_size):
            if input_signature is not None:
                _check_signature(input_signature, row)
            outputs = step(*row)
        return outputs

    return sink
