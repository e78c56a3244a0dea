"""The base of schedulers, and those that multiply the rate, so that they combine with other changes.

All their state is in Parameters, so `step` works inside a compiled function too.
"""

from collections.abc import Callable, Sequence
from typing import Any

from zoospore._core import checks, dtypes
from zoospore._eager.operators.math import logic
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.experimental.optim._base import Optimizer


def by_group(operator: str, argument: str, value: Any, optimizer: Optimizer) -> list[Any]:
    """One value for each parameter group, from one for all or from a list."""
    count = len(optimizer.param_groups)
    if not isinstance(value, list | tuple):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"For '{operator}', there are {count} groups, but {len(value)} of '{argument}'.")
    return list(value)


class RateKeeper:
    """What changes the rates of an optimizer."""

    def __init__(self, optimizer: Optimizer, last_epoch: int) -> None:
        name = type(self).__name__
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"For '{name}', expected an experimental.optim.Optimizer, but got {type(optimizer).__name__}."
            )
        self.optimizer, self.groups_num = optimizer, len(optimizer.param_groups)
        self.last_epoch = Parameter(Tensor(last_epoch, dtypes.float32), f"last_epoch_{name}")

    @property
    def _last_lr(self) -> list[Any]:
        return [group["lr"] for group in self.optimizer.param_groups[: self.groups_num]]

    def get_last_lr(self) -> list[Tensor]:
        """A copy of the rate of each group."""
        return [Tensor(rate, dtypes.float32) * 1 for rate in self._last_lr]

    def _set_rates(self, rates: Sequence[Any]) -> None:
        for group, kept, rate in zip(self.optimizer.param_groups, self.optimizer.lrs, rates, strict=False):
            writes.assign(kept, rate)
            # A program may have put a plain number in the Parameter's place.
            if group["lr"] is not kept:
                group["lr"] = kept


class LRScheduler(RateKeeper):
    """A subclass defines `get_lr`, which gives the rate of each group for the epoch `last_epoch`."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        super().__init__(optimizer, last_epoch)
        for number, (group, rate) in enumerate(zip(optimizer.param_groups, self.get_last_lr(), strict=True)):
            if last_epoch == -1:
                group.setdefault("initial_lr", rate)
            elif "initial_lr" not in group:
                raise KeyError(
                    f"To resume from 'last_epoch', group {number} of the optimizer needs an 'initial_lr'."
                )
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.step()

    def get_lr(self) -> list[Any]:
        """The rates for `last_epoch`, which may build on the present ones."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr().")

    def _get_closed_form_lr(self) -> list[Any]:
        """The rates for `last_epoch`, whatever came before."""
        return self.get_lr()

    def step(self, epoch: Any = None) -> None:
        """Sets the rates of the next epoch, or of `epoch`."""
        writes.assign(self.last_epoch, self.last_epoch + 1 if epoch is None else epoch)
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())


class _Scaling(LRScheduler):
    def _factor(self, epoch: Tensor) -> Any:
        """The rate of an epoch, as a fraction of the first."""
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        epoch = self.last_epoch.astype(dtypes.float64)
        now, before = self._factor(epoch), logic.where(epoch == 0, 1.0, self._factor(epoch - 1))
        # A rate that has been scaled to zero holds no trace of what it was.
        return [
            logic.where(before == 0, now * base, now / before * rate)
            for rate, base in zip(self._last_lr, self.base_lrs, strict=True)
        ]

    def _get_closed_form_lr(self) -> list[Any]:
        factor = self._factor(self.last_epoch.astype(dtypes.float64))
        return [factor * base for base in self.base_lrs]


