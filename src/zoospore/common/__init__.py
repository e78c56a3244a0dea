"""Tensors, Parameters, dtypes, seeds and initialisers."""

# ruff: noqa: I001, RUF022
# fmt: off
from zoospore._compiler.decorators import enable_dynamic, jit_class
from zoospore._compiler.jit import jit
from zoospore._core.dtypes import (
    Type, bfloat16, bool_, complex128, complex64, dtype_to_nptype, dtype_to_pytype, float16, float32, float64,
    int16, int32, int64, int8, pytype_to_dtype, uint16, uint32, uint64, uint8,
)
from zoospore._core.random import get_seed, set_seed
from zoospore._tensor.mutable import mutable
from zoospore._tensor.parameter import Parameter, ParameterTuple
from zoospore._tensor.sparse import COOTensor, CSRTensor
from zoospore._tensor.tensor import Tensor
from zoospore._transforms.recompute import _no_grad, recompute
from zoospore.common import initializer

__all__ = [
    "COOTensor", "CSRTensor", "Parameter", "ParameterTuple", "Tensor", "Type", "_no_grad", "bfloat16",
    "bool_", "complex128", "complex64", "dtype_to_nptype", "dtype_to_pytype", "enable_dynamic", "float16",
    "float32", "float64", "get_seed", "initializer", "int16", "int32", "int64", "int8", "jit", "jit_class",
    "mutable", "pytype_to_dtype", "recompute", "set_seed", "uint16", "uint32", "uint64", "uint8",
]
# fmt: on
