"""Exchanges in the style of `torch.distributed`, which write their results into an argument.

`src`, `dst` and `peer` are ranks of the world.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._core import checks, staging
from zoospore._core.holder import unwrap, wrap
from zoospore._distributed import groups, transport
from zoospore._eager.operators.comm import collectives, messages
from zoospore._eager.operators.comm.messages import CommHandle, launched
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor

Handle = CommHandle | None
_NOWHERE = object()


def _fill(operator: str, output: Tensor, result: Tensor) -> None:
    target = unwrap(operator, output, "output")
    checks.same_dtype(operator, target, result._data)
    if target.numel() != result.size:
        raise ValueError(f"For '{operator}', the output has shape {output.shape}, the result {result.shape}.")
    transport.on_arrival(lambda: writes.copy_(output, wrap(result._data.reshape(target.shape))))


@staging.opaque
def _into(operator: str, outputs: Any, async_op: bool, exchange: Callable[..., Any], *args: Any) -> Handle:
    """Writes what `exchange(*args)` gives into a tensor, or in pieces into a list of them, or nowhere."""

    def run() -> None:
        results = exchange(*args)
        if outputs is _NOWHERE:
            return
        if not isinstance(outputs, list | tuple):
            _fill(operator, outputs, results)
            return
        if isinstance(results, Tensor):
            sizes = [output.size for output in outputs]
            results = map(wrap, results._data.reshape(-1).split(sizes))
        for output, result in zip(outputs, results, strict=True):
            _fill(operator, output, result)

    return launched(async_op, run)[1]


def _one_for_each(operator: str, tensors: Any, group: str | None) -> list[int]:
    """The sizes of a list that has a tensor for each rank."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"For '{operator}', expected a list of Tensors, but got {type(tensors).__name__}.")
    if len(tensors) != (size := groups.connected(operator, group).size):
        raise ValueError(f"For '{operator}', expected {size} tensors, but got {len(tensors)}.")
    return [unwrap(operator, tensor).numel() for tensor in tensors]


def _flat(operator: str, *tensors: Tensor) -> Tensor:
    return wrap(torch.cat([unwrap(operator, tensor).reshape(-1) for tensor in tensors]))


def _is_me(world_rank: int) -> bool:
    return groups.place().rank == world_rank


def all_reduce(tensor: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False) -> Handle:
    """Overwrites `tensor` with the reduction of all ranks' tensors."""
    return _into("all_reduce", tensor, async_op, collectives.all_reduce, tensor, op, group)


def reduce(
    tensor: Tensor, dst: int, op: str = "sum", group: str | None = None, async_op: bool = False
) -> Handle:
    """Overwrites the tensor of `dst` with the reduction."""
    root, output = groups.position("reduce", group, dst), tensor if _is_me(dst) else _NOWHERE
    return _into("reduce", output, async_op, collectives.reduce, tensor, root, op, group)


def broadcast(tensor: Tensor, src: int, group: str | None = None, async_op: bool = False) -> Handle:
    """Overwrites `tensor` with that of `src`."""
    return _into(
        "broadcast",
        tensor,
        async_op,
        collectives.broadcast,
        tensor,
        groups.position("broadcast", group, src),
        group,
    )


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: str | None = None, async_op: bool = False
) -> Handle:
    """Fills `tensor_list[i]` with the tensor of rank i. Their sizes may differ."""
    sizes = _one_for_each("all_gather", tensor_list, group)
    flat = _flat("all_gather", tensor)
    return _into("all_gather", tensor_list, async_op, collectives.all_gather_uneven, flat, sizes, group)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: str | None = None, async_op: bool = False
) -> Handle:
    """Fills the output with all ranks' tensors, one after the other."""
    return _into(
        "all_gather_into_tensor", output_tensor, async_op, collectives.all_gather, input_tensor, group
    )


def all_gather_into_tensor_uneven(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """`all_gather_into_tensor` where rank i has `output_split_sizes[i]` rows."""
    if output_split_sizes is None:
        return all_gather_into_tensor(output, input, group, async_op)
    return _into(
        "all_gather_into_tensor_uneven",
        output,
        async_op,
        collectives.all_gather_uneven,
        input,
        output_split_sizes,
        group,
    )


def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor],
    dst: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """On `dst`, fills `gather_list[i]` with the tensor of rank i."""
    root, flat = groups.position("gather", group, dst), _flat("gather", tensor)
    if _is_me(dst) and set(_one_for_each("gather", gather_list, group)) != {flat.size}:
        raise ValueError(f"For 'gather', every tensor of the list must have shape {tensor.shape}.")
    outputs = gather_list if _is_me(dst) else _NOWHERE
    return _into("gather", outputs, async_op, collectives.gather, flat, root, group)


