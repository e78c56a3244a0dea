"""Gradients of integer tensors. The literal values are MindSpore 2.7.1's wherever it has an answer."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import assert_close, floats
from operators.record import flat, records

import zoospore as ms
from zoospore import Parameter, Tensor, grad, nn, ops


def ints(*values, dtype=ms.int32):
    return Tensor(values, dtype)


X, REAL = ints(3, 5, 8), floats(1.5, 2.5, 3.5)


def overwritten(x):
    y = x * 2
    y[1] = x[0] * 7
    return y * y


def written_through_a_view(x):
    y = x * 1
    y[1:].mul_(x[0])
    return y


def written_into_floats(x):
    y = ops.zeros(3)
    y[1:] = x[:2]
    return y * 4


def hooked_after_use(x):
    y = x * 2
    result = y * x
    y.register_hook(lambda gradient: gradient * 10)
    return result


def hooked_view(x):
    y = x[1:]
    y.register_hook(lambda gradient: gradient * 10)
    return y.sum() + x.sum()


OPERATORS = {
    "gather_nd": (lambda x: ops.gather_nd(x, Tensor([[2], [0]])), (1, 0, 1)),
    "tile": (lambda x: ops.tile(x, (2,)), (2, 2, 2)),
    "cumsum": (lambda x: ops.cumsum(x, 0), (3, 2, 1)),
    "cumprod": (lambda x: ops.cumprod(x, 0), (46, 27, 15)),
    "sort": (lambda x: ops.sort(x, descending=True)[0] * ints(1, 2, 3), (3, 2, 1)),
    "mean": (lambda x: (x * 6).mean(), (2, 2, 2)),
    "true division": (lambda x: x * 10 / 4, (2, 2, 2)),
    "RealDiv": (lambda x: ops.RealDiv()(x, ints(2, 2, 2)) * 6, (3, 3, 3)),
    "floor division": (lambda x: x * 10 // 2, (0, 0, 0)),
    "round": (ops.round, (0, 0, 0)),
    "modulo": (lambda x: 20 % x, (-6, -4, -2)),
    "bitwise": (lambda x: (x & 3) + x, (1, 1, 1)),
    "segment sum": (lambda x: ops.unsorted_segment_sum(x, x // 8, 2) * ints(2, 3), (2, 2, 3)),
    "segment product": (lambda x: ops.unsorted_segment_prod(x, ints(0, 0, 1), 2), (5, 3, 1)),
    "values and indices": (lambda x: x[x % 3], (1, 0, 2)),
    "unravel_index": (lambda x: ops.UnravelIndex()(x, ints(3, 3))[0], (0, 0, 0)),
    "an order": (lambda x: ops.polygamma(x[0], REAL), (0, 0, 0)),
    "stop_gradient": (lambda x: ops.stop_gradient(x) * x, (3, 5, 8)),
    "truncated at a cast": (lambda x: x.float() * 0.5 + x.float() * 0.5, (0, 0, 0)),
    "truncated at a promotion": (lambda x: (x * 4) * REAL, (4, 8, 12)),
    "through floats and back": (lambda x: (x.float() * 2.5).int() * 2, (5, 5, 5)),
    "overwritten": (overwritten, (318, 0, 64)),
    "written through a view": (written_through_a_view, (14, 3, 3)),
    "written into floats": (written_into_floats, (4, 4, 0)),
    "hooked after use": (hooked_after_use, (66, 110, 176)),
    "hooked view": (hooked_view, (1, 11, 11)),
    "second order": (grad(lambda x: x * x * x), (18, 30, 48)),
    "second order through floats": (grad(lambda x: x.float() ** 3), (18, 30, 48)),
    "third order": (grad(grad(lambda x: x * x * x)), (6, 6, 6)),
    "vmap": (ms.vmap(ops.square), (6, 10, 16)),
    "recompute": (lambda x: ms.recompute(lambda x: x * x * x, x), (27, 75, 192)),
}


def test_operators(mode):
    found = mode(lambda x: [grad(function)(x) for function, _ in OPERATORS.values()])(X)
    assert {g.dtype for g in found} == {ms.int32}
    assert dict(zip(OPERATORS, (tuple(g.tolist()) for g in found), strict=True)) == {
        name: expected for name, (_, expected) in OPERATORS.items()
    }


@pytest.mark.parametrize("name", ["cumsum", "mean", "segment product", "through floats and back", "round"])
def test_a_compiled_function_under_an_eager_gradient(name):
    function, expected = OPERATORS[name]
    assert_close(grad(ms.jit(function))(X), ints(*expected))


def total(results):
    numbers = [r for r in flat(results) if isinstance(r, Tensor) and r.dtype != ms.bool_]
    weights = [Tensor(5040.0 * (np.arange(r.size) % 5 + 1).reshape(r.shape)) for r in numbers]
    return sum((r.astype(ms.float64) * w).sum() for r, w in zip(numbers, weights, strict=True))


#: They round or cast, so that their derivative is not the same for integers and floats; or they overflow.
UNLIKE_FLOATS = {"ops.cast", "ops.frac", "ops.orgqr", "ops.ormqr", "numpy.pad"}


@pytest.mark.slow
def test_every_operator_that_takes_integers_has_its_float_gradient():
    compared, wrong = 0, []
    for record in records():
        name, positions = record.names.split()[0], record.float_positions
        if not positions or name in UNLIKE_FLOATS:
            continue
        whole, real, rng = list(record.inputs), list(record.inputs), np.random.default_rng(0)
        for at in positions:
            whole[at] = (rng.permutation(whole[at].size) + 1).reshape(whole[at].shape).astype(np.int32)
            real[at] = whole[at].astype(np.float64)
        function = record.function(ms, name)
        gradient = grad(lambda *tensors, function=function: total(function(*tensors)), positions)
        try:
            with warnings.catch_warnings(action="ignore"):
                function(*map(Tensor, whole))
                expected = [g.asnumpy() for g in flat(gradient(*map(Tensor, real)))]
        except (TypeError, ValueError, RuntimeError, IndexError):
            continue
        if all((np.abs(each) < 2**31).all() for each in expected):
            compared += 1
            pairs = zip(flat(gradient(*map(Tensor, whole))), expected, strict=True)
            # Truncation on the way costs a few units, of thousands.
            wrong += [name for got, want in pairs if not np.allclose(got.asnumpy(), want, 1e-3, 50)]
    assert wrong == [] and compared > 500


def test_other_transforms(mode):
    def each(x):
        return (
            ms.jvp(ops.square, x, ints(1, 2, 3))[1],
            ms.jvp(lambda x: x.float() * 0.5, x, ints(1, 2, 3))[1],
            ms.vjp(ops.square, x)[1](ints(1, 2, 3))[0],
            ms.vmap(grad(ops.square))(x),
            ms.jacfwd(ops.square)(x),
            ms.jacrev(ops.square)(x),
        )

    jacobian = ops.diag(X * 2)
    expected = ints(6, 20, 48), floats(0.5, 1, 1.5), ints(6, 20, 48), X * 2, jacobian, jacobian
    assert_close(mode(each)(X), expected)


def test_weights(mode):
    w, frozen = Parameter(ints(2, 3, 4), "w"), Parameter(ints(1, 1, 1), "frozen", requires_grad=False)
    found = mode(grad(lambda x: w * w * frozen * x, 0, [w, frozen]))(REAL)
    assert_close(found, (floats(4, 9, 16), (ints(4, 12, 24), ints(0, 0, 0))))


class Triple(nn.Cell):
    def construct(self, x):
        return 3 * x

    def bprop(self, x, out, dout):
        assert x.dtype == out.dtype == dout.dtype == ms.int32
        return (dout * 50 + x,)


def test_bprop(mode):
    cell = Triple()
    found = mode(lambda x: (grad(cell)(x), grad(grad(cell))(x), ms.jvp(cell, x, x)[1]))(X)
    assert_close(found, (X + 50, ints(1, 1, 1), X * 50))


@pytest.mark.parametrize("inner", [lambda f: f, ms.jit, lambda f: ms.vmap(f)], ids=["eager", "jit", "vmap"])
def test_a_float_gradient_of_an_integer_gradient(inner):
    by_integer = inner(grad(lambda a, b: a * a * b * b, 1))
    with warnings.catch_warnings(action="ignore", category=ms.FallbackWarning):
        assert_close(grad(by_integer)(REAL, X), floats(18, 50, 112))
    assert not torch.overrides.has_torch_function((REAL._data,))


def test_a_gradient_inside_a_hook():
    def function(x):
        return ops.InsertGradientOf(lambda g: g * grad(ops.square)(X))(x)

    assert_close(grad(function)(REAL), floats(6, 10, 16))
    assert not torch.overrides.has_torch_function((REAL._data,))


def test_tensor_control_flow_falls_back():
    def function(x):
        while x.sum() < 100:
            x = x * 2
        return x

    with pytest.warns(ms.FallbackWarning, match="gradient of an integer tensor"):
        assert_close(ms.jit(grad(function))(X), ints(8, 8, 8))


def test_indices_and_labels_do_not_stop_a_graph():
    table = Parameter(floats([1, 2], [3, 4]))

    def loss(scale, ids):
        picked = ops.gather(table, ids, 0) if scale > 0 else table
        return ops.cross_entropy(picked * scale, ids)

    gradient, arguments = grad(loss, (0, 1)), (Tensor(2.0), ints(1, 0))
    assert_close(ms.jit(gradient, fullgraph=True)(*arguments), (grad(loss)(*arguments), ints(0, 0)))


def test_results_are_exact_and_gradients_wrap(mode):
    large = ints(2**60 + 1, dtype=ms.int64)
    value, gradient = mode(ms.value_and_grad(lambda x: x * 3))(large)
    assert (value.tolist(), gradient.tolist()) == ([3 * 2**60 + 3], [3])
    assert grad(lambda x: x * x * x)(ints(10, 3, dtype=ms.int8)).tolist() == [44, 27]
    assert grad(lambda x: 9 - x)(ints(1, dtype=ms.uint8)).tolist() == [255]


@pytest.mark.parametrize("function", [ops.square, ops.amax])
def test_a_gradient_that_would_be_inexact_is_refused(mode, function):
    with pytest.raises(OverflowError, match=r"2\*\*53"):
        mode(grad(function))(ints(2**60, 2**60 + 1, dtype=ms.int64))


def test_a_large_integer_that_is_not_chosen_does_no_harm(mode):
    assert mode(grad(ops.amax))(ints(-(2**63), 4, dtype=ms.int64)).tolist() == [0, 1]


def test_an_overflowing_loss_does_not_stop_the_float_gradients():
    of_floats, _ = grad(lambda x, labels: x * (labels * 2) * float("inf"), (0, 1))(REAL, X.long())
    assert of_floats.isinf().all()


def test_float_gradients_run_without_shadows():
    def function(x, ids):
        assert not torch.overrides.has_torch_function((x._data,))
        return x[ids] * ids

    assert_close(grad(function)(REAL, ints(2, 1)), floats(0, 1, 2))


def test_integer_weights_in_another_thread_are_refused():
    w = Parameter(X)
    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="another thread"):
        grad(lambda: pool.submit(lambda: w * 2).result() * 3, None, w)()
