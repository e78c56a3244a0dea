"""Layers that zero a random part of their input in training."""

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.random import sampling
from zoospore._eager.tensor.tensor import Tensor


class Dropout(Cell):
    """Drops with probability `p` in training. The first positional argument is the probability to *keep*.

    The result has the input's dtype, whatever `dtype` says, as in MindSpore.
    """

    def __init__(self, keep_prob: float = 0.5, p: float | None = None, dtype: Type = dtypes.float32) -> None:
        super().__init__()
        dropped = 1 - checks.number_in("Dropout", "keep_prob", keep_prob, 0, 1) if p is None else p
        if checks.number_in("Dropout", "p", dropped, 0, 1) == 1:
            raise ValueError("For 'Dropout', something must be kept: 'p' below 1, or 'keep_prob' above 0.")
        self.keep_prob, self.p = keep_prob, p

    def construct(self, x: Tensor) -> Tensor:
        return sampling.dropout(x, 1 - self.keep_prob if self.p is None else self.p, self.training)

    def extend_repr(self) -> str:
        return f"keep_prob={self.keep_prob}" if self.p is None else f"p={self.p}"


class _Dropping(Cell):
    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = checks.number_in(type(self).__name__, "p", p, 0, 1)

    def extend_repr(self) -> str:
        return f"p={self.p}"


class Dropout1d(_Dropping):
    """Drops whole channels of `(N, C, L)` or `(C, L)` with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return sampling.dropout1d(x, self.p, self.training)


class Dropout2d(_Dropping):
    """Drops whole channels of `(N, C, H, W)` with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return sampling.dropout2d(x, self.p, self.training)


class Dropout3d(_Dropping):
    """Drops whole channels of `(N, C, D, H, W)` with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return sampling.dropout3d(x, self.p, self.training)


class DropoutExt(_Dropping):
    """Drops elements with probability `p`."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__(p)
        self.inplace = inplace

    def construct(self, x: Tensor) -> Tensor:
        return sampling.dropout_ext(x, self.p, self.training, self.inplace)


class Dropout2dExt(DropoutExt):
    """Drops whole channels with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return sampling.dropout2d_ext(x, self.p, self.training, self.inplace)
