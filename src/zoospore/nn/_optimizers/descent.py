"""Gradient descent: with momentum, with averaging, by sign, and with a rate for each layer."""

from collections.abc import Callable, Sequence
from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.optim.updates import descent
from zoospore._eager.operators.optim.updates.steps import apply
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._optimizers.base import Gradients, Optimizer, opt_init_args_register


class Momentum(Optimizer):
    """Gradient descent with momentum: `v = momentum * v + g`, and then `w -= learning_rate * v`.

    Args:
        params, learning_rate: the Parameters or groups of them, and a rate, list of rates or schedule; see
            `Optimizer`.
        momentum: how much of the velocity `v` each step keeps.
        weight_decay: `weight_decay * w` is added to the gradient. Unless `params` has groups, Parameters with
            "beta" or "gamma" in their names are exempt.
        loss_scale: the gradients are first divided by this.
        use_nesterov: whether the step uses `g + momentum * v` in place of `v`.

    Inputs:
        gradients: one for each Parameter, in their order and shapes.

    Outputs:
        A tuple with True for each. The Parameters are changed in place.

    Examples:
        >>> w = ms.Parameter(Tensor([1.0]), "w")
        >>> optimizer = nn.Momentum([w], learning_rate=0.25, momentum=0.5)
        >>> for _ in range(2):
        ...     _ = optimizer((Tensor([1.0]),))
        ...     print(w.item())
        0.75
        0.375
    """

    @opt_init_args_register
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
        self.params, self.use_nesterov = self.parameters, use_nesterov
        self.moments = self.parameters.clone("moments", "zeros")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        columns = self._prepared(gradients), self._begin_step()
        for gradient, rate, *state in zip(*columns, self.parameters, self.moments, strict=True):
            apply("Momentum", descent.momentum, state, gradient, rate, self.momentum, self.use_nesterov)
        return (True,) * len(gradients)


class SGD(Optimizer):
    """Stochastic gradient descent: `w -= learning_rate * g`, for the gradient `g`.

    With momentum, `v = momentum * v + (1 - dampening) * g` takes the place of `g`. The first `v` is `g`
    itself.

    Args:
        params, learning_rate: the Parameters or groups of them, and a rate, list of rates or schedule; see
            `Optimizer`.
        momentum: how much of `v` each step keeps.
        dampening: how much of each later gradient is left out of `v`.
        nesterov: whether the step uses `g + momentum * v`. It needs momentum, and no dampening.
        weight_decay: `weight_decay * w` is added to the gradient. Unless `params` has groups, Parameters with
            "beta" or "gamma" in their names are exempt.
        loss_scale: the gradients are first divided by this.

    Inputs:
        gradients: one for each Parameter, in their order and shapes.

    Outputs:
        A tuple with True for each. The Parameters are changed in place.

    Examples:
        >>> w = ms.Parameter(Tensor([1.0]), "w")
        >>> _ = nn.SGD([w], learning_rate=0.25)((Tensor([2.0]),))
        >>> w.tolist()
        [0.5]
    """

    @opt_init_args_register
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
        check_sgd(momentum, dampening, nesterov)
        self.momentum, self.dampening, self.nesterov = Parameter(Tensor(float(momentum))), dampening, nesterov
        self.accum = self.parameters.clone("accum", "zeros")
        self.stat = self.parameters.clone("stat", "ones")

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        columns = self._prepared(gradients), self._begin_step()
        for gradient, rate, *state in zip(*columns, self.parameters, self.accum, self.stat, strict=True):
            apply("SGD", descent.sgd, state, gradient, rate, self.momentum, self.dampening, self.nesterov)
        return (True,) * len(gradients)


def check_sgd(momentum: float, dampening: float, nesterov: bool) -> None:
    checks.number_in("SGD", "momentum", momentum, 0)
    checks.number_in("SGD", "dampening", dampening, 0)
    if nesterov and (not momentum or dampening):
        raise ValueError("For 'SGD', 'nesterov' needs a positive 'momentum' and no 'dampening'.")


def scalars(weights: Sequence[Parameter], prefix: str, value: float) -> ParameterTuple:
    """One number of state for each weight."""
    return ParameterTuple(Parameter(Tensor(value), prefix + weight.name) for weight in weights)


