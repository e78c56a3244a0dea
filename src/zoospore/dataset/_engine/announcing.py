"""Callbacks that follow a `map` through its epochs and rows."""

from collections.abc import Iterator, Sequence

from zoospore.dataset import _checks
from zoospore.dataset._engine import running
from zoospore.dataset._engine.rows import Row, called
from zoospore.dataset._engine.step import Pass, Step


class Progress:
    """What a `DSCallback` is told. The numbers count from 1."""

    cur_epoch_num = cur_step_num = cur_step_num_in_epoch = 0


class DSCallback:
    """Is told of the progress of a `map`; of its steps only every `step_size` rows.

    An epoch is a pass of the iterator, however often a later `repeat` goes through the map.
    """

    step_size = 1

    def __init__(self, step_size: int = 1) -> None:
        self.step_size = _checks.count("DSCallback", "step_size", step_size)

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
    """No row is made ahead of it, so a callback's changes reach the very next one."""

    def __init__(self, step: Step, callbacks: Sequence[DSCallback]) -> None:
        if not all(isinstance(callback, DSCallback) for callback in callbacks):
            raise TypeError(f"For 'map', 'callbacks' must be DSCallbacks, but got {callbacks!r}.")
        super().__init__(step)
        self._callbacks, self._progress, self.in_lockstep = callbacks, Progress(), True

    def _tell(self, event: str, callbacks: Sequence[DSCallback]) -> None:
        for callback in callbacks:
            called(event, getattr(callback, event), self._progress)

    def begin_epoch(self, epoch: int) -> None:
        super().begin_epoch(epoch)
        if not epoch:
            self._progress = Progress()
            self._tell("ds_begin", self._callbacks)
        self._progress.cur_epoch_num, self._progress.cur_step_num_in_epoch = epoch + 1, 0
        self._tell("ds_epoch_begin", self._callbacks)

    def end_epoch(self) -> None:
        super().end_epoch()
        self._tell("ds_epoch_end", self._callbacks)

    def tasks(self, turn: Pass) -> Iterator[Row]:
        for task in self.inputs[0].tasks(turn):
            due, progress = [], self._progress
            if turn.is_read:
                due = [
                    each for each in self._callbacks if progress.cur_step_num_in_epoch % each.step_size == 0
                ]
                progress.cur_step_num += 1
                progress.cur_step_num_in_epoch += 1
            self._tell("ds_step_begin", due)
            row = running.made_here(self.inputs[0], task)
            self._tell("ds_step_end", due)
            yield row
