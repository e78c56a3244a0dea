"""The Adam family."""

from typing import Any

from zoospore._core import checks
from zoospore._kernels import updates, writes
from zoospore._tensor.parameter import Parameter
from zoospore._tensor.tensor import Tensor
from zoospore.nn._optimizers.base import Gradients, Optimizer


def _checked(name: str, beta1: float, beta2: float, eps: float) -> tuple[float, float, float]:
    if not (
        0 < checks.number_in(name, "beta1", beta1, 0, 1) < 1
        and 0 < checks.number_in(name, "beta2", beta2, 0, 1) < 1
    ):
        raise ValueError(f"For '{name}', 'beta1' and 'beta2' must lie strictly between 0 and 1.")
    if checks.number_in(name, "eps", eps, 0) == 0:
        raise ValueError(f"For '{name}', 'eps' must be positive.")
    return beta1, beta2, eps


class Adam(Optimizer):
    """Adam as MindSpore defines it: `eps` is added before the bias correction, and decay to the gradient."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
        use_amsgrad: bool = False,
        **kwargs: bool,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        # These choose how sparse gradients are handled and where the update runs; dense results are the same.
        for option in kwargs:
            checks.one_of("Adam", "a keyword", option, ("use_lazy", "use_offload"))
        self.beta1, self.beta2, self.eps = _checked("Adam", beta1, beta2, eps)
        self.use_nesterov, self.use_amsgrad = use_nesterov, use_amsgrad
        self.beta1_power, self.beta2_power = Parameter(Tensor(1.0)), Parameter(Tensor(1.0))
        self.moment1 = self.parameters.clone("moment1", "zeros")
        self.moment2 = self.parameters.clone("moment2", "zeros")
        if use_amsgrad:
            self.vhat = self.parameters.clone("vhat", "zeros")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients, rates = self._prepared(gradients), self._begin_step()
        writes.assign(self.beta1_power, self.beta1_power * self.beta1)
        writes.assign(self.beta2_power, self.beta2_power * self.beta2)
        correction = (1 - self.beta2_power).sqrt() / (1 - self.beta1_power)
        sizes = {id(rate): rate * correction for rate in {id(rate): rate for rate in rates}.values()}
        state = [self.moment1, self.moment2, *([self.vhat] if self.use_amsgrad else [])]
        settings = self.beta1, self.beta2, self.eps, self.use_nesterov
        for weight, gradient, rate, *moments in zip(self.parameters, gradients, rates, *state, strict=True):
            updates.adam(weight, gradient, moments, sizes[id(rate)], *settings)
        return (True,) * len(gradients)


class AdamWeightDecay(Optimizer):
    """Adam with decoupled weight decay and, as in MindSpore, no bias correction."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = _checked("AdamWeightDecay", beta1, beta2, eps)
        self.moments1 = self.parameters.clone("adam_m", "zeros")
        self.moments2 = self.parameters.clone("adam_v", "zeros")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        columns = self.gradients_centralization(gradients), self.get_weight_decay(), self._begin_step()
        for weight, gradient, decay, rate, *moments in zip(
            self.parameters, *columns, self.moments1, self.moments2, strict=True
        ):
            updates.adam_weight_decay(
                weight, gradient, moments, rate, self.beta1, self.beta2, self.eps, decay
            )
        return (True,) * len(gradients)
