"""The type rules against the kernels that they stand for, and tracing without tensors of the model's size."""

import random
from collections import Counter
from contextlib import suppress

import pytest
import torch
from torch.nn import functional as F

import zoospore as ms
from zoospore import mint, ops
from zoospore._core.torch_private import DispatchMode, run_backward
from zoospore._graph.ir import inference, records
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import ABSENT, TensorType, Value, substitute
from zoospore._graph.ir.verifier import InvalidGraph, agrees, verify
from zoospore._graph.passes.pipeline import optimise
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.tracer import trace_call

aten = torch.ops.aten
SEEDS = 4


def _as_values(argument):
    if isinstance(argument, list | tuple):
        return [*map(_as_values, argument)]
    return Value(TensorType.of(argument)) if isinstance(argument, torch.Tensor) else argument


class Compared(DispatchMode):
    """Runs each operator, and holds its rule to the result or to the error."""

    def __init__(self):
        super().__init__()
        self.answers, self.wrong = Counter(), []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs, rule = kwargs or {}, records.record_of(op).types
        kinds = substitute(_as_values(args), lambda value: value.type)
        try:
            ruled = rule and rule(*kinds, **kwargs)
        except (records.Declined, RuntimeError, IndexError):
            ruled = None
        try:
            results = op(*args, **kwargs)
        except (RuntimeError, IndexError, ValueError) as error:
            self.wrong += [(op, kinds, error)] if ruled else []
            raise
        if ruled:
            self.answers[op.overloadpacket.__name__] += 1
            pairs = zip(ruled, results, strict=True) if isinstance(ruled, list) else [(ruled, results)]
            real = [(kind, ABSENT if x is None else TensorType.of(x)) for kind, x in pairs]
            self.wrong += [(op, kinds, pair) for pair in real if not agrees(*pair)]
        return results


class Operands:
    """Tensors in random layouts. With `faults`, some have a wrong size or dtype."""

    def __init__(self, seed, faults=0.0):
        self.random, self.faults, self.made = random.Random(seed), faults, []
        self.dtype = self.random.choice([torch.float32] * 3 + [torch.bfloat16, torch.float64])
        self.n, self.c, self.h, self.w = (
            self.random.choice(each) for each in ([1, 3], [2, 4], [1, 5], [4, 6])
        )

    def __call__(self, *shape, dtype=None):
        choose, shape, dtype = self.random.choice, list(shape), dtype or self.dtype
        if self.random.random() < self.faults:
            shape = choose([shape[1:], [1, *shape], [*shape[:-1], 7], [0, *shape[1:]], shape, shape])
            dtype = choose([dtype, dtype, torch.float16, torch.int32, torch.bool])
        rank = len(shape)
        orders = [range(rank), self.random.sample(range(rank), rank), [0, *range(2, rank), 1][:rank]]
        order, gap = list(choose(orders)), choose([1, 1, 1, 2])
        x = torch.zeros([*(shape[axis] for axis in order), gap], dtype=dtype)[..., 0]
        x = x.permute([order.index(axis) for axis in range(rank)])
        if rank and self.random.random() < 0.1:
            x = x[:1].expand(shape)
        if dtype.is_floating_point:
            self.made.append(x.requires_grad_())
        return x

    def image(self):
        return self(self.n, self.c, self.h, self.w)

    def indices(self, *shape):
        return self(*shape, dtype=torch.int64)

    def pick(self, *choices):
        return self.random.choice(choices)

    def axis(self):
        return self.pick(0, 1, 2, -1)


