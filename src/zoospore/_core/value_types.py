"""The types of values other than a tensor's elements, and the names of quantised formats."""

from enum import Enum
from typing import Any, Self, cast

import numpy as np

from zoospore._core import dtypes
from zoospore._core.dtypes import FROM_TORCH, Type
from zoospore._core.holder import Holder, WeakScalar


class TensorType(Type):
    """The type of a tensor with a given element type, or with any."""

    def __init__(self, element: Type | None = None) -> None:
        self._element = element
        label = "Tensor" if element is None else f"Tensor[{element}]"
        super().__init__(label, Holder)

    def element_type(self) -> Type | None:
        """The dtype."""
        return self._element

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorType) and other._element is self._element

    def __hash__(self) -> int:
        return hash(self._label)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorType, (self._element,)


class _Only(Type):
    """A class with one type, which calling it gives."""

    _instance: Type

    def __new__(cls) -> Self:
        return cast(Self, cls._instance)

    def __init__(self) -> None:
        pass

    @classmethod
    def _made(cls, label: str, python_type: type, name: str | None = None) -> Type:
        cls._instance = object.__new__(cls)
        Type.__init__(cls._instance, label, python_type, name)
        return cls._instance


class String(_Only):
    """The type of a str, and the dtype of a Tensor of strings."""


class List(_Only):
    """The type of any list."""


class Tuple(_Only):
    """The type of any tuple."""


class Dict(_Only):
    """The type of any dict."""


class Slice(_Only):
    """The type of a slice."""


class Ellipsis_(_Only):
    """The type of `...`."""


class NoneType(_Only):
    """The type of None."""


tensor_type = TensorType()
string = String._made("String", str, "string_")
list_ = List._made("List", list, "list_")
tuple_ = Tuple._made("Tuple", tuple, "tuple_")
type_none = NoneType._made("None", type(None), "type_none")
type_type = Type("TypeType", Type, "type_type")
_OTHERS = Dict._made("Dictionary", dict), Slice._made("Slice", slice), Ellipsis_._made("Ellipsis", type(...))
_OF_PYTHON = {kind._python: kind for kind in (string, list_, tuple_, type_none, *_OTHERS)} | {np.str_: string}

int_type = (dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64)
uint_type = (dtypes.uint8, dtypes.uint16, dtypes.uint32, dtypes.uint64)
float_type = (
    *(dtypes.float16, dtypes.float32, dtypes.float64, dtypes.bfloat16),
    *(dtypes.float8_e4m3fn, dtypes.float8_e5m2, dtypes.hifloat8),
)
complex_type = (dtypes.complex64, dtypes.complex128)
number_type = (*int_type, *uint_type, *float_type, *complex_type, dtypes.qint4x2)
all_types = (dtypes.bool_, *number_type)


def pytype_to_dtype(obj: Any) -> Type:
    """The dtype of a Python or NumPy type; `float` gives float64."""
    if isinstance(obj, Type):
        return obj
    return _OF_PYTHON[obj] if isinstance(obj, type) and obj in _OF_PYTHON else dtypes.as_dtype(obj)


def get_py_obj_dtype(obj: Any) -> Type:
    """The type of a value, or the one that a Python type stands for."""
    if isinstance(obj, WeakScalar):
        return pytype_to_dtype(obj.kind)
    if isinstance(obj, Holder):
        return TensorType(getattr(obj, "dtype", None) or FROM_TORCH[obj._data.dtype])
    if isinstance(obj, Type):
        return type_type
    return pytype_to_dtype(obj if isinstance(obj, type) else obj.__class__)


class _QuantFormat(Enum):
    def __str__(self) -> str:
        return self.name

    def value(self) -> int:
        """MindSpore's number for the format."""
        return int(self._value_)


#: Integer formats of 1 to 16 bits.
QuantDtype = _QuantFormat(  # type: ignore[call-arg]
    "QuantDtype",
    {
        f"{sign}{bits}": first + bits - 1
        for sign, first in [("INT", 0), ("UINT", 100)]
        for bits in range(1, 17)
    },
    module=__name__,
)
