"""Takes a few steps with each of mindcv's optimizers, schedulers and losses. A plain MindSpore program.

step_mindcv.py {eager,graph} RESULTS.json
"""

import itertools
import json
import sys
from pathlib import Path

import mindcv
import mindspore as ms
import numpy as np
from mindspore import nn

# Adan asks whether a gradient sums to exactly zero, which under a softmax is up to rounding. It gets BCE.
OPTIMIZERS = "sgd momentum adam adamw lion adan nadam rmsprop adagrad"
# MindSpore has no Lamb for the CPU.
OPTIMIZERS += " lamb" * (ms.__name__ != "mindspore")
SCHEDULERS = """
    constant cosine_decay one_cycle cyclic exponential_decay polynomial_decay step_decay multi_step_decay
"""
LOSSES = "CE BCE asl_single_label asl_multi_label"


def weights_after_steps(optimizer, scheduler, loss):
    random = np.random.default_rng(0)
    network = nn.SequentialCell(nn.Dense(4, 5), nn.Tanh(), nn.Dense(5, 3))
    for parameter in network.trainable_params():
        parameter.set_data(ms.Tensor(random.standard_normal(parameter.shape, np.float32)))
    warmup = 0 if scheduler in ("one_cycle", "cyclic") else 1
    periods = {"num_epochs": 4, "warmup_epochs": warmup, "decay_epochs": 2, "milestones": [1]}
    rates = mindcv.create_scheduler(2, scheduler, 0.05, **periods)
    decay = {"weight_decay": 0.01, "weight_decay_filter": "norm_and_bias"}
    update = mindcv.create_optimizer(network, optimizer, rates, **decay)
    step = nn.TrainOneStepCell(
        nn.WithLossCell(network, mindcv.create_loss(loss, label_smoothing=0.1)), update
    )
    for _ in range(6):
        labels = random.integers(0, 3, 8, np.int32)
        labels = np.eye(3, dtype=np.float32)[labels] if loss == "asl_multi_label" else labels
        step(ms.Tensor(random.standard_normal((8, 4), np.float32)), ms.Tensor(labels))
    return np.concatenate([weight.asnumpy().ravel() for weight in network.trainable_params()]).tolist()


def main(mode, destination):
    ms.set_context(mode=ms.GRAPH_MODE if mode == "graph" else ms.PYNATIVE_MODE)
    cases = zip(
        OPTIMIZERS.split(), *(itertools.cycle(names.split()) for names in (SCHEDULERS, LOSSES)), strict=False
    )
    Path(destination).write_text(json.dumps({"-".join(case): weights_after_steps(*case) for case in cases}))


if __name__ == "__main__":
    main(*sys.argv[1:])
