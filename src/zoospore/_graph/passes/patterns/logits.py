"""A large vocabulary's logits, their loss and its gradient are computed a block of rows at a time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import cast

from zoospore._graph.backends.base import backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.passes.elimination import remove_dead
from zoospore._graph.passes.lowering import drop_gradient_markers
from zoospore._graph.passes.patterns.constants import detach_fill
from zoospore._graph.passes.patterns.edits import Draft, Uses, edited
from zoospore._graph.passes.patterns.labels import compare_labels
from zoospore._graph.passes.patterns.row_rules import SOFTMAXES, Carried, Gathered, Rule, rule_for
from zoospore._graph.passes.patterns.rows import Block, Matrix, Rows
from zoospore._graph.passes.patterns.views import is_elementwise
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import decided, highest, hint, is_large

aten = ops.aten
_PRODUCTS = (aten.mm.default, aten.addmm.default)
_NORMALISING = (*SOFTMAXES, aten.logsumexp.default, aten.exp.default)
#: Each block is a copy of the code.
_MOST_BLOCKS = 32
_ROW_MULTIPLE, _SLACK = 16, 4


def _least_rows(product: Node) -> int | None:
    """Those of a block. None if the result is never worth cutting, or is a block already."""
    out, left = product.outputs[0], product.args[-2]
    if product.kwargs or not out.type.dtype.is_floating_point:
        return None
    (count, width), (least_rows, least_elements) = out.type.shape, backend_of(out).least_block
    if hint(width) <= hint(left.type.shape[1]) or (
        left.node and left.node.op is ops.SLICE and left.node.args[1] == 0
    ):
        return None
    least = max(least_rows, ceiling(least_elements, hint(width)))
    return least if highest(count) >= 2 * least else None


def _are_suitable(count: int, blocks: int, least: int) -> bool:
    return least // _SLACK <= count // blocks and (count // blocks < _SLACK * least or blocks == _MOST_BLOCKS)


def _block_starts(product: Node) -> list[int]:
    """The first row of each block."""
    count, least = product.outputs[0].type.shape[0], cast(int, _least_rows(product))
    blocks = min(hint(count) // least, _MOST_BLOCKS)
    if not is_symbolic(count):
        return [*range(0, count, ceiling(ceiling(count, blocks), _ROW_MULTIPLE) * _ROW_MULTIPLE)]
    # The guard keeps this many blocks only while each is within a few times its best size.
    decided(_are_suitable, count, blocks, least)
    return [count // (2 * blocks) * 2 * at for at in range(blocks)]


def _is_as_wide(value: Value, product: Node) -> bool:
    """Allowing for a slice of the rows or of the classes."""
    kind = value.type
    return bool(kind) and 1 <= 2 * hint(kind.numel) // hint(product.outputs[0].type.numel) <= 2


def _projections(graph: Graph) -> list[Node]:
    """The large products whose results are normalised."""
    sources, found = dict[Value, Node](), dict[Node, None]()
    for node in graph.nodes:
        if node.op in _PRODUCTS:
            sources.update({node.outputs[0]: node} if _least_rows(node) else {})
        elif sources and (product := next((sources[x] for x in node.operands if x in sources), None)):
            if node.op in _NORMALISING:
                found[product] = None
            elif node.op in ops.VIEWS or len(node.outputs) == 1:
                sources.update({x: product for x in node.outputs if _is_as_wide(x, product)})
    return [x for x in found if is_large(x.outputs[0].type.shape[0], 2 * cast(int, _least_rows(x)))]


def _simpler_losses(graph: Graph) -> dict[Node, list[Node]]:
    draft = Draft()
    if projections := _projections(graph):
        least = min(hint(product.outputs[0].type.numel) for product in projections) // 2
        for node in graph.nodes:
            if not detach_fill(draft, node):
                compare_labels(draft, node, least)
    return draft.changes


class _Closure:
    """The nodes from a product to the last that reads a value as wide as its result."""

    def __init__(self, product: Node, uses: Uses) -> None:
        self.product, self.uses = product, uses
        self.known: dict[Value, Rows] = {product.outputs[0]: Rows(1)}
        self.rules: dict[Node, Rule] = {}
        #: Those among them that need a whole result, and so have to wait for the last block.
        self.late: list[Node] = []
        self.end = uses.position[product]

    def _reach(self, wide: Value) -> bool:
        self.end = max([self.end, *(self.uses.position[user] for user in self.uses.users[wide])])
        return wide not in self.uses.results

    def find(self) -> bool:
        """Whether all of them work row by row, and none needs a sum over all rows first."""
        at, waiting, effects_wait = self.end, set[Value](), False
        if not self._reach(self.product.outputs[0]):
            return False
        while (at := at + 1) <= self.end:
            node = self.uses.graph.nodes[at]
            read = [self.known[x] for x in node.operands if x in self.known]
            waits = not waiting.isdisjoint(node.operands) or (effects_wait and node.effects.is_observable)
            rule = rule_for(node, self.known) if read and not waits else None
            if isinstance(rule, Carried):
                self.known.update(dict.fromkeys(node.outputs, rule.rows))
                if rule.rows.axis is not None and not self._reach(node.outputs[0]):
                    return False
            elif rule is None and any(rows.axis is not None for rows in read):
                return False
            elif read or waits:
                waiting.update(node.outputs)
                effects_wait |= node.effects.is_observable
                self.late += [] if rule else [node]
            self.rules.update({node: rule} if rule else {})
        return True

    def saves_memory(self, rows: int) -> bool:
        """The logits and their gradient shrink, but a running sum is there twice."""
        count, width = self.product.outputs[0].type.shape
        sums = sum(rule.accumulated for rule in self.rules.values() if isinstance(rule, Gathered))
        return hint(2 * (count - rows) * width) > hint(sums)

    def wide_nodes(self) -> set[Node]:
        """With the element-wise nodes that make their other operands of that size."""
        found = {x.node for x, rows in self.known.items() if x.node and rows.axis is not None}
        pending = list(self.rules)
        while pending:
            for x in pending.pop().operands:
                is_new = x.node not in found and _is_as_wide(x, self.product)
                if is_new and x.node and (x.node.op in ops.VIEWS or is_elementwise(x.node)):
                    found.add(x.node)
                    pending.append(x.node)
        return found

    def _run(self, block: Block, gathered: dict[Node, list[Value]]) -> None:
        draft, (*start, x, weight), out = block.draft, self.product.args, self.product.outputs[0]
        draft.builder.origin = self.product.origin
        start = [block.read(bias, out.type.shape, Rows(1)) for bias in start]
        block.values[out] = draft(self.product.op, *start, block.cut(x), weight)
        for node, rule in self.rules.items():
            draft.builder.origin = node.origin
            if isinstance(rule, Carried):
                made = rule.run(block)
                block.values.update(
                    zip(node.outputs, made if isinstance(made, list) else [made], strict=True)
                )
            else:
                gathered[node].append(rule.run(block, gathered[node][-1] if gathered[node] else None))

    def changes(self, starts: Sequence[int]) -> dict[Node, list[Node]]:
        draft, uses, (count, width) = Draft(), self.uses, self.product.outputs[0].type.shape
        whole, gathered = Matrix(draft, count, width), {node: list[Value]() for node in self.rules}
        blocks = [Block(whole, *bounds) for bounds in pairwise([*starts, count])]
        for block in blocks:
            self._run(block, gathered)
        for node, rule in self.rules.items():
            draft.builder.origin = node.origin
            for value in node.outputs:
                if isinstance(rule, Gathered):
                    draft.define(value, rule.finish(whole, gathered[node]))
                elif value in uses.results or any(user not in self.rules for user in uses.users[value]):
                    joined = whole.joined([block.values[value] for block in blocks], rule.rows.part)
                    draft.define(value, draft.reshape(joined, value.type.shape))
        changes = {node: list[Node]() for node in (self.product, *self.rules, *self.late)}
        return changes | {uses.graph.nodes[self.end]: draft.builder.nodes + self.late}


def _closures(graph: Graph) -> Iterator[tuple[_Closure, list[int]]]:
    """Those that do not overlap, each with the starts of its blocks."""
    uses, end = Uses(graph), -1
    for product in _projections(graph):
        if uses.position[product] > end and (closure := _Closure(product, uses)).find():
            starts = _block_starts(product)
            if starts[1:] and closure.saves_memory(starts[1]):
                end = closure.end
                yield closure, starts


def _in_blocks(graph: Graph) -> dict[Node, list[Node]]:
    return {old: new for closure, starts in _closures(graph) for old, new in closure.changes(starts).items()}


def block_logits(graph: Graph) -> Graph:
    """Nothing changes if the logits are a result, or if their gradient depends on the total loss."""
    if not any(node.op in _PRODUCTS and _least_rows(node) for node in graph.walk()):
        return graph
    latest = edited(graph, _simpler_losses)
    while (blocked := edited(latest, _in_blocks)) is not latest:
        graph = latest = blocked
    return graph


def with_logits_found(graph: Graph) -> tuple[Graph, set[Node]]:
    """An equal graph that cannot be differentiated, and its nodes that `block_logits` would cut."""
    if not any(node.op in _PRODUCTS and _least_rows(node) for node in graph.nodes):
        return graph, set()
    simpler = edited(remove_dead(drop_gradient_markers(graph), keeps_errors=True), _simpler_losses)
    wide = {node for closure, _ in _closures(simpler) for node in closure.wide_nodes()}
    return (simpler, wide) if wide else (graph, wide)
