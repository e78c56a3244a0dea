"""Process-wide settings: `set_context` and `get_context`."""

from typing import Any

import torch

from zoospore._core import checks, devices, infer_boost, staging

GRAPH_MODE, PYNATIVE_MODE = 0, 1
STRICT, COMPATIBLE, LAX = 0, 1, 2

# Accepted and remembered. They tune MindSpore's own compiler or hardware and change no result.
_TUNING: dict[str, Any] = {
    "aoe_config": {},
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
    "grad_for_scalar": False,
    "precompile_only": False,
    "print_file_path": "",
}
_settings: dict[str, Any] = {"mode": PYNATIVE_MODE, "deterministic": "OFF"} | _TUNING | _SWITCHED_OFF
_settings |= {"save_graphs": False, "save_graphs_path": ".", "jit_config": {}}


def graph_mode() -> bool:
    return bool(_settings["mode"] == GRAPH_MODE)


def set_deterministic(deterministic: bool) -> None:
    """Asks the kernel library for algorithms that repeat bit for bit."""
    if not isinstance(deterministic, bool):
        raise TypeError(f"'deterministic' must be a bool, but got {deterministic!r}.")
    torch.backends.cudnn.deterministic = deterministic
    if devices.current().type != "cpu":
        torch.use_deterministic_algorithms(deterministic)
    _settings["deterministic"] = "ON" if deterministic else "OFF"


def _check(key: str, value: Any) -> None:
    if key not in _settings:
        raise ValueError(f"For 'set_context', {key!r} is not a known setting.")
    if key == "mode" and (isinstance(value, bool) or value not in (GRAPH_MODE, PYNATIVE_MODE)):
        raise ValueError(f"For 'set_context', 'mode' must be GRAPH_MODE or PYNATIVE_MODE, but got {value!r}.")
    if key == "deterministic" and value not in ("ON", "OFF"):
        raise ValueError(f"For 'set_context', 'deterministic' must be 'ON' or 'OFF', but got {value!r}.")
    if key == "jit_config":
        if not isinstance(value, dict):
            raise TypeError(f"For 'set_context', 'jit_config' must be a dict, but got {value!r}.")
        checks.one_of("set_context", "infer_boost", value.get("infer_boost", "off"), ("on", "off"))
    if key in _SWITCHED_OFF and value:
        raise NotImplementedError(f"For 'set_context', zoospore does not offer {key}={value!r}.")


def set_context(**kwargs: Any) -> None:
    """Sets `mode`, `device_target`, `device_id` or one of MindSpore's tuning options."""
    staging.eager_only("set_context changes the settings")
    target, index = kwargs.pop("device_target", None), kwargs.pop("device_id", None)
    for key, value in kwargs.items():
        _check(key, value)
    if target is not None or index is not None:
        now, now_index = devices.get_current_device()
        devices.set_device(now if target is None else target, now_index if index is None else index)
    if "deterministic" in kwargs:
        set_deterministic(kwargs["deterministic"] == "ON")
    if "infer_boost" in kwargs.get("jit_config", ()):
        infer_boost.process.is_on = kwargs["jit_config"]["infer_boost"] == "on"
    _settings.update(kwargs)


@staging.guarded
def get_context(attr_key: str) -> Any:
    """The value of a setting. `device_target` is the device really in use."""
    if attr_key in ("device_target", "device_id"):
        return devices.get_current_device()[attr_key == "device_id"]
    if attr_key not in _settings:
        raise ValueError(f"For 'get_context', {attr_key!r} is not a known setting.")
    return _settings[attr_key]


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    """Sets `max_call_depth`. Tracing runs as Python does, so Python's own limit is the one that counts."""
    set_context(max_call_depth=checks.integer("set_recursion_limit", "recursion_limit", recursion_limit, 1))
