"""Operators with PyTorch's signatures."""

# fmt: off
from zoospore.mint import linalg, nn, special

__all__ = [
    "linalg", "nn", "special",
]
# fmt: on
