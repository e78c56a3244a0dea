"""Norms and distances."""

from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.linalg import norms
from zoospore._eager.operators.math import arithmetic
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class L2Normalize(Primitive):
    """Scales vectors to length one: `x / sqrt(max(sum(x ** 2), epsilon))`.

    Args:
        axis: the axis to sum over. The default is the first, not the last.
        epsilon: the least sum of squares. With the default, a vector shorter than 0.01 stays shorter than
            one.

    Inputs:
        x: a Tensor of floats.

    Outputs:
        A Tensor of the same shape and dtype.

    Examples:
        >>> print(ops.L2Normalize(axis=1)(Tensor([[3.0, 4.0], [0.0, 0.0]])))
        [[0.6 0.8]
         [0.  0. ]]
    """

    def __init__(self, axis: Axes = 0, epsilon: float = 1e-4) -> None:
        super().__init__()
        self.axis = axis
        self.epsilon = epsilon

    def __call__(self, x: Tensor) -> Tensor:
        return norms.l2_normalize(x, self.axis, self.epsilon)


class L2Loss(Primitive):
    """Half the sum of squares."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return norms.square_sum("L2Loss", input_x, 0.5)


class SquareSumAll(Primitive):
    """The sums of squares of two tensors."""

    def __call__(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return norms.square_sum("SquareSumAll", x), norms.square_sum("SquareSumAll", y)


class LpNorm(Primitive):
    """The `p`-norm along `axis`, or `epsilon` if that is more."""

    def __init__(self, axis: Axes, p: int = 2, keep_dims: bool = False, epsilon: float = 1e-12) -> None:
        super().__init__()
        self.axis = axis
        self.p = p
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)
        self.epsilon = epsilon

    def __call__(self, input: Tensor) -> Tensor:
        return arithmetic.maximum(norms.vector_norm(input, self.p, self.axis, self.keep_dims), self.epsilon)


class EuclideanNorm(Primitive):
    """The Euclidean norm along `axes`, in the input's dtype."""

    def __init__(self, keep_dims: bool = False) -> None:
        super().__init__()
        self.keep_dims = checks.flag(self.name, "keep_dims", keep_dims)

    def __call__(self, x: Tensor, axes: Any) -> Tensor:
        return norms.vector_norm(x, 2, axes, self.keep_dims).astype(x.dtype)


class NuclearNorm(Primitive):
    """The sum of the singular values of the matrices in the two axes `dim`."""

    def __init__(self, dim: Axes = None, keepdim: bool = False) -> None:
        super().__init__()
        self.dim = dim
        self.keepdim = checks.flag(self.name, "keepdim", keepdim)

    def __call__(self, x: Tensor) -> Tensor:
        return norms.matrix_norm(x, "nuc", self.dim, self.keepdim)


class Renorm(Primitive):
    """Scales down each slice along `dim` whose `p`-norm exceeds `maxnorm`."""

    def __init__(self, p: float, dim: int, maxnorm: float) -> None:
        super().__init__()
        self.p = p
        self.dim = dim
        self.maxnorm = maxnorm

    def __call__(self, x: Tensor) -> Tensor:
        return norms.renorm(x, self.p, self.dim, self.maxnorm)


class Cdist(Primitive):
    """The `p`-norm distance from each row of one input to each row of the other."""

    def __init__(self, p: float = 2.0) -> None:
        super().__init__()
        self.p = checks.number_in("Cdist", "p", p, 0)

    def __call__(self, input_x: Tensor, input_y: Tensor) -> Tensor:
        return norms.cdist(input_x, input_y, self.p)


class Pdist(Primitive):
    """The `p`-norm distances between all pairs of rows."""

    def __init__(self, p: float = 2.0) -> None:
        super().__init__()
        self.p = checks.number_in("Pdist", "p", p, 0)

    def __call__(self, x: Tensor) -> Tensor:
        return norms.pdist(x, self.p)
