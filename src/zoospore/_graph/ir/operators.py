"""The IR's own operators. Every other node is an ATen operator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from zoospore._core.threefry import at_positions
from zoospore._graph.ir.graph import Effect, Operator, TensorType, dense_strides, number_type

aten: Any = torch.ops.aten


class Abort(Exception):
    """A compiled call cannot finish. It has changed nothing yet, so it can be run eagerly instead."""


#: The reason of a check that fails where the library's operators have to take the place of ours.
NOT_FINITE = "a convolution or normalisation meets a value that is not finite"


def _check(condition: torch.Tensor, *, reason: str) -> None:
    if not condition.item():
        raise Abort(reason)


def _identity(x: torch.Tensor) -> torch.Tensor:
    return x


def _copy(x: torch.Tensor, *, order: Sequence[int]) -> torch.Tensor:
    back = [list(order).index(axis) for axis in range(x.ndim)]
    return x.permute(list(order)).clone(memory_format=torch.contiguous_format).permute(back)


def _positions(*, shape: Sequence[int], strides: Sequence[int], offset: int, device: str) -> torch.Tensor:
    found = torch.full((), offset, device=device)
    for size, step in zip(shape, strides, strict=True):
        found = found.unsqueeze(-1) + torch.arange(size, device=device) * step
    return found


def _contract(
    a: torch.Tensor, b: torch.Tensor, start: torch.Tensor | None = None, *, batch: int, order: Sequence[int]
) -> torch.Tensor:
    lead, terms, rows = b.shape[:batch], math.prod(b.shape[batch:-1]), a.shape[batch : len(order) - 1]
    product = a.reshape(*lead, -1, terms) @ b.reshape(*lead, terms, -1)
    result = product.reshape(*lead, *rows, -1)
    return _copy(result if start is None else result + start, order=order)


def _assemble(
    *pieces: torch.Tensor,
    shape: Sequence[int],
    order: Sequence[int],
    corners: Sequence[Sequence[int]],
    steps: Sequence[int],
) -> torch.Tensor:
    whole = pieces[0].new_empty(shape)
    for piece, corner in zip(pieces, corners, strict=True):
        places = zip(corner, piece.shape, steps, strict=True)
        whole[tuple(slice(start, start + size * step, step) for start, size, step in places)] = piece
    return _copy(whole, order=order)


def _to_tensor(number: float, *, kind: type, device: str) -> torch.Tensor:
    return torch.tensor(number, dtype=number_type(kind).dtype, device=device)


def _contract_type(
    a: TensorType, b: TensorType, *_: TensorType, batch: int, order: Sequence[int]
) -> TensorType:
    return _ordered_type(a, shape=(*a.shape[: len(order) - 1], b.shape[-1]), order=order)


def _ordered_type(
    x: TensorType, *_: TensorType, order: Sequence[int], shape: tuple[int, ...] | None = None, **__: object
) -> TensorType:
    shape = x.shape if shape is None else shape
    return x._replace(shape=shape, strides=dense_strides(shape, order))


@dataclass(frozen=True, eq=False, kw_only=True)
class Generated(Operator):
    """One that has a kernel of its own, and cannot raise.

    `types` takes the node's arguments, with its type in the place of each value.
    """

    types: Callable[..., TensorType | list[TensorType]]


#: `cond(test, *operands)` runs the first of two regions if the test holds, else the second.
COND = Operator("cond")
#: `while(*carries, *operands)` repeats its region while the first carry holds. The region gives the next
#: carries, then values to stack, one entry an iteration. If there are any, it finds their number, its `size`.
WHILE = Operator("while")
#: `scan(*carries, *stacks, *operands)` is a loop over the entries of its stacks.
SCAN = Operator("scan")
#: A region that becomes one native kernel.
FUSED = Operator("fused")

#: `write(input, value)` overwrites an input of the graph, or a view of one.
WRITE = Operator("write", lambda target, value: target.copy_(value), Effect.WRITE)
#: Ends the call unless the condition holds.
CHECK = Operator("check", _check, Effect.RAISE)
#: A `check` that a kernel makes of its operands. An exported model goes without it.
VALIDATE = Operator("validate", _check)
#: `render` turns the values into a function that prints them, which is called if the graph finishes.
PRINT = Operator("print", lambda *values, render: render(*values), Effect.PRINT)
#: `host(*operands, function, types)` calls the user's own code, which never sees made-up values.
HOST = Operator("host", lambda *values, function, types: function(*values), Effect.HOST)

STOP_GRADIENT = Operator("stop_gradient", _identity)
#: `straight_through(new, old)` gives `new`, whose gradient goes to `old`. `new` is a Parameter after a write,
#: or the integers that floats were cast to.
STRAIGHT_THROUGH = Operator("straight_through", lambda new, old: new)
#: `custom_gradient(*outputs, *inputs, *captured)` gives `outputs`; its region is their gradient.
CUSTOM_GRADIENT = Operator("custom_gradient")
#: `only_if(x, flag)` gives `x`, whose gradient is absent unless the flag holds.
ONLY_IF = Operator("only_if", lambda x, flag: x)
#: An identity that common-code elimination does not look through.
BARRIER = Operator("barrier", _identity)

TO_TENSOR = Operator("to_tensor", _to_tensor)
TO_NUMBER = Operator("to_number", lambda x: x.item())
#: The offset in memory of each element of a strided view.
POSITIONS = Operator("positions", _positions)

#: `contract(a[batch, rows, terms], b[batch, terms, column], start)` is `start` plus the sum of `a * b` over
#: the terms. `batch`, `rows` and `terms` are each any number of axes, so with views it is also a convolution.
CONTRACT = Generated("contract", _contract, types=_contract_type)
#: A tensor tiled by its operands, each from its corner and `steps` apart: a concatenation or a padding.
ASSEMBLE = Generated("assemble", _assemble, types=_ordered_type)
#: A copy with some axes reversed, or with none: then it is one that is not fused with its neighbours.
REVERSE = Generated(
    "reverse", lambda x, *, axes, order: _copy(x.flip(axes), order=order), types=_ordered_type
)

#: `number(n)` is a symbolic int or float as a 0-d tensor of 64 bits.
NUMBER = Generated(
    "number",
    lambda number, *, dtype, device: torch.full((), number, dtype=dtype, device=device),
    types=lambda number, *, dtype, device: TensorType((), dtype, (), device),
)
#: `count(n)` is the integers from zero up to a symbolic `n`.
COUNT = Generated(
    "count",
    lambda stop, *, dtype, device: torch.arange(stop, dtype=dtype, device=device),
    types=lambda stop, *, dtype, device: TensorType((stop,), dtype, (1,), device),
)


@dataclass(frozen=True, eq=False)
class Measuring(Operator):
    """One that finds the unknown sizes of its results. It is kept even if nothing but a size is used."""

    effects: Effect = Effect.RAISE


def _distinct(
    x: torch.Tensor, *, consecutive: bool, axis: int | None, inverse: bool, counts: bool, size: int
) -> list[torch.Tensor]:
    kernel = torch.unique_consecutive if consecutive else torch.unique
    found = kernel(x, return_inverse=inverse, return_counts=counts, dim=axis)
    return [each.contiguous() for each in (found if inverse or counts else [found])]


def _assume(left: float, right: float, *, relation: Callable[[float, float], bool], outcome: bool) -> None:
    if relation(left, right) != outcome:
        raise Abort("an operator treats a size that depends on the values of a tensor as a special case")


#: `nonzero(mask, size)` has a row of coordinates for each element that holds. It lies column by column.
NONZERO = Measuring("nonzero", lambda mask, *, size: mask.nonzero().t().contiguous().t())
#: `measure(x, size)` gives the 0-d int64 `x`, which is the size.
MEASURE = Measuring("measure", lambda x, *, size: x)
#: The distinct elements or slices, or one of each run; then each one's place among them, and their counts.
DISTINCT = Measuring("distinct", _distinct)
#: `resize(*xs, shapes)` gives row-major copies whose sizes have other names. So the results of a region can
#: have one type though their sizes differ between its paths.
RESIZE = Measuring("resize", lambda *xs, shapes: [x.clone(memory_format=torch.contiguous_format) for x in xs])
#: Ends the call unless a guess about unknown sizes was right.
ASSUME = Operator("assume", _assume, Effect.RAISE)

PERMUTE, RESHAPE, EXPAND = aten.permute.default, aten.reshape.default, aten.expand.default
SLICE, SELECT, UNFOLD = aten.slice.Tensor, aten.select.int, aten.unfold.default
#: The result of these lies in their operand's memory.
VIEWS = frozenset([PERMUTE, RESHAPE, EXPAND, SLICE, SELECT, UNFOLD, BARRIER])


@dataclass(frozen=True, eq=False)
class Pointwise(Operator):
    """Its operands broadcast and have one dtype, a mask aside."""

    gives_bool: bool = False


class Reduction(Operator):
    """`reduction(x, axes=...)` keeps the dtype and leaves the axes with size one."""


def _table(*names: str, gives_bool: bool = False) -> dict[str, Pointwise]:
    return {name: Pointwise(name, getattr(torch, name), gives_bool=gives_bool) for name in names}


def _reduction(name: str, kernel: Callable[..., torch.Tensor]) -> Reduction:
    return Reduction(name, lambda x, *, axes: kernel(x, axes, True).to(x.dtype))


COPY = Pointwise("copy", _copy)
#: A copy with any strides. As an operand of `assemble` it is written straight into that one's result.
PLACE = Pointwise("place", lambda x, *, strides: x.clone())
CAST = Pointwise("cast", lambda x, *, dtype: x.to(dtype, copy=True))
#: `threefry(key, starts, offsets)` is an int32 of random bits for the position `starts + offsets`.
THREEFRY = Pointwise("threefry", lambda key, starts, offsets, *, dtype: at_positions(key, starts + offsets))
POINTWISE = (
    _table("add", "sub", "mul", "div", "neg", "abs", "maximum", "minimum", "where")
    | _table("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "bitwise_right_shift")
    | _table("sqrt", "floor", "ceil", "trunc", "round")
    | _table("exp", "log", "sigmoid", "tanh", "erf", "sin", "cos")
    | _table("eq", "ne", "lt", "le", "gt", "ge", gives_bool=True)
)
REDUCTIONS = {name: _reduction(name, getattr(torch, name)) for name in ("sum", "amax", "amin")}
#: What joins two partial results of each reduction.
COMBINERS = {"sum": "add", "amax": "maximum", "amin": "minimum"}
#: Kernels load, store and cast these, and compute in float32.
HALVES = (torch.float16, torch.bfloat16)


def neutral(reduction: str, dtype: torch.dtype) -> float:
    """The term that leaves a reduction's result as it is."""
    if reduction == "sum":
        return 0
    if dtype is torch.bool:
        return reduction == "amin"
    if dtype.is_floating_point:
        return math.inf if reduction == "amin" else -math.inf
    return torch.iinfo(dtype).max if reduction == "amin" else torch.iinfo(dtype).min
