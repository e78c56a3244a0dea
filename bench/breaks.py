"""Training steps with a break in the middle, for `limits.py` to compare with the same step without one."""

from functools import partial

import numpy as np
import on_mindspore as small
from on_mindspore import nn

MODELS = ("mlp", "lenet", "gpt")
PLACES = ("layer", "loss", "update")
peaks = []


def unbroken(x):
    return x


def read(x):
    """NumPy on a tensor's values, for the rest of the step and for a list. The step stays one graph."""
    peak = float(np.abs(x.asnumpy()).max())
    peaks.append(peak)
    return x * (1 + 1e-9 * peak)


def draw(x):
    """No graph can hold one of NumPy's draws, so the step is split."""
    noise = np.random.uniform()
    return x * (1 + 1e-9 * noise)


class Interrupted(nn.Cell):
    def __init__(self, layer, interruption):
        super().__init__()
        self.layer, self.interruption = layer, interruption

    def construct(self, x):
        return self.layer(self.interruption(x))


def classifier(interruption, place, graph, net, x, y):
    in_layer, in_loss, in_update = (interruption if place == each else unbroken for each in PLACES)
    net[-2] = Interrupted(net[-2], in_layer)
    cross_entropy = nn.CrossEntropyLoss()

    def loss(x, y):
        return cross_entropy(in_loss(net(x)), y)

    return small.training(graph, net, loss, x, y, before_update=in_update)


def step(name, sizes, interruption=unbroken, place=None):
    return small.WORKLOADS[name](True, **sizes, train=partial(classifier, interruption, place))
