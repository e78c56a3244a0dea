"""Traces a call, and partitions it if it has annotations, split Parameters or a split batch."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import torch

from zoospore._core.holder import Holder, unwrap
from zoospore._core.notices import user_location
from zoospore._core.torch_private import without_dispatch_modes
from zoospore._distributed import groups, layouts, settings
from zoospore._distributed.annotations import ANNOTATE
from zoospore._distributed.layouts import Spec, Split
from zoospore._eager.operators.comm import replicas
from zoospore._eager.operators.comm.sharding import is_wanted
from zoospore._eager.tensor.parameter import Parameter
from zoospore._graph.ir.graph import Graph, TensorType, Value
from zoospore._graph.ir.operators import Measuring
from zoospore._graph.partition import batches, updates
from zoospore._graph.partition.partition import Plan, partition
from zoospore._graph.partition.preparation import prepared
from zoospore._graph.partition.propagation import plan_inputs, whole
from zoospore._graph.partition.rules import rule_of
from zoospore._graph.runtime.cutting import finds_sizes
from zoospore._jit import composites, fallback
from zoospore._jit.frontend.arguments import Arguments, is_input
from zoospore._jit.frontend.generality import Opener
from zoospore._jit.frontend.tracer import Failure, Trace, trace_call

#: A guard: it gives the holders that the graph captures, or None if the graph no longer applies.
Check = Callable[[], Any]
#: The holders of each captured input.
Held = dict[Value, list[Holder]]

_sliced: "weakref.WeakValueDictionary[int, Holder]" = weakref.WeakValueDictionary()


def _refuse(name: str, failure: Failure, what: str) -> NoReturn:
    file, line = failure.location
    raise RuntimeError(
        f"'{name}' cannot run as a graph, which it must while {what} split among the ranks: "
        f"{failure.reason} ({file}:{line})."
    )


def refuse_eager(name: str, failure: Failure) -> None:
    """Eager code would take a slice for the whole Parameter, and the other ranks would wait for this one."""
    if _sliced:
        _refuse(name, failure, "Parameters are")


def _held(trace: Trace, graph: Graph, holders: Sequence[Holder]) -> Held:
    captured = [[holders[at] for at in positions] for positions in trace.captures]
    return dict(zip(graph.inputs[len(trace.arguments) :], captured, strict=True))


def _weights(held: Held) -> set[Value]:
    return {value for value, group in held.items() if all(isinstance(h, Parameter) for h in group)}


def _is_annotated(graph: Graph) -> bool:
    return any(node.op is ANNOTATE for node in graph.nodes)


def _fixed(holder: Holder) -> Split | None:
    if (split := layouts.split_of(holder, holder._data)) is not None:
        return split
    spec = layouts.specs_of([vars(holder).get("_planned")])[0] if is_wanted() else None
    if spec is not None:
        layouts.check_fit(holder._data.shape, spec)
    return Split(tuple(holder._data.shape), spec) if spec and any(spec) else None


def _adopt(held: Held, splits: Mapping[Value, Split]) -> None:
    """Whole weights and random streams start from rank 0's values, whatever the ranks' seeds were."""
    before = {value: layouts.split_of(group[0], group[0]._data) for value, group in held.items()}
    replicas.copy_from(0, [h[0] for v, h in held.items() if h[0]._is_state and not before[v]], None)
    for value, group in held.items():
        if (split := splits.get(value)) and split != (old := before[value]):
            payload = group[0]._data.detach()
            part = split.mine(old.gathered(payload) if old else payload)
            for holder in group:
                holder._data, _sliced[id(holder)] = part, holder
                vars(holder).update(_split=split, sliced=True)


def _is_trained_in_parts(holder: Holder) -> bool:
    return isinstance(holder, Parameter) and holder.requires_grad and holder.parallel_optimizer


def _plan_splits(graph: Graph, held: Held, written: Sequence[Value], known: dict[Value, Split]) -> None:
    """Adds to `known` how the other Parameters are to be split."""
    fixed = {value: split.in_use for value, split in known.items()}
    for value, spec in plan_inputs(graph, fixed, _weights(held)).items():
        known.setdefault(value, Split(value.type.shape, spec))
    if is_wanted() and (sharding := settings.optimizer_sharding()):
        for value in written:
            if value in held and all(map(_is_trained_in_parts, held[value])):
                split = known.get(value) or Split(value.type.shape, whole(value))
                if (split := updates.split_further(split, value.type, sharding)).optimizer_axes:
                    known[value] = split


def _part_of(
    name: str,
    trace: Trace,
    holders: Sequence[Holder],
    adopting: bool,
    given: Mapping[int, tuple[Split, TensorType]],
    results: Sequence[Spec] | None = None,
) -> Trace:
    """`given` holds the split and the local type of some arguments, and `results` how to split those."""
    fixed = [_fixed(holders[positions[0]]) for positions in trace.captures]
    shards_optimizer = trace.written and is_wanted() and settings.optimizer_sharding()
    if not (given or shards_optimizer or any(fixed) or _is_annotated(trace.graph)):
        return trace
    if finds_sizes(trace.graph):
        origin = next(node.origin for node in trace.graph.walk() if isinstance(node.op, Measuring))
        _refuse(name, Failure("a size depends on the values of a tensor", origin[:2]), "tensors are")
    with without_dispatch_modes(), torch.no_grad():
        graph = composites.expand(trace.graph, lambda node: rule_of(node) is None)
        graph, count = prepared(graph, len(trace.written)), len(trace.layouts)
        held, written = _held(trace, graph, holders), [graph.inputs[at] for at in trace.written]
        sliced = {
            v: given[at] for v, (at, _) in zip(graph.inputs, trace.arguments, strict=False) if at in given
        }
        splits = {value: split for value, split in zip(held, fixed, strict=True) if split}
        splits |= {value: split for value, (split, _) in sliced.items()}
        _plan_splits(graph, held, written, splits)
        results = results or [whole(value) for value in graph.outputs[:count]]
        stored = [splits[value].spec if value in splits else whole(value) for value in written]
        news = zip(graph.outputs[count:], map(splits.get, written), strict=True)
        updated = {new: split.spec for new, split in news if split and split.optimizer_axes}
        kinds = {value: kind for value, (_, kind) in sliced.items()}
        local = partition(
            graph, Plan(splits, kinds, updates.plan_updates(graph, updated)), [*results, *stored]
        )
        if adopting:
            _adopt(held, splits)
    wanted = [
        kind.contiguous(layouts.local_shape(kind.shape, spec)) if kind and any(spec) else kind
        for kind, spec in zip(trace.layouts, results, strict=True)
    ]
    return replace(trace, graph=local, layouts=wanted, distributed=True)


def _tensor_shapes(arguments: Arguments) -> dict[int, batches.Shape]:
    """Those of the tensors that are inputs of the graph, by their position among the leaves."""
    leaves = enumerate(arguments.leaves)
    return {at: tuple(x._data.shape) for at, x in leaves if isinstance(x, Holder) and is_input(x)}


def _trace_alone(function: Callable[..., Any], arguments: Arguments) -> Trace | None:
    """The graph for this rank's slices as if they were whole. Annotations might not fit them, and are off."""
    with fallback.eagerly():
        traced = trace_call(function, arguments, _tensor_shapes(arguments))[1]
    return None if isinstance(traced, Failure) else traced


