"""New tensors: fills, ranges and triangles."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypedDict, Unpack

import torch

from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.ir.records import Record, TypeRule, define
from zoospore._graph.rules.shapes import Ints, preserved, require, row_major
from zoospore._graph.rules.sharding import Sharding, along
from zoospore._graph.rules.writer import Operand, Term, Writer
from zoospore._graph.sizes import expressions
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import hint

#: From an operator's positional arguments to the number that it fills with.
Fill = Callable[[Sequence[float]], float]


class _Options(TypedDict, total=False):
    dtype: torch.dtype | None
    device: torch.device | None
    layout: torch.layout | None
    pin_memory: bool | None


def _new(
    shape: Ints,
    number: float,
    dtype: torch.dtype | None = None,
    device: torch.device | str | None = None,
    **options: object,
) -> TensorType:
    """A sample of two elements shows the dtype and the device, or that the number does not fit."""
    require(*(size >= 0 for size in shape), options.get("memory_format") in (None, torch.contiguous_format))
    require(options.get("layout") in (None, torch.strided))
    return TensorType.of(torch.full([2], hint(number), dtype=dtype, device=device)).contiguous(shape)


def _beside(
    x: TensorType,
    shape: Ints,
    number: float,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    **options: object,
) -> TensorType:
    return _new(shape, number, dtype or x.dtype, device or x.device, **options)


def _like(
    x: TensorType,
    number: float,
    memory_format: torch.memory_format | None = None,
    **options: Unpack[_Options],
) -> TensorType:
    if memory_format in (None, torch.preserve_format):
        return _beside(x, x.shape, number, **options)._replace(strides=preserved(x).strides)
    return _beside(x, x.shape, number, memory_format=memory_format, **options)


def _filler(fill: Fill, types: TypeRule | None, shard: Callable[[Node], Sharding] | None = None) -> Record:
    def export(w: Writer, out: TensorType, *args: float) -> Term:
        term = w.term(fill(args), out.dtype)
        return w.expand(term, out.shape) if out.shape else term

    return Record(types=types, fill=fill, shard=shard, export=export)


def _define_fills(name: str, number: float) -> None:
    def fill(args: Sequence[float]) -> float:
        return number

    define(name, _filler(fill, partial(_new, number=float(number))))
    define(f"new_{name}", _filler(fill, partial(_beside, number=number)))
    define(f"{name}_like", _filler(fill, partial(_like, number=number), along))


def _last(args: Sequence[float]) -> float:
    return args[-1]


def _strided(shape: Ints, strides: Ints, **options: Unpack[_Options]) -> TensorType:
    return _new(shape, 0.0, **options)._replace(strides=tuple(strides))


def _strided_beside(x: TensorType, shape: Ints, strides: Ints, **options: Unpack[_Options]) -> TensorType:
    return _beside(x, shape, 0, **options)._replace(strides=tuple(strides))


_define_fills("zeros", 0)
_define_fills("empty", 0)
_define_fills("ones", 1)
define("full", _filler(_last, _new))
define("new_full", _filler(_last, _beside))
define("full_like", _filler(_last, _like, along))
define(
    "scalar_tensor",
    _filler(_last, lambda number, dtype=None, **options: _new([], number, dtype or torch.float32, **options)),
)
define("empty_strided", _filler(lambda args: 0, _strided))
define("new_empty_strided", _filler(lambda args: 0, _strided_beside))


def _arange_type(*bounds: int, **options: Unpack[_Options]) -> TensorType:
    require(all(type(bound) in (int, expressions.Size) for bound in bounds))
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    require(step, options.get("dtype") is not torch.bool)
    require((count := -((start - stop) // step)) > 0)
    return _new([count], 0, **options)


def _positions(w: Writer, count: int) -> Term:
    return w.constant(torch.arange(count)) if type(count) is int else w.count(count)


def _export_arange(w: Writer, out: TensorType, *bounds: float) -> Term:
    if not is_symbolic(bounds):
        return w.constant(torch.arange(*bounds, dtype=out.dtype))
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    positions = _positions(w, out.shape[0])
    if (start, step) != (0, 1):
        positions = positions.to(torch.float64 if out.dtype.is_floating_point else torch.int64) * step + start
    return positions.to(out.dtype)


def _export_eye(w: Writer, out: TensorType, *_: object) -> Term:
    rows, columns = (_positions(w, size) for size in out.shape)
    return w.unsqueeze(rows, 1).apply("eq", columns).to(out.dtype)


define("arange", Record(types=_arange_type, export=_export_arange))
define(
    "eye",
    Record(types=lambda *sizes, **options: _new([sizes[0], sizes[-1]], 0.0, **options), export=_export_eye),
)


def _triangle_type(x: TensorType, diagonal: int = 0) -> TensorType:
    require(len(x.shape) >= 2)
    return row_major(x)


def _export_triangle(side: str, w: Writer, out: TensorType, x: Term, diagonal: Operand = 0) -> Term:
    rows, columns = (_positions(w, size) for size in x.shape[-2:])
    return w.where((columns - w.unsqueeze(rows, 1)).apply(side, diagonal), x, 0, x.dtype)


define("tril", Record(types=_triangle_type, export=partial(_export_triangle, "le")))
define("triu", Record(types=_triangle_type, export=partial(_export_triangle, "ge")))
