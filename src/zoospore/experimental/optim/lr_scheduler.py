"""Schedulers, whose `step` changes the rates of an optimizer."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.experimental.optim._cycles import (
    CosineAnnealingLR, CosineAnnealingWarmRestarts, CyclicLR, ReduceLROnPlateau,
)
from zoospore.experimental.optim._schedulers import (
    ConstantLR, ExponentialLR, LRScheduler, LambdaLR, LinearLR, MultiStepLR, MultiplicativeLR, PolynomialLR,
    SequentialLR, StepLR,
)

__all__ = [
    "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialLR",
    "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "MultiplicativeLR", "PolynomialLR",
    "ReduceLROnPlateau", "SequentialLR", "StepLR",
]
# fmt: on
