"""The Adam family."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.optim.updates import moments
from zoospore._eager.operators.optim.updates.steps import apply, setting
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._optimizers import rows
from zoospore.nn._optimizers.base import Gradients, Optimizer, opt_init_args_register


def _checked(name: str, beta1: float, beta2: float, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    return (
        Tensor(checks.positive(name, "beta1", beta1, 1)),
        Tensor(checks.positive(name, "beta2", beta2, 1)),
        Tensor(checks.positive(name, "eps", eps)),
    )


def _step_sizes(rates: Sequence[Tensor], *powers: Tensor) -> list[Tensor]:
    """The rates with bias correction. One that several weights share is corrected once."""
    distinct = {id(rate): rate for rate in rates}
    sizes = {key: moments.corrected_rate(rate, *powers) for key, rate in distinct.items()}
    return [sizes[id(rate)] for rate in rates]


class Adam(Optimizer):
    """Scales each step by running means of the gradient `g` and of its square.

    At step `t`, as MindSpore defines it, with `eps` added before the bias correction:

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        w -= learning_rate * sqrt(1 - beta2**t) / (1 - beta1**t) * m / (sqrt(v) + eps)

    Args:
        params, learning_rate: the Parameters or groups of them, and a rate, list of rates or schedule; see
            `Optimizer`.
        beta1, beta2: how much of `m` and of `v` each step keeps, between 0 and 1.
        eps: keeps the divisor above zero.
        use_locking: has no effect.
        use_nesterov: whether the step uses `beta1 * m + (1 - beta1) * g` in place of `m`.
        weight_decay: `weight_decay * w` is added to the gradient. Unless `params` has groups, Parameters with
            "beta" or "gamma" in their names are exempt.
        loss_scale: the gradients are first divided by this.
        use_amsgrad: whether the step uses the largest `v` so far.
        use_lazy: whether rows that a RowTensor gradient lacks are left alone, with their moments.
        use_offload: has no effect; the state stays on the device of the weights.

    Inputs:
        gradients: one for each Parameter, in their order and shapes.

    Outputs:
        A tuple with True for each. The Parameters are changed in place.

    Examples:
        >>> w = ms.Parameter(Tensor([1.0]), "w")
        >>> _ = nn.Adam([w], learning_rate=0.1)((Tensor([50.0]),))
        >>> round(w.item(), 4)
        0.9
    """

    #: What the powers of the betas start as. Checkpoints depend on its shape.
    _ONE: Any = 1.0

    @opt_init_args_register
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
        self.use_lazy = kwargs.get("use_lazy", isinstance(self, LazyAdam))
        self.use_offload = kwargs.get("use_offload", False)
        self.beta1, self.beta2, self.eps = _checked(self.cls_name, beta1, beta2, eps)
        self.use_locking, self.use_nesterov, self.use_amsgrad = use_locking, use_nesterov, use_amsgrad
        self.beta1_power, self.beta2_power = Parameter(Tensor(self._ONE)), Parameter(Tensor(self._ONE))
        self.moment1 = self.parameters.clone("moment1", "zeros")
        self.moment2 = self.parameters.clone("moment2", "zeros")
        if use_amsgrad:
            self.vhat = self.parameters.clone("vhat", "zeros")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients, rates = self._prepared(gradients), self._begin_step()
        writes.assign(self.beta1_power, self.beta1_power * self.beta1)
        writes.assign(self.beta2_power, self.beta2_power * self.beta2)
        state = self.beta1_power, self.beta2_power, self.moment1, self.moment2
        return self._apply_adam(self.parameters, *state, rates, gradients)

    def _apply_adam(
        self,
        params: Sequence[Parameter],
        beta1_power: Tensor,
        beta2_power: Tensor,
        moment1: Sequence[Parameter],
        moment2: Sequence[Parameter],
        lr: Tensor | Sequence[Tensor],
        gradients: Gradients,
    ) -> tuple[bool, ...]:
        """The update alone. Subclasses that prepare a step themselves call it by this name."""
        sizes = _step_sizes(self._for_each(lr), beta1_power, beta2_power)
        peaks = self.vhat if self.use_amsgrad else self._for_each(None)
        name = self.cls_name
        settings = [setting(name, value) for value in (self.beta1, self.beta2, self.eps, self.use_nesterov)]
        for gradient, size, *state in zip(gradients, sizes, params, moment1, moment2, peaks, strict=True):
            rows.apply(name, moments.adam, state, gradient, size, *settings, lazily=self.use_lazy)
        return (True,) * len(gradients)


class _OlderAdam(Adam):
    _ONE = (1.0,)

    @opt_init_args_register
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
    ) -> None:
        super().__init__(
            params, learning_rate, beta1, beta2, eps, use_locking, use_nesterov, weight_decay, loss_scale
        )


class AdamOffload(_OlderAdam):
    """Adam. MindSpore keeps its state on the host; here it stays with the weights."""


class LazyAdam(_OlderAdam):
    """Adam that leaves alone the rows which a RowTensor gradient lacks, and their moments too."""


class AdaMax(Optimizer):
    """Adam that divides by a decaying maximum of the gradient's size."""

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1, self.beta2, self.eps = _checked("AdaMax", beta1, beta2, eps)
        self.beta1_power = Parameter(Tensor([1.0]))
        self.moment1 = self.parameters.clone("moment1", "zeros")
        self.moment2 = self.parameters.clone("moment2", "zeros")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        gradients, rates = self._prepared(gradients), self._begin_step()
        writes.assign(self.beta1_power, self.beta1_power * self.beta1)
        sizes = _step_sizes(rates, self.beta1_power)
        for gradient, size, *state in zip(
            gradients, sizes, self.parameters, self.moment1, self.moment2, strict=True
        ):
            apply("AdaMax", moments.adamax, state, gradient, size, self.beta1, self.beta2, self.eps)
        return (True,) * len(gradients)


