"""From other formats to MindRecord."""

import io
import itertools
import math
import pickletools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore import _progress
from zoospore._core import checks
from zoospore._formats import tfrecord
from zoospore._formats.mindrecord.writing import SUCCESS, FileWriter, Status
from zoospore._formats.records import Damaged
from zoospore.dataset._readers import files, text
from zoospore.dataset._readers.files import PathLike
from zoospore.dataset._readers.mnist import MnistDataset


def _write(
    path: PathLike,
    shards: int,
    schema: Mapping[str, Any],
    rows: Iterable[dict[str, Any]],
    indexed: Sequence[str] = (),
) -> Status:
    """A field of `schema` may be given by its type alone."""
    writer, rows = FileWriter(path, shards), iter(rows)
    writer.add_schema(
        {name: {"type": field} if isinstance(field, str) else field for name, field in schema.items()}
    )
    writer.add_index(list(indexed))
    with _progress.bar(f"Writing {Path(path).name}", "row") as bar:
        while group := list(itertools.islice(rows, 256)):
            writer.write_raw_data(group)
            bar.advance(len(group))
    return writer.commit()


def _jpeg(pixels: NDArray[np.uint8]) -> bytes:
    from PIL import Image

    Image.fromarray(pixels).save(content := io.BytesIO(), "JPEG", quality=95)
    return content.getvalue()


class MnistToMR:
    """Writes `destination` + "_train.mindrecord" and "_test.mindrecord", with "label" and the JPEG "data"."""

    def __init__(self, source: PathLike, destination: PathLike, partition_number: int = 1) -> None:
        self.source, self.destination, self.partition_number = (
            files.folder(self, source),
            destination,
            partition_number,
        )

    def transform(self) -> Status:
        """Writes the files."""
        for part in ("train", "test"):
            digits = MnistDataset(self.source, part, shuffle=False).create_tuple_iterator(
                None, 1, output_numpy=True
            )
            rows = ({"label": label, "data": _jpeg(image[..., 0])} for image, label in digits)
            _write(
                f"{self.destination}_{part}.mindrecord",
                self.partition_number,
                {"label": "int64", "data": "bytes"},
                rows,
            )
        return SUCCESS


def _cifar_batch(path: PathLike, keys: Iterable[str]) -> tuple[NDArray[np.uint8], list[list[int]]]:
    """The images and the lists under `keys`. The pickle is scanned for literals; none of it is run."""
    pixels, lists = b"", dict[bytes, list[int]]()
    current: list[int] = []
    with files.named(path):
        for opcode, value, _ in pickletools.genops(Path(path).read_bytes()):
            if isinstance(value, str | bytes | bytearray) and opcode.name != "GLOBAL" and value != "latin1":
                literal = value.encode("latin-1") if isinstance(value, str) else bytes(value)
                pixels, current = max(pixels, literal, key=len), lists.setdefault(literal[:32], [])
            elif opcode.name.startswith("BININT"):
                current.append(value)  # type: ignore[arg-type]
        images = np.frombuffer(pixels, np.uint8).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        labels = [lists[key.encode()] for key in keys]
        if any(len(each) != len(images) for each in labels):
            raise Damaged("it does not have a label for each image")
    return images, labels


class Cifar10ToMR:
    """Writes `destination`, and it + "_test", from the Python version: "id", "label" and the JPEG "data"."""

    _FILES = ("data_batch", "test_batch")
    _LABELS: tuple[str, ...] = ("label",)

    def __init__(self, source: PathLike, destination: PathLike) -> None:
        self.source, self.destination = files.folder(self, source), destination

    def _rows(self, prefix: str) -> Iterator[dict[str, Any]]:
        paths = [path for path in files.files_in(self.source) if Path(path).name.startswith(prefix)]
        numbers = itertools.count()
        for path in files.present(self, list(map(Path, paths)) or [self.source / prefix]):
            images, labels = _cifar_batch(path, [f"{name}s" for name in self._LABELS])
            for image, *own in zip(images, *labels, strict=True):
                yield {"id": next(numbers), "data": _jpeg(image), **dict(zip(self._LABELS, own, strict=True))}

    def transform(self, fields: list[str] | None = None) -> Status:
        """Writes the files, with an index of `fields`."""
        schema = {"id": "int64", "data": "bytes"} | dict.fromkeys(self._LABELS, "int64")
        for prefix, suffix in zip(self._FILES, ("", "_test"), strict=True):
            _write(f"{self.destination}{suffix}", 1, schema, self._rows(prefix), fields or ())
        return SUCCESS


class Cifar100ToMR(Cifar10ToMR):
    """Like `Cifar10ToMR`, with "fine_label" and "coarse_label"."""

    _FILES = ("train", "test")
    _LABELS = ("fine_label", "coarse_label")