class ExponentialLR(_Scaling):
    """Multiplies by `gamma` in every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = checks.number_in(type(self).__name__, "gamma", gamma, 0)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: Tensor) -> Any:
        return self.gamma**epoch


class StepLR(ExponentialLR):
    """Multiplies by `gamma` after every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size = checks.integer("StepLR", "step_size", step_size, 1)
        super().__init__(optimizer, gamma, last_epoch)

    def _factor(self, epoch: Tensor) -> Any:
        return self.gamma ** (epoch // self.step_size)


class MultiStepLR(ExponentialLR):
    """Multiplies by `gamma` at each milestone."""

    def __init__(
        self, optimizer: Optimizer, milestones: Sequence[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones = checks.integers("MultiStepLR", "milestones", milestones)
        super().__init__(optimizer, gamma, last_epoch)

    def _factor(self, epoch: Tensor) -> Any:
        return self.gamma ** (Tensor(self.milestones, epoch.dtype) <= epoch).sum().astype(epoch.dtype)


class ConstantLR(_Scaling):
    """Multiplies by `factor` for the first `total_iters` epochs."""

    def __init__(
        self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1
    ) -> None:
        self.factor, self.total_iters = checks.number_in("ConstantLR", "factor", factor, 0, 1), total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: Tensor) -> Any:
        return 1 + (self.factor - 1) * (epoch < self.total_iters).astype(epoch.dtype)


class LinearLR(_Scaling):
    """Multiplies by a factor that goes from `start_factor` to `end_factor` in `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor = checks.number_in(
            "LinearLR", "start_factor", checks.positive("LinearLR", "start_factor", start_factor), 0, 1
        )
        self.end_factor = checks.number_in("LinearLR", "end_factor", end_factor, 0, 1)
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: Tensor) -> Any:
        done = epoch.clamp(max=self.total_iters) / max(self.total_iters, 1)
        return self.start_factor + (self.end_factor - self.start_factor) * done


class PolynomialLR(_Scaling):
    """Multiplies by a power of the fraction of `total_iters` that is left."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters = checks.integer("PolynomialLR", "total_iters", total_iters, 1)
        self.power = checks.number_in("PolynomialLR", "power", power, 0)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: Tensor) -> Any:
        return (1 - epoch.clamp(max=self.total_iters) / self.total_iters) ** self.power


class _ByFunction(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[..., Any] | Sequence[Callable[..., Any]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = by_group(type(self).__name__, "lr_lambda", lr_lambda, optimizer)
        super().__init__(optimizer, last_epoch)


class LambdaLR(_ByFunction):
    """The first rate times `lr_lambda(epoch)`. The epoch is a Tensor."""

    def get_lr(self) -> list[Any]:
        return [
            base * factor(self.last_epoch.value())
            for base, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)
        ]


class MultiplicativeLR(_ByFunction):
    """Multiplies by `lr_lambda(epoch)` in every epoch after the first. The epoch is a Tensor."""

    def get_lr(self) -> list[Any]:
        if self.last_epoch > 0:
            return [
                rate * factor(self.last_epoch.value())
                for rate, factor in zip(self.get_last_lr(), self.lr_lambdas, strict=True)
            ]
        return self.get_last_lr()


class SequentialLR(RateKeeper):
    """One scheduler after another; each starts from the first rates at its milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer, last_epoch + 1)
        if not all(isinstance(each, LRScheduler) and each.optimizer is optimizer for each in schedulers):
            raise ValueError("For 'SequentialLR', every scheduler must be an LRScheduler of this optimizer.")
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"For 'SequentialLR', {len(schedulers)} schedulers need {len(schedulers) - 1} milestones."
            )
        self.schedulers, self.milestones = (
            list(schedulers),
            checks.integers("SequentialLR", "milestones", milestones),
        )
        # Each scheduler took its first step when it was made.
        self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
        for scheduler in schedulers:
            writes.assign_sub(scheduler.last_epoch, 1)
        schedulers[0].step()

    def step(self) -> None:
        """Sets the rates of the next epoch."""
        epoch = writes.assign_add(self.last_epoch, 1)
        turn = sum((epoch >= milestone).astype(dtypes.int32) for milestone in self.milestones)
        for number, (scheduler, start) in enumerate(
            zip(self.schedulers, (-1, *self.milestones), strict=True)
        ):
            if turn == number:
                if epoch == start:
                    scheduler.step(0)
                else:
                    scheduler.step()
