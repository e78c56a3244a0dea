"""Wrappers that split a batch."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.nn._training.wrappers import GradAccumulationCell as GradAccumulation, MicroBatchInterleaved

__all__ = [
    "GradAccumulation", "MicroBatchInterleaved",
]
# fmt: on
