"""The `*Grad` operators: against finite differences of their forward operators, and under transforms."""

from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from helpers import assert_close, floats, normal
from operators.gradient_cases import CASES, backward, forward, prepared, samples, vocabulary
from zoospore.ops.operations import _grad_ops as G

import zoospore as ms
from zoospore import Tensor, ops
from zoospore._compat import gradients


@pytest.fixture(scope="module")
def names():
    return vocabulary(ms)


@pytest.mark.parametrize("call", CASES)
def test_it_is_the_derivative(call, names):
    operands, results, cotangent = prepared(ms, names, call, np.float64)
    found = backward(names, call, operands, results, cotangent)
    assert [each.shape for each in found] == [each.shape for each in operands]
    directions = [Tensor(samples(each.shape, 20 + at)) for at, each in enumerate(operands)]
    ahead, behind = (
        forward(names, call, [x + step * v for x, v in zip(operands, directions, strict=True)])[0]
        for step in (1e-4, -1e-4)
    )
    expected = float(((ahead - behind) * cotangent).sum()) / 2e-4
    assert abs(expected) > 3e-4
    along = sum(float((each * v).sum()) for each, v in zip(found, directions, strict=True))
    assert along == pytest.approx(expected, rel=2e-3, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("call", CASES)
def test_it_compiles(call, names):
    operands, results, cotangent = prepared(ms, names, call, np.float32)
    function = eval(f"lambda {', '.join('xwbc'[: len(operands)])}, y, ys, d: {call}", dict(names))
    arguments = *operands, results[0], results, cotangent
    assert_close(ms.jit(function, fullgraph=True)(*arguments), function(*arguments), 1e-4)


def test_every_operator_is_tested():
    text = Path(__file__).read_text()
    called = {call.partition("(")[0] for call in CASES}
    assert [name for name in gradients.__all__ if name not in called and f"G.{name}(" not in text] == []


def test_second_derivatives_of_normalisations():
    x, dy, gamma, v, u = (
        normal(3, 4),
        normal(3, 4, seed=1),
        normal(4),
        normal(3, 4, seed=2),
        normal(4, seed=1),
    )
    for normalise, axis, operator in [
        (lambda x, gamma, beta: ops.LayerNorm(1, 1, 1e-12)(x, gamma, beta)[0], 1, G.LayerNormGradGrad()),
        (
            lambda *given: ops.batch_norm(given[0], u * 0, u * 0, *given[1:], True),
            0,
            G.BatchNormGradGrad(True),
        ),
    ]:
        first_order = lambda x, dy, gamma, f=normalise: ms.vjp(f, x, gamma, u)[1](dy)  # noqa: E731
        expected = ms.vjp(first_order, x, dy, gamma)[1](v, u, u * 2)
        mean, variance = x.mean(axis), x.var(axis)
        saved = (variance, mean, gamma) if axis else (gamma, mean, variance)
        assert_close(operator(x, dy, *saved, v, u, u * 2), expected, 1e-4)


def test_the_ranks_sums_give_batch_norms_gradient():
    x, dy, weight = normal(4, 3), normal(4, 3, seed=1), normal(3)
    saved = x.mean(0), (x.var(0) + 1e-5) ** -0.5, weight
    total, moment, *others = G.BatchNormReduceGrad()(dy, x, *saved, True, True, True)
    dx = G.BatchNormElemtGrad()(dy, x, *saved, total, moment, floats(1, 3))
    assert_close([dx, *others], G.BatchNormGrad(True)(dy, x, weight, x.mean(0), x.var(0), weight))


def test_second_derivatives_of_maxima_pick_from_the_direction():
    x, v = normal(1, 2, 4, 4), normal(1, 2, 4, 4, seed=1)
    y, positions = ops.MaxPoolWithArgmax(2)(x)
    picked = v.flatten()[positions]
    assert_close(G.MaxPoolGradGrad(2)(x, y, v), picked)
    assert_close(G.MaxPoolGradGradWithArgmax(2)(x, v, positions), picked)
    assert_close(G.MaxPool3DGradGrad((1, 2, 2))(x[None], y[None], v[None]), picked[None])
    a, b, da, db = floats(1, 5), floats(3), floats(10, 20), floats(30)
    assert_close(G.MaximumGradGrad()(a, b, da, db), [a * 0, b * 0, floats(30, 20)])
    assert_close(G.MinimumGradGrad(grad_y=False)(a, b, da, db), [a * 0, b * 0, floats(10, 0)])


def test_a_gamma_sample_moves_with_its_quantile():
    alpha, quantiles = np.array([0.5, 3.0]), np.array([0.2, 0.9])
    at = [scipy.stats.gamma.ppf(quantiles, alpha + step) for step in (0, 1e-6, -1e-6)]
    assert_close(G.RandomGammaGrad()(Tensor(alpha), Tensor(at[0])), (at[1] - at[2]) / 2e-6)


def test_ctc_gives_the_gradient_of_its_loss():
    scores, rest = ops.log_softmax(normal(4, 1, 3)), (Tensor([[1, 2]]), (4,), (2,))
    expected = ms.grad(lambda scores: ops.CTCLossV2()(scores, *rest)[0])(scores)
    assert_close(G.CTCLossV2Grad(0)(floats(1), scores, *rest, *ops.CTCLossV2()(scores, *rest)), expected)


def test_the_bookkeeping_of_concatenation_and_broadcasting():
    assert G.ConcatOffset(3, -1)([normal(2, 3), normal(2, 1), normal(2, 2)]).tolist() == [
        [0, 0],
        [0, 3],
        [0, 4],
    ]
    assert [each.tolist() for each in G.DynamicBroadcastGradientArgs()((4, 1, 3), (2, 1))] == [[1], [0, 2]]


@pytest.mark.parametrize("dtype", [ms.int32, ms.uint8, ms.float16, ms.complex64])
def test_the_result_has_the_operands_dtype(dtype):
    found = G.PadV3Grad("edge")(Tensor([[[1, 2, 3]]]).astype(dtype), (1, 0))
    assert_close(found, Tensor([[[3, 3]]]).astype(dtype))


def test_transforms_pass_through():
    x, dy = normal(2, 3), normal(2, 3, seed=1)
    second = ms.grad(G.AtanGrad(), (0, 1))
    assert_close(second(x, dy), [-2 * x * dy / (1 + x * x) ** 2, 1 / (1 + x * x)])
    assert_close(ms.vmap(G.AtanGrad())(x, dy), dy / (1 + x * x))


def test_bad_operands_are_refused():
    with pytest.raises(ValueError, match="has shape"):
        G.ReluGrad()(normal(2), normal(3))
    with pytest.raises(TypeError, match="must be a Tensor"):
        G.AbsGrad()(1.0, normal(1))
    with pytest.raises(ValueError, match="reduction"):
        G.KLDivLossGrad("most")
