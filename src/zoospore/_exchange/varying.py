"""One graph for all sizes of some axes, from traces at four sizes.

The traces must agree node for node. A number in which they differ must be a `Size`, two points of which
determine it while the others confirm it. In a type, any other size that varies is None.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from zoospore._compiler.ir import operators as ops
from zoospore._compiler.ir.builder import sizes_unfolded
from zoospore._compiler.ir.graph import Graph, Node, Origin, TensorType, Value
from zoospore._compiler.ir.interpreter import interpret
from zoospore._exchange.capture import Model, Shapes, Untraceable
from zoospore._exchange.refusal import Unsupported, describe
from zoospore._exchange.sizes import Point, Size, fit

#: The shapes of the inputs, with a name for each size that varies.
Pattern = list[list[int | str]]
Tracer = Callable[[Shapes], Model]

#: Four sizes in a row expose whatever depends on a remainder. Each axis meets them in another order, so that
#: no two can be confused; in the first four orders no two axes are ever equal.
_ORDERS = [(0, 1, 2, 3), (1, 2, 3, 0), (2, 3, 0, 1), (3, 0, 1, 2), (0, 2, 1, 3), (1, 0, 3, 2), (2, 0, 3, 1)]
_SMALLEST = 3


def _same(values: Sequence[Any]) -> bool:
    return all(repr(value) == repr(values[0]) for value in values)


def _same_constants(tensors: Sequence[torch.Tensor]) -> bool:
    first = tensors[0]
    return all(
        each.shape == first.shape and bool(((each == first) | ((each != each) & (first != first))).all())
        for each in tensors[1:]
    )


class _Merger:
    """Builds one graph from several. It is not typed as the compiler's are: sizes may be `Size`s."""

    def __init__(self, points: Sequence[Point], graphs: Sequence[Graph]) -> None:
        self._points, self._graphs = points, graphs
        self._merged: dict[tuple[Value, ...], Value] = {}
        self._nodes: list[Node] = []

    def _type(self, kinds: Sequence[TensorType]) -> TensorType:
        if not _same([(len(kind.shape), kind.dtype) for kind in kinds]):
            raise Unsupported("a rank or a dtype changes with the size")
        columns = zip(*(kind.shape for kind in kinds), strict=True)
        return kinds[0]._replace(shape=tuple(c[0] if _same(c) else fit(c, self._points) for c in columns))

    def _new(self, values: tuple[Value, ...]) -> Value:
        self._merged[values] = Value(self._type([value.type for value in values]))
        return self._merged[values]

    def _constant(self, values: tuple[Value, ...]) -> Value:
        tensors = [value.constant for value in values if value.constant is not None]
        if len(tensors) < len(values):
            raise Unsupported("it reads other values at other sizes")
        if _same_constants(tensors):
            return values[0]
        if any(each.unique().numel() != 1 for each in tensors):
            raise Unsupported("it reads a constant that Python computes from the size")
        filled = self._new(values)
        args = self._argument([[list(each.shape), each.flatten()[0].item()] for each in tensors])
        options = {"dtype": filled.type.dtype, "device": tensors[0].device}
        self._nodes.append(Node(ops.aten.full.default, tuple(args), options, [filled], Origin()))
        return filled

    def _argument(self, given: Sequence[Any]) -> Any:
        if all(isinstance(each, Value) for each in given):
            return self._merged.get(tuple(given)) or self._constant(tuple(given))
        if all(isinstance(each, list | tuple) and len(each) == len(given[0]) for each in given):
            return [self._argument(items) for items in zip(*given, strict=True)]
        if _same(given):
            return given[0]
        if (size := fit(given, self._points)) is None:
            raise Unsupported("it takes a number that is not a multiple of the size plus a constant")
        return size

    def _node(self, nodes: Sequence[Node]) -> Node:
        if not _same([(str(node.op), list(node.kwargs), len(node.outputs)) for node in nodes]):
            raise Unsupported("other operators run at other sizes")
        return replace(
            nodes[0],
            args=tuple(self._argument([node.args for node in nodes])),
            kwargs={key: self._argument([node.kwargs[key] for node in nodes]) for key in nodes[0].kwargs},
            outputs=[self._new(values) for values in zip(*(node.outputs for node in nodes), strict=True)],
            regions=tuple(
                _Merger(self._points, regions).graph()
                for regions in zip(*(node.regions for node in nodes), strict=True)
            ),
        )

    def graph(self) -> Graph:
        if not _same([len(graph.inputs) for graph in self._graphs]):
            raise Unsupported("the network reads other tensors at other sizes.")
        inputs = [self._new(values) for values in zip(*(graph.inputs for graph in self._graphs), strict=True)]
        for nodes in itertools.zip_longest(*(graph.nodes for graph in self._graphs)):
            try:
                if None in nodes:
                    raise Unsupported("the number of operators changes with the size")
                self._nodes.append(self._node(nodes))
            except Unsupported as error:
                raise Unsupported(f"{error}: {describe(next(filter(None, nodes)))}") from None
        return Graph(inputs, self._nodes, self._argument([graph.outputs for graph in self._graphs]))


