"""The gradients of operators that move elements, and of those on matrices."""

from collections.abc import Sequence
from itertools import accumulate

from zoospore import mint, ops
from zoospore._compat.gradients.base import Gradient, Shape, gradient, gradients, transposed, zeros
from zoospore._core import checks
from zoospore._core.dtypes import int64
from zoospore._eager.operators.linalg import contractions
from zoospore._eager.operators.shape import padding
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint.nn import functional
from zoospore.ops import Primitive
from zoospore.scipy import linalg


class BiasAddGrad(Gradient):
    of = ops.BiasAdd
    data_format: str

    def __call__(self, dout: Tensor) -> Tensor:
        if dout.ndim < 2:
            raise ValueError(f"For '{self.name}', expected a batch of channels, but got shape {dout.shape}.")
        channels = dout.shape[-1 if self.data_format == "NHWC" else 1]
        return transposed(lambda bias, x: self._forward(x.astype(bias.dtype), bias), dout, (channels,), dout)


class DropoutGrad(Gradient):
    of = ops.Dropout
    keep_prob: float

    def __call__(self, dy: Tensor, mask: Tensor) -> Tensor:
        return (dy * mask / self.keep_prob).astype(dy.dtype)


class DropoutGradExt(Primitive):
    def __call__(self, input: Tensor, mask: Tensor, p: float) -> Tensor:
        return mint.where(mask, input if p == 1 else input / (1 - p), mint.zeros_like(input))


class FlattenGrad(Primitive):
    def __call__(self, x: Tensor, shape: Shape) -> Tensor:
        return ops.reshape(x, shape)


class SliceGrad(Gradient):
    of = ops.Slice

    def __call__(self, dy: Tensor, x: Tensor, begin: Shape, size: Shape) -> Tensor:
        return transposed(self._forward, dy, x.shape, begin, size)


class StridedSliceGrad(Gradient):
    of = ops.StridedSlice

    def __call__(self, dy: Tensor, shapex: Shape, begin: Shape, end: Shape, strides: Shape) -> Tensor:
        return transposed(self._forward, dy, shapex, begin, end, strides)


class GatherDGradV2(Gradient):
    of = ops.GatherD

    def __call__(self, x: Tensor, dim: int, index: Tensor, dout: Tensor) -> Tensor:
        return transposed(self._forward, dout, x.shape, dim, index)


class MaskedSelectGrad(Primitive):
    def __call__(self, input: Tensor, mask: Tensor, grad: Tensor) -> Tensor:
        # A graph does not know the size of the selection, so this takes the place of its gradient.
        shape = checks.broadcast(self.name, input.shape, mask.shape)
        placed = zeros(shape, grad).masked_scatter(mask, grad)
        return transposed(ops.broadcast_to, placed, input.shape, shape)


class EmbeddingDenseBackward(Primitive):
    def __call__(
        self,
        grad: Tensor,
        indices: Tensor,
        num_weights: int,
        padding_idx: int | None = None,
        scale_grad_by_freq: bool = False,
    ) -> Tensor:
        def look_up(table: Tensor) -> Tensor:
            return functional.embedding(indices, table, padding_idx, scale_grad_by_freq=scale_grad_by_freq)

        return transposed(look_up, grad, (num_weights, grad.shape[-1]))


class RepeatInterleaveGrad(Primitive):
    def __call__(self, input: Tensor, repeats: Tensor, dim: int) -> Tensor:
        shape, axis = list(input.shape), checks.axis(self.name, dim, input.ndim)
        shape[axis] = (
            repeats.size
            if repeats.size > 1
            else shape[axis] // checks.integer(self.name, "repeats", repeats, 1)
        )
        return transposed(mint.repeat_interleave, input, shape, repeats, axis)


