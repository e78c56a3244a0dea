"""Attention that is written out by hand, as published models spell it, becomes the composite."""

import math

import numpy as np
import pytest
from compiler.sizes import planned_bytes, watch_halves
from helpers import assert_close, normal

import zoospore as ms
from zoospore import Tensor, mint, nn, ops
from zoospore._graph.backends import base
from zoospore._graph.backends.cpu.lowering import attention as lowering
from zoospore._graph.backends.cuda.backend import Cuda

BATCH, HEADS, TOKENS, DEPTH = 2, 4, 72, 16
LOWEST = float(np.finfo(np.float32).min)
FUTURE = Tensor(np.triu(np.ones((TOKENS, TOKENS), bool), 1))
#: The second sample is padded on the left, so that its first queries see nothing but padding.
PADDED = Tensor(np.arange(TOKENS) < np.array([0, 9]).reshape(2, 1, 1, 1))
BY_POSITION, SCALE = normal(1, HEADS, TOKENS, TOKENS), Tensor(0.25)
DROP = nn.Dropout(p=0.25).set_train()


@pytest.fixture(autouse=True)
def short_sequences_too(monkeypatch):
    monkeypatch.setattr(lowering, "_LEAST_KEYS", 32)


def scores(q, k):
    return ops.matmul(q, k.swapaxes(-1, -2))


def plain(q, k, v):
    return ops.softmax(scores(q, k) * 0.25) @ v


def bert(q, k, v):
    return DROP(ops.softmax(scores(q, k) / math.sqrt(DEPTH) + PADDED.astype(q.dtype) * -10000.0)) @ v


def gpt2(q, k, v):
    x = scores(q, k) / ops.full((), DEPTH**0.5, dtype=q.dtype)
    return ops.softmax(ops.where(~FUTURE, x, ops.full_like(x, LOWEST)) + PADDED.float() * LOWEST) @ v


def with_stored_fill(q, k, v):
    """The fills are mild, so hidden keys keep some weight."""
    x = ops.where(FUTURE, SCALE, scores(q, k)).masked_fill(PADDED, -1.0)
    return ops.softmax(x / 4 + BY_POSITION) @ v


def vit(q, k, v):
    return ops.BatchMatMul()(nn.Softmax()(ops.mul(ops.BatchMatMul(transpose_b=True)(q, k), SCALE)), v)


def t5(q, k, v):
    x = scores(q * 0.25, k)
    x += BY_POSITION
    return ops.softmax(x.float() + PADDED.float() * -1e9).astype(x.dtype) @ v


def grouped(repeat):
    def llama(q, k, v):
        x = scores(q, repeat(k[:, :2])) / 4 + ops.full((TOKENS, TOKENS), -math.inf, dtype=q.dtype).triu(1)
        return mint.nn.functional.softmax(x, -1, dtype=ms.float32).astype(q.dtype) @ repeat(v[:, :2])

    return llama


def broadcast(x):
    return x[:, :, None].broadcast_to((BATCH, 2, 2, TOKENS, DEPTH)).reshape(BATCH, HEADS, TOKENS, DEPTH)


def tiled(x):
    return ops.tile(x.reshape(BATCH, 2, 1, -1), (1, 1, 2, 1)).reshape(BATCH, HEADS, TOKENS, DEPTH)


def interleaved(x):
    return ops.repeat_interleave(x.swapaxes(1, 2), 2, 2).swapaxes(1, 2)


def one_head_of_keys(q, k, v):
    return plain(q, k[:, :1], v[:, :1])


def bart(q, k, v):
    q, k, v = (x.reshape(-1, TOKENS, DEPTH) for x in (q, k, v))
    x = ops.bmm(q * 0.25, k.swapaxes(1, 2)).view(BATCH, HEADS, TOKENS, TOKENS).masked_fill(PADDED, -1e4)
    return ops.bmm(ops.softmax(x.view(-1, TOKENS, TOKENS)), v)


