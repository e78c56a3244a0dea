"""`copy` and `deepcopy` in a trace. Native code might call any method of an object; these call none."""

from __future__ import annotations

import copy
import copyreg
from types import CellType, FunctionType, MethodType
from typing import TYPE_CHECKING, cast

from zoospore._core import nested
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend import objects, policy
from zoospore._jit.frontend.attributes import Member, attribute
from zoospore._jit.frontend.locations import CONTAINERS
from zoospore._jit.frontend.natives import Natives
from zoospore._jit.frontend.watcher import ALL_ATTRIBUTES

if TYPE_CHECKING:
    from zoospore._jit.frontend.runtime import Runtime

_HOOKS = (
    *("__copy__", "__deepcopy__", "__getnewargs__", "__getnewargs_ex__", "__getstate__", "__new__"),
    *("__reduce__", "__reduce_ex__", "__setstate__"),
)


def _is_plain(runtime: Runtime, thing: object) -> bool:
    """Whether its copy is made of its items and attributes, by no code of its class."""
    kind = type(thing)
    if not objects.can_copy(kind) or kind in (FunctionType, CellType) or kind in copyreg.dispatch_table:
        return False
    names = [*_HOOKS, *(["__setitem__", "append"] * isinstance(thing, CONTAINERS))]
    for name in names if policy.is_users(kind) else ():
        runtime.session.watcher.watch(Member(kind, name))
    return not policy.is_constant(thing) and not any(
        isinstance(getattr(found, "__func__", found), FunctionType)
        for found in (policy.member(kind, name) for name in names)
    )


def _read(runtime: Runtime, thing: object) -> objects.Parts:
    """Its parts, all guarded."""
    watcher = runtime.session.watcher
    runtime.use(thing)
    runtime.access.depend_on_class(thing)
    watcher.note_use(thing, ALL_ATTRIBUTES)
    for name in objects.stores_of(thing):
        watcher.watch(attribute(thing, name))
    watcher.read(objects.own_dict(thing))
    return objects.parts_of(thing)


class _Walk(objects.Walk):
    def __init__(self, runtime: Runtime, is_deep: bool) -> None:
        super().__init__()
        self._runtime, self._is_deep = runtime, is_deep

    def parts(self, thing: object) -> objects.Parts | None:
        if self.objects and not self._is_deep:
            return None
        if objects.is_value(thing) and not isinstance(thing, MethodType):
            return objects.parts_of(thing)
        has_plain_keys = not self._is_deep or all(map(policy.is_constant, objects.keys_in(thing)))
        return _read(self._runtime, thing) if _is_plain(self._runtime, thing) and has_plain_keys else None

    def made(self, structure: nested.Structure, leaves: list[object]) -> object:
        blanks = objects.blanks_like(self.objects)
        for blank in blanks:
            self._runtime.session.watcher.mark_fresh(blank)
        return objects.build(structure, leaves, blanks)


def shallow(runtime: Runtime, x: object) -> object:
    if not _is_plain(runtime, x):
        return Natives(runtime).guarded(copy.copy)(x)
    walk = _Walk(runtime, is_deep=False)
    return walk.made(walk.structure(x), walk.leaves)


def deep(runtime: Runtime, x: object, memo: object = None) -> object:
    walk, natively = _Walk(runtime, is_deep=True), Natives(runtime).guarded(copy.deepcopy)
    structure = walk.structure(x)
    rest = [leaf for leaf in walk.leaves if not _is_atomic(leaf)]
    # Anything else may lead back to what is copied here.
    if memo is not None or not all(type(leaf) is Tensor for leaf in rest):
        return natively(x, memo)
    copies = iter(cast(list[object], natively(rest)))
    return walk.made(structure, [leaf if _is_atomic(leaf) else next(copies) for leaf in walk.leaves])


def _is_atomic(leaf: object) -> bool:
    return policy.is_constant(leaf) or isinstance(leaf, type | FunctionType)
