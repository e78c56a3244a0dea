"""Merging and re-cutting sharded checkpoints."""

import json
import shutil
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import zoospore as ms
from zoospore._distributed.layouts import Axis, Split

W = np.arange(32, dtype=np.float32).reshape(8, 4)


def layout(devices, tensor_map, **more):
    return {"dev_matrix": devices, "tensor_map": tensor_map, **more}


def shared(step, size):
    return {"opt_weight_shard_step": step, "opt_weight_shard_size": size}


#: A layout, and the slice of each rank.
CUTS = {
    "rows": (layout([2], [0, -1]), [W[:4], W[4:]]),
    "copies": (layout([2, 2], [-1, 0]), [W[:, :2], W[:, 2:]] * 2),
    "blocks": (layout([2, 2], [0, 1]), [W[:4, :2], W[4:, :2], W[:4, 2:], W[4:, 2:]]),
    "two device axes": (layout([2, 2], [[0, 1], -1]), [W[:2], W[4:6], W[2:4], W[6:]]),
    "optimizer": (layout([2, 2], [-1, 0], **shared(2, -1)), [W[:4, :2], W[:4, 2:], W[4:, :2], W[4:, 2:]]),
    "optimizer groups": (layout([4], [-1, -1], **shared(1, 2)), [W[:4], W[4:]] * 2),
    "unequal": (layout([2], [0, -1], param_split_shape=[3, 5]), [W[:3], W[3:]]),
    "fields": (layout([2], [0, -1], field=2), [W[[0, 1, 4, 5]], W[[2, 3, 6, 7]]]),
}


def strategy(file, stage=0, **layouts):
    Path(file).parent.mkdir(exist_ok=True)
    document = {"parallel_strategy_item": {"MatMul": {"stage": stage}}, "parallel_layout_item": layouts}
    Path(file).write_text(json.dumps(document))
    return file


def save(ranks, format="ckpt", **extra):
    files = [f"src/rank_{rank}/net.{format}" for rank in range(len(ranks))]
    for file, arrays in zip(files, ranks, strict=True):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        ms.save_checkpoint(
            {k: ms.Tensor(v) for k, v in arrays.items()}, file, append_dict=extra, format=format
        )
    return files


def sharded(cut, format="ckpt", **extra):
    return save([{"w": part} for part in CUTS[cut][1]], format, **extra), strategy("src.json", w=CUTS[cut][0])


def read(file, name="w"):
    return ms.load_checkpoint(file)[name].asnumpy()


class Net(ms.nn.Cell):
    def __init__(self, shape=W.shape):
        super().__init__()
        self.w = ms.Parameter(np.zeros(shape, np.float32), "w")


@pytest.mark.parametrize(("source", "target"), list(pairwise([*CUTS, "rows"])))
def test_each_rank_gets_its_slice(source, target):
    files, old = sharded(source, epoch_num=3, note="kept")
    new = strategy("dst.json", w=CUTS[target][0])
    ms.transform_checkpoints("src", "dst", "net", old, new)
    for rank, expected in enumerate(CUTS[target][1]):
        needed = {holder: files[holder] for holder in ms.rank_list_for_transform(rank, old, new)}
        ms.transform_checkpoint_by_rank(rank, needed, "one.ckpt", old, new)
        assert_array_equal(read("one.ckpt"), expected, strict=True)
        assert_array_equal(read(f"dst/rank_{rank}/net{rank}.ckpt"), expected, strict=True)
    assert (read("one.ckpt", "epoch_num"), ms.load_checkpoint("one.ckpt")["note"]) == (3, "kept")


@pytest.mark.parametrize("cut", CUTS)
def test_slices_merge(cut):
    layouts = ms.build_searched_strategy(strategy("s.json", w=CUTS[cut][0]))
    merged = ms.merge_sliced_parameter([ms.Parameter(part, "w", False) for part in CUTS[cut][1]], layouts)
    assert_array_equal(merged.asnumpy(), W, strict=True)
    assert (merged.name, merged.requires_grad) == ("w", False)


def test_slices_merge_by_a_networks_own_layout():
    slices = [ms.Parameter(part, "w") for part in CUTS["copies"][1]]
    own = {"w": Split(W.shape, ((), (Axis(2, 1),)))}
    assert_array_equal(ms.merge_sliced_parameter(slices, own).asnumpy(), W)
    with pytest.raises(ValueError, match="not split among 3 ranks"):
        ms.merge_sliced_parameter(slices[:3], own)


def test_only_the_nearest_copy_is_needed():
    file = strategy("s.json", w=CUTS["copies"][0])
    assert [ms.rank_list_for_transform(rank, file) for rank in (0, 3)] == [[0, 1], [2, 3]]
    assert ms.rank_list_for_transform(3, file, file) == [3]
    with pytest.raises(ValueError, match="4 ranks, so no rank 4"):
        ms.rank_list_for_transform(4, file, file)


