"""Reductions, searches and norms at their edges: NaN, ties, no elements, and narrow or unsigned dtypes."""

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Tensor, mint, ops

NAN, INF = float("nan"), float("inf")


def test_no_elements(mode):
    def reduce(x):
        return x.sum(0), x.prod(0), mint.mean(x), x.std(0), x.norm(), x.logsumexp(0), x.amax(0, initial=2)

    expected = [[0, 0], [1, 1], NAN, [NAN, NAN], 0, [-INF, -INF], [2, 2]]
    empty = ops.zeros((0, 2))
    assert_close(mode(reduce)(empty), expected)
    results = ops.CumSum(True)(empty, 0), ops.sort(empty, 0)[0], ops.unique(empty)[1], ops.topk(empty, 2)[0]
    assert {result.shape for result in results} == {(0, 2)}
    assert ops.pdist(ops.ones((1, 3))).shape == ops.bincount(ops.zeros(0, ms.int32)).shape == (0,)


@pytest.mark.parametrize("reduce", [ops.amax, ops.max, ops.argmin, ops.median, Tensor.ptp])
def test_an_extreme_of_nothing_is_refused(reduce):
    with pytest.raises(ValueError, match="has no elements"):
        reduce(ops.zeros((2, 0)))


def test_no_axes():
    x = Tensor(3.0)
    results = [x.prod(), x.max(dim=0)[0], x.cumsum(0), x.norm(), x.quantile(0.5), x.topk(1)[0], x.median()[0]]
    assert_close(results, [x] * len(results))


def test_nan_propagates(mode):
    def reduce(x):
        values = x.max(), x.min(dim=0)[0], x.median()[0], x.quantile(0.0), x.norm(INF), x.cummax(0)[0][-1]
        return values, x.argmax(), x.argsort()

    assert_close(mode(reduce)(floats(1, NAN, 2)), [[NAN] * 6, 1, [0, 2, 1]])


def test_nothing_but_nan():
    x = floats(NAN, NAN)
    assert_close([x.nansum(), x.nanmean(), x.nanmedian()[0], x.nanquantile(0.5)], [0, NAN, NAN, NAN])
    assert_close(x.aminmax(), [NAN, NAN])


def test_infinite_quantiles_and_too_few_samples():
    assert_close(floats(-INF, 1, 3, INF).quantile(floats(0, 0.5, 0.9, 1)), [-INF, 2, INF, INF])
    assert_close([mint.var(floats(1)), mint.var(floats(1, 2), correction=2)], [NAN, INF])


def test_half_precision_does_not_overflow_on_the_way(mode):
    def reduce(x):
        ids = ops.zeros(x.shape, ms.int32)
        return (
            x.mean(),
            x.norm(),
            ops.L2Normalize()(x)[0],
            ops.cosine_similarity(x, x, 0),
            ops.clip_by_global_norm([x])[0][0],
            ops.unsorted_segment_sum(x / 400, ids, 1)[0],
            (x / 400).cumsum(0)[-1],
            x.logsumexp(0),
        )

    results = mode(reduce)(Tensor(np.full(4096, 400, np.float16)))
    assert {result.dtype for result in results} == {ms.float16}
    assert_close(results, [400, 25600, 1 / 64, 1, 1 / 64, 4096, 4096, 400 + np.log(4096)], 1e-3)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.uint16, np.uint32, np.uint64])
def test_unsigned_order(mode, dtype):
    array = np.array([1, -1, 0, 1]).astype(dtype)
    results = mode(lambda x: (x.max(), x.min(dim=0)[0], x.sort()[0], x.topk(1)[0]))(Tensor(array))
    for result, expected in zip(results, [array.max(), array.min(), np.sort(array), array[1:2]], strict=True):
        np.testing.assert_array_equal(result.asnumpy(), expected, strict=True)


