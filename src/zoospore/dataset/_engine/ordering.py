"""Steps that choose, reorder and join rows. They move tasks, so a row that is left out is never made."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks
from zoospore.dataset._engine import running
from zoospore.dataset._engine.rows import Row
from zoospore.dataset._engine.step import Pass, Passing, Step
from zoospore.dataset._samplers import DistributedSampler, RandomSampler, Sampler, Shuffle


def mixed(buffer: list[Any], rest: Iterator[Any], generator: np.random.Generator) -> Iterator[Any]:
    """Draws each item from `buffer`, and fills its place from `rest`."""
    for item in rest:
        at = generator.integers(len(buffer))
        yield buffer[at]
        buffer[at] = item
    yield from (buffer[at] for at in generator.permutation(len(buffer)))


class Shuffled(Passing):
    def __init__(self, source: Step, capacity: int) -> None:
        super().__init__(running.reorderable(source))
        self._capacity = capacity

    def tasks(self, turn: Pass) -> Iterator[Any]:
        tasks, generator = self.inputs[0].tasks(turn), np.random.default_rng([self.seed.value(), turn.number])
        return mixed(list(itertools.islice(tasks, self._capacity)), tasks, generator)


class Repeat(Passing):
    """Without end for `times=None`, when its size is that of one iteration."""

    def __init__(self, source: Step, times: int | None) -> None:
        super().__init__(source)
        self._times = times
        self.is_endless |= times is None

    def tasks(self, turn: Pass) -> Iterator[Any]:
        first = turn.number * (self._times or 2**32)
        for number in itertools.islice(itertools.count(first), self._times):
            empty = True
            for task in self.inputs[0].tasks(turn._replace(number=number)):
                empty = False
                yield task
            if empty:
                return

    def size(self) -> int:
        return self.inputs[0].size() * (self._times or 1)


class Slice(Passing):
    def __init__(self, source: Step, start: int, stop: int | None) -> None:
        super().__init__(running.reorderable(source) if start else source)
        self._start, self._stop = start, stop
        self.is_endless &= stop is None

    def tasks(self, turn: Pass) -> Iterator[Any]:
        return itertools.islice(self.inputs[0].tasks(turn), self._start, self._stop)

    def size(self) -> int:
        return len(range(self.inputs[0].size())[self._start : self._stop])


class Part(Passing):
    """The rows at some places of the first pass, so that parts stay apart even if their source shuffles."""

    def __init__(self, source: Step, places: NDArray[np.intp]) -> None:
        super().__init__(running.reorderable(source))
        self._places = frozenset(places.tolist())

    def tasks(self, turn: Pass) -> Iterator[Any]:
        tasks = itertools.islice(self.inputs[0].tasks(turn._replace(number=0)), max(self._places) + 1)
        return (task for at, task in enumerate(tasks) if at in self._places)

    def size(self) -> int:
        return len(self._places)


def split_sizes(sizes: Sequence[float], total: int) -> list[int]:
    """Counts as they are; fractions rounded so that they add up."""
    if not isinstance(sizes, list | tuple) or not sizes:
        kind = ValueError if isinstance(sizes, list | tuple) else TypeError
        raise kind(f"For 'split', 'sizes' must be a list of ints or of floats, but got {sizes!r}.")
    if all(isinstance(size, float) for size in sizes):
        if min(sizes) <= 0 or abs(sum(sizes) - 1) > 1e-5:
            raise ValueError(f"For 'split', fractions must be positive and add up to 1, but got {sizes}.")
        counts = [round(size * total) for size in sizes]
        surplus = sum(counts) - total
        counts[next((at for at, count in enumerate(counts) if count > surplus), 0)] -= surplus
    elif not all(isinstance(size, Integral) for size in sizes):
        raise ValueError(f"For 'split', 'sizes' must be all ints or all floats, but got {sizes}.")
    else:
        counts = list(checks.integers("split", "sizes", sizes, 1))
    if sum(counts) != total or min(counts) < 1:
        raise RuntimeError(f"For 'split', {total} rows cannot be split into parts of {counts}.")
    return counts


class Concat(Step):
    def __init__(self, parts: Sequence[Step]) -> None:
        super().__init__(parts[0].columns, [running.reorderable(part) for part in parts])
        self._places = [{name: at for at, name in enumerate(part.columns)} for part in parts]
        #: For each column, the first part that gave an array, and that array's dtype and rank.
        self._seen: dict[str, tuple[int, tuple[object, int]]] = {}
        self.sampler: Sampler | None = None

    def tasks(self, turn: Pass) -> Iterator[Any]:
        if unlike := [part.columns for part in self.inputs if sorted(part.columns) != sorted(self.columns)]:
            raise RuntimeError(
                f"For 'concat', the columns must agree, but got {self.columns} and {unlike[0]}."
            )
        parts = [zip(itertools.repeat(at), part.tasks(turn)) for at, part in enumerate(self.inputs)]
        sampler, tasks = self.sampler, itertools.chain.from_iterable(parts)
        if isinstance(sampler, RandomSampler):
            owners = np.repeat(np.arange(len(parts)), [part.size() for part in self.inputs])
            order = np.random.default_rng([self.seed.value(), turn.number]).permutation(owners)
            return (task for owner in order for task in itertools.islice(parts[owner], 1))
        if isinstance(sampler, DistributedSampler):
            return itertools.islice(tasks, sampler.shard_id, None, sampler.num_shards)
        return tasks

    def use(self, sampler: Sampler) -> None:
        in_order = isinstance(sampler, DistributedSampler) and sampler.shuffle == Shuffle.FALSE
        if not isinstance(sampler, DistributedSampler | RandomSampler):
            raise TypeError("For 'concat', the sampler must be a DistributedSampler or a RandomSampler.")
        if sampler.num_samples or (
            sampler.replacement if isinstance(sampler, RandomSampler) else not in_order
        ):
            raise ValueError(
                "For 'concat', the sampler takes no 'num_samples', 'replacement' or shuffled shards."
            )
        self.sampler = sampler

    def make(self, task: Any) -> Row:
        row, places = self.inputs[task[0]].make(task[1]), self._places[task[0]]
        return tuple([self._alike(task[0], name, row[places[name]]) for name in self.columns])

    def _alike(self, part: int, column: str, value: object) -> object:
        if isinstance(value, np.ndarray) and value.size:
            found = value.dtype.kind if value.dtype.kind in "SU" else value.dtype, value.ndim
            first, wanted = self._seen.setdefault(column, (part, found))
            if part != first and found != wanted:
                raise RuntimeError(
                    f"For 'concat', column {column!r} is {wanted[0]} with {wanted[1]} axes in part {first}, "
                    f"but {found[0]} with {found[1]} in part {part}."
                )
        return value

    def size(self) -> int:
        total, sampler = sum(part.size() for part in self.inputs), self.sampler
        if isinstance(sampler, DistributedSampler):
            return len(range(sampler.shard_id, total, sampler.num_shards))
        return total


class Zip(Step):
    def __init__(self, parts: Sequence[Step]) -> None:
        columns = [name for part in parts for name in part.columns]
        if len(set(columns)) < len(columns):
            raise RuntimeError(f"For 'zip', the columns need distinct names, but got {columns}.")
        super().__init__(columns, [running.reorderable(part) for part in parts])
        self.is_endless = all(part.is_endless for part in parts)

    def tasks(self, turn: Pass) -> Iterator[Any]:
        return zip(*[part.tasks(turn) for part in self.inputs], strict=False)

    def make(self, task: Any) -> Row:
        return tuple([value for part, own in zip(self.inputs, task, strict=True) for value in part.make(own)])

    def size(self) -> int:
        return min(part.size() for part in self.inputs)


class Flattened(running.Sequential):
    """The rows of the step that `expand` gives for each row."""

    def __init__(self, source: Step, expand: Callable[[Row], Step]) -> None:
        first = next(running.rows(source, Pass(0)), None)
        super().__init__(source.columns if first is None else expand(first).columns, [source])
        self._expand = expand

    def tasks(self, turn: Pass) -> Iterator[Row]:
        for row in running.rows(self.inputs[0], turn):
            yield from running.rows(self._expand(row), turn)
