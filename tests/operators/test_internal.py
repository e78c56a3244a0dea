"""The operators of MindSpore's private modules, against plain Python and NumPy."""

import math

import numpy as np
import pytest
from helpers import assert_close, floats, normal
from zoospore.ops.operations import _embedding_cache_ops as caches
from zoospore.ops.operations import _inner_ops as inner
from zoospore.ops.operations import _sequence_ops as seq
from zoospore.ops.operations import array_ops, inner_ops, nn_ops

import zoospore as ms
from zoospore import Parameter, Tensor, mutable, ops
from zoospore.ops import auto_generate as generated
from zoospore.ops import functional as F


def test_scalar_operators_follow_python(mode):
    def each(x, y):
        arithmetic = F.scalar_add, F.scalar_sub, F.scalar_div, F.scalar_floordiv, F.scalar_mod, F.scalar_max
        return [operator(x, y) for operator in (*arithmetic, F.scalar_lt, F.scalar_ne)], F.scalar_log(y)

    results, logarithm = mode(each)(mutable(-7), mutable(2))
    assert results == [-5, -9, -3.5, -4, 1, 2, True, True] and logarithm == pytest.approx(math.log(2))


def test_sequence_operators_follow_python(mode):
    def each(items, at):
        return (
            seq.ListInsert()(items, 1, at),
            seq.SequenceSliceSetItem()(items, [7], 0, 2, 1),
            seq.SequenceSlice()(tuple(items), -1, 0, -1),
            seq.SequenceSliceGrad()((8, 9), tuple(items), 0, 3, 2),
            seq.SequenceCount()(items, at),
            seq.SequenceIndex()(items, at, 1),
            seq.InSequence()(at, items),
            seq.SequenceAddN()(items),
            seq.ShapeMulGrad()(items, 2),
            seq.tuple_lt()(items, (5, 3, 6)),
            seq.tuple_greater_equal()(items, (5, 3, 5, 0)),
            seq.TupleToTensor()(items, ms.int32).sum().item(),
        )

    items = [5, 3, 5]
    results = [5, 5, 3, 5], [7, 5], (5, 3), (8, 0, 9), 2, 2, True, 13, (30, 50, 30), True, False, 13
    assert mode(each)(items, mutable(5)) == results and items == [5, 3, 5]


def test_a_number_may_come_as_a_tensor():
    assert seq.SequenceMul()((1, 2), Tensor(2)) == (1, 2, 1, 2)
    assert ms.grad(F.scalar_log)(Tensor(4.0)).item() == 0.25


def test_tensors_in_a_sequence_are_compared_whole():
    items = (floats(1, 2), floats(1, 3), floats(1, 2), floats(1))
    assert seq.SequenceCount()(items, floats(1, 2)) == 2 and not seq.InSequence()(floats(1, 1), items)
    with pytest.raises(ValueError, match="not in the sequence"):
        seq.SequenceIndex()(items, floats(3))
    with pytest.raises(TypeError, match="tuple or list"):
        seq.SequenceAdd()(floats(1), (1,))
    with pytest.raises(ValueError, match="does not divide"):
        F.tuple_div((8, 3), (2, 2))


def test_questions_about_types():
    assert inner.TopTypeof()(floats(1)) == ms.tensor_type and inner.TopTypeof()(3) is ms.dtype.Int()
    assert isinstance(inner.TopTypeof()(slice(1)), ms.dtype.Slice) and ops.typeof([]) is ms.dtype.List()
    assert inner.IsSubClass()(ms.int8, ms.dtype.number) and not inner.IsSubClass()(ms.int8, ms.int32)
    with pytest.raises(ValueError, match="shapes"):
        inner.SameTypeShape()(floats(1), floats(1, 2))


def test_a_dynamic_shape_changes_no_value_or_gradient():
    def loss(x):
        return ops.square(inner.ConvertToDynamic(True)(inner.GpuConvertToDynamicShape()(x))).sum()

    assert ms.grad(loss)(floats(1, 2)).tolist() == [2, 4]


