"""Losses that sum over all alignments of labels with time steps: CTC and the RNN transducer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from zoospore._core import checks, library, promotion, staging
from zoospore._core.conversion import to_payload
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.nn.losses import reduce_loss

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_aten: Any = torch.ops.aten
_NEVER = -torch.inf


def lengths_of(operator: str, argument: str, lengths: Any, batch: int, like: torch.Tensor) -> torch.Tensor:
    """One length for each sample, from a Tensor or a sequence, on the device of `like`."""
    found = checks.indices(operator, to_payload(lengths)).to(like.device)
    if found.ndim > 1 or found.numel() != batch:
        raise ValueError(
            f"For '{operator}', '{argument}' must hold {batch} lengths, but has shape {tuple(found.shape)}."
        )
    return found.reshape(batch)


def check_within(operator: str, argument: str, values: torch.Tensor, most: int) -> None:
    """Reads `values`, so it belongs inside a library operator or an eager one."""
    if ((values < 0) | (values > most)).any():
        raise checks.OperandError(f"For '{operator}', every value of '{argument}' must be in [0, {most}].")


def _below(lengths: torch.Tensor, width: int) -> torch.Tensor:
    return torch.arange(width, device=lengths.device) < lengths[:, None]


def _with_gradients(
    losses: torch.Tensor, x: torch.Tensor, gradients: torch.Tensor, batch_axis: int
) -> torch.Tensor:
    """Losses, one for each sample of `x`, whose gradients were computed with them."""
    shape = [losses.shape[0] if axis == batch_axis else 1 for axis in range(x.ndim)]

    def backward(saved: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]) -> list[Any]:
        return [saved[1] * cotangents[0].reshape(shape), None]

    return with_gradient([losses], [x, gradients], backward)[0]


@library.define(
    "ctc(Tensor log_probs, Tensor targets, Tensor steps, Tensor counts, int blank, bool zero_infinity) "
    "-> (Tensor, Tensor, Tensor)"
)
def _CTC(
    log_probs: torch.Tensor,
    targets: torch.Tensor,
    steps: torch.Tensor,
    counts: torch.Tensor,
    blank: int,
    zero_infinity: bool,
) -> tuple[torch.Tensor, ...]:
    """The losses, the forward variables, and the gradient for the logits under `log_probs`."""
    check_within("ctc_loss", "input_lengths", steps, log_probs.shape[0])
    check_within("ctc_loss", "target_lengths", counts, targets.shape[1])
    check_within("ctc_loss", "targets", targets[_below(counts, targets.shape[1])], log_probs.shape[2] - 1)
    problem = log_probs.contiguous(), targets, steps.tolist(), counts.tolist()
    losses, alpha = _aten._ctc_loss(*problem, blank, zero_infinity)
    gradients = _aten._ctc_loss_backward(
        torch.ones_like(losses), *problem, losses, alpha, blank, zero_infinity
    )
    # torch leaves the cells beyond each sample's lengths unset.
    width = 2 * targets.shape[1] + 1
    used = _below(steps, log_probs.shape[0])[:, :, None] & _below(2 * counts + 1, width)[:, None]
    alpha = torch.where(used, functional.pad(alpha, (0, width - alpha.shape[2])), _NEVER)
    return losses.masked_fill(losses.isinf(), 0) if zero_infinity else losses, alpha, gradients


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    """The CTC loss of (time, batch, class) log-probabilities, and the forward variables.

    The mean first divides each loss by its number of labels. As in MindSpore, the gradient is right only
    once it has passed through the `log_softmax` that made `log_probs`.
    """
    name = "ctc_loss"
    given = checks.floating(name, unwrap(name, log_probs, "log_probs"))
    x, labels = promotion.widened(given), checks.indices(name, unwrap(name, targets, "targets"))
    checks.rank(name, x, 3)
    checks.number_in(name, "blank", checks.integer(name, "blank", blank), 0, x.shape[2] - 1)
    steps = lengths_of(name, "input_lengths", input_lengths, x.shape[1], x)
    counts = lengths_of(name, "target_lengths", target_lengths, x.shape[1], x)
    if labels.ndim == 1:
        # The rows are joined end to end.
        places = (counts.cumsum(0) - counts)[:, None] + torch.arange(len(labels), device=x.device)
        labels = labels[places.clamp(0, len(labels) - 1)]
    if labels.ndim != 2 or labels.shape[0] != counts.shape[0]:
        raise ValueError(f"For '{name}', 'targets' needs {len(counts)} rows, but is {tuple(labels.shape)}.")
    losses, alpha, gradients = _CTC(staging.detach(x), labels, steps, counts, blank, zero_infinity)
    losses = _with_gradients(losses, x, gradients, 1)
    losses = losses / counts.clamp(min=1) if reduction == "mean" else losses
    return reduce_loss(name, losses, reduction, given.dtype), wrap(alpha.to(given.dtype))


def _lattice(
    stay: torch.Tensor, advance: torch.Tensor, steps: torch.Tensor, counts: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Sums over the paths that advance `counts` times in `steps` steps, and otherwise stay.

    Both moves are log-probabilities of shape (step, sample, advances so far). The results are the losses
    and how often a path takes each move.
    """
    running, places = (
        _below(steps, stay.shape[0]).T[:, :, None],
        torch.arange(stay.shape[2], device=stay.device),
    )
    stay, advance = torch.where(running, stay, 0), torch.where(running, advance, _NEVER)
    nowhere = stay.new_full(stay.shape[1:], _NEVER)
    before, after = [nowhere.masked_fill(places == 0, 0)], [nowhere.masked_fill(places == counts[:, None], 0)]
    for step in range(stay.shape[0]):
        moved = functional.pad(before[-1] + advance[step], (1, -1), value=_NEVER)
        before.append(torch.logaddexp(before[-1] + stay[step], moved))
        ahead = functional.pad(after[-1], (-1, 1), value=_NEVER)
        after.append(torch.logaddexp(after[-1] + stay[~step], ahead + advance[~step]))
    total = after[-1][:, 0]
    reached = torch.stack(before)[:-1] - total.masked_fill(total == _NEVER, 0)[:, None]
    rest = torch.stack(after[::-1])[1:]
    advanced = (reached + advance + functional.pad(rest, (-1, 1), value=_NEVER)).exp()
    return -total, (reached + stay + rest).exp() * running, advanced


