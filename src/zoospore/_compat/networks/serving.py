"""Private Primitives with which language models are served: attention, caches and routers."""

from collections.abc import Sequence

from zoospore import mint
from zoospore._core import checks
from zoospore._core.composites.attention import UNLIMITED
from zoospore._core.holder import unwrap
from zoospore._eager.operators.nn import caches, inference_attention, paged_attention, positions, routing
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "DecoderKVCache", "IncreFlashAttention", "KVCacheMgr", "KVCacheScatterUpdate", "Mla",
    "MultiScaleDeformableAttn", "PromptFlashAttention", "PromptKVCache", "TopKRouter", "TopPRouter",
]
# fmt: on

_Lengths = Tensor | Sequence[int] | None


class PromptFlashAttention(Primitive):
    def __init__(
        self,
        num_heads: int = 1,
        scale_value: float = 1.0,
        pre_tokens: int = UNLIMITED,
        next_tokens: int = 0,
        input_layout: str = "BSH",
        num_key_value_heads: int = 0,
        sparse_mode: int = 0,
        inner_precise: int = 1,
    ) -> None:
        super().__init__()
        self.num_heads, self.num_key_value_heads = num_heads, num_key_value_heads
        self.scale_value, self.input_layout, self.inner_precise = scale_value, input_layout, inner_precise
        self.pre_tokens, self.next_tokens, self.sparse_mode = pre_tokens, next_tokens, sparse_mode

    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        actual_seq_lengths: _Lengths = None,
        actual_seq_lengths_kv: _Lengths = None,
        pse_shift: Tensor | None = None,
        deq_scale1: Tensor | None = None,
        quant_scale1: Tensor | None = None,
        deq_scale2: Tensor | None = None,
        quant_scale2: Tensor | None = None,
        quant_offset2: Tensor | None = None,
    ) -> Tensor:
        return inference_attention.prompt_flash_attention(
            query, key, value, attn_mask, actual_seq_lengths, actual_seq_lengths_kv, pse_shift,
            deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2,
            self.num_heads, self.scale_value, self.pre_tokens, self.next_tokens, self.input_layout,
            self.num_key_value_heads, self.sparse_mode, self.inner_precise,
        )  # fmt: skip


class IncreFlashAttention(Primitive):
    def __init__(
        self,
        num_heads: int = 1,
        input_layout: str = "BSH",
        scale_value: float = 1.0,
        num_key_value_heads: int = 0,
        block_size: int = 0,
        inner_precise: int = 1,
    ) -> None:
        super().__init__()
        self.num_heads, self.num_key_value_heads, self.block_size = num_heads, num_key_value_heads, block_size
        self.scale_value, self.input_layout, self.inner_precise = scale_value, input_layout, inner_precise

    def __call__(
        self,
        query: Tensor,
        key: Sequence[Tensor],
        value: Sequence[Tensor],
        attn_mask: Tensor | None = None,
        actual_seq_lengths: _Lengths = None,
        pse_shift: Tensor | None = None,
        dequant_scale1: Tensor | None = None,
        quant_scale1: Tensor | None = None,
        dequant_scale2: Tensor | None = None,
        quant_scale2: Tensor | None = None,
        quant_offset2: Tensor | None = None,
        antiquant_scale: Tensor | None = None,
        antiquant_offset: Tensor | None = None,
        block_table: Tensor | None = None,
        kv_padding_size: Tensor | None = None,
    ) -> Tensor:
        return inference_attention.incre_flash_attention(
            query, key, value, attn_mask, actual_seq_lengths, pse_shift,
            dequant_scale1, quant_scale1, dequant_scale2, quant_scale2, quant_offset2,
            antiquant_scale, antiquant_offset, block_table, self.num_heads, self.input_layout,
            self.scale_value, self.num_key_value_heads, self.block_size, self.inner_precise, kv_padding_size,
        )  # fmt: skip


