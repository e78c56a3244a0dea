"""Location-scale families: a standard distribution, shifted and scaled."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch.nn.functional import logsigmoid

from zoospore._core.holder import wrap
from zoospore._core.random import Stream
from zoospore._eager.operators.math import special
from zoospore._eager.operators.random.distributions.base import Array, Distribution, Shape, open_uniform

_LOG_ROOT_TAU = math.log(math.tau) / 2


@dataclass
class _ByMean(Distribution):
    mean: Array
    sd: Array

    def conditions(self) -> dict[str, Array]:
        return {"'sd' must be positive": self.sd > 0}

    def standard(self, x: Array) -> Array:
        return (x - self.mean) / self.sd

    def expectation(self) -> Array:
        return self.mean

    def mode(self) -> Array:
        return self.mean


@dataclass
class _ByLocation(Distribution):
    loc: Array
    scale: Array

    def conditions(self) -> dict[str, Array]:
        return {"'scale' must be positive": self.scale > 0}

    def standard(self, x: Array) -> Array:
        return (x - self.loc) / self.scale

    def mode(self) -> Array:
        return self.loc


class Normal(_ByMean):
    def log_prob(self, x: Array) -> Array:
        return -self.standard(x).square() / 2 - self.sd.log() - _LOG_ROOT_TAU

    def cdf(self, x: Array) -> Array:
        return torch.erfc(-self.standard(x) / math.sqrt(2)) / 2

    def log_cdf(self, x: Array) -> Array:
        logarithm: Array = torch.special.log_ndtr(self.standard(x))
        return logarithm

    def survival(self, x: Array) -> Array:
        return Normal(-self.mean, self.sd).cdf(-x)

    def log_survival(self, x: Array) -> Array:
        return Normal(-self.mean, self.sd).log_cdf(-x)

    def variance(self) -> Array:
        return self.sd.square()

    def entropy(self) -> Array:
        return self.sd.log() + _LOG_ROOT_TAU + 0.5

    def divergence(self, other: Self) -> Array:
        log_ratio = self.sd.log() - other.sd.log()
        return (other.standard(self.mean).square() + (2 * log_ratio).expm1()) / 2 - log_ratio

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return self.mean + self.sd * stream.draw("normal", shape, dtype)


class HalfNormal(_ByMean):
    def log_prob(self, x: Array) -> Array:
        return (Normal(self.mean, self.sd).log_prob(x) + math.log(2)).masked_fill(x < self.mean, -math.inf)

    def cdf(self, x: Array) -> Array:
        return torch.erf(self.standard(x).clamp(min=0) / math.sqrt(2))

    def expectation(self) -> Array:
        return self.mean + self.sd * math.sqrt(2 / math.pi)

    def variance(self) -> Array:
        return self.sd.square() * (1 - 2 / math.pi)

    def entropy(self) -> Array:
        return Normal(self.mean, self.sd).entropy() - math.log(2)

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return self.mean + self.sd * stream.draw("normal", shape, dtype).abs()


class LogNormal(_ByLocation):
    @property
    def exponent(self) -> Normal:
        return Normal(self.loc, self.scale)

    def log_prob(self, x: Array) -> Array:
        logarithm = x.masked_fill(x <= 0, 1).log()
        return (self.exponent.log_prob(logarithm) - logarithm).masked_fill(x <= 0, -math.inf)

    def cdf(self, x: Array) -> Array:
        return self.exponent.cdf(x.masked_fill(x <= 0, 1).log()).masked_fill(x <= 0, 0)

    def survival(self, x: Array) -> Array:
        return self.exponent.survival(x.masked_fill(x <= 0, 1).log()).masked_fill(x <= 0, 1)

    def expectation(self) -> Array:
        return (self.loc + self.scale.square() / 2).exp()

    def variance(self) -> Array:
        return self.scale.square().expm1() * self.expectation().square()

    def mode(self) -> Array:
        return (self.loc - self.scale.square()).exp()

    def entropy(self) -> Array:
        return self.exponent.entropy() + self.loc

    def divergence(self, other: Self) -> Array:
        return self.exponent.divergence(other.exponent)

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return self.exponent.sample(stream, shape, dtype).exp()


class Laplace(_ByMean):
    """`sd` is the scale, which is smaller than the standard deviation."""

    def log_prob(self, x: Array) -> Array:
        return -self.standard(x).abs() - (2 * self.sd).log()

    def cdf(self, x: Array) -> Array:
        z = self.standard(x)
        tail = torch.where(z < 0, z, -z).exp() / 2
        return torch.where(z < 0, tail, 1 - tail)

    def survival(self, x: Array) -> Array:
        return Laplace(-self.mean, self.sd).cdf(-x)

    def variance(self) -> Array:
        return 2 * self.sd.square()

    def entropy(self) -> Array:
        return 1 + (2 * self.sd).log()

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        up, down = (stream.draw("exponential", shape, dtype) for _ in range(2))
        return self.mean + self.sd * (up - down)


class Cauchy(_ByLocation):
    def log_prob(self, x: Array) -> Array:
        return -self.standard(x).square().log1p() - (math.pi * self.scale).log()

    def cdf(self, x: Array) -> Array:
        return torch.atan2(self.scale, self.loc - x) / math.pi

    def survival(self, x: Array) -> Array:
        return torch.atan2(self.scale, x - self.loc) / math.pi

    def expectation(self) -> Array:
        raise ValueError("For 'Cauchy', the mean is not defined.")

    def variance(self) -> Array:
        raise ValueError("For 'Cauchy', the variance is not defined.")

    def entropy(self) -> Array:
        return (4 * math.pi * self.scale).log()

    def divergence(self, other: Self) -> Array:
        distance = (self.scale + other.scale).square() + (self.loc - other.loc).square()
        return (distance / (4 * self.scale * other.scale)).log()

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return self.loc + self.scale * stream.draw("cauchy", shape, dtype)


class Logistic(_ByLocation):
    def log_prob(self, x: Array) -> Array:
        return self.log_cdf(x) + self.log_survival(x) - self.scale.log()

    def cdf(self, x: Array) -> Array:
        return self.standard(x).sigmoid()

    def log_cdf(self, x: Array) -> Array:
        return logsigmoid(self.standard(x))

    def survival(self, x: Array) -> Array:
        return (-self.standard(x)).sigmoid()

    def log_survival(self, x: Array) -> Array:
        return logsigmoid(-self.standard(x))

    def expectation(self) -> Array:
        return self.loc

    def variance(self) -> Array:
        return (math.pi * self.scale).square() / 3

    def entropy(self) -> Array:
        return self.scale.log() + 2

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return self.loc + self.scale * open_uniform(stream, shape, dtype).logit()


class Gumbel(_ByLocation):
    def log_prob(self, x: Array) -> Array:
        return self.log_cdf(x) - self.standard(x) - self.scale.log()

    def cdf(self, x: Array) -> Array:
        return self.log_cdf(x).exp()

    def log_cdf(self, x: Array) -> Array:
        return -(-self.standard(x)).exp()

    def survival(self, x: Array) -> Array:
        return -self.log_cdf(x).expm1()

    def expectation(self) -> Array:
        return self.loc + self.scale * np.euler_gamma

    def variance(self) -> Array:
        return (math.pi * self.scale).square() / 6

    def entropy(self) -> Array:
        return self.scale.log() + 1 + np.euler_gamma

    def divergence(self, other: Self) -> Array:
        ratio, gap = self.scale / other.scale, other.standard(self.loc)
        return gap - ratio.log() + np.euler_gamma * (ratio - 1) + ((1 + ratio).lgamma() - gap).expm1()

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return self.loc - self.scale * (-open_uniform(stream, shape, dtype).log()).log()


@dataclass
class StudentT(Distribution):
    """`sd` is the scale, which is smaller than the standard deviation."""

    df: Array
    mean: Array
    sd: Array

    def conditions(self) -> dict[str, Array]:
        return {"'df' must be positive": self.df > 0, "'sd' must be positive": self.sd > 0}

    def log_prob(self, x: Array) -> Array:
        power, z = (self.df + 1) / 2, (x - self.mean) / self.sd
        # For a large `df` the two terms nearly cancel.
        ratio = (power.double().lgamma() - (self.df / 2).double().lgamma()).to(x.dtype)
        return ratio - power * (z.square() / self.df).log1p() - (math.pi * self.df).log() / 2 - self.sd.log()

    def cdf(self, x: Array) -> Array:
        z, df = ((x - self.mean) / self.sd).double(), self.df.double()
        tail = special.betainc(wrap(df / 2), wrap(df.new_full((), 0.5)), wrap(df / (df + z * z)))._data / 2
        return torch.where(z < 0, tail, 1 - tail)

    def survival(self, x: Array) -> Array:
        return StudentT(self.df, -self.mean, self.sd).cdf(-x)

    def expectation(self) -> Array:
        return self.mean.masked_fill(self.df <= 1, math.nan)

    def variance(self) -> Array:
        finite = self.sd.square() * self.df / (self.df - 2)
        return finite.masked_fill(self.df <= 2, math.inf).masked_fill(self.df <= 1, math.nan)

    def mode(self) -> Array:
        return self.mean

    def entropy(self) -> Array:
        power = (self.df + 1) / 2
        return power * (power.digamma() - (self.df / 2).digamma()) - self.log_prob(self.mean)

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        precision = stream.draw_each("gamma", (self.df / 2).expand(shape)) / (self.df / 2)
        return self.mean + self.sd * stream.draw("normal", shape, dtype) * precision.rsqrt()
