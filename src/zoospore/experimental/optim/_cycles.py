"""Schedulers whose rate falls and rises again, and the one that watches a metric."""

import math
from collections.abc import Callable
from typing import Any

from zoospore._core import checks, dtypes
from zoospore._eager.operators.math import arithmetic, logic, mathematics
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.experimental.optim._base import Optimizer, counter
from zoospore.experimental.optim._schedulers import LRScheduler, RateKeeper, by_group


def _height(done: Tensor) -> Tensor:
    """From one down to zero along half a cosine."""
    return (1 + mathematics.cos(done * math.pi)) / 2


class CosineAnnealingLR(LRScheduler):
    """A cosine that reaches `eta_min` after `T_max` epochs, and then rises again."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        checks.positive("CosineAnnealingLR", "T_max", T_max)
        self.T_max, self.eta_min = T_max, checks.number_in("CosineAnnealingLR", "eta_min", eta_min, 0)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        epoch, floor = self.last_epoch.astype(dtypes.float64), self.eta_min
        now, before = _height(epoch / self.T_max), _height((epoch - 1).clamp(min=0) / self.T_max)
        rises_from_floor = (epoch - 1) % (2 * self.T_max) == self.T_max
        return [
            logic.where(
                rises_from_floor & (epoch > 0),
                now * (base - floor) + rate,
                now / before * (rate - floor) + floor,
            )
            for rate, base in zip(self._last_lr, self.base_lrs, strict=True)
        ]

    def _get_closed_form_lr(self) -> list[Any]:
        height = _height(self.last_epoch.astype(dtypes.float64) / self.T_max)
        return [height * (base - self.eta_min) + self.eta_min for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half a cosine down to `eta_min`, repeated: first in `T_0` epochs, then in `T_mult` times as many."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0, last_epoch: int = -1
    ) -> None:
        name = "CosineAnnealingWarmRestarts"
        self.T_0, self.T_mult = checks.integer(name, "T_0", T_0, 1), checks.integer(name, "T_mult", T_mult, 1)
        self.eta_min = checks.number_in(name, "eta_min", eta_min, 0)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        done, growth = self.last_epoch.astype(dtypes.float64) / self.T_0, self.T_mult
        if growth == 1:
            done = done % 1
        else:
            # The cycles start where `reach` is a power of `growth`. The margin outweighs rounding.
            reach = done * (growth - 1) + 1
            start = growth ** mathematics.floor(mathematics.log(reach) / math.log(growth) + 1e-12)
            done = (reach / start - 1) / (growth - 1)
        return [_height(done) * (base - self.eta_min) + self.eta_min for base in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        """Sets the rates of the next epoch, or of `epoch`, which may have a fraction."""
        if epoch is not None and epoch < 0:
            raise ValueError("For 'CosineAnnealingWarmRestarts', 'epoch' cannot be negative.")
        super().step(epoch)


class CyclicLR(LRScheduler):
    """Straight lines from `base_lr` up to `max_lr` and down again; `mode` or `scale_fn` lowers the peaks."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: Any,
        max_lr: Any,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[Any], Any] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
    ) -> None:
        self.mode = (
            mode
            if scale_fn
            else checks.one_of("CyclicLR", "mode", mode, ("triangular", "triangular2", "exp_range"))
        )
        self.gamma, self.scale_fn, self.scale_mode = gamma, scale_fn, scale_mode
        self.step_size_up = checks.positive("CyclicLR", "step_size_up", step_size_up)
        self.step_size_down = (
            self.step_size_up
            if step_size_down is None
            else checks.positive("CyclicLR", "step_size_down", step_size_down)
        )
        self.max_lrs = by_group("CyclicLR", "max_lr", max_lr, optimizer)
        for group, low in zip(
            optimizer.param_groups, by_group("CyclicLR", "base_lr", base_lr, optimizer), strict=True
        ):
            group["initial_lr"] = Tensor(low, dtypes.float32)
        super().__init__(optimizer, last_epoch)

    def _peak(self, cycle: Tensor) -> Any:
        if self.scale_fn is not None:
            return self.scale_fn(cycle if self.scale_mode == "cycle" else self.last_epoch.value())
        if self.mode == "exp_range":
            return self.gamma**self.last_epoch
        return 0.5 ** (cycle - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[Any]:
        length = self.step_size_up + self.step_size_down
        place = self.last_epoch % length
        height = arithmetic.minimum(place / self.step_size_up, (length - place) / self.step_size_down)
        height = height * self._peak(self.last_epoch // length + 1)
        return [low + (high - low) * height for low, high in zip(self.base_lrs, self.max_lrs, strict=True)]


class ReduceLROnPlateau(RateKeeper):
    """Multiplies by `factor` when a metric has not improved for more than `patience` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: Any = 0,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(optimizer, 0)
        name = "ReduceLROnPlateau"
        self.mode = checks.one_of(name, "mode", mode, ("min", "max"))
        self.threshold_mode = checks.one_of(name, "threshold_mode", threshold_mode, ("rel", "abs"))
        self.factor, self.min_lrs = (
            checks.positive(name, "factor", factor, 1),
            by_group(name, "min_lr", min_lr, optimizer),
        )
        self.patience, self.threshold, self.cooldown, self.eps = patience, threshold, cooldown, eps
        self.best = Parameter(Tensor(math.inf if mode == "min" else -math.inf), "best")
        self.wait, self.cooldown_counter = counter("wait"), counter("cooldown_counter")

    def _is_improvement(self, metric: Tensor) -> Tensor:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return metric < bar if self.mode == "min" else metric > bar

    def step(self, metrics: Any) -> None:
        """Takes note of one epoch's metric."""
        metric = Tensor(metrics, dtypes.float32).reshape(())
        improved, cooling = self._is_improvement(metric), self.cooldown_counter > 0
        waited = logic.where(improved | cooling, 0, self.wait + 1)
        stalled = waited > self.patience
        writes.assign_add(self.last_epoch, 1)
        writes.assign(self.best, logic.where(improved, metric, self.best))
        writes.assign(self.wait, logic.where(stalled, 0, waited))
        writes.assign(
            self.cooldown_counter,
            logic.where(stalled, self.cooldown, (self.cooldown_counter - 1).clamp(min=0)),
        )
        rates = self.get_last_lr()
        lowered = [
            arithmetic.maximum(rate * self.factor, least)
            for rate, least in zip(rates, self.min_lrs, strict=True)
        ]
        self._set_rates(
            [
                logic.where(stalled & (old - new > self.eps), new, old)
                for old, new in zip(rates, lowered, strict=True)
            ]
        )
