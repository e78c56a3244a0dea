"""`jit`: finds or traces the graph that suits a call, and runs eagerly where there is none."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Hashable
from types import MethodType, TracebackType
from typing import Any

from zoospore._core import checks, context, infer_boost, staging
from zoospore._core.notices import PACKAGE_FOLDER, user_location
from zoospore._graph.runtime.program import Arenas
from zoospore._jit import fallback
from zoospore._jit.distribution import refuse_eager, trace_for_this_rank
from zoospore._jit.entry import FILE, UNSUITED, Entry, Miss, entry_of
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.guards import Check
from zoospore._jit.frontend.objects import COMPILED
from zoospore._jit.frontend.tracer import Failure
from zoospore._jit.variant import Variant

#: One function is traced at most this often; calls that none of its graphs suits then run eagerly.
MOST_GRAPHS = 32
#: The same for graphs that spoil their own guards, as one that counts its calls in an attribute does.
_MOST_UNSETTLED = 4
_COMPILER_FILES = (FILE, *(os.path.join(PACKAGE_FOLDER, name, "") for name in ("_jit", "_graph")))
_traces = 0


def compile_count() -> int:
    """How many top-level graphs this process has traced."""
    return _traces


class _Compiled(dict[Any, "CompiledFunction"]):
    """Compiled functions kept on the object that they belong to. A copy or a pickle starts without them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


def cached_on(owner: Any, key: Any, make: Callable[[], CompiledFunction]) -> CompiledFunction:
    """One compiled function for each `key`, which lives as long as `owner`."""
    if not isinstance(getattr(owner, "__dict__", None), dict):
        return make()
    # A shallow copy of the owner shares the dict, hence the id.
    store, key = vars(owner).setdefault(COMPILED, _Compiled()), (id(owner), key)
    compiled: CompiledFunction = store.get(key) or store.setdefault(key, make())
    return compiled


def wants_graphs() -> bool:
    """Whether a Cell or a gradient function that is called now should be compiled."""
    how = staging.state.falling_back
    return context.graph_mode() if how is None else how == "parts"


def _without_compiler_frames(traceback: TracebackType | None) -> TracebackType | None:
    kept = []
    while traceback is not None:
        if not traceback.tb_frame.f_code.co_filename.startswith(_COMPILER_FILES):
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback


