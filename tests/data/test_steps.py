"""The methods of Dataset, and samplers."""

import itertools

import numpy as np
import pytest
from data.reading import column, numbers, table
from helpers import assert_close

import zoospore as ms
from zoospore import dataset


def ragged(*lengths):
    return dataset.GeneratorDataset([np.ones(n, int) for n in lengths], "n", shuffle=False)


class Backwards(dataset.Sampler):
    def __init__(self):
        pass

    def __iter__(self):
        return reversed(range(self.dataset_size))


def with_sampler(data, sampler, method="use_sampler"):
    getattr(data, method)(sampler)
    return data


def doubled(n, info):
    return ([item * 2 + 100 * info.get_batch_num() for item in n],)


CASES = [
    (lambda: numbers(5).batch(2), [[0, 1], [2, 3], [4]]),
    (lambda: numbers(5).batch(2, True), [[0, 1], [2, 3]]),
    (lambda: numbers(5).batch(lambda info: info.get_batch_num() + 1), [[0], [1, 2], [3, 4]]),
    (lambda: numbers(3).batch(2, per_batch_map=doubled, input_columns="n"), [[0, 2], [104]]),
    (lambda: numbers(3).skip(1).repeat(2).take(3), [1, 2, 1]),
    (lambda: numbers(3).map([lambda n: n + 1, lambda n: n * 2]), [2, 4, 6]),
    (lambda: numbers(5).filter(lambda n: n % 2), [1, 3]),
    (lambda: numbers(3).skip(1).flat_map(lambda n: numbers(int(n))), [0, 0, 1]),
    (lambda: (source := numbers(2)).map(lambda n: n + 10) + source.map(lambda n: -n), [10, 11, 0, -1]),
    (lambda: dataset.zip((numbers(2), numbers(3).rename("n", "m"))).project("m"), [0, 1]),
    (lambda: numbers(7).split([0.5, 0.5], False)[1], [3, 4, 5, 6]),
    (lambda: numbers(4).map(abs).split([1, 3], False)[1], [1, 2, 3]),
    (lambda: ragged(1, 3).padded_batch(2, pad_info={"n": ([2], 7)}), [[[1, 7], [1, 1]]]),
    (lambda: dataset.NumpySlicesDataset([[1], [2, 3]], shuffle=False), [[1], [2, 3]]),
    (lambda: ragged(1, 2).padded_batch(2, pad_info={}), [[[1, 0], [1, 1]]]),
    (lambda: ragged(1, 3, 2).bucket_batch_by_length(["n"], [2], [2, 2]), [[[1, 1, 1], [1, 1, 0]], [[1]]]),
    (
        lambda: ragged(2).bucket_batch_by_length(["n"], [4], [1, 1], None, {"n": ([None], 7)}, True),
        [[[1, 1, 7]]],
    ),
    (lambda: numbers(5, num_shards=2, shard_id=1), [1, 3, 0]),
    (lambda: numbers(5, sampler=[4, 2, 1], num_samples=2), [4, 2]),
    (lambda: numbers(3, sampler=Backwards()), [2, 1, 0]),
    (lambda: dataset.GeneratorDataset([1, 2, 3], "n", sampler=[2, 0], num_shards=1, shard_id=0), [3, 1]),
    (lambda: numbers(5, sampler=dataset.DistributedSampler(3, 0, False, offset=1)), [2]),
    (lambda: numbers(3, sampler=dataset.WeightedRandomSampler([0, 0, 2], 2)), [2, 2]),
    (
        lambda: with_sampler(numbers(6, sampler=Backwards()), dataset.SequentialSampler(1, 2), "add_sampler"),
        [4, 3],
    ),
    (
        lambda: with_sampler(numbers(6).split([2, 4], False)[1], dataset.DistributedSampler(2, 1, False)),
        [3, 5],
    ),
    (
        lambda: with_sampler(
            numbers(3) + dataset.PaddedDataset([{"n": -1}]), dataset.DistributedSampler(2, 1, False)
        ),
        [1, -1],
    ),
    (lambda: dataset.GeneratorDataset(lambda: ((n,) for n in range(3)), "n"), [0, 1, 2]),
    (lambda: dataset.GeneratorDataset((n for n in range(3)), "n"), [0, 1, 2]),
    (lambda: dataset.GeneratorDataset([(1, 2), [3, 4]], ["a", "b"], shuffle=False), [1, 3]),
    (lambda: dataset.GeneratorDataset([1, 2, 3], "n", batch_sampler=[[2, 0], [1]]), [[3, 1], [2]]),
    (lambda: dataset.GeneratorDataset([1, 2, 3], "n", batch_sampler=[[2, 0]], collate_fn=sum), [4]),
]


