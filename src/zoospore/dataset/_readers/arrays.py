"""Small images that come packed in a few files."""

import fnmatch
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.records import Damaged
from zoospore.dataset._engine.rows import Row
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import MappableDataset, Reading
from zoospore.dataset._readers.files import PathLike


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
        content = np.fromfile(path, np.uint8)
        if not content.size or content.size % size:
            raise Damaged(f"its {content.size} bytes are no whole number of records of {size}")
        return content.reshape(-1, size)


def _cifar(owner: object, root: PathLike, patterns: Sequence[str], labels: int) -> list[NDArray[Any]]:
    """The images, and each column of labels."""
    found = files.files_in(files.folder(owner, root), [".bin"])
    if not found:
        # The archive unpacks into a folder of its own.
        found = [path for inner in files.folders_in(root) for path in files.files_in(inner, [".bin"])]
    found = [path for path in found if any(fnmatch.fnmatch(Path(path).name.lower(), p) for p in patterns)]
    if not found:
        raise RuntimeError(f"The folder {str(root)!r} lacks {patterns[0]} of the binary version of CIFAR.")
    records = np.concatenate([records_in(path, labels + 3 * 32 * 32) for path in found])
    images = records[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return [np.ascontiguousarray(images), *records[:, :labels].T.astype(np.uint32)]


class Cifar10Dataset(ArrayDataset):
    """Columns "image" (32, 32, 3; uint8) and "label" (uint32), from the binary version's files."""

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
        cache: Any = None,
    ) -> None:
        patterns = [
            f"{part}_batch*".replace("train", "data") for part in files.parts(self, usage, "train", "test")
        ]
        images, labels = _cifar(self, dataset_dir, patterns, 1)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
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
        cache: Any = None,
    ) -> None:
        patterns = [f"{part}*" for part in files.parts(self, usage, "train", "test")]
        images, coarse, fine = _cifar(self, dataset_dir, patterns, 2)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__({"image": images, "coarse_label": coarse, "fine_label": fine}, reading)
