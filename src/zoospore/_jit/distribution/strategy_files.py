"""The splits of a graph's Parameters as MindSpore's strategy files, and a search's choice as JSON."""

import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from zoospore._core.files import atomic_write
from zoospore._distributed import groups, layouts, settings
from zoospore._distributed.layouts import Axes, Split, count
from zoospore._formats import strategy
from zoospore._formats.records import Damaged
from zoospore._graph.partition.planning import Choice

#: What each file lists so far, since the graphs of one network each know only their own Parameters.
_listed = defaultdict[Path, dict[str, Split]](dict)


def _path(setting: str) -> Path | None:
    name = settings.get_auto_parallel_context(setting)
    return Path(name).absolute() if name else None


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def _runs(axes: Axes) -> list[tuple[int, int]]:
    """The strides between which each run of neighbouring axes lies."""
    runs = list[tuple[int, int]]()
    for size, stride in axes:
        top = runs.pop()[1] if runs and runs[-1][0] == stride * size else stride * size
        runs.append((stride, top))
    return runs


def _fields(name: str, split: Split, ranks: int) -> dict[str, object]:
    """MindSpore knows the optimizer's shards apart from the tensor map, if they divide the first axis."""
    shards = split.optimizer_axes if split.spec and set(split.optimizer_axes) <= set(split.spec[0]) else ()
    runs = [_runs(axes) for axes in (split.in_use if shards else split.spec)]
    strides = sorted({1, ranks, *(end for each in runs for run in each for end in run)})
    maps = [[strides.index(stride) for stride, _ in each] or [-1] for each in runs]
    if len(maps) == 1 and len(maps[0]) > 1:
        raise NotImplementedError(f"A strategy file cannot say how {name!r} is split.")
    is_flat = all(len(axes) == 1 for axes in maps)
    return {
        "dev_matrix": [
            {"dim": [outer // inner for inner, outer in itertools.pairwise(strides)][::-1] or [1]}
        ],
        "tensor_map": [{"dim": axes} for axes in ([[axes[0] for axes in maps]] if is_flat else maps)],
        "param_split_shape": [{}],
        "indices_offset": [{}],
        "field": 0,
        "opt_weight_shard_step": shards[-1].stride if shards else 0,
        "opt_weight_shard_size": count(shards) if shards else 0,
    }


def save_splits(splits: Mapping[str, Split], ranks: int) -> None:
    """Those of this rank's stage, which has so many ranks, if the settings name a file."""
    rank = groups.place().rank
    if path := _path("strategy_ckpt_save_file"):
        _listed[path] |= splits
        message = strategy.new(current_stage=rank // ranks)
        for name, split in _listed[path].items():
            if split.is_here:
                message.parallel_layout_item.add(
                    param_name=name, parallel_layouts=_fields(name, split, ranks)
                )
        _write(path, strategy.encoded(message, as_json=path.suffix.lower() == ".json"))
    if path := _path("group_ckpt_save_file"):
        digits = tuple({axis for split in splits.values() for axes in split.spec for axis in axes})
        stage = range(first := rank // ranks * ranks, first + ranks)
        twins = [each for each in stage if layouts.block_of(digits, each) == layouts.block_of(digits, rank)]
        _write(path, strategy.encoded_restore_ranks(twins))


def loaded_splits(shapes: Mapping[str, tuple[int, ...]], ranks: int) -> dict[str, Split]:
    """Those that the file of the settings, if there is one, gives Parameters of these names and shapes."""
    if not (path := _path("strategy_ckpt_load_file")):
        return {}
    try:
        items = strategy.read(path).parallel_layout_item
    except Damaged as cause:
        raise ValueError(f"The strategy file {str(path)!r} cannot be loaded: {cause}.") from None
    found = {}
    for item in items:
        name, layout = re.sub(r"^[0-9]+-", "", item.param_name), item.parallel_layouts
        if name not in shapes or not shapes[name] or not layout.dev_matrix:
            continue
        matrix, maps = list(layout.dev_matrix[0].dim), [list(axes.dim) for axes in layout.tensor_map]
        maps = [[at] for at in maps[0]] if len(maps) == 1 else maps
        if min(matrix, default=0) < 1 or math.prod(matrix) != ranks or max(map(max, maps)) >= len(matrix):
            raise ValueError(
                f"The strategy file {str(path)!r} splits {name!r} among {matrix}, not {ranks} ranks."
            )
        axes = layouts.axes_of(matrix)[::-1]
        spec = tuple(tuple(axis for at in each if at != -1 for axis in axes[at]) for each in maps)
        size = layout.opt_weight_shard_step and layout.opt_weight_shard_size
        shards = layouts.innermost(layouts.unused_axes(spec, ranks), size) if size else ()
        layouts.check_fit(shapes[name], spec := (spec[0] + shards, *spec[1:]))
        found[name] = Split(shapes[name], spec, shards)
    return found


def save_choice(choice: Choice) -> None:
    if path := _path("operator_strategy_save_file"):
        sizes = None if choice.batch is None else [count(choice.batch), count(choice.model)]
        level = choice.sharding.level if choice.sharding else None
        _write(path, json.dumps({"device_matrix": sizes, "optimizer_level": level}).encode())


def loaded_choice(ranks: int) -> Choice | None:
    if not (path := _path("operator_strategy_load_file")):
        return None
    match json.loads(path.read_bytes()):
        case {"device_matrix": None | [int(), int()] as sizes, "optimizer_level": None | 1 | 2 | 3 as level}:
            sharding = settings.optimizer_sharding(level) if level else None
            if sizes is None:
                return Choice(sharding)
            if min(sizes) < 1 or math.prod(sizes) != ranks:
                raise ValueError(
                    f"{str(path)!r} has the device matrix {sizes}, but a stage has {ranks} ranks."
                )
            return Choice(sharding, *layouts.axes_of(sizes))
    raise ValueError(f"{str(path)!r} is not a file of operator strategies that zoospore has written.")
