import copy
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, floats, graph_is_slow, seeds
from zoospore.ops.operations._map_tensor_ops import MapTensorGet

import zoospore as ms
from zoospore import nn, ops
from zoospore._extensions.maps import parameter
from zoospore._formats import ckpt
from zoospore.experimental import HashEmbeddingLookup, MapParameter

slow = pytest.mark.slow


def keys(*values):
    return ms.Tensor(np.array(values, np.int32))


def table(default=0.5, **options):
    return MapParameter("table", value_shape=2, default_value=default, **options)


def entries(map_):
    return dict(zip(*(part.tolist() for part in map_.get_data()), strict=True))


class Holder(nn.Cell):
    def __init__(self, **options):
        super().__init__()
        self.table, self.scale = table(**options), ms.Parameter(floats(2))

    def construct(self, ids):
        return (self.table[ids] * self.scale).square().sum()


@seeds(2, 30)
def test_it_behaves_as_a_dict(seed):
    rng, map_, known = np.random.default_rng(seed), table(), {}
    for action in rng.integers(4, size=40):
        ids, rows = rng.integers(-8, 8, rng.integers(5)).tolist(), rng.integers(9, size=(4, 2)).tolist()
        if action == 0:
            map_[keys(*ids)] = floats(*rows)[: len(ids)]
            known.update(zip(ids, rows, strict=False))
        elif action == 1:
            map_.erase(keys(*ids))
            known = {key: row for key, row in known.items() if key not in ids}
        else:
            expected = {key: known.get(key, [0.5, 0.5]) for key in ids}
            assert map_.get(keys(*ids), action == 2).tolist() == [expected[key] for key in ids]
            known.update(expected if action == 2 else {})
        assert list(entries(map_).items()) == list(known.items())


def test_a_read_sees_the_writes_before_it(mode):
    map_ = table()

    @mode
    def shuffle(ids, rows):
        before = map_[ids]
        map_.put(ids, before + rows).erase(ids[:1])
        return before, MapTensorGet(False)(map_, ids.reshape(1, -1))

    assert_close(shuffle(keys(1, 2), floats([1, 2], [3, 4])), ([[0.5] * 2] * 2, [[[0.5, 0.5], [3.5, 4.5]]]))
    assert_close(shuffle(keys(3, 2), floats([1, 2], [3, 4]))[0], [[0.5, 0.5], [3.5, 4.5]])
    assert entries(map_) == {2: [6.5, 8.5]}


@slow
def test_a_graph_that_fails_writes_once():
    map_ = table()

    @ms.jit
    def add_one(ids, at):
        map_[ids] = map_[ids] + 1
        return floats(1, 2)[at]

    add_one(keys(4), keys(0))
    with pytest.raises(IndexError):
        add_one(keys(4), keys(5))
    assert entries(map_) == {4: [2.5, 2.5]}


@slow
def test_a_write_under_a_tensor_condition():
    map_ = table()

    def add_one(ids):
        if ids.sum() > 0:
            map_[ids] = map_[ids] + 1

    def add_one_and_read(ids):
        add_one(ids)
        return map_[ids]

    compiled = ms.jit(add_one, fullgraph=True)
    compiled(keys(1)), compiled(keys(-1))
    assert entries(map_) == {1: [1.5, 1.5]}
    with pytest.warns(ms.FallbackWarning, match="tensor condition"):
        assert_close(ms.jit(add_one_and_read)(keys(1)), [[2.5, 2.5]])


@slow
def test_each_iteration_of_a_loop_sees_the_last_one():
    map_ = table()

    @ms.jit
    def double(ids, times):
        while times > 0:
            map_[ids], times = map_[ids] * 2, times - 1

    with pytest.warns(ms.FallbackWarning, match="MapParameter"):
        double(keys(1), keys(3))
    assert entries(map_) == {1: [4, 4]}


@slow
def test_gradients_through_transforms_and_conditions():
    network = Holder()
    chosen = ms.jit(lambda ids: network(ids) if ids.sum() > 0 else 2 * network.table[ids].sum())
    with warnings.catch_warnings(action="ignore", category=ms.FallbackWarning):
        for transform in (ms.jit, lambda function: function):
            gradient = transform(ms.grad(chosen, None, network.table))
            assert_close([gradient(keys(key)).get_values() for key in (1, -1)], [[[4, 4]], [[2, 2]]])
    with pytest.warns(ms.FallbackWarning, match="MapParameter is used under vmap"):
        assert_close(ms.vmap(network)(keys(1, 2, 3, 4).reshape(2, 2)), [4, 4])
    assert sorted(entries(network.table)) == [-1, 1, 2, 3, 4]


