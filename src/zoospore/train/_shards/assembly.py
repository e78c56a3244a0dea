"""Making any slice of a tensor from the slices that the ranks saved."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zoospore._core.generator import Generator
from zoospore._formats.records import Deferred, Record, little_endian_bytes
from zoospore.train._files import FORMATS, Opened, open_records
from zoospore.train._matching import weight_of
from zoospore.train._resuming.origins import Stored
from zoospore.train._shards.layout import WHOLE, Layout, Misfit, Piece, overlaps, shape_of
from zoospore.train._shards.strategies import Strategy, naming


def _same(a: Record, b: Record) -> bool:
    if isinstance(a, str) or isinstance(b, str):
        return isinstance(a, str) and isinstance(b, str) and a == b
    return a.shape == b.shape and np.array_equal(little_endian_bytes(a), little_endian_bytes(b))


def _is_generator_state(value: NDArray[np.generic]) -> bool:
    return value.dtype == np.uint8 and value.shape == Generator().get_state().shape


def _in_natural_order(path: Path) -> list[str | int]:
    """So that epoch 10 comes after epoch 9."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", path.name))]


def _check_one_step(operator: str, files: Iterable[Path]) -> None:
    """A job that is killed during a save leaves some ranks a checkpoint behind."""
    steps = {found[1]: path for path in files if (found := re.search(r"-([0-9]+_[0-9]+)\.\w+$", path.name))}
    if len(steps) > 1:
        first, second, *_ = steps.values()
        raise ValueError(
            f"For '{operator}', {str(first)!r} and {str(second)!r} are of different steps. "
            "Move away the checkpoints of a step that not every rank has saved."
        )


