"""Normalisation, loss, embedding, recurrent and attention layers."""

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, floats, normal
from nn import layer_cases

import zoospore as ms
from zoospore import Tensor, mint, nn, ops

QUICK = ("BatchNorm3d", "FocalLoss", "GRUCell", "RNN", "TransformerEncoderLayer")


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=() if case[0] in QUICK else pytest.mark.slow) for case in layer_cases.CASES],
    ids=lambda case: case[0],
)
def test_graph_is_eager(case):
    compiled = layer_cases.run(ms, case, lambda step: ms.jit(step, fullgraph=True))
    assert_close(compiled, layer_cases.run(ms, case), 1e-4)


def names(layer):
    return " ".join(parameter.name for parameter in layer.get_parameters())


def test_parameters_have_mindspores_names_and_order():
    assert names(nn.BatchNorm3d(2)) == "bn2d.moving_mean bn2d.moving_variance bn2d.gamma bn2d.beta"
    assert names(mint.nn.BatchNorm2d(2)) == "weight bias running_mean running_var num_batches_tracked"
    assert names(mint.nn.LayerNorm(2, bias=False)) == "weight"
    lstm = nn.LSTM(2, 3, has_bias=False, bidirectional=True)
    assert names(lstm) == "weight_ih_l0 weight_ih_l0_reverse weight_hh_l0 weight_hh_l0_reverse"
    assert lstm.weight_hh_l0 is lstm.w_hh_list[0]


def test_instance_norm_uses_each_samples_statistics_in_both_modes():
    layer, x = nn.InstanceNorm1d(3), normal(2, 3, 5).asnumpy()
    expected = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-5)
    assert_close(layer.set_train()(Tensor(x)), expected)
    assert_close(layer.set_train(False)(Tensor(x)), expected)
    assert_close(layer.moving_mean, 0.9 * x.mean((0, 2)))


def test_mint_batch_norm_without_momentum_averages_all_batches():
    layer, batches = mint.nn.BatchNorm1d(3, momentum=None).set_train(), [normal(4, 3, seed=s) for s in (0, 1)]
    compiled = ms.jit(layer, fullgraph=True)
    for batch in batches:
        compiled(batch)
    assert int(layer.num_batches_tracked) == 2
    assert_close(layer.running_mean, np.mean(batches, (0, 1)))
    assert_close(layer.running_var, np.var(batches, 1, ddof=1).mean(0))


def test_mint_batch_norm_without_statistics_normalises_in_evaluation_too():
    y = mint.nn.BatchNorm2d(3, affine=False, track_running_stats=False)(normal(4, 3, 2, 2) + 5)
    assert_close(y.asnumpy().mean((0, 2, 3)), np.zeros(3))


@pytest.mark.parametrize(
    "layer", [nn.LayerNorm((4,)), mint.nn.LayerNorm(4), mint.nn.GroupNorm(1, 2), nn.BatchNorm1d(2)]
)
def test_half_input_with_float32_weights_stays_half(layer):
    x = normal(3, 2, 4)
    assert_close(layer(x.half()), layer(x).half(), 1e-2)


def test_mint_embedding_leaves_the_padding_row_alone():
    layer = mint.nn.Embedding(3, 2, padding_idx=-1, scale_grad_by_freq=True)
    gradient = ms.grad(lambda: layer(Tensor([0, 0, 2])), None, layer.weight)()
    assert_close([layer.weight[2], gradient], [[0, 0], np.array([[1, 1], [0, 0], [0, 0]])])
    assert not mint.nn.Embedding(1, 2, _weight=normal(1, 2), _freeze=True).trainable_params()


def test_embedding_lookup_clips_vectors_and_gives_zeros_outside():
    layer = nn.EmbeddingLookup(2, 2, floats([3, 4], [0.1, 0.2]), max_norm=1.0)
    assert_close(layer(Tensor([0, 1, 2])), floats([0.6, 0.8], [0.1, 0.2], [0, 0]))


def test_a_subclass_of_loss_base_reduces_through_its_helpers():
    class Weighted(nn.LossBase):
        def construct(self, x, y):
            error = self.cast(x - y, ms.float16)
            return self.get_loss(error, floats(1, 2)), self.reduce_mean(error, self.get_axis(error))

    loss = Weighted("sum")
    assert_close(loss(floats(3, 5), floats(1, 1)), [Tensor(10, ms.float16), Tensor(3, ms.float16)])
    assert_compiles_alike(loss, (floats(3, 5), floats(1, 1)))


