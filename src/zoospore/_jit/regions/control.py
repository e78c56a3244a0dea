"""`cond`, `while` and `scan` on the tape, and running a graph again on traced tensors.

The gradient of each is the same kind of node over the differentiated region, so any order works. A loop
also returns the carries and products of every iteration; its gradient is a scan over them in reverse.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, NotRequired, Protocol, TypedDict, TypeVar, cast

import torch
from torch.autograd.function import FunctionCtx

from zoospore._core import tape
from zoospore._core.custom_gradient import on_tape
from zoospore._core.dtypes import is_integral
from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import materialised, run_backward
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Effect, Graph, Node, Op, Operator, TensorType, Value, dense_strides
from zoospore._graph.ir.inference import evaluate
from zoospore._graph.ir.interpreter import run_nodes
from zoospore._graph.ir.raising import may_raise
from zoospore._graph.passes.rewriting import inline
from zoospore._graph.sizes.assumptions import memo
from zoospore._graph.sizes.expressions import lowest
from zoospore._graph.sizes.unknowns import unknowns_in
from zoospore._jit.regions import absence
from zoospore._jit.regions.absence import Context, Cotangents, Step
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.symbols import shown

_T = TypeVar("_T")
Tensors = Sequence[torch.Tensor]
Mask = tuple[bool, ...]
#: A loop keeps these from every iteration; its gradient computes everything else again.
_KEPT_PRODUCTS = (ops.aten.mm.default, ops.aten.addmm.default, ops.aten.bmm.default)
_COPIES = (*ops.VIEWS, ops.COPY, ops.STOP_GRADIENT, ops.ONLY_IF, ops.aten._to_copy.default)


def _chosen(items: Sequence[_T | None], mask: Sequence[bool]) -> list[_T]:
    """Those at the true positions of `mask`, where none is None."""
    return cast("list[_T]", [item for item, keep in zip(items, mask, strict=True) if keep])


def scattered(items: Sequence[_T], mask: Sequence[bool]) -> list[_T | None]:
    """`items` at the true positions of `mask`, and None at the others."""
    remaining = iter(items)
    return [next(remaining) if present else None for present in mask]


def replay_node(node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if node.op is ops.COND:
        return cond(args[0], node.regions, args[1:])
    if node.op in (ops.WHILE, ops.SCAN):
        return loop(node.op, node.regions[0], args, kwargs)
    if node.op is ops.CUSTOM_GRADIENT:
        return _replay_custom_gradient(node, args, kwargs)
    if node.op is ops.STOP_GRADIENT:
        return recorder.current().stop_gradient(args[0])
    if node.op is ops.STRAIGHT_THROUGH and not is_integral(args[0].dtype):
        return _StraightThrough.apply(args[0].detach(), args[1])
    if node.op is ops.ONLY_IF:
        return absence.only_if(args[1], args[0])
    if node.op is ops.BARRIER:
        return _Barrier.apply(args[0])
    if node.op is ops.RESIZE:
        return resized(args, kwargs["shapes"])
    if isinstance(node.op, Operator) and node.op is not ops.COPY:
        return recorder.current().emit(node.op, *args, **kwargs)
    return evaluate(node.op, args, kwargs)


def replay(graph: Graph, inputs: Tensors) -> list[torch.Tensor]:
    """Records the graph's operators again, where the tape sees them."""
    active = recorder.current()

    def step(node: Node, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        with active.origins.fixed(node.origin):
            return replay_node(node, *shown((args, kwargs)))

    return run_nodes(graph, inputs, step, active.constant)


class _Barrier(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, x: torch.Tensor) -> object:
        ctx.set_materialize_grads(False)
        return recorder.current().emit(ops.BARRIER, x)

    @staticmethod
    def backward(ctx: object, *cotangents: torch.Tensor) -> torch.Tensor:
        return cotangents[0]


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx: FunctionCtx, new: torch.Tensor, old: torch.Tensor) -> object:
        ctx.set_materialize_grads(False)
        return recorder.current().emit(ops.STRAIGHT_THROUGH, new, old)

    @staticmethod
    def backward(ctx: FunctionCtx, *cotangents: torch.Tensor) -> object:
        return None, cotangents[0]


class _ResizeContext(Context, Protocol):
    shapes: Sequence[Sequence[int]]


