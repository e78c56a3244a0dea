"""Every exchange against NumPy, on any number of ranks above one."""

import mindspore as ms
import numpy as np
from checking import RANK, SIZE, close, run_checks
from mindspore import Tensor, communication, mint, ops
from mindspore.communication import comm_func

dist = mint.distributed
ALL = np.random.default_rng(0).uniform(0.5, 1.5, (SIZE, 2 * SIZE, SIZE)).astype(np.float32)
MINE, LAST = ALL[RANK], SIZE - 1
AFTER, BEFORE = (RANK + 1) % SIZE, (RANK - 1) % SIZE
UNEVEN = [2 * SIZE - 1, *[0] * (SIZE - 2), 1]
COUNTS = np.arange(SIZE * SIZE).reshape(SIZE, SIZE) % 3
NOTHING = np.zeros(1)


def shard(whole, rank):
    return np.split(whole, SIZE)[rank]


def counted(xs, rank):
    ends = COUNTS.cumsum(1)
    return np.concatenate(
        [xs[i].ravel()[ends[i, rank] - COUNTS[i, rank] : ends[i, rank]] for i in range(SIZE)]
    )


def framed(xs, rank):
    return np.concatenate([xs[rank - 1][-1:], xs[rank], xs[(rank + 1) % SIZE][:2]])


def sent_part(x):
    return x.reshape(-1)[: int(COUNTS[RANK].sum())]


RING = [BEFORE, -1, -1, -1, AFTER, -1, -1, -1]
#: Each exchange, and what a rank gets given all ranks' inputs.
EXCHANGES = [
    (ops.AllReduce(), lambda xs, r: xs.sum(0)),
    (ops.AllReduce("max"), lambda xs, r: xs.max(0)),
    (ops.AllReduce("prod"), lambda xs, r: xs.prod(0)),
    (lambda x: ops.AllGather()(x.T), lambda xs, r: np.concatenate([x.T for x in xs])),
    (
        lambda x: ops.AllGatherV()(x[: UNEVEN[RANK]], UNEVEN),
        lambda xs, r: np.concatenate([x[:n] for x, n in zip(xs, UNEVEN, strict=True)]),
    ),
    (ops.ReduceScatter("min"), lambda xs, r: shard(xs.min(0), r)),
    (lambda x: ops.ReduceScatterV()(x, UNEVEN), lambda xs, r: np.split(xs.sum(0), np.cumsum(UNEVEN))[r]),
    (lambda x: ops.Broadcast(LAST)((x,))[0], lambda xs, r: xs[LAST]),
    (ops.Reduce(LAST), lambda xs, r: xs.sum(0) if r == LAST else NOTHING),
    (ops.CollectiveGather(LAST), lambda xs, r: np.concatenate(xs) if r == LAST else NOTHING),
    (ops.CollectiveScatter(LAST), lambda xs, r: shard(xs[LAST], r)),
    (ops.AlltoAll(SIZE, 0, 1), lambda xs, r: np.concatenate([shard(x, r) for x in xs], 1)),
    (lambda x: ops.AlltoAllV()(sent_part(x), COUNTS[RANK].tolist(), COUNTS[:, RANK].tolist()), counted),
    (lambda x: ops.AlltoAllVC()(sent_part(x), COUNTS.ravel().tolist()), counted),
    (
        lambda x: ops.BatchISendIRecv(("irecv", "isend"), (BEFORE, AFTER), [x.shape], [x.dtype])((x,))[0],
        lambda xs, r: xs[r - 1],
    ),
    (
        lambda x: ops.NeighborExchange([BEFORE], [AFTER], (x.shape,), (x.shape,), x.dtype)((x,))[0],
        lambda xs, r: xs[(r + 1) % SIZE],
    ),
    (
        lambda x: ops.NeighborExchangeV2(RING, [2, 1, 0, 0], RING, [1, 2, 0, 0], "NCHW")(x[None, None])[0, 0],
        framed,
    ),
    (
        lambda x: ops.all_gather_matmul(x, x, "hccl_world_group", SIZE, trans_x2=True)[0],
        lambda xs, r: np.concatenate(xs) @ xs[r].T,
    ),
    (
        lambda x: ops.matmul_reduce_scatter(x, x.T, "hccl_world_group", SIZE),
        lambda xs, r: shard(sum(x @ x.T for x in xs), r),
    ),
]


