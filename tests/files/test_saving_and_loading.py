"""Failed saves are reported and cost nothing; loading takes no more memory than the values."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import floats, run_python

import zoospore as ms
from zoospore import nn
from zoospore._formats import ckpt
from zoospore.train import _background

FORMATS = ["ckpt", "safetensors"]

FULL_DISK = """
import multiprocessing, resource, sys
import zoospore as ms

def save(format):
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    ms.save_checkpoint(ms.nn.Dense(100, 100), "net", async_save=True, format=format)

child = multiprocessing.get_context("fork").Process(target=save, args=["safetensors"])
child.start()
child.join()
unclosed = open("status.txt", "w")
unclosed.write(str(child.exitcode))
save("ckpt")
sys.exit(0)
"""


def test_a_failed_asynchronous_save_fails_the_process_and_leaves_the_old_file():
    for format in FORMATS:
        ms.save_checkpoint({"old": floats(1)}, "net", format=format)
    done = run_python("-B", "-c", FULL_DISK)
    assert done.returncode == 1 and Path("status.txt").read_text() == "1"
    assert done.stderr.count("The asynchronous save of") == 2
    assert [list(ms.load_checkpoint(f"net.{format}")) for format in FORMATS] == [["old"]] * 2
    assert len(list(Path().iterdir())) == 3


def test_a_failed_asynchronous_save_does_not_cost_the_next():
    _background.run(lambda: None, in_background=True)
    _background.then(lambda: Path("gone/net.ckpt").touch())
    with pytest.raises(FileNotFoundError):
        ms.save_checkpoint({"new": floats(1)}, "net.ckpt", async_save=True)
    assert list(ms.load_checkpoint("net.ckpt")) == ["new"]


PEAK = """
import sys
from pathlib import Path
import zoospore as ms

def kilobytes(name):
    return int(Path("/proc/self/status").read_text().split(name)[1].split()[0])

ms.load_checkpoint("small." + sys.argv[1])
Path("/proc/self/clear_refs").write_text("5")
before = kilobytes("VmRSS:")
loaded = ms.load_checkpoint("large." + sys.argv[1])
print(kilobytes("VmHWM:") - before)
"""


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 16])
@pytest.mark.parametrize("format", FORMATS)
def test_loading_peaks_near_the_size_of_the_file(format, count, monkeypatch):
    monkeypatch.setattr(ckpt, "PIECE_BYTES", 2**25)
    ms.save_checkpoint({"w": floats(1)}, "small", format=format)
    tensors = {f"w{at}": ms.ops.ones(2**25 // count) for at in range(count)}
    ms.save_checkpoint(tensors, "large", format=format)
    done = run_python("-c", PEAK, format)
    assert int(done.stdout) < 1.2 * 2**17, done.stderr


@pytest.mark.parametrize("format", FORMATS)
def test_loaded_values_do_not_depend_on_the_file(format):
    ms.save_checkpoint({"w": floats(1, 2)}, "net", format=format)
    ms.save_checkpoint({"w": floats(3, 4)}, "other", format=format)
    loaded = ms.load_checkpoint(f"net.{format}")["w"]
    shutil.copyfile(f"other.{format}", f"net.{format}")
    loaded += 1
    assert loaded.tolist() == [2, 3]


def test_appended_values_are_kept_or_refused():
    network = nn.Dense(2, 2)
    ms.save_checkpoint(network, "net.ckpt", append_dict={"tiny": 1e-60, "huge": 1e60, "rate": 0.5})
    loaded = ms.load_checkpoint("net.ckpt")
    assert [loaded[name].item() for name in ("tiny", "huge", "rate")] == [1e-60, 1e60, 0.5]
    assert loaded["rate"].dtype is ms.float32
    with pytest.raises(ValueError, match="does not fit in 64 bits"):
        ms.save_checkpoint(network, "net.ckpt", append_dict={"count": 2**64})
    with pytest.raises(ValueError, match="would be lost"):
        ms.save_checkpoint(network, "net.ckpt", append_dict={"weight": 1})


@pytest.mark.parametrize(("value", "dtype"), [(np.float32([1e5]), ms.float16), (np.int64([2**31]), ms.int32)])
def test_a_value_that_the_parameter_cannot_hold_is_refused(value, dtype):
    network = nn.Cell()
    network.w = ms.Parameter(ms.ops.zeros(1, dtype), requires_grad=False)
    with pytest.raises(RuntimeError, match="cannot hold"):
        ms.load_param_into_net(network, {"w": ms.Parameter(ms.Tensor(value), requires_grad=False)})
    ms.load_param_into_net(network, {"w": ms.Parameter(ms.Tensor(value // 4), requires_grad=False)})
    assert network.w.item() == pytest.approx(value[0] // 4, rel=1e-3)
