"""Slices such as `x[i : i + 2]`, whose place depends on a tensor but whose length does not.

The length is read off the graph, and the compiled call checks it and the bounds. So a slice that Python
would clip, or arithmetic that overflows, only makes that call run eagerly.
"""

from collections import defaultdict
from typing import Any

import torch

from zoospore._core.holder import Holder, wrap
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Value
from zoospore._jit.frontend import numbers
from zoospore._jit.frontend.builtins import as_index
from zoospore._jit.frontend.numbers import RuntimeNumber
from zoospore._jit.tracing import recorder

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
    if any(terms.values()) or step < 1 or not 0 < length <= size:
        return None
    inside = (start._data >= 0) & (stop._data <= size) & (stop._data - start._data == length)
    numbers.require(inside, "a slice that depends on a tensor is not inside its axis")
    return wrap(start._data.clamp(0, size - length) + torch.arange(0, length, step, device=inside.device))


def _is_traced(part: Any) -> bool:
    return isinstance(part, slice) and isinstance(part.start, Holder) and isinstance(part.stop, Holder)


def in_two_steps(owner: Any, index: Any) -> tuple[Any, Any]:
    """A view of `owner` and a subscript without traced slices that together mean `owner[index]`.

    Where there are none, or they cannot be replaced, the arguments themselves.
    """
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
