"""Images with one label each, which their folder or a list gives."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoospore.dataset._engine import placing
from zoospore.dataset._engine.rows import Row
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import MappableDataset, Reading
from zoospore.dataset._readers.files import Decrypt, PathLike


class LabelledImages(MappableDataset):
    """Columns "image" and "label", from pairs of a path and a label."""

    def __init__(
        self,
        pairs: Sequence[tuple[PathLike, int]],
        decode: bool | None,
        reading: Reading,
        decrypt: Decrypt = None,
        label_type: type = np.uint32,
    ) -> None:
        paths, labels = [path for path, _ in pairs], np.array([label for _, label in pairs], label_type)

        def fetch(at: int) -> Row:
            return files.image(paths[at], decode, decrypt), labels[at, ...]

        where = None if decrypt is None else placing.for_users("decrypt", reading.num_parallel_workers, False)
        super().__init__(["image", "label"], len(paths), fetch, reading, labels, where)
        self._indexed().paths = paths


def by_folder(folders: Iterable[Path], first: int = 0) -> list[tuple[PathLike, int]]:
    """The images of each folder, labelled by its place."""
    return [
        (path, label)
        for label, folder in enumerate(folders, first)
        for path in files.files_in(folder, files.IMAGE_SUFFIXES)
    ]


class ImageFolderDataset(LabelledImages):
    """Columns "image" and "label" (int32), from a folder for each class. Hidden files are passed over."""

    def __init__(
        self,
        dataset_dir: PathLike,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        extensions: Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        decrypt: Decrypt = None,
    ) -> None:
        folders = {folder.name: folder for folder in files.folders_in(files.folder(self, dataset_dir))}
        classes = dict(class_indexing or zip(folders, itertools.count()))
        if absent := classes.keys() - folders.keys():
            raise RuntimeError(
                f"For 'ImageFolderDataset', {str(dataset_dir)!r} has no folder {min(absent)!r}."
            )
        pairs = [
            (path, classes[name])
            for name in sorted(classes)
            for path in files.files_in(folders[name], extensions)
        ]
        if not pairs:
            raise RuntimeError(
                f"For 'ImageFolderDataset', {str(dataset_dir)!r} has no folder with images in it."
            )
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(pairs, decode, reading, decrypt, np.int32)
        self.dataset_dir, self._classes = dataset_dir, classes
