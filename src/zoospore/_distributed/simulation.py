"""The dry run: one process stands for one rank of a job, to plan it. Nothing is sent anywhere."""

import os
from collections.abc import Sequence

import torch


def is_asked_for() -> bool:
    """By MindSpore's variable, whose levels differ only in how much of a run they imitate."""
    return bool(os.environ.get("MS_SIMULATION_LEVEL"))


class Backend:
    """Answers as if every rank had what this one has. It is also the work that each of its calls returns."""

    def wait(self) -> None:
        """Everything is done at once."""

    def is_completed(self) -> bool:
        return True

    def _done(self, *_: object) -> "Backend":
        return self

    allreduce = broadcast = barrier = send = _done

    def allgather(
        self, results: Sequence[Sequence[torch.Tensor]], given: Sequence[torch.Tensor]
    ) -> "Backend":
        for row in results[0]:
            row.copy_(given[0])
        return self

    def alltoall_base(self, result: torch.Tensor, given: torch.Tensor, *_: object) -> "Backend":
        result.copy_(given if given.shape == result.shape else given.new_zeros(()))
        return self

    def recv(self, results: Sequence[torch.Tensor], *_: object) -> "Backend":
        results[0].zero_()
        return self