def bloom(q, k, v):
    q, k, v = (x[0] for x in (q, k, v))
    x = ops.baddbmm(BY_POSITION[0, :, :1], q, k.swapaxes(1, 2), beta=0.5, alpha=0.25)
    return ops.softmax(x.masked_fill(FUTURE, LOWEST)) @ v


def einsum(q, k, v):
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    return ops.einsum("bjhd,bhij->bihd", v, ops.softmax(ops.einsum("bjhd,bihd->bhij", k, q) * 0.25))


def conformer(q, k, v):
    mask = FUTURE | PADDED
    return ops.softmax((scores(q, k) / 4).masked_fill(mask, LOWEST)).masked_fill(mask, 0.0) @ v


def pruned_heads(q, k, v):
    return (ops.softmax(scores(q, k) / 4) * BY_POSITION[:, :, :1, :1]) @ v


def one_query(q, k, v):
    return plain(q[:, :, -1:], broadcast(k[:, :2]), broadcast(v[:, :2]))


def recomputed(q, k, v):
    return ms.recompute(plain, q, k, v)


def gradient_of(attention, positions=(0, 1, 2)):
    return ms.value_and_grad(lambda *heads: ops.sin(attention(*heads).float()).sum(), positions)


def heads(tokens=TOKENS, dtype=ms.float32):
    return [normal(BATCH, HEADS, tokens, DEPTH, seed=at).astype(dtype) for at in range(3)]


def explained_and_checked(function, *args, tolerance=2e-4):
    results = []
    for each in (ms.jit(function, fullgraph=True), function):
        ms.set_seed(1)
        results.append(each(*args))
    assert_close(*results, tolerance)
    return ms.explain(function, *args)


def is_fused(explanation):
    return "attend(" in explanation and "contract(" not in explanation


