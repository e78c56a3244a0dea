"""The gradients of normalisations, which take their statistics as given."""

from collections.abc import Sequence

from zoospore import mint, ops
from zoospore._compat.gradients.base import Gradient, gradient, gradients, masked
from zoospore._core import checks, staging
from zoospore._core.holder import wrap
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

_Axes = tuple[int, ...]


@staging.opaque
def _as_given(own: Tensor, given: Tensor) -> Tensor:
    """The values that the forward pass saved, with the derivative of the statistic that they stand for."""
    saved = staging.detach(given._data).reshape(own.shape).to(own._data.dtype)
    return wrap(saved + (own._data - staging.detach(own._data)))


def _standardised(x: Tensor, axes: _Axes, mean: Tensor | None, variance: Tensor, epsilon: float) -> Tensor:
    centred = x if mean is None else x - _as_given(mint.mean(x, axes, True), mean)
    return centred * mint.rsqrt(_as_given(mint.mean(centred * centred, axes, True), variance) + epsilon)


def _layer_norm(
    x: Tensor, gamma: Tensor, beta: Tensor, rank: int, mean: Tensor | None, variance: Tensor, epsilon: float
) -> Tensor:
    return _standardised(x, tuple(range(-rank, 0)), mean, variance, epsilon) * gamma + beta


def _layer_gradients(
    dy: Tensor, x: Tensor, gamma: Tensor, rank: int, mean: Tensor | None, variance: Tensor, epsilon: float
) -> tuple[Tensor, ...]:
    return gradients(_layer_norm, dy, (x, gamma, gamma, rank, mean, variance, epsilon), (0, 1, 2))


def _variance(rstd: Tensor) -> Tensor:
    """The variance, epsilon included, of the inverse of a standard deviation."""
    return (rstd if rstd.itemsize > 2 else rstd.float()) ** -2


class _LayerNormGradient(Primitive):
    epsilon = 1e-12

    def __init__(self, begin_norm_axis: int = 1, begin_params_axis: int = 1) -> None:
        super().__init__()
        self.begin_norm_axis = checks.integer(self.name, "begin_norm_axis", begin_norm_axis)
        self.begin_params_axis = checks.integer(self.name, "begin_params_axis", begin_params_axis)

    def _first_order(
        self, x: Tensor, dy: Tensor, variance: Tensor, mean: Tensor, gamma: Tensor
    ) -> tuple[Tensor, ...]:
        rank = x.ndim - checks.axis(self.name, self.begin_norm_axis, x.ndim)
        if gamma.shape != (shape := x.shape[checks.axis(self.name, self.begin_params_axis, x.ndim) :]):
            raise ValueError(f"For '{self.name}', 'gamma' must have shape {shape}, but got {gamma.shape}.")
        return _layer_gradients(dy, x, gamma, rank, mean, variance, self.epsilon)


class LayerNormGrad(_LayerNormGradient):
    def __call__(
        self, x: Tensor, dy: Tensor, variance: Tensor, mean: Tensor, gamma: Tensor
    ) -> tuple[Tensor, ...]:
        return self._first_order(x, dy, variance, mean, gamma)


class LayerNormGradV3(_LayerNormGradient):
    epsilon = 0.0

    def __call__(
        self, x: Tensor, dy: Tensor, rstd: Tensor, mean: Tensor, gamma: Tensor
    ) -> tuple[Tensor, ...]:
        return self._first_order(x, dy, _variance(rstd), mean, gamma)


class LayerNormGradGrad(_LayerNormGradient):
    def __call__(
        self,
        x: Tensor,
        dy: Tensor,
        variance: Tensor,
        mean: Tensor,
        gamma: Tensor,
        d_dx: Tensor,
        d_dg: Tensor,
        d_db: Tensor,
    ) -> tuple[Tensor, ...]:
        return gradients(self._first_order, (d_dx, d_dg, d_db), (x, dy, variance, mean, gamma), (0, 1, 4))


class LayerNormGradExt(Primitive):
    def __call__(
        self,
        dy: Tensor,
        x: Tensor,
        normalized_shape: Sequence[int],
        mean: Tensor,
        rstd: Tensor,
        gamma: Tensor,
        beta: Tensor,
        output_mask: Sequence[int] = (1, 1, 1),
    ) -> tuple[Tensor, ...]:
        found = _layer_gradients(dy, x, gamma, len(normalized_shape), mean, _variance(rstd), 0.0)
        return masked(found, output_mask)


class AddLayerNormGrad(Primitive):
    def __call__(
        self, dy: Tensor, x1: Tensor, x2: Tensor, rstd: Tensor, mean: Tensor, gamma: Tensor, dsum: Tensor
    ) -> tuple[Tensor, ...]:
        dx, *others = _layer_gradients(dy, x1 + x2, gamma.float(), gamma.ndim, mean, _variance(rstd), 0.0)
        return dx + dsum, *others


class RmsNormGrad(Primitive):
    def __call__(self, dy: Tensor, x: Tensor, rstd: Tensor, gamma: Tensor) -> tuple[Tensor, ...]:
        return _layer_gradients(dy, x, gamma.float(), gamma.ndim, None, _variance(rstd), 0.0)[:2]


