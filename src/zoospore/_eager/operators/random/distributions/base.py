"""What a distribution is, and how one is made from the arguments of a call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Self

import torch

from zoospore._core import checks, promotion, random
from zoospore._core.checks import Integers
from zoospore._core.conversion import Data, to_payload
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Array = torch.Tensor
Shape = tuple[int, ...]


@dataclass
class Distribution:
    """The fields of a subclass are its parameters, under their keywords in MindSpore."""

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @property
    def batch_shape(self) -> Shape:
        return checks.broadcast(type(self).__name__, *(parameter.shape for parameter in vars(self).values()))

    def conditions(self) -> dict[str, Array]:
        """What valid parameters satisfy, in words and element by element."""
        return {}

    def missing(self, quantity: str) -> Exception:
        return NotImplementedError(f"For '{type(self).__name__}', the {quantity} is not implemented.")

    def log_prob(self, x: Array) -> Array:
        raise self.missing("density")

    def prob(self, x: Array) -> Array:
        return self.log_prob(x).exp()

    def cdf(self, x: Array) -> Array:
        raise self.missing("cumulative distribution")

    def log_cdf(self, x: Array) -> Array:
        return self.cdf(x).log()

    def survival(self, x: Array) -> Array:
        return 1 - self.cdf(x)

    def log_survival(self, x: Array) -> Array:
        return self.survival(x).log()

    def expectation(self) -> Array:
        raise self.missing("mean")

    def variance(self) -> Array:
        raise self.missing("variance")

    def deviation(self) -> Array:
        return self.variance().sqrt()

    def mode(self) -> Array:
        raise self.missing("mode")

    def entropy(self) -> Array:
        raise self.missing("entropy")

    def divergence(self, other: Self) -> Array:
        """The Kullback-Leibler divergence from `other`."""
        raise self.missing("KL divergence")

    def sample(self, stream: random.Stream, shape: Shape, dtype: torch.dtype) -> Array:
        """`shape` already ends in the batch shape."""
        raise self.missing("sampler")


def times_log(weight: Array, x: Array) -> Array:
    """`weight * log(x)`, which is zero and has a finite gradient where both are zero."""
    return weight * x.where((weight != 0) | (x != 0), 1).log()


def open_uniform(stream: random.Stream, shape: Shape, dtype: torch.dtype) -> Array:
    """Uniform samples that are never 0 or 1, at which inverse distribution functions are infinite."""
    return stream.draw("uniform", shape, dtype).clamp(min=torch.finfo(dtype).eps / 4)


def bind(
    family: type[Distribution],
    defaults: Sequence[Data | None],
    args: Sequence[Data | None],
    kwargs: Mapping[str, Data | None],
    dtype: Type,
) -> list[Tensor]:
    """The parameters for one call: those that it passes, and the defaults for the rest."""
    names = family.names()
    given = dict(zip(names, args, strict=False))
    # Bernoulli's and Geometric's methods call `probs` so.
    given |= {key.replace("probs1", "probs"): value for key, value in kwargs.items()}
    if len(given) < len(args) + len(kwargs) or not given.keys() <= set(names):
        raise TypeError(f"For '{family.__name__}', the parameters are {names}, each given at most once.")
    bound = []
    for name, default in zip(names, defaults, strict=True):
        value = default if given.get(name) is None else given[name]
        if value is None:
            raise TypeError(f"For '{family.__name__}', '{name}' must be given, here or to the constructor.")
        bound.append(wrap(to_payload(value, torch_dtype(dtype))))
    return bound


def make(family: type[Distribution], parameters: Sequence[Tensor]) -> Distribution:
    """The distribution with these parameters, in at least float32 and broadcast against each other."""
    payloads = [promotion.widened(parameter._data) for parameter in parameters]
    shape = checks.broadcast(family.__name__, *(payload.shape for payload in payloads))
    return family(*(payload.expand(shape) for payload in payloads))


def validate(family: type[Distribution], parameters: Sequence[Tensor]) -> Shape:
    """Checks the values of the parameters, and gives their batch shape."""
    made = make(family, parameters)
    for rule, holds in made.conditions().items():
        if checks.violated(~holds):
            raise ValueError(f"For '{family.__name__}', {rule}.")
    return made.batch_shape


def evaluate(
    family: type[Distribution], quantity: str, parameters: Sequence[Tensor], *values: Data
) -> Tensor:
    """One of a distribution's methods, at a value if it takes one, in the dtype of the parameters."""
    made, like = make(family, parameters), parameters[0]._data
    points = [promotion.widened(to_payload(value, like.dtype)) for value in values]
    for point in points:
        checks.broadcast(family.__name__, point.shape, made.batch_shape)
    return wrap(getattr(made, quantity)(*points).to(like.dtype).contiguous())


def divergence(family: type[Distribution], parameters: Sequence[Tensor], others: Sequence[Tensor]) -> Tensor:
    """The Kullback-Leibler divergence between two members of one family."""
    first, second = make(family, parameters), make(family, others)
    checks.broadcast(family.__name__, first.batch_shape, second.batch_shape)
    return wrap(first.divergence(second).to(parameters[0]._data.dtype))


def sample(
    family: type[Distribution], parameters: Sequence[Tensor], shape: Integers, seed: int | None, dtype: Type
) -> Tensor:
    """`shape` draws for each member of the batch. A seed of zero is no seed."""
    made = make(family, parameters)
    sizes = (*checks.integers("sample", "shape", shape, 0), *made.batch_shape)
    working = torch.promote_types(parameters[0]._data.dtype, torch.float32)
    return wrap(made.sample(random.stream(seed or None), sizes, working).to(torch_dtype(dtype)))
