"""Optimizers with the arguments and the rules of PyTorch."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.mint.optim._optimizers import Adam, AdamW, FusedAdamW, SGD

__all__ = [
    "Adam", "AdamW", "FusedAdamW", "SGD",
]
# fmt: on
