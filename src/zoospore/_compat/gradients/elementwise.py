"""The gradients of element-wise operators and activations."""

from zoospore import mint, ops
from zoospore._compat.gradients.base import Gradient, gradient, gradients, scaled
from zoospore._core import checks
from zoospore._core.dtypes import float64
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint.nn import functional
from zoospore.ops import Primitive

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


class _InputFirst(Gradient):
    def __call__(self, x: Tensor, dout: Tensor) -> Tensor:
        return gradient(self._forward, dout, x)


class _CotangentFirst(Gradient):
    def __call__(self, dout: Tensor, x: Tensor) -> Tensor:
        return gradient(self._forward, dout, x)


class AbsGrad(_InputFirst):
    of = ops.Abs


class ACosGrad(_InputFirst):
    of = ops.ACos


class AsinGrad(_InputFirst):
    of = ops.Asin


class AtanGrad(_InputFirst):
    of = ops.Atan


class FastGeLUGrad(_CotangentFirst):
    of = ops.FastGeLU


class GluGrad(_CotangentFirst):
    of = ops.GLU


class HShrinkGrad(_CotangentFirst):
    of = ops.HShrink


class HSigmoidGrad(_CotangentFirst):
    of = ops.HSigmoid


class HSwishGrad(_CotangentFirst):
    of = ops.HSwish


class LogitGrad(_CotangentFirst):
    of = ops.Logit


class MishGradExt(_CotangentFirst):
    of = ops.Mish


class MvlgammaGrad(_CotangentFirst):
    of = ops.Mvlgamma


class ReluGrad(_CotangentFirst):
    of = ops.ReLU


class ReLU6Grad(_CotangentFirst):
    of = ops.ReLU6


class SoftplusGrad(_CotangentFirst):
    of = ops.Softplus


class SoftShrinkGrad(_CotangentFirst):
    of = ops.SoftShrink


class SiLUGrad(Primitive):
    def __call__(self, dout: Tensor, x: Tensor) -> Tensor:
        return gradient(functional.silu, dout, x)


