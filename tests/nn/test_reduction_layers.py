import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import nn


def test_reductions(context_mode):
    x = normal(2, 3, 4)
    values = x.asnumpy()
    assert_close(nn.Norm()(x), np.sqrt((values**2).sum()))
    assert_close(nn.Norm((0, 2), True)(x), np.sqrt((values**2).sum((0, 2), keepdims=True)))
    assert_close(nn.Moments(1)(x), (values.mean(1), values.var(1)))
    assert_close(nn.ReduceLogSumExp(1)(x + 100) - 100, np.log(np.exp(values).sum(1)), 1e-4)
    assert_close(nn.L1Regularizer(0.5)(x), np.abs(values).sum() / 2)
    with pytest.raises(ValueError, match="scale"):
        nn.L1Regularizer(0)


def test_clipping_leaves_short_slices_alone(context_mode):
    x, limit = floats([6, 8], [0.3, 0.4], [0, 0]), floats(5)
    assert_close(nn.ClipByNorm(1)(x, limit), floats([3, 4], [0.3, 0.4], [0, 0]))
    assert_close(nn.ClipByNorm()(x[0], 1.0), floats(0.6, 0.8))
    assert_close(ms.grad(nn.ClipByNorm(1))(x, limit)[1:], floats([1, 1], [1, 1]))


def test_directional_derivatives(context_mode):
    x, y, v = floats(1, 2), floats(3, 4), floats(1, 10)
    assert_close(nn.Jvp(ms.ops.mul)(x, y, (v, v)), (x * y, (x + y) * v))
    assert_close(nn.Vjp(ms.ops.mul)(x, y, v), (x * y, (y * v, x * v)))
    assert_close(nn.Vjp(lambda x: (x * x, 3 * x))(x, (v, v))[1], (2 * x + 3) * v)


def test_dense_with_normalisation_and_activation(context_mode):
    layer, x = nn.DenseBnAct(3, 4, "he_normal", has_bn=True, activation="leakyrelu", alpha=0.5), normal(5, 3)
    y = x.asnumpy() @ layer.dense.weight.asnumpy().T
    y = (y - y.mean(0)) / np.sqrt(y.var(0) + 1e-5)
    assert_close(layer.set_train()(x), np.where(y > 0, y, y / 2))
