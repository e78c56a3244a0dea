"""Attention on a GPU, without one: our kernels in Triton's interpreter, and a model of the library's."""

import math

import pytest
import torch
from compiler import simulated_gpu
from compiler import test_written_attention as written
from compiler.test_attention_kernels import checked, random_case
from compiler.test_gpu_back_end import kernels, to_compile  # noqa: F401
from helpers import assert_close

import zoospore as ms
from zoospore._core.composites.attention import (
    ATTENTION,
    ATTENTION_BACKWARD,
    UNLIMITED,
    Settings,
    attend,
    for_each_head,
)
from zoospore._core.torch_private import DispatchMode
from zoospore._graph.backends.cuda.attention import library, lowering
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.runtime.program import compile_graph
from zoospore._jit.tracing import recorder

HALVES = torch.bfloat16, torch.float16


def interpreted(test):
    return pytest.mark.triton(pytest.mark.usefixtures("kernels")(test))


def heads_of(queries, keys, depth=16, dtype=torch.float16, batch=2, groups=2, group=2):
    """The queries, keys and values as a model's projections lay them out, and a cotangent."""
    generator = torch.Generator().manual_seed(queries)
    sizes = (queries, groups * group), (keys, groups), (keys, groups), (queries, groups * group)
    *heads, cotangent = (
        torch.randn(batch, *size, depth, generator=generator).to(dtype).transpose(1, 2) for size in sizes
    )
    return heads, cotangent


def check_random_case(seed):
    """On a GPU, eager mode rounds the bias."""
    assert "zoospore.attention" not in checked(*random_case(seed, HALVES), eagerly=False)


