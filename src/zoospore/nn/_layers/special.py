"""Special functions as layers."""

from zoospore._cell.cell import Cell
from zoospore._eager.operators.math import special
from zoospore._eager.tensor.tensor import Tensor


class LGamma(Cell):
    """The logarithm of the gamma function's magnitude."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return special.lgamma(x)


class DiGamma(Cell):
    """The derivative of LGamma."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return special.digamma(x)


class IGamma(Cell):
    """The regularised lower incomplete gamma function, of shape `a` at `x`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, a: Tensor, x: Tensor) -> Tensor:
        return special.igamma(a, x)


class LBeta(Cell):
    """The logarithm of the beta function."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        return special.lbeta(x, y)
