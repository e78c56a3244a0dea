"""What is particular to `mindspore.numpy`: its dtypes, array-likes, edge cases and higher-order functions."""

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Tensor
from zoospore import numpy as mnp

both_modes = pytest.mark.parametrize("run", [lambda f: f, ms.jit(fullgraph=True)], ids=["eager", "graph"])


def test_python_data_has_32_bits():
    integers = [mnp.array([1]), mnp.arange(3), mnp.full(2, 1), mnp.add(1, 2), mnp.where([True], 1, 0)]
    assert {x.dtype for x in [*integers, mnp.ones(1, int), mnp.ones(1, "int")]} == {ms.int32}
    reals = [mnp.array([1.0]), mnp.array([]), mnp.arange(3.0), mnp.sqrt(4), mnp.ones(1, float)]
    assert {x.dtype for x in [*reals, mnp.asarray(np.ones(2)), mnp.ceil([1])]} == {ms.float32}


def test_integers_too_large_for_int32_are_kept():
    assert mnp.array([1, 2**40]).tolist() == [1, 2**40]


def test_a_number_counts_as_32_bits_except_as_a_limit():
    halves, doubles = mnp.ones(2, "float16"), mnp.ones(2, "float64")
    assert mnp.maximum(0.5, halves).dtype == mnp.clip(halves, 0, 0.5).dtype == ms.float16
    assert mnp.add(halves, 0.5).dtype == mnp.clip(halves, [0.5], None).dtype == ms.float32
    assert mnp.subtract(mnp.ones(1, "uint8"), 2).tolist() == [-1]
    assert mnp.where([True, False], doubles, 0.1).tolist() == [1, 0.1]


def test_dtype_converts_the_result():
    assert_close(mnp.add([0.5], [0.75], "int32"), Tensor([1], ms.int32))
    assert_close(mnp.mean([1, 2], dtype=ms.float32), Tensor(1.5))


def test_promotion():
    assert mnp.promote_types(ms.uint32, "int8") == ms.int64
    assert mnp.promote_types(ms.int64, ms.float16) == ms.float16
    assert mnp.result_type("i2", True) == ms.int16
    assert mnp.result_type(mnp.ones(1, "uint8"), 1) == ms.int32
    assert mnp.stack([mnp.arange(2), mnp.ones(2)]).dtype == ms.float32


def test_array_copies_and_asarray_shares():
    x = floats(1, 2)
    copied, shared = mnp.array(x), mnp.asarray(x)
    x[0] = 5
    assert (copied.tolist(), shared.tolist()) == ([1, 2], [5, 2])


@both_modes
def test_gradient_flows_through_a_list_of_tensors(run):
    gradient = ms.grad(lambda x: (mnp.array([[x[0], 2], [x[1] * x[0], x[1]]]) * 3).sum())
    assert_close(run(gradient)(floats(2, 5)), floats(18, 9))


@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        (lambda: mnp.array([[1], [2, 3]]), ValueError),
        (lambda: mnp.array("text"), TypeError),
        (lambda: mnp.zeros(2, "number"), TypeError),
        (lambda: mnp.where([True], 1), ValueError),
        (lambda: mnp.concatenate([]), ValueError),
        (lambda: mnp.pad([1], -1), ValueError),
        (lambda: mnp.pad([], 1, "edge"), ValueError),
        (lambda: mnp.average([[1, 2]], weights=[1, 2]), ValueError),
        (lambda: mnp.histogram([1], "auto"), NotImplementedError),
    ],
)
def test_refusals(wrong, error):
    with pytest.raises(error):
        wrong()


def test_questions_about_an_array():
    x = mnp.arange(6).reshape(2, 3)
    assert (mnp.size(x), mnp.size(x, -1), mnp.array_str(x[0])) == (6, 3, "[0 1 2]")
    assert [mnp.isscalar(value) for value in (1.5, "a", x[0, 0], [1])] == [True, True, False, False]


@both_modes
def test_grids(run):
    def grids(library):
        return library.mgrid[1:3, 0:1:3j], library.ogrid[:2, 4:0:-2], library.mgrid[2:5]

    assert_close(run(lambda: grids(mnp))(), grids(np))


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@pytest.mark.parametrize(
    "mode", ["edge", "wrap", "reflect", "symmetric", "linear_ramp", "maximum", "minimum", "mean", "median"]
)
def test_padding_wider_than_the_array(mode, dtype):
    x, widths = np.array([[[3, -1, 4]], [[8, 5, -9]]], dtype), ((0, 3), (2, 1), (7, 8))
    assert_close(mnp.pad(Tensor(x), widths, mode), Tensor(np.pad(x, widths, mode)))


