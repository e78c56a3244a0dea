"""The private steps of MindSpore's attention, from which libraries assemble their own."""

from typing import Any

from zoospore import ops
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.nn import attention
from zoospore._eager.tensor.tensor import Tensor

_NAME = "MultiheadAttention"
_RANKS = (2, 2, 2), (3, 3, 3)


def check_ranks(query_ndim: int, key_ndim: int, value_ndim: int) -> bool:
    """Whether the inputs have a batch axis."""
    checks.one_of(_NAME, "the ranks of query, key and value", (query_ndim, key_ndim, value_ndim), _RANKS)
    return query_ndim == 3


def check_padding_mask(query_ndim: int, mask_ndim: int) -> None:
    checks.one_of(_NAME, "key_padding_mask.ndim", mask_ndim, [query_ndim - 1])


def check_mask(
    query_ndim: int, query_shape: Any, key_shape: Any, mask_ndim: int, mask_shape: Any, num_heads: int
) -> None:
    checks.one_of(_NAME, "attn_mask.ndim", mask_ndim, [2, 3])
    if query_ndim == 2 and mask_ndim == 3:
        checks.one_of(
            _NAME, "attn_mask.shape", tuple(mask_shape), [(num_heads, query_shape[0], key_shape[0])]
        )


def linear(x: Tensor, w: Tensor, b: Tensor | None) -> Tensor:
    return ops.dense(x, w, b)


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    return ops.dropout(x, p, training)


def pad(x: Tensor, padding: Any, value: float | None = None) -> Tensor:
    return ops.pad(x, padding, value=value)


def project(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    w_q: Tensor,
    w_k: Tensor,
    w_v: Tensor,
    b_q: Tensor | None = None,
    b_k: Tensor | None = None,
    b_v: Tensor | None = None,
) -> tuple[Tensor, ...]:
    return linear(q, w_q, b_q), linear(k, w_k, b_k), linear(v, w_v, b_v)


def _thirds(x: Tensor | None) -> Any:
    return [None] * 3 if x is None else x.chunk(3)


def project_packed(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, b: Tensor | None, k_is_v: bool, q_is_k: bool
) -> tuple[Tensor, ...]:
    """`w` and `b` hold the three projections one after another."""
    if k_is_v and q_is_k:
        return tuple(linear(q, w, b).chunk(3, -1))
    return project(q, k, k if k_is_v else v, *_thirds(w), *_thirds(b))


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Any = None,
    k_proj_weight: Any = None,
    v_proj_weight: Any = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    k_is_v: bool = False,
    q_is_k: bool = False,
    dtype: Type = dtypes.float32,
) -> tuple[Tensor, Tensor | None]:
    """`nn.MultiheadAttention` as a function, with positions first. It computes in the inputs' dtype."""
    if static_k is not None or static_v is not None:
        raise NotImplementedError(f"For '{_NAME}', 'static_k' and 'static_v' are not supported.")
    check_ranks(query.ndim, key.ndim, value.ndim)
    checks.one_of(_NAME, "embed_dim_to_check", embed_dim_to_check, [query.shape[-1]])
    if is_causal:
        if attn_mask is not None:
            raise ValueError(f"For '{_NAME}', give either 'attn_mask' or 'is_causal'.")
        attn_mask = ops.arange(len(key)) > ops.arange(len(query))[:, None]
    if use_separate_proj_weight:
        weights = q_proj_weight, k_proj_weight, v_proj_weight
        projected = project(query, key, value, *weights, *_thirds(in_proj_bias))
    else:
        projected = project_packed(query, key, value, in_proj_weight, in_proj_bias, k_is_v, q_is_k)
    y, probabilities = attention.multi_head_attention(
        projected,
        num_heads,
        batch_first=False,
        masks=(attn_mask, key_padding_mask),
        extras=[(bias_k, bias_v)] * (bias_k is not None) + [(None, None)] * add_zero_attn,
        dropout=dropout_p if training else 0.0,
        need_weights=True,
        average=average_attn_weights,
    )
    return linear(y, out_proj_weight, out_proj_bias), probabilities
