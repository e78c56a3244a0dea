"""Writing a dataset as MindRecord files."""

import itertools
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from zoospore._formats.mindrecord.reading import PathLike
from zoospore._formats.mindrecord.writing import FileWriter

_WIDER = dict.fromkeys(("bool", "int8", "uint8", "int16", "uint16"), "int32") | {
    "uint32": "int64",
    "uint64": "int64",
    "float16": "float32",
}
_ROWS_AT_A_TIME = 256


def _field(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, dict) or (value.dtype.kind in "SU" and value.size != 1):
        raise RuntimeError(
            f"For 'save', column {name!r} holds dicts or arrays of strings, which MindRecord cannot."
        )
    if value.dtype.kind in "SU":
        return {"type": "string" if value.dtype.kind == "U" else "bytes"}
    kind = {"type": _WIDER.get(value.dtype.name, value.dtype.name)}
    return kind | {"shape": [-1, *value.shape[1:]]} if value.ndim else kind


def save(rows: Iterator[dict[str, NDArray[Any]]], file_name: PathLike, files: int) -> None:
    writer, schema = FileWriter(file_name, files), None
    while group := list(itertools.islice(rows, _ROWS_AT_A_TIME)):
        for row in group:
            described = {name: _field(name, value) for name, value in row.items()}
            if schema is None:
                writer.add_schema(schema := described)
            elif described != schema:
                raise RuntimeError(f"For 'save', the rows must be alike, but got {schema} and {described}.")
        writer.write_raw_data(group)
        if len(group) < _ROWS_AT_A_TIME:
            break
    if schema is None:
        raise RuntimeError("For 'save', the dataset is empty.")
    writer.commit()
