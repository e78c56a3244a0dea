"""Seeded property tests: compiled equals eager, for random control flow, fusions, views and writes."""

import random

import numpy as np
import pytest
from compiler import programs
from helpers import assert_close, seeds

import zoospore as ms
from zoospore import Tensor, ops


def check_program(seed, tmp_path):
    program = programs.load(programs.source_of(seed), tmp_path / f"program{seed}.py")
    both = ms.value_and_grad(program, (0, 1))
    compiled, rng = ms.jit(both, fullgraph=True), np.random.default_rng(seed)
    # In float64, no rounding moves a value across a branch's threshold.
    calls = [
        (Tensor(rng.normal(size=3)), Tensor(rng.normal(size=3)), Tensor(iterations))
        for iterations in (0, 1, 3, 2)
    ]
    expected, before = [both(*arguments) for arguments in calls], ms.compile_count()
    assert_close([compiled(*arguments) for arguments in calls], expected, 1e-9)
    assert ms.compile_count() == before + 1


@seeds(15, 30, costly=[1])
def test_control_flow(seed, tmp_path):
    check_program(seed, tmp_path)


def check_transforms(seed, tmp_path):
    program = programs.load(programs.source_of(seed), tmp_path / f"program{seed}.py")
    rng = np.random.default_rng(seed)
    batch = Tensor(rng.normal(size=(4, 3))), Tensor(rng.normal(size=(4, 3))), Tensor([0, 1, 3, 2])
    samples = list(zip(*batch, strict=True))
    first = ms.grad(program)
    expected = ops.stack([first(*sample) for sample in samples])
    assert_close(ms.vmap(first)(*batch), expected, 1e-9)
    assert_close(ms.grad(ms.vmap(program))(*batch), expected, 1e-9)
    second = ms.grad(lambda *sample: first(*sample) ** 2)
    assert_close(ms.jit(second, fullgraph=True)(*samples[2]), second(*samples[2]), 1e-9)


@pytest.mark.parametrize("seed", [101, *(pytest.param(n, marks=pytest.mark.slow) for n in (102, 104))])
def test_transforms_of_control_flow(seed, tmp_path):
    check_transforms(seed, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1000, 3000))
def test_much_control_flow(seed, tmp_path):
    (check_program if seed % 100 else check_transforms)(seed, tmp_path)


UNARY = [ops.tanh, ops.sigmoid, ops.relu, ops.abs, ops.neg, ops.sin, ops.erf, ops.gelu, ops.silu, ops.square]
BINARY = [ops.add, ops.sub, ops.mul, ops.maximum, ops.minimum, lambda x, y: ops.where(x > y, x, y * 2)]
ALONG_AXIS = [
    ops.softmax,
    ops.log_softmax,
    lambda x, axis: x - x.mean(axis, True),
    lambda x, axis: x.amax(axis, True),
    lambda x, axis: x.amin(axis, True),
    lambda x, axis: x.sum(axis, keepdims=True) / x.shape[axis],
    lambda x, axis: x.var(axis, 0, True),
    lambda x, axis: x.mean(tuple({0, axis}), True),
    lambda x, axis: (x > 0.123).any(axis, True).astype(x.dtype),
    lambda x, axis: (x > 0.123).sum(axis, keepdims=True).astype(x.dtype) / x.shape[axis],
    lambda x, axis: x.swapaxes(0, axis).clone().swapaxes(0, axis),
    lambda x, axis: x.narrow(axis, x.shape[axis] - 1, 1),
]


def strided_tensor(choose, shape, dtype, seed):
    """Some axes have size one, and the others lie in memory in any order, with or without gaps."""
    shape = [size if choose.random() < 0.8 else 1 for size in shape]
    order, gaps = choose.sample(range(len(shape)), len(shape)), [choose.choice([1, 1, 1, 2]) for _ in shape]
    array = np.random.default_rng(seed).normal(size=[shape[axis] * gaps[axis] for axis in order])
    return Tensor(array, dtype).transpose(tuple(np.argsort(order)))[
        tuple(slice(None, None, gap) for gap in gaps)
    ]