@pytest.mark.parametrize("length", [8, 500])
@pytest.mark.parametrize("k", [1, 7])
def test_topk_takes_the_first_of_equal_values(mode, length, k):
    array = np.random.default_rng(0).integers(0, length // 4, (8, length)).astype(np.float32)
    found = mode(lambda x: (mint.topk(x, k)[1], mint.topk(x, k, largest=False)[1]))(Tensor(array))
    assert_close(found, [np.argsort(keys, kind="stable")[:, :k] for keys in (-array, array)])


def test_a_tensor_as_k():
    assert_close([ops.TopK()(floats(1, 3, 2), Tensor(k, ms.int32))[0] for k in (2, [2])], [[3, 2]] * 2)


def test_gradients_at_ties_and_at_zero(mode):
    def gradients(x):
        functions = (
            ops.amax,
            lambda x: ops.max(x, 0)[0],
            lambda x: ops.norm(x - 1),
            lambda x: ops.pdist(x[:, None]),
        )
        return [ms.grad(function)(x) for function in functions]

    assert_close(mode(gradients)(floats(1, 1)), [[0.5, 0.5], [1, 0], [0, 0], [0, 0]])


def test_segments_that_are_empty_or_left_out(mode):
    def reduce(x, ids):
        names = ("sum", "prod", "max", "min")
        return [getattr(ops, f"unsorted_segment_{name}")(x, ids, 2) for name in names]

    limit = np.finfo(np.float32).max
    expected = [[0, 5], [1, 6], [-limit, 3], [limit, 2]]
    assert_close(mode(reduce)(floats(2, 7, 3), Tensor([1, -1, 1])), expected)


def test_the_gradient_of_a_segment_product_with_zeros(mode):
    gradient = mode(ms.grad(lambda x: ops.unsorted_segment_prod(x, Tensor([0, 0, 0, 1, 1, 1]), 2)))
    assert_close(gradient(floats(2, 0, 3, 0, 0, 5)), [0, 6, 0, 0, 0, 0])


def test_constant_segment_numbers_compile():
    segment_max = ms.jit(lambda x: ops.SegmentMax()(x, Tensor([0, 0, 2])), fullgraph=True)
    assert_close(segment_max(floats(-1, -2, -3)), [-1, 0, -3])


def test_clipping_with_a_given_or_infinite_norm(mode):
    assert_close(mode(ops.clip_by_global_norm)((floats(3, 4),), Tensor(2.0), Tensor(8.0)), [[0.75, 1]])
    with pytest.raises(RuntimeError, match="not finite"):
        ops.clip_by_norm(floats(INF), 1.0, error_if_nonfinite=True)


def test_an_integer_order_of_two_is_the_spectral_norm():
    x = normal(3, 4)
    assert_close([ops.norm(x, 2), mint.linalg.norm(x, 2.0)], [np.linalg.norm(x.asnumpy(), 2)] * 2)


@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        (lambda x: ops.norm(x, 2), ValueError),
        (lambda x: ops.norm(x, "fro", 1), TypeError),
        (lambda x: x.sum_to_size(3, 3), ValueError),
        (lambda x: x.kthvalue(5), ValueError),
        (lambda x: x.quantile(Tensor(2.0)), ValueError),
        (lambda x: x.astype(ms.complex64).max(), TypeError),
        (lambda x: x.mean(keepdims=True), TypeError),
        (lambda x: ops.histc(x, 3, 2, 1), ValueError),
        (lambda x: ops.bucketize(x, [2.0, 1.0]), ValueError),
        (lambda x: ops.ConfusionMatrix(2)(Tensor([0]), Tensor([2])), IndexError),
    ],
)
def test_misuse(wrong, error):
    with pytest.raises(error, match=r"^For '[\w.]+', "):
        wrong(normal(2, 3, 4))


@pytest.mark.parametrize("primitive", [ops.TopK(), ops.CumSum(), ops.UnsortedSegmentSum(), ops.Coalesce()])
def test_a_missing_input_is_refused(primitive):
    with pytest.raises(TypeError, match="missing"):
        primitive(ops.zeros(0))


def test_a_distinct_value_has_the_gradient_of_its_first_occurrence():
    x = Tensor([3.0, 3.0, 1.0, 3.0])
    assert_close(ms.grad(lambda x: ops.unique_consecutive(x) ** 2)(x), [6, 0, 2, 6])
    assert_close(ms.grad(lambda x: ms.mint.unique(x[:, None], dim=0) ** 2)(x), [6, 0, 2, 0])


def test_the_median_of_all_elements():
    assert_close([mint.median(ops.zeros((2, 0))), mint.median(ops.zeros(0, ms.int32))], [NAN, 0])
    assert_close(ms.grad(mint.median)(floats(2, 5, 2)), floats(0.5, 0, 0.5))


def test_an_unsorted_top_of_everything_stays_in_place():
    assert_close(ops.TopK(False)(floats(1, 3, 2), 3), (floats(1, 3, 2), Tensor([0, 1, 2], ms.int32)))


def test_cumsum_as_a_function_keeps_narrow_integers():
    x = Tensor([100, 20], ms.int8)
    assert (ops.cumsum(x, 0).dtype, x.cumsum(0).dtype) == (ms.int8, ms.int32)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ops.MatMul(transpose_a=1),
        lambda: ops.CumSum(exclusive="no"),
        lambda: ops.SearchSorted(ms.float32),
        lambda: ops.isclose(floats(1), floats(1), "0.1"),
        lambda: mint.max(floats(1), keepdim=True),
        lambda: ms.numpy.sum(floats(1), keepdims=0.5),
        lambda: ms.numpy.intersect1d([1], [1], return_indices=1),
    ],
)
def test_a_setting_of_another_type_is_refused(call):
    with pytest.raises(TypeError):
        call()


def test_an_unsorted_topk_of_a_whole_axis_keeps_its_order():
    values, positions = ops.topk(Tensor([[1, 4], [3, 2]]), 2, 0, sorted=False)
    assert values.tolist() == [[1, 4], [3, 2]] and positions.tolist() == [[0, 0], [1, 1]]