class _Decoupled(Optimizer):
    """Adam's moments, with a decay that the rule applies."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any,
        settings: tuple[float, float, float],
        weight_decay: Any,
        prefix: str,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = (value.reshape(1) for value in _checked(self.cls_name, *settings))
        self.moments1 = self.parameters.clone(f"{prefix}_m", "zeros")
        self.moments2 = self.parameters.clone(f"{prefix}_v", "zeros")

    def _step_by(self, rule: Any, gradients: Gradients, *extra: Any) -> tuple[bool, ...]:
        columns = self.gradients_centralization(gradients), self._decoupled_decays(), self._begin_step()
        name = self.cls_name
        settings = [setting(name, value) for value in (self.beta1, self.beta2, self.eps)]
        for gradient, decay, rate, *state in zip(
            *columns, self.parameters, self.moments1, self.moments2, strict=True
        ):
            apply(name, rule, state, gradient, rate, *settings, decay, *extra)
        return (True,) * len(gradients)


class AdamWeightDecay(_Decoupled):
    """Adam with decoupled weight decay and, as in MindSpore, no bias correction.

    Its first steps are therefore larger than those of `mint.optim.AdamW`. For the gradient `g`:

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        w -= learning_rate * (m / (sqrt(v) + eps) + weight_decay * w)

    Args:
        params, learning_rate: the Parameters or groups of them, and a rate, list of rates or schedule; see
            `Optimizer`.
        beta1, beta2: how much of `m` and of `v` each step keeps, between 0 and 1.
        eps: keeps the divisor above zero.
        weight_decay: a number or a schedule. Unless `params` has groups, Parameters with "beta" or "gamma" in
            their names are exempt.

    Inputs:
        gradients: one for each Parameter, in their order and shapes.

    Outputs:
        A tuple with True for each. The Parameters are changed in place.

    Examples:
        >>> w = ms.Parameter(Tensor([1.0]), "w")
        >>> _ = nn.AdamWeightDecay([w], learning_rate=0.1)((Tensor([50.0]),))
        >>> round(w.item(), 3)
        0.684
    """

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(params, learning_rate, (beta1, beta2, eps), weight_decay, "adam")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        return self._step_by(moments.adam_weight_decay, gradients)


class Lamb(_Decoupled):
    """Adam's direction with decoupled decay, scaled to the length of each weight."""

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        learning_rate: Any,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(params, learning_rate, (beta1, beta2, eps), weight_decay, "lamb")
        self.params = self.parameters

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        return self._step_by(moments.lamb, gradients, self.global_step)
