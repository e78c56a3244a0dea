"""Rates from schedules, lists and schedulers, against their formulas."""

import numpy as np
import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops
from zoospore.experimental import optim
from zoospore.experimental.optim import lr_scheduler

T = np.arange(9.0)
DONE = np.minimum(T / 4, 1)


def cosine(done):
    return 0.1 + 0.2 * (1 + np.cos(np.pi * done))


@pytest.mark.parametrize(
    ("kind", "listing", "before", "after", "expected"),
    [
        (nn.ExponentialDecayLR, nn.exponential_decay_lr, (0.5, 0.9), (), 0.5 * 0.9 ** (T / 4)),
        (nn.ExponentialDecayLR, nn.exponential_decay_lr, (0.5, 0.9), (True,), 0.5 * 0.9 ** (T // 4)),
        (nn.NaturalExpDecayLR, nn.natural_exp_decay_lr, (0.5, 0.1), (), 0.5 * np.exp(-0.1 * T)),
        (nn.NaturalExpDecayLR, nn.natural_exp_decay_lr, (0.5, 0.1), (True,), 0.5 * np.exp(-0.4 * (T // 4))),
        (nn.InverseDecayLR, nn.inverse_decay_lr, (0.5, 0.9), (), 0.5 / (1 + 0.9 * T / 4)),
        (nn.CosineDecayLR, nn.cosine_decay_lr, (0.1, 0.5), (), cosine(DONE)),
        (nn.PolynomialDecayLR, nn.polynomial_decay_lr, (0.5, 0.1), (2.0,), 0.1 + 0.4 * (1 - DONE) ** 2),
        (
            nn.PolynomialDecayLR,
            nn.polynomial_decay_lr,
            (0.5, 0.1),
            (1.0, True),
            0.5 - 0.4 * T / np.where(T > 4, 8, 4),
        ),
        (nn.WarmUpLR, nn.warmup_lr, (0.5,), (), 0.5 * DONE),
    ],
)
def test_schedule_and_list(context_mode, kind, listing, before, after, expected):
    assert_close(kind(*before, 4, *after)(Tensor(T, ms.int32)), expected)
    assert_close(listing(*before, 18, 2, 4, *after), expected.repeat(2))
    with pytest.raises(ValueError, match="at least 1"):
        kind(*before, 0, *after)


def test_piecewise_constant():
    assert nn.piecewise_constant_lr([1, 3], [0.5, 0.1]) == [0.5, 0.1, 0.1]
    with pytest.raises(ValueError, match="milestone"):
        nn.piecewise_constant_lr([3, 1], [0.5, 0.1])


def sgd():
    return optim.SGD([Parameter(floats(0), "w")], 0.5)


def warm_then_halve(optimizer):
    stages = [
        lr_scheduler.LinearLR(optimizer, 0.2, total_iters=4),
        lr_scheduler.ExponentialLR(optimizer, 0.5),
    ]
    return lr_scheduler.SequentialLR(optimizer, stages, [4])


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        (lr_scheduler.StepLR, (2, 0.5), 0.5 ** (T // 2 + 1)),
        (lr_scheduler.MultiStepLR, ([2, 5, 5], 0.5), 0.5 ** (1 + (T >= 2) + 2 * (T >= 5))),
        (lr_scheduler.ConstantLR, (0.0, 3), 0.5 * (T >= 3)),
        (lr_scheduler.PolynomialLR, (4, 2.0), 0.5 * (1 - DONE) ** 2),
        (lr_scheduler.LambdaLR, (lambda epoch: 1 / (1 + epoch),), 0.5 / (1 + T)),
        (lr_scheduler.MultiplicativeLR, (lambda epoch: epoch / (1 + epoch),), 0.5 / (1 + T)),
        (lr_scheduler.CosineAnnealingLR, (3, 0.1), cosine(T / 3)),
        (
            lr_scheduler.CosineAnnealingWarmRestarts,
            (2, 2, 0.1),
            cosine(np.array([0, 4, 0, 2, 4, 6, 0, 1, 2]) / 8),
        ),
        (lr_scheduler.CyclicLR, (0.1, 0.5, 2, 1, "triangular2"), 0.1 + 0.2 * (T % 3) / 2 ** (T // 3)),
        (warm_then_halve, (), np.where(T < 4, 0.1 + 0.1 * T, 0.5 ** (T - 3))),
    ],
)
def test_scheduler(mode, kind, settings, expected):
    optimizer = sgd()
    scheduler = kind(optimizer, *settings)

    @mode
    def step(gradient):
        rate = scheduler.get_last_lr()[0]
        optimizer((gradient,))
        scheduler.step()
        return rate

    assert_close([step(floats(1)) for _ in T], expected)
    assert_close(optimizer.parameters[0], [-expected.sum()])


def test_a_scheduler_builds_on_other_changes_unless_given_the_epoch():
    optimizer = sgd()
    scheduler = lr_scheduler.ExponentialLR(optimizer, 0.5)
    ops.assign(optimizer.param_groups[0]["lr"], 4.0)
    scheduler.step()
    assert_close(scheduler.get_last_lr(), [2])
    scheduler.step(3)
    assert_close(scheduler.get_last_lr(), [1 / 16])
    with pytest.raises(KeyError, match="initial_lr"):
        lr_scheduler.StepLR(sgd(), 2, last_epoch=3)


def test_plateau(mode):
    scheduler = lr_scheduler.ReduceLROnPlateau(sgd(), "min", 0.5, 1, cooldown=1, min_lr=0.2)
    step = mode(lambda metric: (scheduler.step(metric), scheduler.get_last_lr()[0])[1])
    rates = [step(Tensor(metric)) for metric in (3.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0)]
    assert_close(rates, [0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.2])
