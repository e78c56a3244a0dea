"""The few exchanges that all others are made of, each an operator of torch's dispatcher with its gradient.

So a graph records each as one node, and differentiates it as eager mode does. The gradient is that of the
sum of all ranks' results. Peers and roots are positions in the group. Given tensors without data, an
operator only describes its result.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist

from zoospore._core import library, promotion
from zoospore._distributed import groups
from zoospore._distributed.groups import Group

__opaque__ = True

Tensors = Sequence[torch.Tensor]
REDUCTIONS = {"sum": "SUM", "max": "MAX", "min": "MIN", "prod": "PRODUCT"}
_REDUCIBLE = (torch.float32, torch.float64, torch.int8, torch.uint8, torch.int32, torch.int64)


class CommunicationError(RuntimeError):
    """Another rank did not take part as it should; most often because it has ended."""


@contextmanager
def talking(operator: str, group: Group) -> Iterator[None]:
    library.state.exchanges += 1
    try:
        yield
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise CommunicationError(
            f"For '{operator}', rank {groups.place().rank} lost touch with {group.name!r}: {reason}"
        ) from None


class _State(threading.local):
    #: What is left to do of the exchanges that were only started; None while each is finished at once.
    postponed: list[Callable[[], Any]] | None = None


_state = _State()


@contextmanager
def postponing(steps: list[Callable[[], Any]]) -> Iterator[None]:
    """Exchanges only start. Their results hold the values once the caller has run `steps`."""
    _state.postponed = steps
    try:
        yield
    finally:
        _state.postponed = None


def on_arrival(step: Callable[[], Any]) -> None:
    """Runs a step that needs what has been exchanged."""
    if _state.postponed is None:
        step()
    else:
        _state.postponed.append(step)


def _derived(compute: Callable[[], torch.Tensor]) -> torch.Tensor:
    """A tensor that is computed from what has been exchanged, and so again if that is still on its way."""
    result = compute()
    if _state.postponed is not None:
        _state.postponed.append(lambda: result.copy_(compute()))
    return result


def _exchange(operator: str, group: Group, device: torch.device, start: Callable[[Any], Any]) -> None:
    with talking(operator, group):
        work = start(group.backend(device.type))

    def wait() -> None:
        with talking(operator, group):
            work.wait()

    on_arrival(wait)


def as_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """The back ends know few dtypes, and need none to move data. For a row-major tensor this is a view."""
    flat = tensor.resolve_conj().resolve_neg().contiguous()
    return flat.as_strided((flat.numel(),), (1,)).view(torch.uint8)


def _reducible(x: torch.Tensor) -> torch.Tensor:
    """A row-major copy, in a dtype that the back ends reduce; half precision accumulates in float32."""
    if x.is_complex():
        return torch.view_as_real(x.resolve_conj()).clone(memory_format=torch.contiguous_format)
    wide = torch.float32 if x.is_floating_point() else torch.int64
    return x.to(x.dtype if x.dtype in _REDUCIBLE else wide, copy=True, memory_format=torch.contiguous_format)


def _restored(reduced: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return torch.view_as_complex(reduced) if x.is_complex() else reduced.to(x.dtype)


def _derivative(x: torch.Tensor, result: torch.Tensor, op: str, group: str) -> torch.Tensor:
    """An all-reduce's derivative by this rank's operand. Equal extremes share it; zeros keep it finite."""
    if op == "prod":
        found = groups.find(op, group)
        everyone: torch.Tensor = all_gather(x, group)
        return torch.cat([everyone[: found.rank], everyone[found.rank + 1 :]]).prod(0)
    chosen = (x == result).to(x.dtype)
    ties: torch.Tensor = all_reduce(chosen, "sum", group)
    return chosen / ties


def _all_reduce_gradient(saved: Tensors, cotangents: Tensors, op: str, group: str) -> torch.Tensor:
    total: torch.Tensor = all_reduce(cotangents[0], "sum", group)
    return total if op == "sum" else total * _derivative(saved[0], saved[1], op, group)


@library.collective("all_reduce(Tensor x, str op, str group) -> Tensor", _all_reduce_gradient, saves=True)
def all_reduce(x: torch.Tensor, op: str, group: str) -> torch.Tensor:
    if x.is_meta:
        return x.new_empty(x.shape)
    found = groups.connected("all_reduce", group)
    if found.size == 1 or not x.numel():
        return x.clone(memory_format=torch.contiguous_format)
    # The back ends' extremes drop NaN, depending on the order of the ranks.
    marks_nan = op in ("max", "min") and x.is_floating_point()
    buffer = _reducible(x)
    if marks_nan:
        buffer = torch.stack([buffer, buffer.isnan().to(buffer.dtype) * (1 if op == "max" else -1)])
    options = dist.AllreduceOptions()
    options.reduceOp = getattr(dist.ReduceOp, REDUCTIONS[op])
    _exchange("all_reduce", found, x.device, lambda backend: backend.allreduce([buffer.view(-1)], options))
    if marks_nan:
        return _derived(lambda: _restored(buffer[0].masked_fill(buffer[1] != 0, torch.nan), x))
    return buffer if buffer.dtype is x.dtype else _derived(lambda: _restored(buffer, x))


@library.collective(
    "all_gather(Tensor x, str group) -> Tensor",
    lambda _, cotangents, group: reduce_scatter(cotangents[0], "sum", group),
)
def all_gather(x: torch.Tensor, group: str) -> torch.Tensor:
    """Every rank's `x`, along a new first axis."""
    found = groups.connected("all_gather", group)
    result = x.new_empty((found.size, *x.shape))
    if x.is_meta or not x.numel():
        return result
    if found.size == 1:
        return result.copy_(x)
    rows = list(as_bytes(result).chunk(found.size))
    _exchange("all_gather", found, x.device, lambda backend: backend.allgather([rows], [as_bytes(x)]))
    return result


