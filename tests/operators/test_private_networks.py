"""The Primitives of networks that `ops` does not list, against NumPy or a public spelling."""

import numpy as np
import pytest
from scipy.special import log_softmax
from zoospore.ops.operations import _quant_ops as quant

import zoospore as ms
from zoospore import Parameter, Tensor, mint, nn, ops
from zoospore.ops import auto_generate as private

RANDOM = np.random.default_rng(0)


@pytest.fixture(params=["eager", pytest.param("graph", marks=pytest.mark.slow)])
def mode(request):
    return (lambda f: f) if request.param == "eager" else (lambda f: ms.jit(f, fullgraph=True))


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def tensors(*values):
    return [Tensor(np.asarray(value, np.float32)) for value in values]


def close(actual, expected):
    expected = expected.asnumpy() if isinstance(expected, Tensor) else np.asarray(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.float().asnumpy(), expected, rtol=1e-4, atol=1e-5)


def called(mode, operator, *arguments):
    return mode(lambda *given: operator(*given))(*arguments)


@pytest.mark.parametrize(
    ("settings", "bounds", "expected"),
    [
        ({}, (-1.2, 6.3), [-1, -1, 0.5, 2.5, 6.5, 6.5]),
        ({"narrow_range": True}, (-1.2, 5.8), [-1, -1, 0.5, 2.5, 6, 6]),
        ({"narrow_range": True, "symmetric": True}, (-7, 2), [-3, -1, 0, 3, 6, 7]),
        ({}, (0, 0), [0] * 6),
    ],
)
def test_fake_quantisation_makes_zero_a_level(mode, settings, bounds, expected):
    x = [-3, -0.9, 0.3, 2.6, 6.4, 9]
    close(called(mode, quant.FakeQuantPerLayer(4, **settings), *tensors(x, *bounds)), expected)


def test_the_gradient_passes_between_each_channels_bounds(mode):
    x, low, high = tensors([[-2, -2], [3, 3], [9, 9]], [-1, -5], [6.5, 2.5])
    forward, inside = quant.FakeQuantPerChannel(4), np.array([[0, 1], [1, 0], [0, 0]])
    close(mode(ms.grad(lambda x: forward(x, low, high)))(x), inside)
    close(called(mode, quant.FakeQuantPerChannelGrad(4), x, x, low, high), inside * x.asnumpy())
    trained = quant.FakeQuantWithMinMaxVarsPerChannel(4)
    of_low, of_high = mode(ms.grad(lambda *given: trained(*given), (1, 2)))(x, low, high)
    close(of_low, [1, 0])
    close(of_high, [1, 2])
    with pytest.raises(ValueError, match="of 2 numbers"):
        forward(x, low[:1], high)


def test_quantisation_waits_for_its_delay(mode):
    delayed = quant.FakeQuantPerLayer(4, quant_delay=2)
    step = mode(lambda *given: delayed(*given))
    found = [step(*tensors([0.4], 0, 15)).item() for _ in range(4)]
    assert found == pytest.approx([0.4, 0.4, 0, 0])


def test_a_learned_scale_gets_the_rounding_error_as_its_gradient(mode):
    learned = quant.FakeLearnedScaleQuantPerLayer()
    x, alpha, steps = tensors([-5, 0.7, 1.1], [2], [4])
    y, (of_x, of_alpha) = mode(ms.value_and_grad(lambda x, alpha: learned(x, alpha, steps), (0, 1)))(x, alpha)
    close(y, [-2, 0.5, 1])
    close(of_x, [0, 1, 1])
    close(of_alpha, [-1 - 0.1 - 0.05])


def test_observed_ranges_are_averaged_and_include_zero(mode):
    update = quant.MinMaxUpdatePerChannel(True, 0.75)
    low, high = called(mode, update, *tensors([[4, -8], [8, -4]], [1, -4], [4, -1]))
    close(low, [0, -5])
    close(high, [5, 0])


