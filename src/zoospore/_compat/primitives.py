"""Primitives that `ops` does not list, whose arguments or results are not those of a function."""

from collections.abc import Sequence

import torch

from zoospore import mint, ops
from zoospore._core import random, staging
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg import factorizations
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

#: Those of `ops.auto_generate`.
# fmt: off
__all__ = [
    "Diagonal", "DiagonalView", "DropoutExt", "EluExt", "GroupNorm", "LayerNormExt", "OneHotExt", "Scatter",
    "SliceExt", "SliceExtView", "StackExt",
]
# fmt: on


class Diagonal(Primitive):
    def __init__(self, offset: int = 0, dim1: int = 0, dim2: int = 1) -> None:
        self.offset, self.dim1, self.dim2 = offset, dim1, dim2

    def __call__(self, input: Tensor) -> Tensor:
        return ops.diagonal(input, self.offset, self.dim1, self.dim2)


@staging.opaque
def _uniform(shape: Sequence[int], place: Tensor) -> Tensor:
    stream = random.Stream.at(0, 0)
    stream._data = unwrap("DropoutExt", place)
    return wrap(stream.draw("uniform", shape, torch.float32))


class DropoutExt(Primitive):
    """Draws at the place that `Generator._step` gave. The mask has a bool for each element, not a bit."""

    def __call__(self, input: Tensor, p: float, seed: Tensor, offset: Tensor) -> tuple[Tensor, Tensor]:
        mask = _uniform(input.shape, mint.stack([seed, offset])) >= p
        return mint.where(mask, input if p == 1 else input / (1 - p), mint.zeros_like(input)), mask


class Eigh(Primitive):
    def __init__(self, compute_eigenvectors: bool = True, lower: bool = True) -> None:
        self.compute_eigenvectors, self.lower = compute_eigenvectors, lower

    def __call__(self, a: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        values, vectors = factorizations.eigh(a, self.lower)
        return (values, vectors) if self.compute_eigenvectors else values


class EluExt(Primitive):
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def __call__(self, input: Tensor) -> Tensor:
        return mint.nn.functional.elu(input, self.alpha)


def _statistics(x: Tensor, axes: tuple[int, ...], keep: bool, eps: float) -> tuple[Tensor, Tensor]:
    """The mean, and the reciprocal of the standard deviation."""
    return mint.mean(x, axes, keep), mint.rsqrt(mint.var(x, axes, correction=0, keepdim=keep) + eps)


class GroupNorm(Primitive):
    def __call__(
        self,
        input: Tensor,
        num_groups: int,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        eps: float = 1e-5,
    ) -> tuple[Tensor, Tensor, Tensor]:
        result = mint.nn.functional.group_norm(input, num_groups, weight, bias, eps)
        return result, *_statistics(input.reshape(input.shape[0], num_groups, -1), (2,), False, eps)


class LayerNormExt(Primitive):
    def __call__(
        self,
        input: Tensor,
        normalized_shape: Sequence[int],
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        eps: float = 1e-5,
    ) -> tuple[Tensor, Tensor, Tensor]:
        result = mint.nn.functional.layer_norm(input, normalized_shape, weight, bias, eps)
        return result, *_statistics(input.float(), tuple(range(-len(normalized_shape), 0)), True, eps)


class OneHotExt(Primitive):
    def __init__(self, axis: int = -1) -> None:
        self.axis = axis

    def __call__(self, tensor: Tensor, num_classes: int, on_value: Operand, off_value: Operand) -> Tensor:
        depth = tensor.max() + 1 if num_classes == -1 else num_classes
        return ops.one_hot(tensor, depth, on_value, off_value, self.axis)


class Scatter(Primitive):
    def __call__(self, input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str = "none") -> Tensor:
        if reduce == "none":
            return mint.scatter(input, dim, index, src)
        return mint.clone(input).scatter_(dim, index, src, reduce=reduce)


class SliceExt(Primitive):
    def __call__(self, input: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
        return input[(*[slice(None)] * range(input.ndim)[dim], slice(start, end, step))]


class StackExt(Primitive):
    def __init__(self, dim: int = 0) -> None:
        self.dim = dim

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        return mint.stack(tensors, self.dim)


DiagonalView, SliceExtView = Diagonal, SliceExt
