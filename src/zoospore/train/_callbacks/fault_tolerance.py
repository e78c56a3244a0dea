"""Saving the last finished step when a run fails."""

import os
from collections.abc import Callable
from pathlib import Path

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._core.notices import warn_once
from zoospore._distributed import groups
from zoospore.nn._optimizers.base import Optimizer
from zoospore.train._callbacks.base import Callback, CallbackParameters, RunContext
from zoospore.train._checkpoints import save_checkpoint

Save = Callable[[CallbackParameters, dict[str, int]], object]


class TrainFaultTolerance(Callback):
    """If the run raises, it saves `ttp_saved_checkpoints-step_N/rank_R/ttp_rank_R-EPOCH_STEP.ckpt`.

    That is in `ckpt_save_path`, unless the keyword `ckpt_save_fn(cb_params, append_dict)` does the saving.
    Nothing is saved if the failure came in the middle of the optimizer's update.
    """

    def __init__(self, ckpt_save_path: str | os.PathLike[str] | None = None, **kwargs: Save) -> None:
        for name in kwargs:
            checks.one_of("TrainFaultTolerance", "a keyword", name, ("ckpt_save_fn",))
        if ckpt_save_path is None and not callable(kwargs.get("ckpt_save_fn")):
            raise ValueError("For 'TrainFaultTolerance', give a 'ckpt_save_path' or a 'ckpt_save_fn'.")
        self._folder, self._save = Path(ckpt_save_path or "."), kwargs.get("ckpt_save_fn") or self._write
        self._running: CallbackParameters | None = None
        #: The optimizers' counts when the present step began; None between steps.
        self._counts: list[int] | None = None
        self._finished = self._epoch = 0

    @classmethod
    def get_optimizer_wrapper(cls, origin_opt_cls: type[Optimizer]) -> type[Optimizer]:
        """A subclass that says when it is updating, for an optimizer that does not count its steps first."""

        def construct(self: Optimizer, *args: object, **kwargs: object) -> object:
            self.is_updating = True
            result = origin_opt_cls.construct(self, *args, **kwargs)
            self.is_updating = False
            return result

        return type(
            origin_opt_cls.__name__, (origin_opt_cls,), {"construct": construct, "is_updating": False}
        )

    @staticmethod
    def _steps_taken(network: Cell) -> list[int]:
        return [int(cell.global_step) for _, cell in network.cells_and_names() if isinstance(cell, Optimizer)]

    def on_train_begin(self, run_context: RunContext) -> None:
        self._running, self._counts, self._finished = run_context.original_args(), None, 0

    def on_train_step_begin(self, run_context: RunContext) -> None:
        self._counts = self._steps_taken(run_context.original_args().train_network)

    def on_train_step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        self._counts, self._finished, self._epoch = None, state.cur_step_num, state.cur_epoch_num

    def end(self, run_context: RunContext) -> None:
        if run_context.original_args().mode == "train":
            self._running = None

    def __exit__(self, *error: object) -> None:
        state, self._running = self._running, None
        if not any(error) or state is None or not self._finished:
            return
        network = state.train_network
        has_counted = self._counts is not None and self._counts != self._steps_taken(network)
        if has_counted or any(getattr(cell, "is_updating", False) for _, cell in network.cells_and_names()):
            warn_once("'TrainFaultTolerance' saves nothing: the failure left the weights between two steps.")
            return
        state.cur_step_num, state.cur_epoch_num = self._finished, self._epoch
        facts = {"epoch_num": self._epoch, "step_num": self._finished, "batch_num": state.batch_num}
        self._save(state, facts | {"cur_rank": groups.place().rank})

    def _write(self, state: CallbackParameters, facts: dict[str, int]) -> None:
        rank, step = facts["cur_rank"], (self._finished - 1) % facts["batch_num"] + 1
        folder = self._folder / f"ttp_saved_checkpoints-step_{self._finished}" / f"rank_{rank}"
        folder.mkdir(parents=True, exist_ok=True)
        # The other ranks may be gone, so each saves its own slices.
        path = folder / f"ttp_rank_{rank}-{self._epoch}_{step}.ckpt"
        save_checkpoint(state.train_network, path, integrated_save=False, append_dict=facts)