class Mla(Primitive):
    """Latent attention over paged caches: `kv_cache` is the values and, with `k_rope`, the keys."""

    def __call__(
        self,
        query: Tensor,
        q_rope: Tensor,
        kv_cache: Tensor,
        k_rope: Tensor,
        block_tables: Tensor,
        attn_mask: Tensor | None = None,
        deq_scale_qk: Tensor | None = None,
        deq_scale_pv: Tensor | None = None,
        q_seq_lens: Tensor | None = None,
        context_lens: Tensor | None = None,
        head_num: int = 32,
        scale_value: float = 0.0,
        kv_head_num: int = 1,
        mask_mode: str = "MASK_NONE",
        is_ring: int = 0,
    ) -> tuple[Tensor, Tensor]:
        if is_ring or deq_scale_qk is not None or deq_scale_pv is not None:
            raise NotImplementedError(
                f"For '{self.name}', zoospore offers neither 'is_ring' nor int8 caches."
            )
        kind = checks.one_of(self.name, "mask_mode", mask_mode, ("MASK_NONE", "MASK_SPEC", "MASK_FREE"))
        y = paged_attention.paged_attention(
            mint.cat([query, q_rope], -1), (mint.cat([kv_cache, k_rope], -1), None), block_tables,
            context_lens, (head_num, kv_head_num), scale_value, (None, None), False, None,
            attn_mask if kind == "MASK_SPEC" else None, q_seq_lens, kind == "MASK_FREE", kv_cache.shape[-1],
        )  # fmt: skip
        return y, y.new_zeros((0,))


class MultiScaleDeformableAttn(Primitive):
    def __call__(
        self, value: Tensor, shape: Tensor, offset: Tensor, locations: Tensor, weight: Tensor
    ) -> Tensor:
        return positions.multi_scale_deformable_attn_function(value, shape, offset, locations, weight)


def _layout(operator: str, cache: Tensor, new_max_seq_len: Tensor) -> tuple[int, int]:
    """The axis and the number of the steps in a cache (batch, ..., step, feature)."""
    checks.rank(operator, unwrap(operator, cache, "cache"), 3, 4)
    return -2, checks.integer(operator, "new_max_seq_len", new_max_seq_len.reshape(-1)[0], 1)


class PromptKVCache(Primitive):
    """Writes prompts into the samples `batch_index` of a cache, from the steps `valid_seq_len` on.

    As in MindSpore, the cache's rank decides which axis has the steps.
    """

    def __init__(self, padding_mode: str = "right") -> None:
        super().__init__()
        self.padding_mode = checks.one_of(self.name, "padding_mode", padding_mode, ["right"])

    def __call__(
        self,
        cache: Tensor,
        update: Tensor,
        valid_seq_len: Tensor,
        batch_index: Tensor,
        seq_len_axis: Tensor,
        new_max_seq_len: Tensor,
        cur_max_seq_len: Tensor,
    ) -> Tensor:
        layout = _layout(self.name, cache, new_max_seq_len)
        return caches.write_sequences(self.name, cache, update, valid_seq_len, batch_index, *layout)


class DecoderKVCache(Primitive):
    """Writes each sample's new token to its step `valid_seq_len`. `batch_index` is a placeholder."""

    def __call__(
        self,
        cache: Tensor,
        update: Tensor,
        valid_seq_len: Tensor,
        batch_index: Tensor,
        seq_len_axis: Tensor,
        new_max_seq_len: Tensor,
        cur_max_seq_len: Tensor,
    ) -> Tensor:
        layout = _layout(self.name, cache, new_max_seq_len)
        return caches.write_sequences(self.name, cache, update, valid_seq_len, None, *layout)


class KVCacheMgr(Primitive):
    def __call__(self, past: Tensor, cur: Tensor, index: Tensor) -> Tensor:
        return caches.write_sequences(self.name, past, cur, index, None, 2)


class KVCacheScatterUpdate(Primitive):
    def __call__(
        self, var: Tensor, indices: Tensor, updates: Tensor, axis: int, reduce: str = "none"
    ) -> Tensor:
        checks.one_of(self.name, "reduce", reduce, ("none", "update"))
        return caches.write_sequences(self.name, var, updates, indices, None, axis)


class TopKRouter(Primitive):
    def __call__(
        self, input: Tensor, capacity: int, expert_num: int, drop_type: int = 0
    ) -> tuple[Tensor, Tensor]:
        return routing.seat_tokens(self.name, input, capacity, expert_num, drop_type)


class TopPRouter(Primitive):
    """`TopKRouter` for the choices at which a token's probabilities still add up to less than `threshold`."""

    def __call__(
        self,
        input: Tensor,
        capacity: int,
        expert_num: int,
        drop_type: int = 0,
        threshold: float = 0.0,
        router_prob: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        admitted = None if router_prob is None else mint.cumsum(router_prob, -1) < threshold
        return routing.seat_tokens(self.name, input, capacity, expert_num, drop_type, admitted)
