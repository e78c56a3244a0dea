"""The Primitives of quantisation-aware training."""

from zoospore import ops
from zoospore._core import checks
from zoospore._eager.autodiff.gradients import vjp
from zoospore._eager.operators.nn import fake_quantisation
from zoospore._eager.operators.nn.cross_entropies import constant
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "BatchNormFold", "BatchNormFold2", "BatchNormFold2Grad", "BatchNormFoldGrad", "CorrectionMul",
    "CorrectionMulGrad", "FakeLearnedScaleQuantPerChannel", "FakeLearnedScaleQuantPerLayer",
    "FakeQuantPerChannel", "FakeQuantPerChannelGrad", "FakeQuantPerLayer", "FakeQuantPerLayerGrad",
    "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel", "MinMaxUpdatePerChannel",
    "MinMaxUpdatePerLayer",
]
# fmt: on


class _Delayed(Primitive):
    """In training, the first `quant_delay` calls leave their input as it is."""

    channel_axis: int | None = None

    def __init__(self, quant_delay: int, training: bool) -> None:
        super().__init__()
        self.quant_delay, self.training = checks.integer(self.name, "quant_delay", quant_delay, 0), training
        self._calls = Parameter(Tensor(0), "calls", False) if quant_delay and training else None

    def _once_due(self, quantised: Tensor, x: Tensor) -> Tensor:
        if self._calls is None:
            return quantised
        ops.assign_add(self._calls, 1)
        return ops.where(self._calls > self.quant_delay, quantised, x)


class FakeQuantPerLayer(_Delayed):
    """Rounds to `2 ** num_bits` levels between `min` and `max`. `MinMaxUpdatePerLayer` does the averaging."""

    def __init__(
        self,
        num_bits: int = 8,
        ema: bool = False,
        ema_decay: float = 0.999,
        quant_delay: int = 0,
        symmetric: bool = False,
        narrow_range: bool = False,
        training: bool = True,
    ) -> None:
        super().__init__(quant_delay, training)
        self.num_bits = checks.one_of(self.name, "num_bits", num_bits, (4, 7, 8))
        self.ema, self.ema_decay = ema, checks.number_in(self.name, "ema_decay", ema_decay, 0, 1)
        self.symmetric, self.narrow_range = symmetric, narrow_range

    def __call__(self, x: Tensor, min: Tensor, max: Tensor) -> Tensor:
        settings = self.channel_axis, self.num_bits, self.symmetric, self.narrow_range
        bounds = constant(min), constant(max)
        return self._once_due(fake_quantisation.fake_quantise(self.name, x, bounds, *settings), x)


class FakeQuantPerChannel(FakeQuantPerLayer):
    def __init__(
        self,
        num_bits: int = 8,
        ema: bool = False,
        ema_decay: float = 0.999,
        quant_delay: int = 0,
        symmetric: bool = False,
        narrow_range: bool = False,
        training: bool = True,
        channel_axis: int = 1,
    ) -> None:
        super().__init__(num_bits, ema, ema_decay, quant_delay, symmetric, narrow_range, training)
        self.channel_axis = checks.integer(self.name, "channel_axis", channel_axis, 0)


class FakeQuantPerLayerGrad(Primitive):
    def __init__(
        self, num_bits: int = 8, quant_delay: int = 0, symmetric: bool = False, narrow_range: bool = False
    ) -> None:
        super().__init__()
        self._forward = FakeQuantPerLayer(
            num_bits, quant_delay=quant_delay, symmetric=symmetric, narrow_range=narrow_range
        )
        self._forward.name = self.name

    def __call__(self, dout: Tensor, x: Tensor, min: Tensor, max: Tensor) -> Tensor:
        gradient: Tensor = vjp(lambda x: self._forward(x, min, max), x)[1](dout.reshape(x.shape))[0]
        return gradient


class FakeQuantPerChannelGrad(FakeQuantPerLayerGrad):
    def __init__(
        self,
        num_bits: int = 8,
        quant_delay: int = 0,
        symmetric: bool = False,
        narrow_range: bool = False,
        channel_axis: int = 1,
    ) -> None:
        super().__init__(num_bits, quant_delay, symmetric, narrow_range)
        self._forward.channel_axis = checks.integer(self.name, "channel_axis", channel_axis, 0)


class FakeQuantWithMinMaxVars(Primitive):
    """`FakeQuantPerLayer` whose bounds are trained."""

    _axis: int | None = None

    def __init__(self, num_bits: int = 8, narrow_range: bool = False) -> None:
        super().__init__()
        self.num_bits = checks.one_of(self.name, "num_bits", num_bits, range(2, 17))
        self.narrow_range = narrow_range

    def __call__(self, x: Tensor, min: Tensor, max: Tensor) -> Tensor:
        settings = self._axis, self.num_bits, False, self.narrow_range
        return fake_quantisation.fake_quantise(self.name, x, (min, max), *settings)


class FakeQuantWithMinMaxVarsPerChannel(FakeQuantWithMinMaxVars):
    _axis = -1


class FakeLearnedScaleQuantPerLayer(_Delayed):
    def __init__(self, quant_delay: int = 0, neg_trunc: bool = False, training: bool = True) -> None:
        super().__init__(quant_delay, training)
        self.neg_trunc = neg_trunc

    def __call__(self, input_x: Tensor, alpha: Tensor, quant_max: Tensor) -> Tensor:
        quantised = fake_quantisation.fake_quantise_learned(
            self.name, input_x, alpha, quant_max, self.channel_axis, self.neg_trunc
        )
        return self._once_due(quantised, input_x)


