"""Cells that hold other Cells."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from zoospore._cell.cell import Cell


class _CellSequence(Cell):
    def _set_members(self, named: Iterable[tuple[str, Cell]]) -> None:
        named = list(named)
        for _, cell in named:
            if not isinstance(cell, Cell):
                raise TypeError(f"A {type(self).__name__} holds Cells, but got {type(cell).__name__}.")
        for name in list(self._cells):
            delattr(self, name)
        for name, cell in named:
            self.insert_child_to_cell(name, cell)

    def _renumber(self, cells: Iterable[Cell]) -> None:
        self._set_members((str(position), cell) for position, cell in enumerate(cells))

    def _name_at(self, index: int) -> str:
        if not -len(self) <= index < len(self):
            raise IndexError(
                f"Index {index} is out of range for a {type(self).__name__} of {len(self)} Cells."
            )
        return list(self._cells)[index]

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[Cell]:
        return iter(self._cells.values())

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._cells[self._name_at(index)]
        # A slice shares the Cells, and must leave the names of their Parameters alone.
        part = type(self)()
        for name, cell in list(self._cells.items())[index]:
            part._cells[name] = vars(part)[name] = cell
        return part

    def __setitem__(self, index: int, cell: Cell) -> None:
        self.insert_child_to_cell(self._name_at(index), cell)

    def __delitem__(self, index: int | slice) -> None:
        cells = list(self)
        del cells[index]
        self._renumber(cells)

    def append(self, cell: Cell) -> None:
        """Adds a Cell at the end."""
        if cell is None or str(len(self)) in self._cells:
            self._renumber([*self, cell])
        else:
            self.insert_child_to_cell(str(len(self)), cell)


Sequence.register(_CellSequence)


class SequentialCell(_CellSequence):
    """Calls its Cells one after another. Takes Cells, a list of them, or an OrderedDict."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], OrderedDict):
            self._set_members(args[0].items())
        else:
            self._renumber(args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args)

    def construct(self, input_data: Any) -> Any:
        for cell in self._cells.values():
            input_data = cell(input_data)
        return input_data


class CellList(_CellSequence):
    """A list whose Cells are registered."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if len(args) > 1:
            raise TypeError(f"A CellList takes one list of Cells, but got {len(args)} arguments.")
        self._renumber(args[0] if args else ())

    def extend(self, cells: Iterable[Cell]) -> Self:
        """Adds Cells at the end."""
        for cell in list(cells):
            self.append(cell)
        return self

    __iadd__ = extend

    def insert(self, index: int, cell: Cell) -> None:
        """Adds a Cell before `index`."""
        cells = list(self)
        self._renumber([*cells[:index], cell, *cells[index:]])
