"""The Primitives of `ops.auto_generate` for Ascend's fused operators of language models."""

from collections.abc import Sequence
from typing import NoReturn

from zoospore._core import checks, dtypes
from zoospore._core.composites.attention import UNLIMITED
from zoospore._eager.operators.linalg import grouped, quantised
from zoospore._eager.operators.nn import feed_forward, inference_attention, routing
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

_Tensors = Sequence[Tensor] | None
_Lengths = Tensor | Sequence[int] | None


def format_cast(input: Tensor, acl_format: int) -> Tensor:
    """`input`: a format is an order in Ascend's memory, which changes neither shape nor values."""
    checks.one_of("format_cast", "acl_format", acl_format, (0, 1, 2, 3, 4, 27, 29, 30, 32, 33))
    return input


class GroupedMatmul(Primitive):
    def __init__(
        self, split_item: int = 0, group_type: int = -1, transpose_a: bool = False, transpose_b: bool = False
    ) -> None:
        super().__init__()
        self.split_item, self.group_type = split_item, group_type
        self.transpose_a, self.transpose_b = transpose_a, transpose_b

    def __call__(
        self,
        x: Sequence[Tensor],
        weight: Sequence[Tensor],
        bias: _Tensors = None,
        scale: _Tensors = None,
        offset: _Tensors = None,
        antiquant_scale: _Tensors = None,
        antiquant_offset: _Tensors = None,
        group_list: _Lengths = None,
    ) -> tuple[Tensor, ...]:
        x = [each.mT for each in x] if self.transpose_a else x
        weight = [each.mT for each in weight] if self.transpose_b else weight
        return grouped.grouped_matmul_v2(
            x, weight, bias, scale, offset, antiquant_scale, antiquant_offset, group_list,
            self.split_item, self.group_type,
        )  # fmt: skip


class FFNExt(Primitive):
    def __init__(self, activation: str = "fastgelu", inner_precise: int = 0) -> None:
        super().__init__()
        self.activation, self.inner_precise = activation, inner_precise

    def __call__(
        self,
        x: Tensor,
        weight1: Tensor,
        weight2: Tensor,
        expertTokens: _Lengths = None,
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
    ) -> Tensor:
        return feed_forward.ffn_ext(
            x, weight1, weight2, expertTokens, bias1, bias2, scale, offset, deqScale1, deqScale2,
            antiquant_scale1, antiquant_scale2, antiquant_offset1, antiquant_offset2,
            self.activation, self.inner_precise,
        )  # fmt: skip


class QuantBatchMatmul(Primitive):
    def __init__(
        self, transpose_x1: bool = False, transpose_x2: bool = False, dtype: dtypes.Type = dtypes.float16
    ) -> None:
        super().__init__()
        self.transpose_x1, self.transpose_x2, self.dtype = transpose_x1, transpose_x2, dtype

    def __call__(
        self,
        x1: Tensor,
        x2: Tensor,
        scale: Tensor,
        offset: Tensor | None = None,
        bias: Tensor | None = None,
        pertokenScaleOptional: Tensor | None = None,
    ) -> Tensor:
        return quantised.quant_batch_matmul(
            x1, x2, scale, offset, bias, pertokenScaleOptional,
            self.transpose_x1, self.transpose_x2, self.dtype,
        )  # fmt: skip


