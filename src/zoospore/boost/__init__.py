"""Gradient accumulation."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.boost._accumulation import GradientAccumulation, gradient_accumulation_op, gradient_clear_op

__all__ = [
    "GradientAccumulation", "gradient_accumulation_op", "gradient_clear_op",
]
# fmt: on
