"""Metrics of translations and language models."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore._metrics.base import Average, Metric, rearrange_inputs


def _grams(words: Sequence[Any], length: int) -> Counter[tuple[Any, ...]]:
    return Counter(tuple(words[at : at + length]) for at in range(len(words) - length + 1))


class BleuScore(Metric):
    """BLEU of a corpus. `update` takes lists of words, and for each of them a list of references."""

    def __init__(self, n_gram: int = 4, smooth: bool = False) -> None:
        self.n_gram = checks.one_of(
            "BleuScore", "n_gram", checks.integer("BleuScore", "n_gram", n_gram), (1, 2, 3, 4)
        )
        self.smooth = smooth
        self.clear()

    def clear(self) -> None:
        self._matched, self._proposed = np.zeros(self.n_gram), np.zeros(self.n_gram)
        self._sentences = self._reference_words = 0

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        candidates, references = self._counted(inputs, 2)
        if len(candidates) != len(references):
            raise ValueError(
                f"For 'BleuScore', got {len(candidates)} candidates but {len(references)} references."
            )
        for candidate, choices in zip(candidates, references, strict=True):
            self._sentences += 1
            self._reference_words += min(map(len, choices), key=lambda words: abs(words - len(candidate)))
            for at in range(self.n_gram):
                proposed, allowed = _grams(candidate, at + 1), Counter[tuple[Any, ...]]()
                for choice in choices:
                    allowed |= _grams(choice, at + 1)
                self._matched[at] += (proposed & allowed).total()
                self._proposed[at] += proposed.total()

    def eval(self) -> Any:
        self._require_samples(self._sentences)
        if not self._matched.all():
            return np.float64(0)
        precisions = (self._matched + self.smooth) / (self._proposed + self.smooth)
        brevity = min(0, 1 - self._reference_words / self._proposed[0])
        return np.exp(brevity + np.log(precisions).mean())


class Perplexity(Average):
    """The inverse geometric mean of the labels' probabilities, which lie along the last axis."""

    def __init__(self, ignore_label: int | None = None) -> None:
        super().__init__()
        if ignore_label is not None:
            checks.integer("Perplexity", "ignore_label", ignore_label)
        self.ignore_label = ignore_label

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        probabilities, labels = self._arrays(inputs)
        if not probabilities.ndim or labels.size * probabilities.shape[-1] != probabilities.size:
            raise RuntimeError(*self._mismatch(probabilities, labels).args)
        labels = labels.reshape(-1).astype(np.int64)
        rows = np.flatnonzero(labels != self.ignore_label)
        chosen = probabilities.reshape(len(labels), -1)[rows, labels[rows]].astype(np.float64)
        self._add(-np.log(np.maximum(chosen, 1e-10)).sum(), len(rows))

    def eval(self) -> Any:
        return np.exp(super().eval())
