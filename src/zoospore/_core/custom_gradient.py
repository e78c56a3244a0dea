"""Gradients that the user defines: the one mechanism under `bprop` and every kind of backward hook."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import shadows, staging, tape
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._core.torch_private import materialised, write_count

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, backward: staging.Backward, count: int, *tensors: torch.Tensor) -> Any:
        outputs = tuple(output.detach() for output in tensors[:count])
        ctx.rule, ctx.count = backward, count
        ctx.save_for_backward(*tensors[count:], *outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        return None, None, *[None] * ctx.count, *ctx.rule(ctx.saved_tensors, [*map(materialised, cotangents)])


def on_tape(
    outputs: Sequence[torch.Tensor], inputs: Sequence[torch.Tensor], backward: staging.Backward
) -> Sequence[torch.Tensor]:
    if not outputs or not tape.state.tape.recording:
        return outputs
    following = shadows.current()
    if following is not None and any(map(following.carries, inputs)):
        return _through_integers(following, outputs, inputs, backward)
    return _link(outputs, inputs, backward)


def _through_integers(
    following: shadows.Shadows,
    outputs: Sequence[torch.Tensor],
    inputs: Sequence[torch.Tensor],
    backward: staging.Backward,
) -> list[torch.Tensor]:
    """The tape links floats in the place of the integers; `backward` sees the integers' own dtypes."""
    count, originals = len(inputs), [*inputs, *outputs]
    dtypes = [tensor.dtype for tensor in originals]
    floats = [following.as_float(tensor) if is_integral(tensor.dtype) else tensor for tensor in originals]
    # A float64 cannot hold every int64.
    exact = [tensor.detach().clone() if is_integral(tensor.dtype) else None for tensor in originals]

    def rule(
        saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]
    ) -> Sequence[torch.Tensor | None]:
        given = [x if own is None else shadows.restored(own, x) for x, own in zip(saved, exact, strict=True)]
        seen = [
            shadows.truncated(g, dtype) if is_integral(dtype) else g
            for g, dtype in zip(cotangents, dtypes[count:], strict=True)
        ]
        # What a hook merely looks at is not truncated.
        untouched = {id(shown): g for shown, g in zip(seen, cotangents, strict=True)}
        return [
            None if g is None else untouched.get(id(g), g).to(x.dtype)
            for g, x in zip(backward(given, seen), saved, strict=False)
        ]

    following.note_floats()
    linked = _link(floats[count:], floats[:count], rule)
    return [
        shadows.restored(output, x) if is_integral(output.dtype) else x
        for output, x in zip(outputs, linked, strict=True)
    ]


def _link(
    outputs: Sequence[torch.Tensor], inputs: Sequence[torch.Tensor], backward: staging.Backward
) -> Sequence[torch.Tensor]:
    linked: Sequence[torch.Tensor] = _WithGradient.apply(
        backward, len(outputs), *(output.detach() for output in outputs), *inputs
    )
    return linked


def with_gradient(
    outputs: Sequence[torch.Tensor],
    inputs: Sequence[torch.Tensor],
    backward: staging.Backward,
    alone: bool = True,
) -> Sequence[torch.Tensor]:
    """`outputs`, whose gradient reaches `inputs` only by `backward([*inputs, *outputs], cotangents)`.

    `alone` is False if `backward` cannot be traced apart from the rest of the backward pass.
    """
    tracer = staging.state.tracer
    if tracer is None or not outputs:
        return on_tape(outputs, inputs, backward)
    return tracer.custom_gradient(outputs, inputs, backward, alone)


def on_copies(
    hook: Callable[[tuple["Tensor", ...]], Sequence[object]], gradients: Sequence[torch.Tensor]
) -> list[torch.Tensor | None]:
    """What `hook` makes of these. It may write in place, though the tape gives one gradient to many."""
    copies = [materialised(gradient).clone() for gradient in gradients]
    if len(results := hook(tuple(map(wrap, copies)))) != len(copies):
        raise TypeError(f"A backward hook must return {len(copies)} gradients, but gave {len(results)}.")
    payloads = [None if result is None else unwrap("a gradient hook", result, "result") for result in results]
    for at, (gradient, copy, payload) in enumerate(zip(gradients, copies, payloads, strict=True)):
        if payload is copy and not write_count(copy):
            payloads[at] = gradient
    return payloads


def run_hook(hook: Callable[[Any], Any], gradient: torch.Tensor) -> torch.Tensor:
    """The gradient after a hook has seen it; a hook that returns None leaves it as it is."""

    def call(given: tuple[object, ...]) -> Sequence[object]:
        replaced = staging.callee(hook)(*given)
        return given if replaced is None else [replaced]

    [payload] = on_copies(call, [gradient])
    assert payload is not None
    if payload.shape != gradient.shape:
        raise ValueError(
            f"A hook turned a gradient of shape {tuple(gradient.shape)} into {tuple(payload.shape)}."
        )
    return payload.to(gradient.dtype)


def with_hook(payload: torch.Tensor, hook: Callable[["Tensor"], object], alone: bool = True) -> torch.Tensor:
    """The same values, with `hook` applied to the gradient that flows back through them."""
    return with_gradient([payload], [payload], lambda _, given: [run_hook(hook, given[0])], alone)[0]


class HookHandle:
    """What registering a hook returns."""

    def __init__(self, remove: Callable[[], None]) -> None:
        self._remove = remove

    def remove(self) -> None:
        """Takes the hook away again."""
        self._remove()


def hook_integers(
    following: shadows.Shadows, holder: Holder, hook: Callable[["Tensor"], object]
) -> HookHandle:
    """Applies `hook` to the gradient of an integer tensor that has a shadow."""
    hooks, payload = [hook], holder._data

    def unless_removed(gradient: "Tensor") -> object:
        return staging.callee(hooks[0])(gradient) if hooks else None

    def on_shadow(flat: torch.Tensor) -> torch.Tensor | None:
        seen = shadows.truncated(flat.reshape(payload.shape), payload.dtype)
        replaced = run_hook(unless_removed, seen)
        return None if replaced is seen else replaced.to(flat.dtype).reshape(-1)

    if (shadow := following.own_shadow(payload)) is not None and shadow.requires_grad:
        shadow.register_hook(on_shadow)
    else:
        holder._data = with_hook(payload, unless_removed)
    return HookHandle(hooks.clear)