def test_padding_by_a_function():
    def mark(vector, widths, axis, options):
        vector[: widths[0]] = options["value"] + axis
        return vector

    assert mnp.pad([[1]], (1, 0), mark, value=7).tolist() == [[8, 7], [8, 1]]


@both_modes
def test_functions_applied_along_axes(run):
    def applied(library, x):
        outer = library.apply_along_axis(lambda v, k: library.outer(v, v[:k]), 1, x, 2)
        return (
            outer,
            library.apply_along_axis(library.sum, 0, x),
            library.apply_over_axes(library.sum, x, (0, 2)),
        )

    x = normal(2, 3, 2)
    assert_close(run(lambda x: applied(mnp, x))(x), applied(np, x.asnumpy()))


@both_modes
def test_piecewise_has_no_gradient_from_unused_pieces(run):
    function = ms.value_and_grad(lambda x: mnp.piecewise(x, [x > 0, x < -2], [mnp.sqrt, 7, lambda v: 3 * v]))
    assert_close(run(function)(floats(4, -1, -3)), (floats(2, -3, 7), floats(0.25, 3, 0)))


def test_nan():
    x = mnp.array([[mnp.nan, mnp.nan], [1, mnp.nan]])
    assert_close([mnp.nanmax(x, 1), mnp.nanvar(x, 1)], [[np.nan, 1], [np.nan, 0]])
    assert mnp.isin([1, mnp.nan, 3], [mnp.nan, 1, mnp.nan, mnp.nan]).tolist() == [True, False, False]
    assert mnp.array_equal(x, x, equal_nan=True) and not mnp.array_equal(x, x)
    assert mnp.histogram(x, 2, (0, 1))[0].tolist() == [0, 1]
    assert_close(mnp.interp([mnp.nan, mnp.inf, 1], [0, 1], [2, 3]), [np.nan, 3, 3])


def test_degenerate_sizes():
    assert_close(mnp.histogram([2, 2], 2), np.histogram([2, 2], 2))
    assert_close(mnp.linspace(1, 5, 1, retstep=True), ([1], np.nan))
    assert mnp.hamming(0).shape == mnp.linspace(0, 1, 0).shape == mnp.intersect1d([], [1]).shape == (0,)
    assert mnp.bincount([-1, 2]).tolist() == [1, 0, 1]
    assert mnp.cross([1, 2], [3, 4]).tolist() == -2


def test_integer_products_are_exact():
    assert mnp.convolve([2**24 + 1, 1], [1, 1]).tolist() == [2**24 + 1, 2**24 + 2, 1]
    assert mnp.geomspace(1, 1000, 4, dtype=int).tolist() == [1, 10, 100, 1000]


def test_gradient_over_uneven_coordinates():
    heights, points = [1.0, 4, 2, 8], [0, 1, 1.5, 4]
    assert_close(mnp.gradient(heights, points, edge_order=2), np.gradient(heights, points, edge_order=2))


def test_whole_floats_count_as_integers():
    assert_close(mnp.gcd([12.0, 9.0], 6), ms.Tensor([6.0, 3.0]))
    assert_close(mnp.lcm([4.0, 9.0], 6), ms.Tensor([12.0, 18.0]))
    assert_close(mnp.triu_indices(3.0, 1.0), np.triu_indices(3, 1))


def test_asarray_keeps_a_tensor_of_the_dtype():
    x = mnp.ones(2)
    assert mnp.asarray(x, "float32") is x
    assert mnp.array(x) is not x


@pytest.mark.parametrize(
    ("run", "keyword"), [(lambda f: f, "constant_value"), (ms.jit(fullgraph=True), "fill")]
)
def test_pad_warns_of_a_keyword_that_its_mode_does_not_take(run, keyword):
    with pytest.warns(UserWarning, match=keyword):
        assert run(lambda x: mnp.pad(x, (1, 0), **{keyword: 7}))(Tensor([1])).tolist() == [0, 1]


def test_loose_operands_of_diff_and_cov():
    x = np.float32([[1, 4, 2], [3, 3, 9]])
    assert_close(mnp.diff(x, axis=0, prepend=[1, 1, 1]), np.diff(x, axis=0, prepend=1))
    assert_close(mnp.cov(x, aweights=[1, 2, 3]), np.cov(x, aweights=[1, 2, 3]))
