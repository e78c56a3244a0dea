"""A value that the path taken does not use gets no gradient, so its infinite slope makes no NaN."""

import numpy as np
import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import Tensor, ops


def early_return(x, n):
    root = x.sqrt()
    if n > 0:
        return (root * x).sum()
    return (x**3).sum()


def nested(x, n):
    root, y = (x * 2).sqrt()[::-1], x**3
    if n >= 0:
        y = y + root if n > 0 else y * 2
    return y.sum()


def two_conditions(x, n):
    root, square = (x.sqrt(), x * x) if n >= 0 else (x, x)
    return (root * square if n > 0 else square * x).sum()


def no_iteration(x, n):
    root, y = x.sqrt(), x**3
    for _ in range(n):
        y = y + root
    return y.sum()


def last_iteration(x, n):
    y, ahead = x**3, x + 1
    for _ in range(n + 1):
        y, ahead = y + ahead * ahead, x.sqrt()
    return y.sum()


def overwritten(x, n):
    y = x.sqrt()
    for _ in range(1 - n):
        y = x**3
    return y.sum()


def chosen(x, n):
    return [x**3, x.log()][n].sum() + max(x.sqrt().sum() - 2.5, x.sum() * 0.1)


def hooked(x, n):
    y = ops.InsertGradientOf(lambda g: g + 1)(x * x)
    return (y if n > 0 else x**3).sum()


PROGRAMS = [early_return, nested, two_conditions, no_iteration, last_iteration, overwritten, chosen, hooked]
CALLS = [(floats(0, 2), Tensor(0)), (floats(1, 4), Tensor(1))]


def assert_finite_and_eager(compiled, eager):
    for call in CALLS:
        expected = eager(*call)
        assert np.isfinite(expected.asnumpy()).all()
        assert_close(compiled(*call), expected)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_gradient_inside_or_around_a_graph(program):
    assert_finite_and_eager(ms.jit(ms.grad(program), fullgraph=True), ms.grad(program))
    inner = ms.jit(program, fullgraph=True)
    assert_finite_and_eager(ms.grad(lambda x, n: inner(x, n)), ms.grad(program))


def test_what_comes_before_a_compiled_piece():
    def piece(root, x, n):
        return root if n > 0 else x * x, x.log()

    def whole(piece):
        return ms.grad(lambda x, n: piece(x.sqrt(), x, n)[0])

    assert_finite_and_eager(whole(ms.jit(piece, fullgraph=True)), whole(piece))


def quick_and_slow(*quick):
    return [p if p in quick else pytest.param(p, marks=pytest.mark.slow) for p in PROGRAMS]


@pytest.mark.parametrize("program", quick_and_slow(no_iteration)[:-1])
def test_second_derivatives(program):
    second = ms.grad(ms.grad(program))
    assert_finite_and_eager(ms.jit(second, fullgraph=True), second)
    first = ms.jit(ms.grad(program), fullgraph=True)
    assert_finite_and_eager(ms.grad(lambda x, n: first(x, n)), second)

    def forward(x, n):
        return ms.jvp(lambda x: program(x, n), x, x + 1)[1]

    assert_finite_and_eager(ms.jit(forward, fullgraph=True), forward)


@pytest.mark.parametrize("program", quick_and_slow(nested))
def test_samples_that_take_different_paths(program):
    batch = [ops.stack(column) for column in zip(*CALLS, strict=True)]
    expected = ops.stack([ms.grad(program)(*call) for call in CALLS])
    assert_close(ms.vmap(ms.grad(program))(*batch), expected)
    assert_close(ms.grad(ms.vmap(program))(*batch), expected)


def test_a_weight_that_the_samples_share():
    def scaled_log(w, x):
        y = x.log() * w
        return y if x > 0 else x * w

    assert_close(ms.grad(ms.vmap(scaled_log, (None, 0)))(Tensor(2.0), floats(-3, np.e)), -2)
