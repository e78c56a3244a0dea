"""The note of a checkpoint. It is stored as JSON, and is no entry of the loaded dict."""

import json
from typing import Any, NotRequired, TypedDict

import numpy as np

#: The states of NumPy's, Python's and the transforms' global generators, by name.
Generators = dict[str, Any]


class Draws(TypedDict):
    """Where the random streams stand."""

    rank: int
    #: A stream's seed and offset.
    main: tuple[int, int]
    #: With an operator's `seed` argument before them.
    seeded: list[tuple[int, int, int]]
    #: Those of Primitives and Generators, each after its attribute path, or "" if the network has no such.
    own: list[tuple[str, int, int]]


class Value(TypedDict):
    crc: int
    #: The bytes in base 64; None if they are too many for a note.
    content: str | None


class Bookmark(TypedDict):
    """A place in a dataset: the next row is in the pass `number`, after `rows` others."""

    size: int
    number: int
    rows: int
    seeds: list[tuple[int | None, int]]
    #: The generators as this pass found them, if the run has drawn from them since.
    generators: Generators


class Position(TypedDict):
    """How far `Model.train` has come."""

    #: The epoch under way, the steps done in it, and whether those are all.
    epoch: int
    step: int
    is_complete: bool
    #: The steps of all epochs so far, and the epoch with which the run is to end.
    steps: int
    last_epoch: int
    #: Those of `set_seed` and of the datasets.
    seeds: tuple[int | None, int | None]
    #: Only those that the run has drawn from.
    generators: Generators
    data: Bookmark | None
    #: The last step's loss, if a callback watches the run.
    loss: float | None
    #: The numbers of callbacks and of the loss scale manager, by the name of the class.
    counters: dict[str, dict[str, object]]
    #: Scalar Parameters that callbacks changed after the save: the saved value, and the later one.
    changed: dict[str, tuple[float, float]]


class Note(TypedDict):
    draws: Draws
    #: Tensors that are state but not among the Parameters, by attribute path.
    values: dict[str, Value]
    position: NotRequired[Position]


def _plain(number: np.generic) -> object:
    return number.item()


def encoded(note: Note | None) -> str:
    return "" if note is None else json.dumps(note, separators=(",", ":"), default=_plain)


def decoded(text: str) -> Note:
    note: Note = json.loads(text)
    return note
