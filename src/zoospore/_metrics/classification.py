"""Accuracy, precision, recall and their kin. The classes lie along axis 1 of the predictions."""

from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore._metrics.base import Array, Average, Metric, rearrange_inputs

_TINY = np.finfo(float).tiny.item()


def _is_binary(array: Array) -> bool:
    return bool(((array == 0) | (array == 1)).all())


def _by_sample(array: Array) -> Array:
    return np.moveaxis(array, 1, -1).reshape(-1, array.shape[1])


class _Classifying(Metric):
    _type, _class_num = "classification", 0

    def _choose(self, eval_type: str) -> None:
        if eval_type not in ("classification", "multilabel"):
            raise TypeError(
                f"For '{type(self).__name__}', 'eval_type' must be 'classification' or 'multilabel', "
                f"but got {eval_type!r}."
            )
        self._type = eval_type

    def _samples(self, inputs: tuple[Any, ...]) -> tuple[Array, Array]:
        """A row of scores for each sample, and its class; for "multilabel", two rows of flags."""
        name, (scores, labels) = type(self).__name__, self._arrays(inputs)
        if scores.ndim < 2:
            raise self._mismatch(scores, labels)
        if self._class_num not in (0, scores.shape[1]):
            raise ValueError(f"For '{name}', got {scores.shape[1]} classes after {self._class_num} before.")
        self._class_num = scores.shape[1]
        if self._type == "multilabel":
            if scores.shape != labels.shape:
                raise self._mismatch(scores, labels)
            if not (_is_binary(scores) and _is_binary(labels)):
                raise ValueError(f"For '{name}', 'multilabel' takes predictions and labels of 0 and 1 only.")
            return _by_sample(scores) != 0, _by_sample(labels) != 0
        if labels.shape == scores.shape and _is_binary(labels) and (labels.sum(1) == 1).all():
            labels = labels.argmax(1)
        if labels.shape != (len(scores), *scores.shape[2:]):
            raise self._mismatch(scores, labels)
        return _by_sample(scores), labels.reshape(-1)


class Accuracy(_Classifying, Average):
    """The fraction of samples that are classified rightly.

    `update(predictions, labels)` takes a batch as Tensors, arrays or lists.

    Args:
        eval_type: "classification" takes scores of shape (N, C) with class numbers (N,) or one-hot rows, and
            a sample is right if its best score is at the label. "multilabel" takes two (N, C) of zeros and
            ones, and a sample is right if its whole row is.

    Examples:
        >>> metric = nn.Accuracy()
        >>> metric.update(Tensor([[0.9, 0.1], [0.6, 0.4]]), Tensor([0, 1]))
        >>> print(metric.eval())
        0.5
    """

    def __init__(self, eval_type: str = "classification") -> None:
        self._choose(eval_type)
        super().__init__()

    def clear(self) -> None:
        super().clear()
        self._class_num = 0

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        scores, labels = self._samples(inputs)
        right = (scores == labels).all(1) if self._type == "multilabel" else scores.argmax(1) == labels
        self._add(right.sum(), len(right))


class TopKCategoricalAccuracy(Average, _Classifying):
    """The fraction of samples whose label is among the `k` best scores. Of equal scores the first wins."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = checks.integer(type(self).__name__, "k", k, 1)

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        self._class_num = 0
        scores, labels = self._arrays(inputs)
        scores, labels = self._samples((scores, labels[:, 0] if labels.shape[1:] == (1,) else labels))
        best = np.argsort(-scores.astype(np.float64), 1, kind="stable")[:, : self.k]
        self._add((best == labels[:, None]).sum(), len(labels))


class Top1CategoricalAccuracy(TopKCategoricalAccuracy):
    """The fraction of samples whose best score is at the label.

    `update(scores, labels)` takes scores of shape (N, C), and class numbers (N,) or one-hot rows (N, C). Of
    equal scores the first wins.

    Examples:
        >>> print(nn.Top1CategoricalAccuracy()(Tensor([[0.1, 0.7, 0.2], [0.5, 0.2, 0.3]]), Tensor([1, 2])))
        0.5
    """

    def __init__(self) -> None:
        super().__init__(1)


class Top5CategoricalAccuracy(TopKCategoricalAccuracy):
    """The fraction of samples whose label is among the five best scores.

    `update(scores, labels)` takes scores of shape (N, C), and class numbers (N,) or one-hot rows (N, C). Of
    equal scores the first wins.

    Examples:
        >>> scores = Tensor([[6.0, 5.0, 4.0, 3.0, 2.0, 1.0]] * 2)
        >>> print(nn.Top5CategoricalAccuracy()(scores, Tensor([4, 5])))
        0.5
    """

    def __init__(self) -> None:
        super().__init__(5)


class _Retrieval(_Classifying):
    """Counts hits, predictions and labels: for each class, or with "multilabel" for each sample."""

    def __init__(self, eval_type: str = "classification") -> None:
        self._choose(eval_type)
        self.clear()

    def clear(self) -> None:
        self._class_num = 0
        self._counts: list[Array] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        scores, labels = self._samples(inputs)
        if self._type == "multilabel":
            self._counts.append(np.stack([scores & labels, scores, labels]).sum(2))
            return
        if ((labels < 0) | (labels >= self._class_num)).any():
            raise ValueError(
                f"For '{type(self).__name__}', a label is not among the {self._class_num} classes."
            )
        chosen, labels = scores.argmax(1), labels.astype(np.int64)
        counts = [
            np.bincount(each, minlength=self._class_num)
            for each in (chosen[chosen == labels], chosen, labels)
        ]
        self._counts = [sum(self._counts, np.stack(counts))]

    def _ratio(self, per_prediction: float, per_label: float, average: bool) -> Any:
        """The hits over a weighted mean of the predictions and the labels; 0 where there are none."""
        if not isinstance(average, bool):
            raise TypeError(f"For '{type(self).__name__}', 'average' must be a bool, but got {average!r}.")
        self._require_samples(self._counts)
        hits, predictions, labels = np.concatenate(self._counts, 1)
        ratios = (
            (per_prediction + per_label) * hits / (per_prediction * predictions + per_label * labels + _TINY)
        )
        return ratios.mean() if average else ratios


class Precision(_Retrieval):
    """The fraction of the predictions that are right."""

    def eval(self, average: bool = False) -> Any:
        return self._ratio(1, 0, average)


class Recall(_Retrieval):
    """The fraction of the labels that are found."""

    def eval(self, average: bool = False) -> Any:
        return self._ratio(0, 1, average)


class Fbeta(_Retrieval):
    """Each class's harmonic mean of precision and recall, with recall weighted by `beta` squared."""

    def __init__(self, beta: float) -> None:
        super().__init__()
        self.beta = checks.number_in("Fbeta", "beta", beta, _TINY)

    def eval(self, average: bool = False) -> Any:
        return self._ratio(1, self.beta**2, average)


class F1(Fbeta):
    """Each class's harmonic mean of precision and recall."""

    def __init__(self) -> None:
        super().__init__(1.0)
