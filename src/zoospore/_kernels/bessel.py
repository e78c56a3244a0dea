"""Bessel functions of orders 0 and 1. Their derivatives are made of one another."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import special

from zoospore._kernels.derivatives import differentiable
from zoospore._kernels.elementwise import in_float, unary

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def _j0(x: torch.Tensor) -> torch.Tensor:
    return differentiable(special.bessel_j0, lambda x: [-_j1(x)], x)


def _j1(x: torch.Tensor) -> torch.Tensor:
    def slope(x: torch.Tensor) -> list[torch.Tensor]:
        return [torch.where(x == 0, 0.5, _j0(x) - _j1(x) / x.masked_fill(x == 0, 1))]

    return differentiable(special.bessel_j1, slope, x)


def _y0(x: torch.Tensor) -> torch.Tensor:
    return differentiable(special.bessel_y0, lambda x: [-_y1(x)], x)


def _y1(x: torch.Tensor) -> torch.Tensor:
    return differentiable(special.bessel_y1, lambda x: [_y0(x) - _y1(x) / x], x)


def _k0(x: torch.Tensor) -> torch.Tensor:
    return differentiable(special.modified_bessel_k0, lambda x: [-_k1(x)], x)


def _k1(x: torch.Tensor) -> torch.Tensor:
    return differentiable(special.modified_bessel_k1, lambda x: [-_k0(x) - _k1(x) / x], x)


def _k0e(x: torch.Tensor) -> torch.Tensor:
    return differentiable(special.scaled_modified_bessel_k0, lambda x: [_k0e(x) - _k1e(x)], x)


def _k1e(x: torch.Tensor) -> torch.Tensor:
    return differentiable(special.scaled_modified_bessel_k1, lambda x: [_k1e(x) * (1 - 1 / x) - _k0e(x)], x)


def bessel_i0(x: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    return unary("bessel_i0", in_float(special.i0), x)


def bessel_i0e(x: Tensor) -> Tensor:
    """`bessel_i0(x) * exp(-|x|)`."""
    return unary("bessel_i0e", in_float(special.i0e), x)


def bessel_i1(x: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
    return unary("bessel_i1", in_float(special.i1), x)


def bessel_i1e(x: Tensor) -> Tensor:
    """`bessel_i1(x) * exp(-|x|)`."""
    return unary("bessel_i1e", in_float(special.i1e), x)


def bessel_j0(x: Tensor) -> Tensor:
    """The Bessel function of the first kind and order 0."""
    return unary("bessel_j0", in_float(_j0), x)


def bessel_j1(x: Tensor) -> Tensor:
    """The Bessel function of the first kind and order 1."""
    return unary("bessel_j1", in_float(_j1), x)


def bessel_k0(x: Tensor) -> Tensor:
    """The modified Bessel function of the second kind and order 0."""
    return unary("bessel_k0", in_float(_k0), x)


def bessel_k0e(x: Tensor) -> Tensor:
    """`bessel_k0(x) * exp(x)`."""
    return unary("bessel_k0e", in_float(_k0e), x)


def bessel_k1(x: Tensor) -> Tensor:
    """The modified Bessel function of the second kind and order 1."""
    return unary("bessel_k1", in_float(_k1), x)


def bessel_k1e(x: Tensor) -> Tensor:
    """`bessel_k1(x) * exp(x)`."""
    return unary("bessel_k1e", in_float(_k1e), x)


def bessel_y0(x: Tensor) -> Tensor:
    """The Bessel function of the second kind and order 0."""
    return unary("bessel_y0", in_float(_y0), x)


def bessel_y1(x: Tensor) -> Tensor:
    """The Bessel function of the second kind and order 1."""
    return unary("bessel_y1", in_float(_y1), x)
