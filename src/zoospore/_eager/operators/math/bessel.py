"""Bessel functions of orders 0 and 1. Their derivatives are made of one another."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import special

from zoospore._eager.operators.math.derivatives import differentiable
from zoospore._eager.operators.math.elementwise import Kernel, in_float, unary

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _j1_derivative(x: torch.Tensor) -> torch.Tensor:
    return torch.where(x == 0, 0.5, _j0(x) - _j1(x) / x.masked_fill(x == 0, 1))


def _with_derivative(name: str, kernel: Kernel, derivative: Kernel) -> Kernel:
    return differentiable(f"bessel_{name}(Tensor x) -> Tensor", kernel, lambda x: [derivative(x)])


_j0: Kernel = _with_derivative("j0", special.bessel_j0, lambda x: -_j1(x))
_j1: Kernel = _with_derivative("j1", special.bessel_j1, _j1_derivative)
_y0: Kernel = _with_derivative("y0", special.bessel_y0, lambda x: -_y1(x))
_y1: Kernel = _with_derivative("y1", special.bessel_y1, lambda x: _y0(x) - _y1(x) / x)
_k0: Kernel = _with_derivative("k0", special.modified_bessel_k0, lambda x: -_k1(x))
_k1: Kernel = _with_derivative("k1", special.modified_bessel_k1, lambda x: -_k0(x) - _k1(x) / x)
_k0e: Kernel = _with_derivative("k0e", special.scaled_modified_bessel_k0, lambda x: _k0e(x) - _k1e(x))
_k1e: Kernel = _with_derivative(
    "k1e", special.scaled_modified_bessel_k1, lambda x: _k1e(x) * (1 - 1 / x) - _k0e(x)
)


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
