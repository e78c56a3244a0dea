"""Strategies: the layout of every parameter, on every pipeline stage."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoospore._core import checks
from zoospore._core.files import atomic_write
from zoospore._distributed import layouts as live
from zoospore._formats import strategy as strategy_format
from zoospore._formats.records import Damaged
from zoospore.train._checkpoints import FileName
from zoospore.train._shards.layout import MOST_RANKS, WHOLE, Layout, Misfit, Piece

#: In a merged file, each name begins with its pipeline stage.
_STAGED = re.compile(r"([0-9]{1,4})-(.+)")


def as_path(operator: str, argument: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"For '{operator}', '{argument}' must be a str, but got {value!r}.")
    return Path(value)


def as_folder(operator: str, argument: str, value: Any) -> Path:
    folder = as_path(operator, argument, value)
    if not folder.is_dir():
        raise NotADirectoryError(f"For '{operator}', '{argument}' must be a folder, but got {str(folder)!r}.")
    return folder


@contextmanager
def naming(operator: str, name: str) -> Iterator[None]:
    try:
        yield
    except Misfit as cause:
        raise ValueError(f"For '{operator}', {name!r} does not fit its layout: {cause}.") from None


@contextmanager
def _reading(operator: str, path: Path) -> Iterator[None]:
    try:
        yield
    except Damaged as cause:
        raise ValueError(f"For '{operator}', {str(path)!r} cannot be loaded: {cause}.") from None


def axes_in(entries: Sequence[int | Sequence[int]]) -> tuple[tuple[int, ...], ...]:
    nested = ([entry] if isinstance(entry, int) else entry for entry in entries)
    return tuple(tuple(axis for axis in axes if axis != -1) for axes in nested)


def _from_spec(spec: live.Spec, ranks: int) -> Layout:
    """The coarsest grid in which each of the spec's digits of the rank is an axis."""
    ends = {end for axes in spec for axis in axes for end in (axis.stride, axis.stride * axis.size)}
    if any(ranks % end for end in ends):
        raise Misfit(f"it is not split among {ranks} ranks")
    strides = sorted({1, ranks, *ends})
    devices = [outer // inner for inner, outer in itertools.pairwise(strides)]
    return Layout(tuple(devices[::-1]), tuple(tuple(strides.index(a.stride) for a in axes) for axes in spec))


def layout_of(operator: str, given: Any, ranks: int) -> Layout:
    """From a strategy file's message, a `parallel.Layout`, an entry of `Cell.parameter_layout_dict` in a job
    of so many `ranks`, or MindSpore's form of that: (device matrix, tensor map, slice shape, field, ...).
    """
    if isinstance(given, live.Layout):
        return _from_spec(given.spec(len(given.rank_list)), len(given.rank_list))
    if isinstance(given, live.Split):
        return _from_spec(given.spec, ranks)
    if isinstance(given, list | tuple) and len(given) >= 2:
        if len(given) > 5 and given[5]:
            raise NotImplementedError(f"For '{operator}', optimizer shards must come from a strategy file.")
        return Layout(tuple(given[0]), axes_in(given[1]), fields=max([1, *given[3:4]]))
    if not hasattr(given, "dev_matrix"):
        raise TypeError(
            f"For '{operator}', expected a layout from build_searched_strategy, but got {given!r}."
        )
    maps = [list(axes.dim) for axes in given.tensor_map]
    return Layout(
        tuple(size for sizes in given.dev_matrix[:1] for size in sizes.dim),
        axes_in(maps[0] if len(maps) == 1 else maps),
        (given.opt_weight_shard_step and given.opt_weight_shard_size) or 1,
        tuple(size for sizes in given.param_split_shape[:1] for size in sizes.dim),
        max(given.field, 1),
    )


class Strategy:
    """A tensor that has no layout is whole, on any rank. Stage `s` begins at rank `s * stage_size`."""

    def __init__(self, operator: str, layouts: Mapping[str, Any], ranks: int = 1) -> None:
        #: By name, then by stage.
        self.layouts: dict[str, dict[int, Layout]] = {}
        # Equal layouts are one object, which works out its holders once.
        distinct: dict[Layout, Layout] = {}
        for key, given in layouts.items():
            stage, name = staged.groups() if (staged := _STAGED.fullmatch(key)) else (0, key)
            with naming(operator, name):
                layout = layout_of(operator, given, ranks)
                layout.check()
            self.layouts.setdefault(name, {})[int(stage)] = distinct.setdefault(layout, layout)
        self.stage_size = max((layout.ranks for layout in distinct), default=1)
        self.ranks = self.stage_size * (1 + max(map(max, self.layouts.values()), default=0))
        if self.ranks > MOST_RANKS:
            raise ValueError(f"For '{operator}', a strategy for {self.ranks} ranks is impossible.")

    @classmethod
    def read(cls, operator: str, argument: str, file: FileName | None) -> "Strategy":
        return cls(operator, {} if file is None else _layouts_in(operator, as_path(operator, argument, file)))

    def checked_rank(self, operator: str, rank: Any) -> int:
        number = checks.integer(operator, "rank_id", rank, 0)
        if self.layouts and number >= self.ranks:
            raise ValueError(f"For '{operator}', the strategy has {self.ranks} ranks, so no rank {number}.")
        return number

    def on_rank(self, name: str, rank: int) -> Layout | None:
        """None if the tensor belongs to other stages."""
        return self.layouts[name].get(rank // self.stage_size) if name in self.layouts else WHOLE

    def stored(self, name: str, near: int) -> tuple[Layout, dict[Piece, list[int]]]:
        """The tensor's layout and the ranks that hold each piece, those in the group of rank `near` first."""
        stages = self.layouts[name]
        layout = stages.get(near // self.stage_size) or stages[min(stages)]
        # A tied weight may be on several stages.
        firsts = [
            first
            for stage in sorted(stages, key=lambda stage: stage != near // self.stage_size)
            if stages[stage] is layout
            for first in range(stage * self.stage_size, (stage + 1) * self.stage_size, layout.ranks)
        ]
        copy = layout.copy(near)
        return layout, {
            piece: [first + rank for first in firsts for rank in ranks[copy:] + ranks[:copy]]
            for piece, ranks in layout.holders.items()
        }


def _layouts_in(operator: str, path: Path) -> dict[str, Any]:
    with _reading(operator, path):
        return {
            item.param_name: item.parallel_layouts for item in strategy_format.read(path).parallel_layout_item
        }


def build_searched_strategy(strategy_filename: FileName) -> dict[str, Any]:
    """Each parameter's layout in a strategy file, as a protobuf message."""
    operator = "build_searched_strategy"
    return _layouts_in(operator, as_path(operator, "strategy_filename", strategy_filename))


def merge_pipeline_strategys(src_strategy_dirs: FileName, dst_strategy_file: FileName) -> None:
    """Joins the strategy files of all pipeline stages. Of several files of one stage, the first is used."""
    operator = "merge_pipeline_strategys"
    folder = as_folder(operator, "src_strategy_dirs", src_strategy_dirs)
    target = as_path(operator, "dst_strategy_file", dst_strategy_file)
    stages: dict[int, Any] = {}
    for path in sorted(folder.glob("*.ckpt")) + sorted(folder.glob("*.json")):
        with _reading(operator, path):
            part = strategy_format.read(path)
        # The result of an earlier merge may lie among the parts.
        if not _STAGED.fullmatch(part.parallel_layout_item[0].param_name):
            operators = part.parallel_strategy_item
            stages.setdefault(
                operators[0].parallel_strategys.stage if operators else part.current_stage, part
            )
    merged = strategy_format.new(current_stage=1)
    for stage in range(len(stages) or 1):
        if stage not in stages:
            raise ValueError(f"For '{operator}', {str(folder)!r} has no strategy file of stage {stage}.")
        for item in stages[stage].parallel_layout_item:
            item.param_name = f"{stage}-{item.param_name}"
        merged.parallel_strategy_item.extend(stages[stage].parallel_strategy_item)
        merged.parallel_layout_item.extend(stages[stage].parallel_layout_item)
    target.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(target) as temporary:
        temporary.write_bytes(strategy_format.encoded(merged, as_json=target.suffix == ".json"))


def restore_group_info_list(group_info_file_name: FileName) -> list[int]:
    """The ranks whose checkpoints can stand in for that of the rank that wrote this group file."""
    operator = "restore_group_info_list"
    path = as_path(operator, "group_info_file_name", group_info_file_name)
    with _reading(operator, path):
        return strategy_format.read_restore_ranks(path)
