"""Callbacks that print or keep the loss and the time."""

import math
import time
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore.train._callbacks.base import Callback, RunContext, loss_of, step_in_epoch


def _count(operator: str, argument: str, value: Any, least: int) -> int:
    try:
        return checks.integer(operator, argument, value, least)
    except TypeError as error:
        raise ValueError(*error.args) from None


class LossMonitor(Callback):
    """Prints the loss during training, and the metrics of each evaluation in `fit`.

    A loss that is NaN or infinite is a ValueError, unless the step scales the loss and reports overflow
    itself.

    Args:
        per_print_times: the steps from one line to the next; 0 prints no loss.

    Examples:
        >>> x = np.ones((1, 1), np.float32)
        >>> data = ms.dataset.NumpySlicesDataset((x, 2 * x)).batch(1)
        >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
        >>> model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.25))
        >>> model.train(2, data, ms.LossMonitor())
        epoch: 1 step: 1, loss is 4.0
        epoch: 2 step: 1, loss is 1.0
    """

    def __init__(self, per_print_times: int = 1) -> None:
        self._per_print_times = _count("LossMonitor", "per_print_times", per_print_times, 0)
        self._last_print_time = 0

    def step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        where = f"epoch: {state.get('cur_epoch_num', 1)} step: {step_in_epoch(state)}"
        loss = loss_of(state.net_outputs)
        # A step with several outputs reports overflow itself, and goes on with a smaller loss scale.
        if isinstance(loss, float) and not math.isfinite(loss):
            raise ValueError(f"In {where}, the loss is {loss}, so training cannot go on.")
        if state.cur_step_num <= self._last_print_time:
            self._last_print_time = 0
        if 0 < self._per_print_times <= state.cur_step_num - self._last_print_time:
            self._last_print_time = state.cur_step_num
            print(f"{where}, loss is {loss!s}", flush=True)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if metrics := state.get("metrics"):
            print(f"Eval result: epoch {state.cur_epoch_num}, metrics: {metrics}")


class TimeMonitor(Callback):
    """Prints the time of each epoch, and of its mean step.

    Args:
        data_size: the steps of an epoch, for a loop that does not tell its `batch_num`. `Model` does.
        data_time: whether to print the mean wait for a training batch too.

    Examples:
        >>> x = np.ones((1, 1), np.float32)
        >>> data = ms.dataset.NumpySlicesDataset((x, 2 * x)).batch(1)
        >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
        >>> model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.25))
        >>> model.train(1, data, ms.TimeMonitor())
        Train epoch time: ... ms, per step time: ... ms
    """

    def __init__(self, data_size: int | None = None, data_time: bool = False) -> None:
        if not isinstance(data_time, bool):
            raise TypeError(f"For 'TimeMonitor', 'data_time' must be a bool, but got {data_time!r}.")
        self.data_size, self.data_time = data_size, data_time
        self.epoch_time = self._train_epoch_time = self._idle_since = time.time()
        self._waited = 0.0

    def epoch_begin(self, run_context: RunContext) -> None:
        self.epoch_time = self._idle_since = time.time()

    def on_train_step_begin(self, run_context: RunContext) -> None:
        self._waited += time.time() - self._idle_since
        self.step_begin(run_context)

    def on_train_step_end(self, run_context: RunContext) -> None:
        self.step_end(run_context)
        self._idle_since = time.time()

    def epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        steps = _count("TimeMonitor", "data_size", state.get("batch_num") or self.data_size, 1)
        spent, mode = (time.time() - self.epoch_time) * 1000, state.get("mode", "")
        line = f"{mode.title()} epoch time: {spent:5.3f} ms, per step time: {spent / steps:5.3f} ms"
        if self.data_time and mode == "train":
            line, self._waited = f"{line} (data time: {self._waited * 1000 / steps:5.3f} ms)", 0.0
        print(line, flush=True)

    def on_eval_epoch_begin(self, run_context: RunContext) -> None:
        self._train_epoch_time = self.epoch_time
        self.epoch_begin(run_context)

    def on_eval_epoch_end(self, run_context: RunContext) -> None:
        self.epoch_end(run_context)
        # `fit` validates inside a training epoch, whose clock stands still for that long.
        self.epoch_time = self._train_epoch_time + time.time() - self.epoch_time


class History(Callback):
    """Keeps each epoch's last loss and its metrics in `history`, and the epochs' numbers in `epoch`."""

    def __init__(self) -> None:
        self.history: dict[str, list[Any]] = {}
        self.epoch: dict[str, list[int]] = {"epoch": []}

    def begin(self, run_context: RunContext) -> None:
        self.epoch = {"epoch": []}

    def epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        self.epoch["epoch"].append(state.get("cur_epoch_num", 1))
        loss = loss_of(state.net_outputs)
        results = {"net_output": float(loss) if isinstance(loss, np.floating) else loss}
        for name, value in (results | (state.get("metrics") or {})).items():
            self.history.setdefault(name, []).append(value)
