import json
import sys

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import ops
from zoospore.ops import DataType

# Kernels use names that the decorator supplies.
# ruff: noqa: F821


def first(description, *others):
    return description


def cube():
    return ops.Custom(lambda x: x**3, first, first, bprop=lambda x, y, dy: (3 * x * x * dy,))


def test_a_python_function_sees_only_real_values_once_a_call(mode):
    seen = []

    def remember(x):
        seen.append(x)
        return x + 1

    operator = ops.Custom(remember, first, first)

    @mode
    def run(x):
        operator(ops.ones(2))
        return operator(x * 2) * 3

    assert_close([run(floats(1, 2)), run(floats(3, 4))], [floats(9, 15), floats(21, 27)])
    assert [x.tolist() for x in seen] == [[1, 1], [2, 4], [1, 1], [6, 8]]


def test_several_outputs_and_python_arguments(mode):
    def split(x, factor):
        x *= factor
        return x.sum(0), x.argmax(1)

    operator = ops.Custom(
        split,
        lambda shape, _: (shape[1:], shape[:1]),
        (ms.float32, ms.int32),
        bprop=lambda x, factor, out, dout: (ops.ones_like(x) * dout[0] * factor, None),
    )
    x = normal(2, 3)
    total, best = mode(lambda x: operator(x, 2.0))(x)
    assert_close([x, total, best], [normal(2, 3), x.sum(0) * 2, x.argmax(1).int()])
    assert_close(mode(ms.grad(lambda x: operator(x, 2.0)[0]))(x), np.full((2, 3), 2))


def test_the_gradient_passes_through_jit_loops_and_vmap():
    operator, x = cube(), floats(0.5, -1, 2)

    def looped(x, iterations):
        while iterations > 0:
            x, iterations = operator(x), iterations - 1
        return x

    compiled = ms.jit(looped, fullgraph=True)
    assert_close(ms.grad(lambda x: compiled(x, ms.Tensor(2)))(x), 9 * x**8)
    assert_close(ms.vmap(ms.grad(lambda x: operator(x)))(x), 3 * x**2)


def test_vmap_calls_the_function_only_for_samples_that_reach_it():
    root = ops.Custom(np.sqrt, first, first)
    assert_close(ms.vmap(lambda x: root(x) if x > 0 else x)(floats(4, -1, 9)), floats(2, -1, 3))


def test_errors(mode):
    def refuse(x):
        raise ValueError("my own")

    def run(operator, transform=lambda f: f):
        mode(transform(lambda x: operator(x)))(floats(1, 2))

    with pytest.raises(ValueError, match="my own"):
        run(ops.Custom(refuse, first, first))
    with pytest.raises(ValueError, match=r"declared as \(3,\), but the function gave \(2,\)"):
        run(ops.Custom(np.abs, [3], ms.float32))
    with pytest.raises(RuntimeError, match="no 'bprop'"):
        run(ops.Custom(np.abs, first, first), ms.grad)


def test_an_open_shape_runs_eagerly():
    operator = ops.Custom(np.unique, [-1], first)
    with pytest.warns(ms.FallbackWarning, match="left open"):
        assert_close(ms.jit(lambda x: operator(x))(floats(2, 1, 2)), floats(1, 2))


def test_registered_dtypes_are_enforced(mode):
    record = ops.CustomRegOp().input(0, "x", "dynamic").output(0, "y").target("CPU")
    record = record.dtype_format(DataType.F32_Default, DataType.None_None).get_op_info()

    @ops.custom_info_register(json.dumps(record))
    def total(parts):
        return sum(parts)

    operator = ops.Custom(total, lambda shapes: shapes[0], lambda dtypes: dtypes[0])
    run = mode(lambda x, y: operator((x, y)))
    assert_close(run(floats(1), floats(2)), floats(3))
    with pytest.raises(TypeError, match=r"registered as \(float32, any\), but got \(float32, float16"):
        run(floats(1), floats(2).half())


