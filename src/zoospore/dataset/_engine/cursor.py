"""Reading a pipeline from the middle."""

import itertools
from collections import deque
from collections.abc import Iterator

from zoospore.dataset._engine.step import Pass, Passing, Step


class Cursor:
    """A place after `init_step` rows, counted over all passes."""

    def __init__(self, init_step: int | None = None) -> None:
        self.init_step = init_step or 0
        #: It holds until a pass from there is complete, so that a look at the first row does not use it up.
        self.is_due = init_step is not None

    def enter(self, step: Step, epoch: int) -> int:
        """Sets the number of the pass that an iterator begins, and gives how many of its rows are done."""
        if epoch or not self.is_due:
            return 0
        step.passes, done = step.locate(self.init_step)
        return done

    def skip(self, tasks: Iterator[object], count: int) -> None:
        """The rows that are done are listed, but not made."""
        deque(itertools.islice(tasks, count), 0)


class Resumed(Passing):
    """The end of a pipeline whose passes begin where a cursor says."""

    def __init__(self, source: Step, cursor: Cursor) -> None:
        super().__init__(source)
        self._cursor, self._done = cursor, 0

    def next_pass(self, epoch: int) -> Pass:
        self._done = self._cursor.enter(self, epoch)
        return super().next_pass(epoch)

    def tasks(self, turn: Pass) -> Iterator[object]:
        tasks = iter(self.inputs[0].tasks(turn))
        if self._done:
            self._cursor.skip(tasks, self._done)
        yield from tasks
        self._cursor.is_due = False
