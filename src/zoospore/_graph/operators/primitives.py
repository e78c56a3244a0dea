"""The IR's own operators, and the annotations that sharding reads."""

from functools import partial

import torch

from zoospore._core.checks import UNLESS
from zoospore._distributed.annotations import ANNOTATE, CARRY, EACH, LAST, PICK, TOTAL
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, TensorType, dense_strides, number_type
from zoospore._graph.ir.records import Record, always, define
from zoospore._graph.operators.reductions import export_reduce
from zoospore._graph.rules.shapes import Ints, preserved
from zoospore._graph.rules.sharding import Sharding, along, shape_of
from zoospore._graph.rules.writer import Term, Writer


def _first(x: TensorType, *_: object) -> TensorType:
    return x


def _number_type(x: TensorType) -> TensorType:
    return number_type(bool if x.dtype is torch.bool else float if x.dtype.is_floating_point else int)


def _positions_type(*, shape: Ints, device: str, **_: object) -> TensorType:
    return TensorType(tuple(shape), torch.int64, dense_strides(shape), device)


def _export_identity(w: Writer, out: TensorType, x: Term, *_: object) -> Term:
    return x


def _sum_sharding(node: Node) -> Sharding:
    axes = range(len(shape_of(node.args[0])))
    return Sharding([axes], [[None if axis in node.kwargs["axes"] else axis for axis in axes]])


define(ops.VALIDATE, Record(types=lambda condition, *, reason: [], may_raise=always))
define(ops.HOST, Record(types=lambda *_, function, types: list(types)))
define(ops.STOP_GRADIENT, Record(types=_first, export=_export_identity))
define(ops.STRAIGHT_THROUGH, Record(types=_first, export=_export_identity))
define(ops.ONLY_IF, Record(types=_first))
define(ops.BARRIER, Record(types=_first, shard=along, export=_export_identity))
define(ops.TO_TENSOR, Record(types=lambda number, *, kind, device: number._replace(device=device)))
define(ops.TO_NUMBER, Record(types=_number_type))
define(ops.POSITIONS, Record(types=_positions_type, for_export=ops.POSITIONS.run))
define(ops.NUMBER, Record(export=lambda w, out, number: w.term(number, out.dtype)))
define(ops.COUNT, Record(export=lambda w, out, stop: w.count(stop).to(out.dtype)))
define(ops.COPY, Record(export=_export_identity))
define(ops.PLACE, Record(shard=lambda node: None))
for _name, _how in (("sum", "Sum"), ("amax", "Max"), ("amin", "Min")):
    _export = partial(export_reduce, _how, keepdim=True)
    define(ops.REDUCTIONS[_name], Record(shard=_sum_sharding if _name == "sum" else None, export=_export))
define(UNLESS, Record(types=lambda x, *_: preserved(x), may_raise=always, export=_export_identity))
for _annotation in (ANNOTATE, EACH, TOTAL, CARRY, LAST):
    define(_annotation, Record(types=lambda x, *_: preserved(x), shard=along, takes_any_layout=True))
define(PICK, Record(types=lambda x, count: x.contiguous((x.shape[0] // count, *x.shape[1:]))))
