import importlib
import json
from pathlib import Path

import pytest

import zoospore as ms
from zoospore._compat.paths import NAMES, PATHS
from zoospore.cli import main


def test_every_old_path_can_be_imported():
    for path in PATHS:
        assert importlib.import_module(f"zoospore.{path}").__all__
    for path in NAMES:
        module, _, name = f"zoospore.{path}".rpartition(".")
        assert hasattr(importlib.import_module(module), name)


def test_an_object_is_in_the_module_that_defines_it():
    from zoospore.common.mutable import mutable
    from zoospore.nn.grad.cell_grad import Vjp
    from zoospore.ops.composite.base import GradOperation
    from zoospore.ops.function.grad.grad_func import grad
    from zoospore.ops.function.math_func import norm_ext
    from zoospore.train.metrics.auc import auc

    assert (Vjp, GradOperation, norm_ext) == (ms.nn.Vjp, ms.ops.GradOperation, ms.mint.norm)
    # A function hides the module of its name.
    assert (mutable, grad, auc) == (ms.common.mutable, ms.ops.function.grad, ms.train.metrics.auc)
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("zoospore.nn.layer.nothing")


def test_options_of_the_compiler_are_keys_of_the_context():
    ms.set_context(jit_level="O1", infer_boost="off")
    assert ms.get_context("jit_level") == "O1" and ms.get_context("dataset_broadcast_opt_level") == 0
    ms.set_context(jit_config={"jit_level": "O0"})
    assert ms.get_context("jit_level") == "O0" and ms.context.get_jit_config() == {"jit_level": "O0"}
    with pytest.raises(ValueError, match="infer_boost"):
        ms.set_context(infer_boost="yes")


def test_argument_checks():
    from zoospore._checkparam import Rel, Validator, args_type_check

    assert Validator.check_float_range(0.0, 0.0, 1.0, Rel.INC_LEFT, "beta") == 0
    with pytest.raises(ValueError, match=r"For 'Net', 'beta' must be below 1.0, but got 1.0"):
        Validator.check_float_range(1.0, 0.0, 1.0, Rel.INC_LEFT, "beta", "Net")
    with pytest.raises(TypeError, match="'size' must be of type int"):
        Validator.check_positive_int(True, "size")
    with pytest.raises(TypeError, match="'n' must be of type"):
        args_type_check(n=int)(lambda n: n)("1")


def test_generated_primitives(mode):
    from zoospore.ops.auto_generate import AddExt, SplitWithSize, SubExt, SumExt

    def each(x):
        first, rest = SplitWithSize()(x, (1, 2))
        return AddExt()(rest, first, 2), SubExt()(rest, first, 2), SumExt()(x, 0, True)

    assert [y.tolist() for y in mode(each)(ms.Tensor([1, 2, 3]))] == [[4, 5], [0, 1], [6]]


def test_class_forms_follow_from_functions(mode):
    from zoospore.ops.auto_generate import gen_ops_prim as made

    def each(x, classes):
        return (
            made.MeanExt()(x, 1, False, ms.float32),
            made.topk_ext(x, 1)[0],
            made.StackExt(1)([x[0], x[1]]),
            made.inplace_add_ext_op(x + 0, x, 2),
            made.SliceExt()(x, 1, 1, 2, 1),
            made.OneHotExt()(classes, 2, ms.Tensor(5), ms.Tensor(1)),
            made.Scatter()(x, 1, classes[:, None], x, "add"),
            made.LayerNormExt()(x, (2,), None, None, 0.0)[1],
        )

    assert [y.tolist() for y in mode(each)(ms.Tensor([[1.0, 3], [8, 4]]), ms.Tensor([1, 0]))] == [
        [2, 6],
        [[3], [8]],
        [[1, 8], [3, 4]],
        [[3, 9], [24, 12]],
        [[3], [4]],
        [[1, 5], [5, 1]],
        [[1, 4], [16, 4]],
        [[2], [6]],
    ]


