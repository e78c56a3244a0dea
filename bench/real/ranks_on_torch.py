"""The same step with FSDP2: each block is a unit that is gathered again for the backward pass."""

import json
import sys

import timing
import torch
import torch.distributed as dist
from real import data
from real.on_torch import Llama, adamw, tensor
from torch.distributed.fsdp import fully_shard
from torch.nn import functional as F


def main(batch, dtype, steps, compiles=False, **sizes):
    dist.init_process_group("gloo")
    mesh = dist.init_device_mesh("cpu", (dist.get_world_size(),))
    net = Llama(**sizes, dtype=getattr(torch, dtype), stored=torch.float32)
    for block in net.blocks:
        if compiles:
            block.compile()
        fully_shard(block, mesh=mesh)
    fully_shard(net.head, mesh=mesh, reshard_after_forward=False)
    fully_shard(net, mesh=mesh)
    optimizer = adamw(net, 1e-4)
    ids, labels = (tensor(data.integers(sizes["vocab"], batch, sizes["tokens"])) for _ in range(2))

    def step():
        optimizer.zero_grad()
        loss = F.cross_entropy(net(ids).float().flatten(0, 1), labels.flatten())
        loss.backward()
        optimizer.step()
        return loss.item()

    timing.on_each_rank(step, steps)
    dist.destroy_process_group()


main(**json.loads(sys.argv[1]))
