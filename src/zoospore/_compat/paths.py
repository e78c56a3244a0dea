"""MindSpore's deep, private and removed names. Each is a row here, not a folder."""

import importlib
import pkgutil
import sys
from types import ModuleType
from typing import Any

from zoospore._compat import generated
from zoospore._compat.modules import SUBMODULES

#: A path below the package, and the modules whose names it offers, of which a later one overrides.
#: Those that offer the names of their own package are in `SUBMODULES`.
PATHS = {
    "_c_expression.amp": "_compat.amp_strategies",
    "_checkparam": "_compat.checkparam",
    "_profiler": "profiler._marks",
    "common.api": "",
    "common.dtype": "dtype",
    "common.mindir_util": "",
    "dataset.core.config": "dataset.config",
    "dataset.vision.c_transforms": "dataset.vision _compat.c_transforms",
    "dataset.vision.py_transforms": "dataset.vision _compat.py_transforms",
    "device_manager": "",
    "mint.functional": "mint.nn.functional",
    "ops.auto_generate.gen_extend_func": "mint.nn.functional mint",
    "ops.functional_overload": "ops mint.nn.functional mint",
    "ops.auto_generate": "_compat.gradients _compat.mathematics _compat.sampling",
    "ops.operations._csr_ops": "_compat.sparse",
    "ops.operations._grad_ops": "_compat.gradients",
    "ops.operations._sparse_grad_ops": "_compat.gradients",
    "ops.operations.math_ops": "_compat.mathematics",
    "ops.operations.random_ops": "_compat.sampling",
    "ops.operations.sparse_ops": "_compat.sparse",
    "parallel._auto_parallel_context": "_compat.parallel",
    "parallel._cost_model_context": "_compat.parallel",
    "parallel._ps_context": "_compat.parallel",
    "parallel._transformer.layers": "_compat.transformer.checks _compat.transformer.layers",
    "parallel._transformer.moe": "_compat.transformer.configs _compat.transformer.layers",
    "parallel._transformer.op_parallel_config": "_compat.transformer.configs",
    "parallel._transformer.transformer": "_compat.transformer.configs _compat.transformer.layers",
    "parallel._utils": "_compat.parallel",
    "scipy.ops": "_compat.scipy_parts",
    "train.amp": "amp",
}

