"""A small classification problem, and a callback that records what it is told."""

import numpy as np

import zoospore as ms
from zoospore import nn


def batches(count=3):
    rng = np.random.default_rng(0)
    return [
        (rng.standard_normal((2, 4)).astype(np.float32), np.array([0, 1], np.int32)) for _ in range(count)
    ]


def dataset(count=3):
    return ms.dataset.GeneratorDataset(batches(count), ["x", "y"], shuffle=False)


def parts():
    network = nn.Dense(4, 3, weight_init="ones", bias_init="zeros")
    return network, nn.CrossEntropyLoss(), nn.Momentum(network.trainable_params(), 0.1, 0.9)


def model(**options):
    return ms.Model(*parts(), **options)


def after_step(function):
    return ms.LambdaCallback(on_train_step_end=lambda run: function(run.original_args()))


def losses_of(trainer, *args, callbacks=(), **kwargs):
    losses = []
    keep = after_step(lambda state: losses.append(float(state.net_outputs)))
    trainer.train(*args, callbacks=[keep, *callbacks], **kwargs)
    return losses
