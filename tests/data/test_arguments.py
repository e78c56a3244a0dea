"""Bad arguments are refused by name, in the exception types that MindSpore raises; and rows by index."""

import numpy as np
import pytest

from zoospore import dataset, mindrecord
from zoospore.dataset import audio, vision


def numbers(count=6, **options):
    return dataset.NumpySlicesDataset(np.arange(count), ["n"], **options)


@pytest.mark.parametrize(
    ("call", "errors", "message"),
    [
        (lambda: numbers().project("m"), (ValueError, RuntimeError), "no column 'm'"),
        (lambda: numbers().map(abs, ["n", "n"]), (ValueError,), "distinct"),
        (lambda: numbers().map(abs, python_multiprocessing="no"), (TypeError,), "python_multiprocessing"),
        (lambda: numbers().map(abs, max_rowsize=-2), (ValueError,), "max_rowsize"),
        (lambda: numbers().batch(2, input_columns="n"), (ValueError,), "per_batch_map"),
        (lambda: numbers().map(vision.Invert), (ValueError,), "Invert is a class"),
        (lambda: list(numbers() + numbers().map(np.float32)), (RuntimeError,), "int64.*part 0, but float32"),
        (lambda: list(numbers() + numbers().batch(1)), (RuntimeError,), "0 axes"),
        (lambda: list(numbers().padded_batch(2, pad_info={"n": ([], "x")})), (RuntimeError,), "padded with"),
        (lambda: numbers().batch(2**31), (ValueError,), "at most"),
        (lambda: numbers().split([3, 0.5]), (ValueError,), "all ints or all floats"),
        (lambda: numbers().split([3, 3], "no"), (TypeError,), "randomize"),
        (lambda: numbers().bucket_batch_by_length("n", [2], [1, 1], 5), (TypeError,), "not callable"),
        (lambda: numbers().create_dict_iterator(output_numpy="no"), (TypeError,), "output_numpy"),
        (lambda: numbers(num_shards="2"), (TypeError,), "num_shards"),
        (lambda: numbers(sampler="12"), (TypeError,), "sampler"),
        (lambda: dataset.GeneratorDataset(iter([1]), "n", shard_id=1), (ValueError,), "sharding"),
        (lambda: dataset.DistributedSampler(2, 2), (ValueError, RuntimeError), "shard_id"),
        (lambda: dataset.WeightedRandomSampler(["1"]), (TypeError,), "numbers"),
        (lambda: dataset.FakeImageDataset(2, (4, 4)), (ValueError,), "image_size"),
        (lambda: dataset.config.set_video_backend("TPU"), (ValueError,), "backend"),
        (lambda: vision.Resize((1, 2, 3)), (TypeError, ValueError), "size"),
        (lambda: vision.Invert()("a.jpg"), (TypeError,), "PIL image"),
        (lambda: vision.Normalize(["1"], [1]), (TypeError,), "numbers"),
        (lambda: vision.MixUpBatch()(np.ones((1, 2, 2, 3)), np.array([["a"]])), (RuntimeError,), "numbers"),
        (lambda: audio.Spectrogram(2**31), (ValueError,), "n_fft"),
        (lambda: audio.BassBiquad(8000, 1e30), (ValueError,), "gain"),
        (lambda: audio.TimeMasking(True, 2, -1), (ValueError,), "mask_start"),
        (lambda: audio.AmplitudeToDB()(np.zeros((2, 0))), (RuntimeError,), "empty"),
        (lambda: audio.Gain()(None), (TypeError,), "NoneType"),
        (lambda: mindrecord.FileWriter("set", overwrite="no"), (mindrecord.ParamValueError,), "overwrite"),
        (lambda: mindrecord.FileWriter("set").add_schema({}), (mindrecord.MRMInvalidSchemaError,), "schema"),
    ],
)
def test_refusals(call, errors, message):
    with pytest.raises(errors, match=message) as caught:
        call()
    assert all(isinstance(caught.value, error) for error in errors)


def test_rows_by_index_are_those_of_the_first_pass():
    numbers(shuffle=False).save("set")
    for data in (
        numbers(),
        dataset.MindDataset("set"),
        dataset.GeneratorDataset([(n,) for n in range(6)], "n"),
    ):
        assert data.is_shuffled() and data.batch(2).is_shuffled()
        assert [int(data[at][0]) for at in range(6)] == [int(n) for (n,) in data]
        data.use_sampler(dataset.SubsetSampler(4))
        assert int(data[0][0]) == 4 and not data.is_shuffled()
        with pytest.raises(IndexError, match="1 rows have no index 1"):
            data[1]
    with pytest.raises(RuntimeError, match="__getitem__"):
        dataset.GeneratorDataset(iter([1]), "n")[0]


def test_a_dataset_or_a_zip_as_a_source():
    def read(source, **options):
        return [int(row[0]) for row in dataset.GeneratorDataset(source, "n", **options).repeat(2)]

    assert read(numbers(shuffle=False), sampler=[4, 1]) == [4, 1, 4, 1]
    assert read(dataset.GeneratorDataset(lambda: range(2), "n")) == [0, 1, 0, 1]
    assert read(zip([3, 5], strict=True), shuffle=False) == [3, 5, 3, 5]


def test_joined_parts_have_the_batch_size_of_the_last():
    assert (numbers().batch(2) + numbers().batch(3)).get_batch_size() == 3


def test_a_slash_in_a_saved_name_becomes_an_underscore():
    numbers().rename("n", "image/n").save("set")
    assert dataset.MindDataset("set").get_col_names() == ["image_n"]


def test_mindrecord_shards_can_be_runs_of_rows(monkeypatch):
    numbers(7, shuffle=False).save("set")
    monkeypatch.setenv("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", "True")
    shards = [dataset.MindDataset("set", shuffle=False, num_shards=3, shard_id=at) for at in range(3)]
    assert [[int(n) for (n,) in shard] for shard in shards] == [[0, 1, 2], [3, 4, 5], [6, 0, 1]]
