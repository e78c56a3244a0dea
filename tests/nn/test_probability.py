"""Distributions against scipy.stats, bijectors against their derivatives, and Bayesian layers."""

import numpy as np
import pytest
from helpers import assert_close, floats, normal
from scipy import stats

import zoospore as ms
from zoospore import Tensor, nn
from zoospore.nn.probability import bijector, bnn_layers, distribution

#: For each kind: SciPy's twin, the parameters, and those of a second member for the divergence.
KINDS = {
    "Normal": (stats.norm, (1, 2), (0, 3)),
    "HalfNormal": (stats.halfnorm, (0.25, 2), None),
    "LogNormal": (lambda loc, scale: stats.lognorm(scale, scale=np.exp(loc)), (0.2, 0.5), (0, 1)),
    "Laplace": (stats.laplace, (1, 2), None),
    "Cauchy": (stats.cauchy, (1, 2), (0, 3)),
    "Logistic": (stats.logistic, (1, 2), None),
    "Gumbel": (stats.gumbel_r, (1, 2), (0, 3)),
    "StudentT": (stats.t, (5, 1, 2), None),
    "Uniform": (lambda low, high: stats.uniform(low, high - low), (0.25, 3), (0, 4)),
    "Exponential": (lambda rate: stats.expon(scale=1 / rate), (2,), (0.5,)),
    "Gamma": (lambda a, rate: stats.gamma(a, scale=1 / rate), (2, 3), (1.5, 1)),
    "Beta": (stats.beta, (2, 3), (1.5, 2)),
    "Bernoulli": (stats.bernoulli, (0.3,), (0.6,)),
    "Geometric": (lambda p: stats.geom(p, -1), (0.3,), (0.6,)),
    "Poisson": (stats.poisson, (2.5,), None),
    "Categorical": (
        lambda p: stats.rv_discrete(values=(range(3), p))(),
        ([0.2, 0.3, 0.5],),
        ([0.6, 0.2, 0.2],),
    ),
}
FUNCTIONS = {"cdf": "cdf", "log_cdf": "logcdf", "survival_function": "sf", "log_survival": "logsf"}


def log_density(twin):
    return twin.logpmf if isinstance(twin.dist, stats.rv_discrete) else twin.logpdf


@pytest.mark.parametrize("kind", KINDS)
def test_against_scipy(kind, mode):
    make, parameters, _ = KINDS[kind]
    twin, ours = make(*parameters), getattr(distribution, kind)(*parameters)
    points = np.array([0, 1] if isinstance(twin.dist, stats.rv_discrete) else [-1, 0.5, 2], np.float32)
    expected = {name: getattr(twin, theirs)(points) for name, theirs in FUNCTIONS.items()}
    expected |= {"log_prob": log_density(twin)(points), "prob": np.exp(log_density(twin)(points))}
    moments = {} if kind == "Cauchy" else {"mean": twin.mean(), "sd": twin.std(), "var": twin.var()}
    moments |= {} if kind == "Poisson" else {"entropy": twin.entropy()}

    def everything(x):
        return [ours(name, x) for name in expected], [ours(name) for name in moments], ours.sample((2000,))

    values, found, samples = mode(everything)(Tensor(points))
    for actual, wanted in zip([*values, *found], [*expected.values(), *moments.values()], strict=True):
        np.testing.assert_allclose(actual.asnumpy(), wanted, rtol=1e-4, atol=1e-6)
    assert (samples.shape, samples.dtype) == ((2000,), ours.dtype)
    quartiles = twin.ppf([0.25, 0.5, 0.75])
    assert_close((samples.asnumpy()[:, None] <= quartiles).mean(0), twin.cdf(quartiles), 0.03)


@pytest.mark.parametrize("kind", [kind for kind, row in KINDS.items() if row[2]])
def test_divergence(kind):
    make, first, second = KINDS[kind]
    p, q = make(*first), make(*second)
    points = p.ppf((np.arange(20000) + 0.5) / 20000)
    expected = (log_density(p)(points) - log_density(q)(points)).mean()
    unbound = getattr(distribution, kind)(*[None] * len(first))
    assert_close(unbound.kl_loss(kind, *second, *first), expected, 2e-3)
    assert_close(unbound.cross_entropy(kind, *second, *first), expected + p.entropy(), 2e-3)