@pytest.mark.parametrize("merged", ["all.ckpt", "stages/all.json"])
def test_pipeline_stages(merged):
    strategy("stages/b.json", 1, v=layout([2], [-1, 0]))
    with pytest.raises(ValueError, match="no strategy file of stage 0"):
        ms.merge_pipeline_strategys("stages", merged)
    first = strategy("stages/a.json", 0, w=layout([2], [0, -1]))
    for _ in range(2):
        ms.merge_pipeline_strategys("stages", merged)
    assert list(ms.build_searched_strategy(merged)) == ["0-w", "1-v"]
    save([{"w": W, "v": -W}])
    ms.transform_checkpoints("src", "cut", "net", None, merged)
    assert list(ms.load_checkpoint("cut/rank_3/net3.ckpt")) == ["v"]
    ms.transform_checkpoints("cut", "back", "net", merged, output_format="safetensors")
    assert_array_equal(read("back/rank_0/net0.safetensors", "v"), -W)
    with pytest.raises(ValueError, match="merge_pipeline_strategys first"):
        ms.transform_checkpoints("cut", "back", "net", first)
    for rank in (2, 3):
        shutil.rmtree(f"cut/rank_{rank}")
    with pytest.raises(ValueError, match="'v' is on rank 2, whose checkpoint is missing"):
        ms.transform_checkpoints("cut", "back", "net", merged)


def test_ranks_load_into_a_network():
    files, old = sharded("optimizer", epoch_num=3)
    whole, half = Net(), Net((4, 4))
    assert ms.load_distributed_checkpoint(whole, files, train_strategy_filename=old) is True
    ms.load_distributed_checkpoint(half, files, {"w": ([2], [0, -1], [4, 4], 0)}, old, rank_id=1)
    assert_array_equal(whole.w.asnumpy(), W)
    assert_array_equal(half.w.asnumpy(), W[4:])
    with pytest.raises(ValueError, match="4 ranks, but got 3 files"):
        ms.load_distributed_checkpoint(whole, files[:3], train_strategy_filename=old)


def test_encrypted_ranks_load_into_a_network():
    (files, old), net, key = sharded("optimizer"), Net(), bytes(16)
    for file in files:
        ms.save_checkpoint(ms.load_checkpoint(file), file, enc_key=key)
    ms.load_distributed_checkpoint(net, files, train_strategy_filename=old, dec_key=key)
    assert_array_equal(net.w.asnumpy(), W)


def test_a_unified_folder_is_loaded_and_cut():
    _, old = sharded("blocks", "safetensors", epoch_num=3)
    ms.unified_safetensors("src", old, "one")
    net, options = Net(), {"format": "safetensors", "unified_safetensors_dir": "one"}
    assert ms.load_distributed_checkpoint(net, **options) == ([], ["epoch_num"])
    assert_array_equal(net.w.asnumpy(), W)
    options |= {"predict_strategy": strategy("dst.json", u=CUTS["rows"][0]), "name_map": {"w": "u"}}
    ms.load_distributed_checkpoint(None, dst_safetensors_dir="dst", **options)
    assert_array_equal(read("dst/rank_1/net.safetensors", "u"), W[4:])
    assert_array_equal(
        ms.load_distributed_checkpoint(None, return_param_dict=True, **options)["u"].asnumpy(), W[:4]
    )
    Path("one/param_name_map.json").write_text('{"w": "../src/rank_0/net.safetensors"}')
    with pytest.raises(ValueError, match="does not map names to files in its folder"):
        ms.load_distributed_checkpoint(net, **options)


