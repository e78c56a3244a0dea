"""Whole programs on a CUDA device, against the same on the CPU."""

import warnings

import numpy as np
import pytest
import torch
from compiler import test_gpu_attention as attention
from compiler import test_gpu_launches as launches
from compiler.test_generated_programs import check_aliasing, check_fusion, check_program
from compiler.test_gpu_back_end import (
    check_a_cache_keeps_its_rows,
    check_bad_batches_change_nothing,
    check_training_and_evaluation_take_turns,
    trained,
    word_model,
)
from helpers import assert_close, normal, on_device

import zoospore as ms
from zoospore import Tensor, nn, ops
from zoospore._graph.backends.cuda import capture

pytestmark = pytest.mark.gpu


class Sequence(nn.Cell):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 8, batch_first=True, bidirectional=True)
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
        self.head = nn.Dense(16, 3)

    def construct(self, x):
        return self.head(self.encoder(self.lstm(x[:, 0])[0]).mean(1))


def images():
    layers = [nn.Conv2d(2, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()]
    return nn.SequentialCell(*layers, nn.Dense(128, 3))


def losses(make, optimizer):
    ms.set_seed(0)
    net = make().set_train()
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer(net.trainable_params()))
    return [step(normal(4, 2, 8, 8), Tensor([0, 2, 1, 1])).item() for _ in range(6)]


@pytest.mark.parametrize("make", [images, Sequence])
@pytest.mark.parametrize("optimizer", [nn.Adam, nn.AdamWeightDecay, nn.SGD])
def test_training(context_mode, make, optimizer):
    with on_device("GPU"):
        on_gpu = losses(make, optimizer)
    assert_close(on_gpu, losses(make, optimizer), 1e-3)


def test_control_flow_and_random_draws(mode):
    def grow(x):
        while x.abs().sum() < 100:
            x = x * 2 + ops.rand(3) if x[0] > 0 else x * -3
        return x

    with on_device("GPU"):
        ms.set_seed(1)
        expected = ms.value_and_grad(grow)(normal(3))
        ms.set_seed(1)
        assert_close(mode(ms.value_and_grad(grow))(normal(3)), expected)
        assert expected[0].device == "GPU"


@pytest.mark.parametrize("level", ["O0", "O2"])
def test_a_model_trains_and_its_checkpoint_moves_to_the_cpu(context_mode, level):
    x, labels = normal(8, 2, 8, 8).asnumpy(), np.arange(8, dtype=np.int32) % 3
    with on_device("GPU"):
        net = images()
        model = ms.Model(net, nn.CrossEntropyLoss(), nn.Adam(net.trainable_params()), amp_level=level)
        model.train(2, ms.dataset.NumpySlicesDataset((x, labels)).batch(4))
        ms.save_checkpoint(net, "net.ckpt")
        on_gpu = model.predict(Tensor(x)).asnumpy()
    net = images()
    ms.load_checkpoint("net.ckpt", net)
    assert_close(net(Tensor(x)).asnumpy(), on_gpu, 2e-2)


@pytest.mark.parametrize("seed", range(40))
def test_generated_programs(seed, tmp_path):
    with on_device("GPU"):
        check_fusion(seed)
        check_aliasing(seed)
        if seed < 8:
            check_program(seed, tmp_path)


@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_a_training_step_is_replayed(monkeypatch, dropout):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    with on_device("GPU"):
        batches = [normal(4, 5, seed=at) for at in range(12)]
        assert_close(trained(ms.jit, batches, dropout), trained(lambda f: f, batches, dropout), 1e-4)
    assert len(replays) >= 7


@pytest.mark.parametrize("dtype", [ms.float32, ms.float16, ms.bfloat16])
@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 50_000), 1), ((7000, 40), 0), ((3_000_001,), 0), ((64, 1000), 1)]
)
def test_long_rows_are_fused(shape, axis, dtype):
    def normalise(x):
        return ops.log_softmax(x, axis), x.amax(axis), ops.gelu(x).mean(axis)

    with on_device("GPU"):
        x = normal(*shape).astype(dtype)
        assert_close(
            ms.jit(normalise, fullgraph=True)(x), normalise(x), 1e-4 if dtype is ms.float32 else 2e-2
        )
        assert "Library calls: 0" in ms.explain(normalise, x)


