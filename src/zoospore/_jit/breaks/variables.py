"""Which of the variables that cross a break differ so often that no number of graphs would suffice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from zoospore._core.holder import Holder
from zoospore._jit.frontend.arguments import Arguments, is_input, key_of
from zoospore._jit.frontend.locations import UNBOUND

_NUMBERS = (int, float)
#: A list of more numbers than this is data, as from `tolist`.
_MOST_NUMBERS = 64
#: Of these a variable holds few.
_FEW = (Holder, bool, type(None), type(UNBOUND))


def most_values(value: object) -> int:
    """How many graphs may select on a value like it. A number becomes a symbol, unless it is 0 or 1."""
    return 4 if isinstance(value, _NUMBERS) else 2


def _leaves(value: object) -> list[object]:
    return list(Arguments((value,), {}).leaves)


def _selection(value: object) -> int:
    """What of the value selects a graph, besides the shapes of its tensors."""
    parts = Arguments((value,), {})
    return hash((parts.structure, *(is_input(leaf) or key_of(leaf) for leaf in parts.leaves)))


class Variables:
    """The inputs of one piece, as its traces found them."""

    def __init__(self, varying: set[str]) -> None:
        #: The function's variables that are computed from such a one. All its pieces share the set.
        self.varying = varying
        self._seen = defaultdict[str, set[int]](set)
        self._shapes: list[object] = []

    def note(self, values: Mapping[str, object]) -> None:
        shapes = [key_of(leaf) for value in values.values() for leaf in _leaves(value) if is_input(leaf)]
        for name, value in values.items():
            # A number that changes along with the shapes most likely comes from them.
            if type(value) in _NUMBERS and shapes != self._shapes:
                self._seen[name].clear()
            self._seen[name].add(_selection(value))
        self._shapes = shapes

    def varies(self, name: str) -> bool:
        return name in self.varying or len(self._seen[name]) > 1

    def is_hopeless(self, name: str, value: object) -> bool:
        known = [leaf for leaf in _leaves(value) if not (is_input(leaf) or isinstance(leaf, _FEW))]
        if any(isinstance(leaf, np.ndarray | np.generic | Iterator) for leaf in known):
            return True
        if sum(isinstance(leaf, int | float) for leaf in known) > _MOST_NUMBERS:
            return True
        if name in self.varying and known and type(value) not in _NUMBERS:
            return True
        return len(self._seen[name]) > most_values(value)
