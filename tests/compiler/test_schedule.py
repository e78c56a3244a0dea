"""Writes in place, the order of a step, recomputation and the arena."""

import re

import numpy as np
import pytest
from compiler.test_generated_programs import check_aliasing, check_fusion
from helpers import assert_close, normal, seeds

import zoospore as ms
from zoospore import Parameter, Tensor, mint, nn, ops
from zoospore._graph.backends import base
from zoospore._graph.backends.cuda.backend import Cuda
from zoospore._graph.ir.interpreter import interpret
from zoospore._graph.passes import fusion
from zoospore._graph.passes.effects import written_by
from zoospore._graph.passes.pipeline import optimise
from zoospore._graph.schedule import memory, recomputation
from zoospore._graph.schedule.pipeline import SCHEDULE
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.tracer import trace_call
from zoospore._jit.variant import Variant, _with_boundary


def planned_bytes(function, *args):
    return int(re.search(r"Planned memory: (\d+)", ms.explain(function, *args))[1])


def assert_updates_alike(update, *calls, shape=(3, 4, 64, 8)):
    """Gives the explanation of `update(state, *arguments)`."""
    eager, state = Parameter(normal(*shape)), Parameter(normal(*shape))
    compiled = ms.jit(lambda *arguments: update(state, *arguments), fullgraph=True)
    for arguments in calls:
        assert_close(compiled(*arguments), update(eager, *arguments))
        assert_close(state, eager)
    return ms.explain(lambda *arguments: update(state, *arguments), *calls[0])


def rows(state, at, x):
    state[:, :, at] = x
    return state.sum(2)


def layers(state, at, x):
    total = 0
    for layer in range(3):
        state[layer][:, at] = x + total
        total = state[layer].mean()
    return total


def for_each_sample(state, at, x):
    state[ops.arange(2), :, at] = x[:, None]
    return state


def slices(state, at, x):
    before = state[1].sum()
    state[1, :, 5:7] = x * 2
    state[:, 2] += 1
    return before, state[1].sum()


def shifted(state, at, x):
    state[:, :, 1:3] = state[:, :, :2] * 1
    state[0] = state[2]
    return state[0, 0]


def scattered(state, at, x):
    state.scatter_(2, (at % 64).reshape(1, 1, 2, 1).broadcast_to((3, 4, 2, 8)), x.broadcast_to((3, 4, 2, 8)))
    return state.sum()


def added(state, at, x):
    state.index_add_(2, at % 2, x.broadcast_to((3, 4, 2, 8)))
    return state.sum()


CALLS = [(Tensor(at), normal(2, 8, seed=seed)) for seed, at in enumerate([[3, 9], [-1, 5]])]


@pytest.mark.parametrize("update", [rows, layers, for_each_sample, slices, shifted, scattered, added])
def test_a_part_of_a_state_is_written_in_place(update):
    explained = assert_updates_alike(update, *CALLS)
    assert not re.search(r"put\(|scatter\b[.(]|index_add\(", explained)


def reads_the_old(state, at, x):
    old = state * 1
    state[:, :, at] = x
    return (state - old).sum(2), old


