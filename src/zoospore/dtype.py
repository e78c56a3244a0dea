"""The dtypes."""

from zoospore._core.dtypes import (
    Type,
    bfloat16,
    bool_,
    complex64,
    complex128,
    dtype_to_nptype,
    dtype_to_pytype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    pytype_to_dtype,
    uint8,
    uint16,
    uint32,
    uint64,
)
from zoospore._core.dtypes import bool_ as bool
from zoospore._core.dtypes import complex64 as cfloat
from zoospore._core.dtypes import complex128 as cdouble
from zoospore._core.dtypes import float16 as half
from zoospore._core.dtypes import float32 as float
from zoospore._core.dtypes import float32 as single
from zoospore._core.dtypes import float64 as double
from zoospore._core.dtypes import int8 as byte
from zoospore._core.dtypes import int16 as short
from zoospore._core.dtypes import int32 as int
from zoospore._core.dtypes import int32 as intc
from zoospore._core.dtypes import int64 as intp
from zoospore._core.dtypes import int64 as long
from zoospore._core.dtypes import uint8 as ubyte
from zoospore._core.dtypes import uint16 as ushort
from zoospore._core.dtypes import uint32 as uintc
from zoospore._core.dtypes import uint64 as uintp

__all__ = [
    "Type",
    "bfloat16",
    "bool",
    "bool_",
    "byte",
    "cdouble",
    "cfloat",
    "complex64",
    "complex128",
    "double",
    "dtype_to_nptype",
    "dtype_to_pytype",
    "float",
    "float16",
    "float32",
    "float64",
    "half",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "intc",
    "intp",
    "long",
    "pytype_to_dtype",
    "short",
    "single",
    "ubyte",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uintc",
    "uintp",
    "ushort",
]
