"""Composites under every transform, and what they keep in memory."""

import re

import numpy as np
import pytest
import torch
from compiler import simulated_gpu
from export.running import exported, results
from helpers import assert_close, normal
from torch.utils._python_dispatch import TorchDispatchMode

import zoospore as ms
from zoospore import Tensor, mint, nn, ops
from zoospore._core.composites import attention
from zoospore._jit.flops import count_flops

Q, K, V = normal(2, 4, 5, 6), normal(2, 2, 7, 6, seed=1), normal(2, 2, 7, 6, seed=2)
COS, SIN = normal(5, 6, seed=3), normal(5, 6, seed=4)


def flash(q, k=K, v=V, **settings):
    settings = {"sparse_mode": 3} | settings
    return ops.flash_attention_score(q, k, v, q.shape[1], scalar_value=0.5, input_layout="BNSD", **settings)


def attention_by_hand(q):
    k, v = (x.repeat_interleave(2, 1) for x in (K, V))
    hidden = Tensor(np.arange(7) > np.arange(5)[:, None] + 2)
    return ops.softmax((q @ k.swapaxes(2, 3) * 0.5).masked_fill(hidden, -np.inf), -1) @ v


def rms_norm_by_hand(x, gamma):
    inverse = ((x * x).mean(-1, True) + 1e-6).rsqrt()
    return x * inverse * gamma, inverse


def rms_norm(x, form):
    """With a gain that has a gradient, and once with one for the statistics too."""
    y, inverse = form(form(x, x[0, 0, 0])[0] + 1, COS[0])
    return y + inverse


#: Each operator, and the same in plain ones.
PAIRS = {
    "attention": (flash, attention_by_hand),
    "rms_norm": (lambda x: rms_norm(x, ops.rms_norm), lambda x: rms_norm(x, rms_norm_by_hand)),
    "rotary": (
        lambda x: ops.rotary_position_embedding(x * x, COS, SIN),
        lambda x: x * x * COS + ops.cat([-(x * x)[..., 3:], (x * x)[..., :3]], -1) * SIN,
    ),
}


def slope(function):
    return ms.grad(lambda x: function(x).sin().sum())