def check_fusion(seed):
    choose = random.Random(seed)
    shape = [choose.choice([1, 2, 3, 7, 16, 33, 50]) for _ in range(choose.randint(1, 3))]
    shape[choose.randrange(len(shape))] *= choose.choice([1, 1, 65])
    dtype = choose.choice([ms.float32, ms.float32, ms.float64])
    inputs = [strided_tensor(choose, shape, dtype, [seed, at]) for at in range(3)]

    steps = [
        (
            choose.choice(family),
            family,
            -choose.randint(1, 2),
            choose.randrange(3 + at),
            choose.randrange(len(shape)),
        )
        for at, family in enumerate(choose.choices([UNARY, BINARY, ALONG_AXIS], k=choose.randint(2, 12)))
    ]

    def function(*values):
        values = list(values)
        for operator, family, recent, other, axis in steps:
            more = [] if family is UNARY else [values[other]] if family is BINARY else [axis]
            values.append(operator(values[recent], *more))
        # The first input is overwritten too, where the result fits it.
        if values[-1].shape == values[0].shape:
            values[0].copy_(values[-1])
        return values[-1], values[len(values) // 2]

    copies = [tensor.clone() for tensor in inputs]
    assert_close(
        ms.jit(function, fullgraph=True)(*inputs), function(*copies), 1e-4 if dtype is ms.float32 else 1e-9
    )
    assert_close(inputs, copies, 1e-4)


@pytest.mark.parametrize("seed", range(80))
def test_fusion(seed):
    check_fusion(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1000, 2000))
def test_much_fusion_and_aliasing(seed):
    check_fusion(seed)
    check_aliasing(seed)


VIEWS = [
    lambda x: x.T,
    lambda x: x.reshape(-1),
    lambda x: x[None],
    lambda x: x[..., ::2] if x.ndim else x,
    lambda x: x[-1] if x.ndim else x,
    lambda x: x.split(2, -1)[-1] if x.ndim else x,
    lambda x: x.reshape(2, -1) if x.size % 2 == 0 else x.squeeze(),
    lambda x: x.contiguous(),
    lambda x: x.tanh(),
]
WRITES = [
    lambda x, y: x.mul_(y.mean()),
    lambda x, y: x.add_(x.sin()),
    lambda x, y: x.fill_(y.amax() * 0.5),
    lambda x, y: x.tanh_(),
    lambda x, y: x.__setitem__(x > 0.3, y.mean()),
    lambda x, y: x.copy_(x.flip(tuple(range(x.ndim)))),
    lambda x, y: x.__setitem__([0] if x.ndim else ..., 0.7),
]


def check_aliasing(seed):
    choose = random.Random(seed)
    steps = [
        (choose.choice(choose.choice([VIEWS, WRITES])), choose.random(), choose.random()) for _ in range(10)
    ]

    def function(x):
        values = [x, x * 2]
        for step, first, second in steps:
            a, b = (values[int(fraction * len(values))] for fraction in (first, second))
            values.append(step(a)) if step in VIEWS else step(a, b)
        return values

    def results(wrap):
        first, second = (Tensor(np.random.default_rng(seed).normal(size=(3, 4))) for _ in range(2))
        first = first.T if seed % 2 else first
        outputs = wrap(function)(first)
        before = [output.clone() for output in outputs]
        outputs[-1].zero_()
        return (
            before,
            outputs,
            wrap(ms.grad(lambda x: [value.sin() for value in function(x)]))(second),
            second,
        )

    assert_close(results(lambda f: ms.jit(f, fullgraph=True)), results(lambda f: f), 1e-9)


@seeds(25, 40)
def test_views_and_writes(seed):
    check_aliasing(seed)
