"""Layers with PyTorch's signatures and parameter names."""

# ruff: noqa: I001
# fmt: off
from zoospore.mint.nn import functional
from zoospore.nn._layers.dropout import Dropout2dExt as Dropout2d, DropoutExt as Dropout

__all__ = [
    "Dropout", "Dropout2d", "functional",
]
# fmt: on
