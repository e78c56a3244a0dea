"""Image folders and CIFAR."""

import numpy as np
import pytest
from data.layouts import picture, write
from data.reading import column

from zoospore import dataset


@pytest.fixture
def folder():
    for name in ("b/1.PNG", "b/0.png", "a/2.png", "a/.DS_Store", "a/Thumbs.db", ".git/x.png", "notes.txt"):
        write(f"root/{name}", picture())
    return "root"


def test_image_folder(folder):
    data = dataset.ImageFolderDataset(folder, shuffle=False, extensions=[".png"])
    assert (column(data, 1), data.batch(2).get_class_indexing()) == ([0, 1, 1], {"a": 0, "b": 1})
    assert bytes(column(data)[0]) == picture() and data.num_classes() == 2
    assert column(dataset.ImageFolderDataset(folder, class_indexing={"b": 7}), 1) == [7, 7]
    assert column(dataset.ImageFolderDataset(folder, sampler=dataset.PKSampler(2)), 1) == [0, 0, 1, 1]
    assert column(dataset.ImageFolderDataset(folder, decrypt=lambda path: b"\1")) == [[1]] * 3


def test_a_map_names_the_file_that_it_fails_on(folder):
    data = dataset.ImageFolderDataset(folder, shuffle=False, num_parallel_workers=1)
    with pytest.raises(RuntimeError, match=r"a/2\.png.*ValueError"):
        column(data.map(lambda image: image.reshape(1000)))


def test_cifar():
    pixels = np.arange(3072).astype(np.uint8)
    write("ten/cifar-10-batches-bin/data_batch_1.bin", b"\7" + pixels.tobytes())
    write("ten/cifar-10-batches-bin/TEST_BATCH.BIN", b"\2" + pixels.tobytes())
    write("hundred/train.bin", b"\1\2" + pixels.tobytes())
    ten = dataset.Cifar10Dataset("ten", "train")
    assert (column(ten), column(ten, 1)) == ([pixels.reshape(3, 32, 32).transpose(1, 2, 0).tolist()], [7])
    assert len(dataset.Cifar10Dataset("ten")) == 2
    assert [column(dataset.Cifar100Dataset("hundred"), at) for at in (1, 2)] == [[1], [2]]
    with pytest.raises(RuntimeError, match=r"test\.bin.*whole number"):
        dataset.Cifar100Dataset(write("hundred/test.bin", b"short").partition("/")[0])