def _at(thing: Any, point: Point) -> Any:
    """A graph, or an argument in it, with numbers for its Sizes."""
    if isinstance(thing, Graph):
        nodes = [
            replace(n, args=_at(n.args, point), kwargs=_at(n.kwargs, point), regions=_at(n.regions, point))
            for n in thing.nodes
        ]
        return Graph(thing.inputs, nodes, thing.outputs)
    if isinstance(thing, dict):
        return {key: _at(item, point) for key, item in thing.items()}
    if isinstance(thing, list | tuple):
        return [_at(item, point) for item in thing]
    return thing.at(point) if isinstance(thing, Size) else thing


def _shapes(pattern: Pattern, point: Point) -> Shapes:
    return [[point[size] if isinstance(size, str) else size for size in shape] for shape in pattern]


def _results(model: Model, point: Point, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor] | None:
    try:
        with torch.no_grad():
            return interpret(_at(model.graph, point), *inputs, *(weight for _, weight in model.weights))
    except (RuntimeError, IndexError, ops.Abort):
        return None


def _agrees(general: Model, direct: Model, point: Point) -> bool:
    """Whether the general graph computes, at one more size, what a trace at that size does."""
    shapes = [[_at(value.type.shape, point) for value in m.graph.outputs] for m in (general, direct)]
    if general.structure != direct.structure or not all(
        len(ours) == len(theirs) and all(a in (None, b) for a, b in zip(ours, theirs, strict=True))
        for ours, theirs in zip(*shapes, strict=True)
    ):
        return False
    # A loop might never end on inputs that are made up.
    if any(node.op is ops.WHILE for model in (general, direct) for node in model.graph.walk()):
        return True
    random, kinds = (
        torch.Generator().manual_seed(0),
        [v.type for v in direct.graph.inputs[: direct.input_count]],
    )
    inputs = [(2 * torch.rand(k.shape, generator=random)).to(k.device, k.dtype) for k in kinds]
    if (wanted := _results(direct, point, inputs)) is None:
        return True
    found = _results(general, point, inputs)
    return found is not None and all(
        a.shape == b.shape and a.dtype == b.dtype and _close(a, b) for a, b in zip(found, wanted, strict=True)
    )


def _close(a: torch.Tensor, b: torch.Tensor) -> bool:
    if not a.is_floating_point():
        return torch.equal(a, b)
    tolerance = max(1e-3, 8 * torch.finfo(a.dtype).eps)
    return torch.allclose(a, b, tolerance, tolerance, equal_nan=True)


def generalise(trace: Tracer, pattern: Pattern, example: Point) -> Model:
    """`example` has the sizes of those varying axes that the user gave real tensors for."""
    names = list(dict.fromkeys(size for shape in pattern for size in shape if isinstance(size, str)))
    if len(names) > len(_ORDERS):
        raise Unsupported(f"at most {len(_ORDERS)} sizes may vary, but {len(names)} do.")
    # An image may have a least size and a sequence a greatest, so those axes stay just under the example.
    batches = {shape[0] for shape in pattern if shape}
    least = {n: _SMALLEST if n in batches else max(example.get(n, 0) - 3, _SMALLEST) for n in names}
    points = [{n: least[n] + order[at] for n, order in zip(names, _ORDERS, strict=False)} for at in range(4)]
    try:
        with sizes_unfolded():
            models = [trace(_shapes(pattern, point)) for point in points]
        if not _same([(m.structure, [weight.data_ptr() for _, weight in m.weights]) for m in models]):
            raise Unsupported("the network reads or returns other tensors at other sizes.")
        general = replace(models[0], graph=_Merger(points, [model.graph for model in models]).graph())
        # One is the size that programs treat apart most often, by `squeeze` or by broadcasting.
        for sizes in [*({name: 1} for name in names), example]:
            if (point := {**points[0], **sizes}) in points:
                continue
            try:
                direct = trace(_shapes(pattern, point))
            except Untraceable:
                continue
            if not _agrees(general, direct, point):
                raise Unsupported(f"the network computes something else at {point}.")
    except Unsupported as error:
        raise type(error)(f"the sizes {names} cannot vary: {error}") from None
    return general