def slope(reference):
    """Of the sum of all ranks' losses by this rank's input, by central differences."""

    def total(at, step):
        xs = ALL.astype(np.float64)
        xs[RANK][at] += step
        return sum((rank + 1) * np.square(reference(xs, rank)).sum() for rank in range(SIZE))

    return np.reshape(
        [(total(at, 1e-6) - total(at, -1e-6)) / 2e-6 for at in np.ndindex(MINE.shape)], MINE.shape
    )


def with_gradient(exchange, x):
    return exchange(x), ms.grad(lambda x: (RANK + 1) * exchange(x).square().sum())(x)


def check_values_and_gradients():
    def each(x):
        return [with_gradient(exchange, x) for exchange, _ in EXCHANGES]

    for run in (each, ms.jit(each)):
        for (value, gradient), (_, reference) in zip(run(Tensor(MINE)), EXCHANGES, strict=True):
            close(value, reference(ALL, RANK))
            close(gradient, slope(reference), 1e-4)


def check_gradient_around_a_graph_with_a_branch():
    @ms.jit
    def loss(x):
        if x.sum() > 0:
            x = ops.AllReduce()(x)
        return (RANK + 1) * x.square().sum()

    close(ms.grad(loss)(Tensor(MINE)), slope(lambda xs, r: xs.sum(0)), 1e-4)


def check_gradient_of_a_message():
    def loss(x):
        if RANK == 0:
            return ops.Send(7, 1)(x)
        return ops.Receive(7, 0, x.shape, x.dtype)(x).square().sum()

    if RANK < 2:
        for gradient in (ms.grad(loss), ms.jit(ms.grad(loss))):
            close(gradient(Tensor(MINE)), 2 * MINE * (RANK == 0))


def check_dtypes():
    for dtype in (ms.bool_, ms.int16, ms.uint8, ms.int64, ms.float16, ms.bfloat16, ms.complex64):
        x = ops.ones(2, dtype)
        total, gathered = ops.AllReduce()(x), ops.AllGather()(x)
        assert total.dtype == gathered.dtype == dtype
        close(total.astype(ms.complex64), [1 if dtype == ms.bool_ else SIZE] * 2)
        close(gathered.astype(ms.complex64), [1] * 2 * SIZE)
    for op in ("max", "min"):
        with_nan = Tensor([np.nan if at == RANK else 1 for at in range(SIZE + 1)], ms.float32)
        close(ops.AllReduce(op)(with_nan), [np.nan] * SIZE + [1])
    assert ops.AllGather()(ops.ones((0, 3))).shape == (0, 3)


def check_an_asynchronous_collective_returns_before_the_others_have_joined():
    total, half, peak, sent = (
        Tensor(MINE, dtype) for dtype in (ms.float32, ms.float16, ms.float32, ms.float32)
    )
    gathered, token = [ops.zeros_like(total) for _ in range(SIZE)], ops.zeros(1)
    if RANK:
        dist.recv(token, 0)
    scattered, first = comm_func.reduce_scatter_tensor(Tensor(MINE), async_op=True)
    handles = [
        first,
        dist.all_reduce(total, async_op=True),
        dist.all_reduce(half, async_op=True),
        dist.all_reduce(peak, "max", async_op=True),
        dist.all_gather(gathered, Tensor(MINE), async_op=True),
        dist.broadcast(sent, 1, async_op=True),
        dist.barrier(async_op=True),
    ]
    for peer in range(1, SIZE) if RANK == 0 else ():
        dist.send(token, peer)
    for handle in reversed(handles):
        handle.wait()
    close(scattered, shard(ALL.sum(0), RANK))
    close(ops.stack([total, peak, sent, *gathered]), [ALL.sum(0), ALL.max(0), ALL[1], *ALL])
    close(half, ALL.sum(0), 1e-2)
    dist.all_reduce(sent, async_op=True)
    close(sent, SIZE * ALL[1])