def test_unifying_in_partitions_from_files_without_copies():
    save([{"a": W, "c": W}, {"b": -W}], "safetensors")
    old = strategy("s.json", **dict.fromkeys("abc", layout([2], [-1, -1])))
    options = {"choice_func": {"a": True, "b": "z", "c": False}.get, "merge_with_redundancy": False}
    ms.unified_safetensors("src", old, "one", split_dst_file=(2, 2), **options)
    assert sorted(path.name for path in Path("one").iterdir()) == ["param_name_map.json", "part1.safetensors"]
    assert_array_equal(read("one/part1.safetensors", "z"), -W)
    assert json.loads(Path("one/param_name_map.json").read_text()) == {
        "metadata": {"total_size": 2 * W.nbytes},
        "weight_map": {"a": "part0.safetensors", "z": "part1.safetensors"},
    }
    with pytest.raises(ValueError, match="both 'a' and 'c' would be named 'x'"):
        ms.unified_safetensors("src", old, "one", choice_func=lambda name: "x")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.unlink(), "'w' is on rank 1, whose checkpoint is missing"),
        (lambda file: file.write_bytes(file.read_bytes()[:-30]), "rank_1.*truncated"),
        (lambda file: file.write_bytes(b""), "rank_1.*empty"),
        (lambda file: ms.save_checkpoint({"v": 1}, file), "rank 1, whose checkpoint lacks it"),
        (
            lambda file: ms.save_checkpoint({"w": ms.Tensor(W)}, file),
            r"'w'.*rank 1 has float32 of shape \(8, 4\)",
        ),
        (lambda _: strategy("src.json", w=layout([2], [0])), "'w'.*its layout has 1 axes"),
        (lambda _: strategy("src.json", w=layout([2], [1, -1])), "'w'.*tensor map"),
        (lambda _: strategy("src.json", w=layout([2**40], [0, -1])), "'w'.*impossible"),
        (lambda _: strategy("src.json", w=layout([2], [0, -1], **shared(1, 2))), "'w'.*optimizer shards"),
        (lambda _: strategy("dst.json", w=layout([3], [0, -1])), "'w'.*3 equal parts"),
        (lambda _: Path("src.json").write_text('{"parallel'), "src.json.*truncated"),
        (lambda _: Path("src.json").write_bytes(b"\x08\x01\x1a\x20\x0a"), "src.json.*truncated"),
        (lambda file: shutil.copy(file, "src.json"), "src.json.*another format"),
    ],
)
def test_bad_input_is_named_and_leaves_the_old_result(spoil, message):
    files, old = sharded("rows")
    new = strategy("dst.json", w=layout([1], [-1, -1]))
    ms.transform_checkpoints("src", "dst", "net", old, new)
    spoil(Path(files[1]))
    with pytest.raises(ValueError, match=message):
        ms.transform_checkpoints("src", "dst", "net", old, new)
    assert [path.name for path in Path("dst/rank_0").iterdir()] == ["net0.ckpt"]
    assert_array_equal(read("dst/rank_0/net0.ckpt"), W)


def test_an_optimizers_state_is_cut_as_its_weight_is():
    save([{"w": part, "moments.w": part} for part in CUTS["rows"][1]])
    ms.transform_checkpoints("src", "dst", "net", strategy("s.json", w=CUTS["rows"][0]))
    assert_array_equal(ms.load_checkpoint("dst/rank_0/net0.ckpt")["moments.w"].asnumpy(), W)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_other_slices_without_a_layout_are_refused(dtype):
    save([{"w": part, "table": part.astype(dtype)} for part in CUTS["rows"][1]])
    with pytest.raises(ValueError, match="'table' differs between the ranks"):
        ms.transform_checkpoints("src", "dst", "net", strategy("s.json", w=CUTS["rows"][0]))


def test_the_latest_step_is_taken_and_must_be_that_of_every_rank():
    files, old = sharded("rows")
    for file in map(Path, files):
        ms.save_checkpoint({"w": ms.Tensor(0 * W[:4])}, file.with_name("net-9_1.ckpt"))
        file.rename(file.with_name("net-10_1.ckpt"))
    ms.transform_checkpoints("src", "dst", "net", old)
    assert_array_equal(read("dst/rank_0/net0.ckpt"), W)
    Path("src/rank_1/net-10_1.ckpt").unlink()
    with pytest.raises(ValueError, match="are of different steps"):
        ms.transform_checkpoints("src", "dst", "net", old)


def test_few_tensors_are_in_memory_at_once():
    half, names = np.ones(2**15, np.float32), [f"w{at}" for at in range(24)]
    save([dict.fromkeys(names, half)] * 2)
    old = strategy("s.json", **dict.fromkeys(names, layout([2], [0])))
    ms.build_searched_strategy(old)
    tracemalloc.start()
    try:
        ms.transform_checkpoints("src", "dst", "net", old)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5 * 2 * half.nbytes


def test_segments_load_as_one():
    ms.save_checkpoint({"w": ms.Tensor(W)}, "a.ckpt")
    ms.save_checkpoint({"step": 3}, "b.ckpt")
    net = Net()
    assert list(ms.load_segmented_checkpoints(".", net)) == ["w", "step"]
    assert list(ms.load_segmented_checkpoints(".", filter_prefix="w")) == ["step"]
    assert_array_equal(net.w.asnumpy(), W)
    with pytest.raises(ValueError, match="'nowhere' is not a folder"):
        ms.load_segmented_checkpoints("nowhere")


def test_group_files():
    Path("group.pb").write_bytes(b"\x12\x04\x08\x00\x08\x04")
    assert ms.restore_group_info_list("group.pb") == [0, 4]
    Path("group.pb").write_bytes(b"\x12\x04\x08")
    with pytest.raises(ValueError, match=r"group\.pb.*truncated"):
        ms.restore_group_info_list("group.pb")
