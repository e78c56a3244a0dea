"""Which pure nodes may raise, depending on the values of their operands."""

import torch

from zoospore._core.threefry import RANDOM_BITS
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Operator

#: How the names of the library operators begin that refuse an index or a label out of range.
_INDEXING = (
    "index",
    "_index_put",
    "_unsafe_index",
    "gather",
    "scatter",
    "take",
    "put",
    "embedding",
    "_embedding_bag",
    "nll_loss",
    "multi_margin_loss",
    "multilabel_margin_loss",
    "max_unpool",
    "masked_scatter",
    "searchsorted",
)
#: These refuse an integer zero.
DIVIDING = ("div", "floor_divide", "remainder", "fmod")
#: These refuse a matrix that is singular, not finite or the like.
_SOLVING = ("linalg_", "_linalg_", "cholesky", "_cholesky", "triangular_solve", "binary_cross_entropy")


def _is_whole(dtype: torch.dtype) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex)


def may_raise(node: Node) -> bool:
    """Eager mode would run it, so a graph has to even if nothing uses its result."""
    if isinstance(node.op, Operator):
        runs = () if node.op is ops.CUSTOM_GRADIENT else node.regions
        return node.op is ops.VALIDATE or any(may_raise(each) for region in runs for each in region.nodes)
    name = str(node.op.overloadpacket.__name__)
    if node.op.namespace != "aten":
        return node.op is not RANDOM_BITS
    if name in DIVIDING:
        divisor = getattr(node.args[1], "constant", node.args[1])
        return _is_whole(node.outputs[0].type.dtype) and not (isinstance(divisor, int) and divisor)
    if name.startswith(_INDEXING):
        # Inference has tried the indices that are constants.
        return "backward" not in name and any(
            value.constant is None and _is_whole(value.type.dtype) for value in node.operands
        )
    return name.startswith(_SOLVING)
