"""Eager 16-bit products and convolutions on a CPU, with instructions for them and without."""

import numpy as np
import pytest
import torch
from helpers import assert_close
from operators.record import flat

import zoospore as ms
from zoospore import Tensor, mint, ops
from zoospore._core import tape
from zoospore._core.torch_private import DispatchMode
from zoospore._eager.operators.linalg import halves, products
from zoospore._eager.operators.nn import convolution, half_convolution

F = mint.nn.functional


def einsum(equation):
    return lambda x, y: ops.einsum(equation, x, y)


#: A function and the shapes of its operands, of which the last is a weight.
WITH_WEIGHT = {
    "dense": (lambda x, b, w: ops.dense(x, w, b), (2, 3, 24), (50,), (50, 24)),
    "one row": (F.linear, (1, 24), (50, 24)),
    "matmul": (ops.matmul, (5, 24), (24, 50)),
    "weight first": (lambda x, w: ops.matmul(w, x), (24, 5), (50, 24)),
    "vector first": (ops.matmul, (24,), (24, 50)),
    "vector and batch": (ops.matmul, (24,), (2, 24, 25)),
    "mv": (lambda x, w: mint.mv(w, x), (24,), (50, 24)),
    "experts": (ops.bmm, (3, 2, 12), (3, 12, 40)),
    "many experts": (ops.bmm, (41, 2, 5), (41, 5, 6)),
    "addmm": (lambda a, x, w: ops.addmm(a, x, w, beta=0.5, alpha=2), (5, 1), (5, 24), (24, 50)),
    "addmv": (lambda a, x, w: ops.addmv(a, w, x, alpha=0.5), (50,), (24,), (50, 24)),
    "baddbmm": (lambda a, x, w: ops.baddbmm(a, x, w, beta=2), (6,), (41, 2, 5), (41, 5, 6)),
    "tensor_dot": (lambda x, w: ops.tensor_dot(x, w, [(0, 2), (2, 0)]), (4, 3, 6), (6, 50, 4)),
    "einsum": (einsum("bsd, hde -> bhse"), (2, 3, 24), (5, 24, 10)),
    "einsum of batches": (einsum("b...ij,bkj"), (1, 2, 3, 24), (1, 50, 24)),
    "einsum of experts": (einsum("ne...d,edh->e...hn"), (2, 3, 1, 12), (3, 12, 40)),
    "conv1d": (lambda x, w: F.conv1d(x, w, stride=2), (4, 9), (100, 4, 3)),
    "conv2d": (lambda x, b, w: F.conv2d(x, w, b), (1, 4, 4, 4), (33,), (33, 4, 3, 3)),
    "transposed": (lambda x, b, w: F.conv_transpose2d(x, w, b, 2, 1), (1, 4, 2, 2), (33,), (4, 33, 3, 3)),
}
CASES = WITH_WEIGHT | {
    "broadcast batches": (ops.matmul, (2, 1, 3, 4), (3, 4, 5)),
    "matrix and batch": (ops.matmul, (3, 4), (2, 4, 5)),
    "two vectors": (ops.matmul, (7,), (7,)),
    "a vector for a weight": (ops.dense, (5, 7), (7,), ()),
    "no rows": (ops.dense, (0, 4), (3, 4)),
    "nothing to sum": (ops.matmul, (2, 5, 0), (2, 0, 3)),
    "diagonal": (einsum("iij,jk->ki"), (3, 3, 4), (4, 5)),
    "summed alone": (einsum("ij,jk->k"), (3, 4), (4, 5)),
    "broadcast sum": (einsum("ij,jk->ik"), (3, 1), (4, 5)),
    "groups": (lambda x, w, b: F.conv2d(x, w, b, groups=2), (2, 4, 4, 4), (40, 2, 3, 3), (40,)),
}


@pytest.fixture
def in_blocks(monkeypatch):
    """A CPU without the instructions, and blocks so small that these operands have several."""
    for module in (products, convolution):
        monkeypatch.setattr(module, "cpu_multiplies_in", lambda dtype: False)
    for module, least in ((halves, "_LEAST_COLUMNS"), (half_convolution, "_LEAST_CHANNELS")):
        monkeypatch.setattr(module, "BLOCK", 200)
        monkeypatch.setattr(module, least, 2)


