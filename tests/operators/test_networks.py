"""Edge cases of losses, normalisation and attention."""

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Tensor, ops


def test_half_precision_losses_are_summed_in_float32():
    x = ops.ones((70_000,), ms.float16)
    assert_close(ops.mse_loss(x * 2, x), Tensor(1, ms.float16))
    assert_close(ops.nll_loss(-x.reshape(-1, 1), ops.zeros((70_000,), ms.int32)), Tensor(1, ms.float16))
    assert_close(ops.rms_norm(x[:4] * 1000, x[:4])[0], x[:4])


def test_losses_stay_finite_at_the_extremes():
    assert_close(ops.soft_margin_loss(floats(-200, 200), floats(1, 1), "none"), floats(200, 0))
    assert_close(ops.SigmoidCrossEntropyWithLogits()(floats(-200, 200), floats(1, 1)), floats(200, 0))
    assert_close(ops.binary_cross_entropy(floats(0, 1), floats(1, 1), None, "none"), floats(27.63102, 0))
    assert_close(ops.kl_div(floats(-np.inf, 1), floats(0, np.nan), "none"), floats(0, np.nan))


def test_a_variance_below_the_floor_still_has_a_gradient():
    slope = ms.grad(lambda var: ops.gaussian_nll_loss(floats(0), floats(2), var, eps=1.0))(floats(0))
    assert_close(slope, floats(-1.5))


@pytest.mark.parametrize(
    "loss",
    [
        ops.SigmoidCrossEntropyWithLogits(),
        ops.kl_div,
        ms.nn.SoftmaxCrossEntropyWithLogits(),
        lambda x, weight: ops.binary_cross_entropy(x, x, weight),
    ],
)
def test_labels_and_weights_that_are_constants(loss):
    assert_close(ms.grad(loss, 1)(floats([0.2, 0.7]), floats([0.4, 0.6])), floats([0, 0]))


def test_empty_batches():
    x = ops.zeros((0, 4, 2, 2))
    assert ops.group_norm(x, 2).shape == ops.lrn(x).shape == ops.layer_norm(x, (2,)).shape == x.shape
    assert ops.flash_attention_score(x, x, x, 4, input_layout="BNSD").shape == x.shape


def test_ctc_of_too_many_labels():
    inputs = normal(1, 1, 3), Tensor([[0, 0], [0, 1]]), Tensor([0, 1]), Tensor([1])
    assert_close(ops.CTCLoss(ignore_longer_outputs_than_inputs=True)(*inputs), [[0], np.zeros((1, 1, 3))])
    with pytest.raises(RuntimeError, match="more labels than steps"):
        ops.CTCLoss()(*inputs)


@pytest.mark.parametrize("compile", [lambda function: function, ms.jit])
def test_a_query_that_sees_no_key_gives_zeros(compile):
    def attention(x):
        return ops.flash_attention_score(x, x, x, 2, attn_mask=Tensor([[True, True], [False, True]]))

    y, slope = compile(ms.value_and_grad(attention))(normal(1, 2, 4))
    assert_close(y[0], np.stack([np.zeros(4), normal(1, 2, 4)[0, 0]]))
    assert_close(slope[0], np.array([[1] * 4, [0] * 4]))


def test_cached_keys_of_several_lengths_and_a_quantised_result():
    q, caches = normal(2, 1, 4), [normal(1, 3, 4), normal(1, 2, 4)]
    alone = ops.cat([ops.incre_flash_attention(q[at : at + 1], [x], [x]) for at, x in enumerate(caches)])
    assert_close(ops.incre_flash_attention(q, caches, caches), alone)
    rounded = ops.incre_flash_attention(q, caches, caches, quant_scale2=floats(20), quant_offset2=floats(1))
    assert_close(rounded, (alone * 20 + 1).round().astype(ms.int8))


def test_attention_draws_its_own_dropout():
    x = ops.ones((1, 32, 2))
    y, *_, count = ops.speed_fusion_attention(x, x, x, 1, "BSH", keep_prob=0.5)
    assert abs(float(y.mean()) - 1) < 0.2 < float(y.max() - y.min())
    assert int(count) == 32 * 32


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ops.flash_attention_score(x, x, x, 1, padding_mask=x),
        lambda x: ops.DynamicRNN(use_peephole=True),
    ],
)
def test_unsupported_options_are_refused(call):
    with pytest.raises(NotImplementedError, match=r"^For '"):
        call(normal(1, 2, 2))
