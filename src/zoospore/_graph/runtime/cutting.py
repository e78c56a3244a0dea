"""Cuts a graph with unknown sizes into stages, each of which is compiled once its sizes are known.

Between the stages lie the *direct* nodes, which Python runs: those that find sizes, and the control flow
around them. A stage holds few unknown sizes, since it is compiled anew for each that is 0 or 1.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, dense_strides
from zoospore._graph.passes.elimination import live_nodes, remove_dead
from zoospore._graph.passes.patterns.attention import form_attention
from zoospore._graph.passes.patterns.attention_match import SOFTMAX
from zoospore._graph.sizes.expressions import Unknown
from zoospore._graph.sizes.unknowns import unknowns_in

#: Fewer nodes than this without unknown sizes are not worth a stage of their own.
_FEWEST_NODES = 12
Key = frozenset[Unknown]


def unknowns_of(node: Node) -> list[Unknown]:
    kinds = [value.type[:3:2] for value in (*node.operands, *node.outputs)]
    inner = [unknown for region in node.regions for each in region.nodes for unknown in unknowns_of(each)]
    return [*dict.fromkeys([*unknowns_in((kinds, node.args, node.kwargs)), *inner])]


def finds_sizes(graph: Graph) -> bool:
    """Other than the number of a loop's iterations."""
    return any(isinstance(node.op, ops.Measuring) for node in graph.walk())


def _finds_a_size(node: Node) -> bool:
    return isinstance(node.op, ops.Measuring) or (node.op is ops.WHILE and "size" in node.kwargs)


def needs_stages(graph: Graph) -> bool:
    """A `while` is traced with what its gradient would need, which most often is not used."""
    sources = [node.args for node in graph.nodes if not node.operands]
    if unknowns_in([*sources, *(value.type for value in graph.inputs)]):
        return True
    return any(map(_finds_a_size, graph.walk())) and any(map(_finds_a_size, live_nodes(graph)))


def with_attention_formed(graph: Graph) -> Graph:
    """Once a graph is cut between its forward and backward passes, the probabilities would be a result.

    The pattern must not go by guesses, so it leaves a graph alone in which a softmax has an unknown size.
    """
    softmaxes = [node for node in graph.walk() if node.op is SOFTMAX]
    if not softmaxes or any(map(unknowns_of, softmaxes)):
        return graph
    return form_attention(remove_dead(graph, keeps_errors=True))


def _is_direct(node: Node) -> bool:
    """A branch may be valid for some sizes only, so it is compiled when it is taken."""
    if node.op is ops.COND and unknowns_of(node):
        return True
    inner = (each for region in node.regions for each in region.nodes)
    return _finds_a_size(node) or node.op is ops.ASSUME or any(map(_is_direct, inner))


def _is_repeated(node: Node | None) -> bool:
    """Handing a view or a fill from stage to stage would cost a copy, so each user makes its own."""
    return node is not None and (node.op in ops.VIEWS or not (node.operands or node.effects))


def handed_over(value: Value) -> TensorType:
    """The type that it has between stages."""
    kind = value.type
    is_given = value.node is None and not unknowns_in(kind)
    return kind if is_given or kind.is_dense else kind.contiguous()


def _with_own_results(graph: Graph, wanted: Sequence[TensorType | None]) -> Graph:
    """Each result is made by a node of its own, in the wanted layout, and before the writes."""
    builder, uses, outputs = Builder(), Counter[Value](), []
    builder.nodes = [node for node in graph.nodes if node.op is not ops.WRITE]
    for value, layout in zip(graph.outputs, wanted, strict=True):
        kind, uses[value] = value.type, uses[value] + 1
        order = tuple(layout.order if layout and layout.is_dense else range(len(kind.shape)))
        dense = kind._replace(strides=dense_strides(kind.shape, order))
        is_shared = value.node is None or _is_repeated(value.node) or uses[value] > 1
        if not kind.is_number and (is_shared or not kind.laid_out_as(dense.strides)):
            builder.origin = value.node.origin if value.node else builder.origin
            [value] = builder.append(ops.COPY, [value], {"order": order}, [dense])
        outputs.append(value)
    return Graph(graph.inputs, [*builder.nodes, *(n for n in graph.nodes if n.op is ops.WRITE)], outputs)


def _with_repeated(nodes: Iterable[Node]) -> list[Node]:
    """Each comes after the views and fills that it reads."""
    listed: dict[Node, None] = {}

    def add(node: Node) -> None:
        for value in node.operands:
            if value.node and value.node not in listed and _is_repeated(value.node):
                add(value.node)
        listed[node] = None

    for node in nodes:
        add(node)
    return [*listed]


def _groups(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """Consecutive nodes that depend on the same sizes. The writes stay together in the last."""

    def key_of(*members: Node) -> Key:
        return Key().union(*map(unknowns_of, _with_repeated(members)))

    of_writes = key_of(*(node for node in nodes if node.op is ops.WRITE))
    group, sizes = list[Node](), Key()
    for key, members in itertools.groupby(nodes, lambda n: of_writes if n.op is ops.WRITE else key_of(n)):
        run = [*members]
        if key and sizes:
            joins = key <= sizes or sizes <= key
        else:
            joins = len(run if sizes else group) < _FEWEST_NODES
        if not joins:
            yield group
            group, sizes = [], Key()
        group += run
        sizes |= key
    if group:
        yield group


def _entered_lazily(loop: Node) -> Node:
    """A `while` under a `cond`, since its body may not be valid for sizes with which it does not run."""
    builder, count = Builder(), loop.kwargs["carries"]
    builder.origin, inputs = loop.origin, [builder.input(value.type) for value in loop.args]
    entered = builder.finish(builder.region(loop.op, inputs, loop.kwargs, loop.regions))
    regions = entered, Graph(inputs, [], inputs[:count])
    return Node(ops.COND, (loop.args[0], *loop.args), {}, loop.outputs, loop.origin, loop.effects, regions)


def cut(graph: Graph, wanted: Sequence[TensorType | None]) -> tuple[list[Graph | Node], list[Value]]:
    """The stages and direct nodes in order, and the results. A stage's inputs are values of earlier steps."""
    is_alone, graph = len(graph.nodes) == 1, _with_own_results(graph, wanted)
    steps, pending = list[list[Node] | Node](), list[Node]()
    for node in graph.nodes:
        if node.op is ops.WHILE and not (is_alone or _is_direct(node)) and unknowns_of(node):
            node = _entered_lazily(node)
        if node.op is ops.ASSUME:
            steps.append(node)
        elif _is_direct(node):
            steps += [*map(_with_repeated, _groups(pending)), *_with_repeated([node])]
            pending = []
        elif not _is_repeated(node):
            pending.append(node)
    steps += map(_with_repeated, _groups(pending))
    needed, finished = set(graph.outputs), list[Graph | Node]()
    for step in reversed(steps):
        if isinstance(step, Node):
            needed.update(step.operands)
            finished.append(step)
            continue
        made = {value: node for node in step for value in node.outputs}
        read = (value for node in step for value in node.operands)
        inputs = [*dict.fromkeys(value for value in read if value.constant is None and value not in made)]
        outputs = [value for value, node in made.items() if value in needed and not _is_repeated(node)]
        finished.append(Graph(inputs, step, outputs))
        needed.update(inputs)
    return finished[::-1], graph.outputs
