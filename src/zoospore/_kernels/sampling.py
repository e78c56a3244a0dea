"""Random samples. A seed argument selects a stream of its own, which set_seed restarts too."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, random
from zoospore._core.dtypes import FROM_TORCH, Type, is_integral, torch_dtype
from zoospore._core.holder import unwrap, wrap

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def _floats(operator: str, kind: str, size: Any, dtype: torch.dtype, seed: int | None) -> Tensor:
    if not dtype.is_floating_point:
        raise ValueError(f"For '{operator}', 'dtype' must be a float type, but got {FROM_TORCH[dtype]}.")
    return wrap(random.stream(seed).draw(kind, checks.integers(operator, "size", size, 0), dtype))


def rand(*size: Any, dtype: Type | None = None, seed: int | None = None) -> Tensor:
    """Uniform in [0, 1)."""
    return _floats("rand", "uniform", checks.spread(size), torch_dtype(dtype, torch.float32), seed)


def randn(*size: Any, dtype: Type | None = None, seed: int | None = None) -> Tensor:
    """Standard normal."""
    return _floats("randn", "normal", checks.spread(size), torch_dtype(dtype, torch.float32), seed)


def standard_normal(shape: Any, seed: int | None = None) -> Tensor:
    """Standard normal, in float32."""
    return randn(shape, seed=seed)


def rand_like(input: Tensor, seed: int | None = None, *, dtype: Type | None = None) -> Tensor:
    """Uniform in [0, 1), in the shape and by default the dtype of `input`."""
    x = unwrap("rand_like", input)
    return _floats("rand_like", "uniform", x.shape, torch_dtype(dtype, x.dtype), seed)


def randn_like(input: Tensor, seed: int | None = None, *, dtype: Type | None = None) -> Tensor:
    """Standard normal, in the shape and by default the dtype of `input`."""
    x = unwrap("randn_like", input)
    return _floats("randn_like", "normal", x.shape, torch_dtype(dtype, x.dtype), seed)


def randint(low: int, high: int, size: Any, seed: int | None = None, *, dtype: Type | None = None) -> Tensor:
    """Uniform integers in `[low, high)`, int64 by default."""
    bounds, result = checks.integers("randint", "low and high", (low, high)), torch_dtype(dtype, torch.int64)
    if bounds[0] >= bounds[1] or not is_integral(result):
        raise ValueError(
            f"For 'randint', expected low < high and an integer dtype, but got {bounds} and {dtype}."
        )
    shape = checks.integers("randint", "size", size, 0)
    return wrap(random.stream(seed).draw("integers", shape, torch.int64, bounds).to(result))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, seed: int | None = None) -> Tensor:
    """Zeroes each element with probability `p` and scales the rest by `1 / (1 - p)`."""
    x, dropped = unwrap("dropout", input), checks.number_in("dropout", "p", p, 0, 1)
    if not training or dropped == 0:
        return input
    kept = random.stream(seed).draw("uniform", x.shape, torch.float32) >= dropped
    scale = 1 / (1 - dropped) if dropped < 1 else 0
    return wrap(checks.floating("dropout", x) * kept.to(x.dtype) * scale)
