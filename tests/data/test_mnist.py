"""MNIST files as people have them."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from data.reading import column
from helpers import assert_close

import zoospore as ms
from zoospore import dataset
from zoospore.dataset import transforms, vision

IMAGES = np.arange(5 * 2 * 3, dtype=np.uint8).reshape(5, 2, 3)
NAMES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.tobytes()


CONTENTS = idx(IMAGES), idx(np.arange(5, dtype=np.uint8))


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


def test_transforms():
    image = IMAGES.transpose(1, 2, 0)
    steps = transforms.Compose(
        [vision.Rescale(1 / 255, 0), vision.Normalize([0.5] * 5, [2] * 5), vision.HWC2CHW()]
    )
    assert_close(steps(image), vision.Normalize([0.5], [2], is_hwc=False)(vision.ToTensor()(image)))
    assert_close(steps(image), (IMAGES / 255 - 0.5) / 2)
    assert (steps(image).dtype, transforms.TypeCast(ms.int32)(image).dtype) == (np.float32, np.int32)
