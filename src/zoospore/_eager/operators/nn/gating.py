"""Choosing the experts of a mixture for each token."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg.products import of_rank

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def moe_gating_top_k_softmax(
    x: Tensor, finished: Tensor | None = None, k: int = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """The `k` largest probabilities, their experts, and a number for each choice, counted down the tokens.

    The experts of a `finished` token are one past the last.
    """
    name = "MoeGatingTopKSoftmax"
    logits = checks.floating(name, unwrap(name, x, "x"))
    checks.rank(name, logits, 2, 3)
    probabilities, experts = checks.run(name, torch.topk, promotion.widened(logits).softmax(-1), k)
    if finished is not None:
        done = unwrap(name, finished, "finished")
        checks.fits(name, done.shape, logits.shape[:-1])
        experts = torch.where(done.unsqueeze(-1), logits.shape[-1], experts)
    tokens = math.prod(logits.shape[:-1])
    numbers = torch.arange(k * tokens, dtype=torch.int32, device=logits.device).reshape(k, tokens).T
    return wrap(probabilities.to(logits.dtype)), wrap(experts.int()), wrap(numbers.reshape(experts.shape))


def fused_add_topk_div(
    x: Tensor,
    add_num: Tensor,
    group_num: int,
    group_topk: int,
    n: int,
    k: int,
    activate_type: int = 0,
    is_norm: bool = True,
    scale: float = 2.5,
    mapping_num: Tensor | None = None,
    mapping_table: Tensor | None = None,
    enable_expert_mapping: bool = False,
) -> tuple[Tensor, Tensor]:
    """DeepSeek-V3's router: the sigmoids of `k` experts, which with `is_norm` sum to `scale`, and those.

    They are the best by `sigmoid(x) + add_num` of the `group_topk` groups whose `n` best sum highest.
    """
    name = "FusedAddTopKDiv"
    checks.one_of(name, "activate_type", activate_type, [0])
    if enable_expert_mapping:
        raise NotImplementedError(f"For '{name}', 'enable_expert_mapping' is not supported.")
    scores = checks.floating(name, of_rank(name, x, "x", 2)).float().sigmoid()
    biased = checks.run(name, torch.add, scores, of_rank(name, add_num, "add_num", 1))
    groups = checks.run(name, torch.unflatten, biased, 1, (group_num, -1))
    merits = checks.run(name, torch.topk, groups, n).values.sum(2)
    kept = torch.zeros_like(merits).scatter(1, checks.run(name, torch.topk, merits, group_topk).indices, 1.0)
    experts = checks.run(name, torch.topk, (groups * kept.unsqueeze(2)).flatten(1), k).indices
    weights = scores.gather(1, experts)
    return wrap(weights / weights.sum(1, keepdim=True) * scale if is_norm else weights), wrap(experts.int())
