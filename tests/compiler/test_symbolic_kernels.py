"""The CPU's generators on symbolic sizes, with a page that faults right beside each operand and result."""

import ctypes
import mmap
import random
from functools import partial

import pytest
import torch
from compiler.processors import processor_for
from helpers import assert_close, seeds
from torch.nn import functional

import zoospore as ms
from zoospore import Tensor, ops
from zoospore._core import staging
from zoospore._core.holder import wrap
from zoospore._graph.backends.arena import Arena
from zoospore._graph.backends.cpu import launch
from zoospore._graph.backends.cpu.machine import host
from zoospore._graph.ir.graph import TensorType, dense_strides

FLOATS = [torch.float32, torch.bfloat16, torch.float16, torch.float64]
DTYPES = [*FLOATS, torch.bool, torch.uint8, torch.int16, torch.int32, torch.int64]
#: Every tail of the widest vector.
LENGTHS = [37, *range(2, 68), 127, 128, 129, 2049]


def fenced(kind, at_end=True):
    """Memory for a tensor, between two pages that cannot be touched."""
    room = -(-kind.span // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = torch.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), dtype=torch.uint8)
    for start in (0, mmap.PAGESIZE + room):
        page = ctypes.c_void_p(memory.data_ptr() + start)
        assert ctypes.CDLL(None).mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (room - kind.span) * at_end
    inside = torch.from_numpy(memory[start : start + kind.span].numpy())
    return inside.view(kind.dtype).as_strided(kind.shape, kind.strides)


@pytest.fixture(autouse=True)
def fenced_results(monkeypatch, seed):
    monkeypatch.setattr(host(), "processor", processor_for(seed))
    monkeypatch.setattr(launch, "threads", lambda: 1 + seed % 3)
    monkeypatch.setattr(Arena, "allocator", lambda arena, kind: partial(fenced, kind, seed % 8 < 7))


def maker(rng, rank, dtype=torch.float32):
    """Makes tensors of any shape with one order of the axes in memory, and perhaps with gaps."""
    order = rng.choice([range(rank), rng.sample(range(rank), rank)])
    gap, at_end = rng.choice([1, 1, 1, 2]), rng.random() < 0.9

    def make(*shape):
        strides = tuple(gap * step for step in dense_strides(shape, order))
        values = torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(rng.randrange(99)))
        return wrap(fenced(TensorType(shape, dtype, strides), at_end).copy_(values))

    return make


def assert_alike(function, calls, tolerance=1e-4, library_calls=0):
    """In one graph, or two if two sizes were equal at first."""
    compiled, before = ms.jit(function, dynamic=1, fullgraph=True), ms.compile_count()
    for args in calls:
        assert_close(compiled(*args), function(*args), tolerance)
    assert ms.compile_count() - before <= 2
    assert f"Library calls: {library_calls}" in ms.explain(function, *args)


def on_payloads(kernel):
    return staging.opaque(lambda *tensors: [wrap(y) for y in kernel(*(x._data for x in tensors))])


def with_gradient(kernel):
    """Small whole numbers add up exactly in any order."""
    function = on_payloads(lambda *xs: [kernel(*xs)])

    def passes(*tensors):
        result, pull = ms.vjp(lambda *xs: function(*xs)[0], *tensors)
        return result, *pull(result.clamp(-2, 2).round() + 1)

    return passes


@seeds(4, 45)
def test_element_wise_kernels(seed):
    rng, dtype = random.Random(seed), DTYPES[seed * 4 % len(DTYPES)]
    x, y, mask = maker(rng, 2, dtype), maker(rng, 1, dtype), maker(rng, 2, torch.bool)

    @on_payloads
    def mixed(x, y, mask):
        return torch.where(mask, x, y), x.float() * x.shape[1], x == y, (y.float() + 1).to(dtype)

    shapes = ((rng.randint(2, 70), n) for n in LENGTHS)
    assert_alike(lambda *xs: mixed(*xs), ((x(*s), y(s[1]), mask(*s)) for s in shapes), 0)


@seeds(2, 45)
def test_reductions(seed):
    rng, dtype = random.Random(seed), DTYPES[seed * 4 % len(DTYPES)]
    x, axes = maker(rng, 3, dtype), rng.choice([[2], [2], [0], [1], [0, 2], [0, 1, 2]])

    @on_payloads
    def reduced(x):
        scores = x.float() if x.dtype is torch.float64 or not x.is_floating_point() else x
        return x.amax(axes), x.amin(axes), x.float().sum(axes), scores.softmax(axes[-1])

    calls = ((x(rng.randint(2, 5), rng.randint(6, 20), n),) for n in [*LENGTHS, 9000])
    assert_alike(lambda x: reduced(x), calls, 1e-2 if dtype.itemsize == 2 else 1e-5)


@seeds(1, 5)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_long_sum_keeps_its_digits_after_a_short_one(seed, axis):
    compiled = ms.jit(lambda x: x.sum(axis), dynamic=1)
    for count in (5, 300_001):
        total = compiled(ops.full((count, 9)[:: 1 - 2 * axis], 0.1, dtype=ms.float32))
        assert_close(total / count, [0.1] * 9, 2e-7)


