"""A cache saves work, and changes no row."""

import os
from pathlib import Path

import numpy as np
import pytest
from data.reading import column, numbers

import zoospore as ms
from zoospore import dataset
from zoospore.dataset import transforms, vision


def passes(data):
    ms.set_seed(1)
    return [column(data), column(data)]


def images(count, side):
    os.makedirs("images/cat")
    for at in range(count):
        vision.write_png(f"images/cat/{at}.png", np.full((side, side, 3), at, np.uint8))


def test_rows_outlast_their_files_in_each_pass_s_own_order():
    images(5, 2)
    cache = dataset.DatasetCache(1)
    plain, kept = (dataset.ImageFolderDataset("images", decode=True, cache=each) for each in (None, cache))
    expected = passes(plain)
    assert passes(kept) == expected and expected[0] != expected[1]
    for path in Path("images/cat").iterdir():
        path.unlink()
    assert passes(kept) == expected
    assert cache.get_stat()[1:] == (5, 0)


@pytest.mark.parametrize(("spilling", "counts"), [(False, (2, 0)), (True, (2, 2))])
def test_what_does_not_fit_is_spilled_or_made_again(spilling, counts):
    images(4, 400)
    cache = dataset.DatasetCache(1, 1, spilling)
    data = dataset.ImageFolderDataset("images", num_parallel_workers=1, shuffle=False)
    data = data.map(vision.Decode(), num_parallel_workers=1, cache=cache).repeat(2)
    assert [int(image.mean()) for image, _ in data.create_tuple_iterator(output_numpy=True)] == [
        0,
        1,
        2,
        3,
    ] * 2
    assert cache.get_stat()[1:] == counts and cache.get_stat().avg_cache_sz == pytest.approx(480_000, 0.01)


def test_datasets_that_share_a_cache_keep_their_own_rows():
    Path("lines").write_text("a\nb\na\n")
    cache = dataset.DatasetCache(1)
    lines = dataset.TextFileDataset("lines", shuffle=False, cache=cache)
    filled = [numbers(2).map(transforms.Fill(value), cache=cache) for value in (7, 8)]
    assert [passes(data)[1] for data in (lines, *filled)] == [["a", "b", "a"], [7, 7], [8, 8]]
    assert cache.get_stat().num_mem_cached == 6


@pytest.mark.parametrize(
    "operation", [transforms.RandomApply([transforms.Fill(9)]), lambda n: n + np.random.randint(9)]
)
def test_random_rows_are_not_frozen(operation):
    cache = dataset.DatasetCache(1)
    with pytest.warns(UserWarning, match="not random"):
        assert passes(numbers(9).map(operation, cache=cache)) == passes(numbers(9).map(operation))
    assert cache.get_stat() == (0, 0, 0)


def test_the_parts_of_a_cached_source():
    data = dataset.FakeImageDataset(4, (1, 1, 1), shuffle=False, cache=dataset.DatasetCache(1))
    first, rest = data.split([1, 3], False)
    assert column(first) + passes(rest)[1] == column(data)