def test_unlisted_array_operators():
    x = Tensor(np.arange(6).reshape(3, 2))
    assert inner.DynamicStitch()([Tensor([3, 0]), Tensor(1)], [x[:2], x[2]]).tolist() == [
        [2, 3], [4, 5], [0, 0], [0, 1],
    ]  # fmt: skip
    offsets = array_ops.ConcatOffsetV1()(Tensor(1), [Tensor([2, 3]), Tensor([2, 4]), Tensor([2, 1])])
    assert [each.tolist() for each in offsets] == [[0, 0], [0, 3], [0, 7]]
    assert inner.TensorCopySlices()(x, Tensor([8, 9]), (1,), (2,), (1,)).tolist() == [[0, 1], [8, 9], [4, 5]]
    assert generated.as_strided(x, (2, 2), (1, 3), 1).tolist() == [[1, 4], [2, 5]]
    assert generated.Index()(x, [Tensor([1, 0, 1], ms.uint8)]).tolist() == [[0, 1], [4, 5]]
    assert [each.tolist() for each in generated.Unique2()(Tensor([4, 2, 4]))] == [[2, 4], [1, 0, 1], [1, 2]]
    assert ops.Primitive("TensorMove")(x).tolist() == [[0, 1], [2, 3], [4, 5]]


def test_the_operators_of_caches():
    table = Parameter(floats(1, 2, 3).reshape(3, 1))
    assert caches.CacheSwapTable()(table, Tensor([2, -1]), floats(7, 8).reshape(2, 1)).tolist() == [[3], [0]]
    caches.UpdateCache()(table, Tensor([0, 1, -1]), floats(4, 5, 6).reshape(3, 1), 1)
    assert table.tolist() == [[4], [2], [7]]
    assert caches.PadAndShift()(Tensor([6, 7, 8]), Tensor([0, 1, 3, 4]), 1).tolist() == [-1, 6, 7, -1]
    past = Parameter(ops.zeros((2, 1, 2, 1)))
    inner_ops.KVCacheMgr()(past, floats(1, 2).reshape(2, 1, 1, 1), Tensor([1, 0]))
    assert past.flatten().tolist() == [0, 1, 2, 0]


@pytest.mark.parametrize(
    ("count", "sparse", "dense"),
    [
        (
            2,
            lambda s, g, at: nn_ops.SparseApplyMomentum(use_nesterov=True)(*s, 0.1, g, at, 0.9),
            lambda s, g: ops.ApplyMomentum(use_nesterov=True)(*s, 0.1, g, 0.9),
        ),
        (
            1,
            lambda s, g, at: nn_ops.SparseApplyProximalGradientDescent()(*s, 0.1, 0.2, 0.3, g, at),
            lambda s, g: ops.ApplyProximalGradientDescent()(*s, 0.1, 0.2, 0.3, g),
        ),
        (
            3,
            lambda s, g, at: nn_ops.SparseApplyAdagradDA()(*s, g, at, 0.1, 0.2, 0.3, Tensor(2)),
            lambda s, g: ops.ApplyAdagradDA()(*s, g, 0.1, 0.2, 0.3, Tensor(2)),
        ),
        (
            4,
            lambda s, g, at: nn_ops.SparseApplyCenteredRMSProp()(*s, 0.1, 0.9, 0.5, 0.01, g, at),
            lambda s, g: ops.ApplyCenteredRMSProp()(*s, g, 0.1, 0.9, 0.5, 0.01),
        ),
    ],
)
def test_a_sparse_update_is_the_dense_one_on_its_rows(count, sparse, dense):
    whole, rows = ([Parameter(ops.ones((n, 2)) * (at + 1)) for at in range(count)] for n in (3, 2))
    sparse(whole, normal(2, 2), Tensor([2, 0]))
    dense(rows, normal(2, 2))
    for at, (got, wanted) in enumerate(zip(whole, rows, strict=True)):
        assert_close(got[[2, 0]], wanted.value())
        assert got[1].tolist() == [at + 1] * 2


