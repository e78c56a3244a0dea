"""MindSpore's rules for dtypes, printing, aliasing and indexing."""

import copy
import itertools
import operator
import pickle

import ml_dtypes
import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Parameter, Tensor, ops

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1, ms.int64),
        (1.0, ms.float32),
        (True, ms.bool_),
        (1j, ms.complex128),
        ([], ms.float32),
        ([True, 2], ms.int64),
        (np.ones(2), ms.float64),
        (np.int8(1), ms.int8),
        ([np.ones(2)], ms.float32),
        ([np.int32(1)], ms.int64),
        (np.ones(2, ">f4"), ms.float32),
        (np.ones(2, ml_dtypes.bfloat16), ms.bfloat16),
        ([Tensor(1.5), 2], ms.float32),
    ],
)
def test_the_dtype_of_new_data(data, dtype):
    assert Tensor(data).dtype is dtype


def test_bad_data():
    endless = []
    endless.append(endless)
    for data, error in [
        ([[1], [2, 3]], TypeError),
        ("text", TypeError),
        ([None], TypeError),
        (endless, ValueError),
    ]:
        with pytest.raises(error, match="Tensor"):
            Tensor(data)


@pytest.mark.parametrize(
    ("left", "right", "dtype", "value"),
    [
        (Tensor([1], ms.float32), Tensor(2, ms.float64), ms.float64, 3),
        (Tensor([1], ms.int8), Tensor(2, ms.int64), ms.int64, 3),
        (Tensor([1], ms.uint8), Tensor([2], ms.int8), ms.int16, 3),
        (Tensor([1], ms.float16), Tensor([2], ms.bfloat16), ms.float32, 3),
        (Tensor([1], ms.float64), Tensor([2], ms.complex64), ms.complex128, 3),
        (Tensor([1], ms.uint32), Tensor([True]), ms.uint32, 2),
        (Tensor([1], ms.uint8), 300, ms.uint8, 45),
        (Tensor([True]), 2, ms.int64, 3),
        (Tensor([1], ms.int64), 0.5, ms.float32, 1.5),
        (Tensor([1], ms.float16), 0.5, ms.float16, 1.5),
        (Tensor([1], ms.int32), [2], ms.int32, 3),
    ],
)
def test_promotion(mode, left, right, dtype, value):
    both_ways = mode(lambda a, b: (a + b, b + a))(left, right)
    assert_close(both_ways, [Tensor([value], dtype)] * 2)


@pytest.mark.parametrize(
    ("left", "right"), [(ms.uint16, Tensor(1)), (ms.uint64, 1), (ms.float32, 1j), (ms.float32, np.ones(1))]
)
def test_what_cannot_be_promoted(left, right):
    with pytest.raises(TypeError, match="For 'add'"):
        Tensor([1], left) + right


def test_numbers(mode):
    n, least = Tensor([7, -7, 0], ms.int32), Tensor([-(2**31)], ms.int32)

    def each(n):
        return n / 2, n // 2, n % 2, n // 0, least // -1, n.mean(), n.sum(), ops.cumsum(n > 0, 0), n**-1 * 0

    expected = [floats(3.5, -3.5, 0), [3, -4, 0], [1, 1, 0], [2**31 - 1, -(2**31), 0], least]
    assert_close(
        mode(each)(n), [*expected, Tensor(0, ms.int32), Tensor(0), Tensor([1, 1, 1], ms.int32), n * 0]
    )
    assert mode(lambda x: x * 0.1)(Tensor(np.ones(1))).item() == 0.1


def test_nan_is_never_skipped(mode):
    def each(x):
        return (
            ops.relu(x),
            ops.maximum(x, 1),
            ops.minimum(1, x),
            x.max(),
            x.argmax(),
            x.clamp(0, 1),
        )

    nan = np.nan
    expected = [[1, nan, 2], [1, nan, 2], [1, nan, 1], nan, 1, [1, nan, 1]]
    assert_close(mode(each)(floats(1, nan, 2)), expected)


