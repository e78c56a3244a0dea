"""Hooks on the tensors that the forward pass keeps for the backward pass."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from typing import Generic, ParamSpec, TypeVar

import torch

from zoospore._core import nested, staging, tape
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.tensor.tensor import Tensor

_Packed = TypeVar("_Packed")
_P = ParamSpec("_P")
_R = TypeVar("_R")


class saved_tensors_hooks(Generic[_Packed]):
    """In this block the tape keeps `pack_hook(x)` for each tensor, and asks `unpack_hook` later."""

    def __init__(
        self, pack_hook: Callable[[Tensor], _Packed], unpack_hook: Callable[[_Packed], Tensor]
    ) -> None:
        if not (callable(pack_hook) and callable(unpack_hook)):
            raise TypeError(f"The hooks must be callable, but got {pack_hook!r} and {unpack_hook!r}.")
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook
        self._entered: list[ExitStack] = []

    def _pack(self, payload: torch.Tensor) -> object:
        packed = staging.callee(self.pack_hook)(wrap(payload.detach()))
        # The hook may hand back the tensor itself, which the program is free to overwrite.
        return nested.map_leaves(lambda x: tape.keep(x._data) if isinstance(x, Tensor) else x, packed)

    def _unpack(self, boxed: object) -> torch.Tensor:
        packed = nested.map_leaves(lambda x: wrap(x.tensor) if isinstance(x, tape.Saved) else x, boxed)
        return unwrap("unpack_hook", staging.callee(self.unpack_hook)(packed), "result")

    def __enter__(self) -> None:
        if not tape.state.tape.recording:
            # A graph that is differentiated later would not know of the hooks.
            staging.eager_only("hooks on saved tensors are set outside a gradient of the same graph")
        self._entered.append(ExitStack())
        self._entered[-1].enter_context(torch.autograd.graph.saved_tensors_hooks(self._pack, self._unpack))

    def __exit__(self, *error: object) -> None:
        self._entered.pop().close()


def register_saved_tensors_hooks(
    pack_hook: Callable[[Tensor], _Packed], unpack_hook: Callable[[_Packed], Tensor]
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """A decorator that runs its function under `saved_tensors_hooks`."""

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(function)
        def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            with saved_tensors_hooks(pack_hook, unpack_hook):
                return staging.callee(function)(*args, **kwargs)

        return call

    return decorate
