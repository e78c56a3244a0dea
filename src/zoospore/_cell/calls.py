"""What can surround a Cell's `construct`: hooks and a gradient of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._core import nested, staging, tape
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.holder import unwrap, wrap
from zoospore._tensor.tensor import Tensor
from zoospore._transforms.pullback import tensors_in

Hook = Callable[..., Any]


@staging.opaque
def _with_payloads(value: Any, payloads: Sequence[torch.Tensor]) -> Any:
    remaining = iter(payloads)
    return nested.map_leaves(lambda leaf: wrap(next(remaining)) if isinstance(leaf, Tensor) else leaf, value)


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
    inputs = tensors_in(args)

    def backward(
        saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]
    ) -> list[torch.Tensor | None]:
        given = _with_payloads(args, saved)
        made = _with_payloads(outputs, saved[len(inputs) + len(weights) :])
        result = staging.callee(bprop)(*given, made, _with_payloads(outputs, cotangents), **kwargs)
        by_weight: dict[Tensor, Tensor] = {}
        if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict):
            result, by_weight = result
        result = result if isinstance(result, tuple | list) else (result,)
        if len(result) == len(args):
            pairs = zip(args, result, strict=True)
            result = [g for arg, each in pairs if tensors_in(arg) for g in nested.flatten(each)[0]]
        if len(result) != len(inputs):
            raise TypeError(f"{owner}.bprop must return {len(args)} gradients, but gave {len(result)}.")
        gradients = [*result, *(by_weight.get(weight) for weight in weights)]
        return [None if gradient is None else unwrap("bprop", gradient, "result") for gradient in gradients]

    operands = [tensor._data for tensor in (*inputs, *weights)]
    return _with_payloads(outputs, with_gradient([t._data for t in tensors_in(outputs)], operands, backward))


@staging.opaque
def with_gradient_hook(value: Any, hook: Callable[[tuple[Tensor, ...]], Any], alone: bool = True) -> Any:
    """`value`, with `hook` applied to the tuple of its Tensors' gradients; None leaves them as they are."""

    def backward(_: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        replaced = hook(tuple(map(wrap, cotangents)))
        if replaced is None:
            return cotangents
        if len(tensors := tensors_in(replaced)) != len(cotangents):
            raise TypeError(
                f"A backward hook must return {len(cotangents)} gradients, but gave {len(tensors)}."
            )
        return [tensor._data for tensor in tensors]

    payloads = [tensor._data for tensor in tensors_in(value)]
    return _with_payloads(value, with_gradient(payloads, payloads, backward, alone))


@staging.opaque
def call_with_backward_hooks(
    cell: Any, before: Sequence[Hook], after: Sequence[Hook], run: Hook, args: tuple[Any, ...]
) -> Any:
    """`before` see the outputs' gradients; `after` see those of the inputs and of the outputs."""
    seen: list[Any] = []

    def chain(hooks: Sequence[Hook], gradients: tuple[Tensor, ...], *more: Any) -> tuple[Tensor, ...]:
        for hook in hooks:
            replaced = staging.callee(hook)(cell, gradients, *more)
            gradients = gradients if replaced is None else tuple(tensors_in(replaced))
        return gradients

    def on_outputs(gradients: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        seen[:] = chain(before, gradients)
        return tuple(seen)

    if after:
        # The hook on the inputs needs what the one on the outputs saw, so both must run in one pass.
        args = with_gradient_hook(args, lambda gradients: chain(after, gradients, tuple(seen)), alone=False)
    return with_gradient_hook(staging.callee(run)(*args), on_outputs, alone=not after)
