"""Whether a call writes to memory that is also another of its inputs. A graph assumes that it does not."""

import bisect
import itertools
from collections.abc import Collection, Iterable, Sequence

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.sizes.assumptions import is_symbolic

#: The first address, and the one after the last.
Extent = tuple[int, int]
#: The position of each input and its bytes; None if they vary.
Spans = list[tuple[int, int | None]]


def _extents(inputs: Sequence[torch.Tensor], spans: Spans) -> list[Extent]:
    return [
        (start, start + (span or TensorType.of(inputs[at]).span))
        for at, span in spans
        if (start := inputs[at].data_ptr())
    ]


def _meet(disjoint: Sequence[Extent], others: Iterable[Extent]) -> bool:
    """The first are sorted."""
    for start, end in others:
        if (after := bisect.bisect(disjoint, (end, 0))) and disjoint[after - 1][1] > start:
            return True
    return False


def _collide(written: Sequence[Extent], read: Iterable[Extent]) -> bool:
    return any(first[1] > second[0] for first, second in itertools.pairwise(written)) or _meet(written, read)


def _united(extents: Iterable[Extent]) -> list[Extent]:
    united: list[Extent] = []
    for start, end in sorted(extents):
        if united and start <= united[-1][1]:
            united[-1] = united[-1][0], max(end, united[-1][1])
        else:
            united.append((start, end))
    return united


class Overlap:
    """`kinds` are those of the inputs, with None for a number. The first `count` are arguments."""

    def __init__(self, kinds: Sequence[TensorType | None], count: int, written: Collection[int]) -> None:
        groups: list[Spans] = [[], [], [], []]
        for at, kind in enumerate(kinds):
            if kind is not None and (span := None if is_symbolic(kind) else kind.span) != 0:
                groups[2 * (at >= count) + (at in written)].append((at, span))
        self._read_arguments, self._written_arguments, self._read_captures, self._written_captures = groups
        #: The payloads last seen, the memory that is written among them, and all their memory.
        self._known: tuple[object, list[Extent], list[Extent]] = None, [], []

    def is_found(self, inputs: Sequence[torch.Tensor], captures: object) -> bool:
        """The captured inputs are looked at again only when `captures` is another object."""
        seen, written, all_captured = self._known
        if seen is not captures:
            written, read = (
                sorted(_extents(inputs, self._written_captures)),
                _extents(inputs, self._read_captures),
            )
            if _collide(written, read):
                return True
            all_captured = _united([*written, *read])
            self._known = captures, written, all_captured
        read = _extents(inputs, self._read_arguments)
        if self._written_arguments:
            own = sorted(_extents(inputs, self._written_arguments))
            if _collide(own, read) or _meet(all_captured, own):
                return True
        return _meet(written, read)
