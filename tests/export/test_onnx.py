"""ONNX Runtime computes what the exported network does."""

import os
import runpy
import sys
from pathlib import Path

import export_models as models
import numpy as np
import pytest
from helpers import FIXTURES, ROOT, TinyNet, assert_close, normal

import zoospore as ms
from zoospore import nn, ops
from zoospore._core import nested
from zoospore._exchange import exporting

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

LIGHT = ("lenet", "small_resnet")
NAMES = [pytest.param(name, marks=[pytest.mark.slow] * (name not in LIGHT)) for name in models.MODELS]


def any_size(*shape, dtype=ms.float32):
    return ms.Tensor(shape=shape, dtype=dtype)


def session():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession("net.onnx", options, providers=["CPUExecutionProvider"])


def assert_runs_alike(net, *calls):
    runtime = session()
    for inputs in calls:
        inputs = inputs if isinstance(inputs, tuple) else (inputs,)
        feed = {given.name: x.asnumpy() for given, x in zip(runtime.get_inputs(), inputs, strict=True)}
        expected = [ms.Tensor(leaf) for leaf in nested.flatten(net(*inputs))[0]]
        assert_close([ms.Tensor(result) for result in runtime.run(None, feed)], expected, 1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_any_batch(name):
    net, x = models.network(name), models.batch(name, 2)
    ms.export(net, any_size(None, *x.shape[1:], dtype=x.dtype), file_name="net", file_format="ONNX")
    assert_runs_alike(net, x, models.batch(name, 9))


def test_any_batch_and_length():
    net = models.network("gpt")
    axes = {"tokens": {0: "batch", 1: "length"}}
    ms.onnx.export(net, models.batch("gpt", 1), file_name="net", input_names=["tokens"], dynamic_axes=axes)
    assert session().get_outputs()[0].shape == ["batch", "length", 11]
    tokens = [
        np.random.default_rng(0).integers(0, 11, shape, np.int32) for shape in [(1, 1), (2, 40), (9, 7)]
    ]
    assert_runs_alike(net, *map(ms.Tensor, tokens))


@pytest.mark.slow
def test_the_benchmarks_gpt():
    source = (ROOT / "bench" / "on_mindspore.py").read_text()
    start, end = source.index("class Decoder("), source.index("def gpt(")
    Path("decoder.py").write_text(source[start:end])
    parts = runpy.run_path("decoder.py", {"nn": nn, "ops": ops, "np": np, "Tensor": ms.Tensor})
    net = nn.SequentialCell(nn.Embedding(11, 8), parts["Decoder"](8, 2, 6), nn.Dense(8, 11), parts["Rows"]())
    ms.export(net, any_size(None, 6, dtype=ms.int32), file_name="net", file_format="ONNX")
    assert_runs_alike(net, models.batch("gpt", 1), models.batch("gpt", 8))


@pytest.mark.slow
def test_the_examples_gpt(monkeypatch):
    monkeypatch.setitem(sys.modules, "mindspore", ms)
    net = runpy.run_path(str(ROOT / "examples" / "char_gpt.py"))["GPT"](11, 6, 8, 2, 2)
    ms.export(net, any_size(None, 6, dtype=ms.int32), file_name="net", file_format="ONNX")
    assert_runs_alike(net, models.batch("gpt", 1), models.batch("gpt", 8))


def test_any_image_size(context_mode):
    net = nn.SequentialCell(nn.Conv2d(1, 2, 3), nn.MaxPool2d(2, 2), nn.AdaptiveAvgPool2d(1))
    ms.onnx.export(net, normal(1, 1, 12, 12), file_name="net", dynamic_axes={"input": {2: "h", 3: "w"}})
    ms.set_context(mode=ms.PYNATIVE_MODE)
    assert_runs_alike(net, normal(1, 1, 5, 20))


def test_compiled_functions_loaded_graphs_and_half_precision():
    expected = np.load(FIXTURES / "net_expected.npz")
    for net in (ms.jit(lambda x: x * 2), nn.GraphCell(ms.load(FIXTURES / "net.mindir"))):
        ms.export(net, ms.Tensor(expected["input"]), file_name="net", file_format="ONNX")
        assert_runs_alike(net, ms.Tensor(expected["input"]))
    net, x = TinyNet().to_float(ms.float16), ms.Tensor(expected["input"])
    ms.export(net, x, file_name="net", file_format="ONNX")
    assert_close(ms.Tensor(session().run(None, {"input": x.asnumpy()})[0]), net(x), 1e-2)


def test_control_flow():
    net = models.Growing()
    net.set_inputs(any_size(None, 3))
    ms.export(net, normal(2, 3), file_name="net", file_format="ONNX")
    (loop,) = [node for node in onnx.load("net.onnx").graph.node if node.op_type == "Loop"]
    assert "If" in [node.op_type for node in loop.attribute[0].g.node]
    assert_runs_alike(net, normal(1, 3), -normal(1, 3), normal(8, 3), normal(2, 3) * 1000)


def test_open_sizes_are_tied_only_where_the_network_needs_it():
    def function(a, b):
        return a.sum(1) + b.mean(1)

    ms.export(function, any_size(None, None), any_size(None, None), file_name="net", file_format="ONNX")
    assert [given.shape[0] for given in session().get_inputs()] == ["batch", "batch"]
    assert_runs_alike(function, (normal(2, 3), normal(2, 8)))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: sum(row for row in x), r"needs the value of one \(batch == 16\)"),
        (lambda x: x + ms.Tensor(np.arange(x.shape[0])[:, None], ms.float32), "needs the value"),
        (lambda x: x.squeeze(), "ranks"),
    ],
)
def test_a_batch_that_cannot_vary_is_refused(function, message):
    with pytest.raises(NotImplementedError, match=rf"\['batch'\] cannot vary.*({message})"):
        ms.onnx.export(function, normal(16, 2), file_name="net", dynamic_axes={"input": {0: "batch"}})
    assert not os.listdir()


def test_names_and_weights():
    net, x = nn.Dense(3, 2), normal(4, 3)
    for options, inputs, stored in [
        ({}, ["x"], True),
        ({"keep_initializers_as_inputs": True}, ["bias", "weight", "x"], True),
        ({"export_params": False}, ["bias", "weight", "x"], False),
    ]:
        ms.onnx.export(net, x, file_name="net.onnx", input_names=["x"], output_names=["y"], **options)
        graph = onnx.load("net.onnx").graph
        assert (sorted(given.name for given in graph.input), graph.output[0].name) == (inputs, "y")
        assert ("weight" in [tensor.name for tensor in graph.initializer]) == stored
    for options in [{"input_names": "x"}, {"output_names": ["input"]}, {"dynamic_axes": {"x": {0: "batch"}}}]:
        with pytest.raises(ValueError, match="For 'export'"):
            ms.onnx.export(net, x, file_name="net", **options)


def test_large_weights_go_to_a_second_file(monkeypatch):
    monkeypatch.setattr(exporting, "_MOST_INLINE_BYTES", 1000)
    net = nn.SequentialCell(nn.Dense(20, 20), nn.Dense(20, 20))
    ms.export(net, normal(2, 20), file_name="net", file_format="ONNX")
    assert Path("net.onnx.data").stat().st_size == 2 * 20 * 20 * 4
    assert_runs_alike(net, normal(2, 20))


def test_the_documented_example(capsys):
    source = (ROOT / "docs" / "export.md").read_text().partition("```python\n")[2].partition("```")[0]
    Path("example.py").write_text(source)
    runpy.run_path("example.py")
    assert capsys.readouterr().out.split() == ["True", "True"]
