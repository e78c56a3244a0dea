"""How a tensor is split among the ranks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch

from zoospore._core import checks
from zoospore._core.holder import PAYLOAD_SLOT, Holder
from zoospore._core.lazy_data import Source
from zoospore._distributed import groups, transport

__opaque__ = True


class Axis(NamedTuple):
    """A digit of the rank: `rank // stride % size`. Sizes are prime, so device matrices share their axes.

    Inside a graph, one with stride 0 is a factor of the dimension that every rank has whole. So a batch of
    sequences stays split along both when it is flattened.
    """

    size: int
    stride: int

    def is_independent_of(self, other: Axis) -> bool:
        inner, outer = sorted([self, other], key=lambda axis: axis.stride)
        return not inner.stride or outer.stride % (inner.stride * inner.size) == 0


#: What splits one dimension, outermost first.
Axes = tuple[Axis, ...]
#: The axes of each dimension. Ranks that differ only in other digits hold the same slice.
Spec = tuple[Axes, ...]


def count(axes: Axes) -> int:
    return math.prod(axis.size for axis in axes if axis.stride)


def block_of(axes: Axes, rank: int) -> int:
    """Which of the `count(axes)` blocks a rank holds."""
    block = 0
    for axis in axes:
        block = block * axis.size + rank // axis.stride % axis.size
    return block


def group_along(axes: Axes) -> str:
    """The ranks that differ from this one only in these digits, in the order of their blocks."""
    members = [groups.place().rank]
    for size, stride in axes:
        members = [rank + (at - rank // stride % size) * stride for rank in members for at in range(size)]
    return groups.of_ranks("reshard", members)


def local_shape(shape: Sequence[int], spec: Spec) -> tuple[int, ...]:
    return tuple(size // count(axes) for size, axes in zip(shape, spec, strict=True))


def axes_of(device_matrix: Sequence[int]) -> list[Axes]:
    """The axes of each dimension of a device matrix, in which the last varies fastest."""
    found, stride = [], math.prod(device_matrix)
    for size in device_matrix:
        axes, factor = [], 2
        while size > 1:
            if size % factor:
                factor += 1
            else:
                size, stride = size // factor, stride // factor
                axes.append(Axis(factor, stride))
        found.append(tuple(axes))
    return found


def unused_axes(spec: Spec, ranks: int) -> Axes:
    """The digits in which the ranks that hold one slice differ, outermost first."""
    found, stride = list[Axis](), 1
    for used in (*sorted(itertools.chain(*spec), key=lambda axis: axis.stride), Axis(1, ranks)):
        found[:0] = [Axis(size, step * stride) for size, step in axes_of([used.stride // stride])[0]]
        stride = used.stride * used.size
    return tuple(found)


def innermost(axes: Axes, size: int) -> Axes:
    """Those that make groups of `size` ranks, as near each other as can be; all if there are none such."""
    chosen = list[Axis]()
    for axis in reversed(axes):
        if size % axis.size == 0:
            chosen, size = [axis, *chosen], size // axis.size
    return tuple(chosen) if size == 1 else axes


class Split(NamedTuple):
    """The whole shape of a tensor of which each rank holds a slice, and how it is split."""

    shape: tuple[int, ...]
    spec: Spec
    #: The axes of `spec` that the parallel optimizer has added to save memory.
    optimizer_axes: Axes = ()
    #: The ranks of the one pipeline stage that holds it. The others have an empty tensor in its place.
    stage: range | None = None

    @property
    def in_use(self) -> Spec:
        """The split in which the model computes with it."""
        return tuple(tuple(axis for axis in axes if axis not in self.optimizer_axes) for axes in self.spec)

    @property
    def is_here(self) -> bool:
        return self.stage is None or groups.place().rank in self.stage

    @property
    def part_shape(self) -> tuple[int, ...]:
        """That of what this rank holds."""
        return local_shape(self.shape, self.spec) if self.is_here else (0,)

    def region(self, rank: int) -> tuple[slice, ...]:
        sizes, blocks = local_shape(self.shape, self.spec), (block_of(axes, rank) for axes in self.spec)
        return tuple(slice(at * size, (at + 1) * size) for at, size in zip(blocks, sizes, strict=True))

    def twins(self, rank: int, size: int) -> tuple[int, ...]:
        """The ranks of a job of this size that hold the slice at this rank's position in its stage."""
        axes, ranks = tuple(itertools.chain(*self.spec)), self.stage or range(size)
        return tuple(each for each in ranks if block_of(axes, each) == block_of(axes, rank))

    def mine(self, whole: torch.Tensor) -> torch.Tensor:
        """A copy, so that the rest can be freed."""
        if not self.is_here:
            return whole.new_empty(0)
        return whole[self.region(groups.place().rank)].clone(memory_format=torch.contiguous_format)

    def read(self, source: Source) -> torch.Tensor:
        """This rank's part of the source's values, on the CPU."""
        if not self.is_here:
            return torch.empty(0, dtype=source.dtype, device="cpu")
        return source.part(self.region(groups.place().rank))

    def gathered(self, part: torch.Tensor) -> torch.Tensor:
        """The whole tensor. Every rank has to ask for it."""
        for dim, axes in enumerate(self.spec if self.is_here else ()):
            if axes:
                stacked = transport.all_gather(part, group_along(axes))
                part = torch.cat(list(stacked), dim) if dim else stacked.flatten(0, 1)
        if self.stage is None:
            return part
        rank, size, *_ = groups.place()
        across = groups.of_ranks("gather", range(rank % len(self.stage), size, len(self.stage)))
        given = part if self.is_here else part.new_empty(()).expand(self.shape)
        whole: torch.Tensor = transport.broadcast(given, self.stage.start // len(self.stage), across)
        return whole


def split_of(holder: Holder) -> Split | None:
    """None for a holder of a whole tensor, which a sliced one becomes again with values of another shape."""
    split: Split | None = vars(holder).get("_split")
    return split if split is not None and PAYLOAD_SLOT.__get__(holder).shape == split.part_shape else None


def _flattened(entries: Iterable[Any]) -> list[Any]:
    return [name for entry in entries for name in (entry if isinstance(entry, tuple) else (entry,))]


class Layout:
    """The ranks as a matrix with named dimensions. Call it with a name for each dimension of a tensor.

    "None" leaves a dimension whole, and a tuple of names splits it over several.
    """

    def __init__(
        self, device_matrix: tuple[int, ...], alias_name: tuple[str, ...], rank_list: list[int] | None = None
    ) -> None:
        if not isinstance(device_matrix, tuple) or not isinstance(alias_name, tuple):
            raise TypeError("For 'Layout', 'device_matrix' and 'alias_name' must be tuples.")
        self.device_matrix = checks.integers("Layout", "device_matrix", device_matrix, 1)
        names = {name for name in alias_name if isinstance(name, str)} - {"", "None"}
        if not len(names) == len(alias_name) == len(device_matrix):
            raise ValueError(
                f"For 'Layout', expected {len(device_matrix)} distinct names, but got {alias_name}."
            )
        self.alias_name, size = alias_name, math.prod(device_matrix)
        self.rank_list = list(range(size) if rank_list is None else rank_list)
        if len(set(self.rank_list)) != size:
            raise ValueError(f"For 'Layout', 'rank_list' must hold {size} ranks, but got {rank_list}.")
        self.tensor_map: tuple[Any, ...] | None = None

    def __call__(self, *tensor_map: str | tuple[str, ...]) -> Layout:
        used = [name for name in _flattened(tensor_map) if name != "None"]
        for name in used:
            checks.one_of("Layout", "a dimension", name, self.alias_name)
        if len(set(used)) < len(used):
            raise ValueError(f"For 'Layout', a name is repeated in {tensor_map}.")
        mapped = Layout(self.device_matrix, self.alias_name, self.rank_list)
        mapped.tensor_map = tensor_map
        return mapped

    def _mapped(self) -> tuple[Any, ...]:
        if self.tensor_map is None:
            raise ValueError("Call the Layout with a name for each dimension of the tensor first.")
        return self.tensor_map

    def to_dict(self) -> dict[str, Any]:
        """MindSpore's description, which numbers the dimensions of the matrix from the last."""

        def number(entry: Any) -> Any:
            if isinstance(entry, tuple):
                return tuple(map(number, entry))
            return -1 if entry == "None" else self.alias_name[::-1].index(entry)

        return {
            "device_matrix": self.device_matrix,
            "tensor_map": number(self._mapped()),
            "interleaved_parallel": "interleaved_parallel" in self.alias_name,
            "alias_name": self.alias_name,
            "rank_list": self.rank_list,
        }

    def spec(self, ranks: int) -> Spec:
        """The split, in a job or a pipeline stage of this many ranks."""
        if len(self.rank_list) != ranks:
            raise ValueError(f"The device matrix {self.device_matrix} does not suit a job of {ranks} ranks.")
        first = self.rank_list[0] // ranks * ranks
        if self.rank_list != list(range(first, first + ranks)):
            raise NotImplementedError("For 'Layout', zoospore does not offer a 'rank_list' in another order.")
        named = dict(zip(self.alias_name, axes_of(self.device_matrix), strict=True)) | {"None": ()}
        return tuple(
            tuple(axis for name in _flattened([entry]) for axis in named[name]) for entry in self._mapped()
        )


#: A split as a program gives it: a Layout, or the number of blocks along each dimension.
Blocks = Layout | tuple[int, ...]


def specs_of(
    strategy: Sequence[Blocks | None], ranks: int, labels: Sequence[Sequence[int]] | None = None
) -> list[Spec | None]:
    """A Spec for each Layout, or tuple that counts the blocks of each dimension; None stays.

    Dimensions with one label use one dimension of the device matrix; by default they align as in a broadcast.
    """
    counted = [each if isinstance(each, tuple) else () for each in strategy]
    labels = labels or [range(-len(blocks), 0) for blocks in counted]
    pairs = [list(zip(names, blocks, strict=False)) for names, blocks in zip(labels, counted, strict=False)]
    shared = sorted({pair for each in pairs for pair in each if pair[1] > 1})
    specs: list[Spec | None] = []
    for entry, own in zip(strategy, pairs, strict=True):
        if not isinstance(entry, tuple):
            specs.append(None if entry is None else entry.spec(ranks))
            continue
        dims = own if ranks % math.prod(blocks for _, blocks in shared) else shared
        if ranks % (used := math.prod(blocks for _, blocks in dims)):
            raise ValueError(f"The strategy {entry} does not suit a job of {ranks} ranks.")
        axes = dict(zip(dims, axes_of([*(blocks for _, blocks in dims), ranks // used]), strict=False))
        specs.append(tuple(axes.get(pair, ()) for pair in own))
    return specs


def dataset_specs(strategy: Sequence[Blocks], ranks: int) -> list[Spec]:
    """A Spec for each input. The most divided one gives the device matrix, which spare ranks repeat."""
    matrix = max((entry for entry in strategy if isinstance(entry, tuple)), key=math.prod, default=())

    def spec(blocks: tuple[int, ...]) -> Spec:
        unused, found = dict(enumerate(axes_of(matrix))), []
        for dim, size in enumerate(blocks):
            at = next((at for at in (dim, *unused) if at in unused and matrix[at] == size), None)
            if size > 1 and (at is None or ranks % math.prod(matrix)):
                raise ValueError(f"The dataset strategy {strategy} does not suit a job of {ranks} ranks.")
            found.append(() if at is None else unused.pop(at))
        return tuple(found)

    return [spec(entry) if isinstance(entry, tuple) else entry.spec(ranks) for entry in strategy]


def check_fit(shape: Sequence[int], spec: Spec) -> None:
    blocks = tuple(map(count, spec))
    if len(blocks) != len(shape) or any(size % each for size, each in zip(shape, blocks, strict=True)):
        raise ValueError(f"For 'reshard', shape {tuple(shape)} cannot be split into {blocks} equal blocks.")
