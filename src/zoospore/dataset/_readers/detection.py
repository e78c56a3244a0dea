"""Images with boxes, masks and key points."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.records import Damaged
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import Reading
from zoospore.dataset._readers.files import Decrypt, PathLike
from zoospore.dataset._readers.folders import Entry, ImageTable

_NAME_COLUMN = "_meta-filename"
_COCO_COLUMNS = {
    "Detection": ["bbox", "category_id", "iscrowd"],
    "Stuff": ["segmentation", "iscrowd"],
    "Keypoint": ["keypoints", "num_keypoints"],
    "Panoptic": ["bbox", "category_id", "iscrowd", "area"],
    "Captioning": ["captions"],
}


def _table(rows: Sequence[Any], dtype: type, width: int = 1) -> NDArray[Any]:
    return np.array(rows, dtype).reshape(-1, width)


def _coco_column(name: str, objects: list[dict[str, Any]]) -> NDArray[Any]:
    if name == "captions":
        return _table([each["caption"] for each in objects], str)
    if name == "segmentation":
        runs = [
            run for each in objects for run in ([each[name]["counts"]] if each["iscrowd"] else each[name])
        ]
        longest = max(map(len, runs), default=0)
        return np.array([[*run, *[-1] * (longest - len(run))] for run in runs], np.float32)
    values = [each.get(name, 0) if name == "iscrowd" else each[name] for each in objects]
    return np.array(values, np.float32) if name in ("bbox", "keypoints") else _table(values, np.uint32)


def _with_names(columns: list[str], entries: list[Entry], wanted: bool) -> tuple[list[str], list[Entry]]:
    if not wanted:
        return columns, entries
    return [*columns, _NAME_COLUMN], [(*entry, entry[0].stem) for entry in entries]


class CocoDataset(ImageTable):
    """The images that have annotations, with the columns of a `task`: "Detection", "Stuff", "Keypoint",
    "Panoptic" or "Captioning". Boxes are (x, y, width, height).
    """

    def __init__(
        self,
        dataset_dir: PathLike,
        annotation_file: PathLike,
        task: str = "Detection",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        extra_metadata: bool = False,
        decrypt: Decrypt = None,
    ) -> None:
        root, columns = (
            files.folder(self, dataset_dir),
            _COCO_COLUMNS[files.choice(self, "task", task, _COCO_COLUMNS)],
        )
        content = files.json_in(files.file(self, annotation_file))
        objects: dict[Any, list[dict[str, Any]]] = defaultdict(list)
        with files.named(annotation_file):
            for each in content["annotations"]:
                objects[each["image_id"]] += each["segments_info"] if task == "Panoptic" else [each]
            entries: list[Entry] = [
                (root / image["file_name"], *[_coco_column(name, objects[image["id"]]) for name in columns])
                for image in content["images"]
                if objects[image["id"]]
            ]
            facts = {"Detection": ["id"], "Panoptic": ["id", "isthing"]}.get(task)
            classes = (
                {each["name"]: [each[fact] for fact in facts] for each in content["categories"]}
                if facts
                else {}
            )
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(*_with_names(["image", *columns], entries, extra_metadata), decode, reading, decrypt)
        self._classes = classes


def _voc_objects(path: Path) -> list[tuple[str, list[float], int, int]]:
    with files.named(path):
        if b"<!ENTITY" in (content := path.read_bytes()):
            raise Damaged("it declares XML entities")
        objects = []
        for each in ElementTree.fromstring(content).iterfind("object"):
            corners = [
                float(each.findtext(f"bndbox/{name}", "")) for name in ("xmin", "ymin", "xmax", "ymax")
            ]
            left, top, right, bottom = corners
            flags = int(each.findtext("difficult") or 0), int(each.findtext("truncated") or 0)
            objects.append(
                (
                    each.findtext("name", "").strip(),
                    [left, top, right - left, bottom - top],
                    *flags,
                )
            )
        return objects


class VOCDataset(ImageTable):
    """For "Segmentation" the columns "image" and "target"; for "Detection" "image", "bbox" (x, y, width,
    height), "label", "difficult" and "truncate".
    """

    def __init__(
        self,
        dataset_dir: PathLike,
        task: str = "Segmentation",
        usage: str = "train",
        class_indexing: Mapping[str, int] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        extra_metadata: bool = False,
        decrypt: Decrypt = None,
    ) -> None:
        root, detects = (
            files.folder(self, dataset_dir),
            files.choice(self, "task", task, ("Segmentation", "Detection")) == "Detection",
        )
        listing = files.file(self, root, "ImageSets", "Main" if detects else "Segmentation", f"{usage}.txt")
        images = {words[0]: root / "JPEGImages" / f"{words[0]}.jpg" for words in files.words(listing)}
        columns, classes = ["image", "target"], {}
        entries: list[Entry] = []
        if detects:
            found = {name: _voc_objects(root / "Annotations" / f"{name}.xml") for name in images}
            names = sorted({each[0] for objects in found.values() for each in objects})
            classes = dict(class_indexing or zip(names, itertools.count()))
            columns = ["image", "bbox", "label", "difficult", "truncate"]
            for name, objects in found.items():
                if kept := [(box, classes[kind], *flags) for kind, box, *flags in objects if kind in classes]:
                    boxes, *numbers = zip(*kept, strict=True)
                    entries.append(
                        (images[name], _table(boxes, np.float32, 4), *[_table(n, np.uint32) for n in numbers])
                    )
        elif class_indexing is not None:
            raise ValueError("For 'VOCDataset', 'class_indexing' needs task='Detection'.")
        else:
            entries = [(path, root / "SegmentationClass" / f"{name}.png") for name, path in images.items()]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(*_with_names(columns, entries, extra_metadata), decode, reading, decrypt)
        self._classes = classes


_KITTI_WIDTHS = {
    "label": 1,
    "truncated": 1,
    "occluded": 1,
    "alpha": 1,
    "bbox": 4,
    "dimensions": 3,
    "location": 3,
    "rotation_y": 1,
}


def _split(numbers: NDArray[Any], widths: Iterable[int]) -> list[NDArray[Any]]:
    return np.split(numbers, np.cumsum(list(widths))[:-1], axis=1)


def _kitti_objects(path: Path, classes: list[str]) -> list[NDArray[Any]]:
    with files.named(path):
        rows = [[classes.index(words[0]), *map(float, words[1:15])] for words in files.words(path)]
        columns = _split(_table(rows, np.float32, 15), _KITTI_WIDTHS.values())
    for at in (0, 2):
        columns[at] = columns[at].astype(np.int64).astype(np.uint32)
    return columns


class KITTIDataset(ImageTable):
    """The column "image" and, for `usage="train"`, the class, place and size of each object."""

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
        cache: Any = None,
    ) -> None:
        trains = files.choice(self, "usage", usage or "train", ("train", "test")) == "train"
        images = files.folder(
            self, dataset_dir, "data_object_image_2", "training" if trains else "testing", "image_2"
        )
        labels = Path(dataset_dir, "data_object_label_2", "training", "label_2")
        listings = files.files_in(labels, [".txt"]) if trains else []
        classes = sorted({words[0] for listing in listings for words in files.words(listing)})
        entries = [
            (path, *(_kitti_objects(labels / f"{path.stem}.txt", classes) if trains else ()))
            for path in map(Path, files.files_in(images, files.IMAGE_SUFFIXES))
        ]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(["image", *(_KITTI_WIDTHS if trains else ())], entries, decode, reading)


_FACE_WIDTHS = {
    "bbox": 4,
    "blur": 1,
    "expression": 1,
    "illumination": 1,
    "occlusion": 1,
    "pose": 1,
    "invalid": 1,
}


def _faces(root: Path, part: str) -> Iterable[Entry]:
    listing = root / "wider_face_split" / f"wider_face_{part}_bbx_gt.txt"
    lines = iter(files.words(listing))
    with files.named(listing):
        for name in lines:
            # An image with no face still has one line, of zeros.
            rows = itertools.islice(lines, max(int(next(lines, [""])[0]), 1))
            numbers = _table([list(map(int, row)) for row in rows], np.int32, 10)
            box, *flags = _split(numbers, _FACE_WIDTHS.values())
            yield root / f"WIDER_{part}" / "images" / " ".join(name), box, *[flag[:, 0] for flag in flags]


class WIDERFaceDataset(ImageTable):
    """The column "image" and, but for `usage="test"`, the box and the attributes of each face."""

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
        cache: Any = None,
    ) -> None:
        root = files.folder(self, dataset_dir)
        if usage == "test":
            columns = ["image"]
            entries: list[Entry] = [
                (Path(path),) for path in files.files_below(root / "WIDER_test", files.IMAGE_SUFFIXES)
            ]
        else:
            columns = ["image", *_FACE_WIDTHS]
            parts = files.parts(self, usage, "train", "valid")
            entries = [entry for part in parts for entry in _faces(root, part.replace("valid", "val"))]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler)
        super().__init__(columns, entries, decode, reading)
