"""Random operators. One with seeds of its own always starts alike; one without follows `set_seed`."""

from typing import Any

from zoospore._core import checks, dtypes, random
from zoospore._core.dtypes import Type
from zoospore._core.holder import dtype_of, wrap
from zoospore._eager.operators.random import choices, sampling, variates
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class _Seeded(Primitive):
    def __init__(self, seed: int = 0, seed2: int = 0) -> None:
        super().__init__()
        self.seed, self.seed2 = seed, seed2
        self._stream = random.own_stream(self.name, seed, seed2)


class StandardNormal(_Seeded):
    """Standard normal, in float32."""

    def __call__(self, shape: Any) -> Tensor:
        return sampling.standard_normal(shape, self._stream)


class StandardLaplace(_Seeded):
    """Laplace with centre 0 and scale 1."""

    def __call__(self, shape: Any) -> Tensor:
        return variates.standard_laplace(shape, self._stream)


class UniformReal(_Seeded):
    """Uniform in [0, 1), in float32."""

    def __call__(self, shape: Any) -> Tensor:
        return sampling.rand(shape, seed=self._stream)


class UniformInt(_Seeded):
    """Uniform in `[minval, maxval)`, in int32."""

    def __call__(self, shape: Any, minval: Tensor, maxval: Tensor) -> Tensor:
        return variates.uniform(shape, minval, maxval, self._stream, dtypes.int32)


class NonDeterministicInts(Primitive):
    """Uniform over the range of int32 or int64. Like every draw here, it follows `set_seed`."""

    def __init__(self, dtype: Type = dtypes.int64) -> None:
        super().__init__()
        self.dtype = checks.one_of(self.name, "dtype", dtype, (dtypes.int32, dtypes.int64))

    def __call__(self, shape: Any) -> Tensor:
        return wrap(sampling.integers(self.name, -(2**63), 2**63 - 1, shape, self.dtype._torch, None))


class TruncatedNormal(_Seeded):
    """Standard normal within [-2, 2]."""

    def __init__(self, dtype: Type = dtypes.float32, seed: int = 0, seed2: int = 0) -> None:
        super().__init__(seed, seed2)
        self.dtype = dtype

    def __call__(self, shape: Any) -> Tensor:
        return variates.truncated_normal(self.name, shape, 0, 1, -2, 2, self.dtype, self._stream)


class ParameterizedTruncatedNormal(_Seeded):
    """Normal within bounds, with parameters for each row."""

    def __call__(self, shape: Any, mean: Tensor, stdevs: Tensor, min: Tensor, max: Tensor) -> Tensor:
        return variates.truncated_normal(
            self.name, shape, mean, stdevs, min, max, dtype_of(self.name, mean), self._stream
        )


class Gamma(_Seeded):
    """Gamma with the scale `beta`."""

    def __call__(self, shape: Any, alpha: Tensor, beta: Tensor) -> Tensor:
        return variates.gamma(shape, alpha, beta, self._stream)


class RandomGamma(_Seeded):
    """`shape` Gamma samples for each element of `alpha`."""

    def __call__(self, shape: Any, alpha: Tensor) -> Tensor:
        return variates.random_gamma(shape, alpha, self._stream)


class Poisson(_Seeded):
    """Poisson counts, in int32."""

    def __call__(self, shape: Any, mean: Tensor) -> Tensor:
        return variates.poisson(shape, mean, self._stream)


class RandomPoisson(_Seeded):
    """`shape` Poisson counts for each element of `rate`."""

    def __init__(self, seed: int = 0, seed2: int = 0, dtype: Type = dtypes.int64) -> None:
        super().__init__(seed, seed2)
        self.dtype = dtype

    def __call__(self, shape: Any, rate: Tensor) -> Tensor:
        return variates.random_poisson(shape, rate, self._stream, self.dtype)


class Cauchy(Primitive):
    """Cauchy, in float32."""

    def __init__(self, size: Any, median: float = 0.0, sigma: float = 1.0) -> None:
        super().__init__()
        self.size, self.median, self.sigma = size, median, sigma

    def __call__(self) -> Tensor:
        return variates.cauchy(self.size, self.median, self.sigma)


class LogNormalReverse(Primitive):
    """Samples whose logarithm is normal, in the shape and dtype of the input."""

    def __init__(self, mean: float = 1.0, std: float = 2.0) -> None:
        super().__init__()
        self.mean, self.std = mean, std

    def __call__(self, input: Tensor) -> Tensor:
        return variates.log_normal(input, self.mean, self.std)


class Bernoulli(Primitive):
    """Ones with probability `p` and otherwise zeros, in the shape and dtype of `x`."""

    def __init__(self, seed: int = -1, offset: int = 0) -> None:
        super().__init__()
        self.seed, self.offset = checks.integer(self.name, "seed", seed, -1), offset
        self._stream = random.own_stream(self.name, seed + 1, offset)

    def __call__(self, x: Tensor, p: Any = 0.5) -> Tensor:
        return variates.bernoulli(x, p, self._stream)