@seeds(2, 45)
def test_products(seed):
    rng, dtype = random.Random(seed), FLOATS[seed % 3]
    a, b, start = (maker(rng, rank, dtype) for rank in (2, 2, 1))
    product = on_payloads(lambda a, b, start: [torch.addmm(start, a, b)])
    sizes = [(9, 40, 21), *((rng.choice([2, 3, 7, 50]), rng.choice(LENGTHS), n) for n in LENGTHS[::2])]
    calls = ((a(rows, terms), b(terms, columns), start(columns)) for rows, terms, columns in sizes)
    assert_alike(lambda *xs: product(*xs), calls, 1e-2 if dtype.itemsize == 2 else 0)


def images(rng, least):
    """The first has equal and even sides."""
    others = ((rng.randint(2, 5), least + rng.randint(0, 24), least + rng.randint(0, 24)) for _ in range(8))
    return [(2, 2 * least, 2 * least), *others, (2, least, 700), (40, least, least + 1)]


@seeds(1, 80)
def test_convolutions(seed):
    rng = random.Random(seed)
    transposed, groups = seed % 4 == 3, rng.choice([1, 1, 2])
    before, after = (rng.choice([1, 3, 8, 20]) for _ in range(2))
    taps, stride, dilation, padding = (
        [rng.randint(*span) for _ in "yx"] for span in [(1, 4), (1, 3), (1, 2), (0, 2)]
    )
    if seed % 4 == 1:
        before, after, taps, stride, dilation = (
            rng.choice([16, 19]),
            rng.choice([16, 70]),
            [3, 3],
            [1, 1],
            [1, 1],
        )
    x = maker(rng, 4)
    weight = maker(rng, 4)(*((groups * before, after) if transposed else (groups * after, before)), *taps)
    # Winograd's method gives way to the plain kernel for taps that are zero.
    weight, settings = (weight * 2 + 1).contiguous(), (stride, padding, dilation, transposed, [0, 0], groups)
    passes = with_gradient(lambda x, weight: torch.convolution(x, weight, None, *settings))
    calls = ((x(batch, groups * before, height, width),) for batch, height, width in images(rng, 14))
    assert_alike(lambda x: passes(x, weight), calls)


@seeds(1, 40)
def test_pools(seed):
    rng = random.Random(seed)
    kernel, x, channels = [rng.randint(1, 3), rng.randint(2, 3)], maker(rng, 4), rng.choice([2, 6, 40])
    pool = [functional.max_pool2d, functional.avg_pool2d][seed % 2]
    tiled = with_gradient(lambda x: pool(x, kernel))
    sliding = on_payloads(lambda x: [pool(x, 3, 2, 1), functional.max_pool2d(x, 3, 2, ceil_mode=True)])
    calls = ((x(batch, channels, height, width),) for batch, height, width in images(rng, 6))
    assert_alike(lambda x: (tiled(x), sliding(x)), calls)


@seeds(1, 45)
def test_copies_and_joins(seed):
    rng, dtype = random.Random(seed), [torch.float32, DTYPES[seed % len(DTYPES)]][seed % 2]
    x, order, axis = maker(rng, 3, dtype), rng.choice([(2, 0, 1), (0, 2, 1), (2, 1, 0)]), rng.randrange(3)

    @on_payloads
    def moved(x):
        rounded = functional.pad(x, [0, -x.shape[2] % 8, x.shape[1] % 2, 1])
        return x.permute(order).contiguous(), x.flip(axis), torch.cat([x, x], axis), rounded

    calls = ((x(rng.randint(2, 5), rng.randint(2, 70), n),) for n in LENGTHS)
    assert_alike(lambda x: moved(x), calls, 0)


@seeds(1, 45)
def test_indexing(seed):
    rng, dtype = random.Random(seed), [*FLOATS, torch.int32][seed % 5]
    x = maker(rng, 2, dtype)
    picked = on_payloads(lambda x, at: [x[at], x.index_put([at], x[at], True), torch.arange(x.shape[1])])
    calls = ((x(rows := rng.randint(4, 9), n), Tensor([rows - 1, 0, -1][: 2 + n % 2])) for n in LENGTHS)
    assert_alike(lambda *xs: picked(*xs), calls, 0)


@seeds(0, 30)
def test_attention(seed):
    rng, dtype = random.Random(seed), FLOATS[seed % 3]
    x, mask = maker(rng, 4, dtype), maker(rng, 2, torch.bool)

    def attend(q, k, mask):
        return ops.flash_attention_score(q, k, k, 2, attn_mask=mask, scalar_value=0.05, input_layout="BNSD")

    def passes(q, k, mask):
        result, pull = ms.vjp(lambda q, k: attend(q, k, mask), q, k)
        return result, *pull(ops.ones_like(result))

    sizes = [(37, 41), *((rng.randint(2, 60), n) for n in [*LENGTHS[1:-1:5], 300])]
    calls = ((x(3, 2, rows, 20), x(3, 2, keys, 20), mask(rows, keys)) for rows, keys in sizes)
    assert_alike(passes, calls, 0.1 if dtype.itemsize == 2 else 1e-3)
