import numpy as np
import pytest
from helpers import assert_close, floats, graph_is_slow
from training import batches, dataset, parts

import zoospore as ms
from zoospore import boost, nn
from zoospore._eager.operators.comm import adasum

X, Y = map(ms.Tensor, batches(1)[0])


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    monkeypatch.setattr(boost.AutoBoost, "latest", None)


def manual(**sections):
    methods = {"mode": "manual", "less_bn": False, "grad_freeze": False} | dict.fromkeys(sections, True)
    return {"boost": methods, **sections}


def layers(count=2):
    ms.set_seed(0)
    return nn.SequentialCell([nn.Dense(4, 4) for _ in range(count)])


def with_loss(network):
    return nn.WithLossCell(network, nn.CrossEntropyLoss())


@graph_is_slow
@pytest.mark.parametrize("scales", [False, True])
def test_frozen_layers_sit_out_their_steps(scales, context_mode):
    network, plain, rates = layers(), layers(), [0.1, 0.2, 0.3, 0.4]
    weights = network.trainable_params()
    optimizer = boost.FreezeOpt(nn.SGD(weights, rates), [weights, weights[2:]], [0, 1, 1])
    kind, sens = (
        (boost.BoostTrainOneStepWithLossScaleCell, floats(8))
        if scales
        else (boost.BoostTrainOneStepCell, None)
    )
    step = kind(with_loss(network), optimizer, sens)
    for rate, first in zip(rates, (0, 2, 2, 0), strict=True):
        step(X, Y)
        trained = plain.trainable_params()[first:]
        for weight, gradient in zip(trained, ms.grad(with_loss(plain), None, trained)(X, Y), strict=True):
            weight.set_data(weight - rate * gradient)
    assert_close(weights, plain.trainable_params())
    step.check_names()


def test_the_groups_and_their_order():
    freezing, network = boost.GradientFreeze(2, 0, 0.5, 4), layers(4)
    assert [len(group) for group in freezing.split_parameters_groups(network, 2)] == [8, 4]
    assert freezing.generate_freeze_index_sequence(3, 0, 0.5, 6) == [0, 0, 1, 2] * 2
    counts = np.bincount(freezing.generate_freeze_index_sequence(3, 1, 0.7, 3000))
    assert_close(counts / counts.sum(), [0.7, 0.1 * 2, 0.1], 0.03)
    optimizer = freezing.freeze_generate(network, nn.Momentum(network.trainable_params()[1:], 0.1, 0.9))[1]
    assert [len(each.parameters) for each in optimizer.opts] == [7, 4]


@graph_is_slow
def test_accumulation_gives_the_step_of_the_whole_batch(context_mode):
    config = manual(grad_accumulation={"grad_accumulation_step": 3})
    model, (network, loss, optimizer) = (
        ms.Model(*parts(), boost_level="O1", boost_config_dict=config),
        parts(),
    )
    model.train(1, dataset())
    nn.TrainOneStepCell(nn.WithLossCell(network, loss), optimizer)(
        *map(ms.Tensor, map(np.concatenate, zip(*batches(), strict=True)))
    )
    assert_close(model.predict_network.weight, network.weight)


def test_a_new_optimizer_keeps_the_settings_of_each_group():
    network = nn.SequentialCell(nn.Conv2d(2, 2, 1, has_bias=True), nn.Conv2d(2, 2, 1, group=2))
    first, bias, grouped = network.trainable_params()
    groups = [{"params": [first, bias], "weight_decay": 0.5}, {"params": [grouped], "lr": 0.25}]
    process = boost.OptimizerProcess(nn.LARS(nn.Adam(groups, 0.5, use_lazy=True), coefficient=0.125))
    process.add_grad_centralization(network)
    made = process.generate_new_optimizer()
    assert (made.coefficient, made.opt.use_lazy, made.opt.grad_centralization_flags) == (
        0.125,
        True,
        (1, 0, 0),
    )
    assert_close((made.learning_rate, made.weight_decay), ([0.5, 0.5, 0.25], [0.5, 0.5, 0]))
    boost.ParameterProcess().assign_parameter_group([first, bias, grouped], [2])
    assert [each.comm_fusion for each in (first, bias, grouped)] == [1, 1, 2]


def test_less_bn_normalises_the_last_layer():
    network = layers()
    hidden, weight = network[0](X).asnumpy(), network[1].weight.asnumpy()
    cosines = hidden @ weight.T / np.outer(*(np.linalg.norm(each, axis=1) for each in (hidden, weight)))
    assert_close(boost.LessBN(network, fn_flag=True)(X), cosines)
    assert list(network[1].parameters_dict()) == ["1.weight", "1.multiplier"]