def test_records():
    builder = (
        ops.TBERegOp("Scale").input(0, "x", False, "required", "all").output(0, "y").kernel_name("scale")
    )
    record = builder.attr("by", "optional", "float").dtype_format(*[DataType.BF16_5HD] * 2).get_op_info()
    assert record["inputs"] == [
        {"index": 0, "name": "x", "needCompile": False, "paramType": "required", "shape": "all"}
    ]
    assert (record["kernel"], record["dtype_format"]) == ("scale", [(("bfloat16", "NC1HWC0"),) * 2])
    kinds = (ops.CpuRegOp, ops.AiCPURegOp, ops.AkgGpuRegOp, ops.AkgAscendRegOp)
    assert [kind("Op").get_op_info()["imply_type"] for kind in kinds] == ["CPU", "AiCPU", "AKG", "AKG"]
    with pytest.raises(ValueError, match="2 inputs and outputs"):
        builder.dtype_format(DataType.F32_Default)
    with pytest.raises(TypeError, match="'index' must be of type int"):
        builder.input("x")


def test_py_func(mode):
    calls = []
    scale = ops.PyFunc(lambda x, n: x * n, [ms.float32, ms.int64], [(2,), ()], [ms.float32], [(2,)])
    note = ops.PyFunc(calls.append, [ms.int64], [()], [], [])

    @mode
    def run(x, n):
        note((n,))
        return scale((x, n))[0]

    assert_close(run(floats(1, 2), ms.Tensor(3)), floats(3, 6))
    assert calls == [3] and type(calls[0]) is int
    with pytest.raises(ValueError, match="expected the shape"):
        run(floats(1), ms.Tensor(3))


def test_morph(mode):
    plain = ops.Morph(ops.sin, first, first)
    straight = ops.Morph(ops.round, first, first, lambda x, y, dy: (dy,))
    x = floats(0.3, 1.6)
    value, gradient = mode(ms.value_and_grad(lambda x: plain(x) + straight(x)))(x)
    assert_close([value, gradient], [x.sin() + x.round(), x.cos() + 1])


def test_a_primitive_with_a_registered_implementation(mode):
    class Shift(ops.PrimitiveWithInfer):
        @ops.prim_attr_register
        def __init__(self, places):
            pass

        def infer_shape(self, shape):
            return shape

        def infer_dtype(self, dtype):
            return dtype

        def get_bprop(self):
            return lambda x, y, dy: (dy.roll(-self.places, 0),)

    record = ops.CpuRegOp("Shift").input(0, "x").output(0, "y").dtype_format(*[DataType.F32_Default] * 2)

    @ops.op_info_register(record.get_op_info())
    @ops.vm_impl_registry.register(Shift)
    def implementation(primitive):
        return lambda x: ms.Tensor(np.roll(x.asnumpy(), primitive.places))

    shift, x = Shift(1), floats(1, 2, 3)
    assert ops.get_vm_impl_fn(shift)(x).tolist() == [3, 1, 2]
    assert_close(mode(ms.value_and_grad(lambda v: shift(v) * x))(x), (floats(3, 2, 6), floats(2, 3, 1)))
    with pytest.raises(TypeError, match="registered as"):
        shift(x.int())


def row_norms(a):
    norms = output_tensor((a.shape[0],), a.dtype)
    total = allocate((1,), "float32", "local")
    with block_realize(norms):
        for i in parallel(a.shape[0]):
            total[0] = 0.0
            for j in reduce(a.shape[1]):
                total[0] += a[i, j] * a[i, j]
            norms[i] = 1 / rsqrt(total[0])
    return norms


def test_a_kernel_runs_as_python_without_numba(mode, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    kernel, x = ops.ms_kernel(row_norms), normal(2, 3)
    operator = ops.Custom(kernel, func_type="hybrid")
    assert_close(kernel(x.asnumpy()), np.linalg.norm(x.asnumpy(), axis=1))
    with pytest.warns(ms.ZoosporeWarning, match="run as Python"):
        assert_close(mode(lambda x: operator(x))(x), x.norm(dim=1))


@pytest.mark.slow
def test_a_kernel_is_compiled():
    kernel, x = ops.kernel(compile_attrs={})(row_norms), normal(2, 3)
    operator = ops.Custom(kernel)
    assert_close(ms.jit(lambda x: operator(x), fullgraph=True)(x), x.norm(dim=1))
    assert_close(operator(x.half()), x.norm(dim=1).half(), 1e-2)
    assert len(kernel._native.signatures) == 1
