"""At the edges of a dtype, an exported model gives what eager mode does."""

import math

import numpy as np
import pytest
from export.running import exported, forms, function_of, results

import zoospore as ms
from zoospore import mint, nn, ops  # noqa: F401

F, nan, inf = mint.nn.functional, math.nan, math.inf

HALF = """
x / 1e5
x * 1e-8
x * 1e5
x * 1.0004
x / 2
x / x.size
x + 1e5
x - 7e4
7e4 - x
1e5 / x
1e-8 / x
x // 1e5
x % 1e5
x ** 1e-8
1e5 ** x
x ** 3
x < 1e5
x >= 1e-8
x == 1e5
x == 0.1
mint.div(x, 1e5, rounding_mode="trunc")
mint.div(x, 1e5, rounding_mode="floor")
ops.maximum(x, 1e5)
ops.clamp(x, -1e5, 1e5)
ops.where(x > 0, x, -1e9)
x.masked_fill(x > 0, -1e9)
ops.full_like(x, 1e5)
ops.pad(x, (1, 1), value=1e5)
ops.leaky_relu(x, 1e-8)
ops.elu(x)
ops.selu(x)
ops.celu(x, 1e-8)
ops.gelu(x)
ops.gelu(x, "tanh")
ops.silu(x)
ops.mish(x)
ops.hardswish(x)
ops.logsigmoid(x)
ops.threshold(x, 1e-8, 3)
F.softplus(x, 1e-5)
ops.rsqrt(x)
ops.log1p(x)
small.var()
small.std(1)
ops.norm(small)
mint.norm(small, 3, 1)
ops.logsumexp(small, 1)
small.mean()
ops.cumsum(small, 1)
small[0].dot(small[1] / 300)
ops.addmm(x[:3, :3], small, small.T / 300, alpha=1e-8, beta=1e-8)
ops.addmm(x[:3, :3], small, small.T, alpha=0.01)
ops.baddbmm(x[None, :3, :3], small[None], small.T[None], alpha=0.01)
F.layer_norm(small, (4,))
F.group_norm(small[None], 1)
F.batch_norm(small, small[0], small[0] * 0, eps=1e-8)
ops.avg_pool2d(x[None, None], 2, 1, 1, divisor_override=100000)
ops.interpolate(small[None, None], (5, 5), mode="bilinear")
"""
INTEGER = """
x < 300
x == 356
x > -200
x >= 1.5
x + 300
x * 300
x / 300
x // 300
x % 300
300 - x
ops.clamp(x, -300, 300)
ops.maximum(x, 300)
ops.where(x > 1, x, 300)
mint.div(x, 3, rounding_mode="trunc")
mint.div(x, 300, rounding_mode="trunc")
"""
NAN = """
x.amax(1)
x.argmax(1)
nn.MaxPool2d(2, 1)(x[None, None])
x.amin(1)
x.amax()
x.amin((0, 1), keepdims=True)
x.max()
x.min(axis=0)
x.argmin(1)
x.argmax()
ops.max(x, 1)
ops.min(x, 0, True)
mint.max(x)
mint.max(x, 1)
mint.min(x, 1, True)
mint.argmax(x, 1, True)
mint.argmin(x)
ops.ReduceMax()(x, 1)
ops.ArgMaxWithValue(1)(x)
ops.aminmax(x, axis=1)
ops.norm(x, inf, 1)
ops.norm(x, -inf, 1)
ops.norm(x, 0, 1)
ops.logsumexp(x, 1)
ops.softmax(x, 1)
ops.log_softmax(x, 1)
ops.maximum(x, x.flip((1,)))
ops.minimum(x, 0)
ops.clamp(x, -1, 1)
ops.relu(x)
ops.relu6(x)
ops.hardsigmoid(x)
ops.hardswish(x)
ops.leaky_relu(x)
ops.threshold(x, 0, 3)
ops.elu(x)
F.softplus(x)
ops.sigmoid(x)
ops.tanh(x)
ops.erf(x)
ops.exp(x)
ops.log1p(x)
ops.sign(x)
mint.sign(x)
ops.trunc(x)
ops.round(x)
x // 2
x % 2
2 // x
2 % x
x.astype(ms.bool_)
x.any(1)
ops.isfinite(x)
ops.max_pool2d(x[None, None], 2, 2, 1)
nn.MaxPool1d(2, 2)(x[None])
ops.interpolate(x[None, None], (12, 8))
ops.tril(x)
ops.sort(x, 1)
ops.sort(x, 0, descending=True)
ops.topk(x, 2)[0]
ops.topk(x, 3, 0, largest=False)[0]
mint.median(x, 1)
ops.nanmedian(x, 1)
ops.cummax(x, 1)
ops.cummin(x, 0)
ops.cumprod(x, 1)
ops.logcumsumexp(x, 1)
ops.searchsorted(ms.Tensor([-inf, 1, 1, 3], x.dtype), x, right=True)
ops.adaptive_max_pool2d(x[None], (4, 3), True)[0]
ops.adaptive_avg_pool2d(x[None], (4, 3))
ops.max_pool2d(x[None, None], 2, 2, 1, (1, 2), ceil_mode=True)
ops.avg_pool2d(x[None, None], 3, 2, 1, True, False)
ops.tensor_scatter_max(x, ms.Tensor([[0], [2], [0]]), x[1:4])
ops.tensor_scatter_elements(x, ms.Tensor([[0, 0, 3]] * 6), x[:, :3], 1, "add")
x.masked_scatter(x > 1, x.flip((0,)))
"""
#: `x` is a column and `y` a row of the same numbers.
SPECIAL = """
ops.atan2(x, y)
ops.expm1(x)
ops.fmod(x, y)
ops.copysign(x, y)
ops.hypot(x, y)
ops.logaddexp(x, y)
ops.xlogy(x, y)
ops.heaviside(x, y)
ops.log2(x)
ops.log10(x)
ops.exp2(x)
ops.erfc(x)
ops.erfinv(x)
ops.lgamma(x)
ops.digamma(x)
ops.asinh(x)
ops.acosh(x)
ops.atanh(x)
ops.signbit(x)
ops.nan_to_num(x)
ops.trunc(x)
ops.sign(x)
ops.rsqrt(x)
ops.round(x, decimals=1)
ops.logit(x)
ops.isposinf(x)
"""
BITS = """
x ^ y
ops.bitwise_left_shift(x, y)
ops.bitwise_right_shift(x, y)
x & y
x | 5
ops.invert(x)
ops.fmod(x, y + (y == 0) + 2 * (y == -1).astype(y.dtype))
ops.gcd(x // 2, y // 2)
ops.lcm(x % 11, y % 7)
ops.sort(x ^ y, descending=True)
ops.log2(x)
"""
NEAR_THE_LIMITS = [[0, 1e-3, -0.1, 0.1], [0.5, -3, 7, 2e-5], [300, -400, 500, 2049], [6e4, -6e4, 65504, -3e4]]
NOT_FINITE = [
    [nan, 1, 2, 3],
    [1, nan, 5, nan],
    [inf, 2, -inf, nan],
    [1, -inf, inf, 0],
    [3, 1, 3, 1],
    [-inf] * 4,
]
FORMATS = pytest.mark.parametrize("file_format", ["MINDIR", "ONNX"])


