"""safetensors, with MindSpore's metadata and CRC."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
from numpy.typing import NDArray

from zoospore._core.conversion import share, to_numpy
from zoospore._core.dtypes import FROM_TORCH
from zoospore._formats.records import Damaged, Records, little_endian_bytes


def _checksums(arrays: dict[str, NDArray[Any]]) -> dict[str, str]:
    """MindSpore's covers the names and the bytes. Ours adds the dtypes and the shapes."""
    content = layout = 0
    for name, array in sorted(arrays.items()):
        content = zlib.crc32(little_endian_bytes(array), zlib.crc32(name.encode(), content))
        layout = zlib.crc32(f"{array.dtype.name}{array.shape}".encode(), layout)
    return {"crc_num": str(content), "layout_crc": str(layout)}


def write(path: Path, records: Records) -> None:
    arrays = {}
    for name, record in records.items():
        if isinstance(record, str) or record.dtype.kind == "c":
            raise TypeError(
                f"A safetensors file cannot hold {name!r}, a string or complex tensor. Use format='ckpt'."
            )
        arrays[name] = record
    # The library refuses tensors that share memory.
    tensors = {name: share(np.array(array, order="C")) for name, array in arrays.items()}
    try:
        safetensors.torch.save_file(tensors, path, {"format": "ms"} | _checksums(arrays))
    except safetensors.SafetensorError as error:
        raise OSError(str(error)) from None


def read(path: Path) -> Records:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata, tensors = (
                file.metadata() or {},
                {name: file.get_tensor(name) for name in sorted(file.keys())},
            )
    except (safetensors.SafetensorError, RuntimeError, TypeError) as error:
        raise Damaged(f"it is truncated or not a safetensors file ({error})") from None
    for name, tensor in tensors.items():
        if tensor.dtype not in FROM_TORCH:
            raise Damaged(f"{name!r} has the unknown dtype {str(tensor.dtype).removeprefix('torch.')!r}")
    # The copy frees the tensors from the file, which may be replaced.
    arrays = {name: to_numpy(tensor).copy() for name, tensor in tensors.items()}
    if "crc_num" in metadata and any(
        metadata.get(key, crc) != crc for key, crc in _checksums(arrays).items()
    ):
        raise Damaged("its CRC does not match its content, so it is corrupted")
    return dict(arrays)
