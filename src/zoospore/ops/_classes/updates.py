"""One step of an optimizer for one weight. The variables change in place, and are returned."""

from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.optim.updates import adaptive, descent
from zoospore._eager.operators.optim.updates.steps import apply, descend, plain
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive

Tensors = tuple[Tensor, ...]


class Lockable(Primitive):
    """`use_locking` changes nothing: updates here are never concurrent."""

    def __init__(self, use_locking: bool = False) -> None:
        super().__init__()
        self.use_locking = checks.flag(self.name, "use_locking", use_locking)


class Lookahead(Lockable):
    """An update that has a form with Nesterov's momentum."""

    def __init__(self, use_locking: bool = False, use_nesterov: bool = False) -> None:
        super().__init__(use_locking)
        self.use_nesterov = checks.flag(self.name, "use_nesterov", use_nesterov)


class ApplyGradientDescent(Primitive):
    """`var -= alpha * delta`."""

    def __call__(self, var: Tensor, alpha: Any, delta: Tensor) -> Tensor:
        apply(self.name, descend, [var], delta, alpha)
        return plain(var)[0]


class ApplyMomentum(Lookahead):
    """`accumulation = momentum * accumulation + gradient_scale * gradient`, and a step against that."""

    def __init__(
        self, use_nesterov: bool = False, use_locking: bool = False, gradient_scale: float = 1.0
    ) -> None:
        super().__init__(use_locking, use_nesterov)
        self.gradient_scale = gradient_scale

    def __call__(
        self, variable: Tensor, accumulation: Tensor, learning_rate: Any, gradient: Tensor, momentum: Any
    ) -> Tensor:
        scaled = gradient if self.gradient_scale == 1 else gradient * self.gradient_scale
        apply(
            self.name,
            descent.momentum,
            [variable, accumulation],
            scaled,
            learning_rate,
            momentum,
            self.use_nesterov,
        )
        return plain(variable)[0]


class FusedWeightScaleApplyMomentum(Primitive):
    """Momentum for the gradient `(gradient + weight_decay * variable) * loss_scale`."""

    def __call__(
        self,
        weight_decay: Any,
        loss_scale: Any,
        variable: Tensor,
        accumulation: Tensor,
        learning_rate: Any,
        gradient: Tensor,
        momentum: Any,
    ) -> Tensor:
        scaled = descent.with_decay(self.name, gradient, variable, weight_decay) * loss_scale
        apply(self.name, descent.momentum, [variable, accumulation], scaled, learning_rate, momentum, False)
        return plain(variable)[0]


class ApplyKerasMomentum(Lookahead):
    """`accum = momentum * accum - lr * grad`, which is added to `var`."""

    def __call__(self, var: Tensor, accum: Tensor, lr: Any, grad: Tensor, momentum: Any) -> Tensors:
        apply(self.name, descent.keras_momentum, [var, accum], grad, lr, momentum, self.use_nesterov)
        return plain(var, accum)


class SGD(Primitive):
    """Descent with momentum, which starts from the gradient where `stat` is positive."""

    def __init__(self, dampening: float = 0.0, weight_decay: float = 0.0, nesterov: bool = False) -> None:
        super().__init__()
        if nesterov and dampening:
            raise ValueError("For 'SGD', 'dampening' must be 0 with 'nesterov'.")
        self.dampening, self.weight_decay, self.nesterov = dampening, weight_decay, nesterov

    def __call__(
        self,
        parameters: Tensor,
        gradient: Tensor,
        learning_rate: Any,
        accum: Tensor,
        momentum: Any,
        stat: Tensor,
    ) -> Tensor:
        if self.weight_decay:
            gradient = descent.with_decay(self.name, gradient, parameters, self.weight_decay)
        settings = learning_rate, momentum, self.dampening, self.nesterov
        apply(self.name, descent.restarting_sgd, [parameters, accum, stat], gradient, *settings)
        return plain(parameters)[0]


class ApplyAddSign(Primitive):
    """A step that is longer, by a term, where the gradient agrees with its running mean."""

    def __call__(
        self, var: Tensor, m: Tensor, lr: Any, alpha: Any, sign_decay: Any, beta: Any, grad: Tensor
    ) -> Tensors:
        apply(self.name, descent.add_sign, [var, m], grad, lr, alpha, sign_decay, beta)
        return plain(var, m)


class ApplyPowerSign(Primitive):
    """A step that is longer, by a factor, where the gradient agrees with its running mean."""

    def __call__(
        self, var: Tensor, m: Tensor, lr: Any, logbase: Any, sign_decay: Any, beta: Any, grad: Tensor
    ) -> Tensors:
        apply(self.name, descent.power_sign, [var, m], grad, lr, logbase, sign_decay, beta)
        return plain(var, m)


