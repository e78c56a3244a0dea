"""Dumping what chosen layers take and give."""

import json
import os
from pathlib import Path

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._distributed import groups
from zoospore._eager.autodiff.pullback import tensors_in
from zoospore._extensions.watching import tensordump
from zoospore.ops import Primitive

_MARKED_ONLY = 2
_SIDES = (("input", "output"), ("input",), ("output",))


class _Dumper:
    """A forward hook."""

    def __init__(self, stem: str, sides: tuple[str, ...]) -> None:
        self._stem, self._sides = stem, sides

    def __call__(self, cell: Cell, inputs: object, output: object) -> None:
        for side in self._sides:
            for at, tensor in enumerate(tensors_in(inputs if side == "input" else output)):
                tensordump(f"{self._stem}.{side}.{at}", tensor)


def _destination() -> tuple[Path, tuple[str, ...]] | None:
    if not (file := os.environ.get("MINDSPORE_DUMP_CONFIG")):
        return None
    settings = json.loads(Path(file).read_text()).get("common_dump_settings", {})
    if settings.get("dump_mode") != _MARKED_ONLY:
        return None
    if not (path := settings.get("path") or os.environ.get("MS_DIAGNOSTIC_DATA_PATH")):
        raise ValueError(f"For 'set_dump', {file!r} must give a 'path'.")
    for key, offered in (("iteration", "all"), ("saved_data", "tensor")):
        if settings.get(key, offered) != offered:
            raise NotImplementedError(f"For 'set_dump', zoospore offers only {key}={offered!r}.")
    sides = _SIDES[checks.one_of("set_dump", "input_output", settings.get("input_output", 0), range(3))]
    return Path(path, f"rank_{groups.place().rank}", settings.get("net_name", "Net")), sides


def set_dump(target: Cell | Primitive, enabled: bool = True) -> None:
    """Has each call of the Cell, and of those below it, save its inputs and outputs as `.npy` files.

    As in MindSpore, it does so only if the file `MINDSPORE_DUMP_CONFIG` has the `dump_mode` 2.
    """
    if not isinstance(target, Cell | Primitive) or not isinstance(enabled, bool):
        raise ValueError("For 'set_dump', expected a Cell or a Primitive, and a bool.")
    destination = _destination() if enabled else None
    if isinstance(target, Primitive):
        if destination is not None:
            raise NotImplementedError(
                "For 'set_dump', zoospore dumps Cells. For one value, use ops.tensordump."
            )
        target.add_prim_attr("dump", str(enabled).lower())
        return
    for path, cell in target.cells_and_names(name_prefix=type(target).__name__):
        cell.add_flags(dump=enabled)
        cell._hooks = tuple(entry for entry in cell._hooks if not isinstance(entry[1], _Dumper))
        if destination is not None:
            cell.register_forward_hook(_Dumper(str(destination[0] / path), destination[1]))
