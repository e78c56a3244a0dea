"""Text files of lines, of delimited fields, and of JSON objects."""

import functools
import importlib.util
import json
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from zoospore._formats.records import Damaged
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._engine.rows import Names, Row, as_names, as_row
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import Reading, StreamedDataset
from zoospore.dataset._readers.files import PathLike
from zoospore.dataset._samplers import Shuffle

_DELIMITERS = ",;\t|"
#: The least size that float32 rounds to infinity.
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


class TextFileDataset(StreamedDataset):
    """The column "text", with each line that is not empty."""

    def __init__(
        self,
        dataset_files: PathLike | Sequence[PathLike],
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(["text"], files.matching(self, dataset_files), files.lines, as_row, reading)


@functools.cache
def _own_csv() -> ModuleType:
    """A second instance of the parser's module, since the limit on a field's size is the module's state."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None and spec.loader is not None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def csv_rows(path: PathLike, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """The line number and fields of each row. An empty line is no row."""
    csv = _own_csv()
    csv.field_size_limit(files.LONGEST_LINE)
    with files.named(path), files.text(path, newline="") as stream:
        reader = csv.reader(files.bounded(stream), delimiter=delimiter, strict=True)
        try:
            yield from ((reader.line_num, row) for row in reader if row)
        except csv.Error as error:
            raise Damaged(f"line {reader.line_num}: {error}") from None


def _is_blank(fields: list[str]) -> bool:
    return not any(map(str.strip, fields))


def _first_filled(rows: Iterator[tuple[int, list[str]]]) -> list[str]:
    return next((fields for _, fields in rows if not _is_blank(fields)), [])


def csv_header(path: PathLike, delimiter: str = ",") -> list[str]:
    names = _first_filled(csv_rows(path, delimiter))
    with files.named(path):
        if others := [
            mark for mark in _DELIMITERS if len(names) == 1 and mark in names[0] and mark != delimiter
        ]:
            raise Damaged(
                f"its header has {others[0]!r} but no {delimiter!r}; pass 'field_delim' or 'column_names'"
            )
        if not names or len(set(names)) < len(names):
            raise Damaged(f"its first row has to give each column a name of its own, but is {names}")
    return names


def _number(field: str) -> float:
    if "_" in field:
        raise Damaged(f"{field!r} is not a number")
    return float(field)


def _int32(field: str) -> np.int32:
    if not (number := _number(field)).is_integer() or not -(2**31) <= number < 2**31:
        raise Damaged(f"{field!r} is no whole number that fits int32, the type of its column's default")
    return np.int32(int(number))


def _float32(field: str) -> np.float32:
    if _FLOAT32_OVERFLOW <= abs(number := _number(field)) < math.inf:
        raise Damaged(f"{field!r} does not fit float32, the type of its column's default")
    return np.float32(number)


def _converter(default: object) -> Callable[[str], str | np.int32 | np.float32]:
    if isinstance(default, str):
        return str
    if not isinstance(default, int | float):
        raise TypeError(f"For 'CSVDataset', a default is a str, int or float, but got {default!r}.")
    parse, dtype = (_int32, np.int32) if isinstance(default, int) else (_float32, np.float32)
    return lambda field: parse(field) if field.strip() else dtype(default)


def csv_records(
    defaults: Sequence[object], delimiter: str = ",", header: list[str] | None = None
) -> Callable[[Path], Iterator[Row]]:
    """What lists a file's rows, each field with the type of its default."""
    converters = list(map(_converter, defaults))

    def records(path: Path) -> Iterator[Row]:
        rows = csv_rows(path, delimiter)
        if header is not None and (found := _first_filled(rows) or header) != header:
            with files.named(path):
                raise Damaged(f"its header is {found}, not {header}")
        for line, fields in rows:
            # Empty cells are a record only if there is one for each column.
            if len(fields) != len(converters) and _is_blank(fields):
                continue
            with files.named(path, line):
                if len(fields) != len(converters):
                    raise Damaged(f"it has {len(fields)} fields, not {len(converters)}")
                row = tuple([convert(field) for convert, field in zip(converters, fields, strict=True)])
            yield row

    return records


class CSVDataset(StreamedDataset):
    """Columns named by the first row, or by `column_names`. They are strings unless `column_defaults` has an
    int (int32) or a float (float32) for them; such a number also fills the column's empty fields.
    """

    def __init__(
        self,
        dataset_files: PathLike | Sequence[PathLike],
        field_delim: str | None = ",",
        column_defaults: Sequence[Any] | None = None,
        column_names: Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        field_delim = "," if field_delim is None else field_delim
        if not isinstance(field_delim, str) or len(field_delim) != 1 or field_delim in '"\r\n':
            raise ValueError(
                f"For 'CSVDataset', 'field_delim' must be one character, but got {field_delim!r}."
            )
        paths = files.matching(self, dataset_files)
        header = None if column_names else csv_header(paths[0], field_delim)
        columns = header or as_names(column_names)
        defaults = list(column_defaults or [])
        if len(defaults) > len(columns):
            raise RuntimeError(
                f"For 'CSVDataset', there are {len(defaults)} defaults, "
                f"but {str(paths[0])!r} has the columns {columns}."
            )
        records = csv_records(defaults + [""] * (len(columns) - len(defaults)), field_delim, header)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(columns, paths, records, as_row, reading)


#: The keys of each task's labelled rows and of its test rows. A dot leads into an inner object.
_CLUE = {
    "AFQMC": ("sentence1 sentence2 label", "id sentence1 sentence2"),
    "CMNLI": ("sentence1 sentence2 label", "id sentence1 sentence2"),
    "CSL": ("id abst keyword label", "id abst keyword"),
    "IFLYTEK": ("label label_des sentence", "id sentence"),
    "TNEWS": ("label label_desc sentence keywords", "id sentence keywords"),
    "WSC": (
        "target.span1_index target.span2_index target.span1_text target.span2_text idx label text",
        "target.span1_index target.span2_index target.span1_text target.span2_text idx text",
    ),
}


def _clue_value(entry: Any, key: str) -> Any:
    for name in key.split("."):
        entry = entry[name]
    if type(entry) in (int, float):
        return np.asarray(entry, np.float32 if type(entry) is float else np.int32 if entry < 0 else np.uint32)
    if not all(isinstance(each, str) for each in (entry if isinstance(entry, list) else [entry])):
        raise Damaged(f"{key!r} is {json.dumps(entry)}, which is no number, string or list of strings")
    return np.asarray(entry, str)


class CLUEDataset(StreamedDataset):
    """A task of the CLUE benchmark, from files with a JSON object on each line. Columns go by name."""

    def __init__(
        self,
        dataset_files: PathLike | Sequence[PathLike],
        task: str = "AFQMC",
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        is_test = files.choice(self, "usage", usage, ("train", "test", "eval")) == "test"
        keys = {
            key.rpartition(".")[2]: key
            for key in _CLUE[files.choice(self, "task", task, _CLUE)][is_test].split()
        }
        columns = sorted(keys)

        def records(path: Path) -> Iterator[Row]:
            for number, line in enumerate(files.lines(path, keep_empty=True), 1):
                if line.strip():
                    with files.named(path, number):
                        entry = json.loads(line)
                        row = tuple([_clue_value(entry, keys[name]) for name in columns])
                    yield row

        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(columns, files.matching(self, dataset_files), records, as_row, reading)
