"""Normalisation layers."""

from collections.abc import Sequence
from typing import Any

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._cell.precision import computes_in_float32
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap
from zoospore._eager.operators.nn import normalization
from zoospore._eager.tensor.initializers import initializer
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor


class _BatchNorm(Cell):
    _keeps_weight_dtype = True
    _ranks: tuple[int, ...] = (2, 3, 4, 5)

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
        data_format: str = "NCHW",
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        self.format = checks.one_of(type(self).__name__, "data_format", data_format, ("NCHW", "NHWC"))
        self.num_features = checks.integer(type(self).__name__, "num_features", num_features, 1)
        # The attribute weighs the new statistics, as it does in MindSpore.
        self.momentum = 1 - checks.number_in(type(self).__name__, "momentum", momentum, 0, 1)
        self.eps, self.use_batch_statistics = eps, use_batch_statistics
        self.gamma_init, self.beta_init = gamma_init, beta_init
        self.moving_mean_init, self.moving_var_init = moving_mean_init, moving_var_init
        self.moving_mean = Parameter(initializer(moving_mean_init, num_features, dtype), "mean", False)
        self.moving_variance = Parameter(initializer(moving_var_init, num_features, dtype), "variance", False)
        self.gamma = Parameter(initializer(gamma_init, num_features, dtype), "gamma", affine)
        self.beta = Parameter(initializer(beta_init, num_features, dtype), "beta", affine)

    @computes_in_float32
    def construct(self, x: Tensor) -> Tensor:
        checks.rank(type(self).__name__, unwrap(type(self).__name__, x), *self._ranks)
        training = self.training if self.use_batch_statistics is None else self.use_batch_statistics
        weights = self.moving_mean, self.moving_variance, self.gamma, self.beta
        if self.format == "NHWC" and x.ndim == 4:
            y = normalization.batch_norm(x.permute(0, 3, 1, 2), *weights, training, self.momentum, self.eps)
            return y.permute(0, 2, 3, 1)
        return normalization.batch_norm(x, *weights, training, self.momentum, self.eps)

    def extend_repr(self) -> str:
        return (
            f"num_features={self.num_features}, eps={self.eps}, momentum={1 - self.momentum}, "
            f"gamma={self.gamma}, beta={self.beta}, moving_mean={self.moving_mean}, "
            f"moving_variance={self.moving_variance}"
        )


