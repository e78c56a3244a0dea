"""Products, convolutions, pooling and assembly in generated code, against eager mode at random sizes."""

import itertools
import random
import re
import signal
from functools import partial

import numpy as np
import pytest
import torch
from compiler.processors import processor_for
from helpers import assert_close, floats, normal, seeds
from operators.record import weighted_total
from torch.nn import functional

import zoospore as ms
from zoospore import Tensor, ops
from zoospore._core import staging
from zoospore._core.holder import wrap
from zoospore._graph.backends.cpu import launch, winograd
from zoospore._graph.backends.cpu.machine import Processor, host
from zoospore._graph.backends.cpu.products import costs, strips


def scattered(rng, *shape):
    """Random values, with the axes in a random order in memory and sometimes with gaps."""
    order, gap = rng.sample(range(len(shape)), len(shape)), rng.choice([1, 1, 2])
    if rng.random() < 0.5:
        order.sort()
    stored = normal(*(shape[axis] for axis in order), gap, seed=rng.randrange(99))[..., 0]
    return stored.permute([order.index(axis) for axis in range(len(shape))])


def assert_lowered_alike(kernel, *tensors, library_calls=0):
    """`kernel` takes payloads, so that every argument of the library's operator is within reach."""

    @staging.opaque
    def function(*tensors):
        return wrap(kernel(*(tensor._data for tensor in tensors)))

    positions = tuple(at for at, tensor in enumerate(tensors) if tensor.is_floating_point())

    def with_gradient(*tensors):
        return function(*tensors), ms.grad(lambda *xs: weighted_total(ms, function(*xs)), positions)(*tensors)

    for each in (lambda *tensors: function(*tensors), with_gradient):
        expected = each(*tensors)
        scale = float(np.nan_to_num(abs(function(*tensors).asnumpy())).max()) + 10
        assert_close(ms.jit(each, fullgraph=True)(*tensors), expected, 2e-5 * scale)
    if library_calls is not None:
        assert f"Library calls: {library_calls}" in ms.explain(lambda *xs: function(*xs), *tensors)


@pytest.fixture
def any_registers(monkeypatch, seed):
    """LLVM splits or joins vectors as it must, so the tiles for any processor can be run on this one."""
    monkeypatch.setattr(host(), "processor", processor_for(seed))
    monkeypatch.setattr(launch, "threads", lambda: 1 + seed % 3)


@seeds(10, 300)
@pytest.mark.usefixtures("any_registers")
def test_products(seed):
    rng = random.Random(seed)
    rows, columns = (rng.choice([1, 2, 5, 12, 16, 33, 70, 211]) for _ in range(2))
    terms, batch = rng.choice([1, 3, 8, 61, 300, 577, 2052]), rng.choice([(), (), (3,), (2, 3)])
    a, b = scattered(rng, *batch, rows, terms), scattered(rng, *batch[rng.randrange(2) :], terms, columns)
    if batch:
        assert_lowered_alike(torch.matmul, a, b)
    else:
        assert_lowered_alike(
            torch.addmm, scattered(rng, *rng.choice([[columns], [rows, 1], [rows, columns]])), a, b
        )


@seeds(10, 300)
@pytest.mark.usefixtures("any_registers")
def test_products_of_16_bit_floats_round_once(seed):
    rng, dtype = random.Random(seed), [ms.bfloat16, ms.bfloat16, ms.float16][seed % 3]
    rows, columns = rng.choice([1, 1, 3, 9, 70, 211]), rng.choice([1, 5, 33, 64, 330])
    terms, batch = rng.choice([2, 8, 61, 300, 577, 2052]), rng.choice([(), (), (2,)])
    shapes = (*batch, rows, terms), (*batch, terms, columns), rng.choice([[columns], [rows, columns]])
    # The cast keeps the order of the axes.
    a, b, start = (scattered(rng, *shape).astype(dtype) for shape in shapes)

    @staging.opaque
    def product(a, b, start):
        return wrap(a._data @ b._data if batch else torch.addmm(start._data, a._data, b._data))

    exact = product(a.double(), b.double(), start.double()).asnumpy()
    error = abs(ms.jit(product, fullgraph=True)(a, b, start).double().asnumpy() - exact)
    assert (error <= abs(exact) * torch.finfo(a._data.dtype).eps / 2 + 1e-4).all()
    assert "Library calls: 0" in ms.explain(product, a, b, start)