class FakeLearnedScaleQuantPerChannel(FakeLearnedScaleQuantPerLayer):
    def __init__(
        self, quant_delay: int = 0, neg_trunc: bool = False, training: bool = True, channel_axis: int = 1
    ) -> None:
        super().__init__(quant_delay, neg_trunc, training)
        self.channel_axis = checks.integer(self.name, "channel_axis", channel_axis, 0)


class MinMaxUpdatePerLayer(Primitive):
    channel_axis: int | None = None

    def __init__(self, ema: bool = False, ema_decay: float = 0.999) -> None:
        super().__init__()
        self.ema, self.ema_decay = ema, checks.number_in(self.name, "ema_decay", ema_decay, 0, 1)

    def __call__(self, x: Tensor, min: Tensor, max: Tensor) -> tuple[Tensor, Tensor]:
        decay = self.ema_decay if self.ema else 0.0
        return fake_quantisation.observed_range(self.name, x, (min, max), self.channel_axis, decay)


class MinMaxUpdatePerChannel(MinMaxUpdatePerLayer):
    def __init__(self, ema: bool = False, ema_decay: float = 0.999, channel_axis: int = 1) -> None:
        super().__init__(ema, ema_decay)
        self.channel_axis = checks.integer(self.name, "channel_axis", channel_axis, 0)


class _Freezing(Primitive):
    def __init__(self, epsilon: float = 1e-5, is_training: bool = True, freeze_bn: int = 0) -> None:
        super().__init__()
        self.epsilon, self.is_training = checks.positive(self.name, "epsilon", epsilon), is_training
        self.freeze_bn = checks.integer(self.name, "freeze_bn", freeze_bn)

    @property
    def _last_step(self) -> int | None:
        return self.freeze_bn if self.is_training else None


class BatchNormFold(_Freezing):
    def __init__(
        self, momentum: float = 0.9, epsilon: float = 1e-5, is_training: bool = True, freeze_bn: int = 0
    ) -> None:
        super().__init__(epsilon, is_training, freeze_bn)
        self.momentum = checks.number_in(self.name, "momentum", momentum, 0, 1)

    def __call__(self, x: Tensor, mean: Tensor, variance: Tensor, global_step: Tensor) -> tuple[Tensor, ...]:
        return fake_quantisation.fold_statistics(
            x, (mean, variance), global_step, self.momentum, self.epsilon, self._last_step
        )


class BatchNormFoldGrad(_Freezing):
    def __call__(
        self,
        d_batch_mean: Tensor,
        d_batch_std: Tensor,
        x: Tensor,
        batch_mean: Tensor,
        batch_std: Tensor,
        global_step: Tensor,
    ) -> Tensor:
        return fake_quantisation.fold_statistics_gradient(
            (d_batch_mean, d_batch_std), x, (batch_mean, batch_std), global_step, self._last_step
        )


class BatchNormFold2(Primitive):
    def __init__(self, freeze_bn: int = 0) -> None:
        super().__init__()
        self.freeze_bn = checks.integer(self.name, "freeze_bn", freeze_bn)

    def __call__(
        self,
        x: Tensor,
        beta: Tensor,
        gamma: Tensor,
        batch_std: Tensor,
        batch_mean: Tensor,
        running_std: Tensor,
        running_mean: Tensor,
        global_step: Tensor,
    ) -> Tensor:
        return fake_quantisation.fold_shift(
            x, beta, gamma, (batch_std, batch_mean), (running_std, running_mean), global_step, self.freeze_bn
        )


class BatchNormFold2Grad(Primitive):
    """The gradients for `batch_std`, `batch_mean`, `beta`, `gamma` and `x`."""

    def __init__(self, freeze_bn: int = 0) -> None:
        super().__init__()
        self._forward = BatchNormFold2(freeze_bn)

    def __call__(
        self,
        dout: Tensor,
        x: Tensor,
        gamma: Tensor,
        batch_std: Tensor,
        batch_mean: Tensor,
        running_std: Tensor,
        running_mean: Tensor,
        global_step: Tensor,
    ) -> tuple[Tensor, ...]:
        def forward(std: Tensor, mean: Tensor, beta: Tensor, gamma: Tensor, x: Tensor) -> Tensor:
            return self._forward(x, beta, gamma, std, mean, running_std, running_mean, global_step)

        return tuple(vjp(forward, batch_std, batch_mean, ops.zeros_like(gamma), gamma, x)[1](dout))


class CorrectionMul(Primitive):
    def __init__(self, channel_axis: int = 0) -> None:
        super().__init__()
        self.channel_axis = checks.integer(self.name, "channel_axis", channel_axis, 0)

    def __call__(self, x: Tensor, batch_std: Tensor, running_std: Tensor) -> Tensor:
        return fake_quantisation.fold_scale(x, batch_std, running_std, self.channel_axis)


class CorrectionMulGrad(Primitive):
    """The gradients for `x` and `batch_std`."""

    def __init__(self, channel_axis: int = 0) -> None:
        super().__init__()
        self._forward = CorrectionMul(channel_axis)

    def __call__(self, dout: Tensor, x: Tensor, batch_std: Tensor, running_std: Tensor) -> tuple[Tensor, ...]:
        return tuple(vjp(lambda x, std: self._forward(x, std, running_std), x, batch_std)[1](dout))
