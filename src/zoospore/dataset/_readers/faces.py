"""Portraits."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import Reading
from zoospore.dataset._readers.files import Decrypt, PathLike
from zoospore.dataset._readers.folders import Entry, ImageTable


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
        cache: Any = None,
        decrypt: Decrypt = None,
    ) -> None:
        root, parts = files.folder(self, dataset_dir), ("train", "valid", "test")
        # The first two lines are the count of images and the names of the attributes.
        listed = files.words(files.file(self, root, "list_attr_celeba.txt"))[2:]
        if files.choice(self, "usage", usage, (*parts, "all")) != "all":
            partition = files.words(files.file(self, root, "list_eval_partition.txt"))
            members = {words[0] for words in partition if words[-1] == str(parts.index(usage))}
            listed = [words for words in listed if words[0] in members]
        suffixes = tuple(suffix.lower() for suffix in extensions or [""])
        entries = [
            (root / name, np.array([flag == "1" for flag in flags], np.uint32))
            for name, *flags in listed
            if name.lower().endswith(suffixes)
        ]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(["image", "attr"], entries, decode, reading, decrypt)


def _portrait(folder: Path, person: str, number: int | str) -> Path:
    return folder / person / f"{person}_{int(number):04}.jpg"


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
        cache: Any = None,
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
                for words in (words for words in files.words(listing) if not words[0].isdigit()):
                    if task == "pairs":
                        entries.append(_pair(folder, words))
                    else:
                        label = np.uint32(people[words[0]])
                        entries += [
                            (_portrait(folder, words[0], at + 1), label)
                            for at in range(min(int(words[1]), 9999))
                        ]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(
            ["image", "label"] if task == "people" else ["image1", "image2", "label"],
            entries,
            decode,
            reading,
        )
