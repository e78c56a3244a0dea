"""The data pipeline, and MNIST files as people have them."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close

import zoospore as ms
from zoospore import dataset
from zoospore.dataset import transforms, vision

IMAGES = np.arange(5 * 2 * 3, dtype=np.uint8).reshape(5, 2, 3)
NAMES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.tobytes()


CONTENTS = idx(IMAGES), idx(np.arange(5, dtype=np.uint8))


def column(data, at=0):
    return [row[at].tolist() for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True)]


def numbers(count, **options):
    return dataset.NumpySlicesDataset(np.arange(count), ["n"], **{"shuffle": False} | options)


@pytest.mark.parametrize(
    ("rename", "pack"),
    [
        (str, bytes),
        (lambda name: name + ".gz", gzip.compress),
        (lambda name: name.upper() + ".GZ", gzip.compress),
        (lambda name: name.replace("-idx", ".idx"), bytes),
        (lambda name: name + ".gz", bytes),
        (str, gzip.compress),
        (lambda name: f"{name}/{name}", bytes),
    ],
)
def test_mnist_files(rename, pack):
    for name, content in zip(NAMES, CONTENTS, strict=True):
        Path(rename(name)).parent.mkdir(exist_ok=True)
        Path(rename(name)).write_bytes(pack(content))
    Path(f"._{NAMES[0]}").write_bytes(b"left by an archiver")
    data = dataset.MnistDataset(".", shuffle=False)
    assert (column(data), column(data, 1)) == (IMAGES[..., None].tolist(), list(range(5)))
    assert [tensor.dtype for tensor in next(iter(data))] == [ms.uint8, ms.uint32]


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (CONTENTS[0][:-1], "truncated"),
        (CONTENTS[0] + b"0", "too long"),
        (gzip.compress(CONTENTS[0])[:-9], "gzip stream"),
        (CONTENTS[1], "does not start like"),
        (CONTENTS[0][:4] + b"\xff" * 12, "promises"),
        (idx(IMAGES[:4]), "4 images"),
        (None, "gzipped or not"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_mnist_files_are_named(images, cause):
    Path(NAMES[1]).write_bytes(CONTENTS[1])
    if images is not None:
        Path(NAMES[0]).write_bytes(images)
    with pytest.raises(RuntimeError, match=f"{NAMES[0]}.*{cause}"):
        dataset.FashionMnistDataset(".", "train")


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: numbers(5).batch(2), [[0, 1], [2, 3], [4]]),
        (lambda: numbers(5).batch(2, True), [[0, 1], [2, 3]]),
        (lambda: numbers(3).skip(1).repeat(2).take(3), [1, 2, 1]),
        (lambda: numbers(3).map([lambda n: n + 1, lambda n: n * 2]), [2, 4, 6]),
        (lambda: numbers(5, num_shards=2, shard_id=1), [1, 3, 0]),
        (lambda: numbers(5, shuffle=None, sampler=[4, 2, 1], num_samples=2), [4, 2]),
        (lambda: dataset.GeneratorDataset(lambda: ((n,) for n in range(3)), "n"), [0, 1, 2]),
        (lambda: dataset.GeneratorDataset((n for n in range(3)), "n"), [0, 1, 2]),
        (lambda: dataset.GeneratorDataset([(1, 2), (3, 4)], ["a", "b"], shuffle=False), [1, 3]),
    ],
)
def test_steps(make, expected):
    data = make()
    assert (data.get_dataset_size(), column(data), column(data)) == (len(expected), expected, expected)


def test_columns_and_epochs():
    source = dataset.NumpySlicesDataset({"a": [1], "b": [2]})
    rows = source.map(lambda b: (b, -b), "b", ["c", "d"]).create_dict_iterator(num_epochs=2)
    assert_close([*rows, *rows], [{"c": 2, "d": -2, "a": 1}] * 2)
    with pytest.raises(RuntimeError, match="num_epochs"):
        next(rows)
    with pytest.raises(ValueError, match="'z'"):
        source.map(abs, "z")


@pytest.mark.parametrize("make", [lambda: numbers(30, shuffle=None), lambda: numbers(30).shuffle(8)])
def test_a_seed_fixes_the_order_and_each_pass_differs(make):
    def passes(seed):
        ms.set_seed(seed)
        data = make()
        return column(data), column(data)

    first, second = passes(1)
    assert passes(1) == (first, second) != passes(2)
    assert first != second and sorted(first) == list(range(30))


def test_transforms():
    image = IMAGES.transpose(1, 2, 0)
    steps = transforms.Compose(
        [vision.Rescale(1 / 255, 0), vision.Normalize([0.5] * 5, [2] * 5), vision.HWC2CHW()]
    )
    assert_close(steps(image), vision.Normalize([0.5], [2], is_hwc=False)(vision.ToTensor()(image)))
    assert_close(steps(image), (IMAGES / 255 - 0.5) / 2)
    assert (steps(image).dtype, transforms.TypeCast(ms.int32)(image).dtype) == (np.float32, np.int32)
