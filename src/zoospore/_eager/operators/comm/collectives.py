"""Operators in which all ranks of a group take part. Roots are positions in the group."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, devices
from zoospore._core.holder import unwrap, wrap
from zoospore._distributed import groups, transport
from zoospore._distributed.groups import Group

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


class ReduceOp:
    """How the values of the ranks are joined."""

    SUM = "sum"
    MAX = "max"
    MIN = "min"
    PROD = "prod"


def reduction(operator: str, op: Any) -> str:
    if not isinstance(op, str):
        raise TypeError(f"For '{operator}', 'op' must be a str, but got {op!r}.")
    return checks.one_of(operator, "op", op, transport.REDUCTIONS)


def _operands(operator: str, tensor: Tensor, group: str | None) -> tuple[torch.Tensor, Group]:
    return unwrap(operator, tensor), groups.connected(operator, group)


def _rows(x: torch.Tensor) -> torch.Tensor:
    return x if x.ndim else x.unsqueeze(0)


def split_sizes(operator: str, sizes: Any, rows: int | None, group: Group) -> list[int]:
    """A number of rows for each rank; equal ones if `sizes` is None. They add up to `rows`, if given."""
    if sizes is None or (isinstance(sizes, list | tuple) and not sizes):
        if rows is None or rows % group.size:
            raise ValueError(f"For '{operator}', {rows} rows cannot be split among {group.size} ranks.")
        return [rows // group.size] * group.size
    counts = list(checks.integers(operator, "the split sizes", sizes, 0))
    if len(counts) != group.size or rows not in (None, sum(counts)):
        total = "" if rows is None else f" that add up to {rows}"
        raise ValueError(f"For '{operator}', expected {group.size} split sizes{total}, but got {counts}.")
    return counts


def _only(root: int, count: int, group: Group) -> list[int]:
    return [count * (position == root) for position in range(group.size)]


def _placeholder(nothing: torch.Tensor) -> Tensor:
    """What a rank gets that has no result. It is on the tape, so that rank takes part in the gradient."""
    return wrap(torch.cat([nothing.reshape(0), nothing.new_zeros(1)]))


def all_reduce(tensor: Tensor, op: str, group: str | None) -> Tensor:
    """The reduction of all ranks' tensors."""
    x, found = _operands("all_reduce", tensor, group)
    if reduction("all_reduce", op) != "sum" and x.is_complex():
        raise TypeError(f"For 'all_reduce', complex numbers can only be summed, but 'op' is {op!r}.")
    return wrap(transport.all_reduce(x, op, found.name))


def all_gather(tensor: Tensor, group: str | None) -> Tensor:
    """All ranks' tensors, joined along the first axis."""
    x, found = _operands("all_gather", tensor, group)
    return wrap(transport.all_gather(_rows(x), found.name).flatten(0, 1))


def all_gather_uneven(tensor: Tensor, sizes: Any, group: str | None) -> Tensor:
    """`all_gather` where rank i has `sizes[i]` rows."""
    x, found = _operands("all_gather", tensor, group)
    x, counts = _rows(x), split_sizes("all_gather", sizes, None, found)
    if counts[found.rank] != len(x):
        raise ValueError(
            f"For 'all_gather', rank {found.rank} has {len(x)} rows, but the sizes are {counts}."
        )
    return wrap(transport.all_to_all(torch.cat([x] * found.size), [len(x)] * found.size, counts, found.name))


def reduce_scatter(tensor: Tensor, op: str, group: str | None, sizes: Any = None) -> Tensor:
    """This rank's shard of the rows of the reduction."""
    x, found = _operands("reduce_scatter", tensor, group)
    x, op = _rows(x), reduction("reduce_scatter", op)
    counts = split_sizes("reduce_scatter", sizes, len(x), found)
    mine = counts[found.rank]
    parts = transport.all_to_all(x, counts, [mine] * found.size, found.name)
    return wrap(transport.reduced(parts.reshape(found.size, mine, *x.shape[1:]), op))


