"""Quantisation to int8, and the products of quantised factors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, dtypes, promotion
from zoospore._core.holder import unwrap, unwrap_optional, wrap
from zoospore._eager.operators.linalg import halves, products

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def factor(scale: torch.Tensor) -> torch.Tensor:
    """A scale as floats. Ascend keeps a float32 in the low half of a 64-bit integer."""
    if scale.dtype in (torch.int64, torch.uint64):
        return scale.view(torch.int64).to(torch.int32).view(torch.float32)
    return promotion.widened(scale)


def dtype_after(scale: torch.Tensor) -> torch.dtype:
    """The dtype of integer sums that `scale` turns into floats."""
    return torch.bfloat16 if scale.dtype is torch.bfloat16 else torch.float16


def to_int8(operator: str, x: torch.Tensor, scale: torch.Tensor, offset: torch.Tensor | None) -> torch.Tensor:
    """`x * scale + offset`, rounded to even and saturated."""
    y = checks.run(operator, torch.mul, promotion.widened(x), factor(scale))
    y = y if offset is None else checks.run(operator, torch.add, y, offset)
    return y.round().clamp(-128, 127).to(torch.int8)


def restored(
    operator: str, weight: torch.Tensor, scale: torch.Tensor, offset: torch.Tensor | None
) -> torch.Tensor:
    """`(weight + offset) * scale` of (..., inner, outer), in float32.

    A factor has one row in all, or one for each of so many equal groups of the inner axis.
    """

    def spread(given: torch.Tensor) -> torch.Tensor:
        rows = given.reshape(*weight.shape[:-2], 1, -1) if given.ndim < weight.ndim else given
        if rows.shape[-2] > 1:
            rows = rows.repeat_interleave(weight.shape[-2] // rows.shape[-2], -2)
        checks.fits(operator, rows.shape, weight.shape)
        return factor(rows)

    return (weight.float() if offset is None else weight.float() + spread(offset)) * spread(scale)


def rescaled(
    operator: str,
    sums: torch.Tensor,
    bias: torch.Tensor | None,
    scale: torch.Tensor,
    token_scale: torch.Tensor | None,
) -> torch.Tensor:
    """Integer sums as float32. An integer bias is added before the scales, and a float one after them."""
    for given in (bias, scale):
        checks.fits(operator, () if given is None else given.shape, sums.shape)
    if bias is not None and not bias.dtype.is_floating_point:
        sums, bias = sums + bias, None
    y = sums.float() * factor(scale)
    if token_scale is not None:
        checks.fits(operator, token_scale.shape, sums.shape[:-1])
        y = y * token_scale.unsqueeze(-1)
    return y if bias is None else y + bias


def as_int32(operator: str, x: torch.Tensor) -> torch.Tensor:
    """A quantised factor in the dtype of its sums."""
    if x.dtype is not torch.int8:
        raise TypeError(f"For '{operator}', expected int8 factors, but got {dtypes.FROM_TORCH[x.dtype]}.")
    return x.int()


def _matrices(operator: str, given: Tensor, argument: str, transposed: bool) -> torch.Tensor:
    x = products.matrices(operator, given, argument)
    return x.mT if transposed else x


def quant_v2(
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None,
    sqrt_mode: bool = False,
    rounding_mode: str = "ROUND",
    dst_type: dtypes.Type = dtypes.int8,
) -> Tensor:
    """`round(x * scale + offset)` as int8; with `sqrt_mode` the scale applies twice."""
    name = "QuantV2"
    checks.one_of(name, "rounding_mode", rounding_mode, ["ROUND"])
    checks.one_of(name, "dst_type", dst_type, [dtypes.int8])
    times, plus = factor(unwrap(name, scale, "scale")), unwrap_optional(name, offset, "offset")
    return wrap(to_int8(name, unwrap(name, x, "x"), times * times if sqrt_mode else times, plus))


def dynamic_quant_ext(x: Tensor, smooth_scales: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each row of `x * smooth_scales` as int8, and the float32 scale that maps 127 to its largest size."""
    name = "DynamicQuantExt"
    rows = checks.floating(name, unwrap(name, x, "x")).float()
    if smooth_scales is not None:
        rows = checks.run(name, torch.mul, rows, unwrap(name, smooth_scales, "smooth_scales").float())
    scale = rows.abs().amax(-1, keepdim=True) / 127
    return wrap((rows / torch.where(scale == 0, 1, scale)).round().to(torch.int8)), wrap(scale.squeeze(-1))


def quant_batch_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    pertokenScaleOptional: Tensor | None = None,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
    dtype: dtypes.Type = dtypes.float16,
) -> Tensor:
    """`(x1 @ x2 + bias) * scale * pertokenScaleOptional + offset` of int8 factors. int32 is not scaled."""
    name, result = "QuantBatchMatmul", dtypes.torch_dtype(dtype)
    factors = _matrices(name, x1, "x1", transpose_x1), _matrices(name, x2, "x2", transpose_x2)
    sums = products.product(name, torch.matmul, *(as_int32(name, x) for x in factors))
    plus, added, by_token = (
        unwrap_optional(name, x, "offset, bias and scale") for x in (offset, bias, pertokenScaleOptional)
    )
    if result is torch.int32:
        return wrap(sums if added is None else checks.run(name, torch.add, sums, added).int())
    y = rescaled(name, sums, added, unwrap(name, scale, "scale"), by_token)
    if result is torch.int8:
        return wrap(to_int8(name, y, y.new_ones(()), plus))
    return wrap((y if plus is None else checks.run(name, torch.add, y, plus)).to(result))


def weight_quant_batch_matmul(
    x: Tensor,
    weight: Tensor,
    antiquant_scale: Tensor,
    antiquant_offset: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_weight: bool = False,
    antiquant_group_size: int = 0,
) -> Tensor:
    """`x @ ((weight + antiquant_offset) * antiquant_scale) + bias`, as int8 if there is a `quant_scale`."""
    name = "WeightQuantBatchMatmul"
    rows = checks.floating(name, _matrices(name, x, "x", transpose_x))
    stored = _matrices(name, weight, "weight", transpose_weight)
    size = checks.integer(name, "antiquant_group_size", antiquant_group_size, 0)

    def by_row(given: Tensor) -> torch.Tensor:
        found = unwrap(name, given, "antiquant_scale and antiquant_offset")
        if found.ndim < 2:
            return found
        found = found.mT if transpose_weight else found
        checks.one_of(
            name, "the number of groups", found.shape[0], [-(-stored.shape[-2] // size) if size else 1]
        )
        # The last group may be shorter.
        return found.repeat_interleave(size, 0)[: stored.shape[-2]] if size else found

    offset = None if antiquant_offset is None else by_row(antiquant_offset)
    whole = restored(name, stored, by_row(antiquant_scale), offset).to(rows.dtype)
    y = products.product(name, torch.matmul, rows, whole, in_blocks=halves.matmul)
    if bias is not None:
        y = checks.run(name, torch.add, y, unwrap(name, bias, "bias"))
    if quant_scale is None:
        return wrap(y.to(rows.dtype))
    times = unwrap(name, quant_scale, "quant_scale")
    return wrap(to_int8(name, y, times, unwrap_optional(name, quant_offset, "quant_offset")))
