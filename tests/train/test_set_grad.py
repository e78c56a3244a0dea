"""After `set_grad`, a call and the gradient by the same inputs are one forward pass, as in MindSpore."""

import gc
import weakref

import numpy as np
import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import nn, ops

X = floats(2, 5)


class Counting(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w, self.calls = ms.Parameter(floats(3, 4), "w"), 0
        self.set_grad()

    def construct(self, x, offset=0):
        self.calls += 1
        return x * self.w * self.calls + offset


@pytest.fixture(autouse=True)
def no_kernels(monkeypatch):
    monkeypatch.setenv("ZOOSPORE_FUSE", "0")


def test_the_python_of_the_pass_runs_once(mode):
    net = Counting()

    def step(x, offset):
        return net(x, offset), ms.value_and_grad(net, 0, net.w)(x, offset)

    y = X * net.w + 1
    assert_close(mode(step)(X, ms.Tensor([1, 1])), (y, (y, (net.w, X))))
    assert net.calls == 1


class Drawing(Counting):
    def construct(self, x):
        noise = ms.Tensor(np.random.rand(2), ms.float32) * ops.UniformReal(seed=self.calls + 1)((2,))
        self.calls += 1
        return x * noise * self.w


def test_the_gradient_has_the_draws_of_the_loss():
    net = Drawing()
    for _ in range(2):
        assert_close(net(X) / net.w, ms.grad(net, None, net.w)(X))


def test_a_pass_serves_once(mode):
    net = Counting()
    gradient = ms.grad(net)
    assert_close(mode(lambda x: (net(x), gradient(x), gradient(x))[1:])(X), (net.w, net.w * 2))


@pytest.mark.parametrize(
    "change",
    [
        lambda net, x: x.mul_(2),
        lambda net, x: net.w.set_data(X),
        lambda net, x: nn.SGD([net.w])((X,)),
        lambda net, x: ms.jit(lambda: ops.assign(net.w, X))(),
    ],
)
def test_a_pass_is_not_used_for_other_weights_or_values(change):
    net, x = Counting(), X.copy()
    net(x)
    change(net, x)
    assert_close(ms.grad(net, 0, net.w)(x), (net.w * 2, x * 2))


def test_a_weight_outside_the_cell_gets_its_gradient(mode):
    net, outside = nn.Identity().set_grad(), ms.Parameter(floats(1, 1), "outside")
    net.register_forward_hook(lambda cell, inputs, output: output * outside)
    assert_close(mode(lambda x: (net(x), ms.grad(net, None, outside)(x)))(X), (X, X))


def test_hooks_run_once_and_auxiliary_outputs_give_no_gradient(mode):
    net, seen = Counting(), []
    net.register_forward_hook(lambda cell, inputs, output: (output, (output * 0).sqrt()))
    net.w.register_hook(lambda gradient: seen.append(gradient))

    def step(x):
        net(x)[0].mul_(7)
        return ms.value_and_grad(net, None, net.w, has_aux=True)(x)

    assert_close((mode(step)(X), seen), (((X * net.w, X * 0), X), [X]))


class Step(nn.TrainOneStepCell):
    def construct(self, x):
        loss = self.network(x).sum()
        self.optimizer(self.grad(self.network, self.weights)(x, 1.0))
        return loss


@pytest.mark.parametrize("recorded", [False, True])
def test_a_step_trains_whether_or_not_it_is_recorded_itself(recorded):
    net = Counting()
    step = Step(net, nn.Adam([net.w], 0.5)).set_grad(recorded)
    assert_close(step(X), 26)
    assert_close((net.w, net.calls), (floats(2.5, 3.5), 1), 1e-4)


def test_a_pass_is_let_go_with_its_input():
    net, made, x = Counting(), [], X.copy()
    net.register_forward_hook(lambda cell, inputs, y: (made.append(weakref.ref(z := y.exp())), z)[1])
    net(x)
    assert made[0]() is not None
    del x
    gc.collect(0)
    assert made[0]() is None