@pytest.mark.parametrize(("make", "expected"), CASES)
def test_steps(make, expected):
    data = make()
    assert (data.get_dataset_size(), column(data), column(data)) == (len(expected), expected, expected)


def test_plain_indices_overrule_the_sharding_of_a_generator_dataset():
    with pytest.warns(UserWarning, match="'sampler' overrules"):
        data = dataset.GeneratorDataset([1, 2, 3], "n", sampler=[2, 0], num_shards=2, shard_id=1)
    assert column(data) == [3, 1]


def test_columns_and_epochs():
    source = dataset.NumpySlicesDataset({"a": [1], "b": [2]})
    rows = source.map(lambda b: (b, -b), "b", ["c", "d"]).create_dict_iterator(num_epochs=2)
    assert_close([*rows, *rows], [{"c": 2, "d": -2, "a": 1}] * 2)
    with pytest.raises(RuntimeError, match="num_epochs"):
        next(rows)
    with pytest.raises(ValueError, match="'z'"):
        source.map(abs, "z")


def test_what_a_dataset_knows_of_itself():
    data = ragged(2, 3).batch(1).repeat(3)
    assert (data.output_shapes(), data.output_shapes(estimate=True)) == ([[1, 2]], [[1, None]])
    assert (data.output_types(), data.get_batch_size(), data.get_repeat_count()) == ([np.int64], 1, 3)


def test_dicts_and_strings():
    rows = [({"ids": [n, n], "name": "x"}, "word") for n in range(2)]
    fields, words = next(iter(dataset.GeneratorDataset(rows, ["a", "b"], shuffle=False).batch(2)))
    assert isinstance(fields["ids"], ms.Tensor) and fields["ids"].tolist() == [[0, 0], [1, 1]]
    assert words.asnumpy().tolist() == ["word"] * 2


def test_writing_to_a_row_leaves_the_source_alone():
    def spoil(n):
        n += 1
        return n

    data = numbers(2)
    for (row,) in data.map(spoil).create_tuple_iterator(num_epochs=1, output_numpy=True):
        spoil(row)
    spoil(next(data.create_tuple_iterator(output_numpy=True))[0])
    assert column(data) == [0, 1]


@pytest.mark.parametrize("make", [lambda: numbers(30, shuffle=None), lambda: numbers(30).shuffle(8)])
def test_a_seed_fixes_the_order_and_each_pass_differs(make):
    def passes(seed):
        ms.set_seed(seed)
        data = make()
        return column(data), column(data)

    first, second = passes(1)
    assert passes(1) == (first, second) != passes(2)
    assert first != second and sorted(first) == list(range(30))


@pytest.mark.parametrize("then", [lambda data: data, lambda data: data.map(abs).shuffle(9)])
def test_parts_stay_apart_without_a_seed(then, monkeypatch):
    monkeypatch.setattr("zoospore._core.random._data_seed", None)
    first, second = then(numbers(20, shuffle=True)).split([0.3, 0.7])
    column(first)
    assert sorted(column(first) + column(second)) == list(range(20))


def test_shards_cover_the_rows_without_a_seed(monkeypatch):
    monkeypatch.setattr("zoospore._core.random._data_seed", None)
    shards = [column(numbers(12, shuffle=True, num_shards=3, shard_id=at)) for at in range(3)]
    assert sorted(np.ravel(shards)) == list(range(12))


def test_two_branches_of_a_shuffled_source_stay_aligned():
    source = numbers(9, shuffle=True)
    assert all(row["n"] == row["m"] for row in table(source.zip(source.rename("n", "m"))))


