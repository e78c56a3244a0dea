"""`vmap`, and the Jacobians that are built on it.

The function is traced for one sample and the graph is batched, so it may branch, loop and write in place.
If it cannot be traced, it is called once for each sample.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._core import checks, nested, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, wrap
from zoospore._core.shapes import are_equal
from zoospore._core.staging import GraphBreak
from zoospore._eager.autodiff.gradients import check_positions, jvp, split_aux, vjp
from zoospore._eager.operators.shape import creation, shapes
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.runtime.cutting import finds_sizes
from zoospore._jit import composites
from zoospore._jit.frontend import choices, flow
from zoospore._jit.jit import CompiledFunction
from zoospore._jit.regions.batching import Batch, Item, has_paths
from zoospore._jit.regions.integers import loses_gradient
from zoospore._jit.tracing.scope import Scope, operands_of
from zoospore._jit.tracing.traced import Traced

Function = Callable[..., Any]


def _axes(argument: str, axes: Any, value: Any) -> list[int | None]:
    """One axis for each leaf of `value`; `axes` is a prefix of its structure."""
    if axes is None or (isinstance(axes, int) and not isinstance(axes, bool)):
        return [axes] * len(nested.flatten(value)[0])
    if not isinstance(axes, tuple | list):
        raise TypeError(f"For 'vmap', '{argument}' must hold ints and None, but got {axes!r}.")
    if not isinstance(value, tuple | list) or len(value) != len(axes):
        if len(axes) == 1:
            return _axes(argument, axes[0], value)
        raise checks.OperandError(
            f"For 'vmap', '{argument}' is {axes}, which does not match the structure of the values."
        )
    return [axis for each, item in zip(axes, value, strict=True) for axis in _axes(argument, each, item)]


class _Mapped:
    def __init__(self, fn: Any, in_axes: Any, out_axes: Any) -> None:
        self.fn, self.in_axes, self.out_axes = fn, in_axes, out_axes
        #: A list of Cells pairs each sample with its own Cell.
        self.each = list(fn) if isinstance(fn, Sequence) else None

    def __call__(self, *args: Any) -> Any:
        leaves, structure = nested.flatten(args)
        mapped: dict[int, torch.Tensor] = {}
        for at, (leaf, axis) in enumerate(zip(leaves, _axes("in_axes", self.in_axes, args), strict=True)):
            if axis is not None:
                if not isinstance(leaf, Tensor) or not leaf.ndim:
                    raise checks.OperandError(
                        f"For 'vmap', input {at} has no axis to map over. Give None as its axis."
                    )
                mapped[at] = leaf._data.movedim(checks.axis("vmap", axis, leaf.ndim), 0)
        sizes = [payload.shape[0] for payload in mapped.values()] + ([len(self.each)] if self.each else [])
        if not sizes:
            raise checks.OperandError("For 'vmap', 'in_axes' must name an axis of some input.")
        if not are_equal(sizes):
            raise checks.OperandError(
                f"For 'vmap', the mapped axes must have one size, but have {sorted({*sizes})}."
            )

        def call(function: Any, samples: Sequence[torch.Tensor]) -> Any:
            given = dict(zip(mapped, samples, strict=True))
            own = [_sample(leaf, given[at]) if at in given else leaf for at, leaf in enumerate(leaves)]
            return choices.as_tensors(staging.callee(function, mixed=True)(*nested.unflatten(structure, own)))

        one_by_one = staging.state.tracer is None or self.each is not None
        example, results = (self._looped if one_by_one else self._batched)(
            call, list(mapped.values()), sizes[0]
        )
        outputs = []
        for result, axis in zip(results, _axes("out_axes", self.out_axes, example), strict=True):
            outputs.append(result and result(axis))
        return nested.unflatten(nested.flatten(example)[1], outputs)

    def _looped(self, call: Function, stacks: list[torch.Tensor], size: int) -> tuple[Any, list[Any]]:
        if not size:
            raise ValueError("For 'vmap', a function that cannot be traced needs at least one sample.")
        rows = [call(self.each[at] if self.each else self.fn, [s[at] for s in stacks]) for at in range(size)]
        columns = zip(*(nested.flatten(row)[0] for row in rows), strict=True)
        return rows[0], [
            None if c[0] is None else _placer(torch.stack([to_payload(v) for v in c]), None) for c in columns
        ]

    def _batched(self, call: Function, stacks: list[torch.Tensor], size: int) -> tuple[Any, list[Any]]:
        session: Any = staging.state.tracer
        active = session.recorder
        scope, samples = Scope(active.scope, varying=()), list[Traced]()

        def run() -> Any:
            samples.extend(scope.input(TensorType.of(stack).contiguous(stack.shape[1:])) for stack in stacks)
            result = call(self.fn, samples)
            return result, active.values(
                [to_payload(leaf) for leaf in nested.flatten(result)[0] if leaf is not None]
            )

        path = session.explore(run, scope)
        if path.raised:
            raise RuntimeError("the function under vmap raises an exception")
        if path.changes:
            raise GraphBreak(f"a function under vmap changes {next(iter(path.changes))}")
        (example, values), captured = path.value, scope.written()
        own = [
            (stack, sample) for stack, sample in zip(stacks, samples, strict=True) if sample.memory.version
        ]
        with active.inside(scope):
            updates = active.values([*(sample for _, sample in own), *captured])
        operands = operands_of(scope)
        graph = composites.expand(scope.close([*values, *updates], operands))
        if loses_gradient(graph, [*stacks, *operands]) or finds_sizes(graph):
            return self._looped(call, stacks, size)
        batch = Batch(size, has_paths(graph))
        inputs = [*(Item(stack, True) for stack in stacks), *map(Item, operands)]
        items = batch.run_whole(graph, inputs)
        news, shared = items[len(values) : len(values) + len(own)], items[len(values) + len(own) :]
        if any(item.batched for item in shared):
            raise GraphBreak("under vmap, every sample writes to the same outer tensor")
        targets = [*(active.lift(stack) for stack, _ in own), *captured]
        flow.write_back(targets, [*map(batch.broadcast, news), *(item.tensor for item in shared)])
        placers = iter([_placer(batch.broadcast(item), item.batched) for item in items[: len(values)]])
        return example, [None if leaf is None else next(placers) for leaf in nested.flatten(example)[0]]


def _sample(like: Holder, payload: torch.Tensor) -> Tensor:
    sample = wrap(payload)
    if like._is_state:
        sample._is_state = True
    return sample


def _placer(stack: torch.Tensor, varies: bool | None) -> Callable[[int | None], Tensor]:
    def place(axis: int | None) -> Tensor:
        if axis is not None:
            return wrap(stack.movedim(0, checks.axis("vmap", axis, stack.ndim)).contiguous())
        if varies or (varies is None and not bool(wrap((stack == stack[:1]).all()))):
            raise checks.OperandError("For 'vmap', an output whose axis is None differs between the samples.")
        return wrap(stack[0])

    return place


def vmap(fn: Any, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """`fn` applied along an axis of its inputs. An axis of None passes an input whole to every sample."""
    if not callable(fn):
        raise TypeError(
            f"For 'vmap', expected a function, a Cell or a CellList, but got {type(fn).__name__}."
        )
    return CompiledFunction(
        _Mapped(fn, in_axes, out_axes), name=f"vmap({getattr(fn, '__qualname__', type(fn).__name__)})"
    )


def _unit_vectors(tensors: Sequence[Tensor]) -> list[Tensor]:
    """For each tensor, its part of every unit vector of the space that they span together."""
    sizes = [tensor.size for tensor in tensors]
    columns = shapes.split(creation.eye(sum(sizes)), sizes, 1)
    return [
        part.reshape(sum(sizes), *t.shape).astype(t.dtype) for part, t in zip(columns, tensors, strict=True)
    ]


def _lone(items: Sequence[object]) -> object:
    return items[0] if len(items) == 1 else tuple(items)


def _jacobian(fn: Function, grad_position: Any, has_aux: bool, forward: bool) -> Function:
    positions = check_positions(grad_position)

    def jacobian(*args: Any) -> Any:
        def of_chosen(*chosen: Tensor) -> Any:
            given = dict(zip(positions, chosen, strict=True))
            return staging.callee(fn)(*(given.get(at, argument) for at, argument in enumerate(args)))

        if max(positions) >= len(args):
            raise ValueError(f"'grad_position' is {max(positions)}, but there are {len(args)} arguments.")
        inputs = [args[position] for position in positions]
        result = of_chosen(*inputs)
        main, aux = split_aux(result) if has_aux else (result, ())
        outputs = list(main) if isinstance(main, tuple | list) else [main]

        def product(*vectors: Tensor) -> Any:
            if forward:
                return nested.flatten(jvp(of_chosen, inputs, vectors, has_aux)[1])[0]
            return vjp(of_chosen, *inputs, has_aux=has_aux)[1](*vectors)

        seeded = inputs if forward else outputs
        rows = [
            shapes.split(t, [s.size for s in seeded]) for t in _Mapped(product, 0, 0)(*_unit_vectors(seeded))
        ]

        def block(o: int, i: int) -> Tensor:
            x, y = inputs[i], outputs[o]
            flat = rows[o][i].reshape(x.size, y.size).T if forward else rows[i][o]
            return flat.reshape(*y.shape, *x.shape)

        found = _lone([_lone([block(o, i) for i in range(len(inputs))]) for o in range(len(outputs))])
        return (found, creation.stop_gradient(aux[0] if len(aux) == 1 else aux)) if has_aux else found

    return CompiledFunction(jacobian, name="jacfwd" if forward else "jacrev")


def jacfwd(fn: Function, grad_position: int | tuple[int, ...] = 0, has_aux: bool = False) -> Function:
    """The Jacobian, one input element at a time. Several blocks are indexed by output, then by input."""
    return _jacobian(fn, grad_position, has_aux, forward=True)


def jacrev(fn: Function, grad_position: int | tuple[int, ...] = 0, has_aux: bool = False) -> Function:
    """The Jacobian, one output element at a time. Several blocks are indexed by output, then by input."""
    return _jacobian(fn, grad_position, has_aux, forward=False)
