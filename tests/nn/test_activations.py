"""Activation layers against the operators that they stand for."""

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, floats, normal
from scipy import special

import zoospore as ms
from zoospore import mint, nn, ops

X = normal(2, 4, 2, 2) * 4
PAIRS = [
    (nn.ReLU(), mint.nn.ReLU(), ops.relu),
    (nn.ReLU6(), mint.nn.ReLU6(), ops.relu6),
    (
        nn.LeakyReLU(0.25),
        nn.PReLU(),
        mint.nn.PReLU(4),
        nn.RReLU(0.25, 0.25),
        lambda x: ops.leaky_relu(x, 0.25),
    ),
    (nn.ELU(0.5), mint.nn.ELU(0.5), lambda x: ops.elu(x, 0.5)),
    (nn.CELU(0.5), lambda x: ops.celu(x, 0.5)),
    (nn.SeLU(), mint.nn.SELU(), ops.selu),
    (nn.Threshold(1, -2), mint.nn.Threshold(1, -2), lambda x: ops.threshold(x, 1, -2)),
    (nn.Hardtanh(-2, 3), mint.nn.Hardtanh(-2, 3), lambda x: x.clamp(-2, 3)),
    (nn.HSigmoid(), mint.nn.Hardsigmoid(), ops.hardsigmoid),
    (nn.HSwish(), mint.nn.Hardswish(), ops.hardswish),
    (nn.HShrink(2), mint.nn.Hardshrink(2), lambda x: x.hardshrink(2)),
    (nn.SoftShrink(2), mint.nn.Softshrink(2), lambda x: x.soft_shrink(2)),
    (nn.Tanhshrink(), ops.tanhshrink),
    (nn.Softsign(), ops.softsign),
    (nn.Sigmoid(), ops.sigmoid),
    (nn.LogSigmoid(), ops.logsigmoid),
    (nn.Tanh(), ops.tanh),
    (nn.SiLU(), mint.nn.SiLU(), ops.silu),
    (nn.Mish(), ops.mish),
    (nn.GELU(), mint.nn.GELU("tanh"), ops.GeLU()),
    (nn.GELU(False), mint.nn.GELU(), ops.gelu),
    (nn.FastGelu(), ops.fast_gelu),
    (nn.GLU(1), mint.nn.GLU(1), lambda x: ops.glu(x, 1)),
    (nn.Softmax(1), mint.nn.Softmax(1), nn.Softmax2d(), lambda x: x.softmax(1)),
    (nn.Softmax(), mint.nn.Softmax(), ops.softmax),
    (nn.Softmin(1), lambda x: (-x).softmax(1)),
    (nn.LogSoftmax(1), mint.nn.LogSoftmax(1), lambda x: ops.log_softmax(x, 1)),
]


@pytest.mark.parametrize("group", PAIRS, ids=lambda group: type(group[0]).__name__)
def test_layers_compute_their_operator(group):
    *layers, operator = group
    assert_close([layer(X) for layer in layers], [operator(X)] * len(layers))
    assert_compiles_alike(lambda x: [layer(x) for layer in layers], X)


def test_prelu_learns_a_slope_for_each_channel():
    layer, x = nn.PReLU(2, [0.5, 2.0]), floats(-1, -3).reshape(1, 2)
    assert_close(layer(x), floats(-0.5, -6).reshape(1, 2))
    assert_close(ms.grad(layer, None, layer.w)(x), floats(-1, -3))
    assert layer(x.half()).dtype == ms.float16
    assert [each.name for each in (layer.w, mint.nn.PReLU().weight)] == ["w", "weight"]


def test_rrelu_draws_its_slopes():
    slopes = -nn.RReLU(0.1, 0.3)(-ops.ones(200)).asnumpy()
    assert 0.1 <= slopes.min() < 0.15 and 0.25 < slopes.max() <= np.float32(0.3)


def test_inplace_layers_change_their_input():
    for kind in (mint.nn.ReLU, mint.nn.ReLU6, mint.nn.SiLU, mint.nn.ELU, mint.nn.Hardtanh):
        x = X.copy()
        assert kind(inplace=True)(x) is x
        assert_close(x, kind()(X))


def test_gamma_layers():
    a, x = np.float32([0.5, 3, 2e4]), np.float32([2, 0.7, 1.5])
    assert_close(nn.LGamma()(ms.Tensor(a)), special.gammaln(a))
    assert_close(nn.DiGamma()(ms.Tensor(a)), special.digamma(a))
    assert_close(nn.IGamma()(ms.Tensor(a), ms.Tensor(x)), special.gammainc(a, x))
    assert_close(nn.LBeta()(ms.Tensor(a), ms.Tensor(x)), special.betaln(a, x))


def test_get_activation():
    assert nn.get_activation(None) is None
    assert type(nn.get_activation("fast_gelu")) is nn.FastGelu
    with pytest.raises(KeyError, match="For 'Dense'"):
        nn.get_activation("swish", "Dense")


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: nn.PReLU(3, [0.1]), ValueError),
        (lambda: nn.Hardtanh(2, 1), ValueError),
        (lambda: nn.SoftShrink(-1), ValueError),
        (lambda: nn.LeakyReLU("steep"), TypeError),
        (lambda: nn.GELU("tanh"), TypeError),
        (lambda: nn.Softmax2d()(X[0, 0]), ValueError),
    ],
)
def test_bad_arguments(make, error):
    with pytest.raises(error, match=r"^For '"):
        make()
