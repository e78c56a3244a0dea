"""Ascend's operators of language models, against NumPy, in both modes."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from zoospore._c_expression import swap_cache

import zoospore as ms
from zoospore import Tensor, ops
from zoospore.ops import auto_generate as fused

RANDOM = np.random.default_rng(0)
COUNTS = np.array([2, 0, 3])
#: The group of each row. A sixth row belongs to none.
OWNERS = np.repeat(np.arange(3), COUNTS)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def int8s(*shape):
    return RANDOM.integers(-128, 128, shape).astype(np.int8)


def check(function, arrays, *expected, tolerance=1e-4):
    for run in (function, ms.jit(function, fullgraph=True)):
        found = run(*map(Tensor, arrays))
        found = found if isinstance(found, tuple | list) else [found]
        for actual, wanted in zip(found, expected, strict=True):
            assert actual.shape == wanted.shape
            np.testing.assert_allclose(actual.float().asnumpy(), wanted, rtol=tolerance, atol=tolerance)
    return found


def by_group(x, weights):
    return np.einsum("ri,rio->ro", x[:5].astype(float), weights[OWNERS])


def with_idle_row(y):
    return np.pad(y, ((0, 1), (0, 0)))


def prefill(q, k, v, q_lengths, kv_lengths, hidden):
    """Two query heads of four features on one head of keys."""
    y, row, column = np.zeros((len(q), 2, 3)), 0, 0
    for queries, keys in zip(q_lengths, kv_lengths, strict=True):
        if queries:
            scores = q[row : row + queries].reshape(-1, 2, 4) @ k[column : column + keys].T / 2
            scores = np.where(hidden[keys - queries : keys, None, :keys], -np.inf, scores)
            y[row : row + queries] = softmax(scores, -1) @ v[column : column + keys]
        row, column = row + queries, column + keys
    return y.reshape(-1, 6)


def packed(q, k, v, mask, q_lengths, kv_lengths):
    attention = ops.operations.nn_ops.FlashAttentionScore(2, scale_value=0.5, input_layout="TH")
    return attention(q, k, v, None, None, None, mask, None, q_lengths, kv_lengths)[3]


TRIANGLE = np.triu(np.ones((8, 8), bool), 1)
WINDOW = TRIANGLE | np.tril(np.ones((8, 8), bool), -2)


@pytest.mark.parametrize(
    ("mask", "hidden", "q_lengths", "kv_lengths"),
    [
        (TRIANGLE[:2, :2] * np.float16(-1e4), TRIANGLE, [3, 0, 4], [3, 0, 4]),
        (TRIANGLE * np.float32(1), TRIANGLE, [1, 4], [3, 4]),
        (WINDOW, WINDOW, [5, 2], [5, 2]),
    ],
)
def test_packed_prompts_attend_to_themselves_alone(mask, hidden, q_lengths, kv_lengths):
    q, k, v = floats(7, 8), floats(7, 4), floats(7, 3)
    arrays = q, k, v, mask, np.int32(q_lengths), np.int32(kv_lengths)
    check(packed, arrays, prefill(q, k, v, q_lengths, kv_lengths, hidden))


def test_one_graph_serves_all_packed_prompts():
    compiled, before = ms.jit(lambda *given: packed(*given), fullgraph=True), ms.compile_count()
    for lengths in ([3, 2], [2, 4, 1], [1, 1, 2, 4], [6, 3]):
        q, k, v = (floats(sum(lengths), size) for size in (8, 4, 3))
        found = compiled(*map(Tensor, (q, k, v, TRIANGLE, lengths, lengths)))
        np.testing.assert_allclose(found.asnumpy(), prefill(q, k, v, lengths, lengths, TRIANGLE), atol=1e-5)
    assert ms.compile_count() - before <= 2


def test_packed_prompts_refuse_what_does_not_fit():
    q, k, v = (Tensor(floats(7, size)) for size in (8, 4, 3))
    with pytest.raises(ValueError, match="at most 7 tokens"):
        packed(q, k, v, None, [4, 4], [4, 4])
    with pytest.raises(ValueError, match="does not cover"):
        packed(q, k, v, Tensor(WINDOW[:4, :4]), [7], [7])
    with pytest.raises(NotImplementedError, match="use layout TND"):
        ms.grad(packed)(q, k, v, None, [7], [7])


@pytest.mark.parametrize(
    ("shape", "rows", "lengths", "positions"),
    [
        ((5, 2), 8, [2, 0, 3], [0, 1, 0, 1, 2]),
        ((1, 5, 2), 5, [2, 3], [0, 1, 0, 1, 2]),
        ((3, 2), 3, [0, 1, 2], [0, 1, 2]),
        ((3, 2), 3, [9, 4], [0, 1, 2]),
        ((2, 3, 2), 8, [3, 2], [0, 1, 2, 0, 1, 2]),
    ],
)
def test_rotation_takes_a_table_by_token_or_by_position(shape, rows, lengths, positions):
    x, angles = floats(*shape), floats(rows, 1).repeat(2, 1)
    turned = (x[..., 0] + 1j * x[..., 1]) * np.exp(1j * angles[positions, 0]).reshape(shape[:-1])
    expected = np.stack([turned.real, turned.imag], -1)
    arrays = x, x, np.cos(angles), np.sin(angles), np.int32(lengths)
    check(lambda *given: ops.ApplyRotaryPosEmb(2)(*given), arrays, expected, expected)


def test_the_class_form_of_fused_attention():
    q, k, v = (floats(1, 2, 3, 4) for _ in range(3))
    attention = fused.FusedInferAttentionScore(2, 0.5, input_layout="BNSD")
    found, _ = attention(Tensor(q), [Tensor(k)], [Tensor(v)], None, None, None, [2])
    expected = softmax(q @ k[:, :, :2].swapaxes(2, 3) / 2, -1) @ v[:, :, :2]
    np.testing.assert_allclose(found.asnumpy(), expected, atol=1e-5)


def grouped(x, weights, bias, ends):
    return fused.GroupedMatmul(3, 0)([x], [weights], [bias], None, None, None, None, ends)[0]


def test_a_grouped_product_and_its_gradients():
    x, weights, bias, seed = floats(6, 4), floats(3, 4, 2), floats(3, 2), floats(6, 2)
    arrays = x, weights, bias, COUNTS.cumsum()
    check(grouped, arrays, with_idle_row(by_group(x, weights) + bias[OWNERS]))
    members = np.eye(3)[OWNERS]
    check(
        ms.grad(lambda *given: grouped(*given) * Tensor(seed), (0, 1, 2)),
        arrays,
        with_idle_row(by_group(seed, weights.swapaxes(1, 2))),
        np.einsum("rg,ri,ro->gio", members, x[:5], seed[:5]),
        members.T @ seed[:5],
    )


def test_a_list_of_products():
    x, weights = [floats(2, 3, 4), floats(1, 2)], [floats(5, 4), floats(3, 2)]
    found = fused.GroupedMatmul(transpose_b=True)([*map(Tensor, x)], [*map(Tensor, weights)])
    for y, rows, matrix in zip(found, x, weights, strict=True):
        np.testing.assert_allclose(y.asnumpy(), rows @ matrix.T, atol=1e-5)


@pytest.mark.parametrize(
    ("ends", "message"), [([2, 1, 5], "must rise"), ([2, 2, 7], "at most 6"), ([2, 5], "2 groups")]
)
def test_groups_must_fit(ends, message):
    with pytest.raises(ValueError, match=message):
        grouped(*map(Tensor, (floats(6, 4), floats(3, 4, 2), floats(3, 2), ends)))


def test_grouped_products_of_quantised_factors():
    def product(x, weights, counts, **factors):
        lists = {name: [value] for name, value in factors.items()}
        return fused.GroupedMatmulV4()(
            [x], [weights], **lists, group_list=counts, split_item=3, group_type=0, group_list_type=1
        )

    x, weights, scale, offset = floats(6, 4), int8s(3, 4, 2), floats(3, 2) / 99, floats(3, 2)
    check(
        lambda x, w, counts, a, b: product(x, w, counts, antiquant_scale=a, antiquant_offset=b),
        (x, weights, COUNTS, scale, offset),
        with_idle_row(by_group(x, (weights + offset[:, None]) * scale[:, None])),
    )
    x, bias, by_token = int8s(6, 4), int8s(3, 2).astype(np.int32), floats(6)
    check(
        lambda x, w, counts, a, b, c: product(x, w, counts, bias=a, scale=b, pre_token_scale=c),
        (x, weights, COUNTS, bias, scale, by_token),
        with_idle_row((by_group(x, weights) + bias[OWNERS]) * scale[OWNERS] * by_token[:5, None]),
        tolerance=2e-3,
    )


def test_quantisation_rounds_and_saturates():
    x, scale, offset = floats(3, 4) * 50, floats(4) * 3, floats(4)
    [found] = check(
        fused.QuantV2().__call__, (x, scale, offset), (x * scale + offset).round().clip(-128, 127)
    )
    assert found.dtype == ms.int8
    x[1] = 0
    steps = np.abs(x * scale).max(1) / 127
    expected = (x * scale / np.maximum(steps, 1e-9)[:, None]).round()
    check(fused.DynamicQuantExt().__call__, (x, scale), expected, steps)


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_product_of_int8_factors(is_packed):
    x, weight, bias = int8s(2, 3, 40), int8s(5, 40), int8s(5).astype(np.int32)
    scale, by_token = floats(5) / 999, floats(3)
    stored = scale.view(np.uint32).astype(np.int64) if is_packed else scale
    product = fused.QuantBatchMatmul(transpose_x2=True, dtype=ms.float16)
    [found] = check(
        lambda x, w, scale, bias, by_token: product(x, w, scale, None, bias, by_token),
        (x, weight, stored, bias, by_token),
        (x.astype(float) @ weight.T + bias) * scale * by_token[:, None],
        tolerance=2e-3,
    )
    assert found.dtype == ms.float16


@pytest.mark.parametrize(("size", "shape"), [(0, (3,)), (4, (3, 3))])
def test_a_product_with_int8_weights(size, shape):
    x, weight, bias, scale, offset = floats(2, 10), int8s(3, 10), floats(3), floats(*shape), floats(*shape)
    times, plus = (y.repeat(4, 1)[:, :10] if size else y[:, None] for y in (scale, offset))
    product = fused.WeightQuantBatchMatmul(False, True, size)
    check(
        lambda x, w, scale, offset, bias: product(x, w, scale, offset, bias=bias),
        (x, weight, scale, offset, bias),
        x @ ((weight + plus) * times).T + bias,
    )


def test_feed_forward_layers():
    x, first, second, inner, outer = (
        floats(6, 4),
        floats(3, 4, 6),
        floats(3, 3, 4),
        floats(3, 6),
        floats(3, 4),
    )
    gate, values = np.split(by_group(x, first) + inner[OWNERS], 2, 1)
    expected = with_idle_row(by_group(gate * expit(gate) * values, second) + outer[OWNERS])
    check(lambda *given: fused.FFNExt("swiglu")(*given), (x, first, second, COUNTS, inner, outer), expected)

    x, first, second, scale = int8s(2, 1, 4), int8s(4, 3), int8s(3, 4), np.float32([2])
    inner, outer = np.abs(floats(3)) / 999, floats(4) / 99
    hidden = (np.maximum(x.astype(float) @ first * inner, 0) * 2).round().clip(-128, 127)
    check(
        lambda x, v, w, a, b, c: fused.FFNExt("relu")(x, v, w, scale=a, deqScale1=b, deqScale2=c),
        (x, first, second, scale, inner, outer),
        hidden @ second * outer,
        tolerance=2e-3,
    )


def test_the_routing_operators_make_a_mixture_of_experts():
    def mixture(x, logits, weights, bias):
        shares, experts, numbers = fused.MoeGatingTopKSoftmax()(logits, None, 2)
        copies, places, ordered = fused.MoeInitRouting()(x, numbers, experts, 5)
        ends = fused.MoeComputeExpertTokens()(ordered, 3)
        [y] = fused.GroupedMatmulV2()([copies], [weights], group_list=ends, split_item=3, group_type=0)
        return fused.MoeFinalizeRouting()(y, x, x, bias, shares, places, experts)

    x, logits, weights, bias = floats(5, 4), floats(5, 3), floats(3, 4, 4), floats(3, 4)
    shares = softmax(logits, 1) * (logits > logits.min(1, keepdims=True))
    expected = 2 * x + np.einsum("te,ti,eio->to", shares, x, weights) + shares @ bias
    check(mixture, (x, logits, weights, bias), expected)


def test_finished_tokens_have_no_expert():
    _, experts, _ = fused.MoeGatingTopKSoftmax()(Tensor([[0.0, 1], [1, 0]]), Tensor([False, True]))
    assert experts.tolist() == [[1], [2]]


def test_the_class_form_of_routing_has_both_counts():
    found = fused.MoeInitRoutingV2()(Tensor([[1.0], [2]]), Tensor([[2], [0]], ms.int32), 0, 0, 3, 0, 2, True)
    assert [x.tolist() for x in found] == [[[2], [1]], [1, 0], [1, 0, 1], [0, 0, 0]]


def test_routing_within_the_best_groups():
    x, bias = floats(5, 12), np.abs(floats(12))
    biased = (expit(x) + bias).reshape(5, 3, 4)
    biased[np.arange(5), np.sort(biased)[..., 2:].sum(2).argmin(1)] = 0
    experts = np.argsort(-biased.reshape(5, 12))[:, :3]
    weights = np.take_along_axis(expit(x), experts, 1)
    expected = 2.5 * weights / weights.sum(1, keepdims=True)
    check(lambda x, bias: fused.FusedAddTopKDiv()(x, bias, 3, 2, 2, 3), (x, bias), expected, experts)


def test_pages_are_swapped_both_ways():
    host, device = ops.zeros((3, 2)), Tensor([[1.0, 2], [3, 4]])
    swap_cache(host, device, Tensor([[1, 2]]), True)
    swap_cache(host, device, Tensor([[2, 0], [1, 1]]), False)
    assert (host.tolist(), device.tolist()) == ([[0, 0], [0, 0], [3, 4]], [[3, 4], [0, 0]])
