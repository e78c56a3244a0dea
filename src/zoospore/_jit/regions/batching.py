"""Runs a graph that was recorded for one sample on a whole batch.

Library operators are batched by torch's rules. A `cond` whose test differs between samples runs both
sides and selects; a `while` runs until every sample is done.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import torch

from zoospore._core.staging import GraphBreak
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, Operator, TensorType
from zoospore._graph.ir.inference import evaluate
from zoospore._graph.ir.interpreter import run_nodes
from zoospore._graph.ir.records import record_of
from zoospore._jit.regions import absence, control
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.symbols import fixed_types, plain, shown


class Item:
    """A tensor, with the samples along its first axis if `batched`."""

    def __init__(self, tensor: torch.Tensor, batched: bool = False) -> None:
        self.tensor, self.batched = tensor, batched


class _Traced(NamedTuple):
    graph: Graph
    batched: list[bool]


def _items(argument: Any) -> list[Item]:
    if isinstance(argument, list | tuple):
        return [item for each in argument for item in _items(each)]
    return [argument] if isinstance(argument, Item) else []


def _with_tensors(argument: Any, tensors: dict[Item, torch.Tensor]) -> Any:
    if isinstance(argument, list | tuple):
        return [_with_tensors(each, tensors) for each in argument]
    return tensors.get(argument, argument.tensor) if isinstance(argument, Item) else argument


def _kind(item: Item, skip: int = 0) -> TensorType:
    layout = recorder.current().lift(item.tensor).kind
    return layout.contiguous(layout.shape[skip:])


def _select(test: torch.Tensor, chosen: torch.Tensor, otherwise: torch.Tensor) -> torch.Tensor:
    sides = absence.only_if(test, chosen), absence.only_if(~test, otherwise)
    return torch.where(test.reshape(-1, *[1] * (chosen.ndim - 1)), *sides)


def _is_constant(item: Item) -> bool:
    return recorder.current().values([item.tensor])[0].constant is not None and not item.tensor.requires_grad


def _always(like: torch.Tensor, *shape: int) -> torch.Tensor:
    return torch.ones(shape, dtype=torch.bool, device=like.device)


def has_paths(graph: Graph) -> bool:
    return any(node.op in (ops.COND, ops.WHILE, ops.ONLY_IF) for node in graph.walk())


class Batch:
    """`active` marks the samples for which the code really runs; None means all.

    `has_paths`: a value may be used by some samples and not by others.
    """

    def __init__(self, size: int, has_paths: bool, active: torch.Tensor | None = None) -> None:
        self.size, self.has_paths, self.active = size, has_paths, active
        #: For the stacks of a `while` whose samples stop at different times: who ran in each iteration.
        self._ran: dict[int, torch.Tensor] = {}

    def broadcast(self, item: Item) -> torch.Tensor:
        return item.tensor if item.batched else item.tensor.expand(self.size, *item.tensor.shape)

    def _only_if(self, test: torch.Tensor, item: Item) -> Item:
        """The samples that fail `test` give it no gradient."""
        if not item.tensor.dtype.is_floating_point or _is_constant(item):
            return item
        return Item(absence.only_if(test, self.broadcast(item)), True)

    def _by_sample(self, node: Node, argument: object) -> object:
        """Marks an operand, so that each sample that does not use the result gives it no gradient."""
        if not isinstance(argument, Item) or not node.outputs[0].type:
            return argument
        # A shared operand is broadcast only where that costs nothing.
        is_free = record_of(node.op).is_elementwise
        if argument.batched or (is_free and argument.tensor.dtype is node.outputs[0].type.dtype):
            return self._only_if(_always(argument.tensor, self.size), argument)
        return argument

    def run_whole(self, graph: Graph, inputs: Sequence[Item]) -> list[Item]:
        """`run`, between tensors whose other users know nothing of the samples."""

        def fenced(items: Sequence[Item]) -> list[Item]:
            return [Item(absence.only_if(_always(item.tensor), item.tensor), item.batched) for item in items]

        return fenced(self.run(graph, fenced(inputs))) if self.has_paths else self.run(graph, inputs)

    def run(self, graph: Graph, inputs: Sequence[Item]) -> list[Item]:
        active = recorder.current()

        def step(node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            args, kwargs = shown((args, kwargs))
            with active.origins.fixed(node.origin):
                if (
                    self.has_paths
                    and not isinstance(node.op, Operator)
                    and any(i.batched for i in _items(args))
                ):
                    args = tuple(self._by_sample(node, argument) for argument in args)
                return self._node(node, args, kwargs)

        return run_nodes(graph, inputs, step, lambda tensor: Item(active.constant(tensor)))

    def _node(self, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Item]:
        items = _items([args, list(kwargs.values())])
        if node.op is ops.PRINT:
            raise GraphBreak("a function under vmap prints")
        if node.op in (ops.CHECK, ops.VALIDATE):
            holds = args[0].tensor if self.active is None else args[0].tensor | ~self.active
            recorder.current().emit(node.op, holds.all(), **kwargs)
            return []
        if node.op is ops.HOST:
            return self._host(args, **kwargs)
        if Effect.RANDOM in node.effects and not node.regions:
            return [self._by_rule(node, args, kwargs)]
        if node.op is ops.COND:
            return self._cond(node, args[0], args[1:])
        if node.op in (ops.WHILE, ops.SCAN):
            return self._loop(node, args)
        batched = any(item.batched for item in items)
        if batched and node.op is ops.CUSTOM_GRADIENT:
            return self._custom_gradient(node, args)
        if batched and node.op is ops.ONLY_IF:
            return [Item(absence.only_if(self.broadcast(args[1]), self.broadcast(args[0])), True)]
        if batched and node.op is ops.STRAIGHT_THROUGH:
            return [Item(control.replay_node(node, tuple(map(self.broadcast, args)), {}), True)]
        if batched and record_of(node.op).batch:
            return [self._by_rule(node, args, kwargs)]
        if batched and node.op not in (ops.STOP_GRADIENT, ops.BARRIER):
            return self._library(node, args, kwargs, [item for item in dict.fromkeys(items) if item.batched])
        results = control.replay_node(
            node, _with_tensors(args, {}), {k: _with_tensors(v, {}) for k, v in kwargs.items()}
        )
        return [
            Item(result, batched) for result in (results if isinstance(results, list | tuple) else [results])
        ]

    def _host(self, items: Sequence[Item], function: Any, types: Sequence[TensorType]) -> list[Item]:
        """The user's code is called once for each active sample."""
        size = plain(self.size)
        stacked = [kind.stacked(size) for kind in fixed_types(types)]

        def each(*tensors: torch.Tensor) -> list[torch.Tensor]:
            results = [torch.zeros(kind.shape, dtype=kind.dtype, device=kind.device) for kind in stacked]
            for at in (at for at in range(size) if all(mask[at] for mask in tensors[count:])):
                for result, row in zip(results, function(*(t[at] for t in tensors[:count])), strict=True):
                    result[at] = row
            return results

        count, masks = len(items), [] if self.active is None else [self.active]
        made = recorder.current().emit(
            ops.HOST, *map(self.broadcast, items), *masks, function=each, types=stacked
        )
        return [Item(result, True) for result in made]

    def _by_rule(self, node: Node, args: Sequence[object], kwargs: dict[str, object]) -> Item:
        """For an operator whose record has a rule. A draw's key is shared by all samples."""
        rule, key = record_of(node.op).batch, args[0] if Effect.RANDOM in node.effects else None
        if rule is None or (isinstance(key, Item) and key.batched):
            raise GraphBreak("under vmap, a random draw depends on a condition that differs between samples")
        tensors = {item: self.broadcast(item) for item in _items(args) if item is not key}
        return Item(evaluate(node.op, rule(self.size, *_with_tensors(args, tensors)), kwargs), True)

    def _library(
        self, node: Node, args: tuple[Any, ...], kwargs: dict[str, Any], batched: list[Item]
    ) -> list[Item]:
        wanted = [bool(value.type) for value in node.outputs]

        def one_sample(*tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
            given = dict(zip(batched, tensors, strict=True))
            results = evaluate(
                node.op, _with_tensors(args, given), {k: _with_tensors(v, given) for k, v in kwargs.items()}
            )
            results = results if isinstance(results, list | tuple) else [results]
            return tuple(result for result, keep in zip(results, wanted, strict=True) if keep)

        with warnings.catch_warnings():
            # Where torch has no batching rule it loops over the samples, which is right, and says so.
            warnings.filterwarnings("ignore", "There is a performance drop")
            results = torch.vmap(one_sample)(*(item.tensor for item in batched))
        return [Item(cast(torch.Tensor, result), True) for result in control.scattered(results, wanted)]

    def _only(self, test: torch.Tensor, graph: Graph, inputs: Sequence[Item]) -> list[Item]:
        """Runs `graph` for the samples that pass `test`. The others' values, NaN perhaps, get no gradient."""
        gated = [self._only_if(test, item) for item in inputs]
        return Batch(self.size, True, test if self.active is None else test & self.active).run(graph, gated)

    def _trace(
        self, run: Any, kinds: Sequence[TensorType], flags: Sequence[bool], force: Sequence[bool]
    ) -> _Traced:
        """The graph of `run(batch, items)`. It takes `active` last, if there is one."""
        batched: list[bool] = []

        def function(*tensors: torch.Tensor) -> list[torch.Tensor]:
            inner = Batch(self.size, self.has_paths, None if self.active is None else tensors[-1])
            results = run(inner, list(map(Item, tensors, flags)))
            batched.extend(item.batched or forced for item, forced in zip(results, force, strict=True))
            return [
                inner.broadcast(item) if flag else item.tensor
                for item, flag in zip(results, batched, strict=True)
            ]

        return _Traced(
            recorder.trace(function, [*kinds, *(_kind(Item(mask)) for mask in self._masks())]), batched
        )

    def _masks(self) -> list[torch.Tensor]:
        return [] if self.active is None else [self.active]

    def _cond(self, node: Node, test: Item, operands: Sequence[Item]) -> list[Item]:
        if test.batched:
            sides = [
                self._only(t, g, operands)
                for t, g in zip((test.tensor, ~test.tensor), node.regions, strict=True)
            ]
            return [
                Item(_select(test.tensor, self.broadcast(a), self.broadcast(b)), True)
                for a, b in zip(*sides, strict=True)
            ]
        kinds, flags, force = (
            [_kind(i) for i in operands],
            [i.batched for i in operands],
            [False] * len(node.outputs),
        )
        while True:
            first, second = (
                self._trace(lambda batch, items, graph=graph: batch.run(graph, items), kinds, flags, force)
                for graph in node.regions
            )
            force = [a or b for a, b in zip(first.batched, second.batched, strict=True)]
            if first.batched == second.batched:
                break
        tensors = [*(item.tensor for item in operands), *self._masks()]
        return list(map(Item, control.cond(test.tensor, [first.graph, second.graph], tensors), force))

    def _loop(self, node: Node, operands: Sequence[Item]) -> list[Item]:
        body, count, stacks = node.regions[0], node.kwargs["carries"], node.kwargs.get("stacks", 0)
        is_while, end, starts = node.op is ops.WHILE, count + stacks, list(operands[:count])
        ran = None if is_while else self._ran.get(node.operands[count].type.shape[0])
        rest = [
            Item(item.tensor.transpose(0, 1), True) if at < stacks and item.batched else item
            for at, item in enumerate(operands[count:])
        ]
        while True:
            ragged = starts[0].batched if is_while else ran is not None
            if ragged:
                starts = [Item(self.broadcast(item), True) for item in starts]
            # A ragged `while` gets a new first carry, "anyone left?"; a ragged `scan` a stack of who ran.
            inputs = [
                *starts,
                *rest[:stacks],
                *([Item(ran, True)] if ran is not None else []),
                *rest[stacks:],
            ]
            if ragged and is_while:
                going = starts[0].tensor if self.active is None else starts[0].tensor & self.active
                inputs = [Item(going.any()), Item(going, True), *inputs[1:]]
            extra = int(ragged and is_while)
            first_stack, last_stack = count + extra, end + extra + (ran is not None)

            def one_iteration(batch: Batch, items: list[Item], ragged: bool = ragged) -> list[Item]:
                if not ragged:
                    return batch.run(body, items)
                going = items[1].tensor if is_while else items.pop(end).tensor
                items = items[1:] if is_while else items
                results = batch._only(going, body, items)
                held = [
                    _select(going, batch.broadcast(new), old.tensor)
                    for new, old in zip(results[:count], items, strict=False)
                ]
                results[:count] = [Item(tensor, True) for tensor in held]
                return [Item(held[0].any()), *results, Item(going, True)] if is_while else results

            kinds = [_kind(item, int(first_stack <= at < last_stack)) for at, item in enumerate(inputs)]
            flags = [item.batched for item in inputs]
            force = [*flags[:first_stack], *[ragged] * (len(node.outputs) - count + extra)]
            traced = self._trace(one_iteration, kinds, flags, force)
            if traced.batched[:first_stack] == flags[:first_stack]:
                break
            starts = [
                Item(self.broadcast(i), True) if b else i
                for i, b in zip(starts, traced.batched[extra:], strict=False)
            ]
        settings = (
            node.kwargs
            | {"carries": first_stack}
            | ({} if is_while else {"stacks": last_stack - first_stack})
        )
        tensors = [*(item.tensor for item in inputs), *self._masks()]
        results = list(map(Item, control.loop(node.op, traced.graph, tensors, settings), traced.batched))
        if extra:
            who = results.pop()
            self._ran[_kind(who).shape[0]] = who.tensor
        return [
            Item(item.tensor.transpose(0, 1), True) if at >= count and item.batched else item
            for at, item in enumerate(results[extra:])
        ]

    def _custom_gradient(self, node: Node, operands: Sequence[Item]) -> list[Item]:
        count, end = node.kwargs["outputs"], node.kwargs["outputs"] + node.kwargs["inputs"]
        full = [*(Item(self.broadcast(item), True) for item in operands[:end]), *operands[end:]]
        takes = [*full[count:end], *full[:count], *full[:count], *full[end:]]
        regions = tuple(
            Batch(self.size, self.has_paths)
            ._trace(
                lambda batch, items, graph=graph: batch.run(graph, items),
                [_kind(item) for item in takes],
                [item.batched for item in takes],
                [True] * len(graph.outputs),
            )
            .graph
            for graph in node.regions
        )
        batched = Node(node.op, node.args, node.kwargs, node.outputs, node.origin, node.effects, regions)
        return [
            Item(t, True)
            for t in control.replay_node(batched, tuple(item.tensor for item in full), node.kwargs)
        ]
