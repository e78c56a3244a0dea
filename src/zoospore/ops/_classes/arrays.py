"""Operators that join tensors, or copy elements into a new arrangement."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import arrangement, blocks, diagonals, padding, shapes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Concat(Primitive):
    """Joins Tensors along an axis that they have.

    Args:
        axis: the axis to join along.

    Inputs:
        tensors: a tuple or list of Tensors whose shapes differ on that axis alone.

    Outputs:
        A new Tensor in their common dtype, whose size on that axis is the sum of theirs.

    Examples:
        >>> print(ops.Concat(axis=1)((Tensor([[1], [2]]), Tensor([[3, 4], [5, 6]]))))
        [[1 3 4]
         [2 5 6]]
    """

    def __init__(self, axis: int = 0) -> None:
        super().__init__()
        self.axis = checks.integer("Concat", "axis", axis)

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        return arrangement.cat(tensors, self.axis)


class ParallelConcat(Primitive):
    """Joins tensors whose first axis has size one."""

    def __call__(self, values: Sequence[Tensor]) -> Tensor:
        if any(shapes.shape(value)[:1] != (1,) for value in values):
            raise ValueError("For 'ParallelConcat', the first axis of every tensor must have size one.")
        return arrangement.cat(values)


class Stack(Primitive):
    """Joins Tensors along a new axis.

    Args:
        axis: the place of the new axis in the result.

    Inputs:
        input_x: a tuple or list of Tensors of one shape and one dtype.

    Outputs:
        A new Tensor with one more axis, of size `len(input_x)`.

    Examples:
        >>> print(ops.Stack(axis=1)((Tensor([1, 2]), Tensor([3, 4]))))
        [[1 3]
         [2 4]]
    """

    def __init__(self, axis: int = 0) -> None:
        super().__init__()
        self.axis = checks.integer("Stack", "axis", axis)

    def __call__(self, input_x: Sequence[Tensor]) -> Tensor:
        return arrangement.stack(input_x, self.axis)


class Tile(Primitive):
    """Repeats the whole Tensor along each axis.

    `dims` and the shape are matched from the last axis, and the shorter is filled with ones in front.

    Inputs:
        input: a Tensor.
        dims: a tuple or list with the number of copies along each axis.

    Outputs:
        A new Tensor, each of whose sizes is the old one times the number of copies.

    Examples:
        >>> print(ops.Tile()(Tensor([1, 2]), (2, 3)))
        [[1 2 1 2 1 2]
         [1 2 1 2 1 2]]
    """

    def __call__(self, input: Tensor, dims: Sequence[int]) -> Tensor:
        return arrangement.tile(input, dims)


class ReverseV2(Primitive):
    """Reverses some axes."""

    def __init__(self, axis: Sequence[int]) -> None:
        super().__init__()
        self.axis = checks.integers("ReverseV2", "axis", axis)

    def __call__(self, input: Tensor) -> Tensor:
        return arrangement.flip(input, self.axis)


class ReverseSequence(Primitive):
    """Reverses the start of each sequence in a batch."""

    def __init__(self, seq_dim: int, batch_dim: int = 0) -> None:
        super().__init__()
        self.seq_dim = checks.integer("ReverseSequence", "seq_dim", seq_dim)
        self.batch_dim = checks.integer("ReverseSequence", "batch_dim", batch_dim)

    def __call__(self, x: Tensor, seq_lengths: Tensor) -> Tensor:
        return arrangement.reverse_sequence(x, seq_lengths, self.seq_dim, self.batch_dim)


class Roll(Primitive):
    """Shifts entries in a circle."""

    def __init__(self, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> None:
        super().__init__()
        self.shifts = shifts
        self.dims = dims

    def __call__(self, input: Tensor) -> Tensor:
        return arrangement.roll(input, self.shifts, self.dims)


class Pad(Primitive):
    """Pads each axis with zeros.

    Args:
        paddings: a pair `(before, after)` for every axis, from the first on. No amount may be negative.

    Inputs:
        input_x: a Tensor with as many axes as there are pairs.

    Outputs:
        A Tensor in the same dtype, with each axis longer by its two amounts.

    Examples:
        >>> print(ops.Pad(((1, 0), (0, 2)))(Tensor([[1, 2]])))
        [[0 0 0 0]
         [1 2 0 0]]
    """

    def __init__(self, paddings: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.paddings = padding.pairs_of("Pad", paddings)

    def __call__(self, input_x: Tensor) -> Tensor:
        return padding.pad_each_axis(input_x, self.paddings)


class MirrorPad(Primitive):
    """Pads each axis with its mirror image."""

    def __init__(self, mode: str = "REFLECT") -> None:
        super().__init__()
        self.mode = checks.one_of("MirrorPad", "mode", mode, ("REFLECT", "SYMMETRIC"))

    def __call__(self, input_x: Tensor, paddings: Any) -> Tensor:
        return padding.mirror_pad(input_x, paddings, self.mode)


class PadV3(Primitive):
    """`ops.pad`. Unless `paddings_contiguous`, all amounts before come ahead of all amounts after."""

    def __init__(self, mode: str = "constant", paddings_contiguous: bool = True) -> None:
        super().__init__()
        self.mode = checks.one_of("PadV3", "mode", mode, ("constant", "reflect", "edge", "circular"))
        self.paddings_contiguous = checks.flag(self.name, "paddings_contiguous", paddings_contiguous)

    def __call__(self, x: Tensor, paddings: Any, constant_value: Operand | None = None) -> Tensor:
        amounts = paddings if self.paddings_contiguous else padding.interleaved(paddings)
        return padding.pad(x, amounts, "replicate" if self.mode == "edge" else self.mode, constant_value)


class Padding(Primitive):
    """Extends a last axis of size one with zeros."""

    def __init__(self, pad_dim_size: int = 8) -> None:
        super().__init__()
        self.pad_dim_size = checks.integer("Padding", "pad_dim_size", pad_dim_size, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return padding.padding(x, self.pad_dim_size)


class Tril(Primitive):
    """Zeroes what lies above a diagonal."""

    def __init__(self, diagonal: int = 0) -> None:
        super().__init__()
        self.diagonal = checks.integer("Tril", "diagonal", diagonal)

    def __call__(self, x: Tensor) -> Tensor:
        return arrangement.tril(x, self.diagonal)


class Triu(Primitive):
    """Zeroes what lies below a diagonal."""

    def __init__(self, diagonal: int = 0) -> None:
        super().__init__()
        self.diagonal = checks.integer("Triu", "diagonal", diagonal)

    def __call__(self, x: Tensor) -> Tensor:
        return arrangement.triu(x, self.diagonal)


class Diag(Primitive):
    """A tensor of twice the rank, with the input as its diagonal."""

    def __call__(self, input: Tensor) -> Tensor:
        return diagonals.diag(input)


class DiagPart(Primitive):
    """The inverse of `Diag`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return diagonals.diag_part(input_x)


