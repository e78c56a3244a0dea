"""Lazy Parameters and sharded checkpoints. The first argument says which part of the story this job plays."""

import os
import signal
import sys
from pathlib import Path

import mindspore as ms
import pytest
from checking import RANK, SIZE, close
from mindspore import Tensor, mint, nn
from mindspore.parallel import strategy
from models import BATCH, Setup, alone, batch_for, configure, losses, step_for

from zoospore._core import lazy_data

SAVED = Setup(stages=2, mp=SIZE // 2, micro=2, level=3, tied=True, dropout=0.1)


def is_lazy(step):
    return all(lazy_data.source_of(each) for each in step.get_parameters() if each.size > 1)


def save():
    expected, _ = alone(SAVED, 4)
    configure(SAVED, strategy_ckpt_config={"save_file": f"strategies/{RANK}.ckpt"})
    step, batch = step_for(SAVED), batch_for(SAVED, RANK, SIZE)
    assert is_lazy(step) and "stage" in ms.explain(step, *batch) and is_lazy(step)
    close(losses(step, batch, 2), expected[:2], 1e-4)
    for folder, options in {
        "plain": {"async_save": True},
        "safe": {"format": "safetensors"},
        "sparse": {"remove_redundancy": True},
    }.items():
        Path(folder, f"rank_{RANK}").mkdir(parents=True)
        ms.save_checkpoint(step, f"{folder}/rank_{RANK}/net-1_2", integrated_save=False, **options)
    if RANK == 0:
        ms.save_checkpoint(step, "plain/rank_0/net-1_3", integrated_save=False)
    mint.distributed.barrier()
    for name in (f"plain/rank_{RANK}/net-1_2.ckpt", f"sparse/rank_{RANK}/net-1_2.ckpt"):
        ms.load_checkpoint(name, again := step_for(SAVED))
        assert again.parameter_layout_dict == step.parameter_layout_dict
        close(losses(again, batch, 2), expected[2:], 1e-4)
    strategy.enable_save_strategy_online()
    held = strategy.get_strategy_metadata(step)
    assert "layers.0.first.gamma" in held[0] and "layers.0.first.gamma" not in held[SIZE - 1]
    assert all(type(size) is int for *_, shape in held[0].values() for size in shape)
    # A network's entries include those of the optimizer that it was compiled with.
    assert strategy.get_current_strategy_metadata(step.network)[0].keys() == held[RANK].keys()
    if RANK == 0:
        ms.merge_pipeline_strategys("strategies", "merged.ckpt")
        ms.unified_safetensors("safe", "merged.ckpt", "unified")


def load():
    """On other ranks, without stages."""
    setup = Setup(micro=2, level=1, tied=True, dropout=0.1, full_batch=False)
    expected, _ = alone(setup, 4)
    configure(setup)
    ms.load_distributed_checkpoint(
        step := step_for(setup), format="safetensors", unified_safetensors_dir="unified"
    )
    for name, value in ms.load_checkpoint("plain").items():
        close(step.parameters_dict()[name], value.asnumpy(), 0)
    for source in ("plain", "safe", "sparse"):
        step = step_for(setup)
        ms.load_checkpoint(source, step)
        assert lazy_data.source_of(step.network.network.embed.embedding_table)
        close(losses(step, batch_for(setup, RANK, SIZE), 2), expected[2:], 1e-4)
    with pytest.raises(RuntimeError, match=r"another rank's slice|has shape"):
        ms.load_checkpoint(f"plain/rank_{1 - RANK}/net-1_2.ckpt", step)


class Killer(ms.Callback):
    def on_train_step_end(self, context):
        is_first = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
        if is_first and RANK == 1 and context.original_args().cur_step_num == 5:
            os.kill(os.getpid(), signal.SIGKILL)


def survive():
    def trained(callbacks):
        network = step_for(setup).network
        data = ms.dataset.NumpySlicesDataset(tuple(BATCH), shuffle=True).batch(8)
        ms.Model(network, optimizer=nn.Adam(network.trainable_params(), 0.01)).train(4, data, callbacks)
        return network.trainable_params()

    configure(setup := Setup(level=3, dropout=0.1, layers=1))
    weights = trained([ms.train.BackupAndRestore("backup"), Killer()])
    assert os.environ["TORCHELASTIC_RESTART_COUNT"] == "1" and not [*Path("backup").glob(f"rank_{RANK}/*")]
    for actual, expected in zip(weights, trained([]), strict=True):
        close(actual, Tensor(expected).asnumpy(), 0)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print(f"rank {RANK} passed")
