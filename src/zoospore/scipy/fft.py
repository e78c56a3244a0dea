"""Discrete cosine transforms. They are always orthonormal."""

from zoospore._eager.operators.math.fourier import Sizes
from zoospore._eager.operators.math.signals import cosine_transform
from zoospore._eager.tensor.tensor import Tensor

__all__ = ["dct", "dctn", "idct", "idctn"]


def dct(x: Tensor, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """The cosine transform along one axis, cut or padded to `n`."""
    return cosine_transform("dct", x, type, n, axis, norm, inverse=False)


def idct(x: Tensor, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
    """The inverse of `dct`."""
    return cosine_transform("idct", x, type, n, axis, norm, inverse=True)


def dctn(x: Tensor, type: int = 2, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Tensor:
    """The cosine transform over several axes, by default all."""
    return cosine_transform("dctn", x, type, s, axes, norm, inverse=False)


def idctn(x: Tensor, type: int = 2, s: Sizes = None, axes: Sizes = None, norm: str | None = None) -> Tensor:
    """The inverse of `dctn`."""
    return cosine_transform("idctn", x, type, s, axes, norm, inverse=True)
