"""Attention, and the caches and position embeddings of language models."""

from collections.abc import Sequence

from zoospore._core import checks
from zoospore._core.composites.attention import UNLIMITED
from zoospore._eager.operators.nn import flash_attention, paged_attention, positions
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive

_Lengths = Tensor | Sequence[int] | None


class FlashAttentionScore(Primitive):
    """The softmax's maxima and sums, an unused Tensor, and the result of `flash_attention_score`."""

    def __init__(
        self,
        head_num: int,
        keep_prob: float = 1.0,
        scale_value: float = 1.0,
        pre_tokens: int = UNLIMITED,
        next_tokens: int = UNLIMITED,
        inner_precise: int = 0,
        input_layout: str = "BSH",
        sparse_mode: int = 0,
    ) -> None:
        super().__init__()
        self.head_num = checks.integer(self.name, "head_num", head_num, 1)
        self.keep_prob, self.scale_value, self.inner_precise = keep_prob, scale_value, inner_precise
        self.pre_tokens, self.next_tokens = pre_tokens, next_tokens
        self.input_layout, self.sparse_mode = input_layout, sparse_mode

    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        real_shift: Tensor | None = None,
        drop_mask: Tensor | None = None,
        padding_mask: Tensor | None = None,
        attn_mask: Tensor | None = None,
        prefix: _Lengths = None,
        actual_seq_qlen: _Lengths = None,
        actual_seq_kvlen: _Lengths = None,
    ) -> tuple[Tensor, ...]:
        band = self.sparse_mode, self.pre_tokens, self.next_tokens
        y, *statistics = flash_attention.fused_attention(
            self.name,
            (query, key, value),
            (self.head_num, self.input_layout, actual_seq_qlen, actual_seq_kvlen),
            *flash_attention.masking_and_shift(
                self.name, real_shift, attn_mask, padding_mask, band, prefix, self.input_layout
            ),
            self.scale_value,
            (self.keep_prob, drop_mask),
            with_statistics=True,
        )
        return *statistics, y


class ApplyRotaryPosEmb(Primitive):
    """Rotates every head of a query and a key by the angles of its position."""

    def __init__(self, cos_format: int = 0) -> None:
        super().__init__()
        self.cos_format = checks.one_of(self.name, "cos_format", cos_format, range(4))

    def __call__(
        self, query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, position_ids: Tensor
    ) -> tuple[Tensor, Tensor]:
        return positions.apply_rotary_pos_emb(query, key, cos, sin, position_ids, self.cos_format)


class ReshapeAndCache(Primitive):
    """Writes each token's key and value to its slot in paged caches."""

    def __call__(
        self,
        key: Tensor,
        value: Tensor | None = None,
        key_cache: Tensor | None = None,
        value_cache: Tensor | None = None,
        slot_mapping: Tensor | None = None,
    ) -> Tensor:
        return paged_attention.reshape_and_cache(key, value, key_cache, value_cache, slot_mapping)


class _Paged(Primitive):
    def __init__(
        self, head_num: int, scale_value: float, kv_head_num: int, kv_cache_quant_mode: str = "DEFAULT"
    ) -> None:
        super().__init__()
        self.head_num, self.scale_value = checks.integer(self.name, "head_num", head_num, 1), scale_value
        self.kv_head_num = checks.integer(self.name, "kv_head_num", kv_head_num, 1)
        self.kv_cache_quant_mode = checks.one_of(
            self.name, "kv_cache_quant_mode", kv_cache_quant_mode, ("DEFAULT", "PERTOKEN")
        )


class PagedAttention(_Paged):
    """Attention over paged caches.

    `attn_mask` has a row for each token, and hides a key wherever it is not zero. It is for looking ahead, so
    a step of one token for each sequence does not read it.
    """

    def __init__(
        self,
        head_num: int,
        scale_value: float,
        kv_head_num: int,
        kv_cache_quant_mode: str = "DEFAULT",
        mask_mode: str = "MASK_DEFAULT",
        mla_v_dim: int = 0,
    ) -> None:
        super().__init__(head_num, scale_value, kv_head_num, kv_cache_quant_mode)
        self.mask_mode = checks.one_of(self.name, "mask_mode", mask_mode, ("MASK_DEFAULT", "TRAPEZOIDAL"))
        self.mla_v_dim = checks.integer(self.name, "mla_v_dim", mla_v_dim, 0)

    def __call__(
        self,
        query: Tensor,
        key_cache: Tensor,
        value_cache: Tensor | None = None,
        block_tables: Tensor | None = None,
        context_lens: Tensor | None = None,
        antiquant_scale: Tensor | None = None,
        antiquant_offset: Tensor | None = None,
        attn_mask: Tensor | None = None,
        q_seq_lens: Tensor | None = None,
        alibi_mask: Tensor | None = None,
    ) -> Tensor:
        causal = self.mask_mode == "TRAPEZOIDAL"
        return paged_attention.paged_attention(
            query, (key_cache, value_cache), block_tables, context_lens, (self.head_num, self.kv_head_num),
            self.scale_value, (antiquant_scale, antiquant_offset), self.kv_cache_quant_mode == "PERTOKEN",
            alibi_mask, None if causal else attn_mask, q_seq_lens, causal, self.mla_v_dim,
        )  # fmt: skip


class PagedAttentionMask(_Paged):
    """Attention over paged caches, with a bias that is added to the scaled scores."""

    def __call__(
        self,
        query: Tensor,
        key_cache: Tensor,
        value_cache: Tensor,
        block_tables: Tensor,
        context_lens: Tensor,
        antiquant_scale: Tensor | None = None,
        antiquant_offset: Tensor | None = None,
        alibi_mask: Tensor | None = None,
    ) -> Tensor:
        return paged_attention.paged_attention(
            query, (key_cache, value_cache), block_tables, context_lens, (self.head_num, self.kv_head_num),
            self.scale_value, (antiquant_scale, antiquant_offset), self.kv_cache_quant_mode == "PERTOKEN",
            alibi_mask,
        )  # fmt: skip
