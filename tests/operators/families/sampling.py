"""Samplers and dropout. A sample is judged by the Kolmogorov-Smirnov or the chi-squared test."""

import numpy as np
from operators.record import Op, real
from scipy import special, stats

N = 2000
SIZE = (N // 2, 2)
BLANK = np.zeros(SIZE, np.float32)
WEIGHTS = np.array([1, 3, 0, 4], np.float32)
ROWS = np.tile(WEIGHTS, (N, 1))
CLASSES = np.array([[1, 3], [0, 3]])
#: A right sampler fails with this probability, and the seed is fixed.
RARE = 1e-4


def follows(distribution):
    return lambda sample: stats.kstest(sample.ravel(), distribution.cdf).pvalue > RARE


def in_proportion(weights, first=0):
    def check(sample):
        probabilities = np.asarray(weights, float) / np.sum(weights, dtype=float)
        counts = np.bincount(sample.astype(int).ravel() - first, minlength=len(probabilities))
        possible = probabilities > 0
        return (
            not counts[~possible].any()
            and stats.chisquare(counts[possible], probabilities[possible] * sample.size).pvalue > RARE
        )

    return check


def counts_at(rate):
    return lambda sample: in_proportion([*stats.poisson(rate).pmf(range(6)), stats.poisson(rate).sf(5)])(
        sample.clip(0, 6)
    )


def columns(*checks):
    return lambda sample: all(check(column) for check, column in zip(checks, sample.T, strict=True))


def is_shuffled(sample):
    return sorted(sample) == list(range(len(sample))) != list(sample)


def draw(names, call, check, *inputs, shape=SIZE, traits="", **fields):
    return Op(
        names, lambda *_: np.zeros(shape), inputs, call, traits=f"random {traits}", check=check, **fields
    )


def filling(names, call, check, **fields):
    def filled(op, x):
        assert call(op, x) is x
        return x

    return draw(names, lambda op, x: filled(op, x.copy()), check, BLANK, **fields)


def number(value, dtype=np.float32):
    return np.array(value, dtype)


def dropped(sample, p=0.25):
    """Ones after dropout."""
    return np.allclose(sample[sample != 0], 1 / (1 - p)) and in_proportion([p, 1 - p])(sample != 0)


def dropped_by_channel(sample):
    rows = sample.reshape(N, -1)
    return (rows == rows[:, :1]).all() and dropped(rows[:, 0])


def channels(names, rank, **fields):
    ones = np.ones((*SIZE, *[2] * rank), np.float32)
    return draw(names, lambda op, x: op(x, 0.25), dropped_by_channel, ones, shape=ones.shape, **fields)


def masked_channels(name, rank):
    ones = np.ones((*SIZE, *[2] * rank), np.float32)
    return Op(
        name,
        lambda x: (x, x),
        (ones,),
        dtype=(np.float32, bool),
        traits="random",
        attributes=(0.75,),
        check=lambda y, kept: dropped_by_channel(y) and (kept == (y != 0)).all(),
        misuse=(lambda op, x: op(x[0]), ValueError),
    )


def candidates(names, call, probabilities, **fields):
    def check(drawn, of_true, of_drawn):
        return (
            in_proportion(probabilities)(drawn)
            and np.allclose(of_true, N * probabilities[CLASSES])
            and np.allclose(of_drawn, N * probabilities[drawn])
        )

    return Op(
        names,
        lambda c: (np.zeros(N), c, np.zeros(N)),
        (CLASSES,),
        call,
        (np.int64, np.float32, np.float32),
        "random",
        check=check,
        **fields,
    )


def chosen_from_mask(places, is_real):
    return list(is_real) == [1, 1, 1, 0, 0] and sorted(places.tolist()) == [
        [0, 0],
        [0, 0],
        [0, 0],
        [0, 1],
        [1, 1],
    ]


UNIFORM, NORMAL = follows(stats.uniform()), follows(stats.norm())
DICE = in_proportion([1] * 4, 2)
EVEN, FALLING = np.full(5, 0.2), np.log1p(1 / np.arange(1, 6)) / np.log(6)
PAIR, LOGITS = number([0.5, 3]), np.log(number([[1, 3, 4]]))
MASK = WEIGHTS.reshape(2, 2) > 0
RECORDS = [
    draw("ops.rand mint.rand", lambda op: op(*SIZE), UNIFORM, misuse=(lambda op: op(-1), ValueError)),
    draw("ops.UniformReal", lambda op: op(SIZE), UNIFORM, attributes=(3, 4)),
    draw("ops.randn mint.randn ops.standard_normal ops.StandardNormal", lambda op: op(SIZE), NORMAL),
    draw("ops.rand_like mint.rand_like", lambda op, x: op(x), UNIFORM, BLANK),
    draw("ops.randn_like mint.randn_like", lambda op, x: op(x), NORMAL, BLANK),
    draw(
        "ops.randint mint.randint",
        lambda op: op(2, 6, SIZE),
        DICE,
        dtype=np.int64,
        misuse=(lambda op: op(2, 2, SIZE), ValueError),
    ),
    draw("mint.randint", lambda op: op(4, SIZE) + 2, DICE, dtype=np.int64),
    draw("ops.randint_like mint.randint_like", lambda op, x: op(x, 2, 6), DICE, BLANK.astype(np.int32)),
    draw(
        "ops.UniformInt",
        lambda op, *ends: op(SIZE, *ends),
        DICE,
        number(2, np.int32),
        number(6, np.int32),
        misuse=(lambda op, low, high: op(SIZE, high, low), ValueError),
    ),
    draw(
        "ops.uniform",
        lambda op, *ends: op(SIZE, *ends),
        columns(follows(stats.uniform(0.5, 3.5)), follows(stats.uniform(3, 1))),
        PAIR,
        number(4),
    ),
    draw("Tensor.uniform", lambda op, x: op(x, 1.0, 3.0), follows(stats.uniform(1, 2)), BLANK),
    draw(
        "ops.normal",
        lambda op, *given: op((N // 2, 1), *given),
        columns(follows(stats.norm(0.5, 2)), follows(stats.norm(3, 2))),
        PAIR,
        number(2),
    ),
    draw(
        "mint.normal",
        lambda op: op(1.0, 2.0, SIZE),
        follows(stats.norm(1, 2)),
        misuse=(lambda op: op(1.0, -2.0, SIZE), RuntimeError),
    ),
    draw("mint.normal", lambda op, mean: op(mean, 2.0), follows(stats.norm(1, 2)), BLANK + 1),
    draw("ops.standard_laplace ops.StandardLaplace", lambda op: op(SIZE), follows(stats.laplace())),
    draw(
        "ops.laplace", lambda op, *given: op(SIZE, *given), follows(stats.laplace(1, 2)), number(1), number(2)
    ),
    draw("ops.Cauchy", lambda op: op(), follows(stats.cauchy(1, 2)), attributes=(list(SIZE), 1.0, 2.0)),
    draw("Tensor.cauchy", lambda op, x: op(x, 1.0, 2.0), follows(stats.cauchy(1, 2)), BLANK),
    draw(
        "ops.LogNormalReverse Tensor.log_normal",
        lambda op, x: op(x),
        follows(stats.lognorm(2, scale=np.e)),
        BLANK,
    ),
    draw(
        "ops.TruncatedNormal",
        lambda op, size: op(size),
        follows(stats.truncnorm(-2, 2)),
        np.array(SIZE),
        dtype=np.float32,
        traits="sized_by_values",
    ),
    draw(
        "ops.ParameterizedTruncatedNormal",
        lambda op, *given: op(SIZE[::-1], *given).T,
        columns(follows(stats.truncnorm(-1, 0.25, 0.5, 2)), follows(stats.truncnorm(9, 10, 3, 1))),
        PAIR,
        number([2, 1]),
        number([-1.5, 12]),
        number([1, 13]),
        misuse=(
            lambda op, mean, deviation, low, high: op(SIZE[::-1], mean, deviation, high, low),
            ValueError,
        ),
    ),
    draw(
        "ops.gamma ops.Gamma",
        lambda op, *given: op(SIZE, *given),
        columns(follows(stats.gamma(0.5, scale=2)), follows(stats.gamma(3, scale=2))),
        PAIR,
        number(2),
    ),
    draw(
        "ops.random_gamma ops.RandomGamma",
        lambda op, alpha: op(SIZE[:1], alpha),
        columns(follows(stats.gamma(0.5)), follows(stats.gamma(3))),
        PAIR,
        misuse=(lambda op, alpha: op(SIZE, -alpha), ValueError),
    ),
    draw("ops.poisson ops.Poisson", lambda op, rate: op(SIZE, rate), counts_at(3), number(3), dtype=np.int32),
    draw(
        "ops.random_poisson",
        lambda op, rate: op(SIZE[:1], rate),
        columns(counts_at(2), counts_at(3)),
        number([2, 3]),
    ),
    draw("ops.RandomPoisson", lambda op, rate: op(SIZE, rate), counts_at(3), number(3), dtype=np.int64),
    draw(
        "ops.bernoulli ops.Bernoulli",
        lambda op, x: op(x, 0.25),
        in_proportion([3, 1]),
        BLANK,
        misuse=(lambda op, x: op(x, x + 2), ValueError),
    ),
    draw(
        "mint.bernoulli ops.bernoulli_ext Tensor.bernoulli",
        lambda op, p: op(p),
        columns(in_proportion([3, 1]), np.all),
        BLANK + number([0.25, 1]),
    ),
    filling("ops.bernoulli_ Tensor.bernoulli_", lambda op, x: op(x, 0.25), in_proportion([3, 1])),
    filling("ops.normal_ Tensor.normal_", lambda op, x: op(x, 1, 2), follows(stats.norm(1, 2))),
    filling("ops.uniform_ Tensor.uniform_", lambda op, x: op(x, 1, 3), follows(stats.uniform(1, 2))),
    filling("ops.exponential_ Tensor.exponential_", lambda op, x: op(x, 4), follows(stats.expon(scale=0.25))),
    filling("ops.random_ Tensor.random_", lambda op, x: op(x, 2, 6), DICE),
    draw(
        "ops.multinomial ops.Multinomial Tensor.multinomial",
        lambda op, x: op(x, N),
        in_proportion(WEIGHTS),
        WEIGHTS,
        shape=N,
        dtype=np.int32,
        misuse=(lambda op, x: op(x - 1, N), RuntimeError),
    ),
    draw(
        "mint.multinomial",
        lambda op, x: op(x, 2),
        columns(in_proportion(WEIGHTS), in_proportion([56, 120, 0, 104])),
        ROWS,
        shape=(N, 2),
        dtype=np.int64,
        misuse=(lambda op, x: op(x, 5), RuntimeError),
    ),
    draw(
        "ops.multinomial_with_replacement",
        lambda op, x: op(x, 2, 5, N, True),
        in_proportion(WEIGHTS),
        ROWS[:1],
        shape=(1, N),
        dtype=np.int64,
    ),
    draw(
        "ops.MultinomialWithReplacement",
        lambda op, x: op(x, 2, 5),
        in_proportion(WEIGHTS),
        ROWS[:1],
        shape=(1, N),
        dtype=np.int64,
        attributes=(N, True),
    ),
    draw(
        "ops.random_categorical ops.RandomCategorical Tensor.random_categorical",
        lambda op, x: op(x + 500, N),
        in_proportion([1, 3, 4]),
        LOGITS,
        shape=(1, N),
        dtype=np.int64,
    ),
    draw("ops.randperm ops.RandpermV2 mint.randperm", lambda op: op(9), is_shuffled, shape=9, dtype=np.int64),
    draw(
        "ops.Randperm",
        lambda op, n: op(n),
        lambda order: is_shuffled(order[:9]) and (order[9:] == -2).all(),
        np.array([9], np.int32),
        shape=12,
        attributes=(12, -2),
    ),
    draw(
        "ops.shuffle ops.RandomShuffle",
        lambda op, x: op(x),
        lambda y: is_shuffled(y[:, 0] // 2) and (np.diff(y) == 1).all(),
        np.arange(18.0, dtype=np.float32).reshape(9, 2),
        shape=(9, 2),
    ),
    Op(
        "ops.choice_with_mask",
        lambda _: (np.zeros((5, 2)), np.zeros(5)),
        (MASK,),
        lambda op, x: op(x, 5),
        (np.int32, bool),
        "random",
        check=chosen_from_mask,
    ),
    Op(
        "ops.RandomChoiceWithMask",
        lambda _: (np.zeros((5, 2)), np.zeros(5)),
        (MASK,),
        dtype=(np.int32, bool),
        traits="random",
        check=chosen_from_mask,
        attributes=(5,),
    ),
    candidates(
        "ops.uniform_candidate_sampler",
        lambda op, x: op(x, 2, N, False, 5),
        EVEN,
        misuse=(lambda op, x: op(x, 2, 6, True, 5), ValueError),
    ),
    candidates("ops.UniformCandidateSampler", lambda op, x: op(x), EVEN, attributes=(2, N, False, 5)),
    candidates("ops.log_uniform_candidate_sampler", lambda op, x: op(x, 2, N, False, 5), FALLING),
    candidates("ops.LogUniformCandidateSampler", lambda op, x: op(x), FALLING, attributes=(2, N, False, 5)),
    Op(
        "ops.ComputeAccidentalHits",
        lambda *_: (np.array([0, 0, 1]), np.array([2, 0, 0]), np.full(3, np.finfo(np.float32).min)),
        (CLASSES, np.array([3, 7, 1])),
        dtype=(np.int32, np.int64, np.float32),
        traits="sized_by_values no_gradient",
        attributes=(2,),
    ),
    draw(
        "ops.dropout mint.nn.functional.dropout",
        lambda op, x: op(x, 0.25),
        dropped,
        BLANK + 1,
        misuse=(lambda op, x: op(x, 1.5), ValueError),
    ),
    Op(
        "ops.dropout ops.dropout2d mint.nn.functional.dropout",
        lambda x: x,
        (real(2, 2, 1, 3),),
        lambda op, x: op(x, 0.25, False),
    ),
    channels("ops.dropout1d", 1),
    channels("ops.dropout2d mint.nn.functional.dropout2d", 2),
    channels("ops.dropout3d", 3, misuse=(lambda op, x: op(x[0, 0]), ValueError)),
    Op(
        "ops.Dropout",
        lambda x: (x, x),
        (BLANK + 1,),
        traits="random",
        attributes=(0.75,),
        check=lambda y, kept: dropped(y) and (kept == (y != 0)).all(),
    ),
    masked_channels("ops.Dropout2D", 2),
    masked_channels("ops.Dropout3D", 3),
    draw(
        "ops.DropoutGenMask",
        lambda op, keep: op(SIZE, keep),
        lambda mask: in_proportion([1, 3])(np.unpackbits(mask)),
        number(0.75),
        shape=256,
        dtype=np.uint8,
    ),
    Op(
        "ops.DropoutDoMask",
        lambda x, mask: x * np.unpackbits(mask, bitorder="little")[:12].reshape(3, 4) / 0.8,
        (real(3, 4), np.arange(105, 121, dtype=np.uint8)),
        lambda op, x, mask: op(x, mask, 0.8),
    ),
    draw(
        "ops.rrelu",
        lambda op, x: op(x, 0.1, 0.4),
        columns(follows(stats.uniform(-0.8, 0.6)), lambda y: (y == 3).all()),
        BLANK + number([-2, 3]),
        misuse=(lambda op, x: op(x, 0.4, 0.1), ValueError),
    ),
    draw(
        "ops.gumbel_softmax",
        lambda op, x: op(x, 0.5),
        lambda y: follows(stats.logistic(1, 1))(special.logit(y[:, 0].astype(float)) / 2),
        BLANK + number([1, 0]),
    ),
    draw(
        "ops.gumbel_softmax",
        lambda op, x: op(x, hard=True),
        lambda y: set(y.flat) == {0, 1} and in_proportion([1, 3, 4])(y.argmax(1)),
        LOGITS.repeat(N, 0),
        shape=(N, 3),
    ),
    Op(
        "ops.NonDeterministicInts",
        lambda shape: np.zeros(shape),
        (np.array([40, 50], np.int32),),
        dtype=np.int64,
        traits="random sized_by_values",
        check=lambda x: x.min() < -(2**62) and x.max() > 2**62,
    ),
]