def test_sparse_cross_entropy_gives_other_labels_no_loss_but_refuses_their_mean():
    logits, labels = floats([0, 0], [1, 2]), Tensor([1, 255])
    assert_close(nn.SoftmaxCrossEntropyWithLogits(True)(logits, labels), floats(np.log(2), 0))
    with pytest.raises(RuntimeError, match="out of range"):
        nn.SoftmaxCrossEntropyWithLogits(True, "mean")(logits, labels)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (mint.nn.MSELoss("sum"), nn.MSELoss("sum")),
        (mint.nn.SmoothL1Loss("none", 0.1), nn.SmoothL1Loss(0.1)),
        (mint.nn.BCELoss(floats(1, 2), "sum"), nn.BCELoss(floats(1, 2), "sum")),
        (
            mint.nn.BCEWithLogitsLoss(None, "sum", floats(1, 2)),
            nn.BCEWithLogitsLoss("sum", None, floats(1, 2)),
        ),
        (mint.nn.KLDivLoss("batchmean"), nn.KLDivLoss("batchmean")),
        (mint.nn.CrossEntropyLoss(label_smoothing=0.1), nn.CrossEntropyLoss(label_smoothing=0.1)),
    ],
)
def test_mint_losses_take_their_arguments_in_another_order(ours, theirs):
    x, y = floats([0.2, 0.7], [0.5, 0.1]), floats([0.4, 0.6], [1, 0])
    assert_close(ours(input=x, target=y), theirs(x, y))


def test_sampling_every_class_gives_the_full_softmax():
    weights, biases, x, labels = normal(5, 3), normal(5), normal(2, 3), Tensor([4, 1])
    expected = ops.cross_entropy(x @ weights.T + biases, labels, reduction="none")
    assert_close(nn.SampledSoftmaxLoss(5, 5)(weights, biases, labels, x), expected)


def test_ctc_takes_joined_targets_and_single_samples():
    logs, loss = ops.log_softmax(normal(4, 2, 3)), nn.CTCLoss(reduction="none")
    expected = loss(logs, Tensor([[1, 2], [2, 0]]), (4, 3), (2, 1))
    assert_close(loss(logs, Tensor([1, 2, 2]), (4, 3), (2, 1)), expected)
    assert_close(loss(logs[:, 0], Tensor([1, 2]), (4,), (2,)), expected[0])


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_a_padded_sequence_runs_as_it_would_alone(kind):
    layer, x = kind(3, 2, 2, bidirectional=True), normal(4, 2, 3)
    x[2:, 1] = np.nan
    (y, state), (alone, its_state) = layer(x, None, Tensor([4, 2])), layer(x[:2, 1:])
    assert_close([y[:2, 1:], y[2:, 1]], [alone, np.zeros((2, 4))])
    assert_close([part[..., 1:, :] for part in state], [*its_state])


def test_a_sequence_of_no_steps_keeps_its_state():
    layer, x, h = nn.GRU(3, 2, bidirectional=True), normal(4, 3, 3), normal(2, 3, 2)
    (y, last), (packed_y, packed_last) = (layer(x, h, Tensor([2, 3, length])) for length in (0, 1))
    assert_close([y[:, 2], last[:, 2]], [np.zeros((4, 4)), h[:, 2]])
    assert_close([y[:, :2], last[:, :2]], [packed_y[:, :2], packed_last[:, :2]])


def test_recurrent_dropout_lies_between_layers_and_only_in_training():
    single, double, x = nn.GRU(3, 8, dropout=0.5), nn.GRU(3, 8, 2, dropout=0.5), normal(4, 2, 3)
    assert_close(single(x), single.set_train()(x))
    evaluated = double(x)
    assert_close(double(x), evaluated)
    trained = double.set_train()(x)
    assert_close(trained[1][0], evaluated[1][0])
    assert not np.allclose(trained[0], evaluated[0])


