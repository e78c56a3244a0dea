"""Datasets in the format of MNIST."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._formats import idx
from zoospore.dataset._readers import files
from zoospore.dataset._readers.arrays import ArrayDataset
from zoospore.dataset._readers.base import Reading
from zoospore.dataset._readers.files import PathLike

_PREFIXES = {"train": ["train"], "test": ["t10k"], "all": ["train", "t10k"]}


def _find(folder: Path, prefix: str, kind: str, rank: int) -> Path | None:
    pattern = re.compile(rf"{prefix}[-_.]{kind}[-_.]idx{rank}[-_.]ubyte(\.gz)?", re.IGNORECASE)
    # Some archivers unpack each file into a folder of its own name.
    entries = [entry for entry in folder.iterdir() if pattern.fullmatch(entry.name)]
    entries += [
        inner
        for entry in entries
        if entry.is_dir()
        for inner in entry.iterdir()
        if pattern.fullmatch(inner.name)
    ]
    return min(
        (entry for entry in entries if entry.is_file()), key=lambda entry: len(entry.name), default=None
    )


def _read(path: Path, rank: int) -> NDArray[np.uint8]:
    with files.named(path):
        return idx.read(path, rank)


def _load(folder: Path, prefixes: list[str]) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    images, labels = [], []
    for prefix in prefixes:
        image_file, label_file = _find(folder, prefix, "images", 3), _find(folder, prefix, "labels", 1)
        if image_file is None and label_file is None:
            continue
        if image_file is None or label_file is None:
            absent = f"{prefix}-images-idx3-ubyte" if image_file is None else f"{prefix}-labels-idx1-ubyte"
            raise RuntimeError(f"The folder {str(folder)!r} lacks {absent}, gzipped or not.")
        images.append(_read(image_file, 3))
        labels.append(_read(label_file, 1))
        if len(images[-1]) != len(labels[-1]):
            raise RuntimeError(
                f"{str(image_file)!r} has {len(images[-1])} images, "
                f"but {str(label_file)!r} has {len(labels[-1])} labels."
            )
    if not images:
        raise RuntimeError(
            f"The folder {str(folder)!r} lacks {prefixes[0]}-images-idx3-ubyte, gzipped or not."
        )
    return np.concatenate(images)[..., None], np.concatenate(labels).astype(np.uint32)


class MnistDataset(ArrayDataset):
    """Columns "image" (height, width, 1; uint8) and "label" (uint32). `usage` is "train", "test" or "all"."""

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
        prefixes = _PREFIXES[files.choice(self, "usage", usage or "all", _PREFIXES)]
        images, labels = _load(files.folder(self, dataset_dir), prefixes)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__({"image": images, "label": labels}, reading)


class FashionMnistDataset(MnistDataset):
    """Fashion-MNIST, which has the same files and columns as MNIST."""


class KMnistDataset(MnistDataset):
    """Kuzushiji-MNIST, which has the same files and columns as MNIST."""
