"""Normalisation layers."""

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap
from zoospore._eager.operators.comm import replicas
from zoospore._eager.operators.nn import normalization
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.initializers import initializer
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.normalization import check_groups


class _BatchNorm(Cell):
    """`momentum` weighs the new statistics, and None averages all batches alike."""

    _keeps_weight_dtype = True
    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        dtype: Type | None = None,
    ) -> None:
        super().__init__()
        self.num_features = checks.integer(type(self).__name__, "num_features", num_features, 1)
        self.eps, self.momentum, self.dtype = eps, momentum, dtype or dtypes.float32
        self.affine, self.track_running_stats = affine, track_running_stats
        self.weight = self._vector(1, trained=True) if affine else None
        self.bias = self._vector(0, trained=True) if affine else None
        self.running_mean = self._vector(0, trained=False) if track_running_stats else None
        self.running_var = self._vector(1, trained=False) if track_running_stats else None
        count = initializer(0, (), dtypes.int64)
        self.num_batches_tracked = Parameter(count, requires_grad=False) if track_running_stats else None

    def _vector(self, value: int, trained: bool) -> Parameter:
        return Parameter(initializer(value, self.num_features, self.dtype), requires_grad=trained)

    def reset_running_stats(self) -> None:
        """Forgets the batches that it has seen."""
        for state, value in ((self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)):
            if state is not None:
                writes.assign(state, value)

    def reset_parameters(self) -> None:
        """Returns the weights and the statistics to their initial values."""
        self.reset_running_stats()
        if self.weight is not None and self.bias is not None:
            writes.assign(self.weight, 1)
            writes.assign(self.bias, 0)

    def construct(self, input: Tensor) -> Tensor:
        checks.rank(type(self).__name__, unwrap(type(self).__name__, input), *self._ranks)
        mean, variance, weights = self.running_mean, self.running_var, (self.weight, self.bias)
        if mean is None or variance is None or (self.training and not self.track_running_stats):
            return normalization.batch_norm(input, None, None, *weights, True, eps=self.eps)
        if not self.training or self.num_batches_tracked is None:
            return normalization.batch_norm(
                input, mean, variance, *weights, self.training, self.momentum or 0.0, self.eps
            )
        return normalization.counted_batch_norm(
            input, mean, variance, *weights, self.num_batches_tracked, self.momentum, self.eps
        )

    def extend_repr(self) -> str:
        return (
            f"num_features={self.num_features}, eps={self.eps}, momentum={self.momentum}, "
            f"affine={self.affine}, track_running_stats={self.track_running_stats}"
        )


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation over the batches of all ranks of a group. `momentum` weighs the new statistics."""

    _ranks = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: str | None = None,
        dtype: Type | None = None,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, dtype)
        self.process_group = process_group

    def construct(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().construct(input)
        mean, variance, batches = self.running_mean, self.running_var, self.num_batches_tracked
        weights, group = (self.weight, self.bias), self.process_group
        if mean is None or variance is None or batches is None or not self.track_running_stats:
            return replicas.sync_batch_norm(input, None, weights, 0.0, self.eps, group)
        writes.assign_add(batches, 1)
        momentum = 1 / batches if self.momentum is None else self.momentum
        return replicas.sync_batch_norm(input, (mean, variance), weights, momentum, self.eps, group)


class BatchNorm1d(_BatchNorm):
    """Batch normalisation of (N, C) or (N, C, L). `momentum` weighs the new statistics."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of images over the batch and the pixels, with PyTorch's conventions.

    `y = (x - mean) / sqrt(variance + eps) * weight + bias`. In training the mean and the variance are the
    batch's, and each call updates `running = (1 - momentum) * running + momentum * new`. Evaluation, in which
    a Cell starts, uses `running_mean` and `running_var`.

    Args:
        num_features: the number of channels, C.
        eps: keeps the divisor above zero.
        momentum: the weight of the new statistics, unlike in `nn.BatchNorm2d`. None weighs all batches alike.
        affine: whether there are a `weight` and a `bias`.
        track_running_stats: False keeps no statistics, and uses the batch's in evaluation too.
        dtype: that of the Parameters; float32 for None.

    Inputs:
        input: (N, C, H, W).

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> layer = mint.nn.BatchNorm2d(1, momentum=0.25).set_train()
        >>> layer(Tensor([[[[10.0, 30.0]]]])).round(decimals=3).tolist()
        [[[[-1.0, 1.0]]]]
        >>> layer.running_mean.tolist()
        [5.0]
    """

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Batch normalisation of volumes. `momentum` weighs the new statistics."""

    _ranks = (5,)


class GroupNorm(Cell):
    """Normalises each group of channels of each sample, alike in training and evaluation.

    `y = (x - mean) / sqrt(variance + eps) * weight + bias`, with a `weight` and a `bias` for each channel.

    Args:
        num_groups: how many groups of neighbouring channels there are. It must divide `num_channels`.
        num_channels: C.
        eps: keeps the divisor above zero.
        affine: whether `weight` and `bias` are trained. They exist in either case.
        dtype: that of the Parameters; float32 for None.

    Inputs:
        input: (N, C, ...).

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> mint.nn.GroupNorm(2, 4)(Tensor([[0.0, 2.0, 50.0, 10.0]])).round(decimals=3).tolist()
        [[-1.0, 1.0, 1.0, -1.0]]
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        dtype: Type | None = None,
    ) -> None:
        super().__init__()
        check_groups(num_groups, num_channels)
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine
        self.weight = Parameter(initializer(1, num_channels, dtype or dtypes.float32), requires_grad=affine)
        self.bias = Parameter(initializer(0, num_channels, dtype or dtypes.float32), requires_grad=affine)

    def construct(self, input: Tensor) -> Tensor:
        return normalization.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extend_repr(self) -> str:
        sizes = f"num_groups={self.num_groups}, num_channels={self.num_channels}"
        return f"{sizes}, eps={self.eps}, affine={self.affine}"
