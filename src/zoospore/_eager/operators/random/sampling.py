"""Plain random samples, and the layers' random operators.

A seed argument selects a stream of its own, which set_seed restarts too.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, random, samplers, staging, threefry
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import FROM_TORCH, Type, is_integral, torch_dtype
from zoospore._core.holder import unwrap, wrap
from zoospore._core.promotion import as_float, widened
from zoospore._core.random import Seed
from zoospore._eager.operators.shape import writes

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

#: A packed mask is a whole number of blocks of this many bits.
_MASK_BLOCK = 128


def floats(operator: str, kind: str, size: Any, dtype: torch.dtype, seed: Seed) -> torch.Tensor:
    """Samples of a standard distribution, after checking the size and dtype that a user asked for."""
    if not dtype.is_floating_point:
        raise ValueError(f"For '{operator}', 'dtype' must be a float type, but got {FROM_TORCH[dtype]}.")
    return random.stream(seed).draw(kind, checks.integers(operator, "size", size, 0), dtype)


def integers(operator: str, low: Any, high: Any, size: Any, dtype: torch.dtype, seed: Seed) -> torch.Tensor:
    """Whole numbers in `[low, high)`, in any dtype."""
    start, end = checks.integers(operator, "low and high", (low, high))
    if start >= end:
        raise checks.OperandError(f"For '{operator}', expected low < high, but got {start, end}.")
    if start < -(2**63) or end > 2**63:
        raise checks.OperandError(f"For '{operator}', the range must lie within int64, but got {start, end}.")
    shape = checks.integers(operator, "size", size, 0)
    return samplers.integers(random.stream(seed).next_key(), shape, dtype, start, end)


def rand(*size: Any, dtype: Type | None = None, seed: Seed = None) -> Tensor:
    """Uniform in [0, 1)."""
    return wrap(floats("rand", "uniform", checks.varargs(size), torch_dtype(dtype, torch.float32), seed))


def randn(*size: Any, dtype: Type | None = None, seed: Seed = None) -> Tensor:
    """Standard normal."""
    return wrap(floats("randn", "normal", checks.varargs(size), torch_dtype(dtype, torch.float32), seed))


def standard_normal(shape: Any, seed: Seed = None) -> Tensor:
    """Standard normal, in float32."""
    return wrap(floats("standard_normal", "normal", shape, torch.float32, seed))


def rand_like(input: Tensor, seed: Seed = None, *, dtype: Type | None = None) -> Tensor:
    """Uniform in [0, 1), in the shape and by default the dtype of `input`."""
    x = unwrap("rand_like", input)
    return wrap(floats("rand_like", "uniform", x.shape, torch_dtype(dtype, x.dtype), seed))


def randn_like(input: Tensor, seed: Seed = None, *, dtype: Type | None = None) -> Tensor:
    """Standard normal, in the shape of `input` and by default in float32."""
    shape = unwrap("randn_like", input).shape
    return wrap(floats("randn_like", "normal", shape, torch_dtype(dtype, torch.float32), seed))


def randint(low: int, high: int, size: Any, seed: Seed = None, *, dtype: Type | None = None) -> Tensor:
    """Uniform integers in `[low, high)`, int64 by default."""
    if not is_integral(result := torch_dtype(dtype, torch.int64)):
        raise ValueError(f"For 'randint', 'dtype' must be an integer type, but got {dtype}.")
    return wrap(integers("randint", low, high, size, result, seed))


def randint_like(
    input: Tensor, low: int, high: int, seed: Seed = None, *, dtype: Type | None = None
) -> Tensor:
    """Uniform integers in `[low, high)`, in the shape and by default the dtype of `input`."""
    x = unwrap("randint_like", input)
    return wrap(integers("randint_like", low, high, x.shape, torch_dtype(dtype, x.dtype), seed))


def _drop(
    operator: str, x: torch.Tensor, p: float, seed: Seed = None, shared_axes: int = 0
) -> tuple[torch.Tensor, torch.Tensor]:
    """Dropout and what it kept. The last `shared_axes` axes are kept or dropped as one."""
    shape = (*x.shape[:-shared_axes], *[1] * shared_axes) if shared_axes else x.shape
    bits = threefry.RANDOM_BITS(random.stream(seed).next_key(), shape)
    kept = bits >= threefry.threshold(p) if p < 1 else torch.zeros_like(bits, dtype=torch.bool)
    return checks.floating(operator, x) * kept * (1 / (1 - p) if p < 1 else 0), kept


def dropout(input: Tensor, p: float = 0.5, training: bool = True, seed: Seed = None) -> Tensor:
    """Zeroes each element with probability `p` and scales the rest by `1 / (1 - p)`."""
    x, dropped = unwrap("dropout", input), checks.number_in("dropout", "p", p, 0, 1)
    return wrap(_drop("dropout", x, dropped, seed)[0]) if training and dropped else input


def _drop_channels(operator: str, input: Tensor, p: float, training: bool, spatial: int) -> Tensor:
    x, dropped = unwrap(operator, input), checks.number_in(operator, "p", p, 0, 1)
    if not training:
        return input
    checks.rank(operator, x, spatial + 1, spatial + 2)
    return wrap(_drop(operator, x, dropped, None, spatial)[0]) if dropped else input


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Dropout of whole channels of `(N, C, L)` or `(C, L)`."""
    return _drop_channels("dropout1d", input, p, training, 1)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Dropout of whole channels of `(N, C, H, W)` or `(C, H, W)`."""
    return _drop_channels("dropout2d", input, p, training, 2)


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Dropout of whole channels of `(N, C, D, H, W)` or `(C, D, H, W)`."""
    return _drop_channels("dropout3d", input, p, training, 3)


