"""Which value of a checkpoint belongs to which Parameter."""

from collections.abc import Iterable
from typing import Any

from zoospore._core import lazy_data
from zoospore._distributed.layouts import split_of
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor

#: What optimizers put before a weight's name to name their own state for it.
_STATE_PREFIXES = """
    accum accum_update adam_m adam_v ax ax_ exp_avg exp_avg_sq exp_inf grad_accumulation lamb_m lamb_v linear
    max_exp_avg_sq mean_grad mean_square moment moment1 moment2 moments momentum_buf prev stat step_size vhat
"""
_OPTIMIZER_STATE = frozenset(_STATE_PREFIXES.split())
_CAST_AT_ONCE = 2**20


def weight_of(name: str) -> str | None:
    """The name of the weight that this is an optimizer's state for, if it is."""
    prefix, _, weight = name.partition(".")
    return weight if prefix in _OPTIMIZER_STATE else None


def by_prefix(missing: set[str], spare: Iterable[str]) -> dict[str, str]:
    """For names that the file lacks, those that it has under the prefix of some wrapper."""
    found: dict[str, dict[str, str]] = {}
    for key in spare:
        parts = key.split(".")
        for cut in range(1, len(parts)):
            if (name := ".".join(parts[cut:])) in missing and _OPTIMIZER_STATE.isdisjoint(parts[:cut]):
                found.setdefault(".".join(parts[:cut]), {})[name] = key
    # The prefix that explains the most names wins, and of equals the first.
    ranked = sorted(found.values(), key=len, reverse=True)
    return {name: key for matches in reversed(ranked) for name, key in matches.items()}


def _overflows(value: Tensor, parameter: Parameter) -> bool:
    """Whether the cast would wrap an integer, or make a finite number infinite."""
    payload = source.part() if (source := lazy_data.source_of(value)) else value._data.detach()
    for part in payload.reshape(-1).split(_CAST_AT_ONCE):
        cast = part.to(parameter.dtype._torch)
        if part.is_floating_point() or part.is_complex():
            lost = part.isfinite() & ~cast.isfinite()
            if part.is_floating_point() and not parameter.requires_grad:
                # To an attention mask, minus infinity means what the least float did.
                lost &= part > 0
        else:
            lost = cast.double() != part.double()
        if lost.any():
            return True
    return False


def check_fit(parameter: Parameter, value: Any, strict: bool) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"For 'load_param_into_net', {parameter.name!r} is given a {type(value).__name__}.")
    wholes = {split.shape if (split := split_of(each)) else each.shape for each in (value, parameter)}
    if value.shape != parameter.shape and len(wholes) > 1 and wholes != {(), (1,)}:
        raise RuntimeError(
            f"For 'load_param_into_net', {parameter.name!r} has shape {parameter.shape} in the network "
            f"but {value.shape} in the checkpoint. Nothing was loaded."
        )
    if value.dtype is not parameter.dtype and (strict or value.dtype._python is not parameter.dtype._python):
        raise RuntimeError(
            f"For 'load_param_into_net', {parameter.name!r} is {parameter.dtype} in the network "
            f"but {value.dtype} in the checkpoint. Nothing was loaded."
        )
    if value.dtype is not parameter.dtype and _overflows(value, parameter):
        raise RuntimeError(
            f"For 'load_param_into_net', {parameter.name!r} is {parameter.dtype} in the network, "
            f"which cannot hold its {value.dtype} values in the checkpoint. Nothing was loaded."
        )
