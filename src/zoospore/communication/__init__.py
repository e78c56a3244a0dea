"""Jobs of several processes: ranks and groups."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._distributed.groups import HCCL_WORLD_COMM_GROUP, MCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP
from zoospore._distributed.membership import (
    GlobalComm, create_group, destroy_group, get_comm_name, get_group_rank_from_world_rank, get_group_size,
    get_local_rank, get_local_rank_size, get_process_group_ranks, get_rank, get_world_rank_from_group_rank,
    init, release,
)
from zoospore.communication import comm_func

__all__ = [
    "GlobalComm", "HCCL_WORLD_COMM_GROUP", "MCCL_WORLD_COMM_GROUP", "NCCL_WORLD_COMM_GROUP", "comm_func",
    "create_group", "destroy_group", "get_comm_name", "get_group_rank_from_world_rank", "get_group_size",
    "get_local_rank", "get_local_rank_size", "get_process_group_ranks", "get_rank",
    "get_world_rank_from_group_rank", "init", "release",
]
# fmt: on
