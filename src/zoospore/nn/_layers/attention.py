"""Multi-head attention."""

from typing import Any

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.nn import attention
from zoospore._eager.tensor.initializers import Normal, XavierUniform, initializer
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.basic import Dense


class MultiheadAttention(Cell):
    """Attention between projections of its inputs. A True mask hides, and a float one is added."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        checks.flag("MultiheadAttention", "has_bias", has_bias)
        name = "MultiheadAttention"
        self.embed_dim = checks.integer(name, "embed_dim", embed_dim, 1)
        self.num_heads = checks.integer(name, "num_heads", num_heads, 1)
        if embed_dim % num_heads:
            raise ValueError(f"For '{name}', {embed_dim} features do not make {num_heads} equal heads.")
        self.head_dim, self.kdim, self.vdim = embed_dim // num_heads, kdim or embed_dim, vdim or embed_dim
        self.dropout = checks.number_in(name, "dropout", dropout, 0, 1)
        self.add_zero_attn, self.batch_first, self.dtype = add_zero_attn, batch_first, dtype
        self._qkv_same_embed_dim = joined = self.kdim == self.vdim == embed_dim

        def made(wanted: bool, init: Any, *shape: int) -> Any:
            return Parameter(initializer(init, shape, dtype)) if wanted else None

        self.in_proj_weight = made(joined, XavierUniform(), 3 * embed_dim, embed_dim)
        self.q_proj_weight = made(not joined, XavierUniform(), embed_dim, embed_dim)
        self.k_proj_weight = made(not joined, XavierUniform(), embed_dim, self.kdim)
        self.v_proj_weight = made(not joined, XavierUniform(), embed_dim, self.vdim)
        self.in_proj_bias = made(has_bias, "zeros", 3 * embed_dim)
        self.out_proj = Dense(embed_dim, embed_dim, has_bias=has_bias, dtype=dtype)
        self.bias_k = made(add_bias_kv, Normal(embed_dim**-0.5), 1, 1, embed_dim)
        self.bias_v = made(add_bias_kv, Normal(embed_dim**-0.5), 1, 1, embed_dim)

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> Any:
        if not self._qkv_same_embed_dim:
            weights = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        elif query is key and key is value:
            return ops.dense(query, self.in_proj_weight, self.in_proj_bias).split(self.embed_dim, -1)
        else:
            weights = self.in_proj_weight.split(self.embed_dim)
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.split(self.embed_dim)
        return [ops.dense(x, weights[at], biases[at]) for at, x in enumerate((query, key, value))]

    def construct(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
    ) -> tuple[Tensor, ...]:
        """The output and, only if they are needed, the weights."""
        extras = [] if self.bias_k is None else [(self.bias_k, self.bias_v)]
        y, weights = attention.multi_head_attention(
            self._project(query, key, value),
            self.num_heads,
            self.batch_first,
            (attn_mask, key_padding_mask),
            [*extras, (None, None)] if self.add_zero_attn else extras,
            self.dropout if self.training else 0.0,
            need_weights,
            average_attn_weights,
        )
        return (self.out_proj(y),) if weights is None else (self.out_proj(y), weights)
