"""Samples of distributions that have parameters, as new tensors or written into old ones."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, dtypes, random, samplers, staging
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import Type, is_integral, torch_dtype
from zoospore._core.generator import Generator, stream_of
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._core.promotion import widened
from zoospore._core.random import Seed
from zoospore._eager.operators.random import sampling
from zoospore._eager.operators.shape import writes

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def unless(values: torch.Tensor, wrong: torch.Tensor, message: str) -> torch.Tensor:
    """`values` without a gradient; or an error, in a graph too, if anything is `wrong`."""
    checked: torch.Tensor = checks.UNLESS(staging.detach(values), wrong, message)
    return checked


def _parameters(operator: str, shape: Any, *values: Any) -> tuple[tuple[int, ...], list[torch.Tensor]]:
    """The shape to which everything broadcasts, and the parameters as floats of 32 bits or more."""
    payloads = [widened(to_payload(value)) for value in values]
    sizes = checks.integers(operator, "shape", shape, 0)
    return checks.broadcast(operator, sizes, *(payload.shape for payload in payloads)), payloads


def normal(shape: Any, mean: Any, stddev: Any, seed: Seed = None) -> Tensor:
    """Normal, in the shape to which all three broadcast. The parameters get gradients."""
    sizes, (centre, deviation) = _parameters("normal", shape, mean, stddev)
    return wrap(random.stream(seed).draw("normal", sizes, torch.float32) * deviation + centre)


def standard_laplace(shape: Any, seed: Seed = None) -> Tensor:
    """Laplace with centre 0 and scale 1, in float32."""
    first, second = (
        sampling.floats("standard_laplace", "exponential", shape, torch.float32, seed) for _ in range(2)
    )
    return wrap(first - second)


def laplace(shape: Any, mean: Any, lambda_param: Any, seed: Seed = None) -> Tensor:
    """Laplace with the scale `lambda_param`, in the shape to which all three broadcast."""
    sizes, (centre, scale) = _parameters("laplace", shape, mean, lambda_param)
    return wrap(standard_laplace(sizes, seed)._data * scale + centre)


def uniform(shape: Any, minval: Any, maxval: Any, seed: Seed = None, dtype: Type = dtypes.float32) -> Tensor:
    """Uniform floats or integers in `[minval, maxval)`, in the shape to which all three broadcast."""
    result = torch_dtype(dtype)
    sizes, (low, high) = _parameters("uniform", shape, minval, maxval)
    if not is_integral(result):
        return wrap((random.stream(seed).draw("uniform", sizes, result) * (high - low) + low).to(result))
    low, high = to_payload(minval, torch.int64), to_payload(maxval, torch.int64)
    count = unless(high - low, high <= low, "For 'uniform', 'minval' must be less than 'maxval'.")
    return wrap(samplers.integers_from(random.stream(seed).next_key(), sizes, result, low, count))


def _each(operator: str, kind: str, parameter: torch.Tensor, shape: Any, seed: Seed) -> torch.Tensor:
    message = f"For '{operator}', the parameter of the distribution cannot be negative or NaN."
    valid = unless(widened(parameter), ~(parameter >= 0), message)
    return random.stream(seed).draw_each(kind, valid.expand(shape))


def gamma(shape: Any, alpha: Any, beta: Any, seed: Seed = None) -> Tensor:
    """Gamma with the *scale* `beta`, in the shape to which all three broadcast."""
    sizes, (concentration, scale) = _parameters("gamma", shape, alpha, beta)
    return wrap(_each("gamma", "gamma", concentration, sizes, seed) * scale)


def random_gamma(shape: Any, alpha: Tensor, seed: Seed = None) -> Tensor:
    """`shape` Gamma samples for each element of `alpha`, whose axes come last."""
    concentration = checks.floating("random_gamma", unwrap("random_gamma", alpha, "alpha"))
    sizes = (*checks.integers("random_gamma", "shape", shape, 0), *concentration.shape)
    return wrap(_each("random_gamma", "gamma", concentration, sizes, seed).to(concentration.dtype))


def poisson(shape: Any, mean: Any, seed: Seed = None) -> Tensor:
    """Poisson counts as int32, in the shape to which both broadcast."""
    sizes, (rate,) = _parameters("poisson", shape, mean)
    return wrap(_each("poisson", "poisson", rate.double(), sizes, seed).to(torch.int32))


def random_poisson(shape: Any, rate: Tensor, seed: Seed = None, dtype: Type = dtypes.float32) -> Tensor:
    """`shape` Poisson counts for each element of `rate`, whose axes come last."""
    rates = unwrap("random_poisson", rate, "rate").double()
    sizes = (*checks.integers("random_poisson", "shape", shape, 0), *rates.shape)
    return wrap(_each("random_poisson", "poisson", rates, sizes, seed).to(torch_dtype(dtype)))


def truncated_normal(
    operator: str, shape: Any, mean: Any, stddev: Any, low: Any, high: Any, dtype: Type, seed: Seed
) -> Tensor:
    """Normal within `[low, high]`. Each parameter is one number, or one for each row of the result."""
    sizes = checks.integers(operator, "shape", shape, 0)
    given = [to_payload(value, torch.float64) for value in (mean, stddev, low, high)]
    centre, deviation, least, most = by_row = [
        value.reshape(-1, *[1] * (len(sizes) - 1)) if value.ndim else value for value in given
    ]
    for value in by_row:
        checks.fits(operator, value.shape, sizes)
    message = f"For '{operator}', expected a positive deviation, and a lower bound below the upper one."
    deviation = unless(deviation, (deviation <= 0) | (least >= most), message)
    # The distribution function is precise in the left tail alone, so an interval to the right is mirrored.
    deviation = torch.where(least - centre > centre - most, -deviation, deviation)
    start, end = (torch.erfc((centre - bound) / deviation * math.sqrt(0.5)) / 2 for bound in (least, most))
    quantile_levels = start + (end - start) * random.stream(seed).draw("uniform", sizes, torch.float64)
    samples = torch.where(quantile_levels > 0, torch.special.ndtri(quantile_levels), 0) * deviation + centre
    return wrap(staging.detach(samples.clamp(least, most)).to(torch_dtype(dtype)))


def cauchy(size: Any, median: float, sigma: float) -> Tensor:
    """Cauchy, in float32."""
    scale = checks.number_in("cauchy", "sigma", sigma, 0)
    return wrap(sampling.floats("cauchy", "cauchy", size, torch.float32, None) * scale + median)


def _like(operator: str, kind: str, input: Tensor, seed: Seed) -> torch.Tensor:
    """Standard samples in the shape of `input`, with at least 32 bits."""
    x = checks.floating(operator, unwrap(operator, input))
    return random.stream(seed).draw(kind, x.shape, torch.promote_types(x.dtype, torch.float32))


def log_normal(input: Tensor, mean: float = 1.0, std: float = 2.0) -> Tensor:
    """Samples whose logarithm is normal, in the shape and dtype of `input`."""
    deviation = checks.number_in("log_normal", "std", std, 0)
    return wrap((_like("log_normal", "normal", input, None) * deviation + mean).exp().to(input._data.dtype))


def bernoulli(input: Tensor, p: Any = 0.5, seed: Seed = None) -> Tensor:
    """Ones with probability `p` and otherwise zeros, in the shape and dtype of `input`."""
    x = unwrap("bernoulli", input)
    probability: torch.Tensor | float
    if isinstance(p, Holder):
        probability = widened(p._data)
        checks.fits("bernoulli", probability.shape, x.shape)
        probability = unless(
            probability, ~((probability >= 0) & (probability <= 1)), "For 'bernoulli', 'p' must be in [0, 1]."
        )
    else:
        probability = checks.number_in("bernoulli", "p", p, 0, 1)
    stream = random.stream(None if seed == -1 else seed)
    return wrap((stream.draw("uniform", x.shape, torch.float32) < probability).to(x.dtype))


def bernoulli_ext(input: Tensor, *, generator: Generator | None = None) -> Tensor:
    """Ones with the probabilities `input`, and otherwise zeros."""
    return bernoulli(input, input, stream_of(generator))


def bernoulli_(input: Tensor, p: Any = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fills `input` with ones, with probability `p`, and zeros."""
    return writes.copy_(input, bernoulli(input, p, stream_of(generator)))


