"""AUTO_PARALLEL: the quickest way to split a graph that fits the memory, by a model of its costs.

The ranks of a stage form a matrix, of which the first axis splits the batch and the second the products. For
each such matrix the optimizer splits as little as it has to.
"""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch

from zoospore._core import context, devices
from zoospore._distributed import groups, layouts, settings, transport
from zoospore._distributed.groups import WORLD
from zoospore._graph.partition.costs import Cost
from zoospore._graph.partition.planning import Choice, Problem


class Machine(NamedTuple):
    """Only the ratios matter. They are the same on all ranks, which all have to come to one plan."""

    flops_per_second: float
    bytes_per_second: float
    seconds_per_exchange: float


_CPU, _GPU = Machine(1e11, 2e9, 1e-4), Machine(2e14, 5e10, 2e-5)
#: Products are split among no more ranks than one machine has GPUs, unless nothing else fits.
_NEIGHBOURS = 8


def _of_dearest_rank(cost: Cost, machine: Machine) -> tuple[float, float]:
    """The bytes and the seconds. Every rank has to ask."""
    talking = (
        cost.sent.total() / machine.bytes_per_second + cost.exchanges.total() * machine.seconds_per_exchange
    )
    own = [cost.memory, cost.flops / machine.flops_per_second + talking]
    memory, seconds = transport.all_reduce(torch.tensor(own, dtype=torch.float64, device="cpu"), "max", WORLD)
    return float(memory), float(seconds)


def _limit(device: torch.device) -> float:
    """What the program allows a rank, and at most the least that one has."""
    allowed = float(context.get_context("max_device_memory").removesuffix("GB")) * 2**30
    if groups.job.is_simulated:
        return allowed
    if device.type == "cuda":
        has = torch.cuda.get_device_properties(device).total_memory
    else:
        has = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // groups.place().local_size
    return float(transport.all_reduce(torch.tensor(min(allowed, has), device="cpu"), "min", WORLD))


def _matrices(problem: Problem, is_annotated: bool) -> Iterator[Choice]:
    if is_annotated:
        yield Choice(None)
        return
    for columns in (count for count in range(1, problem.ranks + 1) if problem.ranks % count == 0):
        yield Choice(None, *layouts.axes_of([problem.ranks // columns, columns]))


def best_choice(problem: Problem, is_annotated: bool, cost_of: Callable[[Choice], Cost]) -> Choice:
    """Annotations stand, and leave only the optimizer's level."""
    machine, limit = _GPU if devices.current().type == "cuda" else _CPU, _limit(devices.current())
    asked, trains = settings.optimizer_sharding(), not set(problem.written).isdisjoint(problem.trained)
    levels = [
        settings.optimizer_sharding(level)
        for level in (2, 3)
        if trains and level > (asked.level if asked else 0)
    ]
    fitting, least = dict[Choice, float](), list[float]()
    for matrix in _matrices(problem, is_annotated):
        if fitting and layouts.count(matrix.model) > _NEIGHBOURS:
            break
        for sharding in (asked, *levels):
            memory, seconds = _of_dearest_rank(cost_of(choice := matrix._replace(sharding=sharding)), machine)
            least.append(memory)
            if memory <= limit:
                fitting[choice] = seconds
                break
    if not fitting:
        raise MemoryError(
            f"No split of this graph among {problem.ranks} ranks fits {limit / 2**30:.3g} GB on each: "
            f"the smallest needs {min(least) / 2**30:.3g} GB. Use more ranks, a smaller batch, micro-batches "
            "or `recompute`, or raise `max_device_memory`."
        )
    return min(fitting, key=fitting.__getitem__)
