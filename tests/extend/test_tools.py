import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_close, graph_is_slow, normal
from training import batches, dataset, parts

import zoospore as ms
from zoospore import nn, tools
from zoospore.tools import _faults
from zoospore.utils import dryrun


@graph_is_slow
def test_marked_cells_are_dumped(context_mode, monkeypatch):
    settings = {"dump_mode": 2, "path": "dumps", "net_name": "net", "input_output": 2}
    Path("dump.json").write_text(json.dumps({"common_dump_settings": settings}))
    monkeypatch.setenv("MINDSPORE_DUMP_CONFIG", "dump.json")
    network, x = nn.SequentialCell(nn.Tanh(), nn.ReLU()), normal(3)
    tools.set_dump(network[0])
    network(x)
    tools.set_dump(network, False)
    network(x)
    [file] = Path("dumps/rank_0/net").iterdir()
    assert file.name.startswith("Tanh.output.0_float32")
    assert_close(np.load(file), np.tanh(x.asnumpy()))


@pytest.fixture
def checking():
    tools.sdc_detect_start()
    yield
    tools.sdc_detect_stop()


@graph_is_slow
def test_sound_products_pass_their_checksums(checking, context_mode):
    for dtype in (ms.float32, ms.float16, ms.bfloat16):
        network = nn.Dense(300, 5).to_float(dtype)
        ms.grad(network, 0, network.trainable_params())(normal(4, 300))
    assert not tools.get_sdc_detect_result() and tools.stress_detect() == 0


def test_a_wrong_product_is_found(checking, monkeypatch):
    def with_a_flipped_sign(a, b, product, start):
        return disagrees(a, b, torch.cat([-product[:1, :1], product[:1, 1:]], 1), start)

    disagrees = _faults.disagrees
    monkeypatch.setattr(_faults, "disagrees", with_a_flipped_sign)
    normal(1, 64) @ normal(64, 8)
    assert tools.get_sdc_detect_result()
    tools.sdc_detect_start()
    assert not tools.get_sdc_detect_result() and tools.stress_detect("hccs") == 1


def test_an_offloaded_tensor_lives_in_its_file():
    x = normal(3, 4).T
    expected = x.asnumpy().copy()
    assert x.offload("x.data") and Path("x.data").read_bytes() == expected.tobytes()
    x[0] = 0
    normal(2).offload("x.data")
    assert_close(x, expected * [[0], [1], [1], [1]])


def test_allocations_are_replayed_in_order(capsys):
    Path("blocks.csv").write_text(
        "start_time_stamp,end_time_stamp,size,type\n0,3,100,a\n4,9,64,b\n1,2,20,c\n"
    )
    ms.runtime.memory_replay("blocks.csv")
    assert "3 blocks: at most 120 B in use" in capsys.readouterr().out
    Path("blocks.csv").write_text("size\n1\n")
    with pytest.raises(ValueError, match="start_time_stamp"):
        ms.runtime.memory_replay("blocks.csv")


def test_a_landscape_passes_through_the_run():
    network, loss, optimizer = parts()
    options = {"landscape_size": 3, "unit": "epoch", "num_samples": 2, "intervals": [[1, 2, 3]]}
    collector = ms.SummaryCollector("run", collect_specified_data={"collect_landscape": options})
    ms.Model(network, loss, optimizer).train(3, dataset(1), collector)

    def setup():
        fresh, metrics = parts()[0], {"loss": ms.Loss()}
        return ms.Model(fresh, loss, metrics=metrics), fresh, dataset().map(lambda x: x, "x"), metrics

    landscape = ms.SummaryLandscape("run")
    landscape.gen_landscapes_with_multi_process(setup, {"num_samples": 1}, [0])
    x, y = map(ms.Tensor, batches(1)[0])
    path, result = np.load("run/landscape/epoch_1_3/path.npy"), np.load("run/landscape/result/loss.npy")
    final = float(loss(network(x), y))
    assert_close((path[-1], result[1, 1]), ([0, 0, final], final))
    assert path[0, 2] > path[1, 2] > final and result.max() > final
    landscape.clean_ckpt()
    with pytest.raises(FileNotFoundError, match="collect_landscape"):
        landscape.gen_landscapes_with_multi_process(setup)


def test_a_network_reads_the_queue_of_a_sink():
    helper = ms.DatasetHelper(dataset(2))
    (types, shapes), name = helper.types_shapes(), helper.iter.dataset.__transfer_dataset__.queue_name
    read = nn.GetNextSingleOp(types, shapes, name)
    assert_close([read() for _ in range(3)], [*batches(2), batches(1)[0]])
    with pytest.raises(ValueError, match="the batch is"):
        ms.ops.GetNext(types, [(2, 5), (-1,)], 2, name)()
    with pytest.raises(RuntimeError, match="no DatasetHelper"):
        ms.ops.GetNext(types, shapes, 2, "other")()


def test_mock_gives_its_stand_in_only_in_a_simulation(monkeypatch):
    monkeypatch.setenv("MS_SIMULATION_LEVEL", "")
    assert (dryrun.mock(1, 2), dryrun.mock(1, max, 3, 4)) == (2, 4)
    with pytest.warns(ms.ZoosporeWarning, match="still compute"):
        dryrun.set_simulation()
    assert dryrun.mock(1, 2) == 1
