"""MindSpore's private ways to a gradient of one's own: `_Function` and `custom_vjp`."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch

from zoospore._cell.calls import with_payloads
from zoospore._cell.cell import Cell
from zoospore._core import staging, tape
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.autodiff.pullback import tensors_in
from zoospore._eager.tensor.tensor import Tensor


class Function:
    """Define the static methods `forward(ctx, *inputs)` and `backward(ctx, *gradients)`, and call `apply`.

    An instance is the `ctx` of one call. `backward` returns a gradient or None for each positional input.
    """

    needs_input_grad: tuple[bool, ...] = ()
    saved_tensors: tuple[Tensor | None, ...] = ()
    dirty_tensors: tuple[Tensor, ...] = ()
    non_differentiable: tuple[Tensor, ...] = ()

    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(ctx).__name__} must define forward().")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError(f"{type(ctx).__name__} must define backward().")

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self.saved_tensors = tensors

    def mark_dirty(self, *args: Tensor) -> None:
        """Names the inputs that `forward` writes to and returns."""
        self.dirty_tensors = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        self.non_differentiable = args

    def set_materialize_grads(self, value: bool) -> None:
        """The gradient of an output that is not used is zeros either way."""
        self.materialize_grads = value

    @classmethod
    def apply(cls, *args: object, **kwargs: object) -> object:
        context = cls()
        context.needs_input_grad = tuple([isinstance(arg, Tensor) for arg in args])
        return _call(context, args, kwargs)

    @classmethod
    def _backward_from(cls, attributes: dict[str, object], gradients: Sequence[Tensor | None]) -> object:
        context = cls()
        for name, value in attributes.items():
            setattr(context, name, value)
        return cls.backward(context, *gradients)


@staging.opaque
def _call(context: Function, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    kind = type(context)
    with tape.paused():
        result = staging.callee(kind.forward)(context, *args, **kwargs)
    items = result if isinstance(result, tuple) else (result,)
    inputs, constant = [x for x in args if isinstance(x, Tensor)], set(map(id, context.non_differentiable))
    outputs = [x for x in items if isinstance(x, Tensor) and id(x) not in constant]
    # A graph may run `backward` on other values than these, so the context's tensors are operands too.
    attributes, known = dict(vars(context)), {id(tensor) for tensor in (*inputs, *outputs)}
    others = [tensor for tensor in tensors_in(attributes) if id(tensor) not in known]
    positions = {id(tensor): at for at, tensor in enumerate((*inputs, *others, *outputs))}
    kept = [positions[id(tensor)] for tensor in tensors_in(attributes)]

    def backward(
        saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]
    ) -> list[torch.Tensor | None]:
        remaining = map(wrap, cotangents)

        def gradient_of(item: object) -> Tensor | None:
            if id(item) in constant:
                return wrap(torch.zeros_like(saved[positions[id(item)]]))
            return next(remaining) if isinstance(item, Tensor) else None

        given = list(map(gradient_of, items))
        restored = with_payloads(attributes, [saved[at] for at in kept])
        for old, new in zip(tensors_in(attributes), tensors_in(restored), strict=True):
            vars(new).update(vars(old) if type(old) is Tensor else {})
        found = staging.callee(kind._backward_from)(restored, given)
        gradients = found if isinstance(found, tuple | list) else (found,)
        if len(gradients) < len(args) or any(g is not None for g in gradients[len(args) :]):
            raise TypeError(
                f"{kind.__name__}.backward must return {len(args)} gradients, but gave {len(gradients)}."
            )
        wanted = [g for arg, g in zip(args, gradients, strict=False) if isinstance(arg, Tensor)]
        return [None if g is None else unwrap("backward", g, "result") for g in wanted] + [None] * len(others)

    linked = iter(with_gradient([x._data for x in outputs], [x._data for x in (*inputs, *others)], backward))

    def finished(output: Tensor) -> Tensor:
        if id(output) in constant:
            return wrap(output._data.detach())
        payload = next(linked)
        if any(output is tensor for tensor in context.dirty_tensors) and not output._is_state:
            output._data = payload
            return output
        return wrap(payload)

    results = tuple(finished(item) if isinstance(item, Tensor) else item for item in items)
    return results if isinstance(result, tuple) else results[0]


class CustomVjp(Cell):
    """A function whose gradient is what `defbwd` is given: `bwd(*inputs, output, output_gradient)`."""

    def __init__(self, fwd: Callable[..., object]) -> None:
        super().__init__()
        self.fwd, self.bprop = fwd, _no_rule

    def construct(self, *args: object) -> object:
        return self.fwd(*args)

    def defbwd(self, bwd: Callable[..., object]) -> None:
        self.bprop = bwd


def _no_rule(*args: object) -> NoReturn:
    raise TypeError("A function with 'custom_vjp' is differentiated before 'defbwd' has given its gradient.")


def custom_vjp(fn: Callable[..., object] | None = None) -> CustomVjp | type[CustomVjp]:
    """A decorator, with or without parentheses."""
    return CustomVjp if fn is None else CustomVjp(fn)
