"""Methods that draw random numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from zoospore._core.holder import Holder

if TYPE_CHECKING:
    pass


class SamplingMethods(Holder):
    __slots__ = ()
