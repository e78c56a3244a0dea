"""Distances between the outlines of one label in two segmentations. They describe the last `update`."""

from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore._metrics.base import Array, Metric, rearrange_inputs


class _SurfaceDistance(Metric):
    def __init__(self, distance_metric: str, both_ways: bool) -> None:
        self.distance_metric = checks.one_of(
            type(self).__name__, "distance_metric", distance_metric, ("euclidean", "chessboard", "taxicab")
        )
        if not isinstance(both_ways, bool):
            raise TypeError(
                f"For '{type(self).__name__}', 'symmetric' must be a bool, but got {both_ways!r}."
            )
        self._both_ways = both_ways
        self.clear()

    def clear(self) -> None:
        self._masks: list[Array] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        *images, label = self._counted(inputs, 3)
        predictions, labels = self._arrays(images)
        if not isinstance(label, int | float):
            raise TypeError(f"For '{type(self).__name__}', the label must be a number, but got {label!r}.")
        if predictions.shape != labels.shape or not labels.size:
            raise self._mismatch(predictions, labels)
        masks = [image if image.dtype == bool else image == label for image in (predictions, labels)]
        if not any(mask.any() for mask in masks):
            raise ValueError(f"For '{type(self).__name__}', the label {label} is in neither image.")
        self._masks = masks

    def _distances(self) -> list[Array]:
        """From each point of the predicted outline to the true one; then the other way, if that is wanted."""
        from scipy import ndimage

        self._require_samples(self._masks)
        first, second = (mask & ~ndimage.binary_erosion(mask) for mask in self._masks)

        def between(source: Array, target: Array) -> Any:
            if not (source.any() and target.any()):
                return np.array([np.inf])
            if self.distance_metric == "euclidean":
                return ndimage.distance_transform_edt(~target)[source]
            return ndimage.distance_transform_cdt(~target, self.distance_metric)[source].astype(float)

        return [between(first, second), *([between(second, first)] if self._both_ways else [])]


class HausdorffDistance(_SurfaceDistance):
    """The largest distance from one outline to the other, or a percentile. `crop` changes no result."""

    def __init__(
        self,
        distance_metric: str = "euclidean",
        percentile: float | None = None,
        directed: bool = False,
        crop: bool = True,
    ) -> None:
        super().__init__(distance_metric, not directed)
        if percentile is not None:
            checks.number_in("HausdorffDistance", "percentile", percentile, 0, 100)
        self.percentile, self.directed, self.crop = percentile, directed, crop

    def eval(self) -> Any:
        return max(
            each.max() if not self.percentile or np.isinf(each[0]) else np.percentile(each, self.percentile)
            for each in self._distances()
        )


class MeanSurfaceDistance(_SurfaceDistance):
    """The mean distance from the predicted outline to the true one; if `symmetric`, the mean of both ways."""

    def __init__(self, symmetric: bool = False, distance_metric: str = "euclidean") -> None:
        super().__init__(distance_metric, symmetric)
        self.symmetric = symmetric

    def eval(self) -> Any:
        return np.mean([each.mean() for each in self._distances()])


class RootMeanSquareDistance(_SurfaceDistance):
    """Like `MeanSurfaceDistance`, with the root of the mean square."""

    def __init__(self, symmetric: bool = False, distance_metric: str = "euclidean") -> None:
        super().__init__(distance_metric, symmetric)
        self.symmetric = symmetric

    def eval(self) -> Any:
        return np.sqrt(np.mean([np.square(each).mean() for each in self._distances()]))
