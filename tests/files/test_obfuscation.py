import numpy as np
import pytest
from helpers import assert_close, graph_is_slow, normal

import zoospore as ms
from zoospore import nn
from zoospore.safeguard import load_obf_params_into_net, obfuscate_ckpt

X = normal(2, 4)


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Dense(4, 4, activation="tanh"), nn.Dense(4, 4)

    def construct(self, x):
        return self.down(self.up(x))


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.blocks = nn.CellList([Block(), Block()])

    def construct(self, x):
        for block in self.blocks:
            x = block(x)
        return x


def product(x, y, **flags):
    return [{"name": "matmul", "input_x": x, "input_y": y, **flags}]


KEY, LAYERS = "obf_metadata_${layer}", {"layers": [0, 1]}
PERMUTED = {
    "obf_metadata_config": [
        {"name": KEY, "shape": [4, 4], "type": "rearrange", "save_metadata": True, **LAYERS}
    ],
    "weight_obf_config": [
        {"target": f"blocks/${{layer}}/up/{name}", "weight_obf_ops": product(KEY, name), **LAYERS}
        for name in ("weight", "bias")
    ],
    "network_obf_config": [
        {"module": "/blocks/${layer}", "target": "up", "insert_ops": product("output", KEY), **LAYERS}
    ],
}


def saved():
    network = Net()
    ms.save_checkpoint(network, "net")
    return network


@graph_is_slow
@pytest.mark.parametrize(
    "plan",
    [
        {"target_modules": ["blocks", "up|down"]},
        {"target_modules": ["blocks", "down", "obfuscate_layers:1"]},
        {"obf_config": PERMUTED},
    ],
    ids=["all", "first", "permuted"],
)
def test_only_the_metadata_gives_the_results(plan, context_mode, monkeypatch):
    network, hidden, generator = saved(), Net(), np.random.default_rng(1)
    monkeypatch.setattr(np.random, "default_rng", lambda: generator)
    metadata = obfuscate_ckpt(network, ".", **plan)
    ms.load_checkpoint("net_obf.ckpt", hidden)
    assert_close(load_obf_params_into_net(hidden, **plan)(X, metadata), network(X), 1e-4)
    assert (hidden(X) - network(X)).abs().max() > 1e-2


def test_ratios_stand_for_the_metadata():
    network, hidden, targets = saved(), Net(), ["blocks", "up", "obfuscate_layers:all"]
    ratios = ms.Tensor(np.concatenate(list(obfuscate_ckpt(network, ".", targets).values())))
    ms.load_checkpoint("net_obf.ckpt", hidden)
    assert_close(load_obf_params_into_net(hidden, targets, ratios)(X), network(X), 1e-4)
    with pytest.raises(TypeError, match="last argument"):
        load_obf_params_into_net(hidden, targets)(X)


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        (["layers", "up"], "no child"),
        (["blocks", "side"], "no layer"),
        (["blocks", "up", "3"], "must be like"),
    ],
)
def test_a_wrong_target_is_refused(targets, words):
    with pytest.raises(ValueError, match=words):
        obfuscate_ckpt(saved(), ".", targets)


def test_a_weight_that_would_stay_plain_is_refused():
    with pytest.raises(ValueError, match=r"no checkpoint .* has 'blocks.0.up.bias'"):
        obfuscate_ckpt(Net(), ".", ["blocks", "up"])
