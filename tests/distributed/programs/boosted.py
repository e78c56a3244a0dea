"""AdaSum, training in few dimensions and THOR, against NumPy or one process with the whole batch."""

import mindspore as ms
import numpy as np
from checking import RANK, SIZE, close, run_checks
from mindspore import Tensor, boost, nn
from mindspore.tools import stress_detect
from mindspore.utils import ExitByRequest

rng = np.random.default_rng(0)
X, Y = rng.standard_normal((2, 8, 3), np.float32)
MODES = ms.GRAPH_MODE, ms.PYNATIVE_MODE


def in_parallel():
    ms.set_auto_parallel_context(parallel_mode=ms.ParallelMode.DATA_PARALLEL, gradients_mean=True)


def network():
    ms.set_seed(0)
    return nn.WithLossCell(nn.SequentialCell(nn.Dense(3, 3, has_bias=False)), nn.MSELoss())


def mine():
    return [Tensor(np.split(whole, SIZE)[RANK]) for whole in (X, Y)]


def adaptive_sum(updates):
    if len(updates) == 1:
        return updates[0]
    a, b = adaptive_sum(updates[: len(updates) // 2]), adaptive_sum(updates[len(updates) // 2 :])
    return sum((1 - np.vdot(a, b) / (2 * np.vdot(each, each))) * each for each in (a, b))


def after_adasum(servers):
    weight = network().trainable_params()[0].asnumpy()
    shares = zip(np.split(X, servers), np.split(Y, servers), strict=True)
    return weight - 0.5 * adaptive_sum([2 * (x @ weight.T - y).T @ x / y.size for x, y in shares])


def check_adasum():
    in_parallel()
    boost.AutoBoost("O2", {"common": {"device_number": SIZE // 2}})
    for mode in MODES:
        ms.set_context(mode=mode)
        for wrapper in (nn.AdaSumByGradWrapCell, nn.AdaSumByDeltaWeightWrapCell, None):
            net = network()
            optimizer = nn.SGD(net.trainable_params(), 0.5)
            if wrapper is None:
                boost.BoostTrainOneStepCell(net, optimizer.add_flags(adasum=True))(*mine())
            else:
                nn.TrainOneStepCell(net, wrapper(optimizer))(*mine())
            close(net.trainable_params()[0], after_adasum(SIZE if wrapper else 2), 1e-4)
    ms.reset_auto_parallel_context()


def in_few_dimensions(net, batch):
    booster = boost.AutoBoost("O1", {"boost": {"mode": "manual", "dim_reduce": True}})
    booster.pca_mat = np.eye(9)[::4]
    return boost.BoostTrainOneStepCell(net, nn.SGD(net.trainable_params(), 1.0).add_flags(dim_reduce=True))


def with_thor(net, batch):
    return nn.TrainOneStepCell(
        net, nn.thor(net, Tensor(0.1), Tensor(0.1), 0.9, batch_size=batch, frequency=2)
    )


def check_that_ranks_act_as_one():
    def trained(make, x, y):
        step = make(net := network(), len(x))
        for _ in range(3):
            step(x, y)
        return net.trainable_params()[0].asnumpy()

    for make in (in_few_dimensions, with_thor):
        expected = trained(make, Tensor(X), Tensor(Y))
        in_parallel()
        for mode in MODES:
            ms.set_context(mode=mode)
            close(trained(make, *mine()), expected, 1e-4)
        ms.reset_auto_parallel_context()


def check_the_links():
    assert stress_detect("hccs") == 0


def check_that_an_exit_needs_every_rank():
    decided = ms.Parameter(Tensor([False]))
    for first_to_ask in (0, 1):
        ExitByRequest().exit_by_request(None, Tensor([int(first_to_ask <= RANK)], ms.int32), decided)
        assert bool(decided) == (first_to_ask == 0)


if __name__ == "__main__":
    run_checks(globals())
