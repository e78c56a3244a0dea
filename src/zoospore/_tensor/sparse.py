"""Sparse matrices in coordinate and in compressed-row form.

Each is a record of dense Tensors, so a compiled function can take, return and branch on one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import torch

from zoospore._core import checks, nested
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap, wrap
from zoospore._kernels import arrangement, creation, shapes
from zoospore._tensor.tensor import Tensor


class _Sparse:
    """The arithmetic of both forms. With a dense operand, `*` and `/` stay sparse and `+` and `-` do not."""

    indices: Tensor
    values: Tensor
    shape: tuple[int, ...]

    def _coordinates(self) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def _from_entries(self, rows: Tensor, columns: Tensor, values: Tensor) -> Self:
        raise NotImplementedError

    def _set_entries(self, indices: Any, values: Any, shape: Any, index_shape: tuple[int, ...]) -> None:
        name = type(self).__name__
        self.shape = checks.integers(name, "shape", shape, 0)
        checks.indices(name, unwrap(name, indices, "indices"))
        checks.rank(name, unwrap(name, values, "values"), 1)
        if len(self.shape) != 2 or indices.shape != (len(values), *index_shape):
            raise ValueError(
                f"For '{name}', indices of shape {indices.shape} and {len(values)} values "
                f"do not make a matrix of shape {self.shape}."
            )
        self.indices, self.values = indices, values

    def _with_values(self, values: Tensor) -> Self:
        fields = vars(self) | {"values": values}
        changed: Self = nested.assemble(type(self), tuple(fields), list(fields.values()))
        return changed

    @property
    def dtype(self) -> Type:
        """The element type."""
        return self.values.dtype

    @property
    def size(self) -> int:
        """The number of stored values."""
        return self.values.size

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def astype(self, dtype: Type) -> Self:
        """The matrix in another dtype."""
        return self._with_values(self.values.astype(dtype))

    def abs(self) -> Self:
        """The absolute values."""
        return self._with_values(self.values.abs())

    def to_dense(self) -> Tensor:
        """The matrix as a Tensor. Values at one position add up."""
        positions = tuple(axis._data.long() for axis in self._coordinates())
        return wrap(
            creation.zeros(self.shape, self.dtype)._data.index_put(positions, self.values._data, True)
        )

    def _at_entries(self, other: Any) -> Any:
        return (
            shapes.broadcast_to(other, self.shape)[self._coordinates()]
            if isinstance(other, Tensor)
            else other
        )

    def __repr__(self) -> str:
        parts = [
            f"{name}={getattr(self, name)!r}"
            for name in ("indptr", "indices", "values")
            if name in vars(self)
        ]
        return f"{type(self).__name__}(shape={list(self.shape)}, dtype={self.dtype}, {', '.join(parts)})"

    def __neg__(self) -> Self:
        return self._with_values(-self.values)

    def __mul__(self, other: Any) -> Self:
        return self._with_values(self.values * self._at_entries(other))

    def __truediv__(self, other: Any) -> Self:
        return self._with_values(self.values / self._at_entries(other))

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, _Sparse):
            return self.to_dense() + other
        if other.shape != self.shape:
            raise ValueError(f"For 'add', sparse matrices of shapes {self.shape} and {other.shape} differ.")
        rows, columns = (
            arrangement.cat(pair).long()
            for pair in zip(self._coordinates(), other._coordinates(), strict=True)
        )
        # How many positions the two share depends on their values, so a compiled function falls back here.
        flat, merged = torch.unique((rows * self.shape[1] + columns)._data, return_inverse=True)
        values = arrangement.cat([self.values, other.values])._data
        totals = wrap(values.new_zeros(len(flat)).index_add(0, merged, values))
        positions = (
            part.astype(self.indices.dtype)
            for part in (wrap(flat) // self.shape[1], wrap(flat) % self.shape[1])
        )
        return self._from_entries(next(positions), next(positions), totals)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def to_coo(self) -> COOTensor:
        """The matrix in coordinate form."""
        return COOTensor(arrangement.stack(self._coordinates(), 1), self.values, self.shape)

    def to_csr(self) -> CSRTensor:
        """The matrix in compressed-row form."""
        return _compress(*self._coordinates(), self.values, self.shape)


@dataclass(init=False, repr=False, eq=False)
class COOTensor(_Sparse):
    """`values` at the (row, column) pairs in `indices`."""

    indices: Tensor
    values: Tensor
    shape: tuple[int, ...]

    def __init__(
        self,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Any = None,
        coo_tensor: COOTensor | None = None,
    ) -> None:
        if coo_tensor is not None:
            indices, values, shape = coo_tensor.indices, coo_tensor.values, coo_tensor.shape
        self._set_entries(indices, values, shape, (2,))

    def _coordinates(self) -> tuple[Tensor, Tensor]:
        return self.indices[:, 0], self.indices[:, 1]

    def _from_entries(self, rows: Tensor, columns: Tensor, values: Tensor) -> Any:
        return COOTensor(arrangement.stack((rows, columns), 1), values, self.shape)


@dataclass(init=False, repr=False, eq=False)
class CSRTensor(_Sparse):
    """Row `i` has `values` in the columns `indices`, both from `indptr[i]` to `indptr[i + 1]`."""

    indptr: Tensor
    indices: Tensor
    values: Tensor
    shape: tuple[int, ...]

    def __init__(
        self,
        indptr: Any = None,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Any = None,
        csr_tensor: CSRTensor | None = None,
    ) -> None:
        if csr_tensor is not None:
            indptr, indices, values, shape = (
                csr_tensor.indptr,
                csr_tensor.indices,
                csr_tensor.values,
                csr_tensor.shape,
            )
        self._set_entries(indices, values, shape, ())
        if checks.indices("CSRTensor", unwrap("CSRTensor", indptr, "indptr")).shape != (self.shape[0] + 1,):
            raise ValueError(
                f"For 'CSRTensor', {self.shape[0]} rows need {self.shape[0] + 1} entries in 'indptr'."
            )
        self.indptr = indptr

    def _coordinates(self) -> tuple[Tensor, Tensor]:
        ends = self.indptr._data[1:].long().contiguous()
        rows = torch.searchsorted(ends, torch.arange(self.size, device=ends.device), right=True)
        return wrap(rows).astype(self.indices.dtype), self.indices

    def _from_entries(self, rows: Tensor, columns: Tensor, values: Tensor) -> Any:
        return _compress(rows, columns, values, self.shape)


def _compress(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, ...]) -> CSRTensor:
    order = wrap(torch.argsort((rows.long() * shape[1] + columns)._data, stable=True))
    starts = torch.searchsorted(rows[order].long()._data, creation.arange(shape[0] + 1)._data)
    return CSRTensor(wrap(starts).astype(columns.dtype), columns[order], values[order], shape)