def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor],
    src: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Fills the tensor of rank i with `scatter_list[i]` of `src`."""
    root = groups.position("scatter", group, src)
    parts = scatter_list if _is_me(src) else [tensor] * groups.find("scatter", group).size
    if set(_one_for_each("scatter", parts, group)) != {unwrap("scatter", tensor).numel()}:
        raise ValueError(f"For 'scatter', every tensor of the list must have shape {tensor.shape}.")
    return _into("scatter", tensor, async_op, collectives.scatter, _flat("scatter", *parts), root, group)


def gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    dst: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """On `dst`, fills the output with all ranks' tensors, one after the other."""
    name, output = "gather_into_tensor", output_tensor if _is_me(dst) else _NOWHERE
    return _into(
        name, output, async_op, collectives.gather, input_tensor, groups.position(name, group, dst), group
    )


def scatter_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    src: int = 0,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Fills the output of rank i with shard i of the rows of the input of `src`."""
    name = "scatter_tensor"
    root, size = groups.position(name, group, src), groups.find(name, group).size
    whole = _flat(name, input_tensor) if _is_me(src) else _flat(name, *[output_tensor] * size)
    if whole.size != size * unwrap(name, output_tensor, "output_tensor").numel():
        raise ValueError(
            f"For '{name}', {input_tensor.shape} is not {size} shards of shape {output_tensor.shape}."
        )
    return _into(name, output_tensor, async_op, collectives.scatter, whole, root, group)


def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: str = "sum",
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Fills the output of rank i with the reduction of all ranks' `input_list[i]`."""
    sizes = _one_for_each("reduce_scatter", input_list, group)
    joined = _flat("reduce_scatter", *input_list)
    return reduce_scatter_tensor_uneven(output, joined, sizes, op, group, async_op)


def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False
) -> Handle:
    """Fills the output with this rank's shard of the rows of the reduction."""
    return reduce_scatter_tensor_uneven(output, input, None, op, group, async_op)


def reduce_scatter_tensor_uneven(
    output: Tensor,
    input: Tensor,
    input_split_sizes: Sequence[int] | None = None,
    op: str = "sum",
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """`reduce_scatter_tensor` where rank i gets `input_split_sizes[i]` rows."""
    return _into(
        "reduce_scatter", output, async_op, collectives.reduce_scatter, input, op, group, input_split_sizes
    )


def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Sends `input_tensor_list[i]` to rank i, and fills `output_tensor_list[i]` with what comes from it."""
    shapes = [(size,) for size in _one_for_each("all_to_all", output_tensor_list, group)]
    return _into(
        "all_to_all",
        output_tensor_list,
        async_op,
        collectives.all_to_all_list,
        input_tensor_list,
        shapes,
        group,
    )


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Handle:
    """Splits the rows of `input` among the ranks, and fills `output` with those that come from them."""
    rows = (*unwrap("all_to_all_single", output, "output").shape, 1)[0]
    sizes = input_split_sizes, output_split_sizes, rows
    return _into("all_to_all_single", output, async_op, collectives.all_to_all_rows, input, *sizes, group)


def all_to_all_v_c(
    output: Tensor, input: Tensor, send_count_matrix: Any, group: str | None = None, async_op: bool = False
) -> Handle:
    """`all_to_all_single` by a flat matrix whose entry (i, j) counts the rows that go from rank i to j."""
    sent, received = collectives.counts_in(send_count_matrix, group)
    return all_to_all_single(output, input, received, sent, group, async_op)


def barrier(group: str | None = None, async_op: bool = False, device_ids: Any = None) -> Handle:
    """Returns when every rank has called it."""
    return _into("barrier", _NOWHERE, async_op, collectives.barrier, group)


def send(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> None:
    """Sends a tensor."""
    messages.deliver(tensor, dst, True, tag, group)


def recv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> int:
    """Receives into `tensor`, and gives 0."""
    writes.copy_(tensor, messages.deliver(tensor, src, False, tag, group))
    return 0


def isend(tensor: Tensor, dst: int = 0, group: str | None = None, tag: int = 0) -> CommHandle:
    """Starts to send a tensor."""
    return messages.start(tensor, dst, True, tag, group)


def irecv(tensor: Tensor, src: int = 0, group: str | None = None, tag: int = 0) -> CommHandle:
    """Starts to receive. `tensor` holds the message once the handle has been waited for."""
    buffer = wrap(unwrap("irecv", tensor).new_empty(tensor.shape))
    return messages.start(buffer, src, False, tag, group, lambda: writes.copy_(tensor, buffer))


class P2POp:
    """One "isend" or "irecv" of a batch; `op` is the function or its name."""

    def __init__(self, op: Any, tensor: Tensor, peer: int, group: str | None = None, tag: int = 0) -> None:
        unwrap("P2POp", tensor, "tensor")
        self.op = checks.one_of("P2POp", "op", getattr(op, "__name__", op), ("isend", "irecv"))
        self.tensor, self.peer, self.group, self.tag = tensor, peer, group, tag


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[CommHandle]:
    """Runs all at once, and fills the tensor of each "irecv"."""
    results = messages.transfer_batch([op.tensor for op in p2p_op_list], p2p_op_list)
    for op, result in zip(p2p_op_list, results, strict=True):
        if op.op == "irecv":
            writes.copy_(op.tensor, result)
    return [CommHandle()]
