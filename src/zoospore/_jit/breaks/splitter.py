"""Decides which of the functions that a break calls are split in turn, and keeps their plans."""

from __future__ import annotations

import weakref
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import NamedTuple, cast

from zoospore._core import staging
from zoospore._jit import faults
from zoospore._jit.breaks.generation import skeleton_of
from zoospore._jit.breaks.outline import Outline
from zoospore._jit.breaks.plans import Function, Plan
from zoospore._jit.fallback import Notices
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.generality import Declaration
from zoospore._jit.frontend.terms import Terms
from zoospore._jit.frontend.tracer import Failure
from zoospore._jit.rewrite import nested_code
from zoospore._jit.rewrite.functions import definition_of

#: One compiled function keeps plans for so many Cells and closures. Those beyond share one for each code.
_MOST_PLANS = 4096


class _Source(NamedTuple):
    outline: Outline
    skeleton: CodeType


def _forward(function: Function, /, *args: object, **kwargs: object) -> object:
    """Stands for what has no statements that could be split."""
    return function(*args, **kwargs)


_FORWARD = cast(FunctionType, _forward)
vars(_FORWARD).update(_opaque=False, _stands_in=True)


def _is_from_zoospore(value: object) -> bool:
    home = value if isinstance(value, type | FunctionType | ModuleType) else type(value)
    name = home.__name__ if isinstance(home, ModuleType) else home.__module__
    return str(name).partition(".")[0] == "zoospore"


def _computes_with_tensors(function: FunctionType) -> bool:
    """A break may call any library, and one that knows nothing of us has nothing to compile."""
    if vars(function).get("_forwards") or function.__name__ == "construct":
        return True
    return policy.is_users(function) and any(map(_is_from_zoospore, list(function.__globals__.values())))


class Splitter:
    """Serves the calls of one compiled function that cannot run as one graph."""

    def __init__(self, terms: Terms, notices: Notices) -> None:
        self.terms, self.notices, self._calls = terms, notices, 0
        self.declaration: Declaration | None = None
        #: By the id of the code, which each value keeps alive.
        self._sources: dict[int, tuple[CodeType, _Source | None]] = {}
        self._wanted: dict[int, tuple[CodeType, bool]] = {}
        #: The code of the functions that skeletons define, which are others on each call.
        self._local: set[int] = set()
        self._plans: dict[tuple[int, ...], tuple[object, Plan]] = {}
        #: Objects that have no plan of their own, and the call that first met each.
        self._met: dict[int, tuple[weakref.ref[object], int]] = {}

    @property
    def has_split(self) -> bool:
        return bool(self._plans)

    def call(self, function: Function, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        state = staging.state
        before = state.falling_back, state.part
        state.falling_back, state.part = "parts", self.callee
        self._calls += 1
        try:
            return (self._split(function) or function)(*args, **kwargs)
        finally:
            state.falling_back, state.part = before

    def callee(self, function: Function, is_compiled: bool = False, is_forwarded: bool = False) -> Function:
        """What to call in place of `function`. `is_compiled`: as under `jit`, it has to be compiled.

        `is_forwarded`: compiling it whole has just failed, so that is not tried again.
        """
        plain = function.__func__ if type(function) is MethodType else function
        if type(plain) is FunctionType:
            code = plain.__code__
            if id(code) not in self._wanted:
                self._wanted[id(code)] = code, _computes_with_tensors(plain)
            if not (is_compiled or self._wanted[id(code)][1]):
                return function
            if split := self._split(function):
                return split
            is_compiled |= plain.__name__ == "construct" and not is_forwarded
        elif not is_compiled:
            call = type(function).__call__
            is_users = type(call) is FunctionType and policy.is_users(call)
            return self.callee(MethodType(call, function)) if is_users else function
        if not is_compiled:
            return function
        plan = self._plan(_FORWARD, getattr(function, "__self__", function))
        return partial(plan.function_for(_FORWARD), function) if plan else function

    def _split(self, function: Function) -> Function | None:
        owner, plain = (
            (function.__self__, function.__func__) if type(function) is MethodType else (None, function)
        )
        if type(plain) is not FunctionType or (plan := self._plan(plain, owner)) is None:
            return None
        skeleton = plan.function_for(plain)
        return skeleton if owner is None else MethodType(skeleton, owner)

    def _source(self, function: FunctionType) -> _Source | None:
        code = function.__code__
        if id(code) not in self._sources:
            try:
                source = _source_of(function)
            except Exception as error:
                source, line = None, (code.co_filename, code.co_firstlineno)
                self.notices.add(Failure(faults.reason_for(error), line), is_break=False)
            self._sources[id(code)] = code, source
            self._local.update(map(id, nested_code(source.skeleton) if source else ()))
        return self._sources[id(code)][1]

    def _plan(self, function: FunctionType, owner: object) -> Plan | None:
        """Each layer has a plan and graphs of its own, as it has weights and settings of its own."""
        code = function.__code__
        key: tuple[int, ...] = id(code), id(function), id(owner)
        if found := self._plans.get(key):
            return found[1]
        if (source := self._source(function)) is None:
            return None
        is_own = id(code) not in self._local and len(self._plans) < _MOST_PLANS
        is_own = is_own and self._lasts(function) & (owner is None or self._lasts(owner))
        key = key if is_own else (id(code), id(function.__globals__))
        if key not in self._plans:
            self._plans[key] = (function, owner) if is_own else None, Plan(self, *source, function, is_own)
        return self._plans[key][1]

    def _lasts(self, thing: object) -> bool:
        """What the first call meets is taken to last. Later, it has to outlive a call."""
        if self._calls == 1 or (isinstance(thing, FunctionType) and "<" not in thing.__code__.co_qualname):
            return True
        key, met = id(thing), self._met
        if key not in met and type(thing).__weakrefoffset__:
            met[key] = weakref.ref(thing, lambda _: met.pop(key, None)), self._calls
        return key in met and met[key][1] < self._calls


def _source_of(function: FunctionType) -> _Source | None:
    code = function.__code__
    if not policy.is_traced(function):
        return None
    if (definition := definition_of(code, function.__globals__)) is None:
        return None
    outline = Outline(code, definition)
    # In a class, Python gives such a variable another name.
    if any(name.startswith("__") and not name.endswith("__") for name in outline.variables):
        return None
    return _Source(outline, skeleton_of(outline))
