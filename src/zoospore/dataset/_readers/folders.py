"""Images with one label each, which their folder or a list gives."""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore.dataset._engine import placing
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._engine.rows import Row
from zoospore.dataset._engine.step import Place
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import MappableDataset, Reading
from zoospore.dataset._readers.files import Decrypt, PathLike

#: The values of a row, in which a `Path` stands for an image and a function for what it returns.
Entry = tuple[Any, ...]


class ImageTable(MappableDataset):
    """Rows whose images are read when they are needed."""

    def __init__(
        self,
        columns: Sequence[str],
        entries: Sequence[Entry],
        decode: bool | None,
        reading: Reading,
        decrypt: Decrypt = None,
    ) -> None:
        def loaded(value: Any) -> Any:
            if isinstance(value, Path):
                return files.image(value, decode, decrypt)
            return np.asarray(value() if callable(value) else value)

        def fetch(at: int) -> Row:
            return tuple(map(loaded, entries[at]))

        labels = [entry[-1] for entry in entries] if columns[-1] == "label" else None
        super().__init__(columns, len(entries), fetch, reading, labels, _where(decrypt, reading))
        self._indexed().paths = [entry[0] for entry in entries]


def _where(decrypt: Decrypt, reading: Reading) -> tuple[Place, int] | None:
    return None if decrypt is None else placing.for_users("decrypt", reading.num_parallel_workers, False)


class LabelledImages(MappableDataset):
    """Columns "image" and "label", from pairs of a path and a label. Lighter than an `ImageTable`."""

    def __init__(
        self,
        pairs: Sequence[tuple[PathLike, int]],
        decode: bool | None,
        reading: Reading,
        decrypt: Decrypt = None,
        label_type: type = np.uint32,
    ) -> None:
        paths = [path for path, _ in pairs]
        labels: NDArray[Any] = np.array([label for _, label in pairs], label_type)

        def fetch(at: int) -> Row:
            return files.image(paths[at], decode, decrypt), labels[at, ...]

        super().__init__(["image", "label"], len(paths), fetch, reading, labels, _where(decrypt, reading))
        self._indexed().paths = paths


def by_folder(
    folders: Sequence[Path], first: int = 0, suffixes: Sequence[str] | None = files.IMAGE_SUFFIXES
) -> list[tuple[PathLike, int]]:
    """The images of each folder, labelled by its place."""
    classes = set(folders)
    return [
        (path, label)
        for label, folder in enumerate(folders, first)
        for path in files.files_of_class(folder, suffixes, classes)
    ]


class ImageFolderDataset(LabelledImages):
    """Labelled images from a folder for each class. They are shuffled by default.

    The column "image" has the file's bytes, or if it is decoded RGB of shape (H, W, 3); both are uint8.
    "label" is an int32 scalar. Hidden files are passed over.

    Args:
        dataset_dir: the folder that holds those of the classes.
        extensions: the suffixes of the files to read, such as `[".jpg"]`; by default all.
        class_indexing: the label for each folder to read. By default they are numbered in the order of their
            names.
        decode: whether to decode the images.
        decrypt: a function from a file's path to its plain bytes.
        num_parallel_workers: the threads that read; by default the setting of `dataset.config`.
        num_samples: the most rows to give in a pass; all for None.
        shuffle: whether each pass has a new random order. None, the default, shuffles.
        sampler: a Sampler or a list of indices, in place of `shuffle` and the shards.
        num_shards, shard_id: into how many equal parts the rows are divided, one for each rank, and which of
            them this is. Rows are repeated to even them out.
        cache: a `DatasetCache` that keeps the rows.

    Examples:
        >>> import os
        >>> from PIL import Image
        >>> for name in ("cat", "dog"):
        ...     os.makedirs(f"pets/{name}")
        ...     Image.new("RGB", (6, 4)).save(f"pets/{name}/0.png")
        >>> data = ms.dataset.ImageFolderDataset("pets", decode=True)
        >>> data.get_class_indexing(), data.output_shapes()
        ({'cat': 0, 'dog': 1}, [[4, 6, 3], []])
    """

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
        cache: DatasetCache | None = None,
        decrypt: Decrypt = None,
    ) -> None:
        folders = {folder.name: folder for folder in files.folders_in(files.folder(self, dataset_dir))}
        classes = dict(class_indexing or zip(folders, itertools.count()))
        # A class may have no images here; but beside a folder that is left out, it is likely misspelt.
        if (absent := classes.keys() - folders.keys()) and folders.keys() - classes.keys():
            raise RuntimeError(
                f"For 'ImageFolderDataset', {str(dataset_dir)!r} has no folder {min(absent)!r}."
            )
        pairs = [
            (path, classes[name])
            for name in sorted(classes.keys() & folders.keys())
            for path in files.files_of_class(folders[name], extensions)
        ]
        if not pairs:
            raise RuntimeError(
                f"For 'ImageFolderDataset', {str(dataset_dir)!r} has no folder with images in it."
            )
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(pairs, decode, reading, decrypt, np.int32)
        self.dataset_dir, self._classes = dataset_dir, classes


