"""The Adam family."""

from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.optim.updates import moments
from zoospore._eager.operators.optim.updates.steps import apply
from zoospore._eager.operators.shape import writes
from zoospore.experimental.optim._base import Group, Optimizer, counter
from zoospore.nn._optimizers.base import Gradients

Betas = tuple[float, float]


class TwoMoments(Optimizer):
    """An optimizer with "betas" and "eps", and running means of the gradient and its square."""

    def _check_group(self, group: Group) -> None:
        checks.number_in(self.cls_name, "eps", group["eps"], 0)
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(
                f"For '{self.cls_name}', 'betas' must be two numbers in [0, 1), but got {group['betas']}."
            )

    def _make_state(self) -> None:
        self.exp_avg, self.exp_avg_sq = self._grown("exp_avg"), self._grown("exp_avg_sq")


class Adam(TwoMoments):
    """The rule of `nn.Adam`, not PyTorch's: `eps` is added before the bias correction."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            {
                "lr": lr,
                "betas": betas,
                "eps": eps,
                "weight_decay": weight_decay,
                "amsgrad": amsgrad,
                "maximize": maximize,
            },
        )
        self.state_step = counter("state_step")

    def _make_state(self) -> None:
        super()._make_state()
        self.max_exp_avg_sq = self._grown("max_exp_avg_sq")

    def construct(self, gradients: Gradients) -> bool:
        rows = self._by_weight(gradients, self.exp_avg, self.exp_avg_sq, self.max_exp_avg_sq)
        step = writes.assign_add(self.state_step, 1)
        for group, gradient, (*state, peak) in rows:
            settings = group["lr"], *group["betas"], group["eps"], step
            apply(
                "Adam",
                moments.counted_adam,
                [*state, peak if group["amsgrad"] else None],
                gradient,
                *settings,
            )
        return True


class AdamW(Adam):
    """Adam as published, with decoupled weight decay."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)

    def construct(self, gradients: Gradients) -> bool:
        rows = self._by_weight(gradients, self.exp_avg, self.exp_avg_sq, self.max_exp_avg_sq, decoupled=True)
        step = writes.assign_add(self.state_step, 1)
        for group, gradient, (*state, peak) in rows:
            settings = group["lr"], *group["betas"], group["eps"], group["weight_decay"], step
            apply("AdamW", moments.adam_w, [*state, peak if group["amsgrad"] else None], gradient, *settings)
        return True


class Adamax(TwoMoments):
    """Adam that divides by a decaying maximum of the gradient's size."""

    def __init__(
        self,
        params: Any,
        lr: Any = 2e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "maximize": maximize}
        )
        self.step_t = counter("step_t")

    def _make_state(self) -> None:
        self.exp_avg, self.exp_inf = self._grown("exp_avg"), self._grown("exp_inf")

    def construct(self, gradients: Gradients) -> bool:
        rows, step = self._by_weight(gradients, self.exp_avg, self.exp_inf), writes.assign_add(self.step_t, 1)
        for group, gradient, state in rows:
            size = moments.corrected_rate(group["lr"], group["betas"][0] ** step)
            apply("Adamax", moments.adamax, state, gradient, size, *group["betas"], group["eps"], True)
        return True


class NAdam(TwoMoments):
    """Adam with Nesterov's momentum, which warms up at the pace `momentum_decay`."""

    def __init__(
        self,
        params: Any,
        lr: Any = 2e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum_decay: float = 4e-3,
    ) -> None:
        checks.number_in("NAdam", "momentum_decay", momentum_decay, 0)
        super().__init__(
            params,
            {
                "lr": lr,
                "betas": betas,
                "eps": eps,
                "weight_decay": weight_decay,
                "momentum_decay": momentum_decay,
            },
        )
        self.step_t = counter("step_t")

    def _make_state(self) -> None:
        super()._make_state()
        self.mu_product = self._grown_scalars("mu_product", 1.0)

    def construct(self, gradients: Gradients) -> bool:
        rows = self._by_weight(gradients, self.exp_avg, self.exp_avg_sq, self.mu_product)
        step = writes.assign_add(self.step_t, 1)
        for group, gradient, (*state, product) in rows:
            settings = group["lr"], *group["betas"], group["eps"], group["momentum_decay"], step
            apply("NAdam", moments.nadam, state, gradient, *settings, summaries=[product])
        return True


class RAdam(TwoMoments):
    """Plain momentum for the first steps, and then a rectified Adam."""

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay})
        self.step_t = counter("step_t")

    def construct(self, gradients: Gradients) -> bool:
        rows, step = (
            self._by_weight(gradients, self.exp_avg, self.exp_avg_sq),
            writes.assign_add(self.step_t, 1),
        )
        for group, gradient, state in rows:
            apply("RAdam", moments.radam, state, gradient, group["lr"], *group["betas"], group["eps"], step)
        return True
