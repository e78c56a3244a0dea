"""The elements of integer tensors that follow from sizes alone, such as `Tensor(x.shape)` or `arange(n)[-1]`.

They are read off the graph as sizes, so that using one neither pins a symbol nor makes a tensor condition.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Op, Value
from zoospore._graph.ir.records import record_of
from zoospore._graph.ir.views import slice_bounds
from zoospore._graph.sizes.assumptions import is_symbolic, resolved
from zoospore._graph.sizes.expressions import Size, current, lowest, maximum, minimum
from zoospore._graph.sizes.unknowns import is_unknown, unknowns_in

aten = ops.aten
Place = Sequence[int]
#: No size overflows these.
_DTYPES = (torch.int32, torch.int64)
_MOST_VISITS = 256
_COPIES = (aten._to_copy.default, aten.clone.default, ops.COPY, ops.STOP_GRADIENT, ops.EXPAND)
_ARITHMETIC: dict[str, Callable[..., int]] = {
    name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")
}
_ARITHMETIC |= {"rsub": lambda a, b: b - a, "minimum": minimum, "maximum": maximum}
_DIVISIONS = {"floor_divide": operator.floordiv, "div": operator.floordiv, "remainder": operator.mod}
_REDUCTIONS = {"sum": operator.add, "prod": operator.mul, "max": maximum, "amax": maximum}
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class _Opaque(Exception):
    """The element depends on more than sizes, or in a way that is not followed."""


def _require(holds: object) -> None:
    if not holds:
        raise _Opaque


def _name(op: Op) -> str:
    return op.overloadpacket.__name__ if hasattr(op, "overloadpacket") else ""


def _unravelled(position: int, shape: Sequence[int]) -> Place:
    inner = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return [position // step % shape[at] if at else position // step for at, step in enumerate(inner)]


class _Reader:
    def __init__(self) -> None:
        self._visits = 0

    def element(self, operand: object, place: Place) -> int:
        """`place` may have more axes, to which the operand broadcasts."""
        if not isinstance(operand, Value):
            _require(type(operand) in (int, Size))
            return operand  # type: ignore[return-value]
        self._visits += 1
        shape = operand.type.shape
        _require(operand.type.dtype in _DTYPES and self._visits < _MOST_VISITS and not unknowns_in(shape))
        _require(operand.node or operand.constant is not None)
        place = [
            0 if size == 1 else at for at, size in zip(place[len(place) - len(shape) :], shape, strict=True)
        ]
        if operand.node:
            return self._of_node(operand.node, shape, place)
        _require(not is_symbolic(place))
        return int(operand.constant[tuple(place)])  # type: ignore[index]

    def _of_node(self, node: Node, shape: Sequence[int], place: list[int]) -> int:
        op, name, args = node.op, _name(node.op), node.args
        if op is ops.NUMBER or op in _COPIES:
            return self.element(args[0], place)
        if fill := record_of(op).fill:
            return self.element(fill(args), ())
        if name == "arange":
            start, _, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
            return self.element(start, ()) + self.element(step, ()) * place[0]
        if op in (ops.RESHAPE, ops.SELECT, ops.SLICE):
            return self.element(args[0], _behind_view(node, shape, place))
        if name in ("cat", "stack"):
            return self._of_join(name, place, *args)
        if name in _REDUCTIONS and len(node.operands) == len(node.outputs) == 1 == math.prod(shape):
            whole = args[0].type.shape
            _require(not is_symbolic(whole) and math.prod(whole))
            terms = (self.element(args[0], _unravelled(at, whole)) for at in range(math.prod(whole)))
            return reduce(_REDUCTIONS[name], terms)
        _require(name in _ARITHMETIC or name in _DIVISIONS)
        _require(node.kwargs == ({"rounding_mode": "floor"} if name == "div" else {}) and len(args) < 3)
        operands = [self.element(argument, place) for argument in args]
        _require(name in _ARITHMETIC or lowest(operands[1]) > 0)
        return (_ARITHMETIC | _DIVISIONS)[name](*operands)

    def _of_join(self, name: str, place: list[int], parts: Sequence[Value], axis: int = 0) -> int:
        _require(not is_symbolic(at := place[axis]))
        if name == "stack":
            del place[axis]
            return self.element(parts[at], place)
        for part in parts:
            _require(len(part.type.shape) == len(place) and not is_symbolic(size := part.type.shape[axis]))
            if place[axis] < size:
                return self.element(part, place)
            place[axis] -= size
        raise _Opaque

    def truth(self, value: Value) -> bool:
        """Of a tensor with one element. The answer is guarded."""
        while value.node and value.node.op in (*_COPIES, ops.RESHAPE) and value.type.dtype is torch.bool:
            value = value.node.args[0]
        place, name = [0] * len(value.type.shape), _name(value.node.op) if value.node else ""
        is_comparison = value.node is not None and name in _COMPARISONS
        sides = value.node.args if value.node and is_comparison else (value, 0)
        left, right = (self.element(side, place) for side in sides)
        _require(not is_unknown(left - right))
        if name == "ne" or not is_comparison:
            return not current().holds(operator.eq, left, right)
        return current().holds(getattr(operator, name), left, right)


def _behind_view(node: Node, shape: Sequence[int], place: list[int]) -> Place:
    source, *settings = node.args
    whole = source.type.shape
    _require(not unknowns_in((whole, settings)))
    if node.op is ops.RESHAPE:
        position = sum(at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(place))
        return _unravelled(position, whole)
    settings += [0, None, None, 1][len(settings) :]
    axis, start, stop, step = settings
    if node.op is ops.SELECT:
        place.insert(axis % len(whole), start + whole[axis] if start < 0 else start)
    else:
        place[axis] = slice_bounds(whole[axis], start, stop)[0] + place[axis] * step
    return place


def listed(value: Value) -> object:
    """What `tolist` would give, with sizes for ints; None unless all of it follows from sizes."""
    reader, shape = _Reader(), resolved(value.type.shape)

    def part(place: list[int]) -> object:
        if len(place) == len(shape):
            return reader.element(value, place)
        return [part([*place, at]) for at in range(shape[len(place)])]

    try:
        _require(not is_symbolic(shape))
        return reader.truth(value) if value.type.dtype is torch.bool and not shape else part([])
    except _Opaque:
        return None
