"""Datasets in the format of MNIST."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zoospore._formats import idx
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._readers import files
from zoospore.dataset._readers.arrays import ArrayDataset
from zoospore.dataset._readers.base import Reading
from zoospore.dataset._readers.files import PathLike

_PREFIXES = {"train": ["train"], "test": ["t10k"], "all": ["t10k", "train"]}


def _find(folder: Path, name: str) -> Path | None:
    pattern = re.compile(name.replace("-", "[-_.]") + ".*", re.IGNORECASE)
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


def _load(
    folder: Path, prefixes: list[str], label_format: str = "idx1-ubyte"
) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    images, labels = [], []
    for prefix in prefixes:
        names = f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-{label_format}"
        image_file, label_file = (_find(folder, name) for name in names)
        if image_file is None and label_file is None:
            continue
        if image_file is None or label_file is None:
            raise RuntimeError(
                f"The folder {str(folder)!r} lacks {names[image_file is not None]}, gzipped or not."
            )
        with files.named(image_file):
            images.append(idx.read(image_file, 3))
        with files.named(label_file):
            labels.append(
                idx.read(label_file, 1) if label_format == "idx1-ubyte" else idx.read(label_file, 2, ">i4")
            )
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
    """The handwritten digits of MNIST, from its IDX files. They are shuffled by default.

    The column "image" is uint8 of shape (28, 28, 1), and "label" a uint32 scalar. Nothing is downloaded.

    Args:
        dataset_dir: the folder with `train-images-idx3-ubyte` and the others, gzipped or not.
        usage: "train", "test", or "all", which None means too.
        num_parallel_workers: the threads that read; by default the setting of `dataset.config`.
        num_samples: the most rows to give in a pass; all for None.
        shuffle: whether each pass has a new random order. None, the default, shuffles.
        sampler: a Sampler or a list of indices, in place of `shuffle` and the shards.
        num_shards, shard_id: into how many equal parts the rows are divided, one for each rank, and which of
            them this is. Rows are repeated to even them out.
        cache: a `DatasetCache` that keeps the rows.

    Examples:
        >>> np.array([2051, 1, 28, 28] + [0] * 196, ">i4").tofile("t10k-images-idx3-ubyte")
        >>> np.r_[np.array([2049, 1], ">i4").view(np.uint8), np.uint8(7)].tofile("t10k-labels-idx1-ubyte")
        >>> [(image.shape, label.item()) for image, label in ms.dataset.MnistDataset(".", "test")]
        [((28, 28, 1), 7)]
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
        prefixes = _PREFIXES[files.choice(self, "usage", usage or "all", _PREFIXES)]
        images, labels = _load(files.folder(self, dataset_dir), prefixes)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__({"image": images, "label": labels}, reading)


class FashionMnistDataset(MnistDataset):
    """Fashion-MNIST, which has the same files and columns as MNIST."""


class KMnistDataset(MnistDataset):
    """Kuzushiji-MNIST, which has the same files and columns as MNIST."""


class EMnistDataset(ArrayDataset):
    """The split `name` of EMNIST, with the columns of MNIST."""

    def __init__(
        self,
        dataset_dir: PathLike,
        name: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        files.choice(self, "name", name, ("byclass", "bymerge", "balanced", "letters", "digits", "mnist"))
        prefixes = [f"emnist-{name}-{part}" for part in files.parts(self, usage, "test", "train")]
        images, labels = _load(files.folder(self, dataset_dir), prefixes)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__({"image": images, "label": labels}, reading)


class QMnistDataset(ArrayDataset):
    """The columns of MNIST. Without `compat` a label is eight numbers, of which the first is the class."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        compat: bool = True,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        prefixes = {"train": "qmnist-train", "test": "qmnist-test", "nist": "xnist"}
        rows = {"test10k": slice(10000), "test50k": slice(10000, None)}
        parts = files.parts(self, "test" if usage in rows else usage, *prefixes)
        images, labels = _load(
            files.folder(self, dataset_dir), [prefixes[part] for part in parts], "idx2-int"
        )
        kept = rows.get(usage or "", slice(None))
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(
            {"image": images[kept], "label": labels[kept, 0] if compat else labels[kept]}, reading
        )
