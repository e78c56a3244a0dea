"""Python's `multiprocessing`. Any fork is safe here, and Tensors pass between processes as copies."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from multiprocessing import (
    Array, AuthenticationError, Barrier, BoundedSemaphore, BufferTooShort, Condition, Event, JoinableQueue,
    Lock, Manager, Pipe, Pool, Process, ProcessError, Queue, RLock, RawArray, RawValue, Semaphore,
    SimpleQueue, TimeoutError, Value, active_children, allow_connection_pickling, cpu_count, current_process,
    freeze_support, get_all_start_methods, get_context, get_logger, get_start_method, log_to_stderr,
    parent_process, reducer, set_executable, set_forkserver_preload, set_start_method,
)

__all__ = [
    "Array", "AuthenticationError", "Barrier", "BoundedSemaphore", "BufferTooShort", "Condition", "Event",
    "JoinableQueue", "Lock", "Manager", "Pipe", "Pool", "Process", "ProcessError", "Queue", "RLock",
    "RawArray", "RawValue", "Semaphore", "SimpleQueue", "TimeoutError", "Value", "active_children",
    "allow_connection_pickling", "cpu_count", "current_process", "freeze_support", "get_all_start_methods",
    "get_context", "get_logger", "get_start_method", "log_to_stderr", "parent_process", "reducer",
    "set_executable", "set_forkserver_preload", "set_start_method",
]
# fmt: on
