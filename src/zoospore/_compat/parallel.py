"""What programs import from the private modules of MindSpore's `parallel`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from zoospore._distributed import groups, settings
from zoospore._distributed.settings import get_auto_parallel_context, set_auto_parallel_context

# fmt: off
__all__ = [
    "_device_number_check", "_get_device_num", "_get_enable_parallel_optimizer", "_get_full_batch",
    "_get_global_rank", "_get_gradients_mean", "_get_parallel_mode", "_get_parameter_broadcast",
    "_get_pipeline_stages", "_is_in_auto_parallel_mode", "_is_role_pserver", "_is_role_sched",
    "_is_sharding_propagation", "_set_multi_subgraphs", "_set_rp_matmul_mem_coef", "auto_parallel_context",
    "set_cost_model_context",
]
# fmt: on

_get_device_num = partial(get_auto_parallel_context, "device_num")
_get_enable_parallel_optimizer = partial(get_auto_parallel_context, "enable_parallel_optimizer")
_get_full_batch = partial(get_auto_parallel_context, "full_batch")
_get_global_rank = partial(get_auto_parallel_context, "global_rank")
_get_gradients_mean = partial(get_auto_parallel_context, "gradients_mean")
_get_parameter_broadcast = partial(get_auto_parallel_context, "parameter_broadcast")
_get_pipeline_stages = partial(get_auto_parallel_context, "pipeline_stages")
_get_parallel_mode = settings.parallel_mode
_is_in_auto_parallel_mode = settings.is_automatic


def _is_sharding_propagation() -> bool:
    by_mode = get_auto_parallel_context("search_mode") == "sharding_propagation"
    return by_mode or bool(get_auto_parallel_context("sharding_propagation"))


def _device_number_check(parallel_mode: str, device_number: int) -> None:
    if parallel_mode == settings.ParallelMode.STAND_ALONE and device_number != 1:
        raise ValueError(f"In stand_alone mode 'device_num' must be 1, but it is {device_number}.")


def _is_role_pserver() -> bool:
    """Every process is a worker: there is neither a parameter server nor a scheduler."""
    return False


_is_role_sched = _is_role_pserver


def set_cost_model_context(**kwargs: Any) -> None:
    """Tunes MindSpore's search for strategies, which changes no result."""


def _set_multi_subgraphs(multi_subgraph: bool = True) -> None:
    set_cost_model_context(multi_subgraphs=multi_subgraph)


def _set_rp_matmul_mem_coef(coef: float) -> None:
    set_cost_model_context(rp_matmul_mem_coef=coef)


class _AutoParallelContext:
    """The parallel settings, each as a `get_` and a `set_` method."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        verb, _, key = name.partition("_")
        if verb == "get":
            return partial(get_auto_parallel_context, key)
        if verb == "set":
            return lambda value: set_auto_parallel_context(**{key: value})
        raise AttributeError(name)

    def set_all_reduce_fusion_split_indices(self, indices: Sequence[int], group: str = "") -> None:
        set_auto_parallel_context(all_reduce_fusion_config=list(indices))

    def get_all_reduce_fusion_split_indices(self, group: str = "") -> Any:
        return get_auto_parallel_context("all_reduce_fusion_config")

    def get_enable_all_reduce_fusion(self) -> bool:
        return bool(get_auto_parallel_context("comm_fusion").get("openstate", True))

    def set_enable_all_reduce_fusion(self, enable_all_reduce_fusion: bool) -> None:
        fusion = get_auto_parallel_context("comm_fusion") | {"openstate": enable_all_reduce_fusion}
        set_auto_parallel_context(comm_fusion=fusion)

    def get_device_num_is_set(self) -> bool:
        return groups.is_initialized() or _get_device_num() > 1

    def reset(self) -> None:
        settings.reset_auto_parallel_context()


def auto_parallel_context() -> _AutoParallelContext:
    return _AutoParallelContext()


class Backend:
    """The names that `communication.init` takes."""

    HCCL, NCCL, MCCL = "hccl", "nccl", "mccl"
