"""Runs a Cell in another float dtype, as `Cell.to_float` asks."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar

import torch

from zoospore._core import nested, staging, torch_private
from zoospore._core.dtypes import Type
from zoospore._core.holder import WeakScalar, wrap
from zoospore._core.overlay import Overlay
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor

if TYPE_CHECKING:
    from zoospore._cell.cell import Cell

_Construct = TypeVar("_Construct", bound=Callable[..., object])


class _State(threading.local):
    #: The ids of the Cells whose tensors an enclosing call has cast already.
    covered: frozenset[int] = frozenset()


_state = _State()


def precision_is_set() -> bool:
    """Whether a Cell on which `to_float` was called is running."""
    return bool(_state.covered)


def _needs_cast(value: object, dtype: torch.dtype) -> TypeGuard[Tensor]:
    if not isinstance(value, Tensor) or isinstance(value, WeakScalar):
        return False
    return value._data.dtype.is_floating_point and value._data.dtype is not dtype


@staging.opaque
def cast_floats(value: Any, dtype: Type) -> Any:
    """A nested value with its float Tensors in `dtype`."""
    wanted = dtype._torch
    return nested.map_leaves(lambda x: wrap(x._data.to(wanted)) if _needs_cast(x, wanted) else x, value)


class CastOutput:
    """A forward hook."""

    def __init__(self, dtype: Type) -> None:
        self.dtype = dtype

    def __call__(self, cell: Cell, inputs: object, output: object) -> object:
        return cast_floats(output, self.dtype)


def computes_in_float32(construct: _Construct) -> _Construct:
    """Marks a `construct` whose result for a 16-bit input is that for the widened input, rounded."""
    vars(construct)["_computes_in_float32"] = True
    return construct


def _without_widening(
    cell: Cell, dtype: Type, construct: Callable[..., object], args: tuple[object, ...], kwargs: object
) -> object:
    """For a result that is only narrowed again. On a GPU the two casts take longer than a normalisation."""
    if len(args) != 1 or not isinstance(x := args[0], Tensor) or x._data.is_cpu or len(cell._hooks) != 1:
        return None
    ((_, hook, _),) = cell._hooks
    is_narrowed = isinstance(hook, CastOutput) and hook.dtype._torch is x._data.dtype
    is_plain = not kwargs and cell.bprop is None and getattr(construct, "_computes_in_float32", False)
    return construct(x) if is_narrowed and is_plain and dtype._torch is torch.float32 else None


def _cells_in(cell: Cell, dtype: Type) -> list[Cell]:
    return [below for _, below in cell.cells_and_names() if below._precision is dtype]


@staging.opaque
@staging.with_eager_form(_without_widening)
def call_in_precision(cell: Any, dtype: Type, construct: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Casts the inputs and, for this thread and this call, the tensors that the Cells hold.

    The Cells below are cast too, since a Cell may read their weights without calling them.
    """
    args, kwargs = cast_floats((args, kwargs), dtype)
    covered = _state.covered
    cells = [] if id(cell) in covered else staging.callee(_cells_in)(cell, dtype)
    held = [v for c in cells if not c._keeps_weight_dtype for v in (*vars(c).values(), *c._params.values())]
    distinct = {id(tensor): tensor for tensor in held if _needs_cast(tensor, dtype._torch)}
    casts = [(tensor, tensor._data.to(dtype._torch)) for tensor in distinct.values()]
    overlay = Overlay(casts)
    _state.covered = covered.union(map(id, cells))
    try:
        with overlay:
            return staging.callee(construct)(*args, **kwargs)
    finally:
        _state.covered = covered
        for tensor, cast in casts:
            now = overlay.payloads[id(tensor)]
            if now is not cast or torch_private.write_count(cast):
                writes.copy_(tensor, wrap(now))
