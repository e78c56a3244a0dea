"""MindIR: MindSpore's file, round trips, and files that are refused."""

import copy
import os
from pathlib import Path

import export_models as models
import numpy as np
import pytest
from helpers import FIXTURES, TinyNet, assert_close, normal

import zoospore as ms
from zoospore import nn, ops
from zoospore._exchange import primitives

FIXTURE = FIXTURES / "net.mindir"
LIGHT = ("lenet", "activations", "arithmetic", "image_layers", "growing")
NAMES = [pytest.param(name, marks=[pytest.mark.slow] * (name not in LIGHT)) for name in models.MODELS]


def reloaded(net, *inputs):
    ms.export(net, *inputs, file_name="net", file_format="MINDIR")
    return nn.GraphCell(ms.load("net.mindir"))


def test_runs_a_file_from_mindspore(context_mode):
    expected, net = np.load(FIXTURES / "net_expected.npz"), nn.GraphCell(ms.load(FIXTURE))
    assert_close(net(ms.Tensor(expected["input"])), expected["output"], 1e-4)
    assert sorted(net.parameters_dict()) == sorted(ms.load_checkpoint(FIXTURES / "net.ckpt"))


def test_a_loaded_graph_takes_other_weights_and_has_gradients():
    net, x = TinyNet(), normal(2, 2, 8, 8)
    graph = ms.load(FIXTURE)
    loaded = nn.GraphCell(graph, {**net.parameters_dict(), "unknown": x})
    assert_close(copy.deepcopy(loaded)(x), net(x))
    assert_close(ms.grad(loaded)(x), ms.grad(net)(x))
    assert not np.allclose(nn.GraphCell(graph)(x).asnumpy(), net(x).asnumpy())


@pytest.mark.parametrize("name", NAMES)
def test_round_trip(name):
    net, x = models.network(name), models.batch(name, 2)
    assert_close(reloaded(net, x)(x), net(x), 1e-4)


def test_round_trip_with_any_batch():
    net = models.network("gpt")
    loaded = reloaded(net, ms.Tensor(shape=(None, 6), dtype=ms.int32))
    for size in (1, 9):
        assert_close(loaded(models.batch("gpt", size)), net(models.batch("gpt", size)))


def counting_up(x):
    while x < 3000:
        x = x + 1
    return x


def test_a_long_loop_needs_no_stack_and_compiles_to_a_loop():
    loaded, x = reloaded(counting_up, ms.Tensor(0)), ms.Tensor(0)
    assert loaded(x) == ms.jit(loaded, fullgraph=True)(x) == 3000
    assert "while" in str(ms.explain(loaded, x))


@pytest.mark.slow
def test_a_long_recurrence_stays_a_loop():
    x = models.batch("long_recurrent", 2)
    loaded = reloaded(models.network("long_recurrent"), x)
    assert len(ms.load_mindir("net.mindir").graph.node) < 300
    assert len(str(ms.explain(loaded, x)).splitlines()) < 1000


def test_inputs_and_results_keep_their_places():
    def function(a, pair, scale):
        a += 1
        return pair[0], (a * scale - pair[1], a.shape[0])

    x, y = normal(3), normal(3, seed=1)
    loaded = reloaded(function, x, (x, x), 2)
    assert_close(loaded(x, (y, x)), (y, (x + 2, 3)))


def test_sparse_results_keep_their_form():
    def function(indptr, indices, values):
        pairs = ops.stack([indices, indices], 1)
        return ms.CSRTensor(indptr, indices, values * 2, (2, 3)), ms.COOTensor(pairs, values, (3, 3))

    parts = ms.Tensor([0, 1, 2]), ms.Tensor([2, 0]), normal(2)
    for found, expected in zip(reloaded(function, *parts)(*parts), function(*parts), strict=True):
        assert type(found) is type(expected)
        assert_close(found.to_tuple(), expected.to_tuple())


def test_a_training_network_is_exported_for_inference_and_left_as_it_was():
    net, x = TinyNet().set_train(), normal(2, 2, 8, 8)
    net.head.set_train(False)
    loaded = reloaded(net, x)
    assert (net.training, net.features[1].training, net.head.training) == (True, True, False)
    assert_close(loaded(x), net.set_train(False)(x))


