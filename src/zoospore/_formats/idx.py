"""The IDX files of MNIST and its kin, gzipped or not."""

import gzip
import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.records import Damaged

_GZIP = b"\x1f\x8b"
_CODES = {"u1": 0x08, ">i4": 0x0C}
_CHUNK = 2**24
#: A header that promises more is refused, so a small gzip file cannot ask for any amount of memory.
MOST_BYTES = 2**33


def read(path: Path, rank: int, dtype: str = "u1") -> NDArray[Any]:
    with path.open("rb") as raw:
        # Browsers and archivers add or drop ".gz" freely, so the content decides.
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
        try:
            header = file.read(4 + 4 * rank)
            if len(header) < 4 + 4 * rank or header[:4] != bytes([0, 0, _CODES[dtype], rank]):
                raise Damaged(
                    f"it does not start like an IDX file of {np.dtype(dtype).name} with {rank} dimensions"
                )
            shape = struct.unpack(f">{rank}I", header[4:])
            if (size := math.prod(shape) * np.dtype(dtype).itemsize) > MOST_BYTES:
                raise Damaged(f"its header promises shape {shape}, which is over {MOST_BYTES} bytes")
            content = bytearray()
            while len(content) <= size and (chunk := file.read(_CHUNK)):
                content += chunk
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise Damaged(f"its gzip stream is truncated or corrupted ({error})") from None
    if len(content) != size:
        raise Damaged(
            f"it is {'truncated' if len(content) < size else 'too long'} for the shape {shape} in its header"
        )
    return np.frombuffer(content, dtype).reshape(shape)
