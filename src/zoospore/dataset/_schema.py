"""The names, dtypes and shapes of columns."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoospore._core import checks, dtypes, value_types
from zoospore.dataset import _checks

_NUMBERS = ("bool", *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)))
TYPES = (*_NUMBERS, "float16", "float32", "float64", "string")


class Column(NamedTuple):
    """A shape of None is one dimension of any size; -1 stands for a size that varies."""

    type: str
    shape: tuple[int, ...] | None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(str if self.type == "string" else self.type)


class Schema:
    """Describes columns, for `TFRecordDataset` and `RandomDataset`. It may be read from a JSON file."""

    def __init__(self, schema_file: str | os.PathLike[str] | None = None) -> None:
        self.by_name: dict[str, Column] = {}
        self.num_rows: int | None = None
        self.dataset_type: str | None = None
        if schema_file is not None:
            if not Path(schema_file).is_file():
                raise ValueError(f"For 'Schema', {str(schema_file)!r} is not a file.")
            try:
                self.from_json(json.loads(Path(schema_file).read_bytes()))
            except (RuntimeError, TypeError, ValueError) as error:
                raise RuntimeError(f"The schema {str(schema_file)!r} cannot be read: {error}") from None

    def add_column(self, name: str, de_type: str | dtypes.Type, shape: Sequence[int] | None = None) -> None:
        """`de_type` is a dtype or its name, such as "int32" or "string"."""
        if not isinstance(de_type, str):
            de_type = (
                "string" if de_type is value_types.string else np.dtype(dtypes.dtype_to_nptype(de_type)).name
            )
        if _checks.typed("Schema", "name", name, str) in self.by_name:
            raise RuntimeError(f"For 'Schema', there already is a column {name!r}.")
        sizes = None if shape is None else checks.integers("Schema", "shape", shape, -1)
        self.by_name[name] = Column(checks.one_of("Schema", "de_type", de_type, TYPES), sizes)

    def parse_columns(self, columns: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Takes a list of dicts of "name", "type" and perhaps "shape", or a dict of such by name."""
        if isinstance(columns, Mapping):
            columns = [{"name": name, **column} for name, column in sorted(columns.items())]
        self.by_name = {}
        for column in columns:
            if not isinstance(column, Mapping) or not {"name", "type"} <= column.keys():
                raise RuntimeError(f"For 'Schema', a column needs a 'name' and a 'type', but got {column!r}.")
            scalar = () if column.get("rank") == 0 else None
            self.add_column(column["name"], column["type"], column.get("shape", scalar))

    def from_json(self, json_obj: Mapping[str, Any]) -> None:
        """Takes "columns", and "numRows" and "datasetType" if they are there."""
        if "columns" not in json_obj:
            raise RuntimeError("For 'Schema', the 'columns' are missing.")
        self.parse_columns(json_obj["columns"])
        self.num_rows, self.dataset_type = json_obj.get("numRows"), json_obj.get("datasetType")

    def to_json(self) -> str:
        """The text that `Schema(file)` reads."""
        columns = [
            {"name": name, "type": kind}
            | ({"rank": 1} if shape is None else {"rank": len(shape), "shape": shape})
            for name, (kind, shape) in self.by_name.items()
        ]
        extra = {"datasetType": self.dataset_type, "numRows": self.num_rows}
        return json.dumps(
            {"columns": columns} | {k: v for k, v in extra.items() if v}, indent=2, sort_keys=True
        )

    __str__ = to_json

    def get_num_rows(self) -> int:
        """The "numRows" of its JSON, or 0."""
        return self.num_rows or 0

    def chosen(self, operator: str, names: Sequence[str]) -> dict[str, Column]:
        """The columns of these names; all for none."""
        return {
            name: self.by_name[_checks.column(operator, name, self.by_name)] for name in names or self.by_name
        }


def as_schema(schema: Schema | str | os.PathLike[str]) -> Schema:
    return schema if isinstance(schema, Schema) else Schema(schema)
