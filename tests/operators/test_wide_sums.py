"""However many 16-bit terms meet in a result or a gradient, their sum is rounded once."""

import numpy as np
import pytest
from helpers import assert_close, floats
from operators.record import flat

import zoospore as ms
from zoospore import Tensor, mint, nn, ops

F = mint.nn.functional
ROWS = 6000
IDS = Tensor(np.arange(ROWS) % 2)


def with_one_peak(x):
    return x + Tensor(np.eye(1, x.size, x.size // 2 + x.shape[-1] // 2).reshape(x.shape) * 4, x.dtype)


#: A function, and the shapes of its operands.
CASES = {
    "layer_norm": (lambda x, *weights: F.layer_norm(x, (4,), *weights), (ROWS, 4), (4,), (4,)),
    "group_norm": (lambda x, *weights: F.group_norm(x, 1, *weights), (ROWS, 4), (4,), (4,)),
    "dense": (ops.dense, (ROWS, 2), (3, 2), (3,)),
    "conv2d": (lambda *xs: ops.conv2d(*xs, dilation=2), (ROWS, 1, 3, 3), (2, 1, 2, 2), (2,)),
    "conv_transpose2d": (F.conv_transpose2d, (1, 1, 32, 32), (1, 1, 32, 32)),
    "embedding": (lambda table: F.embedding(IDS, table, 1), (2, 3)),
    "embedding by frequency": (lambda table: F.embedding(IDS, table, scale_grad_by_freq=True), (2, 3)),
    "gather": (lambda x: ops.gather(x, IDS, 0), (2,)),
    "gather in batches": (lambda x: ops.gather(x, IDS.reshape(2, -1), 1, 1), (2, 2)),
    "gather_elements": (lambda x: ops.gather_elements(x, 0, IDS), (2,)),
    "subscript": (lambda x: x[:, IDS, IDS], (3, 2, 2)),
    "repeat": (lambda x: ops.repeat_interleave(x, [ROWS, 1]), (2,)),
    "index_add": (lambda x, terms: mint.index_add(x, 0, IDS, terms), (2,), (ROWS,)),
    "index_put": (lambda x, terms: x.index_put([IDS], terms, True), (2,), (ROWS,)),
    "scatter_add": (lambda x, terms: mint.scatter_add(x, 0, IDS, terms), (2,), (ROWS,)),
    "log_softmax": (lambda x: ops.log_softmax(x / 8), (100_000,)),
    "std": (lambda x: (x * 1024).std(), (4 * ROWS,)),
    "avg_pool1d": (lambda x: ops.avg_pool1d(x, ROWS // 2), (1, 1, ROWS)),
    "max_pool2d": (lambda x: ops.max_pool2d(with_one_peak(x), 25, 1), (1, 1, 48, 48)),
    "adaptive_avg_pool3d": (lambda x: ops.adaptive_avg_pool3d(x * 64, 2), (1, 1, 24, 24, 24)),
    "adaptive_max_pool2d": (lambda x: ops.adaptive_max_pool2d(x, 80), (1, 1, 2, 2)),
    "interpolate": (lambda x: ops.interpolate(x, (100, 100), mode="area"), (1, 1, 2, 2)),
    "replicate": (lambda x: ops.pad(x, (ROWS, 0), "replicate"), (1, 1, 2)),
    "wrap": (lambda x: ms.numpy.pad(x, ROWS, "wrap"), (2,)),
    "unfold": (lambda x: ops.unfold(x, 24), (1, 1, 48, 48)),
    "attention": (lambda q, k, v: ops.flash_attention_score(q, k, v, 1), (1, ROWS, 2), (1, 3, 2), (1, 3, 2)),
    "attention by keys and values": (
        lambda q, k, v: ops.flash_attention_score(ops.stop_gradient(q), k, v, 1),
        (1, ROWS, 2),
        (1, 3, 2),
        (1, 3, 2),
    ),
}


def value_and_gradients(function, operands):
    """The cotangent varies, and 16 bits hold it exactly."""

    def total(*xs):
        y = function(*xs)
        return (y.double() * (1 + ops.arange(y.size).reshape(y.shape) % 7 / 8)).sum(), y

    return flat(ms.grad(total, tuple(range(len(operands))), has_aux=True)(*operands))


def assert_rounded_once(name, dtype, transform):
    function, *shapes = CASES[name]
    random = np.random.default_rng(0)
    arrays = [random.integers(64, 192, shape) / 128 for shape in shapes]
    exact = value_and_gradients(function, [Tensor(array) for array in arrays])
    narrow = [Tensor(array, dtype) for array in arrays]
    found = transform(function, narrow)
    step = 2**-10 if dtype is ms.float16 else 2**-7
    # Without a gradient some operators take another kernel.
    found, exact = [*found, function(*narrow)], [*exact, exact[-1]]
    for actual, wanted in zip(found, exact, strict=True):
        assert actual.dtype is dtype
        assert abs(actual.double() - wanted).max() <= 1.5 * step * abs(wanted).max()


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_eager(name, dtype):
    assert_rounded_once(name, dtype, value_and_gradients)


# Blockwise attention takes a query's gradient from the rounded output, as flash kernels do.
@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if name not in ("repeat", "attention")])
def test_graph(name):
    assert_rounded_once(name, ms.bfloat16, ms.jit(value_and_gradients, fullgraph=True))


@pytest.mark.parametrize("name", ["embedding", "gather", "subscript"])
def test_a_graph_that_is_differentiated_later(name):
    assert_rounded_once(name, ms.bfloat16, lambda f, xs: value_and_gradients(ms.jit(f, fullgraph=True), xs))


def test_a_lookup_has_every_kind_of_derivative():
    x, ids = floats(1, 2).half(), Tensor([0, 1, 1])

    def cubes(x):
        return (x[ids] ** 3).sum()

    assert_close(ms.grad(ms.grad(cubes))(x), [6, 24])
    assert_close(ms.jvp(lambda x: x[ids], (x,), (x * 2,))[1], [2, 4, 4])
    assert_close(ms.vmap(ms.grad(cubes))(ops.stack([x, -2 * x])), floats([3, 24], [12, 96]).half())


def test_writes_after_a_lookup_leave_its_gradient_right():
    def function(x):
        ids = Tensor([0, 0, 1])
        found = x[ids]
        ids[0], found[2] = 1, 7
        return found

    assert_close(ms.grad(function)(floats(1, 2).half()), [2, 0])


def test_the_gradients_of_a_repeated_row_are_summed_in_float32():
    weight, total = (ms.Parameter(ops.zeros((2, 1), ms.float16), name) for name in "wt")
    ops.SparseApplyAdagradV2(1.0, 1e-6)(weight, total, ops.ones((ROWS, 1), ms.float16) / 32, IDS.int())
    assert_close(total, np.full((2, 1), (ROWS / 64) ** 2), 1e-3)


def test_a_lowered_network_counts_every_row():
    layers = nn.SequentialCell(nn.Embedding(2, 4), nn.LayerNorm((4,)))
    network = ms.amp.auto_mixed_precision(layers, "O3", ms.bfloat16)
    assert_close(ms.grad(network, None, layers[1].beta)(IDS), np.full(4, ROWS), 2**-7)
