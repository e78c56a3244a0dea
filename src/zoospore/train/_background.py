"""The thread that writes checkpoints while training goes on. Its jobs run in order."""

import atexit
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class _Writer:
    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, "zoospore-checkpoints")
        self.last: Future[object] | None = None


_writer = _Writer()


def wait() -> None:
    """Returns when all jobs are done. The error of one that failed is raised here."""
    last, _writer.last = _writer.last, None
    if last is not None:
        last.result()


def start(job: Callable[[], object]) -> None:
    """Starts `job` once the earlier ones are done, so that copies of a model do not pile up in memory."""
    wait()
    _writer.last = _writer.thread.submit(job)


def then(job: Callable[[], object]) -> None:
    """Runs `job` after the pending ones, unless one of them fails; at once if there are none."""
    if (before := _writer.last) is None:
        job()
    else:
        _writer.last = _writer.thread.submit(lambda: (before.result(), job()))


def async_ckpt_thread_status() -> bool:
    """Whether an asynchronous save is still being written."""
    return _writer.last is not None and not _writer.last.done()


atexit.register(wait)
# A forked child has neither the thread nor its jobs.
os.register_at_fork(after_in_child=lambda: _Writer.__init__(_writer))
