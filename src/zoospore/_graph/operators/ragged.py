"""Operators over groups of rows, whose lengths they read when they run."""

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import Record, always, define
from zoospore._graph.rules.shapes import row_major


def _product_type(x: TensorType, weights: TensorType, ends: TensorType) -> TensorType:
    return row_major(x, (x.shape[0], weights.shape[2]))


def _outer_type(x: TensorType, y: TensorType, ends: TensorType) -> TensorType:
    return row_major(x, (ends.shape[0], x.shape[1], y.shape[1]))


def _attention_type(q: TensorType, k: TensorType, v: TensorType, *_: object) -> TensorType:
    return row_major(q, (q.shape[2], q.shape[1], v.shape[3]))


define("zoospore::grouped_mm", Record(types=_product_type, may_raise=always, takes_any_layout=True))
define("zoospore::grouped_outer", Record(types=_outer_type, may_raise=always, takes_any_layout=True))
define("zoospore::packed_attention", Record(types=_attention_type, may_raise=always, takes_any_layout=True))
