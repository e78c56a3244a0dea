"""Process-wide settings: `set_context` and `get_context`."""

from typing import Any

import torch

from zoospore._core import checks, devices, infer_boost, staging
from zoospore._core.notices import warn_once

GRAPH_MODE, PYNATIVE_MODE = 0, 1
STRICT, COMPATIBLE, LAX = 0, 1, 2
RELEASE, DEBUG = 0, 1

# Accepted and remembered. They tune MindSpore's own compiler or hardware and change no result.
_TUNING: dict[str, Any] = {
    "aoe_config": {},
    "aoe_job_type": "2",
    "aoe_tune_mode": "",
    "ascend_config": {},
    "check_bprop": False,
    "compile_cache_path": "",
    "debug_level": "RELEASE",
    "disable_format_transform": False,
    "enable_compile_cache": False,
    "enable_graph_kernel": False,
    "enable_reduce_precision": True,
    "env_config_path": "",
    "exec_order": "bfs",
    "gpu_config": {},
    "graph_kernel_flags": "",
    "inter_op_parallel_num": 0,
    "jit_syntax_level": LAX,
    "max_call_depth": 1000,
    "max_device_memory": "1024GB",
    "memory_offload": "OFF",
    "memory_optimize_level": "O0",
    "mempool_block_size": "1GB",
    "op_timeout": 900,
    "profiling_options": "training_trace",
    "pynative_synchronize": False,
    "reserve_class_name_in_scope": True,
    "runtime_num_threads": 30,
    "save_dump_path": ".",
    "support_binary": False,
    "variable_memory_max_size": "0",
}
# Accepted only while they ask for nothing, since what they ask for is not offered.
_SWITCHED_OFF: dict[str, Any] = {
    "enable_dump": False,
    "enable_profiling": False,
    "precompile_only": False,
}
# MindSpore also takes each option of its parallel passes and vendor libraries as a key of its own.
_TUNING |= dict.fromkeys(
    """
    bias_add_comm_swap enable_allreduce_slice_to_reducescatter enable_begin_end_inline_opt
    enable_concat_eliminate_opt enable_debug_runtime enable_flash_attention_load_balance
    enable_fused_cast_add_opt enable_ge enable_grad_comm_opt enable_interleave_parallel_branch
    enable_interleave_split_concat_branch enable_opt_shard_comm_opt enable_parallel_split enable_task_opt
    interleaved_layernorm_comm interleaved_matmul_comm matmul_allow_tf32 need_ckpt
    recompute_allgather_overlap_fagrad enable_auto_mixed_precision enable_sparse
    """.split(),  # noqa: SIM905
    False,
)
_TUNING |= dict.fromkeys(
    """
    atomic_clean_policy auto_tune_mode conv_allow_hf32 ge_options host_scheduling_max_threshold jit_compile
    jit_level matmul_allow_hf32 matmul_grad_comm_overlap op_debug_option op_precision_mode pp_1f1b_overlap
    precision_mode recompute_comm_overlap topo_order
    """.split(),  # noqa: SIM905
    "",
)
_TUNING |= dict.fromkeys(("conv_dgrad_algo", "conv_fprop_algo", "conv_wgrad_algo"), "normal")
_TUNING |= dict.fromkeys(("conv_allow_tf32", "enable_offloading_packed_experts", "hccl_watchdog"), True)
_TUNING |= dict.fromkeys(("compute_communicate_fusion_level", "dataset_broadcast_opt_level"), 0)
_TUNING |= dict.fromkeys(("cur_step_num", "last_triggered_step", "save_checkpoint_steps"), 0)
_settings: dict[str, Any] = {"mode": PYNATIVE_MODE, "deterministic": "OFF"} | _TUNING | _SWITCHED_OFF
_settings |= {"grad_for_scalar": False, "print_file_path": ""}
_settings |= {"save_graphs": False, "save_graphs_path": ".", "jit_config": {}, "infer_boost": "off"}


def graph_mode() -> bool:
    return bool(_settings["mode"] == GRAPH_MODE)


def is_setting(key: object) -> bool:
    return key in _settings or key in ("device_target", "device_id")


def set_deterministic(deterministic: bool) -> None:
    """Asks the kernel library for algorithms that repeat bit for bit."""
    if not isinstance(deterministic, bool):
        raise TypeError(f"'deterministic' must be a bool, but got {deterministic!r}.")
    devices.set_deterministic(deterministic)
    _settings["deterministic"] = "ON" if deterministic else "OFF"


def _apply_gpu_config(config: dict[str, object]) -> None:
    """cuDNN has one switch for all three passes: to time its algorithms, or to trust its heuristics."""
    if "matmul_allow_tf32" in config:
        torch.backends.cuda.matmul.allow_tf32 = bool(config["matmul_allow_tf32"])
    if "conv_allow_tf32" in config:
        torch.backends.cudnn.allow_tf32 = bool(config["conv_allow_tf32"])
    if algorithms := [value for key, value in config.items() if key.endswith("_algo")]:
        torch.backends.cudnn.benchmark = "performance" in algorithms


