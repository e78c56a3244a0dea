"""The exchanges of a partitioned graph. Each only starts, and gives the function that waits for its end.

Operands and results are row-major, and belong to the caller, who leaves them alone until then.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import torch
import torch.distributed as dist

from zoospore._core import torch_private
from zoospore._distributed import groups
from zoospore._distributed.groups import Group
from zoospore._distributed.transport import as_bytes, post, talking

__opaque__ = True

Wait = Callable[[], None]
#: Keeps these messages apart from a program's own.
_TAG = 2**30


class _Work(Protocol):
    def wait(self) -> object: ...


def _started(operator: str, group: Group, start: Callable[[], Sequence[_Work]]) -> Wait:
    with talking(operator, group):
        works = start()

    def wait() -> None:
        with talking(operator, group):
            for work in works:
                work.wait()

    return wait


def all_gather(x: torch.Tensor, out: torch.Tensor, group: str) -> Wait:
    """Every rank's `x`, along the first axis of `out`."""
    found = groups.connected("all_gather", group)

    def start() -> list[_Work]:
        if x.is_cuda:
            return [torch_private.all_gather_into(found.backend("cuda"), as_bytes(out), as_bytes(x))]
        # gloo's own gathers into a temporary as large as the result.
        peers = [(found.rank + step) % found.size for step in range(1, found.size)]
        works = [post(found, out[peer], peer, _TAG, sending=False) for peer in reversed(peers)]
        works += [post(found, x, peer, _TAG, sending=True) for peer in peers]
        out[found.rank].copy_(x)
        return works

    return _started("all_gather", found, start)


def all_to_all(x: torch.Tensor, out: torch.Tensor, group: str) -> Wait:
    """`out[i]` is what rank i has in its `x` at the position of this rank."""
    found = groups.connected("all_to_all", group)
    arguments = as_bytes(out), as_bytes(x), list[int](), list[int](), dist.AllToAllOptions()
    return _started("all_to_all", found, lambda: [found.backend(x.device.type).alltoall_base(*arguments)])


def reduce_scatter(x: torch.Tensor, out: torch.Tensor, group: str) -> Wait:
    """The sum of what all ranks have in their `x` at the position of this rank."""
    found = groups.connected("reduce_scatter", group)
    arguments = found.backend(x.device.type), out.view(-1), x.reshape(-1)
    return _started("reduce_scatter", found, lambda: [torch_private.reduce_scatter_into(*arguments)])


def all_reduce(x: torch.Tensor, out: torch.Tensor, group: str) -> Wait:
    found, summed = groups.connected("all_reduce", group), out.copy_(x).view(-1)
    return _started("all_reduce", found, lambda: [found.backend(x.device.type).allreduce([summed])])


def link(sender: int, receiver: int) -> str:
    """A group for the messages from one rank to another, which arrive in order. Both have to ask for it.

    NCCL works through a group's messages one by one, so those that go the other way need their own.
    """
    groups.create("link", name := f"link_{sender}_{receiver}", (sender, receiver))
    return name


def send(x: torch.Tensor, link: str) -> Wait:
    found = groups.connected("send", link)
    return _started("send", found, lambda: [post(found, x, 1, _TAG, sending=True)])


def receive(out: torch.Tensor, link: str) -> Wait:
    found = groups.connected("receive", link)
    return _started("receive", found, lambda: [post(found, out, 0, _TAG, sending=False)])
