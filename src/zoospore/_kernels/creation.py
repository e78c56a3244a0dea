"""New tensors on the current device, and casts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from zoospore._core import checks, devices, promotion, staging
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import Holder, WeakScalar, unwrap, wrap
from zoospore._kernels.elementwise import Operand

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def _filled(operator: str, size: Any, value: Operand, dtype: torch.dtype) -> Tensor:
    shape = checks.integers(operator, "shape", size, 0)
    fill = to_payload(value, dtype)
    checks.fits(operator, fill.shape, shape)
    return wrap(fill.expand(shape).clone(memory_format=torch.contiguous_format))


def zeros(size: Any, dtype: Type | None = None) -> Tensor:
    """Zeros, float32 by default."""
    return _filled("zeros", size, 0, torch_dtype(dtype, torch.float32))


def ones(shape: Any, dtype: Type | None = None) -> Tensor:
    """Ones, float32 by default."""
    return _filled("ones", shape, 1, torch_dtype(dtype, torch.float32))


def full(size: Any, fill_value: Operand, *, dtype: Type | None = None) -> Tensor:
    """One value everywhere. As in MindSpore the default dtype is int64, whatever the value."""
    return _filled("full", size, fill_value, torch_dtype(dtype, torch.int64))


def full_like(input: Tensor, fill_value: Operand, *, dtype: Type | None = None) -> Tensor:
    """One value everywhere, in the shape and by default the dtype of `input`."""
    x = unwrap("full_like", input)
    return _filled("full_like", x.shape, fill_value, torch_dtype(dtype, x.dtype))


def zeros_like(input: Tensor, *, dtype: Type | None = None) -> Tensor:
    """Zeros in the shape and by default the dtype of `input`."""
    return full_like(input, 0, dtype=dtype)


def ones_like(input: Tensor, *, dtype: Type | None = None) -> Tensor:
    """Ones in the shape and by default the dtype of `input`."""
    return full_like(input, 1, dtype=dtype)


def _known(operator: str, value: Any) -> Any:
    if isinstance(value, Holder):
        return staging.concrete(value._data, f"the size of '{operator}' depends on a tensor").item()
    return value.item() if isinstance(value, np.generic) else value


def arange(
    start: Operand = 0, end: Operand | None = None, step: Operand = 1, *, dtype: Type | None = None
) -> Tensor:
    """Evenly spaced values in `[start, end)`: int64, or float32 if any argument is a float."""
    bounds = [_known("arange", v) for v in ((0, start, step) if end is None else (start, end, step))]
    if bounds[2] == 0:
        raise ValueError("For 'arange', 'step' must not be zero.")
    if (bounds[1] - bounds[0]) * bounds[2] < 0:
        bounds[1] = bounds[0]
    whole = all(isinstance(bound, int) for bound in bounds)
    values = torch.arange(*bounds, dtype=torch.int64 if whole else torch.float64, device=devices.current())
    return wrap(values.to(torch_dtype(dtype, torch.int64 if whole else torch.float32)))


def linspace(start: Operand, end: Operand, steps: int) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
    first, last = map(promotion.as_float, promotion.tensor_operands("linspace", start, end))
    count = checks.integer("linspace", "steps", steps, 1)
    if not isinstance(start, Holder) and not isinstance(end, Holder):
        return wrap(torch.linspace(start, end, count, dtype=first.dtype, device=first.device))
    return wrap(torch.lerp(first, last, torch.linspace(0, 1, count, dtype=first.dtype, device=first.device)))


def eye(n: int, m: int | None = None, dtype: Type | None = None) -> Tensor:
    """Ones on the diagonal, float32 by default."""
    rows, columns = checks.integers("eye", "n", (n, n if m is None else m), 0)
    return wrap(torch.eye(rows, columns, device=devices.current()).to(torch_dtype(dtype, torch.float32)))


def cast(input: Any, dtype: Type) -> Tensor:
    """A Tensor or number in another dtype. A Tensor that already has it is shared, not copied."""
    return wrap(to_payload(input, torch_dtype(dtype)))


def clone(input: Tensor) -> Tensor:
    """A copy with memory of its own; gradients flow through it."""
    return wrap(unwrap("clone", input).clone())


def stop_gradient(value: Any) -> Any:
    """The same values, through which no gradient flows. Sequences are handled item by item."""
    if isinstance(value, tuple | list):
        return type(value)(map(stop_gradient, value))
    plain = not isinstance(value, Holder) or isinstance(value, WeakScalar)
    return value if plain else wrap(staging.detach(value._data))
