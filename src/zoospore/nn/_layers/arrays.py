"""Layers without parameters that create or rearrange."""

from collections.abc import Sequence

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.shape import arrangement, blocks, creation, diagonals, indexing, shapes
from zoospore._eager.tensor.tensor import Tensor


class Unflatten(Cell):
    """Divides one axis into several."""

    def __init__(self, axis: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.axis = checks.integer("Unflatten", "axis", axis)
        self.unflattened_size = checks.integers("Unflatten", "unflattened_size", unflattened_size, -1)

    def construct(self, input: Tensor) -> Tensor:
        return shapes.unflatten(input, self.axis, self.unflattened_size)


class PixelShuffle(Cell):
    """Trades channels for blocks of pixels."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = checks.integer("PixelShuffle", "upscale_factor", upscale_factor, 1)

    def construct(self, input: Tensor) -> Tensor:
        return blocks.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Cell):
    """Trades blocks of pixels for channels."""

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = checks.integer("PixelUnshuffle", "downscale_factor", downscale_factor, 1)

    def construct(self, input: Tensor) -> Tensor:
        return blocks.pixel_unshuffle(input, self.downscale_factor)


class ChannelShuffle(Cell):
    """Interleaves `groups` runs of channels."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = checks.integer("ChannelShuffle", "groups", groups, 1)

    def construct(self, x: Tensor) -> Tensor:
        return blocks.channel_shuffle(x, self.groups)


class OneHot(Cell):
    """Classes as rows of `off_value` with one `on_value`."""

    def __init__(
        self,
        axis: int = -1,
        depth: int = 1,
        on_value: float = 1.0,
        off_value: float = 0.0,
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        self.axis = axis
        self.depth = depth
        self.on_value = on_value
        self.off_value = off_value
        self.dtype = dtype

    def construct(self, indices: Tensor) -> Tensor:
        on, off = creation.cast(self.on_value, self.dtype), creation.cast(self.off_value, self.dtype)
        return indexing.one_hot(indices, self.depth, on, off, self.axis)


class Range(Cell):
    """Evenly spaced values: int32, or float32 if any argument is a float."""

    def __init__(self, start: float, limit: float | None = None, delta: float = 1) -> None:
        super().__init__()
        self.start = start
        self.limit = limit
        self.delta = delta

    def construct(self) -> Tensor:
        values = creation.arange(self.start, self.limit, self.delta)
        return values if values.is_floating_point() else creation.cast(values, dtypes.int32)


class Roll(Cell):
    """Shifts entries in a circle."""

    def __init__(self, shift: int | Sequence[int], axis: int | Sequence[int]) -> None:
        super().__init__()
        self.shift = shift
        self.axis = axis

    def construct(self, input_x: Tensor) -> Tensor:
        return arrangement.roll(input_x, self.shift, self.axis)


class Tril(Cell):
    """Zeroes what lies above the diagonal `k`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return arrangement.tril(x, k)


class Triu(Cell):
    """Zeroes what lies below the diagonal `k`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return arrangement.triu(x, k)


class MatrixDiag(Cell):
    """Matrices that have the last axis of the input as their diagonal."""

    def construct(self, input_x: Tensor) -> Tensor:
        return diagonals.diag_embed(input_x)


class MatrixDiagPart(Cell):
    """The main diagonal of each matrix."""

    def construct(self, input_x: Tensor) -> Tensor:
        return creation.clone(diagonals.diagonal(input_x, 0, -2, -1))


class MatrixSetDiag(Cell):
    """A copy of matrices with the main diagonal replaced."""

    def construct(self, input_x: Tensor, diagonal: Tensor) -> Tensor:
        return diagonals.matrix_set_diag(input_x, diagonal)
