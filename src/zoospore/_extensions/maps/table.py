"""The rows of a map tensor, in the host's memory."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.map_entries import ERASED, MODIFIED, UNCHANGED, Array, Exported

Keys = NDArray[np.int64]
Mask = NDArray[np.bool_]
#: The spread of the initializers of these names.
_SIGMA, _BOUND = 0.01, 0.07
DEFAULT_NAMES = ("normal", "ones", "uniform", "zeros")


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@dataclass(frozen=True)
class Settings:
    dtype: np.dtype[np.generic]
    shape: tuple[int, ...]
    default: str | float
    #: A key is stored once it has been looked up this often.
    permit: int
    #: An export drops a key that none of this many last writes to the table has touched.
    evict: int
    seed: int

    def defaults(self, keys: Keys) -> Array:
        """A random row follows from the seed and the key, so the order of lookups does not matter."""
        shape = (len(keys), *self.shape)
        if self.default not in ("normal", "uniform"):
            number = self.default == "ones" if isinstance(self.default, str) else self.default
            return np.full(shape, number, self.dtype)
        columns = np.arange(1, math.prod(self.shape) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        bits = _mixed(_mixed(keys.view(np.uint64) ^ np.uint64(self.seed))[:, None] + columns)
        high, low = ((half + 0.5) / 2**32 for half in np.divmod(bits, np.uint64(2**32)))
        if self.default == "uniform":
            drawn = (2 * high - 1) * _BOUND
        else:
            drawn = np.sqrt(-2 * np.log(high)) * np.cos(2 * np.pi * low) * _SIGMA
        rows: Array = drawn.reshape(shape).astype(self.dtype)
        return rows


class Table:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        #: Each key's place in the arrays, in the order of insertion.
        self._slots: dict[int, int] = {}
        self._free: list[int] = []
        self._rows: Array = np.empty((0, *self.settings.shape), self.settings.dtype)
        #: For each slot: the clock at its last write, and whether that came after the last export.
        self._stamps, self._is_modified = np.empty(0, np.int64), np.empty(0, np.bool_)
        #: How often each key that is not stored yet has been looked up.
        self._sightings: dict[int, int] = {}
        self._erased: dict[int, None] = {}
        self._clock = 0

    def __len__(self) -> int:
        return len(self._slots)

    def _find(self, keys: Keys) -> Keys:
        """Each key's slot, or -1."""
        return np.fromiter(map(self._slots.get, keys.tolist(), itertools.repeat(-1)), np.int64, len(keys))

    def _new_slots(self, count: int) -> list[int]:
        if (lacking := count - len(self._free)) > 0:
            size = len(self._rows)
            more = max(lacking, size)
            self._rows = np.concatenate(
                [self._rows, np.empty((more, *self.settings.shape), self._rows.dtype)]
            )
            self._stamps = np.pad(self._stamps, (0, more))
            self._is_modified = np.pad(self._is_modified, (0, more))
            self._free[:0] = range(size + more - 1, size - 1, -1)
        return [self._free.pop() for _ in range(count)]

    def _store(self, keys: Keys, rows: Array) -> None:
        if new := list(dict.fromkeys(keys[(slots := self._find(keys)) < 0].tolist())):
            self._slots.update(zip(new, self._new_slots(len(new)), strict=True))
            for key in new:
                self._sightings.pop(key, None)
                self._erased.pop(key, None)
            slots = self._find(keys)
        self._rows[slots], self._stamps[slots], self._is_modified[slots] = rows, self._clock, True

    def read(self, keys: Keys) -> tuple[Array, Mask]:
        """The rows, with a default for each key that is not stored; and which are."""
        is_stored = (slots := self._find(keys)) >= 0
        rows = np.empty((len(keys), *self.settings.shape), self.settings.dtype)
        rows[is_stored], rows[~is_stored] = (
            self._rows[slots[is_stored]],
            self.settings.defaults(keys[~is_stored]),
        )
        return rows, is_stored

    def admit(self, keys: Keys) -> None:
        """Counts one lookup of each distinct key, and stores the defaults of those that have had enough."""
        new = list(dict.fromkeys(keys[self._find(keys) < 0].tolist()))
        if self.settings.permit > 1:
            self._sightings.update({key: self._sightings.get(key, 0) + 1 for key in new})
            new = [key for key in new if self._sightings[key] >= self.settings.permit]
        admitted = np.array(new, np.int64)
        self._store(admitted, self.settings.defaults(admitted))

    def put(self, keys: Keys, rows: Array, wanted: Mask | None = None) -> None:
        """Of a repeated key, the last row stays."""
        self._clock += 1
        self._store(*((keys, rows) if wanted is None else (keys[wanted], rows[wanted])))

    def erase(self, keys: Keys) -> None:
        for key in keys.tolist():
            self._sightings.pop(key, None)
            if (slot := self._slots.pop(key, None)) is not None:
                self._free.append(slot)
                self._erased[key] = None

    def excerpt(self, keys: Keys) -> Table:
        """A table that would answer for these keys as this one does, after any writes to both."""
        part, (rows, is_stored) = Table(self.settings), self.read(keys)
        part._store(keys[is_stored], rows[is_stored])
        part._sightings = {key: self._sightings[key] for key in keys.tolist() if key in self._sightings}
        return part

    def _entries(self) -> tuple[Keys, Keys]:
        return np.fromiter(self._slots, np.int64), np.fromiter(self._slots.values(), np.int64)

    def contents(self) -> tuple[Keys, Array]:
        keys, slots = self._entries()
        return keys, self._rows[slots]

    def evict(self) -> None:
        keys, slots = self._entries()
        self.erase(keys[self._clock - self._stamps[slots] > self.settings.evict])

    def exported(self, incremental: bool) -> Exported:
        """Every entry; or else those that were written or erased since `mark_exported`."""
        self.evict()
        keys, slots = self._entries()
        if not incremental:
            return keys, self._rows[slots], np.full(len(keys), UNCHANGED, np.int32)
        changed, erased = self._is_modified[slots], np.fromiter(self._erased, np.int64)
        statuses = np.repeat(np.array([MODIFIED, ERASED], np.int32), [changed.sum(), len(erased)])
        return np.concatenate([keys[changed], erased]), self._rows[slots[changed]], statuses

    def mark_exported(self) -> None:
        self._is_modified[:], self._erased = False, {}

    def load(self, keys: Keys, rows: Array, statuses: Array) -> None:
        """A full export takes the place of the entries, and an increment is applied to them."""
        if len(keys) and (statuses == UNCHANGED).all():
            self.erase(self._entries()[0])
            self._sightings = {}
        self.erase(keys[statuses == ERASED])
        self._store(keys[statuses != ERASED], rows)