class ManifestDataset(ImageTable):
    """Columns "image" and "label", from JSON lines that have a "source", a "usage" and an "annotation"."""

    def __init__(
        self,
        dataset_file: PathLike,
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        usage = files.choice(self, "usage", usage.lower(), ("train", "eval", "inference"))
        listed, seen = [], set()
        for number, line in enumerate(files.lines(files.file(self, dataset_file), keep_empty=True), 1):
            with files.named(dataset_file, number):
                if line.strip() and (entry := json.loads(line))["usage"].lower() == usage:
                    listed.append((Path(entry["source"]), [each["name"] for each in entry["annotation"]]))
                    seen.update(listed[-1][1])
        classes = dict(class_indexing or zip(sorted(seen), itertools.count()))
        labelled = [(path, [classes[name] for name in names if name in classes]) for path, names in listed]
        entries = [(path, np.array(labels, np.int32).squeeze()) for path, labels in labelled if labels]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["image", "label"], entries, decode, reading)
        self._classes = classes


class Caltech256Dataset(LabelledImages):
    """Columns "image" and "label", from a folder for each class."""

    def __init__(
        self,
        dataset_dir: PathLike,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        folders = files.folders_in(files.folder(self, dataset_dir))
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(by_folder(folders), decode, reading, label_type=np.int32)
        self._classes = {folder.name: label for label, folder in enumerate(folders)}


class OmniglotDataset(LabelledImages):
    """Columns "image" and "label", from a folder for each character, in one for its alphabet or not."""

    def __init__(
        self,
        dataset_dir: PathLike,
        background: bool | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root = files.folder(
            self, dataset_dir, "images_evaluation" if background is False else "images_background"
        )
        folders = []
        for outer in files.folders_in(root):
            is_character = files.files_in(outer, files.IMAGE_SUFFIXES)
            folders += [outer] if is_character else files.folders_in(outer) or [outer]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(by_folder(folders, suffixes=None), decode, reading, label_type=np.int32)


class RenderedSST2Dataset(LabelledImages):
    """Columns "image" and "label": 0 for the images in a folder negative, 1 for those in positive."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root, parts = files.folder(self, dataset_dir), files.parts(self, usage, "test", "train", "val")
        folders = files.present(self, [root / part.replace("val", "valid") for part in parts])
        pairs = [pair for part in folders for pair in by_folder([part / "negative", part / "positive"])]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(pairs, decode, reading)
        self._classes = {"negative": 0, "positive": 1}


class LSUNDataset(LabelledImages):
    """Columns "image" and "label", from folders such as bedroom_train and bedroom_val. Test images have 0."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        classes: str | Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root = files.folder(self, dataset_dir)
        found = {
            each.name.rpartition("_")[0]
            for each in files.folders_in(root)
            if each.name.lower().endswith(("_train", "_val"))
        }
        names, pairs = [classes] if isinstance(classes, str) else classes or sorted(found), []
        for part in [usage] if usage == "test" else files.parts(self, usage, "train", "valid"):
            folders = (
                [root / part]
                if part == "test"
                else [root / f"{name}_{part.replace('valid', 'val')}" for name in names]
            )
            for label, folder in enumerate(map(files.in_any_case, folders)):
                pairs += by_folder([folder], label, suffixes=None) if folder.is_dir() else []
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(pairs, decode, reading)


class SUN397Dataset(LabelledImages):
    """Columns "image" and "label", from the folders that ClassName.txt lists."""

    def __init__(
        self,
        dataset_dir: PathLike,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        names = files.names(files.file(self, dataset_dir, "ClassName.txt"))
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(by_folder([Path(dataset_dir, name.lstrip("/")) for name in names]), decode, reading)


class Places365Dataset(LabelledImages):
    """Columns "image" and "label". `usage` is "train-standard", "train-challenge" or "val"."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        small: bool = True,
        decode: bool = False,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        usage = files.choice(
            self, "usage", usage or "train-standard", ("train-standard", "train-challenge", "val")
        )
        root, size = files.folder(self, dataset_dir), "256" if small else "large"
        images = root / (f"val_{size}" if usage == "val" else f"data_{size}_{usage.removeprefix('train-')}")
        listing = files.present(
            self, [root / f"places365_{name}.txt" for name in (usage.replace("-", "_"), usage)]
        )[0]
        with files.named(listing):
            listed = (line.rsplit(maxsplit=1) for line in files.names(listing))
            pairs = [(f"{images}/{name.lstrip('/')}", int(label)) for name, label in listed]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(pairs, decode, reading)


class Food101Dataset(ImageTable):
    """Columns "image" and "label", which is the name of the dish."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root = files.folder(self, dataset_dir)
        listings = files.present(
            self, [root / "meta" / f"{part}.txt" for part in files.parts(self, usage, "test", "train")]
        )
        names = [name for listing in listings for name in files.names(listing)]
        entries = [(root / "images" / f"{name}.jpg", name.partition("/")[0]) for name in names]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["image", "label"], entries, decode, reading)
