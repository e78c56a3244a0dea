"""Methods that change the dtype or the device."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any, overload

import torch

from zoospore._core import devices, dtypes
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import Holder, dtype_of, wrap
from zoospore._eager.operators.shape import creation
from zoospore._eager.tensor.methods import resolve

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


@overload
def to(self: Tensor, dtype: Type | None = None, non_blocking: bool = False, copy: bool = False) -> Tensor: ...
@overload
def to(
    self: Tensor,
    device: str | None = None,
    dtype: Type | None = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor: ...
@overload
def to(self: Tensor, other: Tensor, non_blocking: bool = False, copy: bool = False) -> Tensor: ...
def to(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """This Tensor in another dtype, on another device, or like another Tensor.

    Call it as `x.to(dtype)`, `x.to(device, dtype)` or `x.to(other)`.

    Args:
        dtype: the new element type; by default the present one.
        device: 'CPU' or 'GPU'; by default the present one.
        other: a Tensor whose dtype and device to take.
        non_blocking: whether a copy between devices may return before it is complete.
        copy: whether to copy even if nothing changes. Otherwise the memory is then shared.

    Returns:
        A Tensor of the same shape.

    Examples:
        >>> x = Tensor([1, 2])
        >>> print(x.to(ms.float32), x.to(Tensor(True)), x.to("CPU").device)
        [1. 2.] [ True  True] CPU
    """
    x = self._data

    def moved(
        device: Any = None, dtype: Any = None, non_blocking: bool = False, copy: bool = False
    ) -> Tensor:
        if isinstance(device, str):
            device = devices.named(device)
        return wrap(torch.Tensor.to(x, device or x.device, torch_dtype(dtype, x.dtype), non_blocking, copy))

    def like(other: Tensor, non_blocking: bool = False, copy: bool = False) -> Tensor:
        return moved(other._data.device, other.dtype, non_blocking, copy)

    if args and isinstance(args[0], Type):
        args = (None, *args)
    return resolve("to", args, kwargs, like if args and isinstance(args[0], Holder) else moved, like)


def type_as(input: Holder, other: Tensor) -> Tensor:
    """`input` in the dtype of `other`."""
    return creation.cast(input, dtype_of("type_as", other))


class ConversionMethods(Holder):
    __slots__ = ()

    def astype(self: Any, dtype: Any, copy: builtins.bool = True) -> Tensor:
        """This Tensor in another dtype. Floats become integers by truncation towards zero.

        Args:
            dtype: a dtype, its name or a NumPy type. Python's `float` means float64.
            copy: has no effect. As in MindSpore, a Tensor that already has the dtype is never copied.

        Returns:
            A Tensor of the same shape.

        Examples:
            >>> x = Tensor([1.9, -1.9])
            >>> print(x.astype(ms.int32), x.astype("float16").dtype)
            [ 1 -1] Float16
        """
        # As in MindSpore, it follows a program's own `to`. Ours is only slower.
        return creation.cast(self, dtype) if type(self).to is to else self.to(dtypes.as_dtype(dtype))

    def float(self: Any) -> Tensor:
        """This tensor as float32."""
        return creation.cast(self, dtypes.float32)

    def half(self: Any) -> Tensor:
        """This tensor as float16."""
        return creation.cast(self, dtypes.float16)

    def int(self: Any) -> Tensor:
        """This tensor as int32."""
        return creation.cast(self, dtypes.int32)

    def long(self: Any) -> Tensor:
        """This tensor as int64."""
        return creation.cast(self, dtypes.int64)

    def bool(self: Any) -> Tensor:
        """This tensor as bool."""
        return creation.cast(self, dtypes.bool_)

    def double(self: Any) -> Tensor:
        """This tensor as float64."""
        return creation.cast(self, dtypes.float64)

    def bfloat16(self: Any) -> Tensor:
        """This tensor as bfloat16."""
        return creation.cast(self, dtypes.bfloat16)

    def short(self: Any) -> Tensor:
        """This tensor as int16."""
        return creation.cast(self, dtypes.int16)

    def byte(self: Any) -> Tensor:
        """This tensor as uint8."""
        return creation.cast(self, dtypes.uint8)

    def type(self: Any, dtype: Type | None = None) -> Any:
        """This tensor in another dtype; without one, the name of its own."""
        return str(self.dtype) if dtype is None else creation.cast(self, dtype)

    def type_as(self, other: Tensor) -> Tensor:
        """This tensor in the dtype of `other`."""
        return type_as(self, other)

    to = to
