"""Steps through which the reader of a pipeline steers it. No row is made ahead of them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from zoospore._core import checks
from zoospore.dataset import _settings
from zoospore.dataset._engine import running
from zoospore.dataset._engine.rows import Row
from zoospore.dataset._engine.step import Pass, Step


class Progress:
    """What a `DSCallback` is told. The numbers count from 1."""

    cur_epoch_num = cur_step_num = cur_step_num_in_epoch = 0


class DSCallback:
    """Is told of the progress of a `map`; of its steps only every `step_size` rows."""

    step_size = 1

    def __init__(self, step_size: int = 1) -> None:
        self.step_size = checks.integer("DSCallback", "step_size", step_size, 1)

    def ds_begin(self, ds_run_context: Progress) -> None:
        """Before the first epoch."""

    def ds_epoch_begin(self, ds_run_context: Progress) -> None:
        """Before each epoch."""

    def ds_epoch_end(self, ds_run_context: Progress) -> None:
        """After each epoch."""

    def ds_step_begin(self, ds_run_context: Progress) -> None:
        """Before a row is mapped."""

    def ds_step_end(self, ds_run_context: Progress) -> None:
        """After a row is mapped."""


class Announced(running.Made):
    def __init__(self, step: Step, callbacks: Sequence[DSCallback]) -> None:
        if not all(isinstance(callback, DSCallback) for callback in callbacks):
            raise TypeError(f"For 'map', 'callbacks' must be DSCallbacks, but got {callbacks!r}.")
        super().__init__(step)
        self._callbacks, self._progress, self.in_lockstep = callbacks, Progress(), True

    def tasks(self, turn: Pass) -> Iterator[Row]:
        if not turn.epoch:
            self._progress = Progress()
            for callback in self._callbacks:
                callback.ds_begin(self._progress)
        progress = self._progress
        progress.cur_epoch_num, progress.cur_step_num_in_epoch = turn.epoch + 1, 0
        for callback in self._callbacks:
            callback.ds_epoch_begin(progress)
        for task in self.inputs[0].tasks(turn):
            due = [each for each in self._callbacks if progress.cur_step_num_in_epoch % each.step_size == 0]
            progress.cur_step_num += 1
            progress.cur_step_num_in_epoch += 1
            for callback in due:
                callback.ds_step_begin(progress)
            row = running.made_here(self.inputs[0], task)
            for callback in due:
                callback.ds_step_end(progress)
            yield row
        for callback in self._callbacks:
            callback.ds_epoch_end(progress)


class Gate(running.Made):
    """Lets through as many batches as have been released."""

    def __init__(self, step: Step, name: str, batches: int, callback: Callable[[Any], Any] | None) -> None:
        super().__init__(step)
        self.name, self._batches, self._callback, self.in_lockstep = name, batches, callback, True
        #: The product of the batch sizes that follow.
        self.rows_in_a_batch = 1
        self._credit = threading.Semaphore(0)

    def release(self, batches: int | None, data: Any) -> None:
        if self._callback is not None:
            self._callback(data)
        self._credit.release((batches or self._batches) * self.rows_in_a_batch)

    def tasks(self, turn: Pass) -> Iterator[Row]:
        self._credit = threading.Semaphore(self._batches * self.rows_in_a_batch)
        for task in self.inputs[0].tasks(turn):
            if not self._credit.acquire(timeout=(timeout := _settings.get_callback_timeout())):
                raise RuntimeError(f"For 'sync_wait', no sync_update({self.name!r}) came in {timeout} s.")
            yield running.made_here(self.inputs[0], task)
