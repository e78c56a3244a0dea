"""Parallel training."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._distributed.layouts import Layout
from zoospore._distributed.settings import get_algo_parameters, reset_algo_parameters, set_algo_parameters
from zoospore._kernels.sharding import reshard
from zoospore.parallel import auto_parallel, nn
from zoospore.parallel._slices import merge_sliced_parameter, parameter_broadcast, shard

__all__ = [
    "Layout", "auto_parallel", "get_algo_parameters", "merge_sliced_parameter", "nn", "parameter_broadcast",
    "reset_algo_parameters", "reshard", "set_algo_parameters", "shard",
]
# fmt: on
