"""Cell: calling, modes and hooks."""

from __future__ import annotations

import inspect
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from zoospore._cell.calls import Hook, call_with_backward_hooks, call_with_bprop
from zoospore._cell.tree import CellTree
from zoospore._compiler.jit import CompiledFunction, cached_on, wants_graphs
from zoospore._core import checks, staging
from zoospore._core.custom_gradient import HookHandle
from zoospore._tensor.tensor import Tensor
from zoospore._transforms.recompute import recompute

_RECOMPUTE_OPTIONS = ("mp_comm_recompute", "parallel_optimizer_comm_recompute", "recompute_slice_activation")


class Cell(CellTree):
    """The base of layers and networks. Define `construct`, and call the Cell.

    A Cell starts in evaluation mode. In GRAPH_MODE the outermost call is compiled.
    """

    #: Hooks as (kind, function, takes keywords). Most Cells have none, which is then one guard.
    _hooks: tuple[tuple[str, Hook, bool], ...] = ()
    _recomputed = False
    _declared_inputs: tuple[Any, ...] | None = None
    #: A subclass may define `bprop(self, *inputs, out, dout)` as its gradient.
    bprop: Callable[..., Any] | None = None

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        super().__init__(auto_prefix)
        self.training = False
        self.requires_grad = False
        self._flags: dict[str, Any] = {}
        self.add_flags(**(flags or {}))

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """The computation."""
        raise AttributeError(f"{type(self).__name__} must define construct().")

    @staging.opaque
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._declared_inputs is not None:
            _check_inputs(self._declared_inputs, args)
        if (tracer := staging.state.tracer) is not None:
            with tracer.inside_cell(self):
                return tracer.callee(self._run)(*args, **kwargs)
        if wants_graphs():
            return self._compiled()(*args, **kwargs)
        return self._run(*args, **kwargs)

    def _compiled(self) -> CompiledFunction:
        return cached_on(self, None, lambda: CompiledFunction(self._run, name=type(self).__name__))

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._hooks or self._recomputed or self.bprop is not None:
            return self._run_with_hooks(args, kwargs)
        return self.construct(*args, **kwargs)

    def _hooks_of(self, kind: str) -> list[tuple[Hook, bool]]:
        return [(hook, with_kwargs) for each, hook, with_kwargs in self._hooks if each == kind]

    def _compute(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.bprop is not None:
            return call_with_bprop(self, self.construct, args, kwargs)
        return (
            recompute(self.construct, *args, **kwargs)
            if self._recomputed
            else self.construct(*args, **kwargs)
        )

    def _run_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook, with_kwargs in self._hooks_of("forward_pre"):
            replaced = hook(self, args, kwargs) if with_kwargs else hook(self, args)
            if replaced is not None and with_kwargs:
                args, kwargs = replaced
            elif replaced is not None:
                args = replaced if isinstance(replaced, tuple) else (replaced,)
        before, after = ([hook for hook, _ in self._hooks_of(kind)] for kind in ("backward_pre", "backward"))
        if before or after:
            output = call_with_backward_hooks(self, before, after, partial(self._compute, **kwargs), args)
        else:
            output = self._compute(*args, **kwargs)
        for hook, with_kwargs in self._hooks_of("forward"):
            replaced = hook(self, args, kwargs, output) if with_kwargs else hook(self, args, output)
            output = output if replaced is None else replaced
        return output

    def _register(self, kind: str, hook: Hook, with_kwargs: bool = False) -> HookHandle:
        if not callable(hook):
            raise TypeError(f"A hook must be callable, but got {hook!r}.")
        entry = kind, hook, with_kwargs
        self._hooks += (entry,)
        return HookHandle(lambda: setattr(self, "_hooks", tuple(e for e in self._hooks if e is not entry)))

    def register_forward_pre_hook(self, hook_fn: Hook, with_kwargs: bool = False) -> HookHandle:
        """Calls `hook_fn(cell, args)` before `construct`; a result other than None replaces the arguments."""
        return self._register("forward_pre", hook_fn, with_kwargs)

    def register_forward_hook(self, hook_fn: Hook, with_kwargs: bool = False) -> HookHandle:
        """Calls `hook_fn(cell, args, output)` after `construct`; what it returns replaces the output."""
        return self._register("forward", hook_fn, with_kwargs)

    def register_backward_pre_hook(self, hook_fn: Hook) -> HookHandle:
        """Calls `hook_fn(cell, output_gradients)`; a result other than None replaces them."""
        return self._register("backward_pre", hook_fn)

    def register_backward_hook(self, hook_fn: Hook) -> HookHandle:
        """Calls `hook_fn(cell, input_gradients, output_gradients)`; a result replaces the first."""
        return self._register("backward", hook_fn)

    def recompute(self, **kwargs: Any) -> None:
        """Keeps only this Cell's inputs for the backward pass, which runs it again."""
        if unknown := set(kwargs).difference(_RECOMPUTE_OPTIONS):
            raise ValueError(f"For 'recompute', {sorted(unknown)} are not among {list(_RECOMPUTE_OPTIONS)}.")
        self._recomputed = True

    def set_train(self, mode: bool = True) -> Self:
        """Switches this Cell and all below it to training or to evaluation."""
        return self.add_flags_recursive(training=mode)

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Sets `requires_grad`. Gradients are recorded whenever a transform asks for them."""
        self.requires_grad = requires_grad
        return self

    def add_flags(self, **flags: Any) -> Self:
        """Sets attributes on this Cell, and remembers them as flags."""
        if any(flags.get(precision) for precision in ("fp16", "fp32", "bf16")):
            raise NotImplementedError("zoospore does not offer the mixed-precision flags of a Cell.")
        for name, value in flags.items():
            self._flags[name] = value
            setattr(self, name, value)
        return self

    def add_flags_recursive(self, **flags: Any) -> Self:
        """`add_flags` on this Cell and all below it."""
        self.add_flags(**flags)
        for child in self.cells():
            child.add_flags_recursive(**flags)
        return self

    def get_flags(self) -> dict[str, Any]:
        """The flags that were added."""
        return self._flags

    def set_inputs(self, *inputs: Any, **kwargs: Any) -> None:
        """Declares dtypes and shapes, by position or name, with None for sizes that vary. Calls must fit."""
        names = list(inspect.signature(self.construct).parameters)
        for name in kwargs:
            checks.one_of("set_inputs", "a keyword", name, names)
        self._declared_inputs = (*inputs, *(kwargs.get(name) for name in names[len(inputs) :] if kwargs))

    def get_inputs(self) -> tuple[Any, ...] | None:
        """What `set_inputs` was given."""
        return self._declared_inputs

    def init_parameters_data(self, auto_parallel_mode: bool = False) -> dict[Any, Any]:
        """Maps each Parameter to itself: initial values are drawn when a Parameter is made."""
        return OrderedDict((parameter, parameter) for parameter in self.get_parameters())


def _check_inputs(declared: tuple[Any, ...], given: tuple[Any, ...]) -> None:
    for at, (wanted, actual) in enumerate(zip(declared, given, strict=False)):
        if not isinstance(wanted, Tensor) or not isinstance(actual, Tensor):
            continue
        if wanted.dtype is not actual.dtype:
            raise TypeError(f"set_inputs declared input {at} as {wanted.dtype}, but it is {actual.dtype}.")
        fits = wanted.ndim == actual.ndim and all(
            w in (-1, a) for w, a in zip(wanted.shape, actual.shape, strict=True)
        )
        if not fits and wanted.shape != (-2,):
            raise ValueError(
                f"set_inputs declared input {at} with shape {wanted.shape}, but it has {actual.shape}."
            )
