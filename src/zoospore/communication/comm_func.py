"""Exchanges that return their results. `src`, `dst` and `peer` are ranks of the world."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap, wrap
from zoospore._distributed import groups
from zoospore._distributed.groups import WORLD
from zoospore._eager.operators.comm import collectives, messages
from zoospore._eager.operators.comm.collectives import ReduceOp
from zoospore._eager.operators.comm.messages import CommHandle, launched
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._spellings.in_place_collectives import all_to_all_v_c

__opaque__ = True

# fmt: off
__all__ = [
    "CommHandle", "P2POp", "ReduceOp", "all_gather_into_tensor", "all_reduce",
    "all_to_all_single_with_output_shape", "all_to_all_v_c", "all_to_all_with_output_shape", "barrier",
    "batch_isend_irecv", "broadcast", "gather_into_tensor", "irecv", "isend", "recv", "reduce",
    "reduce_scatter_tensor", "scatter_tensor", "send",
]
# fmt: on

Result = tuple[Tensor, CommHandle | None]


def all_reduce(tensor: Tensor, op: str = "sum", group: str = WORLD, async_op: bool = False) -> Result:
    """The reduction of all ranks' tensors."""
    return launched(async_op, partial(collectives.all_reduce, tensor, op, group))


def all_gather_into_tensor(tensor: Tensor, group: str = WORLD, async_op: bool = False) -> Result:
    """All ranks' tensors, joined along the first axis."""
    return launched(async_op, partial(collectives.all_gather, tensor, group))


def reduce_scatter_tensor(
    tensor: Tensor, op: str = "sum", group: str = WORLD, async_op: bool = False
) -> Result:
    """This rank's shard of the rows of the reduction."""
    return launched(async_op, partial(collectives.reduce_scatter, tensor, op, group))


def reduce(tensor: Tensor, dst: int, op: str = "sum", group: str = WORLD) -> Tensor:
    """The reduction on `dst`; a single zero on the other ranks."""
    return collectives.reduce(tensor, groups.position("reduce", group, dst), op, group)


def broadcast(tensor: Tensor, src: int = 0, group: str = WORLD) -> Tensor:
    """The tensor of `src`."""
    return collectives.broadcast(tensor, groups.position("broadcast", group, src), group)


def gather_into_tensor(tensor: Tensor, dst: int = 0, group: str = WORLD) -> Tensor:
    """On `dst` all tensors, joined along the first axis; a single zero on the other ranks."""
    return collectives.gather(tensor, groups.position("gather_into_tensor", group, dst), group)


def scatter_tensor(tensor: Tensor, src: int = 0, group: str = WORLD) -> Tensor:
    """This rank's shard of the rows of the tensor of `src`."""
    return collectives.scatter(tensor, groups.position("scatter_tensor", group, src), group)


def barrier(group: str = WORLD) -> None:
    """Returns when every rank has called it."""
    collectives.barrier(group)


def _shape(described: Any) -> tuple[int, ...]:
    return (
        described.shape
        if isinstance(described, Tensor)
        else checks.integers("all_to_all", "shape", described, 0)
    )


def all_to_all_with_output_shape(
    output_shape_list: Sequence[Any],
    input_tensor_list: Sequence[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> tuple[tuple[Tensor, ...], CommHandle | None]:
    """Sends a tensor to each rank, and receives one from each. A Tensor may stand for its shape."""
    shapes = list(map(_shape, output_shape_list))
    results, handle = launched(
        async_op, partial(collectives.all_to_all_list, input_tensor_list, shapes, group)
    )
    return tuple(results), handle


def all_to_all_single_with_output_shape(
    output_shape: Any,
    tensor: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Result:
    """Splits the rows among the ranks, and joins those that come from them."""
    rows = (*_shape(output_shape), 0)[0]
    sizes = input_split_sizes, output_split_sizes, rows
    return launched(async_op, partial(collectives.all_to_all_rows, tensor, *sizes, group))


def send(tensor: Tensor, dst: int = 0, group: str = WORLD, tag: int = 0) -> None:
    """Sends a tensor."""
    messages.deliver(tensor, dst, True, tag, group)


def recv(tensor: Tensor, src: int = 0, group: str = WORLD, tag: int = 0) -> Tensor:
    """Receives a tensor of the shape and dtype of `tensor`."""
    return messages.deliver(tensor, src, False, tag, group)


def isend(tensor: Tensor, dst: int = 0, group: str = WORLD, tag: int = 0) -> CommHandle:
    """Starts to send a tensor."""
    return messages.start(tensor, dst, True, tag, group)


def irecv(tensor: Tensor, src: int = 0, group: str = WORLD, tag: int = 0) -> tuple[Tensor, CommHandle]:
    """A tensor like `tensor`, which holds the message once the handle has been waited for."""
    result = wrap(unwrap("irecv", tensor).new_zeros(tensor.shape))
    return result, messages.start(result, src, False, tag, group)


class P2POp:
    """One "isend" or "irecv" of a batch. For the second, `tensor` may be a shape, with `recv_dtype`."""

    def __init__(
        self,
        op: Any,
        tensor: Any,
        peer: int,
        group: str | None = None,
        tag: int = 0,
        *,
        recv_dtype: Type | None = None,
    ) -> None:
        name = checks.one_of("P2POp", "op", getattr(op, "__name__", op), ("isend", "irecv"))
        if not isinstance(tensor, Tensor) and (name == "isend" or recv_dtype is None):
            raise TypeError(
                "For 'P2POp', 'tensor' must be a Tensor, or for 'irecv' a shape with 'recv_dtype'."
            )
        self.op, self.tensor, self.peer, self.group, self.tag = name, tensor, peer, group, tag
        self.recv_dtype = recv_dtype


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> tuple[Tensor, ...]:
    """Runs all at once. Gives the tensor for each "irecv", and a 0-d zero for each "isend"."""
    tensors = [
        op.tensor if isinstance(op.tensor, Tensor) else messages.blank(op.tensor, op.recv_dtype)
        for op in p2p_op_list
    ]
    return messages.transfer_batch(tensors, p2p_op_list)
