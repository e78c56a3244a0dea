"""The private steps by which `interpolate` finds its output's size."""

import math
from collections.abc import Sequence

from zoospore._eager.tensor.tensor import Tensor


def per_spatial_axis(input: Tensor, value: float | Sequence[float]) -> Sequence[float]:
    return value if isinstance(value, Sequence) else (value,) * (input.ndim - 2)


def scaled_size(input: Tensor, scale_factor: Sequence[float]) -> tuple[int, ...]:
    # A whole factor keeps a symbolic size exact.
    factors = [int(factor) if factor == int(factor) else factor for factor in scale_factor]
    return tuple([math.floor(n * factor) for n, factor in zip(input.shape[2:], factors, strict=False)])
