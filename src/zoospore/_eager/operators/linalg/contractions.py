"""Products of vectors and tensors along chosen axes, and traces."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import autocast, checks, promotion
from zoospore._core.dtypes import Type, is_integral, torch_dtype
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.linalg import halves
from zoospore._eager.operators.linalg.products import matrices, of_rank, product

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _contract(
    operator: str, x: torch.Tensor, y: torch.Tensor, of_x: Sequence[int], of_y: Sequence[int]
) -> Tensor:
    of_x, of_y = (
        [checks.axis(operator, a, x.ndim) for a in of_x],
        [checks.axis(operator, a, y.ndim) for a in of_y],
    )
    if (of_x and not (x.ndim and y.ndim)) or [x.shape[a] for a in of_x] != [y.shape[a] for a in of_y]:
        raise ValueError(
            f"For '{operator}', the axes {of_x} of shape {tuple(x.shape)} do not match "
            f"the axes {of_y} of shape {tuple(y.shape)}."
        )
    x, y = autocast.lowered((x, y))
    kernel, in_blocks = (partial(form, dims=[of_x, of_y]) for form in (torch.tensordot, halves.tensordot))
    return wrap(product(operator, kernel, x, y, in_blocks=in_blocks))


def tensor_dot(x1: Tensor, x2: Tensor, axes: Any) -> Tensor:
    """Sums products over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes."""
    x, y = unwrap("tensor_dot", x1, "x1"), unwrap("tensor_dot", x2, "x2")
    if not isinstance(axes, tuple | list):
        count = checks.integer("tensor_dot", "axes", axes, 0)
        return _contract("tensor_dot", x, y, range(-count, 0), range(count))
    if len(axes) != 2:
        raise ValueError(f"For 'tensor_dot', 'axes' must be an int or a pair, but got {axes!r}.")
    return _contract("tensor_dot", x, y, *(checks.integers("tensor_dot", "axes", side) for side in axes))


def dot(input: Tensor, other: Tensor) -> Tensor:
    """Sums products over the last axis of `input` and the last but one of `other`, or its only one."""
    x, y = unwrap("dot", input), unwrap("dot", other, "other")
    return _contract("dot", x, y, [-1], [-2 if y.ndim > 1 else -1])


def vector_dot(input: Tensor, other: Tensor) -> Tensor:
    """The dot product of two vectors."""
    vectors = of_rank("dot", input, "input", 1), of_rank("dot", other, "other", 1)
    return wrap(product("dot", torch.dot, *autocast.widest(vectors)))


def batch_dot(x1: Tensor, x2: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    """`dot` for each pair of samples along the first axis, over one axis of each."""
    x, y = matrices("batch_dot", x1, "x1"), matrices("batch_dot", x2, "x2")
    if axes is None:
        axes = (x.ndim - 1, max(y.ndim - 2, 1))
    first, second = checks.per_axis("batch_dot", "axes", axes, 2, -max(x.ndim, y.ndim))
    first, second = checks.axis("batch_dot", first, x.ndim), checks.axis("batch_dot", second, y.ndim)
    if not first or not second:
        raise ValueError(f"For 'batch_dot', 'axes' cannot name the batch axis, but got {axes}.")
    if (x.shape[0], x.shape[first]) != (y.shape[0], y.shape[second]):
        raise ValueError(
            f"For 'batch_dot', the shapes {tuple(x.shape)} and {tuple(y.shape)} must agree in the batch "
            f"and in the axes {first} and {second}."
        )
    x, y = x.movedim(first, -1), y.movedim(second, 1)
    (count, *rows, size), columns = x.shape, y.shape[2:]
    x, y = x.reshape(count, math.prod(rows), size), y.reshape(count, size, math.prod(columns))
    found = product("batch_dot", torch.bmm, *autocast.lowered((x, y)), in_blocks=halves.matmul)
    return wrap(found.reshape(count, *([*rows, *columns] or [1])))


def _promoted(operator: str, input: Tensor, other: Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    unwrap(operator, input), unwrap(operator, other, "other")
    return promotion.tensor_operands(operator, input, other)


def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sums products over the last axis of both. A 0-d operand just multiplies."""
    x, y = _promoted("inner", input, other)
    return _contract("inner", x, y, [-1], [-1]) if x.ndim and y.ndim else wrap(x * y)


