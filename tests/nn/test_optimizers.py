"""Each update rule against NumPy, and training from a checkpoint that MindSpore wrote."""

import numpy as np
import pytest
from helpers import FIXTURES, TinyNet, assert_close, floats, normal
from peer.optimizer_cases import CASES, run
from zoospore.nn.optim.optimizer import opt_init_args_register

import zoospore as ms
from zoospore import Parameter, Tensor, mint, nn, ops
from zoospore.experimental import optim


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


def unbiased_direction(g, s, t, eps):
    s["m"], s["v"] = 0.9 * s.get("m", 0) + 0.1 * g, 0.999 * s.get("v", 0) + 0.001 * g * g
    return s["m"] / (1 - 0.9**t) / (np.sqrt(s["v"] / (1 - 0.999**t)) + eps)


def lamb(w, g, s, t):
    direction = unbiased_direction(g, s, t, 0.01) + 0.1 * w
    return w - 0.1 * np.linalg.norm(w) / np.linalg.norm(direction) * direction


def lars(w, g, s, t):
    length, g = np.linalg.norm(w), g / 2
    return momentum(w, (g + 0.1 * w) * 0.5 * length / (np.linalg.norm(g) + 0.1 * length + 0.01), s, t)


@pytest.mark.parametrize(
    ("make", "rule"),
    [
        (lambda w: nn.Lamb(w, 0.1, eps=0.01, weight_decay=0.1), lamb),
        (lambda w: nn.LARS(nn.Momentum(w, 0.1, 0.9, 0.1, 2.0), 0.01, 0.5), lars),
        (
            lambda w: mint.optim.Adam(w, 0.1, eps=0.01, weight_decay=0.1),
            lambda w, g, s, t: w - 0.1 * unbiased_direction(g + 0.1 * w, s, t, 0.01),
        ),
        (
            lambda w: mint.optim.AdamW(w, 0.1, eps=0.01, maximize=True),
            lambda w, g, s, t: 0.999 * w - 0.1 * unbiased_direction(-g, s, t, 0.01),
        ),
        (lambda w: mint.optim.SGD(w, 0.1, 0.9, 0.3), lambda *given: momentum(*given, 0.3)),
        (
            lambda w: optim.Adam(w, 0.1, eps=0.01, weight_decay=0.1, amsgrad=True),
            lambda w, g, s, t: adam(w, 2 * g, s, t, amsgrad=True),
        ),
    ],
)
def test_rules_that_mindspores_cpu_build_lacks(mode, make, rule):
    weight, state = Parameter(normal(5), "w"), {}
    optimizer, expected = make([weight]), weight.asnumpy().astype(np.float64)
    update = mode(lambda gradient: optimizer((gradient,)))
    for step in range(1, 5):
        gradient = normal(5, seed=step) / step**3
        update(gradient)
        expected = rule(expected, gradient.asnumpy(), state, step)
    assert_close(weight, expected, 2e-5)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_every_optimizer_and_schedule_compiles(case):
    assert_close(run(ms, case, lambda function: ms.jit(function, fullgraph=True)), run(ms, case), 1e-4)


@pytest.mark.parametrize("kind", [nn.SGD, optim.SGD, mint.optim.SGD])
def test_a_graph_sees_a_changed_rate(kind):
    weight = Parameter(floats(0), "w")
    optimizer, before = kind([weight], 1.0), ms.compile_count()
    step = ms.jit(lambda gradient: optimizer((gradient,)), fullgraph=True)
    for rate in (1.0, 0.5, 0.25):
        ops.assign(optimizer.learning_rate if kind is nn.SGD else optimizer.param_groups[0]["lr"], rate)
        step(floats(1))
    assert_close([weight, ms.compile_count() - before], [[-1.75], 1])


def test_a_subclass_builds_on_the_base(context_mode):
    class BySign(nn.Optimizer):
        @opt_init_args_register
        def __init__(self, params, learning_rate, decay=0.5):
            super().__init__(learning_rate, params, decay, loss_scale=4.0)

        def construct(self, gradients):
            gradients = self.scale_grad(self.decay_weight(self.flatten_gradients(gradients)))
            rate = self.get_lr()
            self.assignadd(self.global_step, self.global_step_increase_tensor)
            return self.hyper_map(
                lambda w, g: ops.assign_sub(w, rate * g.sign()), self._parameters, gradients
            )

    weights = [Parameter(floats(8), name) for name in ("w", "gamma")]
    optimizer = BySign(weights, [1.0, 2.0])
    for _ in range(2):
        optimizer((floats(-4),) * 2)
    assert_close([weights, optimizer.get_weight_decay()], [[[5], [11]], 2])
    assert (optimizer.init_args, optimizer.decay_flags) == ({"decay": 0.5}, (True, False))
    assert optimizer.get_lr_parameter(weights[0]).shape == (2,)


def test_centralization_needs_sixteen_channels():
    weights = [Parameter(ops.zeros((2, width)), f"w{width}") for width in (16, 3)]
    nn.SGD([{"params": weights, "grad_centralization": True}], 1.0)([ops.ones_like(w) for w in weights])
    assert_close([weight.sum() for weight in weights], [0, -6])


@pytest.mark.parametrize("kind", [nn.Adam, nn.LazyAdam, nn.FTRL, nn.ProximalAdagrad])
def test_gradients_of_some_rows(context_mode, kind):
    by_rows, dense = (kind([Parameter(normal(3, 2), "w")], loss_scale=2.0) for _ in range(2))
    for optimizer in (by_rows, dense):
        optimizer((normal(3, 2, seed=1),))
    gradient, before = (
        ms.RowTensor(Tensor([2, 0, 2]), normal(3, 2, seed=2), (3, 2)),
        dense.parameters[0].value(),
    )
    by_rows((gradient,))
    dense((gradient.to_dense(),))
    assert_close(by_rows.parameters[0][::2], dense.parameters[0][::2])
    assert_close(by_rows.parameters[0][1], (dense.parameters[0] if kind is nn.Adam else before)[1])


def test_half_precision_weights_are_updated_in_float32(context_mode):
    weight = Parameter(floats(1, 1).half(), "w")
    nn.Adam([weight], 0.25)((floats(0, 1e-3).half(),))
    assert_close(weight, floats(1, 0.75).half(), 1e-3)


def test_an_added_group_gets_state():
    first, second = (Parameter(floats(0), name) for name in "ab")
    optimizer = optim.SGD([first], 1.0, momentum=0.5)
    optimizer((floats(1),))
    optimizer.add_param_group({"params": second, "lr": 0.5})
    optimizer((floats(1), floats(1)))
    assert_close([first, second], [[-2.5], [-0.5]])
    with pytest.raises(ValueError, match="more than one group"):
        optimizer.add_param_group({"params": [first]})
