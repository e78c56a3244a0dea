"""Finds a softmax between two batched products, and every product that its gradient takes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.passes.patterns.chains import Chain, Kind, Slope, Step, chain_to, is_linear
from zoospore._graph.passes.patterns.constants import number_of
from zoospore._graph.passes.patterns.views import Matrices

aten = ops.aten
BMM, BADDBMM = aten.bmm.default, aten.baddbmm.default
SOFTMAX, SOFTMAX_BACKWARD = aten._softmax.default, aten._softmax_backward_data.default


class Product(NamedTuple):
    """`node` gives `M @ other`, or `M.T @ other` if it goes `by_key`, for the `M` that `chain` ends in."""

    node: Node
    chain: Chain
    other: Matrices
    by_key: bool
    #: Whether the node gives the transpose of that.
    transposed: bool


@dataclass
class Gradient:
    """One backward pass. Each product is there only if its operand's gradient is needed."""

    cotangent: Matrices
    of_v: Product | None = None
    #: The products that give the gradients of the queries and of the keys.
    of_scores: list[Product] = field(default_factory=list)


@dataclass
class Match:
    softmax: Node
    q: Matrices
    k: Matrices
    #: From the first product to the softmax, and from there to the second product.
    before: list[Step]
    #: All that holds scores, probabilities or their gradients.
    nodes: set[Node]
    after: list[Step] | None = None
    v: Matrices | None = None
    outputs: list[Product] = field(default_factory=list)
    gradients: list[Gradient] = field(default_factory=list)

    @property
    def products(self) -> list[Product]:
        of_v = (gradient.of_v for gradient in self.gradients if gradient.of_v)
        return [*self.outputs, *of_v, *(x for gradient in self.gradients for x in gradient.of_scores)]

    def agrees(self, after: list[Step], v: Matrices | None) -> bool:
        """Whether one more use of the probabilities is of the same attention as the others."""
        self.after, self.v = after if self.after is None else self.after, self.v or v
        same_values = v is None or (self.v is not None and self.v.is_same(v))
        return is_linear(after) and Slope.of(after).is_same(Slope.of(self.after)) and same_values

    def gradient_for(self, cotangent: Matrices) -> Gradient:
        found = next((each for each in self.gradients if each.cotangent.is_same(cotangent)), None)
        if found is None:
            self.gradients.append(found := Gradient(cotangent))
        return found


def _products(graph: Graph) -> dict[Node, list[Product]]:
    """Those of each softmax's result, and of each softmax gradient's."""
    found = defaultdict(list)
    for node in (node for node in graph.nodes if node.op is BMM):
        for side in (False, True):
            chain = chain_to(node.args[side], (SOFTMAX, SOFTMAX_BACKWARD))
            if chain and not any(chain.transposes[:-1]):
                other = Matrices.of(node.args[not side]).flipped(side)
                found[chain.start].append(Product(node, chain, other, chain.transposes[-1] != side, side))
                break
    return found


def _of_rows(value: Value, starts: tuple[object, ...]) -> tuple[Matrices, Matrices, Chain] | None:
    """`x` and `y`, if `value` is made from `x @ y.T`."""
    if (chain := chain_to(value, starts)) is None or any(chain.transposes[1:]):
        return None
    x, y = Matrices.of(chain.start.args[-2]), Matrices.of(chain.start.args[-1]).flipped()
    return (y, x, chain) if chain.transposes[0] else (x, y, chain)


def _start(softmax: Node) -> Match | None:
    scores, axis = softmax.args[:2]
    if (axis + 1) % max(len(scores.type.shape), 1) or not (found := _of_rows(scores, (BMM, BADDBMM))):
        return None
    q, k, chain = found
    steps, product = chain.steps, chain.start
    if product.op is BADDBMM:
        alpha, beta = (number_of(product.kwargs.get(name, 1)) for name in ("alpha", "beta"))
        if alpha is None or alpha <= 0 or beta is None or chain.transposes[0]:
            return None
        shape = product.outputs[0].type.shape
        added = [Step(Kind.ADD, product.args[0], beta, shape)] if beta else []
        steps = [Step(Kind.MULTIPLY, None, alpha, shape), *added, *steps]
    return Match(softmax, q, k, steps, {product, *chain.nodes, softmax})


def _add_product(match: Match, product: Product) -> bool:
    if not product.by_key:
        match.outputs.append(product)
        return match.agrees(product.chain.steps, product.other)
    gradient = match.gradient_for(product.other)
    is_first, gradient.of_v = gradient.of_v is None, product
    return is_first and match.agrees(product.chain.steps, None)


def _add_backward(match: Match, node: Node, products: list[Product]) -> bool:
    if node.args[2] != match.softmax.args[1] or not (found := _of_rows(node.args[0], (BMM,))):
        return False
    cotangent, v, chain = found
    gradient, slope = match.gradient_for(cotangent), Slope.of(match.before)
    if gradient.of_scores or not match.agrees(chain.steps, v):
        return False
    gradient.of_scores = products
    match.nodes.update([chain.start, *chain.nodes, node])
    return all(
        is_linear(product.chain.steps)
        and Slope.of(product.chain.steps).operands == slope.operands
        and product.other.is_same(match.q if product.by_key else match.k)
        for product in products
    )


def has_softmax(graph: Graph) -> bool:
    return any(node.op is SOFTMAX for node in graph.walk())


def matches(graph: Graph) -> Iterator[Match]:
    """Whether anything else reads a match's nodes is for the caller to see."""
    if not has_softmax(graph):
        return
    products, backward = _products(graph), defaultdict(list)
    for node in (node for node in graph.nodes if node.op is SOFTMAX_BACKWARD):
        backward[node.args[1].node].append(node)
    for node in graph.nodes:
        if node.op is not SOFTMAX or (match := _start(node)) is None:
            continue
        if (
            all(_add_product(match, product) for product in products[node])
            and all(_add_backward(match, each, products[each]) for each in backward[node])
            and match.v is not None
        ):
            match.nodes.update(each for product in match.products for each in product.chain.nodes)
            yield match
