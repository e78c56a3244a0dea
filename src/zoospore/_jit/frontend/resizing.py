"""Tensors whose size differs between the paths through a region. Such an axis gets an unknown size.

That makes the graph run in stages, which is not worth it for a variable that is never used again. So the
first trace gives a placeholder, and if that is used the function is traced again.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.sizes.expressions import is_surely
from zoospore._graph.sizes.unknowns import Guesses, is_unknown, unknowns_in

#: They are None on a path that has no such tensor. An empty one travels in its place.
Sizes = Sequence[int | None]


@dataclass
class Resizable:
    """The names of the variables whose sizes may differ, in one trace."""

    names: frozenset[str] = frozenset()
    #: The others whose sizes do, each after the reason that its placeholder gives.
    _refused: set[tuple[str, str]] = field(default_factory=set)

    def refuse(self, name: str, reason: str) -> None:
        self._refused.add((reason, name))

    def wanted_for(self, failure: str) -> frozenset[str]:
        """The further names with which a trace would get past this failure."""
        return frozenset(name for reason, name in self._refused if reason in failure)


class OpenAxes:
    """Those of one region. It is made before the region is traced."""

    def __init__(self, guesses: Guesses, resizable: Resizable) -> None:
        self._guesses, self.resizable, self._first = guesses, resizable, len(guesses.made)
        self._opened: set[int] = set()
        self._joined: dict[Hashable, int] = {}
        self._claimed: set[int] = set()

    def begin(self) -> None:
        """Another path's values are about to be joined to the forms."""
        self._joined, self._claimed = {}, set()

    def among(self, kind: TensorType) -> tuple[int, ...]:
        return tuple(axis for axis, size in enumerate(kind.shape) if size in self._opened)

    def is_inner(self, sizes: object) -> bool:
        """Whether one of them is found in the region, and so has no meaning after it."""
        found = unknowns_in(sizes)
        return bool(found) and not set(found).isdisjoint(self._guesses.made[self._first :])

    def _is_kept(self, old: int, new: int | None) -> bool:
        if new is None:
            return not self.is_inner(old)
        if is_unknown(old) or is_unknown(new):
            return is_surely(old, new) and not self.is_inner(old)
        return old == new

    def _size(self, old: int, new: int | None, is_open: bool) -> int:
        """Axes that are alike on each path share their size."""
        if self._is_kept(old, new):
            return old
        if (key := (old, new, is_open)) not in self._joined:
            is_free = is_open and old not in self._claimed
            self._joined[key] = size = old if is_free else self._guesses.new()
            self._claimed.add(size)
            self._opened.add(size)
        return self._joined[key]

    def covers(self, old: TensorType, new: Sizes) -> bool:
        """Whether `old` has the new sizes too, with no axis open."""
        return all(map(self._is_kept, old.shape, new))

    def joined(self, old: TensorType, open_axes: Collection[int], new: Sizes) -> TensorType:
        shape = [self._size(size, new[axis], axis in open_axes) for axis, size in enumerate(old.shape)]
        return old if all(map(is_surely, shape, old.shape)) else old.contiguous(shape)
