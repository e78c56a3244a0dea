"""Parameter names, and layers where MindSpore's defaults are not PyTorch's."""

import copy
import pickle
from collections import OrderedDict

import numpy as np
import pytest
from helpers import TinyNet, assert_close, floats, normal

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops


def holding(auto_prefix=True, **members):
    cell = nn.Cell(auto_prefix)
    for name, member in members.items():
        setattr(cell, name, member)
    return cell


def dense():
    return nn.Dense(1, 1, has_bias=False)


def names(cell):
    return [parameter.name for parameter in cell.get_parameters()]


def test_names_follow_the_attribute_path():
    inner = holding(fc=dense(), w=Parameter(floats(1), "custom"))
    assert names(inner) == ["custom", "fc.weight"]
    layers = nn.SequentialCell(nn.ReLU(), dense())
    net = holding(b=inner, seq=layers, keyed=nn.SequentialCell(OrderedDict(head=dense())), plain=[dense()])
    assert names(net) == ["b.w", "b.fc.weight", "seq.1.weight", "keyed.head.weight"]
    net.b.fc = dense()
    layers[1] = dense()
    layers.append(dense())
    assert names(layers[1:]) == ["seq.1.weight", "seq.2.weight"]
    assert names(net)[:2] == ["b.w", "fc.weight"]
    assert next(name for name, _ in net.b.fc.parameters_and_names("b.fc")) == "b.fc.weight"
    net.update_parameters_name()
    assert names(net) == [name for name, _ in net.parameters_and_names()]


@pytest.mark.parametrize("container", [nn.CellList, nn.SequentialCell])
def test_a_container_that_was_attached_without_parameters_has_no_prefix(container):
    net = holding(bare=container([nn.ReLU()]), keyed=nn.CellDict())
    net.bare.append(dense())
    net.bare.append(dense())
    net.keyed["a"] = dense()
    assert names(net) == ["1.weight", "2.weight", "a.weight"]
    assert names(holding(net=net))[0] == "net.bare.1.weight"


def test_a_key_that_recurs_in_a_name_lengthens_the_prefix_as_in_mindspore():
    net = holding(stages=nn.CellList())
    for _ in range(3):
        net.stages.append(holding(blocks=nn.CellList([dense()])))
    assert names(net) == ["0.blocks.0.weight", "0.blocks.1.blocks.0.weight", "0.blocks.2.blocks.0.weight"]
    net = holding(stages=nn.CellList([nn.SequentialCell(dense()), dense()]))
    net.stages.append(dense())
    assert names(net)[-1] == "stages.2.weight"


def test_subclasses_find_the_primitives_of_a_layer():
    x, layer, norm = normal(2, 3), nn.Dense(3, 4), nn.LayerNorm((3,), epsilon=0.1)
    assert_close(layer.bias_add(layer.matmul(x, layer.weight), layer.bias), layer(x))
    assert_close(norm.layer_norm(x, norm.gamma, norm.beta)[0], norm(x))


def test_sharing_tuples_and_wrappers():
    shared = dense()
    assert [(n, p.name) for n, p in holding(a=shared, b=shared).parameters_and_names()] == [
        ("a.weight", "b.weight")
    ]
    assert names(holding(both=ms.ParameterTuple([Parameter(1.0), Parameter(1.0, "x")]))) == [
        "Parameter$1",
        "x",
    ]
    net = holding(fc=dense())
    step = nn.TrainOneStepCell(
        nn.WithLossCell(net, nn.MSELoss()), nn.Momentum(net.trainable_params(), 0.1, 0.9)
    )
    assert names(step) == ["fc.weight", "global_step", "learning_rate", "momentum", "moments.fc.weight"]
    with pytest.raises(ValueError, match="named 'weight'"):
        nn.SGD(holding(False, a=dense(), b=dense()).trainable_params())


def test_cell_list_renumbers():
    first, second = dense(), dense()
    cells = holding(rows=nn.CellList([first])).rows
    cells.insert(0, second)
    assert (first.weight.name, list(cells)) == ("rows.1.weight", [second, first])
    del cells[0]
    assert names(cells) == ["rows.0.weight"]


def test_assignment_rules():
    cell = holding(w=Parameter(floats(1)), child=dense())
    cell.w += 1
    assert isinstance(cell.w, Parameter) and cell.w.item() == 2
    with pytest.raises(TypeError, match="is a Cell"):
        cell.child = 3
    cell.child = None
    assert names(cell) == ["w"]


def test_repr_and_training_flag():
    net = nn.SequentialCell(nn.Dense(2, 3), nn.ReLU())
    inside = "  (0): Dense(input_channels=2, output_channels=3, has_bias=True)\n  (1): ReLU()"
    assert repr(net) == f"SequentialCell(\n{inside}\n)"
    assert (net[1].training, net.set_train()[1].training) == (False, True)


def test_set_inputs(context_mode):
    net = nn.ReLU()
    net.set_inputs(Tensor(shape=[None, 2], dtype=ms.float32))
    assert [net(ops.ones((rows, 2))).shape for rows in (1, 3)] == [(1, 2), (3, 2)]


