"""Normalisation layers."""

from collections.abc import Sequence
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap
from zoospore._kernels import normalization
from zoospore._tensor.initializers import initializer
from zoospore._tensor.parameter import Parameter
from zoospore._tensor.tensor import Tensor
from zoospore.nn._layers.images import ImageLayer


class _BatchNorm(ImageLayer):
    _ranks: tuple[int, ...]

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
        super().__init__(data_format)
        self.num_features = checks.integer(type(self).__name__, "num_features", num_features, 1)
        self.momentum = checks.number_in(type(self).__name__, "momentum", momentum, 0, 1)
        self.eps, self.use_batch_statistics = eps, use_batch_statistics
        self.moving_mean = Parameter(initializer(moving_mean_init, num_features, dtype), "mean", False)
        self.moving_variance = Parameter(initializer(moving_var_init, num_features, dtype), "variance", False)
        self.gamma = Parameter(initializer(gamma_init, num_features, dtype), "gamma", affine)
        self.beta = Parameter(initializer(beta_init, num_features, dtype), "beta", affine)

    def construct(self, x: Tensor) -> Tensor:
        checks.rank(type(self).__name__, unwrap(type(self).__name__, x), *self._ranks)
        training = self.training if self.use_batch_statistics is None else self.use_batch_statistics
        weights = self.moving_mean, self.moving_variance, self.gamma, self.beta
        y = normalization.batch_norm(self._channels_first(x), *weights, training, 1 - self.momentum, self.eps)
        return self._as_given(y)

    def extend_repr(self) -> str:
        return (
            f"num_features={self.num_features}, eps={self.eps}, momentum={self.momentum}, "
            f"gamma={self.gamma}, beta={self.beta}, moving_mean={self.moving_mean}, "
            f"moving_variance={self.moving_variance}"
        )


class BatchNorm1d(_BatchNorm):
    """Batch normalisation of (N, C) or (N, C, L). `momentum` weighs the *old* statistics."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Batch normalisation of images. `momentum` weighs the *old* statistics."""

    _ranks = (4,)


class LayerNorm(Cell):
    """Normalises the axes from `begin_norm_axis` on; the weights span those from `begin_params_axis` on."""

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

    def construct(self, input_x: Tensor) -> Tensor:
        normalised = input_x.shape[checks.axis("LayerNorm", self.begin_norm_axis, input_x.ndim) :]
        scaled = input_x.shape[checks.axis("LayerNorm", self.begin_params_axis, input_x.ndim) :]
        if scaled != self.gamma.shape:
            raise ValueError(
                f"For 'LayerNorm', shape {input_x.shape} from axis {self.begin_params_axis} on "
                f"must be {self.gamma.shape}."
            )
        if normalised == scaled:
            return normalization.layer_norm(input_x, normalised, self.gamma, self.beta, self.epsilon)
        y = normalization.layer_norm(input_x, normalised, eps=self.epsilon) * self.gamma + self.beta
        return y.astype(input_x.dtype)

    def extend_repr(self) -> str:
        return (
            f"normalized_shape={self.normalized_shape}, begin_norm_axis={self.begin_norm_axis}, "
            f"begin_params_axis={self.begin_params_axis}, gamma={self.gamma}, beta={self.beta}"
        )