@library.collective(
    "broadcast(Tensor x, int root, str group) -> Tensor",
    lambda _, cotangents, root, group: _only_at(root, all_reduce(cotangents[0], "sum", group), group),
)
def broadcast(x: torch.Tensor, root: int, group: str) -> torch.Tensor:
    found, result = groups.connected("broadcast", group), x.new_empty(x.shape)
    if x.is_meta or not x.numel():
        return result
    if found.rank == root:
        result.copy_(x)
    if found.size > 1:
        options = dist.BroadcastOptions()
        options.rootRank = root
        _exchange(
            "broadcast", found, x.device, lambda backend: backend.broadcast([as_bytes(result)], options)
        )
    return result


def _only_at(root: int, x: torch.Tensor, group: str) -> torch.Tensor:
    """Zeros on the other ranks; still made from `x`, so that all take part in a further gradient."""
    return torch.where(torch.tensor(groups.find("broadcast", group).rank == root, device=x.device), x, 0)


def _all_to_all_gradient(_: Tensors, cotangents: Tensors, sent: Any, received: Any, group: str) -> Any:
    return all_to_all(cotangents[0], received, sent, group)


@library.collective(
    "all_to_all(Tensor x, int[] sent, int[] received, str group) -> Tensor", _all_to_all_gradient
)
def all_to_all(x: torch.Tensor, sent: Sequence[int], received: Sequence[int], group: str) -> torch.Tensor:
    """Sends `sent[i]` rows of `x` to rank i, and joins the `received[i]` rows that come from it."""
    found, result = groups.connected("all_to_all", group), x.new_empty((sum(received), *x.shape[1:]))
    if x.is_meta:
        return result
    if found.size == 1:
        return result.copy_(x)
    row = x.shape[1:].numel() * x.element_size()
    sizes = [count * row for count in received], [count * row for count in sent]
    arguments = as_bytes(result), as_bytes(x), *sizes, dist.AllToAllOptions()
    _exchange("all_to_all", found, x.device, lambda backend: backend.alltoall_base(*arguments))
    return result


def reduced(stacked: torch.Tensor, op: str) -> torch.Tensor:
    """Joins what has come from the ranks, one entry of the first axis from each."""
    kernel: Any = {"sum": torch.sum, "max": torch.amax, "min": torch.amin, "prod": torch.prod}[op]
    return _derived(
        lambda: kernel(promotion.widened(stacked) if stacked.is_floating_point() else stacked, 0).to(
            stacked.dtype
        )
    )


def reduce_scatter(x: torch.Tensor, op: str, group: str) -> torch.Tensor:
    """Rank i gets the reduction of every rank's `x[i]`. As much travels as in a ring."""
    return reduced(all_to_all(x, [1] * len(x), [1] * len(x), group), op)


def post(group: Group, message: torch.Tensor, peer: int, tag: int, sending: bool) -> Any:
    """Starts to send, or to receive into a row-major tensor."""
    backend = group.backend(message.device.type)
    return (backend.send if sending else backend.recv)([as_bytes(message)], peer, tag)


def _transfer_gradient(
    _: Tensors, cotangents: Tensors, peers: Sequence[int], sends: Sequence[int], *rest: Any
) -> list[torch.Tensor]:
    returned = transfer(list(cotangents), peers, [1 - sending for sending in sends], *rest)
    return list(returned)


@library.collective(
    "transfer(Tensor[] messages, int[] peers, int[] sends, int tag, str group) -> Tensor[]",
    _transfer_gradient,
)
def transfer(messages: Tensors, peers: Sequence[int], sends: Sequence[int], tag: int, group: str) -> Tensors:
    """Sends some messages, which gives zeros, and receives tensors like the others; all at once."""
    found, results = groups.connected("send", group), [x.new_empty(x.shape) for x in messages]
    if not messages or messages[0].is_meta:
        return results
    to_self = [x for x, peer, sent in zip(messages, peers, sends, strict=True) if sent and peer == found.rank]
    if 2 * len(to_self) != list(peers).count(found.rank):
        raise ValueError("A rank that sends to itself must receive that in the same batch.")
    # NCCL works through the messages of a pair in turn, so both ends must post them in one order.
    order = sorted(range(len(peers)), key=lambda at: (peers[at], (found.rank < peers[at]) != bool(sends[at])))
    with talking("send or receive", found):
        pending = []
        for at in order:
            if sends[at]:
                results[at].zero_()
            if peers[at] != found.rank:
                pending.append(
                    post(found, (messages if sends[at] else results)[at], peers[at], tag, sends[at] == 1)
                )
            elif not sends[at]:
                results[at].copy_(to_self.pop(0))
        for work in pending:
            work.wait()
    return results
