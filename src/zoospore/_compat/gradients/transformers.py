"""The gradients of the fused operators of transformers."""

from collections.abc import Sequence

from zoospore import mint, ops
from zoospore._compat.gradients.base import Gradient, gradients
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

_Lengths = Sequence[int] | None


class FlashAttentionScoreGrad(Gradient):
    """The gradients of the query, key, value and shift; an empty tensor if there is no shift."""

    of = ops.FlashAttentionScore

    def __init__(
        self,
        head_num: int,
        keep_prob: float = 1.0,
        scale_value: float = 1.0,
        pre_tokens: int = 65536,
        next_tokens: int = 65536,
        inner_precise: int = 1,
        input_layout: str = "BSH",
        sparse_mode: int = 0,
    ) -> None:
        super().__init__(
            head_num,
            keep_prob,
            scale_value,
            pre_tokens,
            next_tokens,
            inner_precise,
            input_layout,
            sparse_mode,
        )

    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        dy: Tensor,
        pse_shift: Tensor | None = None,
        drop_mask: Tensor | None = None,
        padding_mask: Tensor | None = None,
        atten_mask: Tensor | None = None,
        softmax_max: Tensor | None = None,
        softmax_sum: Tensor | None = None,
        softmax_in: Tensor | None = None,
        attention_in: Tensor | None = None,
        prefix: _Lengths = None,
        actual_seq_qlen: _Lengths = None,
        actual_seq_kvlen: _Lengths = None,
    ) -> tuple[Tensor, ...]:
        masks = pse_shift, drop_mask, padding_mask, atten_mask
        operands = query, key, value, *masks, prefix, actual_seq_qlen, actual_seq_kvlen
        found = gradients(
            lambda *given: self._forward(*given)[3], dy, operands, range(3 + (pse_shift is not None))
        )
        return found if pse_shift is not None else (*found, dy.new_zeros((0,)))


class RotaryPositionEmbeddingGrad(Primitive):
    """`dx` is the forward input, without which the tables' gradients are zero."""

    def __call__(
        self, dy: Tensor, cos: Tensor, sin: Tensor, dx: Tensor | None = None, mode: int = 0
    ) -> tuple[Tensor, ...]:
        x = mint.zeros_like(dy) if dx is None else dx
        return gradients(ops.rotary_position_embedding, dy, (x, cos, sin, mode), (0, 1, 2))


class MoeTokenPermuteGrad(Primitive):
    def __call__(
        self,
        permuted_tokens_grad: Tensor,
        sorted_indices: Tensor,
        num_topk: int = 1,
        padded_mode: bool = False,
    ) -> Tensor:
        weights = permuted_tokens_grad.new_ones((sorted_indices.size // num_topk, num_topk))
        return ops.moe_token_unpermute(permuted_tokens_grad, sorted_indices, weights, padded_mode)


class MoeTokenUnpermuteGrad(Primitive):
    """The gradients of the tokens and of `probs`; an empty tensor if there are none."""

    def __call__(
        self,
        permuted_tokens: Tensor,
        unpermuted_tokens_grad: Tensor,
        sorted_indices: Tensor,
        probs: Tensor | None = None,
        padded_mode: bool = False,
        restore_shape: _Lengths = None,
    ) -> tuple[Tensor, ...]:
        operands = permuted_tokens, sorted_indices, probs, padded_mode, restore_shape
        found = gradients(
            ops.moe_token_unpermute, unpermuted_tokens_grad, operands, (0,) if probs is None else (0, 2)
        )
        return found if probs is not None else (*found, permuted_tokens.new_zeros((0,)))
