"""What a Tensor of strings does. It carries text, such as a dataset's column; no operator takes it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NoReturn, Self, cast

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks, staging
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import Type
from zoospore._core.holder import Holder, wrap
from zoospore._core.value_types import string

Text = NDArray[np.str_ | np.bytes_]


def as_text(data: object, dtype: object = None) -> Text | None:
    """A copy of bytes, or of NumPy's or a Tensor's strings. Otherwise None, even for a str."""
    if not isinstance(data, bytes | np.ndarray | np.str_ | StringMethods):
        return None
    if (array := np.array(data)).dtype.kind not in "SU":
        return None
    if dtype not in (None, string, str, np.str_):
        raise TypeError(f"A Tensor of strings cannot have the dtype {dtype}.")
    return array


def _comparable(other: object) -> Text | None:
    return np.array(other) if isinstance(other, str) else as_text(other)


class StringMethods(Holder):
    """Comes before `Tensor` among the bases. The strings lie in a NumPy array, and there is no payload."""

    __slots__ = ()

    _array: Text

    @property
    def _text(self) -> Text:
        # No guard covers the array.
        staging.eager_only("a Tensor of strings is read")
        return self._array

    @property
    def _data(self) -> NoReturn:  # type: ignore[override]
        staging.eager_only("a Tensor of strings is read")
        raise TypeError("A Tensor of strings cannot be an operand. Its asnumpy() gives the strings.")

    _stored = _data

    @classmethod
    def _around(cls, text: Text) -> Self:
        made = object.__new__(cls)
        made._array = text
        return made

    def __reduce__(self) -> tuple[object, ...]:
        return self._around, (self._text,)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self.copy()

    @property
    def dtype(self) -> Type:
        staging.eager_only("a Tensor of strings is read")
        return string

    @property
    def shape(self) -> tuple[int, ...]:
        return self._text.shape

    @property
    def ndim(self) -> int:
        return self._text.ndim

    @property
    def size(self) -> int:
        return self._text.size

    @property
    def itemsize(self) -> int:
        return self._text.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        return self._text.strides

    @property
    def device(self) -> str:
        return "CPU"

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> int:
        return self.size

    def asnumpy(self) -> Text:
        return self._text

    ndimension, nelement, numpy = dim, numel, asnumpy

    def tolist(self) -> object:
        return self._text.tolist()

    def item(self) -> str | bytes:
        if self.size != 1:
            raise ValueError(f"For item(), the Tensor must have one element, but has shape {self.shape}.")
        return cast(str | bytes, self._text.item())

    def copy(self) -> Self:
        return self._around(self._text.copy())

    clone = copy

    def astype(self, dtype: object, copy: bool = True) -> Self:
        return self._around(cast(Text, as_text(self._text, dtype)))

    def reshape(self, *shape: object) -> Self:
        return self._around(
            self._text.reshape(checks.integers("reshape", "shape", checks.varargs(shape), -1))
        )

    def flatten(self) -> Self:
        return self.reshape(-1)

    def __getitem__(self, index: int | slice | Holder | tuple[int | slice, ...]) -> Self:
        picks = np.asarray(index) if isinstance(index, Holder) else index
        return self._around(np.asarray(self._text[picks]))

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("A 0-d Tensor has no length and cannot be iterated.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return iter([self[at] for at in range(len(self))])

    def __bool__(self) -> bool:
        return bool(self.item())

    def __eq__(self, other: object) -> object:  # type: ignore[override]
        text = _comparable(other)
        return NotImplemented if text is None else wrap(to_payload(np.asarray(self._text == text)))

    def __ne__(self, other: object) -> object:  # type: ignore[override]
        text = _comparable(other)
        return NotImplemented if text is None else wrap(to_payload(np.asarray(self._text != text)))

    __hash__ = object.__hash__

    def __contains__(self, item: object) -> bool:
        return (text := _comparable(item)) is not None and bool((self._text == text).any())

    def __array__(self, dtype: np.dtype[np.generic] | None = None, copy: bool | None = None) -> object:
        return self._text.astype(dtype or self._text.dtype, copy=bool(copy))

    def __str__(self) -> str:
        return str(self._text)

    def __repr__(self) -> str:
        gap = "\n" if self.ndim > 1 else " "
        values = np.array2string(self._text, separator=", ")
        return f"Tensor(shape={list(self.shape)}, dtype={string}, value={gap}{values})"

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)
