"""The thread that writes checkpoints while training goes on. Its jobs run in order."""

import atexit
import ctypes
import multiprocessing.util
import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class _Writer:
    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, "zoospore-checkpoints")
        self.lock = threading.RLock()
        self.last: Future[object] | None = None
        self.watches_exit = False


_writer = _Writer()


def wait() -> None:
    """Returns when all jobs are done. The error of one that failed is raised here, once."""
    with _writer.lock:
        if _writer.last is not None:
            error = _writer.last.exception()
            _writer.last = None
            if error is not None:
                raise error


def _submit(job: Callable[[], object]) -> None:
    if not threading.main_thread().is_alive():
        # Python is shutting down, and starts no more jobs.
        job()
        return
    if multiprocessing.parent_process() is not None and not _writer.watches_exit:
        # Such a process may end without calling what `atexit` has.
        multiprocessing.util.Finalize(None, _end_child, exitpriority=-1000)
        _writer.watches_exit = True
    _writer.last = _writer.thread.submit(job)


def run(job: Callable[[], object], in_background: bool) -> None:
    """Starts `job` once the earlier ones are done, so that copies of a model do not pile up in memory.

    The failure of an earlier one is raised, but does not cost this one.
    """
    with _writer.lock:
        try:
            wait()
        except Exception:
            job()
            raise
        if in_background:
            _submit(job)
            return
    job()


def then(job: Callable[[], object]) -> None:
    """Runs `job` after the pending ones, unless one of them fails; at once if there are none."""
    with _writer.lock:
        if (before := _writer.last) is None:
            job()
        else:
            _submit(lambda: (before.result(), job()))


def async_ckpt_thread_status() -> bool:
    """Whether an asynchronous save is still being written. The error of one that failed is raised."""
    if (last := _writer.last) is not None and not last.done():
        return True
    wait()
    return False


def _has_failed() -> bool:
    try:
        wait()
    except Exception:
        traceback.print_exc()
        return True
    return False


def _end_program() -> None:
    if _has_failed():
        # Python ignores an error here, and `os._exit` would lose what other files have yet to flush. So the C
        # library calls `_exit(1)` once Python has shut down.
        library = ctypes.CDLL(None)
        library["__cxa_atexit"](library["_exit"], ctypes.c_void_p(1), None)


def _end_child() -> None:
    if _has_failed():
        sys.stdout.flush()
        os._exit(1)


atexit.register(_end_program)
# A forked child has neither the thread nor its jobs.
os.register_at_fork(after_in_child=lambda: _Writer.__init__(_writer))
