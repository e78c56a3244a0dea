"""MindSpore's deep, private and removed names. Each is a row here, not a folder."""

import importlib
import pkgutil
import sys
from types import ModuleType
from typing import Any

#: A path below the package, and the public module whose names it offers. A second module overrides some.
PATHS = {
    "_checkparam": "_compat.checkparam",
    "_profiler": "profiler._marks",
    "boost.grad_accumulation": "boost",
    "common.api": "",
    "common.dtype": "dtype",
    "common.generator": "common",
    "common.parameter": "common",
    "common.seed": "common",
    "common.tensor": "common",
    "communication.management": "communication",
    "dataset.audio.transforms": "dataset.audio",
    "dataset.audio.utils": "dataset.audio",
    "dataset.engine": "dataset",
    "dataset.engine.datasets": "dataset",
    "dataset.text.transforms": "dataset.text",
    "dataset.text.utils": "dataset.text",
    "dataset.engine.iterators": "dataset",
    "dataset.engine.samplers": "dataset",
    "dataset.samplers": "dataset",
    "dataset.transforms.c_transforms": "dataset.transforms",
    "dataset.transforms.py_transforms": "dataset.transforms",
    "dataset.transforms.transforms": "dataset.transforms",
    "dataset.vision.c_transforms": "dataset.vision _compat.c_transforms",
    "dataset.vision.py_transforms": "dataset.vision _compat.py_transforms",
    "dataset.vision.transforms": "dataset.vision",
    "dataset.vision.utils": "dataset.vision",
    "experimental.optim.adam": "experimental.optim",
    "experimental.optim.adamw": "experimental.optim",
    "experimental.optim.optimizer": "experimental.optim",
    "experimental.optim.sgd": "experimental.optim",
    "mint.functional": "mint.nn.functional",
    "nn.cell": "nn",
    "nn.dynamic_lr": "nn",
    "nn.layer": "nn",
    "nn.layer.activation": "nn",
    "nn.layer.basic": "nn",
    "nn.layer.container": "nn",
    "nn.layer.conv": "nn",
    "nn.layer.embedding": "nn",
    "nn.layer.image": "nn",
    "nn.layer.normalization": "nn",
    "nn.layer.pooling": "nn",
    "nn.learning_rate_schedule": "nn",
    "nn.layer.rnn_cells": "nn",
    "nn.layer.rnns": "nn",
    "nn.layer.transformer": "nn",
    "nn.loss": "nn",
    "nn.loss.loss": "nn",
    "nn.metrics": "nn",
    "nn.metrics.metric": "nn",
    "nn.optim": "nn",
    "nn.optim.adam": "nn",
    "nn.optim.lamb": "nn",
    "nn.optim.momentum": "nn",
    "nn.optim.optimizer": "nn",
    "nn.optim.rmsprop": "nn",
    "nn.optim.sgd": "nn",
    "nn.utils": "nn",
    "nn.wrap": "nn",
    "nn.wrap.cell_wrapper": "nn",
    "ops.auto_generate": "ops",
    "nn.wrap.grad_reducer": "nn",
    "nn.wrap.loss_scale": "nn",
    "ops.composite": "ops",
    "ops.function": "ops",
    "ops.function.array_func": "ops",
    "ops.function.math_func": "ops",
    "ops.function.nn_func": "ops",
    "ops.functional": "ops",
    "ops.operations": "ops",
    "ops.operations.custom_ops": "ops",
    "ops.operations.debug_ops": "ops",
    "ops.operations.array_ops": "ops",
    "ops.operations.comm_ops": "ops",
    "ops.operations.image_ops": "ops",
    "ops.operations.math_ops": "ops",
    "ops.operations.nn_ops": "ops",
    "ops.primitive": "ops",
    "parallel._auto_parallel_context": "_compat.parallel",
    "parallel._cost_model_context": "_compat.parallel",
    "parallel._ps_context": "_compat.parallel",
    "parallel._utils": "_compat.parallel",
    "parallel.algo_parameter_config": "parallel",
    "profiler.profiler": "profiler",
    "profiler.profiling": "profiler",
    "parallel.function": "parallel",
    "parallel.shard": "parallel",
    "utils.dlpack": "utils",
    "train.amp": "amp",
    "train.callback": "train",
    "train.callback._callback": "train",
    "train.callback._checkpoint": "train",
    "train.callback._loss_monitor": "train",
    "train.callback._time_monitor": "train",
    "train.dataset_helper": "train",
    "train.loss_scale_manager": "train",
    "train.metrics": "train",
    "train.metrics.metric": "train",
    "train.model": "train",
    "train.serialization": "train",
    "train.summary": "train",
    "train.summary.summary_record": "train",
}


