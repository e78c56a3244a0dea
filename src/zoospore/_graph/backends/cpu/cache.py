"""Machine code on disk. Whatever is missing, damaged or open to other users is compiled again."""

import contextlib
import hashlib
import os
import stat
from pathlib import Path

from zoospore._core.files import atomic_write, private_folder

_DIGEST_BYTES = 32


def folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "zoospore"
    return Path(os.environ.get("ZOOSPORE_CACHE_DIR") or default)


def section(name: str) -> Path:
    """A folder in the cache. Raises OSError unless both are the user's alone."""
    return private_folder(private_folder(folder().resolve()) / name)


def _is_private(status: os.stat_result) -> bool:
    if hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        return False
    return stat.S_ISREG(status.st_mode)


def private_bytes(path: Path) -> bytes | None:
    """The content of a plain file that nobody but the user can have written; None for anything else."""
    with contextlib.suppress(OSError):
        if _is_private(path.lstat()):
            with path.open("rb") as file:
                # The name may have come to mean another file meanwhile.
                return file.read() if _is_private(os.fstat(file.fileno())) else None
    return None


def write_privately(path: Path, content: bytes) -> None:
    # What lies there now must pass on neither its permissions nor, if it is a link, the content.
    if private_bytes(path) is None:
        path.unlink(missing_ok=True)
    with atomic_write(path, durable=False) as temporary:
        temporary.touch(0o600)
        temporary.write_bytes(content)


def digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read(key: str) -> bytes | None:
    try:
        entry = private_bytes(section("kernels") / key) or b""
    except OSError:
        return None
    code = entry[_DIGEST_BYTES:]
    return code if entry[:_DIGEST_BYTES] == digest(key, code) else None


def write(key: str, code: bytes) -> None:
    with contextlib.suppress(OSError):
        write_privately(section("kernels") / key, digest(key, code) + code)