def normal_(input: Tensor, mean: Any = 0, std: Any = 1, *, generator: Generator | None = None) -> Tensor:
    """Fills `input` with normal samples."""
    if not isinstance(std, Holder):
        checks.number_in("normal_", "std", std, 0)
    noise = _like("normal_", "normal", input, stream_of(generator))
    return writes.copy_(input, wrap(noise * to_payload(std, noise.dtype) + to_payload(mean, noise.dtype)))


def uniform_like(
    input: Tensor, from_: Any = 0.0, to: Any = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform in `[from_, to)`, in the shape and dtype of `input`."""
    if not isinstance(from_, Holder) and not isinstance(to, Holder) and from_ > to:
        raise checks.OperandError(f"For 'uniform', expected from_ <= to, but got {from_} and {to}.")
    x = unwrap("uniform", input)
    wide = torch.promote_types(x.dtype, torch.float32)
    low, high = to_payload(from_, wide), to_payload(to, wide)
    samples = (stream_of(generator).draw("uniform", x.shape, wide) * (high - low) + low).to(x.dtype)
    # Rounding can reach the open end.
    return wrap(torch.where(samples < high.to(x.dtype), samples, low.to(x.dtype)))


def uniform_(input: Tensor, from_: Any = 0, to: Any = 1, *, generator: Generator | None = None) -> Tensor:
    """Fills `input` with samples that are uniform in `[from_, to)`."""
    return writes.copy_(input, uniform_like(input, from_, to, generator))


def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fills `input` with exponential samples of the rate `lambd`."""
    checks.positive("exponential_", "lambd", lambd)
    return writes.copy_(
        input, wrap(_like("exponential_", "exponential", input, stream_of(generator)) / lambd)
    )


def _end_of_integers(dtype: torch.dtype) -> int:
    """One more than the number up to which the dtype holds every integer, within int64."""
    if dtype.is_floating_point:
        return int(2 / torch.finfo(dtype).eps) + 1
    return 2 if dtype is torch.bool else min(torch.iinfo(dtype).max + 1, 2**63 - 1)


def random_(input: Tensor, from_: Any = 0, to: Any = None, *, generator: Generator | None = None) -> Tensor:
    """Fills `input` with integers in `[from_, to)`; by default up to the last that its dtype can count to."""
    x = unwrap("random_", input)
    end = _end_of_integers(x.dtype) if to is None else to
    return writes.copy_(
        input, wrap(sampling.integers("random_", from_, end, x.shape, x.dtype, stream_of(generator)))
    )