def broadcast(tensor: Tensor, root: int, group: str | None) -> Tensor:
    """The root's tensor."""
    x, found = _operands("broadcast", tensor, group)
    return wrap(transport.broadcast(x, found.position("broadcast", root), found.name))


def _stacked_at(operator: str, tensor: Tensor, root: int, group: str | None) -> torch.Tensor:
    """Every rank's tensor along a new first axis, which is empty except on the root."""
    x, found = _operands(operator, tensor, group)
    sent = _only(found.position(operator, root), 1, found)
    stacked: torch.Tensor = transport.all_to_all(x[None], sent, [sent[found.rank]] * found.size, found.name)
    return stacked


def gather(tensor: Tensor, root: int, group: str | None) -> Tensor:
    """`all_gather` on the root; a single zero on the other ranks."""
    stacked = _stacked_at("gather", tensor, root, group)
    return wrap(stacked.flatten(0, min(1, stacked.ndim - 1))) if len(stacked) else _placeholder(stacked)


def reduce(tensor: Tensor, root: int, op: str, group: str | None) -> Tensor:
    """`all_reduce` on the root; a single zero on the other ranks."""
    op, stacked = reduction("reduce", op), _stacked_at("reduce", tensor, root, group)
    return wrap(transport.reduced(stacked, op)) if len(stacked) else _placeholder(stacked)


def scatter(tensor: Tensor, root: int, group: str | None) -> Tensor:
    """This rank's shard of the rows of the root's tensor. The others' tensors give only the shape."""
    x, found = _operands("scatter", tensor, group)
    x, root = _rows(x), found.position("scatter", root)
    counts = split_sizes("scatter", None, len(x), found)
    received = _only(root, counts[0], found)
    if found.rank != root:
        x, counts = x[:0], [0] * found.size
    return wrap(transport.all_to_all(x, counts, received, found.name))


def all_to_all_rows(tensor: Tensor, sent: Any, received: Any, rows: int | None, group: str | None) -> Tensor:
    """Sends `sent[i]` rows to rank i, and joins the `received[i]` that come from it: `rows` in all."""
    x, found = _operands("all_to_all", tensor, group)
    sent = split_sizes("all_to_all", sent, len(x := _rows(x)), found)
    received = split_sizes("all_to_all", received, rows, found)
    if sent[found.rank] != received[found.rank]:
        raise ValueError(f"For 'all_to_all', rank {found.rank} sends {sent}, but expects {received}.")
    return wrap(transport.all_to_all(x, sent, received, found.name))


def all_to_all_blocks(tensor: Tensor, sent: Any, received: Any, block: int, group: str | None) -> Tensor:
    """`all_to_all_rows` of the flattened tensor, whose rows are blocks of `block` elements."""
    sent, received = (
        [block * count for count in checks.integers("AlltoAllV", "the counts", counts, 0)]
        for counts in (sent, received)
    )
    return all_to_all_rows(wrap(unwrap("AlltoAllV", tensor).reshape(-1)), sent, received, None, group)