@pytest.mark.parametrize(
    ("tensor", "values"),
    [
        (floats(1.5, -2), " [ 1.50000000e+00, -2.00000000e+00]"),
        (Tensor([1.5], ms.float16), " [ 1.5000e+00]"),
        (Tensor(1 / 3), " 0.333333"),
        (Tensor([True, False]), " [ True, False]"),
        (Tensor([1, -20, 300]), " [  1, -20, 300]"),
        (Tensor([1 + 2j, 3]), " [1+2j, 3+0j]"),
        (Tensor([]), " "),
        (
            Tensor(np.arange(14).reshape(2, 7)),
            "\n[[ 0,  1,  2 ...  4,  5,  6],\n [ 7,  8,  9 ... 11, 12, 13]]",
        ),
        (Tensor(np.arange(7).reshape(7, 1)), "\n[[0],\n [1],\n [2],\n ...\n [4],\n [5],\n [6]]"),
    ],
)
def test_repr(tensor, values):
    assert repr(tensor) == f"Tensor(shape={list(tensor.shape)}, dtype={tensor.dtype}, value={values})"


def test_other_text():
    assert (str(floats(1.5, 2)), f"{Tensor(1 / 3)}", f"{Tensor(1 / 3):.2f}") == (
        "[1.5 2. ]",
        "0.33333334",
        "0.33",
    )
    assert (str(ms.uint8), repr(ms.bool_)) == ("UInt8", "mindspore.bool")
    assert (
        str(Parameter(floats(1, 2), "w"))
        == "Parameter (name=w, shape=(2,), dtype=Float32, requires_grad=True)"
    )


PARTS = [
    1,
    -1,
    slice(None),
    slice(1, None),
    slice(None, None, -2),
    slice(5, 0, -1),
    None,
    ...,
    [1, 0],
    [[0], [1]],
]
INDICES = [
    *PARTS[:-1],
    # On its own, a list of lists stands for a tuple.
    (PARTS[-1], ...),
    *(index for index in itertools.product(PARTS[::2], PARTS[1::2], [0, [0, 1], slice(None, None, -1)])),
    True,
    CUBE > 7,
    (slice(None), [True, False, True]),
    (np.array(1), slice(None), np.array([3, 0])),
    [],
]


def as_tensors(index):
    if isinstance(index, tuple):
        return tuple(map(as_tensors, index))
    return Tensor(index) if isinstance(index, np.ndarray) else index


@pytest.mark.parametrize("index", INDICES, ids=lambda index: repr(index)[:50])
def test_indexing_follows_numpy(mode, index):
    values, expected = -np.arange(CUBE[index].size).reshape(CUBE[index].shape), CUBE.copy()
    expected[index] = values

    def read_and_write(x):
        taken = x[as_tensors(index)] * 1
        x[as_tensors(index)] = Tensor(values)
        return taken, x

    assert_close(mode(read_and_write)(Tensor(CUBE)), [Tensor(CUBE[index]), expected])


@pytest.mark.parametrize(
    "index", [2, -3, [5], (0, 0, 0, 0), (..., ...), 0.5, Tensor(0.5), Tensor([1], ms.uint8), Tensor([2])]
)
def test_bad_index(mode, index):
    with pytest.raises(IndexError):
        mode(lambda x: x[index])(Tensor(CUBE))


SHARING = [
    lambda x: x.reshape(-1),
    lambda x: x.flatten(),
    lambda x: x.T,
    lambda x: x[:1],
    lambda x: x.split(1)[0],
    lambda x: x.expand_dims(0),
    lambda x: x.astype(ms.float32),
    ops.stop_gradient,
    Tensor,
]
COPYING = [lambda x: x.copy(), lambda x: x + 0, lambda x: x[[0]], lambda x: x[Tensor([0])], lambda x: x[::-1]]


