"""Each update rule against NumPy, and training from a checkpoint that MindSpore wrote."""

import numpy as np
import pytest
from helpers import FIXTURES, TinyNet, assert_close, floats, normal

import zoospore as ms
from zoospore import Parameter, Tensor, nn


def adam(w, g, s, t, nesterov=False, amsgrad=False):
    g = g / 2 + 0.1 * w
    s["m"], s["v"] = 0.9 * s.get("m", 0) + 0.1 * g, 0.999 * s.get("v", 0) + 0.001 * g * g
    s["peak"] = np.maximum(s.get("peak", 0), s["v"]) if amsgrad else s["v"]
    direction = 0.9 * s["m"] + 0.1 * g if nesterov else s["m"]
    return w - 0.1 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * direction / (np.sqrt(s["peak"]) + 0.01)


def adam_weight_decay(w, g, s, t):
    s["m"], s["v"] = 0.9 * s.get("m", 0) + 0.1 * g, 0.999 * s.get("v", 0) + 0.001 * g * g
    return w - 0.1 * (s["m"] / (np.sqrt(s["v"]) + 1e-6) + 0.1 * w)


def momentum(w, g, s, t, dampening=0, nesterov=False):
    s["b"] = 0.9 * s["b"] + (1 - dampening) * g if s else g
    return w - 0.1 * (g + 0.9 * s["b"] if nesterov else s["b"])


def rms_prop(w, g, s, t):
    s["s"], s["g"] = 0.9 * s.get("s", 1) + 0.1 * g * g, 0.9 * s.get("g", 0) + 0.1 * g
    s["b"] = 0.5 * s.get("b", 0) + 0.1 * g / np.sqrt(s["s"] - s["g"] ** 2 + 0.01)
    return w - s["b"]


def adagrad(w, g, s, t):
    s["a"] = s.get("a", 0.1) + g * g
    return w - 0.1 * g / np.sqrt(s["a"])


ADAM = {"eps": 0.01, "weight_decay": 0.1, "loss_scale": 2.0}


@pytest.mark.parametrize(
    ("kind", "settings", "rule", "variant"),
    [
        (nn.Adam, ADAM, adam, {}),
        (nn.Adam, ADAM | {"use_nesterov": True}, adam, {"nesterov": True}),
        (nn.Adam, ADAM | {"use_amsgrad": True}, adam, {"amsgrad": True}),
        (nn.AdamWeightDecay, {"weight_decay": 0.1}, adam_weight_decay, {}),
        (nn.Momentum, {"momentum": 0.9}, momentum, {}),
        (nn.Momentum, {"momentum": 0.9, "use_nesterov": True}, momentum, {"nesterov": True}),
        (nn.SGD, {"momentum": 0.9, "dampening": 0.3}, momentum, {"dampening": 0.3}),
        (nn.RMSProp, {"momentum": 0.5, "epsilon": 0.01, "centered": True}, rms_prop, {}),
        (nn.Adagrad, {}, adagrad, {}),
    ],
)
def test_update_rule(context_mode, kind, settings, rule, variant):
    weight, state = Parameter(normal(37), "w"), {}
    optimizer, expected = kind([weight], learning_rate=0.1, **settings), weight.asnumpy().astype(np.float64)
    for step in range(1, 5):
        gradient = normal(37, seed=step) / step**3
        optimizer((gradient,))
        expected = rule(expected, gradient.asnumpy(), state, step, **variant)
    assert_close([weight, optimizer.global_step], [expected, [4]], 2e-5)


def test_decay_groups_and_rates(context_mode):
    class Halving(nn.Cell):
        def construct(self, step):
            return 0.5 ** (step + 1)

    def weights():
        return [Parameter(floats(1), name) for name in ("norm.gamma", "bias", "w")]

    flat, grouped = weights(), weights()
    nn.SGD(flat, 1.0, weight_decay=0.5)((floats(0),) * 3)
    assert_close(flat, [[1], [0.5], [0.5]])
    groups = [
        {"params": grouped[2:], "lr": Halving()},
        {"params": grouped[:1], "weight_decay": 1.0},
        {"params": grouped[1:2], "lr": [1.0, 2.0]},
    ]
    optimizer = nn.SGD([*groups, {"order_params": grouped}], 0.5)
    for _ in range(2):
        optimizer((floats(0), floats(1), floats(1)))
    assert_close(grouped, [[0.25], [-2], [0.25]])
    with pytest.raises(RuntimeError, match="out of range"):
        optimizer((floats(0),) * 3)
    assert_close([grouped, optimizer.global_step], [[[0.25], [-2], [0.25]], [2]])


def test_training_resumes_with_mindspores_losses(context_mode):
    expected, net = np.load(FIXTURES / "net_expected.npz"), TinyNet()
    optimizer = nn.Adam(net.trainable_params(), learning_rate=0.01, eps=1e-3)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)
    assert ms.load_param_into_net(step, ms.load_checkpoint(FIXTURES / "net_with_adam.ckpt")) == ([], [])
    assert_close(net(Tensor(expected["input"])), expected["output"], 2e-5)
    step.set_train()
    losses = [
        step(Tensor(x), Tensor(y)).item()
        for x, y in zip(expected["train_inputs"], expected["train_labels"], strict=True)
    ]
    assert_close(losses, expected["train_losses"], 2e-5)
    assert_close(net.set_train(False)(Tensor(expected["input"])), expected["output_after_training"], 2e-5)
    expected.close()
