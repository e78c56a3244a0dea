"""Cells that hold other Cells."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from zoospore._cell.cell import Cell


def _guess_prefix(container: Cell) -> None:
    """Reads the prefix for new members off the names of the present ones' Parameters, as MindSpore does.

    That is not always the container's path, but checkpoints have the names that result.
    """
    guesses = []
    for key, member in container.name_cells().items():
        if (first := next(member.get_parameters(), None)) is not None:
            before, found, _ = f".{first.name}".rpartition(f".{key}.")
            if found:
                guesses.append(f"{before}."[1:])
    container._name_prefix = min(guesses, key=len, default="")


class _CellSequence(Cell):
    def _set_members(self, named: Iterable[tuple[str, Cell]]) -> None:
        named = list(named)
        for _, cell in named:
            if not isinstance(cell, Cell):
                raise TypeError(f"A {type(self).__name__} holds Cells, but got {type(cell).__name__}.")
        _guess_prefix(self)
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
            part._cells[name] = cell
        return part

    def __setitem__(self, index: int, cell: Cell) -> None:
        _guess_prefix(self)
        self.insert_child_to_cell(self._name_at(index), cell)

    def __delitem__(self, index: int | slice) -> None:
        cells = list(self)
        del cells[index]
        self._renumber(cells)

    def append(self, cell: Cell) -> None:
        """Adds a Cell at the end."""
        self._add([cell])

    def _add(self, cells: list[Cell]) -> None:
        _guess_prefix(self)
        for cell in cells:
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

    @property
    def cell_list(self) -> list[Cell]:
        """The Cells, in order."""
        return list(self._cells.values())

    @cell_list.setter
    def cell_list(self, cells: Iterable[Cell]) -> None:
        # Programs assign this after they have replaced children, which has had its effect already.
        if (members := list(cells)) != self.cell_list:
            self._renumber(members)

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
        self._add(list(cells))
        return self

    __iadd__ = extend

    def insert(self, index: int, cell: Cell) -> None:
        """Adds a Cell before `index`."""
        cells = list(self)
        self._renumber([*cells[:index], cell, *cells[index:]])


class CellDict(Cell):
    """An ordered dict whose Cells are registered under their keys."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if len(args) > 1:
            raise TypeError(f"A CellDict takes one dict of Cells, but got {len(args)} arguments.")
        self.update(args[0] if args else ())

    def __getitem__(self, key: str) -> Any:
        return self._cells[key]

    def __setitem__(self, key: str, cell: Cell) -> None:
        if not isinstance(key, str) or not isinstance(cell, Cell):
            raise TypeError(f"A CellDict maps a str to a Cell, but got {key!r} and {type(cell).__name__}.")
        if hasattr(type(self), key):
            raise KeyError(f"{key!r} cannot be a key, since it is an attribute of every CellDict.")
        _guess_prefix(self)
        self.insert_child_to_cell(key, cell)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __contains__(self, key: object) -> bool:
        return key in self._cells

    def keys(self) -> Iterable[str]:
        """The keys, in order."""
        return self._cells.keys()

    def values(self) -> Iterable[Cell]:
        """The Cells, in order."""
        return self._cells.values()

    def items(self) -> Iterable[tuple[str, Cell]]:
        """The pairs of key and Cell."""
        return self._cells.items()

    def pop(self, key: str) -> Any:
        """Removes a Cell and returns it."""
        cell = self._cells[key]
        delattr(self, key)
        return cell

    def clear(self) -> None:
        """Removes all Cells."""
        for key in list(self):
            self.pop(key)

    def update(self, cells: Any) -> None:
        """Adds or replaces Cells from a mapping or from pairs."""
        for key, cell in cells.items() if hasattr(cells, "items") else cells:
            self[key] = cell
