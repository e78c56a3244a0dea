"""Primitives on sparse tensors that are given as indices, values and a shape."""

from collections.abc import Sequence

from zoospore._core import checks
from zoospore._core.dtypes import Type, int32, int64
from zoospore._core.holder import wrap
from zoospore._eager.operators.math import segments
from zoospore._eager.operators.shape.sparse import Entries
from zoospore._eager.operators.sparse import coordinate, groups
from zoospore._eager.operators.sparse.coordinate import Parts, Shape, entries, parts
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive


class _WithDense(Primitive):
    _how: str

    def __call__(self, x1_indices: Tensor, x1_values: Tensor, x1_shape: Shape, x2: Tensor) -> Tensor:
        x = entries(self.name, x1_indices, x1_values, x1_shape)
        return coordinate.with_dense(self.name, self._how, x, x2)


class SparseDenseCwiseAdd(_WithDense):
    _how = "add"


class SparseDenseCwiseMul(_WithDense):
    _how = "mul"


class SparseDenseCwiseDiv(_WithDense):
    _how = "div"


class _Extremum(Primitive):
    _how: str

    def __call__(
        self,
        x1_indices: Tensor,
        x1_values: Tensor,
        x1_shape: Shape,
        x2_indices: Tensor,
        x2_values: Tensor,
        x2_shape: Shape,
    ) -> tuple[Tensor, Tensor]:
        x = entries(self.name, x1_indices, x1_values, x1_shape)
        y = entries(self.name, x2_indices, x2_values, x2_shape)
        return parts(*coordinate.combined(self.name, self._how, x, y))[:2]


class SparseSparseMaximum(_Extremum):
    _how = "maximum"


class SparseSparseMinimum(_Extremum):
    _how = "minimum"


class SparseAdd(Primitive):
    def __call__(
        self,
        x1_indices: Tensor,
        x1_values: Tensor,
        x1_shape: Shape,
        x2_indices: Tensor,
        x2_values: Tensor,
        x2_shape: Shape,
        thresh: Tensor,
    ) -> Parts:
        x = entries(self.name, x1_indices, x1_values, x1_shape)
        return parts(*coordinate.add(x, entries(self.name, x2_indices, x2_values, x2_shape), thresh))


class SparseAddmm(Primitive):
    def __call__(
        self,
        indices: Tensor,
        values: Tensor,
        sparse_shape: Shape,
        x2_dense: Tensor,
        x3_dense: Tensor,
        alpha: Tensor,
        beta: Tensor,
    ) -> Tensor:
        return coordinate.addmm(
            entries(self.name, indices, values, sparse_shape), x2_dense, x3_dense, alpha, beta
        )


class Sspaddmm(Primitive):
    """Here the coordinates of an entry are a column of the indices, not a row."""

    def __call__(
        self,
        x1_indices: Tensor,
        x1_values: Tensor,
        x1_shape: Shape,
        x2_indices: Tensor,
        x2_values: Tensor,
        x2_shape: Shape,
        x3_dense: Tensor,
        alpha: Tensor,
        beta: Tensor,
    ) -> Parts:
        addend = entries(self.name, x1_indices.T, x1_values, x1_shape)
        left = entries(self.name, x2_indices.T, x2_values, x2_shape)
        indices, values, shape = parts(*coordinate.sparse_addmm(addend, left, x3_dense, alpha, beta))
        return indices.T, values, shape


class SparseReorder(Primitive):
    def __call__(self, indices: Tensor, values: Tensor, shape: Shape) -> tuple[Tensor, Tensor]:
        return parts(*coordinate.reordered(self.name, entries(self.name, indices, values, shape)))[:2]


class SparseReshape(Primitive):
    def __call__(self, indices: Tensor, shape: Shape, new_shape: Shape) -> tuple[Tensor, Tensor]:
        return coordinate.reshape(indices, shape, new_shape)


class SparseSoftmax(Primitive):
    def __call__(self, indices: Tensor, values: Tensor, shape: Shape) -> Tensor:
        return wrap(coordinate.softmax(self.name, entries(self.name, indices, values, shape)))


class SparseConcat(Primitive):
    def __init__(self, concat_dim: int = 0) -> None:
        super().__init__()
        self.concat_dim = checks.integer(self.name, "concat_dim", concat_dim)

    def __call__(
        self,
        sp_input_indices: Sequence[Tensor],
        sp_input_values: Sequence[Tensor],
        sp_input_shapes: Sequence[Shape],
    ) -> Parts:
        given = zip(sp_input_indices, sp_input_values, sp_input_shapes, strict=True)
        return parts(
            *coordinate.concat(self.name, [entries(self.name, *each) for each in given], self.concat_dim)
        )


class SparseSplit(Primitive):
    """The indices of all parts, then their values, then their shapes."""

    def __init__(self, num_split: int = 1) -> None:
        super().__init__()
        self.num_split = checks.integer(self.name, "num_split", num_split, 1)

    def __call__(
        self, split_dim: Tensor, indices: Tensor, values: Tensor, shape: Shape
    ) -> tuple[Tensor, ...]:
        pieces = coordinate.split(entries(self.name, indices, values, shape), split_dim, self.num_split)
        return tuple(
            [each for kind in zip(*[parts(*piece) for piece in pieces], strict=True) for each in kind]
        )


