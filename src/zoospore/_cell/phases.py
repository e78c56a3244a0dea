"""`Cell.phase`. MindSpore keeps a graph for each, so programs set a phase's flags only until it has one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zoospore._cell.cell import Cell

#: The phases that `set_train` chooses between. Their graphs follow every flag.
MODES = ("predict", "train")
#: Flags that our own methods set, and that every graph follows.
_FOLLOWED = frozenset(["training", "fp16", "fp32", "bf16"])


class Phases:
    def __init__(self) -> None:
        self._flags: dict[str, list[tuple[Cell, str, object]]] = {}

    def call(
        self, cell: Cell, phase: str, run: Callable[..., object], /, *args: object, **kwargs: object
    ) -> object:
        """`run`, with the flags of `cell` and those below it as they were at the phase's first call."""
        if phase not in self._flags and phase not in MODES:
            self._flags[phase] = [
                (each, name, getattr(each, name))
                for _, each in cell.cells_and_names()
                for name in each.get_flags()
                if name not in _FOLLOWED
            ]
        changed = [
            (each, name, then, now)
            for each, name, then in self._flags.get(phase, ())
            if (now := getattr(each, name)) is not then
        ]
        for each, name, then, _ in changed:
            setattr(each, name, then)
        try:
            return run(*args, **kwargs)
        finally:
            for each, name, _, now in changed:
                setattr(each, name, now)
