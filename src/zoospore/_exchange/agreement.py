"""Whether a graph with open sizes computes, at one more size, what a trace at that size does.

The check also corrects the graph: a size in a type that turns out to be wrong becomes None, and one in a
reshape becomes -1.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import torch

from zoospore._exchange.capture import Model
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, substitute
from zoospore._graph.ir.inference import evaluate, signature
from zoospore._graph.ir.interpreter import run_control, run_nodes
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.sizes import Point, at_point

#: These change no element, if they change neither the shape nor the dtype.
_IDLE = (ops.COPY, ops.SLICE, ops.RESHAPE, ops.EXPAND, ops.aten.clone.default, ops.aten._to_copy.default)
_MOST_BYTES_RUN, _MOST_ITERATIONS = 2**31, 4


def _correct_type(general: Value, found: Value, point: Point) -> None:
    sizes = zip(general.type.shape, found.type.shape, strict=True)
    shape: tuple[Any, ...] = tuple(a if at_point(a, point) == b else None for a, b in sizes)
    general.type = general.type._replace(shape=shape)


def _correct_reshape(node: Node, source: TensorType, point: Point, direct: Graph) -> None:
    """Leaves one size to be inferred, if that gives a shape that the same line makes in the direct trace."""
    shape = at_point(node.args[1], point)
    if -1 in node.args[1] or (min(shape, default=0) >= 0 and math.prod(shape) == source.numel):
        return
    made = {
        value.type.shape for each in direct.walk() if each.origin == node.origin for value in each.outputs
    }
    for axis in range(len(shape)):
        others = math.prod(shape[:axis] + shape[axis + 1 :])
        if others > 0 and (*shape[:axis], source.numel // others, *shape[axis + 1 :]) in made | {
            source.shape
        }:
            node.args = node.args[0], [*node.args[1][:axis], -1, *node.args[1][axis + 1 :]]
            return


def _region_inputs(node: Node, args: Sequence[Value]) -> list[TensorType]:
    kinds = [value.type.contiguous() for value in args[node.op is ops.COND :]]
    carries = node.kwargs.get("carries", 0)
    for at in range(carries, carries + node.kwargs.get("stacks", 0)):
        kinds[at] = kinds[at].contiguous(kinds[at].shape[1:])
    return kinds


def _specialised(general: Graph, kinds: Sequence[TensorType], point: Point, direct: Graph) -> Graph:
    """With numbers for its Sizes, and the types that follow from them."""
    builder = Builder()
    found = dict(zip(general.inputs, map(builder.input, kinds), strict=True))

    def read(argument: Any) -> Any:
        return substitute(at_point(argument, point), lambda value: found.get(value, value))

    for node in general.nodes:
        if node.op is ops.RESHAPE:
            _correct_reshape(node, read(node.args[0]).type, point, direct)
        args = read(node.args)
        if node.op is ops.RESHAPE and -1 in node.args[1]:
            args[1][node.args[1].index(-1)] = args[0].type.numel // -math.prod(args[1])
        regions = [_specialised(each, _region_inputs(node, args), point, direct) for each in node.regions]
        found.update(zip(node.outputs, builder.repeat(node, args, read(node.kwargs), regions), strict=True))
    for value, special in found.items():
        _correct_type(value, special, point)
    return builder.finish(read(general.outputs))


class _Numbering:
    """Gives one number to values that are computed in the same way, in any graph and whatever the layouts."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _constant(self, tensor: torch.Tensor) -> int:
        flat = tensor[tuple(slice(None if step else 1) for step in tensor.stride())].flatten()
        if len(flat) and bool((flat == flat[0]).all()):
            return self.number((tuple(tensor.shape), tensor.dtype, repr(flat[0].item())))
        return self.number(
            (tensor.shape, tensor.dtype, flat.cpu().contiguous().view(torch.uint8).numpy().tobytes())
        )

    def outputs(self, graph: Graph, inputs: Sequence[int]) -> tuple[int, ...]:
        known = dict(zip(graph.inputs, inputs, strict=True))

        def read(value: Value) -> tuple[int]:
            if value not in known and value.constant is not None:
                known[value] = self._constant(value.constant)
            return (known[value],)

        for node in graph.nodes:
            kind = node.outputs[0].type if node.outputs else None
            if kind and node.op in _IDLE and node.args[0].type[:2] == kind[:2]:
                (known[node.outputs[0]],) = read(node.args[0])
            elif kind and node.op is ops.aten.full.default:
                known[node.outputs[0]] = self._constant(
                    torch.tensor(node.args[1], dtype=kind.dtype).expand(kind.shape)
                )
            else:
                inner = [self.outputs(each, [~at for at in range(len(each.inputs))]) for each in node.regions]
                key = node.op, signature((node.args, node.kwargs), read), *inner
                known.update((value, self.number((key, at))) for at, value in enumerate(node.outputs))
        return tuple(read(value)[0] for value in graph.outputs)


