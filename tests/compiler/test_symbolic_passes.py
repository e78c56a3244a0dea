"""The passes on symbolic sizes: they find their patterns, and a stream of sizes runs them a few times."""

import math
from collections import Counter

import numpy as np
import pytest
from helpers import assert_close, normal

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops
from zoospore._graph.backends import base
from zoospore._graph.backends.cpu.backend import Cpu
from zoospore._graph.backends.cpu.lowering import attention
from zoospore._graph.backends.cpu.machine import host
from zoospore._graph.backends.cuda.backend import Cuda
from zoospore._graph.ir.graph import Graph
from zoospore._graph.runtime import program
from zoospore._graph.sizes.assumptions import Assumptions, hinted


@pytest.fixture
def graphs(monkeypatch):
    """For each run of the passes, the operators that they leave, with their settings at the hints."""
    made, optimise = [], program.optimise

    def watched(*args) -> Graph:
        graph = optimise(*args)
        made.append([(str(node.op), hinted(node.kwargs)) for node in graph.walk()])
        return graph

    monkeypatch.setattr(program, "optimise", watched)
    return made


def slow(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def count(graph, name):
    return Counter(op for op, _ in graph)[name]


def stream(function, calls, tolerance=2e-4):
    """How many kernels the calls after the first needed."""
    compiled, counts = ms.jit(function, dynamic=1, fullgraph=True), []
    for args in calls:
        results = []
        for each in (function, compiled):
            ms.set_seed(1)
            before = len(host()._objects)
            results.append(each(*args))
        counts.append(len(host()._objects) - before)
        assert_close(*results[::-1], tolerance)
    return sum(counts[1:])


def gradient_of(net):
    gradient = ms.value_and_grad(lambda x: (net(x) ** 2).mean(), 0, net.set_train().trainable_params())
    return lambda x: gradient(x)


def test_sizes_differ_unless_the_guards_make_them_equal():
    trace = Assumptions()
    with trace.active():
        height, width, tied = (trace.new_symbol(32, 2) for _ in range(3))
        assert width % 4 == 0 and tied == height
    with Assumptions(trace.values, [trace]).active() as passes:
        assert height != width and height // 2 != (height + 1) // 2 and not passes.guards
        assert width // 4 * 4 == width


def test_a_square_first_image_leaves_the_sides_open(graphs):
    layers = nn.Conv2d(3, 16, 3, 2), nn.MaxPool2d(2, 2), nn.Conv2d(16, 16, 3), nn.BatchNorm2d(16)
    shapes = [(4, 32, 32), (3, 33, 47), (2, 30, 31), (5, 41, 18), (8, 19, 64)]
    calls = [(normal(batch, 3, *sides),) for batch, *sides in shapes]
    assert stream(gradient_of(nn.SequentialCell(*layers)), calls) == 0 and len(graphs) == 1


@pytest.mark.slow
def test_the_sides_stay_open_in_the_halves_of_a_compiled_function(graphs):
    net = nn.SequentialCell(nn.Conv2d(3, 4, 3, 2), nn.Conv2d(4, 4, 3, 2))
    compiled = ms.jit(lambda x: net(x), dynamic=1, fullgraph=True)
    for x in (normal(2, 3, 32, 32), normal(3, 3, 33, 47), normal(4, 3, 30, 21)):
        assert_close(ms.grad(lambda x: compiled(x).sum())(x), ms.grad(lambda x: net(x).sum())(x), 1e-4)
    assert len(graphs) == 2


def by_triangle(rows, keys):
    return ops.triu(ops.ones((rows, keys), ms.bool_), keys - rows + 1)


def by_ranges(rows, keys):
    return ops.arange(keys) > ops.arange(keys - rows, keys)[:, None]


def by_window(rows, keys):
    distance = ops.arange(keys - rows, keys)[:, None] - ops.arange(keys)
    return (distance < 0) | (distance > 20)


def masked(hidden):
    def attend(q, k):
        scores = (q @ k.swapaxes(-1, -2) / 4).masked_fill(hidden(q.shape[2], k.shape[2]), -math.inf)
        return (ops.softmax(scores) @ k).sin().sum()

    return ms.value_and_grad(attend, (0, 1))


def heads(*lengths):
    return [normal(1, 2, length, 16, seed=at) for at, length in enumerate(lengths)]


def settings_of_attention(graph):
    (settings,) = (settings for op, settings in graph if op == "attend")
    return settings


@pytest.mark.parametrize("hidden", [by_triangle, *slow(by_ranges, by_window)])
@pytest.mark.parametrize("past", [7, *slow(0)])
def test_a_mask_of_symbolic_sizes_becomes_a_band(graphs, monkeypatch, hidden, past):
    monkeypatch.setattr(attention, "_LEAST_KEYS", 32)
    lengths = [(40, 40 + past), (16, 16 + 3 * past), (65, 65 + past), (2, 2 + 9 * past), (130, 130)]
    assert stream(masked(hidden), [heads(*pair) for pair in lengths]) == 0
    assert len(graphs) == 1 and settings_of_attention(graphs[0])["after"] == past
    assert not any("triu" in op or op == "count" for op, _ in graphs[0])


def test_the_library_takes_a_symbolic_band(graphs, monkeypatch):
    backend = Cuda(has_triton=False)
    monkeypatch.setitem(base._finders, "cpu", lambda device: backend)
    stream(masked(by_ranges), [heads(*pair) for pair in [(5, 9), (7, 8), (6, 6), (3, 40)]])
    assert len(graphs) == 1 and not any("bmm" in op for op, _ in graphs[0])


def test_a_mask_that_is_a_band_at_the_first_size_only(graphs, monkeypatch):
    monkeypatch.setattr(attention, "_LEAST_KEYS", 32)
    stream(
        masked(lambda rows, keys: by_triangle(rows, keys) ^ ops.triu(ops.ones((rows, keys), ms.bool_), 50)),
        [heads(n, n) for n in (40, 45, 60)],
    )
    assert [settings_of_attention(graph)["after"] == 0 for graph in graphs] == [True, False]


@pytest.mark.slow
def test_a_short_first_call_does_not_keep_long_ones_from_the_composite(graphs):
    stream(masked(by_triangle), [heads(n, n) for n in (8, 300, 1000, 9)], 2e-3)
    assert [count(graph, "attend") for graph in graphs] == [0, 1]


@pytest.mark.parametrize("shift", [0, *slow(1)])
def test_logits_go_in_blocks_whose_number_follows_the_rows(graphs, monkeypatch, shift):
    monkeypatch.setattr(Cpu, "least_block", (12, 1))
    head = nn.Dense(8, 50)

    def loss(x, labels):
        logits = head(x)[:, : -shift or None]
        return ops.cross_entropy(logits.reshape(-1, 50), labels[:, shift:].reshape(-1))

    gradient, rng = ms.value_and_grad(loss, 0, head.trainable_params()), np.random.default_rng(0)
    shapes = [(2, 13), (3, 11), (5, 7), (2, 37), *[(4, 30)] * shift]
    stream(lambda *xs: gradient(*xs), [(normal(*s, 8), Tensor(rng.integers(0, 50, s))) for s in shapes])
    assert [count(graph, "contract") for graph in graphs] == [3 * blocks for blocks in (2, 10)[: 1 + shift]]


def written_in_place():
    cache = Parameter(ops.zeros((400, 6)))

    def write(x):
        cache[: len(x)] = x
        return cache[: len(x)].sum(0)

    return write


def recurrent():
    layer = nn.LSTM(6, 4)
    return ms.grad(lambda x: layer(x.reshape(-1, 1, 6))[0][-1].sum())


PROGRAMS = {
    "slices": lambda: ms.grad(lambda x: (x[:2].sum() * x[2:-1].sin()).sum() + x[-1].exp().sum()),
    "joins": lambda: ms.grad(lambda x: ops.pad(ops.cat([x, x[1:] * 2]), (0, 0, 1, 2)).cos().sum()),
    "draws": lambda: lambda x: ops.dropout(x) + ops.rand_like(x),
    "writes": written_in_place,
    "loops": recurrent,
}


@pytest.mark.parametrize("name", ["slices", "writes", *slow("joins", "draws", "loops")])
def test_a_length_that_equals_another_size_stays_open(graphs, name):
    stream(PROGRAMS[name](), [(normal(n, 6),) for n in (6, 7, 33, 12, 300)])
    assert len(graphs) == 1


def test_a_reduction_that_has_grown_long_goes_in_steps(graphs):
    stream(lambda x: x.abs().mean(), [(normal(n),) for n in (40, 5000, 700_001, 650_000, 3_000_000)])
    assert [count(graph, "sum") for graph in graphs] == [1, 3]
