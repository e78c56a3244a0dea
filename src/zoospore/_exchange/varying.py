"""One graph for all sizes of some axes, from traces at four sizes.

The traces must agree node for node. A number in which they differ must be a `Size`, two points of which
determine it while the others confirm it. In a type, any other size that varies is None.

Four sizes cannot show that a program changes at some other size. So the graph is then checked against traces
at small and large sizes, and on both sides of each number that the program can read.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from zoospore._exchange.agreement import agrees
from zoospore._exchange.capture import Model, Shapes, Untraceable
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import sizes_unfolded
from zoospore._graph.ir.graph import Graph, Node, Origin, TensorType, Value
from zoospore._graph.rules.refusal import Unsupported, describe
from zoospore._graph.rules.sizes import Point, at_point, fit

#: The shapes of the inputs, with a name for each size that varies.
Pattern = list[list[int | str]]
Tracer = Callable[[Shapes], Model]

#: Four sizes in a row expose whatever depends on a remainder. Each axis meets them in another order, so that
#: no two can be confused; in the first four orders no two axes are ever equal.
_ORDERS = [(0, 1, 2, 3), (1, 2, 3, 0), (2, 3, 0, 1), (3, 0, 1, 2), (0, 2, 1, 3), (1, 0, 3, 2), (2, 0, 3, 1)]
#: Where the four sizes start, and where if that is too small for the network.
_SMALLEST, _ROOMY = 3, 33
#: One is the size that programs treat apart most often, by `squeeze` or by broadcasting.
_CHECKED = (1, 2, 8, 9, 64, 65, 257, 1024, 4097, 2**14 + 1, 2**17)
#: A trace runs each kernel once, which limits its tensors. It goes furthest for the program's own numbers.
_MOST_ELEMENTS, _MODEST_ELEMENTS, _MODEST_GROWTH = 2**26, 2**20, 64


class _Disagreement(Unsupported):
    """A slice with a fixed end is in the trace only of sizes beyond it, so larger sizes may do better."""

    def __init__(self, message: str, larger: Point) -> None:
        super().__init__(message)
        self.larger = larger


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
        shape: tuple[Any, ...] = tuple(c[0] if _same(c) else fit(c, self._points) for c in columns)
        return kinds[0]._replace(shape=shape)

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

    def _arguments(self, nodes: Sequence[Node]) -> tuple[Any, ...]:
        if nodes[0].op is ops.RESHAPE:
            shape: list[object] = list(self._type([node.outputs[0].type for node in nodes]).shape)
            if shape.count(None) == 1:
                shape[shape.index(None)] = -1
                return self._argument([node.args[0] for node in nodes]), shape
        return tuple(self._argument([node.args for node in nodes]))

    def _node(self, nodes: Sequence[Node]) -> Node:
        if not _same([(str(node.op), list(node.kwargs), len(node.outputs)) for node in nodes]):
            raise Unsupported("other operators run at other sizes")
        return replace(
            nodes[0],
            args=self._arguments(nodes),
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


def _shapes(pattern: Pattern, point: Point) -> Shapes:
    return [[point[size] if isinstance(size, str) else size for size in shape] for shape in pattern]


def _merged(trace: Tracer, pattern: Pattern, least: Point) -> Model:
    points = [{n: least[n] + order[at] for n, order in zip(least, _ORDERS, strict=False)} for at in range(4)]
    models = [trace(_shapes(pattern, point)) for point in points]
    if not _same([(m.structure, [weight.data_ptr() for _, weight in m.weights]) for m in models]):
        raise Unsupported("the network reads or returns other tensors at other sizes.")
    return replace(models[0], graph=_Merger(points, [model.graph for model in models]).graph())


def _most_elements(general: Model, point: Point) -> int:
    """Of any tensor that a trace makes. A size that is not known counts as the largest."""
    made = [value for node in general.graph.walk() if node.op not in ops.VIEWS for value in node.outputs]
    shapes = (at_point(each.type.shape, point) for each in general.graph.inputs[: general.input_count] + made)
    return max(math.prod(max(point.values()) if n is None else n for n in shape) for shape in shapes)


def _other_points(general: Model, least: Point, constants: Collection[int]) -> Iterator[Point]:
    """Each axis alone and all together, from small to large, as far as memory allows."""
    edges = {*constants, *(constant + 1 for constant in constants)}
    modest = min(max(_MODEST_ELEMENTS, _MODEST_GROWTH * _most_elements(general, least)), _MOST_ELEMENTS)
    for size in sorted({*_CHECKED, *edges}):
        most = _MOST_ELEMENTS if size in edges else modest
        choices = [
            [{**others, name: size} for others in (least, dict.fromkeys(least, 1))]
            for name in least
            if not 0 <= size - least[name] < 4
        ]
        for points in choices + [[dict.fromkeys(least, size)]] * (len(least) > 1):
            yield from [p for p in points if size == 1 or _most_elements(general, p) <= most][:1]


def _checked(
    trace: Tracer, pattern: Pattern, least: Point, example: Point, constants: Collection[int]
) -> Model:
    general = _merged(trace, pattern, least)
    for point in itertools.chain([{**least, **example}], _other_points(general, least, constants)):
        is_usual = all(size <= max(least[name] + 3, example.get(name, 0)) for name, size in point.items())
        try:
            if not agrees(general, trace(_shapes(pattern, point)), point, is_usual):
                raise Unsupported(f"the network computes something else at {point}.")
        except Untraceable:
            # The network does not take these sizes.
            continue
        except Unsupported as error:
            larger = {name: max(size, point[name]) for name, size in least.items()}
            fits = _most_elements(general, larger) <= _MOST_ELEMENTS
            raise _Disagreement(str(error), larger if fits else least) from None
    return general


def generalise(trace: Tracer, pattern: Pattern, example: Point, constants: Collection[int]) -> Model:
    """`example` has the sizes of those varying axes that the user gave real tensors for."""
    names = list(dict.fromkeys(size for shape in pattern for size in shape if isinstance(size, str)))
    if len(names) > len(_ORDERS):
        raise Unsupported(f"at most {len(_ORDERS)} sizes may vary, but {len(names)} do.")
    # An image may have a least size and a sequence a greatest, so those axes stay just under the example.
    batches = {shape[0] for shape in pattern if shape}
    least: Point = {n: _SMALLEST if n in batches else max(example.get(n, 0) - 3, _SMALLEST) for n in names}
    errors: list[Unsupported] = []
    for _ in range(len(names) + 2):
        try:
            with sizes_unfolded():
                return _checked(trace, pattern, least, example, constants)
        except Unsupported as error:
            errors.append(error)
            roomy = {name: max(size, _ROOMY) for name, size in least.items()}
            larger = error.larger if isinstance(error, _Disagreement) else roomy
            if larger == least:
                break
            least = larger
    # That the network runs at some sizes says more than that it does not at others.
    reason = min(errors, key=lambda error: isinstance(error, Untraceable))
    kind = Untraceable if isinstance(reason, Untraceable) else Unsupported
    raise kind(f"the sizes {names} cannot vary: {reason}")
