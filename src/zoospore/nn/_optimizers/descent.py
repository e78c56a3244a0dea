"""Gradient descent with momentum, and with steps scaled by past gradients."""

from typing import Any

from zoospore._core import checks
from zoospore._kernels import updates, writes
from zoospore._tensor.parameter import Parameter
from zoospore._tensor.tensor import Tensor
from zoospore.nn._optimizers.base import Gradients, Optimizer


class Momentum(Optimizer):
    """`velocity = momentum * velocity + gradient`, and a step against that."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any,
        momentum: float,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = Parameter(Tensor(checks.number_in("Momentum", "momentum", momentum, 0)))
        self.use_nesterov = use_nesterov
        self.moments = self.parameters.clone("moments", "zeros")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        for row in zip(
            self.parameters, self._prepared(gradients), self.moments, self._begin_step(), strict=True
        ):
            updates.momentum(*row, self.momentum, self.use_nesterov)
        return (True,) * len(gradients)


class SGD(Optimizer):
    """Gradient descent with optional momentum. The first gradient is not dampened."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: Any = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = Parameter(Tensor(checks.number_in("SGD", "momentum", momentum, 0)))
        self.dampening, self.nesterov = checks.number_in("SGD", "dampening", dampening, 0), nesterov
        if nesterov and (not momentum or dampening):
            raise ValueError("For 'SGD', 'nesterov' needs a positive 'momentum' and no 'dampening'.")
        self.accum = self.parameters.clone("accum", "zeros")
        # One until the first step.
        self.stat = self.parameters.clone("stat", "ones")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        rows = zip(self.parameters, self._prepared(gradients), self.accum, self._begin_step(), strict=True)
        for row, first in zip(rows, self.stat, strict=True):
            share = 1 - self.dampening * (1 - first) * (self.momentum > 0) if self.dampening else None
            updates.momentum(*row, self.momentum, self.nesterov, share)
            writes.assign(first, 0)
        return (True,) * len(gradients)


class RMSProp(Optimizer):
    """Divides by the root of a running mean square, which starts at one."""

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
        columns = [
            self._prepared(gradients),
            self._begin_step(),
            self.ms,
            self.moment,
            *([self.mg] if self.centered else []),
        ]
        for weight, gradient, rate, *state in zip(self.parameters, *columns, strict=True):
            updates.rms_prop(weight, gradient, state, rate, self.decay, self.momentum, self.epsilon)
        return (True,) * len(gradients)


class Adagrad(Optimizer):
    """Divides by the root of the summed squares of the gradients, which start at `accum`."""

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
        for row in zip(self.parameters, self._prepared(grads), self.accum, self._begin_step(), strict=True):
            updates.adagrad(*row, self.update_slots)
        return (True,) * len(grads)
