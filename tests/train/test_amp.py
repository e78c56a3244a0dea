import copy
import pickle

import pytest
from helpers import assert_close, normal
from training import dataset, losses_of, model

import zoospore as ms
from zoospore import amp, nn, ops

F32 = ms.float32


class Probe(nn.Cell):
    seen = None

    def construct(self, x):
        self.seen = x.dtype
        return x


class Mixed(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense, self.probe, self.norm = nn.Dense(4, 4), Probe(), nn.LayerNorm((4,))
        self.product, self.weight = ops.MatMul(), ms.Parameter(normal(4, 4))

    def construct(self, x):
        return self.product(self.norm(self.probe(self.dense(x))), self.weight)


@pytest.mark.parametrize(
    ("level", "low"),
    [("O1", ms.float16), ("O2", ms.float16), ("O2", ms.bfloat16), ("O3", ms.bfloat16), ("auto", ms.float16)],
)
def test_a_level_lowers_the_arithmetic_but_not_the_weights(level, low, context_mode):
    exact, x = Mixed(), normal(3, 4)
    network = amp.auto_mixed_precision(copy.deepcopy(exact), level, low)
    (output, gradients), (wanted, wanted_gradients) = (
        ms.value_and_grad(each, None, each.trainable_params())(x) for each in (network, exact)
    )
    assert (network.probe.seen, output.dtype) == (
        F32 if level == "O1" else low,
        low if level == "auto" else F32,
    )
    assert_close(output, output.astype(low).astype(output.dtype), 0)
    assert_close((output.float(), gradients), (wanted, wanted_gradients), 0.2 if low is ms.bfloat16 else 0.02)
    assert str(list(network.parameters_and_names())) == str(list(exact.parameters_and_names()))


@pytest.mark.parametrize("level", ["O1", "O2", "auto"])
def test_a_converted_network_can_be_copied(level):
    network, x = amp.auto_mixed_precision(Mixed(), level), normal(3, 4)
    copies, expected = (copy.deepcopy(network), pickle.loads(pickle.dumps(network))), network(x)
    network.weight.set_data(network.weight * 0)
    assert_close([each(x) for each in copies], [expected] * 2, 0)


def test_custom_lists():
    kept = amp.custom_mixed_precision(Mixed(), black_list=[*amp.get_black_list(), Probe])
    lowered = amp.custom_mixed_precision(Mixed(), white_list=[Probe], dtype=ms.bfloat16)
    assert kept(normal(3, 4)).dtype is lowered(normal(3, 4)).dtype is F32
    assert (kept.probe.seen, lowered.probe.seen) == (F32, ms.bfloat16)
    with pytest.raises(ValueError, match="either"):
        amp.custom_mixed_precision(Mixed())


def test_auto_decides_for_each_operator(mode):
    exact = nn.Dense(4, 4).to_float(F32)

    def function(x):
        product = ops.matmul(ops.matmul(x, x), x)
        return product, product + product, ops.exp(product), product.sum(), exact(product)

    results = mode(amp.auto_mixed_precision(function, "auto"))(normal(4, 4) / 4)
    assert [each.dtype for each in results] == [ms.float16, ms.float16, F32, F32, F32]


@pytest.mark.parametrize("level", ["O1", "O2", "O3", "auto"])
def test_a_model_trains_at_each_level(level):
    trainer = model(amp_level=level, loss_scale_manager=None, metrics={"loss"})
    assert_close(losses_of(trainer, 1, dataset()), losses_of(model(), 1, dataset()), 0.01)
    assert trainer.eval(dataset())["loss"] < 1


def test_a_scale_that_is_too_large_falls_until_steps_succeed(context_mode):
    manager = amp.DynamicLossScaleManager(2**18)
    trainer = model(amp_level="O2", loss_scale_manager=manager)
    trainer.train(2, dataset())
    step = trainer.train_network
    assert float(step.scale_sense) == manager.get_loss_scale() < 2**18
    assert 0 < int(step.optimizer.global_step) < 6
    assert amp.all_finite(step.weights)


@pytest.mark.parametrize("level", ["O1", "O2", "auto"])
def test_convolutions_are_lowered_and_statistics_are_not(level, context_mode):
    exact = nn.SequentialCell(nn.Conv1d(2, 3, 2), nn.Conv1dTranspose(3, 2, 2), nn.BatchNorm1d(2)).set_train()
    network, x = amp.auto_mixed_precision(copy.deepcopy(exact), level), normal(4, 2, 5)
    assert 0 < abs(network(x).float() - exact(x)).max() < 0.01
    assert_close(network[2].moving_variance, exact[2].moving_variance, 1e-3)


def dtypes_under_auto(function, low=ms.float16):
    """Of the result, for two low operands, two full ones, and one of each."""
    x, lowered = abs(normal(3, 3)), amp.auto_mixed_precision(function, "auto", low)
    return [lowered(x.astype(a), x.astype(b)).dtype for a, b in [(low, low), (F32, F32), (low, F32)]]


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: ops.addn([a, b]),
        lambda a, b: ops.bias_add(a, b[0]),
        lambda a, b: ops.grid_sample(a[None, None], b[None, None, :, :2]),
        lambda a, b: ms.mint.dot(a[0], b[0]),
        ops.cross,
    ],
)
def test_auto_promotes(function):
    assert dtypes_under_auto(function) == [ms.float16, F32, F32]


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: ops.CumSum()(a, 0),
        lambda a, b: a.prod(),
        lambda a, b: ms.mint.norm(a),
        lambda a, b: nn.LayerNorm((3,))(a),
        lambda a, b: nn.BatchNorm1d(3)(a),
        lambda a, b: ops.group_norm(a, 1),
        ms.mint.nn.L1Loss(),
        ms.mint.nn.MSELoss(),
        ops.binary_cross_entropy_with_logits,
        ops.cdist,
        ops.cross_entropy,
        ops.kl_div,
    ],
)
def test_auto_gives_sums_and_losses_float32(function):
    assert dtypes_under_auto(function) == [F32] * 3


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: ops.addmm(a, b, b),
        lambda a, b: ops.addbmm(a, b[None], b[None]),
        lambda a, b: ops.conv2d(a[None, None], b[None, None]),
        lambda a, b: ops.prelu(a, b[0]),
        ops.dot,
        ops.matmul,
    ],
)
def test_auto_lowers_products(function):
    assert dtypes_under_auto(function, ms.bfloat16) == [ms.bfloat16] * 3


def test_auto_keeps_the_range_of_float32(mode):
    small, large = ops.full((4,), 6e4, dtype=ms.float16), ops.full((4,), 1e6, dtype=F32)
    function = amp.auto_mixed_precision(lambda a, b: (ops.addn([a, b]), a.cumsum(0)), "auto")
    assert_close(mode(function)(small, large), [large + 6e4, ops.arange(1, 5) * 6e4], 0)


def test_auto_leaves_the_products_inside_other_operators_alone():
    def function(x):
        return ops.cov(x), ops.matrix_power(x, 2), ops.lstsq(x, x)

    assert_close(amp.auto_mixed_precision(function, "auto")(normal(3, 3)), function(normal(3, 3)), 0)