#: A private or removed name that programs use, and what it is here. Its module need not be in PATHS.
NAMES = {
    "_c_expression.Tensor": "Tensor",
    "_checkparam.Rel": "_checkparam",
    "_checkparam.Validator": "_checkparam",
    "_extends.cell_attr_register": "lazy_inline",
    "common.api._pynative_executor": "_compat.executor",
    "common.initializer._assignment": "_eager.tensor.initializers.assign",
    "common.initializer._calculate_correct_fan": "_eager.tensor.initializers.fan",
    "common.initializer._calculate_fan_in_and_fan_out": "_eager.tensor.initializers.fans",
    "common.initializer._calculate_gain": "_eager.tensor.initializers.gain",
    "communication._comm_helper.GlobalComm": "communication.GlobalComm",
    "communication._comm_helper._is_initialized": "ops.is_initialized",
    "dataset.transforms.py_transforms.OneHotOp": "_compat.py_transforms.OneHotOp",
    "dataset.vision.py_transforms_util.adjust_brightness": "dataset.vision._enhancing.brightness",
    "dataset.vision.py_transforms_util.adjust_contrast": "dataset.vision._enhancing.contrast",
    "dataset.vision.py_transforms_util.adjust_saturation": "dataset.vision._enhancing.saturation",
    "dataset.vision.py_transforms_util.augment_error_message": "_compat.py_transforms.NOT_PILLOW",
    "dataset.vision.py_transforms_util.is_pil": "_compat.py_transforms.is_pil",
    "mint.Tensor": "Tensor",
    "mint.nn.Cell": "nn.Cell",
    "dataset.WaitedDSCallback": "train._callbacks.data.WaitedDSCallback",
    "nn.Parameter": "Parameter",
    "nn.optim.optimizer.opt_init_args_register": "nn._optimizers.base.opt_init_args_register",
    "nn.layer.normalization._BatchNorm": "nn._layers.normalization._BatchNorm",
    "nn.layer.rnn_cells.RNNCellBase": "nn._layers.recurrence.RNNCellBase",
    "nn.loss.loss._Loss": "nn.LossBase",
    "nn.wrap.cell_wrapper._VirtualDatasetCell": "nn.VirtualDatasetCellTriple",
    "ops.C": "ops.composite",
    "ops.F": "ops.functional",
    "ops.P": "ops.operations",
    "ops.Tensor": "Tensor",
    "ops.function.nn_func._check_attn_mask_shape": "_compat.attention.check_mask",
    "ops.function.nn_func._check_kpm_shape": "_compat.attention.check_padding_mask",
    "ops.function.nn_func._check_qkv_shape": "_compat.attention.check_ranks",
    "ops.function.nn_func._in_projection": "_compat.attention.project",
    "ops.function.nn_func._in_projection_packed": "_compat.attention.project_packed",
    "ops.function.nn_func._inner_dropout": "_compat.attention.dropout",
    "ops.function.nn_func._inner_pad": "_compat.attention.pad",
    "ops.function.nn_func.linear": "_compat.attention.linear",
    "ops.function.nn_func.multi_head_attention_forward": "_compat.attention.multi_head_attention_forward",
    "ops.function.nn_func.pad_ext": "mint.nn.functional.pad",
    "ops.auto_generate.AddExt": "_compat.generated.AddExt",
    "ops.auto_generate.SplitWithSize": "_compat.generated.SplitWithSize",
    "ops.auto_generate.SubExt": "_compat.generated.SubExt",
    "ops.auto_generate.SumExt": "_compat.generated.SumExt",
    "ops.primitive._primexpr": "constexpr",
    "train.ParallelMode": "ParallelMode",
    # A function, as well as the module of that name.
    "parallel.shard": "shard",
    "train._utils._make_directory": "train._callbacks.saving.made_directory",
    "train.amp.AMP_BLACK_LIST": "_compat.training.BLACK_LIST",
    "train.amp.AMP_WHITE_LIST": "_compat.training.WHITE_LIST",
    "train.amp._auto_black_list": "_compat.training.lower_unlisted",
    "train.amp._auto_mixed_precision_rewrite": "_compat.training.lower_listed",
    "train.model.ParallelMode": "ParallelMode",
    "train.callback._CallbackManager": "train._callbacks.manager.CallbackManager",
    "train.callback._InternalCallbackParam": "train._callbacks.base.CallbackParameters",
    "train.callback._callback.InternalCallbackParam": "train._callbacks.base.CallbackParameters",
    "train.callback._callback._handle_loss": "train._callbacks.base.loss_of",
    "train.serialization._load_dismatch_prefix_params": "_compat.training.load_by_prefix",
    "train.serialization._update_param": "_compat.training.load_parameter",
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
    setattr(owner, name, module)
    return module


def register() -> None:
    """Makes every path importable, and an attribute of its parent."""
    for path, source in PATHS.items():
        targets = list(map(_find, source.split(" ")))
        names = {name: getattr(target, name) for target in targets for name in target.__all__}
        vars(_module(path)).update(names, __all__=list(names), __doc__=targets[0].__doc__)
    for path, source in NAMES.items():
        owner, _, name = path.rpartition(".")
        setattr(_module(owner), name, _find(source))
