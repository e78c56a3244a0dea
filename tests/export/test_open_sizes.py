"""A model with open sizes gives eager mode's results at every size, or its export is refused."""

import math  # noqa: F401
import os
from types import SimpleNamespace

import numpy as np  # noqa: F401
import pytest
from export.running import exported, forms, function_of, results
from helpers import assert_close, normal

import zoospore as ms
from zoospore import mint, nn, ops

F = mint.nn.functional
SETTINGS = SimpleNamespace(model={"window": 37})


class Windowed(nn.Cell):
    def __init__(self):
        super().__init__()
        self.settings = SETTINGS

    @property
    def window(self):
        return self.settings.model["window"]

    def construct(self, x):
        return x * 2 if x.shape[1] == self.window else x


def put(x, index, value=0):
    x = x * 1
    x[index] = value
    return x


def loop_then(x, extra):
    while x.abs().sum() < 1e4:
        x = x * 2 + extra
    return x


def grown(x):
    rows = x[:1, 0]
    while rows.abs().sum() < 40:
        rows = ops.cat([rows, rows[-1:] + 1 / rows.shape[0]])
    return rows.flatten() * rows.shape[0]


def layers():
    """For `x` of shape (batch, length, 4), and `image` of shape (1, 2, batch, length)."""
    return {
        "dense": nn.Dense(4, 3),
        "norm": nn.LayerNorm((4,)),
        "table": normal(1, 20, 4),
        "rows": normal(27, 4),
        "groups": nn.GroupNorm(1, 2),
        "gru": nn.GRU(4, 2, batch_first=True),
        "attend": nn.MultiheadAttention(4, 2, batch_first=True),
        "same": nn.Conv2d(2, 2, 3),
        "valid": nn.Conv2d(2, 2, 5, 1, "valid"),
        "sparse": nn.Conv2d(2, 2, 1, 8, "valid"),
        "halving": nn.Conv2d(2, 2, 3, 2),
        "sparse_same": nn.Conv2d(2, 2, 2, 8),
    }