def test_bad_indices_change_nothing_and_leave_the_gpu_usable():
    with on_device("GPU"):
        check_bad_batches_change_nothing()
        check_a_cache_keeps_its_rows()


def test_a_training_step_is_one_graph_and_one_wait(monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    with on_device("GPU"):
        step, _ = word_model(lambda f: ms.jit(f, fullgraph=True))
        batch = Tensor([[1, 6, 0], [2, 2, 5]]), Tensor([0, 6, -100, 3, 1, 2])
        for _ in range(4):
            step(*batch)
        monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                step(*batch)
            finally:
                torch.cuda.set_sync_debug_mode("default")
    assert (len(replays), sum("called a synchronizing" in str(each.message) for each in said)) == (1, 1)


def test_training_and_evaluation_on_changing_sizes_keep_their_memory():
    with on_device("GPU"):
        held = check_training_and_evaluation_take_turns(1000, torch.cuda.memory_reserved)
    assert max(held[500:]) <= max(held[:500])


def test_a_recording_outlives_another_with_products():
    with on_device("GPU"):
        x = normal(2048, 512).astype(ms.bfloat16)
        kept, dropped = (ms.jit(lambda x, by=by: ((x.T @ x).tanh() @ x.T * by).sum(1)) for by in (1, 2))
        expected = kept(x)
        for _ in range(4):
            kept(x), dropped(x)
        del dropped
        ms.ms_memory_recycle()
        filler = ops.ones(2**24)
        assert_close(kept(x), expected, 1e-2)
        assert filler.min() == filler.max() == 1


def test_running_out_of_memory_leaves_the_gpu_usable(mode):
    with on_device("GPU"):
        column = ops.ones((2**20, 1))
        with pytest.raises(Exception, match=r"out of memory.*GiB"):
            mode(lambda x: x @ x.T)(column)
        assert column.sum() == 2**20


def test_batches_arrive_whole():
    rows = np.arange(2**22, dtype=np.float32).reshape(64, -1)
    with on_device("GPU"):
        dataset = ms.dataset.NumpySlicesDataset(rows, ["x"], shuffle=False).batch(4)
        found = [x + 0 for (x,) in dataset.create_tuple_iterator(num_epochs=1)]
        assert found[0].device == "GPU"
    assert_close(np.concatenate([x.asnumpy() for x in found]), rows, 0)


@pytest.mark.parametrize("seed", range(24))
def test_attention_with_masks_and_dropout(seed):
    with on_device("GPU"):
        attention.check_random_case(seed)


@pytest.mark.parametrize("empty_is_zero", [False, True])
def test_attention_over_a_long_cache(empty_is_zero):
    with on_device("GPU"):
        attention.check_long_cache(4096, empty_is_zero)


@pytest.mark.parametrize("dynamic", [0, 1])
@pytest.mark.parametrize(
    ("queries", "keys", "after"), [(256, 256, 0), (9, 9, 0), (70, 130, attention.UNLIMITED)]
)
def test_the_librarys_attention_and_its_gradient(queries, keys, after, dynamic):
    """If the library refuses the operands, its warning fails the test."""
    with on_device("GPU"):
        assert "library_attention_backward(" in attention.check_causal(queries, keys, after, dynamic=dynamic)


@pytest.mark.parametrize(
    "check", [launches.check_shared_updates, launches.check_generation, launches.check_convolutions]
)
def test_shared_launches_and_layouts(check):
    with on_device("GPU"):
        check()


def test_a_capture_that_fails_leaves_the_gpu_usable(monkeypatch):
    record = capture.record

    def waiting(function, inputs, *others):
        return record(lambda *given: given[0].sum().item(), inputs, *others)

    with on_device("GPU"):
        x, kept, spoiled = normal(4, 4), *(ms.jit(lambda x, n=n: (x @ x).tanh() @ x * n) for n in (1, 2))
        *_, expected = (kept(x) for _ in range(4))
        with monkeypatch.context() as patch, pytest.warns(UserWarning, match="could not be recorded"):
            patch.setattr(capture, "record", waiting)
            assert_close([spoiled(x) for _ in range(4)], [expected * 2] * 4)
        later = ms.jit(lambda x: (x @ x).tanh() @ x * 3)
        assert_close([(kept(x), later(x) / 3) for _ in range(4)], [(expected, expected)] * 4)
        assert torch.rand(3, device="cuda").lt(1).all()
