"""zoospore: an independent implementation of the MindSpore API."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from typing import TYPE_CHECKING

from zoospore._core import lazy as _lazy

with _lazy.lasting_objects():
    from zoospore._jit.recompiles import RecompileWarning
    from zoospore import common, context, dtype, hal, log, mint, nn, ops, runtime
from zoospore._compat import resolver as _resolver
from zoospore._compat import pickles as _pickles
from zoospore._compat.alias import install
from zoospore._core import heap as _heap
from zoospore._jit.decorators import (
    JitConfig, constexpr, enable_dynamic, jit_class, lazy_inline, no_inline,
)
from zoospore._jit.explain import explain
from zoospore._jit.fallback import FallbackError, FallbackWarning
from zoospore._jit.cache import compile_count
from zoospore._jit.jit import jit, jit as ms_function
from zoospore._jit.upkeep import ms_memory_recycle, run_check
from zoospore._jit.vmap import jacfwd, jacrev, vmap
from zoospore._core.context import (
    COMPATIBLE, GRAPH_MODE, LAX, PYNATIVE_MODE, STRICT, get_context, set_context, set_deterministic,
    set_recursion_limit,
)
from zoospore._core.devices import DeviceCtx, get_current_device, set_device
from zoospore._core.dtypes import (
    Int, Type, bfloat16, bool_, complex128, complex128 as cdouble, complex64, complex64 as cfloat,
    dtype_to_nptype, dtype_to_pytype, float16, float16 as half, float32, float32 as single, float64,
    float64 as double, float8_e4m3fn, float8_e5m2, float_, hifloat8, int16, int16 as short, int32,
    int32 as intc, int64, int64 as intp, int64 as long, int8, int8 as byte, int_, number, qint4x2, uint,
    uint16, uint16 as ushort, uint32, uint32 as uintc, uint64, uint64 as uintp, uint8, uint8 as ubyte,
)
from zoospore._core.generator import (
    Generator, default_generator, get_rng_state, initial_seed, manual_seed, seed, set_rng_state,
)
from zoospore._core.notices import ZoosporeWarning
from zoospore._core.random import get_seed, set_seed
from zoospore._core.value_types import (
    QuantDtype, TensorType, get_py_obj_dtype, list_, pytype_to_dtype, string, tensor_type, tuple_, type_none,
)
from zoospore._distributed.layouts import Layout
from zoospore._distributed.settings import (
    ParallelMode, get_algo_parameters, get_auto_parallel_context, get_ps_context, reset_algo_parameters,
    reset_auto_parallel_context, reset_ps_context, set_algo_parameters, set_auto_parallel_context,
    set_ps_context,
)
from zoospore._devices.memory import (
    MemPool, PluggableAllocator, empty_cache, max_memory_allocated, max_memory_reserved, memory_allocated,
    memory_reserved, memory_stats, memory_summary, reset_max_memory_allocated, reset_max_memory_reserved,
    reset_peak_memory_stats, set_memory, use_mem_pool,
)
from zoospore._devices.limits import (
    StreamLimitCtx, get_device_limit, get_stream_limit, reset_stream_limit, set_device_limit,
    set_stream_limit,
)
from zoospore._devices.streams import (
    Event, Stream, StreamCtx, communication_stream, current_stream, default_stream, set_cur_stream,
    synchronize,
)
from zoospore._devices.tuning import (
    dispatch_threads_num, launch_blocking, set_cpu_affinity, set_kernel_launch_capture,
    set_kernel_launch_group,
)
from zoospore._eager.operators.comm.sharding import reshard
from zoospore._metrics.averages import Dice, Loss, MAE, MSE
from zoospore._metrics.base import Metric, rearrange_inputs
from zoospore._metrics.classification import (
    Accuracy, F1, Fbeta, Precision, Recall, Top1CategoricalAccuracy, Top5CategoricalAccuracy,
    TopKCategoricalAccuracy,
)
from zoospore._metrics.confusion import ConfusionMatrix, ConfusionMatrixMetric
from zoospore._metrics.curves import ROC, auc
from zoospore._metrics.registry import get_metric_fn, names
from zoospore._metrics.representations import CosineSimilarity, OcclusionSensitivity
from zoospore._metrics.surfaces import HausdorffDistance, MeanSurfaceDistance, RootMeanSquareDistance
from zoospore._metrics.text import BleuScore, Perplexity
from zoospore._eager.tensor.mutable import mutable
from zoospore._eager.tensor.families.memory import UntypedStorage, frombuffer, swap_tensors
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.sparse import COOTensor, CSRTensor, RowTensor, SparseTensor
from zoospore._eager.tensor.tensor import Symbol, Tensor, from_numpy, is_tensor, tensor
from zoospore._extensions.dispatch import MsDispatchMode
from zoospore._eager.autodiff.gradients import get_grad, jvp, vjp
from zoospore._eager.autodiff.recompute import _no_grad, recompute
from zoospore._eager.autodiff.saving import register_saved_tensors_hooks, saved_tensors_hooks
from zoospore.log import get_level, get_log_config
from zoospore.ops._gradients import grad, value_and_grad

# These are imported when they are first used.
if TYPE_CHECKING:
    from zoospore import (
        amp, boost, communication, dataset, device_context, experimental, graph, mindrecord, multiprocessing,
        numpy, onnx, parallel, profiler, rewrite, safeguard, tools, train, utils,
    )
    from zoospore._devices.memory_replay import memory_replay
    from zoospore._exchange.exporting import export
    from zoospore._exchange.loading import load, load_mindir, save_mindir
    from zoospore.amp._building import build_train_network
    from zoospore.amp._managers import DynamicLossScaleManager, FixedLossScaleManager, LossScaleManager
    from zoospore.parallel._slices import parameter_broadcast, shard
    from zoospore.profiler._sessions import Profiler
    from zoospore.rewrite import Node, NodeType, ScopedValue, SymbolTree
    from zoospore.safeguard import load_obf_params_into_net, obfuscate_ckpt
    from zoospore.tools import set_dump
    from zoospore.train._background import async_ckpt_thread_status
    from zoospore.train._callbacks.base import Callback, LambdaCallback, RunContext
    from zoospore.train._callbacks.control import EarlyStopping, LearningRateScheduler, ReduceLROnPlateau
    from zoospore.train._callbacks.fault_tolerance import TrainFaultTolerance
    from zoospore.train._callbacks.monitors import History, LossMonitor, TimeMonitor
    from zoospore.train._callbacks.policy import CheckpointConfig
    from zoospore.train._callbacks.saving import BackupAndRestore, ModelCheckpoint, OnRequestExit
    from zoospore.train._callbacks.summaries import SummaryCollector
    from zoospore.train._callbacks.utilization import FlopsUtilizationCollector
    from zoospore.train._checkpoints import (
        get_ckpt_path_with_strategy, load_checkpoint, load_checkpoint_async, load_param_into_net,
        load_segmented_checkpoints, save_checkpoint,
    )
    from zoospore.train._conversion import ckpt_to_safetensors, safetensors_to_ckpt
    from zoospore.train._feeding import DatasetHelper, connect_network_with_dataset, data_sink
    from zoospore.train._landscapes import SummaryLandscape
    from zoospore.train._model import Model
    from zoospore.train._shards.loading import load_distributed_checkpoint
    from zoospore.train._shards.strategies import (
        build_searched_strategy, merge_pipeline_strategys, restore_group_info_list,
    )
    from zoospore.train._shards.transforming import (
        merge_sliced_parameter, rank_list_for_transform, transform_checkpoint_by_rank, transform_checkpoints,
    )
    from zoospore.train._shards.unified import unified_safetensors
    from zoospore.train._summaries import SummaryRecord
    from zoospore.train._thor import ConvertModelUtils, ConvertNetUtils
else:
    __getattr__, __dir__ = _lazy.on_first_use(__name__)

# Not in `__all__`, where `import *` would hide Python's own.
bool, float, int = bool_, float32, int32

__all__ = [
    "Accuracy", "BackupAndRestore", "BleuScore", "COMPATIBLE", "COOTensor", "CSRTensor", "Callback",
    "CheckpointConfig", "ConfusionMatrix", "ConfusionMatrixMetric", "ConvertModelUtils", "ConvertNetUtils",
    "CosineSimilarity", "DatasetHelper", "DeviceCtx", "Dice", "DynamicLossScaleManager", "EarlyStopping",
    "Event", "F1", "FallbackError", "FallbackWarning", "Fbeta", "FixedLossScaleManager",
    "FlopsUtilizationCollector", "GRAPH_MODE", "Generator", "HausdorffDistance", "History", "Int",
    "JitConfig", "LAX", "LambdaCallback", "Layout", "LearningRateScheduler", "Loss", "LossMonitor",
    "LossScaleManager", "MAE", "MSE", "MeanSurfaceDistance", "MemPool", "Metric", "Model", "ModelCheckpoint",
    "MsDispatchMode", "Node", "NodeType", "OcclusionSensitivity", "OnRequestExit", "PYNATIVE_MODE",
    "ParallelMode", "Parameter", "ParameterTuple", "Perplexity", "PluggableAllocator", "Precision",
    "Profiler", "QuantDtype", "ROC", "Recall", "RecompileWarning", "ReduceLROnPlateau",
    "RootMeanSquareDistance", "RowTensor", "RunContext", "STRICT", "ScopedValue", "SparseTensor", "Stream",
    "StreamCtx", "StreamLimitCtx", "SummaryCollector", "SummaryLandscape", "SummaryRecord", "Symbol",
    "SymbolTree", "Tensor", "TensorType", "TimeMonitor", "Top1CategoricalAccuracy", "Top5CategoricalAccuracy",
    "TopKCategoricalAccuracy", "TrainFaultTolerance", "Type", "UntypedStorage", "ZoosporeWarning", "_no_grad",
    "amp", "async_ckpt_thread_status", "auc", "bfloat16", "bool_", "boost", "build_searched_strategy",
    "build_train_network", "byte", "cdouble", "cfloat", "ckpt_to_safetensors", "common", "communication",
    "communication_stream", "compile_count", "complex128", "complex64", "connect_network_with_dataset",
    "constexpr", "context", "current_stream", "data_sink", "dataset", "default_generator", "default_stream",
    "device_context", "dispatch_threads_num", "double", "dtype", "dtype_to_nptype", "dtype_to_pytype",
    "empty_cache", "enable_dynamic", "experimental", "explain", "export", "float16", "float32",
    "float64", "float8_e4m3fn", "float8_e5m2", "float_", "from_numpy", "frombuffer", "get_algo_parameters",
    "get_auto_parallel_context", "get_ckpt_path_with_strategy", "get_context", "get_current_device",
    "get_device_limit", "get_grad", "get_level", "get_log_config", "get_metric_fn", "get_ps_context",
    "get_py_obj_dtype", "get_rng_state", "get_seed", "get_stream_limit", "grad", "graph", "hal", "half",
    "hifloat8", "initial_seed", "install", "int16", "int32", "int64", "int8", "int_", "intc", "intp",
    "is_tensor", "jacfwd", "jacrev", "jit", "jit_class", "jvp", "launch_blocking", "lazy_inline", "list_",
    "load", "load_checkpoint", "load_checkpoint_async", "load_distributed_checkpoint", "load_mindir",
    "load_obf_params_into_net", "load_param_into_net", "load_segmented_checkpoints", "log", "long",
    "manual_seed", "max_memory_allocated", "max_memory_reserved", "memory_allocated", "memory_replay",
    "memory_reserved", "memory_stats", "memory_summary", "merge_pipeline_strategys", "merge_sliced_parameter",
    "mindrecord", "mint", "ms_function", "ms_memory_recycle", "multiprocessing", "mutable", "names", "nn",
    "no_inline", "number", "numpy", "obfuscate_ckpt", "onnx", "ops", "parallel", "parameter_broadcast",
    "profiler", "pytype_to_dtype", "qint4x2", "rank_list_for_transform", "rearrange_inputs", "recompute",
    "register_saved_tensors_hooks", "reset_algo_parameters", "reset_auto_parallel_context",
    "reset_max_memory_allocated", "reset_max_memory_reserved", "reset_peak_memory_stats", "reset_ps_context",
    "reset_stream_limit", "reshard", "restore_group_info_list", "rewrite", "run_check", "runtime",
    "safeguard", "safetensors_to_ckpt", "save_checkpoint", "save_mindir", "saved_tensors_hooks", "seed",
    "set_algo_parameters", "set_auto_parallel_context", "set_context", "set_cpu_affinity", "set_cur_stream",
    "set_deterministic", "set_device", "set_device_limit", "set_dump", "set_kernel_launch_capture",
    "set_kernel_launch_group", "set_memory", "set_ps_context", "set_recursion_limit", "set_rng_state",
    "set_seed", "set_stream_limit", "shard", "short", "single", "string", "swap_tensors", "synchronize",
    "tensor", "tensor_type", "tools", "train", "transform_checkpoint_by_rank", "transform_checkpoints",
    "tuple_", "type_none", "ubyte", "uint", "uint16", "uint32", "uint64", "uint8", "uintc", "uintp",
    "unified_safetensors", "use_mem_pool", "ushort", "utils", "value_and_grad", "vjp", "vmap",
]
# fmt: on

#: The version of MindSpore whose API this is, since programs test for it. `zoospore --version` gives our own.
__version__ = "2.7.1"

del TYPE_CHECKING
_resolver.register()
_pickles.register()
_heap.keep_freed_memory()
