"""Continuous distributions on an interval or on the positive numbers."""

import math
from dataclasses import dataclass
from typing import Self

import torch

from zoospore._core.holder import wrap
from zoospore._core.random import Stream
from zoospore._eager.operators.math import special
from zoospore._eager.operators.random.distributions.base import Array, Distribution, Shape, times_log


@dataclass
class Uniform(Distribution):
    low: Array
    high: Array

    def conditions(self) -> dict[str, Array]:
        return {"'low' must be less than 'high'": self.low < self.high}

    def log_prob(self, x: Array) -> Array:
        inside = torch.where(x.isnan(), x, -self.entropy())
        return inside.masked_fill((x < self.low) | (x > self.high), -math.inf)

    def cdf(self, x: Array) -> Array:
        return ((x - self.low) / (self.high - self.low)).clamp(0, 1)

    def expectation(self) -> Array:
        return (self.low + self.high) / 2

    def variance(self) -> Array:
        return (self.high - self.low).square() / 12

    def entropy(self) -> Array:
        return (self.high - self.low).log()

    def divergence(self, other: Self) -> Array:
        sticks_out = (self.low < other.low) | (self.high > other.high)
        return (other.entropy() - self.entropy()).masked_fill(sticks_out, math.inf)

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return self.low + (self.high - self.low) * stream.draw("uniform", shape, dtype)


@dataclass
class Exponential(Distribution):
    rate: Array

    def conditions(self) -> dict[str, Array]:
        return {"'rate' must be positive": self.rate > 0}

    def log_prob(self, x: Array) -> Array:
        return (self.rate.log() - self.rate * x).masked_fill(x < 0, -math.inf)

    def cdf(self, x: Array) -> Array:
        return -self.log_survival(x).expm1()

    def survival(self, x: Array) -> Array:
        return self.log_survival(x).exp()

    def log_survival(self, x: Array) -> Array:
        return -self.rate * x.clamp(min=0)

    def expectation(self) -> Array:
        return self.rate.reciprocal()

    def variance(self) -> Array:
        return self.rate.square().reciprocal()

    def mode(self) -> Array:
        return torch.zeros_like(self.rate)

    def entropy(self) -> Array:
        return 1 - self.rate.log()

    def divergence(self, other: Self) -> Array:
        ratio = other.rate / self.rate
        return ratio - ratio.log() - 1

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return stream.draw("exponential", shape, dtype) / self.rate


@dataclass
class Gamma(Distribution):
    concentration: Array
    rate: Array

    def conditions(self) -> dict[str, Array]:
        return {
            "'concentration' must be positive": self.concentration > 0,
            "'rate' must be positive": self.rate > 0,
        }

    def log_prob(self, x: Array) -> Array:
        a, z = self.concentration, self.rate * x.masked_fill(x < 0, 1)
        return (times_log(a - 1, z) - z - a.lgamma() + self.rate.log()).masked_fill(x < 0, -math.inf)

    def cdf(self, x: Array) -> Array:
        return special.igamma(wrap(self.concentration), wrap(self.rate * x.clamp(min=0)))._data

    def survival(self, x: Array) -> Array:
        return special.igammac(wrap(self.concentration), wrap(self.rate * x.clamp(min=0)))._data

    def expectation(self) -> Array:
        return self.concentration / self.rate

    def variance(self) -> Array:
        return self.concentration / self.rate.square()

    def mode(self) -> Array:
        return ((self.concentration - 1) / self.rate).masked_fill(self.concentration <= 1, math.nan)

    def entropy(self) -> Array:
        a = self.concentration
        return a - self.rate.log() + a.lgamma() + (1 - a) * a.digamma()

    def divergence(self, other: Self) -> Array:
        a, b, ratio = self.concentration, other.concentration, other.rate / self.rate
        return (a - b) * a.digamma() - a.lgamma() + b.lgamma() - b * ratio.log() + a * (ratio - 1)

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return stream.draw_each("gamma", self.concentration.expand(shape)) / self.rate


@dataclass
class Beta(Distribution):
    concentration1: Array
    concentration0: Array

    def conditions(self) -> dict[str, Array]:
        return {"the concentrations must be positive": (self.concentration1 > 0) & (self.concentration0 > 0)}

    @property
    def total(self) -> Array:
        return self.concentration1 + self.concentration0

    @property
    def log_area(self) -> Array:
        return self.concentration1.lgamma() + self.concentration0.lgamma() - self.total.lgamma()

    def log_prob(self, x: Array) -> Array:
        outside = (x < 0) | (x > 1)
        x = x.masked_fill(outside, 0.5)
        height = times_log(self.concentration1 - 1, x) + times_log(self.concentration0 - 1, 1 - x)
        return (height - self.log_area).masked_fill(outside, -math.inf)

    def cdf(self, x: Array) -> Array:
        return special.betainc(
            wrap(self.concentration1), wrap(self.concentration0), wrap(x.clamp(0, 1))
        )._data

    def survival(self, x: Array) -> Array:
        return Beta(self.concentration0, self.concentration1).cdf(1 - x)

    def expectation(self) -> Array:
        return self.concentration1 / self.total

    def variance(self) -> Array:
        return self.concentration1 * self.concentration0 / (self.total.square() * (self.total + 1))

    def mode(self) -> Array:
        at_an_end = (self.concentration1 <= 1) | (self.concentration0 <= 1)
        return ((self.concentration1 - 1) / (self.total - 2)).masked_fill(at_an_end, math.nan)

    def _cross_entropy(self, other: Self) -> Array:
        of_x, of_rest = (
            c.digamma() - self.total.digamma() for c in (self.concentration1, self.concentration0)
        )
        return other.log_area - (other.concentration1 - 1) * of_x - (other.concentration0 - 1) * of_rest

    def entropy(self) -> Array:
        return self._cross_entropy(self)

    def divergence(self, other: Self) -> Array:
        return self._cross_entropy(other) - self.entropy()

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        # In float64, since gamma samples of a small concentration underflow in float32.
        first, second = (
            stream.draw_each("gamma", c.double().expand(shape))
            for c in (self.concentration1, self.concentration0)
        )
        return first / (first + second)