class ASGD(Optimizer):
    """Descent at a falling rate, which keeps the mean `ax` of each weight since the step `t0`."""

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.lambd = checks.number_in("ASGD", "lambd", lambd, 0)
        self.alpha, self.t0 = (
            checks.number_in("ASGD", "alpha", alpha, 0),
            checks.number_in("ASGD", "t0", t0, 0),
        )
        self.mu, self.eta = scalars(self.parameters, "mu_", 1.0), scalars(self.parameters, "eta_", 0.0)
        self.ax = self.parameters.clone("ax_", "zeros")

    def construct(self, gradients: Gradients) -> bool:
        columns = self._prepared(gradients), self._begin_step()
        settings = self.lambd, self.alpha, self.t0, self.global_step
        for gradient, rate, weight, mean, *pace in zip(
            *columns, self.parameters, self.ax, self.eta, self.mu, strict=True
        ):
            apply("ASGD", descent.averaged_sgd, [weight, mean], gradient, rate, *settings, summaries=pace)
        return True


def check_rprop(etas: Any, step_sizes: Any) -> None:
    for name, pair in (("etas", etas), ("step_sizes", step_sizes)):
        if not isinstance(pair, tuple | list):
            raise TypeError(f"For 'Rprop', '{name}' must be a pair of numbers, but got {pair!r}.")
        if len(pair) != 2:
            raise ValueError(f"For 'Rprop', '{name}' must be a pair of numbers, but got {pair!r}.")
    if not 0 < etas[0] < 1 <= etas[1] or step_sizes[0] > step_sizes[1]:
        raise ValueError("For 'Rprop', expected 0 < etas[0] < 1 <= etas[1], and rising 'step_sizes'.")


class Rprop(Optimizer):
    """Steps by the gradient's sign. The rate is only the size of the first step."""

    @opt_init_args_register
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0),
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        check_rprop(etas, step_sizes)
        (self.etaminus, self.etaplus), (self.step_size_min, self.step_size_max) = etas, step_sizes
        self.prev = self.parameters.clone("prev", "zeros")
        self.step_size = self.parameters.clone("step_size", "zeros")

    def construct(self, gradients: Gradients) -> bool:
        columns = self._prepared(gradients), self._begin_step()
        settings = self.etaminus, self.etaplus, self.step_size_min, self.step_size_max, self.global_step
        for gradient, rate, *state in zip(*columns, self.parameters, self.prev, self.step_size, strict=True):
            apply("Rprop", descent.rprop, state, gradient, rate, *settings)
        return True


def _is_layer_weight(weight: Parameter) -> bool:
    return "LayerNorm" not in weight.name and "bias" not in weight.name


class LARS(Optimizer):
    """Scales each gradient to `coefficient` times its weight's length, and hands it to `optimizer`.

    It takes over that optimizer's loss scale and decay. Weights that `lars_filter` refuses do not decay.
    """

    @opt_init_args_register
    def __init__(
        self,
        optimizer: Optimizer,
        epsilon: float = 1e-5,
        coefficient: float = 0.001,
        use_clip: bool = False,
        lars_filter: Callable[[Parameter], bool] = _is_layer_weight,
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"For 'LARS', 'optimizer' must be an Optimizer, but got {type(optimizer).__name__}."
            )
        super().__init__(0.0, optimizer.parameters, loss_scale=optimizer.loss_scale)
        del self.learning_rate
        self.opt, self.global_step, self.learning_rate = (
            optimizer,
            optimizer.global_step,
            optimizer.learning_rate,
        )
        self.dynamic_lr, self.is_group_lr, self.is_group = (
            optimizer.dynamic_lr,
            optimizer.is_group_lr,
            optimizer.is_group,
        )
        self.weight_decay, self.dynamic_weight_decay = optimizer.weight_decay, optimizer.dynamic_weight_decay
        self.decay_flags, self.exec_weight_decay = optimizer.decay_flags, optimizer.exec_weight_decay
        optimizer.need_scale = optimizer.exec_weight_decay = False
        self.epsilon = checks.number_in("LARS", "epsilon", epsilon, 0)
        self.coefficient, self.use_clip = checks.number_in("LARS", "coefficient", coefficient, 0), use_clip
        self.lars_flag = tuple(bool(lars_filter(weight)) for weight in self.parameters)

    def construct(self, gradients: Gradients) -> Any:
        self._check_gradients(gradients)
        columns = self.scale_grad(gradients), self._decoupled_decays(), self._for_each(self.get_lr())
        settings = self.epsilon, self.coefficient, self.use_clip
        scaled = [
            descent.lars(weight, gradient, None, decay / self.loss_scale, rate, *settings)
            if wanted
            else gradient
            for gradient, decay, rate, weight, wanted in zip(
                *columns, self.parameters, self.lars_flag, strict=True
            )
        ]
        return self.opt(tuple(scaled))