#: A private or removed name that programs use, and what it is here. Its module need not be in PATHS.
NAMES = {
    "_c_expression.MSContext": "_compat.hardware.MSContext",
    "_c_expression.Tensor": "Tensor",
    "_c_expression.swap_cache": "_eager.operators.nn.paged_attention.swap_cache",
    "_c_expression.typing.BFloat": "_core.dtypes.BFloat",
    "_c_expression.typing.Bool": "_core.dtypes.Bool",
    "_c_expression.typing.Float": "_core.dtypes.Float",
    "_c_expression.typing.Int": "_core.dtypes.Int",
    "_c_expression.typing.Number": "_core.dtypes.Number",
    "_c_expression.typing.Type": "_core.dtypes.Type",
    "_c_expression.typing.UInt": "_core.dtypes.UInt",
    "_checkparam.Rel": "_checkparam",
    "_checkparam.Validator": "_checkparam",
    "_extends.cell_attr_register": "lazy_inline",
    "common._Function": "_compat.autograd.Function",
    "common._grad_function._Function": "_compat.autograd.Function",
    "common.api._function_forbid_reuse": "_compat.executor.forbid_reuse",
    "common.api._pynative_executor": "_compat.executor",
    "common.initializer._INITIALIZER_ALIAS": "_eager.tensor.initializers.BY_NAME",
    "common.api.flops_collection": "_compat.hardware.flops_collection",
    "common.initializer.Tensor": "Tensor",
    "common.initializer._assignment": "_eager.tensor.initializers.assign",
    "common.initializer._calculate_correct_fan": "_eager.tensor.initializers.fan",
    "common.initializer._calculate_fan_in_and_fan_out": "_eager.tensor.initializers.fans",
    "common.initializer._calculate_gain": "_eager.tensor.initializers.gain",
    "common.initializer._init_random_normal": "_compat.initializers.random_normal",
    "common.initializer._init_random_uniform": "_compat.initializers.random_uniform",
    "common.initializer._register": "_compat.initializers.register",
    "communication._comm_helper.GlobalComm": "communication.GlobalComm",
    "communication._comm_helper._is_initialized": "ops.is_initialized",
    "context._get_mode": "_compat.executor.get_mode",
    "dataset.Implementation": "_compat.py_transforms.Implementation",
    "dataset.engine.datasets._get_training_dataset": "_compat.loops.get_training_dataset",
    "dataset.engine.datasets._set_training_dataset": "_compat.loops.set_training_dataset",
    "dataset.VisionBaseDataset": "_compat.images.VisionBaseDataset",
    "dataset.transforms.py_transforms.OneHotOp": "_compat.py_transforms.OneHotOp",
    "dataset.transforms.py_transforms_util.Implementation": "_compat.py_transforms.Implementation",
    "dataset.vision.py_transforms_util.adjust_brightness": "dataset.vision._enhancing.brightness",
    "dataset.vision.py_transforms_util.adjust_contrast": "dataset.vision._enhancing.contrast",
    "dataset.vision.py_transforms_util.adjust_saturation": "dataset.vision._enhancing.saturation",
    "dataset.vision.py_transforms_util.augment_error_message": "_compat.py_transforms.NOT_PILLOW",
    "dataset.vision.py_transforms_util.is_pil": "_compat.py_transforms.is_pil",
    "log._LogActionOnce": "_compat.logs.LogActionOnce",
    "mint.Tensor": "Tensor",
    "mint.nn.Cell": "nn.Cell",
    "dataset.WaitedDSCallback": "train._callbacks.data.WaitedDSCallback",
    "nn.Parameter": "Parameter",
    "nn.layer.activation._activation": "nn._layers.activations.BY_NAME",
    "nn.PipelineCell": "_compat.micro_batches.PipelineCell",
    "nn.optim.optimizer.opt_init_args_register": "_compat.optimizers.opt_init_args_register",
    "nn.layer.normalization._BatchNorm": "nn._layers.normalization._BatchNorm",
    "nn.layer.rnn_cells.RNNCellBase": "nn._layers.recurrence.RNNCellBase",
    "nn.loss.loss._Loss": "nn.LossBase",
    "nn.wrap.cell_wrapper._MicroBatch": "_compat.micro_batches.MicroBatch",
    "nn.wrap.cell_wrapper._VirtualDatasetCell": "nn.VirtualDatasetCellTriple",
    "numpy.utils._to_tensor": "_compat.arrays.to_tensor",
    "numpy.utils_const._raise_type_error": "_compat.arrays.raise_type_error",
    "numpy.utils_const._raise_value_error": "_compat.arrays.raise_value_error",
    "ops.C": "ops.composite",
    "ops.F": "ops.functional",
    "ops.P": "ops.operations",
    "ops.Tensor": "Tensor",
    "ops._grad_experimental.grad_comm_ops.get_squared_device_local_norm_param": (
        "_compat.shards.device_local_norm"
    ),
    "ops.auto_generate.FFNExt": "_compat.ascend.FFNExt",
    "ops.auto_generate.FusedInferAttentionScore": "_compat.ascend.FusedInferAttentionScore",
    "ops.auto_generate.GroupedMatmul": "_compat.ascend.GroupedMatmul",
    "ops.auto_generate.MoeDistributeCombine": "_compat.ascend.MoeDistributeCombine",
    "ops.auto_generate.MoeDistributeDispatch": "_compat.ascend.MoeDistributeDispatch",
    "ops.auto_generate.MoeInitRoutingV2": "_compat.ascend.MoeInitRoutingV2",
    "ops.auto_generate.QuantBatchMatmul": "_compat.ascend.QuantBatchMatmul",
    "ops.auto_generate.WeightQuantBatchMatmul": "_compat.ascend.WeightQuantBatchMatmul",
    "ops.auto_generate.ffn_ext": "_eager.operators.nn.feed_forward.ffn_ext",
    "ops.auto_generate.format_cast": "_compat.ascend.format_cast",
    "ops.auto_generate.quant_batch_matmul": "_eager.operators.linalg.quantised.quant_batch_matmul",
    "ops.auto_generate.weight_quant_batch_matmul": (
        "_eager.operators.linalg.quantised.weight_quant_batch_matmul"
    ),
    "ops.function.nn_func._check_attn_mask_shape": "_compat.attention.check_mask",
    "ops.function.nn_func._check_kpm_shape": "_compat.attention.check_padding_mask",
    "ops.function.nn_func._check_qkv_shape": "_compat.attention.check_ranks",
    "ops.function.nn_func._in_projection": "_compat.attention.project",
    "ops.function.nn_func._in_projection_packed": "_compat.attention.project_packed",
    "ops.function.nn_func._inner_dropout": "_compat.attention.dropout",
    "ops.function.nn_func._inner_pad": "_compat.attention.pad",
    "ops.function.nn_func._interploate_ext_make_tuple": "_compat.resizing.per_spatial_axis",
    "ops.function.nn_func._interpolate_ext_scale_factor_convert_size": "_compat.resizing.scaled_size",
    "ops.function.nn_func.linear": "_compat.attention.linear",
    "ops.function.nn_func.multi_head_attention_forward": "_compat.attention.multi_head_attention_forward",
    "ops.function.nn_func.pad_ext": "mint.nn.functional.pad",
    "ops.auto_generate.AdamW": "_compat.optimizers.AdamW",
    "ops.operations._infer_ops.QuantV2": "ops.auto_generate.QuantV2",
    "ops.operations._inner_ops.SiLU": "ops.auto_generate.SiLU",
    "ops.operations._sequence_ops.TensorToScalar": "_compat.ascend.TensorToScalar",
    "ops.operations.linalg_ops.Eigh": "_compat.primitives.Eigh",
    "ops.primitive._primexpr": "constexpr",
    "parallel.shard._DistributedTensorInfo": "_compat.shards.DistributedTensorInfo",
    "scipy.ops_wrapper.matrix_set_diag": "_compat.scipy_parts.matrix_set_diag",
    "scipy.utils._nd_transpose": "_compat.scipy_parts.transposed",
    "scipy.utils._safe_normalize": "_compat.scipy_parts.normalised",
    "scipy.utils._to_scalar": "_compat.scipy_parts.to_scalar",
    "scipy.utils._to_tensor": "_compat.arrays.to_tensor",
    "train.ParallelMode": "ParallelMode",
    "train._utils._make_directory": "train._callbacks.saving.made_directory",
    "train._utils.get_parameter_redundancy": "_compat.shards.get_parameter_redundancy",
    "train._utils.remove_param_redundancy": "_compat.shards.remove_param_redundancy",
    "train.amp.AMP_BLACK_LIST": "_compat.training.BLACK_LIST",
    "train.amp.AMP_WHITE_LIST": "_compat.training.WHITE_LIST",
    "train.amp._auto_black_list": "_compat.training.lower_unlisted",
    "train.amp._auto_mixed_precision_rewrite": "_compat.training.lower_listed",
    "train.model.ParallelMode": "ParallelMode",
    "train.callback._CallbackManager": "train._callbacks.manager.CallbackManager",
    "train.callback._InternalCallbackParam": "train._callbacks.base.CallbackParameters",
    "train.callback._set_cur_net": "_compat.training.set_cur_net",
    "train.callback._callback.InternalCallbackParam": "train._callbacks.base.CallbackParameters",
    "train.callback._callback._handle_loss": "_compat.loops.handle_loss",
    "train.model._StepSync": "_compat.loops.StepSync",
    "train.model._transfer_tensor_to_tuple": "_compat.loops.as_tuple",
    "train.serialization._load_dismatch_prefix_params": "_compat.training.load_by_prefix",
    "train.serialization._update_param": "_compat.training.load_parameter",
    "train.train_thor.ConvertModelUtils": "_compat.loops.ConvertModelUtils",
    "train.callback._callback.set_cur_net": "_compat.training.set_cur_net",
    "train.callback._checkpoint.CheckpointManager": "train._callbacks.folder.CheckpointManager",
    "train.serialization._get_merged_param_data": "_compat.shards.merged",
    "utils.stress_detect": "_compat.hardware.stress_detect",
    "version.__version__": "__version__",
}


