"""Private Primitives that normalise."""

from collections.abc import Sequence

from zoospore import mint, ops
from zoospore._core import checks
from zoospore._core.holder import unwrap
from zoospore._eager.operators.nn import normalization
from zoospore._eager.operators.optim import clipping
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "AddLayerNormV2", "BatchNormExt", "Centralization", "ClipByNorm", "InstanceNorm", "InstanceNormV2",
    "LayerNormV3",
]
# fmt: on


class LayerNormV3(ops.LayerNorm):
    """Gives the inverse deviation in the place of the variance."""

    def __call__(self, input_x: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        y, mean, variance = super().__call__(input_x, gamma, beta)
        return y, mean, mint.rsqrt(variance + self.epsilon)


class AddLayerNormV2(Primitive):
    def __call__(
        self,
        x1: Tensor,
        x2: Tensor,
        gamma: Tensor,
        beta: Tensor,
        epsilon: float = 1e-5,
        additionalOut: bool = False,
    ) -> tuple[Tensor, ...]:
        return normalization.add_layer_norm(x1, x2, gamma, beta, epsilon, additionalOut)


class BatchNormExt(Primitive):
    """Batch normalisation, with the mean and the inverse deviation that it used."""

    def __call__(
        self,
        input: Tensor,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        running_mean: Tensor | None = None,
        runnning_var: Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        epsilon: float = 1e-5,
    ) -> tuple[Tensor, Tensor, Tensor]:
        y = normalization.batch_norm(
            input, running_mean, runnning_var, weight, bias, training, momentum, epsilon
        )
        if training or running_mean is None or runnning_var is None:
            running_mean, runnning_var = normalization.batch_moments(input)
        return y, ops.stop_gradient(running_mean * 1), ops.stop_gradient(mint.rsqrt(runnning_var + epsilon))


class InstanceNorm(Primitive):
    """Normalises each channel of each sample, and gives their means and variances as vectors."""

    def __init__(self, epsilon: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__()
        self.epsilon = checks.number_in(self.name, "epsilon", epsilon, 0, 1)
        self.momentum = checks.number_in(self.name, "momentum", momentum, 0, 1)

    def __call__(
        self, input_x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        checks.rank(self.name, unwrap(self.name, input_x), 3, 4, 5)
        y = normalization.group_norm(input_x, input_x.shape[1], gamma, beta, self.epsilon)
        normalization.track_instances(input_x, mean, variance, self.momentum)
        return y, *[moment.reshape(-1) for moment in normalization.layer_moments(input_x, 2)]


class InstanceNormV2(Primitive):
    """Normalises axes 2 and 3, with weights and statistics for each sample and channel.

    Its other results are the mean and the inverse deviation in training, and otherwise zeros.
    """

    def __init__(self, is_training: bool = True, momentum: float = 0.1, epsilon: float = 1e-5) -> None:
        super().__init__()
        self.is_training, self.momentum = is_training, checks.number_in(self.name, "momentum", momentum, 0, 1)
        self.epsilon = checks.number_in(self.name, "epsilon", epsilon, 0, 1)

    def __call__(
        self, x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        checks.rank(self.name, unwrap(self.name, x, "x"), 4, 5)
        shape = *x.shape[:2], 1, 1, *x.shape[4:]
        for given in (gamma, beta, mean, variance):
            checks.one_of(self.name, "the weights' shape", tuple(unwrap(self.name, given).shape), [shape])
        # Each channel of each sample becomes a channel of a batch of one.
        moved = mint.permute(x, (0, 1, *range(4, x.ndim), 2, 3))
        channels = moved.reshape(1, gamma.size, -1)
        running = mint.clone(mean).reshape(-1), mint.clone(variance).reshape(-1)
        scale, shift = gamma.reshape(-1), beta.reshape(-1)
        y = normalization.batch_norm(
            channels, running[0], running[1], scale, shift, self.is_training, self.momentum, self.epsilon
        )
        y = y.reshape(moved.shape).movedim((-2, -1), (2, 3))
        if not self.is_training:
            return y, mint.zeros_like(mean), mint.zeros_like(variance)
        for target, new in zip((mean, variance), running, strict=True):
            normalization.move_towards(target, new.reshape(shape)._data, 1.0)
        used = normalization.batch_norm_stats(ops.stop_gradient(channels), self.epsilon)
        return y, *[each.reshape(shape) for each in used]


class Centralization(Primitive):
    def __call__(self, input_x: Tensor, axis: int | Sequence[int]) -> Tensor:
        return input_x - ops.mean(input_x, axis, True)


class ClipByNorm(Primitive):
    """Scales each slice along `axis` down to a norm of `clip_norm`. The result is float32."""

    def __init__(self, axis: int | Sequence[int] | None = None) -> None:
        super().__init__()
        self.axis = () if axis is None else checks.integers(self.name, "axis", axis)

    def __call__(self, x: Tensor, clip_norm: Tensor) -> Tensor:
        checks.floating(self.name, unwrap(self.name, x, "x"))
        return clipping.clip_slices(x.float(), clip_norm, self.axis)
