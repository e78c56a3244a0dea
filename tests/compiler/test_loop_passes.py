"""What is moved out of loops, and the gradients of slices that are joined."""

import random

import pytest
from helpers import assert_close, normal, seeds

import zoospore as ms
from zoospore import Tensor, nn, ops


def products_in_loops(function, *arguments):
    lines = ms.explain(function, *arguments).splitlines()
    return sum("= contract(" in line and line.startswith(" " * 8) for line in lines)


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU, nn.RNN])
@pytest.mark.parametrize("width", [5, 64])
def test_a_recurrent_gradient_has_one_product_a_step_each_way(layer, width):
    net = layer(3, width)
    gradient, x = ms.grad(lambda x: net(x)[0].sin().sum(), 0, net.trainable_params()), normal(7, 4, 3)
    assert_close(ms.jit(gradient, fullgraph=True)(x), gradient(x), 1e-4)
    assert products_in_loops(gradient, x) == 2


def recur(xs, weight, other):
    def step(h, x):
        return (h @ (weight * 0.5).T + (other @ x.T).T).tanh() @ weight, h

    return ops.Scan()(step, xs[0], xs, unroll=False)[0].sum()


def test_second_derivatives_pass_through_the_kept_products():
    first, arguments = ms.grad(recur, (1, 2)), (normal(5, 3, 16), normal(16, 16) / 4, normal(16, 16, seed=1))
    second = ms.grad(lambda *xs: sum(g.sin().sum() for g in first(*xs)), (0, 1, 2))
    assert_close(ms.jit(second, fullgraph=True)(*arguments), second(*arguments), 2e-3)


@pytest.mark.parametrize("iterations", [0, 3])
def test_a_while_loop_with_a_weight(iterations):
    def power(x, weight, iterations):
        while iterations > 0:
            x, iterations = (x @ weight.exp().T).tanh(), iterations - 1
        return x

    both, arguments = (
        ms.value_and_grad(power, (0, 1)),
        (normal(3, 64), normal(64, 64) - 4, Tensor(iterations)),
    )
    assert_close(ms.jit(both, fullgraph=True)(*arguments), both(*arguments), 1e-4)
    inside = [line for line in ms.explain(power, *arguments).splitlines() if line.startswith(" " * 12)]
    assert inside and not any("exp(" in line for line in inside)


@seeds(12, 200)
def test_gradients_of_slices(seed):
    rng = random.Random(seed)
    parts = [
        slice(rng.randint(-7, 7), rng.choice([None, *range(-7, 9)]), rng.choice([1, 1, 2])) for _ in range(9)
    ]
    picks = [
        (slice(None),) * rng.randrange(2) + (rng.choice([part, rng.randrange(-6, 6)]),) for part in parts
    ]

    def total(x):
        return sum((x[pick] * (at + 1)).sin().sum() for at, pick in enumerate(picks)) + (x * x).sum()

    assert_close(ms.jit(ms.grad(total), fullgraph=True)(normal(6, 7)), ms.grad(total)(normal(6, 7)), 1e-4)


def test_the_gradient_of_a_loop_over_steps_pads_no_step():
    def total(x):
        return sum(x[:, at].sin().sum() for at in range(x.shape[1]))

    assert ms.explain(ms.grad(total), normal(8, 40, 64)).count("= assemble(") == 1
