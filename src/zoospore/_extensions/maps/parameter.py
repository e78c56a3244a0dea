"""MapParameter: a hash table from integer keys to rows of weights."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Sequence
from copy import deepcopy
from numbers import Real
from typing import NoReturn, Self, cast

import numpy as np
import torch

from zoospore._core import checks, dtypes, staging
from zoospore._core.dtypes import Type
from zoospore._core.holder import dtype_of, unwrap, wrap
from zoospore._eager.autodiff.keyed import KeyedParameter
from zoospore._eager.operators.shape import creation
from zoospore._eager.tensor.initializers import Init
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions.maps import access
from zoospore._extensions.maps.table import DEFAULT_NAMES, Keys, Settings, Table
from zoospore._formats.map_entries import ERASED, MODIFIED, UNCHANGED, Array, Exported

_NAME = "MapParameter"
#: `export_slice_data` gives about this many bytes at a time.
SLICE_BYTES = 2**30
_STATUSES = (UNCHANGED, MODIFIED, ERASED)


def _default(value: Init) -> str | float:
    if isinstance(value, str):
        return checks.one_of(_NAME, "default_value", value, DEFAULT_NAMES)
    if not isinstance(value, Real):
        raise TypeError(f"For '{_NAME}', 'default_value' must be a str or a number, but got {value!r}.")
    return cast(float, value)


def _dtype(argument: str, dtype: Type | None, tensor: Tensor | None, default: Type) -> Type:
    found = dtypes.as_dtype(dtype or default) if tensor is None else dtype_of(_NAME, tensor)
    if dtype not in (None, found):
        raise ValueError(f"For '{_NAME}', '{argument}' is {dtype}, but the Tensor beside it is {found}.")
    return found


def _row_shape(value_shape: int | Sequence[int] | None, value_tensor: Tensor | None) -> tuple[int, ...]:
    shape = None if value_shape is None else checks.integers(_NAME, "value_shape", value_shape, 0)
    if value_tensor is None:
        return (1,) if shape is None else shape
    # MindSpore asks for the shape of the whole Tensor here.
    if shape not in (None, value_tensor.shape, value_tensor.shape[1:]):
        raise ValueError(
            f"For '{_NAME}', 'value_shape' is {shape}, but 'value_tensor' is {value_tensor.shape}."
        )
    return value_tensor.shape[1:]


class MapParameter(KeyedParameter):
    """Rows of `value_shape` by integer key. A key that is not stored has `default_value`.

    That is a number, or "normal", "uniform", "zeros" or "ones". A key is stored once it has been looked up
    `permit_filter_value` times. An export drops it if the last `evict_filter_value` writes passed it by.
    """

    def __init__(
        self,
        name: str | None = None,
        requires_grad: bool = True,
        *,
        key_dtype: Type | None = None,
        value_dtype: Type | None = None,
        value_shape: int | Sequence[int] | None = None,
        key_tensor: Tensor | None = None,
        value_tensor: Tensor | None = None,
        default_value: str | float = "normal",
        permit_filter_value: int = 1,
        evict_filter_value: int = sys.maxsize,
    ) -> None:
        if (key_tensor is None) != (value_tensor is None):
            raise ValueError(f"For '{_NAME}', give both 'key_tensor' and 'value_tensor', or neither.")
        self.key_dtype = _dtype("key_dtype", key_dtype, key_tensor, dtypes.int32)
        self.value_dtype = _dtype("value_dtype", value_dtype, value_tensor, dtypes.float32)
        if self.key_dtype._python is not int:
            raise TypeError(f"For '{_NAME}', the keys must be integers, but got {self.key_dtype}.")
        self.value_shape, self.default_value = _row_shape(value_shape, value_tensor), _default(default_value)
        self.permit_filter_value = checks.integer(_NAME, "permit_filter_value", permit_filter_value, 1)
        self.evict_filter_value = checks.integer(_NAME, "evict_filter_value", evict_filter_value, 0)
        super().__init__(creation.zeros(self.value_shape, self.value_dtype), name, requires_grad)
        filters = self.permit_filter_value, self.evict_filter_value
        seed = int(np.random.randint(2**63, dtype=np.int64))
        dtype = np.dtype(self.value_dtype._numpy)
        self._start(Settings(dtype, self.value_shape, self.default_value, *filters, seed))
        if key_tensor is not None and value_tensor is not None:
            self.put(key_tensor, value_tensor)

    def _start(self, settings: Settings) -> None:
        self._table, self._arrivals = Table(settings), {}
        #: What `export_slice_data` has still to give.
        self._unsent: Exported | None = None

    def __repr__(self) -> str:
        return (
            f"MapParameter (name={self.name}, key_dtype={self.key_dtype}, value_dtype={self.value_dtype}, "
            f"value_shape={self.value_shape}, size={len(self._table)}, requires_grad={self.requires_grad})"
        )

    __str__ = __repr__

    def __deepcopy__(self, memo: dict[int, object]) -> Tensor:
        copied = super().__deepcopy__(memo)
        vars(copied).update(_table=deepcopy(self._table), _arrivals={})
        return copied

    @property
    def _map_tensor(self) -> Self:
        """What MindSpore's private operators are given."""
        return self

    def clone(self, init: Init = "same") -> MapParameter:
        """An empty MapParameter like this one, with `init` as its default value."""
        staging.eager_only("a Parameter is created")
        cloned = object.__new__(type(self))
        vars(cloned).update(vars(self), _hooks=())
        cloned._data = torch.zeros_like(self._data)
        cloned.default_value = self.default_value if init == "same" else _default(init)
        cloned._start(dataclasses.replace(self._table.settings, default=cloned.default_value))
        return cloned

    def copy(self) -> MapParameter:
        """A MapParameter with its own copy of the entries."""
        staging.eager_only("a Parameter is created")
        return deepcopy(self)

    value = copy

    def set_data(self, data: object, slice_shape: bool = False) -> NoReturn:
        raise TypeError(f"{self.name!r} is a MapParameter, which has no dense data. Use put or import_data.")

    def _keys(self, operator: str, key_tensor: Tensor) -> torch.Tensor:
        if (dtype := dtype_of(operator, key_tensor)) is not self.key_dtype:
            raise TypeError(f"For '{operator}', the keys must be {self.key_dtype}, but got {dtype}.")
        return key_tensor._data.reshape(-1).long()

    def get(self, key_tensor: Tensor, insert_default_value: bool = True) -> Tensor:
        """The row of each key. With `insert_default_value`, the lookup counts towards storing a new key."""
        keys = self._keys("MapTensorGet", key_tensor)
        rows = access.read(self._table, keys)[0].to(self._data.dtype)
        if insert_default_value:
            access.write(self._table, Table.admit, keys)
        if rows.is_floating_point():
            rows = self._tracked(keys.to(self.key_dtype._torch, copy=True), rows)
        return wrap(rows.reshape(*key_tensor._data.shape, *self.value_shape))

    def put(self, key_tensor: Tensor, value_tensor: Tensor) -> Self:
        """Stores a row for each key, whatever the filters say."""
        keys, rows = (
            self._keys("MapTensorPut", key_tensor),
            unwrap("MapTensorPut", value_tensor, "value_tensor"),
        )
        if value_tensor.dtype is not self.value_dtype:
            raise TypeError(
                f"For 'MapTensorPut', the values must be {self.value_dtype}, but got {value_tensor.dtype}."
            )
        if (got := tuple(rows.shape)) != (wanted := (*key_tensor.shape, *self.value_shape)):
            raise ValueError(f"For 'MapTensorPut', the values must have the shape {wanted}, but got {got}.")
        access.write(self._table, Table.put, keys, rows.reshape(keys.shape[0], *self.value_shape))
        return self

    def erase(self, key_tensor: Tensor) -> Self:
        """Removes those of the keys that are stored."""
        access.write(self._table, Table.erase, self._keys("MapTensorErase", key_tensor))
        return self

    def __getitem__(self, key_tensor: Tensor) -> Tensor:
        return self.get(key_tensor)

    def __setitem__(self, key_tensor: Tensor, value_tensor: Tensor) -> None:
        self.put(key_tensor, value_tensor)

    def _whole_table(self) -> Table:
        staging.eager_only("all the entries of a MapParameter are used")
        return self._table

    def get_data(self) -> tuple[Tensor, Tensor]:
        """The stored keys, in the order of insertion, and their rows."""
        keys, rows = self._whole_table().contents()
        return Tensor(keys.astype(self.key_dtype._numpy)), Tensor(rows)

    def get_keys(self) -> Tensor:
        """The stored keys, in the order of insertion."""
        return self.get_data()[0]

    def get_values(self) -> Tensor:
        """The rows of the stored keys."""
        return self.get_data()[1]

    def _exported(self, incremental: bool) -> Exported:
        keys, rows, statuses = self._whole_table().exported(incremental)
        return keys.astype(self.key_dtype._numpy), rows, statuses

    def export_data(self, incremental: bool = False) -> Exported:
        """Arrays of keys, rows and statuses. An increment has what changed since the last export.

        Its statuses are 1 for a key that was written, and 2 for one that was erased, which has no row.
        """
        data = self._exported(incremental)
        self._table.mark_exported()
        return data

    def export_bytes(self, incremental: bool = False) -> tuple[bytes, ...]:
        """The bytes of the three arrays of `export_data`."""
        return tuple(array.tobytes() for array in self.export_data(incremental))

    def export_slice_data(self, incremental: bool = False) -> tuple[Array, Array, Array, bool]:
        """The next gigabyte of an export, and whether it is the last."""
        keys, rows, statuses = self._unsent or self.export_data(incremental)
        count = max(SLICE_BYTES // max(rows[:1].nbytes, 1), 1)
        self._unsent = (keys[count:], rows[count:], statuses[count:]) if len(keys) > count else None
        return keys[:count], rows[:count], statuses[:count], self._unsent is None

    def _checked(self, data: Sequence[Array]) -> tuple[Keys, Array, Array]:
        if not isinstance(data, tuple | list) or len(data) != 3:
            raise TypeError(f"The MapParameter {self.name!r} takes three arrays: keys, values and statuses.")
        keys, rows, statuses = map(np.asarray, data)
        if keys.dtype != self.key_dtype._numpy or rows.dtype != self.value_dtype._numpy:
            raise TypeError(
                f"The MapParameter {self.name!r} maps {self.key_dtype} to {self.value_dtype}, "
                f"but the data maps {keys.dtype} to {rows.dtype}."
            )
        if keys.ndim != 1 or keys.shape != statuses.shape or not np.isin(statuses, _STATUSES).all():
            raise ValueError(f"The MapParameter {self.name!r} takes a status of 0, 1 or 2 for each key.")
        wanted = (int((statuses != ERASED).sum()), *self.value_shape)
        if rows.shape != wanted and (rows.size or wanted[0]):
            raise ValueError(
                f"The MapParameter {self.name!r} needs values of shape {wanted}, not {rows.shape}."
            )
        return keys.astype(np.int64), rows.reshape(wanted), statuses

    def import_data(self, data: Sequence[Array]) -> None:
        """Takes what `export_data` gave. A full export replaces the entries; an increment updates them."""
        self._whole_table().load(*self._checked(data))

    def _take_entries(self, other: object) -> None:
        """Makes them the same as those of `other`."""
        if not isinstance(other, MapParameter):
            raise TypeError(f"{self.name!r} is a MapParameter, but is given a {type(other).__name__}.")
        data = self._checked(other._exported(incremental=False))
        self._table.erase(self._table.contents()[0])
        self._table.load(*data)
