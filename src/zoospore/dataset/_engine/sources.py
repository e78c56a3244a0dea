"""The steps that start a pipeline."""

import functools
import hashlib
import itertools
import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from zoospore.dataset import _randomness
from zoospore.dataset._engine import running
from zoospore.dataset._engine.ordering import mixed
from zoospore.dataset._engine.rows import Row, weight
from zoospore.dataset._engine.step import Pass, Place, Step
from zoospore.dataset._samplers import Population, Sampler, Shuffle

#: How much of a stream of records is held to shuffle it.
SHUFFLE_BYTES = 2**28


class Indexed(Step):
    """Rows that can be fetched in any order, which a sampler chooses."""

    def __init__(
        self,
        columns: Sequence[str],
        population: Callable[[], Population],
        fetch: Callable[[Any], Row],
        sampler: Sampler,
        place: Place,
        workers: int,
    ) -> None:
        super().__init__(columns, (), place, workers)
        self.population, self.fetch, self.sampler = population, fetch, sampler
        self.paths: Sequence[object] = ()

    def origin(self, task: Any) -> str | None:
        return str(self.paths[task[0]]) if self.paths else None

    def record(self, task: object) -> Hashable:
        index, _ = cast(tuple[object, _randomness.Key], task)
        return index if isinstance(index, int | np.integer) else None

    def indices(self, turn: Pass) -> Iterable[Any]:
        # Every shard has to be cut from the same order.
        seed = self.seed.value(unset=0 if self.sampler.is_sharded() else None)
        return self.sampler.draw(self.population(), np.random.default_rng([seed, turn.number]))

    def tasks(self, turn: Pass) -> Iterator[Any]:
        return zip(self.indices(turn), self.keys(turn), strict=False)

    def make(self, task: Any) -> Row:
        _randomness.start_row(task[1], self.runs_users_code)
        return self.fetch(task[0])

    def size(self) -> int:
        return self.sampler.count(self.population())


class Iterated(running.Sequential):
    """The rows of a call of `start`, which is told if they are only looked at, for their count or shapes."""

    def __init__(
        self, columns: Sequence[str], start: Callable[[bool], Iterator[Row]], size: Callable[[], int | None]
    ) -> None:
        super().__init__(columns)
        self._start, self._size = start, size

    def tasks(self, turn: Pass) -> Iterator[Row]:
        return self._start(not self._passes)

    def size(self) -> int:
        return super().size() if (size := self._size()) is None else size


class Streamed(Step):
    """Files that are read from start to end. `records` lists a file's records and `parse` makes each a row.

    A shard is a run of records, equal in length for all; without `equal_shards`, every so many files.
    """

    def __init__(
        self,
        columns: Sequence[str],
        files: Sequence[Path],
        records: Callable[[Path], Iterable[Any]],
        parse: Callable[[Any], Row],
        shuffle: Shuffle,
        shard: tuple[int, int],
        limit: int | None,
        workers: int,
        equal_shards: bool = True,
    ) -> None:
        super().__init__(columns, workers=workers)
        self._shards, self._shard = shard
        if not equal_shards:
            if len(files) < self._shards:
                raise RuntimeError(
                    f"{len(files)} files cannot fill {self._shards} shards. Set shard_equal_rows=True."
                )
            files, self._shards, self._shard = files[self._shard :: self._shards], 1, 0
        self._files, self._records, self._parse = files, records, parse
        self._shuffle, self._limit = shuffle, limit
        self._count = functools.cache(lambda file: sum(1 for _ in records(file)))

    def _shard_size(self) -> int:
        return -(-sum(map(self._count, self._files)) // self._shards)

    def _pieces(self, files: Sequence[Path]) -> Iterator[Iterable[Any]]:
        if self._shards == 1:
            yield from map(self._records, files)
            return
        wanted = self._shard_size()
        skipped = wanted * self._shard
        for file in itertools.cycle(files):
            if not wanted:
                return
            if (taken := min(self._count(file) - skipped, wanted)) > 0:
                yield itertools.islice(self._records(file), skipped, skipped + taken)
                wanted -= taken
            skipped = max(skipped - self._count(file), 0)

    def tasks(self, turn: Pass) -> Iterator[Any]:
        generator = np.random.default_rng([self.seed.value(0 if self._shards > 1 else None), turn.number])
        files = self._files
        if self._shuffle not in (Shuffle.FALSE, Shuffle.INFILE):
            files = [files[at] for at in generator.permutation(len(files))]
        pieces: Iterable[Iterable[Any]] = self._pieces(files)
        if self._shuffle not in (Shuffle.FALSE, Shuffle.FILES):
            pieces = pieces if self._shuffle == Shuffle.INFILE else [itertools.chain.from_iterable(pieces)]
            pieces = (_shuffled(iter(piece), generator) for piece in pieces)
        return itertools.islice(itertools.chain.from_iterable(pieces), self._limit)

    def record(self, task: object) -> Hashable:
        return hashlib.sha256(pickle.dumps(task)).digest()

    def make(self, task: Any) -> Row:
        return self._parse(task)

    def size(self) -> int:
        return min(self._shard_size(), self._limit or self._shard_size())


def _shuffled(records: Iterator[Any], generator: np.random.Generator) -> Iterator[Any]:
    buffer, room = [], SHUFFLE_BYTES
    for record in records:
        buffer.append(record)
        if (room := room - weight(record)) < 0:
            break
    return mixed(buffer, records, generator)
