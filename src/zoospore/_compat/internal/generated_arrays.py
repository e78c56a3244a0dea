"""The array operators of `ops.auto_generate` whose arguments or results are not those of a function."""

from collections.abc import Sequence

import torch

from zoospore import mint, ops
from zoospore._compat.internal.forms import primitive
from zoospore._core import checks, staging
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.math import counting
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import placing
from zoospore._eager.tensor.tensor import Tensor

# fmt: off
__all__ = [
    "AsStrided", "FillScalar", "FillTensor", "Index", "InnerIndex", "InnerInplaceIndexPut", "InnerNonZero",
    "InnerUnique", "InplaceScatterSrc", "InplaceScatterSrcReduce", "InplaceScatterValue",
    "InplaceScatterValueReduce", "InplaceStopGradient", "NonZeroExt", "ScatterValue", "SelectV2", "ToDevice",
    "ToDtype", "ToOther", "Unique2", "UniqueDim", "as_strided", "index", "inplace_stop_gradient", "select_v2",
    "sequence_concat",
]
# fmt: on


@staging.opaque
def as_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int = 0) -> Tensor:
    """A view of the memory behind `input`, with strides and an offset in elements."""
    name = "as_strided"
    layout = checks.integers(name, "size", size, 0), checks.integers(name, "stride", stride, 0)
    offset = checks.integer(name, "storage_offset", storage_offset, 0)
    return wrap(checks.run(name, torch.as_strided, unwrap(name, input), *layout, offset))


def index(input: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """`input[indices]`."""
    subscript = placing.subscript_of("index", input, indices)
    return input[subscript]


def select_v2(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    return mint.where(condition, input, other)


def sequence_concat(x: Sequence[Tensor], axis: int = 0) -> Tensor:
    return ops.cat(x, axis)


def inplace_stop_gradient(input: Tensor) -> None:
    ops.stop_gradient_(input)


AsStrided, SelectV2 = primitive(as_strided, "AsStrided"), primitive(select_v2, "SelectV2")
Index = InnerIndex = primitive(index, "Index")
InplaceStopGradient = primitive(inplace_stop_gradient, "InplaceStopGradient")
InplaceScatterSrc = InplaceScatterSrcReduce = primitive(placing.scatter_, "InplaceScatterSrc")
InplaceScatterValue = InplaceScatterValueReduce = primitive(placing.scatter_, "InplaceScatterValue")
InnerInplaceIndexPut = primitive(placing.index_put_, "InnerInplaceIndexPut")
InnerNonZero = primitive(ops.argwhere, "InnerNonZero")
ToDevice = ToDtype = ToOther = primitive(Tensor.to, "ToDevice")


@primitive
def ScatterValue(input: Tensor, dim: int, index: Tensor, src: float, reduce: str = "none") -> Tensor:
    return placing.scatter_(mint.clone(input), dim, index, src, reduce)


@primitive
def FillScalar(size: Sequence[int], fill_value: Operand, dtype: Type | None = None) -> Tensor:
    return mint.full(size, fill_value, dtype=dtype)


FillTensor = FillScalar


@primitive
def NonZeroExt(input: Tensor) -> object:
    return mint.nonzero(input, as_tuple=True)


@primitive
def Unique2(
    input: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> object:
    """Always the values, their positions and their counts."""
    return counting.sorted_unique(input, sorted, True, True)


@primitive
def UniqueDim(input: Tensor, sorted: bool, return_inverse: bool, dim: int) -> object:
    """Always the slices, their positions and their counts."""
    return counting.sorted_unique(input, sorted, True, True, dim)


@primitive
def InnerUnique(input: Tensor, sorted: bool = True, return_inverse: bool = False) -> object:
    """Always the values and their positions."""
    return counting.sorted_unique(input, sorted, True)
