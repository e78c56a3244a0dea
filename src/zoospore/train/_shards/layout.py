"""Which part of a tensor each rank holds."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

Shape = tuple[int, ...]
#: A slice's position along each axis of the tensor.
Piece = tuple[int, ...]
#: For each axis, the runs of the whole tensor's indices that a slice holds, one after another.
Region = list[list[range]]

#: No size in a file is believed beyond this.
MOST_RANKS = 2**20


class Misfit(Exception):
    """The cause, to which the caller adds the tensor's name."""


class Cut(NamedTuple):
    """How a tensor is divided, whichever ranks hold the pieces. The default leaves it whole."""

    #: The number of pieces along each axis.
    counts: tuple[int, ...] = ()
    #: The rows of each piece, if they are unequal.
    rows: tuple[int, ...] = ()
    #: The first axis consists of so many fields, and each is divided on its own.
    fields: int = 1

    def whole_shape(self, shape: Shape) -> Shape:
        """The shape of the tensor of which one slice has `shape`."""
        self._check_rank(shape)
        whole = [size * count for size, count in itertools.zip_longest(shape, self.counts, fillvalue=1)]
        return (sum(self.rows), *whole[1:]) if self.rows else tuple(whole)

    def region(self, piece: Piece, whole: Shape) -> Region:
        self._check_rank(whole)
        region = [[range(size)] for size in whole]
        for axis, (at, count) in enumerate(zip(piece, self.counts, strict=True)):
            size, fields = whole[axis], 1 if axis else self.fields
            if self.rows and not axis:
                if sum(self.rows) != size:
                    raise Misfit(f"its shape {whole} cannot be cut into {self.rows} rows")
                region[0] = [range(sum(self.rows[:at]), sum(self.rows[: at + 1]))]
            elif size % (count * fields):
                raise Misfit(
                    f"axis {axis} of its shape {whole} cannot be cut into {count * fields} equal parts"
                )
            elif size:
                run = size // (count * fields)
                region[axis] = [range(start, start + run) for start in range(at * run, size, count * run)]
        return region

    def _check_rank(self, shape: Shape) -> None:
        if self.counts and len(shape) != len(self.counts):
            raise Misfit(f"it has shape {shape}, but its layout has {len(self.counts)} axes")


def shape_of(region: Region) -> Shape:
    return tuple(sum(map(len, runs)) for runs in region)


def _placed(runs: list[range]) -> Iterator[tuple[range, int]]:
    """Each run, and what turns an index in it into an index of the slice."""
    offset = 0
    for run in runs:
        yield run, offset - run.start
        offset += len(run)


def overlaps(first: Region, second: Region) -> Iterator[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    """The blocks that two slices have in common, as an index into each."""
    axes = [
        [
            (slice(start + shift_a, stop + shift_a), slice(start + shift_b, stop + shift_b))
            for (a, shift_a), (b, shift_b) in itertools.product(_placed(runs_a), _placed(runs_b))
            if (start := max(a.start, b.start)) < (stop := min(a.stop, b.stop))
        ]
        for runs_a, runs_b in zip(first, second, strict=True)
    ]
    for block in itertools.product(*axes):
        yield tuple(a for a, _ in block), tuple(b for _, b in block)


@dataclass(frozen=True)
class Layout:
    """A tensor on the ranks of one pipeline stage, which fill the grid `devices` in row-major order."""

    devices: tuple[int, ...] = ()
    #: For each axis of the tensor, the axes of the grid that cut it, counted from the last.
    tensor_map: tuple[tuple[int, ...], ...] = ()
    #: Ranks that would hold the same slice share its rows in groups of this size; -1 is all of them.
    optimizer_shards: int = 1
    rows: tuple[int, ...] = ()
    fields: int = 1

    def check(self) -> None:
        used = [axis for axes in self.tensor_map for axis in axes]
        if min(self.devices, default=1) < 1 or self.ranks > MOST_RANKS:
            raise Misfit(f"its device matrix {self.devices} is impossible")
        if len(set(used)) < len(used) or not set(used) <= set(range(len(self.devices))):
            raise Misfit(f"its tensor map names the axes {used} of the device matrix {self.devices}")
        if (
            self._shards < 1
            or self._count(self._spare) % self._shards
            or (self._shards > 1 and not self.tensor_map)
        ):
            raise Misfit(f"its {self._count(self._spare)} copies cannot form {self._shards} optimizer shards")
        if self.cut.rows and (len(self.rows) != self.cut.counts[0] or min(self.rows) < 0):
            raise Misfit(f"it has {self.cut.counts[0]} slices, which cannot have {self.rows} rows")

    @property
    def ranks(self) -> int:
        return math.prod(self.devices)

    @cached_property
    def _spare(self) -> tuple[int, ...]:
        """The axes of the grid that do not cut the tensor."""
        axes = reversed(range(len(self.devices)))
        return tuple(axis for axis in axes if all(axis not in used for used in self.tensor_map))

    @cached_property
    def _shards(self) -> int:
        return self._count(self._spare) if self.optimizer_shards == -1 else self.optimizer_shards

    def _count(self, axes: tuple[int, ...]) -> int:
        return math.prod(self.devices[~axis] for axis in axes)

    def _position(self, rank: int, axes: tuple[int, ...]) -> int:
        position = 0
        for axis in axes:
            size, stride = self.devices[~axis], self._count(tuple(range(axis)))
            position = position * size + rank // stride % size
        return position

    @cached_property
    def cut(self) -> Cut:
        counts = [self._count(axes) * (1 if at else self._shards) for at, axes in enumerate(self.tensor_map)]
        return Cut(tuple(counts), self.rows, self.fields) if math.prod(counts) > 1 else Cut()

    def piece(self, rank: int) -> Piece:
        if not self.cut.counts:
            return ()
        first, *rest = (self._position(rank, axes) for axes in self.tensor_map)
        return (first * self._shards + self._position(rank, self._spare) % self._shards, *rest)

    def copy(self, rank: int) -> int:
        """Ranks with the same number hold one whole tensor between them."""
        return self._position(rank, self._spare) // self._shards

    @cached_property
    def holders(self) -> dict[Piece, list[int]]:
        """The ranks that hold each piece, in the order of `copy`."""
        found: dict[Piece, list[int]] = {}
        for rank in range(self.ranks):
            found.setdefault(self.piece(rank), []).append(rank)
        return found


WHOLE = Layout()
