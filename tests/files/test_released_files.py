"""Files that an earlier release stored still open, whole."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from data.records import plain
from fixtures import stored
from helpers import ROOT, assert_close

import zoospore as ms
from zoospore import dataset, mindrecord, nn


@pytest.fixture(autouse=True)
def copies(fresh_state):
    shutil.copytree(ROOT / "tests/fixtures/f43df00", ".", dirs_exist_ok=True)


def exactly(tensors):
    return {name: (x.dtype, x.shape, x.asnumpy().tobytes()) for name, x in tensors.items()}


@pytest.mark.parametrize("suffix", ["ckpt", "safetensors"])
def test_every_dtype(suffix):
    assert exactly(ms.load_checkpoint(f"dtypes.{suffix}")) == exactly(stored.tensors(suffix == "ckpt"))


@pytest.mark.parametrize(("suffix", "extras"), [("ckpt", stored.EXTRAS), ("safetensors", {})])
def test_a_network_and_what_was_appended(suffix, extras):
    loaded, weights = ms.load_checkpoint(f"net.{suffix}", crc_check=True), stored.Net().parameters_dict()
    assert loaded.keys() == {*weights, *extras}
    assert_close([loaded[name] for name in weights], list(weights.values()), 1e-6)
    assert {name: np.asarray(loaded[name]).item() for name in extras} == extras


def test_a_checkpoint_from_training():
    loaded, net = ms.load_checkpoint("run-1_2.ckpt"), nn.Dense(2, 1)
    assert (int(loaded["epoch_num"]), int(loaded["step_num"])) == (1, 2)
    assert {"moment1.weight", "moment2.bias", "global_step"} <= loaded.keys()
    assert ms.load_param_into_net(net, loaded)[0] == []
    assert_close(net.trainable_params(), stored.training(1, []).trainable_params(), 1e-5)


@pytest.mark.parametrize("name", ["sharded.mindrecord1", "appended.mindrecord"])
def test_mindrecord_is_read_and_extended(name):
    assert plain(mindrecord.FileReader(name).get_next()) == plain(map(stored.row, range(7)))
    assert len(dataset.MindDataset(name)) == 7
    page = mindrecord.MindPage(name)
    page.category_field = "label"
    assert plain(page.read_at_page_by_name("-1", 0, 9)) == plain(map(stored.row, (0, 3, 6)))
    writer = mindrecord.FileWriter.open_for_append(name)
    writer.write_raw_data([stored.row(7), stored.row(8)])
    writer.commit()
    assert plain(mindrecord.FileReader(name).get_next()) == plain(map(stored.row, range(9)))


@pytest.mark.parametrize(("name", "batch"), [("fixed", 2), ("open", 1), ("open", 9)])
def test_mindir(name, batch):
    x = stored.images(batch)
    assert_close(nn.GraphCell(ms.load(f"{name}.mindir"))(x), stored.Net()(x), 1e-5)


def test_pickled_objects():
    loaded, x = pickle.loads(Path("objects.pickle").read_bytes()), ms.Tensor([[1.0, 2.0]])
    assert {name: type(value) for name, value in loaded.items()} == {
        name: type(value) for name, value in stored.objects().items()
    }
    assert (loaded["tensor"].tolist(), loaded["parameter"].name) == ([1, 2], "w")
    assert_close([ms.jit(loaded["net"])(x), loaded["sparse"].to_dense()], [[[3]], [[0, 3]]])
