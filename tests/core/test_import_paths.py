"""What `import zoospore` loads, and the rules by which deep modules get their names."""

import importlib
import sys

import numpy as np
import pytest
from helpers import run_python

import zoospore as ms
from zoospore import nn, ops
from zoospore._compat.modules import SUBMODULES

LIGHT = """
import gc, importlib.util, sys
import zoospore
heavy = "PIL cryptography cv2 google.protobuf llvmlite ml_dtypes onnx safetensors scipy sympy".split()
heavy += ["torch._dynamo"]
heavy += [f"zoospore.{name}" for name in "_compat.generated _exchange dataset numpy parallel train".split()]
zoospore.install()
from mindspore import Tensor, nn, ops
from mindspore.ops import operations as P
assert P.Add()(Tensor(1), Tensor(2)) == 3 and gc.isenabled() and not gc.get_freeze_count()
print([name for name in heavy if name in sys.modules])
import mindspore.common.mutable
assert importlib.util.find_spec("mindspore.ops.operations.nn_ops")
assert callable(mindspore.common.mutable)
"""
FIRST_USES = """
import zoospore
zoospore.install()
assert zoospore.jit(lambda x: zoospore.numpy.sum(x), fullgraph=True)(zoospore.Tensor([1.0, 2.0])) == 3
assert zoospore.Tensor([1.5], "bfloat16").asnumpy().dtype.name == "bfloat16"
import mindspore.train.metrics.auc
assert callable(mindspore.train.metrics.auc)
"""


def test_importing_loads_nothing_heavy():
    done = run_python("-c", LIGHT)
    assert (done.stdout, done.returncode) == ("[]\n", 0), done.stderr


@pytest.mark.slow
def test_what_is_loaded_late_works_on_its_first_use():
    done = run_python("-c", FIRST_USES)
    assert done.returncode == 0, done.stderr


def test_every_public_name_and_deep_module_loads():
    assert all(hasattr(ms, name) for name in ms.__all__) and set(ms.__all__) <= set(dir(ms))
    for package, names in SUBMODULES.items():
        for name in names.split():
            assert (
                importlib.import_module(f"zoospore.{package}.{name}")
                is sys.modules[f"zoospore.{package}.{name}"]
            )
    for module in (ms, ms.ops, ms.ops.operations.nn_ops):
        with pytest.raises(AttributeError, match=f"'{module.__name__}' has no attribute 'nothing'"):
            module.nothing  # noqa: B018


def test_a_deep_module_has_what_mindspores_imports():
    from zoospore.nn.layer.basic import Cell, Fold, Parameter, UnfoldExt, mstype
    from zoospore.ops.operations.math_ops import SumExt

    assert (Cell, Parameter, mstype) == (nn.Cell, ms.Parameter, ms.dtype)
    assert (Fold, UnfoldExt, SumExt) == (ms.mint.nn.Fold, ms.mint.nn.Unfold, ops.auto_generate.SumExt)
    assert (ms.common.half, ms.FileWriter) == (ms.float16, ms.mindrecord.FileWriter)


def test_a_primitive_comes_with_an_instance_and_a_function(mode):
    from zoospore.ops.auto_generate import slice_ext_view_op, stack_ext
    from zoospore.ops.function.array_func import arg_max_with_value_

    def each(x):
        return (
            slice_ext_view_op(x, 0, 1, 3, 1),
            arg_max_with_value_(x)[1],
            ops.auto_generate.reduce_all(x > 1),
        )

    assert [y.tolist() for y in mode(each)(ms.Tensor([1, 5, 3]))] == [[5, 3], 5, False]
    assert stack_ext([ms.Tensor([1]), ms.Tensor([2])], 1).tolist() == [[1, 2]]
    assert ops.auto_generate.elu_ext(ms.Tensor([-np.inf]), alpha=2.0).tolist() == [-2]


def test_ops_has_the_names_of_its_parser(mode):
    def each(x):
        return (
            ops.hyper_add((x, (x,)), (x, (1,))),
            ops.tail((0, x)),
            ops.zip_operation([x], (2,)),
            ops.tuple_getitem((0, x), 1),
        )

    assert mode(each)(ms.Tensor(3)) == ((6, (4,)), (3,), ((3, 2),), 3)


def test_class_forms_that_write_in_place():
    x = ms.Tensor([-3.0, 7.0])
    ops.auto_generate.InplaceDivMods()(x, 2, "floor")
    ops.auto_generate.inplace_relu_op(x)
    assert x.tolist() == [0, 3] and ops.auto_generate.EinsumExt()("i,i", [x, x]) == 9


def test_custom_vjp(mode):
    from zoospore.ops.function.grad.grad_func import custom_vjp

    square = custom_vjp(lambda x: x * x)
    with pytest.raises(TypeError, match="defbwd"):
        ms.grad(square)(ms.Tensor(3.0))
    square.defbwd(lambda x, out, dout: (out + dout,))
    assert mode(ms.grad(lambda x: 2 * square(x)))(ms.Tensor(3.0)) == 11


def test_the_graph_executor_compiles_once():
    from zoospore.common.api import _cell_graph_executor as executor

    net, x = nn.ReLU(), ms.Tensor([-1.0, 2.0])
    assert [executor.compile(net, x, phase="eval") for _ in range(2)] == [("eval", True), ("eval", False)]
    assert executor(net, x).tolist() == [0, 2] and executor.has_compiled("eval")


def test_a_compiler_switch_that_changes_results_is_a_setting():
    from zoospore._extends.parse import compile_config

    compile_config.GRAD_FOR_SCALAR = 1
    switched_on = ms.get_context("grad_for_scalar")
    compile_config.GRAD_FOR_SCALAR = ""
    assert switched_on and not ms.get_context("grad_for_scalar")


def test_an_assigned_buffer_is_registered():
    from zoospore.common.parameter import _Buffer

    net = nn.Cell()
    net.kept, net.scratch = _Buffer(ms.Tensor([1.0])), _Buffer(ms.Tensor([2.0]), persistent=False)
    assert (list(net.state_dict()), list(dict(net.named_buffers()))) == (["kept"], ["kept", "scratch"])


def test_checks_of_dtypes():
    from zoospore._checkparam import check_scalar_or_tensor_types_same as check

    kinds = {"x": ms.TensorType(ms.float32), "y": ms.float32}
    check(kinds, [ms.float32], "Net", allow_mix=True)
    with pytest.raises(TypeError, match="'y' must be equal to the type of 'x'"):
        check(kinds, [ms.float32], "Net")
    with pytest.raises(TypeError, match="'x' must be one of"):
        check(kinds, [ms.int32], "Net")


def test_a_wrapper_casts_a_networks_results():
    from zoospore.train.amp import _OutputTo32

    assert _OutputTo32(nn.ReLU())(ms.Tensor([1.0], ms.float16)).dtype == ms.float32
