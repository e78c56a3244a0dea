"""The settings of `dataset.config`. Those that tune MindSpore's own engine are kept, and change nothing."""

import json
import os
from collections.abc import Callable, Sequence
from enum import IntEnum
from pathlib import Path
from types import NoneType
from typing import Any

from zoospore._core import checks, random
from zoospore.dataset import _checks
from zoospore.dataset.debug import DebugHook, PrintMetaDataHook


class ErrorSamplesMode(IntEnum):
    """What becomes of a row on which a `map` fails: the error is raised, or the row replaced or dropped."""

    RETURN = 0
    REPLACE = 1
    SKIP = 2


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_numbers = {
    "num_parallel_workers": min(8, processors()),
    "prefetch_size": 16,
    "callback_timeout": 60,
    "autotune_interval": 0,
    "monitor_sampling_interval": 1000,
    "multiprocessing_timeout_interval": 300,
    "sending_batches": 0,
}
_flags = {
    "auto_num_workers": False,
    "auto_offload": False,
    "debug_mode": False,
    "do_copy": False,
    "enable_autotune": False,
    "enable_shared_mem": True,
    "enable_watchdog": True,
    "fast_recovery": True,
    "numa_enable": False,
    "parallel_convert": False,
}
_error_samples_mode, _start_method, _video_backend = ErrorSamplesMode.RETURN, "fork", "CPU"
_hooks: list[DebugHook] = []


def _set_number(name: str, value: int, least: int) -> None:
    _numbers[name] = _checks.count(f"set_{name}", name, value, least)


def _set_flag(name: str, value: bool) -> None:
    _flags[name] = _checks.flag("dataset.config", name, value)


def set_num_parallel_workers(num: int) -> None:
    """The workers of a step that names no number."""
    _set_number("num_parallel_workers", num, 1)


def get_num_parallel_workers() -> int:
    return _numbers["num_parallel_workers"]


def set_prefetch_size(size: int) -> None:
    """Sets how many rows threads may make ahead of the reader. More smooths delays, and takes more memory.

    Args:
        size: at least 1. It starts as 16.

    Examples:
        >>> ms.dataset.config.set_prefetch_size(4)
        >>> ms.dataset.config.get_prefetch_size()
        4
    """
    _set_number("prefetch_size", size, 1)


def get_prefetch_size() -> int:
    return _numbers["prefetch_size"]


def set_callback_timeout(timeout: int) -> None:
    """The seconds that `sync_wait` waits for `sync_update`."""
    _set_number("callback_timeout", timeout, 1)


def get_callback_timeout() -> int:
    return _numbers["callback_timeout"]


def set_error_samples_mode(error_samples_mode: ErrorSamplesMode) -> None:
    """It holds for the maps that are built from now on."""
    global _error_samples_mode
    if not isinstance(error_samples_mode, ErrorSamplesMode):
        raise TypeError(f"Expected an ErrorSamplesMode, but got {error_samples_mode!r}.")
    _error_samples_mode = error_samples_mode


def get_error_samples_mode() -> ErrorSamplesMode:
    return _error_samples_mode


def tolerates_errors() -> bool:
    return _error_samples_mode != ErrorSamplesMode.RETURN and not get_debug_mode()


def set_debug_mode(debug_mode_flag: bool, debug_hook_list: Sequence[DebugHook] | None = None) -> None:
    """Makes rows in the caller, and shows the hooks the data around each operation of later maps."""
    if not all(isinstance(hook, DebugHook) for hook in debug_hook_list or ()):
        raise TypeError(f"For 'set_debug_mode', expected a list of DebugHooks, but got {debug_hook_list!r}.")
    _set_flag("debug_mode", debug_mode_flag)
    _hooks[:] = (debug_hook_list or [PrintMetaDataHook()]) if debug_mode_flag else []
    if debug_mode_flag and random.get_data_seed() is None:
        random.set_data_seed(1)


def get_debug_mode() -> bool:
    return _flags["debug_mode"]


def with_hooks(operations: list[Callable[..., Any]]) -> list[Callable[..., Any]]:
    hooked: list[Callable[..., Any]] = [hook.after(None) for hook in _hooks]
    for operation in operations:
        name = getattr(operation, "__name__", type(operation).__name__)
        hooked += [operation, *(hook.after(name) for hook in _hooks)]
    return hooked


