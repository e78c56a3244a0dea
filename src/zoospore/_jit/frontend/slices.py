"""Slices whose bounds depend on a tensor. In general those become unknown sizes.

One such as `x[i : i + 2]` needs none. Its length is read off the graph, and the compiled call checks that and
the bounds. So a slice that Python would clip, or arithmetic that overflows, only makes that call run eagerly.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import torch

from zoospore._core.holder import Holder, wrap
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Value
from zoospore._graph.sizes.expressions import lowest
from zoospore._jit.frontend import numbers
from zoospore._jit.frontend.builtins import as_index
from zoospore._jit.frontend.numbers import RuntimeNumber
from zoospore._jit.frontend.session import Session
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.symbols import is_guessed, number_of

_SAME_VALUE = (ops.aten._to_copy.default, ops.aten.clone.default, ops.RESHAPE, ops.STOP_GRADIENT)
_SIGNS = {ops.aten.add.Tensor: 1, ops.aten.sub.Tensor: -1}
#: How many operators back the two bounds are compared.
_DEPTH = 12

#: A sum of multiples of Values. The key None holds the constant part.
Terms = defaultdict[Value | None, float]


def _constant(operand: Any) -> Any:
    if not isinstance(operand, Value):
        return operand
    return None if operand.constant is None else operand.constant.item()


def _add(terms: Terms, operand: Any, factor: float, depth: int = _DEPTH) -> None:
    if (known := _constant(operand)) is not None:
        terms[None] += factor * known
        return
    node = operand.node if depth else None
    if node and node.op in _SAME_VALUE:
        _add(terms, node.args[0], factor, depth - 1)
    elif node and node.op in _SIGNS:
        _add(terms, node.args[0], factor, depth - 1)
        _add(terms, node.args[1], factor * _SIGNS[node.op] * node.kwargs.get("alpha", 1), depth - 1)
    elif node and node.op is ops.aten.mul.Tensor and any(_constant(side) is not None for side in node.args):
        scale, other = sorted(node.args, key=lambda side: _constant(side) is None)
        _add(terms, other, factor * _constant(scale), depth - 1)
    else:
        terms[operand] += factor


def _positions(part: slice, size: int) -> Any:
    """The indices that a slice with traced bounds picks; None if their number is not fixed."""
    step = 1 if part.step is None else as_index(part.step)
    start, stop = as_index(part.start), as_index(part.stop)
    if not (isinstance(start, RuntimeNumber) and isinstance(stop, RuntimeNumber) and type(step) is int):
        return None
    active, terms = recorder.current(), defaultdict[Value | None, float](float)
    first, last = active.values([start._data, stop._data])
    with active.building():
        _add(terms, last, 1)
        _add(terms, first, -1)
    length = int(terms.pop(None, 0))
    if any(terms.values()) or step < 1 or is_guessed(size) or not 0 < length <= size:
        return None
    inside = (start._data >= 0) & (stop._data <= size) & (stop._data - start._data == length)
    numbers.require(inside, "a slice that depends on a tensor is not inside its axis")
    return wrap(start._data.clamp(0, size - length) + torch.arange(0, length, step, device=inside.device))


def _is_traced(part: Any) -> bool:
    return isinstance(part, slice) and isinstance(part.start, Holder) and isinstance(part.stop, Holder)


def _of_fixed_lengths(owner: object, index: object) -> tuple[object, object]:
    """The arguments themselves, unless all traced slices have such a length."""
    parts = index if isinstance(index, tuple) else (index,)
    plain = all(part is None or part is Ellipsis or type(part) in (int, slice) for part in parts)
    if not (isinstance(owner, Holder) and plain and any(map(_is_traced, parts))):
        return owner, index
    view = owner[tuple([slice(None) if _is_traced(part) else part for part in parts])]  # type: ignore[index]
    kept = [part for part in parts if type(part) is not int]
    gap = next((at for at, part in enumerate(kept) if part is Ellipsis), len(kept))
    axes = {at if at < gap else view.ndim - len(kept) + at: p for at, p in enumerate(kept) if _is_traced(p)}
    # Index tensors keep their place in the result only if they are neighbours.
    if max(axes) - min(axes) >= len(axes):
        return owner, index
    found = [_positions(part, view.shape[axis]) for axis, part in axes.items()]
    if any(positions is None for positions in found):
        return owner, index
    crossed = [positions.reshape(-1, *[1] * (len(found) - 1 - at)) for at, positions in enumerate(found)]
    return view, (*[slice(None)] * min(axes), *crossed)


def _bound(session: Session, bound: object, size: int) -> object:
    """Counted from the start of the axis, unless it is known."""
    if is_guessed(bound) and lowest(number_of(cast(int, bound))) < 0:
        bound = numbers.at_run_time(bound)
    if not isinstance(bound, Holder):
        return bound
    if not isinstance(bound := as_index(given := bound), RuntimeNumber):
        return bound
    if (foreseen := session.foreseen(given._data)) is not None and not is_guessed(foreseen):
        return given
    inside = torch.where(bound._data < 0, bound._data + size, bound._data).clamp(min=0)
    return session.recorder.measure(inside, most=size)


def _axes_taken(part: object) -> int:
    is_mask = isinstance(part, Holder) and part._data.dtype is torch.bool
    return part._data.ndim if is_mask else int(part is not None)  # type: ignore[attr-defined]


def _with_sizes(session: Session, shape: Sequence[int], index: object) -> object:
    parts = list(index) if isinstance(index, tuple) else [index]
    for at, part in enumerate(parts):
        if not (
            isinstance(part, slice) and (part.step is None or (type(part.step) is int and part.step > 0))
        ):
            continue
        if any(isinstance(bound, Holder) or is_guessed(bound) for bound in (part.start, part.stop)):
            is_late = any(other is Ellipsis for other in parts[:at])
            size = shape[-sum(map(_axes_taken, parts[at:])) if is_late else sum(map(_axes_taken, parts[:at]))]
            parts[at] = slice(_bound(session, part.start, size), _bound(session, part.stop, size), part.step)
    return tuple(parts) if isinstance(index, tuple) else parts[0]


def in_two_steps(session: Session, owner: object, index: object) -> tuple[object, object]:
    """A view of `owner` and a subscript without traced slices that together mean `owner[index]`."""
    view, rest = _of_fixed_lengths(owner, index)
    if view is owner and isinstance(owner, Holder):
        rest = _with_sizes(session, owner._data.shape, index)
    return view, rest