@pytest.mark.parametrize("step", [0, 5])
def test_folded_normalisation_is_batch_normalisation_until_it_freezes(mode, step):
    x, gamma, beta, mean, variance = tensors(floats(3, 2, 2, 2), [2, 3], [1, -1], [0.5, 0], [2, 3])
    fold, shift = quant.BatchNormFold(freeze_bn=5), quant.BatchNormFold2(5)
    ours, theirs = ([Parameter(each.copy()) for each in (mean, variance)] for _ in range(2))
    weights = Tensor(floats(*x.shape))

    def folded(x, step):
        batch_mean, batch_std, running_mean, running_std = fold(x, *ours, step)
        scaled = quant.CorrectionMul(1)(x, gamma, running_std)
        return shift(scaled, beta, gamma, batch_std, batch_mean, running_std, running_mean, step) * weights

    def plain(x):
        return ops.batch_norm(x, *theirs, gamma, beta, step < 5) * weights

    found = mode(ms.value_and_grad(folded))(x, Tensor([step]))
    for actual, expected in zip((*found, *ours), (*ms.value_and_grad(plain)(x), *theirs), strict=True):
        close(actual, expected)


def test_the_gradients_of_folding_as_operators():
    x, mean, variance, weights = tensors(floats(3, 2, 2), [0, 1], [1, 2], [0.5, -2])
    fold, step = quant.BatchNormFold(freeze_bn=1), Tensor([0])
    batch, pull = ms.vjp(lambda x: fold(x, mean.copy(), variance.copy(), step)[:2], x)
    found = quant.BatchNormFoldGrad(freeze_bn=1)(weights, variance, x, *batch, step)
    close(found, pull((weights, variance))[0])
    of_x, of_std = quant.CorrectionMulGrad(1)(x, x, weights, variance)
    close(of_x, x * (weights / variance)[:, None])
    close(of_std, (x * x).sum((0, 2)) / variance)
    found = quant.BatchNormFold2Grad(1)(x, x, weights, variance, mean, variance, mean, step)
    close(found[2], x.sum((0, 2)))
    close(found[4], x)


@pytest.mark.parametrize(("layer", "packed"), [(nn.GRU, "GRUV2"), (nn.LSTM, "LSTMV2")])
def test_packed_recurrent_layers_agree_with_the_cells(mode, layer, packed):
    net, x, h = layer(3, 2, 2, bidirectional=True), Tensor(floats(4, 2, 3)), Tensor(floats(4, 2, 2))
    pairs = *zip(net.w_ih_list, net.w_hh_list, strict=True), *zip(net.b_ih_list, net.b_hh_list, strict=True)
    w, lengths = ops.cat([each.reshape(-1, 1, 1) for pair in pairs for each in pair]), Tensor([4, 2])
    states = (h, -h) if layer is nn.LSTM else (h,)
    y, last, *_ = called(mode, getattr(private, packed)(3, 2, 2, True, True, 0.0), x, *states, w, lengths)
    expected, state = net(x, states if layer is nn.LSTM else h, lengths)
    close(y, expected)
    close(last, state[0] if layer is nn.LSTM else state)
    if layer is nn.GRU:
        close(private.CudnnGRU(3, 2, 2, True, True, 0.0)(x, h, w)[0], net(x, h)[0])


@pytest.mark.parametrize("heads", [(), (2,)])
def test_caches_take_prompts_and_then_tokens(mode, heads):
    expected, prompts, tokens = floats(3, *heads, 4, 2), floats(2, *heads, 2, 2), floats(3, *heads, 1, 2)
    cache, length = Parameter(Tensor(expected)), Tensor([4, 0, 0, 0])
    rest = Tensor([len(heads) + 1]), length, length
    called(mode, private.PromptKVCache(), cache, Tensor(prompts), Tensor([0, 0]), Tensor([2, -1, 0]), *rest)
    called(mode, private.DecoderKVCache(), cache, Tensor(tokens), Tensor([3, -1, 2]), Tensor([0]), *rest)
    expected[2, ..., :2, :] = prompts[0]
    expected[0, ..., 3:, :], expected[2, ..., 2:3, :] = tokens[0], tokens[2]
    close(cache, expected)


