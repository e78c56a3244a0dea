"""Compiles a stage as an ordinary graph, once its unknown sizes have values."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import torch

from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import without_dispatch_modes
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph, Node, TensorType, Value, substitute
from zoospore._graph.ir.inference import signature
from zoospore._graph.runtime.cutting import handed_over, unknowns_of
from zoospore._graph.runtime.program import Arenas, Program, Programs
from zoospore._graph.sizes.assumptions import ERRORS, Assumptions, Values, map_symbolic, pinned
from zoospore._graph.sizes.expressions import Symbolic, Term, Unknown, current, given, symbol

_T = TypeVar("_T")
#: Smaller sizes change how tensors broadcast and lie, so each is a case of its own.
_LEAST = 2
#: Constants of up to this many elements are compared by their values.
_MOST_COMPARED = 64


class _Resolve:
    """Puts the solutions in the place of their unknowns, through tuples, lists and dicts."""

    def __init__(self, solutions: Mapping[Unknown, int]) -> None:
        self._resolved = Assumptions.replacing(solutions).resolved

    def __call__(self, thing: _T) -> _T:
        return map_symbolic(self._resolved, thing)


def _laid_out(kind: TensorType) -> TensorType:
    return kind if kind.numel else kind.contiguous()


def _repeated(
    builder: Builder, node: Node, args: tuple[Value, ...], kwargs: dict[str, object], resolve: _Resolve
) -> list[Value]:
    if node.op is ops.NUMBER and kwargs["dtype"] is torch.bool:
        args = pinned(args)
    if node.op is ops.SCAN and not args[count := node.kwargs["carries"]].type.shape[0]:
        # Its body need not be valid for sizes with which it does not run.
        kinds = resolve([value.type for value in node.outputs[count:]])
        return [*args[:count], *(_empty(builder, kind) for kind in kinds)]
    regions = [_specialised(region, [v.type for v in region.inputs], resolve) for region in node.regions]
    results = builder.repeat(node, args, kwargs, regions)
    for old, new in zip(node.outputs, results, strict=True):
        if old.type and resolve(old.type.shape) != new.type.shape:
            raise ValueError(f"{node.op} gives another shape for such small sizes")
    return [new and (new if new.type.numel else _empty(builder, new.type)) for new in results]


def _empty(builder: Builder, kind: TensorType) -> Value:
    """It needs no operands, so nothing is run to make those."""
    settings = {"dtype": kind.dtype, "device": torch.device(kind.device)}
    made: Value = builder.emit(ops.aten.zeros.default, list(kind.shape), **settings)
    return made


def _specialised(graph: Graph, kinds: Sequence[TensorType], resolve: _Resolve) -> Graph:
    """The types are inferred again, which shows whether the trace guessed right."""
    builder = Builder()
    renamed = {
        value: builder.input(_laid_out(resolve(kind)))
        for value, kind in zip(graph.inputs, kinds, strict=True)
    }

    def read(value: Value) -> Value:
        return renamed.get(value, value)

    for node in graph.nodes:
        builder.origin = node.origin
        args, kwargs = substitute(resolve((node.args, node.kwargs)), read)
        if unknowns_of(node) or any(value.type != read(value).type for value in node.operands):
            results = _repeated(builder, node, args, kwargs, resolve)
        else:
            results = builder.append(node.op, args, kwargs, [v.type for v in node.outputs], node.regions)
        renamed.update(zip(node.outputs, results, strict=True))
    return builder.finish([*map(read, graph.outputs)])


def _constant_key(value: Value) -> Hashable:
    assert value.constant is not None
    return value if value.type.numel > _MOST_COMPARED else (value.type, repr(value.constant.tolist()))


class Stage:
    """`shared` lets stages that differ only in the names of their sizes, as experts do, use one program."""

    def __init__(self, graph: Graph, arenas: Arenas, shared: dict[Hashable, Stage]) -> None:
        self.graph, self._arenas = graph, arenas
        self.unknowns = [*dict.fromkeys(unknown for node in graph.nodes for unknown in unknowns_of(node))]
        self._takes, self._gives = ([*map(handed_over, each)] for each in (graph.inputs, graph.outputs))
        self._cases: dict[tuple[int, ...], Programs] = {}
        #: Whether it reads the symbols of the call.
        self.is_symbolic = False
        self.model = shared.setdefault(self._key(), self)

    def _key(self) -> Hashable:
        names = _Resolve({unknown: symbol(-1 - at, 0) for at, unknown in enumerate(self.unknowns)})
        places = {value: at for at, value in enumerate(self.graph.inputs)}

        def named(number: Symbolic) -> object:
            parts = (part for part in (number, *number.closure) if type(part) is not Unknown)
            self.is_symbolic |= any(isinstance(part, Term) and part.function is given for part in parts)
            return names(number)

        def place(value: Value) -> Hashable:
            return ("value", places[value]) if value in places else _constant_key(value)

        keys: list[Hashable] = []
        for node in self.graph.nodes:
            arguments = signature(map_symbolic(named, (node.args, node.kwargs)), place)
            shapes = map_symbolic(named, tuple(value.type.shape for value in node.outputs))
            self.is_symbolic |= bool(node.regions)
            keys.append((node.op, arguments, shapes, node.regions))
            places.update((value, len(places)) for value in node.outputs)
        return *keys, *map(place, self.graph.outputs), *map_symbolic(named, (*self._takes, *self._gives))

    def _source(self, first: int, case: tuple[int, ...]) -> Graph:
        sizes = (
            n if abs(n) < _LEAST else n // _LEAST * symbol(first + at, _LEAST) for at, n in enumerate(case)
        )
        resolve = _Resolve(dict(zip(self.unknowns, sizes, strict=True)))
        with without_dispatch_modes(), torch.no_grad():
            try:
                graph = _specialised(self.graph, self._takes, resolve)
            except (*ERRORS, RuntimeError, GraphBreak) as error:
                raise ops.Abort(f"an operator refuses a size that depends on values ({error})") from None
            builder = Builder()
            builder.nodes = graph.nodes
            for at, (value, kind) in enumerate(zip(graph.outputs, resolve(self._gives), strict=True)):
                if value.type.numel and not value.type.laid_out_as(kind.strides):
                    graph.outputs[at] = builder.copy(value, kind.order)
        if not self.is_symbolic:
            # Its types were inferred just now, so it rests on no guard of the trace's.
            current().earlier = [Assumptions()]
        return graph

    def at(self, values: Values, sizes: Sequence[int]) -> Program:
        """For the call's symbols, and these values of the unknown ones."""
        values = values if self.is_symbolic else ()
        case = tuple([max(min(size, _LEAST), -_LEAST) for size in sizes])
        if (programs := self._cases.get(case)) is None:
            programs = self._cases[case] = Programs(
                partial(self._source, len(values), case), None, self._arenas
            )
        return programs.at((*values, *map(abs, sizes)))
