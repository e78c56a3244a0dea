"""The base of everything that holds a torch tensor, so that kernels can take and make Tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from zoospore._core.dtypes import FROM_TORCH, Type

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


class Holder:
    """Holds a torch tensor, its *payload*. Traces and overlays intercept `_data`: see `overlay`."""

    __slots__ = ("__dict__", "__weakref__", "_data")

    _data: torch.Tensor
    #: The same as `_data` while no overlay is open, and quicker for a Parameter.
    _stored: torch.Tensor
    #: Whether the class's `_data` always looks through overlays.
    _looks_through = False

    #: True for a Parameter: model state, whose writes the tape does not differentiate.
    _is_state = False


#: The storage behind `_data`, which a trace does not intercept.
PAYLOAD_SLOT: Any = vars(Holder)["_data"]
Holder._stored = PAYLOAD_SLOT


class WeakScalar(Holder):
    """A Python number known only at run time. It promotes as a number does, not as a 0-d tensor."""

    #: bool, int or float.
    kind: type
    #: Whether it is an argument that `mutable` has marked.
    is_mutable = False


_new: Any = object.__new__
_tensor_class: type = Holder


def register_tensor_class(cls: type) -> None:
    global _tensor_class
    _tensor_class = cls


def wrap(payload: torch.Tensor) -> Tensor:
    """A Tensor around `payload`, with no copy and no checks."""
    tensor: Tensor = _new(_tensor_class)
    tensor._data = payload
    return tensor


def blank() -> Tensor:
    """A Tensor that has yet to get its payload."""
    tensor: Tensor = _new(_tensor_class)
    return tensor


def unwrap(operator: str, value: object, argument: str = "input") -> torch.Tensor:
    """The payload of an argument that has to be a Tensor."""
    if isinstance(value, Holder):
        return value._data
    raise TypeError(f"For '{operator}', '{argument}' must be a Tensor, but got {type(value).__name__}.")


def dtype_of(operator: str, value: object) -> Type:
    return FROM_TORCH[unwrap(operator, value).dtype]


def unwrap_optional(operator: str, value: object, argument: str) -> torch.Tensor | None:
    return None if value is None else unwrap(operator, value, argument)
