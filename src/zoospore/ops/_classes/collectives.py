"""Operators that exchange tensors between ranks. A rank argument is a position in `group` unless noted."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._distributed import groups
from zoospore._distributed.groups import WORLD
from zoospore._distributed.layouts import Layout
from zoospore._eager.operators.comm import collectives, messages, sharding
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class _InGroup(Primitive):
    def __init__(self, group: str = WORLD) -> None:
        if not isinstance(group, str):
            raise TypeError(f"For '{self.name}', 'group' must be a str, but got {group!r}.")
        self.group = group

    @property
    def rank(self) -> int:
        return groups.find(self.name, self.group).rank

    @property
    def rank_size(self) -> int:
        return groups.find(self.name, self.group).size


class _Reducing(_InGroup):
    def __init__(self, op: str = "sum", group: str = WORLD) -> None:
        super().__init__(group)
        self.op = collectives.reduction(self.name, op)


class AllReduce(_Reducing):
    """Gives every rank of a group the element-wise reduction of all their Tensors.

    Each rank of the group has to make the call, after `communication.init()`.

    Args:
        op: `ReduceOp.SUM`, `MAX`, `MIN` or `PROD`, which are the strings 'sum', 'max', 'min' and 'prod'.
        group: the name of the group; by default all ranks.

    Inputs:
        input_x: this rank's Tensor. It has the same shape and dtype on every rank, and is not changed.

    Outputs:
        A Tensor of that shape and dtype.

    Examples:
        >>> total = ops.AllReduce(ops.ReduceOp.SUM)
        >>> print(total(Tensor([1.0, 2.0])))  # In one process. Each of two ranks would print [2. 4.].
        [1. 2.]
    """

    def __call__(self, input_x: Tensor) -> Tensor:
        return collectives.all_reduce(input_x, self.op, self.group)


class Reduce(_Reducing):
    """Gives one rank the reduction of all ranks' tensors, and the others a single zero."""

    def __init__(self, dest_rank: int, op: str = "sum", group: str = WORLD) -> None:
        super().__init__(op, group)
        self.dest_rank = checks.integer("Reduce", "dest_rank", dest_rank, 0)

    def __call__(self, input_x: Tensor) -> Tensor:
        return collectives.reduce(input_x, self.dest_rank, self.op, self.group)


class ReduceScatter(_Reducing):
    """Gives each rank an equal shard of the rows of the reduction."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return collectives.reduce_scatter(input_x, self.op, self.group)


class ReduceScatterV(_Reducing):
    """Gives rank i `input_split_sizes[i]` rows of the reduction."""

    def __call__(self, input_x: Tensor, input_split_sizes: Any) -> Tensor:
        return collectives.reduce_scatter(input_x, self.op, self.group, input_split_sizes)


class AllGather(_InGroup):
    """Joins all ranks' tensors along the first axis."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return collectives.all_gather(input_x, self.group)


class AllGatherV(_InGroup):
    """Joins all ranks' tensors, of which that of rank i has `output_split_sizes[i]` rows."""

    def __call__(self, input_x: Tensor, output_split_sizes: Any) -> Tensor:
        return collectives.all_gather_uneven(input_x, output_split_sizes, self.group)


