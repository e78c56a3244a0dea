"""The Primitives behind `mint.distributed` and `comm_func`. Each gives its result and a handle to wait for.

`src`, `dst` and `remotes_ranks` are positions in the group. `rank_size` and `rank_id` follow from the group.
"""

from collections.abc import Sequence
from functools import partial

from zoospore import mint
from zoospore._compat.internal.forms import primitive
from zoospore._core.dtypes import Type
from zoospore._distributed.membership import get_world_rank_from_group_rank as in_world
from zoospore._eager.operators.comm import collectives
from zoospore._eager.operators.comm.messages import CommHandle, launched
from zoospore._eager.operators.nn.normalization import add_rms_norm
from zoospore._eager.tensor.tensor import Tensor
from zoospore.communication import comm_func
from zoospore.ops._spellings import in_place_collectives as in_place

# fmt: off
__all__ = [
    "DistCommAllGather", "DistCommAllGatherIntoTensor", "DistCommAllReduce", "DistCommAllToAllV",
    "DistCommAllToAllVSingle", "DistCommBarrier", "DistCommBatchIsendIrecv", "DistCommBroadcast",
    "DistCommGather", "DistCommGatherIntoTensor", "DistCommIrecv", "DistCommIsend", "DistCommReduce",
    "DistCommReduceScatter", "DistCommReduceScatterTensor", "DistCommScatter", "DistCommScatterTensor",
    "InnerCommAllGather", "InnerCommAllReduce", "InnerCommAllToAllV", "InnerCommIrecv", "InnerCommIsend",
    "InnerCommReduceScatter", "MatmulAllReduceAddRmsNorm",
]
# fmt: on

_Started = tuple[object, CommHandle | None]
_Counts = Sequence[int]


@primitive
def DistCommAllGather(tensor_list: list[Tensor], input: Tensor, rank_size: int, group: str) -> _Started:
    return tensor_list, in_place.all_gather(tensor_list, input, group, True)


@primitive
def DistCommAllGatherIntoTensor(other: Tensor, input: Tensor, rank_size: int, group: str) -> _Started:
    return other, in_place.all_gather_into_tensor(other, input, group, True)


@primitive
def DistCommAllReduce(input: Tensor, op_type: str, group: str) -> _Started:
    return input, in_place.all_reduce(input, op_type, group, True)


@primitive
def DistCommAllToAllV(
    other: list[Tensor],
    input: Tensor,
    group: str,
    send_numel_list: _Counts,
    recv_numel_list: _Counts,
    rank_size: int,
) -> _Started:
    pieces = mint.split(mint.flatten(input), list(send_numel_list))
    return other, in_place.all_to_all(other, list(pieces), group, True)


@primitive
def DistCommAllToAllVSingle(
    other: Tensor,
    input: Tensor,
    group: str,
    send_numel_list: _Counts,
    recv_numel_list: _Counts,
    rank_size: int,
    split_sizes_empty: bool,
) -> _Started:
    exchange = partial(collectives.all_to_all_blocks, input, send_numel_list, recv_numel_list, 1, group)
    return other, in_place._into("DistCommAllToAllVSingle", other, True, exchange)


@primitive
def DistCommBarrier(group: str) -> _Started:
    return None, in_place.barrier(group, True)


@primitive
def DistCommBatchIsendIrecv(
    input: Sequence[Tensor], group: str, op_types: Sequence[int], remotes_ranks: Sequence[int]
) -> _Started:
    """A type is 0 to send and 1 to receive."""
    batch = [
        in_place.P2POp(("isend", "irecv")[kind], tensor, in_world(group, peer), group)
        for tensor, kind, peer in zip(input, op_types, remotes_ranks, strict=True)
    ]
    return input, in_place.batch_isend_irecv(batch)[0]


@primitive
def DistCommBroadcast(input: Tensor, src: int, rank_id: int, group: str) -> _Started:
    return input, in_place.broadcast(input, in_world(group, src), group, True)