def test_the_two_halves_of_lamb_make_its_step():
    g, (w, m, v), (w2, m2, v2) = normal(4), *([Parameter(ops.ones(4)) for _ in range(3)] for _ in range(2))
    inner.Lamb()(w, m, v, 0.1, 0.9, 0.99, 1e-6, 0.01, Tensor(3), g)
    settings = map(Tensor, (0.9, 0.1, 0.99, 0.01, 1e-6, 3.0, 1.0, 0.01))
    direction = inner_ops.LambApplyOptimizerAssign()(g, v2, m2, w2, *settings)[0]
    inner_ops.LambApplyWeightAssign()(w2.norm(), direction.norm(), Tensor(0.1), direction, w2)
    assert_close((w2.value(), m2.value(), v2.value()), (w.value(), m.value(), v.value()))


def test_the_first_step_of_adamw_follows_the_sign():
    w, m, v = (Parameter(floats(value, value)) for value in (2, 0, 0))
    generated.ApplyAdamW()(w, m, v, *map(floats, (1, 1, 0.1, 0.5, 0.9, 0.99, 1e-8)), floats(3, -4))
    assert_close(w.value(), floats(1.8, 2))


@pytest.mark.parametrize("dtype", [ms.int32, ms.uint8, ms.uint32, ms.complex64])
def test_updates_of_integers_and_complex_numbers(dtype):
    w, velocity, two = Parameter(Tensor([50, 70], dtype)), Parameter(Tensor([5, 7], dtype)), Tensor(2, dtype)
    ops.ApplyMomentum()(w, velocity, two, Tensor([1, 2], dtype), two)
    assert (w.tolist(), velocity.tolist(), w.dtype) == ([28, 38], [11, 16], dtype)


def test_integers_take_no_fractional_step():
    w = Parameter(Tensor([5, 7]))
    with pytest.raises(TypeError, match="must be a float"):
        ops.ApplyGradientDescent()(w, 0.1, Tensor([1, 2]))
    assert w.tolist() == [5, 7]


def test_a_tensor_goes_through_bytes():
    x = Tensor([[1, 2], [3, 258]], ms.int16).T
    assert x.get_bytes() == bytes([1, 0, 3, 0, 2, 0, 2, 1])
    assert_close(Tensor.convert_bytes_to_tensor(x.get_bytes(), x.shape, x.dtype), x)
    with pytest.raises(ValueError, match="expected 8 bytes"):
        Tensor.convert_bytes_to_tensor(b"1", x.shape, x.dtype)


def test_a_stack_gives_back_what_was_pushed_last(mode):
    def swap(x):
        inner.StackInit(3)()
        inner.StackPush(3)(x)
        inner.StackPush(3)(x + 1)
        pop = inner.StackPop(3, (1,))
        popped = pop(), pop()
        inner.StackDestroy(3)()
        return popped

    assert_close(mode(swap)(floats(1)), (floats(2), floats(1)))
    with pytest.raises(RuntimeError, match="no stack 3"):
        inner.StackPush(3)(floats(1))


def test_operators_with_helping_operands():
    x, eye = Tensor([[0.0, 2, 0], [4, 5, 0]]), ops.eye(2, 3)
    assert inner.MatrixSetDiag()(x, floats(8, 9), eye).tolist() == [[8, 2, 0], [4, 9, 0]]
    assert inner.MatrixDiag()(inner.MatrixDiagPart()(x, eye), ops.eye(2)).tolist() == [[0, 0], [0, 5]]
    values, places = inner.NonZeroWithValueShape()(*inner.NonZeroWithValue()(x))
    assert (values.tolist(), places.tolist()) == ([2, 4, 5], [[0, 1, 1], [1, 0, 1]])
    points, centroids = Tensor([[0.0], [1], [9]]), Tensor([[0.0], [7]])
    results = inner.KMeansCentroids(True)(points, centroids, centroids.T**2, points**2)
    assert [each.tolist() for each in results] == [[[1], [9]], [[2], [1]], [5]]