TRANSFORMS = {
    "second derivative": lambda f: slope(slope(f))(Q),
    "jvp": lambda f: ms.jvp(f, Q, Q.cos()),
    "vmap of grad": lambda f: ms.vmap(slope(f))(ops.stack([Q, -Q])),
}


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms(name, transform, mode, monkeypatch):
    monkeypatch.setenv("ZOOSPORE_FUSE", "0")
    function, by_hand = PAIRS[name]
    assert_close(mode(lambda: TRANSFORMS[transform](function))(), TRANSFORMS[transform](by_hand), 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", PAIRS)
def test_a_compiled_gradient_is_differentiated_later(name):
    function, by_hand = PAIRS[name]
    assert_close(slope(ms.jit(slope(function), fullgraph=True))(Q), slope(slope(by_hand))(Q), 1e-4)


@pytest.mark.parametrize("file_format", ["MINDIR", pytest.param("ONNX", marks=pytest.mark.slow)])
def test_export(file_format):
    def block(x):
        x = ops.rotary_position_embedding(ops.rms_norm(x, COS[0])[0], COS, SIN)
        return flash(x), mint.nn.functional.layer_norm(x.half(), (6,), SIN[0].half()).float()

    assert_close(results(exported(file_format, block, Q), Q), results(block, Q), 2e-3)


def test_the_products_of_attention_are_counted():
    product = 2 * Q.size * 7
    assert count_flops(flash, [Q]) == 2 * product
    assert count_flops(ms.value_and_grad(flash, (0, 1, 2)), [Q, K, V]) == 6 * product


def planned_bytes(function, *arguments):
    text = ms.explain(function, *arguments)
    assert "Library calls: 0" in text
    return int(re.search(r"Planned memory: (\d+)", text)[1])


def test_planned_memory_is_linear_in_the_tokens():
    def of(tokens):
        x = ops.zeros((1, 1, tokens, 8))
        return planned_bytes(slope(lambda x: flash(x, x, x, sparse_mode=2)), x)

    assert 0 < of(8192) <= 16 * of(512)


class Largest(TorchDispatchMode):
    """Notes the most bytes that a result of an operator takes."""

    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for x in result if isinstance(result, tuple | list) else [result]:
            if isinstance(x, torch.Tensor):
                self.size = max(self.size, x.untyped_storage().nbytes())
        return result

    @classmethod
    def _should_skip_dynamo(cls):
        return False


@pytest.mark.parametrize("band", [(2, 0, 0), (3, 0, 0), (4, 20, 5), (4, -3, 9), (0, 30, -10)])
@pytest.mark.parametrize("keys", [100, 170])
def test_eager_bands_and_statistics_go_by_blocks(band, keys, monkeypatch):
    q, k, shift = normal(1, 2, 150, 4), normal(1, 1, keys, 4), normal(1, 1, 1, keys)
    operator = ops.FlashAttentionScore(
        2, sparse_mode=band[0], pre_tokens=band[1], next_tokens=band[2], input_layout="BNSD"
    )

    def outputs():
        return operator(q, k, k, shift, None, None, shift > 1)

    whole = outputs()
    monkeypatch.setattr(attention, "_BAND_ROWS", 16)
    monkeypatch.setattr(attention, "_MOST_SCORES", 0)
    with Largest() as largest:
        assert_close(outputs(), whole)
    assert largest.size < 150 * keys * 4 / 2


@pytest.mark.parametrize("need_weights", [pytest.param(False, marks=pytest.mark.slow), True])
def test_dropout_is_the_same_in_both_modes_and_makes_no_scores(need_weights):
    layer, x = nn.MultiheadAttention(8, 2, dropout=0.4, batch_first=True).set_train(), normal(2, 9, 8)
    gradient = slope(lambda x: layer(x, x, x, need_weights=need_weights)[0])
    found = [(ms.set_seed(1), way(x))[1] for way in (gradient, ms.jit(gradient, fullgraph=True))]
    assert_close(*found, 1e-4)
    assert "9, 9]" not in ms.explain(gradient, x)


def test_a_gpu_compiles_the_reference_of_what_its_library_cannot_do(monkeypatch):
    simulated_gpu.with_graphs(monkeypatch)
    assert "1 attention_backward" in ms.explain(slope(flash), Q)
    assert "attention" not in ms.explain(slope(lambda q: flash(q, keep_prob=0.5)), Q).partition("def ")[0]


def kernels_and_planned_bytes(function, *arguments):
    """Of a function with its pullback to the first argument."""

    def both(cotangent, x, *others):
        y, pull = ms.vjp(lambda x: function(x, *others), x)
        return y, pull(cotangent)

    text = ms.explain(both, arguments[0] + 1, *arguments)
    assert "Library calls: 0" in text
    return [int(re.search(rf"{label}: (\d+)", text)[1]) for label in ("Fused kernels", "Planned memory")]


def test_a_norm_keeps_only_its_input_and_statistics():
    x, gamma = normal(64, 128).astype(ms.bfloat16), normal(128)
    kernels, planned = kernels_and_planned_bytes(lambda *xs: ops.rms_norm(*xs)[0], x, gamma)
    assert kernels <= 2 and planned < x.nbytes / 8
    _, planned = kernels_and_planned_bytes(nn.LayerNorm((128,), dtype=ms.bfloat16), x)
    assert planned < x.nbytes / 4


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_is_one_pass_each_way_in_the_order_of_its_heads(interleaved):
    def rotated(x, cos, sin):
        heads = x.reshape(2, 5, 4, 6).swapaxes(1, 2)
        return ops.rotary_position_embedding(heads, cos, sin, interleaved).swapaxes(1, 2).reshape(x.shape)

    arguments = normal(2, 5, 24), COS, SIN
    assert kernels_and_planned_bytes(rotated, *(x.astype(ms.bfloat16) for x in arguments)) == [2, 0]
    gradient = ms.value_and_grad(lambda *xs: rotated(*xs).sin().sum())
    assert_close(ms.jit(gradient, fullgraph=True)(*arguments), gradient(*arguments))
