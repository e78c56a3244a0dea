"""Attention that is written out by hand becomes the composite, which never holds the scores.

The forward and the backward operators are replaced together, or not at all.
"""

import math

import torch

from zoospore._core.composites.attention import ATTENTION, ATTENTION_BACKWARD
from zoospore._graph.backends.base import backend_for
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Value
from zoospore._graph.passes.patterns.attention_masks import Masks
from zoospore._graph.passes.patterns.attention_match import Gradient, Match, Product, matches
from zoospore._graph.passes.patterns.chains import Slope
from zoospore._graph.passes.patterns.constants import detach_fill
from zoospore._graph.passes.patterns.edits import Draft, Uses, edited
from zoospore._graph.passes.patterns.grouped_heads import Repeat
from zoospore._graph.passes.patterns.views import RESHAPING, Matrices, behind

_SWAP = (0, 1, 3, 2)


def _batch_and_heads(match: Match) -> tuple[int, int]:
    """As the program has them, so that its masks and operands need no copy."""
    scores, queries = match.softmax.outputs[0].type.shape, behind(match.q.value, RESHAPING)[0].type.shape
    shapes = [scores, *(step.shape for step in match.before)]
    shapes += [queries] if queries[-2:] == match.q.value.type.shape[1:] else []
    leading = next((shape[:-2] for shape in shapes if len(shape) > 3), (1, *scores[:-2]))
    return leading[0], math.prod(leading[1:])


