"""Comparisons with real MindSpore, which MINDSPORE_PYTHON names. Run them with `make test-peer`."""

import os
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import training
from helpers import FIXTURES, ROOT, TinyNet, assert_close, normal, run_python

import zoospore as ms

pytestmark = pytest.mark.peer


def on_peer(script):
    """The value of the script's variable `result`, in which arrays have become lists."""
    ending = "\nimport pickle; pickle.dump(result, open('result.pickle', 'wb'))"
    Path("peer.py").write_text("import mindspore as ms, numpy as np\n" + script + ending)
    paths = os.pathsep.join(map(str, [ROOT / "tests", FIXTURES]))
    done = run_python("peer.py", python=os.environ["MINDSPORE_PYTHON"], PYTHONPATH=paths)
    assert done.returncode == 0, done.stderr
    return pickle.loads(Path("result.pickle").read_bytes())


def test_mindspore_loads_our_checkpoints():
    net, x = TinyNet(), normal(2, 2, 8, 8)
    net.set_train()(normal(4, 2, 8, 8))
    np.save("x.npy", x.asnumpy())
    for format in ("ckpt", "safetensors"):
        ms.save_checkpoint(net, "net", append_dict={"epoch": 3, "empty": x[:0]}, format=format)
        ms.save_checkpoint(ms.load_checkpoint(FIXTURES / "dtypes.ckpt"), "dtypes", format=format)
    outputs, tables = on_peer("""
from make_fixtures import TinyNet
result = [], []
for format in ("ckpt", "safetensors"):
    for crc_check in (False, True):
        net = TinyNet()
        ms.load_checkpoint(f"net.{format}", net, crc_check=crc_check, format=format)
        result[0].append(net(ms.Tensor(np.load("x.npy"))).asnumpy().tolist())
        # It cannot compute the CRC of bfloat16 in safetensors, not even for its own files.
        checked = crc_check and format == "ckpt"
        loaded = ms.load_checkpoint(f"dtypes.{format}", crc_check=checked, format=format)
        result[1].append({name: value.asnumpy().astype(float).tolist() for name, value in loaded.items()})
""")
    assert_close(outputs, [net.set_train(False)(x).asnumpy()] * 4)
    ours = {
        name: value.asnumpy().astype(float).tolist()
        for name, value in ms.load_checkpoint("dtypes.ckpt").items()
    }
    assert tables == [ours] * 4


def test_mindspore_passes_over_the_note_of_a_run():
    model = training.model()
    model.train(1, training.dataset())
    for format in ("ckpt", "safetensors"):
        ms.save_checkpoint(model.train_network, "run", format=format)
    tables = on_peer("""
files = [ms.load_checkpoint(f"run.{kind}", crc_check=True, format=kind) for kind in ("ckpt", "safetensors")]
result = [{name: value.asnumpy().tolist() for name, value in file.items()} for file in files]
""")
    assert (
        tables == [{each.name: each.asnumpy().tolist() for each in model.train_network.get_parameters()}] * 2
    )


def test_the_example_runs_on_mindspore():
    done = run_python(
        ROOT / "examples" / "train_lenet.py", "--epochs", "2", python=os.environ["MINDSPORE_PYTHON"]
    )
    assert done.returncode == 0 and "Reloaded from" in done.stdout, done.stderr


def test_map_tensors_go_both_ways():
    keys, rows = np.array([7, -2], np.int32), normal(2, 3).asnumpy()
    table = ms.experimental.MapParameter("table", key_tensor=ms.Tensor(keys), value_tensor=ms.Tensor(rows))
    ms.save_checkpoint([table], "ours")
    theirs = on_peer("""
from mindspore.experimental import MapParameter
class Net(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.table = MapParameter(key_dtype=ms.int32, value_dtype=ms.float32, value_shape=3, name="table")
net = Net()
ms.load_checkpoint("ours.ckpt", net, crc_check=True)
data = net.table.export_data()
result = [part.tolist() for part in data]
# Its CPU build has no kernel that exports by slices.
MapParameter.export_slice_data = lambda self, incremental: (*data, True)
ms.save_checkpoint(net, "theirs.ckpt")
""")
    assert_close((theirs, ms.load_checkpoint("theirs.ckpt")["table"]), [(keys, rows, [0, 0])] * 2)


NETWORK = """
from mindspore import nn


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc1, self.fc2, self.fc3, self.fc4 = (nn.Dense(4, 4) for _ in range(4))
        self.relu, self.top = nn.ReLU(), True

    def construct(self, x):
        x = self.relu(self.fc1(x))
        y = self.relu(self.fc2(x * 2) + x)
        if not self.top:
            return y
        y = self.fc4(self.fc3(y))
        return y
"""
PROGRAM = f"""
import runpy
import mindspore
from mindspore import boost, nn, rewrite
from network import Net

cases = runpy.run_path({str(Path(__file__).with_name("editing_cases.py"))!r})
result = cases["results"](mindspore, nn, rewrite, boost, Net())
"""


def test_networks_are_edited_alike():
    Path("network.py").write_text(NETWORK)
    facts, outputs = on_peer(PROGRAM)
    Path("ours.py").write_text(
        (NETWORK + PROGRAM.replace("from network import Net", "")).replace("mindspore", "zoospore")
    )
    our_facts, our_outputs = runpy.run_path("ours.py")["result"]
    assert our_facts == facts
    assert_close(our_outputs, outputs)
