"""Interfaces that MindSpore calls experimental."""

# fmt: off
from zoospore.experimental import optim

__all__ = [
    "optim",
]
# fmt: on