def _built_alike(*models: Model) -> bool:
    numbering, results = _Numbering(), set()
    for model in models:
        keys = [
            *range(model.input_count),
            *((each.data_ptr(), each.shape, each.stride()) for _, each in model.weights),
        ]
        results.add(numbering.outputs(model.graph, list(map(numbering.number, keys))))
    return len(results) == 1


def _run(graph: Graph, inputs: Sequence[torch.Tensor], choice: bool) -> list[torch.Tensor]:
    """Every condition has the value `choice`, since inputs that are made up might never reach a branch or
    end a loop. The tests themselves are among the results."""
    tests: list[torch.Tensor] = []

    def inner(region: Graph, operands: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return run_nodes(region, operands, step, lambda tensor: tensor)

    def step(node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if node.op is ops.COND:
            tests.append(args[0])
            return inner(node.regions[not choice], args[1:])
        if node.op is ops.WHILE:
            carries, rest = list(args[: kwargs["carries"]]), args[kwargs["carries"] :]
            for _ in range(_MOST_ITERATIONS):
                tests.append(carries[0])
                carries = inner(node.regions[0], [*carries, *rest])
            return carries
        if node.op is ops.SCAN:
            return run_control(
                node,
                [v.type for v in node.outputs],
                [lambda *operands: inner(node.regions[0], operands)],
                args,
            )
        return evaluate(node.op, args, kwargs)

    return inner(graph, inputs) + tests


def _results(model: Model, inputs: Sequence[torch.Tensor], choice: bool) -> list[torch.Tensor] | None:
    try:
        with torch.no_grad():
            return _run(model.graph, [*inputs, *(weight for _, weight in model.weights)], choice)
    except (RuntimeError, IndexError, ops.Abort):
        return None


def _close(a: torch.Tensor, b: torch.Tensor) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype or not a.is_floating_point() or not a.numel():
        return a.dtype == b.dtype and torch.equal(a, b)
    tolerance = max(1e-4, 8 * torch.finfo(a.dtype).eps)
    return torch.allclose(
        a, b, tolerance, tolerance * float(b.nan_to_num(0, 0, 0).abs().max()), equal_nan=True
    )


def _samples(kinds: Sequence[TensorType]) -> Iterator[tuple[list[torch.Tensor], bool]]:
    """Positive ones suit logarithms and indices, and those of either sign reach more of a function."""
    random = torch.Generator().manual_seed(0)
    for low, high, choice in (0, 2, True), (0, 1, False), (-8, 8, True), (-8, 8, False):
        drawn = [torch.empty(kind.shape).uniform_(low, high, generator=random) for kind in kinds]
        yield [values.to(kind.device, kind.dtype) for values, kind in zip(drawn, kinds, strict=True)], choice


def _bytes_made(graph: Graph) -> int:
    made = [value for node in graph.walk() if node.op not in ops.VIEWS for value in node.outputs]
    return sum(value.type.span for value in made if not value.type.symbol)


def agrees(general: Model, direct: Model, point: Point, is_usual: bool) -> bool:
    """The graphs are run only if they are built differently. At a far size, that may not fit in memory."""
    kinds = [value.type for value in direct.graph.inputs[: direct.input_count]]
    weights = [TensorType.of(weight) for _, weight in general.weights]
    try:
        graph = _specialised(general.graph, [*kinds, *weights], point, direct.graph)
    except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
        return False
    special = Model(graph, general.weights, general.structure)
    types = [[value.type[:2] for value in model.graph.outputs] for model in (special, direct)]
    if special.structure != direct.structure or types[0] != types[1]:
        return False
    if _built_alike(special, direct):
        return True
    if not is_usual and _bytes_made(direct.graph) > _MOST_BYTES_RUN:
        raise Unsupported(f"other operators run at {point}.")
    compared = False
    for inputs, choice in _samples(kinds):
        if (wanted := _results(direct, inputs, choice)) is not None:
            found, compared = _results(special, inputs, choice), True
            if found is None or len(found) != len(wanted) or not all(map(_close, found, wanted)):
                return False
    return compared
