"""Descent with momentum, with averaging, by sign, and scaled by past squared gradients."""

from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.optim.updates import adaptive, descent
from zoospore._eager.operators.optim.updates.steps import apply, descend
from zoospore._eager.operators.shape import writes
from zoospore.experimental.optim._base import Group, Optimizer, counter
from zoospore.nn._optimizers.base import Gradients
from zoospore.nn._optimizers.descent import check_rprop, check_sgd


class SGD(Optimizer):
    """Gradient descent with optional momentum. The first gradient is not dampened."""

    def __init__(
        self,
        params: Any,
        lr: Any,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "momentum": momentum,
                "dampening": dampening,
                "weight_decay": weight_decay,
                "nesterov": nesterov,
                "maximize": maximize,
            },
        )

    def _check_group(self, group: Group) -> None:
        check_sgd(group["momentum"], group["dampening"], group["nesterov"])
        group.update(momentum=float(group["momentum"]), dampening=float(group["dampening"]))

    def _make_state(self) -> None:
        self.accum, self.stat = self._grown("accum"), self._grown("stat", "ones")

    def construct(self, gradients: Gradients) -> bool:
        for group, gradient, state in self._by_weight(gradients, self.accum, self.stat):
            settings = group["lr"], group["momentum"], group["dampening"], group["nesterov"]
            if group["momentum"]:
                apply("SGD", descent.sgd, state, gradient, *settings)
            else:
                apply("SGD", descend, state[:1], gradient, group["lr"])
        return True


class ASGD(Optimizer):
    """Descent at a falling rate, which keeps the mean `ax` of each weight since the step `t0`."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0.0,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "lambd": lambd,
                "alpha": alpha,
                "t0": t0,
                "weight_decay": weight_decay,
                "maximize": maximize,
            },
        )
        self.step_t = counter("step_t")

    def _make_state(self) -> None:
        self.ax = self._grown("ax")
        self.mu, self.eta = self._grown_scalars("mu", 1.0), self._grown_scalars("eta", float(self.lrs[-1]))

    def construct(self, gradients: Gradients) -> bool:
        rows, step = self._by_weight(gradients, self.ax, self.eta, self.mu), writes.assign_add(self.step_t, 1)
        for group, gradient, (weight, mean, *pace) in rows:
            settings = group["lr"], group["lambd"], group["alpha"], group["t0"], step
            apply("ASGD", descent.averaged_sgd, [weight, mean], gradient, *settings, summaries=pace)
        return True


class Rprop(Optimizer):
    """Steps by the gradient's sign. The rate is only the size of the first step."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, {"lr": lr, "etas": etas, "step_sizes": step_sizes, "maximize": maximize})
        self.step_t = counter("step_t")

    def _check_group(self, group: Group) -> None:
        check_rprop(group["etas"], group["step_sizes"])

    def _make_state(self) -> None:
        self.prev, self.step_size = self._grown("prev"), self._grown("step_size", float(self.lrs[-1]))

    def construct(self, gradients: Gradients) -> bool:
        rows, step = self._by_weight(gradients, self.prev, self.step_size), writes.assign_add(self.step_t, 1)
        for group, gradient, state in rows:
            apply(
                "Rprop",
                descent.rprop,
                state,
                gradient,
                group["lr"],
                *group["etas"],
                *group["step_sizes"],
                step,
            )
        return True


class Adagrad(Optimizer):
    """Divides by the root of the summed squares of the gradients."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
        }
        super().__init__(params, defaults | {"initial_accumulator_value": initial_accumulator_value})
        self.step_t = counter("step_t")

    def _check_group(self, group: Group) -> None:
        for key in ("lr_decay", "eps", "initial_accumulator_value"):
            checks.number_in("Adagrad", key, group[key], 0)

    def _make_state(self) -> None:
        self.accum = self._grown("accum", self.param_groups[-1]["initial_accumulator_value"])

    def construct(self, gradients: Gradients) -> bool:
        for group, gradient, state in self._by_weight(gradients, self.accum):
            rate = group["lr"] / (1 + self.step_t * group["lr_decay"])
            apply("Adagrad", adaptive.adagrad, state, gradient, rate, group["eps"])
        writes.assign_add(self.step_t, 1)
        return True


class Adadelta(Optimizer):
    """Scales by the ratio of the size of recent steps to that of recent gradients."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay, "maximize": maximize}
        )

    def _check_group(self, group: Group) -> None:
        checks.number_in("Adadelta", "rho", group["rho"], 0, 1)
        checks.number_in("Adadelta", "eps", group["eps"], 0)

    def _make_state(self) -> None:
        self.accum, self.accum_update = self._grown("accum"), self._grown("accum_update")

    def construct(self, gradients: Gradients) -> bool:
        for group, gradient, state in self._by_weight(gradients, self.accum, self.accum_update):
            apply("Adadelta", adaptive.adadelta, state, gradient, group["lr"], group["rho"], group["eps"])
        return True


class RMSprop(Optimizer):
    """Divides by the root of a running mean square, which starts at zero, plus `eps`."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
        maximize: bool = False,
    ) -> None:
        defaults = {"lr": lr, "momentum": momentum, "alpha": alpha, "eps": eps, "centered": centered}
        super().__init__(params, defaults | {"weight_decay": weight_decay, "maximize": maximize})

    def _check_group(self, group: Group) -> None:
        for key in ("alpha", "eps", "momentum"):
            checks.number_in("RMSprop", key, group[key], 0)

    def _make_state(self) -> None:
        self.mean_grad, self.mean_square = self._grown("mean_grad"), self._grown("mean_square")
        self.moment = self._grown("moment")

    def construct(self, gradients: Gradients) -> bool:
        for group, gradient, (*state, mean) in self._by_weight(
            gradients, self.mean_square, self.moment, self.mean_grad
        ):
            settings = group["lr"], group["alpha"], group["momentum"], group["eps"]
            apply(
                "RMSprop",
                adaptive.rms_prop_outside,
                [*state, mean if group["centered"] else None],
                gradient,
                *settings,
            )
        return True