class BatchNorm1d(_BatchNorm):
    """Normalises each channel of vectors or sequences over the batch.

    `y = (x - mean) / sqrt(variance + eps) * gamma + beta`. In training the mean and the variance are the
    batch's, and each call updates `moving = momentum * moving + (1 - momentum) * new`. Evaluation, in which a
    Cell starts, uses `moving_mean` and `moving_variance`.

    Args:
        num_features: the number of channels, C.
        eps: keeps the divisor above zero.
        momentum: the weight of the old statistics. PyTorch's 0.1 is 0.9 here.
        affine: whether `gamma` and `beta` are trained. They exist in either case.
        gamma_init, beta_init, moving_mean_init, moving_var_init: what `initializer` takes.
        use_batch_statistics: True always acts as in training, False never, and None follows `set_train`.
        data_format: "NCHW" or "NHWC". With either, the channels are axis 1.
        dtype: that of the Parameters.

    Inputs:
        x: (N, C) or (N, C, L).

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> layer = nn.BatchNorm1d(1).set_train()
        >>> layer(Tensor([[10.0], [30.0]])).round(decimals=3).tolist()
        [[-1.0], [1.0]]
        >>> round(layer.moving_mean.item(), 3)
        2.0
    """

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of images over the batch and the pixels.

    `y = (x - mean) / sqrt(variance + eps) * gamma + beta`. In training the mean and the variance are the
    batch's, and each call updates `moving = momentum * moving + (1 - momentum) * new`. Evaluation, in which a
    Cell starts, uses `moving_mean` and `moving_variance`.

    Args:
        num_features: the number of channels, C.
        eps: keeps the divisor above zero.
        momentum: the weight of the old statistics. PyTorch's 0.1 is 0.9 here.
        affine: whether `gamma` and `beta` are trained. They exist in either case.
        gamma_init, beta_init, moving_mean_init, moving_var_init: what `initializer` takes.
        use_batch_statistics: True always acts as in training, False never, and None follows `set_train`.
        data_format: "NCHW", or "NHWC" for the channels last.
        dtype: that of the Parameters.

    Inputs:
        x: (N, C, H, W).

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.BatchNorm2d(1).set_train()(Tensor([[[[10.0, 30.0]]]])).round(decimals=3).tolist()
        [[[[-1.0, 1.0]]]]
    """

    _ranks = (4,)


class BatchNorm3d(Cell):
    """Batch normalisation of volumes, by the child `bn2d`. `momentum` weighs the *old* statistics."""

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
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        self.bn2d = BatchNorm2d(
            num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype
        )

    def construct(self, x: Tensor) -> Tensor:
        checks.rank("BatchNorm3d", unwrap("BatchNorm3d", x), 5)
        y: Tensor = self.bn2d(x.flatten(start_dim=2, end_dim=3))
        return y.reshape(x.shape)


class _InstanceNorm(Cell):
    """Uses each sample's own statistics in both modes. `momentum` weighs the old running ones."""

    _rank: int

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        self.num_features = checks.integer(type(self).__name__, "num_features", num_features, 1)
        self.eps, self.momentum = eps, checks.number_in(type(self).__name__, "momentum", momentum, 0, 1)
        self.moving_mean = Parameter(initializer("zeros", num_features, dtype), "mean", False)
        self.moving_variance = Parameter(initializer("ones", num_features, dtype), "variance", False)
        self.gamma = Parameter(initializer(gamma_init, num_features, dtype), "gamma", affine)
        self.beta = Parameter(initializer(beta_init, num_features, dtype), "beta", affine)

    def construct(self, x: Tensor) -> Tensor:
        checks.rank(type(self).__name__, unwrap(type(self).__name__, x), self._rank)
        y = normalization.group_norm(x, self.num_features, self.gamma, self.beta, self.eps)
        if self.training:
            normalization.track_instances(x, self.moving_mean, self.moving_variance, 1 - self.momentum)
        return y

    def extend_repr(self) -> str:
        return (
            f"num_features={self.num_features}, eps={self.eps}, momentum={self.momentum}, "
            f"gamma={self.gamma}, beta={self.beta}, moving_mean={self.moving_mean}, "
            f"moving_variance={self.moving_variance}"
        )


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each sequence."""

    _rank = 3


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each image."""

    _rank = 4


class InstanceNorm3d(_InstanceNorm):
    """Normalises each channel of each volume."""

    _rank = 5


def check_groups(num_groups: int, num_channels: int) -> None:
    checks.integer("GroupNorm", "num_channels", num_channels, 1)
    if num_channels % checks.integer("GroupNorm", "num_groups", num_groups, 1):
        raise ValueError(f"For 'GroupNorm', {num_channels} channels do not make {num_groups} equal groups.")


