import inspect
import threading
from pathlib import Path

import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import cli, nn
from zoospore.experimental import optim
from zoospore.train import _background


def test_an_asynchronous_save_keeps_the_values_of_its_call():
    weight, gate = ms.Parameter(floats(1, 2), "w"), threading.Event()
    ms.save_checkpoint([weight], "a", async_save=True)
    ms.ops.assign(weight, floats(3, 4))
    _background.then(gate.wait)
    assert ms.async_ckpt_thread_status()
    gate.set()
    assert_close(ms.load_checkpoint("a.ckpt"), {"w": floats(1, 2)})
    assert not ms.async_ckpt_thread_status()


def test_a_failed_asynchronous_save_is_raised_and_removes_nothing():
    ms.save_checkpoint({"w": floats(1)}, "old")
    ms.save_checkpoint({"w": "text"}, "new", async_save=True, format="safetensors")
    _background.then(Path("old.ckpt").unlink)
    with pytest.raises(TypeError, match="cannot hold"):
        ms.load_checkpoint("old.ckpt")
    assert [path.name for path in Path().iterdir()] == ["old.ckpt"]


def test_an_asynchronous_load_changes_the_network_when_asked():
    saved, network = nn.Dense(2, 2), nn.Dense(2, 2, weight_init="zeros")
    ms.save_checkpoint(saved, "a")
    pending = ms.load_checkpoint_async("a.ckpt", network)
    assert not network.weight.asnumpy().any()
    assert list(pending.result()) == ["weight", "bias"]
    assert_close(network.weight, saved.weight, 0)


def test_folders_are_converted_and_back():
    Path("in/rank_0").mkdir(parents=True)
    for name in ("in/rank_0/best", "in/other"):
        ms.save_checkpoint({"w": floats(1, 2)}, name)
    ms.ckpt_to_safetensors("in", "out", {"w": "v"}, "^best")
    ms.safetensors_to_ckpt("out/rank_0/best.safetensors")
    assert sorted(path.name for path in Path("out").rglob("*.*")) == ["best.ckpt", "best.safetensors"]
    assert_close(ms.load_checkpoint("out/rank_0/best.ckpt"), {"v": floats(1, 2)})
    assert ms.get_ckpt_path_with_strategy("in/other.ckpt", "") == "in/other.ckpt"
    assert ms.get_ckpt_path_with_strategy("in/none.ckpt", "") is None


def test_the_commands(capsys):
    ms.save_checkpoint(nn.Dense(2, 3), "a")
    cli.main(["convert", "a.ckpt", "b.safetensors"])
    cli.main(["inspect", "b.safetensors"])
    assert capsys.readouterr().out.splitlines() == [
        "bias    Float32     (3,)",
        "weight  Float32     (3, 2)",
        "2 tensors, 9 elements, 36 bytes",
    ]
    with pytest.raises(SystemExit, match="no such file"):
        cli.main(["inspect", "c.ckpt"])
    with pytest.raises(SystemExit, match="must end in"):
        cli.main(["convert", "a.ckpt", "b.npz"])


def test_no_state_of_an_optimizer_is_loaded_as_a_weight():
    network, state = nn.Dense(2, 2), {}
    for module in (nn, optim):
        for kind in vars(module).values():
            if isinstance(kind, type) and module.Optimizer in kind.__mro__[1:] and kind is not nn.LARS:
                _, *others = inspect.signature(kind).parameters.values()
                required = [
                    0.1 for each in others if each.default is each.empty and each.kind != each.VAR_KEYWORD
                ]
                state |= kind(network.trainable_params(), *required).parameters_dict()
    del state["weight"], state["bias"]
    assert {"moment1.weight", "exp_avg.bias"} < state.keys()
    with pytest.warns(ms.ZoosporeWarning, match="2 of 2"):
        ms.load_param_into_net(network, state)
