"""Transforms of any column, and ways to combine transforms."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.dataset.transforms._base import PyTensorOperation, TensorOperation
from zoospore.dataset.transforms._columns import (
    Concatenate, Duplicate, Fill, Mask, OneHot, PadEnd, Relational, Slice, TypeCast, Unique,
)
from zoospore.dataset.transforms._combining import Compose, RandomApply, RandomChoice, RandomOrder

__all__ = [
    "Compose", "Concatenate", "Duplicate", "Fill", "Mask", "OneHot", "PadEnd", "PyTensorOperation",
    "RandomApply", "RandomChoice", "RandomOrder", "Relational", "Slice", "TensorOperation", "TypeCast",
    "Unique",
]
# fmt: on
