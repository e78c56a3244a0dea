"""The operators of network layers, with PyTorch's signatures."""

# ruff: noqa: I001
# fmt: off
from zoospore._kernels.norms import normalize
from zoospore._kernels.sampling import dropout2d_ext as dropout2d, dropout_ext as dropout

__all__ = [
    "dropout", "dropout2d", "normalize",
]
# fmt: on
