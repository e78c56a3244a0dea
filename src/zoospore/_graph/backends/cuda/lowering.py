"""How products and convolutions reach the library, and which products become kernels of our own."""

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.rules.expression import Decomposition, Expr
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import is_surely

#: A product with one row has a program for each result. This many keep the device busy.
_LEAST_RESULTS, _LEAST_TERMS = 512, 256
_CHANNELS_LAST = 0, 2, 3, 1


def _row_times_matrix(a: Expr, b: Expr) -> Expr | None:
    """In float32. It only streams the matrix, as a reduction does, and then fuses and shares its launch."""
    kind, (terms, results) = b.value.type, b.shape
    if is_symbolic(kind) or not is_surely(a.shape[0], 1) or a.dtype not in (*ops.HALVES, torch.float32):
        return None
    if (
        b.value.constant is not None
        or kind.strides[0] != 1
        or results < _LEAST_RESULTS
        or terms < _LEAST_TERMS
    ):
        return None
    return (b.permute(1, 0).to(torch.float32) * a.expand([results, terms]).to(torch.float32)).reduce(
        "sum", [1]
    )


def _mm(out: TensorType, a: Expr, b: Expr) -> Expr | None:
    sums = _row_times_matrix(a, b)
    return sums and sums.to(out.dtype).reshape(out.shape)


def _addmm(out: TensorType, start: Expr, a: Expr, b: Expr, **factors: float) -> Expr | None:
    if factors or not (sums := _row_times_matrix(a, b)):
        return None
    return (sums + start.expand(out.shape).permute(1, 0)).to(out.dtype).reshape(out.shape)


def _suits_channels_last(x: Expr, groups: int) -> bool:
    """Tensor cores read 16-bit images in this layout, so cuDNN copies any other on the way in and out."""
    return len(x.shape) == 4 and x.dtype in ops.HALVES and groups == 1


def _convolution(out: TensorType, x: Expr, weight: Expr, bias: Expr | None, *settings: int) -> Expr | None:
    if not _suits_channels_last(x, settings[-1]):
        return None
    x, weight = x.laid_out(_CHANNELS_LAST), weight.laid_out(_CHANNELS_LAST)
    return x.call(ops.aten.convolution.default, weight, bias, *settings)


def _convolution_backward(
    out: TensorType, g: Expr, x: Expr, weight: Expr, *settings: int
) -> list[Expr | None] | None:
    if not _suits_channels_last(x, settings[-2]):
        return None
    operands = (each.laid_out(_CHANNELS_LAST).value for each in (g, x, weight))
    results = g.builder.emit(ops.aten.convolution_backward.default, *operands, *settings)
    return [value and Expr(g.builder, value) for value in results]


#: All take 16-bit floats as they are.
RULES: dict[str, Decomposition] = {
    "mm": _mm,
    "addmm": _addmm,
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
}
