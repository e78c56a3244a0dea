"""A transformer's two dense layers as one operator, with or without experts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks
from zoospore._core.holder import unwrap, unwrap_optional, wrap
from zoospore._eager.operators.linalg import grouped, quantised
from zoospore._eager.operators.nn import activation as activations

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_NAME = "FFNExt"
_PLAIN: dict[str, Callable[[Tensor], Tensor]] = {
    "fastgelu": activations.fast_gelu,
    "gelu": partial(activations.gelu, approximate="tanh"),
    "relu": activations.relu,
    "silu": activations.silu,
}
#: These multiply the activation of the first half of the features by the second half.
_GATED = {"geglu": "gelu", "reglu": "relu", "swiglu": "silu"}


def _activated(x: torch.Tensor, kind: str) -> torch.Tensor:
    if kind in _PLAIN:
        return _PLAIN[kind](wrap(x))._data
    gate, values = checks.run(_NAME, torch.unflatten, x, -1, (2, -1)).unbind(-2)
    return _activated(gate, _GATED[kind]) * values


def ffn_ext(
    x: Tensor,
    weight1: Tensor,
    weight2: Tensor,
    expertTokens: Tensor | Sequence[int] | None = None,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    scale: Tensor | None = None,
    offset: Tensor | None = None,
    deqScale1: Tensor | None = None,
    deqScale2: Tensor | None = None,
    antiquant_scale1: Tensor | None = None,
    antiquant_scale2: Tensor | None = None,
    antiquant_offset1: Tensor | None = None,
    antiquant_offset2: Tensor | None = None,
    activation: str = "fastgelu",
    inner_precise: int = 0,
) -> Tensor:
    """`activation(x @ weight1 + bias1) @ weight2 + bias2`. `expertTokens` counts each expert's rows.

    With an int8 `x`, `scale` and `offset` quantise the activation again.
    """
    kind = checks.one_of(_NAME, "activation", activation.lower(), [*_PLAIN, *_GATED])
    given = unwrap(_NAME, x, "x")
    first, second = (
        grouped.Layer(unwrap(_NAME, weight, "weight"), *(unwrap_optional(_NAME, y, "a factor") for y in rest))
        for weight, *rest in (
            (weight1, bias1, deqScale1, antiquant_scale1, antiquant_offset1),
            (weight2, bias2, deqScale2, antiquant_scale2, antiquant_offset2),
        )
    )
    is_quantised = given.dtype is torch.int8
    if any((y is None) == is_quantised for y in (scale, deqScale1, deqScale2)):
        raise TypeError(f"For '{_NAME}', an int8 'x', 'scale', 'deqScale1' and 'deqScale2' go together.")
    ends = None if expertTokens is None else grouped.ends_of(_NAME, expertTokens, True, given)
    hidden = _activated(first.apply(_NAME, given.flatten(0, -2), ends), kind)
    if scale is not None:
        times, plus = unwrap(_NAME, scale, "scale"), unwrap_optional(_NAME, offset, "offset")
        if ends is not None:
            times = grouped.for_each_row(_NAME, times, ends, hidden)
            plus = None if plus is None else grouped.for_each_row(_NAME, plus, ends, hidden)
        hidden = quantised.to_int8(_NAME, hidden, times, plus)
    y = second.apply(_NAME, hidden, ends)
    if second.scale is not None:
        y = y.to(quantised.dtype_after(second.scale))
    return wrap(y.unflatten(0, given.shape[:-1]))
