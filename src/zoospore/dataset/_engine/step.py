"""A step of a pipeline has two halves: listing tasks, and making a row from each.

Listing is sequential and cheap: a task is, say, an index and a random key. Making is where the time goes,
and depends on the task alone. A step wraps both halves of its input, so one task of a batch stands for
reading, transforming and stacking all of its rows, and any worker gives the same result for it.
"""

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Self

from zoospore._core import random
from zoospore.dataset._checks import PipelineError
from zoospore.dataset._engine.rows import Row
from zoospore.dataset._randomness import Key, Seed


class Pass(NamedTuple):
    """`number` tells this pass from all others over the same source. `epoch` is the iterator's count."""

    number: int
    epoch: int = 0
    #: Whether it is an iterator's, and not a look at the rows for their count or their shapes.
    is_read: bool = False


class Place(IntEnum):
    """Where rows may be made. Steps that are made together take the last of their places."""

    ANYWHERE = 0
    PROCESSES = 1
    THREADS = 2
    CALLER = 3


class Step(ABC):
    #: Whether nothing else refers to the arrays that `make` gives.
    gives_new_arrays = False

    def __init__(
        self,
        columns: Sequence[str],
        inputs: Sequence["Step"] = (),
        place: Place = Place.ANYWHERE,
        workers: int = 1,
    ) -> None:
        if len(set(columns)) < len(columns):
            raise PipelineError(f"A dataset's columns need distinct names, but got {list(columns)}.")
        self.columns, self.inputs, self.seed = list(columns), list(inputs), Seed()
        self.depth: int = max([step.depth + 1 for step in inputs], default=0)
        self.runs_users_code: bool = place != Place.ANYWHERE or any(step.runs_users_code for step in inputs)
        #: Whether rows depend on what the reader did with earlier ones, so that none may be made ahead.
        self.in_lockstep: bool = any(step.in_lockstep for step in inputs)
        #: Whether a pass never ends. `size` is then that of one iteration.
        self.is_endless: bool = any(step.is_endless for step in inputs)
        self.place: Place = max([place, *(step.place for step in inputs)])
        self.workers: int = max([workers, *(step.workers for step in inputs)])
        self._passes, self._seedings = 0, random.data_seedings()

    @abstractmethod
    def tasks(self, turn: Pass) -> Iterator[Any]:
        """Something that can be pickled, for each row."""

    @abstractmethod
    def make(self, task: Any) -> Row: ...

    def origin(self, task: Any) -> str | None:
        """The file that the row comes from, if that is known."""
        return None

    def record(self, task: object) -> Hashable:
        """Names the row of a source that this one is made from, alike in every pass; or None."""
        return None

    def size(self) -> int:
        return self.inputs[0].size()

    def keys(self, turn: Pass) -> Iterator[Key]:
        """The random key of each row."""
        start = self.seed.value(), turn.number, self.depth
        return ((*start, position) for position in itertools.count(1))

    def sources(self) -> list["Step"]:
        return [source for step in self.inputs for source in step.sources()] or [self]

    def seeds(self) -> list[Seed]:
        """Those of this step and of all before it."""
        return [self.seed, *(seed for step in self.inputs for seed in step.seeds())]

    @property
    def passes(self) -> int:
        """Those begun. The sources count, so a pipeline built anew for each epoch is shuffled anew."""
        return max(source._passes for source in self.sources())

    @passes.setter
    def passes(self, count: int) -> None:
        for source in self.sources():
            source._passes = count

    def next_pass(self, epoch: int) -> Pass:
        self.passes += 1
        return Pass(self.passes - 1, epoch, True)

    def begin_epoch(self, epoch: int) -> None:
        """An iterator is about to read its pass of this number."""
        for step in self.inputs:
            step.begin_epoch(epoch)

    def end_epoch(self) -> None:
        """An iterator has read the whole of a pass."""
        for step in self.inputs:
            step.end_epoch()

    def follow_seed(self) -> None:
        """A seed that was set since the last time starts the passes again."""
        if self._seedings != random.data_seedings():
            self._passes, self._seedings = 0, random.data_seedings()
            self.seed.renew()
        for step in self.inputs:
            step.follow_seed()

    def locate(self, rows: int) -> tuple[int, int]:
        """The pass, and the place in it, that follow so many rows."""
        return (0, rows) if self.is_endless or not rows else divmod(rows, self.size() or 1)

    def with_fixed_seeds(self) -> Self:
        """A copy that gives the same rows whenever it runs the same pass, even if no seed is set."""
        twin = copy.copy(self)
        twin.seed, twin.inputs = Seed(self.seed.value()), [step.with_fixed_seeds() for step in self.inputs]
        return twin


class Passing(Step):
    """A step whose tasks are those of its input."""

    def __init__(self, source: Step, columns: Sequence[str] | None = None) -> None:
        super().__init__(columns or source.columns, [source])
        self.gives_new_arrays = source.gives_new_arrays

    def tasks(self, turn: Pass) -> Iterator[Any]:
        return self.inputs[0].tasks(turn)

    def make(self, task: Any) -> Row:
        return self.inputs[0].make(task)

    def origin(self, task: Any) -> str | None:
        return self.inputs[0].origin(task)

    def record(self, task: object) -> Hashable:
        return self.inputs[0].record(task)
