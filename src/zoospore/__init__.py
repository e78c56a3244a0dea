"""zoospore: an independent implementation of the MindSpore API."""

from zoospore import common, context, dataset, dtype, nn, ops, train
from zoospore._compat import paths as _paths
from zoospore._compat.alias import install
from zoospore._compiler.decorators import constexpr, enable_dynamic, jit_class
from zoospore._compiler.explain import explain
from zoospore._compiler.fallback import FallbackError, FallbackWarning
from zoospore._compiler.jit import compile_count, jit
from zoospore._compiler.vmap import jacfwd, jacrev, vmap
from zoospore._core.context import (
    COMPATIBLE,
    GRAPH_MODE,
    LAX,
    PYNATIVE_MODE,
    STRICT,
    get_context,
    set_context,
    set_deterministic,
)
from zoospore._core.devices import get_current_device, set_device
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
from zoospore._core.notices import ZoosporeWarning
from zoospore._core.random import get_seed, set_seed
from zoospore._tensor.mutable import mutable
from zoospore._tensor.parameter import Parameter, ParameterTuple
from zoospore._tensor.sparse import COOTensor, CSRTensor
from zoospore._tensor.tensor import Tensor, from_numpy, is_tensor, tensor
from zoospore._transforms.gradients import get_grad, jvp, vjp
from zoospore._transforms.recompute import _no_grad, recompute
from zoospore.ops._gradients import grad, value_and_grad
from zoospore.train._checkpoints import load_checkpoint, load_param_into_net, save_checkpoint

#: The version of MindSpore whose API this is, since programs test for it. `zoospore --version` gives our own.
__version__ = "2.7.1"

__all__ = [
    "COMPATIBLE",
    "GRAPH_MODE",
    "LAX",
    "PYNATIVE_MODE",
    "STRICT",
    "COOTensor",
    "CSRTensor",
    "FallbackError",
    "FallbackWarning",
    "Parameter",
    "ParameterTuple",
    "Tensor",
    "Type",
    "ZoosporeWarning",
    "_no_grad",
    "bfloat16",
    "bool",
    "bool_",
    "byte",
    "cdouble",
    "cfloat",
    "common",
    "compile_count",
    "complex64",
    "complex128",
    "constexpr",
    "context",
    "dataset",
    "double",
    "dtype",
    "dtype_to_nptype",
    "dtype_to_pytype",
    "enable_dynamic",
    "explain",
    "float",
    "float16",
    "float32",
    "float64",
    "from_numpy",
    "get_context",
    "get_current_device",
    "get_grad",
    "get_seed",
    "grad",
    "half",
    "install",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "intc",
    "intp",
    "is_tensor",
    "jacfwd",
    "jacrev",
    "jit",
    "jit_class",
    "jvp",
    "load_checkpoint",
    "load_param_into_net",
    "long",
    "mutable",
    "nn",
    "ops",
    "pytype_to_dtype",
    "recompute",
    "save_checkpoint",
    "set_context",
    "set_deterministic",
    "set_device",
    "set_seed",
    "short",
    "single",
    "tensor",
    "train",
    "ubyte",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uintc",
    "uintp",
    "ushort",
    "value_and_grad",
    "vjp",
    "vmap",
]

_paths.register()
