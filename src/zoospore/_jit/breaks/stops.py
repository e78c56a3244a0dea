"""Why a piece has to end before its last statement, and what shows where."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import cast

import numpy as np

from zoospore._core import nested
from zoospore._eager.autodiff import replay
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend.forms import Conflict, MaybeUnbound
from zoospore._jit.frontend.guards import Check
from zoospore._jit.frontend.tracer import Failure
from zoospore._jit.tracing.traced import Memory, Traced


@dataclass
class Stop(Failure):
    """Why a piece has to end before one of its statements, which then runs eagerly."""

    position: int = 0
    #: False if it is not known which statement is at fault, and the position is only one to try.
    is_certain: bool = True
    #: Whether the user has nothing to learn from it: it follows from another break, or loses nothing.
    is_quiet: bool = False
    #: Whether all the piece's statements are better left to Python.
    is_for_all: bool = False
    #: Whether the statements themselves were traced, and it is what they leave that cannot cross a break.
    is_at_end: bool = False


def quiet_stop(position: int, is_for_all: bool = False) -> tuple[Check, Stop]:
    return list, Stop("", ("", 0), position=position, is_quiet=True, is_for_all=is_for_all)


def cannot_leave(value: object) -> bool:
    kinds = (Conflict, MaybeUnbound, FunctionType, Iterator)
    return isinstance(value, kinds) or any(isinstance(leaf, kinds) for leaf in nested.flatten(value)[0])


def maybe_aliases(results: Sequence[object], are_written: bool) -> list[bool]:
    """Which results a graph would give as copies, though they may share memory with something else."""
    leaves = [nested.flatten(each)[0] for each in results]
    memories = [[cast(Traced, x._data).memory for x in each if isinstance(x, Tensor)] for each in leaves]
    leaving = {memory for each in memories for memory in each}

    def is_shared(memory: Memory) -> bool:
        others = [other for other in memory.maybe_same if other is not memory]
        outside = bool(memory.unwritable) or any(other.is_input for other in others)
        return not leaving.isdisjoint(others) or (are_written and outside)

    has_views = (any(isinstance(x, np.ndarray) and x.base is not None for x in each) for each in leaves)
    return [has_view or any(map(is_shared, each)) for has_view, each in zip(has_views, memories, strict=True)]


class Progress:
    """How far a trace of a piece has come."""

    def __init__(self) -> None:
        self.position = -1
        #: The position of the item, in a piece that is a loop.
        self.iteration: int | None = None
        self.results: Sequence[object] = ()
        self.aliases: Sequence[bool] = ()
        #: The statement that ran a forward pass which a gradient may yet take over. Only a tape keeps that.
        self.unfinished_pass: int | None = None

    def reach(self, position: int) -> None:
        if not replay.has_traced_pass():
            self.unfinished_pass = None
        elif self.unfinished_pass is None:
            self.unfinished_pass = self.position
        self.position = position
