"""Images with boxes, masks and key points."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.records import Damaged
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._readers import files, markup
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
    return np.array(rows, dtype).reshape(len(rows), width)


def _coordinates(name: str, rows: list[list[float]]) -> NDArray[np.float32]:
    if np.isnan(array := np.array(rows, np.float32)).any():
        raise Damaged(f"a {name!r} lacks a number: {rows}")
    return array


def _runs(segmentation: list[float] | list[list[float]] | dict[str, list[float]]) -> list[list[float]]:
    """The polygons, or the one list of run lengths."""
    if not isinstance(segmentation, dict):
        return [run if isinstance(run, list) else [run] for run in segmentation]
    if not isinstance(segmentation["counts"], list):
        raise Damaged("a segmentation has compressed 'counts'; save them as a list of numbers")
    return [segmentation["counts"]]


def _coco_column(name: str, objects: list[dict[str, Any]]) -> NDArray[Any]:
    if name == "captions":
        return _table([each["caption"] for each in objects], str)
    if name == "segmentation":
        runs = [run for each in objects for run in _runs(each[name])]
        longest = max(map(len, runs), default=0)
        return _coordinates(name, [[*run, *[-1] * (longest - len(run))] for run in runs])
    values = [each.get(name, 0) if name == "iscrowd" else each[name] for each in objects]
    return _coordinates(name, values) if name in ("bbox", "keypoints") else _table(values, np.uint32)


def _coco_objects(content: dict[str, Any], task: str) -> dict[str, list[dict[str, Any]]]:
    """Those in each image, by the name of its file."""
    names: dict[object, str] = {}
    for image in content["images"]:
        if (name := names.setdefault(image["id"], image["file_name"])) != image["file_name"]:
            raise Damaged(f"the images {name!r} and {image['file_name']!r} both have the id {image['id']!r}")
    objects: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for at, each in enumerate(content["annotations"]):
        if each["image_id"] not in names:
            raise Damaged(f"annotations[{at}] has the 'image_id' {each['image_id']!r}, which no image has")
        objects[names[each["image_id"]]].extend(each["segments_info"] if task == "Panoptic" else [each])
    return objects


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
        cache: DatasetCache | None = None,
        extra_metadata: bool = False,
        decrypt: Decrypt = None,
    ) -> None:
        root, columns = (
            files.folder(self, dataset_dir),
            _COCO_COLUMNS[files.choice(self, "task", task, _COCO_COLUMNS)],
        )
        content = files.json_in(files.file(self, annotation_file))
        with files.named(annotation_file):
            objects = _coco_objects(content, task)
            entries: list[Entry] = [
                (root / name, *[_coco_column(column, objects[name]) for column in columns])
                for name in (image["file_name"] for image in content["images"])
                if objects.get(name)
            ]
            facts = {"Detection": ["id"], "Panoptic": ["id", "isthing"]}.get(task)
            classes = (
                {each["name"]: [int(each[fact]) for fact in facts] for each in content["categories"]}
                if facts
                else {}
            )
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(*_with_names(["image", *columns], entries, extra_metadata), decode, reading, decrypt)
        self._classes = classes


class _VocObject(NamedTuple):
    name: str
    #: The name as the file has it, by which MindSpore numbers the classes.
    encoded_name: bytes
    box: list[float]
    difficult: int
    truncated: int


def _voc_flag(text: str) -> int:
    """The integer that `text` starts with, as uint32; 0 for a word such as "Unspecified"."""
    return int(found[0]) % 2**32 if (found := re.match(r"[-+]?\d+", text)) else 0


def _voc_object(element: ElementTree.Element, encoding: str) -> _VocObject:
    def value(*tags: str) -> str:
        return markup.text_of(element.find("/".join(f"{{*}}{tag}" for tag in tags)))

    if not (name := value("name")):
        raise Damaged("an <object> has no <name>")
    corners = {tag: value("bndbox", tag) for tag in ("xmin", "ymin", "xmax", "ymax")}
    if absent := [tag for tag, text in corners.items() if not text]:
        raise Damaged(f"the <bndbox> of {name!r} has no <{absent[0]}>")
    left, top, right, bottom = map(float, corners.values())
    if not (left <= right and top <= bottom):
        raise Damaged(f"the <bndbox> of {name!r} ends before it starts: {corners}")
    box, flags = [left, top, right - left, bottom - top], map(value, ("difficult", "truncated"))
    return _VocObject(name, name.encode(encoding, "backslashreplace"), box, *map(_voc_flag, flags))


def _voc_objects(path: Path) -> list[_VocObject]:
    with files.named(path):
        root, encoding = markup.parse(path)
        if not (objects := [_voc_object(each, encoding) for each in root.iterfind("{*}object")]):
            raise Damaged("it has no <object>; take its name out of the image set")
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
        cache: DatasetCache | None = None,
        extra_metadata: bool = False,
        decrypt: Decrypt = None,
    ) -> None:
        root, detects = (
            files.folder(self, dataset_dir),
            files.choice(self, "task", task, ("Segmentation", "Detection")) == "Detection",
        )
        listing = files.file(self, root, "ImageSets", "Main" if detects else "Segmentation", f"{usage}.txt")
        names, image = files.names(listing), files.by_stem(root / "JPEGImages", ".jpg")
        columns, classes = ["image", "target"], {}
        entries: list[Entry] = []
        if detects:
            annotation = files.by_stem(root / "Annotations", ".xml")
            found = [_voc_objects(annotation(name)) for name in names]
            encoded = {each.name: each.encoded_name for objects in found for each in objects}
            classes = dict(class_indexing or zip(sorted(encoded, key=encoded.__getitem__), itertools.count()))
            columns = ["image", "bbox", "label", "difficult", "truncate"]
            for name, objects in zip(names, found, strict=True):
                if kept := [
                    (box, classes[kind], *flags) for kind, _, box, *flags in objects if kind in classes
                ]:
                    boxes, *numbers = zip(*kept, strict=True)
                    entries.append(
                        (image(name), _table(boxes, np.float32, 4), *[_table(n, np.uint32) for n in numbers])
                    )
        elif class_indexing is not None:
            raise ValueError("For 'VOCDataset', 'class_indexing' needs task='Detection'.")
        else:
            mask = files.by_stem(root / "SegmentationClass", ".png")
            entries = [(image(name), mask(name)) for name in names]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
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
        cache: DatasetCache | None = None,
    ) -> None:
        trains = files.choice(self, "usage", usage or "train", ("train", "test")) == "train"
        images = files.folder(
            self, dataset_dir, "data_object_image_2", "training" if trains else "testing", "image_2"
        )
        labels = Path(dataset_dir, "data_object_label_2", "training", "label_2")
        paths, listing_of = (
            list(map(Path, files.files_in(images, files.IMAGE_SUFFIXES))),
            files.by_stem(labels, ".txt"),
        )
        listings = [listing_of(path.stem) for path in paths] if trains else []
        classes = sorted({words[0] for listing in listings for words in files.words(listing)})
        entries = [
            (path, *(_kitti_objects(listing_of(path.stem), classes) if trains else ())) for path in paths
        ]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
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
    """The listed images of a part, and then the others, which have no faces."""
    listing = files.in_any_case(root / "wider_face_split" / f"wider_face_{part}_bbx_gt.txt")
    folder, lines = root / f"WIDER_{part}" / "images", iter(files.names(listing))
    images = list(map(Path, files.files_below(folder, files.IMAGE_SUFFIXES)))
    faces: dict[Path, list[list[int]]] = {}
    with files.named(listing):
        for name in lines:
            # An image with no face still has one line, of zeros.
            count = max(int(next(lines, "0")), 1)
            rows = [list(map(int, line.split())) for line in itertools.islice(lines, count)]
            if len(rows) < count:
                raise Damaged(f"it ends within the faces of {name!r}")
            faces.setdefault(folder / name, []).extend(rows)
        for path in dict.fromkeys([*faces, *images]):
            box, *flags = _split(_table(faces.get(path, []), np.int32, 10), _FACE_WIDTHS.values())
            yield path, box, *[flag[:, 0] for flag in flags]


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
        cache: DatasetCache | None = None,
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
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(columns, entries, decode, reading)