class GeLUGrad(Gradient):
    of = ops.GeLU

    def __call__(self, dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return gradient(self._forward, dy, x)


class GeluGradExt(Primitive):
    def __call__(self, grad: Tensor, input: Tensor, approximate: str = "none") -> Tensor:
        return gradient(ops.gelu, grad, input, approximate)


class HardtanhGrad(Primitive):
    def __call__(self, dout: Tensor, input: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
        return gradient(functional.hardtanh, dout, input, min_val, max_val)


class LeakyReLUGradExt(Primitive):
    def __call__(
        self, dy: Tensor, input: Tensor, negative_slope: float = 0.01, is_result: bool = False
    ) -> Tensor:
        if is_result and negative_slope < 0:
            raise ValueError(f"For '{self.name}', with a negative slope, the input itself is needed.")
        return gradient(functional.leaky_relu, dy, input, negative_slope)


class LogSigmoidGrad(Primitive):
    def __call__(self, dy: Tensor, input: Tensor, buffer: Tensor) -> Tensor:
        return gradient(functional.logsigmoid, dy, input)


class SoftplusGradExt(Primitive):
    def __call__(self, dout: Tensor, x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
        return gradient(functional.softplus, dout, x, beta, threshold)


class SwigluGrad(Primitive):
    def __call__(self, grad_output: Tensor, input: Tensor, dim: int = -1) -> Tensor:
        return gradient(ops.swiglu, grad_output, input, dim)


class ThresholdGrad(Primitive):
    def __call__(self, grad_output: Tensor, input: Tensor, threshold: float) -> Tensor:
        return gradient(functional.threshold, grad_output, input, threshold, 0.0)


class PReLUGrad(Gradient):
    of = ops.PReLU

    def __call__(self, dy: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
        return gradients(self._forward, dy, (x, weight), (0, 1))


def _broadcast(operator: str, a: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    shape = checks.broadcast(operator, a.shape, x.shape)
    return a.broadcast_to(shape), x.broadcast_to(shape)


class IgammaGradA(Primitive):
    def __call__(self, a: Tensor, x: Tensor) -> Tensor:
        a, x = _broadcast(self.name, a, x)
        return gradient(ops.igamma, mint.ones_like(x), a, x)


class RandomGammaGrad(Primitive):
    """How a sample of the gamma distribution moves with `alpha` while its quantile stays."""

    def __call__(self, alpha: Tensor, sample: Tensor) -> Tensor:
        a, x = (each.astype(float64) for each in _broadcast(self.name, alpha, sample))
        by_alpha, density = gradients(ops.igamma, mint.ones_like(x), (a, x), (0, 1))
        return mint.where(x == 0, x, -by_alpha / density).astype(sample.dtype)


class _Extremum(Primitive):
    """A gradient whose flag is off is zero."""

    _forward: Primitive

    def __init__(self, grad_x: bool = True, grad_y: bool = True) -> None:
        super().__init__()
        self.grad_x, self.grad_y = grad_x, grad_y

    def _first_order(self, x: Tensor, y: Tensor, grads: Tensor) -> tuple[Tensor, Tensor]:
        dx, dy = gradients(self._forward, grads, (x, y), (0, 1))
        return dx if self.grad_x else mint.zeros_like(x), dy if self.grad_y else mint.zeros_like(y)


class _ExtremumGrad(_Extremum):
    def __call__(self, x: Tensor, y: Tensor, grads: Tensor) -> tuple[Tensor, Tensor]:
        return self._first_order(x, y, grads)


class _ExtremumGradGrad(_Extremum):
    def __call__(self, x: Tensor, y: Tensor, dx: Tensor, dy: Tensor) -> tuple[Tensor, ...]:
        anywhere = mint.zeros_like(self._forward(dx, dy))
        return gradients(self._first_order, (dx, dy), (x, y, anywhere), (0, 1, 2))


class MaximumGrad(_ExtremumGrad):
    _forward = ops.Maximum()


class MinimumGrad(_ExtremumGrad):
    _forward = ops.Minimum()


class MaximumGradGrad(_ExtremumGradGrad):
    _forward = ops.Maximum()


class MinimumGradGrad(_ExtremumGradGrad):
    _forward = ops.Minimum()


# The rest are given the forward operator's result, and not its input.


class AcoshGrad(Primitive):
    def __call__(self, out: Tensor, dout: Tensor) -> Tensor:
        return scaled(self.name, dout, out, lambda y: 1 / y.sinh())


class AsinhGrad(Primitive):
    def __call__(self, out: Tensor, dout: Tensor) -> Tensor:
        return scaled(self.name, dout, out, lambda y: 1 / y.cosh())


class ReciprocalGrad(Primitive):
    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return scaled(self.name, dy, y, lambda y: -y * y)


class InvGrad(ReciprocalGrad):
    pass


class RsqrtGrad(Primitive):
    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return scaled(self.name, dy, y, lambda y: -0.5 * y * y * y)


class SqrtGrad(Primitive):
    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return scaled(self.name, dy, y, lambda y: 0.5 / y)


class SigmoidGrad(Primitive):
    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return scaled(self.name, dy, y, lambda y: y * (1 - y))


class TanhGrad(Primitive):
    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return scaled(self.name, dy, y, lambda y: 1 - y * y)


class EluGradExt(Primitive):
    def __call__(self, dout: Tensor, x_or_out: Tensor, alpha: float = 1.0, is_result: bool = False) -> Tensor:
        if is_result:
            return scaled(self.name, dout, x_or_out, lambda y: (y + alpha).masked_fill(y > 0, 1))
        return gradient(functional.elu, dout, x_or_out, alpha)


class EluGrad(Primitive):
    def __call__(self, dout: Tensor, out: Tensor) -> Tensor:
        return scaled(self.name, dout, out, lambda y: y.clamp(max=0) + 1)


class SeluGrad(Primitive):
    def __call__(self, gradient: Tensor, result: Tensor) -> Tensor:
        floor = _SELU_SCALE * _SELU_ALPHA
        return scaled(self.name, gradient, result, lambda y: (y + floor).masked_fill(y > 0, _SELU_SCALE))


class LogSoftmaxGrad(Primitive):
    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = checks.integer(self.name, "axis", axis)

    def __call__(self, logits: Tensor, grad: Tensor) -> Tensor:
        return grad - logits.exp() * grad.sum(self.axis, keepdims=True)


class SoftmaxBackward(Primitive):
    def __call__(self, dout: Tensor, out: Tensor, dim: int = -1) -> Tensor:
        return out * (dout - (dout * out).sum(dim, keepdims=True))


class SoftmaxGrad(Primitive):
    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return SoftmaxBackward()(dy, y)