def test_batches_and_modes():
    classes = distribution.Categorical([[0.2, 0.3, 0.5], [0.1, 0.8, 0.1]])
    assert_close(classes.mode(), Tensor([2, 1], ms.int32))
    assert_close(classes.prob(Tensor([[1], [2]])), np.array([[0.3, 0.8], [0.5, 0.1]]))
    assert classes.sample((4,)).shape == (4, 2)
    assert_close(distribution.Gamma(3, [1, 2]).mode(), floats(2, 1))
    assert distribution.Normal(sd=1).sample((4,), mean=floats(1, 2, 3)).shape == (4, 3)


def test_a_distribution_made_in_a_graph_passes_gradients(mode):
    def log_likelihood(mean):
        return distribution.Normal(mean, 2.0).log_prob(floats(1, 1))

    assert_close(mode(ms.grad(log_likelihood))(floats(0, 3)), floats(0.25, -0.5))


def test_wrong_parameters():
    with pytest.raises(ValueError, match="'sd' must be positive"):
        distribution.Normal(0, -1)
    with pytest.raises(TypeError, match="'mean' must be given"):
        distribution.Normal().mean()
    with pytest.raises(ValueError, match="'dist'"):
        distribution.Normal(0, 1).kl_loss("Beta", 1, 1)


def test_a_subclass_gets_what_follows_from_its_methods(mode):
    class Decay(distribution.Distribution):
        def _log_survival(self, value):
            return -value

    decay = Decay(None, ms.float32, "Decay", {})
    assert_close(mode(lambda x: decay.log_cdf(x))(floats(1)), stats.expon.logcdf([1]))
    with pytest.raises(NotImplementedError):
        decay.prob(floats(1))


@pytest.mark.parametrize(
    ("mapping", "formula"),
    [
        (bijector.Exp(), np.exp),
        (bijector.PowerTransform(2.0), lambda x: np.sqrt(1 + 2 * x)),
        (bijector.ScalarAffine(-2.0, 1.0), lambda x: 1 - 2 * x),
        (bijector.Softplus(2.0), lambda x: np.log1p(np.exp(2 * x)) / 2),
        (bijector.GumbelCDF(1.0, 2.0), stats.gumbel_r(1, 2).cdf),
        (bijector.Invert(bijector.Exp()), np.log),
    ],
)
def test_bijector(mapping, formula, mode):
    def everything(x):
        y = mapping("forward", x)
        return (
            y,
            mapping.inverse(y),
            mapping.forward_log_jacobian(x) + 0 * x,
            mapping.inverse_log_jacobian(y) + 0 * x,
        )

    x = np.array([0.5, 2])
    slope = np.log(np.abs(formula(x + 1e-6) - formula(x - 1e-6)) / 2e-6)
    assert_close(mode(everything)(Tensor(x)), (formula(x), x, slope, -slope))


def test_a_decreasing_transform(mode):
    flipped = distribution.TransformedDistribution(
        bijector.ScalarAffine(-2.0, 1.0), distribution.Normal(1, 2), seed=3
    )
    found = mode(lambda x: (flipped.cdf(x), flipped.prob(x), flipped.mean()))(floats(0.5))
    assert_close(found, (stats.norm(-1, 4).cdf([0.5]), stats.norm(-1, 4).pdf([0.5]), -1))
    assert (bijector.Exp()(distribution.Normal(0, 1)).sample((9,)) > 0).all()


def test_a_bayesian_network_learns(context_mode):
    layers = (
        bnn_layers.ConvReparam(1, 2, 3, has_bias=True),
        nn.Flatten(),
        bnn_layers.DenseReparam(8, 4, "tanh"),
    )
    net = nn.SequentialCell(*layers, bnn_layers.DenseLocalReparam(4, 1))
    loss = bnn_layers.WithBNNLossCell(net, nn.MSELoss(), bnn_factor=1e-6)
    step = nn.TrainOneStepCell(loss, nn.Adam(net.trainable_params(), 0.05))
    losses = [float(step(normal(4, 1, 2, 2), normal(4, 1))) for _ in range(20)]
    assert losses[-1] < losses[0] / 2


def test_the_divergence_of_a_layer():
    layer = bnn_layers.DenseReparam(3, 2, has_bias=False)
    mean, raw = (weight.asnumpy() for weight in layer.trainable_params())
    sd = np.log1p(np.exp(raw)) + 1e-6
    assert_close(
        layer.compute_kl_loss(), (np.log(sd / 0.1) + (0.01 + mean**2) / (2 * sd**2) - 0.5).sum(), 1e-4
    )
