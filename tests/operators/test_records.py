"""Generic tests, crossed with every operator's record."""

import numpy as np
import pytest
from helpers import assert_close
from operators.records import RECORDS

import zoospore as ms
from zoospore import Tensor, ops

# Operators that have effects or take functions have tests of their own.
TESTED_ELSEWHERE = """
    rand randn rand_like randn_like randint standard_normal dropout assign assign_add assign_sub Assign
    AssignAdd shape Shape dtype is_tensor print_ partial constexpr Primitive grad value_and_grad vjp jvp vmap
    GradOperation InsertGradientOf HookBackward MultitypeFuncGraph Map HyperMap WhileLoop ForiLoop Scan
    DType AssignSub Print
"""


def is_float(array):
    return array.dtype.kind == "f"


def over(condition=lambda record: True):
    return pytest.mark.parametrize(
        "record", [r for r in RECORDS if condition(r)], ids=lambda record: record.name
    )


def compiles(record):
    return "sized_by_values" not in record.traits


def differentiable(record):
    return any(map(is_float, record.inputs)) and "no_gradient" not in record.traits


def function_of(record):
    operator, call = getattr(ops, record.name), record.call
    return lambda *tensors: call(operator, *tensors)


def listed(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def widened(arrays):
    return [array.astype(np.float64) if is_float(array) else array for array in arrays]


def test_every_operator_has_a_record():
    assert set(ops.__all__) == {record.name for record in RECORDS} | set(TESTED_ELSEWHERE.split())


@over()
def test_values_and_dtypes(record):
    results, expected = (
        listed(function_of(record)(*map(Tensor, record.inputs))),
        listed(record.reference(*widened(record.inputs))),
    )
    usual = np.float32 if any(map(is_float, record.inputs)) or not record.inputs else record.inputs[0].dtype
    dtypes = record.dtype if isinstance(record.dtype, tuple) else [record.dtype] * len(results)
    assert [(r.shape, r.asnumpy().dtype) for r in results] == [
        (np.shape(e), d or usual) for e, d in zip(expected, dtypes, strict=True)
    ]
    assert_close(results, expected)


@over(compiles)
@pytest.mark.parametrize("dtype", [ms.float32, ms.float64, ms.bfloat16], ids=str)
def test_graph_gives_the_eager_result(record, dtype):
    tensors = [Tensor(array, dtype if is_float(array) else None) for array in record.inputs]
    function = function_of(record)
    assert_close(ms.jit(function, fullgraph=True)(*tensors), function(*tensors))


@over(lambda record: record.inputs and compiles(record))
def test_inputs_with_gaps(record, mode):
    def with_gaps(array):
        return Tensor(np.repeat(array.T[..., None], 2, -1))[..., 0].T

    assert_close(
        mode(function_of(record))(*map(with_gaps, record.inputs)), record.reference(*widened(record.inputs))
    )


@over(lambda record: "elementwise" in record.traits)
def test_empty_input(record, mode):
    assert mode(function_of(record))(Tensor(record.inputs[0][:0]), *map(Tensor, record.inputs[1:])).shape == (
        0,
        5,
    )


def weighted_total(record):
    function = function_of(record)

    def total(*tensors):
        results = [result for result in listed(function(*tensors)) if result.is_floating_point()]
        return sum(
            (r * ops.arange(1, r.size + 1).reshape(r.shape).astype(r.dtype).sin()).sum() for r in results
        )

    return total


@over(differentiable)
def test_gradient_against_finite_differences(record):
    total, arrays = weighted_total(record), widened(record.inputs)
    positions = tuple(at for at, array in enumerate(arrays) if is_float(array))
    for at, gradient in zip(positions, listed(ms.grad(total, positions)(*map(Tensor, arrays))), strict=True):
        direction = np.random.default_rng(at).standard_normal(arrays[at].shape)
        ends = [
            [a + step * direction if k == at else a for k, a in enumerate(arrays)] for step in (1e-6, -1e-6)
        ]
        high, low = (float(total(*map(Tensor, end))) for end in ends)
        assert (gradient.asnumpy() * direction).sum() == pytest.approx(
            (high - low) / 2e-6, rel=1e-5, abs=1e-6
        )


@over(lambda record: differentiable(record) and compiles(record))
def test_compiled_gradient(record):
    gradient = ms.grad(weighted_total(record), tuple(at for at, a in enumerate(record.inputs) if is_float(a)))
    tensors = list(map(Tensor, record.inputs))
    assert_close(ms.jit(gradient, fullgraph=True)(*tensors), gradient(*tensors))


@over(lambda record: record.inputs and compiles(record))
def test_vmap(record):
    function = function_of(record)
    batches = [Tensor(np.stack([array, array[::-1]])) for array in record.inputs]
    samples = [listed(function(*(batch[at] for batch in batches))) for at in range(2)]
    assert_close(
        listed(ms.vmap(function)(*batches)), [ops.stack(column) for column in zip(*samples, strict=True)]
    )


@over(lambda record: record.misuse)
def test_misuse_is_named_in_mindspores_terms(record, mode):
    wrong, error = record.misuse
    operator = getattr(ops, record.name)
    with pytest.raises(error, match=r"^For '\w+', "):
        mode(lambda *tensors: wrong(operator, *tensors))(*map(Tensor, record.inputs))


@over(
    lambda record: "elementwise" in record.traits and record.name not in ("stop_gradient", "depend", "Depend")
)
def test_an_array_is_not_a_tensor(record):
    with pytest.raises(TypeError, match="must be a Tensor"):
        function_of(record)(*record.inputs)
