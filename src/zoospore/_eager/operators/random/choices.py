"""Random choices among positions: permutations, weighted draws and candidate classes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, dtypes, random
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import unwrap, wrap
from zoospore._core.random import Seed, Stream
from zoospore._eager.operators.random.variates import unless

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _stream_at(operator: str, seed: Any, offset: Any) -> Stream:
    """A seed and an offset name one draw. The defaults, 0 or -1 with no offset, mean the main stream."""
    start, steps = checks.integer(operator, "seed", seed, -1), checks.integer(operator, "offset", offset, 0)
    return Stream.at(start, steps) if start > 0 or steps else random.stream()


def permutation(operator: str, n: Any, seed: Seed) -> torch.Tensor:
    """The numbers below `n` in a random order."""
    count = checks.integers(operator, "n", n, 0)
    if len(count) != 1:
        raise ValueError(f"For '{operator}', 'n' must be one number, but got {count}.")
    return random.stream(seed).draw("bits", count, torch.int64).argsort()


def randperm(n: Any, seed: int = 0, offset: int = 0, dtype: Type = dtypes.int64) -> Tensor:
    """The numbers below `n` in a random order."""
    return wrap(permutation("randperm", n, _stream_at("randperm", seed, offset)).to(torch_dtype(dtype)))


def padded_permutation(n: Tensor, length: int, pad: int, dtype: Type) -> Tensor:
    """The numbers below `n` in a random order, and then `pad` up to `length`."""
    count = checks.indices("Randperm", unwrap("Randperm", n, "n")).reshape(())
    count = unless(count, (count < 0) | (count > length), "For 'Randperm', 'n' must be in [0, max_length].")
    order = permutation("Randperm", length, None)
    order = order[(order >= count).to(torch.uint8).argsort(stable=True)]
    return wrap(torch.where(order < count, order, pad).to(torch_dtype(dtype)))


def shuffle(x: Tensor, seed: Seed = None) -> Tensor:
    """The rows in a random order."""
    rows = unwrap("shuffle", x, "x")
    return wrap(rows[permutation("shuffle", rows.shape[0], seed)] if rows.ndim else rows.clone())


def _with_replacement(weights: torch.Tensor, count: int, stream: Stream) -> torch.Tensor:
    ends = weights.cumsum(-1)
    points = stream.draw("uniform", (*weights.shape[:-1], count), torch.float64) * ends[..., -1:]
    return torch.searchsorted(ends[..., :-1].contiguous(), points, right=True)


def _arrivals(weights: torch.Tensor, stream: Stream) -> torch.Tensor:
    """When each class is first drawn, if draws come at the rates `weights`. Their order is a sample."""
    return stream.draw("exponential", weights.shape, torch.float64) / weights


def weighted(
    operator: str, weights: torch.Tensor, num_samples: Any, replacement: bool, seed: Seed
) -> torch.Tensor:
    """Positions along the last axis, drawn in proportion to `weights`."""
    checks.rank(operator, weights, 1, 2)
    count, classes = checks.integer(operator, "num_samples", num_samples), weights.shape[-1]
    if count < 1 or not classes or (count > classes and not replacement):
        how = "with" if replacement else "without"
        raise checks.OperandError(
            f"For '{operator}', cannot draw {count} of {classes} classes {how} replacement."
        )
    weights = weights.double()
    totals = weights.sum(-1)
    wrong = (weights < 0).any(-1) | ~((totals > 0) & (totals < math.inf))
    message = f"For '{operator}', the weights must be finite, not negative, and not all zero in any row."
    weights, stream = unless(weights, wrong, message), random.stream(seed)
    if replacement:
        return _with_replacement(weights, count, stream)
    return _arrivals(weights.abs(), stream).topk(count, largest=False).indices


def multinomial(input: Tensor, num_samples: int, replacement: bool = True, seed: Seed = None) -> Tensor:
    """Positions in each row, drawn in proportion to its values, as int32."""
    return wrap(weighted("multinomial", unwrap("multinomial", input), num_samples, replacement, seed).int())


def multinomial_with_replacement(
    x: Tensor, seed: Any, offset: Any, numsamples: int, replacement: bool = False
) -> Tensor:
    """Positions in each row, drawn in proportion to its values, as int64."""
    name = "multinomial_with_replacement"
    return wrap(weighted(name, unwrap(name, x, "x"), numsamples, replacement, _stream_at(name, seed, offset)))


def random_categorical(logits: Tensor, num_sample: int, seed: int = 0, dtype: Type = dtypes.int64) -> Tensor:
    """Classes drawn from the softmax of each row."""
    name = "random_categorical"
    scores = checks.floating(name, unwrap(name, logits, "logits"))
    checks.rank(name, scores, 2)
    drawn = weighted(name, scores.double().softmax(-1), num_sample, True, seed or None)
    return wrap(drawn.to(torch_dtype(dtype)))


def choice_with_mask(input_x: Tensor, count: int = 256, seed: Seed = None) -> tuple[Tensor, Tensor]:
    """The coordinates of up to `count` random true elements, padded with zeros, and which rows are real."""
    name = "choice_with_mask"
    mask, wanted = unwrap(name, input_x, "input_x"), checks.integer(name, "count", count, 1)
    if mask.dtype is not torch.bool:
        raise TypeError(f"For '{name}', the input must be Bool, but got {input_x.dtype}.")
    checks.rank(name, mask, 1, 2, 3, 4, 5)
    keys = torch.where(mask.flatten(), random.stream(seed).draw("uniform", [mask.numel()], torch.float64), -1)
    best, places = torch.cat([keys, keys.new_full([max(wanted - keys.shape[0], 0)], -1)]).topk(wanted)
    real, sizes = best >= 0, [max(size, 1) for size in mask.shape]
    coordinates = [places // math.prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes)]
    return wrap((torch.stack(coordinates, 1) * real[:, None]).int()), wrap(real)


def _true_classes(operator: str, true_classes: Tensor, num_true: int) -> torch.Tensor:
    classes = checks.indices(operator, unwrap(operator, true_classes, "true_classes"))
    if classes.ndim != 2 or classes.shape[1] != num_true:
        shape = tuple(classes.shape)
        raise ValueError(f"For '{operator}', 'true_classes' must be (batch, {num_true}), but got {shape}.")
    return classes


def _distinct(
    probabilities: torch.Tensor, weights: torch.Tensor, count: int, stream: Stream
) -> tuple[torch.Tensor, torch.Tensor]:
    """Distinct classes, and how many draws with replacement it would have taken to find them."""
    times, drawn = _arrivals(weights, stream).topk(count, largest=False)
    repeats = (probabilities[drawn] * (times[-1] - times)).nan_to_num(0, 0).sum()
    return drawn, count + stream.draw_each("poisson", repeats)


def candidates(
    operator: str,
    true_classes: Tensor,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: Seed,
    *,
    logarithmic: bool = False,
    avoid_true: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Sampled classes, and how often the true and the sampled ones are expected among them."""
    classes, stream = _true_classes(operator, true_classes, num_true), random.stream(seed)
    count = checks.integer(operator, "num_sampled", num_sampled, 1)
    size = checks.integer(operator, "range_max", range_max, count if unique else 1)
    ranks = torch.arange(1, size + 1, dtype=torch.float64, device=classes.device)
    probabilities = (
        (1 / ranks).log1p() / math.log1p(size) if logarithmic else torch.full_like(ranks, 1 / size)
    )
    # MindSpore accepts true classes beyond the range, and extends the formula to them.
    of_true = (
        (1 / (classes.double() + 1)).log1p() / math.log1p(size)
        if logarithmic
        else probabilities[0].expand(classes.shape)
    )
    weights = probabilities
    if avoid_true:
        inside = torch.where((classes >= 0) & (classes < size), classes, size).flatten()
        weights = torch.cat([probabilities, probabilities[:1]]).index_fill(0, inside, 0)[:size]
    if unique:
        drawn, tries = _distinct(probabilities, weights, count, stream)
        expected = [
            torch.where(tries == count, p * count, -(tries * (-p).log1p()).expm1())
            for p in (of_true, probabilities[drawn])
        ]
    else:
        drawn = _with_replacement(weights, count, stream)
        expected = [of_true * count, probabilities[drawn] * count]
    return wrap(drawn.to(true_classes._data.dtype)), wrap(expected[0].float()), wrap(expected[1].float())


def uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: Seed = 0,
    remove_accidental_hits: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Candidates that are all equally likely."""
    return candidates(
        "uniform_candidate_sampler",
        true_classes,
        num_true,
        num_sampled,
        unique,
        range_max,
        seed or None,
        avoid_true=remove_accidental_hits,
    )


def log_uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int = 1,
    num_sampled: int = 5,
    unique: bool = True,
    range_max: int = 5,
    seed: Seed = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Candidates in which class `k` has the weight `log((k + 2) / (k + 1))`."""
    return candidates(
        "log_uniform_candidate_sampler",
        true_classes,
        num_true,
        num_sampled,
        unique,
        range_max,
        seed or None,
        logarithmic=True,
    )


def accidental_hits(true_classes: Tensor, sampled: Tensor, num_true: int) -> tuple[Tensor, Tensor, Tensor]:
    """The row and the candidate's position wherever a true class was sampled, with the lowest float32."""
    name = "ComputeAccidentalHits"
    classes, drawn = _true_classes(name, true_classes, num_true), unwrap(name, sampled, "sampled_candidates")
    checks.rank(name, drawn, 1)
    rows, _, places = (classes[..., None] == checks.indices(name, drawn)).nonzero().unbind(1)
    lowest = rows.new_full(rows.shape, torch.finfo(torch.float32).min, dtype=torch.float32)
    return wrap(rows.int()), wrap(places), wrap(lowest)
