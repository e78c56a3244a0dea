"""Adam, AdamW and SGD with PyTorch's rules."""

from typing import Any

import torch

from zoospore._core import checks
from zoospore._eager.operators.optim.updates import descent, moments
from zoospore._eager.operators.optim.updates.steps import apply
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.experimental.optim._base import Group, Optimizer, counter
from zoospore.experimental.optim._moments import Betas, TwoMoments
from zoospore.nn._optimizers.base import Gradients
from zoospore.nn._optimizers.descent import check_sgd


class Adam(TwoMoments):
    """Adam as published: `eps` is added after the bias correction, and decay to the gradient."""

    _DECOUPLED = False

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
        self.state_step = Parameter(Tensor([0.0]), "state_step")

    def _make_state(self) -> None:
        super()._make_state()
        self.max_v_group = any(group["amsgrad"] for group in self.param_groups)
        if self.max_v_group:
            self.max_exp_avg_sq = self._grown("max_exp_avg_sq")

    def construct(self, gradients: Gradients) -> bool:
        peaks = self.max_exp_avg_sq if self.max_v_group else (None,) * len(self.parameters)
        rows = self._by_weight(gradients, self.exp_avg, self.exp_avg_sq, peaks, decoupled=self._DECOUPLED)
        name, step = self.cls_name, writes.assign_add(self.state_step, 1)
        for group, gradient, (*state, peak) in rows:
            decay = group["weight_decay"] if self._DECOUPLED else 0.0
            settings = group["lr"], *group["betas"], group["eps"], decay, step
            apply(name, moments.adam_w, [*state, peak if group["amsgrad"] else None], gradient, *settings)
        return True


class AdamW(Adam):
    """Adam with decoupled weight decay."""

    _DECOUPLED = True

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


class FusedAdamW(AdamW):
    """AdamW whose groups all agree on `amsgrad`. A graph fuses the updates, wherever the weights lie."""

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        if any(bool(other["amsgrad"]) != bool(group["amsgrad"]) for other in self.param_groups):
            raise ValueError("For 'FusedAdamW', all groups must have the same 'amsgrad'.")

    def contiguous_params(self, start_id: int, end_id: int, param_group: Group) -> None:
        """Lays these weights one after another in one block of memory, and each of their moments likewise."""
        peaks = [self.max_exp_avg_sq] if param_group.get("amsgrad") else []
        for column in (self.parameters, self.exp_avg, self.exp_avg_sq, *peaks):
            members = column[start_id:end_id]
            checks.same_dtype("contiguous_params", *(member._data for member in members))
            block = torch.cat([member._data.reshape(-1) for member in members])
            for member, part in zip(members, block.split([member.size for member in members]), strict=True):
                member._data = part.view(member.shape).detach()


class SGD(Optimizer):
    """Gradient descent with optional momentum. The first gradient is not dampened."""

    def __init__(
        self,
        params: Any,
        lr: Any,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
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
        self.step_t = counter("step_t")

    def _check_group(self, group: Group) -> None:
        check_sgd(group["momentum"], group["dampening"], group["nesterov"])

    def _make_state(self) -> None:
        self.momentum_buf = self._grown("momentum_buf")

    def construct(self, gradients: Gradients) -> bool:
        rows, first = self._by_weight(gradients, self.momentum_buf), self.step_t == 0
        for group, gradient, state in rows:
            settings = first, group["lr"], group["momentum"], group["dampening"], group["nesterov"]
            apply("SGD", descent.dampened, state, gradient, *settings)
        writes.assign_add(self.step_t, 1)
        return True
