"""Samplers that take a Generator."""

from typing import Any, overload

import torch

from zoospore._core import checks, dtypes, staging
from zoospore._core.checks import Integers
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.generator import Generator, stream_of
from zoospore._core.holder import unwrap, wrap
from zoospore._core.promotion import as_float, tensor_operands
from zoospore._eager.operators.random import choices, sampling
from zoospore._eager.tensor.tensor import Tensor


def _on(device: str | None, drawn: Tensor) -> Tensor:
    return drawn if device is None else drawn.to(device)


def rand(
    *size: Integers, generator: Generator | None = None, dtype: Type | None = None, device: str | None = None
) -> Tensor:
    """Random numbers that are uniform in `[0, 1)`.

    Args:
        *size: the shape, as ints or as one tuple or list.
        generator: the `ms.Generator` to draw from; by default the stream that `ms.set_seed` seeds.
        dtype: a float type; float32 by default.
        device: where the result lies; by default on the current device.

    Returns:
        A Tensor of that shape. A seed repeats its numbers, but they are not those that MindSpore draws.

    Examples:
        >>> x = mint.rand(2, 3)
        >>> print(x.shape, x.dtype, ((x >= 0) & (x < 1)).all())
        (2, 3) Float32 True
    """
    return _on(device, sampling.rand(*size, dtype=dtype, seed=stream_of(generator)))


def randn(
    *size: Integers, generator: Generator | None = None, dtype: Type | None = None, device: str | None = None
) -> Tensor:
    """Random numbers from the normal distribution with mean 0 and variance 1.

    Args:
        *size: the shape, as ints or as one tuple or list.
        generator: the `ms.Generator` to draw from; by default the stream that `ms.set_seed` seeds.
        dtype: a float type; float32 by default.
        device: where the result lies; by default on the current device.

    Returns:
        A Tensor of that shape. A seed repeats its numbers, but they are not those that MindSpore draws.

    Examples:
        >>> x = mint.randn(100, 100)
        >>> print(x.shape, x.dtype, round(x.std().item(), 1))
        (100, 100) Float32 1.0
    """
    return _on(device, sampling.randn(*size, dtype=dtype, seed=stream_of(generator)))


def rand_like(input: Tensor, *, dtype: Type | None = None, device: str | None = None) -> Tensor:
    """Uniform in [0, 1), in the shape and by default the dtype of `input`."""
    return _on(device, sampling.rand_like(input, dtype=dtype))


def randn_like(input: Tensor, *, dtype: Type | None = None, device: str | None = None) -> Tensor:
    """Standard normal, in the shape and by default the dtype of `input`."""
    x = unwrap("randn_like", input)
    return _on(
        device, wrap(sampling.floats("randn_like", "normal", x.shape, torch_dtype(dtype, x.dtype), None))
    )


@overload
def randint(
    high: int,
    size: Integers,
    /,
    *,
    generator: Generator | None = None,
    dtype: Type | None = None,
    device: str | None = None,
) -> Tensor: ...
@overload
def randint(
    low: int = 0,
    high: int = ...,
    size: Any = ...,
    *,
    generator: Generator | None = None,
    dtype: Type | None = None,
    device: str | None = None,
) -> Tensor: ...
def randint(
    low: Any = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    dtype: Type | None = None,
    device: str | None = None,
) -> Tensor:
    """Uniform integers in `[low, high)`, int64 by default. `low` may be left out."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    return _on(
        device,
        wrap(
            sampling.integers(
                "randint", low, high, size, torch_dtype(dtype, torch.int64), stream_of(generator)
            )
        ),
    )


@overload
def randint_like(
    input: Tensor, high: int, /, *, dtype: Type | None = None, device: str | None = None
) -> Tensor: ...
@overload
def randint_like(
    input: Tensor, low: int = 0, high: int = ..., *, dtype: Type | None = None, device: str | None = None
) -> Tensor: ...
def randint_like(
    input: Tensor,
    low: int = 0,
    high: int | None = None,
    *,
    dtype: Type | None = None,
    device: str | None = None,
) -> Tensor:
    """Uniform integers in `[low, high)`, like `input`. A single bound is `high`."""
    bounds = (0, low) if high is None else (low, high)
    return _on(device, sampling.randint_like(input, *bounds, dtype=dtype))


def randperm(n: Any, *, generator: Generator | None = None, dtype: Type = dtypes.int64) -> Tensor:
    """The numbers below `n` in a random order."""
    return wrap(choices.permutation("randperm", n, stream_of(generator)).to(torch_dtype(dtype, torch.int64)))


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Positions in each row, drawn in proportion to its values, as int64."""
    weights = unwrap("multinomial", input)
    return wrap(choices.weighted("multinomial", weights, num_samples, replacement, stream_of(generator)))


def normal(mean: Any = 0.0, std: Any = 1.0, size: Any = None, generator: Generator | None = None) -> Tensor:
    """Normal samples with no gradient, in the shape to which `mean`, `std` and `size` broadcast."""
    centre, deviation = map(as_float, tensor_operands("normal", mean, std))
    sizes = () if size is None else checks.integers("normal", "size", size, 0)
    if not isinstance(std, Tensor) and std < 0:
        raise checks.OperandError(f"For 'normal', 'std' cannot be negative, but got {std}.")
    shape = checks.broadcast("normal", sizes, centre.shape, deviation.shape)
    return wrap(staging.detach(stream_of(generator).draw("normal", shape, centre.dtype) * deviation + centre))
