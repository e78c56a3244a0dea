"""The ROC curve, and the area under a curve."""

from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore._metrics.base import Array, Metric, rearrange_inputs


def _curve(scores: Array, positive: Array) -> tuple[Array, Array, Array]:
    order = np.argsort(-scores.astype(np.float64), kind="stable")
    scores, positive = scores[order], positive[order]
    ends = np.append(np.flatnonzero(np.diff(scores)), len(scores) - 1)
    hits, alarms = (np.append(0, np.cumsum(flags)[ends]) for flags in (positive, ~positive))
    if not hits[-1] or not alarms[-1]:
        raise ValueError("For 'ROC', each curve needs both positive and negative samples.")
    return alarms / alarms[-1], hits / hits[-1], np.concatenate([scores[:1] + 1, scores[ends]])


class ROC(Metric):
    """`(false positive rates, true positive rates, thresholds)`; for several classes, three lists."""

    def __init__(self, class_num: int | None = None, pos_label: int | None = None) -> None:
        self.class_num = None if class_num is None else checks.integer("ROC", "class_num", class_num, 1)
        self.pos_label = None if pos_label is None else checks.integer("ROC", "pos_label", pos_label)
        self.clear()

    def clear(self) -> None:
        self._batches: list[tuple[Array, Array]] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        scores, labels = self._arrays(inputs)
        if scores.shape == labels.shape and self.class_num in (None, 1):
            self._batches.append((scores.flatten(), labels.flatten()))
            return
        labels = labels.argmax(1) if scores.shape == labels.shape and scores.ndim > 1 else labels
        if scores.ndim < 2 or labels.shape != (len(scores), *scores.shape[2:]):
            raise self._mismatch(scores, labels)
        if self.class_num not in (None, scores.shape[1]):
            raise ValueError(
                f"For 'ROC', 'class_num' is {self.class_num}, but got {scores.shape[1]} classes."
            )
        self._batches.append(
            (np.moveaxis(scores, 1, -1).reshape(-1, scores.shape[1]).copy(), labels.flatten())
        )

    def eval(self) -> Any:
        self._require_samples(self._batches)
        scores, labels = (np.concatenate(parts) for parts in zip(*self._batches, strict=True))
        if scores.ndim == 1:
            return _curve(scores, labels == (1 if self.pos_label is None else self.pos_label))
        curves = [_curve(column, labels == label) for label, column in enumerate(scores.T)]
        return tuple(list(parts) for parts in zip(*curves, strict=True))


def auc(x: Any, y: Any, reorder: bool = False) -> Any:
    """The area under the points by the trapezoidal rule. `x` must be monotonic, unless `reorder` sorts it."""
    if not isinstance(x, np.ndarray | list) or not isinstance(y, np.ndarray | list):
        raise TypeError("For 'auc', 'x' and 'y' must be arrays or lists.")
    x, y = np.squeeze(x), np.squeeze(y)
    if x.ndim != 1 or x.shape != y.shape or len(x) < 2:
        raise ValueError(f"For 'auc', expected two or more points, but got shapes {x.shape} and {y.shape}.")
    if reorder:
        order = np.lexsort((y, x))
        x, y = x[order], y[order]
    widths = np.diff(x)
    if (widths < 0).any() and (widths > 0).any():
        raise ValueError("For 'auc', 'x' must rise or fall throughout. Pass reorder=True to sort it.")
    return (np.abs(widths) * (y[1:] + y[:-1]) / 2).sum()
