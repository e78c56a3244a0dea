"""Steps of optimizers that `ops` does not list. The variables change in place."""

from collections.abc import Sequence

from zoospore import mint
from zoospore._compat.internal.forms import primitive
from zoospore._compat.internal.sequences import items_of
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.optim.updates import adaptive, descent, moments
from zoospore._eager.operators.optim.updates.steps import apply, apply_to_rows, descend, plain
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._classes.updates import Lockable, Lookahead, Tensors

# fmt: off
__all__ = [
    "ApplyAdamW", "Lamb", "LambApplyOptimizerAssign", "LambApplyWeightAssign", "ScaleGrad",
    "SparseApplyAdagradDA", "SparseApplyCenteredRMSProp", "SparseApplyMomentum",
    "SparseApplyProximalGradientDescent",
]
# fmt: on


class SparseApplyMomentum(Lookahead):
    def __call__(
        self, var: Tensor, accum: Tensor, lr: Operand, grad: Tensor, indices: Tensor, momentum: Operand
    ) -> Tensor:
        settings = lr, momentum, self.use_nesterov
        apply_to_rows(self.name, descent.momentum, [var, accum], grad, indices, *settings)
        return plain(var)[0]


class SparseApplyProximalGradientDescent(Lockable):
    def __call__(
        self, var: Tensor, alpha: Operand, l1: Operand, l2: Operand, grad: Tensor, indices: Tensor
    ) -> Tensor:
        apply_to_rows(self.name, adaptive.proximal_descent, [var], grad, indices, alpha, l1, l2)
        return plain(var)[0]


class SparseApplyAdagradDA(Lockable):
    def __call__(
        self,
        var: Tensor,
        grad_accum: Tensor,
        grad_square_accum: Tensor,
        grad: Tensor,
        indices: Tensor,
        lr: Operand,
        l1: Operand,
        l2: Operand,
        global_step: Operand,
    ) -> Tensor:
        state, settings = (var, grad_accum, grad_square_accum), (lr, l1, l2, global_step)
        apply_to_rows(self.name, adaptive.adagrad_dual_averaging, state, grad, indices, *settings)
        return plain(var)[0]


class SparseApplyCenteredRMSProp(Lockable):
    def __call__(
        self,
        var: Tensor,
        mg: Tensor,
        ms: Tensor,
        mom: Tensor,
        lr: Operand,
        rho: Operand,
        momentum: Operand,
        epsilon: Operand,
        grad: Tensor,
        indices: Tensor,
    ) -> Tensor:
        settings = lr, rho, momentum, epsilon
        apply_to_rows(self.name, adaptive.rms_prop, [var, ms, mom, mg], grad, indices, *settings)
        return plain(var)[0]


@primitive
def ApplyAdamW(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    weight_decay: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    grad: Tensor,
    max_grad_norm: Tensor | None = None,
    amsgrad: bool = False,
    maximize: bool = False,
) -> Tensors:
    """The powers are those of the step before. `max_grad_norm` is AMSGrad's largest second moment."""
    if amsgrad and max_grad_norm is None:
        raise ValueError("For 'ApplyAdamW', 'amsgrad' needs 'max_grad_norm'.")
    first, second = beta1_power * beta1, beta2_power * beta2
    state = var, m, v, max_grad_norm if amsgrad else None
    settings = moments.corrected_rate(lr, first, second), beta1, beta2, epsilon * mint.sqrt(1 - second)
    apply("ApplyAdamW", descend, [var], var.copy(), lr * weight_decay)
    apply("ApplyAdamW", moments.adam, state, -grad if maximize else grad, *settings)
    return plain(var, m, v)


@primitive
def Lamb(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    decay: Operand,
    global_step: Tensor,
    gradient: Tensor,
) -> Tensor:
    apply("Lamb", moments.lamb, [var, m, v], gradient, lr, beta1, beta2, epsilon, decay, global_step)
    return plain(var)[0]


@primitive
def LambApplyOptimizerAssign(
    gradient: Tensor,
    v: Tensor,
    m: Tensor,
    var: Tensor,
    beta1: Tensor,
    sub1: Tensor,
    beta2: Tensor,
    sub2: Tensor,
    epsilon: Tensor,
    steps: Tensor,
    decay_flag: Tensor,
    weight_decay: Tensor,
) -> Tensors:
    """Updates the moments, and gives LAMB's direction before them."""
    writes.assign(m, m * beta1 + gradient * sub1)
    writes.assign(v, v * beta2 + gradient * gradient * sub2)
    direction = m / (1 - beta1**steps) / (mint.sqrt(v / (1 - beta2**steps)) + epsilon)
    return direction + var * weight_decay * decay_flag, *plain(v, m)


@primitive
def LambApplyWeightAssign(w_norm: Tensor, g_norm: Tensor, lr: Tensor, update: Tensor, var: Tensor) -> Tensor:
    """A step along `update`, scaled to the length of the weight."""
    trust = mint.where((w_norm > 0) & (g_norm > 0), w_norm / g_norm, 1.0)
    apply("LambApplyWeightAssign", descend, [var], update, trust * lr)
    return plain(var)[0]


@primitive
def ScaleGrad(gradients: Sequence[Tensor], scale: Operand) -> Tensors:
    """Each gradient times `scale`, in its own dtype."""
    return tuple([descent.unscaled(gradient, scale) for gradient in items_of("ScaleGrad", gradients)])
