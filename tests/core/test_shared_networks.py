"""Threads that share a network. Each test stops one thread in the middle of a call while another works."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops
from zoospore._core import overlay
from zoospore._core.holder import PAYLOAD_SLOT, Holder

X = Tensor([3.0, 5.0])


def elsewhere(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result(20)


class Scale(nn.Cell):
    """Calls `meanwhile` on another thread, once, between two uses of its weight."""

    def __init__(self, meanwhile=None):
        super().__init__()
        self.w, self.shift = Parameter(Tensor([1.0001, 2.0]), "w"), Tensor([0.1, 0.2])
        self.meanwhile, self.seen = meanwhile, None

    def construct(self, x):
        y = self.w * x
        if self.meanwhile is not None:
            meanwhile, self.meanwhile = self.meanwhile, None
            self.seen = elsewhere(meanwhile, self)
        return (y + self.w * x + self.shift).sum()


def gradient(net, x=X):
    return ms.grad(net, None, net.w)(x).tolist()


@pytest.fixture(autouse=True)
def _nothing_stays_open():
    yield
    assert not overlay.opened and vars(Holder)["_data"] is PAYLOAD_SLOT


@pytest.mark.parametrize("kind", [Parameter, Tensor])
def test_gradients_that_overlap_without_nesting(kind):
    w, entered, left = kind(Tensor([2.0, 2.0])), threading.Event(), threading.Event()

    def late(x):
        entered.set()
        assert left.wait(20)
        return w * x

    with ThreadPoolExecutor(1) as pool:
        started = []

        def early(x):
            started.append(pool.submit(ms.grad(late, None, w), X * 2))
            assert entered.wait(20)
            return w * x

        assert ms.grad(early, None, w)(X).tolist() == [3, 5]
        left.set()
        assert started[0].result().tolist() == [6, 10]
    assert type(w) is kind and not w._data.requires_grad


def test_inference_is_not_recorded_by_another_threads_gradient():
    net = Scale(lambda net: net(X))
    assert gradient(net) == [6, 10]
    assert not net.seen._data.requires_grad


def test_another_thread_saves_and_copies_the_whole_weights(tmp_path):
    def save(net):
        ms.save_checkpoint(net, str(tmp_path / "net.ckpt"))
        return copy.deepcopy(net.shift), pickle.loads(pickle.dumps(net.shift)), net.w.clone()

    net = Scale(save).to_float(ms.float16)
    assert net(X).dtype == ms.float16
    assert ms.load_checkpoint(str(tmp_path / "net.ckpt"))["w"].tolist() == net.w.tolist()
    assert [(type(t), t.dtype) for t in net.seen] == [(Tensor, ms.float32)] * 2 + [(Parameter, ms.float32)]


def test_two_threads_cast_one_network():
    net = Scale(lambda net: gradient(net, X * 2)).to_float(ms.float16)
    assert (gradient(net), net.seen) == ([6, 10], [12, 20])
    assert net.w.tolist() == np.float32([1.0001, 2]).tolist() and net.shift.dtype == ms.float32


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize(
    "write",
    [
        lambda net: net.w.set_data(Tensor([7.0001, 8.0])),
        lambda net: ops.assign(net.w, Tensor([7.0001, 8.0])),
        lambda net: nn.SGD([net.w], 1.0)((Tensor([-6.0, -6.0]),)),
    ],
)
def test_another_threads_write_lasts(write, half):
    net = Scale(write)
    assert gradient(net.to_float(ms.float16) if half else net) == [6, 10]
    np.testing.assert_allclose(net.w.asnumpy(), [7.0001, 8], rtol=1e-6)


def test_another_thread_compiles_a_step_meanwhile():
    def step(net):
        slope = ms.grad(lambda: net.w * net.w * net.shift, None, net.w)()
        ops.assign_sub(net.w, slope)
        return slope

    net = Scale(ms.jit(step, fullgraph=True)).to_float(ms.float16)
    assert gradient(net) == [6, 10]
    assert net.seen.dtype == ms.float32
    np.testing.assert_allclose(net.w.asnumpy(), [0.80008, 1.2], rtol=1e-6)


@pytest.mark.parametrize("half", [False, True])
def test_threads_mix_eager_and_compiled_gradients(half):
    net = Scale().to_float(ms.float16) if half else Scale()
    eager = ms.grad(net, None, net.w)
    ways = [eager, ms.jit(eager, fullgraph=True), ms.grad(ms.jit(lambda x: net(x)), None, net.w)]

    def work(start):
        return [ways[step % 3](X * step).tolist() for step in range(start, start + 12)]

    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(work, range(3)))
    assert found == [[[6 * step, 10 * step] for step in range(start, start + 12)] for start in range(3)]
    assert net.w.dtype == ms.float32


def test_an_assignment_in_the_function_does_not_undo_a_later_one():
    w = Parameter(Tensor([1.0]))

    def function():
        w.set_data(Tensor([2.0]))
        elsewhere(w.set_data, Tensor([3.0]))
        return w * 1

    ms.grad(function, None, w)()
    assert w.tolist() == [3]


def _written_elsewhere(net, x):
    out = ops.zeros(2)
    elsewhere(lambda: out.copy_(net.w * x))
    return out


@pytest.mark.parametrize(
    "loss",
    [
        lambda net, x: elsewhere(net, x),
        lambda net, x: net(x) + elsewhere(lambda: net.w * 2).sum(),
        lambda net, x: elsewhere(ms.jit(lambda x: net.w * x), x) * 2,
        _written_elsewhere,
    ],
)
def test_work_on_the_weights_in_another_thread_is_refused(loss):
    net = Scale()
    with pytest.raises(RuntimeError, match="another thread computed from the weights"):
        ms.grad(lambda x: loss(net, x), None, net.w)(X)


def test_another_threads_result_may_serve_as_a_constant():
    net = Scale()

    def loss(x):
        unrelated = elsewhere(lambda: x * 2)
        return net.w * ops.stop_gradient(elsewhere(lambda: net.w * 0 + x)) + net.w * unrelated

    assert ms.grad(loss, None, net.w)(X).tolist() == [9, 15]


def test_a_repeated_pass_takes_no_draws_from_another_thread():
    class Noisy(nn.Cell):
        def construct(self, x):
            noise.append(elsewhere(ops.rand, 2) if noise else None)
            return x * ops.rand(2)

    expected = [ops.rand(2).tolist() for _ in range(3)]
    ms.set_seed(0)
    noise, net, x = [], Noisy(), Tensor([1, 1])
    net.set_grad()
    assert net(x).tolist() == expected[0]
    # A pass is not recorded by integers, so this gradient repeats it.
    assert ms.value_and_grad(net)(x)[0].tolist() == expected[0]
    assert [noise[1].tolist(), ops.rand(2).tolist()] == expected[1:]
