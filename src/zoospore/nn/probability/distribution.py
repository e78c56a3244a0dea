"""Probability distributions. A parameter left as None has to be passed to each method."""

from typing import Any

from zoospore._core.dtypes import Type, float32, int32
from zoospore._eager.operators.random.distributions import bounded, discrete, shifted
from zoospore.nn.probability._base import Distribution
from zoospore.nn.probability._parametric import Parametric, stored_parameter
from zoospore.nn.probability._transformed import TransformedDistribution

__all__ = [
    "Bernoulli", "Beta", "Categorical", "Cauchy", "Distribution", "Exponential", "Gamma", "Geometric",
    "Gumbel", "HalfNormal", "Laplace", "LogNormal", "Logistic", "Normal", "Poisson", "StudentT",
    "TransformedDistribution", "Uniform",
]  # fmt: skip


class Bernoulli(Parametric):
    """One with probability `probs`, else zero."""

    _family = discrete.Bernoulli
    _is_discrete = True
    probs = stored_parameter(0)

    def __init__(
        self, probs: Any = None, seed: int | None = None, dtype: Type = int32, name: str = "Bernoulli"
    ) -> None:
        super().__init__(seed, dtype, name, probs)


class Categorical(Parametric):
    """A class index, drawn with the probabilities along the last axis of `probs`."""

    _family = discrete.Categorical
    _is_discrete = True
    probs = stored_parameter(0)

    def __init__(
        self, probs: Any = None, seed: int | None = None, dtype: Type = int32, name: str = "Categorical"
    ) -> None:
        super().__init__(seed, dtype, name, probs)


class Geometric(Parametric):
    """The number of failures before the first success."""

    _family = discrete.Geometric
    _is_discrete = True
    probs = stored_parameter(0)

    def __init__(
        self, probs: Any = None, seed: int | None = None, dtype: Type = int32, name: str = "Geometric"
    ) -> None:
        super().__init__(seed, dtype, name, probs)


class Poisson(Parametric):
    """The number of events that come at a constant rate."""

    _family = discrete.Poisson
    _is_discrete = True
    rate = stored_parameter(0)

    def __init__(
        self, rate: Any = None, seed: int | None = None, dtype: Type = float32, name: str = "Poisson"
    ) -> None:
        super().__init__(seed, dtype, name, rate)


class Uniform(Parametric):
    """Constant density between two bounds."""

    _family = bounded.Uniform
    low = stored_parameter(0)
    high = stored_parameter(1)

    def __init__(
        self,
        low: Any = None,
        high: Any = None,
        seed: int | None = None,
        dtype: Type = float32,
        name: str = "Uniform",
    ) -> None:
        super().__init__(seed, dtype, name, low, high)


class Exponential(Parametric):
    """The wait for an event that comes at a constant rate."""

    _family = bounded.Exponential
    rate = stored_parameter(0)

    def __init__(
        self, rate: Any = None, seed: int | None = None, dtype: Type = float32, name: str = "Exponential"
    ) -> None:
        super().__init__(seed, dtype, name, rate)


class Gamma(Parametric):
    """The wait for `concentration` events that come at a constant rate."""

    _family = bounded.Gamma
    concentration = stored_parameter(0)
    rate = stored_parameter(1)

    def __init__(
        self,
        concentration: Any = None,
        rate: Any = None,
        seed: int | None = None,
        dtype: Type = float32,
        name: str = "Gamma",
    ) -> None:
        super().__init__(seed, dtype, name, concentration, rate)


class Beta(Parametric):
    """A density on [0, 1] that `concentration1` pulls up and `concentration0` down."""

    _family = bounded.Beta
    concentration1 = stored_parameter(0)
    concentration0 = stored_parameter(1)

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        seed: int | None = None,
        dtype: Type = float32,
        name: str = "Beta",
    ) -> None:
        super().__init__(seed, dtype, name, concentration1, concentration0)


class Normal(Parametric):
    """The Gaussian distribution."""

    _family = shifted.Normal

    def __init__(
        self,
        mean: Any = None,
        sd: Any = None,
        seed: int | None = None,
        dtype: Type = float32,
        name: str = "Normal",
    ) -> None:
        super().__init__(seed, dtype, name, mean, sd)


class HalfNormal(Parametric):
    """The part of a Gaussian distribution above its mean."""

    _family = shifted.HalfNormal

    def __init__(
        self,
        mean: Any = None,
        sd: Any = None,
        seed: int | None = None,
        dtype: Type = float32,
        name: str = "HalfNormal",
    ) -> None:
        super().__init__(seed, dtype, name, mean, sd)


class LogNormal(Parametric):
    """The exponential of a Gaussian variable."""

    _family = shifted.LogNormal
    loc = stored_parameter(0)
    scale = stored_parameter(1)

    def __init__(
        self,
        loc: Any = None,
        scale: Any = None,
        seed: int | None = 0,
        dtype: Type = float32,
        name: str = "LogNormal",
    ) -> None:
        super().__init__(seed, dtype, name, loc, scale)


class Laplace(Parametric):
    """Exponential tails on both sides of `mean`, with the scale `sd`."""

    _family = shifted.Laplace

    def __init__(
        self,
        mean: Any = None,
        sd: Any = None,
        seed: int | None = None,
        dtype: Type = float32,
        name: str = "Laplace",
    ) -> None:
        super().__init__(seed, dtype, name, mean, sd)


class Cauchy(Parametric):
    """Tails so heavy that there is no mean."""

    _family = shifted.Cauchy
    loc = stored_parameter(0)
    scale = stored_parameter(1)

    def __init__(
        self,
        loc: Any = None,
        scale: Any = None,
        seed: int | None = None,
        dtype: Type = float32,
        name: str = "Cauchy",
    ) -> None:
        super().__init__(seed, dtype, name, loc, scale)


class Logistic(Parametric):
    """The distribution whose `cdf` is a sigmoid."""

    _family = shifted.Logistic
    loc = stored_parameter(0)
    scale = stored_parameter(1)

    def __init__(
        self,
        loc: Any = None,
        scale: Any = None,
        seed: int | None = None,
        dtype: Type = float32,
        name: str = "Logistic",
    ) -> None:
        super().__init__(seed, dtype, name, loc, scale)


class Gumbel(Parametric):
    """The limiting distribution of maxima."""

    _family = shifted.Gumbel
    loc = stored_parameter(0)
    scale = stored_parameter(1)

    def __init__(
        self, loc: Any, scale: Any, seed: int | None = 0, dtype: Type = float32, name: str = "Gumbel"
    ) -> None:
        super().__init__(seed, dtype, name, loc, scale)


class StudentT(Parametric):
    """Student's t with `df` degrees of freedom and the scale `sd`."""

    _family = shifted.StudentT
    df = stored_parameter(0)

    def __init__(
        self,
        df: Any = None,
        mean: Any = None,
        sd: Any = None,
        seed: int | None = None,
        dtype: Type = float32,
        name: str = "StudentT",
    ) -> None:
        super().__init__(seed, dtype, name, df, mean, sd)
