"""Layers with PyTorch's signatures and parameter names."""

# fmt: off
from zoospore.mint.nn import functional

__all__ = [
    "functional",
]
# fmt: on
