"""New tensors, casts and copies."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._core.holder import dtype_of
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import creation, grids, indexing
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Cast(Primitive):
    """A change of dtype."""

    def __call__(self, input_x: Any, dtype: Type) -> Tensor:
        return creation.cast(input_x, dtype)


class DType(Primitive):
    """The element type."""

    def __call__(self, x: Tensor) -> Type:
        return x.dtype


class Zeros(Primitive):
    """Zeros of a shape and dtype."""

    def __call__(self, size: Any, type: Type | None = None) -> Tensor:
        return creation.zeros(size, type)


class Ones(Primitive):
    """Ones of a shape and dtype."""

    def __call__(self, shape: Any, type: Type | None = None) -> Tensor:
        return creation.ones(shape, type)


class ZerosLike(Primitive):
    """Zeros in the shape and dtype of `x`."""

    def __call__(self, x: Tensor) -> Tensor:
        return creation.zeros_like(x)


class OnesLike(Primitive):
    """Ones in the shape and dtype of `x`."""

    def __call__(self, x: Tensor) -> Tensor:
        return creation.ones_like(x)


class Fill(Primitive):
    """One value everywhere."""

    def __call__(self, type: Type, shape: Any, value: Operand) -> Tensor:
        return creation.full(shape, value, dtype=type)


class FillV2(Primitive):
    """One value everywhere, in the dtype of that value."""

    def __call__(self, shape: Any, value: Tensor) -> Tensor:
        return creation.full(shape, value, dtype=dtype_of(self.name, value))


class Fills(Primitive):
    """One value everywhere, in the shape and dtype of `x`."""

    def __call__(self, x: Tensor, value: Operand) -> Tensor:
        return creation.full_like(x, value)


class Eye(Primitive):
    """Ones on the diagonal."""

    def __call__(self, n: int, m: int, t: Type) -> Tensor:
        return creation.eye(n, m, t)


class Range(Primitive):
    """Evenly spaced values, at most `maxlen` of them."""

    def __init__(self, maxlen: int = 1000000) -> None:
        super().__init__()
        self.maxlen = checks.integer("Range", "maxlen", maxlen, 1)

    def __call__(self, start: Operand, limit: Operand, delta: Operand) -> Tensor:
        return creation.bounded_range(start, limit, delta, self.maxlen)


class RaggedRange(Primitive):
    """Several ranges end to end: where each begins, and their values."""

    def __init__(self, Tsplits: Type) -> None:
        super().__init__()
        self.Tsplits = checks.one_of("RaggedRange", "Tsplits", Tsplits, (dtypes.int32, dtypes.int64))

    def __call__(self, starts: Tensor, limits: Tensor, deltas: Tensor) -> tuple[Tensor, Tensor]:
        return grids.ragged_range(starts, limits, deltas, self.Tsplits)


class LinSpace(Primitive):
    """Evenly spaced values, with both ends."""

    def __call__(self, start: Operand, stop: Operand, num: int) -> Tensor:
        return creation.linspace(start, stop, num)


class LogSpace(Primitive):
    """Powers of `base` with evenly spaced exponents."""

    def __init__(self, steps: int = 10, base: int = 10, dtype: Type = dtypes.float32) -> None:
        super().__init__()
        self.steps = checks.integer("LogSpace", "steps", steps, 0)
        self.base = base
        self.dtype = dtype

    def __call__(self, start: Operand, end: Operand) -> Tensor:
        return creation.logspace(start, end, self.steps, self.base, dtype=self.dtype)


class Meshgrid(Primitive):
    """Vectors repeated over the grid that they span."""

    def __init__(self, indexing: str = "xy") -> None:
        super().__init__()
        self.indexing = checks.one_of("Meshgrid", "indexing", indexing, ("xy", "ij"))

    def __call__(self, input: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return grids.meshgrid(*input, indexing=self.indexing)


class TrilIndices(Primitive):
    """The cells on and below a diagonal."""

    def __init__(self, row: int, col: int, offset: int = 0, dtype: Type = dtypes.int32) -> None:
        super().__init__()
        self.row = checks.integer("TrilIndices", "row", row, 0)
        self.col = checks.integer("TrilIndices", "col", col, 0)
        self.offset = offset
        self.dtype = dtype

    def __call__(self) -> Tensor:
        return grids.tril_indices(self.row, self.col, self.offset, dtype=self.dtype)


class TriuIndices(Primitive):
    """The cells on and above a diagonal."""

    def __init__(self, row: int, col: int, offset: int = 0, dtype: Type = dtypes.int32) -> None:
        super().__init__()
        self.row = checks.integer("TriuIndices", "row", row, 0)
        self.col = checks.integer("TriuIndices", "col", col, 0)
        self.offset = offset
        self.dtype = dtype

    def __call__(self) -> Tensor:
        return grids.triu_indices(self.row, self.col, self.offset, dtype=self.dtype)


class OneHot(Primitive):
    """Classes as rows of `off_value` with one `on_value`."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = checks.integer("OneHot", "axis", axis)

    def __call__(self, indices: Tensor, depth: int, on_value: Operand, off_value: Operand) -> Tensor:
        return indexing.one_hot(indices, depth, on_value, off_value, self.axis)


class ScalarToTensor(Primitive):
    """A number as a 0-d Tensor."""

    def __call__(self, input_x: Operand, dtype: Type = dtypes.float32) -> Tensor:
        return creation.scalar_to_tensor(input_x, dtype)


class TupleToArray(Primitive):
    """Numbers as an int32 or float32 Tensor."""

    def __call__(self, input_x: Sequence[Any]) -> Tensor:
        return creation.tuple_to_array(input_x)


class Identity(Primitive):
    """A copy of a Tensor; anything else as it is."""

    def __call__(self, x: Any) -> Any:
        return creation.clone(x) if isinstance(x, Tensor) else x


class IdentityN(Primitive):
    """Copies of several Tensors."""

    def __call__(self, x: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if not isinstance(x, tuple | list):
            raise TypeError(f"For 'IdentityN', expected a tuple or list, but got {type(x).__name__}.")
        return tuple([creation.clone(tensor) for tensor in x])


class StopGradient(Primitive):
    """The same values, through which no gradient flows."""

    def __call__(self, value: Any) -> Any:
        return creation.stop_gradient(value)
