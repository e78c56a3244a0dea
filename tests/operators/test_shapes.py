"""What the records of the creation and shape operators do not show."""

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Tensor, mint, ops


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.t()[0],
        lambda x: x.select(1, 0),
        lambda x: x.hsplit(2)[0],
        lambda x: ops.slice(x, (0, 0), (-1, 1)),
        lambda x: x.view(-1)[::2],
    ],
)
def test_a_write_to_a_view_reaches_its_base(mode, view):
    def change(x):
        x = x.copy()
        view(x).zero_()
        x.diagonal()[1] = 9
        return x

    assert_close(mode(change)(floats([1, 2], [3, 4])), floats([0, 2], [0, 9]))


def test_keywords_of_either_form():
    x = normal(2, 1, 4)
    assert x.squeeze(axis=1).shape == x.squeeze(dim=1).shape == x.reshape(shape=(2, 4)).shape == (2, 4)
    assert x.chunk(2, dim=2)[0].shape == x.chunk(2, axis=2)[0].shape == (2, 1, 2)
    assert x.tile(reps=(3, 1)).shape == x.repeat(repeats=(1, 3, 1)).shape == x.expand(size=(2, 3, 4)).shape
    assert_close(x.select(x > 0, 0.0), ops.relu(x))
    assert ops.zeros((4, 2)).fill_diagonal_(1, wrap=True).sum() == 3


def test_values_outside_a_dtype_saturate_to_infinity():
    lowest = float(np.finfo(np.float32).min)
    half = ops.ones(1, ms.float16)
    assert ops.pad(half, (0, 1), value=lowest).tolist() == [1, -np.inf]
    assert (
        mint.full((1,), lowest, dtype=ms.float16).tolist()
        == half.new_full((1,), lowest).tolist()
        == [-np.inf]
    )
    assert ops.pad(Tensor([1]), (1, 0), value=2**62 + 1).tolist() == [2**62 + 1, 1]


@pytest.mark.parametrize(
    ("kind", "numpy_mode"), [("reflect",) * 2, ("replicate", "edge"), ("circular", "wrap")]
)
def test_integers_are_padded_on_any_number_of_axes(kind, numpy_mode):
    values = np.arange(24).reshape(2, 2, 2, 3)
    expected = np.pad(values, [(1, 0), (0, 1), (1, 1), (0, 2)], numpy_mode)[..., 1:]
    np.testing.assert_array_equal(
        ops.pad(Tensor(values), (-1, 2, 1, 1, 0, 1, 1, 0), kind).asnumpy(), expected
    )


def test_empty_tensors():
    empty = ops.zeros((0, 4, 2, 2))
    assert ops.pixel_shuffle(empty, 2).shape == (0, 1, 4, 4)
    assert ops.pad(empty, (1, 1), "reflect").shape == (0, 4, 2, 4)
    assert ops.Flatten()(empty).shape == (0, 16)
    assert ops.combinations(floats(1), 2).shape == ops.linspace(0, 1, 0).shape == (0,)
    assert_close(mint.cat([Tensor([]), normal(2, 2)], 1), normal(2, 2))


def test_a_vector_is_flattened_by_the_function_and_the_class_in_different_ways():
    assert (ops.flatten(floats(1, 2)).shape, ops.Flatten()(floats(1, 2)).shape) == ((2,), (2, 1))


def test_ragged_range():
    splits, values = ops.RaggedRange(ms.int32)(Tensor([0, 4, 5]), Tensor([3, 1, 0]), Tensor([2, 1, -2]))
    assert_close((splits, values), (Tensor([0, 2, 2, 5], ms.int32), Tensor([0, 2, 5, 3, 1])))
    assert_close(ops.RaggedRange(ms.int64)(Tensor(0.0), floats(1, 0.25), Tensor(0.5))[1], [0, 0.5, 0])
    with pytest.raises(ValueError, match="zero"):
        ops.RaggedRange(ms.int64)(Tensor(0), Tensor(1), Tensor(0))


def test_stop_gradient_in_place(mode):
    def square(x):
        factor = x * 1
        ops.stop_gradient_(factor)
        return x * factor

    assert_close(mode(ms.grad(square))(floats(3)), [3])


@pytest.mark.parametrize(
    ("misuse", "error", "cause"),
    [
        (lambda: ops.scatter_nd(Tensor([[0]]), floats(1), (0,)), IndexError, "no place"),
        (lambda: ops.reverse_sequence(normal(1, 2), Tensor([-1]), 1), RuntimeError, "negative"),
        (lambda: ops.range(5, 1, 1), ValueError, "do not lead"),
        (lambda: ops.full((2,), float("nan"), dtype=ms.int32), RuntimeError, "cannot hold nan"),
        (lambda: ops.assign_add(ms.Parameter(Tensor([1])), 0.5), TypeError, "cannot be stored"),
        (lambda: ops.IdentityN()(floats(1, 2)), TypeError, "tuple or list"),
        (lambda: floats(1, 2).max(axis=0, initial=floats(0, 3)), TypeError, "'initial' must be a number"),
        (lambda: ops.Sort(descending="no"), TypeError, "'descending' must be a bool"),
        (lambda: Tensor(2**64, ms.int64), RuntimeError, "64 bits"),
    ],
)
def test_what_would_lose_a_value_is_refused(misuse, error, cause):
    with pytest.raises(error, match=cause):
        misuse()


@pytest.mark.parametrize("dtype", [ms.uint16, ms.uint64])
def test_wide_unsigned_integers_are_selected(dtype):
    x = Tensor([[1], [2]], dtype)
    assert_close(ops.masked_select(x, Tensor([[False], [True]])), Tensor([2], dtype))
    assert_close(ops.EmbeddingLookup()(x, Tensor([1, 5]), 0), Tensor([[2], [0]], dtype))
