"""A Cell as an instance of another class, for tools that convert networks."""

from typing import TypeVar

from zoospore._cell.cell import Cell
from zoospore._jit.frontend.objects import COMPILED

_Cell = TypeVar("_Cell", bound=Cell)


def recast(cell: Cell, kind: type[_Cell]) -> _Cell:
    """A new Cell with the same Parameters, children, hooks and settings. Its `__init__` does not run."""
    state = {name: value for name, value in vars(cell).items() if name != COMPILED}
    new = object.__new__(kind)
    new.__setstate__(state | {"_flags": dict(cell._flags), "_buffer_names": dict(cell._buffer_names)})
    return new


def replace_child(parent: Cell, old: Cell, new: Cell) -> None:
    """Under each name that it has there. No Parameter is renamed."""
    for name in [name for name, child in parent._cells.items() if child is old]:
        parent._cells[name] = new
