"""How the Parameters of a compiled network are split, for every rank."""

import itertools

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._distributed import groups
from zoospore._distributed.layouts import Layout, Split, split_of, unused_axes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._jit.distribution.adoption import companions_of

__all__ = [
    "clear_strategy_metadata",
    "enable_save_strategy_online",
    "get_current_strategy_metadata",
    "get_strategy_metadata",
]

#: By rank and then by name: a Parameter's Layout, the name of its dtype, and its whole shape.
Metadata = dict[int, dict[str, list[Layout | str | list[int]]]]


class _Record:
    is_kept = False


def enable_save_strategy_online() -> None:
    """Until this is called, the other functions give None."""
    _Record.is_kept = True


def clear_strategy_metadata() -> None:
    """Undoes `enable_save_strategy_online`. The Parameters stay split as they are."""
    _Record.is_kept = False


def _layout(split: Split, ranks: range) -> Layout:
    used = itertools.chain(*split.spec, unused_axes(split.spec, len(ranks)))
    names = {axis: f"axis{at}" for at, axis in enumerate(sorted(used, key=lambda axis: -axis.stride))}
    matrix = Layout(tuple(axis.size for axis in names) or (1,), tuple(names.values()) or ("axis0",), [*ranks])
    entries = (tuple(names[axis] for axis in axes) for axes in split.spec)
    return matrix(*(entry if len(entry) > 1 else (*entry, "None")[0] for entry in entries))


def get_strategy_metadata(network: Cell, rank_id: int | None = None) -> Metadata | None:
    """What each rank holds, or only `rank_id`, of the network and of the split graphs that use it.

    A Parameter without axes has no layout.
    """
    if not isinstance(network, Cell):
        raise TypeError(f"For 'get_strategy_metadata', expected a Cell, but got {type(network).__name__}.")
    world = range(groups.place().size)
    wanted = world if rank_id is None else [checks.one_of("get_strategy_metadata", "rank_id", rank_id, world)]
    found: Metadata = {rank: {} for rank in wanted}
    own = [*network.get_parameters()]
    for parameter in (
        each for each in (*own, *companions_of(own)) if isinstance(each, Parameter) and each.ndim
    ):
        split = split_of(parameter) or Split(parameter.shape, ((),) * parameter.ndim)
        layout = _layout(split, ranks := split.stage or world)
        for rank in set(wanted).intersection(ranks):
            found[rank][parameter.name] = [layout, str(parameter.dtype), list(split.shape)]
    return found if _Record.is_kept else None


def get_current_strategy_metadata(network: Cell) -> Metadata | None:
    """What this rank holds, under the key 0. That is empty unless a graph of the network has been split."""
    found = get_strategy_metadata(network, rank := groups.place().rank)
    return found and {0: found[rank] if companions_of(network.get_parameters()) else {}}
