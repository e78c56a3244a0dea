"""Methods that reach a tensor's memory: its address, its storage, and sharing it with other libraries."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from zoospore._core import checks, devices, staging, tape
from zoospore._core.conversion import Data, to_numpy, to_payload
from zoospore._core.dtypes import Type, as_dtype, torch_dtype
from zoospore._core.files import atomic_write
from zoospore._core.holder import Holder, unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

UntypedStorage = torch.UntypedStorage


def _real(tensor: Holder, use: str) -> torch.Tensor:
    staging.eager_only(f"{use} needs the memory of a tensor")
    return unwrap(use, tensor, "tensor").detach()


def to_dlpack(tensor: Tensor) -> object:
    """A DLPack capsule over the tensor's memory."""
    return _real(tensor, "to_dlpack").__dlpack__()


def from_dlpack(dlpack: object) -> Tensor:
    """A Tensor over the memory of a DLPack capsule, or of any array that offers one."""
    staging.eager_only("from_dlpack shares memory with another library")
    return wrap(torch.utils.dlpack.from_dlpack(dlpack))


def frombuffer(
    buffer: bytes | bytearray | memoryview, dtype: Type, count: int = -1, offset: int = 0
) -> Tensor:
    """A vector over the memory of a buffer from byte `offset` on, or over a copy if that is read-only."""
    staging.eager_only("frombuffer shares memory with another object")
    view = memoryview(buffer).cast("B")
    memory, kind = bytearray(view) if view.readonly else view, torch_dtype(dtype)
    count, offset = (
        checks.integer("frombuffer", "count", count, -1),
        checks.integer("frombuffer", "offset", offset, 0),
    )
    try:
        return wrap(torch.frombuffer(memory, dtype=kind, count=count, offset=offset))
    except ValueError as error:
        raise checks.OperandError(f"For 'frombuffer', {error}.") from None


def swap_tensors(t1: Tensor, t2: Tensor) -> None:
    """Exchanges the memory, the class and the attributes of two Tensors. Each object stays the same one."""
    staging.eager_only("two Tensors are swapped")
    first, second = unwrap("swap_tensors", t1, "t1"), unwrap("swap_tensors", t2, "t2")
    t1.__class__, t2.__class__, t1.__dict__, t2.__dict__ = (
        t2.__class__,
        t1.__class__,
        t2.__dict__,
        t1.__dict__,
    )
    t1._data, t2._data = second, first


