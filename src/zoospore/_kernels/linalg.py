"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import checks
from zoospore._core.holder import unwrap, unwrap_optional, wrap

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """`input @ other`, with NumPy's rules for vectors and batches. The dtypes must agree."""
    x, y = unwrap("matmul", input), unwrap("matmul", other, "other")
    checks.same_dtype("matmul", x, y)
    if not x.ndim or not y.ndim or x.shape[-1] != y.shape[-min(y.ndim, 2)]:
        raise RuntimeError(f"For 'matmul', the inner sizes of {tuple(x.shape)} and {tuple(y.shape)} differ.")
    if x.shape[:-2] != y.shape[:-2]:
        checks.broadcast("matmul", x.shape[:-2], y.shape[:-2])
    return wrap(torch.matmul(x, y))


def dense(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`."""
    x, w, b = (
        unwrap("dense", input),
        unwrap("dense", weight, "weight"),
        unwrap_optional("dense", bias, "bias"),
    )
    checks.same_dtype("dense", x, w, b)
    if not x.ndim or w.ndim not in (1, 2) or x.shape[-1] != w.shape[-1]:
        raise ValueError(
            f"For 'dense', input shape {tuple(x.shape)} does not suit weight shape {tuple(w.shape)}."
        )
    return wrap(functional.linear(x, w, b))


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Sums of products in Einstein's notation."""
    payloads = [unwrap("einsum", operand, "operands") for operand in operands]
    checks.same_dtype("einsum", *payloads)
    try:
        return wrap(torch.einsum(equation, *payloads))
    except RuntimeError as error:
        raise ValueError(f"For 'einsum', {str(error).removeprefix('einsum(): ')}.") from None
