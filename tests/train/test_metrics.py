import json
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, floats, run_python

import zoospore as ms
from zoospore import nn, train

SCORES = [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.5, 0.1, 0.4], [0.2, 0.3, 0.5]]
CLASSES = SCORES, [0, 1, 2, 1]
FLAGS = [[1, 0, 1], [1, 1, 0]], [[1, 0, 1], [1, 0, 0]]
VALUES = [[1, 2], [3, 4]], [[1, 0], [0, 4]]
LINES = [[1, 0, 0, 0, 0]], [[0, 0, 0, 1, 1]], 1
SENTENCES = [list("abcd")], [[list("abcxy"), list("dddddd")]]


@pytest.mark.parametrize(
    ("metric", "inputs", "expected"),
    [
        (train.Accuracy(), CLASSES, 0.5),
        (train.Accuracy(), (SCORES, np.eye(3)[[0, 1, 0, 1]]), 0.75),
        (train.Accuracy("multilabel"), FLAGS, 0.5),
        (train.Top1CategoricalAccuracy(), CLASSES, 0.5),
        (train.TopKCategoricalAccuracy(2), CLASSES, 1),
        (train.Top5CategoricalAccuracy(), ([[6, 5, 4, 3, 2, 1]] * 2, [4, 5]), 0.5),
        (train.Precision(), CLASSES, [0.5, 1, 0]),
        (train.Precision("multilabel"), FLAGS, [1, 0.5]),
        (train.Recall(), CLASSES, [1, 0.5, 0]),
        (train.F1(), CLASSES, [2 / 3, 2 / 3, 0]),
        (train.Fbeta(2), CLASSES, [5 / 6, 5 / 9, 0]),
        (train.Loss(), (floats(1, 2),), 1.5),
        (train.MAE(), VALUES, 2.5),
        (train.MSE(), VALUES, 6.5),
        (train.Dice(), VALUES, 34 / 47 / 2),
        (train.Perplexity(2), CLASSES, (0.7 * 0.6 * 0.3) ** (-1 / 3)),
        (train.BleuScore(2), SENTENCES, np.exp(-1 / 4) * (2 / 3) ** 0.5),
        (train.ConfusionMatrix(3, "target"), CLASSES, [[1, 0, 0], [0, 0.5, 0.5], [1, 0, 0]]),
        (train.ConfusionMatrixMetric(metric_name="precision"), FLAGS, [0.75]),
        (train.ConfusionMatrixMetric(False, "fall out"), FLAGS, [1 / 3]),
        (train.ConfusionMatrixMetric(True, "ppv", True, "mean_channel"), FLAGS, [1, 0.5]),
        (train.CosineSimilarity(), ([[1, 0], [3, 4]],), [[0, 0.6], [0.6, 0]]),
        (train.ROC(), ([3, 2, 2, 1], [1, 1, 0, 0]), ([0, 0, 0.5, 1], [0, 0.5, 1, 1], [4, 3, 2, 1])),
        (train.HausdorffDistance(), LINES, 4),
        (train.HausdorffDistance("taxicab", directed=True), LINES, 3),
        (train.MeanSurfaceDistance(True), LINES, 3.25),
        (train.RootMeanSquareDistance(), LINES, 3),
        (train.OcclusionSensitivity(margin=1), (nn.Identity(), [[1.0, 2.0, 3.0]], [1]), [0, 2, 2]),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, train.Metric) else "",
)
def test_results(metric, inputs, expected):
    assert_close(metric(*inputs), expected)
    metric.clear()
    with pytest.raises(RuntimeError, match="no samples"):
        metric.eval()


@pytest.mark.parametrize("name", ["acc", "F1", "perplexity", "recall", "roc", "top_1_accuracy"])
def test_batches_add_up(name):
    metric = train.get_metric_fn(name)
    for scores, label in zip(*CLASSES, strict=True):
        metric.update(floats(scores), ms.Tensor([label]))
    assert_close(metric.eval(), train.get_metric_fn(name)(*map(ms.Tensor, CLASSES)))


def test_auc():
    assert train.auc([1, 0.5, 0], [1, 1, 0]) == train.auc([0.5, 1, 0], [1, 1, 0], reorder=True) == 0.75
    with pytest.raises(ValueError, match="reorder"):
        train.auc([0.5, 1, 0], [1, 1, 0])


@pytest.mark.parametrize(
    ("error", "text", "mistake"),
    [
        (ValueError, "takes 2 inputs", lambda: train.Accuracy()(SCORES)),
        (ValueError, "do not fit", lambda: train.Accuracy()(SCORES, [0, 1])),
        (ValueError, "not among the 3", lambda: train.Recall()(SCORES, [0, 1, 2, 3])),
        (TypeError, "Tensor, list or array", lambda: train.MAE()("a", "b")),
        (KeyError, "accuracy", lambda: train.get_metric_fn("exactness")),
        (TypeError, "set of names", lambda: nn.get_metrics(["acc"])),
    ],
)
def test_mistakes(error, text, mistake):
    with pytest.raises(error, match=text):
        mistake()


@pytest.mark.peer
def test_mindspore_gives_the_same_results():
    script = Path(__file__).with_name("metric_results.py")
    runs = (
        run_python("-m", "zoospore", "run", script),
        run_python(script, python=os.environ["MINDSPORE_PYTHON"]),
    )
    assert_close(*(json.loads(run.stdout.splitlines()[-1]) for run in runs))
