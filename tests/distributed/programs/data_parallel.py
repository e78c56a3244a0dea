"""Training on a shard of each batch gives the numbers of one process that sees all of it."""

import mindspore as ms
import numpy as np
from checking import RANK, SIZE, close, run_checks
from mindspore import Tensor, mint, nn, ops

from zoospore._eager.operators.comm import replicas

rng = np.random.default_rng(0)
X, Y = rng.standard_normal((2, 8, 4, 8), np.float32)


def mine(whole):
    return np.split(whole, SIZE)[RANK]


def in_parallel(**settings):
    ms.set_auto_parallel_context(parallel_mode=ms.ParallelMode.DATA_PARALLEL, gradients_mean=True, **settings)


def check_a_transformer():
    def losses(x, y, seed):
        ms.set_seed(seed)
        net = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
        optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()
        return ops.stack([step(Tensor(x), Tensor(y)) for _ in range(10)])

    expected = losses(X, Y, 0).asnumpy()
    in_parallel(parameter_broadcast=True)
    for mode in (ms.GRAPH_MODE, ms.PYNATIVE_MODE):
        ms.set_context(mode=mode)
        close(ops.AllReduce()(losses(mine(X), mine(Y), RANK)) / SIZE, expected, 1e-4)
    ms.reset_auto_parallel_context()


def check_a_model():
    def trained(norm, x, y):
        ms.set_seed(0)
        net = nn.SequentialCell(nn.Dense(8, 8), norm(4), nn.Dense(8, 8))
        data = ms.dataset.NumpySlicesDataset((x[None], y[None]), shuffle=False)
        ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1)).train(3, data)
        return [parameter.asnumpy() for parameter in net.get_parameters()]

    expected = trained(nn.BatchNorm1d, X, Y)
    in_parallel()
    for actual, wanted in zip(trained(nn.SyncBatchNorm, mine(X), mine(Y)), expected, strict=True):
        close(actual, wanted)
    ms.reset_auto_parallel_context()


def check_batches_of_different_sizes():
    rows = slice(RANK, None if RANK == SIZE - 1 else RANK + 1)
    whole, synced = mint.nn.BatchNorm1d(4, momentum=None), mint.nn.SyncBatchNorm(4, momentum=None)
    close(
        ms.jit(synced.set_train())(Tensor(X[rows] + 100)),
        whole.set_train()(Tensor(X + 100))[rows].asnumpy(),
        1e-4,
    )
    close(synced.running_var, whole.running_var.asnumpy(), 1e-4)
    alone = nn.SyncBatchNorm(4, process_groups=[[rank] for rank in range(SIZE)]).set_train()
    close(alone(Tensor(mine(X))), nn.BatchNorm1d(4).set_train()(Tensor(mine(X))).asnumpy())


def check_buckets():
    grads = [
        ops.full((3,), RANK + 1, dtype=dtype) for dtype in (ms.float32, ms.float16, ms.float32, ms.float32)
    ]
    weights = [ms.Parameter(grad, layerwise_parallel=at == 2) for at, grad in enumerate(grads)]
    total = SIZE * (SIZE + 1) / 2
    for limit in (8, 2**20):
        replicas.BUCKET_BYTES = limit
        reduced = nn.DistributedGradReducer(weights, False)(grads)
        assert [each.dtype for each in reduced] == [grad.dtype for grad in grads]
        close([each.asnumpy()[0] for each in reduced], [total, total, RANK + 1, total])
    close(nn.DistributedGradReducer(weights[:1], True)([Tensor(6e4, ms.float16)])[0], 6e4)


def check_an_overflow_stops_every_rank():
    in_parallel()
    net = nn.Dense(2, 1, "ones", has_bias=False)
    net.weight.layerwise_parallel = True
    step = nn.TrainOneStepWithLossScaleCell(net, nn.SGD(net.trainable_params()), Tensor(2.0))
    assert step(Tensor([[1, np.inf if RANK else 1]], ms.float32))[1]
    close(net.weight, [[1, 1]])
    ms.reset_auto_parallel_context()


if __name__ == "__main__":
    run_checks(globals())