class FillDiagonal(Primitive):
    """A copy with one value on the main diagonal."""

    def __init__(self, fill_value: float, wrap: bool = False) -> None:
        super().__init__()
        self.fill_value = fill_value
        self.wrap = checks.flag(self.name, "wrap", wrap)

    def __call__(self, input_x: Tensor) -> Tensor:
        return diagonals.fill_diagonal(input_x, self.fill_value, self.wrap)


class MatrixBandPart(Primitive):
    """Zeroes what lies outside a band around the main diagonal."""

    def __call__(self, x: Tensor, lower: Operand, upper: Operand) -> Tensor:
        return diagonals.matrix_band_part(x, lower, upper)


class MatrixDiagV3(Primitive):
    """Matrices with given diagonals."""

    def __init__(self, align: str = "RIGHT_LEFT") -> None:
        super().__init__()
        self.align = checks.one_of("MatrixDiagV3", "align", align, diagonals.ALIGNMENTS)

    def __call__(
        self, x: Tensor, k: Any = 0, num_rows: Any = -1, num_cols: Any = -1, padding_value: Operand = 0
    ) -> Tensor:
        return diagonals.matrix_diag(x, k, num_rows, num_cols, padding_value, self.align)


class MatrixDiagPartV3(Primitive):
    """A diagonal or a band of matrices."""

    def __init__(self, align: str = "RIGHT_LEFT") -> None:
        super().__init__()
        self.align = checks.one_of("MatrixDiagPartV3", "align", align, diagonals.ALIGNMENTS)

    def __call__(self, x: Tensor, k: Any, padding_value: Operand) -> Tensor:
        return diagonals.matrix_diag_part(x, k, padding_value, self.align)


