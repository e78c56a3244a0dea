"""Forked worker processes.

Tasks and rows travel through files in memory, and the pipes carry only their lengths. So neither side can
block while it writes, and an array is copied once on each side.
"""

import gc
import os
import pickle
import select
import signal
import struct
import sys
import tempfile
import time
import traceback
import warnings
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch

from zoospore._core import devices
from zoospore.dataset import _randomness
from zoospore.dataset._engine.rows import Row

#: How many requests a worker may have at a time.
DEPTH = 2
_LENGTH = struct.Struct("Q")
_PATIENCE_MS = 500
#: The answer of a worker whose rows cannot be pickled.
_CANNOT_TRAVEL = "cannot travel"
_inside = False


class Answer(NamedTuple):
    """The rows of a request up to its first error, and that error's text and traceback."""

    rows: list[Row]
    seconds: float
    error: tuple[str, str] | None


def available() -> bool:
    return hasattr(os, "fork") and not _inside


def _memory_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("zoospore-rows")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _put(file: int, pipe: int, message: object) -> bool:
    """Sends the message, unless it holds an object that cannot be pickled."""
    large: list[memoryview] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes >= 2**14:
            large.append(raw)
        return raw.nbytes < 2**14

    try:
        body = pickle.dumps(message, 5, buffer_callback=is_small)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RuntimeError):
        return False
    head = pickle.dumps((body, [part.nbytes for part in large]))
    at = 0
    for part in (memoryview(head), *large):
        while part:
            written = os.pwrite(file, part, at)
            part, at = part[written:], at + written
    os.write(pipe, _LENGTH.pack(len(head)))
    return True


def _get(file: int, pipe: int, other_side_lives: Callable[[], bool]) -> Any:
    """The next message, or None once the other side is gone."""
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    # Another process may have inherited the pipe, so its end alone does not tell.
    while not poll.poll(_PATIENCE_MS):
        if not other_side_lives():
            return None
    if not (notice := os.read(pipe, _LENGTH.size)):
        return None
    (at,) = _LENGTH.unpack(notice)
    body, sizes = pickle.loads(os.pread(file, at, 0))
    large = [np.empty(size, np.uint8).data for size in sizes]
    for part in large:
        while part:
            count = os.preadv(file, [part], at)
            part, at = part[count:], at + count
    return pickle.loads(body, buffers=large)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _answer(make: Callable[[Any], Row], tasks: list[Any]) -> Answer:
    rows, start = [], time.perf_counter()
    try:
        for task in tasks:
            rows.append(make(task))
    except Exception as error:
        text = str(error) if isinstance(error, RuntimeError) else f"{type(error).__name__}: {error}"
        return Answer(rows, 0, (text, traceback.format_exc()))
    return Answer(rows, time.perf_counter() - start, None)


def _stop_opencv_threads() -> None:
    """A child that sets their number would wait for its parent's for ever. They restart on demand."""
    if (cv2 := sys.modules.get("cv2")) is not None and (count := cv2.getNumThreads()) > 1:
        cv2.setNumThreads(1)
        cv2.setNumThreads(count)


def _use_one_thread() -> None:
    """For a worker: the cores are shared among the workers already."""
    torch.set_num_threads(1)
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    if (cv2 := sys.modules.get("cv2")) is not None:
        cv2.setNumThreads(0)


def _serve(
    make: Callable[[Any], Row], files: list[int], requests: int, answers: int, parent: int
) -> NoReturn:
    global _inside
    try:
        _inside = True
        # The parent's garbage is not ours to finalize, and visiting it would copy its pages.
        gc.freeze()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # Neither the parent's pool of threads nor its GPU survives a fork.
        _use_one_thread()
        if devices.current().type != "cpu":
            devices.set_device("CPU")
        _randomness.own_globals()
        while (tasks := _get(files[0], requests, lambda: os.getppid() == parent)) is not None:
            answer = _answer(make, tasks)
            _flush()
            if not _put(files[0], answers, answer):
                _put(files[0], answers, _CANNOT_TRAVEL)
            files.append(files.pop(0))
        os._exit(0)
    finally:
        os._exit(1)


def _end(parent: int, running: list[int], descriptors: list[int]) -> None:
    if os.getpid() == parent:
        for process in running:
            with suppress(ChildProcessError, ProcessLookupError):
                os.kill(process, signal.SIGKILL)
                os.waitpid(process, 0)
        for descriptor in descriptors:
            os.close(descriptor)


class Worker:
    """A process that calls `make` on the tasks it is sent, and answers in the same order.

    Where tasks or rows hold objects that cannot be pickled, the caller's process calls `make_here` instead.
    """

    def __init__(self, make: Callable[[Any], Row], make_here: Callable[[Any], Row]) -> None:
        self._make_here, self._pending = make_here, deque[tuple[list[Any], bool]]()
        self._files, self._sent, self._received = [_memory_file() for _ in range(DEPTH)], 0, 0
        (requests, self._requests), (self._answers, answers), parent = os.pipe(), os.pipe(), os.getpid()
        _flush()
        _stop_opencv_threads()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            process = os.fork()
        if not process:
            os.close(self._requests)
            _serve(make, self._files, requests, answers, parent)
        os.close(answers)
        self._running, self._fate = [process], "closed its pipe"
        # `requests` stays open here, so that writing to a dead worker is no error of its own.
        descriptors = [*self._files, requests, self._requests, self._answers]
        self.close = weakref.finalize(self, _end, parent, self._running, descriptors)

    def send(self, tasks: list[Any]) -> None:
        was_sent = _put(self._files[self._sent % DEPTH], self._requests, tasks)
        self._pending.append((tasks, was_sent))
        self._sent += was_sent

    def receive(self) -> Answer:
        tasks, was_sent = self._pending.popleft()
        answer = self._next_answer() if was_sent else _CANNOT_TRAVEL
        return answer if isinstance(answer, Answer) else _answer(self._make_here, tasks)

    def _next_answer(self) -> Answer | str:
        answer: Answer | str | None = _get(self._files[self._received % DEPTH], self._answers, self._lives)
        self._received += 1
        if answer is None:
            deadline = time.monotonic() + 2
            while self._lives() and time.monotonic() < deadline:
                time.sleep(0.01)
            raise RuntimeError(f"A worker process of the dataset died: it {self._fate}.")
        return answer

    def _lives(self) -> bool:
        try:
            ended, status = os.waitpid(self._running[0], os.WNOHANG) if self._running else (0, 0)
        except ChildProcessError:
            ended, status = 1, 0
        if ended:
            self._running.clear()
            code = os.waitstatus_to_exitcode(status)
            self._fate = f"exited with status {code}" if code >= 0 else f"got {signal.Signals(-code).name}"
            if code == -signal.SIGKILL:
                self._fate += ", perhaps for lack of memory"
        return bool(self._running)
