"""The Cells of data parallel training."""

from collections.abc import Iterable, Sequence
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._distributed import groups
from zoospore._distributed.groups import WORLD
from zoospore._distributed.settings import get_auto_parallel_context
from zoospore._eager.operators.comm import replicas
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.sparse import RowTensor
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.normalization import _BatchNorm


def broadcast_if_asked(parameters: Iterable[Parameter], group: str = WORLD) -> None:
    """With `parameter_broadcast`, every rank starts from the first one's values."""
    if get_auto_parallel_context("parameter_broadcast"):
        whole = [parameter for parameter in parameters if not parameter.layerwise_parallel]
        replicas.copy_from(groups.find("parameter_broadcast", group).ranks[0], whole, group)


class DistributedGradReducer(Cell):
    """Sums or averages gradients over the ranks, for a data parallel step that is written by hand.

    Every rank must call it. The gradients of `layerwise_parallel` Parameters, which differ between ranks, are
    left alone. If `parameter_broadcast` is set, making it copies the first rank's Parameters to all.

    Args:
        parameters: those whose gradients it gets.
        mean: whether to divide the sums by `degree`. None takes the setting `gradients_mean`.
        degree: the divisor; the size of the group for None.
        fusion_type: has no effect; the gradients always travel in buckets.
        group: the name of the group of ranks; by default all.

    Inputs:
        grads: one for each Parameter, in their order.

    Outputs:
        A tuple of the reduced gradients, in the same shapes.

    Examples:
        >>> reducer = nn.DistributedGradReducer([ms.Parameter(Tensor([0.0]))], mean=True)
        >>> reducer((Tensor([3.0]),))[0].tolist()  # This job has one rank.
        [3.0]
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str = WORLD,
    ) -> None:
        super().__init__(auto_prefix=False)
        size = groups.connected(self.cls_name, group).size
        self.mean = get_auto_parallel_context("gradients_mean") if mean is None else mean
        self.degree = size if degree is None else checks.integer(self.cls_name, "degree", degree, 1)
        self.allreduce_filter = tuple(not parameter.layerwise_parallel for parameter in parameters)
        self.group = group
        broadcast_if_asked(parameters, group)

    def construct(self, grads: Sequence[Any]) -> tuple[Any, ...]:
        if len(grads) != (count := len(self.allreduce_filter)):
            raise ValueError(
                f"For 'DistributedGradReducer', expected {count} gradients, but got {len(grads)}."
            )
        pairs = list(zip(grads, self.allreduce_filter, strict=True))
        dense = [grad.to_dense() if isinstance(grad, RowTensor) else grad for grad, shared in pairs if shared]
        reduced = replicas.summed(dense, self.degree if self.mean else 1, self.group)[::-1]
        return tuple([reduced.pop() if shared else grad for grad, shared in pairs])


def _own_group(process_groups: Sequence[Sequence[int]] | None) -> str:
    if process_groups is None:
        return WORLD
    if not isinstance(process_groups, list) or not all(isinstance(ranks, list) for ranks in process_groups):
        raise TypeError(f"For 'SyncBatchNorm', 'process_groups' must be lists of ranks: {process_groups!r}.")
    world = groups.connected("SyncBatchNorm", None)
    listed = [world.position("SyncBatchNorm", rank) for ranks in process_groups for rank in ranks]
    if len(set(listed)) < len(listed):
        raise ValueError(f"For 'SyncBatchNorm', a rank is repeated in {process_groups}.")
    mine = next((ranks for ranks in process_groups if world.rank in ranks), [world.rank])
    return groups.of_ranks("SyncBatchNorm", mine)


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation over the batches of all ranks, or of those in one list of `process_groups`."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        process_groups: Sequence[Sequence[int]] | None = None,
        dtype: Type = dtypes.float32,
    ) -> None:
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        super().__init__(num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype)
        self.process_groups, self.group_name = process_groups, _own_group(process_groups)

    def construct(self, x: Tensor) -> Tensor:
        if not (self.training if self.use_batch_statistics is None else self.use_batch_statistics):
            return super().construct(x)
        running, weights = (self.moving_mean, self.moving_variance), (self.gamma, self.beta)
        return replicas.sync_batch_norm(x, running, weights, self.momentum, self.eps, self.group_name)
