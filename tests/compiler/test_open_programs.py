"""Layers and transforms on symbolic sizes: one trace gives eager mode's values and gradients at any."""

import numpy as np
import pytest
from helpers import assert_close, normal

import zoospore as ms
import zoospore.numpy as mnp
from zoospore import nn, ops

#: Even and odd sides, which 'same' pads otherwise. The first are equal, and divide by any stride.
IMAGES = [(2, 4, 16, 16), (3, 4, 17, 22), (5, 4, 22, 19)]
MATRICES = [(5, 5), (7, 12), (12, 9)]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def differentiated(function):
    return ms.value_and_grad(lambda x: function(x).sin().mean())


def traces(function, shapes, around=differentiated, is_inside=True):
    """`around` is applied inside the compiled function, or else to it."""
    eager, count = around(function), 0
    compiled = ms.jit(eager if is_inside else lambda x: function(x), dynamic=1, fullgraph=True)
    for shape in shapes:
        ms.set_seed(0)
        expected, before = eager(normal(*shape)), ms.compile_count()
        ms.set_seed(0)
        assert_close((compiled if is_inside else around(compiled))(normal(*shape)), expected, 2e-4)
        count += ms.compile_count() - before
    return count


def doubled(x):
    return 2 * x.shape[2], 2 * x.shape[3]


LAYERS = {
    "same pool": lambda: nn.MaxPool2d(3, 2, "same"),
    "whole pool": lambda: lambda x: ops.avg_pool2d(x, x.shape[2:]) + ops.max_pool2d(x, x.shape[2:]),
    "doubling": lambda: lambda x: ops.interpolate(x, scale_factor=2.0) + ops.interpolate(x, doubled(x)),
}
SLOW_LAYERS = {
    "same convolution": lambda: nn.Conv2d(4, 8, 3, 2),
    "patches": lambda: nn.Conv2d(4, 8, 4, 4),
    "depthwise": lambda: nn.Conv2d(4, 4, 5, 2, group=4),
    "transposed": lambda: nn.Conv2dTranspose(4, 8, 3, 2),
    "same mean": lambda: nn.AvgPool2d(3, 2, "same"),
    "rounded up": lambda: nn.MaxPool2d(3, 2, "pad", 1, ceil_mode=True),
    "bicubic": lambda: lambda x: ops.interpolate(x, doubled(x), mode="bicubic"),
    "ramp": lambda: lambda x: x * ops.linspace(-1, 1, x.shape[3]) + mnp.array(x.shape).sum(),
    "volume": lambda: lambda x: ops.max_pool3d(ops.stack([x, -x], 2).swapaxes(1, 4), 2),
}


@pytest.mark.parametrize("name", [*LAYERS, *map(slow, SLOW_LAYERS)])
def test_images_of_any_size(name):
    assert traces((LAYERS | SLOW_LAYERS)[name](), IMAGES) == 1


def branching(x):
    return x * 2 + x.shape[0] if x.sum() > 0 else x.sin().cumsum(0)


def looping(x):
    while x.abs().sum() < 3 * x.size:
        x = x * 1.5 + ops.softmax(x, 0)
    return x


def writing(x):
    y = x * 1
    y[1:] += x[:-1]
    y[::-1, 1] = x[:, 0]
    y.T[0].mul_(2)
    y.diagonal().fill_(2)
    return y


class WithRule(nn.Cell):
    def construct(self, x):
        return x * x

    def bprop(self, x, out, cotangent):
        return (cotangent * x / x.shape[0],)


def custom():
    def bprop(x, factor, out, cotangent):
        return (cotangent[: x.shape[0]] * factor + cotangent[x.shape[0] :],)

    operator = ops.Custom(
        lambda x, factor: np.concatenate([x * factor, x]),
        lambda shape, _: [2 * shape[0], shape[1]],
        lambda dtype, _: dtype,
        func_type="pyfunc",
        bprop=bprop,
    )
    return lambda x: operator(x, 1 / x.shape[1])


TRANSFORMS = {
    "vmap": lambda: ms.vmap(lambda x: ops.cat([x[1:], x[:1] * 2]) / x.shape[0], 1, 1),
    "custom": custom,
    "bprop": WithRule,
}
SLOW_TRANSFORMS = {
    "vmap of a condition": lambda: ms.vmap(branching),
    "vmap of a loop": lambda: ms.vmap(looping),
    "vmap of draws": lambda: ms.vmap(ops.dropout),
    "jvp": lambda: lambda x: ms.jvp(ops.softmax, x, x * 2)[1],
    "jacrev": lambda: ms.jacrev(lambda x: x.tanh().sum(0)),
    "recompute": lambda: lambda x: ms.recompute(lambda y: ops.dropout(y @ y.T).tanh(), x),
    "hook": lambda: ops.InsertGradientOf(lambda g: g / g.shape[0]),
    "writes": lambda: writing,
    "integers": lambda: lambda x: x * ms.grad(lambda n: (n * n)[1:].sum())(ops.arange(x.shape[1])),
}


@pytest.mark.parametrize("name", [*TRANSFORMS, *map(slow, SLOW_TRANSFORMS)])
def test_transforms(name):
    assert traces((TRANSFORMS | SLOW_TRANSFORMS)[name](), MATRICES) == 1


@pytest.mark.parametrize("function", [*map(slow, [branching, looping, writing])])
def test_an_eager_gradient_of_a_gradient(function):
    def twice(inner):
        return differentiated(lambda x: differentiated(inner)(x)[1])

    assert traces(function, MATRICES, twice, is_inside=False) == 1


def test_an_operator_without_a_rule_is_measured_for_each_size():
    def determinant(x):
        return ops.det(x @ x.T / x.shape[1])

    assert traces(determinant, [(2, 5), (3, 9), (4, 6)], lambda function: function) == 1


def test_sizes_that_such_an_operator_refuses_give_the_error_of_eager_mode():
    def solve(a, b):
        return ops.matrix_solve(a + 9 * ops.eye(*a.shape), b)

    compiled = ms.jit(solve, dynamic=1)
    compiled(normal(3, 3), normal(3, 2))
    with pytest.raises(ValueError, match="For 'matrix_solve'"):
        compiled(normal(4, 4), normal(5, 2))
    assert_close(compiled(normal(4, 4), normal(4, 3)), solve(normal(4, 4), normal(4, 3)))