def assert_alike(file_format, form, x, tolerance=2e-3, prelude="small = x[:3]", least=1e-7):
    function = function_of(form, prelude, globals())
    for found, wanted in zip(
        results(exported(file_format, function, x), x), results(function, x), strict=True
    ):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(found.double().asnumpy(), wanted.double().asnumpy(), tolerance, least)
        if not found.is_floating_point():
            np.testing.assert_array_equal(found.asnumpy(), wanted.asnumpy())


@FORMATS
@pytest.mark.parametrize("form", forms(HALF, 2))
def test_float16(form, file_format):
    assert_alike(file_format, form, ms.Tensor(NEAR_THE_LIMITS, ms.float16))


@pytest.mark.parametrize("form", forms(HALF, 0))
def test_bfloat16(form):
    """ONNX Runtime has few kernels for it."""
    assert_alike("MINDIR", form, ms.Tensor(NEAR_THE_LIMITS, ms.bfloat16), 2e-2)


@FORMATS
@pytest.mark.parametrize(
    "x", [np.int8([-128, -7, 0, 44, 127]), np.uint8([0, 1, 44, 255])], ids=["int8", "uint8"]
)
@pytest.mark.parametrize("form", forms(INTEGER, 0))
def test_integers(form, x, file_format):
    assert_alike(file_format, form, ms.Tensor(x))


@FORMATS
@pytest.mark.parametrize("dtype", [ms.float32, pytest.param(ms.float16, marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("form", forms(NAN, 3))
def test_nan_and_infinities(form, dtype, file_format):
    assert_alike(file_format, form, ms.Tensor(NOT_FINITE, dtype))


@FORMATS
@pytest.mark.parametrize("dtype", [ms.float32, pytest.param(ms.float16, marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("form", forms(SPECIAL, 2))
def test_special_functions(form, dtype, file_format):
    sizes = [0, 1e-30, 1e-6, 0.3, 0.999, 1, 1.5, 2, 8, 9.1, 1000, 6e4, inf]
    x = ms.Tensor([[nan], *([sign * size] for size in sizes for sign in (1.0, -1.0))], dtype)
    assert_alike(file_format, form, x, *((2e-5, "y = x.T", 0) if dtype is ms.float32 else (2e-3, "y = x.T")))


@FORMATS
@pytest.mark.parametrize(
    "form", ["ops.trunc(x)", "ops.copysign(x, -x)", "ops.expm1(x)", "ops.atan2(x, 1 + x)"]
)
def test_the_sign_of_a_zero(form, file_format):
    assert_alike(file_format, f"1 / {form}", ms.Tensor([0.0, -0.0, -0.5, 0.5]))


@FORMATS
@pytest.mark.parametrize(
    "dtype",
    [np.int64, *(pytest.param(each, marks=pytest.mark.slow) for each in (np.int32, np.int8, np.uint8))],
)
@pytest.mark.parametrize("form", forms(BITS, 3))
def test_bits(form, dtype, file_format):
    limits = np.iinfo(dtype)
    numbers = np.array([limits.min, -7, -1, 0, 1, 6, 7, 8, 31, 63, 64, limits.max]).astype(dtype)
    assert_alike(file_format, form, ms.Tensor(numbers[:, None]), prelude="y = x.T")