#: `x` has the shape (b, n, 4), of which `b` and `n` are open.
RIGHT = """
x[:, :16]
halving(image)
x + 1 if n > 100 else x
x[x > 0.5].reshape(-1, 1).sum(1)
dense(x[:, :16]).sum(1)
x[:, :5]
x[:, :100]
x[:16]
x[:9, :20]
x[:, :16].mean(1)
x[:, :16][:, -1]
x[:, :16].reshape(b, -1)
x[:, :16].var(1)
x[:, :16, None]
ops.tril(x[:, :16])
ops.softmax(x[:, :16], 1)
norm(x[:, :16])
x[:, 2:16]
x[:, 16:]
x[:, -16:]
x[:, -16:].sum(1)
x[:, -16:][:, -1]
x[:, :-16]
x[:, -20:-8]
x[:, 1:] - x[:, :-1]
x[:, 1:-1]
x[:, ::2]
x[:, 1::3]
x[:, ::8][:, -1]
x[:, ::8].reshape(b, -1)
x[:, :32:4]
x[:, ::-1]
x[:, : n - 1]
x[:, n - 4 :]
x[:, : min(n, 16)]
x[:, -1]
x[:, 7]
x[:, -7]
x[:, n - 1]
x[:, ms.Tensor([0, -1])]
x[:, -16:][:, ms.Tensor([0, -1])]
ops.narrow(x, 1, 0, 16)
put(x, np.s_[:, 2:-2], x[:, 2:-2] * 2)
put(x, np.s_[:, -1])
put(x, np.s_[:, 0])
x / n
x * (b * n) - 2 * n
x.sum() / x.size
x.std(1)
x.max(axis=1)
x.argmax(1)
ops.cumsum(x, 1)
ops.logsumexp(x, 1)
x + ops.arange(n)[:, None]
ops.arange(n, 0, -1)
ops.eye(n)
ops.ones((n, n)).triu(1)
ops.tril(x @ x.swapaxes(1, 2), 8)
x + table[:, :n]
x.reshape(-1, 2)
x.flatten()
x.swapaxes(0, 1).reshape(n, -1)
ops.tile(x, (1, 2, 1))
ops.tile(x[:, :1], (1, n, 1))
ops.broadcast_to(x[:1], x.shape)
ops.cat([x, x], 1)[:, :16]
ops.stack([x, x], 2)
ops.flip(x, (1,))
ops.pad(x, (0, 0, 2, 3))
ops.pad(x, (0, 0, 0, 16))[:, :16]
ops.einsum("bnc,bmc->bnm", x, x)
attend(x, x, x)[0]
same(image)
valid(image)
sparse(image).flatten(start_dim=2)
nn.MaxPool2d(4, 4)(image)
ops.avg_pool2d(image, 2, 2).mean((2, 3))
Windowed()(x)
x + 1 if b > 20 and n > 20 else x
x + 1 if b * n > 3000 else x
x + 1 if n == b else x
x + 1 if n in (12, 23) else x
x + 1 if 40 < n < 50 else x
x + 1 if n % 16 == 0 else x
x + 1 if n % 10 == 7 else x
x + 1 if n < 3 else x
x + 1 if n == len(rows) else x
ops.relu(x) if n > 10 else x
x * 1.0005 if n > 10 else x
x * 1e-6 if n > 10 else x * 2e-6
loop_then(x, 1 if n > 10 else 2)
loop_then(x, 1 if n > 1 else 2)
(x + (n > 10)) if x.sum() > 1e3 else x
x * min(n, 10)
x * max(n, 10)
x * abs(n - 10)
x * (n // 8)
x * (n % 8)
x * math.ceil(n / 32)
x / math.sqrt(n)
x / x[:, :16].shape[1]
x / x[:, ::8].shape[1]
x[:, : n // 2]
x[:, : n // 8 * 8]
x[:, max(n - 16, 0) :]
x[:, n % 7]
x[:, :16] + ops.arange(min(n, 16))[:, None]
x[:, 3:].reshape(b, -1)
x[:, 2:] * ops.ones((max(n - 2, 0), 1))
x[:, :16] @ x[:, :16].swapaxes(1, 2)
x[:, :20] + table[:, :n]
put(x, np.s_[:, 1:-1])
ops.zeros_like(x[:, :16])
ops.ones_like(x[:, 8:])
ops.full_like(x[:, -16:], 3)
put(x, np.s_[:, :16])
put(x, np.s_[:, 16:])
put(x, np.s_[:, -16:])
put(x, np.s_[:, 2:9])
put(x, np.s_[:, 3:-3], 1)
put(x, np.s_[:, -9:-2])
ops.adaptive_avg_pool2d(image, 1)
put(x, np.s_[:, ::2])
put(x, np.s_[:, -3:2])
ops.chunk(x, 2, 1)[0]
mint.split(x, [1, n - 1], 1)
ops.arange(0, n, 8)
ops.arange(4, n)
ops.arange(n) % 8
ops.roll(x, 8, 1)
ops.pad(x, (0, 0, 0, -n % 8))
ops.pad(x, (0, 0, 0, max(16 - n, 0)))
ops.pad(x, (0, 0, 0, -8))
ops.cat([x, ops.zeros((b, max(16 - n, 0), 4))], 1)
ops.cat([x, ops.zeros((b, -n % 8, 4))], 1)
ops.repeat_interleave(x, 2, 1)
ops.diff(x, axis=1)
ops.diagonal(x, 0, 1, 2)
gru(x)[0]
sparse_same(image)
ops.interpolate(sparse(image), (2, 2), mode="bilinear")
ops.interpolate(image[..., :8, :8], (4, 4))
ops.interpolate(image, scale_factor=2.0, recompute_scale_factor=True)
ops.adaptive_avg_pool2d(image[..., ::8, ::8], (2, 2))
ops.max_pool2d(image, 8, 8, ceil_mode=True)
ops.avg_pool2d(image[..., ::8, ::8], 3, 1, 1, False, False)
ops.pad(image[..., ::8], (1, 1), "replicate")
groups(image[..., ::8, ::8])
x[:, -2:1:-3]
(x[:, 1:] if x.sum() > 0 else ops.cat([x, x], 1)).flatten()
ops.tensor_split(x, 3, 1)
ops.index_fill(x, 1, ms.Tensor([0]), 2.0)
ops.diagonal_scatter(x, x[..., 0][:, :4], 0, 1, 2)
F.interpolate(image, (5, 7), mode="bicubic")
ops.topk(x, min(n, 3), 1)[0]
ops.cumprod(x / 2, 1)
ops.tensor_scatter_elements(x, (x > 0).astype(ms.int64) * (n - 1), x, 1, 'add')
x[x[..., 0] > 0].mean(1)
dense(x[x[..., 0] > 2])
x[:, : int((x[0, :, 0] > 0).sum())]
ops.nonzero(x > 1)
put(x, x > 0, x[x > 0] * 2)
ops.unique((x * 3).astype(ms.int32).flatten())
mint.unique(x.round(), return_inverse=True, return_counts=True)
ops.unique_consecutive(x.round().flatten(), True, True)
mint.repeat_interleave(x[0], (x[0, :, 0].abs() * 2).astype(ms.int64), 0)
x.sum() if len(x[x > 2]) > 1 else x.mean()
"""
REFUSED = """
x.squeeze()
x.astype(ms.float16) if n > 10 else x
(x, x) if n > 10 else (x,)
x * int(math.log2(n + 13))
x[:, ::8].squeeze()
ops.split(x, 16, 1)[0]
ops.split(x, 16, 1)[-1]
sum(x[:, at : at + 32].sum(1) ** 2 for at in range(0, n, 32))
x + ms.Tensor(np.arange(n)[:, None], ms.float32)
"""
LENGTHS = (1, 2, 3, 5, 7, 8, 9, 12, 15, 16, 17, 23, 27, 32, 33, 37, 44, 64, 100, 101, 130)
SIZES = [
    *((2, n) for n in LENGTHS),
    *((b, 4) for b in (1, 3, 10, 17, 40)),
    (1, 1),
    (9, 9),
    (24, 131),
    (33, 17),
]


