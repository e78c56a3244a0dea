"""Samplers choose which rows of a source are read, and in what order."""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks
from zoospore.dataset import _checks
from zoospore.dataset._recording import Recorded

_PARTIAL_ROWS = 10**6
_Index = TypeVar("_Index")


class Shuffle(StrEnum):
    """What is shuffled: nothing, all rows, each million of them, the files, or the rows of each file."""

    FALSE = "false"
    ADAPTIVE = "adaptive"
    GLOBAL = "global"
    PARTIAL = "partial"
    FILES = "files"
    INFILE = "infile"


def shuffle_mode(operator: str, shuffle: bool | Shuffle | None) -> Shuffle:
    if shuffle is None or isinstance(shuffle, bool | np.bool_):
        return Shuffle.GLOBAL if shuffle is None or shuffle else Shuffle.FALSE
    if not isinstance(shuffle, Shuffle):
        raise TypeError(f"For '{operator}', 'shuffle' must be a bool or a Shuffle, but got {shuffle!r}.")
    return shuffle


def sample_limit(operator: str, num_samples: int | None) -> int | None:
    """None and 0 both mean all."""
    return None if num_samples is None else checks.integer(operator, "num_samples", num_samples, 0) or None


def shard_of(operator: str, num_shards: int | None, shard_id: int | None) -> tuple[int, int]:
    shards = 1 if num_shards is None else _checks.count(operator, "num_shards", num_shards)
    shard = 0 if shard_id is None else checks.integer(operator, "shard_id", shard_id)
    if (num_shards is None) != (shard_id is None):
        raise _checks.PipelineError(f"For '{operator}', give both 'num_shards' and 'shard_id', or neither.")
    return shards, _checks.count(operator, "shard_id", shard, 0, shards - 1)


class Population(NamedTuple):
    """What a sampler knows of the rows: their number, their classes by column, and how many each file has."""

    size: int
    labels: Callable[[str], Sequence[Any] | NDArray[Any]] | None = None
    files: Sequence[int] = ()
    #: Whether a shard is a run of rows, and not every so many.
    shards_are_runs: bool = False

    def among(self, indices: list[int]) -> "Population":
        labels = self.labels
        chosen = labels and (lambda column: np.asarray(labels(column))[indices])
        return Population(len(indices), chosen, (), self.shards_are_runs)

    def order(self, mode: Shuffle, generator: np.random.Generator) -> NDArray[np.intp]:
        if mode in (Shuffle.GLOBAL, Shuffle.ADAPTIVE):
            return generator.permutation(self.size)
        if mode == Shuffle.FALSE:
            return np.arange(self.size)
        ends = range(0, self.size, _PARTIAL_ROWS) if mode == Shuffle.PARTIAL else np.cumsum(self.files[:-1])
        runs = np.split(np.arange(self.size), np.array(ends, np.intp))
        if mode == Shuffle.FILES:
            return np.concatenate([runs[at] for at in generator.permutation(len(runs))])
        return np.concatenate([generator.permutation(run) for run in runs])


def _as_many_as_promised(sampler: Iterable[_Index]) -> Iterator[_Index]:
    """A pass is as long as the sampler's `__len__`, by which steps are counted; it may never end itself."""
    indices = iter(sampler)
    return _counted(indices, sampler) if isinstance(sampler, Sized) else indices


def _counted(indices: Iterator[_Index], sampler: Sized) -> Iterator[_Index]:
    # A sampler may settle its length when a pass begins.
    first, given = [*itertools.islice(indices, 1)], 0
    promised = len(sampler)
    for index in itertools.islice(itertools.chain(first, indices), promised):
        given += 1
        yield index
    if given < promised:
        raise RuntimeError(
            f"The sampler {type(sampler).__name__} gave {given} indices, but its __len__ promises {promised}."
        )