@graph_is_slow
@pytest.mark.parametrize(("level", "amp_level"), [("O1", "O0"), ("O2", "O2")])
def test_a_boosted_model_learns(level, amp_level, context_mode):
    network, config = layers(4), {"grad_freeze": {"param_groups": 2, "total_steps": 9}}
    optimizer = nn.Momentum(iter(network.trainable_params()), 0.1, 0.5)
    options = {"boost_config_dict": config, "amp_level": amp_level, "boost_level": level}
    if amp_level == "O2":
        options["loss_scale_manager"] = ms.DynamicLossScaleManager(16)
    model = ms.Model(network, nn.CrossEntropyLoss(), optimizer, {"loss"}, **options)
    before = model.eval(dataset())["loss"]
    model.train(3, dataset(), ms.ModelCheckpoint())
    assert model.eval(dataset())["loss"] < 0.8 * before and network[3].multiplier != 1


class TwoScales(nn.Cell):
    def __init__(self, manager):
        super().__init__()
        self.manager, self.layers = manager, layers()
        manager.loss_scale_groups = [layer.trainable_params() for layer in self.layers]

    def construct(self, x):
        for at, layer in enumerate(self.layers):
            x = layer(self.manager(x, at, at + 1))
        return self.manager(x, 2, 3)


@graph_is_slow
def test_each_group_has_its_own_loss_scale(context_mode):
    manager, plain = boost.GroupLossScaleManager([4, 64], []), layers()
    network = TwoScales(manager).to_float(ms.float16)
    optimizer = nn.SGD(network.trainable_params(), 0.5)
    step = ms.Model(network, nn.CrossEntropyLoss(), optimizer, loss_scale_manager=manager).train_network
    assert not step(X, Y)[1]
    nn.TrainOneStepCell(with_loss(plain), nn.SGD(plain.trainable_params(), 0.5))(X, Y)
    manager.dynamic_loss_scale[1].set_data(1e8)
    assert step(X, Y)[1]
    assert_close(network.trainable_params(), plain.trainable_params(), 2e-3)
    assert_close(manager.dynamic_loss_scale, [1, 1e8 / 2**0.5, 64 * 2**0.002, 1])


def test_adaptive_sums():
    def combined(*rows):
        return adasum.combined(floats(*rows)._data).tolist()

    assert combined([1, 0], [0, 2]) == combined([1, 2], [1, 2]) == combined([1, 2], [0, 0]) == [1, 2]
    assert combined([2, 0], [2, 2]) == [2.5, 1.5] and combined([1, 0], [1, 0], [0, 4], [0, 4]) == [1, 4]
    with pytest.raises(RuntimeError, match="power of two"):
        nn.AdaSumByGradWrapCell(parts()[2])


class Bowl(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = ms.Parameter(floats(1, 1, 1))

    def construct(self, curvatures):
        return (curvatures * self.weight**2).sum() / 2


@graph_is_slow
def test_dim_reduce_is_bfgs_in_the_span_and_momentum_outside(context_mode):
    network, curvatures = Bowl(), np.array([1.5, 0.5, 2])
    for at, values in enumerate([[0, 0, 1], [4, 0, 1], [2, 1, 1]]):
        ms.save_checkpoint({"weight": floats(*values)}, f"run_{at}")
    booster = boost.AutoBoost(
        "O1", manual(dim_reduce={"weight_load_dir": ".", "n_components": 2, "alpha": 0.1})
    )
    step = boost.BoostTrainOneStepCell(
        *booster.network_auto_process_train(network, nn.SGD([network.weight])), 4.0
    )
    weight, inverse, momentum, last = np.ones(3), np.eye(2), 0, None
    for _ in range(3):
        step(floats(*curvatures))
        slope = (curvatures * weight)[:2]
        if last is not None:
            move, change = last[0], slope - last[1]
            mixing = np.eye(2) - np.outer(move, change) / (move @ change)
            inverse = mixing @ inverse @ mixing.T + np.outer(move, move) / (move @ change)
        moves = [-length * inverse @ slope for length in (1, 0.55)]
        move = next(m for m in moves if slope @ m + curvatures[:2] @ m**2 / 2 < 0.4 * slope @ m)
        momentum, last = 0.9 * momentum + curvatures[2] * weight[2], (move, slope)
        weight = weight + np.array([*move, -0.1 * momentum])
    assert_close(network.weight, weight, 1e-4)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "mode", lambda: boost.AutoBoost("O1", {"boost": {"mode": "all"}})),
        (ValueError, "freeze_q", lambda: boost.AutoBoost("O1", {"grad_freeze": {"freeze_q": 1}})),
        (
            ValueError,
            "checkpoints",
            lambda: ms.Model(*parts(), boost_level="O1", boost_config_dict=manual(dim_reduce={})),
        ),
        (ValueError, "indices", lambda: boost.FreezeOpt(o := parts()[2], [o.parameters], [1])),
        (TypeError, "Optimizer", lambda: boost.FreezeOpt(nn.ReLU())),
        (ValueError, "boost_type", lambda: nn.ReLU().set_boost("more_bn")),
    ],
)
def test_misuse(error, words, call):
    with pytest.raises(error, match=words):
        call()