def check_functions_that_return():
    x = Tensor(MINE)
    total, handle = comm_func.all_reduce(x, async_op=True)
    handle.wait()
    close(total, ALL.sum(0))
    close(comm_func.all_gather_into_tensor(x)[0], np.concatenate(ALL))
    close(comm_func.reduce_scatter_tensor(x)[0], shard(ALL.sum(0), RANK))
    close(comm_func.broadcast(x, 1), ALL[1])
    close(comm_func.reduce(x, 1), ALL.sum(0) if RANK == 1 else NOTHING)
    close(comm_func.gather_into_tensor(x, 1), np.concatenate(ALL) if RANK == 1 else NOTHING)
    close(comm_func.scatter_tensor(x, 1), shard(ALL[1], RANK))
    close(
        comm_func.all_to_all_single_with_output_shape(x.shape, x)[0],
        np.concatenate([shard(a, RANK) for a in ALL]),
    )
    close(
        ops.stack(comm_func.all_to_all_with_output_shape([(SIZE,)] * SIZE, list(x[:SIZE]))[0]), ALL[:, RANK]
    )
    sending, (arrived, receiving) = comm_func.isend(x.T, AFTER), comm_func.irecv(x.T, BEFORE)
    receiving.wait()
    sending.wait()
    close(arrived, ALL[BEFORE].T)
    batch = [
        comm_func.P2POp("isend", x, AFTER),
        comm_func.P2POp("irecv", x.shape, BEFORE, recv_dtype=x.dtype),
    ]
    close(comm_func.batch_isend_irecv(batch)[1], ALL[BEFORE])
    if RANK == 0:
        comm_func.send(x, 1)
    elif RANK == 1:
        close(comm_func.recv(x, 0), ALL[0])
    comm_func.barrier()
    ops.Barrier()()


def check_functions_that_write():
    def filled(function, shape, *args, **kwargs):
        output = [ops.zeros(each) for each in shape] if isinstance(shape, list) else ops.zeros(shape)
        function(output, *args, **kwargs)
        return ops.cat(output) if isinstance(shape, list) else output

    def overwritten(function, *args):
        function(copy := x.copy(), *args)
        return copy

    x, rows, part = Tensor(MINE), [(SIZE,)] * SIZE, (2, SIZE)
    close(overwritten(dist.all_reduce), ALL.sum(0))
    close(ms.jit(lambda: overwritten(dist.broadcast, 1))(), ALL[1])
    close(overwritten(dist.reduce, 1, "max"), ALL.max(0) if RANK == 1 else MINE)
    uneven = np.concatenate([a[:n] for a, n in zip(ALL, UNEVEN, strict=True)])
    close(filled(dist.all_gather, [(n, SIZE) for n in UNEVEN], x[: UNEVEN[RANK]]), uneven)
    close(filled(dist.all_gather_into_tensor_uneven, x.shape, x[: UNEVEN[RANK]], UNEVEN), uneven)
    close(filled(dist.all_gather_into_tensor, ALL.shape, x), ALL)
    close(filled(lambda out: dist.gather(x[0], out, 1), rows), ALL[:, 0].ravel() * (RANK == 1))
    close(filled(dist.scatter, part, list(x.split(2)), 1), shard(ALL[1], RANK))
    close(filled(dist.reduce_scatter, part, list(x.split(2))), shard(ALL.sum(0), RANK))
    close(filled(dist.reduce_scatter_tensor, part, x), shard(ALL.sum(0), RANK))
    close(filled(dist.all_to_all, rows, list(x[:SIZE])), ALL[:, RANK].ravel())
    close(filled(dist.all_to_all_single, (SIZE, SIZE), x[:SIZE]), ALL[:, RANK])
    close(filled(ops.all_to_all_v_c, int(COUNTS[:, RANK].sum()), sent_part(x), COUNTS), counted(ALL, RANK))
    ring = [dist.P2POp(dist.isend, x, AFTER), dist.P2POp(dist.irecv, arrived := ops.zeros_like(x), BEFORE)]
    dist.batch_isend_irecv(ring)[0].wait()
    close(arrived, ALL[BEFORE])
    for handle in (dist.irecv(arrived, AFTER), dist.isend(x, BEFORE)):
        handle.wait()
    close(arrived, ALL[AFTER])
    ops.set_comm_ops_inplace(False, [ops.all_reduce])
    close(ops.all_reduce(x)[0], ALL.sum(0))
    close(x, MINE)


