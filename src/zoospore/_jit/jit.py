"""`jit`: a function that calls its graphs, or is inlined into another's."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import MethodType, TracebackType
from typing import Any

from zoospore._core import checks, context, infer_boost, staging
from zoospore._jit import declarations, faults
from zoospore._jit.breaks.whole import Whole
from zoospore._jit.entry import Miss
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.generality import Declaration
from zoospore._jit.sharing import Sharing, cached_on


def declaration_of(function: Callable[..., object]) -> Declaration:
    """Which sizes of its arguments vary, whether it is compiled or not."""
    if isinstance(function, CompiledFunction):
        return function.declaration or declarations.of_function(function.function)
    return declarations.of_function(function)


def wants_graphs() -> bool:
    """Whether a Cell or a gradient function that is called now should be compiled."""
    how = staging.state.falling_back
    return context.graph_mode() if how is None else how == "parts"


def _without_compiler_frames(traceback: TracebackType | None) -> TracebackType | None:
    kept = []
    while traceback is not None:
        if not traceback.tb_frame.f_code.co_filename.startswith(faults.FILES):
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback


class CompiledFunction:
    """What `jit` returns. Inside another trace it is simply inlined."""

    def __init__(
        self,
        function: Callable[..., object],
        fullgraph: bool = False,
        name: str | None = None,
        declaration: Declaration | None = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function, self.fullgraph, self.declaration = function, fullgraph, declaration
        self.name = name or getattr(function, "__qualname__", type(function).__name__)
        self._graphs = Whole(self.name, function, fullgraph, declaration_of(self))
        #: Set by `jit`, until the first calls have shown whose graphs this function shares.
        self._sharing: Sharing[CompiledFunction] | None = None

    def __get__(self, owner: object, kind: type | None = None) -> CompiledFunction | MethodType:
        if owner is None:
            return self
        if not hasattr(owner, "__dict__"):
            return MethodType(self, owner)
        # A trace must get the same object as the guard that looks this up afterwards.
        return cached_on(
            owner,
            self,
            lambda: CompiledFunction(
                MethodType(self.function, owner), self.fullgraph, declaration=self.declaration
            ),
        )

    def __reduce__(self) -> str | tuple[type, tuple[object, ...]]:
        # Under a decorator, the function's own name leads here.
        if inspect.isfunction(self.function) and self.function.__globals__.get(self.name) is self:
            return str(self.name)
        return CompiledFunction, (self.function, self.fullgraph, self.name, self.declaration)

    def __call__(self, *args: object, **kwargs: object) -> Any:
        state = staging.state
        if state.tracer is not None or state.falling_back == "eager":
            return staging.callee(self.function, mixed=True)(*args, **kwargs)
        if state.part is not None and not self.fullgraph:
            return state.part(self.function, is_compiled=True)(*args, **kwargs)
        try:
            if self._sharing is not None:
                return self._call_shared(self._sharing, args, kwargs)
            result = (tried := self._graphs.recent)(args, kwargs)
            return self._graphs.call(args, kwargs, tried, result) if type(result) is Miss else result
        except Exception as error:
            error.__traceback__ = _without_compiler_frames(error.__traceback__)
            raise

    def _call_shared(
        self, sharing: Sharing[CompiledFunction], args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object:
        shared = sharing.find(args, kwargs)
        if sharing.passes_function:
            return shared(self.function, *args, **kwargs)
        self._graphs = shared._graphs
        self._sharing = None if sharing.is_settled else sharing
        return shared(*args, **kwargs)

    @property
    def has_graphs(self) -> bool:
        return self._graphs.has_graphs

    def prepare(self, *args: object, **kwargs: object) -> None:
        """Traces the graph for these arguments and runs nothing. A call reports what cannot be compiled."""
        self._graphs.prepare(Arguments(*declarations.with_examples((args, kwargs))))


def jit(
    function: Callable[..., object] | None = None,
    *,
    capture_mode: str = "ast",
    jit_level: str = "O0",
    dynamic: int = 0,
    fullgraph: bool = False,
    backend: str = "",
    **options: object,
) -> Any:
    """Compiles a function, a method or a Cell. It gives what eager mode gives.

    The first call traces the code and makes a graph, which later calls reuse while it suits their arguments.
    Plain `if` and `while` on Tensors are compiled too. A line that cannot be runs in Python, with a
    `FallbackWarning`; `explain` shows what becomes of a call.

    Args:
        function: what to compile, which may be a Cell's class. Without it, `jit(...)` gives a decorator.
        capture_mode, jit_level, backend: choose among MindSpore's compilers. They are checked, and there is
            one compiler here.
        dynamic: 1 makes the first graph one for any sizes of the arguments.
        fullgraph: whether code that cannot be compiled is a `FallbackError`.
        **options: `infer_boost="on"` selects the attention conventions of Ascend's inference. Others have no
            effect.

    Returns:
        A callable that takes the same arguments; for a class, that class with its `construct` compiled.

    Examples:
        >>> @ms.jit
        ... def affine(x):
        ...     return 2 * x + 1
        >>> affine(Tensor([1.0, 2.0])).tolist()
        [3.0, 5.0]
    """
    checks.one_of("jit", "capture_mode", capture_mode, ("ast", "bytecode", "trace"))
    checks.one_of("jit", "jit_level", jit_level, ("O0", "O1", "O2"))
    checks.one_of("jit", "dynamic", dynamic, (0, 1))
    checks.one_of("jit", "backend", backend, ("", "ms_backend", "GE"))
    if not isinstance(fullgraph, bool):
        raise TypeError(f"For 'jit', 'fullgraph' must be a bool, but got {fullgraph!r}.")
    boost = checks.one_of("jit", "infer_boost", options.get("infer_boost", "off"), ("on", "off"))

    declaration = declarations.every_axis if dynamic else None

    def decorate(target: Any) -> Any:
        if isinstance(target, type) and hasattr(target, "construct"):
            target.construct = CompiledFunction(
                infer_boost.applied(target.construct, boost), fullgraph, None, declaration
            )
            return target
        if not callable(target):
            raise TypeError(f"For 'jit', expected a function or a Cell, but got {type(target).__name__}.")
        compiled = CompiledFunction(infer_boost.applied(target, boost), fullgraph, None, declaration)
        name = compiled.name
        compiled._sharing = Sharing(
            target,
            lambda given: CompiledFunction(infer_boost.applied(given, boost), fullgraph, name, declaration),
            (fullgraph, dynamic, boost),
        )
        return compiled

    return decorate if function is None else decorate(function)