class _Resize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: _ResizeContext, shapes: Sequence[Sequence[int]], *tensors: torch.Tensor) -> object:
        ctx.shapes = [tensor.shape for tensor in tensors]
        return finish_forward(ctx, recorder.current().emit(ops.RESIZE, *tensors, shapes=shapes), [])

    @staticmethod
    def backward(ctx: _ResizeContext, *cotangents: torch.Tensor) -> Cotangents:
        given, seeds = present(cotangents)
        gradients = scattered(resized(seeds, _chosen(ctx.shapes, given)), given)
        absence.hand_on(absence.earlier_steps(ctx), gradients, [*map(absence.flag_of, cotangents)])
        return None, *gradients


def resized(tensors: Tensors, shapes: Sequence[Sequence[int]]) -> Tensors:
    """See `ops.RESIZE`."""
    results: Tensors = _Resize.apply(shapes, *tensors) if tensors else ()
    return results


def _replay_custom_gradient(node: Node, args: tuple[torch.Tensor, ...], kwargs: dict[str, Any]) -> Tensors:
    count, end = kwargs["outputs"], kwargs["outputs"] + kwargs["inputs"]
    if not node.regions and any(tensor.requires_grad for tensor in args):
        raise GraphBreak(kwargs["untraceable"])

    def backward(saved: Tensors, cotangents: Tensors) -> list[torch.Tensor | None]:
        inputs, captured, outputs = saved[: end - count], saved[end - count : -count], saved[-count:]
        return [
            *replay(node.regions[0], [*inputs, *outputs, *cotangents, *captured]),
            *[None] * len(captured),
        ]

    marked = recorder.current().emit_region(node.op, args, kwargs, node.regions)
    return on_tape(marked, args[count:], backward)


def without_effects(graph: Graph) -> Graph:
    """A backward pass computes its region's values again, but must not print or raise again."""
    if not graph.effects.is_observable:
        return graph
    if "pure" not in graph.derived:
        nodes = [
            Node(
                n.op,
                n.args,
                n.kwargs,
                n.outputs,
                n.origin,
                Effect.NONE,
                tuple(map(without_effects, n.regions)),
            )
            if n.effects.is_observable
            else n
            for n in graph.nodes
            if n.outputs
        ]
        graph.derived["pure"] = Graph(graph.inputs, nodes, graph.outputs)
    pure: Graph = graph.derived["pure"]
    return pure


class Pullback(NamedTuple):
    """From a graph's inputs, the given cotangents and their flags to the wanted gradients.

    The masks and `flags` have an entry for each input. A gradient that is absent is zero.
    """

    graph: Graph
    #: Whether the gradient is present on some path, and whether on every one.
    reached: Mask
    certain: Mask
    flags: Sequence[Value | None]
    #: That of the flags that it gives; those that it takes may be narrower.
    flag_shape: absence.Shape

    @property
    def uncertain(self) -> Mask:
        return tuple(some and not every for some, every in zip(self.reached, self.certain, strict=True))

    def with_flags(self, mask: Mask) -> Graph:
        """The graph, which also gives whether each of these gradients is present."""
        graph = self.graph
        flagged = Graph(graph.inputs, graph.nodes, [*graph.outputs, *_chosen(self.flags, mask)])
        known: Graph = graph.derived.setdefault(("flagged", mask), flagged)
        return known


def _flag(flag: absence.Flag, is_present: bool, like: Value, shape: absence.Shape) -> torch.Tensor:
    """`flag` as a tensor of this shape, even where there is none."""
    if flag is None:
        return torch.full(shown(shape), is_present, device=like.type.device)
    return absence.broadcast(flag, shape)


def _flag_types(values: Sequence[Value], shape: absence.Shape) -> list[TensorType]:
    return [TensorType(shape, torch.bool, dense_strides(shape), value.type.device) for value in values]


def _flags_of(cotangents: absence.Cotangents) -> tuple[Mask, list[torch.Tensor], absence.Shape]:
    """Which cotangents have flags; those flags; and the shape that they can all take."""
    flagged, flags = present([*map(absence.flag_of, cotangents)])
    return flagged, flags, absence.widest(*(TensorType.of(flag).shape for flag in flags))


