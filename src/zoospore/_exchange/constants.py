"""The numbers that a network's own code can read, at which it may start to treat a size differently."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType

import numpy as np

from zoospore._cell.cell import Cell
from zoospore._eager.tensor.tensor import Tensor

_LIBRARIES = {"mindspore", "numpy", "scipy", "torch", "zoospore", *sys.stdlib_module_names}
#: A longer container is data, not settings.
_MOST_ITEMS = 32


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _held(thing: object) -> Iterator[object]:
    """What code reaches from here without a name."""
    if isinstance(thing, Cell):
        yield from (thing.construct, *thing.cells())
    elif isinstance(thing, Tensor | np.ndarray):
        yield from thing.shape
    elif isinstance(thing, MethodType):
        yield from (thing.__func__, thing.__self__)
    elif isinstance(thing, partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, property):
        yield thing.fget
    elif isinstance(thing, staticmethod | classmethod):
        yield thing.__func__
    elif isinstance(thing, range | slice):
        yield from (thing.start, thing.stop, thing.step)
    elif isinstance(thing, CodeType):
        yield from thing.co_consts
    elif isinstance(thing, list | tuple | set | frozenset | dict) and len(thing) <= _MOST_ITEMS:
        yield from [*thing, *thing.values()] if isinstance(thing, dict) else thing
    elif isinstance(thing, FunctionType) and not _is_library(thing.__globals__.get("__name__")):
        yield from (thing.__code__, thing.__defaults__, thing.__kwdefaults__)
        yield from thing.__closure__ or ()
    elif isinstance(thing, CellType):
        # It is empty until its variable is set.
        with suppress(ValueError):
            yield thing.cell_contents
    elif isinstance(thing, type):
        yield from (getattr(thing, name, None) for name in ("__init__", "construct"))


def _namespaces(thing: object) -> list[Mapping[str, object]]:
    """Where code looks names up, starting from here."""
    if isinstance(thing, dict):
        return [thing]
    if isinstance(thing, ModuleType):
        return [] if _is_library(thing.__name__) else [vars(thing)]
    if isinstance(thing, FunctionType):
        return [vars(thing)] + [thing.__globals__] * (not _is_library(thing.__globals__.get("__name__")))
    classes = (thing if isinstance(thing, type) else type(thing)).__mro__
    own: list[Mapping[str, object]] = [vars(kind) for kind in classes if not _is_library(kind.__module__)]
    return [*own, vars(thing)] if type(thing).__dictoffset__ and not isinstance(thing, type) else own


def constants_of(net: object) -> set[int]:
    """Whole and without their sign. They are found by the names in the code, none of which is run."""
    reached: dict[int, object] = {}
    namespaces: dict[int, Mapping[str, object]] = {}
    names, pending = {"__call__", "__wrapped__"}, [net]
    while pending:
        while pending:
            if id(thing := pending.pop()) not in reached:
                reached[id(thing)] = thing
                pending += _held(thing)
                namespaces |= {id(space): space for space in _namespaces(thing)}
                if isinstance(thing, CodeType | str):
                    names.update(thing.co_names if isinstance(thing, CodeType) else [thing])
        named = (space[name] for space in namespaces.values() for name in names & space.keys())
        pending = [thing for thing in named if id(thing) not in reached]
    found = (thing for thing in reached.values() if isinstance(thing, int | float | np.integer))
    return {abs(int(number)) for number in found if -(2**31) < number < 2**31} - {0}
