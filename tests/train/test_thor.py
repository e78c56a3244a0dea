import numpy as np
import pytest
from helpers import assert_close, floats, graph_is_slow, normal
from training import dataset, losses_of

import zoospore as ms
from zoospore import nn, ops
from zoospore.nn._optimizers import thor

RATE, DAMPING = ms.Tensor(0.1), ms.Tensor(0.04)


def gram(rows):
    return rows.T @ rows / len(rows)


def inverse(factor, damping, block=None):
    kept = np.arange(len(factor)) // (block or len(factor))
    return np.linalg.inv(factor * (kept[:, None] == kept) + np.sqrt(damping) * np.eye(len(factor)))


def step_of(layer, scale=1.0, **options):
    network = nn.SequentialCell(layer)
    optimizer = nn.thor(network, RATE, DAMPING, 0.0, loss_scale=scale, batch_size=4, **options)
    return nn.TrainOneStepCell(nn.WithLossCell(network, nn.MSELoss()), optimizer, scale)


@graph_is_slow
def test_dense_steps_with_stale_block_inverses(context_mode, monkeypatch):
    monkeypatch.setattr(thor, "BLOCK", 2)
    layer = nn.Dense(5, 3)
    weight, bias, step = (
        layer.weight.asnumpy().copy(),
        layer.bias.asnumpy().copy(),
        step_of(layer, 8.0, frequency=2),
    )
    for at in range(3):
        x, y = normal(4, 5, seed=at), normal(4, 3, seed=at)
        step(x, y)
        x = x.asnumpy()
        slope = 2 * (x @ weight.T + bias - y.asnumpy()) / 12
        if at % 2 == 0:
            left, right = inverse(gram(slope * 4), 0.04, 2), inverse(gram(x), 0.04, 2)
        weight, bias = weight - 0.1 * left @ slope.T @ x @ right, bias - 0.1 * slope.sum(0)
    assert_close((layer.weight, layer.bias), (weight, bias), 1e-4)


@graph_is_slow
@pytest.mark.parametrize("format", ["NCHW", "NHWC"])
def test_a_convolution_counts_each_window_as_a_sample(format, context_mode):
    there = (0, 1, 2, 3) if format == "NCHW" else (0, 2, 3, 1)
    x, y, start = normal(4, 2, 4, 4), normal(4, 3, 2, 2), normal(3, 2, 2, 2)
    layer = nn.Conv2d(2, 3, 2, 2, "valid", weight_init=start.permute(there), data_format=format)
    step_of(layer)(x.permute(there), y.permute(there))
    rows, weight = (
        x.asnumpy().reshape(4, 2, 2, 2, 2, 2).transpose(0, 2, 4, 1, 3, 5).reshape(16, 8),
        start.asnumpy(),
    )
    slope = 2 * (rows @ weight.reshape(3, 8).T - y.asnumpy().transpose(0, 2, 3, 1).reshape(16, 3)) / 48
    change = inverse(gram(slope * 4), 0.01) @ slope.T @ rows @ inverse(gram(rows), 0.01) / 4
    assert_close(layer.weight, (weight - 0.1 * change.reshape(weight.shape)).transpose(there), 1e-4)


@graph_is_slow
def test_an_embedding_divides_by_the_counts(context_mode):
    layer, ids, y = nn.Embedding(3, 2), np.array([0, 2, 2, 2]), normal(4, 2)
    weight = layer.embedding_table.asnumpy().copy()
    step_of(layer, weight_decay=0.5)(ms.Tensor(ids), y)
    slope, one_hot = 2 * (weight[ids] - y.asnumpy()) / 8, np.eye(3)[ids]
    change = inverse(gram(one_hot), 0.04) @ one_hot.T @ slope @ inverse(gram(slope * 4), 0.04)
    assert_close(layer.embedding_table, weight - 0.1 * (change + 0.5 * weight), 1e-4)


@pytest.mark.parametrize("clips", [False, True])
def test_a_layer_norm_is_scaled_by_element(clips):
    network = nn.SequentialCell(nn.LayerNorm((2,)))
    nn.thor(network, RATE, DAMPING, 0.9, batch_size=4, enable_clip_grad=clips)((floats(2, -2), floats(0, 0)))
    change = 0.5**0.5 if clips else 2 / 1.2
    assert_close(network[0].gamma, [1 - 0.1 * change, 1 + 0.1 * change])


def test_conversion_keeps_weights_names_and_results():
    frozen, x = nn.Dense(3, 3), normal(2, 4)
    frozen.weight.requires_grad = False
    network = nn.SequentialCell(nn.Dense(4, 3, activation="tanh"), frozen)
    expected, weight = network(x), network[0].weight
    ms.ConvertNetUtils().convert_to_thor_net(network)
    assert [type(layer) for layer in network] == [nn.DenseThor, nn.Dense] and network[0].weight is weight
    assert list(network[0].parameters_dict()) == ["0.weight", "0.bias", "0.matrix_a", "0.matrix_g"]
    assert_close(network(x), expected)
    assert_close(network[0].matrix_a, ops.eye(4))


@graph_is_slow
def test_a_model_trains_in_half_precision(context_mode):
    network, loss = nn.SequentialCell(nn.Dense(4, 3)), nn.CrossEntropyLoss()
    optimizer = nn.thor(
        network, ops.ones(9) / 10, ops.ones(9), 0.5, loss_scale=128, batch_size=2, frequency=4
    )
    options = {"amp_level": "O2", "loss_scale_manager": ms.FixedLossScaleManager(128, False)}
    model = ms.ConvertModelUtils.convert_to_thor_model(None, network, loss, optimizer, **options)
    losses = losses_of(model, 3, dataset())
    assert sum(losses[-3:]) < 0.8 * sum(losses[:3]) and network[0].matrix_g.dtype is ms.float32
    assert ms.ConvertModelUtils.convert_to_thor_model(model, network, loss, nn.SGD(optimizer.params)) is model


def test_bad_settings():
    network = nn.SequentialCell(nn.DenseThor(1, 1))
    with pytest.raises(TypeError, match="learning_rate"):
        nn.thor(network, 0.1, DAMPING, 0.9)
    with pytest.raises(ValueError, match="frequency"):
        nn.thor(network, RATE, DAMPING, 0.9, frequency=1)
