"""MindSpore's private form of mixed precision: a strategy, for `Cell.amp_strategy` or for a block of code."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum

from zoospore import amp
from zoospore._cell.cell import Cell
from zoospore._core import autocast, checks, staging
from zoospore._core.dtypes import Type
from zoospore.ops._primitive import built_in_class

__all__ = ["AmpLevel", "AmpStrategy", "create_amp_strategy", "pop_amp_strategy", "push_amp_strategy"]

#: The operators that the level "auto" runs in the low precision, and those that it runs in float32.
_LOWERED = """
    Addbmm Addmm Addmv Baddbmm BatchMatMul BatchMatMulExt Conv2D Conv2DExt Conv2DTranspose Conv3D Conv3DExt
    Conv3DTranspose ConvTranspose2D Convolution Dense Einsum MatMul MatMulExt Mv PReLU
"""
_FULL = """
    ACos Asin BCEWithLogitsLoss BatchNorm BatchNormExt Cdist Cosh CumProd CumSum CumsumExt Erfinv Exp Expm1
    GroupNorm KLDivLoss L1LossExt LayerNorm LayerNormExt Log Log10 Log1p Log2 LogSoftmax MSELossExt
    MultiMarginLoss MultilabelMarginLoss NLLLoss NLLLoss2d Norm Pdist Pow ProdExt Reciprocal ReduceProd Renorm
    Rsqrt Sinh SmoothL1Loss SoftMarginLoss Softmax Softplus SoftplusExt SumExt Tan TripletMarginLoss
"""
AUTO_WHITE_LIST, AUTO_BLACK_LIST = ([*map(built_in_class, names.split())] for names in (_LOWERED, _FULL))
#: The positions of the inputs that an operator has cast. An empty list means all, as it does for each here.
CAST_ARGUMENTS = defaultdict[type, list[int]](list)

_Operators = Sequence[tuple[str, Sequence[int]]]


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
    amp_level: AmpLevel, amp_dtype: Type, white_list: _Operators, black_list: _Operators
) -> AmpStrategy:
    for given, usual in ((white_list, _LOWERED), (black_list, _FULL)):
        if given and {(name, *positions) for name, positions in given} != {(name,) for name in usual.split()}:
            raise NotImplementedError(
                "For 'create_amp_strategy', the lists of operators cannot be changed. "
                "Use amp.custom_mixed_precision(), or to_float() on the Cells in question."
            )
    return AmpStrategy(AmpLevel(amp_level), amp_dtype)


class _Pushed(threading.local):
    def __init__(self) -> None:
        self.scopes: list[ExitStack] = []


_pushed = _Pushed()


def push_amp_strategy(
    amp_level: AmpLevel, amp_dtype: Type, white_list: _Operators, black_list: _Operators
) -> None:
    """Turns the level "auto" on for this thread, or with "O0" off, until `pop_amp_strategy`."""
    staging.eager_only("mixed precision is switched by hand")
    level = create_amp_strategy(amp_level, amp_dtype, white_list, black_list).level
    checks.one_of("push_amp_strategy", "amp_level", level.value, ("O0", "auto"))
    _pushed.scopes.append(scope := ExitStack())
    scope.enter_context(autocast.enabled(amp_dtype._torch, lambda: level is AmpLevel.AmpO0))


def pop_amp_strategy() -> None:
    staging.eager_only("mixed precision is switched by hand")
    if not _pushed.scopes:
        raise RuntimeError("For 'pop_amp_strategy', no strategy has been pushed.")
    _pushed.scopes.pop().close()
