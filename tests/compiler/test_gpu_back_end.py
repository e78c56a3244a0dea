"""The GPU's back end without a GPU: kernels in Triton's interpreter, and recordings on a model of CUDA's."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from compiler import simulated_gpu
from compiler.test_generated_programs import check_aliasing, check_fusion, check_program
from helpers import assert_close, normal, seeds
from operators.record import records
from operators.test_records import assert_graph_is_eager

import zoospore as ms
from zoospore import Tensor, nn, ops
from zoospore._core import threefry
from zoospore._graph.backends.cuda import primitives
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.operators import COPY, PLACE, POINTWISE, THREEFRY
from zoospore._graph.runtime.program import compile_graph
from zoospore._jit.tracing import recorder


@pytest.fixture
def recordings(monkeypatch):
    return simulated_gpu.with_graphs(monkeypatch)


@pytest.fixture(scope="module")
def to_compile(tmp_path_factory):
    """A Triton that interprets cannot compile, so another process does."""
    launched, path = set(), tmp_path_factory.mktemp("triton") / "kernels.json"
    yield launched
    path.write_text(json.dumps(sorted(launched)))
    subprocess.run([sys.executable, simulated_gpu.__file__, path], check=True)


@pytest.fixture
def kernels(monkeypatch, to_compile):
    launched = simulated_gpu.with_triton(monkeypatch)
    with np.errstate(all="ignore"):
        yield launched
    to_compile.update(launched)


def trained(compile, batches, dropout=0.0, between=lambda net, at: None):
    ms.set_seed(0)
    layers = nn.Dense(5, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(p=dropout), nn.Dense(8, 3)
    net = nn.SequentialCell(*layers).set_train()
    optimizer, labels = nn.Adam(net.trainable_params(), 0.01, eps=1e-3), Tensor([0, 2, 1, 1])
    gradient = ms.value_and_grad(lambda x: ops.cross_entropy(net(x), labels), None, optimizer.parameters)

    @compile
    def step(x):
        loss, gradients = gradient(x)
        optimizer(gradients)
        return loss

    return [(step(x), between(net, at)) for at, x in enumerate(batches)], list(net.get_parameters())


@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_replays_take_new_batches_and_hand_out_results_of_their_own(recordings, dropout):
    batches = [normal(4, 5, seed=at) for at in range(12)]
    assert_close(trained(ms.jit, batches, dropout), trained(lambda f: f, batches, dropout), 1e-4)
    assert recordings and max(each.replays for each in recordings) >= 7


def test_draws_do_not_end_a_recording(recordings):
    def noisy(x):
        return ops.dropout(ops.dropout(x) + ops.randn_like(x)) * ops.randint_like(x, 1, 1000)

    x, compiled = normal(4, 5), ms.jit(noisy, fullgraph=True)
    expected = [noisy(x) for _ in range(4)]
    ms.set_seed(0)
    assert_close([compiled(x) for _ in range(4)], expected)
    assert [each.replays for each in recordings] == [3]


def test_a_parameter_that_moves_is_followed(recordings):
    earlier = []

    def move(net, at):
        if at in (4, 8):
            earlier.append(net[0].weight._data)
            net[0].weight._data = earlier[-1].clone()

    batches = [normal(4, 5)] * 14
    assert_close(trained(ms.jit, batches, between=move), trained(lambda f: f, batches), 1e-4)
    assert recordings[-1].replays >= 4


def test_what_would_hold_too_much_memory_is_not_recorded(recordings, monkeypatch):
    monkeypatch.setattr(simulated_gpu.replay, "free_bytes", lambda device: 0)
    batches = [normal(4, 5)] * 4
    assert_close(trained(ms.jit, batches), trained(lambda f: f, batches), 1e-4)
    assert not recordings


def repeated_calls(compiled, sizes, calls):
    for size in sizes:
        x = normal(size, 4, seed=size)
        assert_close([compiled(x) for _ in range(calls)], [compiled.__wrapped__(x)] * calls)


def chain(x):
    return (x.sin() * 2 + x).tanh()


def test_only_a_few_sizes_are_recorded_and_none_that_is_seen_once(recordings, monkeypatch):
    monkeypatch.setattr(simulated_gpu.replay, "_IDLE_CALLS", 40)
    compiled = ms.jit(lambda x: chain(x), dynamic=1)
    repeated_calls(compiled, range(20, 30), 1)
    assert not recordings
    repeated_calls(compiled, range(2, 14), 3)
    assert [each.replays for each in recordings] == [2] * 8
    repeated_calls(compiled, [13], 45)
    assert len(recordings) == 9


def test_the_recordings_of_all_sizes_share_one_limit_of_memory(recordings, monkeypatch):
    monkeypatch.setattr(simulated_gpu.replay, "free_bytes", lambda device: 50_000)
    repeated_calls(ms.jit(lambda x: chain(x), dynamic=1), [2, 1000, 100, 101, 102, 3], 3)
    assert [len(each.results[0]) for each in recordings] == [2, 100, 101, 3]


def test_a_recurrent_layer_is_one_recording(recordings):
    net = nn.LSTM(3, 4)
    gradient, x = ms.grad(lambda x: net(x)[0].sum()), normal(6, 2, 3)
    compiled = ms.jit(gradient, fullgraph=True)
    assert_close([compiled(x) for _ in range(4)], [gradient(x)] * 4)
    assert [each.replays for each in recordings] == [3]


def test_every_element_wise_primitive_has_a_triton_expression():
    names = {str(op) for op in (*POINTWISE.values(), COPY, PLACE, THREEFRY)}
    assert names <= primitives._FORMS.keys()


@seeds(4, 60)
def test_replays_inside_control_flow(recordings, seed, tmp_path):
    check_program(seed, tmp_path)


@pytest.mark.triton
@pytest.mark.parametrize("seed", range(120))
def test_fusions(kernels, seed):
    check_fusion(seed)
    check_aliasing(seed)


@pytest.mark.triton
@pytest.mark.parametrize("record", records(), ids=lambda record: record.label)
def test_operators(kernels, record):
    assert_graph_is_eager(record, lambda: record.tensors(ms), with_gradient=bool(record.float_positions))


@pytest.mark.triton
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int32, torch.uint8])
@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 5000), 1), ((700, 40), 0), ((140_001,), 0), ((9, 3, 40, 41), (0, 2, 3))]
)
def test_long_reductions(kernels, shape, axes, dtype):
    def reduce(x):
        return x.amax(axes), (x - x.amin(axes, True)).astype(ms.float32).mean(axes), (x > 8).any(axes)

    x = Tensor((normal(*shape)._data.abs() * 3).to(dtype).numpy())
    assert_close(ms.jit(reduce, fullgraph=True)(x), reduce(x), 1e-4)
    assert kernels


@pytest.mark.triton
def test_symbolic_sizes_are_arguments_of_a_few_kernels(kernels):
    def mixed(x, y):
        return ops.softmax(x * y[:, :1], -1), (x.swapaxes(0, 2) + 1).amax(1), x[:, 1:] / x.shape[1] + y[0, 1:]

    def check(sizes):
        for n in sizes:
            x, y = normal(n // 2 + 2, n + 1, n), normal(n // 2 + 2, n + 1, n, seed=1)
            assert_close(compiled(x, y), mixed(x, y), 1e-4)

    compiled = ms.jit(mixed, dynamic=1, fullgraph=True)
    check([5, 16, 20])
    first = set(kernels)
    check([3, 4, 9, 15, 17, 19])
    assert first and kernels == first


@pytest.mark.triton
@pytest.mark.parametrize("axis", [0, 1])
def test_symbolic_rows_are_held_or_swept(kernels, axis):
    compiled = ms.jit(lambda x: ops.softmax(x, axis), dynamic=1, fullgraph=True)
    for length in (7, 64, 65, 300, 4096, 4097, 9000, 2):
        x = normal(*(3, length)[:: 2 * axis - 1])
        assert_close(compiled(x), ops.softmax(x, axis))
    assert {"for start" in source for source, *_ in kernels} == {False, True}


@pytest.mark.triton
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5, 70), (70_001,)])
def test_random_bits(kernels, shape):
    key = torch.tensor(-0x123456789ABCDEF)
    graph = recorder.trace(lambda key: [threefry.RANDOM_BITS(key, shape)], [TensorType.of(key)])
    for bits in (threefry.RANDOM_BITS(key, shape), *compile_graph(graph)([key])):
        assert torch.equal(bits, threefry.portable_bits(key, shape))
    assert sum("threefry(" in source.partition("def kernel")[2] for source, *_ in kernels) == 2 * all(shape)


@pytest.mark.triton
def test_training_with_kernels_and_replays(kernels, recordings, monkeypatch):
    monkeypatch.delenv("ZOOSPORE_FUSE")
    batches = [normal(4, 5, seed=at) for at in range(8)]
    assert_close(trained(ms.jit, batches), trained(lambda f: f, batches), 1e-4)
    assert kernels and recordings
