"""Callbacks that stop a run or change its learning rate."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._core.notices import warn_once
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions.maps.parameter import MapParameter
from zoospore.train._callbacks.base import Callback, RunContext, loss_of, steps_so_far
from zoospore.train._files import open_records
from zoospore.train._resuming.notes import decoded

_SMALLER_IS_BETTER = ("mae", "mse", "perplexity")


def _learning_rate(callback: Callback, state: Any) -> Parameter:
    optimizer = state.get("optimizer") or getattr(state.train_network, "optimizer", None)
    rate = getattr(optimizer, "learning_rate", None)
    if not isinstance(rate, Parameter):
        raise ValueError(
            f"For '{type(callback).__name__}', the optimizer needs one fixed learning rate, "
            "not a schedule or one for each group."
        )
    return rate


class LearningRateScheduler(Callback):
    """After each step, sets the rate to `learning_rate_function(rate, steps so far)`."""

    def __init__(self, learning_rate_function: Callable[[float, int], float]) -> None:
        self.learning_rate_function = learning_rate_function

    def step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        rate = _learning_rate(self, state)
        # The shortest decimal of the float32, so that the function sees the 0.1 that was given.
        now = float(str(rate.asnumpy()))
        writes.assign(rate, self.learning_rate_function(now, steps_so_far(state)))


class Watching(Callback):
    """Follows the loss or a metric from epoch to epoch."""

    #: The last epoch whose end it saw, and the folder of the checkpoint that the run was resumed from.
    _judged, _folder = -1, Path()

    def __init__(self, monitor: str, mode: str, min_delta: float, patience: int, verbose: bool) -> None:
        name = type(self).__name__
        if not isinstance(monitor, str) or not isinstance(verbose, bool):
            raise TypeError(f"For '{name}', 'monitor' must be a str and 'verbose' a bool.")
        self.monitor, self.verbose = monitor, verbose
        self.mode = checks.one_of(name, "mode", mode, ("auto", "min", "max"))
        self.min_delta = abs(checks.number_in(name, "min_delta", min_delta, -math.inf))
        self.patience = checks.integer(name, "patience", patience, 0)
        is_error = monitor in _SMALLER_IS_BETTER or monitor.endswith(("loss", "distance"))
        self._sign = -1 if mode == "min" or (mode == "auto" and is_error) else 1
        self.wait, self.best = 0, -self._sign * math.inf

    def on_train_begin(self, run_context: RunContext) -> None:
        self.wait, self.best, self._judged = 0, -self._sign * math.inf, -1

    def _is_better(self, value: float, than: float) -> bool:
        return self._sign * value - self.min_delta > self._sign * than

    def _current(self, state: Any) -> float | None:
        """None if there is nothing to judge, as after part of an epoch."""
        if state.get("epoch_was_cut"):
            return None
        self._judged = state.cur_epoch_num
        known = {"loss": loss_of(state.net_outputs)} if "net_outputs" in state else {}
        known |= state.get("eval_results", {})
        if self.monitor not in known:
            if "eval_results" in state or not state.get("valid_dataset"):
                warn_once(f"For '{type(self).__name__}', {self.monitor!r} is not among {list(known)}.")
            return None
        value = np.asarray(known[self.monitor])
        if value.size != 1:
            raise ValueError(
                f"For '{type(self).__name__}', {self.monitor!r} must be a scalar, but is {value}."
            )
        return float(value.item())


class EarlyStopping(Watching):
    """Stops once `patience` epochs have brought no gain of more than `min_delta`, beyond `baseline`."""

    def __init__(
        self,
        monitor: str = "eval_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: bool = False,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, mode, min_delta, patience, verbose)
        self.baseline, self.restore_best_weights = baseline, restore_best_weights
        self.stopped_epoch = 0
        self._best_weights: list[tuple[Parameter, Tensor]] = []
        #: A resumed run finds the best weights of its earlier epochs in their checkpoint.
        self._best_epoch, self._best_file = 0, ""

    def on_train_begin(self, run_context: RunContext) -> None:
        super().on_train_begin(run_context)
        self.stopped_epoch, self._best_weights, self._best_epoch = 0, [], 0

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if (current := self._current(state)) is None:
            return
        self.wait += 1
        improved = self._is_better(current, self.best)
        if self.restore_best_weights and (improved or not self._best_epoch):
            self._best_epoch, self._best_file = (
                state.cur_epoch_num,
                Path(state.get("latest_ckpt_file") or "").name,
            )
            self._best_weights = [(weight, weight.value()) for weight in state.train_network.get_parameters()]
        if improved:
            self.best = current
            if self.baseline is None or self._is_better(current, self.baseline):
                self.wait = 0
        if self.wait >= self.patience:
            self.stopped_epoch = state.cur_epoch_num
            run_context.request_stop()
            if self.restore_best_weights and not self._best_weights:
                self._best_weights = self._saved_best(state.train_network)
            if self._best_weights and self.verbose:
                print("Restoring model weights from the end of the best epoch.")
            for weight, value in self._best_weights:
                if isinstance(weight, MapParameter):
                    weight._take_entries(value)
                else:
                    writes.copy_(weight, value)

    def _saved_best(self, network: Cell) -> list[tuple[Parameter, Tensor]]:
        if (path := self._folder / self._best_file).is_file() and (saved := open_records(path)).note:
            position = decoded(saved.note).get("position")
            if position is not None and position["is_complete"] and position["epoch"] == self._best_epoch:
                return [
                    (each, Tensor(saved[each.name]))
                    for each in network.get_parameters()
                    if each.name in saved
                ]
        raise RuntimeError(
            f"For 'EarlyStopping', the best weights are those after epoch {self._best_epoch}, before the run "
            f"was resumed, and {str(self._folder)!r} has no checkpoint of them. Save one after each epoch, "
            "with a 'keep_checkpoint_max' above 'patience'."
        )

    def on_train_end(self, run_context: RunContext) -> None:
        if self.stopped_epoch and self.verbose:
            print(f"Epoch {self.stopped_epoch:05d}: early stopping")


class ReduceLROnPlateau(Watching):
    """Multiplies the rate by `factor` after `patience` epochs without gain, then rests for `cooldown`."""

    def __init__(
        self,
        monitor: str = "eval_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, patience, verbose)
        self.factor = checks.number_in("ReduceLROnPlateau", "factor", factor, 0, 1)
        self.cooldown = checks.integer("ReduceLROnPlateau", "cooldown", cooldown, 0)
        self.min_lr = checks.number_in("ReduceLROnPlateau", "min_lr", min_lr, 0)
        self.cooldown_counter = 0

    def on_train_begin(self, run_context: RunContext) -> None:
        super().on_train_begin(run_context)
        self.cooldown_counter = 0

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        rate = _learning_rate(self, state)
        if (current := self._current(state)) is None:
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._is_better(current, self.best):
            self.best, self.wait = current, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience:
                self.cooldown_counter, self.wait = self.cooldown, 0
                self._reduce(rate, state.cur_epoch_num)

    def _reduce(self, rate: Parameter, epoch: int) -> None:
        if float(rate) > np.float32(self.min_lr):
            writes.assign(rate, max(float(rate) * self.factor, self.min_lr))
            if self.verbose:
                print(f"Epoch {epoch:05d}: ReduceLROnPlateau reducing learning rate to {rate.asnumpy()!s}.")
