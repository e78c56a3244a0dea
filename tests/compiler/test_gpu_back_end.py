"""The GPU's back end without a GPU: kernels in Triton's interpreter, and recordings on a model of CUDA's."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from compiler import simulated_gpu
from compiler.test_generated_programs import check_aliasing, check_fusion, check_program
from helpers import assert_close, normal, seeds
from operators.meta_device import Operators
from operators.record import records
from operators.test_devices import has_integers
from operators.test_records import assert_graph_is_eager

import zoospore as ms
from zoospore import Tensor, nn, ops
from zoospore._core import threefry
from zoospore._graph.backends.cuda import backend, primitives
from zoospore._graph.ir.graph import TensorType, Value
from zoospore._graph.ir.inference import result_types
from zoospore._graph.ir.operators import COPY, PLACE, POINTWISE, THREEFRY, Abort
from zoospore._graph.runtime.program import compile_graph
from zoospore._jit.tracing import recorder


@pytest.fixture
def recordings(monkeypatch):
    return simulated_gpu.with_graphs(monkeypatch)


@pytest.fixture(scope="module")
def to_compile(tmp_path_factory):
    yield (launched := set())
    used = simulated_gpu.compiled(sorted(launched), tmp_path_factory.mktemp("triton"))
    # Smaller GPUs have no more.
    assert all(each["shared"] <= 99 * 2**10 for each in used)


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
    monkeypatch.setattr(simulated_gpu.capture, "free_bytes", lambda device: 0)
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
    monkeypatch.setattr(simulated_gpu.replay, "_FEW_BYTES", 0)
    compiled = ms.jit(lambda x: chain(x), dynamic=1)
    repeated_calls(compiled, range(20, 30), 1)
    assert not recordings
    repeated_calls(compiled, range(2, 14), 3)
    assert [each.replays for each in recordings] == [2] * 8
    repeated_calls(compiled, [13], 45)
    assert len(recordings) == 9


def test_many_small_sizes_are_recorded(recordings):
    repeated_calls(ms.jit(lambda x: chain(x), dynamic=1), range(2, 22), 3)
    assert [each.replays for each in recordings] == [2] * 20


def test_a_capture_that_cuda_calls_off_leaves_torch_usable(monkeypatch):
    """With torch 2.11, `capture_end` raises before it has told the allocator and the generator."""
    capture, cuda = simulated_gpu.capture, mock.MagicMock()

    class Graph:
        capture_begin = mock.Mock()
        capture_end = mock.Mock(side_effect=RuntimeError("a previous error during capture"))

        def pool(self):
            return 0, 7

    cuda.CUDAGraph, cuda.current_device.return_value = Graph, 0
    with monkeypatch.context() as patch:
        patch.setattr(capture, "torch", SimpleNamespace(cuda=cuda))
        patch.setattr(capture, "_spoiled", [])
        for name in ("_side_stream", "clear_cublas_workspaces", "stop_allocating_to_pool"):
            patch.setattr(capture, name, mock.Mock())
        earlier = Graph()
        assert capture.can_join(earlier)
        with pytest.raises(RuntimeError, match="previous error"):
            capture.record(list, [], "cuda:0", earlier)
        capture.stop_allocating_to_pool.assert_called_once_with(0, (0, 7))
        generator = cuda.default_generators[0]
        generator.graphsafe_set_state.assert_called_once_with(generator.clone_state())
        assert not capture.can_join(earlier)


def test_recordings_are_admitted_by_their_peak_and_share_a_pool(recordings, monkeypatch):
    def long_chain(x):
        for _ in range(10):
            x = chain(x)
        return x

    # A row takes 16 bytes, and three of the forty temporaries are live at once.
    monkeypatch.setattr(simulated_gpu.capture, "free_bytes", lambda device: 2 * 3 * 16 * 101)
    compiled = ms.jit(long_chain, dynamic=1)
    repeated_calls(compiled, [1000, 101, 2, 150], 3)
    repeated_calls(ms.jit(lambda x: chain(x)), [5], 3)
    assert [len(each.results[0]) for each in recordings] == [101, 2, 150, 5]
    assert recordings[0].pool == recordings


@pytest.mark.parametrize(("rows", "is_shared"), [(3, True), (300, False)])
def test_what_a_segment_passes_on_survives_the_next(recordings, rows, is_shared):
    def parted(x):
        y = chain(x)
        return chain(ops.sort(y)[0]) + y

    repeated_calls(ms.jit(parted), [rows], 8)
    assert recordings[-1].replays > 2 and (recordings[0].pool is recordings[-1].pool) == is_shared


def test_a_recording_that_fails_leaves_the_launches(recordings, monkeypatch):
    def fail(*_):
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(simulated_gpu.capture, "record", fail)
    with pytest.warns(UserWarning, match="could not be recorded"):
        repeated_calls(ms.jit(lambda x: chain(x)), [3], 4)


class Words(nn.Cell):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(7, 4), nn.Dense(4, 7)
        self.gain, self.drop = ms.Parameter(ops.ones(4)), nn.Dropout(p=0.25)

    def construct(self, words):
        x = ops.rms_norm(self.drop(self.table(words)), self.gain)[0]
        x = ops.flash_attention_score(x, x, x, 2, input_layout="BSH")
        return self.head(x).reshape(-1, 7)


def word_model(compile):
    """Its step, and all that this changes."""
    ms.set_seed(0)
    net = Words().set_train()
    optimizer = nn.AdamWeightDecay(net.trainable_params(), 0.01, eps=1e-3)
    gradient = ms.value_and_grad(lambda x, y: ops.cross_entropy(net(x), y), None, optimizer.parameters)

    def step(words, labels):
        loss, gradients = gradient(words, labels)
        optimizer(gradients)
        return loss

    return compile(step), [*optimizer.get_parameters(), *optimizer.parameters]


def check_bad_batches_change_nothing():
    def run(compile):
        step, state = word_model(compile)
        words, labels = Tensor([[1, 6, 0], [2, 2, 5]]), Tensor([0, 6, -100, 3, 1, 2])
        losses = [step(words, labels) for _ in range(4)]
        for spoiled, by in ((words, 1), (words, -9), (labels, 1)):
            spoiled.add_(by)
            with pytest.raises(IndexError, match="out of range"):
                step(words, labels)
            spoiled.sub_(by)
        return [*losses, step(words, labels)], state

    assert_close(run(ms.jit), run(lambda f: f), 1e-3)


def test_a_training_step_is_one_recording_and_one_wait(recordings, monkeypatch):
    waits, item = [], torch.Tensor.item
    step, _ = word_model(lambda f: ms.jit(f, fullgraph=True))
    batch = Tensor([[1, 6, 0], [2, 2, 5]]), Tensor([0, 6, -100, 3, 1, 2])
    for _ in range(3):
        step(*batch)
    (recording,) = recordings
    monkeypatch.setattr(recording, "replay", lambda: waits.append("replay"))
    monkeypatch.setattr(torch.Tensor, "item", lambda x: waits.append("wait") or item(x))
    with Operators() as outside:
        step(*batch)
    assert waits == ["replay", "wait"]
    assert {"empty_strided", "copy_", "_local_scalar_dense"} >= set(outside.names) - {"as_strided"}


def test_a_failed_check_holds_the_writes_back(recordings):
    check_bad_batches_change_nothing()
    assert [each.replays for each in recordings] == [7]


def check_training_and_evaluation_take_turns(steps, memory):
    """Gives `memory()` after each compiled step."""

    def run(compile):
        ms.set_seed(0)
        net = nn.SequentialCell(nn.Dense(5, 8), nn.Tanh(), nn.Dense(8, 3))
        optimizer, losses, held = nn.SGD(net.trainable_params(), 0.01), [], []

        def loss(x, labels):
            return ops.cross_entropy(net(x), labels)

        def train(*batch):
            value, gradients = ms.value_and_grad(loss, None, optimizer.parameters)(*batch)
            optimizer(gradients)
            return value

        train, evaluate = compile(train), compile(loss)
        for at in range(steps):
            for function, size in ((train, 4 + at % 2), (evaluate, 6 + at % 3)):
                losses.append(function(normal(size, 5, seed=at), Tensor(np.arange(size) % 3)).item())
            held.append(memory())
        return losses, held

    losses, held = run(lambda function: ms.jit(function, dynamic=1, fullgraph=True))
    assert_close(losses, run(lambda function: function)[0], 1e-3)
    return held


def test_training_and_evaluation_stop_recording(recordings):
    counts = check_training_and_evaluation_take_turns(40, lambda: len(recordings))
    assert counts[-1] == counts[25] >= 5 and recordings[0].pool == recordings


def check_a_cache_keeps_its_rows():
    cache = ms.Parameter(ops.zeros((4, 3)))

    @ms.jit
    def store(at, row):
        cache[at] = row.sin() * 2
        return cache.sum()

    for at in (0, 1, -1):
        store(Tensor([at]), normal(1, 3))
    before = cache.copy()
    with pytest.raises(IndexError, match="out of range"):
        store(Tensor([4]), normal(1, 3, seed=1))
    assert_close(cache, before, 0)
    assert before.any(1).tolist() == [True, True, False, True]


def test_a_bad_position_leaves_a_cache_as_it_was(recordings):
    check_a_cache_keeps_its_rows()


@pytest.mark.parametrize(
    "lookup",
    [
        lambda x, at: x.index_select(1, at),
        lambda x, at: x[:, at],
        lambda x, at: x.gather(0, at.expand(3, 2)),
        lambda x, at: x.scatter(1, at[None], 1.0),
        lambda x, at: x.index_put((at,), x[0], True),
        lambda x, at: torch.embedding(x, at),
        lambda x, at: torch.nn.functional.nll_loss(x[:2], at, x[0]),
    ],
)
def test_no_bad_index_reaches_a_kernel(recordings, lookup):
    x, good = normal(3, 3)._data, torch.tensor([2, 0])
    program = compile_graph(recorder.trace(lambda *xs: [lookup(*xs)], [*map(TensorType.of, (x, good))]))
    with Operators():
        assert torch.equal(program([x, good])[0], lookup(x, good))
        for bad in (3, -4):
            with pytest.raises(Abort, match="an index is out of range"):
                program([x, torch.tensor([0, bad])])


@pytest.mark.slow
@pytest.mark.parametrize("record", [*filter(has_integers, records())], ids=lambda record: record.label)
def test_guarded_indices_change_no_result(recordings, record):
    assert_graph_is_eager(record, lambda: record.tensors(ms), with_gradient=bool(record.float_positions))


def test_indices_are_guarded_at_symbolic_sizes(recordings):
    compiled = ms.jit(lambda x, at: ops.gather(x, at, 0).sin() * 2, dynamic=1)
    for rows in (5, 9, 3):
        x, at = normal(rows, 4), Tensor([rows - 1, 0, 1])
        assert_close(compiled(x, at), compiled.__wrapped__(x, at))
        with pytest.raises(IndexError, match="out of range"):
            compiled(x, at + 1)


def test_types_are_not_found_on_a_gpu_that_might_assert():
    """Without a GPU, any run on one would fail."""
    packed = Value(TensorType((3, 3), torch.float32, (1, 3), "cuda:0"))
    pivots = Value(TensorType((3,), torch.int32, (1,), "cuda:0"))
    found = result_types(torch.ops.aten.lu_unpack.default, (packed, pivots), {})
    assert [(kind.shape, kind.device) for kind in found] == [((3, 3), "cuda:0")] * 3


def test_fusion_needs_pythons_headers(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "cc")
    monkeypatch.setattr(backend.sysconfig, "get_path", lambda *_: str(tmp_path))
    assert not backend.can_build_launcher()
    (tmp_path / "Python.h").touch()
    assert backend.can_build_launcher()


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
    first = {source for source, *_ in kernels}
    check([3, 4, 9, 15, 17, 19])
    assert first and {source for source, *_ in kernels} == first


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


@pytest.mark.triton
def test_kernels_hold_the_writes_of_a_failed_call_back(kernels, recordings, monkeypatch):
    monkeypatch.delenv("ZOOSPORE_FUSE")
    check_bad_batches_change_nothing()
    assert kernels and [each.replays for each in recordings] == [7]
    check_a_cache_keeps_its_rows()
