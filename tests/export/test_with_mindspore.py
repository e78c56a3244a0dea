"""MindIR goes both ways between zoospore and real MindSpore, which MINDSPORE_PYTHON names."""

import os
from pathlib import Path

import export_models as models
import numpy as np
import pytest
from helpers import ROOT, assert_close, run_python

import zoospore as ms
from zoospore._core import nested

pytestmark = pytest.mark.peer

WRITE = """
net = models.network(name)
ms.export(net, x, file_name="theirs", file_format="MINDIR")
np.savez("weights", **{parameter.name: parameter.asnumpy() for parameter in net.get_parameters()})
"""
READ = """
def leaves(value):
    return sum(map(leaves, value), []) if isinstance(value, tuple) else [ms.Tensor(value).asnumpy()]
np.savez("results", *leaves(ms.nn.GraphCell(ms.load("ours.mindir"))(x)))
"""
#: MindSpore itself cannot export these.
ONLY_OURS = ("more_arithmetic", "indexing", "recurrent", "long_recurrent")


def on_peer(script, name):
    start = f"import mindspore as ms, numpy as np, export_models as models\nname = {name!r}\n"
    Path("peer.py").write_text(f"{start}x = models.batch(name, 2)\n{script}")
    done = run_python("peer.py", python=os.environ["MINDSPORE_PYTHON"], PYTHONPATH=str(ROOT / "tests"))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", [name for name in models.MODELS if name not in ONLY_OURS])
def test_we_run_its_file(name):
    # Its CPU build exports the newer layers, but does not run them.
    on_peer(WRITE + (READ.replace("ours", "theirs") if name != "mint_layers" else ""), name)
    x, net = models.batch(name, 2), models.network(name)
    found = ms.nn.GraphCell(ms.load("theirs.mindir"))(x)
    for key, values in np.load("weights.npz").items():
        net.parameters_dict()[key].set_data(ms.Tensor(values))
    assert_close(found, net(x), 1e-4)
    if Path("results.npz").exists():
        assert_close(nested.flatten(found)[0], list(np.load("results.npz").values()), 1e-4)


@pytest.mark.parametrize(
    ("name", "batch"),
    [*((name, 2) for name in models.MODELS), ("lenet", None), ("encoder", None), ("growing", None)],
)
def test_it_runs_our_file(name, batch):
    x, net = models.batch(name, 2), models.network(name)
    ms.export(
        net, ms.Tensor(shape=(batch, *x.shape[1:]), dtype=x.dtype), file_name="ours", file_format="MINDIR"
    )
    on_peer(READ, name)
    assert_close(list(map(ms.Tensor, np.load("results.npz").values())), nested.flatten(net(x))[0], 1e-4)


def test_it_runs_our_file_at_another_image_size():
    x, net = models.batch("small_resnet", 2), models.network("small_resnet")
    ms.export(
        net, ms.Tensor(shape=(None, 3, None, None), dtype=x.dtype), file_name="ours", file_format="MINDIR"
    )
    on_peer(READ, "small_resnet")
    assert_close(*np.load("results.npz").values(), net(x).asnumpy(), 1e-4)


def test_we_run_its_file_with_an_open_batch():
    """It tests the inputs' shapes, and has branches that raise."""
    on_peer(WRITE.replace("net, x,", "net, ms.Tensor(shape=(None, 5, 16), dtype=x.dtype),"), "encoder")
    net, loaded = models.network("encoder"), ms.nn.GraphCell(ms.load("theirs.mindir"))
    for key, values in np.load("weights.npz").items():
        net.parameters_dict()[key].set_data(ms.Tensor(values))
    assert_close(loaded(models.batch("encoder", 3)), net(models.batch("encoder", 3)), 1e-4)