def test_same_padding_puts_the_odd_cell_at_the_end(context_mode):
    image = Tensor(np.arange(1, 5, dtype=np.float32).reshape(1, 1, 2, 2))
    assert_close(nn.Conv2d(1, 1, 2, weight_init="ones")(image)[0, 0], [[10, 6], [7, 4]])
    assert_close(
        nn.Conv2d(1, 1, 1, 1, "pad", (1, 0, 0, 1), weight_init="ones")(image)[0, 0],
        [[0, 0, 0], [1, 2, 0], [3, 4, 0]],
    )
    assert_close(nn.AvgPool2d(2, pad_mode="same")(image)[0, 0], [[2.5, 3], [3.5, 4]])
    assert_close(nn.AvgPool2d(2, 2, "pad", 1)(image), image / 4)
    assert_close(
        [t[0, 0] for t in nn.MaxPool2d(2, pad_mode="same", return_indices=True)(-image)],
        [[[-1, -2], [-3, -4]], [[0, 1], [2, 3]]],
    )
    with pytest.raises(ValueError, match="needs pad_mode='pad'"):
        nn.Conv2d(1, 1, 3, padding=1)


def test_channels_last(context_mode):
    x, first = normal(2, 3, 5, 4), nn.Conv2d(3, 2, 3)
    last = nn.Conv2d(3, 2, 3, weight_init=first.weight.permute(0, 2, 3, 1), data_format="NHWC")
    assert_close(last(x.permute(0, 2, 3, 1)), first(x).permute(0, 2, 3, 1))


def test_batch_norm_statistics(context_mode):
    norm, x = nn.BatchNorm2d(3), normal(4, 3, 2, 2)
    values = x.asnumpy()
    assert_close(norm(x), values / np.sqrt(1 + 1e-5))
    norm.set_train()(x)
    assert_close(norm.moving_mean, 0.1 * values.mean((0, 2, 3)))
    assert_close(norm.moving_variance, 0.9 + 0.1 * values.var((0, 2, 3), ddof=1))
    assert nn.BatchNorm1d(3, affine=False).trainable_params() == []


def test_layer_norm_axes(context_mode):
    x = normal(2, 3, 4) * 1e-3
    values = x.asnumpy().astype(np.float64)
    for axes, layer in [
        (2, nn.LayerNorm((4,))),
        ((1, 2), nn.LayerNorm((3, 4), 1, 1)),
        ((1, 2), nn.LayerNorm((4,), 1)),
    ]:
        centred = values - values.mean(axes, keepdims=True)
        assert_close(layer(x), centred / np.sqrt(values.var(axes, keepdims=True) + 1e-7))


def test_embedding(context_mode):
    table, ids = nn.Embedding(4, 2, padding_idx=0), Tensor([0, -1, 0])
    assert_close(table(ids), table.embedding_table[[0, 3, 0]] * floats(0, 1, 0)[:, None])
    assert_close(ms.grad(table, None, table.embedding_table)(ids)[:, 0], [2, 0, 0, 1])
    with pytest.raises(RuntimeError, match="out of range"):
        table(Tensor([4]))


def test_activations_and_losses(context_mode):
    x, labels = normal(3, 4), Tensor([0, 3, 1], ms.int32)
    each = -ops.log_softmax(x)[[0, 1, 2], labels]
    assert_close([nn.GELU()(x), nn.LeakyReLU()(x)], [ops.gelu(x, "tanh"), ops.maximum(x, 0.2 * x)])
    assert_close(nn.SoftmaxCrossEntropyWithLogits(sparse=True)(x, labels), each)
    assert_close(nn.SoftmaxCrossEntropyWithLogits(reduction="sum")(x, ops.one_hot(labels, 4)), each.sum())
    assert_close(nn.CrossEntropyLoss(ignore_index=3)(x, labels), each[::2].mean())
    assert_close(
        [nn.L1Loss("sum")(x, x + 1), nn.MSELoss()(x, x + 2), nn.BCEWithLogitsLoss()(x * 0, x * 0)],
        [12, 4, np.log(2)],
    )


@pytest.mark.parametrize(
    "duplicate", [lambda net: net, copy.copy, copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))]
)
def test_editing_the_registries_edits_the_attributes(duplicate, context_mode):
    net, x = duplicate(TinyNet()), normal(1, 2, 8, 8)
    assert net(x).shape == (1, 3)
    net._cells["head"] = nn.Dense(36, 5)
    net.head._params["weight"] = ms.Parameter(ms.ops.zeros((5, 36)))
    assert_close(net(x)[0], net.head.bias.value())
    net._cells.pop("head")
    assert not hasattr(net, "head")


def test_getattr_can_be_called_by_name(context_mode):
    class Numbered(nn.Cell):
        def __init__(self):
            super().__init__()
            self.layer_1 = nn.Dense(2, 3)

        def construct(self, x):
            return self.__getattr__(f"layer_{1}")(x)

        @property
        def faulty(self):
            return self.absent

    net, x = Numbered(), normal(1, 2)
    assert_close(net(x), net.layer_1(x))
    with pytest.raises(AttributeError, match="absent"):
        _ = net.faulty


def test_a_number_assigned_to_a_parameter_fills_it(context_mode):
    class Counter(nn.Cell):
        def __init__(self):
            super().__init__()
            self.count = Parameter(Tensor([0], ms.int32))

        def construct(self):
            self.count += 1
            if self.count >= 2:
                self.count = 0
            return self.count * 1

    counter = Counter()
    assert [counter().asnumpy().tolist() for _ in range(4)] == [[1], [0], [1], [0]]
    assert isinstance(counter.count, Parameter) and counter.count.dtype is ms.int32