def test_other_inputs_are_refused():
    net = nn.GraphCell(ms.load(FIXTURE))
    with pytest.raises(ValueError, match=r"exported with the shape \(2, 2, 8, 8\)"):
        net(normal(3, 2, 8, 8))
    with pytest.raises(TypeError, match="exported as Float32"):
        net(normal(2, 2, 8, 8).half())
    with pytest.raises(TypeError, match="takes 1 Tensors"):
        net()
    with pytest.raises(TypeError, match="a graph from load"):
        nn.GraphCell("net.mindir")


def printing(x):
    print(x)
    return x


class Counting(nn.Cell):
    def __init__(self):
        super().__init__()
        self.calls = ms.Parameter(ms.Tensor(0.0))

    def construct(self, x):
        ops.assign_add(self.calls, 1.0)
        return x


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (lambda x: ops.bessel_j0(x) + ops.zeta(x, x), r"(?s)'bessel_j0'.*test_mindir.py:\d+.*'zeta'"),
        (printing, "printing"),
        (Counting(), "changes the Parameter 'calls'"),
        (lambda x: ms.Tensor(x.asnumpy().cumsum()), "test_mindir.py"),
        (lambda x: (x, "text"), "returns a str"),
    ],
)
def test_what_is_not_covered_is_named_and_nothing_is_written(net, message):
    Path("net.mindir").write_bytes(b"before")
    with pytest.raises(NotImplementedError, match=message):
        ms.export(net, normal(3), file_name="net", file_format="MINDIR")
    assert (os.listdir(), Path("net.mindir").read_bytes()) == (["net.mindir"], b"before")


def test_options_that_are_not_offered():
    with pytest.raises(NotImplementedError, match="AIR"):
        ms.export(nn.ReLU(), normal(3), file_name="net", file_format="AIR")
    with pytest.raises(ValueError, match="does not exist"):
        ms.load("absent.mindir")


def test_editing_a_file_keeps_the_rest():
    model = ms.load_mindir(FIXTURE)
    size = model.ByteSize()
    assert size == FIXTURE.stat().st_size
    model.user_info["task"] = "digits"
    ms.save_mindir(model, "folder/edited")
    edited = ms.load_mindir("folder/edited.mindir")
    assert (dict(edited.user_info), edited.graph) == ({"task": "digits"}, model.graph)


def rename_a_primitive(model):
    next(each for each in model.primitives if each.op_type == "ReLU").op_type = "Custom"


def claim_a_huge_weight(model):
    model.graph.parameter[0].dims[0] = 2**50


def reverse_the_nodes(model):
    model.graph.node.reverse()


def nest_attributes(model):
    attribute = model.graph.node[0].attribute[0]
    for _ in range(150):
        attribute = attribute.values.add()


def double_a_tuple_again_and_again(model):
    make = next(node.op_type for node in model.graph.node if "MakeTuple" in node.op_type)
    output = model.graph.output[0]
    for at in range(60):
        model.graph.node.add(input=[output.name] * 2, output=[str(at)], op_type=make)
        output.name = str(at)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (rename_a_primitive, "not covered: Custom"),
        (claim_a_huge_weight, "but 288 bytes"),
        (reverse_the_nodes, "used before it is set"),
        (nest_attributes, "nested too deeply"),
        (double_a_tuple_again_and_again, "nested too deeply"),
    ],
)
def test_a_spoilt_graph_is_refused(spoil, message):
    model = ms.load_mindir(FIXTURE)
    spoil(model)
    ms.save_mindir(model, "net")
    with pytest.raises(RuntimeError, match=message):
        ms.load("net.mindir")


def test_a_short_or_oversized_file_is_refused():
    Path("net.mindir").write_bytes(FIXTURE.read_bytes())
    for size, message in [(2**31, "2 GiB"), (3000, "cut short"), (0, "no graph")]:
        os.truncate("net.mindir", size)
        with pytest.raises(RuntimeError, match=message):
            ms.load("net.mindir")


def test_changed_bytes_give_a_graph_or_a_clear_error():
    random, refusals = np.random.default_rng(0), []
    for _ in range(100):
        data = np.fromfile(FIXTURE, np.uint8)
        data[random.integers(len(data))] = random.integers(256)
        data.tofile("net.mindir")
        try:
            ms.load("net.mindir")
        except RuntimeError as error:
            refusals.append(str(error))
    assert refusals
    assert all(message.startswith("For 'load', 'net.mindir'") for message in refusals)


def test_every_listed_primitive_exists():
    assert [name for name in sorted(primitives.CLASSES) if not hasattr(ops, name)] == []
    assert [name for name in sorted(primitives.CLASSES) if not primitives.operand_count(name)] == []
