"""Steps of optimizers for the gradient of some rows. Those of a repeated row are summed first."""

from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.optim.updates import adaptive, moments
from zoospore._eager.operators.optim.updates.steps import apply, apply_to_rows, densified, plain
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._classes.updates import Lockable, Lookahead, Tensors


class FusedSparseAdam(Lookahead):
    """Adam for the whole weight, with a zero gradient in the other rows."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        beta1_power: Any,
        beta2_power: Any,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        gradient: Tensor,
        indices: Tensor,
    ) -> Tensors:
        settings = (
            moments.corrected_rate(lr, beta1_power, beta2_power),
            beta1,
            beta2,
            epsilon,
            self.use_nesterov,
        )
        apply(
            self.name,
            moments.adam,
            [var, m, v, None],
            densified(self.name, var, gradient, indices),
            *settings,
        )
        return plain(var, m, v)


class FusedSparseLazyAdam(Lookahead):
    """Adam for the given rows alone."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        beta1_power: Any,
        beta2_power: Any,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        gradient: Tensor,
        indices: Tensor,
    ) -> Tensors:
        settings = (
            moments.corrected_rate(lr, beta1_power, beta2_power),
            beta1,
            beta2,
            epsilon,
            self.use_nesterov,
        )
        apply_to_rows(self.name, moments.adam, [var, m, v, None], gradient, indices, *settings)
        return plain(var, m, v)


class SparseApplyAdagradV2(Lockable):
    """Adagrad, with `epsilon` added to the root."""

    def __init__(
        self, lr: float, epsilon: float, use_locking: bool = False, update_slots: bool = True
    ) -> None:
        super().__init__(use_locking)
        self.lr, self.epsilon, self.update_slots = lr, epsilon, update_slots

    def __call__(self, var: Tensor, accum: Tensor, grad: Tensor, indices: Tensor) -> Tensors:
        settings = self.lr, self.epsilon, self.update_slots
        apply_to_rows(self.name, adaptive.adagrad, [var, accum], grad, indices, *settings)
        return plain(var, accum)


class SparseApplyAdagrad(SparseApplyAdagradV2):
    """Adagrad."""

    def __init__(self, lr: float, update_slots: bool = True, use_locking: bool = False) -> None:
        super().__init__(lr, 0.0, use_locking, update_slots)


class SparseApplyAdadelta(Lockable):
    """Adadelta."""

    def __init__(self, epsilon: float, use_locking: bool = False) -> None:
        super().__init__(use_locking)
        self.epsilon = checks.number_in(self.name, "epsilon", epsilon, 0)

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        accum_update: Tensor,
        lr: Any,
        rho: Any,
        grad: Tensor,
        indices: Tensor,
    ) -> Tensors:
        state = var, accum, accum_update
        apply_to_rows(self.name, adaptive.adadelta, state, grad, indices, lr, rho, self.epsilon)
        return plain(*state)


class SparseApplyRMSProp(Lockable):
    """RMSProp."""

    def __init__(self, rho: float, momentum: float, epsilon: float, use_locking: bool = False) -> None:
        super().__init__(use_locking)
        self.rho = checks.number_in(self.name, "rho", rho, 0)
        self.momentum = checks.number_in(self.name, "momentum", momentum, 0)
        self.epsilon = checks.positive(self.name, "epsilon", epsilon)

    def __call__(
        self, var: Tensor, ms: Tensor, mom: Tensor, lr: Any, grad: Tensor, indices: Tensor
    ) -> Tensors:
        settings = lr, self.rho, self.momentum, self.epsilon
        apply_to_rows(self.name, adaptive.rms_prop, [var, ms, mom, None], grad, indices, *settings)
        return plain(var, ms, mom)


class SparseApplyProximalAdagrad(Lockable):
    """Adagrad with L1 and L2 penalties."""

    def __call__(
        self, var: Tensor, accum: Tensor, lr: Any, l1: Any, l2: Any, grad: Tensor, indices: Tensor
    ) -> Tensors:
        apply_to_rows(self.name, adaptive.proximal_adagrad, [var, accum], grad, indices, lr, l1, l2)
        return plain(var, accum)


class SparseApplyFtrlV2(Lockable):
    """Follow the regularised leader, with an L2 penalty that stays out of `accum`."""

    def __init__(
        self, lr: float, l1: float, l2: float, l2_shrinkage: float, lr_power: float, use_locking: bool = False
    ) -> None:
        super().__init__(use_locking)
        self.lr = checks.positive(self.name, "lr", lr)
        self.l1, self.l2 = checks.number_in(self.name, "l1", l1, 0), checks.number_in(self.name, "l2", l2, 0)
        self.lr_power = checks.number_in(self.name, "lr_power", lr_power, -float("inf"), 0)
        self.l2_shrinkage = l2_shrinkage

    def __call__(self, var: Tensor, accum: Tensor, linear: Tensor, grad: Tensor, indices: Tensor) -> Tensors:
        settings = self.lr, self.l1, self.l2, self.lr_power, self.l2_shrinkage
        apply_to_rows(self.name, adaptive.ftrl, [var, accum, linear], grad, indices, *settings)
        return plain(var, accum, linear)


class SparseApplyFtrl(SparseApplyFtrlV2):
    """Follow the regularised leader."""

    def __init__(self, lr: float, l1: float, l2: float, lr_power: float, use_locking: bool = False) -> None:
        super().__init__(lr, l1, l2, 0.0, lr_power, use_locking)