@pytest.mark.parametrize(("default", "spread"), [("normal", 0.01), ("uniform", 0.07 / 3**0.5)])
def test_random_rows_follow_the_seed_and_the_key(default, spread):
    def rows(seed, ids):
        ms.set_seed(seed)
        return table(default)[ids].asnumpy()

    ids = ms.numpy.arange(4000, dtype=ms.int32)
    drawn = rows(1, ids)
    assert_close(rows(1, ids[::-1])[::-1], drawn, 0)
    assert abs(drawn.std() / spread - 1) < 0.04 and abs(drawn.mean()) < spread / 20
    assert (
        max(abs(np.corrcoef(drawn[:, 0], other)[0, 1]) for other in (drawn[:, 1], rows(2, ids)[:, 0])) < 0.06
    )


def test_the_filters():
    map_ = table(permit_filter_value=2, evict_filter_value=1)
    map_[keys(1, 1, 2)], map_[keys(2, 3)]
    assert list(entries(map_)) == [2]
    for key in (7, 8):
        map_[keys(key)] = floats([1, 1])
    assert map_.export_data()[0].tolist() == [7, 8]


def test_the_gradient_lists_the_lookups(mode):
    map_, weight = table(), ms.Parameter(floats(1, 3))
    loss = lambda ids: (map_[ids] * weight).sum() + 2 * map_[ids[:1]].sum()  # noqa: E731
    of_map, dense, unused = mode(ms.grad(loss, None, (map_, weight, table())))(keys(5, 9))
    assert_close((of_map.get_data(), dense), (([5, 9, 5], [[1, 3], [1, 3], [2, 2]]), [1, 1]))
    assert unused.get_values().shape == (0, 2)


OPTIMIZERS = {
    "Adam": lambda weights: nn.Adam(weights, 0.1, use_lazy=True, weight_decay=0.1, loss_scale=2.0),
    "LazyAdam": lambda weights: nn.LazyAdam(weights, 0.1, use_nesterov=True),
    "FTRL": lambda weights: nn.FTRL(weights, learning_rate=0.1, l1=0.1),
    "ProximalAdagrad": lambda weights: nn.ProximalAdagrad(weights, learning_rate=0.1),
}


@graph_is_slow
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_treats_it_as_the_rows_of_a_dense_weight(name, context_mode):
    network, dense = Holder(), ms.Parameter(ops.ones((4, 2)) / 2, "dense")
    step, reference = (
        nn.TrainOneStepCell(network, OPTIMIZERS[name]([network.table])),
        OPTIMIZERS[name]([dense]),
    )
    for ids in ([0, 2, 2], [1, 2, 3], [3, 3, 3]):
        step(keys(*ids))
        rows, counts = np.unique(ids, return_counts=True)
        values = 8 * dense.asnumpy()[rows] * counts[:, None]
        reference((ms.RowTensor(keys(*rows), floats(*values), (4, 2)),))
    assert_close(network.table[keys(0, 1, 2, 3)], dense)


@graph_is_slow
def test_a_key_is_trained_once_it_is_permitted(context_mode):
    layer = HashEmbeddingLookup(2, param_init="ones", permit_filter_value=2)
    step = nn.TrainOneStepCell(layer, nn.LazyAdam(layer.trainable_params(), 0.1))
    step(keys(1, 2)), step(keys(2, 3))
    assert [list(entries(each)) for each in (layer.embedding_table, step.optimizer.moment1[0])] == [[2], [2]]
    assert (layer(keys(1, 2))[:, 0] < 1).tolist() == [False, True]


@slow
def test_a_layer_that_looks_up_distinct_keys_compiles():
    class Distinct(Holder):
        def construct(self, ids):
            distinct, places = ops.unique(ids)
            return (self.table[distinct][places] * self.scale).square().sum()

    def trained(network):
        step = nn.TrainOneStepCell(network, nn.LazyAdam(network.trainable_params(), 0.1))
        return [step(keys(*ids)) for ids in ([1, 2, 1], [2, 2, 2], [4, 1, 3])], network.table[
            keys(1, 2, 3, 4)
        ]

    expected = trained(Holder())
    ms.set_context(mode=ms.GRAPH_MODE)
    assert_close(trained(Distinct()), expected)


@graph_is_slow
def test_loss_scaling_and_length_limits(context_mode):
    layer = HashEmbeddingLookup(4, param_init="ones", max_norm=1.0)
    assert_close(layer(keys(3)), [[0.5] * 4])
    network = Holder()
    step = nn.TrainOneStepWithLossScaleCell(network, nn.LazyAdam([network.table], 0.1), floats(3e38))
    assert step(keys(1))[1] and entries(network.table) == {1: [0.5, 0.5]}
    step.set_sense_scale(floats(8))
    assert not step(keys(1))[1]
    assert_close(network.table.get_values(), [[0.4, 0.4]])


