"""Writing a dataset as MindRecord files."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from zoospore import _progress
from zoospore._formats.mindrecord.reading import PathLike
from zoospore._formats.mindrecord.writing import FileWriter

_T = TypeVar("_T")
_WIDER = dict.fromkeys(("bool", "int8", "uint8", "int16", "uint16"), "int32") | {
    "uint32": "int64",
    "uint64": "int64",
    "float16": "float32",
    "bfloat16": "float32",
}
_ROWS_AT_A_TIME = 256


def _field(name: str, value: Any) -> dict[str, Any]:
    if (
        not isinstance(value, np.ndarray)
        or value.dtype == object
        or (value.dtype.kind in "SU" and value.size != 1)
    ):
        raise RuntimeError(
            f"For 'save', column {name!r} holds Python objects or arrays of strings, which MindRecord cannot."
        )
    if value.dtype.kind in "SU":
        return {"type": "string" if value.dtype.kind == "U" else "bytes"}
    kind = {"type": _WIDER.get(value.dtype.name, value.dtype.name)}
    return kind | {"shape": [-1, *value.shape[1:]]} if value.ndim else kind


def _value(array: NDArray[np.generic]) -> NDArray[np.generic] | bytes:
    """NumPy pads bytes with zeros, and gives even empty ones a width of one."""
    return b"" if array.dtype == "S1" and not array.item() else array


def _with_field_names(row: dict[str, _T]) -> dict[str, _T]:
    """The features of TFRecord files often have a slash in their names, and a field must not."""
    if len(renamed := {name.replace("/", "_"): value for name, value in row.items()}) < len(row):
        raise RuntimeError(f"For 'save', two of the columns {list(row)} differ only in '/' and '_'.")
    return renamed


def save(rows: Iterator[dict[str, NDArray[Any]]], file_name: PathLike, files: int) -> None:
    writer, schema = FileWriter(file_name, files), None
    with _progress.bar(f"Writing {Path(file_name).name}", "row") as bar:
        while group := list(itertools.islice(rows, _ROWS_AT_A_TIME)):
            group = [_with_field_names(row) for row in group]
            for row in group:
                described = {name: _field(name, value) for name, value in row.items()}
                if schema is None:
                    writer.add_schema(schema := described)
                elif described != schema:
                    raise RuntimeError(
                        f"For 'save', the rows must be alike, but got {schema} and {described}."
                    )
            writer.write_raw_data([{name: _value(array) for name, array in row.items()} for row in group])
            bar.advance(len(group))
            if len(group) < _ROWS_AT_A_TIME:
                break
    if schema is None:
        raise RuntimeError("For 'save', the dataset is empty.")
    writer.commit()
