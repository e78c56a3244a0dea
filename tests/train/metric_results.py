"""Prints the metrics' results for random batches as JSON. It runs on zoospore and on MindSpore."""

import itertools
import json

import numpy as np
from mindspore import Tensor, nn, train

rng = np.random.default_rng(0)
RATES = "tpr tnr ppv npv fnr fpr fdr for pt ts acc ba f1 mcc fm bm mk"
results = {}


def plain(value):
    return [plain(each) for each in value] if isinstance(value, list | tuple) else np.asarray(value).tolist()


def note(name, arguments, batches):
    metric = getattr(train, name)(*arguments)
    for batch in batches:
        metric.update(*batch)
    results[f"{name}{arguments} {len(results)}"] = plain(metric.eval())


def flags(*shape):
    return rng.integers(0, 2, shape)


def one_hot(*shape):
    return np.moveaxis(np.eye(3)[rng.integers(0, 3, shape)], -1, 1)


classes = [(rng.random((20, 4)), rng.integers(0, 4, 20)) for _ in range(2)]
for name in ("Accuracy", "Precision", "Recall", "F1", "Top1CategoricalAccuracy", "Perplexity"):
    note(name, (), classes)
for name in ("Accuracy", "Precision", "Recall"):
    note(name, ("multilabel",), [(flags(6, 3), flags(6, 3)) for _ in range(2)])
    note(name, (), [(rng.random((9, 3)), one_hot(9))])
note("Accuracy", (), [(rng.random((5, 3, 4)), rng.integers(0, 3, (5, 4)))])
note("Fbeta", (2,), classes)
note("TopKCategoricalAccuracy", (2,), classes)
note("Perplexity", (1,), classes)
note("ROC", (4,), [(rng.random((4, 4)), np.arange(4))])
note("ROC", (), [(rng.integers(0, 5, 12) / 4, flags(12))])
note("Loss", (), [(rng.random(3),), (np.array(2.0),)])
for name in ("MAE", "MSE", "Dice"):
    note(name, (), [(rng.random((3, 4)), rng.random((3, 4))) for _ in range(2)])
for normalize in ("no_norm", "target", "prediction", "all"):
    note("ConfusionMatrix", (4, normalize), classes)
note("ConfusionMatrix", (2, "no_norm", 0.3), [(rng.random(9), flags(9))])
masks = [(one_hot(2, 6, 6), one_hot(2, 6, 6)) for _ in range(2)]
for skip, rate in itertools.product((True, False), RATES.split()):
    note("ConfusionMatrixMetric", (skip, rate), masks)
for skip, (reduction, count) in itertools.product((True, False), [("mean", 2), ("sum", 1)]):
    note("ConfusionMatrixMetric", (skip, "tpr", True, reduction), masks[:count])
images = [(np.kron(flags(4, 5), np.ones((3, 3))), np.kron(flags(3, 5), np.ones((4, 3))), 1)]
for distance, flag in itertools.product(("euclidean", "chessboard", "taxicab"), (True, False)):
    note("HausdorffDistance", (distance, None, flag), images)
    note("HausdorffDistance", (distance, 80.0, flag, False), images)
    note("MeanSurfaceDistance", (flag, distance), images)
    note("RootMeanSquareDistance", (True, distance), images)
sentences = [[list(rng.choice(list("abc"), length)) for length in (9, 12, 15)] for _ in range(3)]
for arguments in ((), (2, True)):
    note("BleuScore", arguments, [([first], [others]) for first, *others in sentences])
for arguments in ((), ("dot", "mean", False), ("cosine", "sum")):
    note("CosineSimilarity", arguments, [(rng.random((3, 4)),)])
network = nn.SequentialCell(nn.Flatten(), nn.Dense(20, 2, Tensor(rng.random((2, 20), np.float32)), "zeros"))
for arguments in ((), (0.5, 1, 3, [0, 0, 1, 2, -1, 3])):
    note("OcclusionSensitivity", arguments, [(network, rng.random((1, 1, 4, 5), np.float32), np.array(1))])
print(json.dumps(results))
