"""A Cell's `_cells` and `_params`, which programs edit directly to swap a layer or a weight."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from zoospore._core import staging


class Registry(OrderedDict[str, Any]):
    """An ordered dict whose entries are also attributes of its owner."""

    def __init__(self, owner: object, entries: Mapping[str, Any]) -> None:
        # A strong reference would leave the weights of a dropped network to the cycle collector.
        self._owner = weakref.ref(owner)
        #: The keys in order, from the first use of a position until that order changes.
        self._keys: list[str] | None = None
        super().__init__()
        for name, value in entries.items():
            super().__setitem__(name, value)

    def _attributes(self) -> dict[str, Any]:
        owner = self._owner()
        return {} if owner is None else vars(owner)

    @staging.opaque
    def key_at(self, position: int) -> str:
        if self._keys is None or len(self._keys) != len(self):
            self._keys = list(self)
        return self._keys[position]

    def _forget(self, name: str) -> None:
        self._attributes().pop(name, None)
        if self._keys and self._keys.pop() != name:
            self._keys = None

    def __setitem__(self, name: str, value: Any) -> None:
        if self._keys is not None and name not in self:
            self._keys.append(name)
        super().__setitem__(name, value)
        self._attributes()[name] = value

    def __delitem__(self, name: str) -> None:
        self.pop(name)

    def pop(self, name: str, *default: Any) -> Any:
        if name in self:
            self._forget(name)
        return super().pop(name, *default)

    def popitem(self, last: bool = True) -> tuple[str, Any]:
        name, value = super().popitem(last)
        self._forget(name)
        return name, value

    def move_to_end(self, key: str, last: bool = True) -> None:
        super().move_to_end(key, last)
        self._keys = None

    def clear(self) -> None:
        while self:
            self.popitem()

    def copy(self) -> OrderedDict[str, Any]:  # type: ignore[override]
        return OrderedDict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy has no owner, until a Cell's `__setstate__` adopts it.
        return OrderedDict, (), None, None, iter(self.items())
