"""`constexpr`: a function that runs for real while a trace is paused, and whose result is a constant."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from typing import Any

import torch

from zoospore._core import nested
from zoospore._core.holder import Holder, wrap
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.forms import RuntimeChoice, parts_beside_choices
from zoospore._jit.frontend.locations import Attribute
from zoospore._jit.frontend.queries import for_real
from zoospore._jit.frontend.session import Session
from zoospore._jit.frontend.text import RuntimeText
from zoospore._jit.frontend.watcher import IDENTITY

_UNKNOWN = object()
#: What each trace has computed, with the arguments, whose ids the key may hold.
_results = weakref.WeakKeyDictionary[Session, dict[Hashable, tuple[object, object]]]()


def _real(session: Session, leaf: object) -> object:
    """What the function may be given in place of `leaf`."""
    watcher = session.watcher
    if type(leaf) is Tensor and session.is_outside(leaf):
        # This ties the graph to that very Tensor.
        watcher.watch(Attribute(leaf, "__class__"))
    elif type(leaf) is Tensor:
        known = session.recorder.values([leaf._data])[0].constant
        with for_real(session):
            return _UNKNOWN if known is None else wrap(known.clone())
    elif isinstance(leaf, Holder | RuntimeText | RuntimeChoice) or watcher.is_fresh(leaf):
        watcher.note_use(leaf, IDENTITY)
        return _UNKNOWN
    return leaf


def _traced(session: Session, leaf: object) -> object:
    if type(leaf) is Tensor:
        return wrap(torch.ops.aten.lift_fresh(session.real_payload(leaf)))
    session.watcher.reach(leaf)
    return leaf


def evaluate(
    session: Session, function: Callable[..., Any], args: Any, kwargs: dict[str, Any], reuse: bool
) -> Any:
    """With an argument that is known only when the graph runs, the function is traced like any other."""
    leaves, structure = nested.flatten((args, kwargs), parts_beside_choices)
    given = [_real(session, leaf) for leaf in leaves]
    if any(leaf is _UNKNOWN for leaf in given):
        return session.callee(function)(*args, **kwargs)
    known = _results.setdefault(session, {})
    with for_real(session):
        args, kwargs = nested.unflatten(structure, given)
        key = function, Arguments(args, kwargs).key, *(id(leaf) for leaf in given if type(leaf) is Tensor)
        if key not in known or not reuse:
            known[key] = function(*args, **kwargs), given
    return nested.map_leaves(lambda leaf: _traced(session, leaf), known[key][0])
