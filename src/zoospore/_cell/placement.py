"""Moves a Cell's Parameters and buffers to another device or dtype."""

from typing import Self, overload

import torch

from zoospore._cell.state import CellState
from zoospore._core import devices, staging
from zoospore._core.dtypes import Type, is_integral, torch_dtype
from zoospore._eager.tensor.tensor import Tensor


class CellPlacement(CellState):
    def _own_tensors(self, recurse: bool = True) -> list[Tensor]:
        staging.eager_only("a Cell's Parameters are moved")
        return [*self.get_parameters(recurse), *self.buffers(recurse)]

    @overload
    def to(self, device: Type | Tensor, non_blocking: bool = False, /) -> Self: ...
    @overload
    def to(
        self,
        device: str | None = None,
        dtype: Type | None = None,
        tensor: Tensor | bool | None = None,
        non_blocking: bool = False,
    ) -> Self: ...
    def to(
        self,
        device: str | Type | Tensor | None = None,
        dtype: Type | bool | None = None,
        tensor: Tensor | bool | None = None,
        non_blocking: bool = False,
    ) -> Self:
        """Moves all Parameters and buffers in place, and casts those that hold floats.

        It takes a device and a dtype, a dtype alone, or a Tensor whose device and dtype to take.
        """
        given = device, dtype, tensor
        non_blocking = non_blocking or any(each is True for each in given[1:])
        place, kind = devices.named(device) if isinstance(device, str) else None, None
        for each in given:
            if isinstance(each, Tensor):
                place, kind = each._data.device, each._data.dtype
            elif isinstance(each, Type):
                kind = torch_dtype(each)
        if not isinstance(device, str | Type | Tensor | None) or not isinstance(dtype, Type | bool | None):
            raise TypeError(
                f"For 'to', expected a device, a dtype or a Tensor, but got {device!r} and {dtype!r}."
            )
        if kind is not None and is_integral(kind):
            raise TypeError("For 'to', the dtype of a Cell must be a float or a complex one.")
        tensors = self._own_tensors()
        if place is not None and place.type != "meta" and any(each.is_meta for each in tensors):
            raise RuntimeError(
                "For 'to', a tensor on the device 'meta' has no values to move. Use 'to_empty'."
            )
        for each in tensors:
            x = each._data
            each._data = x.to(place or x.device, x.dtype if is_integral(x.dtype) else kind, non_blocking)
        return self

    def to_empty(self, *, device: str | None = None, recurse: bool = True) -> Self:
        """Gives each Parameter and buffer new memory, which holds zeros. The old values are not read."""
        place = devices.current() if device is None else devices.named(device)
        for each in self._own_tensors(recurse):
            each._data = torch.zeros_like(each._data, device=place)
        return self
