"""Python that runs for real while a trace is paused: caches, the environment and imports."""

from __future__ import annotations

import importlib
import logging
import os
import platform
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, singledispatch
from types import FunctionType, MethodType
from typing import TYPE_CHECKING

import torch

from zoospore._core import nested, staging, tape
from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import DispatchMode, storage_key, without_dispatch_modes
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.locations import UNBOUND, Location, same
from zoospore._jit.frontend.watcher import IDENTITY
from zoospore._jit.tracing.symbols import is_traced_number, plain

if TYPE_CHECKING:
    from zoospore._jit.frontend.session import Session


_LOOKUPS = ("get", "__getitem__", "__contains__")
_WEAK_TABLES = weakref.WeakKeyDictionary, weakref.WeakValueDictionary, weakref.WeakSet
#: The code with which a `singledispatch` function chooses by class.
_DISPATCH = singledispatch(id).dispatch.__code__
#: Standard functions that only look something up.
_QUERIES = {
    id(function): function
    for function in (
        *(os.getenv, os.cpu_count, os.fspath, os.path.join, os.path.basename, os.path.splitext),
        *(platform.system, platform.machine, platform.python_version, importlib.import_module),
        *(logging.getLogger, logging.Logger.isEnabledFor, logging.Logger.getEffectiveLevel),
        torch.compiler.is_compiling,
    )
}


def is_query(function: object) -> bool:
    """Whether it is a standard function that does no harm if a guard calls it again."""
    if isinstance(function, MethodType) and getattr(function, "__name__", "") in _LOOKUPS:
        return function.__self__ is os.environ or isinstance(function.__self__, _WEAK_TABLES)
    if isinstance(function, FunctionType) and function.__code__ is _DISPATCH:
        return True
    return id(function) in _QUERIES or type(function) is weakref.ref


class _Answer(Location):
    """What a function gives for fixed arguments. The guard asks again."""

    def __init__(
        self, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> None:
        super().__init__(function, getattr(function, "__name__", ""))
        self._given = (*args, *kwargs.items())
        self.ask = partial(function, *args, **kwargs)

    def __hash__(self) -> int:
        return super().__hash__()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Answer) and super().__eq__(other) and same(other._given, self._given)

    def get(self) -> object:
        try:
            return self.ask()
        except Exception:
            return UNBOUND


class _OutOfOrder(DispatchMode):
    """Refuses the tensors that the graph will have changed by the time it gets to this point."""

    def __init__(self, session: Session) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._changed = {
            storage_key(session.real_payload(holder))
            for holder, first in session.captures
            if first.memory.version or session.peek(holder).memory is not first.memory
        }

    def __torch_dispatch__(
        self,
        func: Callable[..., object],
        types: Sequence[type],
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        for leaf in nested.flatten((tuple(args), kwargs))[0]:
            if isinstance(leaf, torch.Tensor) and storage_key(leaf) in self._changed:
                raise GraphBreak("a cache is filled, or a module imported, from state that this call changes")
        return func(*args, **(kwargs or {}))


@contextmanager
def for_real(session: Session) -> Iterator[None]:
    """What the block makes outlives the trace, so its tensors have to be real."""
    state, order = staging.state, _OutOfOrder(session)
    before = state.tracer, state.falling_back
    state.tracer, state.falling_back = None, "eager"
    try:
        with without_dispatch_modes(), tape.separate(), order:
            yield
    finally:
        state.tracer, state.falling_back = before


def ask(session: Session, function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """Calls a function that does no harm if it is called again, and guards its answer."""
    if any(map(is_traced_number, nested.flatten((args, kwargs))[0])):
        args, kwargs = nested.map_leaves(plain, (args, kwargs))
    watcher, answer = session.watcher, _Answer(function, args, kwargs)
    for leaf in nested.flatten((args, kwargs))[0]:
        watcher.note_use(leaf, IDENTITY)
        if not (policy.is_constant(leaf) or watcher.is_outside(leaf) or isinstance(leaf, type)):
            raise GraphBreak(f"{answer} is given a {type(leaf).__name__} that is another on each call")
    try:
        with for_real(session):
            watcher.watch(answer)
            return answer.ask()
    except GraphBreak:
        # The eager call fills the cache, and then the function is worth tracing again.
        if statistics := getattr(function, "cache_info", None):
            watcher.watch(_Answer(lambda: statistics().currsize, (), {}))
        raise