def _takes_gradients(function: Callable[..., Any], arguments: Arguments) -> bool:
    """Whether it writes a Parameter of the shape of each tensor that it is given, as an optimizer does."""
    if (trace := _trace_alone(function, arguments)) is None:
        return False
    written = {trace.graph.inputs[at].type.shape for at in trace.written if at >= len(trace.arguments)}
    return written.issuperset(filter(None, _tensor_shapes(arguments).values()))


def _trace_whole_batch(
    name: str, function: Callable[..., Any], arguments: Arguments, adopting: bool
) -> tuple[Check, Trace] | None:
    """None if the arguments are no batch, or the function is no model and so each rank runs it on its own."""
    try:
        splits = batches.splits_of(_tensor_shapes(arguments), settings.dataset_strategy())
    except ValueError:
        if _takes_gradients(function, arguments):
            return None
        raise
    if not splits:
        return None
    leaves = arguments.leaves
    check, traced = trace_call(function, arguments, {at: split.shape for at, split in splits.items()})
    if arguments.leaves is not leaves:
        return _trace_whole_batch(name, function, arguments, adopting)
    if isinstance(traced, Failure):
        alone = _trace_alone(function, arguments)
        if alone is None or (alone.captures and not _takes_gradients(function, arguments)):
            _refuse(name, traced, "the batch is")
        return None
    if (holders := check()) is None:
        _refuse(name, Failure("an attribute gives a new object each time", user_location()), "the batch is")
    weights = {value.type.shape for value in _weights(_held(traced, traced.graph, holders))}
    if not weights and not _is_annotated(traced.graph):
        return None
    alone = _trace_alone(function, arguments) if any(kind and kind.shape for kind in traced.layouts) else None
    trains = any(node.origin.operator.endswith(" gradient") for node in traced.graph.nodes)
    gradients = weights if trains else ()
    results = batches.result_specs(
        traced.layouts, alone.layouts if alone else None, splits.values(), gradients
    )
    given = {at: (split, TensorType.of(unwrap(name, arguments.leaves[at]))) for at, split in splits.items()}
    return check, _part_of(name, traced, holders, adopting, given, results)


def trace_for_this_rank(
    name: str,
    function: Callable[..., Any],
    arguments: Arguments,
    adopting: bool = True,
    opener: Opener | None = None,
) -> tuple[Check, Trace | Failure]:
    """`trace_call`, and this rank's part. With `adopting`, Parameters give up what the rank does not need.

    A graph is partitioned for fixed sizes, so only a lone process has any use for the `opener`.
    """
    if groups.place().size == 1:
        return trace_call(function, arguments, opener=opener)
    strategy, found = settings.dataset_strategy(), None
    if strategy != "full_batch" and is_wanted():
        found = _trace_whole_batch(name, function, arguments, adopting)
    check, traced = found or trace_call(function, arguments)
    if not found and not isinstance(traced, Failure) and (holders := check()) is not None:
        traced = _part_of(name, traced, holders, adopting, {})
    return (lambda: check() if settings.dataset_strategy() == strategy else None), traced
