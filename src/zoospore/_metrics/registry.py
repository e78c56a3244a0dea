"""Metrics by name."""

from collections.abc import Callable
from typing import Any

from zoospore._metrics import averages, classification, confusion, curves, representations, surfaces, text
from zoospore._metrics.base import Metric

_BY_NAME: dict[str, Callable[..., Any]] = {
    "F1": classification.F1,
    "acc": classification.Accuracy,
    "accuracy": classification.Accuracy,
    "auc": curves.auc,
    "bleu_score": text.BleuScore,
    "confusion_matrix": confusion.ConfusionMatrix,
    "confusion_matrix_metric": confusion.ConfusionMatrixMetric,
    "cosine_similarity": representations.CosineSimilarity,
    "dice": averages.Dice,
    "hausdorff_distance": surfaces.HausdorffDistance,
    "loss": averages.Loss,
    "mae": averages.MAE,
    "mean_surface_distance": surfaces.MeanSurfaceDistance,
    "mse": averages.MSE,
    "occlusion_sensitivity": representations.OcclusionSensitivity,
    "perplexity": text.Perplexity,
    "precision": classification.Precision,
    "recall": classification.Recall,
    "roc": curves.ROC,
    "root_mean_square_distance": surfaces.RootMeanSquareDistance,
    "top_1_accuracy": classification.Top1CategoricalAccuracy,
    "top_5_accuracy": classification.Top5CategoricalAccuracy,
    "topk": classification.TopKCategoricalAccuracy,
}


def names() -> list[str]:
    """The names that `get_metric_fn` knows."""
    return sorted(_BY_NAME)


def get_metric_fn(name: str, *args: Any, **kwargs: Any) -> Any:
    """A new metric of that name, made with the other arguments."""
    if name not in _BY_NAME:
        raise KeyError(f"For 'get_metric_fn', {name!r} is not among {names()}.")
    return _BY_NAME[name](*args, **kwargs)


def get_metrics(metrics: dict[str, Metric] | set[str] | None) -> dict[str, Metric] | None:
    """A dict of metrics as it is, or a new metric for each of a set of names."""
    if isinstance(metrics, set):
        return {name: get_metric_fn(name) for name in sorted(metrics)}
    if metrics is not None and not (
        isinstance(metrics, dict)
        and all(isinstance(k, str) and isinstance(v, Metric) for k, v in metrics.items())
    ):
        raise TypeError(
            f"'metrics' must be a set of names or a dict from names to Metrics, but got {metrics!r}."
        )
    return metrics
