"""Sparse matrices in coordinate and in compressed-row form, and tensors that store some of their rows.

Each is a record of dense Tensors, so a compiled function can take, return and branch on one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

import torch

from zoospore._core import checks, nested, staging, tape
from zoospore._core.dtypes import Type
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._eager.operators.math import segments
from zoospore._eager.operators.shape import sparse
from zoospore._eager.operators.shape.sparse import Coordinates, Entries

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_S = TypeVar("_S", bound="Sparse")


@staging.with_eager_form(lambda operator, indices, argument: None if tape.state.tape.recording else indices)
def _fixed(operator: str, indices: Tensor, argument: str) -> Tensor:
    """Positions get no gradient, though other integers do."""
    return wrap(staging.detach(unwrap(operator, indices, argument)))


@dataclass(init=False, repr=False, eq=False)
class Sparse:
    """What every sparse form has: values, their indices and the shape of the dense form."""

    _indices: Tensor
    _values: Tensor
    _shape: tuple[int, ...]

    #: The element-wise operators that a Tensor on the left hands to our reflected methods.
    _takes_over = ("add", "sub", "mul")

    @property
    def indices(self) -> Tensor:
        """Where the values are."""
        return self._indices

    @property
    def values(self) -> Tensor:
        """The stored values."""
        return self._values

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the dense form."""
        return self._shape

    dense_shape = shape

    @property
    def dtype(self) -> Type:
        """The element type."""
        return self._values.dtype

    @property
    def size(self) -> int:
        """The number of stored values."""
        return self._values.size

    @property
    def itemsize(self) -> int:
        """The bytes of one value."""
        return self._values._data.itemsize

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    def _coordinates(self) -> Coordinates:
        raise NotImplementedError

    def _entries(self) -> Entries:
        return self._coordinates(), self._values._data, self._shape

    def _with_values(self, values: Tensor) -> Self:
        fields = vars(self) | {"_values": values}
        changed: Self = nested.assemble(type(self), tuple(fields), list(fields.values()))
        return changed

    def astype(self, dtype: Type) -> Self:
        """The same entries in another dtype."""
        return self._with_values(self._values.astype(dtype))

    def abs(self) -> Self:
        """The absolute values."""
        return self._with_values(self._values.abs())

    def to_dense(self) -> Tensor:
        """The dense form. Values at one position add up."""
        return sparse.densify("to_dense", *self._entries())

    def to_tuple(self) -> tuple[Any, ...]:
        """The arguments that make this tensor."""
        return self._indices, self._values, self._shape

    def _at_entries(self, operator: str, other: Any) -> Any:
        if isinstance(other, Sparse):
            raise TypeError(f"For '{operator}', only one operand may be sparse.")
        if isinstance(other, Holder) and other._data.ndim:
            return sparse.sample(operator, other, self._coordinates(), self._shape)
        return other

    def __repr__(self) -> str:
        parts = [f"shape={list(self._shape)}", f"dtype={self.dtype}"]
        for name in ("indptr", "indices", "values"):
            if hasattr(self, name):
                head, _, elements = repr(getattr(self, name)).partition("value=")
                parts.append(f"{name}={head}value={elements.lstrip(' ').replace(',', '')}")
        return f"{type(self).__name__}({', '.join(parts)})"

    def __neg__(self) -> Self:
        return self._with_values(-self._values)

    def __mul__(self, other: Any) -> Self:
        return self._with_values(self._values * self._at_entries("mul", other))

    def __truediv__(self, other: Any) -> Self:
        return self._with_values(self._values / self._at_entries("div", other))

    def __add__(self, other: Any) -> Any:
        """Sparse if `other` is, and dense otherwise."""
        if not isinstance(other, Sparse):
            return self.to_dense() + other
        if other._shape != self._shape:
            raise ValueError(f"For 'add', sparse tensors of shapes {self._shape} and {other._shape} differ.")
        if isinstance(self, RowTensor) != isinstance(other, RowTensor):
            raise TypeError("For 'add', a RowTensor cannot be added to a sparse matrix.")
        at = [torch.cat(pair) for pair in zip(self._coordinates(), other._coordinates(), strict=True)]
        values = torch.cat([self._values._data, other._values._data])
        return self._from_entries(*sparse.merged("add", at, values, self._shape), self._shape)

    def __sub__(self, other: Any) -> Any:
        return self + -other if isinstance(other, Sparse) else self.to_dense() - other

    def __rsub__(self, other: Any) -> Any:
        return other - self.to_dense()

    __radd__ = __add__
    __rmul__ = __mul__

    def _from_entries(self, at: Coordinates, values: torch.Tensor, shape: tuple[int, ...]) -> Any:
        """A tensor of the same form, from entries in row-major order."""
        raise NotImplementedError

    def _as_indices(self, payload: torch.Tensor) -> Tensor:
        """In the dtype of our own indices, if that is wide enough to count entries in."""
        return wrap(payload.to(torch.promote_types(self._indices._data.dtype, torch.int32)))