class GroupNorm(Cell):
    """Normalises each group of channels of each sample, alike in training and evaluation.

    `y = (x - mean) / sqrt(variance + eps) * gamma + beta`, with a `gamma` and a `beta` for each channel.

    Args:
        num_groups: how many groups of neighbouring channels there are. It must divide `num_channels`.
        num_channels: C.
        eps: keeps the divisor above zero.
        affine: whether `gamma` and `beta` are trained. They exist in either case.
        gamma_init, beta_init: what `initializer` takes.
        dtype: that of the Parameters.

    Inputs:
        x: (N, C, ...).

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.GroupNorm(2, 4)(Tensor([[0.0, 2.0, 50.0, 10.0]])).round(decimals=3).tolist()
        [[-1.0, 1.0, 1.0, -1.0]]
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        check_groups(num_groups, num_channels)
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine
        self.gamma = Parameter(initializer(gamma_init, num_channels, dtype), "gamma", affine)
        self.beta = Parameter(initializer(beta_init, num_channels, dtype), "beta", affine)

    def construct(self, x: Tensor) -> Tensor:
        return normalization.group_norm(x, self.num_groups, self.gamma, self.beta, self.eps)

    def extend_repr(self) -> str:
        return f"num_groups={self.num_groups}, num_channels={self.num_channels}"


class LRN(Cell):
    """Normalisation by the squares of neighbouring channels."""

    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        super().__init__()
        self.depth_radius = checks.integer("LRN", "depth_radius", depth_radius, 0)
        self.bias, self.alpha, self.beta = bias, alpha, beta
        self.norm_region = checks.one_of("LRN", "norm_region", norm_region, ("ACROSS_CHANNELS",))

    def construct(self, input_x: Tensor) -> Tensor:
        return normalization.lrn(input_x, self.depth_radius, self.bias, self.alpha, self.beta)


class LayerNorm(Cell):
    """Normalises each sample over its last axes: `(x - mean) / sqrt(variance + epsilon) * gamma + beta`.

    The axes come from `begin_norm_axis`, not from the length of `normalized_shape` as in `mint.nn.LayerNorm`.

    Args:
        normalized_shape: the shape of `gamma` and `beta`, as a tuple or list.
        begin_norm_axis: the mean and the variance are taken over the axes from this one on.
        begin_params_axis: the input's sizes from this axis on are `normalized_shape`.
        gamma_init, beta_init: what `initializer` takes.
        epsilon: keeps the divisor above zero. Its default is 1e-7, where PyTorch has 1e-5.
        dtype: that of the Parameters.

    Inputs:
        input_x: (..., *normalized_shape).

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.LayerNorm((2,))(Tensor([[1.0, 3.0], [40.0, 20.0]])).round(decimals=3).tolist()
        [[-1.0, 1.0], [1.0, -1.0]]
    """

    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        epsilon: float = 1e-7,
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        if not isinstance(normalized_shape, tuple | list):
            raise TypeError(
                f"For 'LayerNorm', 'normalized_shape' must be a tuple or list, but got {normalized_shape!r}."
            )
        self.normalized_shape, self.epsilon = normalized_shape, epsilon
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self.gamma = Parameter(initializer(gamma_init, normalized_shape, dtype))
        self.beta = Parameter(initializer(beta_init, normalized_shape, dtype))
        # For subclasses with a `construct` of their own.
        self.layer_norm = ops.LayerNorm(begin_norm_axis, begin_params_axis, epsilon)

    def construct(self, input_x: Tensor) -> Tensor:
        return normalization.layer_norm_from(
            input_x, self.gamma, self.beta, self.begin_norm_axis, self.begin_params_axis, self.epsilon
        )

    def extend_repr(self) -> str:
        return (
            f"normalized_shape={self.normalized_shape}, begin_norm_axis={self.begin_norm_axis}, "
            f"begin_params_axis={self.begin_params_axis}, gamma={self.gamma}, beta={self.beta}"
        )


class LayerNormExt(Cell):
    """Normalises each sample over its last axes: `(x - mean) / sqrt(variance + eps) * weight + bias`.

    This is `mint.nn.LayerNorm`.

    Args:
        normalized_shape: the sizes of those axes, or an int for the last alone.
        eps: keeps the divisor above zero.
        elementwise_affine: whether there are a `weight` and a `bias`, which start at 1 and 0.
        bias: False leaves out the `bias` alone.
        dtype: that of the Parameters; float32 for None.

    Inputs:
        input: (..., *normalized_shape).

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> mint.nn.LayerNorm(2)(Tensor([[1.0, 3.0]])).round(decimals=3).tolist()
        [[-1.0, 1.0]]
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        dtype: Type | None = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = shape = checks.integers("LayerNorm", "normalized_shape", normalized_shape, 0)
        self.eps, self.elementwise_affine, dtype = eps, elementwise_affine, dtype or dtypes.float32
        self.weight = Parameter(initializer("ones", shape, dtype)) if elementwise_affine else None
        self.bias = Parameter(initializer("zeros", shape, dtype)) if elementwise_affine and bias else None

    def construct(self, input: Tensor) -> Tensor:
        return normalization.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extend_repr(self) -> str:
        shape = f"normalized_shape={self.normalized_shape}"
        return f"{shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}"