@primitive
def DistCommGather(
    input: Tensor, gather_list: list[Tensor], rank_size: int, dst: int, rank_id: int, group: str
) -> _Started:
    return input, in_place.gather(input, gather_list, in_world(group, dst), group, True)


@primitive
def DistCommGatherIntoTensor(
    other: Tensor, input: Tensor, rank_size: int, dst: int, rank_id: int, group: str
) -> _Started:
    return other, in_place.gather_into_tensor(other, input, in_world(group, dst), group, True)


@primitive
def DistCommIrecv(input: Tensor, tag: int, src: int, group: str) -> _Started:
    return input, in_place.irecv(input, in_world(group, src), group, tag)


@primitive
def DistCommIsend(input: Tensor, dst: int, group: str, tag: int) -> _Started:
    return input, in_place.isend(input, in_world(group, dst), group, tag)


@primitive
def DistCommReduce(input: Tensor, op_type: str, dst: int, group: str) -> _Started:
    """Here alone, `dst` is a rank of the world."""
    return input, in_place.reduce(input, dst, op_type, group, True)


@primitive
def DistCommReduceScatter(
    other: Tensor, input_list: list[Tensor], rank_size: int, op_type: str, group: str
) -> _Started:
    return other, in_place.reduce_scatter(other, input_list, op_type, group, True)


@primitive
def DistCommReduceScatterTensor(
    other: Tensor, input: Tensor, rank_size: int, op_type: str, group: str
) -> _Started:
    return other, in_place.reduce_scatter_tensor(other, input, op_type, group, True)


@primitive
def DistCommScatter(
    other: Tensor, scatter_list: list[Tensor], rank_size: int, src: int, rank_id: int, group: str
) -> _Started:
    return other, in_place.scatter(other, scatter_list, in_world(group, src), group, True)


@primitive
def DistCommScatterTensor(
    other: Tensor, input: Tensor, rank_size: int, src: int, rank_id: int, group: str
) -> _Started:
    return other, in_place.scatter_tensor(other, input, in_world(group, src), group, True)


@primitive
def InnerCommAllGather(input: Tensor, rank_size: int, group: str) -> _Started:
    return comm_func.all_gather_into_tensor(input, group, True)


@primitive
def InnerCommAllReduce(input: Tensor, op_type: str, group: str) -> _Started:
    return comm_func.all_reduce(input, op_type, group, True)


@primitive
def InnerCommAllToAllV(
    input: Tensor,
    group: str,
    send_numel_list: _Counts,
    recv_numel_list: _Counts,
    rank_size: int,
    split_sizes_empty: bool,
) -> _Started:
    exchange = partial(collectives.all_to_all_blocks, input, send_numel_list, recv_numel_list, 1, group)
    return launched(True, exchange)


@primitive
def InnerCommIrecv(tag: int, src: int, shape: Sequence[int], group: str, dtype: Type) -> _Started:
    return comm_func.irecv(mint.zeros(shape, dtype=dtype), in_world(group, src), group, tag)


@primitive
def InnerCommIsend(input: Tensor, dst: int, group: str, tag: int) -> _Started:
    return input, in_place.isend(input, in_world(group, dst), group, tag)


@primitive
def InnerCommReduceScatter(input: Tensor, rank_size: int, op_type: str, group: str) -> _Started:
    return comm_func.reduce_scatter_tensor(input, op_type, group, True)


@primitive
def MatmulAllReduceAddRmsNorm(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    residual: Tensor,
    gamma: Tensor,
    epsilon: float,
    group: str,
    reduce_op: str = "sum",
    comm_turn: int = 0,
    stream_mode: int = 1,
) -> tuple[Tensor, Tensor]:
    """The ranks' `x1 @ x2 + bias` reduced and added to `residual`, and its norm. It gives no handle."""
    product = mint.matmul(x1, x2)
    reduced = collectives.all_reduce(product if bias is None else product + bias, reduce_op, group)
    normalised, _, total = add_rms_norm(mint.reshape(reduced, residual.shape), residual, gamma, epsilon)
    return total, normalised