class _Replacement:
    def __init__(self, match: Match, v: Matrices, uses: Uses) -> None:
        self.match, self.uses, self.draft = match, uses, Draft()
        self.draft.builder.origin = match.softmax.origin
        self.leading = _batch_and_heads(match)
        self.masks, self.v = Masks(self.draft, *self.leading), v
        self.dtype = torch.promote_types(match.q.value.type.dtype, v.value.type.dtype)
        self.first = min((product.node for product in match.products), key=uses.position.__getitem__)
        #: For a product that gives each head's gradient of repeated keys or values: the way to their sum.
        self.sums: dict[Node, list[Node]] = {}
        self.repeats = self._repeats()

    def _repeats(self) -> tuple[Repeat, Repeat] | None:
        of_k, of_v = (Repeat.of(x, *self.leading) for x in (self.match.k, self.v))
        if of_k is None or of_v is None or of_k.times != of_v.times:
            return None
        sums = {}
        for gradient in self.match.gradients:
            for product in filter(None, [gradient.of_v, *(x for x in gradient.of_scores if x.by_key)]):
                repeat = of_v if product is gradient.of_v else of_k
                if (nodes := repeat.gradient_sum(product.node, product.transposed, self.uses)) is None:
                    return None
                sums[product.node] = nodes
        self.sums = sums
        return of_k, of_v

    def _early(self, value: Value) -> Value:
        """The same view, made where the first product was."""
        if (node := value.node) is None or self.uses.position[node] < self.uses.position[self.first]:
            return value
        return self.draft(node.op, self._early(node.args[0]), *node.args[1:], **node.kwargs)

    def _heads(self, x: Matrices, repeat: Repeat | None = None, early: bool = False) -> Value:
        source = repeat.source if repeat else behind(x.value, RESHAPING)[0]
        source = self._early(source) if early else source
        if repeat:
            return self.draft.cast(repeat.heads(self.draft, source), self.dtype)
        heads = self.draft.reshape(source, [*self.leading, *x.value.type.shape[1:]])
        return self.draft.cast(self.draft.permute(heads, _SWAP) if x.transposed else heads, self.dtype)

    def _put(self, node: Node, x: Value) -> None:
        """Reshapes of the node's result start from `x` too, whose heads need not be joined by a copy."""
        self.draft.put(node, self.draft.reshape(x, node.outputs[0].type.shape))
        for user in self.uses.users[node.outputs[0]]:
            if user.op is ops.RESHAPE:
                self._put(user, x)

    def _finish(self, results: list[tuple[Product, Value, Repeat | None]]) -> None:
        """What has been drafted goes to the first of these products."""
        places = []
        for product, x, repeat in results:
            x = self.draft.cast(x, product.node.outputs[0].type.dtype)
            if repeat:
                *gone, node = self.sums[product.node]
                self.match.nodes.update(gone)
                places.append((node, self.draft.permute(x, repeat.order)))
            else:
                places.append((product.node, self.draft.permute(x, _SWAP) if product.transposed else x))
        self.draft.put(min((each[0].node for each in results), key=self.uses.position.__getitem__))
        for node, x in places:
            self._put(node, x)

    def _backward(self, gradient: Gradient, saved: list[Value | None]) -> None:
        masks, draft = self.masks, self.draft
        cotangent = masks.applied(masks.of_result, self._heads(gradient.cotangent))
        of_q, of_k, of_v = draft.builder.emit(
            ATTENTION_BACKWARD.operator, cotangent, *saved, **masks.settings.keywords()
        )
        k_repeat, v_repeat = self.repeats or (None, None)
        results = [(gradient.of_v, of_v, v_repeat)] if gradient.of_v else []
        for product in gradient.of_scores:
            x = of_k if product.by_key else masks.applied(masks.of_queries, of_q)
            # The gradient of `baddbmm` scales after its products.
            ratio = Slope.of(product.chain.steps).number / masks.settings.scale
            x = x if math.isclose(ratio, 1) else draft(ops.aten.mul.Tensor, x, ratio)
            results.append((product, x, k_repeat if product.by_key else None))
        self._finish(results)

    def _is_closed(self) -> bool:
        """Whether nothing but the match reads its values, and all that it reads is there in time."""
        match, uses = self.match, self.uses
        members = match.nodes | {product.node for product in match.products}
        for value in (value for node in match.nodes for value in node.outputs):
            others = [user for user in uses.users[value] if user not in members]
            if value in uses.results or not all(detach_fill(self.draft, user) for user in others):
                return False
        operands = [match.q.value, match.k.value, self.v.value, *(x.cotangent.value for x in match.gradients)]
        operands += [step.operand for step in match.before + (match.after or []) if step.operand]
        if any(value.node in members for value in operands):
            return False
        for gradient in match.gradients:
            made = uses.position[gradient.cotangent.value.node]
            if any(uses.position[product.node] < made for product in gradient.of_scores):
                return False
        source = behind(self.v.value, (*RESHAPING, *ops.VIEWS))[0]
        return uses.position[source.node] < uses.position[self.first]

    def changes(self) -> dict[Node, list[Node]]:
        match, masks, draft = self.match, self.masks, self.draft
        fits = self._is_closed() and masks.take_before(match.before)
        if not (fits and masks.take_after(match.after or [], match.before)):
            return {}
        k_repeat, v_repeat = self.repeats or (None, None)
        q = masks.applied(masks.of_queries, self._heads(match.q))
        operands = [q, self._heads(match.k, k_repeat), self._heads(self.v, v_repeat, early=True)]
        is_masked, backend = bool(masks.bias or masks.hidden), backend_for(q.type.device)
        if not backend.prefers_attention(q.type, operands[2].type, is_masked, masks.settings):
            return {}
        for band in masks.bands:
            band.guard()
        given = [*operands, masks.bias, masks.hidden, masks.key]
        out, statistics = draft.builder.emit(ATTENTION.operator, *given, **masks.settings.keywords())
        self.draft.put(self.first)
        for product in match.outputs:
            self._finish([(product, masks.applied(masks.of_result, out), None)])
        for gradient in match.gradients:
            self._backward(gradient, [out, statistics, *given])
        return {node: list[Node]() for node in match.nodes} | draft.changes


def _changes(graph: Graph) -> dict[Node, list[Node]]:
    uses, changes = Uses(graph), dict[Node, list[Node]]()
    for match in matches(graph):
        if match.v is not None and all(x.value.type.numel for x in (match.q, match.k, match.v)):
            found = _Replacement(match, match.v, uses).changes()
            changes |= found if changes.keys().isdisjoint(found) else {}
    return changes


def form_attention(graph: Graph) -> Graph:
    """The graph has to be without dead code, which would count as a use of the scores."""
    return edited(graph, _changes)
