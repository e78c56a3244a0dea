"""Adaptive summation of the steps that the servers of a job have made on their own."""

from collections.abc import Sequence

from zoospore._cell.cell import Cell
from zoospore._eager.operators.comm import adasum
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor


class AdaSum(Cell):
    """For a job of `group_number` servers, a power of two, with `device_number` ranks each."""

    def __init__(
        self, rank: int, device_number: int, group_number: int, parameter_tuple: Sequence[Parameter]
    ) -> None:
        super().__init__()
        self.rank, self.device_number, self.group_number = rank, device_number, group_number
        self.parameter_tuple = parameter_tuple
        self._peers = (
            adasum.peer_group("AdaSum", rank, device_number, group_number) if group_number != 1 else None
        )

    def construct(
        self,
        delta_weights: Sequence[Tensor],
        parameters: Sequence[Parameter],
        old_parameters: Sequence[Tensor],
    ) -> tuple[Tensor, ...]:
        """Sets each Parameter to its old value plus the adaptive sum of the servers' changes."""
        for change, weight, old in zip(delta_weights, parameters, old_parameters, strict=True):
            writes.assign(
                weight, old + (change if self._peers is None else adasum.across(change, self._peers))
            )
        return tuple(parameters)
