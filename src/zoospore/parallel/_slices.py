"""Asking for splits, and working with the slices of Parameters."""

from collections.abc import Callable, Mapping
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._distributed import groups, layouts, settings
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


def parameter_broadcast(net: Cell, layout: object, cur_rank: int = 0, initial_rank: int = 0) -> None:
    """Gives all ranks that hold one Parameter, or one slice of it, the values of the first of them.

    The Parameters know their own layout and stage, and the job this process's rank.
    """
    world, sharers = groups.connected("parameter_broadcast", None), dict[tuple[int, ...], list[Parameter]]()
    for parameter in net.get_parameters():
        split = layouts.split_of(parameter)
        if not parameter.layerwise_parallel and (split is None or split.is_here):
            sharers.setdefault(
                world.ranks if split is None else split.twins(world.rank, world.size), []
            ).append(parameter)
    for ranks, parameters in sharers.items():
        replicas.copy_from(ranks[0], parameters, groups.of_ranks("parameter_broadcast", ranks))


def sync_pipeline_shared_parameters(net: Cell) -> None:
    """Gives every stage the first stage's values of the weights that several stages each keep."""
    if not isinstance(net, Cell):
        raise TypeError(
            f"For 'sync_pipeline_shared_parameters', expected a Cell, but got {type(net).__name__}."
        )
    splits = [(parameter, layouts.split_of(parameter)) for parameter in net.get_parameters()]
    if size := next((len(split.stage) for _, split in splits if split and split.stage), None):
        rank, ranks, *_ = groups.place()
        shared = [parameter for parameter, split in splits if split is None or split.stage is None]
        replicas.copy_from(rank % size, shared, groups.of_ranks("pipeline", range(rank % size, ranks, size)))


def set_op_strategy_config(mode: str = "SAVE", path: str = "") -> None:
    """Has the compiler write its choice for a training step as JSON, or with "LOAD" take it from there."""
    checks.one_of("set_op_strategy_config", "mode", mode, ("SAVE", "LOAD"))
    if not isinstance(path, str) or not path.endswith(".json"):
        raise ValueError(f"For 'set_op_strategy_config', 'path' must name a .json file, but got {path!r}.")
    settings.set_auto_parallel_context(**{f"operator_strategy_{mode.lower()}_file": path})
