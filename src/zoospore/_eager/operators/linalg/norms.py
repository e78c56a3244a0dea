"""Vector and matrix norms, and distances. The gradient of a norm at zero is zero."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import autocast, checks, promotion
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math.reduction import Axes

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _values(operator: str, input: object, dtype: Type | None = None) -> torch.Tensor:
    x = unwrap(operator, input)
    return promotion.as_float(x if dtype is None else x.to(torch_dtype(dtype)))


def lengths(operator: str, x: torch.Tensor, order: Any, axis: Axes, keep: bool) -> torch.Tensor:
    """The vector norms of a payload of floats, in 32 bits at least."""
    if isinstance(order, str):
        raise TypeError(f"For '{operator}', the order of a vector norm must be a number, but got {order!r}.")
    axes = checks.axes(operator, axis, x.ndim) or None
    found: torch.Tensor = checks.run(
        operator, torch.linalg.vector_norm, promotion.widened(x), float(order), axes, keep
    )
    return found


def vector_norm(
    x: Tensor, ord: float = 2, axis: Axes = None, keepdims: bool = False, *, dtype: Type | None = None
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)`. The order 0 counts non-zero elements; ±inf take the extremes."""
    values = _values("vector_norm", x, dtype)
    return wrap(lengths("vector_norm", values, ord, axis, bool(keepdims)).to(values.dtype.to_real()))


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    axis: Axes = (-2, -1),
    keepdims: bool = False,
    *,
    dtype: Type | None = None,
) -> Tensor:
    """Frobenius or nuclear; or for ±1, ±2 and ±inf, an extreme column sum, singular value or row sum."""
    x = _values("matrix_norm", A, dtype)
    axes = checks.axes("matrix_norm", axis, x.ndim)
    if len(axes) != 2:
        raise ValueError(f"For 'matrix_norm', a matrix has two axes, but got {axis} for shape {A.shape}.")
    checks.one_of("matrix_norm", "ord", ord, _MATRIX_ORDERS)
    found = checks.run(
        "matrix_norm", torch.linalg.matrix_norm, promotion.widened(x), ord, axes, bool(keepdims)
    )
    return wrap(found.to(x.dtype.to_real()))


def norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: Type | None = None,
) -> Tensor:
    """A vector norm over one axis, or a matrix norm over two. Without `ord`, the Euclidean norm."""
    count = len(checks.axes("norm", dim, unwrap("norm", A).ndim))
    if ord is None or count < 2:
        return vector_norm(A, 2 if ord is None else ord, dim, keepdim, dtype=dtype)  # type: ignore[arg-type]
    if count > 2:
        raise ValueError(f"For 'norm', 'ord' needs one axis or two, but got dim={dim} for shape {A.shape}.")
    return matrix_norm(A, ord, dim, keepdim, dtype=dtype)


def cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """The condition number `norm(A) * norm(inverse(A))`; by default the ratio of the extreme singular
    values.
    """
    x, order = _values("cond", A), checks.one_of("cond", "p", p, (None, *_MATRIX_ORDERS))
    if x.ndim < 2 or not x.numel():
        raise ValueError(f"For 'cond', expected matrices with elements, but got shape {A.shape}.")
    wide = promotion.widened(x)
    if order in (None, 2, -2):
        values = checks.run("cond", torch.linalg.svdvals, wide)
        found = values[..., -1] / values[..., 0] if order == -2 else values[..., 0] / values[..., -1]
    else:
        inverse, singular = checks.run("cond", torch.linalg.inv_ex, wide)
        found = torch.linalg.matrix_norm(wide, order) * torch.linalg.matrix_norm(inverse, order)
        found = found.masked_fill(singular != 0, math.inf)
    return wrap(found.to(x.dtype.to_real()))


def lenient_norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: Type | None = None,
) -> Tensor:
    """A vector norm over one axis, or a matrix norm over two.

    Without `ord` it is `sqrt(sum(abs(A) ** 2))` over any number of axes. For a vector, the order `p` gives
    `sum(abs(A) ** p) ** (1 / p)`; 0 counts the non-zero elements, and inf and -inf take the largest and
    smallest magnitude.

    For a matrix, 'fro' is the Frobenius norm and 'nuc' the sum of the singular values. 1, 2 and inf give the
    largest column sum, singular value and row sum, and their negatives the smallest. As in MindSpore, only
    the int 2 asks for a singular value; the float 2.0 means the same as no `ord`.

    Args:
        A: a Tensor.
        ord: the order of the norm.
        dim: an axis or a pair of axes; by default all.
        keepdim: whether those axes stay, with size one.
        dtype: the dtype to convert `A` to first.

    Returns:
        A real float Tensor without those axes.

    Examples:
        >>> x = Tensor([[3.0, 0.0], [0.0, -4.0]])
        >>> print(ops.norm(x), ops.norm(x, 2), ops.norm(x, 2.0), ops.norm(x, 1, dim=1))
        5.0 4.0 5.0 [3. 4.]
    """
    # Gradient clipping in published programs counts on it: only the int 2 asks for a singular value.
    return norm(A, None if isinstance(ord, float) and ord == 2 else ord, dim, keepdim, dtype=dtype)


