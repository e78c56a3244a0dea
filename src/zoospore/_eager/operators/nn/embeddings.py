"""Looking up rows of a table of vectors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, promotion, tape
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.shape import lookups

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def padding_row(operator: str, padding_idx: int, rows: int) -> int:
    if not -rows <= checks.integer(operator, "padding_idx", padding_idx) < rows:
        raise ValueError(
            f"For '{operator}', 'padding_idx' must be in [{-rows}, {rows}), but got {padding_idx}."
        )
    return padding_idx % rows


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """Rows of `weight`. Row `padding_idx` gets no gradient; rows longer than `max_norm` shrink in place."""
    name = "embedding"
    ids, table = checks.indices(name, unwrap(name, input)), unwrap(name, weight, "weight")
    checks.rank(name, table, 2)
    frozen = -1 if padding_idx is None else padding_row(name, padding_idx, table.shape[0])
    if max_norm is not None:
        checks.run(
            name, torch.embedding_renorm_, tape.for_update(weight), ids.contiguous(), max_norm, norm_type
        )
    return wrap(lookups.rows(name, weight._data, ids, frozen, scale_grad_by_freq))


def look_up(table: Tensor, ids: Tensor, zeros_outside: bool, max_norm: float | None = None) -> Tensor:
    """Rows of a table, no longer than `max_norm`. Without `zeros_outside`, -1 is the last row."""
    rows, picks = table._data, checks.indices("Embedding", unwrap("Embedding", ids, "ids"))
    if zeros_outside:
        inside = (picks >= 0) & (picks < rows.shape[0])
        found = torch.where(inside.unsqueeze(-1), lookups.rows("Embedding", rows, picks * inside), 0)
    else:
        found = lookups.rows("Embedding", rows, torch.where(picks < 0, picks + rows.shape[0], picks))
    if max_norm is not None:
        lengths = torch.linalg.vector_norm(promotion.widened(found), dim=-1, keepdim=True)
        found = (found * (max_norm / lengths.clamp(min=max_norm))).to(found.dtype)
    return wrap(found)


def pool_fields(vectors: Tensor, weights: Tensor, field_ids: Tensor, fields: int, operator: str) -> Tensor:
    """The SUM, MEAN or MAX of the weighted vectors of each field. A weight of zero marks padding."""
    name = "MultiFieldEmbeddingLookup"
    x, scale = vectors._data, unwrap(name, weights, "input_values")
    field = checks.indices(name, unwrap(name, field_ids, "field_ids"))
    if x.ndim != 3 or not x.shape[:2] == scale.shape == field.shape:
        raise ValueError(f"For '{name}', the three inputs must be matrices of one shape.")
    scale = promotion.widened(scale).unsqueeze(2)
    # Padding goes to a spare field.
    field = torch.where(scale == 0, fields, field.unsqueeze(2))
    terms = x * scale
    empty, kind = terms.new_zeros(x.shape[0], fields + 1, x.shape[2]), "amax" if operator == "MAX" else "sum"
    pooled = checks.run(
        name, torch.scatter_reduce, empty, 1, field.expand(x.shape), terms, kind, include_self=False
    )
    if operator == "MEAN":
        totals = scale.new_zeros(x.shape[0], fields + 1, 1).scatter_add(1, field, scale.abs())
        pooled = pooled / torch.where(totals == 0, 1, totals)
    return wrap(pooled[:, :fields].to(x.dtype))