def slow(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


OTHERS = [gpt2, vit, t5, bart, bloom, einsum, conformer, pruned_heads, recomputed]


@pytest.mark.parametrize("attention", [bert, *slow(plain, with_stored_fill, one_query, *OTHERS)])
def test_spellings_give_eager_modes_results(attention):
    assert is_fused(explained_and_checked(gradient_of(attention), *heads()))


@pytest.mark.parametrize("attention", OTHERS)
def test_spellings_are_found(attention, monkeypatch):
    monkeypatch.setattr(Cuda, "prefers_attention", lambda *_: True)
    with_gpu_kernels(monkeypatch)
    assert "bmm(" not in ms.explain(gradient_of(attention), *heads())


def with_gpu_kernels(monkeypatch):
    backend = Cuda(has_triton=False)
    monkeypatch.setitem(base._finders, "cpu", lambda device: backend)


@pytest.mark.parametrize("repeat", slow(broadcast, tiled, interleaved))
def test_grouped_heads_are_not_repeated_and_a_causal_mask_is_not_made(repeat):
    text = explained_and_checked(gradient_of(grouped(repeat)), *heads())
    assert is_fused(text) and "after=0" in text and f"{TOKENS}, {TOKENS}]" not in text
    assert f"[{BATCH}, 2, 2, {TOKENS}, {DEPTH}]" not in ms.explain(grouped(repeat), *heads())


@pytest.mark.slow
def test_one_head_of_keys_is_not_repeated():
    assert is_fused(explained_and_checked(gradient_of(one_head_of_keys), *heads()))
    assert "expand" not in ms.explain(one_head_of_keys, *heads())


@pytest.mark.parametrize("tokens", [*slow(40), TOKENS])
def test_a_window_becomes_a_band(tokens):
    def local(q, k, v):
        distance = ops.arange(tokens)[:, None] - ops.arange(tokens)
        return ops.softmax(scores(q, k).masked_fill((distance < 0) | (distance > 20), -math.inf) / 4) @ v

    assert "before=20, after=0" in explained_and_checked(local, *heads(tokens))


@pytest.mark.slow
@pytest.mark.parametrize("positions", [(0,), (1,), (1, 2)])
def test_some_gradients_alone(positions):
    gradient = ms.grad(lambda *x: bert(*x).sum(), positions)
    assert is_fused(explained_and_checked(gradient, *heads()))


@pytest.mark.slow
def test_sixteen_bit_operands():
    gradient = gradient_of(grouped(broadcast))
    assert is_fused(explained_and_checked(gradient, *heads(dtype=ms.bfloat16), tolerance=0.06))


@pytest.mark.slow
def test_multihead_attention():
    cell = nn.MultiheadAttention(64, HEADS, 0.1, batch_first=True).set_train()
    gradient = gradient_of(lambda x: cell(x, x, x, attn_mask=FUTURE)[0], 0)
    assert "attend_backward(" in explained_and_checked(gradient, normal(BATCH, TOKENS, 64))


@pytest.mark.slow
def test_a_query_that_sees_nothing_gets_nan():
    def attention(q, k, v):
        return ops.softmax(scores(q, k).masked_fill(FUTURE | PADDED, -math.inf)) @ v

    assert is_fused(explained_and_checked(attention, *heads()))
    assert ops.isnan(ms.jit(attention)(*heads())[1, :, :9]).all()


def with_probabilities(q, k, v):
    probabilities = ops.softmax(scores(q, k))
    return probabilities @ v + probabilities[..., :DEPTH]


def with_learned_bias(q, k, v):
    return ops.softmax(scores(q, k) + v[..., :1].swapaxes(-1, -2)) @ v


def over_queries(q, k, v):
    return ops.softmax(scores(q, k), -2) @ v


def with_other_gradient(q, k, v):
    x = scores(q, k)
    return ops.softmax(x + ops.stop_gradient(x)) @ v


def mixing_heads(q, k, v):
    return ops.softmax(scores(q, k).swapaxes(0, 1).reshape(BATCH, HEADS, TOKENS, TOKENS)) @ v


@pytest.mark.parametrize(
    "attention", [with_probabilities, with_learned_bias, over_queries, with_other_gradient, mixing_heads]
)
def test_what_is_not_the_composite_is_left_alone(attention, monkeypatch):
    with_gpu_kernels(monkeypatch)
    assert "zoospore.attention" not in ms.explain(gradient_of(attention), *heads())


@pytest.mark.slow
def test_second_derivatives():
    first = ms.grad(lambda q, k, v: ops.sin(plain(q, k, v)).sum())
    explained_and_checked(gradient_of(first), *heads(), tolerance=1e-3)
    around = ms.grad(lambda q, k, v: ops.sin(ms.jit(plain)(q, k, v)).sum())
    assert_close(gradient_of(around)(*heads()), gradient_of(first)(*heads()), 1e-3)


def test_few_keys_are_left_alone():
    assert "attend" not in ms.explain(plain, *heads(8))


def test_a_gpu_gets_the_composite_only_where_its_library_has_a_kernel(monkeypatch):
    with_gpu_kernels(monkeypatch)
    text = explained_and_checked(gradient_of(grouped(broadcast)), *heads())
    assert "bmm" not in text and "after=0" in text
    assert "zoospore.attention" not in ms.explain(gradient_of(bert), *heads())


@pytest.mark.slow
def test_attention_in_a_loop():
    def repeated(q, k, v, count):
        while count > 0:
            q, count = plain(q, k, v), count - 1
        return q

    assert is_fused(explained_and_checked(repeated, *heads(), Tensor(2)))


@pytest.mark.slow
def test_planned_memory_is_linear_in_the_tokens():
    def causal(q, k, v):
        seen = ops.ones((q.shape[2], q.shape[2]), ms.bool_).tril()
        return DROP(ops.softmax(ops.where(seen, scores(q, k) / 4, -1e9))) @ v

    short, long = (planned_bytes(gradient_of(causal), *heads(tokens)) for tokens in (128, 512))
    assert long <= 4.1 * short


def test_no_scores_pass_between_the_halves_of_a_compiled_function(monkeypatch):
    sizes, results = watch_halves(monkeypatch), []
    for attention in (ms.jit(bert), bert):
        ms.set_seed(1)
        results.append(gradient_of(attention)(*heads()))
    assert_close(*results, 2e-4)
    assert max(sizes) == BATCH * HEADS * TOKENS * DEPTH
