"""The activation layers whose arguments differ from those of `nn`."""

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._eager.operators.nn import activation
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint._spellings import activations


class ReLU(Cell):
    """Replaces negative values by zero: `max(input, 0)`.

    Args:
        inplace: whether to write the result into the input.

    Inputs:
        input: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> mint.nn.ReLU()(Tensor([-1.0, 2.0])).tolist()
        [0.0, 2.0]
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return activation.relu(input, self.inplace)


class ReLU6(Cell):
    """`min(max(input, 0), 6)`."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return activations.relu6(input, self.inplace)


class SiLU(Cell):
    """The sigmoid linear unit, also called swish: `input * sigmoid(input)`.

    Args:
        inplace: whether to write the result into the input.

    Inputs:
        input: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> mint.nn.SiLU()(Tensor([0.0, 1.0])).tolist()
        [0.0, 0.7310...]
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return activations.silu(input, self.inplace)


class ELU(Cell):
    """`input` where it is positive, else `alpha * (exp(input) - 1)`."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.alpha, self.inplace = alpha, inplace

    def construct(self, input: Tensor) -> Tensor:
        return activations.elu(input, self.alpha, self.inplace)


class Hardtanh(Cell):
    """Limits the values to `[min_val, max_val]`."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.min_val, self.max_val, self.inplace = min_val, max_val, inplace

    def construct(self, input: Tensor) -> Tensor:
        return activations.hardtanh(input, self.min_val, self.max_val, self.inplace)


class Threshold(Cell):
    """`input` where it is above `threshold`, else `value`."""

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__()
        self.threshold, self.value, self.inplace = threshold, value, inplace

    def construct(self, input: Tensor) -> Tensor:
        return activations.threshold(input, self.threshold, self.value, self.inplace)


class GELU(Cell):
    """The Gaussian error linear unit: exact, or with `approximate='tanh'`."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = checks.one_of("GELU", "approximate", approximate, ("none", "tanh"))

    def construct(self, input: Tensor) -> Tensor:
        return activation.gelu(input, self.approximate)


class GLU(Cell):
    """The first half along `dim`, times the sigmoid of the second."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = checks.integer("GLU", "dim", dim)

    def construct(self, input: Tensor) -> Tensor:
        return activation.glu(input, self.dim)


class Softmax(Cell):
    """Exponentials that sum to one along `dim`, by default the last axis."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        return activations.softmax(input, self.dim)
