"""Optimizers that join the ranks' updates by adaptive summation."""

from zoospore._cell.cell import Cell
from zoospore._distributed import groups, settings
from zoospore._eager.operators.comm import adasum
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._optimizers.base import Gradients, Optimizer

_PER_SERVER = 8


class _AdaSumWrapper(Cell):
    """From 16 ranks on, a training step sums the gradients of each eight as usual, and AdaSum joins those."""

    def __init__(self, optimizer: Optimizer) -> None:
        super().__init__(auto_prefix=False)
        name = self.cls_name
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"For '{name}', expected an Optimizer, but got {type(optimizer).__name__}.")
        if not groups.is_initialized() or (size := groups.job_size()) < 2 or not adasum.is_power_of_two(size):
            raise RuntimeError(f"For '{name}', the job must have 2, 4, 8 or another power of two of ranks.")
        if settings.is_automatic():
            raise NotImplementedError(
                f"For '{name}', use parallel_mode='data_parallel'. In the automatic modes, the ranks' "
                "gradients are joined before an optimizer sees them."
            )
        self.optimizer, self.parameters = optimizer, optimizer.parameters
        rank, per_server = groups.connected(name, None).rank, _PER_SERVER if size > _PER_SERVER else 1
        #: The ranks over which a training step reduces the gradients.
        self.reducing_group = adasum.server_group(name, rank, per_server)
        self._peers = adasum.peer_group(name, rank, per_server, size // per_server)


class AdaSumByGradWrapCell(_AdaSumWrapper):
    """Gives `optimizer` the adaptive sum of the ranks' gradients."""

    def construct(self, grads: Gradients) -> object:
        return self.optimizer(tuple([adasum.across(gradient, self._peers) for gradient in grads]))


class AdaSumByDeltaWeightWrapCell(_AdaSumWrapper):
    """Lets `optimizer` step on each rank, and then moves the weights by the adaptive sum of those steps."""

    def construct(self, grads: Gradients) -> tuple[Tensor, ...]:
        before = [weight.value() for weight in self.parameters]
        self.optimizer(grads)
        for weight, old in zip(self.parameters, before, strict=True):
            writes.assign(weight, old + adasum.across(weight - old, self._peers))
        return tuple(self.parameters)
