"""Generic tests, crossed with every spelling in every operator's record."""

import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from helpers import assert_close, on_device
from operators.record import families, flat, records, resolve, weighted_total

import zoospore as ms
from zoospore import Tensor

NAMESPACES = (
    "ops mint mint.nn.functional mint.linalg mint.special numpy scipy.fft scipy.linalg scipy.optimize"
)


def over(condition=lambda record: True):
    return pytest.mark.parametrize("record", list(filter(condition, records())), ids=lambda r: r.label)


def batches(record):
    return record.inputs and not record.has("no_vmap", "sized_by_values", "writes", "random")


@contextmanager
def noting(name):
    try:
        yield
    except Exception as error:
        error.add_note(f"The spelling was {name}.")
        raise


def each_spelling(record, check, call=None):
    for name in record.names.split():
        with noting(name):
            check(record.function(ms, name, call))


def widened(arrays):
    return [a.astype(np.float64) if a.dtype.kind == "f" else a.copy() for a in arrays]


def gradient_of(record, function):
    library = ms.ops if record.has("sized_by_values") else np
    return ms.grad(lambda *tensors: weighted_total(ms, function(*tensors), library), record.float_positions)


def assert_graph_is_eager(record, make_inputs, with_gradient=False, tolerance=None):
    """Every spelling goes into one graph, which saves most of the compile time."""

    def run(compile):
        ms.set_seed(0)
        functions = [record.function(ms, name) for name in record.names.split()]
        functions += [gradient_of(record, function) for function in functions if with_gradient]
        inputs = [make_inputs() for _ in functions]
        return compile(lambda *groups: [f(*group) for f, group in zip(functions, groups, strict=True)])(
            *inputs
        )

    with warnings.catch_warnings():
        if record.has("breaks"):
            warnings.simplefilter("ignore", ms.FallbackWarning)
        compiled = run(lambda function: ms.jit(function, fullgraph=not record.has("breaks")))
    assert_close(compiled, run(lambda function: function), tolerance or record.tolerance)


def assert_expected(record, results):
    results, expected = flat(results), flat(record.reference(*widened(record.inputs)))
    has_floats = not record.inputs or any(array.dtype.kind == "f" for array in record.inputs)
    usual = np.float32 if has_floats else record.inputs[0].dtype
    dtypes = record.dtype if isinstance(record.dtype, tuple) else [record.dtype] * len(results)
    for result, wanted, dtype in zip(results, expected, dtypes, strict=True):
        if isinstance(result, Tensor):
            assert (result.shape, result.asnumpy().dtype) == (np.shape(wanted), dtype or usual)
    if record.has("random"):
        assert record.check(*(result.asnumpy() for result in results))
    else:
        assert_close(results, expected, record.tolerance)


def test_every_operator_has_a_record():
    modules = {path: resolve(ms, path) for path in NAMESPACES.split()}
    public = {
        f"{path}.{name}"
        for path, module in modules.items()
        for name in module.__all__
        if callable(getattr(module, name))
    }
    public |= {f"Tensor.{name}" for name in dir(Tensor) if not name.startswith("_")}
    covered = {name for record in records() for name in record.names.split()}
    # Operators that take functions or have other effects have tests of their own.
    elsewhere = {name for f in families().values() for name in getattr(f, "TESTED_ELSEWHERE", "").split()}
    assert sorted(public - covered - elsewhere) == []


@over()
def test_eager(record):
    def with_gaps(array):
        return Tensor(np.repeat(array.T[..., None], 2, -1))[..., 0].T

    def check(function):
        assert_expected(record, function(*record.tensors(ms)))
        if record.inputs and not record.has("writes"):
            assert_expected(record, function(*map(with_gaps, record.inputs)))
        if record.has("elementwise"):
            empty = record.inputs[0][:0]
            assert function(*record.tensors(ms, [empty, *record.inputs[1:]])).shape == empty.shape
        # A tensor made without a device would now be on "meta", where on a GPU it would be on the CPU.
        tensors = record.tensors(ms)
        with torch.device("meta"):
            results = function(*tensors)
        assert_expected(record, results)

    each_spelling(record, check)
    if record.misuse:
        each_spelling(record, lambda wrong: assert_refused(record, wrong), record.misuse[0])


