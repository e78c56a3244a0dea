"""The Primitives of `speed_fusion_attention`, whose dropout draws where `Generator._step` says."""

import inspect
from collections.abc import Callable, Sequence

from zoospore import mint, ops
from zoospore._compat.gradients.base import gradients
from zoospore._core import random
from zoospore._core.composites.attention import UNLIMITED
from zoospore._core.conversion import to_payload
from zoospore._core.overlay import Overlay
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

__all__ = ["SpeedFusionAttention", "SpeedFusionAttentionGrad"]

_OPTIONS = list(inspect.signature(ops.speed_fusion_attention).parameters)[5:]


class SpeedFusionAttention(Primitive):
    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        head_num: int,
        input_layout: str,
        seed: Tensor | int,
        offset: Tensor | int,
        *options: object,
        **named: object,
    ) -> tuple[Tensor, ...]:
        """The options are the function's, in its order."""
        given = dict(zip(_OPTIONS[: len(options)], options, strict=True))
        place = mint.stack([mint.reshape(Tensor(each), ()) for each in (seed, offset)])
        attend: Callable[..., tuple[Tensor, ...]] = ops.speed_fusion_attention
        with Overlay([(random.stream(), to_payload(place))]):
            return attend(query, key, value, head_num, input_layout, **given, **named)


class SpeedFusionAttentionGrad(Primitive):
    """For the query, the key, the value and `pse`. It computes the softmax's statistics again."""

    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        dy: Tensor,
        head_num: int,
        input_layout: str,
        pse: Tensor | None = None,
        padding_mask: Tensor | None = None,
        atten_mask: Tensor | None = None,
        softmax_max: Tensor | None = None,
        softmax_sum: Tensor | None = None,
        softmax_in: Tensor | None = None,
        attention_in: Tensor | None = None,
        scale_value: float = 1.0,
        keep_prob: float = 1.0,
        pre_tokens: int = UNLIMITED,
        next_tokens: int = UNLIMITED,
        inner_precise: int = 0,
        seed: Tensor | None = None,
        offset: Tensor | None = None,
        numels: Tensor | None = None,
        *options: object,
        **named: object,
    ) -> Sequence[Tensor]:
        """The options are the function's, from `prefix` on."""
        if keep_prob < 1 and (seed is None or offset is None):
            raise ValueError(f"For '{self.name}', dropout needs the 'seed' and 'offset' of the forward pass.")
        place = (0, 0) if seed is None or offset is None else (seed, offset)
        rest = padding_mask, atten_mask, scale_value, keep_prob, pre_tokens, next_tokens, inner_precise

        def forward(q: Tensor, k: Tensor, v: Tensor, shift: Tensor | None) -> Tensor:
            attend: Callable[..., tuple[Tensor, ...]] = SpeedFusionAttention()
            return attend(q, k, v, head_num, input_layout, *place, shift, *rest, *options, **named)[0]

        found = gradients(forward, dy, (query, key, value, pse), range(3 if pse is None else 4))
        return (*found, mint.zeros(0, dtype=query.dtype))[:4]
