"""`save_graphs`: a graph as it is after each pass, in files."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path

from zoospore._core.context import get_context
from zoospore._graph.ir.graph import Graph
from zoospore._graph.ir.printer import as_python


def saver() -> Callable[[str, Graph], None]:
    """A function that writes one graph's stages into a new folder, or does nothing if none are wanted."""
    if not get_context("save_graphs") and os.environ.get("MS_DEV_SAVE_GRAPHS", "0") in ("", "0"):
        return lambda stage, graph: None
    folder = _new_folder(Path(os.environ.get("MS_DEV_SAVE_GRAPHS_PATH") or get_context("save_graphs_path")))
    steps = itertools.count()

    def save(stage: str, graph: Graph) -> None:
        (folder / f"{next(steps):02}_{stage}.ir").write_text(as_python(graph) + "\n", encoding="utf-8")

    return save


def _new_folder(root: Path) -> Path:
    """Earlier runs and other ranks may write to the same place."""
    number = 0
    while True:
        try:
            (folder := root / f"graph_{number}").mkdir(parents=True)
        except FileExistsError:
            number += 1
        else:
            return folder
