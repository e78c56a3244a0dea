"""MindSpore's dtypes, and how they map to torch's, NumPy's and Python's."""

import builtins
from typing import Any

import ml_dtypes
import numpy as np
import torch


class Type:
    """An element type. There is one object for each, so they compare by identity."""

    def __init__(self, label: str, torch_dtype: torch.dtype, numpy_type: type, python_type: type) -> None:
        self._label = label
        self._torch = torch_dtype
        self._numpy = numpy_type
        self._python = python_type
        FROM_TORCH[torch_dtype] = FROM_LABEL[label] = FROM_NUMPY[np.dtype(numpy_type)] = self

    def __str__(self) -> str:
        return self._label

    def __repr__(self) -> str:
        return f"mindspore.{self._label.lower()}"

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self._label.lower(),)


FROM_TORCH: dict[torch.dtype, Type] = {}
FROM_NUMPY: dict[np.dtype[Any], Type] = {}
FROM_LABEL: dict[str, Type] = {}

bool_ = Type("Bool", torch.bool, np.bool_, bool)
int8 = Type("Int8", torch.int8, np.int8, int)
int16 = Type("Int16", torch.int16, np.int16, int)
int32 = Type("Int32", torch.int32, np.int32, int)
int64 = Type("Int64", torch.int64, np.int64, int)
uint8 = Type("UInt8", torch.uint8, np.uint8, int)
uint16 = Type("UInt16", torch.uint16, np.uint16, int)
uint32 = Type("UInt32", torch.uint32, np.uint32, int)
uint64 = Type("UInt64", torch.uint64, np.uint64, int)
float16 = Type("Float16", torch.float16, np.float16, float)
bfloat16 = Type("BFloat16", torch.bfloat16, ml_dtypes.bfloat16, float)
float32 = Type("Float32", torch.float32, np.float32, float)
float64 = Type("Float64", torch.float64, np.float64, float)
complex64 = Type("Complex64", torch.complex64, np.complex64, complex)
complex128 = Type("Complex128", torch.complex128, np.complex128, complex)


def as_dtype(spelling: Any) -> Type:
    """The dtype named by a MindSpore, NumPy or Python type, or by a string."""
    if isinstance(spelling, Type):
        return spelling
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
    """The Python number type of a dtype."""
    return as_dtype(type_)._python


def pytype_to_dtype(obj: Any) -> Type:
    """The dtype of a Python or NumPy number type; `float` gives float64."""
    return as_dtype(obj)
