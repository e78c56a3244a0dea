"""Norms, moments and other reductions as layers."""

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._eager.operators.linalg import norms
from zoospore._eager.operators.math import reduction
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.operators.optim import clipping
from zoospore._eager.tensor.tensor import Tensor


class Norm(Cell):
    """The Euclidean norm over `axis`; by default over all axes."""

    def __init__(self, axis: Axes = (), keep_dims: bool = False) -> None:
        super().__init__()
        self.axis, self.keep_dims = axis, keep_dims

    def construct(self, x: Tensor) -> Tensor:
        return norms.vector_norm(x, 2, self.axis, self.keep_dims)

    def extend_repr(self) -> str:
        return f"axis={self.axis}, keep_dims={self.keep_dims}"


class ClipByNorm(Cell):
    """Scales a Tensor down where its Euclidean norm is too large: `x * clip_norm / max(norm(x), clip_norm)`.

    Args:
        axis: the axis or axes over which the norm is taken; all for None.

    Inputs:
        x: a float Tensor.
        clip_norm: the largest norm, as a number or a Tensor that broadcasts to `x`.

    Outputs:
        A Tensor of the shape of `x`.

    Examples:
        >>> nn.ClipByNorm(axis=1)(Tensor([[6.0, 8.0], [1.0, 2.0]]), Tensor(5.0)).tolist()
        [[3.0, 4.0], [1.0, 2.0]]
    """

    def __init__(self, axis: Axes = None) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: Tensor, clip_norm: Operand) -> Tensor:
        return clipping.clip_slices(x, clip_norm, self.axis)


class Moments(Cell):
    """The mean and the biased variance over `axis`."""

    def __init__(self, axis: Axes = None, keep_dims: bool | None = None) -> None:
        super().__init__()
        self.axis, self.keep_dims = axis, bool(keep_dims)

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        variance, mean = reduction.var_mean(x, self.axis, 0, self.keep_dims)
        return mean, variance


class ReduceLogSumExp(Cell):
    """`log(sum(exp(x)))` over `axis`, without overflow."""

    def __init__(self, axis: Axes, keep_dims: bool = False) -> None:
        super().__init__()
        self.axis, self.keep_dims = axis, keep_dims

    def construct(self, x: Tensor) -> Tensor:
        return reduction.logsumexp(x, self.axis, self.keep_dims)


class L1Regularizer(Cell):
    """`scale` times the sum of the weights' magnitudes."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = float(checks.number_in("L1Regularizer", "scale", scale, 0))
        if self.scale in (0, float("inf")):
            raise ValueError(f"For 'L1Regularizer', 'scale' must be positive and finite, but got {scale}.")

    def construct(self, weights: Tensor) -> Tensor:
        penalty: Tensor = norms.vector_norm(weights, 1) * self.scale
        return penalty
