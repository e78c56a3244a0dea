"""Moves work out of loops: what is the same in every iteration, and products that are only added up."""

from collections.abc import Sequence
from typing import Any

from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, Value, dense_strides
from zoospore._graph.passes.rewriting import inline, rewrite, use_counts
from zoospore._graph.rules.expression import Expr
from zoospore._graph.sizes.expressions import hint

aten = ops.aten


def _untransposed(value: Value) -> tuple[Value, bool]:
    """The matrix that this one is a view of, and whether it is its transpose."""
    transposed = False
    while value.node is not None and value.node.op is ops.PERMUTE:
        transposed ^= list(value.node.args[1]) == [1, 0]
        value = value.node.args[0]
    return value, transposed


def _summed_product(body: Graph, carry: int, uses: dict[Value, int]) -> tuple[Node, bool] | None:
    """The product that each iteration adds to this carry, if nothing else touches the carry."""
    total, result = body.inputs[carry], body.outputs[carry]
    node = result.node
    if node is None or node.op is not aten.add.Tensor or node.kwargs or node.args[0] is not total:
        return None
    term = node.args[1]
    if not isinstance(term, Value) or term.type[:2] != total.type[:2] or uses[total] + uses[result] != 2:
        return None
    product, transposed = _untransposed(term)
    return (product.node, transposed) if product.node and product.node.op is aten.mm.default else None


def _defer(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if node.op is not ops.SCAN:
        return None
    body, count = rewrite(node.regions[0], _defer), kwargs["carries"]
    end, uses, outputs = count + kwargs["stacks"], use_counts(body), list(body.outputs)
    stacks = dict(zip(body.inputs[count:end], args[count:end], strict=True))
    room = 2 * sum(hint(value.type.numel) for value in (*stacks, *outputs[count:]))
    deferred = {}
    for carry in range(count):
        if found := _summed_product(body, carry, uses):
            factors = dict.fromkeys(_untransposed(factor)[0] for factor in found[0].args)
            new = [factor for factor in factors if factor not in stacks and factor not in outputs[count:]]
            # The factors of every iteration are kept, which may not take much more memory than the loop has.
            if (needed := sum(hint(factor.type.numel) for factor in new)) <= room:
                deferred[carry], room, outputs = found, room - needed, outputs + new
    results = [*builder.region(node.op, args, kwargs, [Graph(body.inputs, body.nodes, outputs)])]
    stacks |= dict(zip(outputs[count:], results[count:], strict=True))

    def all_iterations(factor: Value, is_left: bool) -> Expr:
        """`[iteration * term, rest]`."""
        source, transposed = _untransposed(factor)
        stack = Expr(builder, stacks[source])
        stack = stack.permute(0, 2, 1) if transposed != is_left else stack
        return stack.reshape([stack.count([0, 1]), stack.shape[2]])

    for carry, (product, transposed) in deferred.items():
        factors_by_term = [all_iterations(product.args[0], True), all_iterations(product.args[1], False)]
        left, right = factors_by_term[::-1] if transposed else factors_by_term
        results[carry] = builder.emit(aten.addmm.default, args[carry], left.permute(1, 0).value, right.value)
    return results[: len(node.outputs)]


def defer_products(graph: Graph) -> Graph:
    """A recurrent weight's gradient is one long product after the loop, not a short one in each iteration."""
    return rewrite(graph, _defer) if any(node.op is ops.SCAN for node in graph.walk()) else graph


def _cannot_raise(node: Node) -> bool:
    """A loop may have no iteration at all, so nothing else may go before it."""
    return isinstance(node.op, ops.Pointwise | ops.Reduction | ops.Generated) or node.op in ops.VIEWS


def _invariants(body: Graph, given: Sequence[Value]) -> set[Value]:
    found = set(given)
    for node in filter(_cannot_raise, body.nodes):
        if all(value in found or value.constant is not None for value in node.operands):
            found.update(node.outputs)
    return found


def _with_panels(body: Graph, first: int) -> Graph:
    invariant = _invariants(body, body.inputs[first:])

    def arrange(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if node.op is not ops.CONTRACT or node.args[1] not in invariant or node.args[0] in invariant:
            return None
        product = backend_of(args[1]).with_packed_factor(*(Expr(builder, value) for value in args), **kwargs)
        return product and product.value

    return rewrite(body, arrange)


def _hoist(builder: Builder, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if node.op not in (ops.WHILE, ops.SCAN):
        return None
    first = kwargs["carries"] + kwargs.get("stacks", 0)
    body = _with_panels(rewrite(node.regions[0], _hoist), first)
    invariant = _invariants(body, body.inputs[first:])
    moved = [each for each in body.nodes if each.outputs and each.outputs[0] in invariant]
    whole = {v for each in body.nodes if not isinstance(each.op, ops.Pointwise) for v in each.operands}
    # Only row-major values can enter a region. A view is made again inside, at no cost; and so is a widened
    # tensor that only kernels read, since that halves their bytes.
    entering = [
        value
        for each in moved
        for value in each.outputs
        if each.op not in ops.VIEWS and value.type.laid_out_as(dense_strides(value.type.shape))
        if value in whole or each.op is not ops.CAST or each.args[0].type.dtype not in ops.HALVES
    ]
    before = inline(builder, Graph(body.inputs[first:], moved, entering), args[first:])
    inner = Builder()
    inputs = [inner.input(value.type) for value in body.inputs]
    passed = {value: inner.input(value.type) for value in entering}

    def read(_: Builder, each: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return passed.get(each.outputs[0]) if each.outputs else None

    region = inner.finish(inline(inner, body, inputs, read))
    builder.origin = node.origin
    return builder.region(node.op, [*args, *before], kwargs, [region])


def hoist_invariants(graph: Graph) -> Graph:
    """Computes before a loop what is the same in every iteration, such as a packed weight."""
    return rewrite(graph, _hoist) if any(n.op in (ops.WHILE, ops.SCAN) for n in graph.walk()) else graph
