"""Metrics that look into what a network has learnt. They describe the last `update`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore._eager.tensor.tensor import Tensor
from zoospore._metrics.base import Array, Metric, rearrange_inputs


class CosineSimilarity(Metric):
    """The similarity of each row of a matrix with each other row."""

    def __init__(
        self, similarity: str = "cosine", reduction: str = "none", zero_diagonal: bool = True
    ) -> None:
        self.similarity = checks.one_of("CosineSimilarity", "similarity", similarity, ("cosine", "dot"))
        self.reduction = checks.one_of("CosineSimilarity", "reduction", reduction, ("none", "sum", "mean"))
        self.zero_diagonal = zero_diagonal
        self.clear()

    def clear(self) -> None:
        self._products: Array = np.zeros((0, 0))

    @rearrange_inputs
    def update(self, inputs: Any) -> None:
        rows = self._convert_data(inputs)
        if rows.ndim != 2:
            raise ValueError(f"For 'CosineSimilarity', expected a matrix, but got shape {rows.shape}.")
        if self.similarity == "cosine":
            rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        self._products = rows @ rows.T
        if self.zero_diagonal:
            np.fill_diagonal(self._products, 0)

    def eval(self) -> Any:
        self._require_samples(self._products.size)
        if self.reduction == "none":
            return self._products
        return self._products.sum(-1) if self.reduction == "sum" else self._products.mean(-1)


class OcclusionSensitivity(Metric):
    """For each point of an image, how far a class's score falls when the box around the point is covered.

    `update` takes the network, a batch of one image, and the class. `b_box` lists the first and the last
    point to try along each axis; a negative one stands for the border.
    """

    def __init__(
        self,
        pad_val: float = 0.0,
        margin: int | Sequence[int] = 2,
        n_batch: int = 128,
        b_box: Sequence[int] | None = None,
    ) -> None:
        self.pad_val, self.margin, self.b_box = pad_val, margin, b_box
        self.n_batch = checks.integer("OcclusionSensitivity", "n_batch", n_batch, 1)
        self.clear()

    def clear(self) -> None:
        self._falls: Array = np.zeros(0)

    def _ranges(self, shape: tuple[int, ...]) -> list[range]:
        box = [-1] * 2 * len(shape) if self.b_box is None else self.b_box
        if len(box) != 2 * len(shape):
            raise ValueError(
                f"For 'OcclusionSensitivity', 'b_box' needs {2 * len(shape)} values, but got {box}."
            )
        ranges = [
            range(max(first, 0), size if last < 0 else last + 1)
            for first, last, size in zip(box[::2], box[1::2], shape, strict=True)
        ]
        if any(not each or each.stop > size for each, size in zip(ranges, shape, strict=True)):
            raise ValueError(
                f"For 'OcclusionSensitivity', 'b_box' {box} does not fit an image of shape {shape}."
            )
        return ranges

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        network, *data = self._counted(inputs, 3)
        batch, label = self._arrays(data)
        if len(batch) != 1 or label.size != 1:
            raise RuntimeError("For 'OcclusionSensitivity', expected a batch of one image, and one label.")
        margins = checks.per_axis("OcclusionSensitivity", "margin", self.margin, batch.ndim - 1, 0)
        ranges = self._ranges(batch.shape[1:])
        grid = np.stack(np.meshgrid(*ranges, indexing="ij"), -1)
        points = grid.reshape(-1, len(ranges))

        def scores(images: Array) -> Array:
            return self._convert_data(network(Tensor(images)))[:, int(label.item())]

        covered = []
        for start in range(0, len(points), self.n_batch):
            chosen = points[start : start + self.n_batch]
            images = batch.repeat(len(chosen), 0)
            for image, point in zip(images, chosen, strict=True):
                image[tuple(map(slice, np.maximum(point - margins, 0), point + margins))] = self.pad_val
            covered.append(scores(images))
        self._falls = (scores(batch) - np.concatenate(covered)).reshape(grid.shape[:-1])

    def eval(self) -> Array:
        self._require_samples(self._falls.size)
        return self._falls.squeeze()
