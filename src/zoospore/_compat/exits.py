"""How a library's training step tells all ranks that they have been asked to stop."""

from typing import TypeVar

from zoospore._distributed import groups
from zoospore._eager.operators.comm import collectives
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor

_T = TypeVar("_T")


class ExitByRequest:
    def __init__(self) -> None:
        self.group_size = groups.job_size()

    def exit_by_request(self, grad: _T, init_value: Tensor, exit_value: Tensor) -> _T:
        """Sets `exit_value` to whether `init_value` is 1 on every rank, and returns `grad`."""
        requests = collectives.all_reduce(init_value, "sum", None) if self.group_size > 1 else init_value
        writes.assign(exit_value, (requests == self.group_size).all())
        return grad