@pytest.mark.parametrize("derive", SHARING + COPYING)
def test_what_shares_memory(mode, derive):
    x = ops.ones((2, 2))
    mode(lambda x: derive(x).zero_())(x)
    assert x[0, 0].item() == (derive in COPYING)


def test_sharing_with_numpy():
    array = np.zeros(2, np.float32)
    shared, copied = Tensor.from_numpy(array), Tensor(array)
    array[0], copied.asnumpy()[1] = 1, 2
    assert_close([shared, copied], [[1, 0], [0, 2]])


def test_augmented_assignment_rebinds_and_methods_write(mode):
    def change(x):
        alias = x
        x += 1
        alias[1:] = alias[:-1]
        return x, alias.mul_(2).sub_(1, alpha=2).div_(2).clamp_(max=0.5)

    x = floats(1, 2, 3)
    assert_close([*mode(change)(x), x], [[2, 3, 4], [0, 0, 0.5], [0, 0, 0.5]])
    with pytest.raises(TypeError, match="cannot be stored in Int64"):
        Tensor([1]).div_(2)


def test_assign_is_seen_by_views_and_set_data_is_not(mode):
    weight = Parameter(floats(1, 2))
    view = weight[:1]
    mode(lambda: ops.AssignAdd()(ops.AssignSub()(ops.Assign()(weight, floats(5, 6)), 1), 3))()
    mode(lambda: weight.set_data(Tensor([0, 0, 0])))()
    assert_close([view, weight], [[7], floats(0, 0, 0)])


def test_overloads():
    x = normal(2, 3)
    a = x.asnumpy()
    assert [t.shape for t in (x.transpose(), x.transpose(0, 1), x.transpose((0, 1)))] == [
        (3, 2),
        (3, 2),
        (2, 3),
    ]
    assert_close(
        [x.max(1), x.min(dim=1), x.max(axis=1), x.max((0, 1))],
        [(a.max(1), a.argmax(1)), (a.min(1), a.argmin(1)), a.max(1), a.max()],
    )
    assert_close(
        [x.sum(1, True), x.sum(axis=1, keepdims=True), x.mean(dim=0), x.std()],
        [a.sum(1, keepdims=True)] * 2 + [a.mean(0), a.std()],
    )
    assert_close([x.gather(Tensor([1]), 0), x.gather(1, Tensor([[2], [0]]))], [a[1:], [[a[0, 2]], [a[1, 0]]]])
    assert x.to("CPU", ms.float16).dtype is x.to(x.half()).dtype is x.to(ms.float16).dtype is ms.float16
    assert (x.size, x.strides, x.stride(), ops.Shape()(x), ops.DType()(x)) == (
        6,
        (12, 4),
        [3, 1],
        (2, 3),
        ms.float32,
    )
    with pytest.raises(TypeError, match="no form takes"):
        x.mean(keepdims=True)


def test_positional_max_gives_values_alone_in_graph_mode():
    x = normal(2, 3)
    with pytest.warns(ms.ZoosporeWarning, match=r"x.max\(axis=\.\.\.\)"):
        assert_close(ms.jit(lambda x: x.max(1))(x), x.amax(1))


def test_python_protocols():
    assert (int(floats(1.5)), float(Tensor([[2]])), [4, 5][Tensor(1)], len(floats(1, 2))) == (1, 2.0, 5, 2)
    assert operator.eq(floats(1), None) is False
    assert isinstance(np.ones(2) + floats(1, 2), np.ndarray)
    with pytest.raises(ValueError, match="one element"):
        bool(floats(1, 2))
    with pytest.raises(TypeError, match="0-d"):
        len(Tensor(1))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies(duplicate):
    weight = Parameter(Tensor([1.5], ms.bfloat16), "w", requires_grad=False)
    clone = duplicate(weight)
    weight.zero_()
    assert (clone.name, clone.requires_grad, clone.dtype, clone.item()) == (
        "w",
        False,
        duplicate(ms.bfloat16),
        1.5,
    )
