"""Settings of the data pipeline."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._core.random import data_seed_or_default as get_seed, set_data_seed as set_seed
from zoospore.dataset._settings import (
    ErrorSamplesMode, get_auto_num_workers, get_auto_offload, get_autotune_interval, get_callback_timeout,
    get_debug_mode, get_enable_autotune, get_enable_shared_mem, get_enable_watchdog, get_error_samples_mode,
    get_fast_recovery, get_iterator_mode, get_monitor_sampling_interval, get_multiprocessing_start_method,
    get_multiprocessing_timeout_interval, get_num_parallel_workers, get_numa_enable, get_prefetch_size,
    get_video_backend, load, set_auto_num_workers, set_auto_offload, set_autotune_interval,
    set_callback_timeout, set_debug_mode, set_enable_autotune, set_enable_shared_mem, set_enable_watchdog,
    set_error_samples_mode, set_fast_recovery, set_iterator_mode, set_monitor_sampling_interval,
    set_multiprocessing_start_method, set_multiprocessing_timeout_interval, set_num_parallel_workers,
    set_numa_enable, set_prefetch_size, set_sending_batches, set_video_backend,
)

__all__ = [
    "ErrorSamplesMode", "get_auto_num_workers", "get_auto_offload", "get_autotune_interval",
    "get_callback_timeout", "get_debug_mode", "get_enable_autotune", "get_enable_shared_mem",
    "get_enable_watchdog", "get_error_samples_mode", "get_fast_recovery", "get_iterator_mode",
    "get_monitor_sampling_interval", "get_multiprocessing_start_method",
    "get_multiprocessing_timeout_interval", "get_num_parallel_workers", "get_numa_enable",
    "get_prefetch_size", "get_seed", "get_video_backend", "load", "set_auto_num_workers", "set_auto_offload",
    "set_autotune_interval", "set_callback_timeout", "set_debug_mode", "set_enable_autotune",
    "set_enable_shared_mem", "set_enable_watchdog", "set_error_samples_mode", "set_fast_recovery",
    "set_iterator_mode", "set_monitor_sampling_interval", "set_multiprocessing_start_method",
    "set_multiprocessing_timeout_interval", "set_num_parallel_workers", "set_numa_enable",
    "set_prefetch_size", "set_seed", "set_sending_batches", "set_video_backend",
]
# fmt: on
