"""Cells that map the step to a learning rate."""

import math
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._eager.operators.math import mathematics
from zoospore._eager.tensor.tensor import Tensor


def _as_float(step: Any) -> Tensor:
    return step.float() if isinstance(step, Tensor) else Tensor(step, dtypes.float32)


def check_range(operator: str, min_lr: float, max_lr: float) -> None:
    if checks.number_in(operator, "min_lr", min_lr, 0) >= checks.positive(operator, "max_lr", max_lr):
        raise ValueError(f"For '{operator}', 'max_lr' must exceed 'min_lr', but got {max_lr} and {min_lr}.")


class LearningRateSchedule(Cell):
    """The base of schedules: Cells that an optimizer takes as `learning_rate`, and calls at each step.

    Inputs:
        global_step: an integer Tensor with one element, the number of steps so far.

    Outputs:
        The rate, as a float Tensor with one element.

    Examples:
        >>> class Harmonic(nn.LearningRateSchedule):
        ...     def construct(self, global_step):
        ...         return 0.5 / (global_step + 1.0)
        >>> nn.SGD(nn.Dense(1, 1).trainable_params(), Harmonic()).get_lr().item()
        0.5
    """

    def __init__(self) -> None:
        super().__init__()

    def construct(self, global_step: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.cls_name} must define construct().")


class _Decay(LearningRateSchedule):
    def __init__(
        self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False
    ) -> None:
        super().__init__()
        self.learning_rate = checks.positive(self.cls_name, "learning_rate", learning_rate)
        self.decay_rate = checks.positive(self.cls_name, "decay_rate", decay_rate)
        self.decay_steps = checks.integer(self.cls_name, "decay_steps", decay_steps, 1)
        self.is_stair = is_stair

    def _periods(self, global_step: Tensor) -> Tensor:
        step = _as_float(global_step)
        return step // self.decay_steps if self.is_stair else step / self.decay_steps


class ExponentialDecayLR(_Decay):
    """Falls by the factor `decay_rate` in every `decay_steps`: smoothly, or at their end if `is_stair`."""

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate * self.decay_rate ** self._periods(global_step)


class NaturalExpDecayLR(_Decay):
    """Falls by the factor `exp(-decay_rate)` in every step; if `is_stair`, for `decay_steps` at once."""

    def construct(self, global_step: Tensor) -> Tensor:
        steps = self._periods(global_step) * self.decay_steps
        return self.learning_rate * mathematics.exp(-self.decay_rate * steps)


class InverseDecayLR(_Decay):
    """Divides by `1 + decay_rate * step / decay_steps`; if `is_stair`, with the quotient rounded down."""

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate / (1 + self.decay_rate * self._periods(global_step))


class CosineDecayLR(LearningRateSchedule):
    """Half a cosine from `max_lr` down to `min_lr`, where it stays."""

    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        super().__init__()
        check_range("CosineDecayLR", min_lr, max_lr)
        self.min_lr, self.max_lr = min_lr, max_lr
        self.decay_steps = checks.integer("CosineDecayLR", "decay_steps", decay_steps, 1)

    def construct(self, global_step: Tensor) -> Tensor:
        done = _as_float(global_step).clamp(max=self.decay_steps) / self.decay_steps
        return self.min_lr + (self.max_lr - self.min_lr) / 2 * (1 + mathematics.cos(math.pi * done))


class PolynomialDecayLR(LearningRateSchedule):
    """A learning rate that falls to `end_learning_rate` along a power of the steps that are left.

    With `done = min(global_step / decay_steps, 1)`, the rate is `(learning_rate - end_learning_rate) * (1 -
    done) ** power + end_learning_rate`.

    Args:
        learning_rate, end_learning_rate: the first and the last rate.
        decay_steps: how long the fall takes.
        power: 1 makes it a straight line.
        update_decay_steps: whether the end, once it is passed, moves on to the next multiple of
            `decay_steps`.

    Inputs:
        global_step: a Tensor with the number of steps so far.

    Outputs:
        The rate, as a float32 Tensor of the same shape.

    Examples:
        >>> nn.PolynomialDecayLR(1.0, 0.0, decay_steps=4, power=2.0)(Tensor([0, 2, 4, 9])).tolist()
        [1.0, 0.25, 0.0, 0.0]
    """

    def __init__(
        self,
        learning_rate: float,
        end_learning_rate: float,
        decay_steps: int,
        power: float,
        update_decay_steps: bool = False,
    ) -> None:
        super().__init__()
        name = "PolynomialDecayLR"
        self.learning_rate = checks.positive(name, "learning_rate", learning_rate)
        self.end_learning_rate = checks.number_in(name, "end_learning_rate", end_learning_rate, 0)
        self.decay_steps = checks.integer(name, "decay_steps", decay_steps, 1)
        self.power, self.update_decay_steps = checks.positive(name, "power", power), update_decay_steps

    def construct(self, global_step: Tensor) -> Tensor:
        done = _as_float(global_step) / self.decay_steps
        done = done / mathematics.ceil(done).clamp(min=1) if self.update_decay_steps else done.clamp(max=1)
        return (self.learning_rate - self.end_learning_rate) * (
            1 - done
        ) ** self.power + self.end_learning_rate


class WarmUpLR(LearningRateSchedule):
    """A straight line from zero up to `learning_rate`, where it stays."""

    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        super().__init__()
        self.learning_rate = checks.number_in("WarmUpLR", "learning_rate", learning_rate, 0)
        self.warmup_steps = checks.integer("WarmUpLR", "warmup_steps", warmup_steps, 1)

    def construct(self, global_step: Tensor) -> Tensor:
        return _as_float(global_step).clamp(max=self.warmup_steps) / self.warmup_steps * self.learning_rate
