"""RMS normalisation and its gradient."""

from collections.abc import Sequence

import torch

from zoospore._core.composites.normalization import RMS_NORM, RMS_NORM_BACKWARD
from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.expression import Expr
from zoospore._graph.rules.shapes import preserved, row_major
from zoospore._graph.rules.sharding import Sharding, labelled


def _types(x: TensorType, gamma: TensorType, *, epsilon: float) -> list[TensorType]:
    rows = [*x.shape[: -len(gamma.shape)], *[1] * len(gamma.shape)]
    return [preserved(x), row_major(x, rows, torch.promote_types(x.dtype, torch.float32))]


def _rms_norm(out: TensorType, x: Expr, gamma: Expr, *, epsilon: float) -> list[Expr]:
    inverse = 1 / ((x * x).mean(x.axes(range(-len(gamma.shape), 0))) + epsilon).apply("sqrt")
    return [x * inverse * gamma, inverse]


def _backward_types(g: TensorType, x: TensorType, gamma: TensorType, _: TensorType) -> list[TensorType]:
    return [row_major(x), row_major(gamma)]


def _backward(out: TensorType, g: Expr, x: Expr, gamma: Expr, inverse: Expr) -> list[Expr]:
    """Each of the two kernels widens and normalises `x` for itself, so that neither is stored."""
    outer, inner = range(len(x.shape) - len(gamma.shape)), x.axes(range(-len(gamma.shape), 0))
    weighted, normal = g.to(inverse.dtype) * gamma, x.anew().to(inverse.dtype) * inverse
    of_x = (weighted - normal * (weighted * normal).mean(inner)) * inverse
    terms = g.anew().to(inverse.dtype) * (x.anew().to(inverse.dtype) * inverse)
    return [of_x, terms.reduce("sum", outer).reshape(gamma.shape)]


def _by_row(node: Node, normalised: Sequence[int]) -> Sharding:
    """All but the normalised axes, of which `gamma` has none."""
    outer = len(node.args[0].type.shape) - len(normalised)
    whole = [None] * len(normalised)
    return labelled(node, lambda value: [*range(outer), *whole][-len(value.type.shape) :])


define(
    RMS_NORM.operator,
    Record(
        types=_types,
        decompose=_rms_norm,
        takes_any_layout=True,
        shard=lambda node: _by_row(node, node.args[1].type.shape),
    ),
)
define(
    RMS_NORM_BACKWARD.operator,
    Record(
        types=_backward_types,
        decompose=_backward,
        reads_halves=True,
        takes_any_layout=True,
        shard=lambda node: _by_row(node, node.args[2].type.shape),
    ),
)
