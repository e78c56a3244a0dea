"""Datasets in the format of MNIST."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks
from zoospore._formats import idx
from zoospore._formats.records import Damaged
from zoospore.dataset._pipeline import Rows, refuse
from zoospore.dataset._sources import sampled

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
    try:
        return idx.read(path, rank)
    except Damaged as cause:
        raise RuntimeError(f"The data file {str(path)!r} cannot be read: {cause}.") from None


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


class MnistDataset(Rows):
    """Columns "image" (height, width, 1; uint8) and "label" (uint32). `usage` is "train", "test" or "all"."""

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        name, folder = type(self).__name__, Path(dataset_dir)
        refuse(name, cache=cache)
        if not folder.is_dir():
            raise ValueError(f"For '{name}', {str(folder)!r} is not a folder.")
        images, labels = _load(folder, _PREFIXES[checks.one_of(name, "usage", usage or "all", _PREFIXES)])
        settings = len(labels), num_samples, shuffle, sampler, num_shards, shard_id
        super().__init__(
            ["image", "label"], *sampled(name, lambda at: (images[at], labels[at, ...]), *settings)
        )


class FashionMnistDataset(MnistDataset):
    """Fashion-MNIST, which has the same files and columns as MNIST."""