def counts_in(matrix: Any, group: str | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """What this rank sends and receives, where entry (i, j) of a flat matrix goes from rank i to rank j."""
    found = groups.connected("AlltoAllVC", group)
    flat = matrix.reshape(-1) if hasattr(matrix, "reshape") else matrix
    counts, size = checks.integers("AlltoAllVC", "send_count_matrix", flat, 0), found.size
    if len(counts) != size * size:
        raise ValueError(f"For 'AlltoAllVC', expected {size * size} counts, but got {len(counts)}.")
    return counts[found.rank * size :][:size], counts[found.rank :: size]


def all_to_all_axes(tensor: Tensor, count: int, split_dim: int, concat_dim: int, group: str | None) -> Tensor:
    """Splits one axis among the ranks, and joins what comes from them along another."""
    x, found = _operands("AlltoAll", tensor, group)
    split, joined = (checks.axis("AlltoAll", axis, x.ndim) for axis in (split_dim, concat_dim))
    if count != found.size or not x.ndim or x.shape[split] % count:
        raise ValueError(
            f"For 'AlltoAll', 'split_count' must be the size of the group, {found.size}, and divide axis "
            f"{split} of shape {tuple(x.shape)}, but got {count}."
        )
    parts = x.unflatten(split, (count, x.shape[split] // count)).movedim(split, 0)
    arrived = transport.all_to_all(parts, [1] * count, [1] * count, found.name)
    return wrap(arrived.movedim(0, joined).flatten(joined, joined + 1))


def all_to_all_list(tensors: Sequence[Tensor], shapes: Sequence[Any], group: str | None) -> list[Tensor]:
    """Sends `tensors[i]` to rank i, from which a tensor of `shapes[i]` comes."""
    payloads = [unwrap("all_to_all", tensor).reshape(-1) for tensor in tensors]
    checks.same_dtype("all_to_all", *payloads)
    received = [math.prod(shape) for shape in shapes]
    flat = all_to_all_rows(wrap(torch.cat(payloads)), list(map(len, payloads)), received, None, group)._data
    return [wrap(part.reshape(shape)) for part, shape in zip(flat.split(received), shapes, strict=True)]


def barrier(group: str | None) -> None:
    """Returns when every rank has called it."""
    token = all_reduce(wrap(torch.zeros(1, device=devices.current())), "sum", group)._data
    if token.is_cuda and type(token) is torch.Tensor:
        transport.on_arrival(lambda: torch.cuda.current_stream(token.device).synchronize())


def _matrices(operator: str, input: Tensor, x2: Tensor, trans_input: bool, trans_x2: bool) -> list[Any]:
    pair = [unwrap(operator, input), unwrap(operator, x2, "x2")]
    for matrix in pair:
        checks.rank(operator, matrix, 2)
    return [matrix.T if flip else matrix for matrix, flip in zip(pair, (trans_input, trans_x2), strict=True)]


def _check_world_size(operator: str, group: str, world_size: int) -> None:
    if world_size != (size := groups.connected(operator, group).size):
        raise ValueError(f"For '{operator}', 'world_size' is {world_size}, but the group has {size} ranks.")


def all_gather_matmul(
    input: Tensor,
    x2: Tensor,
    group: str,
    world_size: int,
    *,
    bias: Tensor | None = None,
    gather_index: int = 0,
    gather_output: bool = True,
    comm_turn: int = 0,
    trans_input: bool = False,
    trans_x2: bool = False,
) -> tuple[Tensor, Tensor]:
    """`all_gather(input) @ x2`, and the gathered matrix."""
    name = "all_gather_matmul"
    _check_world_size(name, group, world_size)
    checks.one_of(name, "gather_index", gather_index, (0,))
    left, right = _matrices(name, input, x2, trans_input, trans_x2)
    gathered = all_gather(wrap(left), group)._data
    product = checks.run(name, torch.mm, gathered, right)
    product = product if bias is None else product + unwrap(name, bias, "bias")
    return wrap(product), wrap(gathered if gather_output else gathered.new_zeros(0))


def matmul_reduce_scatter(
    input: Tensor,
    x2: Tensor,
    group: str,
    world_size: int,
    *,
    reduce_op: str = "sum",
    bias: Tensor | None = None,
    comm_turn: int = 0,
    trans_input: bool = False,
    trans_x2: bool = False,
) -> Tensor:
    """`reduce_scatter(input @ x2 + bias)`."""
    name = "matmul_reduce_scatter"
    _check_world_size(name, group, world_size)
    product = checks.run(name, torch.mm, *_matrices(name, input, x2, trans_input, trans_x2))
    product = product if bias is None else product + unwrap(name, bias, "bias")
    return reduce_scatter(wrap(product), reduce_op, group)
