"""Asking for splits, and working with the slices of Parameters."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._distributed import groups, layouts
from zoospore._distributed.layouts import Axis
from zoospore._eager.operators.comm import replicas
from zoospore._eager.operators.comm.sharding import Strategy
from zoospore._eager.tensor.parameter import Parameter


def shard(
    fn: Callable[..., Any],
    in_strategy: Any,
    out_strategy: Any = None,
    parameter_plan: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`fn` with its inputs and outputs split among the ranks; see `Cell.shard`."""
    if isinstance(fn, Cell):
        fn.shard(in_strategy, out_strategy, parameter_plan)
        return fn
    if parameter_plan:
        raise ValueError("For 'shard', 'parameter_plan' needs a Cell.")
    return Strategy(in_strategy, out_strategy).around(fn)


def _holds_the_same(axes: Sequence[Axis], first: int, second: int) -> bool:
    return layouts.block_of(tuple(axes), first) == layouts.block_of(tuple(axes), second)


def parameter_broadcast(net: Cell, layout: Any, cur_rank: int = 0, initial_rank: int = 0) -> None:
    """Gives all ranks that hold one Parameter, or one slice of it, the values of the first of them.

    The Parameters know their own layout, and the job this process's rank.
    """
    if initial_rank:
        raise NotImplementedError("For 'parameter_broadcast', zoospore has no pipeline stage but the first.")
    world, sharers = groups.connected("parameter_broadcast", None), dict[tuple[int, ...], list[Parameter]]()
    for parameter in net.get_parameters():
        if not parameter.layerwise_parallel:
            split = layouts.split_of(parameter, parameter._data)
            axes = [axis for each in split.spec for axis in each] if split else []
            ranks = tuple(rank for rank in world.ranks if _holds_the_same(axes, rank, world.rank))
            sharers.setdefault(ranks, []).append(parameter)
    for ranks, parameters in sharers.items():
        replicas.copy_from(ranks[0], parameters, groups.of_ranks("parameter_broadcast", ranks))
