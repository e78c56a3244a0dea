"""Small images that come packed in a few files."""

import fnmatch
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.records import Damaged
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._engine.rows import Row, as_row
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import MappableDataset, Reading, StreamedDataset
from zoospore.dataset._readers.files import PathLike
from zoospore.dataset._samplers import Shuffle


class ArrayDataset(MappableDataset):
    """Columns that are held whole in memory. The last one is the class."""

    def __init__(self, columns: Mapping[str, NDArray[Any]], reading: Reading) -> None:
        arrays = list(columns.values())

        def fetch(at: int) -> Row:
            return tuple([array[at, ...] for array in arrays])

        reading = reading._replace(num_parallel_workers=1)
        super().__init__(list(columns), len(arrays[0]), fetch, reading, arrays[-1])


def records_in(path: PathLike, size: int) -> NDArray[np.uint8]:
    with files.named(path):
        if not (length := Path(path).stat().st_size) or length % size:
            raise Damaged(f"its {length} bytes are no whole number of records of {size}")
        return np.asarray(np.memmap(path, np.uint8, "r")).reshape(-1, size)


def _cifar(owner: object, root: PathLike, patterns: Sequence[str], labels: int) -> list[NDArray[Any]]:
    """The images, and each column of labels."""
    found = files.files_in(files.folder(owner, root), [".bin"])
    if not found:
        # The archive unpacks into a folder of its own.
        found = [path for inner in files.folders_in(root) for path in files.files_in(inner, [".bin"])]
    found = [path for path in found if any(fnmatch.fnmatch(Path(path).name.lower(), p) for p in patterns)]
    if not found:
        raise RuntimeError(
            f"The folder {str(root)!r} lacks {patterns[0][1:]} of the binary version of CIFAR."
        )
    records = np.concatenate([records_in(path, labels + 3 * 32 * 32) for path in found])
    images = records[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return [np.ascontiguousarray(images), *records[:, :labels].T.astype(np.uint32)]


class Cifar10Dataset(ArrayDataset):
    """The images of CIFAR-10, from the files of its binary version. They are shuffled by default.

    The column "image" is uint8 of shape (32, 32, 3), and "label" a uint32 scalar. Nothing is downloaded.

    Args:
        dataset_dir: the folder with `data_batch_1.bin`, `test_batch.bin` and the others.
        usage: "train", "test", or "all", which None means too.
        num_parallel_workers: the threads that read; by default the setting of `dataset.config`.
        num_samples: the most rows to give in a pass; all for None.
        shuffle: whether each pass has a new random order. None, the default, shuffles.
        sampler: a Sampler or a list of indices, in place of `shuffle` and the shards.
        num_shards, shard_id: into how many equal parts the rows are divided, one for each rank, and which of
            them this is. Rows are repeated to even them out.
        cache: a `DatasetCache` that keeps the rows.

    Examples:
        >>> np.full(1 + 3 * 32 * 32, 7, np.uint8).tofile("test_batch.bin")  # A label, and its pixels.
        >>> [(image.shape, label.item()) for image, label in ms.dataset.Cifar10Dataset(".", "test")]
        [((32, 32, 3), 7)]
    """

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        patterns = [
            f"*{part}_batch*".replace("train", "data") for part in files.parts(self, usage, "train", "test")
        ]
        images, labels = _cifar(self, dataset_dir, patterns, 1)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__({"image": images, "label": labels}, reading)


class Cifar100Dataset(ArrayDataset):
    """Columns "image" (32, 32, 3; uint8), "coarse_label" and "fine_label" (uint32), from the binary files."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        patterns = [f"*{part}*" for part in files.parts(self, usage, "train", "test")]
        images, coarse, fine = _cifar(self, dataset_dir, patterns, 2)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__({"image": images, "coarse_label": coarse, "fine_label": fine}, reading)


class STL10Dataset(MappableDataset):
    """Columns "image" (96, 96, 3; uint8) and "label" (int32), which is -1 for the unlabeled images."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root = files.folder(self, dataset_dir)
        parts = (
            ["train", "unlabeled"]
            if usage == "train+unlabeled"
            else files.parts(self, usage, "train", "test", "unlabeled")
        )
        images: list[NDArray[np.uint8]] = []
        labels: list[int] = []
        for path in files.present(self, [root / f"{part}_X.bin" for part in parts]):
            images.extend(records_in(path, 3 * 96 * 96).reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1))
            if path.name == "unlabeled_X.bin":
                labels += [-1] * (len(images) - len(labels))
            else:
                labels += (
                    records_in(root / path.name.replace("_X", "_y"), 1).ravel().astype(int) - 1
                ).tolist()
            if len(images) != len(labels):
                raise RuntimeError(f"{str(path)!r} does not have as many images as there are labels for it.")

        def fetch(at: int) -> Row:
            return images[at], np.array(labels[at], np.int32)

        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["image", "label"], len(images), fetch, reading, labels)


class SVHNDataset(ArrayDataset):
    """Columns "image" (32, 32, 3; uint8) and "label" (uint32), from train_32x32.mat and its companions."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        root, parts = files.folder(self, dataset_dir), files.parts(self, usage, "train", "test", "extra")
        found = [
            files.matlab(path, "X", "y")
            for path in files.present(self, [root / f"{part}_32x32.mat" for part in parts])
        ]
        images = np.concatenate([np.moveaxis(pixels, -1, 0) for pixels, _ in found])
        # The digit 0 is stored as 10.
        labels = np.concatenate([digits.ravel() % 10 for _, digits in found]).astype(np.uint32)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__({"image": images, "label": labels}, reading)


class SemeionDataset(ArrayDataset):
    """Columns "image" (16, 16; uint8) and "label" (uint32), from semeion.data."""

    def __init__(
        self,
        dataset_dir: PathLike,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        path = files.file(self, dataset_dir, "semeion.data")
        with files.named(path):
            numbers = np.array(files.words(path), float)
            images = numbers[:, :-10].reshape(len(numbers), 16, 16).astype(np.uint8)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__({"image": images, "label": numbers[:, -10:].argmax(1).astype(np.uint32)}, reading)


def _usps_rows(path: Path) -> Iterator[Row]:
    with files.named(path):
        for label, *pixels in files.words(path):
            levels = np.array([pixel.partition(":")[2] for pixel in pixels], float).reshape(16, 16, 1)
            yield ((levels + 1) / 2 * 255).astype(np.uint8), np.uint32(int(label) - 1)


class USPSDataset(StreamedDataset):
    """Columns "image" (16, 16, 1; uint8) and "label" (uint32), from the files usps and usps.t."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root, names = files.folder(self, dataset_dir), {"train": "usps", "test": "usps.t"}
        paths = files.present(self, [root / names[part] for part in files.parts(self, usage, *names)])
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(["image", "label"], paths, _usps_rows, as_row, reading)
