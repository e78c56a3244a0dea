"""The step through which the reader of a pipeline steers it. No row is made ahead of it."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from zoospore.dataset import _settings
from zoospore.dataset._engine import running
from zoospore.dataset._engine.rows import Row
from zoospore.dataset._engine.step import Pass, Step


class Gate(running.Made):
    """Lets through as many batches as have been released."""

    def __init__(self, step: Step, name: str, batches: int, callback: Callable[[Any], Any] | None) -> None:
        super().__init__(step)
        self.name, self._batches, self._callback, self.in_lockstep = name, batches, callback, True
        #: The product of the batch sizes that follow.
        self.rows_in_a_batch = 1
        self._credit, self._is_disabled = threading.Semaphore(0), False

    def release(self, batches: int | None, data: Any) -> None:
        if self._callback is not None:
            self._callback(data)
        self._credit.release((batches or self._batches) * self.rows_in_a_batch)

    def disable(self) -> None:
        self._is_disabled = True
        self._credit.release()

    def tasks(self, turn: Pass) -> Iterator[Row]:
        self._credit = threading.Semaphore(self._batches * self.rows_in_a_batch)
        for task in self.inputs[0].tasks(turn):
            timeout = _settings.get_callback_timeout()
            if not (self._is_disabled or self._credit.acquire(timeout=timeout)):
                raise RuntimeError(f"For 'sync_wait', no sync_update({self.name!r}) came in {timeout} s.")
            yield running.made_here(self.inputs[0], task)
