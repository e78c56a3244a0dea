"""MindSpore's rules for the dtype in which two operands are combined.

They are torch's table, except that a 0-d tensor counts like any other tensor.
"""

from typing import Any

import numpy as np
import torch

from zoospore._core import staging
from zoospore._core.conversion import OF_PYTHON, SYMBOLIC, to_payload
from zoospore._core.dtypes import FROM_TORCH, is_integral
from zoospore._core.holder import Holder, WeakScalar

WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
HALVES = frozenset([torch.float16, torch.bfloat16])
_Kind = torch.dtype | type


def _of_tensors(operator: str, left: torch.dtype, right: torch.dtype) -> torch.dtype:
    if left is right or right is torch.bool:
        return left
    if left is torch.bool:
        return right
    if left in WIDE_UNSIGNED or right in WIDE_UNSIGNED:
        raise TypeError(
            f"For '{operator}', {FROM_TORCH[left]} cannot be combined with {FROM_TORCH[right]}. "
            "Convert one with astype()."
        )
    return torch.promote_types(left, right)


def _with_number(operator: str, dtype: torch.dtype, number: type) -> torch.dtype:
    if number is bool or (number is not complex and not is_integral(dtype)) or dtype.is_complex:
        return dtype
    if number is complex or dtype in WIDE_UNSIGNED:
        raise TypeError(
            f"For '{operator}', {FROM_TORCH[dtype]} cannot be combined with a Python {number.__name__}. "
            "Make the number a Tensor."
        )
    return OF_PYTHON[number] if number is float or dtype is torch.bool else dtype


def _classify(operator: str, value: Any) -> tuple[Any, _Kind]:
    """The operand as a payload or a number, with its dtype or, if it is weakly typed, its Python type."""
    if isinstance(value, Holder):
        payload = value._data
        return payload, value.kind if isinstance(value, WeakScalar) else payload.dtype
    if isinstance(value, np.generic):
        value = value.item()
    kind: Any
    for kind in (bool, int, float, complex):
        if isinstance(value, kind):
            return value if isinstance(value, SYMBOLIC) else kind(value), kind
    if isinstance(value, list | tuple):
        payload = to_payload(value)
        return payload, FROM_TORCH[payload.dtype]._python
    raise TypeError(
        f"For '{operator}', an operand must be a Tensor or a number, but got {type(value).__name__}."
    )


def common_dtype(operator: str, left: _Kind, right: _Kind) -> torch.dtype:
    if isinstance(left, torch.dtype):
        if isinstance(right, torch.dtype):
            return _of_tensors(operator, left, right)
        return _with_number(operator, left, right)
    if isinstance(right, torch.dtype):
        return _with_number(operator, right, left)
    return torch.promote_types(OF_PYTHON[left], OF_PYTHON[right])


def operands(operator: str, left: Any, right: Any) -> tuple[torch.Tensor, Any]:
    """Both operands in their common dtype. The right one may stay a Python number."""
    x, x_kind = _classify(operator, left)
    y, y_kind = _classify(operator, right)
    dtype = common_dtype(operator, x_kind, y_kind)
    if isinstance(y, torch.Tensor):
        y = y if y.dtype is dtype else y.to(dtype=dtype)
    elif y_kind is bool and dtype is not torch.bool:
        y = int(y)
    if not isinstance(x, torch.Tensor):
        return to_payload(x, dtype), y
    return x if x.dtype is dtype else x.to(dtype=dtype), y


def tensor_operands(operator: str, left: Any, right: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """Both operands as payloads of their common dtype."""
    x, y = operands(operator, left, right)
    return x, y if isinstance(y, torch.Tensor) else to_payload(y, x.dtype)


def as_float(payload: torch.Tensor) -> torch.Tensor:
    """Integers and bools as float32; anything else unchanged."""
    return payload.to(torch.float32) if is_integral(payload.dtype) else payload


def widened(payload: torch.Tensor) -> torch.Tensor:
    """Integers, bools and 16-bit floats as float32: for sums, and for kernels that lack those dtypes."""
    return payload.to(torch.float32) if payload.dtype.itemsize < 4 else as_float(payload)


def _unless_differentiated(payload: torch.Tensor, *others: torch.Tensor | None) -> torch.Tensor | None:
    return None if any(x is not None and x.requires_grad for x in (payload, *others)) else payload


@staging.with_eager_form(_unless_differentiated)
def widened_for_gradient(payload: torch.Tensor, *others: torch.Tensor | None) -> torch.Tensor:
    """For a kernel of these operands that sums in 16 bits only in its gradient: widened if it may get one.

    A graph always may, since it can be differentiated after it was traced.
    """
    return widened(payload)


def is_half_on_cpu(payload: torch.Tensor) -> bool:
    """Whether to widen it for a kernel that sums in float32 on a GPU, but in 16 bits on a CPU."""
    return payload.dtype in HALVES and payload.is_cpu
