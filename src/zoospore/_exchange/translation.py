"""Walks a traced graph and writes each node by its rule."""

import inspect
from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from zoospore._exchange.capture import Model
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Op, Value, substitute
from zoospore._graph.ir.records import record_of
from zoospore._graph.rules.refusal import Unsupported, describe
from zoospore._graph.rules.writer import Region, Term, Writer

#: These say where a result lies, or repeat its type.
_PLACEMENT = ("device", "dtype", "layout", "memory_format", "non_blocking", "order", "pin_memory")
_CONTROL = (ops.COND, ops.WHILE, ops.SCAN)
_EFFECTS: dict[Op, str] = {
    ops.CHECK: "a check or a 'raise' that depends on a tensor",
    ops.PRINT: "printing",
    ops.HOST: "a call of Python",
}


def _control(writer: Writer, node: Node, operands: Sequence[Term]) -> list[Term]:
    def region(graph: Graph, bound: Sequence[Term]) -> Region:
        free = [value.type for value in graph.inputs[: len(graph.inputs) - len(bound)]]
        return Region(
            lambda leading: _write(writer, graph, [*leading, *bound]), free, [v.type for v in graph.outputs]
        )

    if node.op is ops.COND:
        return writer.branch(operands[0], *(region(graph, operands[1:]) for graph in node.regions))
    carries = node.kwargs["carries"]
    count = carries + node.kwargs.get("stacks", 0)
    body = region(node.regions[0], operands[count:])
    if node.op is ops.WHILE:
        return writer.loop(operands[:carries], body)
    return writer.scan(operands[:carries], operands[carries:count], body, node.kwargs["reverse"])


def _node(writer: Writer, node: Node, used: Container[Value], read: Callable[[Value], Term]) -> list[Term]:
    args = substitute(node.args, read)
    if node.op in _CONTROL:
        return _control(writer, node, args)
    if (rule := record_of(node.op).export) is None:
        raise Unsupported(_EFFECTS.get(node.op, ""))
    options = {key: substitute(value, read) for key, value in node.kwargs.items() if key not in _PLACEMENT}
    if any(value.type and value.type.dtype.is_complex for value in [*node.operands, *node.outputs]):
        raise Unsupported("complex numbers are not covered")
    try:
        call = inspect.signature(rule).bind(writer, node.outputs[0].type, *args, **options)
    except TypeError:
        raise Unsupported("it is not covered with these arguments") from None
    results = rule(*call.args, **call.kwargs)
    results = results if isinstance(results, list) else [results]
    if any(value in used for value in node.outputs[len(results) :]):
        raise Unsupported("only its first result is covered")
    return results


def refusal(node: Node, used: Container[Value], trial: Writer) -> str | None:
    """Why a node cannot be written, which may go without saying. None if it can, or has regions."""
    try:
        if node.op not in _CONTROL:
            _node(trial, node, used, lambda v: trial.measured(Term(trial, "", v.type.dtype, v.type.shape)))
    except Unsupported as error:
        return str(error)
    return None


def _write(writer: Writer, graph: Graph, inputs: Sequence[Term]) -> list[Term]:
    terms = dict(zip(graph.inputs, inputs, strict=True))
    used = {*graph.outputs, *(value for node in graph.nodes for value in node.operands)}

    def read(value: Value) -> Term:
        if value.constant is not None and value not in terms:
            # What a broadcast repeats is stored once.
            compact = value.constant[tuple(slice(None if step else 1) for step in value.constant.stride())]
            terms[value] = writer.constant(compact)
            if compact.shape != value.constant.shape:
                terms[value] = writer.expand(terms[value], value.type.shape)
        return replace(terms[value], shape=value.type.shape)

    def measured(value: Value) -> Term:
        return writer.measured(read(value))

    for node in graph.nodes:
        try:
            results = _node(writer, node, used, measured)
        except Unsupported as error:
            raise Unsupported(f"{error}: {describe(node)}") from None
        terms.update(zip(node.outputs, results, strict=False))
    return [read(value) for value in graph.outputs]


def translate(
    model: Model, writer: Writer, input_names: Sequence[str], reserved: Sequence[str] = ()
) -> list[Term]:
    """Writes a covered model, and gives its outputs. No weight gets an input's name or a `reserved` one."""
    graph, taken = model.graph, {*input_names, *reserved}
    inputs = [writer.input(name, value.type) for name, value in zip(input_names, graph.inputs, strict=False)]
    for name, values in model.weights:
        if name is None:
            inputs.append(writer.constant(values))
            continue
        # Parameters outside a Cell's tree may share a name.
        while name in taken:
            name += "_"
        taken.add(name)
        inputs.append(writer.weight(name, values))
    return _write(writer, graph, inputs)
