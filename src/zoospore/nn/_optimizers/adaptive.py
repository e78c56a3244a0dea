"""Optimizers that scale each element's step by its past squared gradients."""

import math
from typing import Any

from zoospore._core import checks, dtypes
from zoospore._eager.operators.math import arithmetic
from zoospore._eager.operators.optim.updates import adaptive, moments
from zoospore._eager.operators.optim.updates.steps import apply
from zoospore._eager.operators.shape import creation, writes
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._optimizers import rows
from zoospore.nn._optimizers.base import Gradients, Optimizer, opt_init_args_register


class RMSProp(Optimizer):
    """Divides the gradient `g` by the root of its running mean square `s`, which starts at one.

        s = decay * s + (1 - decay) * g**2
        v = momentum * v + learning_rate * g / sqrt(s + epsilon)
        w -= v

    Args:
        params, learning_rate: the Parameters or groups of them, and a rate, list of rates or schedule; see
            `Optimizer`.
        decay, momentum: how much of `s` and of `v` each step keeps.
        epsilon: keeps the divisor above zero. It is under the root.
        use_locking: has no effect.
        centered: whether the square of the running mean of `g` is taken from `s` under the root.
        weight_decay: `weight_decay * w` is added to the gradient. Unless `params` has groups, Parameters with
            "beta" or "gamma" in their names are exempt.
        loss_scale: the gradients are first divided by this.

    Inputs:
        gradients: one for each Parameter, in their order and shapes.

    Outputs:
        A tuple with True for each. The Parameters are changed in place.

    Examples:
        >>> w = ms.Parameter(Tensor([1.0]), "w")
        >>> _ = nn.RMSProp([w], learning_rate=0.5)((Tensor([1.0]),))
        >>> round(w.item(), 4)
        0.5
    """

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.decay = checks.number_in("RMSProp", "decay", decay, 0)
        self.momentum = checks.number_in("RMSProp", "momentum", momentum, 0)
        self.epsilon, self.centered = checks.number_in("RMSProp", "epsilon", epsilon, 0), centered
        if centered:
            self.mg = self.parameters.clone("mean_grad", "zeros")
        self.ms = self.parameters.clone("mean_square", "ones")
        self.moment = self.parameters.clone("moment", "zeros")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        columns = self._prepared(gradients), self._begin_step()
        means = self.mg if self.centered else self._for_each(None)
        for gradient, rate, *state in zip(
            *columns, self.parameters, self.ms, self.moment, means, strict=True
        ):
            apply(
                "RMSProp", adaptive.rms_prop, state, gradient, rate, self.decay, self.momentum, self.epsilon
            )
        return (True,) * len(gradients)


class Adagrad(Optimizer):
    """Divides by the root of the summed squares of the gradients, which start at `accum`."""

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        accum: float = 0.1,
        learning_rate: Any = 1e-3,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.accum = self.parameters.clone("accum", checks.number_in("Adagrad", "accum", accum, 0))
        self.update_slots = update_slots

    def construct(self, grads: Gradients) -> tuple[bool, ...]:
        for gradient, rate, *state in zip(
            self._prepared(grads), self._begin_step(), self.parameters, self.accum, strict=True
        ):
            apply("Adagrad", adaptive.adagrad, state, gradient, rate, 0.0, self.update_slots)
        return (True,) * len(grads)


class ProximalAdagrad(Optimizer):
    """Adagrad with L1 and L2 penalties."""

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        accum: float = 0.1,
        learning_rate: Any = 1e-3,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        name = "ProximalAdagrad"
        self.accum = self.parameters.clone("accum", checks.number_in(name, "accum", accum, 0))
        self.l1, self.l2 = checks.number_in(name, "l1", l1, 0), checks.number_in(name, "l2", l2, 0)

    def construct(self, grads: Gradients) -> tuple[bool, ...]:
        for gradient, rate, *state in zip(
            self._prepared(grads), self._begin_step(), self.parameters, self.accum, strict=True
        ):
            rows.apply("ProximalAdagrad", adaptive.proximal_adagrad, state, gradient, rate, self.l1, self.l2)
        return (True,) * len(grads)


class Adadelta(Optimizer):
    """Scales by the ratio of the size of recent steps to that of recent gradients."""

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.rho = checks.number_in("Adadelta", "rho", rho, 0, 1)
        self.epsilon = checks.number_in("Adadelta", "epsilon", epsilon, 0)
        self.accum = self.parameters.clone("accum", "zeros")
        self.accum_update = self.parameters.clone("accum_update", "zeros")

    def construct(self, grads: Gradients) -> tuple[bool, ...]:
        columns = self._prepared(grads), self._begin_step()
        for gradient, rate, *state in zip(
            *columns, self.parameters, self.accum, self.accum_update, strict=True
        ):
            apply("Adadelta", adaptive.adadelta, state, gradient, rate, self.rho, self.epsilon)
        return (True,) * len(grads)