def _per_channel(vector: Tensor, x: Tensor, axis: int = 1) -> Tensor:
    return vector.reshape(-1, *[1] * (x.ndim - 1 - axis))


def _other_axes(x: Tensor, axis: int = 1) -> _Axes:
    return tuple([each for each in range(x.ndim) if each != axis])


def _group_norm(x: Tensor, gamma: Tensor, beta: Tensor, count: int, mean: Tensor, variance: Tensor) -> Tensor:
    groups = _standardised(x.reshape(x.shape[0], count, -1), (2,), mean, variance, 0.0)
    return groups.reshape(x.shape) * _per_channel(gamma, x) + _per_channel(beta, x)


class GroupNormGrad(Primitive):
    def __call__(
        self,
        dy: Tensor,
        x: Tensor,
        mean: Tensor,
        rstd: Tensor,
        gamma_opt: Tensor,
        num_groups: int,
        dx_is_require: bool = True,
        dgamma_is_require: bool = True,
        dbeta_is_require: bool = True,
    ) -> tuple[Tensor, ...]:
        operands = x, gamma_opt, gamma_opt, num_groups, mean, _variance(rstd)
        found = gradients(_group_norm, dy, operands, (0, 1, 2))
        return masked(found, (dx_is_require, dgamma_is_require, dbeta_is_require))


class _BatchNormGradient(Primitive):
    def __init__(self, is_training: bool = False, epsilon: float = 1e-5, data_format: str = "NCHW") -> None:
        super().__init__()
        self.is_training, self.epsilon = is_training, checks.number_in(self.name, "epsilon", epsilon, 0, 1)
        self.data_format = checks.one_of(self.name, "data_format", data_format, ("NCHW", "NHWC"))

    def _normalise(self, x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        axis = 1 if self.data_format == "NCHW" else x.ndim - 1
        if self.is_training:
            y = _standardised(x, _other_axes(x, axis), mean, variance, self.epsilon)
        else:
            y = (x - _per_channel(mean, x, axis)) * mint.rsqrt(_per_channel(variance, x, axis) + self.epsilon)
        return y * _per_channel(scale, x, axis) + _per_channel(bias, x, axis)

    def _first_order(
        self, x: Tensor, dy: Tensor, scale: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        return gradients(self._normalise, dy, (x, scale, scale, mean, variance), (0, 1, 2))


class BatchNormGrad(_BatchNormGradient):
    def __call__(
        self,
        dout: Tensor,
        x: Tensor,
        scale: Tensor,
        saved_mean: Tensor,
        saved_variance: Tensor,
        reserve: Tensor,
    ) -> tuple[Tensor, ...]:
        return self._first_order(x, dout, scale, saved_mean, saved_variance)


class BatchNormGradGrad(_BatchNormGradient):
    def __call__(
        self,
        x: Tensor,
        dy: Tensor,
        scale: Tensor,
        saved_mean: Tensor,
        saved_variance: Tensor,
        dout_dx: Tensor,
        dout_dscale: Tensor,
        dout_dbias: Tensor,
    ) -> tuple[Tensor, ...]:
        operands = x, dy, scale, saved_mean, saved_variance
        return gradients(self._first_order, (dout_dx, dout_dscale, dout_dbias), operands, (0, 1, 2))


class BatchNormReduceGrad(Primitive):
    """One rank's sums for the gradient of a batch normalisation over several ranks."""

    def __call__(
        self,
        dout: Tensor,
        input: Tensor,
        mean: Tensor,
        invstd: Tensor,
        weight: Tensor,
        input_g: bool,
        weight_g: bool,
        bias_g: bool,
    ) -> tuple[Tensor, ...]:
        total = mint.sum(dout, _other_axes(input))
        moment = mint.sum(dout * (input - _per_channel(mean, input)), _other_axes(input))
        return masked((total, moment, moment * invstd, total), (input_g, input_g, weight_g, bias_g))


class BatchNormElemtGrad(Primitive):
    """The input's gradient, from all the ranks' sums of `BatchNormReduceGrad` over `count` elements."""

    def __call__(
        self,
        dout: Tensor,
        input: Tensor,
        mean: Tensor,
        invstd: Tensor,
        weight: Tensor,
        sumd_dy: Tensor,
        sum_dy_xmu: Tensor,
        count: Tensor,
    ) -> Tensor:
        shift, slope = sumd_dy / count.sum(), sum_dy_xmu * invstd * invstd / count.sum()
        fitted = _per_channel(shift, input) + (input - _per_channel(mean, input)) * _per_channel(slope, input)
        return (dout - fitted) * _per_channel(invstd * weight, input)


class L2NormalizeGrad(Gradient):
    of = ops.L2Normalize

    def __call__(self, x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
        return gradient(self._forward, dout, x)


class LRNGrad(Gradient):
    of = ops.LRN

    def __call__(self, grads: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return gradient(self._forward, grads, x)
