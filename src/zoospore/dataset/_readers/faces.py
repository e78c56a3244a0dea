"""Portraits."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.records import Damaged
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import Reading
from zoospore.dataset._readers.files import Decrypt, PathLike
from zoospore.dataset._readers.folders import Entry, ImageTable

_PARTS = ("train", "valid", "test")
#: A portrait's number has four digits.
_MOST_PORTRAITS = 9999


def _attributes(listing: Path) -> list[tuple[str, NDArray[np.uint32]]]:
    with files.named(listing):
        rows = files.words(listing)
        if len(rows) < 2 or len(rows[0]) != 1 or not rows[0][0].isdigit() or rows[1][-1] in ("1", "-1"):
            raise Damaged("it has to start with the count of images and a line that names the attributes")
        return [(name, (np.array(flags, float) == 1).astype(np.uint32)) for name, *flags in rows[2:]]


def _members(listing: Path, names: Iterable[str], part: str) -> set[str]:
    with files.named(listing):
        parts = {words[0]: words[-1] for words in files.words(listing)}
        return {name for name in names if float(parts[name]) == _PARTS.index(part)}


class CelebADataset(ImageTable):
    """Columns "image" and "attr" (uint32): 1 for each attribute that list_attr_celeba.txt affirms."""

    def __init__(
        self,
        dataset_dir: PathLike,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        usage: str = "all",
        sampler: Iterable[int] | None = None,
        decode: bool = False,
        extensions: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        decrypt: Decrypt = None,
    ) -> None:
        root = files.folder(self, dataset_dir)
        listed = _attributes(files.file(self, root, "list_attr_celeba.txt"))
        if files.choice(self, "usage", usage, (*_PARTS, "all")) != "all":
            members = _members(files.file(self, root, "list_eval_partition.txt"), dict(listed), usage)
            listed = [(name, flags) for name, flags in listed if name in members]
        suffixes = tuple(suffix.lower() for suffix in extensions or [""])
        entries = [(root / name, flags) for name, flags in listed if name.lower().endswith(suffixes)]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["image", "attr"], entries, decode, reading, decrypt)


def _portrait(folder: Path, person: str, number: int | str) -> Path:
    return folder / person / f"{person}_{int(number):04}.jpg"


def _without_counts(rows: list[list[str]]) -> list[list[str]]:
    """Without the lines that say how many folds and entries follow."""
    return [words for words in rows if len(words) > 2 or not "".join(words).isdigit()]


def _pair(folder: Path, words: list[str]) -> Entry:
    same = len(words) == 3
    first, one, second, other = [*words[:2], words[0], words[2]] if same else words
    return _portrait(folder, first, one), _portrait(folder, second, other), np.uint32(same)


class LFWDataset(ImageTable):
    """For "people" the columns "image" and "label"; for "pairs" "image1", "image2" and whether they match."""

    def __init__(
        self,
        dataset_dir: PathLike,
        task: str | None = None,
        usage: str | None = None,
        image_set: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root, task = (
            files.folder(self, dataset_dir),
            files.choice(self, "task", task or "people", ("people", "pairs")),
        )
        sets = {"original": "lfw", "funneled": "lfw_funneled", "deepfunneled": "lfw-deepfunneled"}
        folder = root / sets[files.choice(self, "image_set", image_set or "funneled", sets)]
        endings = (
            [""]
            if usage == "10fold"
            else [f"Dev{part.title()}" for part in files.parts(self, usage, "train", "test")]
        )
        if task == "people":
            people = {words[0]: at for at, words in enumerate(files.words(root / "lfw-names.txt"))}
        entries: list[Entry] = []
        for listing in (root / f"{task}{ending}.txt" for ending in endings):
            with files.named(listing):
                for words in _without_counts(files.words(listing)):
                    if task == "pairs":
                        entries.append(_pair(folder, words))
                    else:
                        person, count = words[0], int(words[1])
                        if count > _MOST_PORTRAITS:
                            raise Damaged(f"{person!r} has {count} portraits, over {_MOST_PORTRAITS}")
                        label = np.uint32(people[person])
                        entries += [(_portrait(folder, person, at + 1), label) for at in range(count)]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(
            ["image", "label"] if task == "people" else ["image1", "image2", "label"],
            entries,
            decode,
            reading,
        )
