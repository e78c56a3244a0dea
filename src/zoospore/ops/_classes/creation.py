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
    """A Tensor or number in another dtype.

    Floats become integers by truncation towards zero, and any non-zero value becomes True.

    Inputs:
        input_x: a Tensor or a number.
        dtype: the new element type, such as `ms.float16`.

    Outputs:
        A Tensor of the same shape. If `input_x` already has the dtype, its memory is shared, not copied.

    Examples:
        >>> print(ops.Cast()(Tensor([1.9, -1.9]), ms.int32))
        [ 1 -1]
    """

    def __call__(self, input_x: Any, dtype: Type) -> Tensor:
        return creation.cast(input_x, dtype)


class DType(Primitive):
    """The element type of a Tensor, as `x.dtype` gives it.

    Inputs:
        x: a Tensor.

    Outputs:
        A dtype, such as `ms.float32`.

    Examples:
        >>> print(ops.DType()(Tensor([1.5])), ops.DType()(Tensor([1])))
        Float32 Int64
    """

    def __call__(self, x: Tensor) -> Type:
        return x.dtype


class Zeros(Primitive):
    """A new Tensor of zeros.

    Inputs:
        size: the shape, as an int or a tuple or list of ints.
        type: the element type; float32 by default.

    Outputs:
        A Tensor of that shape and dtype, on the current device.

    Examples:
        >>> print(ops.Zeros()((2, 3)))
        [[0. 0. 0.]
         [0. 0. 0.]]
    """

    def __call__(self, size: Any, type: Type | None = None) -> Tensor:
        return creation.zeros(size, type)


class Ones(Primitive):
    """A new Tensor of ones.

    Inputs:
        shape: the shape, as an int or a tuple or list of ints.
        type: the element type; float32 by default.

    Outputs:
        A Tensor of that shape and dtype, on the current device.

    Examples:
        >>> print(ops.Ones()((2, 3)))
        [[1. 1. 1.]
         [1. 1. 1.]]
    """

    def __call__(self, shape: Any, type: Type | None = None) -> Tensor:
        return creation.ones(shape, type)


class ZerosLike(Primitive):
    """Zeros in the shape and dtype of another Tensor.

    Inputs:
        x: the Tensor whose shape, dtype and device to take.

    Outputs:
        A new Tensor, through which no gradient flows to `x`.

    Examples:
        >>> print(ops.ZerosLike()(Tensor([4, 5, 6])))
        [0 0 0]
    """

    def __call__(self, x: Tensor) -> Tensor:
        return creation.zeros_like(x)


class OnesLike(Primitive):
    """Ones in the shape and dtype of another Tensor.

    Inputs:
        x: the Tensor whose shape, dtype and device to take.

    Outputs:
        A new Tensor, through which no gradient flows to `x`.

    Examples:
        >>> print(ops.OnesLike()(Tensor([4, 5, 6])))
        [1 1 1]
    """

    def __call__(self, x: Tensor) -> Tensor:
        return creation.ones_like(x)


class Fill(Primitive):
    """A new Tensor with one value everywhere.

    Inputs:
        type: the element type. It comes first.
        shape: a tuple or list of ints.
        value: a number or a Tensor of one element.

    Outputs:
        A Tensor of that shape and dtype.

    Examples:
        >>> print(ops.Fill()(ms.float32, (1, 3), 7))
        [[7. 7. 7.]]
    """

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
    """Turns class numbers into rows of `off_value` with one `on_value`.

    Args:
        axis: the place of the classes' axis in the result.

    Inputs:
        indices: a Tensor of integers. One outside `[0, depth)`, such as -1, gives a row without `on_value`.
        depth: the number of classes.
        on_value, off_value: numbers or 0-d Tensors, whose common dtype is that of the result.

    Outputs:
        A Tensor in the shape of `indices`, with a new axis of size `depth`.

    Examples:
        >>> print(ops.OneHot()(Tensor([2, 0, -1]), 3, 1.0, 0.0))
        [[0. 0. 1.]
         [1. 0. 0.]
         [0. 0. 0.]]
    """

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
    """A copy of a Tensor; anything else as it is.

    Inputs:
        x: any value.

    Outputs:
        For a Tensor, the same values in memory of their own. Gradients flow through the copy.

    Examples:
        >>> x = Tensor([1, 2])
        >>> y = ops.Identity()(x)
        >>> y[0] = 9
        >>> print(x, y)
        [1 2] [9 2]
    """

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