class CompiledFunction:
    """What `jit` returns. Inside another trace it is simply inlined."""

    def __init__(
        self, function: Callable[..., Any], fullgraph: bool = False, name: str | None = None
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function, self.fullgraph = function, fullgraph
        self.name = name or getattr(function, "__qualname__", type(function).__name__)
        self._entries: dict[Hashable, list[tuple[Check, Entry | Failure]]] = {}
        self._traced = self._unsettled = 0
        self._given_up: Failure | None = None
        self._said: set[object] = set()
        #: That of the graph that ran last, which a call tries before it looks any up.
        self._recent: Entry = lambda args, kwargs: UNSUITED
        self._arenas: Arenas = []

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        if owner is None:
            return self
        if not hasattr(owner, "__dict__"):
            return MethodType(self, owner)
        # A trace must get the same object as the guard that looks this up afterwards.
        return cached_on(
            owner, self, lambda: CompiledFunction(MethodType(self.function, owner), self.fullgraph)
        )

    def __reduce__(self) -> Any:
        # Under a decorator, the function's own name leads here.
        if inspect.isfunction(self.function) and self.function.__globals__.get(self.name) is self:
            return self.name
        return CompiledFunction, (self.function, self.fullgraph, self.name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        state = staging.state
        if state.tracer is not None or state.falling_back == "eager":
            return staging.callee(self.function, mixed=True)(*args, **kwargs)
        try:
            result = (tried := self._recent)(args, kwargs)
            if type(result) is not Miss:
                return result
            arguments = Arguments(args, kwargs)
            return self._look_up(arguments, tried) if result is UNSUITED else self._settle(arguments, result)
        except Exception as error:
            error.__traceback__ = _without_compiler_frames(error.__traceback__)
            raise

    @property
    def has_graphs(self) -> bool:
        return any(callable(outcome) for row in self._entries.values() for _, outcome in row)

    def prepare(self, *args: Any, **kwargs: Any) -> None:
        """Traces the graph for these arguments and runs nothing. A call reports what cannot be compiled."""
        global _traces
        arguments = Arguments(args, kwargs)
        if all(check() is None for check, _ in self._entries.get(arguments.key, ())):
            _traces += 1
            check, traced = trace_for_this_rank(self.name, self.function, arguments)
            if not isinstance(traced, Failure):
                self._remember(arguments, check, entry_of(arguments, check, Variant(traced, self._arenas)))

    def _look_up(self, arguments: Arguments, tried: Entry) -> Any:
        for check, outcome in self._entries.get(arguments.key, ()):
            if isinstance(outcome, Failure):
                if check() is not None:
                    return self._fall_back(arguments, outcome)
            elif (
                outcome is not tried and (result := outcome(arguments.args, arguments.kwargs)) is not UNSUITED
            ):
                self._recent = outcome
                return self._settle(arguments, result)
        return self._first_call(arguments)

    def _first_call(self, arguments: Arguments) -> Any:
        global _traces
        if self._given_up is not None:
            return self._fall_back(arguments, self._given_up, parts=False)
        _traces += 1
        check, traced = trace_for_this_rank(self.name, self.function, arguments)
        if isinstance(traced, Failure) and traced.raised:
            # If the program itself is at fault, eager mode raises the error, at the right line.
            result = self._eagerly(arguments, traced)
            self._remember(arguments, check, traced)
            fallback.report(self.name, traced, self.fullgraph, self._said)
            return result
        if isinstance(traced, Failure):
            self._remember(arguments, check, traced)
            return self._fall_back(arguments, traced)
        holders, variant = check(), Variant(traced, self._arenas)
        # A graph that does not suit the call that made it may mix older values with newer ones.
        if holders is not None and variant.captured(holders) is not None:
            self._recent = enter = entry_of(arguments, check, variant)
            self._remember(arguments, check, enter)
            if traced.unsettled is not None:
                self._unsettle(f"each call changes {traced.unsettled}, which it also reads")
            if (result := enter(arguments.args, arguments.kwargs)) is not UNSUITED:
                return self._settle(arguments, result)
        reason = "what it reads is another object each time, or changed while it was traced"
        return self._fall_back(arguments, self._unsettle(reason))

    def _unsettle(self, reason: str) -> Failure:
        failure = Failure(reason, user_location())
        self._unsettled += 1
        if self._unsettled >= _MOST_UNSETTLED:
            self._given_up = failure
        return failure

    def _remember(self, arguments: Arguments, check: Check, outcome: Entry | Failure) -> None:
        self._entries.setdefault(arguments.key, []).insert(0, (check, outcome))
        self._traced += 1
        if self._traced >= MOST_GRAPHS:
            reason = f"it has been compiled for {MOST_GRAPHS} different shapes or Python values already"
            self._given_up = Failure(reason, user_location())

    def _settle(self, arguments: Arguments, result: Any) -> Any:
        """The result of a graph that suited the call, or that of eager mode if the graph could not finish."""
        if type(result) is not Miss:
            return result
        if result.has_communicated:
            # Running it again would repeat an exchange on this rank alone.
            raise RuntimeError(f"{self.name} failed after it had talked to other ranks: {result.reason}")
        failure = Failure(str(result.reason), user_location())
        # Most likely an exception is due. Eager mode raises it, after the effects that come before it.
        result = self._eagerly(arguments, failure)
        fallback.report(self.name, failure, self.fullgraph, self._said)
        return result

    def _eagerly(self, arguments: Arguments, failure: Failure) -> Any:
        refuse_eager(self.name, failure)
        with fallback.falling_back("eager"):
            return self.function(*arguments.args, **arguments.kwargs)

    def _fall_back(self, arguments: Arguments, failure: Failure, parts: bool = True) -> Any:
        refuse_eager(self.name, failure)
        fallback.report(self.name, failure, self.fullgraph, self._said)
        with fallback.falling_back("parts" if parts else "eager", failure):
            return self.function(*arguments.args, **arguments.kwargs)


def jit(
    function: Callable[..., Any] | None = None,
    *,
    capture_mode: str = "ast",
    jit_level: str = "O0",
    dynamic: int = 0,
    fullgraph: bool = False,
    backend: str = "",
    **options: Any,
) -> Any:
    """Compiles a function, method or Cell class. It gives what eager mode gives.

    With `fullgraph=True`, code that cannot be compiled is an error instead of a warning. `infer_boost="on"`
    selects the attention conventions of Ascend's inference. The other arguments choose among MindSpore's
    compilers; they are checked, and there is one compiler here.
    """
    checks.one_of("jit", "capture_mode", capture_mode, ("ast", "bytecode", "trace"))
    checks.one_of("jit", "jit_level", jit_level, ("O0", "O1", "O2"))
    checks.one_of("jit", "dynamic", dynamic, (0, 1))
    checks.one_of("jit", "backend", backend, ("", "ms_backend", "GE"))
    boost = checks.one_of("jit", "infer_boost", options.get("infer_boost", "off"), ("on", "off"))

    def decorate(target: Any) -> Any:
        if isinstance(target, type) and hasattr(target, "construct"):
            target.construct = CompiledFunction(infer_boost.applied(target.construct, boost), fullgraph)
            return target
        if not callable(target):
            raise TypeError(f"For 'jit', expected a function or a Cell, but got {type(target).__name__}.")
        return CompiledFunction(infer_boost.applied(target, boost), fullgraph)

    return decorate if function is None else decorate(function)
