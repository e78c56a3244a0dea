"""One run of a function on the tape, and gradients from it. Every gradient transform is built on this."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NoReturn, TypeVar

import torch

from zoospore._core import nested, shadows, staging, tape
from zoospore._core.custom_gradient import run_hook, with_gradient
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import wrap
from zoospore._core.overlay import Points
from zoospore._core.torch_private import (
    differentiated_tape_position,
    has_overlap,
    materialised,
    run_backward,
    storage_key,
)
from zoospore._distributed import accumulators, settings
from zoospore._distributed.slices import SliceUsedEagerly
from zoospore._eager.autodiff import keyed
from zoospore._eager.autodiff.structures import refilled, tensors_of
from zoospore._eager.operators.optim import float_status
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor

_T = TypeVar("_T")
#: The attributes that mean something to us, such as hooks.
_OWN = frozenset(vars(Tensor))


class _Alias(torch.autograd.Function):
    """The same memory under a new node of the tape. Unlike a leaf or a view, it may be written to."""

    @staticmethod
    def forward(ctx: object, payload: torch.Tensor) -> torch.Tensor:
        return payload.detach()

    @staticmethod
    def backward(ctx: object, *cotangents: torch.Tensor) -> torch.Tensor:
        return cotangents[0]


class _FromAnotherThread(torch.autograd.Function):
    """A value that may depend on the points in ways that the tape has not seen."""

    @staticmethod
    def forward(ctx: object, payload: torch.Tensor, *points: torch.Tensor) -> torch.Tensor:
        return payload.detach()

    @staticmethod
    def backward(ctx: object, *cotangents: torch.Tensor) -> NoReturn:
        raise RuntimeError(
            "The function uses a tensor that another thread computed from the weights, but only the thread "
            "that takes a gradient is recorded. Compute it in this thread, take the gradient in that one, "
            "or pass the tensor through ops.stop_gradient here if it is meant as a constant."
        )


def tensors_in(value: object) -> list[Tensor]:
    return [leaf for leaf in nested.flatten(value)[0] if isinstance(leaf, Tensor)]


class Pullback:
    """Inside `recording()`: name the inputs with `argument`, run the function, ask for `gradients`."""

    def __init__(self, weights: Sequence[Tensor] = ()) -> None:
        in_one_graph = staging.state.tracer is not None and staging.state.falling_back != "parts"
        if weights and not in_one_graph and settings.needs_graphs():
            if staging.state.falling_back:
                raise SliceUsedEagerly("the step")
            raise RuntimeError(
                f"In {settings.parallel_mode()!r} mode only a graph joins the ranks' gradients and splits "
                "the optimizer. Use GRAPH_MODE or jit, or parallel_mode='data_parallel'."
            )
        self._weights = weights
        self._points: dict[int, torch.Tensor] = {}
        #: What the function sees in each of those weights: the point, or integers that it is the shadow of.
        self._seen: list[tuple[Tensor, torch.Tensor]] | None = None
        self._inputs: list[tuple[Tensor, torch.Tensor]] = []
        self._has_integers = False
        self._nested = False
        self._cuts_before = accumulators.state.cuts
        self._stack = ExitStack()

    def _point(self, payload: torch.Tensor, linked: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """What to differentiate by, and the payload that stands for it. `linked` keeps its history."""
        if not is_integral(payload.dtype):
            linked = linked and payload.requires_grad
            point: torch.Tensor = _Alias.apply(payload) if linked else payload.detach().requires_grad_()
            return point, point
        following = self._follow_integers()
        point = self._point(following.as_float(payload), linked)[0]
        # The elements of a broadcast tensor share memory, but each has a gradient of its own.
        given = payload.detach().clone() if has_overlap(payload) else payload.detach()
        following.attach(given, point)
        return point, given

    def _follow_integers(self) -> shadows.Shadows:
        """From here on, gradients pass through integers too."""
        self._has_integers = True
        if (following := shadows.current()) is None:
            following = self._stack.enter_context(shadows.Shadows().following())
            # An outer transform differentiates the integer gradients. But the engine drops whatever mode
            # a `bprop` or hook leaves open.
            if self._nested and differentiated_tape_position() is None:
                tape.state.tape.on_finish.append(self._stack.pop_all().close)
        return following

    @contextmanager
    def recording(self) -> Iterator[None]:
        with tape.recording() as self._nested, ExitStack() as self._stack:
            if self._has_integers:
                self._follow_integers()
            if self._seen is None:
                self._seen, read = [], staging.callee(getattr)
                for weight in self._weights:
                    flags = weight if isinstance(weight, Parameter) else read(weight, "param_info", None)
                    frozen = flags is not None and not read(flags, "requires_grad")
                    if not frozen and id(weight) not in self._points:
                        self._points[id(weight)], seen = self._point(weight._data, self._nested)
                        self._seen.append((weight, seen))
            state = tape.state.tape
            outer, state.follow_integers = state.follow_integers, self._follow_integers
            try:
                with Points(self._seen, self._refuse):
                    yield
            finally:
                state.follow_integers = outer

    def _refuse(self, payload: torch.Tensor) -> torch.Tensor:
        if not tape.state.tape.recording:
            return payload
        if is_integral(payload.dtype):
            return (
                shadows.restored(payload, self._refuse(payload.double())) if self._has_integers else payload
            )
        refused: torch.Tensor = _FromAnotherThread.apply(payload, *self._points.values())
        return refused

    @property
    def weight_ids(self) -> frozenset[int]:
        """Those of the weights that are not frozen."""
        return frozenset(self._points)

    def argument(self, tensor: Tensor) -> Tensor:
        """The Tensor to pass to the function in place of one that it is differentiated by."""
        # A weight that is passed as an argument is still that weight.
        point, seen = self._point(tensor._data, self._nested or id(tensor) in self._points)
        self._inputs.append((tensor, point))
        return wrap(_Alias.apply(point) if seen is point else seen)

    def ends(self, outputs: object) -> list[torch.Tensor]:
        """What the backward pass starts from, for each Tensor in `outputs`."""
        payloads = [tensor._data for tensor in tensors_of(outputs)]
        if (following := shadows.current()) is None:
            return payloads
        return [following.as_float(x) if following.follows(x) else x for x in payloads]

    def release(self, outputs: _T, *, stop: bool = False) -> _T:
        """`outputs` as the caller gets them: off the tape, unless an outer transform needs them on it."""
        if self._nested and not stop:
            return outputs
        detach = staging.detach if stop else torch.Tensor.detach
        return refilled(outputs, lambda tensor: _in_place_of(tensor, detach(tensor._data)))

    def gradients(
        self, ends: Sequence[torch.Tensor], cotangents: object = None, *, again: bool = False
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Those of the arguments and of the weights; zeros where nothing depends on one.

        Without `cotangents` all outputs are summed. `again` keeps the tape for another call.
        """
        seeds = _seeds(ends, cotangents)
        points = [point for _, point in self._inputs] + list(self._points.values())
        live = [(end, seed) for end, seed in zip(ends, seeds, strict=True) if end.requires_grad]
        found: Sequence[torch.Tensor | None] = [None] * len(points)
        collector = keyed.Collector(self._weights)
        if live and points:
            # A graph may be differentiated later, so its backward operators must be ones that can be.
            differentiable = self._nested or staging.state.tracer is not None
            outputs, seeds = map(list, zip(*live, strict=True))
            found = run_backward(
                outputs, seeds, points, keep_graph=differentiable or again, differentiable=differentiable
            )
        found = _separate(found, seeds)
        by_weight = dict(zip(self._points, found[len(self._inputs) :], strict=True))
        of_inputs = [self._finish(x, gradient) for (x, _), gradient in zip(self._inputs, found, strict=False)]
        of_weights = collector.filled([self._finish(w, by_weight.get(id(w))) for w in self._weights])
        float_status.note((of_inputs, of_weights))
        if self._points and (tracer := staging.state.tracer) is not None:
            tracer.trains = True
        if accumulators.state.cuts != self._cuts_before:
            for weight, result in zip(self._weights, of_weights, strict=True):
                accumulators.add(weight, result._data)
        return of_inputs, of_weights

    def _finish(self, tensor: Tensor, gradient: torch.Tensor | None) -> Tensor:
        like = tensor._data
        if gradient is None:
            gradient = torch.zeros_like(like, memory_format=torch.contiguous_format)
            # As in MindSpore, only a weight's hooks see a gradient that nothing has added to.
            if id(tensor) not in self._points:
                return wrap(gradient)
        if not self._nested and gradient.requires_grad:
            gradient = gradient.detach()
        if gradient.dtype is not (dtype := like.dtype):
            gradient = _truncated(gradient, dtype) if is_integral(dtype) else gradient.to(dtype)
        # The gradient of a sum is one broadcast element, which the caller could not write to.
        gradient = gradient.contiguous() if 0 in gradient.stride() else gradient
        for hook in staging.callee(getattr)(tensor, "_hooks"):
            gradient = run_hook(hook, gradient)
        return wrap(gradient)