def _label_rows(
    samples: torch.Tensor, values: torch.Tensor, batch: int, blank: int, collapse: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    """Sparse labels as a padded matrix, with the length of each row. Blanks are padding."""
    samples, order = samples.sort(stable=True)
    values = values[order]
    kept = values != blank
    if collapse:
        kept[1:] &= (values[1:] != values[:-1]) | (samples[1:] != samples[:-1])
    counts = samples[kept].bincount(minlength=batch)
    width = max([1, *counts.tolist()])
    return values.new_zeros(batch, width).masked_scatter(_below(counts, width), values[kept]), counts


@library.define(
    "sparse_ctc(Tensor logits, Tensor samples, Tensor values, Tensor steps, bool collapse, bool merge, "
    "bool ignore_long) -> (Tensor, Tensor)"
)
def _SPARSE_CTC(
    logits: torch.Tensor,
    samples: torch.Tensor,
    values: torch.Tensor,
    steps: torch.Tensor,
    collapse: bool,
    merge: bool,
    ignore_long: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    (time, batch, classes), logs = logits.shape, logits.contiguous().log_softmax(2)
    check_within("CTCLoss", "sequence_length", steps, time)
    check_within("CTCLoss", "labels_indices[:, 0]", samples, batch - 1)
    check_within("CTCLoss", "labels_values", values, classes - 1)
    labels, counts = _label_rows(samples, values, batch, classes - 1, collapse)
    # A sample of no steps is left out, as is one with too many labels if that is allowed.
    skipped = (counts > steps) | (steps == 0)
    if not ignore_long and (skipped & (steps > 0)).any():
        raise checks.OperandError(
            "For 'CTCLoss', a sample has more labels than steps. Set 'ignore_longer_outputs_than_inputs'."
        )
    if merge:
        losses, _, gradients = _CTC(logs, labels, steps, counts, classes - 1, False)
    else:
        picks = functional.pad(labels, (0, 1)).expand(time, -1, -1)
        losses, stayed, advanced = _lattice(
            logs[..., -1:].expand(picks.shape), logs.gather(2, picks), steps, counts
        )
        gradients = (logs.exp() * _below(steps, time).T[:, :, None]).scatter_add(2, picks, -advanced)
        gradients[..., -1] -= stayed.sum(2)
    return losses.masked_fill(skipped, 0), torch.where((skipped | losses.isinf())[:, None], 0, gradients)


def sparse_ctc_loss(
    x: Tensor,
    labels_indices: Tensor,
    labels_values: Tensor,
    sequence_length: Tensor,
    collapse: bool,
    merge: bool,
    ignore_long: bool,
) -> tuple[Tensor, Tensor]:
    """The CTC loss of logits against sparse labels, and its gradient. The last class is the blank."""
    name = "CTCLoss"
    given = checks.floating(name, unwrap(name, x, "x"))
    places = checks.indices(name, unwrap(name, labels_indices, "labels_indices"))
    values = checks.indices(name, unwrap(name, labels_values, "labels_values"))
    checks.rank(name, given, 3)
    if values.ndim != 1 or places.shape != (values.shape[0], 2):
        raise ValueError(f"For '{name}', the labels must be indices of shape (n, 2) and n values.")
    logits, steps = (
        promotion.widened(given),
        lengths_of(name, "sequence_length", sequence_length, given.shape[1], given),
    )
    losses, gradients = _SPARSE_CTC(
        staging.detach(logits), places[:, 0], values, steps, collapse, merge, ignore_long
    )
    return wrap(_with_gradients(losses, logits, gradients, 1).to(given.dtype)), wrap(
        gradients.to(given.dtype)
    )


@library.define(
    "transducer(Tensor logits, Tensor labels, Tensor steps, Tensor counts, int blank) -> (Tensor, Tensor)"
)
def _TRANSDUCER(
    logits: torch.Tensor, labels: torch.Tensor, steps: torch.Tensor, counts: torch.Tensor, blank: int
) -> tuple[torch.Tensor, torch.Tensor]:
    (batch, time, width, classes), logs = logits.shape, logits.contiguous().log_softmax(3)
    check_within("RNNTLoss", "input_lengths", steps, time)
    check_within("RNNTLoss", "label_lengths", counts, width - 1)
    labels = functional.pad(labels * _below(counts, width - 1), (0, 1))
    check_within("RNNTLoss", "labels", labels, classes - 1)
    picks = labels[:, None, :, None].expand(batch, time, width, 1)
    # A path that has made n moves, u of them labels, stands at time n - u.
    places = torch.arange(width, device=logs.device)
    times = (torch.arange(time + width - 1, device=logs.device)[:, None] - places)[:, None]
    inside = (times >= 0) & (times < steps[:, None])
    at = times.clamp(0, time - 1).expand(inside.shape)
    stay, advance = (
        torch.where(inside, move.transpose(0, 1).gather(0, at), _NEVER)
        for move in (logs[..., blank], logs.gather(3, picks)[..., 0])
    )
    losses, *taken = _lattice(stay, advance, steps + counts, counts)
    moves = (torch.arange(time, device=logs.device)[:, None] + places).expand(batch, time, width)
    stayed, advanced = (posterior.transpose(0, 1).gather(1, moves).unsqueeze(3) for posterior in taken)
    gradients = (logs.exp() * (stayed + advanced)).scatter_add(3, picks, -advanced)
    gradients[..., blank] -= stayed[..., 0]
    return losses, gradients


def rnnt_loss(
    acts: Tensor, labels: Tensor, input_lengths: Tensor, label_lengths: Tensor, blank: int
) -> tuple[Tensor, Tensor]:
    """The transducer loss of (batch, time, labels + 1, class) logits, and its gradient."""
    name = "RNNTLoss"
    given = checks.floating(name, unwrap(name, acts, "acts"))
    x, rows = promotion.widened(given), checks.indices(name, unwrap(name, labels, "labels"))
    checks.rank(name, x, 4)
    checks.number_in(name, "blank_label", blank, 0, x.shape[3] - 1)
    if rows.shape != (x.shape[0], x.shape[2] - 1):
        raise ValueError(
            f"For '{name}', 'labels' must be {(x.shape[0], x.shape[2] - 1)}, not {tuple(rows.shape)}."
        )
    steps = lengths_of(name, "input_lengths", input_lengths, x.shape[0], x)
    counts = lengths_of(name, "label_lengths", label_lengths, x.shape[0], x)
    losses, gradients = _TRANSDUCER(staging.detach(x), rows, steps, counts, blank)
    return wrap(_with_gradients(losses, x, gradients, 0).to(given.dtype)), wrap(gradients.to(given.dtype))
