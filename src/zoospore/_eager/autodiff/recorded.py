"""A forward pass that is recorded before any gradient is asked for, and that a later transform takes over."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import torch
from torch.autograd.graph import GradientEdge, get_gradient_edge

from zoospore._core import nested, tape
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import wrap
from zoospore._core.torch_private import run_backward, storage_key
from zoospore._distributed import accumulators
from zoospore._eager.autodiff.pullback import Pullback
from zoospore._eager.tensor.tensor import Tensor


class _Context(Protocol):
    ends: Sequence[GradientEdge]
    points: Sequence[GradientEdge]

    def set_materialize_grads(self, value: bool) -> None: ...


class _Resumed(torch.autograd.Function):
    """Gives `values`. The operands get the gradients that the tape gives `points`, starting from `ends`."""

    @staticmethod
    def forward(
        ctx: _Context,
        values: Sequence[torch.Tensor],
        ends: Sequence[GradientEdge],
        points: Sequence[GradientEdge],
        *operands: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        ctx.ends, ctx.points = ends, points
        ctx.set_materialize_grads(False)
        return tuple(value.detach() for value in values)

    @staticmethod
    def backward(ctx: _Context, *cotangents: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        ends = [end for end, seed in zip(ctx.ends, cotangents, strict=True) if seed is not None]
        seeds, again = [seed for seed in cotangents if seed is not None], torch.is_grad_enabled()
        if not seeds:
            return (None,) * (3 + len(ctx.points))
        found = run_backward(ends, seeds, ctx.points, keep_graph=again, differentiable=again)
        return None, None, None, *found


def _edges(tensors: Mapping[int, object]) -> dict[int, GradientEdge]:
    """The places on the tape of those that are on it. Unlike a tensor's, they do not move with a write."""
    linked = {key: x for key, x in tensors.items() if isinstance(x, Tensor) and x._data.requires_grad}
    return {key: get_gradient_edge(x._data) for key, x in linked.items()}


class RecordedPass:
    """It is recorded by these weights, and by the float Tensors among the positional arguments."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._weights = {id(weight): weight for weight in weights if not is_integral(weight._data.dtype)}
        self._tape = tape.state.tape

    def run(self, call: Callable[..., object], args: Sequence[object]) -> object:
        pullback, cuts = Pullback([*self._weights.values()]), accumulators.state.cuts
        with pullback.recording():
            given = [
                pullback.argument(x) if type(x) is Tensor and not is_integral(x._data.dtype) else x
                for x in args
            ]
            self._by_position = _edges({at: x for at, x in enumerate(given) if x is not args[at]})
            self._by_weight = _edges(self._weights)
            self._leaves, self._structure = nested.flatten(call(*given))
            self._ends = _edges(dict(enumerate(self._leaves)))
        self._cuts = accumulators.state.cuts - cuts
        self._values = [tape.keep(self._leaves[at]._data) for at in self._ends]
        self._read = [tape.keep(x._data) for x in self._operands(args)]
        return self._outputs([wrap(self._leaves[at]._data.detach()) for at in self._ends])

    def _operands(self, args: Sequence[object]) -> list[Tensor]:
        return [*self._weights.values(), *(x for x in args if isinstance(x, Tensor))]

    def _outputs(self, linked: Sequence[Tensor]) -> object:
        new = dict(zip(self._ends, linked, strict=True))
        return nested.unflatten(self._structure, (new.get(at, x) for at, x in enumerate(self._leaves)))

    def serves(self, args: Sequence[object], points: dict[int, Tensor], weight_ids: frozenset[int]) -> bool:
        """Whether it will do for the transform that has just begun, whose inputs are `points`."""
        if self._tape is not tape.state.tape:
            return False
        # A write to a weight or an argument would have moved its box to a copy.
        pairs = zip(self._read, self._operands(args), strict=True)
        unchanged = all(storage_key(box.tensor) == storage_key(x._data) for box, x in pairs)
        return unchanged and points.keys() <= self._by_position.keys() and weight_ids <= {*self._by_weight}

    def resume(self, points: dict[int, Tensor], weight_ids: frozenset[int]) -> object:
        """The outputs, on the tape of that transform."""
        accumulators.state.cuts += self._cuts
        wanted = [(self._by_position[at], x) for at, x in points.items()]
        wanted += [(edge, self._weights[key]) for key, edge in self._by_weight.items() if key in weight_ids]
        if not self._ends:
            return self._outputs([])
        values, edges = [box.tensor for box in self._values], [edge for edge, _ in wanted]
        ends, operands = [*self._ends.values()], [x._data for _, x in wanted]
        linked = _Resumed.apply(values, ends, edges, *operands)  # type: ignore[no-untyped-call]
        return self._outputs([*map(wrap, linked)])
