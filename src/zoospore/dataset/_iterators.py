"""Iterators over a dataset."""

import math
import weakref
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zoospore._core import devices, staging
from zoospore._core.conversion import share
from zoospore._core.holder import wrap
from zoospore._devices.uploads import upload
from zoospore._eager.tensor.tensor import Tensor
from zoospore.dataset import _checks
from zoospore.dataset._engine import running
from zoospore.dataset._engine.ordering import Slice
from zoospore.dataset._engine.rows import as_entry, copied, positions
from zoospore.dataset._engine.step import Step

#: Python objects, dates and durations.
_NO_TENSOR_KINDS = "OMm"
#: The iterators that exist.
LIVE: list[weakref.ref["Iterator"]] = []


def _as_tensor(array: NDArray[np.generic]) -> Tensor:
    is_plain = array.flags.carray and array.dtype.isnative and array.dtype.kind in "biuf"
    if devices.current().type == "cuda" and is_plain and array.size:
        return wrap(upload(share(array), devices.current()))
    return Tensor.from_numpy(array)


class Iterator:
    """Stops at the end of each pass, and then starts the next: `num_epochs` times, or any number for -1."""

    def __init__(self, step: Step, columns: Sequence[str], num_epochs: int, output_numpy: bool) -> None:
        self._step, self._columns, self._as_numpy = (
            step,
            list(columns),
            _checks.option("an iterator", "output_numpy", output_numpy),
        )
        self._positions = positions("an iterator", columns, step.columns)
        self._epochs = -1 if num_epochs == -1 else _checks.count("an iterator", "num_epochs", num_epochs)
        self._started, self._first_pass = 0, step.passes
        self._rows: running.Rows | None = None
        LIVE.append(weakref.ref(self, LIVE.remove))

    def __iter__(self) -> Self:
        return self

    def _convert(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._convert(as_entry(item)) for key, item in value.items()}
        if not isinstance(value, np.ndarray) or value.dtype.kind in _NO_TENSOR_KINDS:
            return copied(value)
        array = value if self._step.gives_new_arrays else value.copy()
        return array if self._as_numpy else _as_tensor(array)

    @staticmethod
    def _epoch(step: Step, number: int) -> running.Rows:
        turn = step.next_pass(number)
        step.begin_epoch(number)
        yield from running.rows(step, turn)
        step.end_epoch()

    def _next_values(self) -> list[Any]:
        staging.eager_only("a dataset is read")
        if self._rows is None:
            if self._started == self._epochs:
                raise RuntimeError("The iterator has gone through all of its 'num_epochs' passes.")
            self._rows = self._epoch(self._step, self._started)
            self._started += 1
        try:
            row = next(self._rows)
        except BaseException:
            self._rows = None
            raise
        return [self._convert(row[at]) for at in self._positions]

    def get_col_names(self) -> list[str]:
        """The names of the columns."""
        return list(self._columns)

    def stop(self) -> None:
        """Drops the rest of this pass, and ends its workers."""
        if self._rows is not None:
            self._rows.close()
        self._rows = None

    release = terminate = stop

    def _reset(self, step: int, dataset_size: int) -> None:
        """Goes back, or on, to where so many rows have been given."""
        total = math.inf if self._epochs == -1 else self._epochs * dataset_size
        if not 0 <= step < total:
            raise RuntimeError(f"An iterator of {total} rows cannot go on after {step} of them.")
        self.stop()
        epoch, done = divmod(step, dataset_size)
        self._step.passes, self._started = self._first_pass + epoch, epoch + 1
        self._rows = self._epoch(Slice(self._step, done, None), epoch)


class TupleIterator(Iterator):
    """Gives each row as a list."""

    def __next__(self) -> list[Any]:
        return self._next_values()

    get_next = _get_next = __next__


class DictIterator(Iterator):
    """Gives each row as a dict by column."""

    def __next__(self) -> dict[str, Any]:
        return dict(zip(self._columns, self._next_values(), strict=True))

    get_next = _get_next = __next__