class ImageNetToMR:
    """Writes "file_name", "label" and bytes "image". A line of `map_file` has a folder and its label."""

    def __init__(
        self, map_file: PathLike, image_dir: PathLike, destination: PathLike, partition_number: int = 1
    ) -> None:
        self.map_file, self.image_dir = files.file(self, map_file), files.folder(self, image_dir)
        self.destination, self.partition_number = destination, partition_number

    def transform(self) -> Status:
        """Writes the files."""
        with files.named(self.map_file):
            labels: dict[Path, int] = {}
            for *words, label in files.words(self.map_file):
                if not words or labels.setdefault(self.image_dir / " ".join(words), int(label)) != int(label):
                    raise Damaged(f"{' '.join(words) or label!r} has to have one label")
        rows = (
            {"file_name": path, "label": labels[folder], "image": files.image(path, decode=False)}
            for folder in files.present(self, list(labels) or [self.image_dir / "a class"])
            for path in files.files_below(folder, files.IMAGE_SUFFIXES)
        )
        schema = {"file_name": "string", "label": "int32", "image": "bytes"}
        return _write(self.destination, self.partition_number, schema, rows, ["label", "file_name"])


def _truth(field: str) -> int:
    return ["false", "true"].index(field.lower())


def _integer(field: str) -> np.int64:
    if not _INTEGER.fullmatch(field):
        raise ValueError(field)
    return np.int64(field)


def _real(field: str) -> float:
    """Refuses what Python would read with a loss: "1_2", the digits of a long id, or a hash like "1e999"."""
    number = float(field or "nan")
    overflows = math.isinf(number) and "inf" not in field.lower()
    if "_" in field or overflows or (_INTEGER.fullmatch(field) and number != int(field)):
        raise ValueError(field)
    return number


_INTEGER = re.compile(r"\s*[+-]?[0-9]+\s*")
#: The types that a column of a CSV file may have, from the narrowest.
_PARSERS: dict[str, Callable[[str], Any]] = {
    "int32": _truth,
    "int64": _integer,
    "float64": _real,
    "string": str,
}


def _parses(kind: str, field: str) -> bool:
    try:
        _PARSERS[kind](field)
    except (OverflowError, ValueError):
        return False
    return True


class CsvToMR:
    """Writes the columns of a CSV file with a header, each in the narrowest type that all its fields have."""

    def __init__(
        self,
        source: PathLike,
        destination: PathLike,
        columns_list: list[str] | None = None,
        partition_number: int = 1,
    ) -> None:
        self.source, self.destination = files.file(self, source), destination
        self.columns_list, self.partition_number = columns_list, partition_number

    def transform(self) -> Status:
        """Writes the files."""
        header = text.csv_header(self.source)
        places = {
            name: header.index(checks.one_of("CsvToMR", "a column", name, header))
            for name in self.columns_list or header
        }
        records, possible = (
            text.csv_records([""] * len(header), header=header),
            {name: list(_PARSERS) for name in places},
        )
        for row in records(self.source):
            possible = {
                name: [kind for kind in possible[name] if _parses(kind, row[at])]
                for name, at in places.items()
            }
        schema = {name: kinds[0] for name, kinds in possible.items()}
        rows = (
            {name: _PARSERS[schema[name]](row[at]) for name, at in places.items()}
            for row in records(self.source)
        )
        return _write(self.destination, self.partition_number, schema, rows)


class TFRecordToMR:
    """Writes the features of `feature_dict`, whose values have a `shape` and a `dtype` as TensorFlow's
    `FixedLenFeature` does. A string in `bytes_fields` stays bytes, and a "/" in a name becomes "_".
    """

    def __init__(
        self,
        source: PathLike,
        destination: PathLike,
        feature_dict: Mapping[str, Any],
        bytes_fields: list[str] | None = None,
    ) -> None:
        self.source, self.destination = files.file(self, source), destination
        self._fields: dict[str, dict[str, Any]] = {}
        for name in bytes_fields or ():
            checks.one_of("TFRecordToMR", "bytes_fields", name, feature_dict)
        if len({name.replace("/", "_") for name in feature_dict}) < len(feature_dict):
            raise ValueError(f"For 'TFRecordToMR', two of {list(feature_dict)} differ only in '/' and '_'.")
        for name, feature in feature_dict.items():
            kind = "bytes" if name in (bytes_fields or ()) else getattr(feature.dtype, "name", feature.dtype)
            self._fields[name] = {"type": kind} | (
                {"shape": list(feature.shape)} if len(feature.shape) else {}
            )

    def _rows(self) -> Iterator[dict[str, Any]]:
        with files.named(self.source):
            for record in tfrecord.records(self.source, ""):
                features, row = tfrecord.example(record, self._fields), {}
                for name, field in self._fields.items():
                    if "shape" not in field and len(features[name]) != 1:
                        raise Damaged(f"{name!r} has no shape, but a record has {len(features[name])} values")
                    value: Any = features[name] if "shape" in field else features[name][0]
                    row[name.replace("/", "_")] = value.decode() if field["type"] == "string" else value
                yield row

    def transform(self) -> Status:
        """Writes the file."""
        schema = {name.replace("/", "_"): field for name, field in self._fields.items()}
        return _write(self.destination, 1, schema, self._rows())