class SparseFillEmptyRows(Primitive):
    def __call__(
        self, indices: Tensor, values: Tensor, dense_shape: Shape, default_value: Tensor
    ) -> tuple[Tensor, ...]:
        return coordinate.fill_empty_rows(entries(self.name, indices, values, dense_shape), default_value)


class _Validating(Primitive):
    def __init__(self, validate_indices: bool = True) -> None:
        super().__init__()
        self.validate_indices = validate_indices


class SparseToDenseV2(_Validating):
    def __call__(self, indices: Tensor, output_shape: Shape, values: Tensor, default_value: Tensor) -> Tensor:
        return coordinate.to_dense_with_default(
            indices, output_shape, values, default_value, self.validate_indices
        )


class SetSize(_Validating):
    def __call__(self, set_indices: Tensor, set_values: Tensor, set_shape: Shape) -> Tensor:
        return groups.set_sizes(entries(self.name, set_indices, set_values, set_shape), self.validate_indices)


class _SetOperation(_Validating):
    def __init__(self, set_operation: str = "a-b", validate_indices: bool = True) -> None:
        super().__init__(validate_indices)
        operation = str(set_operation).lower()
        self.set_operation = checks.one_of(self.name, "set_operation", operation, groups.SET_OPERATIONS)

    def _apply(self, dense: Tensor, other: Entries) -> Parts:
        x = groups.all_entries(self.name, dense)
        return parts(*groups.set_operation(self.name, self.set_operation, x, other, self.validate_indices))


class DenseToDenseSetOperation(_SetOperation):
    def __call__(self, x1: Tensor, x2: Tensor) -> Parts:
        return self._apply(x1, groups.all_entries(self.name, x2))


class DenseToSparseSetOperation(_SetOperation):
    def __call__(self, x1: Tensor, x2_indices: Tensor, x2_values: Tensor, x2_shape: Shape) -> Parts:
        return self._apply(x1, entries(self.name, x2_indices, x2_values, x2_shape))


class SparseCountSparseOutput(Primitive):
    def __init__(self, binary_output: bool = False, minlength: int = -1, maxlength: int = -1) -> None:
        super().__init__()
        self.binary_output = binary_output
        self.minlength = checks.integer(self.name, "minlength", minlength, -1)
        self.maxlength = checks.integer(self.name, "maxlength", maxlength, -1)

    def __call__(self, indices: Tensor, values: Tensor, dense_shape: Shape, weights: Tensor) -> Parts:
        x = entries(self.name, indices, values, dense_shape)
        return parts(*groups.value_counts(x, weights, self.binary_output, self.minlength, self.maxlength))


class RaggedTensorToSparse(Primitive):
    def __init__(self, Tsplits: Type = int64) -> None:
        super().__init__()
        if Tsplits not in (int32, int64):
            raise TypeError(f"For '{self.name}', 'Tsplits' must be Int32 or Int64, but got {Tsplits}.")
        self.Tsplits = Tsplits

    def __call__(self, rt_nested_splits: Sequence[Tensor], rt_dense_values: Tensor) -> Parts:
        levels = [groups.rows_of_splits(self.name, splits) for splits in rt_nested_splits]
        return parts(*groups.ragged_entries(self.name, levels, rt_dense_values))


class RaggedTensorToTensor(Primitive):
    def __init__(self, row_partition_types: Sequence[str]) -> None:
        super().__init__()
        kinds = "ROW_SPLITS", "VALUE_ROWIDS", "FIRST_DIM_SIZE"
        self.row_partition_types = [
            checks.one_of(self.name, "row_partition_types", kind, kinds) for kind in row_partition_types
        ]

    def __call__(
        self, shape: Shape, values: Tensor, default_value: Tensor, row_partition_tensors: Sequence[Tensor]
    ) -> Tensor:
        levels = groups.ragged_levels(self.name, self.row_partition_types, row_partition_tensors)
        return groups.padded(
            self.name, groups.ragged_entries(self.name, levels, values), shape, default_value
        )


class _Segments(Primitive):
    _how: str

    def __call__(self, x: Tensor, indices: Tensor, segment_ids: Tensor) -> Tensor:
        return segments.over_chosen_rows(self.name, self._how, x, indices, segment_ids)


class _CountedSegments(Primitive):
    _how: str

    def __call__(self, x: Tensor, indices: Tensor, segment_ids: Tensor, num_segments: Tensor | int) -> Tensor:
        return segments.over_chosen_rows(self.name, self._how, x, indices, segment_ids, num_segments)


class SparseSegmentSum(_Segments):
    _how = "sum"


class SparseSegmentMean(_Segments):
    _how = "mean"


class SparseSegmentSqrtN(_Segments):
    _how = "sqrt_n"


class SparseSegmentSumWithNumSegments(_CountedSegments):
    _how = "sum"


class SparseSegmentMeanWithNumSegments(_CountedSegments):
    _how = "mean"


class SparseSegmentSqrtNWithNumSegments(_CountedSegments):
    _how = "sqrt_n"