def square_sum(operator: str, input: Tensor, scale: float = 1.0) -> Tensor:
    """The sum of the squares of all elements, times `scale`."""
    x = checks.floating(operator, unwrap(operator, input))
    return wrap((promotion.widened(x).square().sum() * scale).to(x.dtype))


def normalize(input: Tensor, p: float = 2.0, dim: Axes = 1, eps: float = 1e-12) -> Tensor:
    """The input divided by its `p`-norm along `dim`, or by `eps` if that is more."""
    x = _values("normalize", input)
    return wrap((x / lengths("normalize", x, p, dim, True).clamp_min(eps)).to(x.dtype))


def l2_normalize(input: Tensor, axis: Axes, epsilon: float) -> Tensor:
    """`x / sqrt(max(sum(x ** 2), epsilon))`."""
    x = checks.floating("L2Normalize", unwrap("L2Normalize", input))
    wide = promotion.widened(x)
    squares = (wide * wide).sum(checks.axes("L2Normalize", axis, x.ndim), True)
    return wrap((wide / squares.clamp_min(epsilon).sqrt()).to(x.dtype))


def renorm(input: Tensor, p: float, axis: int, maxnorm: float) -> Tensor:
    """Scales down each slice along `axis` whose `p`-norm exceeds `maxnorm`."""
    x, limit = _values("renorm", autocast.full(input)), checks.number_in("renorm", "maxnorm", maxnorm, 0)
    if p <= 0:
        raise ValueError(f"For 'renorm', 'p' must be positive, but got {p}.")
    along = checks.axis("renorm", axis, x.ndim)
    others = [a for a in range(x.ndim) if a != along]
    sizes = lengths("renorm", x, p, others, True) if others else promotion.widened(x).abs()
    return wrap((x * (limit / sizes.clamp_min(limit or 1))).to(x.dtype))


def _pair(operator: str, left: Tensor, right: Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.dtype]:
    """Both operands in 32-bit floats at least, and the dtype of the result."""
    x, y = promotion.tensor_operands(operator, wrap(_values(operator, left)), wrap(_values(operator, right)))
    return promotion.widened(x), promotion.widened(y), x.dtype.to_real()


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of the difference."""
    x, y, result = _pair("dist", input, other)
    checks.broadcast("dist", x.shape, y.shape)
    return wrap(lengths("dist", x - y, p, None, False).to(result))


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`."""
    x, y, result = _pair("cdist", autocast.full(x1), x2)
    order = checks.number_in("cdist", "p", p, 0)
    # The shortcut through a matrix product loses the small distances to cancellation.
    return wrap(checks.run("cdist", torch.cdist, x, y, order, "donot_use_mm_for_euclid_dist").to(result))


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm distances between all pairs of rows, in the order (0, 1), (0, 2), ..., (1, 2), ..."""
    x, order = _values("pdist", autocast.full(input)), checks.number_in("pdist", "p", p, 0)
    if x.ndim < 2:
        raise ValueError(f"For 'pdist', the input needs two axes at least, but has shape {input.shape}.")
    count = x.shape[-2]
    if x.ndim == 2 and count > 1:
        return wrap(torch.pdist(promotion.widened(x), order).to(x.dtype))
    rows, columns = torch.triu_indices(count, count, 1, device=x.device)
    return wrap(cdist(input, input, order)._data[..., rows, columns])


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The dot product along `dim`, divided by the product of the lengths or by `eps` if that is more."""
    name = "cosine_similarity"
    x, y, result = _pair(name, autocast.full(x1), x2)
    if x.shape != y.shape:
        shape = checks.broadcast(name, x.shape, y.shape)
        x, y = x.expand(shape), y.expand(shape)
    along = checks.axis(name, dim, x.ndim)
    scale = lengths(name, x, 2, along, False) * lengths(name, y, 2, along, False)
    return wrap(((x * y).sum(along) / scale.clamp_min(eps)).to(result))
