"""Machine code on disk. The cache is disposable: whatever is missing or damaged is compiled again."""

import contextlib
import hashlib
import os
from pathlib import Path

from zoospore._core.files import atomic_write

_DIGEST_BYTES = 32


def folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "zoospore"
    return Path(os.environ.get("ZOOSPORE_CACHE_DIR") or default)


def _private_folder() -> Path:
    """Code that another user could have put there must not be run."""
    path = folder() / "kernels"
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.mkdir(0o700, exist_ok=True)
    status = path.stat()
    if hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(path)
    return path


def read(key: str) -> bytes | None:
    try:
        entry = (_private_folder() / key).read_bytes()
    except OSError:
        return None
    code = entry[_DIGEST_BYTES:]
    return code if entry[:_DIGEST_BYTES] == hashlib.sha256(key.encode() + code).digest() else None


def write(key: str, code: bytes) -> None:
    with contextlib.suppress(OSError), atomic_write(_private_folder() / key, durable=False) as temporary:
        temporary.write_bytes(hashlib.sha256(key.encode() + code).digest() + code)
