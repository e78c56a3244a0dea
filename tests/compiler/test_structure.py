"""What the compiler builds. Equal numbers do not show that anything was fused, threaded or cached."""

import ast
import math
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_close, floats, normal, run_python

import zoospore as ms
from zoospore import Tensor, nn, ops
from zoospore._graph.backends.cpu import cache, kernel, launch
from zoospore._graph.ir import operators
from zoospore._graph.ir.graph import Effect, number_type
from zoospore._graph.ir.interpreter import interpret
from zoospore._graph.ir.verifier import InvalidGraph, verify
from zoospore._graph.sizes.unknowns import unknowns_in
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.tracer import trace_call
from zoospore._jit.variant import Variant


def variant_of(function, *args):
    return Variant(trace_call(function, Arguments(args, {}))[1])


def steps_of(function, *args):
    nodes = variant_of(function, *args).program.graph.nodes
    return Counter(str(node.op) for node in nodes if node.op not in operators.VIEWS)


def gated_norm(x, gain):
    h = x * ops.rsqrt((x * x).mean(-1, keep_dims=True) + 1e-6) * gain
    return h * ops.sigmoid(h) + x


@pytest.mark.parametrize(
    "function",
    [
        gated_norm,
        lambda x, g: ops.softmax(x * g),
        lambda x, g: ops.layer_norm(x, 48, g, g) + x,
        ms.grad(gated_norm),
    ],
)
def test_one_kernel(function):
    assert steps_of(function, normal(20, 48), normal(48)) == {"fused": 1}


def test_a_tiled_row_is_broadcast_and_not_copied():
    def distances(x, y):
        return (ops.tile(x[:, None], (1, 5, 1)) - ops.tile(y[None], (3, 1, 1))).abs().sum(-1)

    x, y = normal(3, 8), normal(5, 8)
    assert steps_of(distances, x, y) == {"fused": 1}
    assert_close(ms.jit(distances)(x, y), np.abs(x.asnumpy()[:, None] - y.asnumpy()).sum(-1))
    tiled = ms.jit(lambda row: ops.tile(row, (2, 1)))(x[0])
    tiled[0] = 0
    assert_close(tiled[1], x[0].asnumpy())


def test_kernels_are_vectorised_and_threaded_when_large():
    def generated(rows):
        (node,) = variant_of(gated_norm, normal(rows, 256), normal(256)).program.graph.nodes
        return kernel.generate(node, 8)

    assert "fmul <32 x float>" in generated(512).source
    assert [bool(*launch._division(k.items, k.work)) for k in map(generated, (2, 512))] == [False, True]


def training_step():
    net = nn.SequentialCell(nn.Dense(40, 50), nn.ReLU(), nn.Dense(50, 60))
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params()))


def test_a_training_step_is_one_graph_that_updates_in_place():
    graph = variant_of(training_step(), normal(8, 40), normal(8, 60)).program.graph
    assert {str(n.op) for n in graph.nodes if n.op not in operators.VIEWS} == {
        "fused",
        "contract",
    }
    updates = [
        n for n in graph.nodes if n.regions and [m.op for m in n.regions[0].nodes].count(operators.WRITE) == 3
    ]
    assert len(updates) == 4 and all(node.effects == Effect.WRITE and not node.outputs for node in updates)
    assert (
        len(
            {
                kernel.generate(node, 8).source
                for node in updates
                if node.kwargs["shape"] in ((50, 40), (60, 50))
            }
        )
        == 1
    )


def test_explain_is_python_with_origins_and_changes_nothing():
    step = training_step()
    report = ms.explain(step, normal(8, 40), normal(8, 60))
    assert ast.parse(report).body[0].name == "graph"
    assert all(
        text in report
        for text in (
            "no fallback",
            "def kernel0",
            "2.Dense dense",
            "0.Dense dense gradient",
            "test_structure.py:",
        )
    )
    assert step.optimizer.global_step.item() == 0


def test_constants_repeats_and_dead_code_go():
    def wasteful(x):
        x.cos()
        y = x.T.T.reshape(-1).reshape(2, 2) @ (ops.eye(2) * 2 + 1)
        return y @ y + y @ y

    assert steps_of(wasteful, normal(2, 2)) == {"contract": 2, "fused": 1}


def test_memory_is_reused():
    def chain(x, iterations):
        for _ in range(iterations):
            x = (x @ x).tanh()
        return x

    assert [variant_of(chain, normal(16, 16), iterations).program.arena_bytes for iterations in (3, 30)] == [
        2048
    ] * 2


def test_the_backward_pass_keeps_one_tensor_for_each_activation():
    net = nn.SequentialCell([nn.Dense(8, 8, activation="tanh") for _ in range(20)])
    assert variant_of(ms.grad(net), normal(512, 8)).program.arena_bytes <= 23 * normal(512, 8).nbytes


def eventful(x, k):
    while x.sum() < 20:
        x = x * 2 + k if x[0] > 2 else x + 1
    print(x[0])
    return x + ops.rand(2) * 0, int(x[0]) + k