def check_objects():
    everyone, mine = [None] * SIZE, [RANK, "x"]
    dist.all_gather_object(everyone, {"rank": RANK})
    assert everyone == [{"rank": rank} for rank in range(SIZE)]
    dist.broadcast_object_list(mine, 1)
    assert mine == [1, "x"]
    dist.gather_object(RANK, everyone, 0)
    dist.scatter_object_list(mine, everyone, 0)
    assert mine[0] == RANK


def check_groups():
    # Only members take part, so the ranks have made different numbers of groups when they meet again.
    if RANK == 0:
        communication.create_group("alone", [0])
    communication.create_group("pair", [1, 0])
    assert (dist.new_group([1, 0]) != "") == (RANK < 2)
    if RANK < 2:
        assert communication.get_rank("pair") == 1 - RANK == dist.get_group_rank("pair", RANK)
        assert dist.get_global_rank("pair", 0) == 1 and dist.get_process_group_ranks("pair") == [1, 0]
        close(ops.AllGather("pair")(Tensor([RANK])), [1, 0])
        close(comm_func.broadcast(Tensor([RANK]), 0, "pair"), [0])
        communication.destroy_group("pair")


def check_whole_tensors_to_and_from_one_rank():
    whole, part = ops.zeros((SIZE, *MINE.shape)), ops.zeros(MINE.shape)
    ops.gather_into_tensor(whole, Tensor(MINE), LAST)
    close(whole, ALL * (RANK == LAST))
    ops.scatter_tensor(part, whole if RANK == LAST else Tensor([0.0]), LAST)
    close(part, MINE)


def check_objects_and_rows_from_one_rank_to_another():
    rows, items = ms.dataset.NumpySlicesDataset(([RANK, 7], [0.5, 1.5]), shuffle=False), [None, None]
    if RANK == 1:
        dist.send_object_list([{"a": 1}, "b"], 0)
        for _ in range(3):
            rows.send(dst=0)
        rows.send(Tensor([5]), [0])
    elif RANK == 0:
        assert dist.recv_object_list(items, 1) == 0 and items == [{"a": 1}, "b"]
        received = [*rows.recv([0, 1]), rows.recv(1), rows.recv(1)]
        assert [[x.item() for x in row] for row in received] == [[0, 0.5], [1, 0.5], [7, 1.5], [1, 0.5]]
        close(rows.recv(1), [5])


def check_a_failed_graph_is_not_run_again():
    @ms.jit
    def checked(x):
        if ops.AllReduce()(x) > 0:
            raise ValueError("positive")
        return x

    with np.testing.assert_raises_regex(RuntimeError, "after it had talked to other ranks"):
        checked(Tensor(1.0))


def check_joining_again():
    communication.release()
    communication.init()
    close(ops.AllReduce()(Tensor(1)), SIZE)


if __name__ == "__main__":
    run_checks(globals())
