"""Steps that choose, reorder and join rows. They move tasks, so a row that is left out is never made."""

import itertools
from collections.abc import Callable, Iterator, Sequence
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
            for task in self.inputs[0].tasks(Pass(number, turn.epoch)):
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
        tasks = itertools.islice(self.inputs[0].tasks(Pass(0, turn.epoch)), max(self._places) + 1)
        return (task for at, task in enumerate(tasks) if at in self._places)

    def size(self) -> int:
        return len(self._places)


def split_sizes(sizes: Sequence[float], total: int) -> list[int]:
    """Counts as they are; fractions rounded so that they add up."""
    if not isinstance(sizes, list | tuple) or not sizes:
        raise TypeError(f"For 'split', 'sizes' must be a list of ints or of floats, but got {sizes!r}.")
    if all(isinstance(size, float) for size in sizes):
        if min(sizes) <= 0 or abs(sum(sizes) - 1) > 1e-5:
            raise ValueError(f"For 'split', fractions must be positive and add up to 1, but got {sizes}.")
        counts = [round(size * total) for size in sizes]
        surplus = sum(counts) - total
        counts[next((at for at, count in enumerate(counts) if count > surplus), 0)] -= surplus
    else:
        counts = list(checks.integers("split", "sizes", sizes, 1))
    if sum(counts) != total or min(counts) < 1:
        raise RuntimeError(f"For 'split', {total} rows cannot be split into parts of {counts}.")
    return counts


class Concat(Step):
    def __init__(self, parts: Sequence[Step]) -> None:
        columns = parts[0].columns
        if unlike := [part.columns for part in parts if sorted(part.columns) != sorted(columns)]:
            raise RuntimeError(f"For 'concat', the columns must agree, but got {columns} and {unlike[0]}.")
        super().__init__(columns, [running.reorderable(part) for part in parts])
        self._orders = [[part.columns.index(name) for name in columns] for part in parts]
        self.sampler: Sampler | None = None

    def tasks(self, turn: Pass) -> Iterator[Any]:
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
        row = self.inputs[task[0]].make(task[1])
        return tuple([row[at] for at in self._orders[task[0]]])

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
