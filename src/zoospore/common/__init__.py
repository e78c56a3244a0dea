"""Tensors, Parameters, dtypes, seeds and initialisers."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._jit.decorators import JitConfig, enable_dynamic, jit_class, lazy_inline, no_inline
from zoospore._jit.jit import jit
from zoospore._core.dtypes import (
    Int, Type, bfloat16, bool_, complex128, complex64, dtype_to_nptype, dtype_to_pytype, float16, float32,
    float64, float8_e4m3fn, float8_e5m2, float_, hifloat8, int16, int32, int64, int8, int_, number, qint4x2,
    uint, uint16, uint32, uint64, uint8,
)
from zoospore._core.generator import (
    Generator, default_generator, get_rng_state, initial_seed, manual_seed, seed, set_rng_state,
)
from zoospore._core.random import get_seed, set_seed
from zoospore._core.value_types import (
    QuantDtype, TensorType, get_py_obj_dtype, list_, pytype_to_dtype, string, tensor_type, tuple_, type_none,
)
from zoospore._eager.tensor.mutable import mutable
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.sparse import COOTensor, CSRTensor, RowTensor, SparseTensor
from zoospore._eager.tensor.tensor import Symbol, Tensor, tensor
from zoospore._eager.autodiff.recompute import _no_grad, recompute
from zoospore.common import initializer

__all__ = [
    "COOTensor", "CSRTensor", "Generator", "Int", "JitConfig", "Parameter", "ParameterTuple", "QuantDtype",
    "RowTensor", "SparseTensor", "Symbol", "Tensor", "TensorType", "Type", "_no_grad", "bfloat16", "bool_",
    "complex128", "complex64", "default_generator", "dtype_to_nptype", "dtype_to_pytype", "enable_dynamic",
    "float16", "float32", "float64", "float8_e4m3fn", "float8_e5m2", "float_", "get_py_obj_dtype",
    "get_rng_state", "get_seed", "hifloat8", "initial_seed", "initializer", "int16", "int32", "int64", "int8",
    "int_", "jit", "jit_class", "lazy_inline", "list_", "manual_seed", "mutable", "no_inline", "number",
    "pytype_to_dtype", "qint4x2", "recompute", "seed", "set_rng_state", "set_seed", "string", "tensor",
    "tensor_type", "tuple_", "type_none", "uint", "uint16", "uint32", "uint64", "uint8",
]
# fmt: on
