"""The calls into gloo and NCCL, in a group of one rank. The public collectives would skip them."""

import pytest
import torch
import torch.distributed as dist

from zoospore._distributed import exchanges, groups, transport


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        monkeypatch.setenv(name, "lo")
    monkeypatch.setitem(groups.job.groups, "alone", groups.Group("alone", store=dist.HashStore()))
    yield request.param
    if request.param == "cuda":
        groups.job.groups["alone"].backend("cuda").shutdown()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
def test_the_exchanges_of_a_graph(device, dtype):
    x = torch.arange(6, device=device).reshape(2, 3).to(dtype)
    for exchange, given, expected in [
        (exchanges.all_gather, x, x[None]),
        (exchanges.all_to_all, x[None], x[None]),
        (exchanges.reduce_scatter, x[None], x),
        (exchanges.all_reduce, x, x),
    ]:
        out = torch.zeros_like(expected)
        exchange(given, out, "alone")()
        assert torch.equal(out, expected), exchange.__name__


def test_the_calls_of_the_eager_collectives(device):
    backend, x = groups.job.groups["alone"].backend(device), torch.arange(4.0, device=device)
    gathered, swapped, options = torch.zeros_like(x), torch.zeros_like(x), dist.AllreduceOptions()
    options.reduceOp = dist.ReduceOp.MAX
    backend.allreduce([x], options).wait()
    backend.broadcast([transport.as_bytes(x)], dist.BroadcastOptions()).wait()
    backend.allgather([[transport.as_bytes(gathered)]], [transport.as_bytes(x)]).wait()
    buffers = transport.as_bytes(swapped), transport.as_bytes(x)
    backend.alltoall_base(*buffers, [16], [16], dist.AllToAllOptions()).wait()
    assert x.tolist() == gathered.tolist() == swapped.tolist() == [0, 1, 2, 3]
