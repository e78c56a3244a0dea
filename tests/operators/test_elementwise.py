"""Element-wise operators at the edges: special values, narrow and wide dtypes, and mixed operands."""

import operator

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, floats
from scipy import special

import zoospore as ms
from zoospore import Tensor, mint, ops

NAN, INF = np.nan, np.inf


def ints(*values):
    return Tensor(np.array(values, np.int32))


def doubles(*values):
    return Tensor(np.array(values, np.float64))


def halves(*values):
    return Tensor(np.array(values, np.float16))


def test_nan_propagates_except_through_fmax_and_fmin():
    x, y = floats(NAN, 2), floats(3, NAN)
    for function in (ops.maximum, ops.minimum):
        assert_close(function(x, y), floats(NAN, NAN))
    for function in (ops.fmax, ops.fmin):
        assert_close(function(x, y), floats(3, 2))
    activations = ops.relu, ops.relu6, ops.hardtanh, ops.hardshrink, ops.softshrink, ops.leaky_relu
    for function in (*activations, lambda x: ops.threshold(x, 0, 1), lambda x: ops.heaviside(x, x)):
        assert function(floats(NAN)).isnan()


def test_large_operands_do_not_overflow():
    assert_close(ops.logsigmoid(floats(-1e30, -200, 200)), floats(-1e30, -200, 0))
    assert_close(ops.logaddexp(floats(1000, -INF), floats(1000, -INF)), floats(1000 + np.log(2), -INF))
    assert_close(ops.hypot(floats(3e30), floats(4e30)), floats(5e30))
    assert_close(ops.ldexp(floats(2.0**-100, 0), ints(200, 5000)), floats(2.0**100, 0))
    for function in (ops.fast_gelu, ops.mish, ops.softplus, ops.silu):
        assert_close(function(floats(-500, 500)), floats(0, 500))
        assert_close(ms.grad(function)(floats(-500, 500)), floats(0, 1))


def test_half_precision_is_computed_in_float32():
    assert_close(ops.addn([halves(6e4), halves(6e4), halves(-6e4)]), halves(6e4))
    assert_close(ops.round(halves(1000.5), decimals=2), halves(1000.5))
    assert_close(ops.clamp(halves(-5, 5), 0, 1e9), halves(0, 5))
    assert_close(1e5 * halves(1e-3), halves(100), 1e-2)
    assert_close(ops.bessel_k0(halves(1)), halves(special.k0(1)), 1e-3)