@seeds(5, 90)
@pytest.mark.usefixtures("any_registers")
def test_few_rows_read_the_right_factor_in_strips(seed, monkeypatch):
    rng, dtype = random.Random(seed), [ms.float32, ms.bfloat16, ms.float16][seed % 3]
    monkeypatch.setattr(host(), "processor", host().processor._replace(multiplies_bfloat16=True))
    made, generate = [], strips.generate
    monkeypatch.setattr(strips, "generate", lambda *args: made.append(args) or generate(*args))
    batch = rng.choice([(), (), (3,)])

    @staging.opaque
    def product(a, b, start):
        return wrap(a._data @ b._data if batch else torch.addmm(start._data, a._data, b._data))

    compiled = ms.jit(lambda *xs: product(*xs), dynamic=seed % 2, fullgraph=True)
    for terms, columns in rng.sample([(256, 128), (263, 131), (40, 2049), (9, 6200), (1000, 500)], 3):
        rows = rng.randint(1, strips.MOST_ROWS)
        a, start = (scattered(rng, *shape).astype(dtype) for shape in [(*batch, rows, terms), [columns]])
        b = normal(*batch, terms, columns).astype(dtype)
        exact = product(a.double(), b.double(), start.double()).asnumpy()
        error = abs(compiled(a, b, start).double().asnumpy() - exact)
        assert (error <= abs(exact) * torch.finfo(a._data.dtype).eps / 2 + 1e-4).all()
    assert made


def test_a_matrix_unit_gets_large_products_through_the_library(monkeypatch):
    monkeypatch.setattr(host(), "processor", Processor(16, 32, matrix_unit=(torch.bfloat16,)))
    weight = ops.ones((512, 512), ms.bfloat16)
    for rows, dtype, calls in [(256, ms.bfloat16, 1), (1, ms.bfloat16, 0), (256, ms.float32, 0)]:
        x = ops.ones((rows, 512), dtype)
        assert f"Library calls: {calls}" in ms.explain(ops.dense, x, weight.astype(dtype))


@pytest.mark.parametrize("columns", [48, 84, 96, 144])
def test_no_product_has_a_vector_of_three_registers(columns, monkeypatch):
    """LLVM would multiply it one lane at a time."""
    monkeypatch.setattr(host(), "processor", Processor(16, 32))
    sources, generate = [], costs.generate
    monkeypatch.setattr(costs, "generate", lambda *args: sources.append(generate(*args)) or sources[-1])
    ms.explain(ops.matmul, normal(64, 32), normal(32, columns))
    assert set(re.findall(r"fmuladd\.v(\d+)", sources[0].source)) == {"16"}


@pytest.mark.parametrize("pick", [torch.argmax, torch.argmin])
def test_the_first_extreme_or_nan_is_picked(pick):
    x = normal(5, 70).round()
    x[1, 60], x[1, 9], x[2] = np.nan, np.nan, -np.inf

    @staging.opaque
    def places(x):
        return [wrap(pick(x._data, axis)) for axis in (0, 1)]

    assert_close(ms.jit(places, fullgraph=True)(x), places(x))
    assert "Library calls: 0" in ms.explain(places, x)


