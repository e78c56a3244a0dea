"""A trace that goes on after each break, so that `explain` finds them all and still changes nothing.

The statement that breaks is skipped. Its variables keep the values that they had, and whatever needs one that
had none is skipped in turn. Draws and clocks are the exception: they can be asked without harm.
"""

from __future__ import annotations

import copy
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING

import numpy as np

from zoospore._core.staging import ANYTHING, GraphBreak
from zoospore._jit.frontend.forms import Conflict
from zoospore._jit.frontend.locations import UNBOUND, variables_of
from zoospore._jit.frontend.natives import refuse_impure
from zoospore._jit.frontend.session import is_limitation
from zoospore._jit.frontend.terms import Break

if TYPE_CHECKING:
    from zoospore._jit.frontend.session import Session

Function = Callable[..., object]
#: The reason of a break that only follows from another.
SKIPPED = "it needs what a break would have given"
#: A loop whose end is skipped may be endless.
_MOST_SKIPPED = 10_000
_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
_CLOCKS = (time.time, time.time_ns, time.monotonic, time.perf_counter, time.process_time)


class Survey:
    UNKNOWN = Conflict(SKIPPED)

    def __init__(self, session: Session) -> None:
        self._session = session

    def _note(self, error: GraphBreak) -> None:
        found = Break(error.reason, error.location, len(self._session.root.builder.nodes), ends_graph=True)
        self._session.findings.breaks.append(found)

    @contextmanager
    def attempt(self, closure: FunctionType) -> Iterator[None]:
        """Surrounds each statement. `closure` has the variables that it binds."""
        session = self._session
        try:
            yield
            return
        except GraphBreak as error:
            is_endless = len(session.findings.breaks) > _MOST_SKIPPED
            if session.raising or is_endless or session.watcher.is_incomplete:
                raise
            self._note(error)
        except Exception as error:
            if not is_limitation(error):
                raise
            self._note(GraphBreak(f"Python needs a value that depends on a tensor ({error})"))
        for variable in variables_of(closure):
            if variable.get() is UNBOUND or variable.get() is ANYTHING:
                variable.set(self.UNKNOWN)

    def harmless(self, function: Function) -> Function | None:
        """What gives a result like that of `function`, if that is a draw or a clock."""
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        if (
            isinstance(owner, _GENERATORS)
            and name != "shuffle"
            and not isinstance(owner, random.SystemRandom)
        ):
            return partial(self._call, function, getattr(copy.deepcopy(owner), name))
        return partial(self._call, function, function) if any(function is each for each in _CLOCKS) else None

    def _call(self, original: Function, function: Function, /, *args: object, **kwargs: object) -> object:
        try:
            refuse_impure(original)
        except GraphBreak as error:
            if "out" in kwargs:
                raise
            self._note(error)
        return function(*args, **kwargs)
