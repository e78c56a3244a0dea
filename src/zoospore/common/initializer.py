"""Initial values for weights."""

# ruff: noqa: I001
# fmt: off
from zoospore._eager.tensor.initializers import (
    Constant, Dirac, HeNormal, HeUniform, Identity, Initializer, Normal, One, Orthogonal, Sparse,
    TruncatedNormal, Uniform, VarianceScaling, XavierNormal, XavierUniform, Zero, initializer,
)

__all__ = [
    "Constant", "Dirac", "HeNormal", "HeUniform", "Identity", "Initializer", "Normal", "One", "Orthogonal",
    "Sparse", "TruncatedNormal", "Uniform", "VarianceScaling", "XavierNormal", "XavierUniform", "Zero",
    "initializer",
]
# fmt: on