def test_a_cache_can_be_read_as_shorter_sequences():
    cache, half = Parameter(mint.zeros((1, 1, 4, 1))), Tensor([2])
    private.DecoderKVCache()(cache, mint.ones((2, 1, 1, 1)), Tensor([1, 0]), half, half, half, half)
    close(cache.flatten(), [0, 1, 1, 0])


def test_a_write_beyond_a_cache_changes_nothing():
    cache = Parameter(mint.zeros((2, 1, 2, 3)))
    with pytest.raises(ValueError, match="beyond the cache"):
        private.KVCacheScatterUpdate()(cache, Tensor([0, 3]), mint.ones((2, 1, 2, 1)), -1)
    assert not cache.any()
    private.KVCacheMgr()(cache, mint.ones((2, 1, 1, 3)), Tensor([1, 0]))
    close(cache[:, 0, :, 0], [[0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("drop_type", "dispatch", "combine"),
    [
        (0, [[1, 2], [1, 2], [3, 0]], [[1, 4], [5, 2], [0, 7]]),
        (1, [[1, 3], [2, 1], [3, 0]], [[1, 5], [4, 0], [2, 7]]),
    ],
)
def test_routers_seat_tokens_in_turn(mode, drop_type, dispatch, combine):
    choices = Tensor([[[0, 1], [1, 0], [0, 2]]], ms.int32)
    found = called(mode, private.TopKRouter(), choices, 2, 3, drop_type)
    assert [each.tolist() for each in found] == [[dispatch], [combine]]
    assert found[0].dtype == ms.int32


def test_a_choice_beyond_the_threshold_takes_no_seat():
    probabilities = Tensor([[[0.5, 0.4], [0.3, 0.2]]])
    dispatch, combine = private.TopPRouter()(Tensor([[[0, 1], [1, 0]]]), 1, 2, 0, 0.8, probabilities)
    assert (dispatch.tolist(), combine.tolist()) == ([[[1], [2]]], [[[1, 2], [3, 0]]])


def test_position_sensitive_pooling_reads_a_map_for_each_bin(mode):
    x, boxes = floats(2, 4, 5, 6), Tensor([[1.0, 0, 2, 7, 9], [0, 20, 20, 30, 30]])
    y, channels = called(mode, private.PsROIPooling(2, 2, 2, 0.5, 1, 2), Tensor(x), boxes)
    bins = [
        [x[1, 2 * i + j, 1 + 2 * i : 3 + 2 * i, 2 * j : 2 * j + 2].mean() for j in (0, 1)] for i in (0, 1)
    ]
    close(y, [[bins], np.zeros((1, 2, 2))])
    close(channels[1, 0], [[0, 1], [2, 3]])
    whole = private.PSROIPooling(0.5, 1, 4)(Tensor(x), boxes[:, :, None])
    close(whole[0].flatten(), x[1, :, 1:4, :4].mean((1, 2)))


def test_instance_normalisation_with_weights_for_each_sample(mode):
    x, gamma = floats(2, 2, 3, 2, 2), floats(2, 2, 1, 1, 2)
    running = [Parameter(mint.ones(gamma.shape)) for _ in range(2)]
    y, mean, _ = called(mode, private.InstanceNormV2(), *tensors(x, gamma, 0 * gamma), *running)
    centre, variance = x.mean((2, 3), keepdims=True), x.var((2, 3), keepdims=True)
    close(y, (x - centre) / np.sqrt(variance + 1e-5) * gamma)
    close(mean, centre)
    close(running[1], 0.9 + 0.1 * variance * 6 / 5)


X, W, V = floats(2, 2, 3, 4), floats(2, 2, 2, 2), floats(2)
ROWS, LABELS, F = floats(3, 4), np.array([1, 0, 3]), mint.nn.functional
#: A call of a private Primitive, and the same result by other means.
FORMS = {
    "Convolution": (
        lambda op, x, w, v: op()(x, w, v, 2, 1, 1, True, 1),
        lambda x, w, v: F.conv_transpose2d(x, w, v, 2, 1, 1),
    ),
    "Conv2DPadding": (
        lambda op, x, w, v: op()(x, w, v, 1, "same"),
        lambda x, w, v: F.conv2d(x, w, v, 1, "same"),
    ),
    "Conv3DBackpropInput": (
        lambda op, x, w, v: op(2, (1, 2, 2))(w[:, :, None], x[:, :, None], (2, 2, 1, 4, 5))[:, :, 0],
        lambda x, w, v: F.conv_transpose2d(x, w),
    ),
    "AdaptiveMaxPool1D": (lambda op, x, w, v: op()(x[0], 1)[1], lambda x, w, v: x[0].argmax(-1, True)),
    "ReflectionPad2D": (
        lambda op, x, w, v: op()(x, (1, 0, 0, 2)),
        lambda *_: np.pad(X, ((0, 0), (0, 0), (0, 2), (1, 0)), "reflect"),
    ),
    "UpsampleBicubic2D": (
        lambda op, x, w, v: op()(x, None, (2.0, 1.5)),
        lambda x, w, v: F.interpolate(x, (6, 6), mode="bicubic"),
    ),
    "ResizeV2": (lambda op, x, w, v: op()(x, v, v, (2, 2, 3, 8)), lambda *_: X.repeat(2, 3)),
    "AdjustContrastv2": (
        lambda op, x, w, v: op()(x, 3.0),
        lambda *_: 3 * X - 2 * X.mean((1, 2), keepdims=True),
    ),
    "LayerNormV3": (
        lambda op, x, w, v: op(3, 3)(w, v, v)[2],
        lambda *_: 1 / (W.var(3, keepdims=True) + 1e-7) ** 0.5,
    ),
    "BatchNormExt": (lambda op, x, w, v: op()(x, v, v, training=True)[2], lambda *_: 1 / X.std((0, 2, 3))),
    "InstanceNorm": (
        lambda op, x, w, v: op()(x, v, v, v.copy(), v.copy())[0],
        lambda x, w, v: F.group_norm(x, 2, v, v),
    ),
    "Centralization": (lambda op, x, w, v: op()(x, ()), lambda *_: X - X.mean()),
    "ClipByNorm": (lambda op, x, w, v: op()(x, Tensor(0.5)), lambda *_: X / 2 / np.linalg.norm(X)),
    "CrossEntropyLoss": (
        lambda op, *_: op()(Tensor(ROWS), Tensor(LABELS))[0],
        lambda *_: [-log_softmax(ROWS, 1)[range(3), LABELS].mean()],
    ),
    "SparseSoftmaxCrossEntropyWithLogitsV2": (
        lambda op, *_: op()(Tensor(ROWS), Tensor(LABELS))[1],
        lambda *_: np.exp(log_softmax(ROWS, 1)) - np.eye(4)[LABELS],
    ),
    "SequenceMask": (lambda op, *_: op()(Tensor([2, 0]), 3), lambda *_: [[1, 1, 0], [0, 0, 0]]),
    "Quant": (
        lambda op, x, w, v: op(9.0, 1.0, True, "Floor")(x),
        lambda *_: np.floor(X * 81 + 1).clip(-128, 127),
    ),
    "AntiQuant": (
        lambda op, x, w, v: op(dtype=ms.float32)(Tensor([3, -4], ms.int8), v, v),
        lambda *_: np.add([3, -4], V) * V,
    ),
    "Dequant": (
        lambda op, x, w, v: op(False, True, ms.float32)(Tensor([3, -4], ms.int32), v.abs()),
        lambda *_: [3 * abs(V[0]), 0],
    ),
    "TransposeBatchMatmulTranspose": (
        lambda op, x, w, v: op()(x[0], x[1, :, :, :2].swapaxes(0, 1), (1, 2, 0), (2, 0, 1), False, True),
        lambda *_: np.einsum("kbm,kbn->nbm", X[0], X[1, :, :, :2].transpose(2, 1, 0)),
    ),
    "PromptFlashAttention": (
        lambda op, x, w, v: op(2, 0.5, input_layout="BNSD")(x, x, x),
        lambda x, w, v: ops.softmax(x @ x.mT / 2) @ x,
    ),
    "IncreFlashAttention": (
        lambda op, x, w, v: op(2, "BNSD", 0.5)(x[:, :, :1], [x], [x]),
        lambda x, w, v: ops.softmax(x[:, :, :1] @ x.mT / 2) @ x,
    ),
    "quant_matmul": (
        lambda op, x, w, v: op(w, w, v, pertoken_scale=v, bias=v),
        lambda *_: W @ W * V * V[:, None] + V,
    ),
    "matmul_add_": (lambda op, x, w, v: op(w, w, w.copy()), lambda x, w, v: w + w.mT @ w),
}


@pytest.mark.parametrize("name", FORMS)
def test_private_forms(mode, name):
    (call, reference), operator = FORMS[name], getattr(private, name)
    close(mode(lambda *given: call(operator, *given))(*tensors(X, W, V)), reference(*tensors(X, W, V)))


def test_the_gradients_of_grouped_products_as_functions():
    x, weights, given = tensors(floats(4, 3), floats(2, 3, 2), floats(4, 2))
    ends = Tensor([1, 4])
    expected = ms.vjp(lambda x, w: private.gmm([x], [w], None, ends)[0], x, weights)[1](given)
    [of_x], [of_weights], _ = private.gmm_backward([given], [x], [weights], Tensor([1, 3]), 1)
    close(of_x, expected[0])
    close(of_weights, expected[1])
    total = weights.copy()
    private.grouped_matmul_add_(x, given, ends, total)
    close(total, weights + expected[1])


def test_a_paged_cache_with_a_scale_for_each_token(mode):
    pages, scales = RANDOM.integers(-9, 9, (2, 2, 2, 1, 4)).astype(np.int8), floats(2, 2, 2)
    query, tables = Tensor(floats(3, 1, 4)), (Tensor([[0], [1]]), Tensor([2, 2]))
    quantised, plain = (ops.PagedAttention(1, 0.5, 1, kind) for kind in ("PERTOKEN", "DEFAULT"))
    rest = None, None, Tensor([1, 2])
    found = called(mode, quantised, query, *map(Tensor, pages), *tables, Tensor(scales), *rest)
    close(found, plain(query, *tensors(*pages * scales[..., None, None]), *tables, None, *rest))


def test_latent_attention_joins_the_rotary_features_to_the_keys(mode):
    q, q_rope, cache, k_rope = floats(1, 2, 4), floats(1, 2, 2), floats(2, 3, 1, 4), floats(2, 3, 1, 2)
    settings = {"context_lens": Tensor([2]), "head_num": 2, "scale_value": 0.5}
    y = mode(lambda *given: private.mla(*given, **settings)[0])(
        *tensors(q, q_rope, cache, k_rope), Tensor([[1]])
    )
    scores = (q @ cache[1, :2, 0].T + q_rope @ k_rope[1, :2, 0].T) / 2
    close(y, np.exp(log_softmax(scores, 2)) @ cache[1, :2, 0])


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("InplaceReLU", (), [0, 2]),
        ("InplaceSiLU", (), [-1 / (1 + np.e), 2 / (1 + np.e**-2)]),
        ("InplaceElu", (2.0,), [2 / np.e - 2, 2]),
        ("InplaceHardtanh", (0, 1), [0, 1]),
        ("InplaceThreshold", (1, 5), [5, 2]),
    ],
)
def test_activations_in_place(name, settings, expected):
    x = Tensor([-1.0, 2.0])
    getattr(private, name)()(x, *settings)
    close(x, expected)