def _in_place_of(output: Tensor, payload: torch.Tensor) -> Tensor:
    """MindSpore returns the very object, so what a program has put on it stays."""
    result = wrap(payload)
    if type(output) is Tensor:
        vars(result).update({key: value for key, value in vars(output).items() if key not in _OWN})
    return result


def _truncated(gradient: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    if staging.state.tracer is not None:
        # A graph has no shadows, so a transform that comes later has to run the Python instead.
        gradient = with_gradient([gradient], [gradient], lambda _, cotangents: cotangents, alone=False)[0]
    return shadows.truncated(gradient, dtype)


def _separate(
    gradients: Sequence[torch.Tensor | None], seeds: Sequence[torch.Tensor]
) -> list[torch.Tensor | None]:
    """The tape gives both operands of a sum one tensor. The caller may write to each."""
    taken, results = set(map(storage_key, seeds)), list[torch.Tensor | None]()
    for gradient in gradients:
        if gradient is not None:
            gradient = materialised(gradient)
            if (key := storage_key(gradient)) in taken:
                gradient = gradient.clone()
            taken.add(key)
        results.append(gradient)
    return results


def _seeds(ends: Sequence[torch.Tensor], cotangents: object) -> list[torch.Tensor]:
    if cotangents is None:
        return [torch.ones_like(end) for end in ends]
    given = nested.flatten(cotangents)[0]
    seeds = [Tensor(seed)._data.to(end.dtype) for seed, end in zip(given, ends, strict=True)]
    # As an operator of its own, so that a trace may revise its guess of a size that depends on values.
    return [*map(staging.callee(_fitted), seeds, ends)]


def _fitted(seed: torch.Tensor, end: torch.Tensor) -> torch.Tensor:
    if seed.shape == end.shape:
        return seed
    if seed.numel() != 1:
        raise ValueError(
            f"An output has shape {tuple(end.shape)}, but its gradient has shape {tuple(seed.shape)}."
        )
    return seed.reshape(()).expand(end.shape)
