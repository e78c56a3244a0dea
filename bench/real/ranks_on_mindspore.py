"""The Llama's training step on several ranks. The argument is JSON, with its sizes and how it is split."""

import json
import sys
import time
from pathlib import Path

import timing
from real import data
from real.on_mindspore import DTYPES, Llama, ms, nn, ops

ms.communication.init()
RANK, SIZE = ms.communication.get_rank(), ms.communication.get_group_size()


class Loss(nn.Cell):
    def __init__(self, net):
        super().__init__()
        self.net = net

    def construct(self, ids, labels):
        logits = self.net(ids).float()
        return ops.cross_entropy(logits.reshape(-1, logits.shape[-1]), labels.reshape(-1))


def spread(net, stages, columns):
    """Over pipeline stages, and within each over a matrix of ranks for the batch and the products."""
    matrix = ms.Layout((SIZE // stages // columns, columns), ("dp", "mp"))
    ms.set_auto_parallel_context(pipeline_stages=stages, dataset_strategy=(matrix("dp", "None"),) * 2)
    net.norm.pipeline_stage = net.head.pipeline_stage = stages - 1
    for at, block in enumerate(net.blocks):
        block.pipeline_stage = at * stages // len(net.blocks)
        block.recompute()
        for layer in (block.q, block.k, block.v, block.gate, block.up):
            layer.shard(None, parameter_plan={"weight": matrix("mp", "None")})


def main(batch, dtype, steps, level=3, stages=1, columns=1, micro=1, saves=False, **sizes):
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_auto_parallel_context(
        parallel_mode="semi_auto_parallel",
        enable_parallel_optimizer=True,
        parallel_optimizer_config={"optimizer_level": f"level{level}"},
    )
    ms.set_seed(0)
    net = Llama(**sizes, dtype=DTYPES[dtype], stored=ms.float32)
    if stages * columns > 1:
        spread(net, stages, columns)
    optimizer = nn.AdamWeightDecay(net.trainable_params(), 1e-4, eps=1e-8)
    step = nn.TrainOneStepCell(nn.PipelineCell(Loss(net), micro), optimizer).set_train()
    ids, labels = (ms.Tensor(data.integers(sizes["vocab"], batch, sizes["tokens"])) for _ in range(2))

    def saving_seconds():
        Path(f"rank_{RANK}").mkdir()
        start = time.perf_counter()
        ms.save_checkpoint(step, f"rank_{RANK}/llama.ckpt", integrated_save=False, async_save=SIZE > 1)
        return time.perf_counter() - start

    if steps:
        timing.on_each_rank(
            lambda: step(ids, labels).item(), steps, **{"save_s": saving_seconds} if saves else {}
        )
    else:
        step(ids, labels)
        print(json.dumps({"peak_mb": timing.peak_mb()}))


main(**json.loads(sys.argv[1]))
