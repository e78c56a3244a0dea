"""The two patterns that element-wise operators follow."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import torch

from zoospore._core import checks, promotion
from zoospore._core.holder import Holder, unwrap, wrap

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor

Number: TypeAlias = bool | int | float
Operand: TypeAlias = Union["Tensor", Number]
Kernel: TypeAlias = Callable[..., torch.Tensor]

# These give the same bits for signed and unsigned operands.
_SIGN_BLIND = frozenset(["add", "sub", "mul", "pow", "equal", "not_equal"])


def unary(operator: str, kernel: Kernel, input: object) -> Tensor:
    payload = unwrap(operator, input)
    try:
        return wrap(kernel(payload))
    except RuntimeError as error:
        raise checks.explained(operator, error, [payload]) from None


def binary(operator: str, kernel: Kernel, left: Any, right: Any, *, takes_number: bool = True) -> Tensor:
    """Promotes and broadcasts two operands. `takes_number`: the kernel's right one may be a number."""
    x = left._data if type(left) is type(right) and isinstance(left, Holder) else None
    if x is None or x.dtype is not (y := right._data).dtype or not x.ndim:
        x, y = (promotion.operands if takes_number else promotion.tensor_operands)(operator, left, right)
    try:
        return wrap(kernel(x, y))
    except RuntimeError as error:
        checks.broadcast(operator, x.shape, getattr(y, "shape", ()))
        if x.dtype not in promotion.WIDE_UNSIGNED or (
            x.dtype is torch.uint64 and operator not in _SIGN_BLIND
        ):
            raise checks.explained(operator, error, [x]) from None
    # torch has almost no arithmetic for the wide unsigned types.
    result = kernel(x.to(torch.int64), y.to(torch.int64) if isinstance(y, torch.Tensor) else y)
    return wrap(result.to(x.dtype) if result.dtype is torch.int64 else result)