def _convolve(t, rank, transposed):
    groups, taps = t.pick(1, 2), [t.pick(1, 3)] * rank
    x = t(t.n, t.c, *[t.w] * rank)
    weight = t(t.c, 6 // groups, *taps) if transposed else t(6, t.c // groups, *taps)
    settings = [t.pick(1, 2)], [t.pick(0, 1)], [1], transposed, [0], groups
    return aten.convolution(x, weight, t.pick(None, t(6)), *settings)


def _vectors(t, count, *shape):
    dtype = t.pick(t.dtype, torch.float32 if t.dtype is torch.bfloat16 else t.dtype)
    return [t(*shape, dtype=dtype).detach().contiguous() for _ in range(count)]


def _like_an_image(t):
    return t.indices(t.n, t.c, t.h, t.w)


PROGRAMS = {
    "zeros ones empty full": lambda t: [
        torch.zeros(t.n),
        torch.ones(2, t.h),
        torch.empty(1),
        torch.full([t.c], t.pick(1, 1.5, True)),
    ],
    "zeros_like ones_like full_like": lambda t: [
        f(t.image()) for f in (torch.zeros_like, torch.ones_like, lambda x: torch.full_like(x, 2))
    ],
    "new_zeros new_ones new_full": lambda t: [
        (x := t(2)).new_zeros(3),
        x.new_ones(2, 2, dtype=torch.int8),
        x.new_full([2], 3),
    ],
    "arange eye": lambda t: [
        torch.arange(1, t.w, t.pick(1, 2), dtype=t.pick(None, t.dtype)),
        torch.eye(t.c, t.h),
    ],
    "tril triu": lambda t: t.image().tril(1).triu(),
    "mm addmm": lambda t: torch.addmm(t(t.h), t(t.n, t.c), t(t.c, t.h)) @ t(t.h, 2),
    "bmm baddbmm": lambda t: torch.baddbmm(t(t.h), t(2, t.n, t.c), t(2, t.c, t.h)) @ t(2, t.h, 2),
    "mv addmv dot": lambda t: (t(t.c, t.n) @ torch.addmv(t(t.n), t(t.n, t.c), t(t.c))).dot(t(t.c)),
    "convolution convolution_backward": lambda t: _convolve(t, t.pick(1, 2, 2, 2, 3), t.pick(False, True)),
    "max_pool2d_with_indices max_pool2d_with_indices_backward": lambda t: F.max_pool2d(
        t.image(), 3, 2, 1, ceil_mode=t.pick(False, True)
    ),
    "avg_pool2d avg_pool2d_backward": lambda t: F.avg_pool2d(
        t.image(), 2, t.pick(1, 3), 1, t.pick(False, True)
    ),
    "_adaptive_avg_pool2d _adaptive_avg_pool2d_backward": lambda t: F.adaptive_avg_pool2d(t.image(), (2, 3)),
    "adaptive_max_pool2d adaptive_max_pool2d_backward": lambda t: F.adaptive_max_pool2d(t.image(), (2, 3)),
    "max_pool3d_with_indices max_pool3d_with_indices_backward adaptive_max_pool3d": lambda t: [
        pool(t.pick(t.image().contiguous(), t.image())[:, None], (1, 1, 2))
        for pool in (F.max_pool3d, F.adaptive_max_pool3d)
    ],
    "avg_pool3d avg_pool3d_backward _adaptive_avg_pool3d": lambda t: [
        pool(t.pick(t.image(), t.image()[:, None]).float().contiguous(), (1, 1, 2))
        for pool in (F.avg_pool3d, F.adaptive_avg_pool3d)
    ],
    "upsample_nearest2d upsample_bilinear2d_backward": lambda t: [
        F.interpolate(t.image(), (3, 7), mode=m) for m in ("nearest", "bilinear", "bicubic")
    ],
    "upsample_linear1d upsample_nearest3d": lambda t: [
        F.interpolate(t(2, 3, 4), 7, mode="linear"),
        F.interpolate(t(2, t.c, 3, t.h, 2), 4),
    ],
    "native_layer_norm native_layer_norm_backward": lambda t: F.layer_norm(
        t.image(), [t.w], *(v.requires_grad_() for v in _vectors(t, t.pick(0, 2), t.w))
    ),
    "native_batch_norm native_batch_norm_backward": lambda t: aten.native_batch_norm(
        t.image(), *_vectors(t, 4, t.c), t.pick(False, True), 0.1, 1e-5
    )[0],
    "_native_batch_norm_legit_functional": lambda t: aten._native_batch_norm_legit_functional(
        t.image(), *_vectors(t, 4, t.c), True, 0.1, 1e-5
    )[0],
    "native_group_norm native_group_norm_backward": lambda t: F.group_norm(t.image(), 2, t(t.c), t(t.c)),
    "sum mean prod": lambda t: [
        t.image().sum([0, t.pick(2, -1)], t.pick(False, True)),
        t.image().mean(t.axis()),
        _like_an_image(t).prod(1),
        t(3, dtype=torch.bool).sum(),
    ],
    "amax amin any all": lambda t: [
        f(t.image(), t.axis(), True) for f in (torch.amax, torch.amin, torch.any, torch.all)
    ],
    "max min argmax argmin": lambda t: [
        t.image().max(),
        *t.image().min(t.axis()),
        t.image().argmax(),
        t.image().argmin(t.axis(), True),
    ],
    "var std var_mean": lambda t: [
        t.image().var(-1, correction=0),
        t.image().std([1, 3], correction=0),
        *torch.var_mean(t.image(), correction=0),
    ],
    "linalg_vector_norm logsumexp cumsum": lambda t: [
        torch.linalg.vector_norm(t.image(), 2, -1),
        t.image().logsumexp(t.axis()),
        t.image().cumsum(t.axis()),
    ],
    "sort topk": lambda t: [*t.image().sort(t.axis()), *t.image().topk(2, t.pick(1, -1))],
    "_softmax _softmax_backward_data": lambda t: t.image().softmax(t.axis()),
    "_log_softmax _log_softmax_backward_data": lambda t: t.image().log_softmax(t.axis()),
    "nll_loss_forward nll_loss_backward": lambda t: F.nll_loss(
        t(t.n, t.c), t.indices(t.n), t.pick(None, t(t.c).detach()), reduction=t.pick("none", "mean")
    ),
    "nll_loss2d_forward nll_loss2d_backward": lambda t: F.nll_loss(
        t.image().contiguous(), t.indices(t.n, t.h, t.w), reduction=t.pick("none", "sum")
    ),
    "cat stack": lambda t: [
        torch.cat([t.image(), t.image()], t.axis()),
        torch.stack([t.image()] * 2, t.axis()),
        torch.stack([t(2, 3, t.h)] * 2, -1),
    ],
    "flip roll repeat": lambda t: [
        t.image().flip(t.axis()),
        t(t.h, t.w).roll(1, 1),
        t(t.h, t.w).roll(2),
        t.image().contiguous().roll([1, 2], [1, 3]),
        t(t.c).repeat(2, 3),
    ],
    "constant_pad_nd": lambda t: F.pad(t.image(), [t.pick(1, -1), 0, 2, 1], value=t.pick(0, -torch.inf)),
    "mse_loss mse_loss_backward": lambda t: aten.mse_loss(t.image(), t.image(), t.pick(0, 1)),
    "slice_backward select_backward": lambda t: t.image()[:, 1:, 0],
    "slice_scatter select_scatter": lambda t: (
        t.image().slice_scatter(t(t.n, 1, t.h, t.w), 1, 0, 1).select_scatter(t(t.n, t.c, t.h), 3, 1)
    ),
    "embedding embedding_dense_backward": lambda t: F.embedding(t.indices(t.n, t.h), t(t.w, t.c)),
    "index_select index_add index_copy": lambda t: [
        t.image().index_select(t.axis(), t.indices(3)),
        t(t.h, t.w).index_copy(0, t.indices(1), t(1, t.w)),
    ],
    "gather scatter scatter_add": lambda t: [
        t.image().gather(t.axis(), _like_an_image(t)),
        t.image().scatter(1, _like_an_image(t), t.pick(1.0, t.image())),
    ],
    "index index_put": lambda t: [
        t.image()[:, t.indices(2, 1), t.indices(3)],
        t.image()[t.indices(2, 3), :, t.indices(3)],
        t.image()[..., t.indices(t.n, 2)],
        t.image().index_put([t.indices(2)], t(t.w)),
    ],
}


def _run(program, t):
    results = program(t)
    ends = [y for y in (results if isinstance(results, list) else [results]) if y.requires_grad]
    if ends:
        t.faults = 0
        seeds = [t(*y.shape, dtype=y.dtype).detach() for y in ends]
        run_backward(ends, seeds, t.made, keep_graph=False, differentiable=False)


@pytest.mark.filterwarnings("ignore:.*degrees of freedom", "ignore:An output with")
@pytest.mark.parametrize("names", PROGRAMS)
def test_rules_give_the_types_of_the_kernels(names):
    with Compared() as compared:
        for seed in range(SEEDS):
            _run(PROGRAMS[names], Operands(seed))
            # Batch norm's kernels leave the checks to their callers.
            with suppress(RuntimeError, IndexError, ValueError):
                _run(PROGRAMS[names], Operands(seed, faults=0 if "batch_norm" in names else 0.3))
    assert not compared.wrong, str(compared.wrong[0])
    assert set(names.split()) <= set(compared.answers)


def test_the_verifier_finds_a_wrong_rule(monkeypatch):
    wrong = records.Record(types=lambda x: x._replace(dtype=torch.float64))
    monkeypatch.setitem(records._records, "trace", wrong)
    monkeypatch.setattr(inference, "_known", {})
    records.record_of.cache_clear()
    builder = Builder()
    graph = builder.finish([builder.emit(aten.trace.default, builder.input(TensorType.of(torch.eye(3))))])
    with pytest.raises(InvalidGraph, match="its rule gives"):
        verify(graph)
    monkeypatch.undo()
    records.record_of.cache_clear()


def test_an_operator_has_one_record():
    with pytest.raises(ValueError, match="two records"):
        records.define("mm", records.Record())


def test_operands_that_a_rule_declines_give_the_error_of_eager_mode():
    a, b = ops.ones((3, 4)), ops.ones((5, 3))
    with pytest.raises(ValueError) as eager:
        mint.matmul(a, b)
    with pytest.raises(ValueError) as compiled:
        ms.jit(lambda a, b: mint.matmul(a, b))(a, b)
    assert str(compiled.value) == str(eager.value)


def _llama_step(x, cos, sin, labels, *state):
    """A layer's forward pass, its gradient and Adam's update."""

    def loss(gain, q, k, v, out, gate, up, down):
        h, heads = ops.rms_norm(x, gain)[0], x.shape[2] // 128
        q, k, v = (
            mint.nn.functional.linear(h, w).reshape(1, -1, heads, 128).swapaxes(1, 2) for w in (q, k, v)
        )
        q, k = (ops.rotary_position_embedding(each, cos, sin, 0) for each in (q, k))
        h = ops.flash_attention_score(q, k, v, heads, input_layout="BNSD").swapaxes(1, 2).reshape(x.shape)
        h = x + h @ out.T
        return ops.cross_entropy((h + (ops.silu(h @ gate.T) * (h @ up.T)) @ down.T)[0], labels)

    weights, results = state[:8], []
    for w, g, m, v in zip(
        weights, ms.grad(loss, tuple(range(8)))(*weights), state[8:16], state[16:], strict=True
    ):
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
        results += [w - 1e-4 * m / (v.sqrt() + 1e-8), m, v]
    return results


def _traced_layer(width, hidden, tokens):
    weights = [(width,), *[(width, width)] * 4, (hidden, width), (hidden, width), (width, hidden)]
    shapes = [(1, tokens, width), *[(1, 1, tokens, 128)] * 2, (tokens,), *weights * 3]
    stand_ins = [
        ops.ones([1] * len(shape), ms.int64 if at == 3 else ms.float32) for at, shape in enumerate(shapes)
    ]
    _, traced = trace_call(_llama_step, Arguments(tuple(stand_ins), {}), dict(enumerate(shapes)))
    return optimise(traced.graph, traced.layouts)


def test_tracing_a_layer_of_a_large_llama_allocates_nothing_of_its_size(monkeypatch):
    monkeypatch.setenv("ZOOSPORE_VERIFY", "0")
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        graph = _traced_layer(4096, 11008, 4096)
    allocated = [event.nbytes() for event in profile.kineto_results.events() if event.name() == "[memory]"]
    assert sum(value.type.numel for value in graph.outputs) > 3 * 200e6
    assert 0 < max(allocated) <= 2**16


@pytest.mark.slow
def test_a_large_operator_without_a_rule_is_not_run(monkeypatch):
    monkeypatch.setattr(inference, "_MOST_BYTES_RUN", 0)
    monkeypatch.setattr(inference, "types_on_zeros", None)
    x = TensorType.of(torch.empty(3, 11, 2))
    assert inference.result_types(aten.diag_embed.default, [Value(x)], {}).shape == (3, 11, 2, 2)
