"""Lists with a learning rate for each step, which changes from epoch to epoch."""

import math
from collections.abc import Sequence

from zoospore._core import checks
from zoospore.nn._optimizers.schedules import check_range


def _periods(
    operator: str, total_step: int, step_per_epoch: int, epochs: int, is_stair: bool = False
) -> list[float]:
    """For each step, the finished epochs in units of `epochs`."""
    checks.integer(operator, "step_per_epoch", step_per_epoch, 1)
    checks.integer(operator, "warmup_epoch" if operator == "warmup_lr" else "decay_epoch", epochs, 1)
    finished = [
        step // step_per_epoch for step in range(checks.integer(operator, "total_step", total_step, 1))
    ]
    return [count // epochs if is_stair else count / epochs for count in finished]


def _decay_periods(
    operator: str,
    rate: float,
    decay: float,
    total_step: int,
    step_per_epoch: int,
    epochs: int,
    is_stair: bool,
) -> list[float]:
    checks.positive(operator, "learning_rate", rate)
    checks.positive(operator, "decay_rate", decay)
    return _periods(operator, total_step, step_per_epoch, epochs, is_stair)


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    """A list of learning rates that changes at given steps.

    Args:
        milestone: the step before which each rate ends, in rising order.
        learning_rates: one rate for each milestone.

    Returns:
        A rate for each step, `milestone[-1]` in all, to give to an optimizer.

    Examples:
        >>> nn.piecewise_constant_lr([2, 5], [0.1, 0.01])
        [0.1, 0.1, 0.01, 0.01, 0.01]
    """
    name = "piecewise_constant_lr"
    if not isinstance(milestone, tuple | list) or not isinstance(learning_rates, tuple | list):
        raise TypeError(f"For '{name}', 'milestone' and 'learning_rates' must be lists or tuples.")
    if len(milestone) != len(learning_rates):
        raise ValueError(
            f"For '{name}', there are {len(milestone)} milestones, but {len(learning_rates)} rates."
        )
    rates: list[float] = []
    for end, rate in zip(milestone, learning_rates, strict=True):
        count = checks.integer(name, "milestone", end, max(len(rates), 1)) - len(rates)
        rates += [checks.number_in(name, "learning_rates", rate, 0)] * count
    return rates


def exponential_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """Falls by the factor `decay_rate` in every `decay_epoch` epochs; if `is_stair`, only at their end."""
    settings = learning_rate, decay_rate, total_step, step_per_epoch, decay_epoch, is_stair
    return [learning_rate * decay_rate**done for done in _decay_periods("exponential_decay_lr", *settings)]


def natural_exp_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """Falls by the factor `exp(-decay_rate)` in every epoch; if `is_stair`, for `decay_epoch` at once."""
    settings = learning_rate, decay_rate, total_step, step_per_epoch, decay_epoch, is_stair
    periods = _decay_periods("natural_exp_decay_lr", *settings)
    return [learning_rate * math.exp(-decay_rate * done * decay_epoch) for done in periods]


def inverse_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """Divides by `1 + decay_rate * epoch / decay_epoch`; if `is_stair`, with the quotient rounded down."""
    settings = learning_rate, decay_rate, total_step, step_per_epoch, decay_epoch, is_stair
    return [learning_rate / (1 + decay_rate * done) for done in _decay_periods("inverse_decay_lr", *settings)]


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    """Half a cosine from `max_lr` down to `min_lr`, where it stays."""
    check_range("cosine_decay_lr", min_lr, max_lr)
    periods = _periods("cosine_decay_lr", total_step, step_per_epoch, decay_epoch)
    return [min_lr + (max_lr - min_lr) / 2 * (1 + math.cos(math.pi * min(done, 1))) for done in periods]


def polynomial_decay_lr(
    learning_rate: float,
    end_learning_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    power: float,
    update_decay_epoch: bool = False,
) -> list[float]:
    """A power of the fraction of `decay_epoch` that is left. With `update_decay_epoch`, the end moves on."""
    name = "polynomial_decay_lr"
    end = checks.number_in(name, "end_learning_rate", end_learning_rate, 0)
    height = checks.positive(name, "learning_rate", learning_rate) - end
    checks.positive(name, "power", power)
    fractions = [
        done / max(math.ceil(done), 1) if update_decay_epoch else min(done, 1)
        for done in _periods(name, total_step, step_per_epoch, decay_epoch)
    ]
    return [height * (1 - fraction) ** power + end for fraction in fractions]


def warmup_lr(learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int) -> list[float]:
    """A straight line from zero up to `learning_rate`, where it stays."""
    top = checks.number_in("warmup_lr", "learning_rate", learning_rate, 0)
    return [top * min(done, 1) for done in _periods("warmup_lr", total_step, step_per_epoch, warmup_epoch)]
