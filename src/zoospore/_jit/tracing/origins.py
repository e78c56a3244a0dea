"""Finds the user's line, the Cell and the MindSpore operator behind a recorded node."""

import bisect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import cast

from zoospore._core.notices import PACKAGE_FOLDER, is_user_frame
from zoospore._core.torch_private import differentiated_tape_position, next_tape_position
from zoospore._graph.ir.graph import Origin

_OPERATORS = os.path.join(PACKAGE_FOLDER, "_eager", "operators", "")


class Origins:
    def __init__(self) -> None:
        #: The innermost Cell, and the innermost pipeline stage.
        self._cell, self._stage = "", cast(int | None, None)
        self._fixed: Origin | None = None
        self._tape_positions: list[int] = []
        self._forward: list[Origin] = []

    @contextmanager
    def fixed(self, origin: Origin) -> Iterator[None]:
        """A node that is recorded again keeps its origin."""
        before, self._fixed = self._fixed, origin
        try:
            yield
        finally:
            self._fixed = before

    @contextmanager
    def inside(self, cell: str, stage: int | None) -> Iterator[None]:
        before = self._cell, self._stage
        self._cell, self._stage = cell, self._stage if stage is None else stage
        try:
            yield
        finally:
            self._cell, self._stage = before

    def current(self) -> Origin:
        """A node of the backward pass gets the origin of the operator that it differentiates."""
        position = None if self._fixed else differentiated_tape_position()
        if position is not None and (at := bisect.bisect(self._tape_positions, position)) < len(
            self._forward
        ):
            origin = self._forward[at]
            origin = origin._replace(operator=f"{origin.operator.removesuffix(' gradient')} gradient")
        else:
            origin = self._fixed or self._from_stack()
        self._tape_positions.append(next_tape_position())
        self._forward.append(origin)
        return origin

    def _from_stack(self) -> Origin:
        operator = ""
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and not is_user_frame(frame):
            code = frame.f_code
            if code.co_filename.startswith(_OPERATORS) and code.co_name[0].isalpha():
                operator = code.co_name
            frame = frame.f_back
        if frame is None:
            return Origin(cell=self._cell, stage=self._stage)
        return Origin(frame.f_code.co_filename, frame.f_lineno, self._cell, operator, self._stage)
