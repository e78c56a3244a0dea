"""The dtypes."""

# ruff: noqa: I001, RUF022
# fmt: off
from zoospore._core.dtypes import (
    Bool, Float, Int, Number, Type, UInt, bfloat16, bool_, complex128, complex128 as cdouble, complex64,
    complex64 as cfloat, dtype_to_nptype, dtype_to_pytype, float16, float16 as half, float32,
    float32 as single, float64, float64 as double, float8_e4m3fn, float8_e5m2, float_, hifloat8, int16,
    int16 as short, int32, int32 as intc, int64, int64 as intp, int64 as long, int8, int8 as byte, int_,
    number, qint4x2, uint, uint16, uint16 as ushort, uint32, uint32 as uintc, uint64, uint64 as uintp, uint8,
    uint8 as ubyte,
)
from zoospore._core.value_types import (
    Dict, Ellipsis_, List, NoneType, QuantDtype, Slice, String, TensorType, Tuple, all_types, complex_type,
    float_type, get_py_obj_dtype, int_type, list_, number_type, pytype_to_dtype, string, tensor_type, tuple_,
    type_none, type_type, uint_type,
)

# Not in `__all__`, where `import *` would hide Python's own.
bool, float, int = bool_, float32, int32

__all__ = [
    "Bool", "Float", "Int", "Number", "QuantDtype", "TensorType", "Type", "UInt", "all_types", "bfloat16",
    "bool_", "byte", "cdouble", "cfloat", "complex128", "complex64", "complex_type", "double",
    "dtype_to_nptype", "dtype_to_pytype", "float16", "float32", "float64", "float8_e4m3fn",
    "float8_e5m2", "float_", "float_type", "get_py_obj_dtype", "half", "hifloat8", "int16", "int32",
    "int64", "int8", "int_", "int_type", "intc", "intp", "list_", "long", "number", "number_type",
    "pytype_to_dtype", "qint4x2", "short", "single", "string", "tensor_type", "tuple_", "type_none",
    "type_type", "ubyte", "uint", "uint16", "uint32", "uint64", "uint8", "uint_type", "uintc", "uintp",
    "ushort", "Dict", "Ellipsis_", "List", "NoneType", "Slice", "String", "Tuple",
]
# fmt: on
