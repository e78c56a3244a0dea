"""Layouts, and how they propagate through a graph; none of which needs a second process."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import zoospore as ms
from zoospore import Layout, Parameter, Tensor, nn, ops
from zoospore._core import samplers
from zoospore._core.threefry import RANDOM_BITS
from zoospore._distributed import groups
from zoospore._distributed.layouts import Axis
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.interpreter import interpret
from zoospore._graph.partition.partition import Plan, partition
from zoospore._graph.partition.preparation import prepared
from zoospore._graph.partition.propagation import Propagation
from zoospore._graph.partition.updates import Updates
from zoospore._jit.tracing import recorder

MESH = Layout((2, 3), ("dp", "mp"))


def test_description():
    described = MESH(("mp", "dp"), "None").to_dict()
    assert (described["tensor_map"], described["rank_list"]) == (((0, 1), -1), list(range(6)))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: Layout([2], ("a",)), TypeError),
        (lambda: Layout((2, 2), ("a", "a")), ValueError),
        (lambda: Layout((2,), ("a",), [0]), ValueError),
        (lambda: MESH("dp", "dp"), ValueError),
        (lambda: MESH("pp"), ValueError),
        (lambda: MESH("dp").spec(4), ValueError),
        (lambda: ops.reshard(ops.ones(2), (2,)), TypeError),
        (lambda: ops.ReLU().shard((2, 1)), TypeError),
        (lambda: nn.Dense(2, 2).shard(((1, 1),), parameter_plan={"absent": (2, 1)}), ValueError),
    ],
)
def test_misuse(call, error):
    with pytest.raises(error):
        call()


def test_annotations_change_nothing_on_one_rank(context_mode):
    net, x, layout = nn.Dense(6, 2), ops.randn(2, 6), MESH("dp", "mp")
    expected = net(x).asnumpy()
    ms.shard(net, (layout,), ((8, 1),), {"weight": (2, 1)})
    relu = ops.ReLU().shard(((2, 4),))
    wrapped = ms.parallel.auto_parallel.AutoParallel(
        lambda x: relu(net(ops.Reshard(layout, layout, None)(x)))
    )
    assert_array_equal(wrapped(x).asnumpy(), np.maximum(expected, 0))
    assert net.parameter_layout_dict == {}


def test_a_split_reaches_the_weights_that_meet_it():
    kinds = [TensorType.of(torch.empty(shape)) for shape in [(4, 6), (5, 6), (5,), (4, 1)]]
    graph = prepared(recorder.trace(lambda x, w, b, rows: [torch.addmm(b, x.relu(), w.T) * rows], kinds), 0)
    x, w, b, rows = graph.inputs
    planned = Propagation(graph, {x: MESH("dp", "mp").spec(6)}, {w, b, rows}).specs
    assert planned[w] == ((), (Axis(3, 1),)) and planned[rows] == ((Axis(2, 3),), ()) and b not in planned


def test_a_rank_draws_only_its_own_part(monkeypatch):
    def noisy(x, key):
        kept = RANDOM_BITS(key, x.shape) >= 0
        return [x * kept + samplers.by_operators(key, "normal", x.shape, x.dtype, [])]

    inputs, spec = [torch.ones(4, 6), torch.tensor(5)], MESH("dp", "mp").spec(6)
    graph = prepared(recorder.trace(noisy, [*map(TensorType.of, inputs)]), 0)
    monkeypatch.setattr(groups, "place", lambda: SimpleNamespace(rank=5))
    specs = {graph.inputs[0]: spec}
    local = partition(graph, Plan(specs, specs, {}, Updates({}, {}, ())), [spec])
    assert max(value.type.numel for node in local.nodes for value in node.outputs) == 4
    assert torch.allclose(*interpret(local, torch.ones(2, 2), inputs[1]), noisy(*inputs)[0][2:, 4:])


def test_slices_merge():
    whole = np.arange(12.0).reshape(2, 6)
    blocks = [whole[:, at : at + 1] for at in (0, 2, 4, 1, 3, 5)]
    slices = [Parameter(Tensor(block), "w") for block in blocks]
    assert_array_equal(ms.merge_sliced_parameter(slices, {"w": MESH("None", ("mp", "dp"))}).asnumpy(), whole)
    assert_array_equal(ms.merge_sliced_parameter(slices).asnumpy(), np.concatenate(blocks))


def test_a_list_of_tensors_may_have_a_tuple_of_layouts():
    rows, columns = MESH("dp", "None"), MESH("None", "mp")
    concat = ops.Concat().shard(((rows, columns),), (rows,))
    assert concat._strategy.inputs == (rows, columns)
    assert concat((ops.ones((1, 2)), ops.ones((2, 2)))).shape == (3, 2)