class WeightQuantBatchMatmul(Primitive):
    def __init__(
        self, transpose_x: bool = False, transpose_weight: bool = False, antiquant_group_size: int = 0
    ) -> None:
        super().__init__()
        self.transpose_x, self.transpose_weight = transpose_x, transpose_weight
        self.antiquant_group_size = antiquant_group_size

    def __call__(
        self,
        x: Tensor,
        weight: Tensor,
        antiquant_scale: Tensor,
        antiquant_offset: Tensor | None = None,
        quant_scale: Tensor | None = None,
        quant_offset: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> Tensor:
        return quantised.weight_quant_batch_matmul(
            x, weight, antiquant_scale, antiquant_offset, quant_scale, quant_offset, bias,
            self.transpose_x, self.transpose_weight, self.antiquant_group_size,
        )  # fmt: skip


class MoeInitRoutingV2(Primitive):
    """Unlike the function it always has both counts, of which one that is not asked for is zeros."""

    def __call__(
        self,
        x: Tensor,
        expert_idx: Tensor,
        active_num: int,
        expert_capacity: int,
        expert_num: int,
        drop_pad_mode: int,
        expert_tokens_count_or_cumsum_flag: int,
        expert_tokens_before_capacity_flag: bool,
    ) -> tuple[Tensor, ...]:
        copies, places, *found = routing.moe_init_routing_v2(
            x, expert_idx, active_num, expert_capacity, expert_num, drop_pad_mode,
            expert_tokens_count_or_cumsum_flag, expert_tokens_before_capacity_flag,
        )  # fmt: skip
        zeros = places.new_zeros((expert_num,))
        counts = found[0] if found else zeros
        return (copies, places, zeros, counts) if drop_pad_mode else (copies, places, counts, zeros)


class MoeDistributeDispatch(Primitive):
    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(
            f"zoospore does not offer '{self.name}'. Send the tokens to other ranks with AlltoAllV."
        )


class MoeDistributeCombine(Primitive):
    __call__ = MoeDistributeDispatch.__call__


class FusedInferAttentionScore(Primitive):
    def __init__(
        self,
        num_heads: int = 1,
        scale_value: float = 1.0,
        pre_tokens: int = UNLIMITED,
        next_tokens: int = UNLIMITED,
        input_layout: str = "BSH",
        num_key_value_heads: int = 0,
        sparse_mode: int = 0,
        inner_precise: int = 1,
        block_size: int = 0,
        antiquant_mode: int = 0,
        softmax_lse_flag: bool = False,
        key_antiquant_mode: int = 0,
        value_antiquant_mode: int = 0,
    ) -> None:
        super().__init__()
        self.num_heads, self.num_key_value_heads = num_heads, num_key_value_heads
        self.scale_value, self.input_layout, self.block_size = scale_value, input_layout, block_size
        self.pre_tokens, self.next_tokens, self.sparse_mode = pre_tokens, next_tokens, sparse_mode
        self.inner_precise, self.softmax_lse_flag = inner_precise, softmax_lse_flag
        self.antiquant_mode, self.key_antiquant_mode = antiquant_mode, key_antiquant_mode
        self.value_antiquant_mode = value_antiquant_mode

    def __call__(
        self,
        query: Tensor,
        key: Sequence[Tensor],
        value: Sequence[Tensor],
        pse_shift: Tensor | None = None,
        attn_mask: Tensor | None = None,
        actual_seq_lengths: _Lengths = None,
        actual_seq_lengths_kv: _Lengths = None,
        dequant_scale1: Tensor | None = None,
        quant_scale1: Tensor | None = None,
        dequant_scale2: Tensor | None = None,
        quant_scale2: Tensor | None = None,
        quant_offset2: Tensor | None = None,
        antiquant_scale: Tensor | None = None,
        antiquant_offset: Tensor | None = None,
        block_table: Tensor | None = None,
        query_padding_size: Tensor | None = None,
        kv_padding_size: Tensor | None = None,
        key_antiquant_scale: Tensor | None = None,
        key_antiquant_offset: Tensor | None = None,
        value_antiquant_scale: Tensor | None = None,
        value_antiquant_offset: Tensor | None = None,
        key_shared_prefix: Tensor | None = None,
        value_shared_prefix: Tensor | None = None,
        actual_shared_prefix_len: _Lengths = None,
    ) -> tuple[Tensor, Tensor]:
        return inference_attention.fused_infer_attention_score(
            query, key, value, pse_shift=pse_shift, atten_mask=attn_mask,
            actual_seq_lengths=actual_seq_lengths, actual_seq_lengths_kv=actual_seq_lengths_kv,
            dequant_scale1=dequant_scale1, quant_scale1=quant_scale1, dequant_scale2=dequant_scale2,
            quant_scale2=quant_scale2, quant_offset2=quant_offset2,
            antiquant_scale=antiquant_scale, antiquant_offset=antiquant_offset,
            key_antiquant_scale=key_antiquant_scale, key_antiquant_offset=key_antiquant_offset,
            value_antiquant_scale=value_antiquant_scale, value_antiquant_offset=value_antiquant_offset,
            block_table=block_table, query_padding_size=query_padding_size, kv_padding_size=kv_padding_size,
            key_shared_prefix=key_shared_prefix, value_shared_prefix=value_shared_prefix,
            actual_shared_prefix_len=actual_shared_prefix_len,
            num_heads=self.num_heads, num_key_value_heads=self.num_key_value_heads, scale=self.scale_value,
            pre_tokens=self.pre_tokens, next_tokens=self.next_tokens, sparse_mode=self.sparse_mode,
            input_layout=self.input_layout, inner_precise=self.inner_precise, block_size=self.block_size,
            antiquant_mode=self.antiquant_mode, key_antiquant_mode=self.key_antiquant_mode,
            value_antiquant_mode=self.value_antiquant_mode, softmax_lse_flag=self.softmax_lse_flag,
        )  # fmt: skip