def assert_refused(record, wrong):
    with pytest.raises(record.misuse[1], match=r"^For '[\w.]+', "):
        wrong(*record.tensors(ms))


@over(lambda record: record.float_positions)
def test_gradient_against_finite_differences(record):
    arrays = widened(record.inputs)

    def check(function):
        gradients = flat(gradient_of(record, function)(*map(Tensor, arrays)))
        for at, gradient in zip(record.float_positions, gradients, strict=True):
            direction = np.random.default_rng(at).standard_normal(arrays[at].shape)
            ends = [
                [*arrays[:at], arrays[at] + step * direction, *arrays[at + 1 :]] for step in (1e-6, -1e-6)
            ]
            high, low = (float(weighted_total(ms, function(*record.tensors(ms, end)))) for end in ends)
            slope = pytest.approx((high - low) / 2e-6, rel=record.tolerance, abs=record.tolerance / 10)
            assert (gradient.asnumpy() * direction).sum() == slope

    each_spelling(record, check)


@over()
def test_graph(record):
    assert_graph_is_eager(record, lambda: record.tensors(ms), with_gradient=bool(record.float_positions))


@pytest.mark.slow
@over(lambda record: any(array.dtype.kind == "f" for array in record.inputs))
def test_graph_in_other_dtypes(record):
    assert_graph_is_eager(record, lambda: record.tensors(ms, widened(record.inputs)))
    if not record.has("float32_only"):
        halves = [a.astype(np.float16) if a.dtype.kind == "f" else a for a in record.inputs]
        assert_graph_is_eager(record, lambda: record.tensors(ms, halves), tolerance=1e-2)


@pytest.mark.slow
@over(lambda record: record.inputs and not record.has("writes"))
def test_graph_with_other_layouts(record):
    assert_graph_is_eager(record, lambda: [Tensor(array.T.copy()).T for array in record.inputs])
    if record.has("elementwise"):
        assert_graph_is_eager(record, lambda: record.tensors(ms, [record.inputs[0][:0], *record.inputs[1:]]))


@pytest.mark.slow
@over(batches)
def test_vmap(record):
    function = record.function(ms, record.names.split()[0])
    other = [array * np.float32(0.9) if array.dtype.kind == "f" else array for array in record.inputs]
    samples = [flat(function(*record.tensors(ms, arrays))) for arrays in (record.inputs, other)]
    stacked = [Tensor(np.stack(pair)) for pair in zip(record.inputs, other, strict=True)]
    expected = [ms.ops.stack(column) for column in zip(*samples, strict=True)]
    assert_close(flat(ms.vmap(function)(*stacked)), expected, record.tolerance)


@pytest.mark.gpu
@over(lambda record: record.float_positions and any(array.ndim > 2 for array in record.inputs))
def test_gradients_with_the_channels_innermost_on_the_gpu(record):
    """The library has other kernels for this layout."""

    def laid_out(array):
        if array.ndim < 3:
            return Tensor(array)
        return Tensor(np.ascontiguousarray(np.moveaxis(array, 1, -1))).movedim(-1, 1)

    gradient = gradient_of(record, record.function(ms, record.names.split()[0]))
    on_cpu = gradient(*record.tensors(ms))
    with on_device("GPU"):
        assert_close(gradient(*map(laid_out, record.inputs)), on_cpu, 10 * record.tolerance)


@pytest.mark.gpu
@over(lambda record: not record.has("to_the_cpu"))
def test_on_the_gpu(record):
    def check(function):
        on_cpu = record.float_positions and gradient_of(record, function)(*record.tensors(ms))
        with on_device("GPU"):
            results = function(*record.tensors(ms))
            assert_expected(record, results)
            if record.float_positions:
                assert_close(
                    gradient_of(record, function)(*record.tensors(ms)), on_cpu, 10 * record.tolerance
                )
        assert {result.device for result in flat(results) if isinstance(result, Tensor)} <= {"GPU"}

    each_spelling(record, check)
    with on_device("GPU"):
        assert_graph_is_eager(record, lambda: record.tensors(ms), with_gradient=bool(record.float_positions))
