"""Reading MindRecord files as dicts."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from zoospore._core import checks
from zoospore._formats.mindrecord.errors import MRMDefineCategoryError, ParamTypeError
from zoospore._formats.mindrecord.fields import Fields
from zoospore._formats.mindrecord.reading import PathLike, Table


class FileReader:
    """Reads a list of files in order; given one name, all the files that were written with it."""

    def __init__(
        self,
        file_name: PathLike | Sequence[PathLike],
        num_consumer: int = 4,
        columns: list[str] | None = None,
        operator: int | None = None,
    ) -> None:
        if not isinstance(columns, list | tuple | None):
            raise ParamTypeError(f"For 'FileReader', 'columns' must be a list of names, but got {columns!r}.")
        self._table = Table(file_name)
        names = self._table.chosen(columns)
        self._rows = (self._table.row(at, names) for at in range(len(self._table)))

    def get_next(self) -> Iterator[dict[str, Any]]:
        """The rows that have not been read yet."""
        while (row := next(self._rows, None)) is not None:
            yield row

    def len(self) -> int:
        """The number of rows."""
        return len(self._table)

    def schema(self) -> Fields:
        """The type, and for an array the shape, of each field."""
        return self._table.fields

    def close(self) -> None:
        """Ends the reading."""
        self._rows.close()


class MindPage:
    """Reads the rows that have one value in an indexed field, a page at a time."""

    def __init__(self, file_name: PathLike | Sequence[PathLike], num_consumer: int = 4) -> None:
        self._table = Table(file_name)
        self._field: str | None = None
        self._rows_of: dict[str, list[int]] = {}

    @property
    def candidate_fields(self) -> list[str]:
        """The indexed fields."""
        return list(self._table.indexed)

    @property
    def category_field(self) -> str | None:
        """The field whose values are the categories. It has to be set before anything is read."""
        return self._field

    @category_field.setter
    def category_field(self, name: str) -> None:
        if name not in self.candidate_fields:
            raise MRMDefineCategoryError(
                f"For 'MindPage', 'category_field' must be one of {self.candidate_fields}, but got {name!r}."
            )
        self._field, groups = name, defaultdict(list)
        for at, value in enumerate(self._table.column(name)):
            groups[str(value)].append(at)
        self._rows_of = dict(sorted(groups.items()))

    def _categories(self) -> list[str]:
        if self._field is None:
            raise RuntimeError("For 'MindPage', 'category_field' has to be set first.")
        return list(self._rows_of)

    def read_category_info(self) -> str:
        """JSON with the name, id and count of each category."""
        listed = [
            {"count": len(self._rows_of[name]), "id": at, "name": name}
            for at, name in enumerate(self._categories())
        ]
        return json.dumps({"categories": listed, "key": f"{self._field}_0"}, separators=(",", ":"))

    def read_at_page_by_id(self, category_id: int, page: int, num_row: int) -> list[dict[str, Any]]:
        """Like `read_at_page_by_name`, with an id from `read_category_info`."""
        names = self._categories()
        checks.number_in("MindPage", "category_id", category_id, 0, len(names) - 1)
        return self.read_at_page_by_name(names[category_id], page, num_row)

    def read_at_page_by_name(self, category_name: str, page: int, num_row: int) -> list[dict[str, Any]]:
        """Page number `page`, from 0, of the category's rows."""
        rows = self._rows_of[checks.one_of("MindPage", "category_name", category_name, self._categories())]
        start = checks.integer("MindPage", "page", page, 0) * checks.integer(
            "MindPage", "num_row", num_row, 1
        )
        if start >= len(rows):
            raise RuntimeError(
                f"For 'MindPage', the {len(rows)} rows of {category_name!r} have no page {page}."
            )
        return [self._table.row(at, self._table.fields) for at in rows[start : start + num_row]]