class Broadcast(_InGroup):
    """Gives every rank the root's tuple of tensors."""

    def __init__(self, root_rank: int, group: str = WORLD) -> None:
        super().__init__(group)
        self.root_rank = checks.integer("Broadcast", "root_rank", root_rank, 0)

    def __call__(self, input_x: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if not isinstance(input_x, tuple | list):
            raise TypeError(f"For 'Broadcast', the input must be a tuple, but got {type(input_x).__name__}.")
        return tuple([collectives.broadcast(x, self.root_rank, self.group) for x in input_x])


class AlltoAll(_InGroup):
    """Splits one axis among the ranks, and joins what comes from them along another."""

    def __init__(self, split_count: int, split_dim: int, concat_dim: int, group: str = WORLD) -> None:
        super().__init__(group)
        self.split_count = checks.integer("AlltoAll", "split_count", split_count, 1)
        self.split_dim = checks.integer("AlltoAll", "split_dim", split_dim)
        self.concat_dim = checks.integer("AlltoAll", "concat_dim", concat_dim)

    def __call__(self, input_x: Tensor) -> Tensor:
        axes = self.split_dim, self.concat_dim
        return collectives.all_to_all_axes(input_x, self.split_count, *axes, self.group)


class AlltoAllV(_InGroup):
    """Sends each rank its own number of blocks of a flat tensor."""

    def __init__(self, group: str = WORLD, block_size: int = 1) -> None:
        super().__init__(group)
        self.block_size = checks.integer("AlltoAllV", "block_size", block_size, 1)

    def __call__(self, input_x: Tensor, send_numel_list: Any, recv_numel_list: Any) -> Tensor:
        counts = send_numel_list, recv_numel_list
        return collectives.all_to_all_blocks(input_x, *counts, self.block_size, self.group)


class AlltoAllVC(_InGroup):
    """`AlltoAllV` by a flat matrix whose entry (i, j) counts the blocks that go from rank i to rank j."""

    def __init__(self, group: str = WORLD, block_size: int = 1, transpose: bool = False) -> None:
        super().__init__(group)
        self.block_size, self.transpose = checks.integer("AlltoAllVC", "block_size", block_size, 1), transpose

    def __call__(self, input_x: Tensor, send_count_matrix: Any) -> Tensor:
        row, column = collectives.counts_in(send_count_matrix, self.group)
        counts = (column, row) if self.transpose else (row, column)
        return collectives.all_to_all_blocks(input_x, *counts, self.block_size, self.group)


class CollectiveGather(_InGroup):
    """Gives one world rank all tensors, joined along the first axis, and the others a single zero."""

    def __init__(self, dest_rank: int, group: str = WORLD) -> None:
        super().__init__(group)
        self.dest_rank = checks.integer("CollectiveGather", "dest_rank", dest_rank, 0)

    def __call__(self, input_x: Tensor) -> Tensor:
        return collectives.gather(input_x, groups.position(self.name, self.group, self.dest_rank), self.group)


class CollectiveScatter(_InGroup):
    """Gives each rank an equal shard of the rows of one world rank's tensor."""

    def __init__(self, src_rank: int = 0, group: str = WORLD) -> None:
        super().__init__(group)
        self.src_rank = checks.integer("CollectiveScatter", "src_rank", src_rank, 0)

    def __call__(self, input_x: Tensor) -> Tensor:
        return collectives.scatter(input_x, groups.position(self.name, self.group, self.src_rank), self.group)


class Barrier(_InGroup):
    """Returns when every rank has called it."""

    def __call__(self) -> None:
        collectives.barrier(self.group)


class Send(_InGroup):
    """Sends a tensor, and gives a 0-d zero through which the receiver's gradient comes back."""

    def __init__(self, sr_tag: int, dest_rank: int, group: str = WORLD, group_back: str = WORLD) -> None:
        super().__init__(group)
        self.sr_tag, self.group_back = checks.integer("Send", "sr_tag", sr_tag, 0), group_back
        self.dest_rank = checks.integer("Send", "dest_rank", dest_rank, 0)

    def __call__(self, input_x: Tensor) -> Tensor:
        return messages.transfer([input_x], [self.dest_rank], [True], self.sr_tag, self.group)[0]


class Receive(_InGroup):
    """Receives a tensor. Its gradient is sent back when that by `input_x`, if given, is computed."""

    def __init__(
        self, sr_tag: int, src_rank: int, shape: Any, dtype: Type, group: str = WORLD, group_back: str = WORLD
    ) -> None:
        super().__init__(group)
        self.sr_tag, self.group_back = checks.integer("Receive", "sr_tag", sr_tag, 0), group_back
        self.src_rank = checks.integer("Receive", "src_rank", src_rank, 0)
        self.shape, self.dtype = checks.integers("Receive", "shape", shape, 0), dtype

    def __call__(self, input_x: Tensor | None = None) -> Tensor:
        blank = messages.blank(self.shape, self.dtype, input_x)
        return messages.transfer([blank], [self.src_rank], [False], self.sr_tag, self.group)[0]


class BatchISendIRecv(_InGroup):
    """Several "isend" and "irecv" at once. Gives a 0-d zero for each of the first."""

    def __init__(
        self,
        op_types: Sequence[str],
        remote_ranks: Sequence[int],
        receive_shapes: Sequence[Any] | None = None,
        receive_dtypes: Sequence[Type] | None = None,
        group: str = WORLD,
    ) -> None:
        super().__init__(group)
        self.op_types = tuple(checks.one_of(self.name, "op_types", op, ("isend", "irecv")) for op in op_types)
        self.remote_ranks = checks.integers(self.name, "remote_ranks", remote_ranks, 0)
        self.receive_shapes, self.receive_dtypes = tuple(receive_shapes or ()), tuple(receive_dtypes or ())
        if not len(self.receive_shapes) == len(self.receive_dtypes) == self.op_types.count("irecv"):
            raise ValueError("For 'BatchISendIRecv', each 'irecv' needs a shape and a dtype.")

    def __call__(self, input_x: Sequence[Tensor | None]) -> tuple[Tensor, ...]:
        sent, sends = [x for x in input_x if x is not None], [op == "isend" for op in self.op_types]
        if len(sent) != sum(sends):
            raise ValueError(f"For 'BatchISendIRecv', expected {sum(sends)} tensors, but got {len(sent)}.")
        blanks = messages.blanks(self.receive_shapes, self.receive_dtypes, sent)
        tensors = [(sent if sending else blanks).pop(0) for sending in sends]
        return messages.transfer(tensors, self.remote_ranks, sends, 0, self.group)


class NeighborExchange(_InGroup):
    """Sends a tensor to each of some ranks, and receives one from each of some others."""

    def __init__(
        self,
        send_rank_ids: Sequence[int],
        recv_rank_ids: Sequence[int],
        recv_shapes: Sequence[Any],
        send_shapes: Sequence[Any],
        recv_type: Type,
        group: str = WORLD,
    ) -> None:
        super().__init__(group)
        self.send_rank_ids, self.recv_rank_ids = tuple(send_rank_ids), tuple(recv_rank_ids)
        self.recv_shapes, self.send_shapes = tuple(map(tuple, recv_shapes)), tuple(map(tuple, send_shapes))
        self.recv_type = recv_type

    def __call__(self, input_x: Sequence[Tensor] = ()) -> tuple[Tensor, ...]:
        if (shapes := tuple([x.shape for x in input_x])) != self.send_shapes:
            raise ValueError(f"For 'NeighborExchange', expected shapes {self.send_shapes}, but got {shapes}.")
        blanks = messages.blanks(self.recv_shapes, [self.recv_type] * len(self.recv_shapes), input_x)
        return messages.exchange_with(input_x, self.send_rank_ids, blanks, self.recv_rank_ids, self.group)


class NeighborExchangeV2(_InGroup):
    """Frames an image with the edges of its eight neighbours, listed clockwise from the top; -1 is none."""

    def __init__(
        self,
        send_rank_ids: Sequence[int],
        send_lens: Sequence[int],
        recv_rank_ids: Sequence[int],
        recv_lens: Sequence[int],
        data_format: str,
        group: str = WORLD,
    ) -> None:
        super().__init__(group)
        self.send_rank_ids = checks.per_axis(self.name, "send_rank_ids", send_rank_ids, 8, -1)
        self.recv_rank_ids = checks.per_axis(self.name, "recv_rank_ids", recv_rank_ids, 8, -1)
        self.send_lens = checks.per_axis(self.name, "send_lens", send_lens, 4, 0)
        self.recv_lens = checks.per_axis(self.name, "recv_lens", recv_lens, 4, 0)
        self.format = checks.one_of(self.name, "data_format", data_format, ("NCHW",))

    def __call__(self, input_x: Tensor) -> Tensor:
        sides = self.send_rank_ids, self.send_lens, self.recv_rank_ids, self.recv_lens
        return messages.with_halo(input_x, *sides, self.group)


class Reshard(Primitive):
    """The same tensor, split among the ranks as `in_layout` says."""

    def __init__(self, in_layout: Layout, out_layout: Layout, in_strategy: Any) -> None:
        self.in_layout, self.out_layout, self.in_strategy = in_layout, out_layout, in_strategy

    def __call__(self, tensor: Tensor) -> Tensor:
        return sharding.reshard(sharding.reshard(tensor, self.in_layout), self.out_layout)