def pullback_of(
    graph: Graph,
    wanted: Mask,
    given: Mask,
    flagged: Mask | None = None,
    shape: absence.Shape = (),
    with_outputs: bool = False,
) -> Pullback:
    """The `flagged` cotangents have flags of this `shape`.

    `with_outputs` puts the graph's own outputs first, and keeps its effects.
    """
    flagged = flagged or (False,) * len(given)
    key, reached, certain = (
        ("pullback", wanted, given, flagged, shape, with_outputs),
        list[bool](),
        list[bool](),
    )

    def pull(*tensors: torch.Tensor) -> Tensors:
        inputs, rest = tensors[: len(wanted)], tensors[len(wanted) :]
        cotangents, flags = scattered(rest, given), scattered(rest[sum(given) :], flagged)
        points = [tensor.requires_grad_() for tensor in _chosen(inputs, wanted)]
        with tape.recording():
            outputs = replay(graph if with_outputs else without_effects(graph), inputs)
            absence.hand_on([cast("Step | None", output.grad_fn) for output in outputs], cotangents, flags)
            live = [has and output.requires_grad for output, has in zip(outputs, given, strict=True)]
            found: Sequence[torch.Tensor | None] = [None] * len(points)
            if any(live) and points:
                ends, seeds = _chosen(outputs, live), _chosen(cotangents, live)
                found = run_backward(ends, seeds, points, keep_graph=True, differentiable=True)
        reached.extend(gradient is not None for gradient in found)
        flags = [*map(absence.flag_of, found)]
        certain.extend(hit and flag is None for hit, flag in zip(reached, flags, strict=True))
        gradients = [torch.zeros_like(p) if g is None else g for p, g in zip(points, found, strict=True)]
        wide = absence.widest(shape, _flags_of(found)[2])
        presences = [
            _flag(*each, wide) for each in zip(flags, reached, _chosen(graph.inputs, wanted), strict=True)
        ]
        return [*(outputs if with_outputs else ()), *gradients, *presences]

    known = memo(graph.derived)
    if key not in known:
        types = [value.type for value in graph.inputs]
        types += [value.type.contiguous() for value in _chosen(graph.outputs, given)]
        whole = recorder.trace(pull, types + _flag_types(_chosen(graph.outputs, flagged), shape))
        end = len(whole.outputs) - sum(wanted)
        known[key] = Pullback(
            Graph(whole.inputs, whole.nodes, whole.outputs[:end]),
            tuple(map(bool, scattered(reached, wanted))),
            tuple(map(bool, scattered(certain, wanted))),
            scattered(whole.outputs[end:], wanted),
            whole.outputs[-1].type.shape if any(wanted) else shape,
        )
    result: Pullback = known[key]
    return result


def finish_forward(ctx: Context, outputs: Tensors, saved: Tensors) -> tuple[torch.Tensor, ...]:
    # An absent cotangent must stay absent: zero times the infinite derivative of a dead value is NaN.
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*(output for output in outputs if is_integral(output.dtype)))
    ctx.save_for_backward(*saved)
    return tuple(outputs)


def present(cotangents: Sequence[torch.Tensor | None]) -> tuple[Mask, list[torch.Tensor]]:
    return tuple(c is not None for c in cotangents), [materialised(c) for c in cotangents if c is not None]


class _CondContext(Context, Protocol):
    branches: Sequence[Graph]


class _Cond(torch.autograd.Function):
    @staticmethod
    def forward(ctx: _CondContext, branches: Sequence[Graph], *operands: torch.Tensor) -> Tensors:
        ctx.branches = branches
        absence.keeps_flags_itself(ctx)
        return finish_forward(ctx, recorder.current().emit_region(ops.COND, operands, {}, branches), operands)

    @staticmethod
    def backward(ctx: _CondContext, *cotangents: torch.Tensor) -> Cotangents:
        (test, *operands), wanted = ctx.saved_tensors, ctx.needs_input_grad[2:]
        given, seeds = present(cotangents)
        flagged, flags, shape = _flags_of(cotangents)
        while True:
            first, second = (pullback_of(branch, wanted, given, flagged, shape) for branch in ctx.branches)
            if first.flag_shape == second.flag_shape == shape:
                break
            shape = absence.widest(first.flag_shape, second.flag_shape)
        reached = [a or b for a, b in zip(first.reached, second.reached, strict=True)]
        uncertain = tuple(
            some and not (a and b) for some, a, b in zip(reached, first.certain, second.certain, strict=True)
        )
        graphs = [first.with_flags(uncertain), second.with_flags(uncertain)]
        results = cond(test, graphs, [*operands, *seeds, *(absence.broadcast(flag, shape) for flag in flags)])
        gradients = scattered(_chosen(scattered(results, wanted), reached), reached)
        presences = scattered(results[sum(wanted) :], uncertain)
        absence.hand_on(absence.earlier_steps(ctx)[1:], gradients, presences)
        return None, None, *gradients


