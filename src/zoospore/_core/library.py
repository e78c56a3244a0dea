"""Our own operators in torch's dispatcher, each of which a graph records as one call."""

import threading
from collections.abc import Callable
from typing import Any

import torch

from zoospore._core.torch_private import OpOverload, materialised

_library = torch.library.Library("zoospore", "FRAGMENT")
#: The operators that talk to other ranks.
COLLECTIVES: set[Any] = set()


class _State(threading.local):
    #: How often this thread has talked to other ranks.
    exchanges = 0


state = _State()


def define(schema: str) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function of payloads one operator, so it may read their values and still be compiled.

    It must be pure, and return fresh tensors whose shapes do not depend on values. Unless its record in
    `_graph/operators` has a type rule, it must accept zeros, from which a trace learns its result's types.
    It has no gradient until `set_gradient` gives it one.
    """

    def register(function: Callable[..., Any]) -> Any:
        name = _library.define(schema)
        _library.impl(name, function, "CompositeExplicitAutograd")
        return getattr(torch.ops.zoospore, name).default

    return register


def set_kernel(operator: str | OpOverload, kernel: Callable[..., object]) -> None:
    """A quicker function with the same results, for operands on a CPU or a GPU."""
    for device in ("CPU", "CUDA"):
        _library.impl(operator, kernel, device)


def set_gradient(operator: Any, gradient: Callable[..., Any], saves: bool = False) -> None:
    """For an operator whose first argument alone holds tensors; a graph then differentiates it at any order.

    That argument gets `gradient(saved, cotangents, *other arguments)`; with `saves`, `saved` is it and the
    result.
    """

    def remember(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.settings = inputs[1:]
        if saves:
            ctx.save_for_backward(inputs[0], output)

    def backward(ctx: Any, given: Any) -> tuple[Any, ...]:
        cotangents = list(map(materialised, given if isinstance(given, list) else [given]))
        return gradient(ctx.saved_tensors, cotangents, *ctx.settings), *[None] * len(ctx.settings)

    torch.library.register_autograd(operator, backward, setup_context=remember, lib=_library)


def collective(
    schema: str, gradient: Callable[..., Any], saves: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """`define` for an operator that talks to other ranks, which a graph never drops, repeats or reorders.

    Given tensors on the meta device, it must only make its results.
    """

    def register(function: Callable[..., Any]) -> Any:
        operator = define(schema)(function)
        set_gradient(operator, gradient, saves)
        COLLECTIVES.add(operator)
        return operator

    return register
