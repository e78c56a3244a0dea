"""Keeping the rows of a step, so that later passes need not make them."""

import pickle
from collections import deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from zoospore._core.notices import warn_once
from zoospore._formats.scratch import Scratch
from zoospore.dataset import _checks, _randomness
from zoospore.dataset._engine import running
from zoospore.dataset._engine.rows import Row, weight
from zoospore.dataset._engine.step import Pass, Passing, Step


class CacheStatistics(NamedTuple):
    """The mean bytes of a row, and how many rows are in memory and on disk."""

    avg_cache_sz: int
    num_mem_cached: int
    num_disk_cached: int


class _Spilled(NamedTuple):
    start: int
    size: int


class DatasetCache:
    """Keeps the rows of the sources and maps that it is given to: `size` megabytes of them, or all for 0.

    With `spilling`, the rest goes to a temporary file. The rows stay in this process, so the other arguments,
    which name a session of MindSpore's cache server, are only kept.
    """

    def __init__(
        self,
        session_id: int,
        size: int = 0,
        spilling: bool = False,
        hostname: str | None = None,
        port: int | None = None,
        num_connections: int | None = None,
        prefetch_size: int | None = None,
    ) -> None:
        self.session_id = _checks.count("DatasetCache", "session_id", session_id, 0, 2**32 - 1)
        self.size = _checks.count("DatasetCache", "size", size, 0)
        self.spilling = _checks.flag("DatasetCache", "spilling", spilling)
        self.hostname, self.port = hostname, port
        self.num_connections, self.prefetch_size = num_connections, prefetch_size
        self._rows: dict[Hashable, Row | _Spilled] = {}
        self._held = self._spilled = 0
        self._disk: Scratch | None = None

    def __deepcopy__(self, memo: object) -> "DatasetCache":
        return self

    def _put(self, key: Hashable, row: Row) -> None:
        if key in self._rows:
            return
        if not self.size or self._held + weight(row) <= self.size * 2**20:
            self._rows[key], self._held = row, self._held + weight(row)
        elif self.spilling:
            self._disk = disk = self._disk or Scratch()
            start, self._spilled = disk.size, self._spilled + 1
            self._rows[key] = _Spilled(start, disk.write_at(start, pickle.dumps(row)))

    def _get(self, key: Hashable) -> Row:
        if isinstance(row := self._rows[key], _Spilled) and self._disk is not None:
            row = pickle.loads(self._disk.read_at(*row))
        return row

    def get_stat(self) -> CacheStatistics:
        """What is kept so far."""
        total, count = self._held + (self._disk.size if self._disk else 0), len(self._rows)
        return CacheStatistics(total // max(count, 1), count - self._spilled, self._spilled)


class _Misses(Passing):
    """Makes only the rows that are not kept. Each has one more column: whether it is random."""

    def __init__(self, source: Step, cache: DatasetCache, owner: Hashable) -> None:
        super().__init__(source)
        self._cache, self._owner = cache, owner
        #: Of the tasks that are listed, and whose rows have not been given yet.
        self.keys_ahead: deque[Hashable] = deque()

    def tasks(self, turn: Pass) -> Iterator[object]:
        for task in self.inputs[0].tasks(turn):
            record = self.inputs[0].record(task)
            self.keys_ahead.append(key := None if record is None else (self._owner, record))
            yield () if key in self._cache._rows else (task,)

    def make(self, task: tuple[object, ...]) -> Row:
        if not task:
            return ()
        before = _randomness.draws()
        return (*self.inputs[0].make(task[0]), _randomness.draws() != before)


class Cached(running.Made):
    def __init__(self, step: Step, cache: DatasetCache) -> None:
        super().__init__(step)
        self._cache, self._owner, self.gives_new_arrays = cache, object(), False

    def tasks(self, turn: Pass) -> Iterator[Row]:
        misses = _Misses(self.inputs[0], self._cache, self._owner)
        for made in running.rows(misses, turn):
            key = misses.keys_ahead.popleft()
            if not made:
                yield self._cache._get(key)
                continue
            if key is None or made[-1] or misses.runs_users_code:
                warn_once(
                    "A DatasetCache keeps only the rows of readers and of built-in maps that are not random."
                )
            elif row := made[:-1]:
                self._cache._put(key, row)
            yield made[:-1]


def cached(operator: str, step: Step, cache: DatasetCache | None) -> Step:
    return step if cache is None else Cached(step, _checks.typed(operator, "cache", cache, DatasetCache))
