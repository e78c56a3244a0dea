"""Which runs of a program's nodes can be recorded, and how much memory each needs."""

import itertools
from collections.abc import Iterator, Sequence

import torch

from zoospore._core.bounds import INDEX_DTYPES
from zoospore._graph.backends.cuda import capture
from zoospore._graph.backends.cuda.attention.library import BACKWARD, FORWARD
from zoospore._graph.backends.cuda.attention.lowering import GENERATORS
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Operator, Value, values_in
from zoospore._graph.passes.indexing import PUT, TAKE, WRITE_AT
from zoospore._graph.schedule.memory import Plan
from zoospore._graph.sizes.expressions import hint

#: A replay costs about as much as this many launches.
_LEAST_LAUNCHES = 3
#: Library operators that never wait for the GPU, which a recording does not allow; element-wise ones aside.
_NEVER_WAITS = """
    mm addmm bmm baddbmm mv dot convolution convolution_backward cat stack flip roll repeat tril triu arange
    constant_pad_nd slice_backward select_backward slice_scatter select_scatter index_select gather embedding
    embedding_dense_backward sum mean amax amin max min argmax argmin cumsum linalg_vector_norm _to_copy
    zeros zeros_like new_zeros ones ones_like full full_like _softmax _softmax_backward_data _log_softmax
    _log_softmax_backward_data max_pool2d_with_indices max_pool2d_with_indices_backward avg_pool2d
    avg_pool2d_backward _adaptive_avg_pool2d _adaptive_avg_pool2d_backward upsample_nearest2d
    upsample_nearest2d_backward upsample_bilinear2d upsample_bilinear2d_backward native_group_norm
    native_group_norm_backward native_layer_norm native_layer_norm_backward native_batch_norm
    native_batch_norm_backward _native_batch_norm_legit_functional nll_loss_forward nll_loss_backward
    mse_loss mse_loss_backward nll_loss2d_forward nll_loss2d_backward all any random_bits
    attention attention_backward rms_norm rms_norm_backward rotary
"""
#: These wait only in their deterministic forms.
_SCATTERS = ("scatter", "scatter_add", "index_add", "index_copy")
_OUR_KERNELS = (
    ops.FUSED,
    ops.WRITE,
    WRITE_AT,
    TAKE,
    PUT,
    ops.NUMBER,
    ops.COUNT,
    *GENERATORS,
    FORWARD,
    BACKWARD,
)


def _can_replay(node: Node) -> bool:
    kinds = [value.type for value in (*node.operands, *node.outputs) if value.type]
    if len({kind.device for kind in kinds}) != 1 or not capture.has_graphs(kinds[0].device):
        return False
    if node.op is ops.SCAN:
        return all(each.op in ops.VIEWS or _can_replay(each) for each in node.regions[0].nodes)
    if isinstance(node.op, Operator):
        return node.op in _OUR_KERNELS or isinstance(node.op, ops.Pointwise | ops.Reduction)
    name = node.op.overloadpacket.__name__
    if name == "index":
        # The picks of a mask are counted on the host.
        return all(index.type.dtype in INDEX_DTYPES for index in values_in(node.args[1:]))
    if name in _SCATTERS:
        return not torch.are_deterministic_algorithms_enabled()
    # With a tensor as its value, `masked_fill` reads that on the host.
    return name in _NEVER_WAITS.split() or (torch.Tag.pointwise in node.op.tags and name != "masked_fill")


def segments(nodes: Sequence[Node], wanted: bool) -> Iterator[tuple[Sequence[Node], bool]]:
    """The nodes in runs, each with whether it is to be replayed."""
    others = list[Node]()
    for fits, group in itertools.groupby(nodes, lambda n: wanted and (n.op in ops.VIEWS or _can_replay(n))):
        run = list(group)
        launches = sum(_LEAST_LAUNCHES if n.op is ops.SCAN else n.op not in ops.VIEWS for n in run)
        if fits and launches >= _LEAST_LAUNCHES:
            yield from ((others, False), (run, True))
            others = []
        else:
            others += run
    yield others, False


def peak_bytes(nodes: Sequence[Node], plan: Plan) -> int:
    """The most that the nodes' results take at one time. Symbolic sizes choose that time by their hints."""
    live: dict[Value, int] = {}
    now, most, at_peak = 0, 0, list[Value]()
    for node in nodes:
        for value in () if node.op in ops.VIEWS else node.outputs:
            live[value] = hint(value.type.span) if value.type else 0
            now += live[value]
        if now > most:
            most, at_peak = now, [*live]
        now -= sum(live.pop(value, 0) for value in plan.released.get(node, ()))
    return sum(value.type.span for value in at_peak if value.type)
