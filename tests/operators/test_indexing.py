"""Subscripts against NumPy, and what the records of the scatters do not show."""

import itertools

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, floats, normal

import zoospore as ms
from zoospore import Parameter, Tensor, ops

BLOCK = np.arange(36, dtype=np.float32).reshape(3, 3, 4)
PARTS = [
    *(-1, None, True, slice(None), slice(1, 9), slice(None, None, -2), slice(2, 0)),
    *([2, 0], np.int32([[1], [-1]]), np.array(1), np.array([True, False, True])),
]
SUBSCRIPTS = [*itertools.product(PARTS, repeat=2), *itertools.product(PARTS, [..., slice(1, 3)], PARTS[:-1])]


def as_tensors(index):
    return tuple(Tensor(part) if isinstance(part, np.ndarray) else part for part in index)


def test_subscripts_follow_numpy():
    for index in SUBSCRIPTS:
        expected, x = BLOCK.copy(), Tensor(BLOCK)
        picked = expected[index]
        np.testing.assert_array_equal(x[as_tensors(index)].asnumpy(), picked, str(index), strict=True)
        for value in (picked[None] + 100, -1.0):
            expected[index] = value
            x[as_tensors(index)] = Tensor(value)
            np.testing.assert_array_equal(x.asnumpy(), expected, str(index))


@pytest.mark.parametrize("index", [3, (0, 0, -5), (0, 0, 0, 0), (..., 0, ...), [0, 3], [True, False], 1.0])
def test_bad_subscripts(index):
    with pytest.raises(IndexError):
        Tensor(BLOCK)[index]
    with pytest.raises(IndexError):
        Tensor(BLOCK)[index] = 0


def test_slices_at_a_traced_place_compile():
    def windows(x, i):
        n, y = int(i), x.copy()
        y[..., 2 * n : 2 * (n + 1)] = x[0, n : n + 1, :2]
        return y, x[i : i + 2], x[1, None, n : n + 2, n + 1 : n + 4 - 1], x[..., n : n + 3 : 2]

    assert_compiles_alike(windows, (Tensor(BLOCK), Tensor(0)), (Tensor(BLOCK), Tensor(1)))


def test_slices_in_a_traced_loop_have_gradients():
    def total(x, count):
        result = ops.zeros(2)
        for i in range(count):
            result = result + x[i : i + 2] ** 2
        return result.sum()

    assert_compiles_alike(ms.grad(total), (normal(5), Tensor(2)), (normal(5), Tensor(4)))


@pytest.mark.filterwarnings("ignore::zoospore.FallbackWarning")
def test_a_traced_slice_that_python_clips_runs_eagerly():
    window = ms.jit(lambda x, i: x[i : i + 2])
    assert [window(floats(1, 2, 3), Tensor(i)).tolist() for i in (1, 2, -1)] == [[2, 3], [3], []]


def test_a_scatter_into_a_parameter_has_a_gradient_for_its_updates(mode):
    table, rows = Parameter(floats(0, 0, 0)), Tensor([2, 0, 2], ms.int32)
    gradient = ms.grad(lambda updates: (ops.scatter_add(table, rows, updates) * floats(1, 2, 3)).sum())
    assert_close(mode(gradient)(floats(1, 1, 1)), [3, 1, 3])
    assert_close(table, [1, 0, 2])


def test_scatters_keep_range_and_precision():
    first = Tensor([[0]] * 4096)
    assert float(ops.tensor_scatter_add(ops.zeros(1, ms.float16), first, ops.ones(4096, ms.float16))) == 4096
    assert_close(ops.tensor_scatter_div(floats(1e38), first[:2], floats(1e20, 1e20)), [0.01])
    assert ops.tensor_scatter_div(Tensor([-7]), first[:1], Tensor([2])).tolist() == [-3]
    assert np.isnan(ops.tensor_scatter_max(floats(1), first[:2], floats(np.nan, 2)).item())


def test_no_indices_change_nothing():
    x, none = normal(2, 3), ops.zeros((0, 2), ms.int32)
    assert ops.gather_nd(x, none).shape == (0,)
    assert ops.gather(x, none, 1).shape == (2, 0, 2)
    for scatter in (ops.tensor_scatter_update, ops.tensor_scatter_mul, ops.tensor_scatter_min):
        assert_close(scatter(x, none, ops.zeros(0)), x)
    assert_close(x.scatter(0, none, 1.0), x)


def test_a_source_may_overlap_its_target(mode):
    def change(x):
        x = x.copy()
        x[1:] = x[:-1]
        return x.index_add_(0, Tensor([2, 1, 0]), x)

    assert_close(mode(change)(floats(1, 2, 3)), [3, 2, 3])


@pytest.mark.parametrize("dtype", [np.bool_, np.uint16, np.uint64])
def test_elements_of_any_dtype_can_be_moved(dtype):
    values = np.array([0, 2**64 - 1, 0], np.uint64).astype(dtype)
    x, order = Tensor(values), Tensor([1, 0, 2])
    written = x.copy()
    written[order] = x
    moved = x[order], x[::-1].roll(2), ops.gather(x, order, 0), x.scatter(0, order, x), written
    for result in (*moved, ops.tensor_scatter_update(x, order[:, None], x), ops.pad(x[1:], (0, 1))):
        np.testing.assert_array_equal(result.asnumpy(), values[[1, 0, 2]], strict=True)


def test_a_list_with_a_slice_is_taken_for_a_tuple():
    assert Tensor(BLOCK)[[slice(None), slice(1), None]].shape == BLOCK[:, :1, None].shape


@pytest.mark.parametrize("run", [lambda function: function, ms.jit(fullgraph=True)], ids=["eager", "graph"])
@pytest.mark.parametrize(
    "parts",
    [
        ([0, 1], [1, 2]),
        ([0, 1],),
        (0, [1, 2]),
        ((0, 1), (1, 2)),
        (Tensor(0), 1),
        (Tensor([1, 0]), Tensor([1, 2])),
    ],
)
def test_a_list_of_more_than_numbers_is_a_tuple(run, parts):
    def read_and_write(x):
        y = x.copy()
        y[list(parts)] = -1
        return x[list(parts)], y

    index = tuple(part.asnumpy() if isinstance(part, Tensor) else part for part in parts)
    expected = BLOCK.copy()
    expected[index] = -1
    read, written = run(read_and_write)(Tensor(BLOCK))
    np.testing.assert_array_equal(read.asnumpy(), BLOCK[index], strict=True)
    np.testing.assert_array_equal(written.asnumpy(), expected)


def test_a_list_of_numbers_read_in_a_graph_indexes_one_axis():
    picked = ms.jit(lambda x, at: x[[int(at), 0]], fullgraph=True)(Tensor(BLOCK), Tensor(1))
    np.testing.assert_array_equal(picked.asnumpy(), BLOCK[[1, 0]])


@pytest.mark.parametrize("accumulate", [False, True])
def test_index_put_takes_uint8_for_a_mask_and_skips_an_axis(accumulate, mode):
    def put(x, mask, whole):
        return x.index_put([whole, mask], Tensor([5]), accumulate)

    result = mode(put)(Tensor([[0, 1, 0]] * 2), Tensor([1, 0, 1], ms.uint8), ops.zeros((0,) * 9, ms.int64))
    assert result.tolist() == [[5, 1, 5]] * 2