def _without_padding(shape: Sequence[int], amounts: Sequence[int]) -> list[int]:
    """`amounts` are pairs, from the last axis on."""
    sizes = list(shape)
    for at, amount in enumerate(amounts):
        sizes[-1 - at // 2] -= amount
    return sizes


class MirrorPadGrad(Gradient):
    of = ops.MirrorPad

    def __call__(self, dy: Tensor, paddings: Tensor) -> Tensor:
        pairs = padding.pairs_of(self.name, paddings)
        return transposed(
            self._forward, dy, _without_padding(dy.shape, padding.last_axis_first(pairs)), pairs
        )


class PadV3Grad(Gradient):
    of = ops.PadV3
    paddings_contiguous: bool

    def __init__(self, mode: str = "reflect", paddings_contiguous: bool = True) -> None:
        super().__init__(mode, paddings_contiguous)

    def __call__(self, x: Tensor, paddings: Shape) -> Tensor:
        amounts = checks.integers(self.name, "paddings", paddings)
        if len(amounts) > 2 * x.ndim:
            raise ValueError(f"For '{self.name}', {amounts} pads more axes than shape {x.shape} has.")
        pairs = amounts if self.paddings_contiguous else padding.interleaved(amounts)
        return transposed(self._forward, x, _without_padding(x.shape, pairs), amounts)


class ReflectionPad1DGrad(Primitive):
    def __call__(self, grad_output: Tensor, input: Tensor, padding: Sequence[int]) -> Tensor:
        return gradient(ops.pad, grad_output, input, padding, "reflect")


class ReflectionPad2DGrad(ReflectionPad1DGrad):
    pass


class ReflectionPad3DGrad(ReflectionPad1DGrad):
    pass


class ReplicationPad1DGrad(Primitive):
    def __call__(self, grad_output: Tensor, input: Tensor, padding: Sequence[int]) -> Tensor:
        return gradient(ops.pad, grad_output, input, padding, "replicate")


class ReplicationPad2DGrad(ReplicationPad1DGrad):
    pass


class ReplicationPad3DGrad(ReplicationPad1DGrad):
    pass


class ConcatOffset(Primitive):
    """The corner of each part in their concatenation, where its gradient begins."""

    def __init__(self, N: int = 2, axis: int = 0) -> None:
        super().__init__()
        self.N, self.axis = N, checks.integer(self.name, "axis", axis)

    def __call__(self, input_x: Sequence[Tensor]) -> Tensor:
        rank = input_x[0].ndim
        axis = checks.axis(self.name, self.axis, rank)
        starts = accumulate([part.shape[axis] for part in input_x[:-1]], initial=0)
        return Tensor([[start if each == axis else 0 for each in range(rank)] for start in starts], int64)


class DynamicBroadcastGradientArgs(Primitive):
    """The axes over which the gradients of two broadcast operands are summed."""

    def __call__(self, s0: Shape, s1: Shape) -> tuple[Tensor, ...]:
        shapes = [checks.integers(self.name, "shape", shape, 0) for shape in (s0, s1)]
        rank = len(checks.broadcast(self.name, *shapes))
        padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
        return tuple([Tensor([at for at in range(rank) if shape[at] == 1], int64) for shape in padded])


class MedianGrad(Gradient):
    of = ops.Median
    global_median: bool
    axis: int
    keep_dims: bool

    def __call__(self, y_grad: Tensor, x: Tensor, y: Tensor, indices: Tensor | None = None) -> Tensor:
        if self.global_median or indices is None or not x.ndim:
            return gradient(self._forward, y_grad, x)
        if not self.keep_dims:
            y_grad, indices = y_grad.unsqueeze(self.axis), indices.unsqueeze(self.axis)
        return gradient(mint.gather, y_grad, x, self.axis, indices)


class TraceGrad(Gradient):
    of = ops.Trace

    def __call__(self, y_grad: Tensor, x_shape: Shape) -> Tensor:
        return transposed(self._forward, y_grad, x_shape)


class TraceV2Grad(Primitive):
    def __call__(self, dout: Tensor, shape: Shape, offset: int = 0, axis1: int = 1, axis2: int = 0) -> Tensor:
        return transposed(contractions.diagonal_sum, dout, shape, offset, axis1, axis2, None)


class EinsumGrad(Gradient):
    of = ops.Einsum

    def __call__(self, x: Sequence[Tensor], dout: Tensor) -> tuple[Tensor, ...]:
        return gradients(lambda *factors: self._forward(factors), dout, x, range(len(x)))


class CdistGrad(Gradient):
    of = ops.Cdist

    def __call__(self, grad: Tensor, input_x: Tensor, input_y: Tensor, cdist: Tensor) -> Tensor:
        return gradient(self._forward, grad, input_x, input_y)


class PdistGrad(Gradient):
    of = ops.Pdist

    def __call__(self, y_grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return gradient(self._forward, y_grad, x)


class CholeskyGrad(Gradient):
    of = ops.Cholesky

    def __call__(self, x: Tensor, grad: Tensor) -> Tensor:
        """`x` is the lower factor."""
        factor = x.tril()
        return gradient(self._forward, grad, factor @ factor.mH)


class LstsqV2Grad(Primitive):
    def __call__(self, gX: Tensor, A: Tensor, B: Tensor) -> tuple[Tensor, ...]:
        return gradients(linalg.lstsq, gX, (A, B), (0, 1))


class LuUnpackGrad(Primitive):
    """What the gradients of L and of U each give the packed factors; zero where a flag is off."""

    def __init__(self, L_grad_flag: bool, U_grad_flag: bool) -> None:
        super().__init__()
        self.L_grad_flag, self.U_grad_flag = L_grad_flag, U_grad_flag

    def __call__(self, L_grad: Tensor, U_grad: Tensor, LU_data: Tensor) -> tuple[Tensor, Tensor]:
        count, nothing = min(LU_data.shape[-2:]), mint.zeros_like(LU_data)
        return (
            gradient(lambda x: x[..., :count].tril(-1), L_grad, LU_data) if self.L_grad_flag else nothing,
            gradient(lambda x: x[..., :count, :].triu(), U_grad, LU_data) if self.U_grad_flag else nothing,
        )
