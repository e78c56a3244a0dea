"""What libraries rely on when they assemble their own trainers and checkpoint callbacks."""

import os
from pathlib import Path

import pytest
from zoospore.nn.wrap.cell_wrapper import _MicroBatch
from zoospore.parallel.shard import _DistributedTensorInfo
from zoospore.train._utils import get_parameter_redundancy, remove_param_redundancy
from zoospore.train.callback._checkpoint import CheckpointManager

import zoospore as ms
from zoospore import Tensor, nn


def test_a_manager_removes_only_its_own_files():
    names = [
        "a-1_1.ckpt",
        "a-1_2.ckpt",
        "a-1_10.ckpt",
        "a-2_1.ckpt",
        "a-best.ckpt",
        "a_1-1_1.ckpt",
        "a-1_1.txt",
    ]
    for minute, name in enumerate(names):
        Path(name).touch()
        os.utime(name, (60 * minute,) * 2)
    manager = CheckpointManager()
    manager.update_ckpoint_filelist(".", "a")
    assert manager.ckpoint_num == 4
    manager.remove_oldest_ckpoint_file()
    manager.keep_one_ckpoint_per_minutes(2, 200)
    assert manager.ckpoint_filelist == ["./a-1_2.ckpt", "./a-1_10.ckpt"]
    assert set(names) - set(os.listdir()) == {"a-1_1.ckpt", "a-2_1.ckpt"}


def test_each_slice_is_saved_by_one_of_its_holders():
    layout = ms.Layout((2, 2), ("dp", "mp"))
    assert _DistributedTensorInfo(layout("None", ("dp", "mp"))).sharding_strategy == [1, 4]
    found = get_parameter_redundancy({"v": layout("mp"), "w": layout("mp"), "x": layout("None")})
    assert found == {"v": ((0, 2), (1, 3)), "w": ((0, 2), (1, 3)), "x": ((0, 1, 2, 3),)}
    assert remove_param_redundancy(found) == {0: {"v", "x"}, 1: {"v"}, 2: {"w"}, 3: {"w"}}


def test_micro_batches(context_mode):
    x = Tensor([1.0, 2, 3, 4])
    assert [piece.tolist() for piece in _MicroBatch(2)(1, x, -x)] == [[3, 4], [-3, -4]]
    assert nn.PipelineCell(nn.Identity(), 2)(x).tolist() == [4, 6]
    with pytest.raises(KeyError, match="has no"):
        nn.PipelineCell(nn.Identity(), 2, {"head": 1})


def test_a_schedule_may_give_its_rate_in_two_shapes():
    @ms.jit(fullgraph=True)
    def rate(step):
        return (step / 4 if step < 4 else Tensor(1.0)).reshape(())

    assert [rate(Tensor([step])).item() for step in (1.0, 9.0)] == [0.25, 1]


def test_datasets_of_images_have_a_base_class():
    assert isinstance(ms.dataset.FakeImageDataset(1), ms.dataset.VisionBaseDataset)
    assert not isinstance(ms.dataset.NumpySlicesDataset([1]), ms.dataset.VisionBaseDataset)


def test_a_batch_without_a_map_keeps_its_columns():
    assert ms.dataset.NumpySlicesDataset({"a": [1, 2]}).batch(2, output_columns=["b"]).get_col_names() == [
        "a"
    ]
