"""The private helpers with which libraries save the Parameters of a parallel job."""

import math
from collections.abc import Mapping
from typing import NoReturn

from zoospore._cell.cell import Cell
from zoospore._core.holder import wrap
from zoospore._distributed import groups
from zoospore._distributed.layouts import Layout, Split
from zoospore._eager.tensor.tensor import Tensor
from zoospore.train._shards import strategies

#: For each Parameter, the sets of ranks that hold the same slice of it.
Redundancy = Mapping[str, tuple[tuple[int, ...], ...]]


def get_parameter_redundancy(
    layout_obj: str | Cell | Mapping[str, object], initial_rank: int | None = None
) -> Redundancy:
    """From a strategy file, a `parameter_layout_dict`, or a Cell that every rank holds whole."""
    ranks = groups.place().size
    if isinstance(layout_obj, Cell):
        return {name: (tuple(range(ranks)),) for name in sorted(layout_obj.parameters_dict())}
    given = strategies.build_searched_strategy(layout_obj) if isinstance(layout_obj, str) else layout_obj
    found = {}
    for name in sorted(given):
        layout = strategies.layout_of("get_parameter_redundancy", given[name], ranks)
        first = groups.place().rank // layout.ranks * layout.ranks if initial_rank is None else initial_rank
        found[name] = tuple(tuple(first + rank for rank in same) for same in layout.holders.values())
    return found


def remove_param_redundancy(
    param_redundancy_dict: Redundancy, keep_redundancy: int = 1
) -> dict[int, set[str]]:
    """The names that each rank saves, so that every slice is saved `keep_redundancy` times, in turns."""
    turns: dict[tuple[int, ...], int] = {}
    saved: dict[int, set[str]] = {}
    for name, sets in param_redundancy_dict.items():
        for same in sets:
            turn = turns[same] = turns.get(same, -1) + 1
            for copy in range(keep_redundancy):
                saved.setdefault(same[(turn + copy) % len(same)], set()).add(name)
    return saved


def merged(
    net: Cell,
    parameter_layout_dict: Mapping[str, Split],
    param_name: str,
    param_data: Tensor,
    integrated_save: bool,
) -> Tensor:
    """With `integrated_save`, the whole Parameter of which `param_data` is this rank's slice."""
    return (
        wrap(parameter_layout_dict[param_name].gathered(param_data._data)) if integrated_save else param_data
    )


def device_local_norm() -> NoReturn:
    raise NotImplementedError("zoospore does not offer 'dump_device_local_norm'.")


class DistributedTensorInfo:
    def __init__(self, distributed_info: Layout) -> None:
        if not isinstance(distributed_info, Layout):
            raise TypeError(f"For '_DistributedTensorInfo', expected a Layout, but got {distributed_info!r}.")
        self.layout = self.distributed_info = distributed_info

    @property
    def sharding_strategy(self) -> list[int]:
        """The number of slices along each axis."""
        described = self.layout.to_dict()
        devices, tensor_map = described["device_matrix"], described["tensor_map"]
        return [math.prod(devices[~at] for at in axes) for axes in strategies.axes_in(tensor_map)]
