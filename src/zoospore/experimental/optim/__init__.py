"""Optimizers with PyTorch's arguments and parameter groups."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.experimental.optim import lr_scheduler
from zoospore.experimental.optim._base import Optimizer
from zoospore.experimental.optim._descent import ASGD, Adadelta, Adagrad, RMSprop, Rprop, SGD
from zoospore.experimental.optim._moments import Adam, AdamW, Adamax, NAdam, RAdam

__all__ = [
    "ASGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam", "Optimizer", "RAdam", "RMSprop",
    "Rprop", "SGD", "lr_scheduler",
]
# fmt: on