class Shards:
    """The checkpoints of some ranks. One rank for each piece is enough, and a slice is read when needed."""

    def __init__(self, operator: str, strategy: Strategy, saved: Mapping[int, Mapping[str, Record]]) -> None:
        self.operator, self.strategy, self.saved = operator, strategy, saved
        if strategy.layouts and max(saved) >= strategy.ranks:
            raise ValueError(
                f"For '{operator}', there is a checkpoint of rank {max(saved)}, but the strategy has "
                f"{strategy.ranks} ranks. If it is that of one stage, use merge_pipeline_strategys first."
            )
        self.names = dict.fromkeys(name for rank in sorted(saved) for name in saved[rank])
        self._compared: set[str] = set()
        #: An optimizer's state that the strategy does not list is cut as its weight is.
        self._weights = {name: weight for name in self.names if (weight := self._weight_like(name))}
        strategy.layouts |= {name: strategy.layouts[weight] for name, weight in self._weights.items()}

    def _weight_like(self, name: str) -> str | None:
        if name in self.strategy.layouts or (weight := weight_of(name)) not in self.strategy.layouts:
            return None
        both = next((each for each in self.saved.values() if name in each and weight in each), None)
        return weight if weight and both and np.shape(both[name]) == np.shape(both[weight]) else None

    def stored(self, rank: int) -> Stored:
        """The note that goes on to `rank`: its own, or else the first rank's."""
        file = self.saved.get(rank) or self.saved[min(self.saved)]
        return Stored(file.path, file.note) if isinstance(file, Opened) else Stored(Path(), "")

    @classmethod
    def in_folder(
        cls,
        operator: str,
        strategy: Strategy,
        folder: Path,
        suffix: str = "",
        formats: tuple[str, ...] = FORMATS,
    ) -> "Shards":
        """From the last file, by name, in each `rank_N` below `folder`."""
        files: dict[int, Path] = {}
        for place in sorted(folder.iterdir()):
            if place.is_dir() and (rank := re.fullmatch("rank_([0-9]+)", place.name)):
                paths = sorted(place.iterdir(), key=_in_natural_order)
                # The first format wins.
                for format in reversed(formats):
                    files |= {
                        int(rank[1]): path for path in paths if path.name.endswith(f"{suffix}.{format}")
                    }
        if not files:
            raise ValueError(f"For '{operator}', {str(folder)!r} has no rank_0/*{suffix}.{formats[0]}.")
        ranks = sorted(files) if strategy.layouts else [min(files)]
        _check_one_step(operator, [files[rank] for rank in ranks])
        return cls(operator, strategy, {rank: open_records(files[rank]) for rank in ranks})

    def for_rank(self, target: Strategy, rank: int) -> Deferred:
        """What `rank` holds under `target`."""
        for name, weight in self._weights.items():
            if weight in target.layouts:
                target.layouts.setdefault(name, target.layouts[weight])
        for name in self.strategy.layouts:
            # A tensor may not have been saved at all, but a whole stage must not go missing unnoticed.
            if name not in self.names and target.on_rank(name, rank):
                holders = sorted(r for ranks in self.strategy.stored(name, rank)[1].values() for r in ranks)
                if self.saved.keys().isdisjoint(holders):
                    raise self._missing(name, holders)
        layouts = {name: target.on_rank(name, rank) for name in self.names}
        return Deferred({name: partial(self.slice, name, to, rank) for name, to in layouts.items() if to})

    def whole_bytes(self, name: str) -> int:
        layout, holders = self._stored(name, 0)
        sample = np.asarray(self._sample(name, holders))
        with naming(self.operator, name):
            return math.prod(layout.cut.whole_shape(sample.shape)) * sample.itemsize

    def slice(self, name: str, target: Layout = WHOLE, rank: int = 0) -> Record:
        """The part of a tensor that `rank` holds under `target`; by default all of it."""
        source, holders = self._stored(name, rank)
        if not source.cut.counts and not target.cut.counts:
            return self.saved[self._holder(name, holders[()])][name]
        with naming(self.operator, name):
            sample = self._sample(name, holders)
            if isinstance(sample, str):
                raise Misfit("it is a string")
            whole = source.cut.whole_shape(sample.shape)
            wanted = target.cut.region(target.piece(rank), whole)
            result = np.empty(shape_of(wanted), sample.dtype)
            del sample
            for piece, ranks in holders.items():
                held = source.cut.region(piece, whole)
                if blocks := list(overlaps(wanted, held)):
                    holder = self._holder(name, ranks)
                    part = np.asarray(self.saved[holder][name])
                    if (part.dtype, part.shape) != (result.dtype, shape_of(held)):
                        raise Misfit(
                            f"rank {holder} has {part.dtype} of shape {part.shape}, "
                            f"where {result.dtype} of shape {shape_of(held)} belongs"
                        )
                    for there, here in blocks:
                        result[there] = part[here]
            return result

    def _stored(self, name: str, near: int) -> tuple[Layout, dict[Piece, list[int]]]:
        if name in self.strategy.layouts:
            return self.strategy.stored(name, near)
        ranks = [rank for rank in sorted(self.saved) if name in self.saved[rank]]
        if len(ranks) > 1 and name not in self._compared:
            self._compared.add(name)
            first = self.saved[ranks[0]][name]
            if not all(_same(first, self.saved[rank][name]) for rank in ranks[1:]):
                self._check_own_values(name, first)
        return WHOLE, {(): sorted(ranks, key=lambda rank: rank != near)}

    def _check_own_values(self, name: str, value: Record) -> None:
        """Each rank may count and draw for itself, and keep its own statistics. Other tensors are slices."""
        is_statistic = name.endswith(("moving_mean", "moving_variance", "running_mean", "running_var"))
        if not (is_statistic or isinstance(value, str) or value.size == 1 or _is_generator_state(value)):
            raise ValueError(
                f"For '{self.operator}', {name!r} differs between the ranks, but the strategy does not say "
                "how it is cut. Give the strategy file of the job that saved these checkpoints."
            )

    def _sample(self, name: str, holders: dict[Piece, list[int]]) -> Record:
        return self.saved[self._holder(name, [rank for ranks in holders.values() for rank in ranks])][name]

    def _holder(self, name: str, ranks: list[int]) -> int:
        for rank in ranks:
            if name in self.saved.get(rank, ()):
                return rank
        raise self._missing(name, ranks)

    def _missing(self, name: str, ranks: list[int]) -> ValueError:
        cause = "is missing" if ranks[0] not in self.saved else "lacks it"
        return ValueError(
            f"For '{self.operator}', a slice of {name!r} is on rank {ranks[0]}, whose checkpoint {cause}."
        )