class Sampler(Recorded):
    """A subclass defines `__iter__`, which gives indices and may read `dataset_size`."""

    # Subclasses often do not call `__init__`.
    child_sampler: "Sampler | None" = None
    num_samples: int | None = None
    dataset_size = 0

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = sample_limit(type(self).__name__, num_samples)

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__.")

    def add_child(self, sampler: "Sampler") -> None:
        """From now on this sampler chooses among the rows that `sampler` gives."""
        if self.child_sampler is not None:
            raise RuntimeError("For 'add_child', this sampler already has a child.")
        self.child_sampler, self._changed_since = sampler, True

    def get_child(self) -> "Sampler | None":
        """The sampler given to `add_child`, or None."""
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        """The most rows that it gives, or None where only the dataset limits them."""
        inner = None if self.child_sampler is None else self.child_sampler.get_num_samples()
        return min(filter(None, (self.num_samples, inner and self._count(Population(inner)))), default=None)

    def is_sharded(self) -> bool:
        """Whether it or a child gives one shard of several."""
        return self.child_sampler is not None and self.child_sampler.is_sharded()

    def get_shuffle_mode(self) -> Shuffle:
        """What this sampler itself shuffles."""
        return Shuffle.FALSE

    def is_shuffled(self) -> bool:
        """Whether it or a child gives a random order."""
        inner = self.child_sampler
        return self.get_shuffle_mode() != Shuffle.FALSE or (inner is not None and inner.is_shuffled())

    def draw(self, rows: Population, generator: np.random.Generator) -> Iterator[Any]:
        """The indices of one pass."""
        inner = None if self.child_sampler is None else list(self.child_sampler.draw(rows, generator))
        own = self._choose(rows if inner is None else rows.among(inner), generator)
        indices = itertools.islice(
            map(int, own) if isinstance(own, np.ndarray) else own, self.num_samples or None
        )
        return indices if inner is None else map(inner.__getitem__, indices)

    def count(self, rows: Population) -> int:
        """The length of a pass."""
        if self.child_sampler is not None:
            rows = rows.among(list(self.child_sampler.draw(rows, np.random.default_rng(0))))
        count = self._count(rows)
        return min(count, self.num_samples or count)

    def _choose(self, rows: Population, generator: np.random.Generator) -> Iterable[Any]:
        self.dataset_size = rows.size
        return _as_many_as_promised(self)

    def _count(self, rows: Population) -> int:
        self.dataset_size = rows.size
        if isinstance(self, Sized):
            return len(self)
        chosen = self._choose(rows, np.random.default_rng(0))
        return sum(1 for _ in itertools.islice(chosen, self.num_samples or None))


