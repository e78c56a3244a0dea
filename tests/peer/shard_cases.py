"""Re-cuts checkpoints with either framework. As a script it uses real MindSpore."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np

WEIGHTS = {
    "w": np.arange(64, dtype=np.float32).reshape(8, 8),
    "v": -np.arange(32, dtype=np.float16).reshape(8, 4),
    "bias": np.arange(8, dtype=np.int32),
}
#: For each stage and name: the device matrix, the tensor map, and the optimizer shards' step and size.
STRATEGIES = {
    "tensor4": [{"w": ([2, 2], [[0, 1]], 0, 0), "v": ([4], [[-1, 0]], 0, 0), "bias": ([2, 2], [[0]], 0, 0)}],
    "optimizer4": [
        {"w": ([2, 2], [[0, -1]], 2, 2), "v": ([2, 2], [[-1, 1]], 1, -1), "bias": ([4], [[-1]], 1, 2)}
    ],
    "nested4": [
        {"w": ([2, 2], [[0, 1], [-1]], 0, 0), "v": ([4], [[0, -1]], 0, 0), "bias": ([4], [[-1]], 0, 0)}
    ],
    "pipeline4": [
        {"w": ([2], [[0, -1]], 0, 0), "bias": ([2], [[-1]], 0, 0)},
        {"v": ([2], [[-1, 0]], 0, 0), "bias": ([2], [[-1]], 0, 0)},
    ],
    "tensor2": [{"w": ([2], [[-1, 0]], 0, 0), "v": ([2], [[0, -1]], 0, 0), "bias": ([2], [[-1]], 0, 0)}],
}
FOUR = [name for name in STRATEGIES if name.endswith("4")]
#: Each step reads the folder that an earlier one wrote.
STEPS = [
    *(("whole", name) for name in STRATEGIES),
    *itertools.product(FOUR, ("tensor2", "whole")),
    *(("tensor2", name) for name in FOUR),
    ("optimizer4", "pipeline4"),
]


def write_strategies(folder):
    from mindspore.train import node_strategy_pb2

    for title, stages in STRATEGIES.items():
        (folder / title).mkdir(parents=True)
        for stage, layouts in enumerate(stages):
            message = node_strategy_pb2.ParallelStrategyMap(current_stage=7)
            message.parallel_strategy_item.add(node_name="MatMul").parallel_strategys.stage = stage
            for name, (devices, maps, step, size) in layouts.items():
                layout = message.parallel_layout_item.add(param_name=name).parallel_layouts
                layout.dev_matrix.add(dim=devices)
                for axes in maps:
                    layout.tensor_map.add(dim=axes)
                layout.param_split_shape.add()
                layout.indices_offset.add()
                layout.field, layout.opt_weight_shard_step, layout.opt_weight_shard_size = 0, step, size
            (folder / title / f"stage{stage}.ckpt").write_bytes(message.SerializeToString())


def run(ms, strategies, out, inputs):
    """Writes below `out`, from the checkpoints below `inputs`."""
    files = {name: str(strategies / name / "stage0.ckpt") for name in STRATEGIES}
    files |= {"whole": None, "pipeline4": str(out / "merged.ckpt")}
    (out / "whole-whole/rank_0").mkdir(parents=True)
    ms.parallel.merge_pipeline_strategys(str(strategies / "pipeline4"), files["pipeline4"])
    values = [{"name": name, "data": ms.Tensor(value)} for name, value in WEIGHTS.items()]
    ms.save_checkpoint(values, str(out / "whole-whole/rank_0/net0.ckpt"), append_dict={"epoch_num": 3})
    for source, target in STEPS:
        folders = str(inputs / f"whole-{source}"), str(out / f"{source}-{target}")
        ms.parallel.transform_checkpoints(*folders, "net", files[source], files[target])
    lists = {
        f"{source} {rank}": sorted(ms.parallel.rank_list_for_transform(rank, files[source], files["tensor2"]))
        for source, rank in itertools.product(("whole", "tensor2", "tensor4", "optimizer4"), range(2))
    }
    (out / "ranks.json").write_text(json.dumps(lists, default=int))
    saved, unified = str(out / "safetensors"), str(out / "unified")
    for rank in range(4):
        (folder := Path(saved, f"rank_{rank}")).mkdir(parents=True)
        slices = ms.load_checkpoint(str(inputs / f"whole-optimizer4/rank_{rank}/net{rank}.ckpt"))
        ms.save_checkpoint(slices, str(folder / "net.safetensors"), format="safetensors")
    ms.parallel.unified_safetensors(saved, files["optimizer4"], unified, max_process_num=2)
    cut_unified(ms, strategies, inputs, out / "from-unified")


def cut_unified(ms, strategies, inputs, out):
    for rank in range(4):
        ms.parallel.load_distributed_checkpoint(
            None,
            predict_strategy=str(strategies / "tensor4/stage0.ckpt"),
            format="safetensors",
            unified_safetensors_dir=str(inputs / "unified"),
            dst_safetensors_dir=str(out),
            rank_id=rank,
        )


if __name__ == "__main__":
    import mindspore

    root = Path(sys.argv[1])
    if (root / "ours").exists():
        cut_unified(mindspore, root / "strategies", root / "ours", root / "theirs-from-ours")
    else:
        write_strategies(root / "strategies")
        run(mindspore, root / "strategies", root / "theirs", root / "theirs")