def instance_v2(x, gamma, beta):
    return private.InstanceNormV2()(x, gamma, beta, mint.zeros_like(gamma), mint.ones_like(gamma))


def flash(*operands):
    return ops.FlashAttentionScore(2, input_layout="BNSD")(*operands)[3]


BOXES, PLACES = (
    Tensor([[[0.0], [0], [0], [3], [2]], [[1], [1], [0], [2], [3]]]),
    Tensor([2, 0, 3, 1], ms.int32),
)
#: A forward function, its operands, and its gradients from the cotangent and the operands.
GRADIENTS = {
    "ConvolutionGrad": (
        lambda *given: F.conv2d(*given, 2),
        (X, W, V),
        lambda op, *given: op()(*given, 2),
    ),
    "BatchNormGradExt": (
        lambda x, w, b: F.batch_norm(x, None, None, w, b, True),
        (X, V, V),
        lambda op, dy, x, w, b: op(True)(dy, x, w, None, None, *private.BatchNormExt()(x, training=True)[1:]),
    ),
    "InstanceNormGrad": (
        lambda x, w, b: F.group_norm(x, 2, w, b),
        (X, V, V),
        lambda op, dy, x, w, b: op(1e-5)(dy, x, w, w, w),
    ),
    "InstanceNormV2Grad": (
        lambda *given: instance_v2(*given)[0],
        (X, W[..., :1, :1], W[..., :1, :1]),
        lambda op, dy, x, w, b: op()(dy, x, w, w, w, *instance_v2(x, w, b)[1:]),
    ),
    "PSROIPoolingGrad": (
        lambda x: private.PSROIPooling(1.0, 1, 2)(x, BOXES),
        (X,),
        lambda op, dy, x: [op((3, 4), 1.0, 1, 2)(dy, BOXES)],
    ),
    "PsROIPoolingGrad": (
        lambda x: private.PsROIPooling(1, 1, 2, 1.0, 2, 1)(x, BOXES[:, :, 0])[0],
        (X,),
        lambda op, dy, x: [op(2, 2, 3, 4, 2, 1, 1, 1.0, 2)(dy, BOXES[:, :, 0], dy)],
    ),
    "ResizeV2Grad": (
        lambda x: F.interpolate(x, (5, 2), mode="bicubic"),
        (X,),
        lambda op, dy, x: [op(mode="cubic")(dy, x, x, x.shape)],
    ),
    "FlashAttentionScoreGrad": (
        flash,
        (X, -X, X * X),
        lambda op, dy, *given: op(2, input_layout="BNSD")(*given, dy)[:3],
    ),
    "RotaryPositionEmbeddingGrad": (
        ops.rotary_position_embedding,
        (X, -X, X * X),
        lambda op, dy, x, cos, sin: op()(dy, cos, sin, x),
    ),
    "MoeTokenPermuteGrad": (
        lambda x: ops.moe_token_permute(x, Tensor([[1, 0], [1, 0]]))[0],
        (ROWS[:2],),
        lambda op, dy, x: [op()(dy, PLACES, 2)],
    ),
    "MoeTokenUnpermuteGrad": (
        lambda x, probs: ops.moe_token_unpermute(x, PLACES, probs),
        (ROWS.T, W[0, 0]),
        lambda op, dy, x, probs: op()(x, dy, PLACES, probs),
    ),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients_as_operators(mode, name):
    (forward, arrays, call), operator = GRADIENTS[name], getattr(private, name)
    y, pull = ms.vjp(forward, *tensors(*arrays))
    given = Tensor(floats(*y.shape))
    found = mode(lambda *operands: call(operator, *operands))(given, *tensors(*arrays))
    for actual, expected in zip(found, pull(given), strict=True):
        close(actual, expected)


def test_int8_attention_rounds_its_probabilities(mode):
    q, k, v = RANDOM.integers(-9, 9, (3, 1, 1, 3, 4)).astype(np.int8)
    scales = dict(
        zip(("deq_scale1", "quant_scale1", "deq_scale2"), tensors([0.1], [20], [0.25]), strict=True)
    )
    attend = private.PromptFlashAttention(1, 0.5, input_layout="BNSD")
    y = mode(lambda *given: attend(*given, **scales))(Tensor(q), Tensor(k), Tensor(v))
    close(y, np.round(20 * np.exp(log_softmax(q.astype(float) @ k.swapaxes(2, 3) / 20, 3))) @ v / 4)
    assert y.dtype == ms.float16
    with pytest.raises(ValueError, match="go together"):
        attend(*tensors(q, k, v), **scales)


def test_placeholders_stand_for_absent_arguments():
    rows, empty = Tensor(ROWS), [mint.zeros((0,))]
    [y, _] = private.GroupedMatmul()([rows, rows], [rows.T, rows.T], empty, empty, empty, empty, empty)
    close(y, ROWS @ ROWS.T)
    close(F.softshrink(rows, True), F.softshrink(rows, 1.0))
