"""Walks a traced graph and writes each node by its rule."""

import inspect
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

import torch

from zoospore._exchange.model import Model, Variant, identity_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Op, Value, substitute
from zoospore._graph.ir.records import record_of
from zoospore._graph.rules.refusal import Unsupported, describe
from zoospore._graph.rules.writer import Region, Term, Writer
from zoospore._graph.sizes import expressions
from zoospore._graph.sizes.expressions import Real, Relation

#: These say where a result lies, or repeat its type.
_PLACEMENT = ("device", "dtype", "layout", "memory_format", "non_blocking", "order", "pin_memory")
_CONTROL = (ops.COND, ops.WHILE, ops.SCAN)
_EFFECTS: dict[Op, str] = {
    ops.CHECK: "a check or a 'raise' that depends on a tensor",
    ops.PRINT: "printing",
    ops.HOST: "a call of Python",
}


@contextmanager
def _without_guards() -> Iterator[None]:
    outer, expressions.state.assumptions = expressions.state.assumptions, None
    try:
        yield
    finally:
        expressions.state.assumptions = outer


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


def stand_in(trial: Writer, value: Value) -> Term:
    """A term for a writer whose model is thrown away."""
    return trial.measured(Term(trial, "", value.type.dtype, value.type.shape))


def refusal(node: Node, used: Container[Value], trial: Writer) -> str | None:
    """Why a node cannot be written, which may go without saying. None if it can, or has regions."""
    try:
        if node.op not in (*_CONTROL, ops.ASSUME):
            with _without_guards():
                _node(trial, node, used, partial(stand_in, trial))
    except Unsupported as error:
        return str(error)
    for value in node.outputs:
        stand_in(trial, value)
    return None


def _write(writer: Writer, graph: Graph, inputs: Sequence[Term]) -> list[Term]:
    terms: dict[Value, Term] = {}
    used = {*graph.outputs, *(value for node in graph.nodes for value in node.operands)}

    def define(values: Sequence[Value], made: Sequence[Term]) -> None:
        for value, term in zip(values, made, strict=False):
            terms[value] = writer.measured(term.shaped(value.type.shape))

    def read(value: Value) -> Term:
        if value.constant is not None and value not in terms:
            # What a broadcast repeats is stored once.
            compact = value.constant[tuple(slice(None if step else 1) for step in value.constant.stride())]
            term = writer.constant(compact)
            define(
                [value],
                [term if compact.shape == value.constant.shape else writer.expand(term, value.type.shape)],
            )
        return terms[value]

    define(graph.inputs, inputs)
    tests = []
    for node in graph.nodes:
        try:
            if node.op is ops.ASSUME:
                tests.append(_test(writer, *node.args, **node.kwargs))
            else:
                define(node.outputs, _node(writer, node, used, read))
        except Unsupported as error:
            raise Unsupported(f"{error}: {describe(node)}") from None
    return _requiring(writer, tests, [read(value) for value in graph.outputs])


def _joined(how: str, tests: Sequence[Term], writer: Writer) -> Term:
    return reduce(lambda a, b: a.apply(how, b), tests) if tests else writer.term(how == "and", torch.bool)


def _test(writer: Writer, left: float, right: float, relation: Relation, outcome: bool) -> Term:
    is_real = any(isinstance(side, float | Real) for side in (left, right))
    test = writer.term(left, torch.float64 if is_real else torch.int64).apply(relation.__name__, right)
    return test if outcome else test.apply("not")


def _suits(writer: Writer, variant: Variant) -> Term:
    tests = [
        [_test(writer, g.left, g.right, g.relation, g.outcome) for g in guards]
        for guards in variant.conditions
    ]
    return _joined("or", [_joined("and", each, writer) for each in tests], writer)


def _requiring(writer: Writer, tests: Sequence[Term], results: list[Term]) -> list[Term]:
    """Neither format can raise. So the first result passes a lookup, whose index is bad unless all hold."""
    if not tests:
        return results
    index = _joined("and", tests, writer).apply("not").to(torch.int64)
    return [writer.take(writer.unsqueeze(results[0], 0), index, 0).shaped(results[0].shape), *results[1:]]


def _input_tests(writer: Writer, model: Model, inputs: Sequence[Term]) -> Iterator[Term]:
    if model.is_partial:
        yield _joined("or", [_suits(writer, variant) for variant in model.variants], writer)
    seen: set[int] = set()
    for x in inputs:
        for axis, size in enumerate(x.shape):
            if size in seen and type(size) is not int:
                yield writer.as_tensor(writer.length(x, axis)).apply("eq", size)
            seen.add(size)


def translate(
    model: Model, writer: Writer, input_names: Sequence[str], reserved: Sequence[str] = ()
) -> list[Term]:
    """Writes a covered model, and gives its outputs. No weight gets an input's name or a `reserved` one."""
    taken, weights = {*input_names, *reserved}, dict[object, Term]()
    pairs = zip(input_names, model.variants[0].captured.graph.inputs, strict=False)
    inputs = [writer.measured(writer.input(name, v.type).shaped(v.type.shape)) for name, v in pairs]

    def weight(name: str | None, values: torch.Tensor) -> Term:
        if (key := identity_of((name, values))) not in weights:
            # Parameters outside a Cell's tree may share a name.
            while name is not None and name in taken:
                name += "_"
            taken.add(name or "")
            weights[key] = writer.constant(values) if name is None else writer.weight(name, values)
        return weights[key]

    def first_that_suits(variant: Variant, *others: Variant) -> list[Term]:
        graph, own, _ = variant.captured
        kinds = [value.type for value in graph.outputs]
        yes = Region(lambda _: _write(writer, graph, [*inputs, *(weight(*each) for each in own)]), [], kinds)
        if not others:
            return yes.write([])
        results = writer.branch(
            _suits(writer, variant), yes, Region(lambda _: first_that_suits(*others), [], kinds)
        )
        return [term.shaped(shape) for term, shape in zip(results, model.output_shapes, strict=True)]

    return _requiring(writer, [*_input_tests(writer, model, inputs)], first_that_suits(*model.variants))
