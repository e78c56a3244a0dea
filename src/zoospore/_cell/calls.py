"""What can surround a Cell's `construct`: hooks and a gradient of its own."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from zoospore._cell.state import CellState, Hook
from zoospore._core import checks, nested, staging, tape
from zoospore._core.custom_gradient import on_copies, with_gradient
from zoospore._core.holder import unwrap, wrap
from zoospore._core.torch_private import after_backward
from zoospore._eager.autodiff.pullback import tensors_in
from zoospore._eager.operators.comm.sharding import share_of_gradient
from zoospore._eager.tensor.tensor import Tensor

_T = TypeVar("_T")
_Gradients = tuple[Tensor | None, ...]
_calls = itertools.count()


@staging.opaque
def with_payloads(value: _T, payloads: Sequence[torch.Tensor]) -> _T:
    remaining = iter(payloads)
    made: _T = nested.map_leaves(lambda x: wrap(next(remaining)) if isinstance(x, Tensor) else x, value)
    return made


@staging.opaque
def call_with_bprop(cell: Any, construct: Hook, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Runs `construct`, with `cell.bprop` as its gradient."""
    weights = staging.callee(cell.trainable_params)()
    return call_with_rule(type(cell).__name__, construct, cell.bprop, args, kwargs, weights)


@staging.opaque
def call_with_rule(
    owner: str,
    function: Hook,
    bprop: Hook,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    weights: Sequence[Tensor] = (),
) -> Any:
    """Runs `function`, with `bprop(*inputs, outputs, output_gradients)` as its gradient.

    `bprop` returns the inputs' gradients, or those and a dict from Parameters to theirs.
    """
    with tape.paused():
        outputs = staging.callee(function)(*args, **kwargs)
    inputs, shares = tensors_in(args), [share_of_gradient(each._data) for each in tensors_in(outputs)]

    def backward(
        saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]
    ) -> list[torch.Tensor | None]:
        cotangents = [x if share == 1 else x * share for x, share in zip(cotangents, shares, strict=True)]
        given = with_payloads(args, saved)
        made = with_payloads(outputs, saved[len(inputs) + len(weights) :])
        result = staging.callee(bprop)(*given, made, with_payloads(outputs, cotangents), **kwargs)
        by_weight: dict[Tensor, Tensor] = {}
        if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict):
            result, by_weight = result
        result = result if isinstance(result, tuple | list) else (result,)
        # MindSpore drops what is beyond the inputs' gradients.
        if len(result) == len(args) or len(result) > max(len(args), len(inputs)):
            pairs = zip(args, result, strict=False)
            result = [g for arg, each in pairs if tensors_in(arg) for g in nested.flatten(each)[0]]
        if len(result) != len(inputs):
            raise TypeError(f"{owner}.bprop must return {len(args)} gradients, but gave {len(result)}.")
        gradients = [*result, *(by_weight.get(weight) for weight in weights)]
        return [_checked(owner, at, *pair) for at, pair in enumerate(zip(gradients, saved, strict=False))]

    operands = [tensor._data for tensor in (*inputs, *weights)]
    return with_payloads(outputs, with_gradient([t._data for t in tensors_in(outputs)], operands, backward))


@staging.opaque
def _checked(owner: str, position: int, gradient: object, like: torch.Tensor) -> torch.Tensor | None:
    """The tape sums one that `like` broadcasts to."""
    if gradient is None:
        return None
    payload = unwrap("bprop", gradient, "result")
    sizes = zip(reversed(like.shape), reversed(payload.shape), strict=False)
    if payload.ndim < like.ndim or any(wanted != given and wanted != 1 for wanted, given in sizes):
        raise checks.OperandError(
            f"Gradient {position} of {owner}.bprop has shape {tuple(payload.shape)}, "
            f"but its tensor has shape {tuple(like.shape)}."
        )
    return payload


@staging.opaque
def with_gradient_hook(value: Any, hook: Callable[[tuple[Tensor, ...]], Any], alone: bool = True) -> Any:
    """`value`, with `hook` applied to the tuple of its Tensors' gradients; None leaves them as they are."""

    def backward(_: object, cotangents: Sequence[torch.Tensor]) -> Sequence[torch.Tensor | None]:
        return on_copies(lambda gradients: _replaced(gradients, hook(gradients)), cotangents)

    payloads = [tensor._data for tensor in tensors_in(value)]
    return with_payloads(value, with_gradient(payloads, payloads, backward, alone))


def _replaced(gradients: _Gradients, result: object) -> _Gradients:
    return gradients if result is None else tuple(nested.flatten(result)[0])


def _with_hook_on_items(
    items: tuple[object, ...], hook: Callable[[_Gradients], object], alone: bool
) -> tuple[object, ...]:
    """A Cell's hooks see the Tensors among its arguments or results, and not those in their containers."""
    hooked = iter(with_gradient_hook([item for item in items if isinstance(item, Tensor)], hook, alone))
    parts = [next(hooked) if isinstance(x, Tensor) else x for x in items]
    whole: tuple[object, ...] = nested.assemble(type(items), None, parts)
    return whole


@staging.opaque
def call_with_backward_hooks(cell: CellState, run: Hook, args: tuple[object, ...]) -> object:
    """Pre-hooks see the outputs' gradients; hooks see those of the inputs and of the outputs."""
    if staging.state.tracer is None and not tape.state.tape.recording:
        return run(*args)
    # The hook on the inputs needs what the one on the outputs saw, so both must run in one pass.
    alone, began = not staging.callee(cell._hooks_of)("backward"), next(_calls)
    waiting: list[_Gradients] = []

    def chain(kind: str, gradients: _Gradients, *more: _Gradients) -> _Gradients:
        for hook, _ in staging.callee(cell._hooks_of)(kind):
            gradients = _replaced(gradients, staging.callee(hook)(cell, gradients, *more))
        return gradients

    def on_inputs(gradients: _Gradients) -> _Gradients:
        return chain("backward", gradients, waiting.pop() if waiting else (None,))

    def on_outputs(gradients: _Gradients) -> _Gradients:
        gradients = chain("backward_pre", gradients)
        if not alone:
            waiting[:] = [gradients]
            # The gradient may reach no input, as that of the weights of a first layer does not.
            after_backward(-began, lambda: waiting and on_inputs((None,)))
        return gradients

    output = staging.callee(run)(*(args if alone else _with_hook_on_items(args, on_inputs, alone)))
    if isinstance(output, tuple) and nested.parts_of(output) and any(isinstance(x, Tensor) for x in output):
        return _with_hook_on_items(output, on_outputs, alone)
    return with_gradient_hook(output, on_outputs, alone)