@pytest.mark.parametrize("layer", [nn.LSTM(4, 4), nn.TransformerEncoderLayer(4, 2, 3)])
def test_fused_layers_have_second_derivatives(layer):
    x, direction = normal(3, 2, 4), normal(3, 2, 4, seed=1)
    slope = ms.grad(lambda x: layer(x)[0].sin().sum())
    estimate = (slope(x + 1e-3 * direction) - slope(x - 1e-3 * direction)) / 2e-3
    assert_close(ms.grad(lambda x: (slope(x) * direction).sum())(x), estimate, 2e-2)


def test_attention_is_the_same_with_and_without_its_weights():
    layer, x, padding = (
        nn.MultiheadAttention(4, 2, batch_first=True),
        normal(2, 3, 4),
        Tensor(np.eye(2, 3) > 0),
    )
    y, weights = layer(x, x, x, padding)
    assert_close(layer(x, x + 0, x, padding, need_weights=False), (y,))
    assert_close([weights.sum(2), weights[0, :, 0]], [np.ones((2, 3)), np.zeros(3)])


def test_the_layers_of_a_stack_start_alike_and_train_apart():
    first, second = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 3), 2).layers
    assert_close(first.dense1.weight, second.dense1.weight)
    first.dense1.weight[0] = 7
    assert second.dense1.weight.name == "layers.1.dense1.weight"
    assert float(second.dense1.weight.max()) < 1


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: nn.GroupNorm(2, 3), ValueError),
        (lambda: nn.InstanceNorm2d(2)(normal(1, 4, 2, 2)), ValueError),
        (lambda: nn.LSTM(3, 2)(normal(4, 2, 2)), ValueError),
        (lambda: nn.LSTM(3, 2)(normal(4, 2, 3), normal(1, 2, 2)), TypeError),
        (lambda: nn.GRU(3, 2)(normal(4, 2, 3), normal(2, 2, 2)), ValueError),
        (lambda: nn.MultiheadAttention(4, 3), ValueError),
        (lambda: nn.TransformerEncoderLayer(4, 2)(normal(3, 2, 4), normal(2, 2)), ValueError),
        (lambda: mint.nn.Embedding(3, 2, 3), ValueError),
        (lambda: nn.Embedding(3, 2)(Tensor([3])), RuntimeError),
        (lambda: nn.MSELoss("average"), ValueError),
        (lambda: nn.Dense(2, 3, None, None, "relu"), TypeError),
        (lambda: nn.Conv2d(2, 3, 1, has_bias=1), TypeError),
        (lambda: ops.Conv2D(2, 3, 0), ValueError),
        (lambda: nn.SampledSoftmaxLoss(2, 4, sampled_values=Tensor([1, 2, 3])), TypeError),
        (lambda: ms.amp.StaticLossScaler(0), ValueError),
    ],
)
def test_misuse(call, error):
    with pytest.raises(error, match=r"^For '"):
        call()


def test_cosine_embedding_loss_broadcasts_its_inputs():
    rows, one = ms.Tensor([[1.0, 0], [3, 4]]), ms.Tensor([[1.0, 0]])
    assert_close(mint.nn.CosineEmbeddingLoss(0.5, "none")(rows, one, ms.Tensor([1, -1])), [0, 0.1])


def test_resetting_returns_a_layer_to_its_start():
    norm, cell = mint.nn.BatchNorm1d(2).set_train(), nn.GRUCell(3, 4)
    start = [each.tolist() for each in norm.get_parameters()]
    norm(normal(3, 2))
    for weight in (norm.weight, cell.weight_hh):
        weight.set_data(weight + 5)
    norm.reset_parameters()
    cell.reset_parameters()
    assert [each.tolist() for each in norm.get_parameters()] == start
    assert 0 < cell.weight_hh.abs().max() <= 0.5


@pytest.mark.parametrize("dtype", [ms.int32, ms.uint16])
def test_integers_are_pooled_and_unpooled(dtype):
    x = Tensor([[[[1, 7], [3, 2]]]], dtype)
    values, positions = ops.max_pool2d(x, 2, return_indices=True)
    found = (
        ops.max_unpool2d(values, positions, 2),
        ops.adaptive_max_pool3d(x, 1),
        ops.adaptive_avg_pool3d(x, 1),
    )
    assert [each.flatten().tolist() for each in found] == [[0, 7, 0, 0], [7], [3]]
    assert {each.dtype for each in found} == {dtype}