def set_multiprocessing_start_method(start_method: str = "fork") -> None:
    """With "spawn", which asks that nothing be forked, a user's functions run in threads."""
    global _start_method
    _checks.typed("dataset.config", "start_method", start_method, str)
    _start_method = checks.one_of("dataset.config", "start_method", start_method, ("fork", "spawn"))


def get_multiprocessing_start_method() -> str:
    return _start_method


def load(file: str) -> None:
    """Takes "numParallelWorkers", "opConnectorSize", "seed" and "monitorSamplingInterval" from JSON."""
    try:
        given = dict(json.loads(Path(file).read_bytes()))
    except (OSError, RecursionError, TypeError, ValueError) as error:
        raise RuntimeError(f"The configuration {str(file)!r} cannot be read: {error}") from None
    setters: dict[str, Callable[[int], None]] = {
        "numParallelWorkers": set_num_parallel_workers,
        "opConnectorSize": set_prefetch_size,
        "seed": random.set_data_seed,
        "monitorSamplingInterval": set_monitor_sampling_interval,
    }
    for key in setters.keys() & given.keys():
        setters[key](given[key])


def set_auto_num_workers(enable: bool) -> None:
    """Kept, with no effect."""
    _set_flag("auto_num_workers", enable)


def get_auto_num_workers() -> bool:
    return _flags["auto_num_workers"]


def set_auto_offload(offload: bool) -> None:
    """Kept, with no effect."""
    _set_flag("auto_offload", offload)


def get_auto_offload() -> bool:
    return _flags["auto_offload"]


def set_autotune_interval(interval: int) -> None:
    """Kept, with no effect."""
    _set_number("autotune_interval", interval, 0)


def get_autotune_interval() -> int:
    return _numbers["autotune_interval"]


def set_enable_shared_mem(enable: bool) -> None:
    """Kept, with no effect."""
    _set_flag("enable_shared_mem", enable)


def get_enable_shared_mem() -> bool:
    return _flags["enable_shared_mem"]


def set_enable_watchdog(enable: bool) -> None:
    """Kept, with no effect."""
    _set_flag("enable_watchdog", enable)


def get_enable_watchdog() -> bool:
    return _flags["enable_watchdog"]


def set_fast_recovery(fast_recovery: bool) -> None:
    """Kept, with no effect."""
    _set_flag("fast_recovery", fast_recovery)


def get_fast_recovery() -> bool:
    return _flags["fast_recovery"]


def set_monitor_sampling_interval(interval: int) -> None:
    """Kept, with no effect."""
    _set_number("monitor_sampling_interval", interval, 1)


def get_monitor_sampling_interval() -> int:
    return _numbers["monitor_sampling_interval"]


def set_multiprocessing_timeout_interval(interval: int) -> None:
    """Kept, with no effect."""
    _set_number("multiprocessing_timeout_interval", interval, 1)


def get_multiprocessing_timeout_interval() -> int:
    return _numbers["multiprocessing_timeout_interval"]


def set_numa_enable(numa_enable: bool) -> None:
    """Kept, with no effect."""
    _set_flag("numa_enable", numa_enable)


def get_numa_enable() -> bool:
    return _flags["numa_enable"]


def set_enable_autotune(enable: bool, filepath_prefix: str | None = None) -> None:
    """Kept, with no effect: no file is written."""
    _checks.typed("set_enable_autotune", "filepath_prefix", filepath_prefix, str, NoneType)
    _set_flag("enable_autotune", enable)


def get_enable_autotune() -> bool:
    return _flags["enable_autotune"]


def set_iterator_mode(do_copy: bool = False, parallel_convert: bool = False) -> None:
    """Kept, with no effect."""
    _set_flag("do_copy", do_copy)
    _set_flag("parallel_convert", parallel_convert)


def get_iterator_mode() -> dict[str, bool]:
    return {name: _flags[name] for name in ("do_copy", "parallel_convert")}


def set_sending_batches(batch_num: int) -> None:
    """Kept, with no effect."""
    _set_number("sending_batches", batch_num, 0)


def set_video_backend(backend: str) -> None:
    """Kept, with no effect: the CPU decodes videos."""
    global _video_backend
    _checks.typed("set_video_backend", "backend", backend, str)
    _video_backend = checks.one_of("set_video_backend", "backend", backend, ("CPU", "Ascend"))


def get_video_backend() -> str:
    return _video_backend
