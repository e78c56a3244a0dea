"""Hooks around `construct`. Each takes the Cell, the function to call, and that function's arguments."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import cast

from zoospore._cell.state import CellState, Hook
from zoospore._core import staging
from zoospore._core.holder import unwrap
from zoospore._core.notices import warn_once
from zoospore._core.overlay import Overlay
from zoospore._eager.autodiff.saving import saved_tensors_hooks
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor

ParameterHook = Callable[[Tensor], Tensor | None]
UnpackHook = Callable[..., Tensor]
_Pairs = list[tuple[Parameter, ParameterHook]]


@staging.opaque
def with_saving_hooks(
    hooks: tuple[Hook, UnpackHook],
    cell: CellState,
    construct: Hook,
    /,
    *args: object,
    **kwargs: object,
) -> object:
    with saved_tensors_hooks(*hooks):
        return staging.callee(construct)(*args, **kwargs)


def parameter_hooks(groups: Sequence[Mapping[str, object]]) -> _Pairs:
    """Each Parameter with its hook, from dicts of "params" and "hook"."""
    name, pairs = "register_parameter_forward_hook", _Pairs()
    if not isinstance(groups, list | tuple):
        raise TypeError(f"For '{name}', expected a function or a list of dicts, but got {groups!r}.")
    for group in groups:
        if not isinstance(group, Mapping) or set(group) != {"params", "hook"}:
            raise ValueError(
                f"For '{name}', each dict needs the keys 'params' and 'hook', but got {group!r}."
            )
        parameters, hook = list(cast(Sequence[Parameter], group["params"])), group["hook"]
        if not callable(hook) or not all(isinstance(each, Parameter) for each in parameters):
            raise TypeError(f"For '{name}', expected Parameters and a function, but got {group!r}.")
        pairs += [(parameter, hook) for parameter in parameters]
    return pairs


@staging.opaque
def with_parameter_hooks(
    hooks: _Pairs | ParameterHook, cell: CellState, construct: Hook, /, *args: object, **kwargs: object
) -> object:
    """For this thread and this call, each Parameter holds what its hook makes of it."""
    pairs = [(each, hooks) for each in staging.callee(_parameters)(cell)] if callable(hooks) else hooks
    results = [(parameter, staging.callee(hook)(parameter)) for parameter, hook in pairs]
    with Overlay((p, unwrap("a Parameter's hook", y, "result")) for p, y in results if y is not None):
        return staging.callee(construct)(*args, **kwargs)


def _parameters(cell: CellState) -> list[Parameter]:
    return list(cell.get_parameters())


def with_hook_on_failure(
    hook: Hook, with_kwargs: bool, cell: CellState, construct: Hook, /, *args: object, **kwargs: object
) -> object:
    """A forward hook sees None for the output of a call that raises."""
    try:
        return construct(*args, **kwargs)
    except Exception:
        try:
            hook(cell, args, *[kwargs] * with_kwargs, None)
        except Exception as second:
            warn_once(f"A forward hook raised {second!r} while an error of 'construct' was being handled.")
        raise