def cond(test: torch.Tensor, branches: Sequence[Graph], operands: Tensors) -> Tensors:
    results: Tensors = _Cond.apply(branches, test, *operands)
    return results


def is_element_wise(graph: Graph) -> bool:
    """Whether it costs little, and does no harm, to run it on a path that is not taken."""
    return all(
        node.op in _COPIES or (torch.Tag.pointwise in getattr(node.op, "tags", ()) and not may_raise(node))
        for node in graph.nodes
    )


def select(test: torch.Tensor, branches: Sequence[Graph], operands: Tensors) -> Tensors:
    """A `cond` that runs both branches, and so fuses with what is around it."""
    results = zip(*(replay(branch, operands) for branch in branches), strict=True)
    return [recorder.current().lift(absence.either(test, *pair)) for pair in results]


def _products(graph: Graph) -> list[Value]:
    products = (node.outputs[0] for node in graph.nodes if node.op in _KEPT_PRODUCTS)
    return [product for product in products if not unknowns_in(product.type)]


def _given_products(pull: Graph, count: int) -> Graph:
    """A pullback that takes the first `count` products, those of its forward part, as further inputs."""
    builder = Builder()
    inputs = [builder.input(value.type) for value in pull.inputs]
    kept = {value.node: builder.input(value.type.contiguous()) for value in _products(pull)[:count]}
    return builder.finish(inline(builder, pull, inputs, lambda _, node, args, kwargs: kept.get(node)))


class _Reversal:
    """The reverse scan of a loop.

    Carries: the cotangents of the carries, the running gradients of the other operands, and the flags of
    both. Stacks: the forward carries and stacks, the cotangents of what was stacked, and the products.
    """

    def __init__(
        self, body: Graph, count: int, stacks: int, needed: Mask, cotangents: absence.Cotangents
    ) -> None:
        given, (flagged, _, shape) = present(cotangents)[0], _flags_of(cotangents)
        self.body, self.count, self.end = body, count, count + stacks
        self.wanted = (*(not is_integral(value.type.dtype) for value in body.inputs[:count]), *needed[count:])
        # A carry needs a cotangent as soon as one reaches it in any iteration, and a flag if it may lack one.
        while True:
            self.pull = pull = pullback_of(body, self.wanted, given, flagged, shape)
            flows = [given[at] or pull.reached[at] for at in range(count)]
            flags = [
                flagged[at] or (flows[at] and not (given[at] and pull.certain[at])) for at in range(count)
            ]
            widened = (*flows, *given[count:]), (*flags, *flagged[count:]), pull.flag_shape
            if widened == (given, flagged, shape):
                break
            given, flagged, shape = widened
        self.given, self.flagged = given, flagged
        #: The operands for which a flag is carried: a carry's own, or whether any iteration has reached it.
        self.tracked = (*flagged[:count], *pull.reached[count:])

    def _iteration(self) -> Graph:
        count, end, wanted, tracked = self.count, self.end, self.wanted, self.tracked
        with recorder.current().building():
            pull = _given_products(self.pull.with_flags(tracked), len(_products(self.body)))
        flowing, own_flags = sum(self.given[:count]), sum(tracked[:count])
        types = iter(value.type for value in pull.inputs)
        lengths = [
            end,
            len(wanted) - end,
            flowing,
            sum(self.given[count:]),
            own_flags,
            sum(self.flagged[count:]),
        ]
        forward, fixed, carried, stacked, _, fixed_flags = ([*islice(types, length)] for length in lengths)
        totals, flags = (
            _chosen(fixed, wanted[end:]),
            _flag_types(_chosen(self.body.inputs, tracked), self.pull.flag_shape),
        )
        groups = [carried, totals, flags, forward, stacked, [*types], fixed, fixed_flags]

        def step(*tensors: torch.Tensor) -> Tensors:
            rest = iter(tensors)
            carried, totals, flags, forward, stacked, products, fixed, fixed_flags = (
                [*islice(rest, len(group))] for group in groups
            )
            results = replay(
                pull, [*forward, *fixed, *carried, *stacked, *flags[:own_flags], *fixed_flags, *products]
            )
            gradients, now = scattered(results, wanted), results[sum(wanted) :]
            return [
                *_chosen(gradients[:count], self.given[:count]),
                *map(torch.add, totals, _chosen(gradients[end:], wanted[end:])),
                *now[:own_flags],
                *map(torch.bitwise_or, flags[own_flags:], now[own_flags:]),
                *_chosen(gradients[count:end], wanted[count:end]),
            ]

        return recorder.trace(step, [kind for group in groups for kind in group])

    def run(
        self, saved: Tensors, products: Tensors, cotangents: absence.Cotangents, reverse: bool
    ) -> tuple[absence.Cotangents, Sequence[absence.Flag]]:
        """The gradient of each operand, and its flag."""
        inputs, count, end, wanted = self.body.inputs, self.count, self.end, self.wanted
        flags, shape = [*map(absence.flag_of, cotangents)], self.pull.flag_shape
        starts = [_zeros(v) if c is None else c for v, c in zip(inputs[:count], cotangents, strict=False)]
        first_flags = [_flag(flags[at], cotangents[at] is not None, inputs[at], shape) for at in range(count)]
        first_flags += [_flag(None, False, value, shape) for value in inputs[count:]]
        carries = [*_chosen(starts, self.given[:count]), *map(_zeros, _chosen(inputs[end:], wanted[end:]))]
        flowing, values = sum(self.given[:count]), len(carries)
        carries += _chosen(first_flags, self.tracked)
        over = [*saved[:end], *present(cotangents[count:])[1], *products]
        settings = {"carries": len(carries), "stacks": len(over), "reverse": reverse}
        operands = [
            *carries,
            *over,
            *saved[end:],
            *(absence.broadcast(flag, shape) for flag in present(flags[count:])[1]),
        ]
        results = loop(ops.SCAN, self._iteration(), operands, settings)
        gradients = [
            *scattered(results[:flowing], self.given[:count]),
            *scattered(results[len(carries) :], wanted[count:end]),
            *scattered(results[flowing:values], wanted[end:]),
        ]
        has_iterations = lowest(recorder.current().lift(saved[0]).kind.shape[0]) > 0
        presences = zip(scattered(results[values:], self.tracked), self.pull.certain, strict=True)
        return gradients, [None if certain and has_iterations else flag for flag, certain in presences]