def test_a_zero_hides_what_is_undefined():
    cases = [
        (ops.DivNoNan(), floats(1, 0), floats(0, 0)),
        (ops.MulNoNan(), floats(INF, NAN), floats(0, 0)),
        (ops.xdivy, floats(0, 0), floats(0, NAN)),
        (ops.xlogy, floats(0, 0), floats(0, INF)),
    ]
    for function, x, y in cases:
        assert_close(function(x, y), floats(0, 0))
        assert ms.grad(function, 0)(x, y).isfinite().all()


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (lambda: ops.inv(ints(1, 2, -1)), ints(1, 0, -1)),
        (lambda: ops.hardswish(ints(-2, 2, 7)), ints(0, 1, 7)),
        (lambda: ops.leaky_relu(ints(-11, 2)), ints(-2, 2)),
        (lambda: ops.frac(ints(3)), ints(0)),
        (lambda: ops.DivNoNan()(ints(7, 1), ints(2, 0)), ints(3, 0)),
        (lambda: ops.clip_by_value(ints(1, 5), 1.5, 2**40), ints(1, 5)),
        (lambda: ops.addcmul(ints(1), ints(2), ints(3), 2), ints(13)),
        (lambda: ops.copysign(ints(1, 2), -1), floats(-1, -2)),
        (lambda: ops.copysign(halves(1), floats(-1e-30)), halves(-1)),
        (lambda: ops.hypot(ints(3), 4), floats(5)),
        (lambda: ops.float_power(0.1, ints(1)) * 1e12 - 1e11, doubles(0)),
        (lambda: mint.add(floats(0), Tensor(np.int8([100])), alpha=3), floats(300)),
        (lambda: mint.softmax(ints(1, 1), 0, dtype=ms.float16), halves(0.5, 0.5)),
        (lambda: ops.imag(ints(4)), ints(0)),
    ],
)
def test_integers_and_mixed_dtypes(result, expected):
    assert_close(result(), expected)


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64])
def test_wide_unsigned_integers_use_their_top_bit(dtype):
    top = np.iinfo(dtype).max
    x = np.array([0, 1, 7, top // 2, top // 2 + 1, top - 1, top], dtype)
    left, right, shifts = x[:, None], x[1:], np.arange(7, dtype=dtype)
    for name in ("add", "sub", "mul", "floordiv", "mod", "lt", "ge", "eq", "and_", "xor"):
        apply = getattr(operator, name)
        np.testing.assert_array_equal(
            apply(Tensor(left), Tensor(right)).asnumpy(), apply(left, right), strict=True
        )
    results = [
        (Tensor(left) >> Tensor(shifts), left >> shifts),
        (Tensor(left) << Tensor(shifts), left << shifts),
        (ops.maximum(Tensor(left), Tensor(right)), np.maximum(left, right)),
        (ops.where(Tensor(x > 5), Tensor(x), Tensor(shifts)), np.where(x > 5, x, shifts)),
        (ops.invert(Tensor(x)), ~x),
        (ops.sign(Tensor(x)), np.sign(x)),
        (ops.relu(Tensor(x)), x),
        (ops.clamp(Tensor(x), 1, top - 1), x.clip(1, top - 1)),
        (ops.population_count(Tensor(x)), np.array([int(each).bit_count() for each in x], np.uint8)),
    ]
    for result, expected in results:
        np.testing.assert_array_equal(result.asnumpy(), expected, strict=True)
    assert_close(Tensor(x) / Tensor(x[2:3]), x / 7)


def test_clip_by_value_shares_the_gradient_at_a_limit():
    x = floats(0, 0.5, 1, 2)
    assert_close(ms.grad(lambda x: ops.clip_by_value(x, 0, 1))(x), floats(0.5, 1, 0.5, 0))
    assert_close(ms.grad(lambda x: ops.clamp(x, 0, 1))(x), floats(1, 1, 1, 0))


def test_special_functions_far_from_one():
    a, b, x = (
        np.array([1e-3, 500, 2, 2, 2, -1]),
        np.array([3, 700, 3, 3, 3, 3.0]),
        np.array([0.1, 0.42, 0, 1, 2, 0.5]),
    )
    assert_close(ops.Betainc()(Tensor(a), Tensor(b), Tensor(x)), special.betainc(a, b, x), 1e-10)
    assert_close(ops.polygamma(3, doubles(-1.5, 40)), special.polygamma(3, [-1.5, 40]))
    assert_close(ms.grad(ops.bessel_j1)(floats(0)), floats(0.5))
    # Q(1, x) is exp(-x), and its slope in the shape follows from the exponential integral.
    slope = np.exp(-60) * (np.log(60) + np.euler_gamma) + special.exp1(60)
    assert float(ms.grad(ops.igammac)(doubles(1), doubles(60))) == pytest.approx(slope, rel=1e-7, abs=0)


def test_gradients_of_our_own_have_gradients():
    x = doubles(0.5, 3)
    second = ms.grad(ms.grad(ops.bessel_j0))
    assert_close(second(x), special.jvp(0, x.asnumpy(), 2))
    assert_compiles_alike(second, x)
    assert_close(ms.grad(ms.grad(ms.jit(ops.bessel_j0, fullgraph=True)))(x), second(x))

    def branching(x):
        if x.sum() > 0:
            return ops.bessel_k1(x)
        return x

    assert_compiles_alike(ms.grad(branching), x, -x)


def test_python_operators():
    x = ints(7, -7)
    assert_close(divmod(x, 2), (ints(3, -4), ints(1, 1)))
    assert_close(divmod(9, x), (ints(1, -2), ints(2, -5)))
    assert_close((10 - x, [1, 2] + x, 2**x), (ints(3, 17), ints(8, -5), ints(128, 0)))  # noqa: RUF005
    alias = x
    alias -= 1
    assert_close((x, alias), (ints(7, -7), ints(6, -8)))
    assert_close((x.sub(y=1), x.remainder(divisor=2)), (alias, ints(1, 1)))
    assert x.isclose(x2=x).all()


def test_numpy_operands():
    x, array, scalar = floats(1, 2), np.ones(2, np.float32), np.sqrt(4.0)
    assert isinstance(array + x, np.ndarray)
    assert isinstance(scalar * x, np.ndarray)
    assert (x == array).tolist() == [True, False]
    with pytest.raises(TypeError, match="ndarray"):
        x + array
    assert_close(ms.jit(lambda x: scalar * x - (scalar > x), fullgraph=True)(x), floats(1, 4))


def test_truth_values_stay_in_the_graph():
    def choose(x, y):
        return x if mint.allclose(x, y, atol=0.5) or mint.equal(x, -y) else y * 2

    assert_compiles_alike(choose, (floats(1), floats(1.2)), (floats(1), floats(-1)), (floats(1), floats(5)))


def test_check_numerics_raises_in_a_graph_and_for_gradients():
    check = ops.CheckNumerics()
    with pytest.raises(RuntimeError, match="NaN"):
        ms.jit(lambda x: check(x) + 1)(floats(NAN))
    with pytest.raises(RuntimeError, match="infinity"):
        ms.grad(lambda x: check(x).sqrt())(floats(0))


def test_writes_in_place_are_differentiated():
    def changed(x):
        y = x * 1
        y.mul_(x).tanh_()
        return mint.nn.functional.silu(y, inplace=True) + y

    x = floats(0.3, -1)
    assert_close(ms.grad(changed)(x), ms.grad(lambda x: 2 * ops.silu((x * x).tanh()))(x))
    assert_compiles_alike(ms.grad(changed), x)
    with pytest.raises(TypeError, match="cannot be stored"):
        ints(1).div_(2)


@pytest.mark.parametrize("function", [ops.hardsigmoid, ops.hardswish])
def test_fused_ramps_agree_at_their_corners(function):
    x = floats(-INF, -4, -3, 0, 3, 4, INF, NAN)
    assert_compiles_alike(lambda x: (function(x) * 2, ms.grad(function)(x[:-1]) * 2), x)


def test_wide_unsigned_integers_compile():
    x, y = Tensor(np.array([2**63 + 9, 4], np.uint64)), Tensor(np.array([5, 2**63], np.uint64))
    assert_compiles_alike(lambda x, y: (x + y, x // y, x < y, ops.maximum(x, y), ops.invert(x)), (x, y))


def test_bools_are_subtracted_and_clamped():
    x, y = Tensor([True, False, True]), Tensor([True, True, False])
    expected = Tensor([False, True, True]), Tensor([False, True, False]), x, x
    assert_close(ms.jit(lambda: (x - y, x - True, ops.relu(x), ops.hardtanh(x)), fullgraph=True)(), expected)
    assert_close((x - y, x - True, ops.relu(x), ops.hardtanh(x)), expected)


def test_a_number_minus_integers_has_a_gradient():
    assert_close(ms.grad(lambda x: (3 - x) * 2)(ints(5)), ints(-2))


def test_dtypes_that_torch_has_no_kernel_for():
    x = ms.Tensor(np.array([0, 2**63 + 2], np.uint64))
    assert ops.addcmul(x, x, x, 3).tolist() == [0, (2**63 + 2 + 3 * (2**63 + 2) ** 2) % 2**64]
    assert ops.heaviside(x, x).tolist() == [0, 1]
    z = ms.Tensor(np.complex64([7 + 1j, 1j, 2]))
    assert ops.floor_divide(z, z * 0 + 2).tolist() == [3, 0, 1]
    assert_close(ops.ihfft(z), np.fft.ifft(z.asnumpy())[:2])
