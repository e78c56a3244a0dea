"""safetensors, with MindSpore's metadata and CRC, and a note of ours among the metadata."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from zoospore._core.conversion import to_numpy
from zoospore._core.dtypes import FROM_TORCH
from zoospore._formats.records import Damaged, Deferred, Record, little_endian_bytes

_NOTE = "zoospore_note"


def _times(a: int, b: int) -> int:
    """The product of two polynomials modulo that of CRC-32, with the constant term in the top bit."""
    product = 0
    for bit in reversed(range(32)):
        product ^= b * (a >> bit & 1)
        b = b >> 1 ^ 0xEDB88320 * (b & 1)
    return product


def _crc_of_zeros(count: int, crc: int) -> int:
    """`zlib.crc32(bytes(count), crc)` by repeated squaring, since `count` comes from the file."""
    state, shift = crc ^ 0xFFFFFFFF, 1 << 23
    for bit in range(count.bit_length()):
        state, shift = _times(state, shift) if count >> bit & 1 else state, _times(shift, shift)
    return state ^ 0xFFFFFFFF


def _checksums(arrays: Mapping[str, Any], note: str) -> dict[str, str]:
    """MindSpore's covers the names and the bytes. Ours adds the dtypes, the shapes and the note."""
    content, layout = 0, zlib.crc32(note.encode())
    for name in sorted(arrays):
        array = arrays[name]
        content, description = zlib.crc32(name.encode(), content), f"{array.dtype.name}{array.shape}"
        if not array.ndim and array.dtype.kind in "iu" and array >= 0:
            # MindSpore takes a 0-d integer n for n zero bytes.
            content, description = _crc_of_zeros(int(array), content), f"{description}{array}"
        else:
            content = zlib.crc32(little_endian_bytes(array), content)
        layout = zlib.crc32(description.encode(), layout)
        del array
    return {"crc_num": str(content), "layout_crc": str(layout)}


def write(path: Path, records: Mapping[str, Record], note: str = "") -> None:
    arrays = {}
    for name, record in records.items():
        if isinstance(record, str) or record.dtype.kind == "c" or record.dtype.names:
            raise TypeError(
                f"Safetensors cannot hold {name!r}, a string, complex or map tensor. Use format='ckpt'."
            )
        arrays[name] = np.asarray(record, order="C")
    # The library takes the bytes where they lie, so nothing is copied, and tensors may share memory.
    places = {
        name: safetensors.TensorSpec(
            dtype=array.dtype.name, shape=array.shape, data_ptr=array.ctypes.data, data_len=array.nbytes
        )
        for name, array in arrays.items()
    }
    metadata = {"format": "ms"} | _checksums(arrays, note) | ({_NOTE: note} if note else {})
    try:
        safetensors.serialize_file(places, path, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(str(error)) from None


@contextmanager
def _opening() -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, RuntimeError, TypeError) as error:
        raise Damaged(f"it is truncated or not a safetensors file ({error})") from None


def _array(file: Any, name: str) -> NDArray[Any]:
    with _opening():
        tensor = file.get_tensor(name)
    if tensor.dtype not in FROM_TORCH:
        raise Damaged(f"{name!r} has the unknown dtype {str(tensor.dtype).removeprefix('torch.')!r}")
    return to_numpy(tensor)


def index(path: Path) -> tuple[Deferred, str]:
    """Verifies the CRC, and gives the records and the note. A tensor is read when it is asked for."""
    with _opening():
        # Not mapped: a tensor must not depend on the file, and only its copy should take memory.
        file = safetensors.safe_open(path, "pt", backend="pread")
    arrays = Deferred({name: partial(_array, file, name) for name in sorted(file.keys())})
    metadata = file.metadata() or {}
    note = metadata.get(_NOTE, "")
    if "crc_num" in metadata and any(
        metadata.get(key, crc) != crc for key, crc in _checksums(arrays, note).items()
    ):
        raise Damaged("its CRC does not match its content, so it is corrupted")
    return arrays, note