def expect(operator: str, value: Any, form: type[_S]) -> _S:
    """An argument that has to be sparse in the given form."""
    if not isinstance(value, form):
        raise TypeError(f"For '{operator}', expected a {form.__name__}, but got {type(value).__name__}.")
    return value


class RowTensor(Sparse):
    """A tensor whose rows `indices` are `values`, and whose other rows are zero."""

    def __init__(
        self, indices: Any = None, values: Any = None, shape: Any = None, row_tensor: RowTensor | None = None
    ) -> None:
        if row_tensor is not None:
            indices, values, shape = expect("RowTensor", row_tensor, RowTensor).to_tuple()
        self._indices, self._values, self._shape = (
            _fixed("RowTensor", indices, "indices"),
            values,
            checks.integers("RowTensor", "shape", shape, 0),
        )
        rows = checks.indices("RowTensor", unwrap("RowTensor", indices, "indices"))
        if rows.ndim != 1 or unwrap("RowTensor", values, "values").shape != (rows.shape[0], *self._shape[1:]):
            raise ValueError(
                f"For 'RowTensor', indices of shape {indices.shape} and values of shape {values.shape} "
                f"are not rows of shape {self._shape}."
            )

    def _coordinates(self) -> Coordinates:
        return (self._indices._data.long(),)

    def _from_entries(self, at: Coordinates, values: torch.Tensor, shape: tuple[int, ...]) -> RowTensor:
        return RowTensor(self._as_indices(at[0]), wrap(values), shape)


class COOTensor(Sparse):
    """A matrix with `values` at the (row, column) pairs in `indices`."""

    def __init__(
        self, indices: Any = None, values: Any = None, shape: Any = None, coo_tensor: COOTensor | None = None
    ) -> None:
        if coo_tensor is not None:
            indices, values, shape = expect("COOTensor", coo_tensor, COOTensor).to_tuple()
        self._indices, self._values, self._shape = (
            _fixed("COOTensor", indices, "indices"),
            values,
            checks.integers("COOTensor", "shape", shape, 0),
        )
        if len(self._shape) != 2:
            raise ValueError(f"For 'COOTensor', the shape must have two axes, but got {self._shape}.")
        sparse.coordinates("COOTensor", indices, values, self._shape)

    def _coordinates(self) -> Coordinates:
        return self._indices._data.long().unbind(1)

    def _from_entries(self, at: Coordinates, values: torch.Tensor, shape: tuple[int, ...]) -> COOTensor:
        return COOTensor(self._as_indices(torch.stack(list(at), 1)), wrap(values), shape)

    def coalesce(self) -> COOTensor:
        """The matrix with its entries sorted, and those at one position added up."""
        return self._from_entries(*sparse.merged("coalesce", *self._entries()), self._shape)

    def add(self, other: COOTensor, thresh: Tensor | float) -> COOTensor:
        """The sum, without the entries whose magnitude is below `thresh`."""
        total = expect("add", self + expect("add", other, COOTensor), COOTensor)
        kept = ~(total._values.abs() < thresh)._data
        return COOTensor(wrap(total._indices._data[kept]), wrap(total._values._data[kept]), self._shape)

    def to_coo(self) -> COOTensor:
        """The matrix itself."""
        return self

    def to_csr(self) -> CSRTensor:
        """The matrix in compressed-row form."""
        return _compressed(self, *sparse.in_order("to_csr", *self._entries()), self._shape)


class SparseTensor(COOTensor):
    """The older name of `COOTensor`, with all three arguments required."""

    def __init__(self, indices: Tensor, values: Tensor, shape: Any) -> None:
        super().__init__(indices, values, shape)


