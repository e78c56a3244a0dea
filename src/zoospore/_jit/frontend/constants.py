"""`constexpr`: a function that runs for real while a trace is paused, and whose result is a constant."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import torch

from zoospore._core import nested
from zoospore._core.holder import Holder, wrap
from zoospore._core.staging import GraphBreak
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.forms import RuntimeChoice, parts_beside_choices
from zoospore._jit.frontend.locations import Attribute
from zoospore._jit.frontend.queries import for_real
from zoospore._jit.frontend.session import Session
from zoospore._jit.frontend.text import RuntimeText
from zoospore._jit.frontend.watcher import IDENTITY
from zoospore._jit.tracing.scope import Scope
from zoospore._jit.tracing.symbols import is_traced_number, plain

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


def _is_pure(session: Session, run: Callable[[], object]) -> bool:
    """Whether it can be traced, and then changes, draws and prints nothing."""
    try:
        path = session.explore(run, Scope(session.recorder.scope))
        has_effects = any(node.effects for node in path.scope.builder.nodes)
        return not (path.raised or path.changes or path.scope.written() or has_effects)
    except GraphBreak:
        return False


def _computed(
    session: Session,
    function: Callable[..., object],
    structure: nested.Structure,
    given: list[object],
    reuse: bool,
) -> object:
    known = _results.setdefault(session, {})
    with for_real(session):
        args, kwargs = nested.unflatten(structure, given)
        key = function, Arguments(args, kwargs).key, *(id(leaf) for leaf in given if type(leaf) is Tensor)
        if key not in known or not reuse:
            known[key] = function(*args, **kwargs), given
    return known[key][0]


def evaluate(
    session: Session,
    function: Callable[..., object],
    args: Sequence[object],
    kwargs: dict[str, object],
    reuse: bool,
) -> object:
    """With an argument that is known only when the graph runs, the function is traced like any other.

    So it is with symbolic sizes, if that makes no difference. If not, they are pinned.
    """
    leaves, structure = nested.flatten((args, kwargs), parts_beside_choices)
    given = [_real(session, leaf) for leaf in leaves]

    def traced() -> object:
        return session.callee(function)(*args, **kwargs)

    if any(leaf is _UNKNOWN for leaf in given):
        return traced()
    with session.watcher.disowning():
        stays_open = any(map(is_traced_number, given)) and _is_pure(session, traced)
        result = None if stays_open else _computed(session, function, structure, [*map(plain, given)], reuse)
    return traced() if stays_open else nested.map_leaves(partial(_traced, session), result)
