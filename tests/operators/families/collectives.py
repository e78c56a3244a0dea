"""The operators that need several processes, which tests/distributed covers."""

RECORDS = []
_NAMES = """
AllGather AllGatherV AllReduce AlltoAll AlltoAllV AlltoAllVC Barrier BatchISendIRecv Broadcast
CollectiveGather CollectiveScatter NeighborExchange NeighborExchangeV2 P2POp Receive Reduce ReduceOp
ReduceScatter ReduceScatterV Send TCPStore all_gather all_gather_into_tensor all_gather_into_tensor_uneven
all_gather_matmul all_gather_object all_reduce all_to_all all_to_all_single all_to_all_v_c barrier
batch_isend_irecv broadcast broadcast_object_list destroy_process_group gather_object get_backend
get_global_rank get_group_rank get_process_group_ranks get_rank get_world_size init_process_group irecv
is_available is_initialized isend matmul_reduce_scatter new_group recv reduce reduce_scatter
reduce_scatter_tensor reduce_scatter_tensor_uneven scatter_object_list send set_comm_ops_inplace
Reshard reshard gather_into_tensor recv_object_list scatter_tensor send_object_list
"""
TESTED_ELSEWHERE = " ".join(f"ops.{name}" for name in _NAMES.split())