@seeds(12, 400)
@pytest.mark.usefixtures("any_registers")
def test_convolutions(seed):
    rng = random.Random(seed)
    rank, transposed, groups = rng.choice([1, 2, 2, 2, 3]), seed % 4 == 3, rng.choice([1, 1, 2, 5])
    before, after = (rng.choice([1, 1, 3, 8, 20, 37][: 7 - rank]) for _ in range(2))
    taps, stride, dilation = ([rng.randint(1, most) for _ in range(rank)] for most in (4, 3 - rank // 3, 2))
    padding = [rng.randint(0, 2) for _ in range(rank)]
    space = [
        k * d + 2 * p * transposed + rng.randint(0, 24 // rank)
        for k, d, p in zip(taps, dilation, padding, strict=True)
    ]
    extra = [rng.randrange(max(s, d)) * transposed for s, d in zip(stride, dilation, strict=True)]
    x = scattered(rng, rng.choice([1, 2, 8]), groups * before, *space)
    weight = scattered(rng, *((groups * before, after) if transposed else (groups * after, before)), *taps)

    def convolve(x, weight, bias):
        settings = stride, padding, dilation, transposed, extra, groups
        return torch.convolution(x, weight.contiguous(), bias, *settings)

    assert_lowered_alike(convolve, x, weight, normal(groups * after), library_calls=None if transposed else 0)


@pytest.fixture
def winograd_kernels(monkeypatch):
    made, generate = [], winograd.generate
    monkeypatch.setattr(winograd, "generate", lambda *args: made.append(generate(*args)) or made[-1])
    return made


@seeds(12, 300)
@pytest.mark.usefixtures("any_registers")
def test_convolutions_by_winograds_method(seed, winograd_kernels):
    rng = random.Random(seed)
    before, after = (rng.choice([16, 17, 24, 32, 43, 64, 70, 131]) for _ in range(2))
    groups, padding = rng.choice([1, 1, 2]), [rng.randint(0, 2), rng.randint(0, 2)]
    x = scattered(rng, rng.choice([1, 2, 8]), groups * before, rng.randint(9, 20), rng.randint(9, 20))
    weight = scattered(rng, groups * after, before, 3, 3)

    def convolve(x, weight, bias):
        return torch.convolution(x, weight, bias, [1, 1], padding, [1, 1], False, [0, 0], groups)

    assert_lowered_alike(convolve, x, weight, normal(groups * after))
    assert any(winograd_kernels)


@pytest.mark.parametrize("special", [float("inf"), float("-inf"), float("nan")])
@pytest.mark.parametrize("where", range(3))
def test_winograds_method_gives_way_to_values_that_are_not_finite(special, where, winograd_kernels):
    def passes(x, weight, cotangent):
        result, pull = ms.vjp(ops.conv2d, x, weight)
        return result, *pull(cotangent)

    compiled, clean = (
        ms.jit(passes, fullgraph=True),
        [normal(2, 16, 9, 11), normal(20, 16, 3, 3), normal(2, 20, 7, 9)],
    )
    first, spoiled = compiled(*clean), [each.copy() for each in clean]
    spoiled[where][-1, -1, -1, -1] = special
    assert_close(compiled(*spoiled), passes(*spoiled), 1e-4)
    assert_close(compiled(*clean), first, 0)
    assert len(winograd_kernels) == 3 and all(winograd_kernels)


@pytest.mark.parametrize(
    ("convolve", "sizes", "taps"),
    [
        (partial(ms.mint.nn.functional.conv2d, padding=1), (1, 1, 5, 5), (1, 1, 3, 3)),
        (partial(ms.mint.nn.functional.conv2d, padding=1, stride=2), (8, 4, 17, 17), (5, 4, 3, 3)),
        (partial(ms.mint.nn.functional.conv2d, padding=1, groups=4), (2, 4, 6, 6), (4, 1, 3, 3)),
        (partial(ms.mint.nn.functional.conv_transpose2d, padding=1), (2, 4, 5, 5), (4, 3, 3, 3)),
    ],
)
def test_padding_makes_no_nan_of_an_infinity(convolve, sizes, taps):
    def passes(x, weight, cotangent):
        result, pull = ms.vjp(convolve, x, weight)
        return result, *pull(cotangent)

    compiled, clean = ms.jit(passes, fullgraph=True), [normal(*sizes), normal(*taps)]
    clean.append(normal(*convolve(*clean).shape))
    for where, corner in itertools.product(range(3), (0, -1)):
        spoiled = [each.copy() for each in clean]
        spoiled[where][(corner,) * 4] = float("inf")
        assert_close(compiled(*spoiled), passes(*spoiled), 1e-4)


@pytest.mark.parametrize(
    "normalise",
    [
        lambda x, weight: ops.batch_norm(x, ops.ones(3), ops.ones(3), weight, ops.zeros(3)),
        lambda x, weight: ops.batch_norm(x, ops.ones(3), ops.ones(3), weight, ops.zeros(3), True),
        lambda x, weight: ops.layer_norm(x, (3,), weight, ops.zeros(3)),
    ],
)
def test_normalisation_with_an_infinite_weight(normalise):
    passes, x, weight = ms.value_and_grad(normalise, (0, 1)), normal(5, 3), normal(3)
    weight[1] = float("inf")
    assert_close(ms.jit(passes, fullgraph=True)(x, weight), passes(x, weight), 1e-4)


@pytest.mark.parametrize("case", ["masked tap", "masked channel", "huge weight"])
def test_winograds_method_gives_way_where_it_would_lose_digits(case, winograd_kernels):
    x, weight = normal(2, 16, 9, 11), normal(20, 16, 3, 3)
    if case == "huge weight":
        x[:, 3, 4], weight[7, 3, 1, 1] = 0, 1e7
    else:
        x[:, 3, 4, 4], weight[:, 3 if case == "masked channel" else slice(None), 1, 1] = 1e7, 0
    assert_close(ms.jit(ops.conv2d, fullgraph=True)(x, weight), ops.conv2d(x, weight), 1e-4)
    assert all(winograd_kernels)


@seeds(8, 200)
def test_pooling(seed):
    rng = random.Random(seed)
    kernel = [rng.randint(1, 3), rng.randint(2, 3)]
    stride, padding = (kernel, [0, 0]) if seed % 2 else ([rng.randint(1, 3)] * 2, [0, rng.randint(0, 1)])
    ceil_mode, x = (
        rng.random() < 0.3,
        scattered(rng, 2, rng.choice([1, 6, 40]), rng.randint(4, 9), rng.randint(4, 9)),
    )
    assert_lowered_alike(
        lambda x: functional.avg_pool2d(x, kernel, stride, padding, ceil_mode, seed % 3 > 0),
        x,
        library_calls=None,
    )
    with_ties = x.round()
    with_ties[0, 0, :2, :3] = float("nan")
    assert_lowered_alike(lambda x: functional.max_pool2d(x, kernel, stride, padding, 1, ceil_mode), with_ties)


@seeds(10, 200)
def test_transposing_copies(seed):
    rng = random.Random(seed)
    shape = [*rng.sample([4, 17, 64, 65, 130], 2), *rng.sample([1, 2, 3, 3, 9], 3)]
    x, order = scattered(rng, *rng.sample(shape, 5)), rng.sample(range(5), 5)
    flipped = rng.sample(range(5), rng.randrange(3))

    def copies(x):
        return x.permute(order).contiguous(), x.flip(flipped).permute(order).contiguous()

    assert_close(ms.jit(copies, fullgraph=True)(x), copies(x), 0)


@pytest.mark.parametrize("dtype", [ms.int8, ms.uint8, ms.int32, ms.int64])
@pytest.mark.parametrize(("bits", "library_calls"), [(0, 0), (3, 0), (7, 0), (70, 1)])
def test_right_shifts_by_a_number(dtype, bits, library_calls):
    shift = staging.opaque(lambda x: wrap(torch.bitwise_right_shift(x._data, bits)))
    x = ops.arange(-100, 100).astype(dtype)
    assert_close(ms.jit(lambda x: shift(x), fullgraph=True)(x), shift(x), 0)
    assert f"Library calls: {library_calls}" in ms.explain(lambda x: shift(x), x)


@seeds(6, 100)
def test_joining_and_padding(seed):
    rng = random.Random(seed)
    x, y = (scattered(rng, 4, 6, 9) for _ in range(2))
    axis, widths = rng.randrange(-3, 3), [rng.randint(-1, 2) for _ in range(rng.choice([2, 4, 6]))]

    def rearrange(x, y):
        joined = torch.cat([x.exp(), y.narrow(axis, 1, 2), x, x], axis)
        bordered = functional.pad(joined, widths, value=1.5)
        return torch.stack(
            [bordered.flip(axis, axis - 1 if axis > 0 else axis + 1), bordered * 2], axis
        ).select(axis, -1)

    assert_lowered_alike(rearrange, x, y)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_label_losses(reduction):
    labels = Tensor([3, -100, 0, 6, 2])
    assert_lowered_alike(
        lambda x, y: functional.cross_entropy(x, y, reduction=reduction), normal(5, 7), labels
    )


def test_a_label_out_of_range_raises_and_changes_nothing():
    steps = ms.Parameter(floats(0))

    @ms.jit
    def step(x, labels):
        ops.assign_add(steps, 1)
        return ops.cross_entropy(x, labels)

    step(normal(2, 3), Tensor([0, 2]))
    with pytest.raises(IndexError):
        step(normal(2, 3), Tensor([0, 3]))
    assert steps.item() == 2


@pytest.mark.parametrize(
    ("shape", "axes"), [((4099, 37), 0), ((9, 20, 21, 16), (0, 1, 2)), ((300, 200), None), ((2, 70_001), 1)]
)
def test_reductions_in_steps(shape, axes):
    def reduce(x):
        return x.sum(axes), x.amax(axes), (x > 3).any(axes)

    assert_close(ms.jit(reduce, fullgraph=True)(normal(*shape)), reduce(normal(*shape)), 1e-4)


def test_batch_norm_in_steps():
    def normalise(x, weight, bias):
        return functional.batch_norm(x.permute(0, 3, 1, 2) + 50, None, None, weight, bias, True)

    assert_lowered_alike(normalise, normal(9, 20, 21, 12), normal(12), normal(12, seed=1), library_calls=None)


def collatz(n):
    steps = ops.zeros(())
    while n > 1:
        n = n / 2 if (n / 2).floor() * 2 == n else 3 * n + 1
        steps += 1
    return steps


@pytest.mark.parametrize("portable", [False, True])
def test_loops_and_conditions_need_no_python(monkeypatch, portable):
    if portable:
        monkeypatch.setattr(launch, "_openmp_runner", lambda: None)
    compiled = ms.jit(collatz, fullgraph=True)
    assert [compiled(Tensor(n)).item() for n in (27.0, 1.0, 6.0)] == [111, 0, 8]
    assert "Library calls: 0" in ms.explain(collatz, Tensor(1.0))


def test_an_endless_loop_can_be_interrupted():
    def interrupt(*_):
        raise KeyboardInterrupt

    compiled = ms.jit(collatz, fullgraph=True)
    compiled(Tensor(1.0))
    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            compiled(Tensor(float("inf")))
    finally:
        signal.signal(signal.SIGALRM, before)
    assert compiled(Tensor(6.0)).item() == 8


def test_a_scan_and_its_gradient_need_no_python():
    def recur(xs, weight):
        def step(h, x):
            return (h @ weight + x).tanh(), h.sum(0)

        last, sums = ops.Scan()(step, xs[0], xs, unroll=False)
        return last.sum() + ops.stack(sums).sin().sum()

    gradient, arguments = ms.grad(recur, (0, 1)), (normal(7, 3, 5), normal(5, 5))
    compiled = ms.jit(gradient, fullgraph=True)
    assert_close([compiled(*arguments) for _ in range(2)], [gradient(*arguments)] * 2, 1e-4)
    assert "Library calls: 0" in ms.explain(gradient, *arguments)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_left_operand_whose_rows_collide_in_the_cache(transposed):
    a = normal(300, 512).T[:415] if transposed else normal(415, 512)[:, :300]
    assert_lowered_alike(torch.mm, a, normal(300, 150))


def test_a_weighted_sum_down_the_columns_stores_no_product():
    arguments = normal(1, 1030), normal(1030, 300)
    assert_lowered_alike(torch.mm, *arguments)
    planned = int(ms.explain(ops.matmul, *arguments).split("Planned memory: ")[1].split()[0])
    assert planned < arguments[1].nbytes / 10


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
def test_every_16_bit_float_is_rounded_as_in_eager_mode(dtype):
    def mixed(x, wide):
        return x * 1.7 + x, (x / 3).astype(ms.float32), wide.astype(dtype), x > 0.1, ops.cat([x, -x])

    x = wrap(torch.arange(-(2**15), 2**15).to(torch.int16).view(normal(1).astype(dtype)._data.dtype))
    arguments = x, x.astype(ms.float32) * (1 + 2**-8 if dtype is ms.bfloat16 else 1 + 2**-11)
    with np.errstate(invalid="ignore"):
        assert_close(ms.jit(mixed, fullgraph=True)(*arguments), mixed(*arguments), 0)
    assert "Library calls: 0" in ms.explain(mixed, *arguments)


def test_float16_layers_compute_in_float32():
    def layers(x, weight):
        return ops.softmax(ops.gelu(x @ weight), -1), (x * x + 100).mean()

    arguments = normal(700, 40).half(), normal(40, 9).half() / 6
    assert_close(ms.jit(layers, fullgraph=True)(*arguments), layers(*arguments), 2e-3)
    assert "Library calls: 0" in ms.explain(layers, *arguments)


AFTER_A_CONVOLUTION = {
    "group norm": lambda x: functional.group_norm(x, 2),
    "overlapping pool": lambda x: functional.max_pool2d(x, 3, 2, 1),
    "padded pool": lambda x: functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
    "adaptive pool": lambda x: functional.adaptive_avg_pool2d(x, 4),
    "nearest": lambda x: functional.interpolate(x, scale_factor=2),
    "bicubic": lambda x: functional.interpolate(x, (5, 9), mode="bicubic"),
    "complex": lambda x: torch.view_as_complex(x.reshape(2, 8, 6, 3, 2).contiguous()).abs(),
    "distances": lambda x: torch.cdist(x[0], x[1], p=1),
}


@pytest.mark.parametrize("name", AFTER_A_CONVOLUTION)
def test_the_library_is_not_confused_by_channels_last(name):
    def layers(x, weight):
        return AFTER_A_CONVOLUTION[name](functional.conv2d(x, weight, padding=1))

    assert_lowered_alike(layers, normal(2, 4, 6, 6), normal(8, 4, 3, 3), library_calls=None)
