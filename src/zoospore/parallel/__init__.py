"""Parallel training."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._distributed.layouts import Layout
from zoospore._distributed.settings import get_algo_parameters, reset_algo_parameters, set_algo_parameters
from zoospore._eager.operators.comm.sharding import reshard
from zoospore.parallel import auto_parallel, distributed, function, nn, strategy
from zoospore.parallel._slices import (
    parameter_broadcast, set_op_strategy_config, shard, sync_pipeline_shared_parameters,
)
from zoospore.train._checkpoints import load_segmented_checkpoints
from zoospore.train._shards.loading import load_distributed_checkpoint
from zoospore.train._shards.strategies import (
    build_searched_strategy, merge_pipeline_strategys, restore_group_info_list,
)
from zoospore.train._shards.transforming import (
    merge_sliced_parameter, rank_list_for_transform, transform_checkpoint_by_rank, transform_checkpoints,
    rank_list_for_transform as rank_list_for_convert,
    transform_checkpoint_by_rank as convert_checkpoint_by_rank,
    transform_checkpoints as convert_checkpoints,
)
from zoospore.train._shards.unified import unified_safetensors

__all__ = [
    "Layout", "auto_parallel", "build_searched_strategy", "convert_checkpoint_by_rank", "convert_checkpoints",
    "distributed", "function", "get_algo_parameters", "load_distributed_checkpoint",
    "load_segmented_checkpoints", "merge_pipeline_strategys", "merge_sliced_parameter", "nn",
    "parameter_broadcast", "rank_list_for_convert", "rank_list_for_transform", "reset_algo_parameters",
    "reshard", "restore_group_info_list", "set_algo_parameters", "set_op_strategy_config", "shard",
    "strategy", "sync_pipeline_shared_parameters", "transform_checkpoint_by_rank", "transform_checkpoints",
    "unified_safetensors",
]
# fmt: on
