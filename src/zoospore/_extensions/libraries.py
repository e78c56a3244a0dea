"""Operators in shared libraries, called by MindSpore's C convention.

int f(int count, void **buffers, int *ranks, int64_t **shapes, const char **dtypes, void *stream, void *extra)
"""

import ctypes
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch

from zoospore._core import nested
from zoospore._core.conversion import to_payload
from zoospore._extensions import building
from zoospore._extensions.calling import is_open
from zoospore._extensions.registration import dtype_name
from zoospore._graph.ir.graph import TensorType


@cache
def _load(path: Path, name: str) -> Any:
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise RuntimeError(f"For 'Custom', the library cannot be loaded: {error}") from None
    if hasattr(library, f"{name}Init"):
        raise NotImplementedError(
            f"For 'Custom', {name}Init needs MindSpore's C++ class AotExtra, which zoospore does not offer. "
            "Pass attributes as tensors, and allocate any workspace in the function."
        )
    if not hasattr(library, name):
        raise RuntimeError(f"For 'Custom', {str(path)!r} has no function {name!r}. Is it extern \"C\"?")
    function = library[name]
    function.argtypes, function.restype = [ctypes.c_int, *[ctypes.c_void_p] * 6], ctypes.c_int
    return function


class LibraryFunction:
    """The body of an operator that is given as "file:function". A source file is compiled first."""

    def __init__(self, place: Any) -> None:
        if not isinstance(place, str):
            raise TypeError(f"For 'Custom', an 'aot' function must be a str, but got {place!r}.")
        file, _, self.name = place.rpartition(":")
        if not file or not self.name.isidentifier():
            raise ValueError(
                f"For 'Custom', an 'aot' function is given as 'file:function', but got {place!r}."
            )
        self.path = Path(file).resolve()
        if not self.path.is_file():
            raise ValueError(f"For 'Custom', there is no file {str(self.path)!r}.")
        if self.path.suffix in building.SOURCE_SUFFIXES:
            self.path = building.shared_library(self.name, [self.path], ["-O2"], [])

    def __call__(self, types: Sequence[TensorType], args: Sequence[Any]) -> list[torch.Tensor]:
        if any(map(is_open, types)):
            raise ValueError("For 'Custom', the output shapes of an 'aot' function cannot be left open.")
        leaves = [x if isinstance(x, torch.Tensor) else to_payload(x) for x in nested.flatten(args)[0]]
        outputs = [torch.zeros(kind.shape, dtype=kind.dtype, device=kind.device) for kind in types]
        tensors = [*(x.resolve_conj().resolve_neg().contiguous() for x in leaves), *outputs]
        if len({tensor.device for tensor in tensors}) > 1:
            raise ValueError(f"For 'Custom', the inputs of {self.name} must be on one device.")
        count = len(tensors)
        shapes = [(ctypes.c_int64 * tensor.ndim)(*tensor.shape) for tensor in tensors]
        status = _load(self.path, self.name)(
            count,
            (ctypes.c_void_p * count)(*(tensor.data_ptr() for tensor in tensors)),
            (ctypes.c_int * count)(*(tensor.ndim for tensor in tensors)),
            (ctypes.c_void_p * count)(*map(ctypes.addressof, shapes)),
            (ctypes.c_char_p * count)(*(dtype_name(tensor.dtype).encode() for tensor in tensors)),
            torch.cuda.current_stream(tensors[0].device).cuda_stream if tensors[0].is_cuda else None,
            None,
        )
        if status:
            raise RuntimeError(f"For 'Custom', {self.name} in {str(self.path)!r} returned {status}, not 0.")
        return outputs
