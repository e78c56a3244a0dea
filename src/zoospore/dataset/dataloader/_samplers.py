"""The orders in which a DataLoader asks for indices."""

from collections.abc import Iterable, Iterator, Sized
from itertools import islice
from typing import Generic, TypeVar, cast

import numpy as np

from zoospore._core import checks
from zoospore._distributed import groups

_Index = TypeVar("_Index", covariant=True)


def flag(owner: str, argument: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"For '{owner}', '{argument}' must be a bool, but got {value!r}.")
    return value


def checked_generator(owner: str, generator: object) -> np.random.Generator | None:
    if not isinstance(generator, np.random.Generator | None):
        raise TypeError(
            f"For '{owner}', 'generator' must be a numpy.random.Generator, but got {generator!r}."
        )
    return generator


def generator_or_new(generator: np.random.Generator | None) -> np.random.Generator:
    """A new one is seeded from NumPy's global stream, which `set_seed` fixes."""
    return generator or np.random.default_rng(np.random.randint(2**63, dtype=np.int64))


def count_batches(count: int, batch_size: int, drop_last: bool) -> int:
    return count // batch_size if drop_last else -(-count // batch_size)


class Sampler(Generic[_Index]):
    """The base of samplers. Define `__iter__`, and `__len__` for the length of a DataLoader."""

    def __init__(self, data_source: object = None) -> None:
        pass

    def __iter__(self) -> Iterator[_Index]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__().")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` random indices. Without `replacement` none comes again before all have come."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: np.random.Generator | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, flag("RandomSampler", "replacement", replacement)
        self._count = (
            None if num_samples is None else checks.integer("RandomSampler", "num_samples", num_samples, 1)
        )
        self.generator = checked_generator("RandomSampler", generator)

    @property
    def num_samples(self) -> int:
        """How many indices an epoch has."""
        return len(self.data_source) if self._count is None else self._count

    def __iter__(self) -> Iterator[int]:
        size, count, generator = len(self.data_source), len(self), generator_or_new(self.generator)
        if count and not size:
            raise ValueError(f"For 'RandomSampler', {count} samples cannot be drawn from an empty source.")
        if self.replacement and count:
            yield from generator.integers(size, size=count).tolist()
        elif count:
            for start in range(0, count, size):
                yield from generator.permutation(size)[: count - start].tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices in lists of `batch_size`."""

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        self.sampler, self.drop_last = sampler, flag("BatchSampler", "drop_last", drop_last)
        self.batch_size = checks.integer("BatchSampler", "batch_size", batch_size, 1)

    def __iter__(self) -> Iterator[list[int]]:
        indices, least = iter(self.sampler), self.batch_size if self.drop_last else 1
        while len(batch := list(islice(indices, self.batch_size))) >= least:
            yield batch

    def __len__(self) -> int:
        return count_batches(len(cast(Sized, self.sampler)), self.batch_size, self.drop_last)


class DistributedSampler(Sampler[int]):
    """One rank's indices. All get equally many: the first ones come again, or the last ones are dropped."""

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        name = "DistributedSampler"
        num_replicas = groups.place().size if num_replicas is None else num_replicas
        self.num_replicas = checks.integer(name, "num_replicas", num_replicas, 1)
        self.rank = checks.integer(name, "rank", groups.place().rank if rank is None else rank, 0)
        checks.number_in(name, "rank", self.rank, 0, self.num_replicas - 1)
        self.shuffle, self.drop_last = flag(name, "shuffle", shuffle), flag(name, "drop_last", drop_last)
        self.dataset, self.seed, self.epoch = dataset, checks.integer(name, "seed", seed), 0
        self.num_samples = count_batches(len(dataset), self.num_replicas, drop_last)
        self.total_samples = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next shuffle, which is the same on all ranks."""
        self.epoch = checks.integer("set_epoch", "epoch", epoch)

    def __iter__(self) -> Iterator[int]:
        order = np.arange(len(self.dataset))
        if self.shuffle:
            order = np.random.default_rng(self.seed + self.epoch).permutation(order)
        yield from np.resize(order, self.total_samples)[self.rank :: self.num_replicas].tolist()

    def __len__(self) -> int:
        return self.num_samples
