"""One step of Adam or a relative for one weight. The variables change in place, and are returned."""

from typing import Any

from zoospore._eager.operators.optim.updates import moments
from zoospore._eager.operators.optim.updates.steps import apply, plain
from zoospore._eager.operators.shape import creation
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._classes.updates import Lockable, Lookahead, Tensors
from zoospore.ops._primitive import Primitive


class Adam(Lookahead):
    """Adam, with `epsilon` added before the bias correction."""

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
    ) -> Tensors:
        size = moments.corrected_rate(lr, beta1_power, beta2_power)
        apply(
            self.name,
            moments.adam,
            [var, m, v, None],
            gradient,
            size,
            beta1,
            beta2,
            epsilon,
            self.use_nesterov,
        )
        return plain(var, m, v)


class AdamNoUpdateParam(Lookahead):
    """Updates Adam's moments, and gives what is to be added to the weight."""

    def __call__(
        self,
        m: Tensor,
        v: Tensor,
        beta1_power: Any,
        beta2_power: Any,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        gradient: Tensor,
    ) -> Tensor:
        size, change = moments.corrected_rate(lr, beta1_power, beta2_power), creation.zeros_like(gradient)
        apply(
            self.name,
            moments.adam,
            [change, m, v, None],
            gradient,
            size,
            beta1,
            beta2,
            epsilon,
            self.use_nesterov,
        )
        return change


class ApplyAdamWithAmsgrad(Lockable):
    """Adam that divides by the largest second moment so far."""

    def __init__(
        self, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8, use_locking: bool = False
    ) -> None:
        super().__init__(use_locking)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        vhat: Tensor,
        beta1_power: Any,
        beta2_power: Any,
        lr: Any,
        grad: Tensor,
    ) -> Tensors:
        size = moments.corrected_rate(lr, beta1_power, beta2_power)
        apply(self.name, moments.adam, [var, m, v, vhat], grad, size, self.beta1, self.beta2, self.epsilon)
        return plain(var, m, v, vhat)


class ApplyAdamWithAmsgradV2(Lockable):
    """`ApplyAdamWithAmsgrad` with its settings as inputs."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        vhat: Tensor,
        beta1_power: Any,
        beta2_power: Any,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        grad: Tensor,
    ) -> Tensors:
        size = moments.corrected_rate(lr, beta1_power, beta2_power)
        apply(self.name, moments.adam, [var, m, v, vhat], grad, size, beta1, beta2, epsilon)
        return plain(var, m, v, vhat)


class AdamWeightDecay(Lockable):
    """Adam with decoupled decay and no bias correction."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        decay: Any,
        gradient: Tensor,
    ) -> Tensors:
        apply(self.name, moments.adam_weight_decay, [var, m, v], gradient, lr, beta1, beta2, epsilon, decay)
        return plain(var, m, v)


class FusedCastAdamWeightDecay(Lockable):
    """`AdamWeightDecay` for a float16 gradient, which is divided by `global_norm` in float32."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        decay: Any,
        gradient: Tensor,
        global_norm: Any = 1.0,
    ) -> Tensors:
        scaled = moments.normalized(self.name, gradient, global_norm)
        apply(self.name, moments.adam_weight_decay, [var, m, v], scaled, lr, beta1, beta2, epsilon, decay)
        return plain(var, m, v)


class ApplyAdaMax(Primitive):
    """Adam that divides by a decaying maximum of the gradient's size."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        beta1_power: Any,
        lr: Any,
        beta1: Any,
        beta2: Any,
        epsilon: Any,
        grad: Tensor,
    ) -> Tensors:
        size = moments.corrected_rate(lr, beta1_power)
        apply(self.name, moments.adamax, [var, m, v], grad, size, beta1, beta2, epsilon)
        return plain(var, m, v)


class FusedAdaFactor(Primitive):
    """Adam with the second moment of a matrix kept by row and column. `epsilon` is a pair."""

    def __init__(
        self,
        enable_scale_parameter: bool = False,
        enable_first_moment: bool = False,
        enable_weight_decay: bool = False,
    ) -> None:
        super().__init__()
        self.enable_scale_parameter = enable_scale_parameter
        self.enable_first_moment = enable_first_moment
        self.enable_weight_decay = enable_weight_decay

    def __call__(
        self,
        epsilon: Any,
        clip_threshold: Any,
        beta1: Any,
        beta2: Any,
        weight_decay: Any,
        learning_rate: Any,
        gradient: Tensor,
        param: Tensor,
        exp_avg: Tensor,
        exp_avg_sq_row: Tensor,
        exp_avg_sq_col: Tensor,
        exp_avg_sq: Tensor,
    ) -> Tensor:
        state = param, exp_avg if self.enable_first_moment else None
        least_scale = epsilon[1] if self.enable_scale_parameter else None
        decay = weight_decay if self.enable_weight_decay else 0.0
        settings = learning_rate, beta1, beta2, epsilon[0], least_scale, clip_threshold, decay
        squares = exp_avg_sq_row, exp_avg_sq_col, exp_avg_sq
        apply(self.name, moments.adafactor, state, gradient, *settings, summaries=squares)
        return plain(param)[0]


class FusedAdaFactorWithGlobalNorm(FusedAdaFactor):
    """`FusedAdaFactor` for the gradient divided by `global_norm`."""

    def __call__(
        self,
        epsilon: Any,
        clip_threshold: Any,
        beta1: Any,
        beta2: Any,
        weight_decay: Any,
        learning_rate: Any,
        gradient: Tensor,
        param: Tensor,
        exp_avg: Tensor,
        exp_avg_sq_row: Tensor,
        exp_avg_sq_col: Tensor,
        exp_avg_sq: Tensor,
        global_norm: Any = 1.0,
    ) -> Tensor:
        settings = epsilon, clip_threshold, beta1, beta2, weight_decay, learning_rate
        scaled = moments.normalized(self.name, gradient, global_norm)
        return super().__call__(*settings, scaled, param, exp_avg, exp_avg_sq_row, exp_avg_sq_col, exp_avg_sq)
