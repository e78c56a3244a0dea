"""Cells that hold other Cells."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

from zoospore._cell.cell import Cell
from zoospore._core import staging


class _Samples(NamedTuple):
    """The first two members that have Parameters, among the first `seen`, and the prefix that they gave."""

    keys: tuple[str, ...] = ()
    seen: int = 0
    prefix: str = ""


def _first_name(member: Cell | None) -> str | None:
    return None if member is None else next((each.name for each in member.get_parameters()), None)


def _prefix_of(names: dict[str, str]) -> str:
    """What comes before the keys in the names: where two agree first, or where a single one has it last."""
    parts = {key: name.split(".")[:-1] for key, name in names.items()}
    first: list[str] = next(iter(parts.values()), [])
    places = [at for at in range(len(first)) if all(path[at : at + 1] == [k] for k, path in parts.items())]
    return "".join(f"{part}." for part in first[: places[0 if len(parts) > 1 else -1]]) if places else ""


@staging.opaque
def _fill(new: Cell, members: Iterable[tuple[str, Cell]]) -> Cell:
    """A slice shares the Cells, and must leave the names of their Parameters alone."""
    new._cells.update(members)
    return new


class _Container(Cell):
    _samples = _Samples()

    def _guess_prefix(self) -> None:
        """Reads the prefix for new members off the names of the present ones' Parameters, as MindSpore does.

        That is not always the container's path, but checkpoints have the names that result.
        """
        members, (keys, seen, prefix) = self._cells, self._samples
        names = {key: name for key in keys if (name := _first_name(members.get(key))) is not None}
        if len(names) < len(keys) or seen > len(members) or prefix != self._name_prefix:
            names, seen = {}, 0
        # Only the members that came since the last guess are new to it.
        unseen = [*islice(reversed(members), len(members) - seen)][::-1] if seen else members
        for key in unseen:
            if len(names) == 2:
                break
            if (name := _first_name(members[key])) is not None:
                names[key] = name
        self._name_prefix = _prefix_of(names)
        self._samples = _Samples(tuple(names), len(members), self._name_prefix)

    def _put(self, key: str, cell: Cell) -> None:
        if isinstance(cell, Cell) and _first_name(cell) is not None:
            self._guess_prefix()
            if key in self._cells and len(self._samples.keys) < 2:
                self._samples = _Samples()
        self.insert_child_to_cell(key, cell)

    def _take(self, key: str) -> None:
        delattr(self, key)
        self._samples = self._samples._replace(seen=max(self._samples.seen - 1, 0))


class _CellSequence(_Container):
    def _replace_from(self, start: int, named: Iterable[tuple[str, Cell]]) -> None:
        """Puts these in the place of the members from `start` on."""
        named = list(named)
        for _, cell in named:
            if not isinstance(cell, Cell):
                raise TypeError(f"A {type(self).__name__} holds Cells, but got {type(cell).__name__}.")
        self._guess_prefix()
        for name in list(islice(reversed(self._cells), len(self) - start)):
            self._take(name)
        for name, cell in named:
            self.insert_child_to_cell(name, cell)

    def _renumber(self, cells: Iterable[Cell]) -> None:
        self._replace_from(0, ((str(position), cell) for position, cell in enumerate(cells)))

    def _splice(self, start: int, stop: int, cells: list[Cell]) -> None:
        """`self[start:stop] = cells`. Those before keep their keys, if these are their positions."""
        moved = [*cells, *[*islice(reversed(self._cells.values()), len(self) - stop)][::-1]]
        if start and self._name_at(start - 1) != str(start - 1):
            self._renumber([*islice(self, start), *moved])
        else:
            self._replace_from(start, ((str(position), cell) for position, cell in enumerate(moved, start)))

    def _position(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(
                f"Index {index} is out of range for a {type(self).__name__} of {len(self)} Cells."
            )
        return operator.index(index) % len(self)

    def _name_at(self, index: int) -> str:
        return self._cells.key_at(self._position(index))

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[Cell]:
        return iter(self._cells.values())

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._cells[self._name_at(index)]
        return _fill(type(self)(), list(self._cells.items())[index])

    def __setitem__(self, index: int, cell: Cell) -> None:
        self._put(self._name_at(index), cell)

    def __delitem__(self, index: int | slice) -> None:
        if isinstance(index, slice):
            cells = list(self)
            del cells[index]
            self._renumber(cells)
        else:
            self._splice(position := self._position(index), position + 1, [])

    def append(self, cell: Cell) -> None:
        """Adds a Cell at the end."""
        self._add([cell])

    def _add(self, cells: list[Cell]) -> None:
        self._guess_prefix()
        for cell in cells:
            if cell is None or str(len(self)) in self._cells:
                self._renumber([*self, cell])
            else:
                self.insert_child_to_cell(str(len(self)), cell)


Sequence.register(_CellSequence)


class SequentialCell(_CellSequence):
    """Calls its Cells one after another, each on the output of the one before.

    It can be indexed, sliced and appended to like a list. The Cells are named "0", "1" and so on, or by their
    keys, and their Parameters after them.

    Args:
        *args: the Cells, one list of them, or one OrderedDict of them by name.

    Inputs:
        input_data: what the first Cell takes.

    Outputs:
        What the last Cell gives.

    Examples:
        >>> net = nn.SequentialCell(nn.Dense(4, 8), nn.ReLU(), nn.Dense(8, 2))
        >>> net(ops.ones((5, 4))).shape
        (5, 2)
        >>> list(net.parameters_dict())
        ['0.weight', '0.bias', '2.weight', '2.bias']
    """

    def __init__(self, *args: Any) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], OrderedDict):
            self._replace_from(0, args[0].items())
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
    """A list of Cells that registers them, so that their Parameters are trained and saved.

    The Cells in a plain Python list are not registered. A CellList is not called itself: index it, or loop
    over it.

    Args:
        *args: one list of Cells, or nothing.
        **kwargs: those of `Cell`, such as `auto_prefix`.

    Examples:
        >>> blocks = nn.CellList([nn.Dense(4, 4), nn.ReLU()])
        >>> blocks.append(nn.Dense(4, 1))
        >>> x = ops.ones((2, 4))
        >>> for block in blocks:
        ...     x = block(x)
        >>> x.shape, len(blocks.trainable_params())
        ((2, 1), 4)
    """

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
        position = slice(index).indices(len(self))[1]
        self._splice(position, position, [cell])


class CellDict(_Container):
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
        self._put(key, cell)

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
        self._take(key)
        return cell

    def clear(self) -> None:
        """Removes all Cells."""
        for key in list(self):
            self.pop(key)

    def update(self, cells: Any) -> None:
        """Adds or replaces Cells from a mapping or from pairs."""
        for key, cell in cells.items() if hasattr(cells, "items") else cells:
            self[key] = cell
