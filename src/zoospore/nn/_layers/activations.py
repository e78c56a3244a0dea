"""Activation functions as layers."""

from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._kernels import activation, mathematics
from zoospore._tensor.tensor import Tensor


class ReLU(Cell):
    """`max(input, 0)`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, input: Tensor) -> Tensor:
        return activation.relu(input)


class ReLU6(Cell):
    """`min(max(x, 0), 6)`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.relu6(x)


class LeakyReLU(Cell):
    """`x`, times `alpha` where it is negative."""

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = alpha

    def construct(self, x: Tensor) -> Tensor:
        return activation.leaky_relu(x, self.alpha)


class Sigmoid(Cell):
    """The logistic function."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.sigmoid(x)


class Tanh(Cell):
    """The hyperbolic tangent."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return mathematics.tanh(x)


class SiLU(Cell):
    """`x * sigmoid(x)`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.silu(x)


class GELU(Cell):
    """The Gaussian error linear unit; by default its tanh approximation."""

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        self.approximate = approximate

    def construct(self, x: Tensor) -> Tensor:
        return activation.gelu(x, "tanh" if self.approximate else "none")


class Softmax(Cell):
    """Exponentials that sum to one along an axis."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, input: Tensor) -> Tensor:
        return activation.softmax(input, self.axis)


class LogSoftmax(Cell):
    """The logarithm of Softmax."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: Tensor) -> Tensor:
        return activation.log_softmax(x, self.axis)


_BY_NAME = {
    kind.__name__.lower(): kind
    for kind in (ReLU, ReLU6, LeakyReLU, Sigmoid, Tanh, SiLU, GELU, Softmax, LogSoftmax)
}


def get_activation(name: str | None, prim_name: str | None = None) -> Any:
    """A new activation layer from its name in lower case; None for None."""
    if name is None:
        return None
    return _BY_NAME[checks.one_of(prim_name or "get_activation", "activation", name, _BY_NAME)]()