class Listed(Sampler):
    """Any iterable of indices, which is iterated anew for each pass."""

    def __init__(self, indices: Iterable[Any], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.indices = (
            list(indices) if iter(indices) is indices and not isinstance(indices, Sized) else indices
        )

    def __iter__(self) -> Iterator[Any]:
        return _as_many_as_promised(self.indices)

    def _count(self, rows: Population) -> int:
        return len(self.indices) if isinstance(self.indices, Sized) else super()._count(rows)


class SequentialSampler(Sampler):
    """The rows in order, from `start_index` on."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        first = 0 if start_index is None else start_index
        self.start_index = _checks.count("SequentialSampler", "start_index", first, 0, sys.maxsize)

    def _choose(self, rows: Population, generator: np.random.Generator) -> range:
        if self.start_index >= max(rows.size, 1):
            raise RuntimeError(f"For 'SequentialSampler', {rows.size} rows have no index {self.start_index}.")
        return range(self.start_index, rows.size)

    def _count(self, rows: Population) -> int:
        return max(rows.size - self.start_index, 0)


class RandomSampler(Sampler):
    """The rows in a new order for each pass; with `replacement`, as many independent draws."""

    def __init__(
        self,
        replacement: bool = False,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
    ) -> None:
        super().__init__(num_samples)
        self.replacement = _checks.flag("RandomSampler", "replacement", replacement)
        self.shuffle = shuffle_mode("RandomSampler", shuffle)

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL if self.replacement else self.shuffle

    def _choose(self, rows: Population, generator: np.random.Generator) -> Iterable[int]:
        if self.replacement and rows.size:
            return generator.integers(rows.size, size=rows.size)
        return rows.order(self.shuffle, generator)

    def _count(self, rows: Population) -> int:
        return rows.size


class DistributedSampler(Sampler):
    """Every `num_shards`-th row. Without `offset`, the shard to start at, short shards wrap around."""

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool | Shuffle = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        shards = checks.integer("DistributedSampler", "num_shards", num_shards)
        shard = checks.integer("DistributedSampler", "shard_id", shard_id)
        self.num_shards, self.shard_id = shard_of("DistributedSampler", shards, shard)
        self.shuffle = shuffle_mode("DistributedSampler", shuffle)
        self.offset = _checks.count("DistributedSampler", "offset", offset, -1, num_shards)

    def get_shuffle_mode(self) -> Shuffle:
        return self.shuffle

    def is_sharded(self) -> bool:
        return self.num_shards > 1 or super().is_sharded()

    def _places(self, size: int) -> range:
        if self.offset >= 0:
            return range((self.shard_id - self.offset) % self.num_shards, size, self.num_shards)
        return range(self.shard_id, size + -size % self.num_shards, self.num_shards)

    def _choose(self, rows: Population, generator: np.random.Generator) -> Iterable[int]:
        places = self._places(rows.size)
        chosen = np.arange(places.start, places.stop, places.step)
        if rows.shards_are_runs and self.offset < 0:
            chosen = np.arange(len(places)) + self.shard_id * len(places)
        return rows.order(self.shuffle, generator).take(chosen, mode="wrap")

    def _count(self, rows: Population) -> int:
        return len(self._places(rows.size))


class SubsetSampler(Sampler):
    """The given indices, in their order."""

    def __init__(self, indices: int | Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        listed = indices if isinstance(indices, Iterable) else [indices]
        self.indices = [checks.integer(type(self).__name__, "indices", index) for index in listed]

    def _choose(self, rows: Population, generator: np.random.Generator) -> Iterable[int]:
        if outside := [index for index in self.indices if not 0 <= index < rows.size]:
            raise RuntimeError(f"For '{type(self).__name__}', {rows.size} rows have no index {outside[0]}.")
        return self.indices

    def get_num_samples(self) -> int | None:
        return min(len(self.indices), self.num_samples or len(self.indices))

    def _count(self, rows: Population) -> int:
        return len(self.indices)


class SubsetRandomSampler(SubsetSampler):
    """The given indices, in a new order for each pass."""

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL

    def _choose(self, rows: Population, generator: np.random.Generator) -> Iterable[int]:
        return generator.permutation(np.array(super()._choose(rows, generator), np.intp))


class WeightedRandomSampler(Sampler):
    """Draws each index with a probability in proportion to its weight, at most as often as there are rows."""

    def __init__(
        self, weights: Sequence[float], num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        if np.asarray(weights).dtype.kind not in "biuf":
            raise TypeError(f"For 'WeightedRandomSampler', 'weights' must be numbers, but got {weights!r}.")
        self.weights = np.array(weights, np.float64, ndmin=1)
        self.replacement = _checks.flag("WeightedRandomSampler", "replacement", replacement)
        if self.weights.ndim > 1 or (self.weights < 0).any() or not 0 < self.weights.sum() < np.inf:
            raise RuntimeError("For 'WeightedRandomSampler', the weights must be finite, >= 0 and not all 0.")

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL

    def _choose(self, rows: Population, generator: np.random.Generator) -> Iterable[int]:
        if len(self.weights) > rows.size:
            raise RuntimeError(
                f"For 'WeightedRandomSampler', {rows.size} rows have {len(self.weights)} weights."
            )
        count = min(self._count(rows), self.num_samples or rows.size)
        return generator.choice(len(self.weights), count, self.replacement, self.weights / self.weights.sum())

    def _count(self, rows: Population) -> int:
        return rows.size if self.replacement else int(np.count_nonzero(self.weights))


class PKSampler(Sampler):
    """`num_val` rows of each class, class after class; a small class repeats its rows."""

    def __init__(
        self,
        num_val: int,
        num_class: int | None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        if num_class is not None:
            raise NotImplementedError("For 'PKSampler', 'num_class' cannot be set, as in MindSpore.")
        self.num_val = _checks.count("PKSampler", "num_val", num_val)
        self.shuffle = _checks.flag("PKSampler", "shuffle", shuffle)
        self.class_column = _checks.typed("PKSampler", "class_column", class_column, str)

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL if self.shuffle else Shuffle.FALSE

    def _choose(self, rows: Population, generator: np.random.Generator) -> Iterable[int]:
        if rows.labels is None:
            raise RuntimeError("For 'PKSampler', the dataset must be one that knows the class of each row.")
        labels = np.asarray(rows.labels(self.class_column))
        classes = np.unique(labels)
        for label in generator.permutation(classes) if self.shuffle else classes:
            members = np.flatnonzero(labels == label)
            yield from np.resize(
                generator.permutation(members) if self.shuffle else members, self.num_val
            ).tolist()


def choose_sampler(
    operator: str,
    num_samples: int | None,
    shuffle: bool | Shuffle | None,
    sampler: Iterable[Any] | None,
    num_shards: int | None,
    shard_id: int | None,
) -> Sampler:
    """The sampler that a source's arguments ask for. It shuffles unless told otherwise."""
    if sampler is None:
        mode, shard = shuffle_mode(operator, shuffle), shard_of(operator, num_shards, shard_id)
        if num_shards is not None:
            return DistributedSampler(*shard, mode, num_samples)
        return (
            SequentialSampler(0, num_samples)
            if mode == Shuffle.FALSE
            else RandomSampler(False, num_samples, mode)
        )
    if (shuffle, num_shards, shard_id) != (None, None, None):
        raise RuntimeError(f"For '{operator}', 'sampler' excludes 'shuffle', 'num_shards' and 'shard_id'.")
    if isinstance(sampler, int):
        return SubsetSampler(sampler, num_samples)
    if isinstance(sampler, str) or not (isinstance(sampler, Iterable) or hasattr(sampler, "__getitem__")):
        raise TypeError(
            f"For '{operator}', 'sampler' must be a Sampler or give indices, but got {sampler!r}."
        )
    if not isinstance(sampler, Sampler):
        return Listed(sampler, num_samples)
    if num_samples is None:
        return sampler
    limited = SequentialSampler(0, num_samples)
    limited.add_child(sampler)
    return limited