def vecdot(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
    """The sum of `conj(x) * y` along an axis, after broadcasting."""
    left, right = _promoted("vecdot", x, y)
    along = checks.axis("vecdot", axis, len(checks.broadcast("vecdot", left.shape, right.shape)))
    if not left.dtype.is_floating_point:
        return wrap((left.conj_physical() * right).sum(along))
    return wrap((promotion.widened(left) * promotion.widened(right)).sum(along).to(left.dtype))


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The product of each element of one vector with each of another."""
    x, y = _promoted("outer", input, vec2)
    for vector in (x, y):
        checks.rank("outer", vector, 1)
    return wrap(torch.outer(x, y))


def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a copy of `other` for each element of `input`, scaled by it."""
    x, y = _promoted("kron", input, other)
    return wrap(torch.kron(x.contiguous(), y.contiguous()))


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product along `dim`, by default the first axis of size 3."""
    x, y = autocast.widest((unwrap("cross", input), unwrap("cross", other, "other")))
    checks.same_dtype("cross", x, y)
    shape = checks.broadcast("cross", x.shape, y.shape)
    candidates = range(len(shape)) if dim is None or not shape else [checks.axis("cross", dim, len(shape))]
    along = next((axis for axis in candidates if shape[axis] == 3), None)
    if along is None:
        raise checks.OperandError(
            f"For 'cross', the vectors must have size 3, but got shape {shape}, dim {dim}."
        )
    dtype = x.dtype
    if dtype.is_floating_point:
        x, y = promotion.widened(x), promotion.widened(y)
    return wrap(
        checks.run("cross", torch.linalg.cross, x.expand(shape), y.expand(shape), dim=along).to(dtype)
    )


def diagonal_sum(
    input: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Type | None = None
) -> Tensor:
    """The sums along the diagonals of two axes; int64 for integers unless `dtype` is given."""
    x = matrices("trace", input)
    first, second = checks.axis("trace", axis1, x.ndim), checks.axis("trace", axis2, x.ndim)
    if first == second:
        raise ValueError(f"For 'trace', 'axis1' and 'axis2' must differ, but got {axis1} and {axis2}.")
    wanted = torch_dtype(dtype, torch.int64 if is_integral(x.dtype) else x.dtype)
    return wrap(x.diagonal(checks.integer("trace", "offset", offset), first, second).sum(-1, dtype=wanted))


def wide_trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal; int64 for integers."""
    if matrices("trace", input).ndim > 2:
        raise checks.OperandError(f"For 'trace', the input must be a matrix, but got shape {input.shape}.")
    return diagonal_sum(input)


def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal, in its dtype."""
    return wrap(wide_trace(input)._data.to(input._data.dtype))


def tridiagonal_matmul(superdiag: Tensor, maindiag: Tensor, subdiag: Tensor, rhs: Tensor) -> Tensor:
    """Multiplies `rhs` by the matrix whose three diagonals are given as rows."""
    name = "TridiagonalMatMul"
    x = matrices(name, rhs, "rhs")
    bands = [unwrap(name, band, "a diagonal") for band in (superdiag, maindiag, subdiag)]
    if any(band.shape != (shape := (*x.shape[:-2], 1, x.shape[-2])) for band in bands):
        raise ValueError(f"For '{name}', each diagonal must have shape {shape}.")
    return wrap(product(name, _banded, *[band.mT for band in bands], x))


def _banded(above: torch.Tensor, main: torch.Tensor, below: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    edge = torch.zeros_like(x[..., :1, :])
    from_next = torch.cat([above[..., :-1, :] * x[..., 1:, :], edge], -2)
    from_previous = torch.cat([edge, below[..., 1:, :] * x[..., :-1, :]], -2)
    return main * x + from_next + from_previous
