"""MindSpore's private form of mixed precision: a strategy, which is assigned to `Cell.amp_strategy`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from zoospore import amp
from zoospore._cell.cell import Cell
from zoospore._core.dtypes import Type

__all__ = ["AmpLevel", "AmpStrategy", "create_amp_strategy"]


class AmpLevel(Enum):
    AmpO0 = "O0"
    AmpO1 = "O1"
    AmpO2 = "O2"
    AmpO3 = "O3"
    AmpAuto = "auto"


@dataclass(frozen=True)
class AmpStrategy:
    level: AmpLevel
    dtype: Type

    def __call__(self, cell: Cell) -> None:
        if self.level is AmpLevel.AmpO3:
            # Unlike `auto_mixed_precision`, a strategy does not cast the results back.
            cell.to_float(self.dtype)
        elif self.level is not AmpLevel.AmpO0:
            amp.auto_mixed_precision(cell, self.level.value, self.dtype)

    def get_amp_level(self) -> AmpLevel:
        return self.level

    def get_amp_dtype(self) -> Type:
        return self.dtype


def create_amp_strategy(
    amp_level: AmpLevel, amp_dtype: Type, white_list: Sequence[object], black_list: Sequence[object]
) -> AmpStrategy:
    if white_list or black_list:
        raise NotImplementedError(
            "For 'create_amp_strategy', lists of operators are not supported. "
            "Use amp.custom_mixed_precision(), or to_float() on the Cells in question."
        )
    return AmpStrategy(AmpLevel(amp_level), amp_dtype)