class LARSUpdate(Primitive):
    """The gradient that LARS steps against; nothing is written. The two norms are sums of squares."""

    def __init__(self, epsilon: float = 1e-5, hyperpara: float = 0.001, use_clip: bool = False) -> None:
        super().__init__()
        self.epsilon = checks.number_in(self.name, "epsilon", epsilon, 0)
        self.hyperpara, self.use_clip = hyperpara, use_clip

    def __call__(
        self,
        weight: Tensor,
        gradient: Tensor,
        norm_weight: Tensor,
        norm_gradient: Tensor,
        weight_decay: Any,
        learning_rate: Any,
    ) -> Tensor:
        settings = weight_decay, learning_rate, self.epsilon, self.hyperpara, self.use_clip
        return descent.lars(weight, gradient, (norm_weight, norm_gradient), *settings)


class ApplyAdagrad(Primitive):
    """Divides by the root of the summed squares of the gradients."""

    def __init__(self, update_slots: bool = True) -> None:
        super().__init__()
        self.update_slots = checks.flag(self.name, "update_slots", update_slots)

    def __call__(self, var: Tensor, accum: Tensor, lr: Any, grad: Tensor) -> Tensors:
        apply(self.name, adaptive.adagrad, [var, accum], grad, lr, 0.0, self.update_slots)
        return plain(var, accum)


class ApplyAdagradV2(Primitive):
    """Adagrad with `epsilon` added to the root."""

    def __init__(self, epsilon: float, update_slots: bool = True) -> None:
        super().__init__()
        self.epsilon, self.update_slots = epsilon, update_slots

    def __call__(self, var: Tensor, accum: Tensor, lr: Any, grad: Tensor) -> Tensors:
        apply(self.name, adaptive.adagrad, [var, accum], grad, lr, self.epsilon, self.update_slots)
        return plain(var, accum)


class ApplyAdagradDA(Lockable):
    """Adagrad by dual averaging, with L1 and L2 penalties."""

    def __call__(
        self,
        var: Tensor,
        gradient_accumulator: Tensor,
        gradient_squared_accumulator: Tensor,
        grad: Tensor,
        lr: Any,
        l1: Any,
        l2: Any,
        global_step: Any,
    ) -> Tensor:
        state = var, gradient_accumulator, gradient_squared_accumulator
        apply(self.name, adaptive.adagrad_dual_averaging, state, grad, lr, l1, l2, global_step)
        return plain(var)[0]


class ApplyAdadelta(Primitive):
    """Scales by the ratio of the size of recent steps to that of recent gradients."""

    def __call__(
        self, var: Tensor, accum: Tensor, accum_update: Tensor, lr: Any, rho: Any, epsilon: Any, grad: Tensor
    ) -> Tensors:
        apply(self.name, adaptive.adadelta, [var, accum, accum_update], grad, lr, rho, epsilon)
        return plain(var, accum, accum_update)


class ApplyRMSProp(Lockable):
    """Divides by the root of a running mean square."""

    def __call__(
        self,
        var: Tensor,
        mean_square: Tensor,
        moment: Tensor,
        learning_rate: Any,
        grad: Tensor,
        decay: Any,
        momentum: Any,
        epsilon: Any,
    ) -> Tensor:
        state = var, mean_square, moment, None
        apply(self.name, adaptive.rms_prop, state, grad, learning_rate, decay, momentum, epsilon)
        return plain(var)[0]


class ApplyCenteredRMSProp(Lockable):
    """Divides by the root of a running variance."""

    def __call__(
        self,
        var: Tensor,
        mean_gradient: Tensor,
        mean_square: Tensor,
        moment: Tensor,
        grad: Tensor,
        learning_rate: Any,
        decay: Any,
        momentum: Any,
        epsilon: Any,
    ) -> Tensor:
        state = var, mean_square, moment, mean_gradient
        apply(self.name, adaptive.rms_prop, state, grad, learning_rate, decay, momentum, epsilon)
        return plain(var)[0]


class ApplyProximalGradientDescent(Primitive):
    """Descent with L1 and L2 penalties."""

    def __call__(self, var: Tensor, alpha: Any, l1: Any, l2: Any, delta: Tensor) -> Tensor:
        apply(self.name, adaptive.proximal_descent, [var], delta, alpha, l1, l2)
        return plain(var)[0]


class ApplyProximalAdagrad(Lockable):
    """Adagrad with L1 and L2 penalties."""

    def __call__(self, var: Tensor, accum: Tensor, lr: Any, l1: Any, l2: Any, grad: Tensor) -> Tensors:
        apply(self.name, adaptive.proximal_adagrad, [var, accum], grad, lr, l1, l2)
        return plain(var, accum)


class ApplyFtrl(Lockable):
    """Follow the regularised leader."""

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        linear: Tensor,
        grad: Tensor,
        lr: Any = 0.001,
        l1: Any = 0.0,
        l2: Any = 0.0,
        lr_power: Any = -0.5,
    ) -> Tensor:
        apply(self.name, adaptive.ftrl, [var, accum, linear], grad, lr, l1, l2, lr_power)
        return plain(var)[0]
