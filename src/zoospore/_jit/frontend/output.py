"""Logging, warnings and writes to streams. Like `print`, they happen in order when the graph has run."""

from __future__ import annotations

import io
import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import FrameType, FunctionType
from typing import TYPE_CHECKING

import numpy as np

from zoospore._core import nested
from zoospore._core.holder import wrap
from zoospore._core.notices import is_user_frame
from zoospore._core.staging import GraphBreak
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir import operators as ops
from zoospore._jit.frontend import host_values, policy, protocols, text
from zoospore._jit.frontend.locations import Attribute
from zoospore._jit.frontend.terms import Break
from zoospore._jit.rewrite import is_rewritten
from zoospore._jit.rewrite.syntax import RUNTIME

if TYPE_CHECKING:
    from zoospore._jit.frontend.runtime import Runtime

Function = Callable[..., object]
_LEVELS = ("debug", "info", "warning", "warn", "error", "critical", "fatal", "log")
_LOGGING = {
    id(function): function
    for owner in (logging, logging.Logger, logging.LoggerAdapter)
    for name in _LEVELS
    if (function := getattr(owner, name, None))
}
_STREAM_METHODS = ("write", "writelines", "flush")
_CALL = (lambda function, args, kwargs: function(*args, **kwargs)).__code__


class _Shown:
    """An object's text as it was when the object was logged."""

    def __init__(self, thing: object) -> None:
        if hasattr(type(thing), "__float__") or hasattr(type(thing), "__index__"):
            raise GraphBreak(f"a {type(thing).__name__} is logged, which may be shown as a number")
        self._str, self._repr = str(thing), repr(thing)

    def __str__(self) -> str:
        return self._str

    def __repr__(self) -> str:
        return self._repr


def _program_frames() -> Iterator[FrameType]:
    """One for each function of the program, the innermost first. A block of one has a frame of its own."""
    frame: FrameType | None = sys._getframe(1)
    is_new = True
    while frame is not None:
        code = frame.f_code
        if is_rewritten(code) or is_user_frame(frame):
            if is_new:
                yield frame
            is_new = not code.co_name.startswith(RUNTIME)
        frame = frame.f_back


def _caller(level: object) -> Callable[[Function, Sequence[object], Mapping[str, object]], object]:
    """What makes a call from the program's line, since a record and a warning name that."""
    if not isinstance(level, int):
        raise GraphBreak("a stack level depends on a tensor")
    *_, frame = (each for each, _ in zip(_program_frames(), range(max(level, 1)), strict=False))
    names = frame.f_code.co_qualname.split(".")
    name = next(name for name in reversed(names) if name != "<locals>" and not name.startswith(RUNTIME))
    code = _CALL.replace(co_filename=frame.f_code.co_filename, co_firstlineno=frame.f_lineno, co_name=name)
    return FunctionType(code, frame.f_globals)


def _is_error(message: object, category: type[Warning] | None) -> bool:
    """Whether a filter may turn this warning into an exception."""
    kind = type(message) if isinstance(message, Warning) else category or UserWarning
    for action, pattern, filtered, module, line in warnings.filters:
        matches = issubclass(kind, filtered) and (pattern is None or pattern.match(str(message)))
        if matches and (action == "error" or not (module or line)):
            return action == "error"
    return False


def _own(leaf: object) -> object:
    """A graph's operand may lie in its arena, and a handler may keep a record."""
    return wrap(leaf._data.clone()) if type(leaf) is Tensor else leaf


class Output:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._watcher = runtime, runtime.session.watcher
        self._filters = warnings.filters

    def deferred(self, function: Function) -> Function | None:
        """What to call in place of `function`, if that is one of these."""
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", None)
        if id(getattr(function, "__func__", function)) in _LOGGING:
            return partial(self._log, function)
        # Inside `catch_warnings`, the filters are not those that the end of the call will find.
        if function is warnings.warn and warnings.filters is self._filters:
            return self._warn
        if name in _STREAM_METHODS and isinstance(owner, io.IOBase) and self._watcher.is_outside(owner):
            return partial(self._write, function, owner)
        return None

    def _as_it_is_now(self, operands: object) -> object:
        def frozen(leaf: object) -> object:
            if text.is_traced(leaf) or policy.is_constant(leaf) or isinstance(leaf, type | Warning):
                return leaf
            return leaf.copy() if isinstance(leaf, np.ndarray) else _Shown(leaf)

        self._runtime.protocols.operands(protocols.TEXT, operands, depth=protocols.ALL_THE_WAY)
        return nested.map_leaves(frozen, operands)

    def _log(self, function: Function, /, *args: object, stacklevel: object = 1, **kwargs: object) -> None:
        if kwargs.get("exc_info") or kwargs.get("stack_info"):
            raise GraphBreak("a stack or an exception is logged")
        call = _caller(stacklevel)
        text.put_off(
            lambda given: partial(call, function, *nested.map_leaves(_own, given)),
            self._as_it_is_now((args, kwargs)),
        )

    def _warn(
        self,
        message: object,
        category: type[Warning] | None = None,
        stacklevel: object = 1,
        source: object = None,
    ) -> None:
        call = _caller(stacklevel)

        def prepare(message: object) -> Callable[[], object]:
            if _is_error(message, category):
                raise ops.Abort("a warning is an error")
            return partial(call, warnings.warn, (message, category, 1, source), {})

        text.put_off(prepare, self._as_it_is_now(message))

    def _write(self, method: Function, stream: io.IOBase, /, *args: object) -> object:
        self._watcher.watch(Attribute(stream, "closed"))
        if method.__name__ == "writelines" and args:
            args = list(self._runtime.iterable(args[0])), *args[1:]
        kinds = (str, text.RuntimeText) if isinstance(stream, io.TextIOBase) else bytes
        is_fit = all(isinstance(leaf, kinds) for leaf in nested.flatten(args)[0])
        if stream.closed or not (stream.writable() and is_fit) or len(args) != (method.__name__ != "flush"):
            raise GraphBreak("a stream is used in a way that may fail")
        text.put_off(lambda given: partial(method, *given), args)
        if method.__name__ != "write":
            return None
        return host_values.unknown(Break("the number of characters that were written is used"))
