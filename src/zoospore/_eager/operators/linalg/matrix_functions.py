"""Determinants, powers, exponentials and logarithms of square matrices."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from zoospore._core import checks, library
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import wrap
from zoospore._eager.operators.linalg import products
from zoospore._eager.operators.linalg.factorizations import adjoint, inverted, narrowed, square

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def det(input: Tensor) -> Tensor:
    """The determinant of each matrix."""
    return narrowed(torch.linalg.det(square("det", input)), input)


def slogdet(input: Tensor) -> tuple[Tensor, Tensor]:
    """The sign of each determinant and the logarithm of its size, both in the input's dtype."""
    sign, logarithm = torch.linalg.slogdet(square("slogdet", input))
    return narrowed(sign, input), narrowed(logarithm.to(sign.dtype), input)


def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant: NaN where a real one is negative."""
    return narrowed(torch.logdet(square("logdet", input)), input)


def matrix_power(input: Tensor, n: int) -> Tensor:
    """Each matrix multiplied by itself `n` times; its inverse for a negative `n`."""
    x, exponent = square("matrix_power", input), checks.integer("matrix_power", "n", n)
    if exponent < 0:
        x, exponent = inverted("matrix_power", x), -exponent
    elif is_integral(input._data.dtype):
        return wrap(products.product("matrix_power", lambda x: x.matrix_power(exponent), input._data))
    return narrowed(x.matrix_power(exponent), input)


def matrix_exp(input: Tensor) -> Tensor:
    """The exponential series of each matrix."""
    return narrowed(torch.linalg.matrix_exp(square("matrix_exp", input).contiguous()), input)


@library.define("matrix_logarithm(Tensor x) -> Tensor")
def _logarithm(x: torch.Tensor) -> torch.Tensor:
    from scipy.linalg import logm

    array = x.numpy(force=True)
    result = np.full(array.shape, np.nan, array.dtype)
    with warnings.catch_warnings(action="ignore"):
        for index in np.ndindex(array.shape[:-2]):
            if np.isfinite(array[index]).all() and array[index].any():
                result[index] = logm(array[index].astype(np.complex128))
    return torch.from_numpy(result).to(x.device)


def _logarithm_backward(
    saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    # The derivative of any matrix function f at A in the direction E is a corner of f([[A, E], [0, A]]).
    a, size = adjoint(saved[0]), saved[0].shape[-1]
    block = torch.cat([torch.cat([a, cotangents[0]], -1), torch.cat([torch.zeros_like(a), a], -1)], -2)
    return [_logarithm(block)[..., :size, size:]]


def matrix_logarithm(x: Tensor) -> Tensor:
    """The principal logarithm of each matrix, which is complex."""
    a = square("MatrixLogarithm", x, "x")
    a = a.to(a.dtype.to_complex())
    return wrap(with_gradient([_logarithm(a.detach())], [a], _logarithm_backward)[0])
