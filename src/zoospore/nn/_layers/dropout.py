"""Layers that zero a random part of their input in training."""

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.random import sampling
from zoospore._eager.tensor.tensor import Tensor


class Dropout(Cell):
    """In training, zeroes each element with probability `p` and divides the others by `1 - p`.

    The first positional argument is the probability to keep, so write `Dropout(p=0.1)`. A Cell starts in
    evaluation mode, in which this layer changes nothing: call `set_train()`.

    Args:
        keep_prob: `1 - p`, above 0. It counts only if `p` is None.
        p: the probability to drop, below 1.
        dtype: unused, as in MindSpore. The output has the input's dtype.

    Inputs:
        x: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> layer, x = nn.Dropout(p=0.5), ops.ones(100)
        >>> set(layer(x).tolist())
        {1.0}
        >>> sorted(set(layer.set_train()(x).tolist()))
        [0.0, 2.0]
    """

    def __init__(self, keep_prob: float = 0.5, p: float | None = None, dtype: Type = dtypes.float32) -> None:
        super().__init__()
        dropped = 1 - checks.number_in("Dropout", "keep_prob", keep_prob, 0, 1) if p is None else p
        if checks.number_in("Dropout", "p", dropped, 0, 1) == 1:
            raise ValueError("For 'Dropout', something must be kept: 'p' below 1, or 'keep_prob' above 0.")
        self.keep_prob, self.p = keep_prob, p
        # Programs shard it, and subclasses call it.
        self.dropout = ops.Dropout(1.0 - dropped)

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
    """In training, zeroes each element with probability `p` and divides the others by `1 - p`.

    This is `mint.nn.Dropout`. It changes nothing until `set_train()` is called.

    Args:
        p: the probability to drop.
        inplace: whether to write the result into the input.

    Inputs:
        x: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> sorted(set(mint.nn.Dropout(0.75).set_train()(mint.ones(100)).tolist()))
        [0.0, 4.0]
    """

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__(p)
        self.inplace = inplace

    def construct(self, x: Tensor) -> Tensor:
        return sampling.dropout_ext(x, self.p, self.training, self.inplace)


class Dropout2dExt(DropoutExt):
    """Drops whole channels with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return sampling.dropout2d_ext(x, self.p, self.training, self.inplace)