def operands(shapes, dtype):
    random = np.random.default_rng(0)
    return [Tensor(random.integers(-8, 9, shape) / 8, dtype) for shape in shapes]


def with_gradients(function, xs):
    def total(*xs):
        y = function(*xs)
        return (y.double() * (ops.arange(y.size).reshape(y.shape) % 5 - 1)).sum(), y

    return [*flat(ms.grad(total, tuple(range(len(xs))), has_aux=True)(*xs)), function(*xs)]


def assert_rounded_once(function, shapes, dtype):
    """float32 holds these sums exactly."""
    exact = with_gradients(function, operands(shapes, ms.float32))
    for found, wanted in zip(with_gradients(function, operands(shapes, dtype)), exact, strict=True):
        assert found.dtype is dtype and found.tolist() == wanted.astype(dtype).tolist()


@pytest.mark.parametrize("name", CASES)
def test_in_blocks(name, in_blocks):
    function, *shapes = CASES[name]
    assert_rounded_once(function, shapes, ms.bfloat16)


@pytest.mark.parametrize("name", WITH_WEIGHT)
@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16], ids=str)
def test_as_this_cpu_does_it(name, dtype):
    function, *shapes = CASES[name]
    assert_rounded_once(function, shapes, dtype)


class WideTensors(DispatchMode):
    largest = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        for each in result if isinstance(result, tuple | list) else [result]:
            if isinstance(each, torch.Tensor) and each.dtype is torch.float32:
                self.largest = max(self.largest, each.numel())
        return result


@pytest.mark.parametrize("name", WITH_WEIGHT)
def test_no_weight_is_widened_whole_and_the_tape_has_16_bits(name, in_blocks, monkeypatch):
    function, *shapes = WITH_WEIGHT[name]
    xs, saved, pack = operands(shapes, ms.float16), set(), tape.Tape._pack
    monkeypatch.setattr(tape.Tape, "_pack", lambda self, x: saved.add(x.dtype) or pack(self, x))
    with WideTensors() as wide:
        function(*xs)
        ms.grad(function, tuple(range(len(xs))))(*xs)
    assert 0 < wide.largest <= xs[-1].size / 2 and saved == {torch.float16}


@pytest.mark.parametrize("name", ["dense", "experts", "conv2d"])
def test_other_transforms(name, in_blocks):
    function, *shapes = CASES[name]

    def results(dtype):
        *others, w = operands(shapes, dtype)

        def squares(w):
            y = function(*others, w)
            y *= 0.25
            return y * y

        second = ms.grad(lambda w: ms.grad(squares)(w) * w)(w)
        return second, ms.jvp(squares, (w,), (w,))[1], ms.grad(lambda w: ms.recompute(Block(squares), w))(w)

    for found, wanted in zip(results(ms.float16), results(ms.float32), strict=True):
        assert_close(found.float() / abs(wanted).max(), wanted / abs(wanted).max(), 2e-3)


class Block(ms.nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, x):
        return self.function(x)


def test_a_weights_gradient_has_its_layout(in_blocks):
    assert ms.grad(F.linear, 1)(*operands([(5, 24), (50, 24)], ms.bfloat16)).is_contiguous()


@pytest.mark.parametrize(
    ("function", "shapes", "message"),
    [
        (ops.matmul, [(5, 4), (3, 2)], "inner sizes"),
        (ops.matmul, [(5, 4), (3, 0)], "inner sizes"),
        (ops.matmul, [(2, 5, 4), (3, 4, 2)], "broadcast"),
        (ops.dense, [(5, 4), (3, 4), (2,)], "For 'dense'"),
        (einsum("ijk,jkl->il"), [(5, 2, 3), (3, 2, 4)], "For 'einsum'"),
        (F.conv2d, [(1, 4, 4, 4), (33, 4, 3, 3), (40,)], "33 output channels"),
    ],
)
def test_bad_shapes(function, shapes, message, in_blocks):
    with pytest.raises(ValueError, match=message):
        function(*operands(shapes, ms.bfloat16))


def test_a_graph_has_the_plain_product(in_blocks):
    graph = ms.explain(F.linear, *operands([(8, 24), (50, 24)], ms.bfloat16))
    assert graph.count("contract(") == 1 and "Float32[50, 24]" not in graph
