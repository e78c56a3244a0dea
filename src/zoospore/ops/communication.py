"""The exchanges of `ops`, with the two whose names mean something else there."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._distributed.groups import is_initialized
from zoospore._distributed.membership import TCPStore, init_process_group, is_available
from zoospore._eager.operators.comm.collectives import ReduceOp
from zoospore.ops._spellings.in_place_collectives import P2POp, barrier, batch_isend_irecv, isend, send
from zoospore.ops._spellings.process_groups import (
    all_gather_object, broadcast_object_list, destroy_process_group, gather_object, get_backend,
    get_global_rank, get_group_rank, get_process_group_ranks, get_rank, get_world_size, new_group,
    recv_object_list, scatter_object_list, send_object_list,
)
from zoospore.ops._spellings.switchable_collectives import (
    all_gather, all_gather_into_tensor, all_gather_into_tensor_uneven, all_reduce, all_to_all,
    all_to_all_single, all_to_all_v_c, broadcast, gather, gather_into_tensor, irecv, recv, reduce,
    reduce_scatter, reduce_scatter_tensor, reduce_scatter_tensor_uneven, scatter, scatter_tensor,
    set_comm_ops_inplace,
)

__all__ = [
    "P2POp", "ReduceOp", "TCPStore", "all_gather", "all_gather_into_tensor", "all_gather_into_tensor_uneven",
    "all_gather_object", "all_reduce", "all_to_all", "all_to_all_single", "all_to_all_v_c", "barrier",
    "batch_isend_irecv", "broadcast", "broadcast_object_list", "destroy_process_group", "gather",
    "gather_into_tensor", "gather_object", "get_backend", "get_global_rank", "get_group_rank",
    "get_process_group_ranks",
    "get_rank", "get_world_size", "init_process_group", "irecv", "is_available", "is_initialized", "isend",
    "new_group", "recv", "recv_object_list", "reduce", "reduce_scatter", "reduce_scatter_tensor",
    "reduce_scatter_tensor_uneven",
    "scatter", "scatter_object_list", "scatter_tensor", "send", "send_object_list", "set_comm_ops_inplace",
]
# fmt: on