def test_generated_dropout_follows_its_seed_and_offset(mode):
    from zoospore.ops.auto_generate import DropoutExt

    generator, x, step = ms.Generator(), ms.ops.ones(200), ms.Tensor(12)
    drop = mode(lambda x: DropoutExt()(x, 0.5, *generator._step(step))[0])
    first, second = drop(x).tolist(), drop(x).tolist()
    generator.manual_seed(0)
    assert set(first) == {0, 2} and second != first == drop(x).tolist()


def test_run_check(capsys):
    ms.run_check()
    assert "computes correctly on the CPU" in capsys.readouterr().out


def check(capsys, *paths):
    with pytest.raises(SystemExit) as stop:
        main(["check", *paths])
    return stop.value.code, *(text.splitlines() for text in capsys.readouterr())


PROGRAM = """import mindspore as ms, mindspore.no_module
from mindspore import nn, ops as P
from mindspore.ops import (relu,
    no_function)
open("ran", "w")
ms.ops.relu(nn.NoLayer(3).anything).shape + P.NoOperator.x()
ms.Tensor.no_method, ms.Tensor.abs, ms.float32
ms.mine = 1
def f(nn):
    return nn.whatever
"""
MISSING = [
    "1: mindspore.no_module",
    "4: mindspore.ops.no_function",
    "6: mindspore.nn.NoLayer",
    "6: mindspore.ops.NoOperator",
    "7: mindspore.Tensor.no_method",
]


@pytest.mark.parametrize(
    "saved",
    [PROGRAM.encode(), PROGRAM.replace("\n", "\r\n").encode("utf-8-sig")],
    ids=["plain", "BOM and CRLF"],
)
def test_check_lists_missing_names_without_running(capsys, saved):
    Path("project/.hidden").mkdir(parents=True)
    for name in ("project/MAIN.PY", "project/.hidden/other.py"):
        Path(name).write_bytes(saved)
    code, out, _ = check(capsys, "project")
    assert (code, out[:-1]) == (1, [f"project/MAIN.PY:{line}" for line in MISSING])
    assert not Path("ran").exists()


def test_check_sees_keywords_and_settings(capsys):
    lines = [
        "import mindspore as ms",
        "from mindspore.nn.layer.basic import Dense",
        "Dense(1, 2, has_bias=False, colour=1), ms.ops.relu(input=1, **options)",
        "ms.set_context(jit_level='O0', device_id=0, fun=1), ms.get_context('mode'), ms.get_context('mood')",
        "ms.dataset.GeneratorDataset([], shufle=False), ms.Tensor(1).sum(whatever=1)",
    ]
    Path("a.py").write_text("\n".join(lines))
    assert check(capsys, "a.py")[1][:-1] == [
        "a.py:3: mindspore.nn.layer.basic.Dense(colour=)",
        "a.py:4: mindspore.get_context('mood')",
        "a.py:4: mindspore.set_context(fun=)",
        "a.py:5: mindspore.dataset.GeneratorDataset(shufle=)",
    ]


def test_check_reads_notebooks(capsys):
    sources = [
        "%pip install x\nfrom mindspore import nn",
        "%%bash\nls -l ~",
        ["if 1:\n", "  !ls\n", "nn.NoLayer"],
    ]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    Path("a.ipynb").write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": "a b"}, *cells]}))
    assert check(capsys, "a.ipynb")[:2] == (
        1,
        ["a.ipynb:cell 4:3: mindspore.nn.NoLayer", "Files: 1. Missing names: 1. Unread: 0."],
    )


def test_check_names_what_it_cannot_read(capsys):
    Path("good.py").write_text("import mindspore.nn as nn\nnn.Dense")
    Path("old.py").write_text("print 'x'")
    Path("bad.ipynb").write_text("[]")
    assert check(capsys, "good.py")[0] == 0
    code, _, errors = check(capsys, ".", "absent")
    assert code == 2 and [line.partition(":")[0] for line in errors] == ["bad.ipynb", "old.py", "absent"]


@pytest.mark.parametrize("module", ["zoospore", "zoospore.common.dtype"])
def test_a_star_leaves_pythons_number_types_alone(module):
    found = importlib.import_module(module)
    assert not {"bool", "float", "int"} & set(found.__all__)
    assert (found.bool, found.float, found.int) == (ms.bool_, ms.float32, ms.int32)
