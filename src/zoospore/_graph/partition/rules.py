"""Along which dimensions an operator can work on slices, written as for `einsum`.

Dimensions with one label are split alike, and None has to stay whole. A result that lacks a split label is a
partial sum. An operator without a rule gets whole operands, which is always right.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from zoospore._distributed.annotations import ANNOTATE
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Operator, Value

Labels = Sequence[Any]
#: How ATen's losses name their reductions.
MEAN, SUM = 1, 2


class Rule(NamedTuple):
    operands: Sequence[Labels]
    results: Sequence[Labels]
    #: The position of an argument that gives the shape of the result.
    shape_at: int | None = None
    #: Whether partial results are means rather than sums.
    averages: bool = False


def shape_of(value: Value) -> tuple[int, ...]:
    return value.type.shape if value.type else ()


def _broadcast(value: Value, labels: Labels, shape: Sequence[int]) -> Labels:
    own = shape_of(value)
    first = len(shape) - len(own)
    return [labels[first + at] if size == shape[first + at] else None for at, size in enumerate(own)]


def _along(node: Node, *whole: int) -> Rule:
    """Each position is computed on its own, apart from the dimensions in `whole`."""
    shape = shape_of(node.outputs[0])
    labels = [None if dim in whole or dim - len(shape) in whole else dim for dim in range(len(shape))]
    return Rule([_broadcast(value, labels, shape) for value in node.operands], [labels] * len(node.outputs))


def _reshape(node: Node) -> Rule:
    """Of each run of dimensions that is merged or divided, the outermost may be split."""
    before, after = shape_of(node.args[0]), shape_of(node.outputs[0])

    def labels(shape: Sequence[int]) -> Labels:
        return [math.prod(shape[:dim]) if size > 1 else None for dim, size in enumerate(shape)]

    shared = set(labels(before)) & set(labels(after))
    old, new = ([label if label in shared else None for label in labels(shape)] for shape in (before, after))
    return Rule([old], [new], shape_at=1)


def _permute(node: Node) -> Rule:
    rank = len(node.args[1])
    return Rule([range(rank)], [[dim % rank for dim in node.args[1]]])


def _select(node: Node) -> Rule:
    rank = len(shape_of(node.args[0]))
    kept = [dim for dim in range(rank) if dim != node.args[1] % rank]
    return Rule([[dim if dim in kept else None for dim in range(rank)]], [kept])


def _inserting(node: Node, at: int) -> Rule:
    """The result has one more dimension than the operands."""
    labels: list[int | None] = list(range(len(shape_of(node.outputs[0]))))
    labels[at] = None
    return Rule([[label for label in labels if label is not None]] * len(node.operands), [labels])


def _by_sample(node: Node) -> Rule:
    """Only the first dimension, which all operands and results share."""

    def labels(value: Value) -> Labels:
        return [0, *[None] * (len(shape_of(value)) - 1)]

    return Rule([*map(labels, node.operands)], [*map(labels, node.outputs)])


def _gather(node: Node) -> Rule | None:
    """Also `scatter_add`. An index that is narrower than the tensor would not line up with its slices."""
    dim, shapes = node.args[1], [shape_of(value) for value in node.operands]
    others = {(*shape[:dim], *shape[dim:][1:]) for shape in shapes}
    return _along(node, dim) if len(others) == 1 and len(set(map(len, shapes))) == 1 else None


def _padding(node: Node) -> Rule:
    widths = node.args[1]
    return _along(node, *(-1 - at // 2 for at, width in enumerate(widths) if width))


def _nll_loss(node: Node) -> Rule | None:
    """The gradient, and any reduction but the mean, whose divisor is a sum over all rows."""
    is_forward = len(node.outputs) == 2
    scores, weight = node.args[not is_forward], node.args[3 - is_forward]
    if len(shape_of(scores)) != 2 or (is_forward and node.args[3] == MEAN):
        return None

    def labels(value: Value) -> Labels:
        return [None] if value is weight else ["row", None][: len(shape_of(value))]

    return Rule([*map(labels, node.operands)], [*map(labels, node.outputs)])


def _reduction(node: Node, averages: bool = False) -> Rule:
    rank = len(shape_of(node.args[0]))
    reduced = {dim % max(rank, 1) for dim in _argument(node, 1, "dim") or range(rank)}
    labels = [None if dim in reduced else dim for dim in range(rank)]
    keeps = len(shape_of(node.outputs[0])) == rank
    return Rule([range(rank)], [labels if keeps else [d for d in labels if d is not None]], averages=averages)


def _whole_reduction(node: Node) -> Rule:
    """One whose partial results cannot be added up."""
    rank, dims = len(shape_of(node.args[0])), _argument(node, 1, "dim")
    reduced = {dim % max(rank, 1) for dim in ([dims] if isinstance(dims, int) else dims or range(rank))}
    labels = [None if dim in reduced else dim for dim in range(rank)]
    kept = labels if len(shape_of(node.outputs[0])) == rank else [dim for dim in labels if dim is not None]
    return Rule([labels], [kept] * len(node.outputs))


def _argument(node: Node, at: int, name: str, default: Any = None) -> Any:
    return node.args[at] if len(node.args) > at else node.kwargs.get(name, default)


def _layer_norm(node: Node, normalized: Sequence[int]) -> Rule:
    """The forward and the backward pass: weights are whole, and their gradients are sums over the rows."""
    rank, width = len(shape_of(node.args[0])), len(normalized)
    rows = [*range(rank - width), *[None] * width]

    def labels(value: Value) -> Labels:
        return rows[rank - len(shape_of(value)) :]

    return Rule([*map(labels, node.operands)], [*map(labels, node.outputs)])


def _convolution(node: Node, transposed: bool, groups: int) -> Rule:
    """Over the batch, and over the output channels of a plain one."""
    rest, out = [None] * (len(shape_of(node.args[0])) - 2), None if transposed or groups > 1 else "o"
    image, weight, result = ["n", None, *rest], [out, None, *rest], ["n", out, *rest]
    if len(node.outputs) == 1:
        return Rule([image, weight, [out]][: len(node.operands)], [result])
    return Rule([result, image, weight], [image, weight, [out]])


def _embedding(node: Node) -> Rule:
    picks = range(len(shape_of(node.args[1])))
    return Rule([[None, "column"], picks], [[*picks, "column"]])


def _embedding_gradient(node: Node) -> Rule | None:
    picks, by_frequency = range(len(shape_of(node.args[1]))), node.args[4]
    return None if by_frequency else Rule([[*picks, "column"], picks], [[None, "column"]])


_ELEMENTWISE = (ANNOTATE, ops.BARRIER)
_POOLS = "avg_pool2d avg_pool3d _adaptive_avg_pool2d adaptive_max_pool2d max_pool2d_with_indices max_pool2d"
_RULES: dict[str, Callable[[Node], Rule | None]] = {
    **dict.fromkeys(["clone", "_to_copy", "zeros_like", "ones_like", "empty_like", "full_like"], _along),
    **{name + suffix: _by_sample for name in _POOLS.split() for suffix in ("", "_backward")},
    **dict.fromkeys(["amax", "amin", "argmax", "argmin", "var", "std", "logsumexp"], _whole_reduction),
    **dict.fromkeys(["gather", "scatter_add"], _gather),
    **dict.fromkeys(["nll_loss_forward", "nll_loss_backward"], _nll_loss),
    "constant_pad_nd": _padding,
    "cumsum": lambda node: _along(node, node.args[1]),
    "flip": lambda node: _along(node, *node.args[1]),
    "stack": lambda node: _inserting(node, _argument(node, 1, "dim", 0)),
    "select_backward": lambda node: _inserting(node, node.args[2])._replace(shape_at=1),
    "slice_backward": lambda node: _along(node, node.args[2])._replace(shape_at=1),
    "mm": lambda node: Rule(["mk", "kn"], ["mn"]),
    "bmm": lambda node: Rule(["bmk", "bkn"], ["bmn"]),
    "permute": _permute,
    "reshape": _reshape,
    "expand": lambda node: _along(node)._replace(shape_at=1),
    "slice": lambda node: _along(node, _argument(node, 1, "dim", 0)),
    "cat": lambda node: _along(node, _argument(node, 1, "dim", 0)),
    "select": _select,
    "sum": _reduction,
    "mean": lambda node: _reduction(node, averages=True),
    "_softmax": lambda node: _along(node, node.args[1]),
    "_log_softmax": lambda node: _along(node, node.args[1]),
    "_softmax_backward_data": lambda node: _along(node, node.args[2]),
    "_log_softmax_backward_data": lambda node: _along(node, node.args[2]),
    "native_layer_norm": lambda node: _layer_norm(node, node.args[1]),
    "native_layer_norm_backward": lambda node: _layer_norm(node, node.args[2]),
    "convolution": lambda node: _convolution(node, node.args[6], node.args[8]),
    "convolution_backward": lambda node: _convolution(node, node.args[7], node.args[9]),
    "embedding": _embedding,
    "embedding_dense_backward": _embedding_gradient,
}


def rule_of(node: Node) -> Rule | None:
    kinds = [value.type for value in (*node.operands, *node.outputs) if value.type]
    if not node.operands or not all(not (k.is_number or k.symbol) and k.numel for k in kinds):
        return None
    if isinstance(node.op, ops.Pointwise) or node.op in _ELEMENTWISE:
        return None if node.op is ops.PLACE else _along(node)
    if isinstance(node.op, Operator) or node.op.namespace != "aten":
        return None
    if torch.Tag.pointwise in node.op.tags:
        return _along(node)
    make = _RULES.get(node.op.overloadpacket.__name__)
    return None if make is None else make(node)


def unsplit(node: Node) -> Rule:
    def labels(value: Value) -> Labels:
        return [None] * len(shape_of(value))

    return Rule([*map(labels, node.operands)], [*map(labels, node.outputs)])