def _find(path: str) -> Any:
    return pkgutil.resolve_name(f"zoospore.{path}".rstrip("."))


def _module(path: str) -> ModuleType:
    """The module at `path`; a new and empty one if no file has it."""
    try:
        return importlib.import_module(f"zoospore.{path}".rstrip("."))
    except ModuleNotFoundError:
        parent, _, name = path.rpartition(".")
    owner = _module(parent)
    vars(owner).setdefault("__path__", [])
    module = sys.modules[f"zoospore.{path}"] = ModuleType(f"zoospore.{path}")
    module.__path__ = []
    # A function hides the module of its name, as in MindSpore.
    vars(owner).setdefault(name, module)
    return module


def _public(module: ModuleType) -> dict[str, object]:
    return {name: getattr(module, name) for name in module.__all__}


def _offer(path: str, names: dict[str, object], doc: str | None) -> None:
    vars(_module(path)).update(names, __all__=list(names), __doc__=doc)


def _below(package: str) -> list[str]:
    return [f"{package}.{name}" for name in SUBMODULES.get(package, "").split()]


def register() -> None:
    """Makes every path importable, and an attribute of its parent."""
    for path, source in PATHS.items():
        targets = list(map(_find, source.split(" ")))
        _offer(path, {k: v for target in targets for k, v in _public(target).items()}, targets[0].__doc__)
    # Nearly every module of MindSpore imports these, and programs take them from there.
    everywhere = {name: _find(name) for name in ("Parameter", "Tensor")}
    by_rule = {"ops.auto_generate": generated.names(), "ops.function": generated.extended_functions()}
    for package in SUBMODULES:
        owner = _module(package)
        names = _public(owner) | by_rule.get(package, {})
        if package in by_rule:
            _offer(package, names, owner.__doc__)
        for path in _below(package):
            _offer(path, names, owner.__doc__)
            vars(_module(path)).update(everywhere)
    for path, source in NAMES.items():
        package, _, name = path.rpartition(".")
        for home in (package, *_below(package)):
            setattr(_module(home), name, _find(source))


def hidden_modules() -> list[str]:
    """The paths at which the parent has a function or class of the module's name."""
    paths = [path.rpartition(".") for package in SUBMODULES for path in _below(package)]
    return [f"{p}.{name}" for p, _, name in paths if not isinstance(getattr(_module(p), name), ModuleType)]