def dropout_ext(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zeroes each element with probability `p`, and scales the rest by `1 / (1 - p)`.

    Args:
        input: a Tensor of floats.
        p: the probability of dropping an element, in `[0, 1]`.
        training: False gives `input` back. It does not follow `Cell.set_train`, so pass `self.training`.
        inplace: whether to write the result into `input`.

    Returns:
        A Tensor of the same shape and dtype.

    Examples:
        >>> y = mint.nn.functional.dropout(mint.ones(100), p=0.75)
        >>> sorted(set(y.tolist()))
        [0.0, 4.0]
    """
    result = dropout(input, p, training)
    return writes.copy_(input, result) if inplace and result is not input else result


def dropout2d_ext(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Channel dropout that can overwrite its input. The first two axes are always batch and channel."""
    spatial = max(unwrap("dropout2d", input).ndim - 2, 0)
    result = _drop_channels("dropout2d", input, p, training, spatial)
    return writes.copy_(input, result) if inplace and result is not input else result


def dropout_and_mask(input: Tensor, keep_prob: float, seed: Seed) -> tuple[Tensor, Tensor]:
    """Dropout, and its mask in the same dtype."""
    result, kept = _drop("Dropout", unwrap("Dropout", input), 1 - keep_prob, seed)
    return wrap(result), wrap(kept.to(result.dtype))


def channel_dropout_and_mask(
    operator: str, input: Tensor, keep_prob: float, spatial: int
) -> tuple[Tensor, Tensor]:
    """Dropout of whole channels, and its mask as bools in the same shape."""
    x = unwrap(operator, input)
    checks.rank(operator, x, spatial + 2)
    result, kept = _drop(operator, as_float(x), 1 - keep_prob, None, spatial)
    return wrap(result.to(x.dtype)), wrap(kept.expand(x.shape).contiguous())


def _bit_values(device: torch.device) -> torch.Tensor:
    return torch.tensor([1 << bit for bit in range(8)], dtype=torch.uint8, device=device)


def packed_mask(shape: Any, keep_prob: Any, seed: Seed = None) -> Tensor:
    """A dropout mask for `shape`, with eight elements to a byte."""
    blocks = -(-math.prod(checks.integers("DropoutGenMask", "shape", shape, 0)) // _MASK_BLOCK)
    uniforms = random.stream(seed).draw("uniform", (blocks * _MASK_BLOCK // 8, 8), torch.float32)
    kept = uniforms < to_payload(keep_prob, torch.float32)
    return wrap((kept * _bit_values(kept.device)).sum(1).to(torch.uint8))


def apply_packed_mask(input: Tensor, mask: Tensor, keep_prob: Any) -> Tensor:
    """Dropout with a mask from `packed_mask`."""
    x, packed = unwrap("DropoutDoMask", input), unwrap("DropoutDoMask", mask, "mask")
    if packed.dtype is not torch.uint8 or packed.numel() * 8 < x.numel():
        raise ValueError(f"For 'DropoutDoMask', the mask must be uint8, with at least {x.numel()} bits.")
    kept = (packed.reshape(-1, 1) & _bit_values(x.device)).flatten()[: x.numel()].reshape(x.shape) != 0
    probability = to_payload(keep_prob, widened(x).dtype).reshape(())
    return wrap((x * torch.where(kept, 1 / staging.detach(probability), 0)).to(x.dtype))


def rrelu(input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    """Leaky ReLU, with each element's slope uniform between `lower` and `upper`."""
    x = checks.floating("rrelu", unwrap("rrelu", input))
    low = checks.number_in("rrelu", "lower", lower, -math.inf)
    width = checks.number_in("rrelu", "upper", upper, low) - low
    slopes = random.stream().draw("uniform", x.shape, torch.float32) * width + low
    return wrap(torch.where(x >= 0, x, x * slopes.to(x.dtype)))


def gumbel_softmax(logits: Tensor, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """A relaxed categorical sample. If `hard` it is one-hot, and has the relaxed one's gradient."""
    x = checks.floating("gumbel_softmax", unwrap("gumbel_softmax", logits, "logits"))
    if isinstance(tau, int | float) and tau <= 0:
        raise ValueError(f"For 'gumbel_softmax', 'tau' must be positive, but got {tau}.")
    wide, axis = widened(x), checks.axis("gumbel_softmax", dim, x.ndim)
    waits = random.stream().draw("exponential", x.shape, wide.dtype).clamp(min=torch.finfo(wide.dtype).tiny)
    soft = ((wide - waits.log()) / to_payload(tau, wide.dtype)).softmax(axis)
    if not hard:
        return wrap(soft.to(x.dtype))
    one_hot = torch.zeros_like(soft).scatter(axis, soft.argmax(axis, keepdim=True), 1.0)
    return wrap((one_hot + (soft - staging.detach(soft))).to(x.dtype))
