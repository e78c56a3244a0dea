"""The Python that model libraries are written in."""

from collections import OrderedDict
from dataclasses import dataclass

from helpers import assert_close, floats

import zoospore as ms
from zoospore import nn, ops

X = floats(-1, 2)


def test_a_slice_of_layers_compiles_once_and_follows_the_list():
    layers = nn.CellList([nn.Tanh(), nn.ReLU(), nn.Sigmoid()])

    def tail(x):
        for layer in layers[1:]:
            x = layer(x)
        return x

    compiled, before = ms.jit(tail, fullgraph=True), ms.compile_count()
    assert_close([compiled(X), compiled(X)], [tail(X)] * 2)
    assert ms.compile_count() == before + 1
    layers[2] = nn.Tanh()
    assert_close(compiled(X), tail(X))


@dataclass
class Output(OrderedDict):
    logits: object = None
    loss: object = None

    def __post_init__(self):
        self["logits"] = self.logits


def test_a_result_may_be_a_dataclass_and_a_dict_at_once():
    compiled = ms.jit(lambda x: (Output(y := x * 3), y), fullgraph=True)
    (first, y), (second, _) = compiled(X), compiled(X * 2)
    assert type(first) is Output and list(first) == ["logits"] and first.loss is None
    assert first.logits is first["logits"] is y
    assert_close([first.logits, second.logits], [X * 3, X * 6])


def test_a_range_serves_as_a_tuple():
    assert ms.jit(lambda x: ops.tuple_to_array(range(len(x))), fullgraph=True)(X).tolist() == [0, 1]
