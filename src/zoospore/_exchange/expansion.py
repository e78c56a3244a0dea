"""Replaces the operators that a format has no rule for by simpler ones."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from typing import cast

import torch

from zoospore._core.composites.base import listed
from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import decomposition_of, without_dispatch_modes
from zoospore._exchange.translation import refusal, stand_in
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Op, Operator, Value, substitute
from zoospore._graph.ir.records import record_of
from zoospore._graph.passes.elimination import remove_common, remove_dead
from zoospore._graph.passes.lowering import lowered
from zoospore._graph.passes.rewriting import inline, rewrite, use_counts
from zoospore._graph.rules.refusal import Unsupported, describe
from zoospore._graph.rules.writer import Writer
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.symbols import shown

_MOST_LISTED = 8
#: What fails to be written in other operators raises one of these.
_FAILURES = (GraphBreak, RuntimeError, TypeError, ValueError, IndexError)


_Expansion = Callable[..., torch.Tensor | Sequence[torch.Tensor]]


def _widened(node: Node, function: _Expansion) -> _Expansion:
    """With operands as a record's `for_export` expects them."""
    out = node.outputs[0].type
    is_formula = record_of(node.op).is_elementwise and out.dtype is not torch.bool

    def operand(argument: torch.Tensor | float) -> object:
        if isinstance(argument, list):
            return [*map(operand, argument)]
        if is_formula:
            argument = argument if torch.is_tensor(argument) else torch.full([], argument, dtype=out.dtype)
        if not isinstance(argument, torch.Tensor):
            return argument
        dtype = out.dtype if is_formula else argument.dtype
        return argument.to(torch.float32 if dtype in ops.HALVES else dtype)

    return lambda *args, **kwargs: function(*map(operand, args), **kwargs)


def _traced(node: Node, function: _Expansion, variables: list[Value]) -> Graph:
    def run(*tensors: torch.Tensor) -> list[torch.Tensor]:
        given = dict(zip(variables, tensors, strict=True))

        def read(value: Value) -> torch.Tensor:
            return given[value] if value.constant is None else recorder.current().constant(value.constant)

        args, kwargs = substitute(shown((node.args, node.kwargs)), read)
        with torch.device(node.outputs[0].type.device):
            results = listed(function(*args, **kwargs))
        return [new.to(old.type.dtype) for new, old in zip(results, node.outputs, strict=True) if old.type]

    return recorder.trace(run, [value.type for value in variables])


def _decomposed(node: Node, variables: list[Value]) -> Graph | None:
    builder, record = Builder(), record_of(node.op)
    inputs = {value: builder.input(value.type) for value in variables}
    args, kwargs = substitute((node.args, node.kwargs), lambda value: inputs.get(value, value))
    results = record.decompose and lowered(
        record.decompose, not record.reads_halves, builder, node, args, kwargs
    )
    if not results:
        return None
    # An exported model goes without the checks that a kernel makes.
    builder.nodes = [each for each in builder.nodes if each.op is not ops.CHECK]
    return builder.finish([value for value in results if value])


def _forms(node: Node, variables: list[Value]) -> Iterator[Graph]:
    """The node in other operators: as its record has it, then as torch has it."""
    if any(value.type.dtype.is_complex for value in node.operands):
        return
    if (graph := _decomposed(node, variables)) is not None:
        yield graph
    own = record_of(node.op).for_export
    theirs = None if own or isinstance(node.op, Operator) else decomposition_of(node.op)
    if (function := _widened(node, own) if own else theirs) is not None:
        with suppress(*_FAILURES):
            yield _traced(node, cast(_Expansion, function), variables)


class _Expander:
    def __init__(self, trial: Writer, enclosing: tuple[Op, ...] = ()) -> None:
        self._trial, self._enclosing = trial, enclosing
        #: A line for each operator that stays uncovered.
        self.refusals: dict[Op, str] = {}

    def _form(self, node: Node, variables: list[Value], wanted: list[bool]) -> Graph | None:
        """One that is covered, with the wanted results alone."""
        for graph in _forms(node, variables) if node.op not in self._enclosing else ():
            outputs = [value for value, keep in zip(graph.outputs, wanted, strict=True) if keep]
            inner = _Expander(self._trial, (*self._enclosing, node.op))
            expanded = inner.expanded(remove_dead(Graph(graph.inputs, graph.nodes, outputs)))
            if not inner.refusals:
                return expanded
        return None

    def _replace(
        self,
        used: Container[Value],
        builder: Builder,
        old: Node,
        args: tuple[object, ...],
        kwargs: dict[str, object],
    ) -> object:
        node = Node(old.op, args, kwargs, old.outputs, old.origin, old.effects, old.regions)
        if all(value.constant is not None for value in node.operands) and node.operands and not node.regions:
            # It may fold.
            trial = Builder()
            if (folded := trial.repeat(node, args, kwargs, ())) and not trial.nodes:
                return folded
        if (reason := refusal(node, used, self._trial)) is None:
            return None
        variables = [*dict.fromkeys(value for value in node.operands if value.constant is None)]
        wanted = [value in used for value in node.outputs if value.type]
        if node.regions or not any(wanted) or (form := self._form(node, variables, wanted)) is None:
            self.refusals.setdefault(node.op, f"{reason}: {describe(node)}" if reason else describe(node))
            return None

        def keep_origin(*_: object) -> None:
            builder.origin = node.origin

        results = iter(inline(builder, form, variables, keep_origin))
        return [next(results) if value in used else value for value in node.outputs]

    def expanded(self, graph: Graph) -> Graph:
        used = use_counts(graph)
        return rewrite(graph, lambda *args: self._replace(used, *args))


def expand(graph: Graph, trial: Writer) -> Graph:
    """`trial` is a writer whose model is thrown away. All that stays uncovered is named at once."""
    expander = _Expander(trial)
    for value in graph.inputs:
        stand_in(trial, value)
    with without_dispatch_modes(), torch.no_grad():
        graph = expander.expanded(graph)
    if lines := [f"\n  {line}" for line in expander.refusals.values()]:
        more = f"\n  and {len(lines) - _MOST_LISTED} more" if len(lines) > _MOST_LISTED else ""
        raise Unsupported(f"these operators are not covered:{''.join(lines[:_MOST_LISTED])}{more}")
    return remove_dead(remove_common(graph))
