"""Distributions on the integers."""

import math
from dataclasses import dataclass
from typing import Self

import torch

from zoospore._core.holder import wrap
from zoospore._core.random import Stream
from zoospore._eager.operators.math import special
from zoospore._eager.operators.random.distributions.base import (
    Array,
    Distribution,
    Shape,
    open_uniform,
    times_log,
)


@dataclass
class _ByProbability(Distribution):
    probs: Array

    def conditions(self) -> dict[str, Array]:
        return {"'probs' must be in [0, 1]": (self.probs >= 0) & (self.probs <= 1)}


class Bernoulli(_ByProbability):
    def log_prob(self, x: Array) -> Array:
        """A fraction weighs the two outcomes, as in a cross-entropy loss."""
        return times_log(x, self.probs) + times_log(1 - x, 1 - self.probs)

    def cdf(self, x: Array) -> Array:
        return torch.where(x < 0, 0, torch.where(x < 1, 1 - self.probs, 1))

    def expectation(self) -> Array:
        return self.probs

    def variance(self) -> Array:
        return self.probs * (1 - self.probs)

    def mode(self) -> Array:
        return self.probs > 0.5

    def entropy(self) -> Array:
        return -self.log_prob(self.probs)

    def divergence(self, other: Self) -> Array:
        return self.log_prob(self.probs) - other.log_prob(self.probs)

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return stream.draw("uniform", shape, dtype) < self.probs


class Geometric(_ByProbability):
    """The number of failures before the first success."""

    def log_prob(self, x: Array) -> Array:
        failures: Array = torch.special.xlog1py(x.floor(), -self.probs)
        return (failures + self.probs.log()).masked_fill(x < 0, -math.inf)

    def cdf(self, x: Array) -> Array:
        return -self.log_survival(x).expm1()

    def survival(self, x: Array) -> Array:
        return self.log_survival(x).exp()

    def log_survival(self, x: Array) -> Array:
        logarithm: Array = torch.special.xlog1py((x.floor() + 1).clamp(min=0), -self.probs)
        return logarithm

    def expectation(self) -> Array:
        return (1 - self.probs) / self.probs

    def variance(self) -> Array:
        return self.expectation() / self.probs

    def mode(self) -> Array:
        return torch.zeros_like(self.probs)

    def entropy(self) -> Array:
        return Bernoulli(self.probs).entropy() / self.probs

    def divergence(self, other: Self) -> Array:
        return Bernoulli(self.probs).divergence(Bernoulli(other.probs)) / self.probs

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return (open_uniform(stream, shape, dtype).log() / (-self.probs).log1p()).floor()


@dataclass
class Poisson(Distribution):
    rate: Array

    def conditions(self) -> dict[str, Array]:
        return {"'rate' must be positive": self.rate > 0}

    def log_prob(self, x: Array) -> Array:
        count = x.clamp(min=0)
        return (times_log(count, self.rate) - self.rate - (count + 1).lgamma()).masked_fill(x < 0, -math.inf)

    def cdf(self, x: Array) -> Array:
        return special.igammac(wrap(x.clamp(min=0).floor() + 1), wrap(self.rate))._data.masked_fill(x < 0, 0)

    def survival(self, x: Array) -> Array:
        return special.igamma(wrap(x.clamp(min=0).floor() + 1), wrap(self.rate))._data.masked_fill(x < 0, 1)

    def expectation(self) -> Array:
        return self.rate

    def variance(self) -> Array:
        return self.rate

    def mode(self) -> Array:
        return self.rate.floor()

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        return stream.draw_each("poisson", self.rate.expand(shape))


@dataclass
class Categorical(Distribution):
    """The classes are along the last axis of `probs`, which the mean and the variance keep, with size 1."""

    probs: Array

    def __post_init__(self) -> None:
        if not self.probs.ndim:
            raise ValueError("For 'Categorical', 'probs' must have at least 1 dimension.")

    @property
    def batch_shape(self) -> Shape:
        return tuple(self.probs.shape[:-1])

    @property
    def classes(self) -> Array:
        return torch.arange(self.probs.shape[-1], dtype=self.probs.dtype, device=self.probs.device)

    def conditions(self) -> dict[str, Array]:
        return {
            "'probs' cannot be negative": self.probs >= 0,
            "'probs' must sum to one along the last axis": (self.probs.sum(-1) - 1).abs() < 1e-2,
        }

    def _pick(self, table: Array, x: Array) -> Array:
        index, _ = torch.broadcast_tensors(x.nan_to_num().clamp(0, table.shape[-1] - 1).long(), table[..., 0])
        return table.expand(*index.shape, -1).gather(-1, index[..., None])[..., 0]

    def prob(self, x: Array) -> Array:
        return self._pick(self.probs, x).where((x > -1) & (x < self.probs.shape[-1]), math.nan)

    def log_prob(self, x: Array) -> Array:
        return self.prob(x).log()

    def cdf(self, x: Array) -> Array:
        return self._pick(self.probs.cumsum(-1), x).masked_fill(x < 0, 0).clamp(max=1)

    def expectation(self) -> Array:
        return (self.classes * self.probs).sum(-1, keepdim=True)

    def variance(self) -> Array:
        return ((self.classes - self.expectation()).square() * self.probs).sum(-1, keepdim=True)

    def mode(self) -> Array:
        return self.probs.argmax(-1)

    def entropy(self) -> Array:
        return -times_log(self.probs, self.probs).sum(-1)

    def divergence(self, other: Self) -> Array:
        p, q = (each.probs / each.probs.sum(-1, keepdim=True) for each in (self, other))
        return (times_log(p, p) - times_log(p, q)).sum(-1)

    def sample(self, stream: Stream, shape: Shape, dtype: torch.dtype) -> Array:
        ends = self.probs.double().cumsum(-1)
        return (stream.draw("uniform", (*shape, 1), ends.dtype) * ends[..., -1:] >= ends[..., :-1]).sum(-1)