class Multinomial(_Seeded):
    """Positions in each row, drawn with replacement in proportion to its values."""

    def __init__(self, seed: int = 0, seed2: int = 0, dtype: Type = dtypes.int32) -> None:
        super().__init__(seed, seed2)
        self.dtype = dtype

    def __call__(self, x: Tensor, num_samples: int) -> Tensor:
        return choices.multinomial(x, num_samples, True, self._stream).astype(self.dtype)


class MultinomialWithReplacement(Primitive):
    """Positions in each row, drawn in proportion to its values."""

    def __init__(self, numsamples: int, replacement: bool = False) -> None:
        super().__init__()
        self.numsamples = checks.integer(self.name, "numsamples", numsamples, 1)
        self.replacement = checks.flag(self.name, "replacement", replacement)

    def __call__(self, x: Tensor, seed: Any, offset: Any) -> Tensor:
        return choices.multinomial_with_replacement(x, seed, offset, self.numsamples, self.replacement)


class RandomCategorical(Primitive):
    """Classes drawn from the softmax of each row."""

    def __init__(self, dtype: Type = dtypes.int64) -> None:
        super().__init__()
        self.dtype = dtype

    def __call__(self, logits: Tensor, num_sample: int, seed: int = 0) -> Tensor:
        return choices.random_categorical(logits, num_sample, seed, self.dtype)


class RandomChoiceWithMask(_Seeded):
    """The coordinates of up to `count` random true elements, and which of them are not padding."""

    def __init__(self, count: int = 256, seed: int = 0, seed2: int = 0) -> None:
        super().__init__(seed, seed2)
        self.count = checks.integer(self.name, "count", count, 1)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, Tensor]:
        return choices.choice_with_mask(input_x, self.count, self._stream)


class RandomShuffle(_Seeded):
    """The rows in a random order."""

    def __call__(self, x: Tensor) -> Tensor:
        return choices.shuffle(x, self._stream)


class Randperm(Primitive):
    """The numbers below `n` in a random order, padded to `max_length`."""

    def __init__(self, max_length: int = 1, pad: int = -1, dtype: Type = dtypes.int32) -> None:
        super().__init__()
        self.max_length = checks.integer(self.name, "max_length", max_length, 1)
        self.pad, self.dtype = checks.integer(self.name, "pad", pad), dtype

    def __call__(self, n: Tensor) -> Tensor:
        return choices.padded_permutation(n, self.max_length, self.pad, self.dtype)


class RandpermV2(Primitive):
    """The numbers below `n` in a random order."""

    def __init__(self, seed: int = 0, offset: int = 0, dtype: Type = dtypes.int64) -> None:
        super().__init__()
        self.seed, self.offset, self.dtype = seed, offset, dtype

    def __call__(self, n: Any) -> Tensor:
        return choices.randperm(n, self.seed, self.offset, self.dtype)


class _CandidateSampler(Primitive):
    def __init__(
        self, num_true: int = 1, num_sampled: int = 5, unique: bool = True, range_max: int = 5, seed: int = 0
    ) -> None:
        super().__init__()
        self.num_true = checks.integer(self.name, "num_true", num_true, 1)
        self.num_sampled = checks.integer(self.name, "num_sampled", num_sampled, 1)
        self.range_max = checks.integer(self.name, "range_max", range_max, num_sampled if unique else 1)
        self.unique, self.seed = unique, seed
        self._stream = random.own_stream(self.name, seed, 0)


class UniformCandidateSampler(_CandidateSampler):
    """Equally likely classes, and how often the true and the sampled ones are expected among them."""

    def __init__(
        self,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int = 0,
        remove_accidental_hits: bool = False,
    ) -> None:
        super().__init__(num_true, num_sampled, unique, range_max, seed)
        self.remove_accidental_hits = checks.flag(self.name, "remove_accidental_hits", remove_accidental_hits)

    def __call__(self, true_classes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        settings = self.num_true, self.num_sampled, self.unique, self.range_max
        return choices.uniform_candidate_sampler(
            true_classes, *settings, self._stream, self.remove_accidental_hits
        )


class LogUniformCandidateSampler(_CandidateSampler):
    """Classes of falling likelihood, and how often the true and the sampled ones are expected among them."""

    def __call__(self, true_classes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        settings = self.num_true, self.num_sampled, self.unique, self.range_max
        return choices.log_uniform_candidate_sampler(true_classes, *settings, self._stream)


class ComputeAccidentalHits(Primitive):
    """Where true classes are among the candidates, with weights that remove them from a softmax."""

    def __init__(self, num_true: int = 1) -> None:
        super().__init__()
        self.num_true = checks.integer(self.name, "num_true", num_true, 1)

    def __call__(self, true_classes: Tensor, sampled_candidates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return choices.accidental_hits(true_classes, sampled_candidates, self.num_true)
