"""`recompute` and `_no_grad`: two ways to keep less on the tape."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from zoospore._core import heap, nested, staging, tape
from zoospore._core.holder import wrap
from zoospore._tensor.tensor import Tensor
from zoospore._transforms import replay

_WORTH_TRIMMING_BYTES = 2**23


class _Block:
    """Stands in for the tensors that a block saved, and makes them again when the first is needed."""

    def __init__(self, block: Callable[..., Any], arguments: tuple[Any, Any]) -> None:
        self._block = block
        self._leaves, self._structure = nested.flatten(arguments)
        # A later write to an argument must not change what the second run sees.
        self._kept = [tape.keep(leaf._data) if isinstance(leaf, Tensor) else None for leaf in self._leaves]
        self._needs_grad = [isinstance(leaf, Tensor) and leaf._data.requires_grad for leaf in self._leaves]
        self._keys = replay.random_keys()
        self._count = self._bytes = 0
        self._remade: dict[int, torch.Tensor] = {}

    def forget(self, tensor: torch.Tensor) -> int:
        self._count += 1
        self._bytes += tensor.nbytes
        return self._count - 1

    def release(self) -> None:
        """glibc rarely reuses the aligned memory of freed tensors, so the process would stay as large."""
        if self._bytes >= _WORTH_TRIMMING_BYTES and staging.state.tracer is None:
            heap.give_back_freed_memory()

    def remake(self, position: int) -> torch.Tensor:
        if position not in self._remade:
            self.release()
            self._run_again()
        return self._remade.pop(position)

    def _argument(self, leaf: Any, kept: tape.Saved | None, needs_grad: bool) -> Any:
        if kept is None or leaf._is_state:
            return leaf
        tracer = staging.state.tracer
        payload = kept.tensor if tracer is None else tracer.barrier(kept.tensor)
        return wrap(payload.detach().requires_grad_(needs_grad).clone())

    def _run_again(self) -> None:
        saved: list[torch.Tensor] = []
        with replay.repeating(self._keys), torch.enable_grad():
            leaves = map(self._argument, self._leaves, self._kept, self._needs_grad)
            args, kwargs = nested.unflatten(self._structure, leaves)
            with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.detach()), _never):
                staging.callee(self._block)(*args, **kwargs)
        if len(saved) != self._count:
            raise RuntimeError("A recomputed block must run the same operators each time, but it did not.")
        self._remade = dict(enumerate(saved))


def _never(_: None) -> torch.Tensor:
    raise RuntimeError("A recomputed block cannot take gradients itself.")


def recompute(block: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `block` but keeps only its arguments for the backward pass, which runs it again.

    The second run draws the same random numbers and does not update Parameters again.
    """
    if not tape.state.tape.recording:
        return staging.callee(block)(*args, **kwargs)
    stand_in = _Block(block, (args, kwargs))
    with torch.autograd.graph.saved_tensors_hooks(stand_in.forget, stand_in.remake):
        result = staging.callee(block)(*args, **kwargs)
    stand_in.release()
    return result


class _no_grad:
    """A context or decorator in which no gradient is recorded."""

    def __init__(self) -> None:
        self._entered: list[ExitStack] = []

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def without_gradient(*args: Any, **kwargs: Any) -> Any:
            with tape.paused():
                return staging.callee(function)(*args, **kwargs)

        return staging.opaque(without_gradient)

    def __enter__(self) -> None:
        self._entered.append(ExitStack())
        self._entered[-1].enter_context(tape.paused())

    def __exit__(self, *error: object) -> None:
        self._entered.pop().close()
