"""A Cell's `_cells` and `_params`, which programs edit directly to swap a layer or a weight."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any


class Registry(OrderedDict[str, Any]):
    """An ordered dict whose entries are also attributes of its owner."""

    def __init__(self, owner: object, entries: Mapping[str, Any]) -> None:
        # A strong reference would leave the weights of a dropped network to the cycle collector.
        self._owner = weakref.ref(owner)
        super().__init__()
        for name, value in entries.items():
            super().__setitem__(name, value)

    def _attributes(self) -> dict[str, Any]:
        owner = self._owner()
        return {} if owner is None else vars(owner)

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        self._attributes()[name] = value

    def __delitem__(self, name: str) -> None:
        self.pop(name)

    def pop(self, name: str, *default: Any) -> Any:
        if name in self:
            self._attributes().pop(name, None)
        return super().pop(name, *default)

    def popitem(self, last: bool = True) -> tuple[str, Any]:
        name, value = super().popitem(last)
        self._attributes().pop(name, None)
        return name, value

    def clear(self) -> None:
        while self:
            self.popitem()

    def copy(self) -> OrderedDict[str, Any]:  # type: ignore[override]
        return OrderedDict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy has no owner, until a Cell's `__setstate__` adopts it.
        return OrderedDict, (), None, None, iter(self.items())
