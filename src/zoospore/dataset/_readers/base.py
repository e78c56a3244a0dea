"""The two kinds of source: rows that can be fetched by index, and files that are read in order."""

import copy
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from zoospore._core import checks
from zoospore.dataset import _checks, _samplers, text
from zoospore.dataset._dataset import Dataset
from zoospore.dataset._engine import placing, sources
from zoospore.dataset._engine.caching import DatasetCache, cached
from zoospore.dataset._engine.rows import Row
from zoospore.dataset._engine.step import Pass, Place
from zoospore.dataset._samplers import Population, Sampler, Shuffle


class RowOutOfRange(IndexError, RuntimeError, ValueError):
    """MindSpore raises the second beyond the last row, and the third before the first."""


class Reading(NamedTuple):
    """The arguments that all sources share."""

    num_samples: int | None
    num_parallel_workers: int | None
    shuffle: bool | Shuffle | None
    num_shards: int | None
    shard_id: int | None
    sampler: Iterable[int] | None = None
    cache: DatasetCache | None = None


class SourceDataset(Dataset):
    """A dataset that starts a pipeline."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(
            None, _checks.workers(type(self).__name__, reading.num_parallel_workers), reading.cache
        )
        self.num_samples, self.num_shards, self.shard_id = (
            reading.num_samples,
            reading.num_shards,
            reading.shard_id,
        )
        self._classes: dict[str, Any] = {}

    def is_sharded(self) -> bool:
        return (self.num_shards or 1) > 1

    def get_class_indexing(self) -> dict[str, Any]:
        return dict(self._classes)

    def num_classes(self) -> int | None:
        return len(self._classes) or None

    def build_vocab(
        self,
        columns: str | Sequence[str],
        freq_range: tuple[int | None, int | None] | None,
        top_k: int | None,
        special_tokens: Sequence[str] | None,
        special_first: bool,
    ) -> text.Vocab:
        """The old spelling of `text.Vocab.from_dataset`."""
        return text.Vocab.from_dataset(self, columns, freq_range, top_k, special_tokens, special_first)

    def build_sentencepiece_vocab(
        self,
        columns: Sequence[str],
        vocab_size: int,
        character_coverage: float,
        model_type: text.SentencePieceModel,
        params: dict[str, Any],
    ) -> text.SentencePieceVocab:
        """The old spelling of `text.SentencePieceVocab.from_dataset`."""
        return text.SentencePieceVocab.from_dataset(
            self, columns, vocab_size, character_coverage, model_type, params
        )


class MappableDataset(SourceDataset):
    """A source whose rows a sampler chooses. `where` is given if `fetch` runs a user's code."""

    #: None for a source without indices.
    _source: sources.Indexed | None = None
    #: The first pass of a sampler, for reading rows by their place.
    _order: tuple[Sampler, list[int]] | None = None

    def __init__(
        self,
        columns: Sequence[str],
        rows: int | Callable[[], Population],
        fetch: Callable[[Any], Row],
        reading: Reading,
        labels: Sequence[Any] | NDArray[Any] | None = None,
        where: tuple[Place, int] | None = None,
    ) -> None:
        SourceDataset.__init__(self, reading)
        name, (limit, workers, shuffle, shards, shard, sampler, _) = type(self).__name__, reading
        if isinstance(rows, int):
            if not rows:
                raise RuntimeError(f"For '{name}', no rows were found. Check the path and the arguments.")
            fixed = Population(rows, None if labels is None else lambda column: labels)
        chosen = _samplers.choose_sampler(name, limit, shuffle, sampler, shards, shard)
        population = rows if callable(rows) else lambda: fixed
        where = where or placing.for_built_in(name, workers)
        self._read_from(sources.Indexed(columns, population, fetch, chosen, *where))

    def _read_from(self, source: sources.Indexed) -> None:
        self._source, self._step = source, cached(type(self).__name__, source, self.cache)

    def _indexed(self) -> sources.Indexed:
        if self._source is None:
            raise ValueError("Sampling and sharding need a source with __getitem__ and __len__.")
        return self._source

    @property
    def sampler(self) -> Sampler | None:
        """What chooses the rows."""
        return None if self._source is None else self._source.sampler

    def is_sharded(self) -> bool:
        return self.sampler is not None and self.sampler.is_sharded()

    def is_shuffled(self) -> bool:
        return self.sampler is not None and self.sampler.is_shuffled()

    def _index_at(self, place: int) -> int:
        """The index of a row of the first pass."""
        step = self._indexed()
        if self._order is None or self._order[0] is not step.sampler:
            self._order = step.sampler, list(step.indices(Pass(0)))
        indices, name = self._order[1], type(self).__name__
        if not 0 <= checks.integer(name, "index", place) < len(indices):
            raise RowOutOfRange(f"For '{name}', the {len(indices)} rows have no index {place}.")
        return indices[place]

    def add_sampler(self, new_sampler: Sampler) -> None:
        """Lets `new_sampler` choose among the rows that the present sampler gives."""
        step, outer = self._indexed(), copy.copy(_checked(new_sampler))
        outer.add_child(step.sampler)
        step.sampler, self._changed_since = outer, True

    def use_sampler(self, new_sampler: Sampler) -> None:
        """Puts `new_sampler` in the place of the sampler that was added last."""
        step, self._changed_since = self._indexed(), True
        inner, step.sampler = step.sampler.child_sampler, _checked(new_sampler)
        if inner is not None:
            step.sampler = inner
            self.add_sampler(new_sampler)

    def _parts(self, places: list[Any], randomize: bool) -> tuple[Dataset, ...]:
        if (step := self._source) is None:
            return super()._parts(places, randomize)
        indices, parts = list(step.indices(Pass(0))), []
        for own in places:
            parts.append(part := copy.copy(self))
            part._read_from(copy.copy(step))
            part._indexed().sampler = _samplers.Listed([indices[at] for at in own])
            shuffled = not isinstance(step.sampler, _samplers.SequentialSampler) and randomize
            part.add_sampler(_samplers.RandomSampler() if shuffled else _samplers.SequentialSampler())
        return tuple(parts)


def _checked(sampler: Any) -> Sampler:
    if not isinstance(sampler, Sampler):
        raise TypeError(f"Expected a Sampler, but got {sampler!r}.")
    return sampler


class StreamedDataset(SourceDataset):
    """A source that reads `files` in order. `records` lists those of one, and `parse` makes each a row."""

    def __init__(
        self,
        columns: Sequence[str],
        files: Sequence[Path],
        records: Callable[[Path], Iterable[Any]],
        parse: Callable[[Any], Row],
        reading: Reading,
        equal_shards: bool = True,
    ) -> None:
        super().__init__(reading)
        name, self.dataset_files = type(self).__name__, list(map(str, files))
        self._shuffle = _samplers.shuffle_mode(name, reading.shuffle)
        source = sources.Streamed(
            columns,
            files,
            records,
            parse,
            self._shuffle,
            _samplers.shard_of(name, reading.num_shards, reading.shard_id),
            _samplers.sample_limit(name, reading.num_samples),
            placing.for_built_in(name, reading.num_parallel_workers)[1],
            equal_shards,
        )
        self._step = cached(name, source, reading.cache)

    def is_shuffled(self) -> bool:
        return self._shuffle != Shuffle.FALSE