def _check(key: str, value: Any) -> None:
    if key not in _settings:
        raise ValueError(f"For 'set_context', {key!r} is not a known setting.")
    if key == "mode" and (isinstance(value, bool) or value not in (GRAPH_MODE, PYNATIVE_MODE)):
        raise ValueError(f"For 'set_context', 'mode' must be GRAPH_MODE or PYNATIVE_MODE, but got {value!r}.")
    if key == "deterministic" and value not in ("ON", "OFF"):
        raise ValueError(f"For 'set_context', 'deterministic' must be 'ON' or 'OFF', but got {value!r}.")
    if key == "gpu_config" and not isinstance(value, dict):
        raise TypeError(f"For 'set_context', 'gpu_config' must be a dict, but got {value!r}.")
    if key == "max_device_memory":
        checks.gigabytes("set_context", key, value)
    if key == "infer_boost":
        checks.one_of("set_context", key, value, ("on", "off"))
    if key == "jit_syntax_level":
        checks.one_of("set_context", key, value, (STRICT, COMPATIBLE, LAX))
    if key == "grad_for_scalar" and not isinstance(value, bool):
        raise TypeError(f"For 'set_context', 'grad_for_scalar' must be a bool, but got {value!r}.")
    if key == "print_file_path" and value:
        warn_once("'print_file_path' applies to Ascend alone. Here Print writes to the standard output.")
    if key in _SWITCHED_OFF and value:
        raise NotImplementedError(f"For 'set_context', zoospore does not offer {key}={value!r}.")


def set_context(**kwargs: Any) -> None:
    """Changes settings for the whole process. Those that are not named stay as they are.

    Args:
        mode: PYNATIVE_MODE, the default, runs each operator at once. GRAPH_MODE compiles each call of a Cell.
        device_target, device_id: "CPU", "GPU" or "Ascend", and the device's number, as for `set_device`.
        deterministic: "ON" asks for kernels that repeat bit for bit; the default is "OFF".
        grad_for_scalar: whether a graph's gradients have a place for the arguments that are Python numbers.
        gpu_config: a dict with "matmul_allow_tf32", "conv_allow_tf32" or cuDNN's choice of algorithms.
        infer_boost: "on" selects the attention conventions of Ascend's inference.
        **kwargs: MindSpore's other settings. Those that only tune its compiler or its hardware are kept, and
            change nothing. An unknown one is a ValueError.

    Examples:
        >>> ms.set_context(mode=ms.GRAPH_MODE)
        >>> ms.get_context("mode") == ms.GRAPH_MODE
        True
        >>> ms.set_context(mode=ms.PYNATIVE_MODE)
    """
    staging.eager_only("set_context changes the settings")
    target, index = kwargs.pop("device_target", None), kwargs.pop("device_id", None)
    if not isinstance(options := kwargs.get("jit_config", {}), dict):
        raise TypeError(f"For 'set_context', 'jit_config' must be a dict, but got {options!r}.")
    kwargs = {key: options[key] for key in ("jit_level", "infer_boost") if key in options} | kwargs
    for key, value in kwargs.items():
        _check(key, value)
    if target is not None or index is not None:
        now, now_index = devices.asked_target(), devices.asked_index()
        devices.set_device(now if target is None else target, now_index if index is None else index)
    if "deterministic" in kwargs:
        set_deterministic(kwargs["deterministic"] == "ON")
    if "gpu_config" in kwargs:
        _apply_gpu_config(kwargs["gpu_config"])
    if "infer_boost" in kwargs:
        infer_boost.process.is_on = kwargs["infer_boost"] == "on"
    _settings.update(kwargs)


@staging.guarded
def get_context(attr_key: str) -> Any:
    """The value of one of the settings of `set_context`.

    Args:
        attr_key: its name. "device_target" gives the device that is really in use, whichever was asked for.

    Examples:
        >>> ms.get_context("mode") == ms.PYNATIVE_MODE
        True
    """
    if attr_key in ("device_target", "device_id"):
        return devices.get_current_device()[attr_key == "device_id"]
    if attr_key not in _settings:
        raise ValueError(f"For 'get_context', {attr_key!r} is not a known setting.")
    return _settings[attr_key]


def get_jit_config() -> dict[str, str]:
    """What `set_context` was given as `jit_config`."""
    return dict(get_context("jit_config"))


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    """Sets `max_call_depth`. Tracing runs as Python does, so Python's own limit is the one that counts."""
    set_context(max_call_depth=checks.integer("set_recursion_limit", "recursion_limit", recursion_limit, 1))
