"""From Python and NumPy data to payloads, and back."""

from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from zoospore._core import devices, staging
from zoospore._core.dtypes import FROM_NUMPY, FROM_TORCH
from zoospore._core.holder import Holder, WeakScalar
from zoospore._core.shapes import are_equal
from zoospore._core.torch_private import without_dispatch_modes

#: What a Tensor can be made of.
Data: TypeAlias = Holder | ArrayLike
MAX_RANK = 32
#: The types of the sizes and numbers that vary in a trace. `isinstance` takes them for ints and floats too.
SYMBOLIC = (torch.SymInt, torch.SymFloat)
#: The dtype of a tensor made from a Python number.
OF_PYTHON = {bool: torch.bool, int: torch.int64, float: torch.float32, complex: torch.complex128}
_OF_LIST = {"b": torch.bool, "i": torch.int64, "f": torch.float32, "c": torch.complex128}
#: torch cannot hand these floats to NumPy, so they travel as integers of their size.
_BITS_OF = {torch.bfloat16: torch.int16, torch.float8_e4m3fn: torch.int8, torch.float8_e5m2: torch.int8}


class IntegerTooLarge(OverflowError, RuntimeError, TypeError):
    """No dtype has room for a Python int. MindSpore raises the second or the third, by operator."""


def share(array: NDArray[Any]) -> torch.Tensor:
    """A CPU payload over the array's own memory."""
    try:
        dtype = FROM_NUMPY[array.dtype]
    except KeyError:
        raise TypeError(
            f"A Tensor holds numbers or bools, but got data of NumPy dtype '{array.dtype}'."
        ) from None
    if dtype._torch in _BITS_OF:
        return torch.from_numpy(array.view(FROM_TORCH[_BITS_OF[dtype._torch]]._numpy)).view(dtype._torch)
    return torch.from_numpy(array.view(dtype._numpy))


def to_numpy(payload: torch.Tensor, use: str = "a tensor is converted to NumPy") -> NDArray[Any]:
    """The values as an array, which shares the memory of a real CPU payload."""
    if staging.state.tracer is not None:
        known = staging.concrete(payload, use)
        with without_dispatch_modes():
            array = _as_array(known)
        array.flags.writeable = False
        return array
    return _as_array(payload)


def _as_array(payload: torch.Tensor) -> NDArray[Any]:
    if payload.dtype in _BITS_OF:
        bits = payload.detach().view(_BITS_OF[payload.dtype]).numpy(force=True)
        return np.asarray(bits.view(FROM_TORCH[payload.dtype]._numpy))
    return payload.numpy(
        force=not payload.is_cpu or payload.requires_grad or payload.is_conj() or payload.is_neg()
    )


def holds_tensors(items: Any, depth: int = 0) -> bool:
    if depth > MAX_RANK:
        raise ValueError(f"A Tensor has at most {MAX_RANK} dimensions, but the list is nested deeper.")
    kinds = set(map(type, items))
    if any(issubclass(kind, (Holder, *SYMBOLIC)) for kind in kinds):
        return True
    return any(issubclass(kind, list | tuple) for kind in kinds) and any(
        holds_tensors(item, depth + 1) for item in items if isinstance(item, list | tuple)
    )


def _from_list(items: Any, dtype: torch.dtype | None) -> torch.Tensor:
    ragged = TypeError("A Tensor cannot be made from a list whose rows differ in length.")
    if holds_tensors(items):
        rows = [to_payload(item, dtype) for item in items]
        if not are_equal([row.shape for row in rows]):
            raise ragged
        return torch.stack(rows)
    try:
        array = np.array(items)
    except ValueError:
        raise ragged from None
    payload = share(array)
    return payload.to(devices.current(), dtype or _OF_LIST.get(array.dtype.kind, payload.dtype))


def _is_copied_by_cast(array: NDArray[np.generic], dtype: torch.dtype) -> bool:
    """Whether torch can read the array where it lies, for a cast that makes the one copy needed."""
    is_plain = type(array) is np.ndarray and array.flags.carray and min(array.strides, default=0) > 0
    known = FROM_NUMPY.get(array.dtype) if is_plain and array.dtype.isnative else None
    return known is not None and known._torch is not dtype and staging.state.tracer is None


def to_payload(data: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
    """Copies Python or NumPy data to the current device. A Tensor of the right dtype is shared."""
    if isinstance(data, WeakScalar):
        return data._data.to(dtype or OF_PYTHON[data.kind], copy=True)
    if isinstance(data, Holder):
        payload = data._data
        return payload if dtype is None or dtype is payload.dtype else payload.to(dtype=dtype)
    if isinstance(data, np.ndarray | np.generic):
        if dtype is not None and isinstance(data, np.ndarray) and _is_copied_by_cast(data, dtype):
            return share(data).to(devices.current(), dtype)
        payload = share(np.array(data, data.dtype.newbyteorder("="), order="C"))
        return payload.to(devices.current(), dtype or payload.dtype)
    if isinstance(data, list | tuple | range):
        return _from_list(data, dtype)
    if isinstance(data, int | float | complex):
        return _from_number(data, dtype)
    raise TypeError(
        f"A Tensor is made from a number, list, tuple, NumPy array or Tensor, but got {type(data).__name__}."
    )


def _from_number(number: complex, dtype: torch.dtype | None) -> torch.Tensor:
    if isinstance(number, SYMBOLIC):
        wide, usual = (
            (torch.int64, torch.int64) if isinstance(number, int) else (torch.float64, torch.float32)
        )
        return torch.full((), number, dtype=wide, device=devices.current()).to(dtype or usual)
    # Through NumPy's widest type, so that a narrower dtype wraps or overflows as it does for an array.
    array = np.array(number)
    if array.dtype.hasobject:
        raise IntegerTooLarge(f"A Tensor holds integers of up to 64 bits, but got {number}.")
    return share(array).to(devices.current(), dtype or _OF_LIST.get(array.dtype.kind, torch.uint64))
