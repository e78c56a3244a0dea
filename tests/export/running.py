"""Exports a function, and runs the file."""

from pathlib import Path

import pytest

import zoospore as ms
from zoospore._core import nested


def _from_onnx():
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = runtime.InferenceSession("net.onnx", options, providers=["CPUExecutionProvider"])

    def run(*inputs):
        feed = {given.name: x.asnumpy() for given, x in zip(session.get_inputs(), inputs, strict=True)}
        return list(map(ms.Tensor, session.run(None, feed)))

    return run


def forms(text, quick):
    """A parameter for each line. Those after the first `quick` are slow."""
    lines = text.strip().splitlines()
    return [pytest.param(form, marks=[pytest.mark.slow] * (at >= quick)) for at, form in enumerate(lines)]


def function_of(form, prelude, namespace):
    """A function of `x` that returns the expression `form`. It has a file, where the compiler reads it."""
    path, namespace = Path("form.py").absolute(), dict(namespace)
    path.write_text(f"def function(x):\n    {prelude}\n    return {form}")
    exec(compile(path.read_text(), path, "exec"), namespace)
    return namespace["function"]


def results(function, *inputs):
    return [ms.Tensor(leaf) for leaf in nested.flatten(function(*inputs))[0]]


def exported(file_format, function, *inputs):
    """A function that runs the file."""
    if file_format == "ONNX":
        pytest.importorskip("onnx")
    ms.export(function, *inputs, file_name="net", file_format=file_format)
    return _from_onnx() if file_format == "ONNX" else ms.nn.GraphCell(ms.load("net.mindir"))
