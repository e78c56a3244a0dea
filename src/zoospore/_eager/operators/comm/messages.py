"""Tensors and objects that go from one rank to another. Peers are positions in the group."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import torch

from zoospore._core import checks, devices, staging, tape
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap, wrap
from zoospore._distributed import groups, transport

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_T = TypeVar("_T")
#: Rows and columns of the eight neighbours, clockwise from the top: -1 before, 0 level with, 1 after.
_DIRECTIONS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))


class CommHandle:
    """Stands for an exchange that may still be going on."""

    def __init__(self, *steps: Callable[[], Any]) -> None:
        self._steps = list(steps)

    def wait(self) -> None:
        """Returns when the result may be read, and the input written."""
        steps, self._steps = self._steps, []
        for step in steps:
            step()


class _Started(CommHandle):
    def __del__(self) -> None:
        # Nobody can wait for a collective whose handle is dropped, so it finishes here.
        self.wait()


def _started(async_op: bool, exchange: Callable[[], _T]) -> tuple[_T, CommHandle | None] | None:
    if not async_op or tape.state.tape.depth:
        return None
    handle = _Started()
    with transport.postponing(handle._steps):
        return exchange(), handle


@staging.opaque
@staging.with_eager_form(_started)
def launched(async_op: bool, exchange: Callable[[], _T]) -> tuple[_T, CommHandle | None]:
    """What `exchange` gives, and with `async_op` a handle. A trace and the tape need it finished at once."""
    return exchange(), CommHandle() if async_op else None


def blank(shape: Any, dtype: Type | None, anchor: Tensor | None = None) -> Tensor:
    """Describes a tensor to be received. Its gradient is sent back if that by `anchor` is asked for."""
    if not isinstance(dtype, Type):
        raise TypeError(f"For 'Receive', expected a dtype, but got {dtype!r}.")
    sizes = checks.integers("Receive", "shape", shape, 0)
    zeros = torch.zeros(sizes, dtype=dtype._torch, device=devices.current())
    if anchor is None:
        return wrap(zeros)
    return wrap(zeros + unwrap("Receive", anchor).reshape(-1)[:0].sum().to(zeros.dtype))


def blanks(shapes: Sequence[Any], dtypes: Sequence[Type], sent: Sequence[Tensor]) -> list[Tensor]:
    """`blank` for each message of a batch, whose gradients travel together with those of the `sent`."""
    return [blank(shape, dtype, *sent[:1]) for shape, dtype in zip(shapes, dtypes, strict=True)]


def transfer(
    tensors: Sequence[Tensor], peers: Sequence[int], sends: Sequence[bool], tag: int, group: str | None
) -> tuple[Tensor, ...]:
    """Sends some tensors, each of which gives a 0-d zero, and receives tensors like the others."""
    found = groups.connected("send", group)
    if not len(tensors) == len(peers) == len(sends):
        raise ValueError(f"For 'send', there are {len(tensors)} tensors for {len(peers)} ranks.")
    results = transport.transfer(
        [unwrap("send", tensor) for tensor in tensors],
        [found.position("send", peer) for peer in peers],
        list(map(int, sends)),
        checks.integer("send", "tag", tag, 0),
        found.name,
    )
    pairs = zip(results, sends, strict=True)
    return tuple(wrap(x.reshape(-1)[:0].sum(dtype=x.dtype) if sent else x) for x, sent in pairs)


def transfer_batch(tensors: Sequence[Tensor], batch: Sequence[Any]) -> tuple[Tensor, ...]:
    """`transfer` as a list of `P2POp` describes it, without a gradient."""
    name = "batch_isend_irecv"
    channels = {(op.tag, groups.connected(name, op.group).name) for op in batch}
    if len(channels) != 1:
        raise ValueError(f"For '{name}', the operations must have one tag and one group, but got {channels}.")
    peers = [groups.position(name, op.group, op.peer) for op in batch]
    detached = [wrap(staging.detach(tensor._data)) for tensor in tensors]
    return transfer(detached, peers, [op.op == "isend" for op in batch], *channels.pop())


def deliver(tensor: Tensor, world_rank: int, sending: bool, tag: int, group: str | None) -> Tensor:
    """One message without a gradient, since the other end could not know that it has to take part."""
    name = "send" if sending else "recv"
    peer = groups.position(name, group, world_rank)
    return transfer([wrap(staging.detach(unwrap(name, tensor)))], [peer], [sending], tag, group)[0]


def start(
    tensor: Tensor, world_rank: int, sending: bool, tag: int, group: str | None, then: Any = None
) -> CommHandle:
    """Starts to send `tensor`, or to receive into it. `then` is called by the first `wait`."""
    name = "isend" if sending else "irecv"
    staging.eager_only(f"{name} returns before its message has arrived")
    found, x = groups.connected(name, group), unwrap(name, tensor).detach()
    if (peer := found.position_of(name, world_rank)) == found.rank:
        raise ValueError(f"For '{name}', rank {world_rank} is this process itself.")
    with transport.talking(name, found):
        work = transport.post(found, x, peer, checks.integer(name, "tag", tag, 0), sending)

    def wait() -> None:
        with transport.talking("wait", found):
            work.wait()

    return CommHandle(wait, *filter(None, [then]))


def exchange_with(
    tensors: Sequence[Tensor],
    targets: Sequence[int],
    blanks: Sequence[Tensor],
    sources: Sequence[int],
    group: str,
) -> tuple[Tensor, ...]:
    """Sends `tensors` to `targets`, and gives what comes from `sources`."""
    sends = [True] * len(targets) + [False] * len(sources)
    return transfer([*tensors, *blanks], [*targets, *sources], sends, 0, group)[len(targets) :]


def with_halo(
    tensor: Tensor,
    targets: Sequence[int],
    sent: Sequence[int],
    sources: Sequence[int],
    received: Sequence[int],
    group: str,
) -> Tensor:
    """An image framed by the edges of its eight neighbours. Widths are top, bottom, left and right."""
    x = unwrap("NeighborExchangeV2", tensor)
    checks.rank("NeighborExchangeV2", x, 4)
    height, width = x.shape[2:]
    if max(sent[:2]) > height or max(sent[2:]) > width:
        raise ValueError(f"For 'NeighborExchangeV2', {list(sent)} reach past an image of {height} x {width}.")
    rows = {-1: slice(sent[0]), 0: slice(None), 1: slice(height - sent[1], None)}
    columns = {-1: slice(sent[2]), 0: slice(None), 1: slice(width - sent[3], None)}
    # A side without a neighbour gets no frame.
    top, bottom, left, right = (
        size * (sources[at] >= 0) for size, at in zip(received, (0, 4, 6, 2), strict=True)
    )
    heights, widths = {-1: top, 0: height, 1: bottom}, {-1: left, 0: width, 1: right}
    tiles = {(r, c): x.new_zeros(*x.shape[:2], heights[r], widths[c]) for r, c in _DIRECTIONS} | {(0, 0): x}
    outgoing = [(d, peer) for d, peer in zip(_DIRECTIONS, targets, strict=True) if peer >= 0]
    # What a neighbour sends upwards arrives from below; the order matters if it is one in several directions.
    incoming = [(_DIRECTIONS[at], sources[at]) for at in (4, 5, 6, 7, 0, 1, 2, 3) if sources[at] >= 0]
    anchor = x[:0].sum(dtype=x.dtype)
    arrived = exchange_with(
        [wrap(x[:, :, rows[r], columns[c]]) for (r, c), _ in outgoing],
        [peer for _, peer in outgoing],
        [wrap(tiles[direction] + anchor) for direction, _ in incoming],
        [peer for _, peer in incoming],
        group,
    )
    tiles |= {direction: tile._data for (direction, _), tile in zip(incoming, arrived, strict=True)}
    return wrap(torch.cat([torch.cat([tiles[r, c] for c in (-1, 0, 1)], 3) for r in (-1, 0, 1)], 2))


def exchange_objects(operator: str, outgoing: dict[int, Any], group: str | None) -> dict[int, Any]:
    """Sends `outgoing[i]` to rank i, and gives what the ranks have sent here. Objects are pickled."""
    staging.eager_only(f"{operator} sends Python objects")
    found = groups.connected(operator, group)
    pickles = [pickle.dumps(outgoing[at]) if at in outgoing else b"" for at in range(found.size)]
    sent, ones = list(map(len, pickles)), [1] * found.size
    received = transport.all_to_all(torch.tensor(sent, device="cpu"), ones, ones, found.name).tolist()
    # A buffer may not be empty.
    data = torch.frombuffer(bytearray(b"".join([*pickles, b"\0"])), dtype=torch.uint8)[:-1]
    parts = transport.all_to_all(data, sent, received, found.name).split(received)
    return {at: pickle.loads(part.numpy().tobytes()) for at, part in enumerate(parts) if len(part)}


def send_object(operator: str, value: object, world_rank: int, group: str | None) -> None:
    """Pickles `value` for one rank, which calls `receive_object`."""
    staging.eager_only(f"{operator} sends Python objects")
    data = torch.frombuffer(bytearray(pickle.dumps(value)), dtype=torch.uint8)
    for message in (torch.tensor([len(data)], device="cpu"), data):
        start(wrap(message), world_rank, True, 0, group).wait()


def receive_object(operator: str, world_rank: int, group: str | None) -> object:
    staging.eager_only(f"{operator} receives Python objects")
    size = torch.zeros(1, dtype=torch.int64, device="cpu")
    start(wrap(size), world_rank, False, 0, group).wait()
    data = torch.empty(int(size), dtype=torch.uint8, device="cpu")
    start(wrap(data), world_rank, False, 0, group).wait()
    return pickle.loads(data.numpy().tobytes())