class _Settings(TypedDict):
    """The keyword arguments of a `while` or `scan` node."""

    carries: int
    stacks: NotRequired[int]
    reverse: NotRequired[bool]
    size: NotRequired[object]
    untraceable: NotRequired[str]


class _LoopContext(Context, Protocol):
    body: Graph
    settings: _Settings


class _Loop(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: _LoopContext, op: Op, body: Graph, settings: _Settings, *operands: torch.Tensor
    ) -> Tensors:
        count = settings["carries"]
        if op is ops.WHILE and "size" not in settings:
            settings = settings | {"size": recorder.current().guesses.new()}
        if "history" not in body.derived:
            kept = [] if "untraceable" in settings else [*body.inputs[:count], *_products(body)]
            body.derived["history"] = Graph(body.inputs, body.nodes, [*body.outputs, *kept])
        ctx.body, ctx.settings = body.derived["history"], settings
        absence.keeps_flags_itself(ctx)
        outputs = recorder.current().emit_region(op, operands, {**settings}, [ctx.body])
        return finish_forward(ctx, outputs, [*outputs[len(body.outputs) :], *operands[count:]])

    @staticmethod
    def backward(ctx: _LoopContext, *cotangents: torch.Tensor) -> Cotangents:
        body, needed = ctx.body, ctx.needs_input_grad[3:]
        count, stacks = ctx.settings["carries"], ctx.settings.get("stacks", 0)
        if reason := ctx.settings.get("untraceable"):
            raise GraphBreak(reason)
        saved = list(ctx.saved_tensors)
        products = [saved.pop(count) for _ in _products(body)]
        reversal = _Reversal(body, count, stacks, needed, cotangents)
        gradients, flags = reversal.run(saved, products, cotangents, not ctx.settings.get("reverse"))
        useful = (*needed[:count], *reversal.pull.reached[count:])
        gradients = scattered(_chosen(gradients, useful), useful)
        absence.hand_on(absence.earlier_steps(ctx), gradients, flags)
        return None, None, None, *gradients


def _zeros(like: Value) -> torch.Tensor:
    return torch.zeros(shown(like.type.shape), dtype=like.type.dtype, device=like.type.device)


def loop(op: Op, body: Graph, operands: Tensors, settings: Mapping[str, object]) -> Tensors:
    """A `while` or a `scan`: the last carries, then the stacked values."""
    results: Tensors = _Loop.apply(op, body, settings, *operands)
    return results[: len(body.outputs)]