class FTRL(Optimizer):
    """Follow the regularised leader. It takes one constant rate."""

    _EXEMPT = ()

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        initial_accum: float = 0.1,
        learning_rate: float = 1e-3,
        lr_power: float = -0.5,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        if self.dynamic_lr or self.is_group_lr:
            raise ValueError("For 'FTRL', the learning rate must be one constant.")
        self.lr_power = checks.number_in("FTRL", "lr_power", lr_power, -math.inf, 0)
        self.l1, self.l2 = checks.number_in("FTRL", "l1", l1, 0), checks.number_in("FTRL", "l2", l2, 0)
        self.moments = self.parameters.clone(
            "moments", checks.number_in("FTRL", "initial_accum", initial_accum, 0)
        )
        self.linear = self.parameters.clone("linear", "zeros")

    def construct(self, grads: Gradients) -> tuple[bool, ...]:
        columns = self._prepared(grads), self._begin_step()
        for gradient, rate, *state in zip(*columns, self.parameters, self.moments, self.linear, strict=True):
            rows.apply("FTRL", adaptive.ftrl, state, gradient, rate, self.l1, self.l2, self.lr_power)
        return (True,) * len(grads)


class AdaFactor(Optimizer):
    """Adam with the second moment of a matrix kept by row and column. By default it sets its own rate."""

    _EXEMPT = ()

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        learning_rate: Any = None,
        eps: tuple[float, float] = (1e-30, 1e-3),
        clip_threshold: Any = 1.0,
        decay_rate: Any = 0.8,
        beta1: float | None = 0.9,
        weight_decay: Any = 0.0,
        scale_parameter: bool = True,
        relative_step: bool = True,
        warmup_init: bool = False,
        compression: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        if (learning_rate is None) != relative_step or (warmup_init and not relative_step):
            raise ValueError(
                "For 'AdaFactor', give either a 'learning_rate', or 'relative_step' and 'warmup_init'."
            )
        super().__init__(0.0 if relative_step else learning_rate, params, weight_decay, loss_scale)
        if len(eps) != 2:
            raise ValueError(f"For 'AdaFactor', 'eps' must be a pair, but got {eps!r}.")
        self.eps = tuple(checks.number_in("AdaFactor", "eps", each, 0) for each in eps)
        self.clip_threshold, self.decay_rate = clip_threshold, decay_rate
        self.beta1 = checks.number_in("AdaFactor", "beta1", beta1 or 0.0, 0, 1)
        self.scale_parameter, self.relative_step, self.warmup_init = (
            scale_parameter,
            relative_step,
            warmup_init,
        )
        self.use_first_moment, self.compression = self.beta1 > 0, compression
        if self.use_first_moment:
            self.exp_avg = self.parameters.clone("exp_avg", "zeros")
        shapes = [weight.shape for weight in self.parameters]
        self.exp_avg_sq_row = self._squares("row_", [s[:-1] if len(s) > 1 else None for s in shapes])
        self.exp_avg_sq_col = self._squares("col_", [s[:-2] + s[-1:] if len(s) > 1 else None for s in shapes])
        self.exp_avg_sq = self._squares("", [None if len(s) > 1 else s for s in shapes], compression)
        self.step = Parameter(Tensor([0.0]), "afactor_step")

    def _squares(self, kind: str, shapes: list[Any], half: bool = False) -> ParameterTuple:
        """A weight that has no use for this state gets one zero, as in MindSpore's checkpoints."""
        return ParameterTuple(
            Parameter(
                Tensor([0.0])
                if shape is None
                else creation.zeros(shape, dtypes.float16 if half else dtypes.float32),
                f"exp_avg_sq_{kind}{weight.name}",
            )
            for weight, shape in zip(self.parameters, shapes, strict=True)
        )

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients, decays = (
            self.scale_grad(self.gradients_centralization(gradients)),
            self._decoupled_decays(),
        )
        rates, step = self._begin_step(), writes.assign_add(self.step, 1)
        if self.relative_step:
            rates = self._for_each(arithmetic.minimum(step**-0.5, step * 1e-6 if self.warmup_init else 1e-2))
        least_scale = self.eps[1] if self.scale_parameter else None
        settings = self.beta1, 1 - step**-self.decay_rate, self.eps[0], least_scale, self.clip_threshold
        means = self.exp_avg if self.use_first_moment else self._for_each(None)
        state = self.parameters, means, self.exp_avg_sq_row, self.exp_avg_sq_col, self.exp_avg_sq
        for gradient, rate, decay, weight, mean, *squares in zip(
            gradients, rates, decays, *state, strict=True
        ):
            apply(
                "AdaFactor",
                moments.adafactor,
                [weight, mean],
                gradient,
                rate,
                *settings,
                decay / self.loss_scale,
                summaries=squares,
            )
        return (True,) * len(gradients)