FORMATS = pytest.mark.parametrize("file_format", ["MINDIR", "ONNX"])


def with_open_sizes(file_format, form):
    """The function, and one that runs its file."""
    prelude = "(b, n, _), image = x.shape, x[None, ..., :2].permute(0, 3, 1, 2)"
    function = function_of(form, prelude, globals() | layers())
    return function, exported(file_format, function, ms.Tensor(shape=(None, None, 4), dtype=ms.float32))


@FORMATS
@pytest.mark.parametrize("form", forms(RIGHT, 4))
def test_right(form, file_format):
    (function, model), compared = with_open_sizes(file_format, form), 0
    for size in SIZES:
        x = normal(*size, 4)
        try:
            wanted = results(function, x)
        except (RuntimeError, ValueError, IndexError):
            continue
        assert_close(results(model, x), wanted, 1e-4)
        compared += 1
    assert compared


@pytest.mark.parametrize("form", forms(REFUSED, 1))
def test_refused_with_its_line(form):
    with pytest.raises(NotImplementedError, match=r"\['batch', 'axis1'\] cannot vary: .*form.py:3: return"):
        with_open_sizes("MINDIR", form)
    assert not os.path.exists("net.mindir")


@FORMATS
def test_a_size_that_the_search_cannot_reach_is_an_error_of_the_file(file_format):
    function, model = with_open_sizes(file_format, "x + 1 if 7 * n * n == 3_429_993 + 7 else x")
    assert_close(results(model, normal(1, 699, 4)), results(function, normal(1, 699, 4)))
    with pytest.raises(Exception, match=r"out of (range|data bounds)"):
        model(normal(1, 700, 4))


@FORMATS
def test_sizes_that_have_to_be_equal_are_tested(file_format):
    any_rows = ms.Tensor(shape=(None, 2), dtype=ms.float32)
    model = exported(file_format, lambda a, b: (a + b).sum(0) / (a + b).shape[0], any_rows, any_rows)
    assert_close(results(model, normal(5, 2), normal(5, 2))[0], 2 * normal(5, 2).mean(0))
    with pytest.raises(Exception, match=r"out of (range|data bounds)"):
        model(normal(1, 2), normal(5, 2))


@pytest.mark.parametrize("form", ["attend(x, x, x)[0]", "dense(x[:, : n - 1])", "halving(image)"])
def test_layouts_and_broadcasting_leave_no_test_in_the_file(form):
    with_open_sizes("MINDIR", form)
    assert not {"Switch", "LogicalNot"} & {each.op_type for each in ms.load_mindir("net.mindir").primitives}


def test_a_loaded_model_compiles_for_all_sizes():
    function, model = with_open_sizes("MINDIR", "halving(image)[..., :4] * min(n, 9)")
    compiled, before = ms.jit(model, dynamic=1, fullgraph=True), ms.compile_count()
    for x in (normal(11, 12, 4), normal(14, 17, 4)):
        assert_close(compiled(x), function(x))
    assert ms.compile_count() == before + 1


@pytest.mark.slow
def test_a_loop_that_grows_a_tensor():
    function, model = with_open_sizes("ONNX", "grown(x)")
    assert_close(results(model, normal(2, 3, 4)), results(function, normal(2, 3, 4)))
    with pytest.raises(NotImplementedError, match="change their size is covered for ONNX only"):
        with_open_sizes("MINDIR", "grown(x)")


@pytest.mark.parametrize(
    "test", forms("not n\nn == 0\nx.size < 1\nnot len(x[0])\nnot all(x.shape)\n0 in x.shape", 1)
)
def test_the_networks_own_case_for_an_empty_input(test):
    function, model = with_open_sizes("MINDIR", f"x.sum(1) - 1 if {test} else x.sum(1)")
    for x in (normal(2, 0, 4), normal(2, 1, 4), normal(2, 5, 4)):
        assert_close(model(x), function(x))
