"""Spreads a traced call over the ranks, if it has annotations or reads Parameters that are split already."""

import weakref
from collections.abc import Sequence
from dataclasses import replace

import torch

from zoospore._compiler.frontend.tracer import Failure, Trace
from zoospore._compiler.ir.graph import Value
from zoospore._compiler.sharding.partition import partition, prepared
from zoospore._compiler.sharding.propagation import plan_inputs, whole
from zoospore._core.holder import Holder
from zoospore._core.torch_private import without_dispatch_modes
from zoospore._distributed import groups, layouts
from zoospore._distributed.layouts import Spec, Split
from zoospore._kernels import replicas
from zoospore._kernels.sharding import ANNOTATE, is_wanted
from zoospore._tensor.parameter import Parameter

_sliced: "weakref.WeakValueDictionary[int, Holder]" = weakref.WeakValueDictionary()


def refuse_eager(name: str, failure: Failure) -> None:
    """Eager code would take a slice for the whole Parameter, and the other ranks would wait for this one."""
    if _sliced:
        file, line = failure.location
        raise RuntimeError(
            f"'{name}' cannot run as a graph, which it must while Parameters are split among the ranks: "
            f"{failure.reason} ({file}:{line})."
        )


def _fixed(holder: Holder) -> Spec | None:
    if (split := layouts.split_of(holder, holder._data)) is not None:
        return split.spec
    spec = layouts.specs_of([vars(holder).get("_planned")])[0] if is_wanted() else None
    if spec is not None:
        layouts.check_fit(holder._data.shape, spec)
    return spec if spec and any(spec) else None


def _adopt(held: dict[Value, list[Holder]], specs: dict[Value, Spec]) -> None:
    """Whole weights and random streams start from rank 0's values, whatever the ranks' seeds were."""
    unsplit = {v: group for v, group in held.items() if not layouts.split_of(group[0], group[0]._data)}
    replicas.copy_from(0, [group[0] for group in unsplit.values() if group[0]._is_state], None)
    for value in filter(specs.__contains__, unsplit):
        split = Split(value.type.shape, specs[value])
        part = split.mine(held[value][0]._data.detach())
        for holder in held[value]:
            holder._data, _sliced[id(holder)] = part, holder
            vars(holder).update(_split=split, sliced=True)


def distributed(trace: Trace, holders: Sequence[Holder] | None, adopting: bool = True) -> Trace:
    """This rank's part. With `adopting`, the Parameters give up what this rank does not need of them."""
    if groups.place().size == 1 or holders is None:
        return trace
    captured = [[holders[at] for at in positions] for positions in trace.captures]
    known = [_fixed(group[0]) for group in captured]
    if not any(known) and not any(node.op is ANNOTATE for node in trace.graph.nodes):
        return trace
    with without_dispatch_modes(), torch.no_grad():
        graph = prepared(trace.graph)
        held = dict(zip(graph.inputs[len(trace.arguments) :], captured, strict=True))
        fixed = {value: spec for value, spec in zip(held, known, strict=True) if spec}
        free = {value for value, group in held.items() if all(isinstance(h, Parameter) for h in group)}
        specs = plan_inputs(graph, fixed, free)
        targets = [*graph.outputs[: len(trace.layouts)], *(graph.inputs[at] for at in trace.written)]
        wanted = [
            specs.get(v, whole(v)) if at >= len(trace.layouts) else whole(v) for at, v in enumerate(targets)
        ]
        local = partition(graph, specs, wanted)
        if adopting:
            _adopt(held, specs)
    return replace(trace, graph=local, distributed=True)
