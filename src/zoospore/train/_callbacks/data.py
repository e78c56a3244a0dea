"""A callback of both the training loop and the data pipeline."""

from zoospore._core.notices import warn_once
from zoospore.dataset._engine.announcing import DSCallback, Progress
from zoospore.train._callbacks.base import Callback, RunContext


class WaitedDSCallback(Callback, DSCallback):
    """Lets a `map` react to training. Give it to both; `step_size` is the number of rows in a training step.

    No row is made ahead of such a map, so the step or epoch before has always ended and nothing has to wait.
    """

    _ended_epoch: RunContext | None = None
    _ended_step: RunContext | None = None
    _has_trained = False

    def __init__(self, step_size: int = 1) -> None:
        DSCallback.__init__(self, step_size)

    def sync_epoch_begin(self, train_run_context: RunContext, ds_run_context: Progress) -> None:
        """Before the data of each epoch but the first."""

    def sync_step_begin(self, train_run_context: RunContext, ds_run_context: Progress) -> None:
        """Before the data of each step but the first."""

    def epoch_end(self, run_context: RunContext) -> None:
        self._ended_epoch = run_context

    def step_end(self, run_context: RunContext) -> None:
        self._ended_step, self._has_trained = run_context, True

    def end(self, run_context: RunContext) -> None:
        self._ended_epoch = self._ended_step = None

    def ds_epoch_begin(self, ds_run_context: Progress) -> None:
        if self._ended_epoch is not None:
            self.sync_epoch_begin(self._ended_epoch, ds_run_context)
        elif ds_run_context.cur_epoch_num > 1 and not self._has_trained:
            warn_once(
                f"{type(self).__name__} has heard of no training. Give it to Model.train's callbacks too."
            )

    def ds_step_begin(self, ds_run_context: Progress) -> None:
        if self._ended_step is not None:
            self.sync_step_begin(self._ended_step, ds_run_context)
