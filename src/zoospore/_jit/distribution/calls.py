"""Traces a call on one of several ranks: for the whole batch, and under the settings of its network."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, cast

from zoospore._core.holder import Holder
from zoospore._core.notices import user_location
from zoospore._distributed import groups, settings, slices
from zoospore._distributed.annotations import Irregular
from zoospore._distributed.layouts import Split, split_of
from zoospore._eager.operators.comm.sharding import is_wanted
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import record_of
from zoospore._graph.partition import batches
from zoospore._jit import fallback
from zoospore._jit.distribution.micro_batches import rolling
from zoospore._jit.distribution.parts import held_by, is_annotated, parameters_in, part_of
from zoospore._jit.distribution.refusals import refuse
from zoospore._jit.frontend.arguments import Arguments, is_input
from zoospore._jit.frontend.generality import Opener
from zoospore._jit.frontend.guards import Check
from zoospore._jit.frontend.tracer import Failure, Trace, trace_call

Traced = tuple[Check, Trace | Failure]


class _Call(NamedTuple):
    name: str
    function: Callable[..., object]
    arguments: Arguments
    adopting: bool
    #: Whether a sum over micro-batches may be traced once.
    rolls: bool = True

    def trace(self, whole_shapes: Mapping[int, batches.Shape] | None = None) -> Traced:
        with rolling(self.rolls):
            return trace_call(self.function, self.arguments, whole_shapes)

    def shapes(self) -> dict[int, batches.Shape]:
        """Those of the tensors that are inputs of the graph, by their position among the leaves."""
        leaves = enumerate(self.arguments.leaves)
        return {at: tuple(x._data.shape) for at, x in leaves if isinstance(x, Holder) and is_input(x)}

    def trace_alone(self) -> Trace | None:
        """The graph for this rank's slices as if they were whole. Annotations might not fit, and are off."""
        with fallback.eagerly():
            traced = trace_call(self.function, self.arguments, self.shapes())[1]
        return None if isinstance(traced, Failure) else traced


def _takes_gradients(trace: Trace | None) -> bool:
    """Whether it is an optimizer's: it takes no gradient, and all its tensors go into what it writes."""
    if trace is None or trace.trains:
        return False
    graph, count = trace.graph, len(trace.arguments)
    news = zip(trace.written, graph.outputs[len(trace.layouts) :], strict=True)
    used = {new for at, new in news if at >= count}
    for node in reversed(graph.nodes):
        # What a product has read, such as the input of a layer with statistics, is a batch.
        if not used.isdisjoint(node.outputs) and record_of(node.op).flops is None:
            used.update(node.operands)
    return all(value in used for value in graph.inputs[:count] if value.type.shape)


def _for_whole_batch(call: _Call) -> Traced | None:
    """None if the arguments are no batch, or the function is no model and so each rank runs it on its own."""
    try:
        splits = batches.splits_of(call.shapes(), settings.dataset_strategy(), settings.stage_size())
    except ValueError:
        if _takes_gradients(call.trace_alone()):
            return None
        raise
    if not splits:
        return None
    leaves = call.arguments.leaves
    check, traced = call.trace({at: split.shape for at, split in splits.items()})
    if call.arguments.leaves is not leaves:
        return _for_whole_batch(call)
    if isinstance(traced, Failure):
        if (alone := call.trace_alone()) is None or (alone.captures and not _takes_gradients(alone)):
            refuse(call.name, traced, "the batch is")
        return None
    if (holders := check()) is None:
        refuse(
            call.name, Failure("an attribute gives a new object each time", user_location()), "the batch is"
        )
    if not parameters_in(held_by(traced, traced.graph, holders)) and not is_annotated(traced.graph):
        return None
    alone = call.trace_alone() if any(kind and kind.numel > 1 for kind in traced.layouts) else None
    is_measured = alone is not None and len(alone.layouts) == len(traced.layouts)
    results = (
        batches.result_specs(traced.layouts, alone.layouts, splits.values())
        if alone and is_measured
        else None
    )
    given = {at: (split, TensorType.of(cast(Holder, leaves[at])._data)) for at, split in splits.items()}
    return check, part_of(call.name, traced, holders, call.adopting, given, results)


def _part(call: _Call) -> Traced:
    try:
        if settings.dataset_strategy() != "full_batch" and is_wanted() and (found := _for_whole_batch(call)):
            return found
        check, traced = call.trace()
        if isinstance(traced, Failure) or (holders := check()) is None:
            return check, traced
        wholes = [((),) * len(value.type.shape) for value in traced.graph.outputs[: len(traced.layouts)]]
        return check, part_of(call.name, traced, holders, call.adopting, {}, wholes)
    except Irregular:
        return _part(call._replace(rolls=False))


class _Guard:
    """Also holds a graph to the splits that it was made for, so that all ranks give it up together."""

    def __init__(self, check: Check, own: settings.Settings) -> None:
        self._check, self._own = check, own
        self._strategy, self._changes = settings.dataset_strategy(), slices.Changes.count
        self._splits = self._splits_of(check() or ())

    @staticmethod
    def _splits_of(holders: Sequence[Holder]) -> list[Split | None]:
        return [*map(split_of, holders)]

    def __call__(self) -> list[Holder] | None:
        with settings.scoped(self._own):
            holders = self._check() if settings.dataset_strategy() == self._strategy else None
        if holders is not None and self._changes != slices.Changes.count:
            if self._splits_of(holders) != self._splits:
                return None
            self._changes = slices.Changes.count
        return holders


def trace_for_this_rank(
    name: str,
    function: Callable[..., object],
    arguments: Arguments,
    adopting: bool = True,
    opener: Opener | None = None,
) -> Traced:
    """`trace_call`, and this rank's part. With `adopting`, Parameters give up what the rank does not need.

    A graph is partitioned for fixed sizes, so only a lone process has any use for the `opener`.
    """
    if groups.place().size == 1:
        return trace_call(function, arguments, opener=opener)
    own: settings.Settings = {}
    while True:
        try:
            with settings.scoped(own):
                check, traced = _part(_Call(name, function, arguments, adopting))
                return _Guard(check, own), traced
        except settings.Rescoped as met:
            own = met.own
