"""Eager products of 16-bit factors on a CPU that has no instructions for them.

torch's kernels take up to a hundred times as long there as in float32. These widen the larger factor a block
at a time, sum in float32 and round once. So do their gradients, for which the tape keeps the 16-bit factors.
"""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Protocol

import torch

#: The elements that are widened at once, unless the smaller factor has more: 2 MB stay in the cache.
BLOCK = 2**19
#: A narrower block would spend more on packing the other factor than on multiplying.
_LEAST_COLUMNS = 64
#: torch reads a 16-bit weight once for each row. Up to here, that is quicker than widening it.
_FEW_ROWS = 3
_TERM = r"([a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*)"
_TWO_TERMS = re.compile(f"{_TERM},{_TERM}(?:->{_TERM})?")


def _widened(
    x: torch.Tensor, y: torch.Tensor, addend: torch.Tensor | None, beta: float, alpha: float
) -> torch.Tensor:
    if addend is None:
        return x.float() @ y.float()
    fused = torch.addmm if x.ndim == 2 else torch.baddbmm
    return fused(addend.float(), x.float(), y.float(), beta=beta, alpha=alpha)


def _fill(
    result: torch.Tensor, x: torch.Tensor, y: torch.Tensor, addend: torch.Tensor | None, *scales: float
) -> None:
    """Writes the product of two matrices or of two batches. The addend has the result's shape."""
    rows, inner, columns = *x.shape[-2:], y.shape[-1]

    def part(index: int | slice | tuple[slice, slice]) -> torch.Tensor | None:
        return None if addend is None else addend[index]

    if x.ndim == 3:
        step = BLOCK // max(rows * inner, inner * columns, rows * columns, 1)
        for at in range(0, len(x), step or 1):
            if step:
                some = slice(at, at + step)
                result[some].copy_(_widened(x[some], y[some], part(some), *scales))
            else:
                _fill(result[at], x[at], y[at], part(at), *scales)
        return
    fewer, more = sorted((rows, columns))
    step = max(max(BLOCK, fewer * inner) // max(fewer, inner, 1), _LEAST_COLUMNS)
    x, y = (x.float(), y) if rows <= columns else (x, y.float())
    for at in range(0, more, step):
        some, every = slice(at, at + step), slice(None)
        block = (every, some) if rows <= columns else (some, every)
        result[block].copy_(_widened(x[block[0]], y[:, block[1]], part(block), *scales))


def _multiplied(x: torch.Tensor, y: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Off the tape, so that either factor may be wide already."""
    result = x.new_empty((*x.shape[:-1], y.shape[-1]), dtype=dtype)
    _fill(result, x, y, None, 1, 1)
    return result


class _Call(Protocol):
    saved_tensors: tuple[torch.Tensor, ...]
    needs_input_grad: tuple[bool, ...]
    scales: tuple[float, float]
    #: Whether each factor lies column by column, as a transposed weight does. So will its gradient.
    transposed: list[bool]

    def save_for_backward(self, *tensors: torch.Tensor | None) -> None: ...


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: _Call, x: torch.Tensor, y: torch.Tensor, addend: torch.Tensor | None, beta: float, alpha: float
    ) -> torch.Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, y if ctx.needs_input_grad[0] else None)
        ctx.scales, ctx.transposed = (beta, alpha), [factor.stride(-1) != 1 for factor in (x, y)]
        result = x.new_empty((*x.shape[:-1], y.shape[-1]))
        _fill(result, x, y, None if addend is None else addend.expand(result.shape), beta, alpha)
        return result

    @staticmethod
    def backward(ctx: _Call, *cotangents: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (g,), (x, y), (beta, alpha), wanted = cotangents, ctx.saved_tensors, ctx.scales, ctx.needs_input_grad

        # Both gradients of two matrices share one widening, unless they are differentiated in turn.
        is_shared = g.ndim == 2 and wanted[0] and wanted[1] and not torch.is_grad_enabled()
        seed, multiply = (g.float(), partial(_multiplied, dtype=g.dtype)) if is_shared else (g, matmul)

        def gradient(left: torch.Tensor, right: torch.Tensor, transposed: bool) -> torch.Tensor:
            found = multiply(right.mT, left.mT).mT if transposed else multiply(left, right)
            return found if alpha == 1 else found * alpha

        return (
            gradient(seed, y.mT, ctx.transposed[0]) if wanted[0] else None,
            gradient(x.mT, seed, ctx.transposed[1]) if wanted[1] else None,
            # The tape sums this over the axes that were broadcast.
            (g if beta == 1 else g * beta) if wanted[2] else None,
            None,
            None,
        )


def addmm(
    addend: torch.Tensor | None, x: torch.Tensor, y: torch.Tensor, beta: float = 1, alpha: float = 1
) -> torch.Tensor:
    """`torch.addmm`, `baddbmm` or `addmv`, by the ranks of the factors."""
    if y.ndim == 1:
        return addmm(addend, y[None], x.mT, beta, alpha)[0]
    if x.shape[-1] != y.shape[-2]:
        raise RuntimeError("the inner sizes differ")
    result: torch.Tensor = _Product.apply(x, y, addend, beta, alpha)
    return result


def _stacked(x: torch.Tensor, kept: int) -> torch.Tensor:
    """With all axes but the last `kept` as one. Unlike a size of -1, this also suits empty tensors."""
    return x.reshape(math.prod(x.shape[:-kept]), *x.shape[-kept:])


def linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    if weight.ndim == 1:
        return linear(x, weight[None], bias).squeeze(-1)
    # torch's own gradient would be slow at any number of rows.
    recorded = x.requires_grad or weight.requires_grad or (bias is not None and bias.requires_grad)
    if not recorded and x.numel() <= _FEW_ROWS * weight.size(1) and weight.is_contiguous():
        return torch.nn.functional.linear(x.contiguous(), weight, bias)
    return addmm(bias, _stacked(x, 1), weight.mT).view(*x.shape[:-1], len(weight))


def matmul(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if not x.ndim or not y.ndim:
        raise RuntimeError("a factor has no axes")
    if y.ndim <= 2:
        return linear(x, y.t())
    if x.ndim <= 2:
        # A batch of copies of `x` would have a batch of gradients.
        return linear(y.mT, x) if x.ndim == 1 else linear(y.mT, x).mT.contiguous()
    batch = torch.broadcast_tensors(x[..., :0, :0], y[..., :0, :0])[0].shape[:-2]
    x, y = (_stacked(factor.expand(*batch, -1, -1), 2) for factor in (x, y))
    return addmm(None, x, y).view(*batch, x.shape[1], y.shape[2])


def _contracted(x: torch.Tensor, y: torch.Tensor, rows: int, inner: int, columns: int) -> torch.Tensor:
    """The product of `(*batch, *rows, *inner)` and `(*batch, *inner, *columns)`, given those axes' counts."""
    first, second = x.ndim - inner - rows, y.ndim - columns - inner
    of_rows, of_columns = x.shape[first : first + rows], y.shape[second + inner :]
    size = math.prod(x.shape[first + rows :])
    found = matmul(
        x.reshape(*x.shape[:first], math.prod(of_rows), size),
        y.reshape(*y.shape[:second], size, math.prod(of_columns)),
    )
    return found.reshape((*found.shape[:-2], *of_rows, *of_columns))


def tensordot(x: torch.Tensor, y: torch.Tensor, dims: Sequence[Sequence[int]]) -> torch.Tensor:
    count = len(dims[0])
    x, y = x.movedim(tuple(dims[0]), tuple(range(-count, 0))), y.movedim(tuple(dims[1]), tuple(range(count)))
    return _contracted(x, y, x.ndim - count, count, y.ndim - count)


def einsum(equation: str, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor | None:
    """None unless the equation is one matrix product, between permutations of the axes."""
    if not (terms := _TWO_TERMS.fullmatch(equation.replace(" ", ""))):
        return None
    left, right, result = terms.groups()
    letters = (left + right).replace(".", "")
    if result is None:
        result = "..." + "".join(sorted(label for label in letters if letters.count(label) == 1))
    if any(label not in result and not (label in left and label in right) for label in letters):
        return None
    if "." in left + right and "." not in result:
        return None

    def labels(in_left: bool, in_right: bool, in_result: bool) -> str:
        wanted = in_left, in_right, in_result
        return "".join(a for a in dict.fromkeys(letters) if (a in left, a in right, a in result) == wanted)

    batch, inner = "..." + labels(True, True, True), labels(True, True, False)
    rows, columns = labels(True, False, True), labels(False, True, True)
    x = torch.einsum(f"{left}->{batch}{rows}{inner}", x)
    y = torch.einsum(f"{right}->{batch}{inner}{columns}", y)
    if x.shape[x.ndim - len(inner) :] != y.shape[y.ndim - len(inner + columns) :][: len(inner)]:
        return None
    found = _contracted(x, y, len(rows), len(inner), len(columns))
    return torch.einsum(f"{batch}{rows}{columns}->{result}", found)
