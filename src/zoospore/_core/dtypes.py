"""MindSpore's dtypes, and how they map to torch's, NumPy's and Python's."""

import builtins
import functools
from typing import Any

import numpy as np
import torch


class Type:
    """The class of dtypes such as `float32`. There is one object for each, so they compare by identity.

    Programs use it in annotations and with `isinstance`, and make none themselves.

    Args:
        label, name: what `str` and `repr` show.
        python_type: the Python type of one value.

    Examples:
        >>> dtype = Tensor([1.0]).dtype
        >>> isinstance(dtype, ms.Type), dtype is ms.float32, str(dtype)
        (True, True, 'Float32')
    """

    _torch: torch.dtype

    def __init__(self, label: str = "Type", python_type: type = object, name: str | None = None) -> None:
        self._label, self._python, self._name = label, python_type, name or label.lower()
        _BY_NAME.setdefault(self._name, self)

    @functools.cached_property
    def _numpy(self) -> type:
        """Only the narrow floats get here. Importing their package takes half as long as importing torch."""
        import ml_dtypes

        scalar: type = getattr(ml_dtypes, self._name)
        return scalar

    def __str__(self) -> str:
        return self._label

    def __repr__(self) -> str:
        return f"mindspore.{self._name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self._name,)


class Number(Type):
    """A type of numbers. `Int(32)` is `int32`, and `Int()` stands for any of them."""

    def __new__(cls, bits: int | None = None) -> Any:
        return _named(f"{cls.__name__.lower()}{bits or ''}")

    def __init__(self, bits: int | None = None) -> None:
        pass


class Bool(Number):
    """The type of truth values."""


class Int(Number):
    """A signed integer type."""


class UInt(Number):
    """An unsigned integer type."""


class Float(Number):
    """An IEEE float type, or a narrower one."""


class BFloat(Number):
    """The brain float type."""


class Complex(Number):
    """A complex type."""


class _ByNumpy(dict[np.dtype[np.generic], Type]):
    """Learns the narrow floats when an array first has one, so `in` and `get` may not know them yet."""

    def __missing__(self, dtype: np.dtype[np.generic]) -> Type:
        if dtype.name not in _NARROW_FLOATS:
            raise KeyError(dtype)
        return self.setdefault(dtype, _BY_NAME[dtype.name])


_NARROW_FLOATS = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
FROM_TORCH: dict[torch.dtype, Type] = {}
FROM_NUMPY = _ByNumpy()
FROM_LABEL: dict[str, Type] = {}
_BY_NAME: dict[str, Type] = {}
_PYTHON_TYPES = {Bool: bool, Int: int, UInt: int, Complex: complex}


def _named(name: str) -> Type:
    if name not in _BY_NAME:
        raise ValueError(f"There is no dtype {name!r}.")
    return _BY_NAME[name]


def _number(kind: type[Number], label: str, name: str | None = None) -> Type:
    made = object.__new__(kind)
    Type.__init__(made, label, _PYTHON_TYPES.get(kind, float), name)
    return made


def _element(
    kind: type[Number], label: str, torch_dtype: torch.dtype, numpy_type: type | None = None
) -> Type:
    """A type that tensors can have."""
    made = _number(kind, label, str(torch_dtype).removeprefix("torch."))
    made._torch = torch_dtype
    FROM_TORCH[torch_dtype] = FROM_LABEL[label] = made
    if numpy_type is not None:
        made._numpy, FROM_NUMPY[np.dtype(numpy_type)] = numpy_type, made
    return made


bool_ = _element(Bool, "Bool", torch.bool, np.bool_)
int8 = _element(Int, "Int8", torch.int8, np.int8)
int16 = _element(Int, "Int16", torch.int16, np.int16)
int32 = _element(Int, "Int32", torch.int32, np.int32)
int64 = _element(Int, "Int64", torch.int64, np.int64)
uint8 = _element(UInt, "UInt8", torch.uint8, np.uint8)
uint16 = _element(UInt, "UInt16", torch.uint16, np.uint16)
uint32 = _element(UInt, "UInt32", torch.uint32, np.uint32)
uint64 = _element(UInt, "UInt64", torch.uint64, np.uint64)
float16 = _element(Float, "Float16", torch.float16, np.float16)
bfloat16 = _element(BFloat, "BFloat16", torch.bfloat16)
float32 = _element(Float, "Float32", torch.float32, np.float32)
float64 = _element(Float, "Float64", torch.float64, np.float64)
complex64 = _element(Complex, "Complex64", torch.complex64, np.complex64)
complex128 = _element(Complex, "Complex128", torch.complex128, np.complex128)
float8_e4m3fn = _element(Float, "Float8E4M3FN", torch.float8_e4m3fn)
float8_e5m2 = _element(Float, "Float8E5M2", torch.float8_e5m2)

number = _number(Number, "Number")
int_ = _number(Int, "Int")
uint = _number(UInt, "UInt")
float_ = _number(Float, "Float")
# Formats of Ascend hardware. Programs name them in tables, but no tensor here can have them.
qint4x2 = _number(Int, "Int4")
hifloat8 = _number(Float, "HiFloat8")


def as_dtype(spelling: Any) -> Type:
    """The dtype named by a MindSpore, NumPy or Python type, or by a string."""
    if isinstance(spelling, Type):
        if spelling._label not in FROM_LABEL:
            raise TypeError(f"A Tensor cannot have the dtype {spelling}.")
        return spelling
    if isinstance(spelling, str) and spelling in _NARROW_FLOATS:
        return _BY_NAME[spelling]
    try:
        if spelling is not None:
            return FROM_NUMPY[np.dtype(spelling)]
    except (KeyError, TypeError):
        pass
    raise TypeError(f"Expected a dtype such as mindspore.float32, but got {spelling!r}.")


def torch_dtype(spelling: Any, default: torch.dtype | None = None) -> torch.dtype:
    return default if spelling is None and default is not None else as_dtype(spelling)._torch


def is_integral(dtype: torch.dtype) -> builtins.bool:
    """True for the integers and bool."""
    return not (dtype.is_floating_point or dtype.is_complex)


def dtype_to_nptype(type_: Type) -> type:
    """The NumPy scalar type of a dtype."""
    return as_dtype(type_)._numpy


def dtype_to_pytype(type_: Type) -> type:
    """The Python type of a dtype."""
    return (type_ if isinstance(type_, Type) else as_dtype(type_))._python
