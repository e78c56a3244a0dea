"""Losses and errors, averaged over batches."""

from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore._metrics.base import Array, Average, rearrange_inputs


class Loss(Average):
    """The mean of the batches' losses, as a metric. Each batch counts alike, whatever its size.

    `update(loss)` takes a scalar, or a vector whose mean it uses.

    Examples:
        >>> metric = nn.Loss()
        >>> metric.update(Tensor(1.0))
        >>> metric.update(Tensor([2.0, 4.0]))
        >>> print(metric.eval())
        2.0
    """

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        (loss,) = self._arrays(inputs, 1)
        if loss.ndim > 1:
            raise ValueError(f"For 'Loss', expected 0 or 1 dimensions, but got shape {loss.shape}.")
        self._add(loss.mean(dtype=np.float64), 1)


class _Error(Average):
    def _differences(self, inputs: tuple[Any, ...]) -> Array:
        predictions, labels = self._arrays(inputs)
        if predictions.size != labels.size:
            raise self._mismatch(predictions, labels)
        return np.atleast_1d(predictions.reshape(labels.shape).astype(np.float64) - labels)


class MAE(_Error):
    """The sum of a sample's absolute errors, averaged over the samples."""

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        differences = self._differences(inputs)
        self._add(np.abs(differences).sum(), len(differences))


class MSE(_Error):
    """The sum of a sample's squared errors, averaged over the samples."""

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        differences = self._differences(inputs)
        self._add(np.square(differences).sum(), len(differences))


class Dice(Average):
    """The sum of the batches' Dice coefficients, over the number of samples."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = checks.number_in("Dice", "smooth", smooth, np.finfo(float).tiny.item())

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        predictions, labels = (each.astype(np.float64) for each in self._arrays(inputs))
        if predictions.shape != labels.shape:
            raise self._mismatch(predictions, labels)
        union = np.vdot(predictions, predictions) + np.vdot(labels, labels)
        self._add(2 * np.vdot(predictions, labels) / (union + self.smooth), len(labels))