class MatrixSetDiagV3(Primitive):
    """A copy of matrices with a diagonal or a band replaced."""

    def __init__(self, align: str = "RIGHT_LEFT") -> None:
        super().__init__()
        self.align = checks.one_of("MatrixSetDiagV3", "align", align, diagonals.ALIGNMENTS)

    def __call__(self, x: Tensor, diagonal: Tensor, k: Any) -> Tensor:
        return diagonals.matrix_set_diag(x, diagonal, k, self.align)


class DepthToSpace(Primitive):
    """Trades channels for blocks of pixels."""

    def __init__(self, block_size: int) -> None:
        super().__init__()
        self.block_size = checks.integer("DepthToSpace", "block_size", block_size, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return blocks.depth_to_space(x, self.block_size)


class SpaceToDepth(Primitive):
    """Trades blocks of pixels for channels."""

    def __init__(self, block_size: int) -> None:
        super().__init__()
        self.block_size = checks.integer("SpaceToDepth", "block_size", block_size, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return blocks.space_to_depth(x, self.block_size)


class ChannelShuffle(Primitive):
    """Interleaves `group` runs of channels."""

    def __init__(self, group: int) -> None:
        super().__init__()
        self.group = checks.integer("ChannelShuffle", "group", group, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return blocks.channel_shuffle(x, self.group)


class SpaceToBatch(Primitive):
    """Trades square blocks of pixels for batch entries."""

    def __init__(self, block_size: int, paddings: Any) -> None:
        super().__init__()
        self.block_size = checks.integer("SpaceToBatch", "block_size", block_size, 1)
        self.paddings = padding.pairs_of("SpaceToBatch", paddings)

    def __call__(self, input_x: Tensor) -> Tensor:
        return blocks.space_to_batch_nd(input_x, self.block_size, self.paddings)


class SpaceToBatchND(Primitive):
    """Trades blocks of the last axes for batch entries."""

    def __init__(self, block_shape: Any, paddings: Any) -> None:
        super().__init__()
        self.block_shape = block_shape
        self.paddings = padding.pairs_of("SpaceToBatchND", paddings)

    def __call__(self, input_x: Tensor) -> Tensor:
        return blocks.space_to_batch_nd(input_x, self.block_shape, self.paddings)


class BatchToSpace(Primitive):
    """The inverse of `SpaceToBatch`."""

    def __init__(self, block_size: int, crops: Any) -> None:
        super().__init__()
        self.block_size = checks.integer("BatchToSpace", "block_size", block_size, 1)
        self.crops = padding.pairs_of("BatchToSpace", crops)

    def __call__(self, input_x: Tensor) -> Tensor:
        return blocks.batch_to_space_nd(input_x, self.block_size, self.crops)


class BatchToSpaceND(Primitive):
    """The inverse of `SpaceToBatchND`."""

    def __init__(self, block_shape: Any, crops: Any) -> None:
        super().__init__()
        self.block_shape = block_shape
        self.crops = padding.pairs_of("BatchToSpaceND", crops)

    def __call__(self, input_x: Tensor) -> Tensor:
        return blocks.batch_to_space_nd(input_x, self.block_shape, self.crops)


class BatchToSpaceNDV2(Primitive):
    """`BatchToSpaceND` with its settings as inputs."""

    def __call__(self, input_x: Tensor, block_shape: Any, crops: Any) -> Tensor:
        return blocks.batch_to_space_nd(input_x, block_shape, crops)
