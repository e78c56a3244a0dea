"""Which attributes of the objects among their arguments traces have used, class by class.

A call need not match one that no trace has used, such as the file names of a batch. If such a one varies or
is bulky, copies go without it from then on, until a trace asks for it.
"""

from __future__ import annotations

import dataclasses
import weakref
from collections import defaultdict
from collections.abc import Collection, Mapping
from types import CellType, FunctionType
from typing import NamedTuple

from zoospore._jit.frontend import objects, policy
from zoospore._jit.frontend.watcher import ALL_ATTRIBUTES


class Summary(NamedTuple):
    """Of the value of an attribute."""

    digest: int
    is_bulky: bool


class Usage:
    def __init__(self) -> None:
        self.left_out: frozenset[str] = frozenset()
        self._used: set[str] = set()
        #: The digests that traces have found in the other attributes; None before the first.
        self._digests: defaultdict[str, set[int]] | None = None

    def unused(self, thing: object) -> dict[str, object]:
        """Those of its attributes that copies have, and that no trace has used."""
        attributes = objects.attributes_of(thing)
        return {name: attributes[name] for name in attributes.keys() - self._used - self.left_out}

    def before_trace(self, unused: Mapping[str, Summary]) -> None:
        if self._digests is not None:
            self.left_out |= {name for name, now in unused.items() if now.digest not in self._digests[name]}

    def add_uses(self, thing: object, names: Collection[str]) -> None:
        self._used.update(names)
        if ALL_ATTRIBUTES in names:
            self._used.update(objects.attributes_of(thing), self.left_out)
        self.left_out -= self._used

    def after_trace(self, unused: Mapping[str, Summary]) -> None:
        self._digests = self._digests or defaultdict(set)
        for name, summary in unused.items():
            self._digests[name].add(summary.digest)
        self.left_out |= {name for name, summary in unused.items() if summary.is_bulky}


_usages = weakref.WeakKeyDictionary[type, Usage | None]()


def usage_of(kind: type) -> Usage | None:
    """None if its instances are never data."""
    try:
        return _usages[kind]
    except KeyError:
        is_plain = kind in (FunctionType, CellType) or not (
            policy.hides_state(kind)
            or hasattr(kind, "__del__")
            or issubclass(kind, policy.IMMUTABLE)
            or any(policy.is_ours(base) and not dataclasses.is_dataclass(base) for base in kind.__mro__)
        )
    return _usages.setdefault(kind, Usage() if is_plain and objects.can_copy(kind) else None)