def fails_after(state, at, x):
    state[:, :, at] = x
    return x[(state[0, 0, 3] == x[0]).astype(ms.int64).min() * at[0] // 2]


def takes_another_part(state, at, x):
    part = state[1].copy()
    part[:, at] = x
    state[0] = part
    return state.sum(1)


@pytest.mark.parametrize("update", [reads_the_old, fails_after, takes_another_part])
def test_a_state_is_copied_where_it_has_to_be(update):
    assert "write_at" not in assert_updates_alike(update, *CALLS)


def test_nothing_is_written_before_a_later_index_is_checked():
    first, second = Parameter(ops.zeros((8, 4))), Parameter(ops.zeros((4, 4)))

    def advance(at):
        first[at] += 1
        second[at] = first.sum(0)

    assert ms.explain(advance, Tensor([1])).count("write_at(") == 2
    compiled = ms.jit(advance)
    compiled(Tensor([1]))
    with pytest.raises(IndexError):
        compiled(Tensor([6]))
    # Eager mode has made its first write, once.
    assert first.asnumpy()[:, 0].tolist() == [0, 1, 0, 0, 0, 0, 1, 0]


def test_lookups_and_their_gradients_are_generated():
    def loss(table, ids):
        picked = [table[ids], table[:, ids % 5].T, table[ids, ids % 7], ops.gather(table.T, ids, 1)]
        embedded = mint.nn.functional.embedding(ids % 40, table, padding_idx=3)
        return sum((each * each).sum() for each in [*picked, embedded.astype(ms.bfloat16).float()])

    function, table, ids = ms.value_and_grad(loss), normal(40, 300), Tensor([[3, -2, 7], [7, 7, 0]])
    assert_close(ms.jit(function, fullgraph=True)(table, ids), function(table, ids), 1e-4)
    assert not re.search(r"aten\.(index|embedding)", ms.explain(function, table, ids))


@pytest.mark.parametrize("layer", [lambda: nn.Dense(256, 256), lambda: nn.Conv2d(64, 64, 3)])
def test_gradients_are_not_live_together(layer):
    net = nn.SequentialCell([layer() for _ in range(4)])
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    gradient = ms.grad(lambda x: net(x).square().mean(), None, optimizer.parameters)
    weight = net[0].weight
    x = normal(4, 256) if weight.ndim == 2 else normal(1, 64, 2, 2)
    assert planned_bytes(lambda x: optimizer(gradient(x)), x) < 3 * weight.nbytes


def test_a_cheap_value_is_not_kept_for_the_backward_pass():
    def loss(x, w):
        return ((ops.relu(x * 2 + 1) * x) @ w).square().sum()

    function, x, w = ms.grad(loss), normal(256, 256), normal(256, 4)
    assert planned_bytes(function, x, w) < 1.5 * x.nbytes
    assert_close(ms.jit(function, fullgraph=True)(x, w), function(x, w), 1e-3)


def test_neighbours_that_read_one_tensor_share_a_kernel():
    def function(x, w):
        return ops.tanh(x) @ w, (x * x) @ w

    assert "Fused kernels: 1," in ms.explain(function, normal(256, 128), normal(128, 4))


def test_a_gpu_writes_in_place_and_joins_small_updates(monkeypatch):
    states = [Parameter(normal(8, 4, seed=seed)) for seed in range(4)]

    def step(at, x):
        states[0][at] = x
        for state in states[1:]:
            ops.assign_add(state, x)
        return states[0].sum()

    gpu, at, x = Cuda(has_triton=True), Tensor([5]), normal(4)
    monkeypatch.setitem(base._finders, "cpu", lambda device: gpu)
    variant = Variant(trace_call(step, Arguments((at, x), {}))[1])
    graph = optimise(_with_boundary(variant.trace), variant.trace.layouts, schedule=SCHEDULE)
    assert sorted(len(written_by(node)) for node in graph.nodes if written_by(node)) == [1, 3]
    copies = [state._data.clone() for state in states]
    (total,) = interpret(graph, at._data, x._data, *copies)
    assert_close([total, *copies], [step(at, x)._data, *(state._data for state in states)])


def test_kernels_join_across_views():
    def function(x):
        return (x * 2).reshape(256, 4, 64).swapaxes(0, 1).astype(ms.bfloat16) + 1

    x = normal(256, 256)
    assert planned_bytes(function, x) == 0
    assert_close(ms.jit(function, fullgraph=True)(x), function(x), 0)


def test_a_result_takes_the_place_of_a_dying_operand():
    def function(x, w):
        return (ops.softmax(ops.tanh(x @ w)) @ w.T).sum(1)

    x, w = normal(64, 4), normal(4, 256)
    assert planned_bytes(function, x, w) < 1.5 * 64 * 256 * 4
    assert_close(ms.jit(function, fullgraph=True)(x, w), function(x, w))


@seeds(2, 300)
def test_generated_programs_as_if_they_were_large(seed, monkeypatch):
    monkeypatch.setattr(recomputation, "_LEAST_BYTES", 0)
    monkeypatch.setattr(fusion, "_LEAST_SHARED_BYTES", 0)
    monkeypatch.setattr(memory, "_WORTH_PACKING_BYTES", 1)
    check_fusion(seed)
    check_aliasing(seed)


@pytest.mark.parametrize("pack", [memory._in_order_of_time, memory._in_order_of_size])
def test_live_buffers_never_overlap(pack):
    rng = np.random.default_rng(0)
    rooms, firsts = 64 * rng.integers(1, 50, 200), np.sort(rng.integers(0, 100, 200))
    lasts = firsts + rng.integers(0, 20, 200)
    starts = np.array(pack([*map(memory._Buffer, rooms, firsts, lasts)]))
    together = (firsts[:, None] <= lasts) & (lasts[:, None] >= firsts)
    overlapping = (starts[:, None] < starts + rooms) & ((starts + rooms)[:, None] > starts)
    assert np.array_equal(together & overlapping, np.eye(200, dtype=bool))
