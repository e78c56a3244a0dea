"""Settings for speed. Those that tune MindSpore's own run time or Ascend are checked and change nothing."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from zoospore._core import checks, context
from zoospore._distributed.rendezvous import launched_place


def _flag(operator: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"For '{operator}', expected a bool, but got {value!r}.")
    return value


def _remember(section: str, **settings: Any) -> None:
    """Where `get_context` finds the same setting of the older API."""
    context.set_context(**{section: context.get_context(section) | settings})


def threads_num(num: int) -> None:
    """Sets how many threads a CPU operator uses."""
    torch.set_num_threads(checks.integer("threads_num", "num", num, 1))
    context.set_context(runtime_num_threads=num)


def _cores(span: str) -> range:
    if not isinstance(span, str) or not (match := re.fullmatch(r"(\d+)-(\d+)", span)):
        raise ValueError(f"For 'set_cpu_affinity', cores are given as '0-9', but got {span!r}.")
    return range(int(match[1]), int(match[2]) + 1)


def set_cpu_affinity(
    enable_affinity: bool,
    affinity_cpu_list: Sequence[str] | None = None,
    module_to_cpu_dict: Mapping[str, Sequence[int]] | None = None,
    bind_file: str | None = None,
) -> None:
    """Binds this process to the listed cores, by default to its partition among the ranks of the machine.

    A `bind_file` lists each rank's cores in JSON, under "bind_cpu" and "device0", "device1" and so on.
    """
    if not _flag("set_cpu_affinity", enable_affinity) or not hasattr(os, "sched_setaffinity"):
        return
    allowed, place = sorted(os.sched_getaffinity(0)), launched_place()
    count = max(1, len(allowed) // place.local_size)
    cores = allowed[place.local_rank * count % len(allowed) :][:count]
    if bind_file is not None:
        listed = json.loads(Path(bind_file).read_text(encoding="utf-8")).get("bind_cpu", {})
        spans = [
            span
            for text in listed.get(f"device{place.local_rank}", {}).values()
            for span in str(text).split(",")
        ]
        if not (affinity_cpu_list := [span if "-" in span else f"{span}-{span}" for span in spans]):
            return
    if affinity_cpu_list:
        cores = [core for span in affinity_cpu_list for core in _cores(span) if core in allowed]
    if not cores:
        raise ValueError(f"For 'set_cpu_affinity', none of {affinity_cpu_list} is among the cores {allowed}.")
    os.sched_setaffinity(0, cores)


def launch_blocking() -> None:
    """Makes each GPU kernel finish before its call returns. Call it before the GPU is first used."""
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    context.set_context(pynative_synchronize=True)


def matmul_allow_tf32(value: bool) -> None:
    """Lets a GPU multiply float32 matrices with a mantissa of ten bits."""
    _remember("gpu_config", matmul_allow_tf32=_flag("matmul_allow_tf32", value))


def conv_allow_tf32(value: bool) -> None:
    """Lets a GPU convolve float32 with a mantissa of ten bits."""
    _remember("gpu_config", conv_allow_tf32=_flag("conv_allow_tf32", value))


def _choose_algorithm(name: str, mode: str) -> None:
    if not isinstance(mode, str):
        raise TypeError(f"For '{name}', 'mode' must be a str, but got {mode!r}.")
    _remember("gpu_config", **{name: mode})


def conv_fprop_algo(mode: str) -> None:
    """With "performance", cuDNN times its algorithms for a convolution."""
    _choose_algorithm("conv_fprop_algo", mode)


def conv_dgrad_algo(mode: str) -> None:
    """With "performance", cuDNN times its algorithms for the gradient by the input."""
    _choose_algorithm("conv_dgrad_algo", mode)


def conv_wgrad_algo(mode: str) -> None:
    """With "performance", cuDNN times its algorithms for the gradient by the weight."""
    _choose_algorithm("conv_wgrad_algo", mode)


def dispatch_threads_num(threads_num: int) -> None:
    """Tunes MindSpore's run time."""
    context.set_context(
        inter_op_parallel_num=checks.integer("dispatch_threads_num", "threads_num", threads_num, 1)
    )


def set_kernel_launch_group(thread_num: int = 2, kernel_group_num: int = 8) -> None:
    """Tunes MindSpore's run time."""
    checks.integer("set_kernel_launch_group", "thread_num", thread_num, 1)
    checks.integer("set_kernel_launch_group", "kernel_group_num", kernel_group_num, 1)


def set_kernel_launch_capture(
    enable_capture_graph: bool, op_capture_skip: Sequence[str] | None = None
) -> None:
    """Tunes MindSpore's run time."""
    _flag("set_kernel_launch_capture", enable_capture_graph)


def precision_mode(mode: str) -> None:
    """Tunes Ascend. Operators here always compute in the dtypes that they are given."""
    modes = (
        "force_fp16 allow_fp32_to_fp16 allow_mix_precision must_keep_origin_dtype force_fp32 "
        "allow_fp32_to_bf16 allow_mix_precision_fp16 allow_mix_precision_bf16"
    )
    _remember("ascend_config", precision_mode=checks.one_of("precision_mode", "mode", mode, modes.split()))


def op_precision_mode(path: str) -> None:
    """Tunes Ascend."""
    _remember("ascend_config", op_precision_mode=os.fspath(path))


def matmul_allow_hf32(value: bool) -> None:
    """Tunes Ascend."""
    _remember("ascend_config", matmul_allow_hf32=_flag("matmul_allow_hf32", value))


def conv_allow_hf32(value: bool) -> None:
    """Tunes Ascend."""
    _remember("ascend_config", conv_allow_hf32=_flag("conv_allow_hf32", value))


def op_compile(value: bool) -> None:
    """Tunes Ascend."""
    _remember("ascend_config", jit_compile=_flag("op_compile", value))


def aclnn_cache(enable_global_cache: bool = False, cache_queue_length: int = 10000) -> None:
    """Tunes Ascend."""
    _flag("aclnn_cache", enable_global_cache)
    checks.integer("aclnn_cache", "cache_queue_length", cache_queue_length, 0)


def aoe_tune_mode(tune_mode: str) -> None:
    """Tunes Ascend."""
    context.set_context(
        aoe_tune_mode=checks.one_of("aoe_tune_mode", "tune_mode", tune_mode, ("online", "offline"))
    )


def aoe_job_type(config: str) -> None:
    """Tunes Ascend."""
    _remember("aoe_config", job_type=checks.one_of("aoe_job_type", "config", config, ("1", "2")))


def execute_timeout(op_timeout: int) -> None:
    """Tunes Ascend."""
    context.set_context(op_timeout=checks.integer("execute_timeout", "op_timeout", op_timeout, 0))


def debug_option(option_value: str) -> None:
    """Tunes Ascend."""
    _remember(
        "ascend_config", op_debug_option=checks.one_of("debug_option", "option_value", option_value, ("oom",))
    )


def aclinit_config(config: dict[str, Any]) -> None:
    """Tunes Ascend."""
    _remember("ascend_config", aclinit_config=dict(config))
