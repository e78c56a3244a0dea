"""Machine code on disk. The cache is disposable: whatever is missing or damaged is compiled again."""

import contextlib
import hashlib
import os
from pathlib import Path

from zoospore._core.files import atomic_write, private_folder

_DIGEST_BYTES = 32


def folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "zoospore"
    return Path(os.environ.get("ZOOSPORE_CACHE_DIR") or default)


def read(key: str) -> bytes | None:
    try:
        entry = (private_folder(folder() / "kernels") / key).read_bytes()
    except OSError:
        return None
    code = entry[_DIGEST_BYTES:]
    return code if entry[:_DIGEST_BYTES] == hashlib.sha256(key.encode() + code).digest() else None


def write(key: str, code: bytes) -> None:
    with (
        contextlib.suppress(OSError),
        atomic_write(private_folder(folder() / "kernels") / key, durable=False) as temporary,
    ):
        temporary.write_bytes(hashlib.sha256(key.encode() + code).digest() + code)