def check_long_cache(keys, empty_is_zero):
    (heads, cotangent), hidden = heads_of(1, keys), torch.rand(2, 1, 1, keys) < 0.5
    heads = [x.contiguous() for x in heads]
    hidden[0, ..., keys // 5 :] = True
    hidden[1] = empty_is_zero
    text = checked(heads, cotangent, (None, hidden, None), Settings(0.25, empty_is_zero=empty_is_zero))
    assert "Float16[4, 4, 2, 16]" in text


@interpreted
@pytest.mark.parametrize("seed", range(16))
def test_values_and_gradients(seed):
    check_random_case(seed)


@interpreted
@pytest.mark.parametrize("empty_is_zero", [False, True])
def test_one_querys_keys_are_shared_among_programs(monkeypatch, empty_is_zero):
    monkeypatch.setattr(lowering, "_LONGEST_PART", 32)
    check_long_cache(128, empty_is_zero)


@interpreted
@pytest.mark.parametrize("empty_is_zero", [False, True])
@pytest.mark.parametrize("fill", [-math.inf, None, -2.0])
def test_queries_that_see_nothing_and_scores_that_are_not_finite(fill, empty_is_zero):
    (q, k, v), _ = heads_of(20, 70, batch=1, groups=1)
    bias, hidden = torch.zeros(20, 70), torch.rand(20, 70) < 0.3
    hidden[3], bias[4], bias[5, 66], bias[6, 0], bias[7, :65] = True, -math.inf, math.inf, math.nan, -math.inf
    settings = Settings(0.25, fill=fill, empty_is_zero=empty_is_zero)
    given = [q, k, v, bias, hidden]
    graph = recorder.trace(
        lambda *xs: ATTENTION.operator(*xs, None, **settings.keywords()), [*map(TensorType.of, given)]
    )
    wanted = ATTENTION.reference(*given, None, **settings.keywords())[0]
    torch.testing.assert_close(compile_graph(graph)(given)[0], wanted, atol=4e-3, rtol=0, equal_nan=True)


@interpreted
@pytest.mark.parametrize("length", [1, 23])
def test_symbolic_sizes(kernels, length):  # noqa: F811
    heads, cotangent = heads_of(length, 3 * length + 2, groups=1)
    masks = None, torch.rand(length, 3 * length + 2) < 0.2, torch.tensor(5)
    checked(heads, cotangent, masks, Settings(0.25, UNLIMITED, 9, 0.2), dynamic=1)
    assert sum("tl.dot(" in source and "n0" in source for source, *_ in kernels) == 3


@interpreted
@pytest.mark.parametrize("shape", [(2, 3, 5, 70), (1, 1, 300, 32)])
def test_kept_bits_are_eager_modes(shape):
    key = torch.tensor(-0x123456789ABCDEF)
    graph = Builder()
    (kept,) = graph.emit(lowering.KEPT_BITS, graph.input(TensorType.of(key)), shape=shape, dropout=0.3)
    (found,) = compile_graph(graph.finish([kept]))([key])
    in_range, wanted = (lowering.KEPT_BITS.run(key, shape=shape, dropout=p)[0] for p in (0.0, 0.3))
    assert torch.equal(found & in_range, wanted)


@interpreted
def test_written_attention_with_dropout_keeps_no_scores():
    heads = written.heads(dtype=ms.float16)
    text = written.explained_and_checked(written.gradient_of(written.bert), *heads, tolerance=2e-2)
    assert text.count("kept_bits(") == 1 and "bmm(" not in text


@pytest.mark.triton
@pytest.mark.parametrize("depth", [64, 128])
def test_no_registers_are_spilled(monkeypatch, tmp_path, depth):
    launched = simulated_gpu.without_launches(monkeypatch)
    (q, k, v), _ = heads_of(512, 512, depth, torch.bfloat16, batch=1)
    padding, key = torch.zeros(1, 1, 1, 512), torch.tensor(1)

    def gradients(q, k, v, padding, key):
        out, statistics = ATTENTION.operator(q, k, v, padding, None, key, **keywords)
        return [
            out,
            *ATTENTION_BACKWARD.operator(q, out, statistics, q, k, v, padding, None, key, **keywords),
        ]

    given, keywords = [q, k, v, padding, key], Settings(0.125, after=0, dropout=0.1).keywords()
    compile_graph(recorder.trace(gradients, [*map(TensorType.of, given)]))(given)
    used = simulated_gpu.compiled(launched, tmp_path)
    assert [each["spilled"] for each in used] == [0] * 5
    assert max(each["shared"] for each in used) <= 99 * 2**10


class LibraryKernels(DispatchMode):
    """The CUDA operators in plain ones. torch's meta kernels check the arguments, and lay the results out."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        if not name.endswith(("n_attention", "h_attention", "n_attention_backward", "h_attention_backward")):
            return op(*args, **kwargs)
        self.names.append(name.removeprefix("_scaled_dot_product_"))
        made = [*op(*(x.to("meta") if isinstance(x, torch.Tensor) else x for x in args), **kwargs)]
        given = {a.name: a.default_value for a in op._schema.arguments}
        given |= dict(zip(given, args, strict=False)) | kwargs
        q, k, v = (
            for_each_head(given[x].float(), given["query"].shape[1]) for x in ("query", "key", "value")
        )
        scores = q @ k.mT * given["scale"]
        scores += torch.full_like(scores, -math.inf).triu(1) if given["is_causal"] else 0
        assert given["dropout_p"] == 0 and given.get("compute_log_sumexp", True)
        results = [scores.softmax(3) @ v, scores.logsumexp(3)]
        if "backward" in name:
            g, out, log_sums = (given[x] for x in ("grad_out", "out", "logsumexp"))
            assert (given["max_q"], given["max_k"]) == scores.shape[2:] and g.stride() == out.stride()
            assert log_sums.is_contiguous() and log_sums.ndim == 3 + ("cudnn" in name)
            weights = (scores - log_sums.view(*q.shape[:3], 1)).exp()
            slopes = weights * (g.float() @ v.mT - (g.float() * out).sum(3, True)) * given["scale"]
            shared = (
                x.unflatten(1, (given["key"].shape[1], -1)) for x in (slopes.mT @ q, weights.mT @ g.float())
            )
            results = [slopes @ k, *(x.sum(2) for x in shared)]
        for at, result in enumerate(results):
            made[at] = torch.empty_like(made[at], device="cpu").copy_(result.view(made[at].shape))
        return tuple(made)


def check_causal(queries, keys, after, **options):
    heads, cotangent = heads_of(queries, keys, dtype=torch.bfloat16)
    return checked(heads, cotangent.contiguous(), (None,) * 3, Settings(0.3, after=after), **options)


@interpreted
@pytest.mark.parametrize(
    ("chosen", "name"), [(library.CUDNN, "cudnn"), (library.FLASH, "flash"), (None, None)]
)
@pytest.mark.parametrize(("queries", "keys", "after", "dynamic"), [(9, 9, 0, 0), (5, 12, UNLIMITED, 1)])
def test_the_librarys_gradient_takes_the_saved_statistics(
    monkeypatch, chosen, name, queries, keys, after, dynamic
):
    mode, tried = LibraryKernels(), library._tried

    def in_mode(*arguments):
        with mode:
            return tried(*arguments)

    monkeypatch.setattr(library, "kernel_for", lambda *_: chosen)
    monkeypatch.setattr(library, "_tried", in_mode)
    assert "library_attention_backward(" in check_causal(queries, keys, after, dynamic=dynamic)
    assert mode.names == ([f"{name}_attention", f"{name}_attention_backward"] if name else [])


@interpreted
def test_a_causal_mask_over_more_keys_than_queries_is_not_the_librarys():
    """Flash attention would align it with the last key."""
    assert "library_attention" not in check_causal(5, 12, 0)


def test_a_kernel_that_the_library_refuses_is_done_without(monkeypatch):
    """A CPU has no such operator."""
    monkeypatch.setattr(library, "kernel_for", lambda *_: library.FLASH)
    heads, _ = heads_of(4, 4)
    with pytest.warns(UserWarning, match="refused its operands"):
        out, _ = library.FORWARD.run(*heads, scale=0.25, is_causal=True, is_fixed=True)
    assert_close(out.numpy(), attend(*heads, Settings(0.25, after=0)).numpy(), 1e-3)
    assert library.chosen_attention(*heads, True) == library.FLASH
