"""Normalisation."""

from zoospore._core import checks
from zoospore._core.holder import unwrap
from zoospore._eager.operators.nn import normalization
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class BatchNorm(Primitive):
    """Batch normalisation, and twice the mean and the biased variance that it used."""

    def __init__(
        self,
        is_training: bool = False,
        epsilon: float = 1e-5,
        momentum: float = 0.1,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        self.is_training, self.epsilon = is_training, checks.number_in(self.name, "epsilon", epsilon, 0, 1)
        self.momentum = checks.number_in(self.name, "momentum", momentum, 0, 1)
        self.data_format = checks.one_of(self.name, "data_format", data_format, ("NCHW", "NHWC"))

    def __call__(
        self, input_x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        moved = self.data_format == "NHWC" and unwrap("BatchNorm", input_x).ndim == 4
        x = input_x.permute(0, 3, 1, 2) if moved else input_x
        y = normalization.batch_norm(
            x, mean, variance, scale, bias, self.is_training, self.momentum, self.epsilon
        )
        used = normalization.batch_moments(x) if self.is_training else (mean * 1, variance * 1)
        return y.permute(0, 2, 3, 1) if moved else y, *used, *used


class LayerNorm(Primitive):
    """Layer normalisation, with the mean and the variance that it used."""

    def __init__(self, begin_norm_axis: int = 1, begin_params_axis: int = 1, epsilon: float = 1e-7) -> None:
        super().__init__()
        self.begin_norm_axis = checks.integer(self.name, "begin_norm_axis", begin_norm_axis)
        self.begin_params_axis = checks.integer(self.name, "begin_params_axis", begin_params_axis)
        self.epsilon = checks.number_in(self.name, "epsilon", epsilon, 0)

    def __call__(self, input_x: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        y = normalization.layer_norm_from(
            input_x, gamma, beta, self.begin_norm_axis, self.begin_params_axis, self.epsilon
        )
        return y, *normalization.layer_moments(input_x, self.begin_norm_axis)


class RmsNorm(Primitive):
    """Normalisation by the root mean square, with the inverse of that root."""

    def __init__(self, epsilon: float = 1e-6) -> None:
        super().__init__()
        self.epsilon = checks.number_in(self.name, "epsilon", epsilon, 0, 1)

    def __call__(self, x: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
        return normalization.rms_norm(x, gamma, self.epsilon)


class LRN(Primitive):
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
        self.depth_radius = checks.integer(self.name, "depth_radius", depth_radius, 0)
        self.bias, self.alpha, self.beta = bias, alpha, beta
        self.norm_region = checks.one_of(self.name, "norm_region", norm_region, ("ACROSS_CHANNELS",))

    def __call__(self, x: Tensor) -> Tensor:
        return normalization.lrn(x, self.depth_radius, self.bias, self.alpha, self.beta)
