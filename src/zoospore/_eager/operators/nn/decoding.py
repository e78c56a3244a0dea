"""Decoding and comparing sequences of labels."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch

from zoospore._core import checks, library, promotion, staging
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn.alignment import check_within, lengths_of

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

#: The indices, values and shape of a sparse tensor.
Sparse = tuple["Tensor", "Tensor", "Tensor"]


def ctc_greedy_decoder(
    inputs: Tensor, sequence_length: Tensor, merge_repeated: bool = True
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The best class of each step but for blanks, as a sparse tensor; and minus the sum of their scores."""
    name = "ctc_greedy_decoder"
    x = checks.floating(name, unwrap(name, inputs, "inputs"))
    checks.rank(name, x, 3)
    steps = lengths_of(name, "sequence_length", sequence_length, x.shape[1], x)
    if checks.violated((steps < 0) | (steps > x.shape[0])):
        check_within(name, "sequence_length", steps, x.shape[0])
    scores, best = x.transpose(0, 1).max(2)
    running = torch.arange(x.shape[0], device=x.device) < steps[:, None]
    kept = running & (best != x.shape[2] - 1)
    if merge_repeated:
        kept[:, 1:] &= best[:, 1:] != best[:, :-1]
    indices = torch.stack([kept.nonzero()[:, 0], (kept.cumsum(1) - 1)[kept]], 1)
    shape = torch.stack([best.new_full((), size) for size in (best.shape[0], checks.largest(kept.sum(1)))])
    total = -torch.where(running, promotion.widened(scores), 0).sum(1, keepdim=True)
    return wrap(indices), wrap(best[kept]), wrap(shape), wrap(total.to(x.dtype))


def _padded_rows(
    indices: torch.Tensor, values: torch.Tensor, shape: list[int]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The sequences along the last axis of a sparse tensor as rows, with their lengths."""
    row = indices.new_zeros(len(indices))
    for axis, size in enumerate(shape):
        check_within("EditDistance", "indices", indices[:, axis], size - 1)
        row = row * size + indices[:, axis]
    order = indices[:, -1].argsort(stable=True)
    order = order[row[order].argsort(stable=True)]
    lengths = row.bincount(minlength=math.prod(shape))
    filled = torch.arange(max([0, *lengths.tolist()]), device=row.device) < lengths[:, None]
    return values.new_zeros(filled.shape).masked_scatter(filled, values[order]), lengths


@library.define(
    "edit_distance(Tensor guess_at, Tensor guess, Tensor truth_at, Tensor truth, SymInt[] shape, "
    "bool normalize) -> Tensor"
)
def _EDIT_DISTANCE(
    guess_at: torch.Tensor,
    guess: torch.Tensor,
    truth_at: torch.Tensor,
    truth: torch.Tensor,
    shape: list[int],
    normalize: bool,
) -> torch.Tensor:
    guess, guess_lengths = _padded_rows(guess_at, guess, shape)
    truth, truth_lengths = _padded_rows(truth_at, truth, shape)
    places = torch.arange(truth.shape[1] + 1, device=truth.device)
    costs = places.expand(len(truth), -1)
    for at in range(guess.shape[1]):
        row = costs + 1
        row[:, 1:] = torch.minimum(row[:, 1:], costs[:, :-1] + (truth != guess[:, at, None]))
        # Insertions cost one a place, so a running minimum settles them all.
        costs = torch.where(guess_lengths[:, None] > at, (row - places).cummin(1).values + places, costs)
    distances = costs.gather(1, truth_lengths[:, None])[:, 0].float()
    return (torch.where(distances == 0, 0, distances / truth_lengths) if normalize else distances).reshape(
        shape
    )


def edit_distance(hypothesis: Sparse, truth: Sparse, normalize: bool) -> Tensor:
    """The Levenshtein distance along the last axis of two sparse tensors."""
    name = "EditDistance"
    shapes = [checks.integers(name, "shape", sparse[2], 0) for sparse in (hypothesis, truth)]
    parts = []
    for (indices, values, _), shape in zip((hypothesis, truth), shapes, strict=True):
        at, labels = checks.indices(name, unwrap(name, indices, "indices")), unwrap(name, values, "values")
        if (
            len(shape) < 2
            or labels.ndim != 1
            or at.shape != (len(labels), len(shapes[0]))
            or at.shape[1] != len(shape)
        ):
            raise ValueError(f"For '{name}', both need n values, (n, r) indices and r sizes, with r above 1.")
        parts += [at, staging.detach(labels)]
    return wrap(_EDIT_DISTANCE(*parts, list(map(max, *shapes))[:-1], normalize))


def no_repeat_ngram(state_seq: Tensor, log_probs: Tensor, ngram_size: int) -> Tensor:
    """Gives the lowest score to each word that would repeat an n-gram of its beam."""
    name = "NoRepeatNGram"
    words = checks.indices(name, unwrap(name, state_seq, "state_seq"))
    scores = checks.floating(name, unwrap(name, log_probs, "log_probs"))
    if (
        words.ndim != 3
        or scores.ndim != 3
        or words.shape[:2] != scores.shape[:2]
        or words.shape[2] < ngram_size
    ):
        raise ValueError(
            f"For '{name}', expected (batch, beam, {ngram_size} or more words) and (batch, beam, words), "
            f"but got {tuple(words.shape)} and {tuple(scores.shape)}."
        )
    count = words.shape[2] - ngram_size + 1
    endings = words[..., ngram_size - 1 :]
    repeats = torch.ones_like(endings, dtype=torch.bool)
    for at in range(ngram_size - 1):
        repeats = repeats & (words[..., at : at + count] == words[..., count + at, None])
    hits = checks.run(
        name, torch.scatter_add, words.new_zeros(scores.shape), 2, endings * repeats, repeats.long()
    )
    return wrap(scores.masked_fill(hits > 0, torch.finfo(scores.dtype).min))
