"""How much of a device's arithmetic a step uses."""

import time

from zoospore._core import checks
from zoospore._jit.flops import count_flops
from zoospore.train._callbacks.base import Callback, RunContext


class FlopsUtilizationCollector(Callback):
    """Prints a step's flops once, then every `data_size` steps their rate as a fraction of `computility`.

    It counts matrix products and convolutions, forward and backward, for the shapes of the first batch.
    Recomputed ones count too, so the model's and the hardware's figures are the same.
    """

    def __init__(
        self,
        data_size: int,
        computility: float = 1,
        full_flops: bool = True,
        enable_ma_collector: bool = False,
    ) -> None:
        if enable_ma_collector:
            raise NotImplementedError(
                "For 'FlopsUtilizationCollector', 'enable_ma_collector' is not offered."
            )
        self.data_size = checks.integer("FlopsUtilizationCollector", "data_size", data_size, 1)
        self.computility, self.full_flops = computility, full_flops
        self.flops: float | None = None
        self._began = self._spent = 0.0
        self._steps = self._last_step = 0

    def step_begin(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if state.mode == "train" and self.flops is None:
            inputs = state.train_dataset_element or next(
                state.train_dataset.create_tuple_iterator(num_epochs=1)
            )
            self.flops = float(count_flops(state.train_network, inputs))
            kinds = ("Full model", "Full hardware", "Shard model", "Shard hardware")
            print(", ".join(f"{kind} flops is {self.flops}" for kind in kinds) + ".", flush=True)
        self._began = time.perf_counter()

    def step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if state.mode != "train" or self.flops is None:
            return
        self._spent += time.perf_counter() - self._began
        # A call that sinks makes several steps.
        self._steps += max(state.cur_step_num - self._last_step, 1)
        self._last_step = state.cur_step_num
        if self._steps >= self.data_size:
            seconds, self._spent, self._steps = self._spent / self._steps, 0.0, 0
            fraction = self.flops / seconds / self.computility
            print(
                f"Train per step time: {seconds * 1000:5.3f} ms mfu:{fraction:.2%} hfu:{fraction:.2%}",
                flush=True,
            )
