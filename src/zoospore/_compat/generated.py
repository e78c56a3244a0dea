"""Primitives of `ops.auto_generate` that are not in `ops`: the class forms of `mint`'s functions."""

from collections.abc import Sequence

from zoospore import mint
from zoospore._core.dtypes import Type
from zoospore._eager.operators.math.elementwise import Number, Operand
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive


class AddExt(Primitive):
    def __call__(self, input: Tensor, other: Operand, alpha: Number = 1) -> Tensor:
        return mint.add(input, other, alpha=alpha)


class SubExt(Primitive):
    def __call__(self, input: Tensor, other: Operand, alpha: Number = 1) -> Tensor:
        return mint.sub(input, other, alpha=alpha)


class SumExt(Primitive):
    def __call__(
        self, input: Tensor, dim: Axes = None, keepdim: bool = False, dtype: Type | None = None
    ) -> Tensor:
        return mint.sum(input, dim, keepdim, dtype=dtype)


class SplitWithSize(Primitive):
    def __call__(self, input: Tensor, split_size: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
        return mint.split(input, split_size, dim)