class MemoryMethods(Holder):
    __slots__ = ()

    to_dlpack = to_dlpack
    from_dlpack = staticmethod(from_dlpack)

    def __dlpack__(self, **options: Any) -> object:
        return _real(self, "DLPack").__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _real(self, "DLPack").__dlpack_device__()

    def data_ptr(self) -> int:
        """The address of the first element."""
        return _real(self, "data_ptr").data_ptr()

    def _data_ptr(self) -> int:
        """Callers copy `nbytes` to or from here, so a strided view first gets memory of its own."""
        if not _real(self, "_data_ptr").is_contiguous():
            self._data = self._data.contiguous()
        return self._data.data_ptr()

    def data_sync(self, need_wait: bool = True) -> None:
        """Waits until the values have been computed."""
        if (payload := _real(self, "data_sync")).is_cuda and need_wait:
            torch.cuda.synchronize(payload.device)

    def get_bytes(self) -> bytes:
        """The elements in row-major order."""
        return to_numpy(_real(self, "get_bytes")).tobytes()

    @staticmethod
    def convert_bytes_to_tensor(data: bytes, shape: Sequence[int], dtype: Type) -> Tensor:
        """The inverse of `get_bytes`."""
        sizes, kind = checks.integers("convert_bytes_to_tensor", "shape", shape, 0), as_dtype(dtype)
        if len(data) != (wanted := math.prod(sizes) * kind._torch.itemsize):
            raise ValueError(f"For 'convert_bytes_to_tensor', expected {wanted} bytes, but got {len(data)}.")
        return wrap(to_payload(np.frombuffer(data, kind._numpy).reshape(sizes)))

    def _offload(self) -> None:
        """Moves this tensor itself to the host."""
        self._data = _real(self, "_offload").cpu()

    def _load(self) -> None:
        """Moves this tensor itself to the current device."""
        self._data = _real(self, "_load").to(devices.current())

    def storage_offset(self) -> int:
        """How many elements of the storage come before this tensor's first."""
        return int(_real(self, "storage_offset").storage_offset())

    def untyped_storage(self) -> torch.UntypedStorage:
        """The bytes behind this tensor and its views."""
        return _real(self, "untyped_storage").untyped_storage()

    storage = untyped_storage

    def pin_memory(self) -> Tensor:
        """A copy on the host, in page-locked memory if there is a GPU to send it to."""
        on_host = _real(self, "pin_memory").to("cpu", copy=True)
        return wrap(on_host.pin_memory() if torch.cuda.is_available() else on_host)

    def is_pinned(self) -> bool:
        """Whether the memory is page-locked."""
        return bool(_real(self, "is_pinned").is_pinned())

    def offload(self, file_path: str | os.PathLike[str]) -> bool:
        """Moves the values to a file, from which they are paged in on use. False for a tensor on a GPU.

        Existing views keep the old memory.
        """
        if not (payload := _real(self, "offload")).is_cpu:
            return False
        content = payload.contiguous().reshape(-1).view(torch.uint8)
        with atomic_write(Path(file_path)) as temporary:
            content.numpy().tofile(temporary)
        if size := content.numel():
            mapped = torch.from_file(os.fspath(file_path), shared=False, size=size, dtype=torch.uint8)
            self._data = mapped.view(payload.dtype).reshape(payload.shape)
        return True

    @property
    def is_meta(self) -> bool:
        """Whether it is on the device "meta", and so has no values."""
        return self._data.device.type == "meta"

    def is_shared(self) -> bool:
        """Whether other processes can see the memory."""
        return _real(self, "is_shared").is_cpu and bool(self._data.is_shared())

    def set_(
        self,
        source: Tensor | UntypedStorage | None = None,
        storage_offset: int = 0,
        size: Sequence[int] | None = None,
        stride: Sequence[int] | None = None,
    ) -> Self:
        """Makes this tensor a view of all of `source`, or of `size` elements from `storage_offset` on.

        A Tensor gives it its dtype too. Without a `source` it becomes empty.
        """
        memory = _real(source, "set_") if isinstance(source, Holder) else source
        view = (memory if isinstance(memory, torch.Tensor) else _real(self, "set_")).new_empty(0)
        if size is not None:
            storage = memory.untyped_storage() if isinstance(memory, torch.Tensor) else memory
            start = storage_offset + (memory.storage_offset() if isinstance(memory, torch.Tensor) else 0)
            steps = torch.empty(size, device="meta").stride() if stride is None else stride
            view = checks.run("set_", checks.run("set_", view.set_, storage).as_strided, size, steps, start)
        elif storage_offset or stride is not None:
            raise TypeError("For 'set_', 'storage_offset' and 'stride' need a 'size'.")
        elif memory is not None:
            checks.run("set_", view.set_, memory)
        self._data = view
        return self

    def delete_(self, non_blocking: bool = False) -> Self:
        """Lets go of the memory. The shape stays, and all elements read as zero."""
        self._data = _real(self, "delete_").new_zeros(()).expand(self._data.shape)
        return self

    def to_(self, device: str | None = None, non_blocking: bool = False) -> Self:
        """Moves this tensor itself."""
        if not isinstance(device, str):
            raise ValueError(f"For 'to_', 'device' must be the name of a device, but got {device!r}.")
        self._data = _real(self, "to_").to(devices.named(device), non_blocking=non_blocking)
        return self

    def move_to(self, to: str, blocking: bool = True) -> Tensor:
        """A copy on "CPU" or "GPU"."""
        return wrap(self._data.to(devices.resolve(to), non_blocking=not blocking, copy=True))

    def assign_value(self: Any, value: Data) -> Tensor:
        """Takes a copy of `value`, with its shape and dtype. Existing views keep the old values.

        Gradients pass on to `value`, unless this is a Parameter.
        """
        payload = staging.detach(to_payload(value)) if self._is_state else to_payload(value)
        tape.rebind(self, payload.to(self._data.device, copy=True))
        tensor: Tensor = self
        return tensor

    def set_dtype(self, dtype: Type) -> Type:
        """Converts this tensor itself."""
        self._data = self._data.to(torch_dtype(dtype))
        return dtype