@pytest.mark.parametrize(("mode", "expected"), [("SKIP", [1, 3]), ("REPLACE", [1, 1, 1, 3])])
def test_rows_that_fail_can_be_mended(mode, expected, monkeypatch):
    monkeypatch.setattr(
        "zoospore.dataset._settings._error_samples_mode", dataset.config.ErrorSamplesMode[mode]
    )
    assert column(numbers(4).map(lambda n: int(n) // int(n % 2))) == expected


def test_callbacks_see_each_step():
    seen = []

    class Watch(dataset.DSCallback):
        def ds_step_begin(self, context):
            seen.append((context.cur_epoch_num, context.cur_step_num))

    rows = numbers(4).map(abs, callbacks=Watch(2)).create_tuple_iterator(num_epochs=2)
    assert len([*rows, *rows]) == 8 and seen == [(1, 1), (1, 3), (2, 5), (2, 7)]


def test_sync_update_reaches_the_next_batch():
    offsets = [0]
    data = numbers(4).sync_wait("turn", callback=offsets.append).map(lambda n: n + offsets[-1]).batch(2)
    batches = []
    for (batch,) in data:
        batches.append(batch.tolist())
        data.sync_update("turn", data=10)
    assert batches == [[0, 1], [12, 13]]


def test_random_rows_follow_their_schema():
    schema = dataset.Schema()
    schema.add_column("a", ms.uint8, [2, 3])
    schema.add_column("b", "float32")
    data = dataset.RandomDataset(3, schema, shuffle=False)
    assert (data.output_shapes(), data.output_types()) == ([[2, 3], []], [np.uint8, np.float32])
    assert table(data) == table(data)


def test_a_map_can_react_to_training():
    seen = []

    class React(dataset.WaitedDSCallback):
        def sync_step_begin(self, training, data):
            seen.append((training.original_args().cur_step_num, data.cur_step_num))

    react = React(step_size=2)
    ms.Model(ms.nn.Identity()).train(2, numbers(4).map(abs, callbacks=react).batch(2), callbacks=[react])
    assert seen == [(1, 3), (2, 5), (3, 7)]


def test_a_pipeline_is_written_down_and_built_again():
    cast = dataset.transforms.TypeCast(ms.int8)
    data = (numbers(3, sampler=dataset.SubsetSampler([2, 0])) + numbers(1)).map([cast], "n").batch(2)
    data.to_json("pipeline.json")
    again = dataset.deserialize(json_filepath="pipeline.json")
    assert (column(again), again.output_types()) == ([[2, 0], [0]], [np.int8])
    assert dataset.compare(data, again) and not dataset.compare(data, data.take(1))
    with pytest.raises(RuntimeError, match="abs"):
        dataset.deserialize(dataset.serialize(data.map(abs)))


def test_a_resumed_run_goes_on_with_the_same_order():
    def order(**resumed):
        seen = []
        data = numbers(6, shuffle=True).map(lambda n: seen.append(int(n)) or n).batch(6)
        ms.Model(ms.nn.Identity()).train(2, data, **resumed)
        return seen

    assert order(initial_epoch=1) == order()[6:] != order()[:6]


def test_the_seed_is_a_number_before_it_is_set_and_can_be_put_back(monkeypatch):
    monkeypatch.setattr("zoospore._core.random._data_seed", None)

    def repeats(seed):
        orders = []
        for _ in range(2):
            dataset.config.set_seed(seed)
            orders.append(column(numbers(30, shuffle=True)))
        return orders[0] == orders[1]

    before = dataset.config.get_seed()
    assert before == 5489
    assert repeats(before + 1) and repeats(5489) and not repeats(before)


@pytest.mark.parametrize("base", [dataset.Sampler, object])
def test_a_sampler_gives_as_many_rows_as_its_length(base):
    class Five(base):
        def __init__(self, indices):
            self.indices = indices

        def __iter__(self):
            yield from self.indices

        def __len__(self):
            return 5

    def sampled(indices):
        return dataset.GeneratorDataset(list(np.arange(9)), "n", sampler=Five(indices))

    assert column(sampled(itertools.cycle([3, 1]))) == [3, 1, 3, 1, 3]
    with pytest.raises(RuntimeError, match="gave 2 indices, but its __len__ promises 5"):
        column(sampled([3, 1]))