class CSRTensor(Sparse):
    """Row `i` has `values` in the columns `indices`, both from `indptr[i]` to `indptr[i + 1]`.

    Axes after the first two are dense: each value is then a block of their shape.
    """

    def __init__(
        self,
        indptr: Any = None,
        indices: Any = None,
        values: Any = None,
        shape: Any = None,
        csr_tensor: CSRTensor | None = None,
    ) -> None:
        name = "CSRTensor"
        if csr_tensor is not None:
            indptr, indices, values, shape = expect(name, csr_tensor, CSRTensor).to_tuple()
        self._indptr: Tensor = _fixed(name, indptr, "indptr")
        self._indices = _fixed(name, indices, "indices")
        self._values, self._shape = values, checks.integers(name, "shape", shape, 0)
        columns, blocks = (
            checks.indices(name, unwrap(name, indices, "indices")),
            unwrap(name, values, "values"),
        )
        if self.ndim < 2 or columns.ndim != 1 or blocks.shape != (columns.shape[0], *self._shape[2:]):
            raise ValueError(
                f"For '{name}', indices of shape {indices.shape} and values of shape {values.shape} "
                f"do not make a matrix of shape {self._shape}."
            )
        height = self._shape[0]
        if checks.indices(name, unwrap(name, indptr, "indptr")).shape != (height + 1,):
            raise ValueError(f"For '{name}', {height} rows need {height + 1} entries in 'indptr'.")

    @property
    def indptr(self) -> Tensor:
        """Where each row's entries start, and where the last row's end."""
        return self._indptr

    def _coordinates(self) -> Coordinates:
        rows = sparse.csr2coo(wrap(self._indptr._data.long()), self._indices.size)
        return rows._data, self._indices._data.long()

    def _from_entries(self, at: Coordinates, values: torch.Tensor, shape: tuple[int, ...]) -> CSRTensor:
        return _compressed(self, at, values, shape)

    def to_tuple(self) -> tuple[Any, ...]:
        """The arguments that make this matrix."""
        return self._indptr, self._indices, self._values, self._shape

    def to_coo(self) -> COOTensor:
        """The matrix in coordinate form."""
        return COOTensor(
            self._as_indices(torch.stack(list(self._coordinates()), 1)), self._values, self._shape
        )

    def to_csr(self) -> CSRTensor:
        """The matrix itself."""
        return self

    def add(self, b: CSRTensor, alpha: Tensor | float, beta: Tensor | float) -> CSRTensor:
        """`alpha * self + beta * b`."""
        return expect("add", self * alpha + expect("add", b, CSRTensor) * beta, CSRTensor)

    def sum(self, axis: int) -> Tensor:
        """The dense sums along one of the two sparse axes, which stays with size one."""
        along = checks.axis("sum", axis, self.ndim)
        if along > 1:
            raise ValueError(f"For 'sum', the axis must be one of the two sparse ones, but got {axis}.")
        ids = wrap(self._coordinates()[1 - along])
        return wrap(
            segments.unsorted_segment_sum(self._values, ids, self._shape[1 - along])._data.unsqueeze(along)
        )

    def mv(self, dense_vector: Tensor) -> Tensor:
        """The product with a dense vector of shape (n, 1) or (n,)."""
        vector = unwrap("mv", dense_vector, "dense_vector")
        if vector.ndim == 1:
            return wrap(self.mv(wrap(vector[:, None]))._data[:, 0])
        if vector.shape[1:] != (1,):
            raise ValueError(f"For 'mv', expected one column, but got shape {dense_vector.shape}.")
        return sparse.times_dense("mv", *self._entries(), vector)

    def mm(self, matrix: Tensor | CSRTensor) -> Any:
        """The product with a matrix; sparse if that is."""
        if not isinstance(matrix, CSRTensor):
            return sparse.times_dense("mm", *self._entries(), unwrap("mm", matrix, "matrix"))
        entries = sparse.times_sparse("mm", self._entries(), matrix._entries())
        return self._from_entries(*entries, (self._shape[0], matrix._shape[1]))


def _compressed(like: Sparse, at: Coordinates, values: torch.Tensor, shape: tuple[int, ...]) -> CSRTensor:
    starts = sparse.coo2csr(wrap(at[0]), shape[0])._data
    return CSRTensor(like._as_indices(starts), like._as_indices(at[1]), wrap(values), shape)


def dense_to_sparse_coo(tensor: Tensor) -> COOTensor:
    """The non-zero elements of a matrix in coordinate form, with int32 indices."""
    matrix = unwrap("to_coo", tensor)
    checks.rank("to_coo", matrix, 2)
    found = matrix.nonzero()
    return COOTensor(wrap(found.to(torch.int32)), wrap(matrix[found.unbind(1)]), tensor.shape)


def dense_to_sparse_csr(tensor: Tensor) -> CSRTensor:
    """The non-zero elements of a matrix in compressed-row form, with int32 indices."""
    matrix = dense_to_sparse_coo(tensor)
    return _compressed(matrix, *matrix._entries())
