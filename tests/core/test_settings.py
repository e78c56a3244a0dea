"""Context, devices, seeds and initialisers."""

import numpy as np
import pytest
import torch
from helpers import assert_close

import zoospore as ms
from zoospore import nn, ops
from zoospore.common.initializer import Initializer, TruncatedNormal, initializer

N = 20_000


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_an_absent_device_is_replaced_with_one_notice():
    with pytest.warns(ms.ZoosporeWarning, match="no Ascend device") as caught:
        ms.set_context(device_target="Ascend", device_id=3, max_device_memory="30GB")
        ms.set_device("Ascend")
    assert (len(caught), ms.get_context("device_target"), ms.get_context("max_device_memory")) == (
        1,
        "CPU",
        "30GB",
    )


@pytest.mark.parametrize(
    ("setting", "error"),
    [
        ({"mode": 2}, ValueError),
        ({"device_target": "TPU"}, ValueError),
        ({"modee": 0}, ValueError),
        ({"max_device_memory": "500MB"}, ValueError),
        ({"precompile_only": True}, NotImplementedError),
    ],
)
def test_bad_settings(setting, error):
    with pytest.raises(error):
        ms.set_context(**setting)


@pytest.mark.parametrize(
    ("sample", "mean", "variance"),
    [
        (lambda: ops.rand(N), 1 / 2, 1 / 12),
        (lambda: ops.rand_like(ops.ones(N), seed=3), 1 / 2, 1 / 12),
        (lambda: ops.randn(N // 2, 2), 0, 1),
        (lambda: ops.randn_like(ops.ones(N)), 0, 1),
        (lambda: ops.standard_normal((N,)), 0, 1),
        (lambda: ops.randint(2, 6, (N,)), 3.5, 1.25),
        (lambda: ops.dropout(ops.ones(N), 0.8), 1, 4),
        (lambda: nn.Dropout(0.8).set_train()(ops.ones(N)), 1, 0.25),
    ],
)
def test_a_seed_fixes_one_stream_for_both_modes(sample, mean, variance):
    def draws(function):
        ms.set_seed(7)
        return [function().asnumpy() for _ in range(3)]

    eager = draws(sample)
    assert_close(draws(ms.jit(sample, fullgraph=True)), eager, 0)
    assert (eager[0] != eager[1]).any()
    assert (np.mean(eager), np.var(eager)) == pytest.approx((mean, variance), rel=0.05, abs=0.02)


def test_a_seed_fixes_numpy_and_initial_weights():
    def start(seed):
        ms.set_seed(seed)
        return [*nn.Dense(3, 1).weight.asnumpy()[0], np.random.rand(), ms.get_seed()]

    assert start(1) == start(1)
    assert set(start(1)).isdisjoint(start(2))


@pytest.mark.parametrize(
    ("init", "deviation", "bound"),
    [
        ("normal", 0.01, 1),
        ("uniform", 0.07 / 3**0.5, 0.07),
        ("TruncatedNormal", 0.01, 1),
        (TruncatedNormal(1.0), 0.88, 2),
        ("he_uniform", (2 / 90) ** 0.5, (6 / 90) ** 0.5),
        ("he_normal", (2 / 90) ** 0.5, 2),
        ("xavier_uniform", (2 / 990) ** 0.5, (6 / 990) ** 0.5),
        ("xavier_normal", (2 / 990) ** 0.5, 1),
        (TruncatedNormal(0.02, a=-2.0, b=-2.0), 0, 2),
        (0.5, 0, 0.5),
    ],
)
def test_initialisers(init, deviation, bound):
    values = initializer(init, (100, 10, 3, 3)).asnumpy()
    assert values.std() == pytest.approx(deviation, rel=0.03) and abs(values).max() <= bound


def test_an_initialiser_of_the_users():
    class Ramp(Initializer):
        def _initialize(self, arr):
            arr[:] = range(len(arr))

    assert_close(ms.Tensor(shape=(3,), dtype=ms.bfloat16, init=Ramp()), ms.Tensor([0, 1, 2], ms.bfloat16))