def test_the_ir_has_regions_effects_scalars_and_symbols(capsys):
    program = variant_of(ms.value_and_grad(eventful), floats(1, 2), ms.mutable(1)).program
    nodes = list(program.described().graph.walk())
    assert {operators.COND, operators.WHILE, operators.SCAN} <= {node.op for node in nodes}
    assert Effect.PRINT | Effect.WRITE in program.effects
    assert unknowns_in([value.type for node in nodes for value in node.outputs])
    inputs = [torch.tensor([1.0, 2.0]), 1, torch.tensor([0, 0])]
    assert_close(program(inputs), [[15, 19], 16, [4, 4]])
    forward = variant_of(eventful, floats(1, 2), ms.mutable(1)).program
    assert forward.graph.inputs[1].type == forward.graph.outputs[1].type == number_type(int)
    assert_close(interpret(forward.graph, *inputs), forward(inputs))
    assert capsys.readouterr().out == "15.0\n" * 3


def test_the_verifier_finds_a_broken_graph():
    graph = variant_of(lambda x: x.exp().sin(), floats(1)).trace.graph
    verify(graph)
    graph.nodes.reverse()
    with pytest.raises(InvalidGraph, match="not defined yet"):
        verify(graph)


def test_fusion_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("ZOOSPORE_FUSE", "0")
    x, gain = normal(3, 5), normal(5)
    assert "fused" not in steps_of(gated_norm, x, gain)
    assert_close(ms.jit(gated_norm)(x, gain), gated_norm(x, gain), 0)


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("exp", np.exp),
        ("log", np.log),
        ("tanh", np.tanh),
        # It flushes results below 4e-39.
        ("sigmoid", lambda x: (x > -88.3763) / (1 + np.exp(-x))),
        ("sin", np.sin),
        ("cos", np.cos),
        ("erf", np.vectorize(math.erf)),
    ],
)
def test_vector_math_is_within_three_ulp_everywhere(name, exact):
    every_size = np.arange(0, 2**32, 20_011, dtype=np.uint64).astype(np.uint32).view(np.float32)
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 88.72, 88.73, -103.9, 1, *(np.arange(2000) * np.pi / 2)]
    x = np.concatenate(
        [every_size, np.linspace(-10, 10, 50_001), special], dtype=np.float32, casting="same_kind"
    )
    got = ms.jit(getattr(ops, name), fullgraph=True)(Tensor(x)).asnumpy()
    with np.errstate(all="ignore"):
        wanted = exact(x.astype(np.float64))
        rounded = wanted.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    assert (abs(got[finite] - wanted[finite]) / np.spacing(abs(rounded[finite]))).max() <= 3


def test_long_sums_keep_their_digits():
    x = ops.ones(3_000_001) * 0.1
    # The fewer lanes a processor has, the more terms each adds in float32: up to 256.
    assert ms.jit(lambda x: x.mean())(x).item() == pytest.approx(0.1, rel=4e-6)


@pytest.mark.parametrize("dtype", [ms.bool_, ms.uint8, ms.int8, ms.int32, ms.int64, ms.float32], ids=str)
def test_integer_kernels_and_casts(dtype):
    def each(x, y):
        casts = [x.astype(other) for other in (ms.bool_, ms.uint8, ms.int16, ms.int64, ms.float64)]
        return casts, x * y + x, x < y, ops.maximum(x, y), x.amin(0), x.sum(1), abs(x), (x != y).all(0)

    x, y = ((normal(5, 37, seed=seed) * 60).astype(ms.int32).astype(dtype) for seed in (1, 2))
    assert_close(ms.jit(each, fullgraph=True)(x, y), each(x, y), 0)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (gated_norm, [(301, 1003), (1003,)]),
        (lambda x, w: ops.tanh(x @ w), [(701, 330), (330, 150)]),
        (lambda x, w: ops.tanh(ops.conv2d(x, w)), [(3, 70, 23, 20), (90, 70, 3, 3)]),
    ],
)
def test_results_do_not_depend_on_the_threads(monkeypatch, function, shapes):
    arguments, threads = [normal(*shape) for shape in shapes], torch.get_num_threads()
    step = ms.grad(function, (0, 1))
    expected = ms.jit(step)(*arguments)
    try:
        for count in (1, 3, 6):
            torch.set_num_threads(count)
            assert_close(ms.jit(step)(*arguments), expected, 0)
        monkeypatch.setattr(launch, "_openmp_runner", lambda: None)
        assert_close(ms.jit(step)(*arguments), expected, 0)
    finally:
        torch.set_num_threads(threads)


def test_a_second_process_compiles_nothing_and_damage_is_harmless():
    script = """
import zoospore as ms
from zoospore._graph.backends.cpu.machine import host
print(ms.jit(lambda x: x.exp() + 1)(ms.ops.zeros(1)), host().compiled)
"""
    cold, warm = (run_python("-c", script, ZOOSPORE_CACHE_DIR="cache").stdout for _ in range(2))
    for entry in Path("cache/kernels").iterdir():
        entry.write_bytes(entry.read_bytes()[:-9])
    assert (warm, run_python("-c", script, ZOOSPORE_CACHE_DIR="cache").stdout) == ("[2.] 0\n", cold)
    assert cold != warm and os.stat("cache").st_mode & 0o777 == 0o700


def test_a_cache_that_others_can_write_is_not_read(monkeypatch):
    monkeypatch.setenv("ZOOSPORE_CACHE_DIR", "open")
    cache.write("key", b"code")
    assert cache.read("key") == b"code"
    os.chmod("open/kernels", 0o777)
    assert cache.read("key") is None
