"""When glibc gives the memory of freed tensors back to the system. Other C libraries are left alone."""

import ctypes
import os
import platform

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
#: The second is the most that glibc accepts.
_MOST_KEPT_BYTES, _LARGEST_KEPT_BLOCK = 2**28, 2**25


def keep_freed_memory() -> None:
    """Otherwise each eager step faults its activations in again, page by page. A user's own settings win."""
    is_tuned = any(name.startswith(("MALLOC_TRIM_", "MALLOC_MMAP_", "GLIBC_TUNABLES")) for name in os.environ)
    if _glibc is not None and not is_tuned:
        _glibc.mallopt(_TRIM_THRESHOLD, _MOST_KEPT_BYTES)
        _glibc.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK)


def give_back_freed_memory() -> None:
    if _glibc is not None:
        _glibc.malloc_trim(0)
