"""Images paired with masks, outlines, captions or other images."""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._engine.rows import Row
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import MappableDataset, Reading
from zoospore.dataset._readers.files import PathLike
from zoospore.dataset._readers.folders import Entry, ImageTable

#: The classes whose outlines are in a folder of another name.
_OUTLINE_FOLDERS = {
    "Faces": "Faces_2",
    "Faces_easy": "Faces_3",
    "Motorbikes": "Motorbikes_16",
    "airplanes": "Airplanes_Side_2",
}
_CITY_ENDINGS = {
    "instance": "instanceIds.png",
    "semantic": "labelIds.png",
    "color": "color.png",
    "polygon": "polygons.json",
}


def _outline(path: Path) -> Any:
    return files.matlab(path, "obj_contour")[0]


class Caltech101Dataset(ImageTable):
    """The column "image", with its "category" or the outline "annotation" or, for "all", both."""

    def __init__(
        self,
        dataset_dir: PathLike,
        target_type: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        targets = files.parts(self, target_type or "category", "category", "annotation")
        folders = files.folders_in(files.folder(self, dataset_dir, "101_ObjectCategories"))
        folders = [folder for folder in folders if folder.name != "BACKGROUND_Google"]
        entries = []
        for label, folder in enumerate(folders):
            outlines = Path(dataset_dir, "Annotations", _OUTLINE_FOLDERS.get(folder.name, folder.name))
            for path in map(Path, files.files_of_class(folder, files.IMAGE_SUFFIXES)):
                outline = outlines / f"{path.stem.replace('image', 'annotation')}.mat"
                values = {"category": label, "annotation": partial(_outline, outline)}
                entries.append((path, *[values[target] for target in targets]))
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(["image", *targets], entries, decode, reading)
        self._classes = {folder.name: label for label, folder in enumerate(folders)}


class Flowers102Dataset(ImageTable):
    """Columns "image", "segmentation" if that is the `task`, and "label"."""

    def __init__(
        self,
        dataset_dir: PathLike,
        task: str = "Classification",
        usage: str = "all",
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        root, segments = (
            files.folder(self, dataset_dir),
            files.choice(self, "task", task, ("Classification", "Segmentation")) == "Segmentation",
        )
        keys = {"train": "trnid", "test": "tstid", "valid": "valid"}
        sets = files.matlab(root / "setid.mat", *[keys[part] for part in files.parts(self, usage, *keys)])
        labels = files.matlab(root / "imagelabels.mat", "labels")[0].ravel().astype(np.uint32) - 1
        kinds = ["jpg/image", "segmim/segmim"] if segments else ["jpg/image"]
        with files.named(root / "imagelabels.mat"):
            entries = [
                (*[root / f"{kind}_{number:05}.jpg" for kind in kinds], labels[number - 1])
                for numbers in sets
                for number in numbers.ravel().tolist()
            ]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(["image", *["segmentation"] * segments, "label"], entries, decode, reading)

    def get_class_indexing(self) -> dict[str, Any]:
        raise NotImplementedError("For 'Flowers102Dataset', the files do not name the classes.")


def _polygons(path: Path) -> str:
    return json.dumps(files.json_in(path), separators=(",", ":"), sort_keys=True)


class CityscapesDataset(ImageTable):
    """Columns "image" and "task": a second image, or for `task="polygon"` a string of JSON."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str = "train",
        quality_mode: str = "fine",
        task: str = "instance",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root, fine = (
            files.folder(self, dataset_dir),
            files.choice(self, "quality_mode", quality_mode, ("fine", "coarse")) == "fine",
        )
        labels, ending = (
            "gtFine" if fine else "gtCoarse",
            _CITY_ENDINGS[files.choice(self, "task", task, _CITY_ENDINGS)],
        )
        parts = files.parts(self, usage, "train", "test" if fine else "train_extra", "val")
        entries: list[Entry] = []
        for part in files.present(self, [root / "leftImg8bit" / part for part in parts]):
            for path in map(Path, files.files_below(part, [".png"])):
                name = f"{path.stem.removesuffix('_leftImg8bit')}_{labels}_{ending}"
                target = root / labels / part.name / path.parent.name / name
                entries.append((path, partial(_polygons, target) if task == "polygon" else target))
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["image", "task"], entries, decode, reading)


class DIV2KDataset(ImageTable):
    """Columns "hr_image" and "lr_image", which was made `scale` times smaller by `downgrade`."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str = "train",
        downgrade: str = "bicubic",
        scale: int = 2,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        scales = {
            "bicubic": (2, 3, 4, 8),
            "unknown": (2, 3, 4),
            "mild": (4,),
            "difficult": (4,),
            "wild": (4,),
        }
        files.choice(self, "scale", scale, scales[files.choice(self, "downgrade", downgrade, scales)])
        if len(scales[downgrade]) == 1:
            small, ending = downgrade, f"x4{downgrade[0]}"
        else:
            small, ending = "x8" if scale == 8 else f"{downgrade}/X{scale}", f"x{scale}"
        root = files.folder(self, dataset_dir)
        entries = [
            (path, root / f"DIV2K_{part}_LR_{small}" / f"{path.stem}{ending}{path.suffix}")
            for part in files.parts(self, usage, "train", "valid")
            for path in map(Path, files.files_in(root / f"DIV2K_{part}_HR", files.IMAGE_SUFFIXES))
        ]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["hr_image", "lr_image"], entries, decode, reading)


def _ground_truth(path: Path, task: str) -> NDArray[Any]:
    with files.named(path):
        truth = files.matlab(path, "GTcls")[0][0, 0][task]
        return np.array(
            [mask.toarray() for mask in truth.ravel()] if task == "Boundaries" else truth, np.uint8
        )


class SBDataset(ImageTable):
    """Columns "image" and "task": a mask of "Boundaries" for each class, or the "Segmentation"."""

    def __init__(
        self,
        dataset_dir: PathLike,
        task: str = "Boundaries",
        usage: str = "all",
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        decode: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        root, task = (
            files.folder(self, dataset_dir),
            files.choice(self, "task", task, ("Boundaries", "Segmentation")),
        )
        parts = [usage] if usage == "train_noval" else files.parts(self, usage, "train", "val")
        names = [name for part in parts for name in files.names(root / f"{part}.txt")]
        entries = [
            (root / "img" / f"{name}.jpg", partial(_ground_truth, root / "cls" / f"{name}.mat", task))
            for name in names
        ]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(["image", "task"], entries, decode, reading)


class FlickrDataset(ImageTable):
    """Columns "image" and "annotation", its captions, from lines of "name#number", a tab and a caption."""

    def __init__(
        self,
        dataset_dir: PathLike,
        annotation_file: PathLike,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root, captions = files.folder(self, dataset_dir), defaultdict(list)
        with files.named(annotation_file):
            for line in filter(str.strip, files.lines(files.file(self, annotation_file))):
                name, caption = line.split("\t", 1)
                captions[re.sub(r"#[^#.]*$", "", name)].append(caption)
        entries = [(root / name, captions[name]) for name in sorted(captions)]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["image", "annotation"], entries, decode, reading)


class SBUDataset(ImageTable):
    """Columns "image" and "caption", for those of the listed photos that have been downloaded."""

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
        root = files.folder(self, dataset_dir)
        listings = [root / f"SBU_captioned_photo_dataset_{kind}.txt" for kind in ("urls", "captions")]
        listed = files.aligned(listings[0], listings[1])
        photos = [
            (root / "sbu_images" / ("m_" + "_".join(url.strip().split("/")[3:])), caption)
            for url, caption in listed
        ]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(
            ["image", "caption"], [photo for photo in photos if photo[0].is_file()], decode, reading
        )


class PhotoTourDataset(MappableDataset):
    """Grey patches (64, 64, 1): "image", or for `usage="test"` "image1", "image2" and "matches"."""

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
        names = [scene + kind for scene in ("notredame", "yosemite", "liberty") for kind in ("", "_harris")]
        root = files.folder(self, dataset_dir, files.choice(self, "name", name, names))
        sheets = files.files_in(root, [".bmp"])
        sheet = functools.lru_cache(64)(lambda at: files.image(sheets[at], decode=True)[..., :1].copy())

        def patch(at: int) -> Any:
            with files.named(root):
                return sheet(at // 256).reshape(16, 64, 16, 64, 1)[at // 16 % 16, :, at % 16]

        def pair(at: int) -> Row:
            first, point, _, second, other = pairs[at]
            return patch(first), patch(second), np.array(point == other, np.uint32)

        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        if files.choice(self, "usage", usage or "train", ("train", "test")) == "train":
            super().__init__(["image"], len(files.words(root / "info.txt")), lambda at: (patch(at),), reading)
        else:
            with files.named(listing := root / "m50_100000_100000_0.txt"):
                pairs = [[int(words[at]) for at in range(5)] for words in files.words(listing)]
            super().__init__(["image1", "image2", "matches"], len(pairs), pair, reading)
