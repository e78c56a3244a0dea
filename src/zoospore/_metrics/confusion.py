"""The confusion matrix, and the rates that follow from it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from zoospore._core import checks
from zoospore._metrics.base import Array, Metric, rearrange_inputs

_NORMALISED_AXES = {"no_norm": (), "target": (1,), "prediction": (0,), "all": (0, 1)}


class ConfusionMatrix(Metric):
    """Counts, with a row for each label and a column for each prediction."""

    def __init__(self, num_classes: int, normalize: str = "no_norm", threshold: float = 0.5) -> None:
        self.num_classes = checks.integer("ConfusionMatrix", "num_classes", num_classes, 1)
        self.normalize = checks.one_of("ConfusionMatrix", "normalize", normalize, _NORMALISED_AXES)
        self.threshold = checks.number_in("ConfusionMatrix", "threshold", threshold, -np.inf)
        self.clear()

    def clear(self) -> None:
        self.confusion_matrix = np.zeros((self.num_classes, self.num_classes))

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        predictions, labels = self._arrays(inputs)
        if predictions.ndim == labels.ndim + 1:
            predictions = predictions.argmax(1)
        elif predictions.dtype.kind == "f":
            predictions = predictions >= self.threshold
        if predictions.shape != labels.shape:
            raise self._mismatch(predictions, labels)
        pairs = np.stack([labels, predictions]).astype(np.int64).reshape(2, -1)
        if ((pairs < 0) | (pairs >= self.num_classes)).any():
            raise ValueError(f"For 'ConfusionMatrix', a value is not among the {self.num_classes} classes.")
        np.add.at(self.confusion_matrix, tuple(pairs), 1)

    def eval(self) -> Array:
        self._require_samples(self.confusion_matrix.any())
        if axes := _NORMALISED_AXES[self.normalize]:
            fractions: Array = self.confusion_matrix / np.maximum(
                self.confusion_matrix.sum(axes, keepdims=True), 1
            )
            return fractions
        return self.confusion_matrix.copy()


class _Counts(NamedTuple):
    tp: Any
    fp: Any
    tn: Any
    fn: Any

    @property
    def tpr(self) -> Any:
        return self.tp / (self.tp + self.fn)

    @property
    def tnr(self) -> Any:
        return self.tn / (self.tn + self.fp)

    @property
    def ppv(self) -> Any:
        return self.tp / (self.tp + self.fp)

    @property
    def npv(self) -> Any:
        return self.tn / (self.tn + self.fn)


def _correlation(c: _Counts) -> Any:
    return (c.tp * c.tn - c.fp * c.fn) / np.sqrt(
        (c.tp + c.fp) * (c.tp + c.fn) * (c.tn + c.fp) * (c.tn + c.fn)
    )


_RATES_BY_NAMES: dict[str, Callable[[_Counts], Any]] = {
    "tpr sensitivity recall hit_rate true_positive_rate": lambda c: c.tpr,
    "tnr specificity selectivity true_negative_rate": lambda c: c.tnr,
    "ppv precision positive_predictive_value": lambda c: c.ppv,
    "npv negative_predictive_value": lambda c: c.npv,
    "fnr miss_rate false_negative_rate": lambda c: 1 - c.tpr,
    "fpr fall_out false_positive_rate": lambda c: 1 - c.tnr,
    "fdr false_discovery_rate": lambda c: 1 - c.ppv,
    "for false_omission_rate": lambda c: 1 - c.npv,
    "pt prevalence_threshold": lambda c: (np.sqrt(c.tpr * (1 - c.tnr)) + c.tnr - 1) / (c.tpr + c.tnr - 1),
    "ts csi threat_score critical_success_index": lambda c: c.tp / (c.tp + c.fn + c.fp),
    "acc accuracy": lambda c: (c.tp + c.tn) / sum(c),
    "ba balanced_accuracy": lambda c: (c.tpr + c.tnr) / 2,
    "f1 f1_score": lambda c: 2 * c.tp / (2 * c.tp + c.fn + c.fp),
    "mcc matthews_correlation_coefficient": _correlation,
    "fm fowlkes_mallows_index": lambda c: np.sqrt(c.ppv * c.tpr),
    "bm informedness bookmaker_informedness": lambda c: c.tpr + c.tnr - 1,
    "mk markedness deltap": lambda c: c.ppv + c.npv - 1,
}
_RATES = {name: rate for names, rate in _RATES_BY_NAMES.items() for name in names.split()}
_REDUCTIONS = ("none", "mean", "sum", "mean_batch", "sum_batch", "mean_channel", "sum_channel")


def _mean_of_numbers(values: Array, axis: int) -> Array:
    return np.asarray(np.nansum(values, axis) / (~np.isnan(values)).sum(axis))


class ConfusionMatrixMetric(Metric):
    """One rate, such as "sensitivity", of one-hot predictions and labels with the classes along axis 1.

    It is the rate of the summed counts; with `calculation_method`, that of each sample and class, reduced
    as `decrease` says, with undefined rates left out. As in MindSpore, and despite the name, it is
    `skip_channel=False` that leaves out the first class.
    """

    def __init__(
        self,
        skip_channel: bool = True,
        metric_name: str = "sensitivity",
        calculation_method: bool = False,
        decrease: str = "mean",
    ) -> None:
        self.skip_channel, self.calculation_method = skip_channel, calculation_method
        self.metric_name = checks.one_of(
            "ConfusionMatrixMetric", "metric_name", metric_name.lower().replace(" ", "_"), _RATES
        )
        self.decrease = checks.one_of("ConfusionMatrixMetric", "decrease", decrease, _REDUCTIONS)
        self.clear()

    def clear(self) -> None:
        self._counts: list[Array] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        predictions, labels = self._arrays(inputs)
        if predictions.shape != labels.shape or labels.ndim < 2:
            raise self._mismatch(predictions, labels)
        first = int(not self.skip_channel and labels.shape[1] > 1)
        said, true = (each.reshape(*labels.shape[:2], -1)[:, first:] == 1 for each in (predictions, labels))
        self._counts.append(np.stack([said & true, said & ~true, ~said & ~true, ~said & true]).sum(-1, float))

    def eval(self) -> Any:
        self._require_samples(self._counts)
        counts, rate = np.concatenate(self._counts, 1), _RATES[self.metric_name]
        with np.errstate(divide="ignore", invalid="ignore"):
            if not self.calculation_method:
                return rate(_Counts(*counts.sum((1, 2))[:, None]))
            rates = rate(_Counts(*counts))
            if self.decrease == "none":
                return rates
            how, _, over = self.decrease.partition("_")
            for axis in {"": (1, 0), "batch": (0,), "channel": (1,)}[over]:
                rates = _mean_of_numbers(rates, axis) if how == "mean" else np.nansum(rates, axis)
            return rates