def test_increments_rebuild_the_table(monkeypatch):
    source, replica = table(), table()
    source[keys(1, 2, 3)], replica[keys(9)]
    replica.import_data(source.export_data())
    source.put(keys(2, 4), floats([1, 2], [3, 4])).erase(keys(1))
    increment = source.export_data(incremental=True)
    assert_close(increment, ([2, 4, 1], [[1, 2], [3, 4]], [1, 1, 2]))
    replica.import_data(increment)
    replica.import_data(source.export_data(incremental=True))
    assert entries(replica) == entries(source) == {2: [1, 2], 3: [0.5, 0.5], 4: [3, 4]}
    assert source.export_bytes()[0] == np.array([2, 3, 4], np.int32).tobytes()
    monkeypatch.setattr(parameter, "SLICE_BYTES", 16)
    slices = [source.export_slice_data() for _ in range(2)]
    assert [(part[0].tolist(), part[3]) for part in slices] == [([2, 3], False), ([4], True)]


def test_checkpoints_resume_training(monkeypatch):
    def step_of(network):
        return nn.TrainOneStepCell(network, nn.LazyAdam(network.trainable_params(), 0.1))

    monkeypatch.setattr(ckpt, "PIECE_BYTES", 32)
    first, second = step_of(Holder()), step_of(Holder())
    first(keys(1, 2, 3)), second(keys(7))
    ms.save_checkpoint(first, "full")
    first(keys(3, 4)), first.network.table.erase(keys(1))
    with pytest.raises(FileNotFoundError):
        ms.save_checkpoint(first, "absent/more", incremental=True)
    ms.save_checkpoint(first, "more", incremental=True)
    ms.save_checkpoint(ms.load_checkpoint("more"), "copied")
    ms.load_checkpoint("full", second)
    assert ms.load_checkpoint("copied", second)["table"][2].tolist() == [1, 1, 2]
    assert_close(second(keys(2, 3, 4)), first(keys(2, 3, 4)), 0)
    assert entries(second.network.table) == entries(first.network.table)


def test_a_checkpoint_that_does_not_fit_loads_nothing():
    network, wide = Holder(), Holder()
    network.table[keys(1)], network.scale.set_data(floats(5))
    wide.table = MapParameter("table", value_shape=3)
    ms.save_checkpoint(network, "net")
    with pytest.raises(ValueError, match="values of shape"):
        ms.load_checkpoint("net", wide)
    assert_close(wide.scale, 2)
    with pytest.raises(TypeError, match="map tensor"):
        ms.save_checkpoint(network, "net", format="safetensors")
    with pytest.raises(TypeError, match="map tensor"):
        ms.ckpt_to_safetensors("net.ckpt", ".")
    assert [path.name for path in Path().iterdir()] == ["net.ckpt"]


def test_bfloat16_rows_and_int64_keys_are_saved():
    ids, rows = ms.Tensor([2**40]), floats([1.5, -2]).astype(ms.bfloat16)
    ms.save_checkpoint([MapParameter("table", key_tensor=ids, value_tensor=rows)], "halves")
    assert_close([ms.Tensor(part) for part in ms.load_checkpoint("halves")["table"][:2]], (ids, rows), 0)


def test_copies_have_their_own_entries():
    network, other = Holder(), Holder()
    network.table[keys(1)], other.table[keys(2)]
    other.load_state_dict(network.state_dict())
    copies = [other, copy.deepcopy(network), pickle.loads(pickle.dumps(network))]
    network.table.erase(keys(1))
    assert [entries(each.table) for each in copies] == [{1: [0.5, 0.5]}] * 3
    [clone] = ms.ParameterTuple([other.table]).clone("moment", "zeros")
    assert (clone.name, entries(clone), clone[keys(1)].tolist()) == ("moment.table", {}, [[0, 0]])


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "integers", lambda: MapParameter(key_dtype=ms.float32)),
        (ValueError, "both", lambda: MapParameter(key_tensor=keys(1))),
        (ValueError, "default_value", lambda: table("xavier_uniform")),
        (TypeError, "Int32", lambda: table()[ms.Tensor([1])]),
        (ValueError, "shape", lambda: table().put(keys(1), floats(1, 2))),
        (TypeError, "no dense data", lambda: table().set_data(floats(1, 2))),
        (ValueError, "status", lambda: table().import_data((keys(1).asnumpy(), np.ones((1, 2), "f"), [7]))),
        (TypeError, "use_lazy", lambda: nn.TrainOneStepCell(h := Holder(), nn.Adam([h.table]))(keys(1))),
        (TypeError, "MapGradient", lambda: nn.TrainOneStepCell(h := Holder(), nn.SGD([h.table]))(keys(1))),
    ],
)
def test_misuse(error, words, call):
    with pytest.raises(error, match=words):
        call()
