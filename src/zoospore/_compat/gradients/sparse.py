"""The gradients of operators on sparse data."""

from zoospore._compat.gradients.base import Gradient, transposed
from zoospore._compat.sparse import coordinate
from zoospore._core import checks
from zoospore._eager.operators.sparse.coordinate import values_at
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive


class _SegmentGrad(Gradient):
    def __call__(
        self, grad: Tensor, indices: Tensor, segment_ids: Tensor, output_dim0: Tensor | int
    ) -> Tensor:
        shape = checks.integer(self.name, "output_dim0", output_dim0, 0), *grad.shape[1:]
        return transposed(self._forward, grad, shape, indices, segment_ids, grad.shape[0])


class SparseSegmentSumGrad(_SegmentGrad):
    of = coordinate.SparseSegmentSumWithNumSegments


class SparseSegmentMeanGrad(_SegmentGrad):
    of = coordinate.SparseSegmentMeanWithNumSegments


class SparseSegmentSqrtNGrad(_SegmentGrad):
    of = coordinate.SparseSegmentSqrtNWithNumSegments


class SparseAddGrad(Primitive):
    def __call__(
        self, backprop_val_grad: Tensor, x1_indices: Tensor, x2_indices: Tensor, sum_indices: Tensor
    ) -> tuple[Tensor, ...]:
        return tuple(
            [values_at(self.name, each, sum_indices, backprop_val_grad) for each in (x1_indices, x2_indices)]
        )


class SparseSliceGrad(Primitive):
    def __call__(
        self, backprop_val_grad: Tensor, indices: Tensor, start: Tensor, new_indices: Tensor
    ) -> Tensor:
        return values_at(self.name, indices - start, new_indices, backprop_val_grad)


class SparseFillEmptyRowsGrad(Primitive):
    def __call__(self, reverse_index_map: Tensor, grad_values: Tensor) -> tuple[Tensor, Tensor]:
        of_default = grad_values.index_fill(0, reverse_index_map, 0).sum(dtype=grad_values.dtype)
        return grad_values[reverse_index_map], of_default
