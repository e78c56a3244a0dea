"""The automatic modes when each rank loads a slice of the batch, and the parallel optimizer."""

import copy

import mindspore as ms
import numpy as np
import pytest
from checking import RANK, SIZE, close, eagerly, run_checks
from mindspore import Tensor, mint, nn, ops
from mindspore.parallel.auto_parallel import AutoParallel

# As many rows as the weights have, so that shapes cannot tell a batch from a gradient.
ROWS = 2 * SIZE
X, Y = np.random.default_rng(0).standard_normal((2, ROWS, ROWS), np.float32)


def mine(whole, axis=0):
    return Tensor(np.split(np.asarray(whole), SIZE, axis)[RANK])


def configure(threshold=None, size=-1, **settings):
    ms.reset_auto_parallel_context()
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", **settings)
    if threshold is not None:
        config = {"parallel_optimizer_threshold": threshold, "optimizer_weight_shard_size": size}
        ms.set_auto_parallel_context(enable_parallel_optimizer=True, parallel_optimizer_config=config)


def network():
    ms.set_seed(0)
    return nn.SequentialCell(nn.Dense(ROWS, ROWS), nn.Tanh(), nn.Dense(ROWS, ROWS))


def gradients_of(net):
    return ms.value_and_grad(lambda x, y: ops.mse_loss(net(x), y), None, net.trainable_params())


def check_results_belong_to_the_ranks_samples():
    def results(x):
        y = net(x)
        return y, y[:, 1:], y.T, y.argmax(1), y.reshape(-1), y.sum(0), y.mean()

    configure()
    net = network()
    expected = eagerly(results, Tensor(X))
    actual = ms.jit(results)(Tensor(mine(X).asnumpy().T.copy()).T)
    for result, whole, axis in zip(actual, expected, (0, 0, 1, 0, 0, None, None), strict=True):
        close(result, (whole if axis is None else mine(whole, axis)).asnumpy())
    close(ms.jit(lambda x: net(x.reshape(ROWS, ROWS)))(mine(X)), mine(expected[0]).asnumpy())
    close(net(mine(X)), mine(expected[0]).asnumpy())
    ms.set_auto_parallel_context(full_batch=True)
    close(net(Tensor(X[:2])), expected[0][:2].asnumpy())


def check_layers_work_on_the_ranks_samples_alone():
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.image = nn.SequentialCell(
                *(nn.Conv2d(2, 4, 3, 2), nn.BatchNorm2d(4), nn.MaxPool2d(2, 1), nn.AvgPool2d(2), nn.Tanh()),
                *(mint.nn.BatchNorm2d(4, affine=False, track_running_stats=False), nn.AdaptiveAvgPool2d(2)),
            )

        def construct(self, images, labels):
            x = self.image(images).flatten(start_dim=2)
            picked = x.gather_elements(1, x.argmax(1, keepdim=True))[:, 0]
            scores = ops.stack([picked, x.amax(1), x.var(1), x[:, 1:].cumsum(1)[:, -1]], 1).flatten(
                start_dim=1
            )
            weights = ops.arange(1.0, 17.0)
            return sum(ops.cross_entropy(scores, labels, weights, 0, how).sum() for how in ("mean", "none"))

    configure()
    images = np.random.default_rng(1).standard_normal((ROWS, 2, 10, 10), np.float32)
    labels = np.arange(ROWS, dtype=np.int32)
    for training in (True, False):
        ms.set_seed(0)
        net = Net().set_train(training)
        alone = copy.deepcopy(net)
        expected = eagerly(
            ms.value_and_grad(alone, 0, alone.trainable_params()), Tensor(images), Tensor(labels)
        )
        gradients = ms.value_and_grad(net, 0, net.trainable_params())
        loss, (by_images, by_weights) = gradients(mine(images), mine(labels))
        close(by_images, mine(expected[1][0]).asnumpy(), 1e-4)
        wanted = expected[0], *expected[1][1], *alone.get_parameters()
        for actual, whole in zip((loss, *by_weights, *net.get_parameters()), wanted, strict=True):
            close(actual, whole.asnumpy(), 1e-4)
        assert "all_gather" not in ms.explain(gradients, mine(images), mine(labels))


def check_a_function_without_weights_stays_on_its_rank():
    configure()
    if RANK == 0:
        close(nn.MSELoss()(Tensor(X), Tensor(Y)), ((X - Y) ** 2).mean())


def check_a_strategy_for_each_input():
    configure(dataset_strategy=((1, 2), (1, 1)))
    net = network()
    expected = eagerly(gradients_of(net), Tensor(X), Tensor(Y))
    loss, gradients = gradients_of(net)(Tensor(np.split(X, 2, 1)[RANK % 2]), Tensor(Y))
    for actual, wanted in zip((loss, *gradients), (expected[0], *expected[1]), strict=True):
        close(actual, wanted.asnumpy())
    with pytest.raises(ValueError, match="dataset_strategy"):
        net(Tensor(X))


def check_what_would_leave_the_ranks_apart_is_refused():
    configure()
    net = network()
    for function in (lambda x: net(x).asnumpy(), lambda x: net(x.reshape(2, ROWS))):
        with pytest.raises(RuntimeError, match="while the batch is split"):
            ms.jit(function)(mine(X))
    ms.set_context(mode=ms.PYNATIVE_MODE)
    with pytest.raises(RuntimeError, match="only a graph joins"):
        gradients_of(net)(mine(X), mine(Y))
    close(ms.jit(gradients_of(net))(mine(X), mine(Y))[0], eagerly(gradients_of(net), Tensor(X), Tensor(Y))[0])


def trained(make_optimizer, make_step, x, y):
    net = network()
    optimizer = make_optimizer(net.trainable_params())
    step = make_step(net, optimizer)
    return np.array([step(x, y).asnumpy() for _ in range(4)]), optimizer, step


def clipped_step(net, optimizer):
    def step(x, y):
        loss, gradients = gradients_of(net)(x, y)
        optimizer(ops.clip_by_global_norm(gradients, 0.5))
        return loss

    return ms.jit(step) if ms.get_context("mode") == ms.GRAPH_MODE else step


def step_of_two_graphs(net, optimizer):
    differentiate = gradients_of(net)

    def step(x, y):
        loss, gradients = differentiate(x, y)
        optimizer(gradients)
        return loss

    return step


def scaled_step(net, optimizer):
    scale = nn.DynamicLossScaleUpdateCell(2.0**127, 2**60, 100)
    step = nn.TrainOneStepWithLossScaleCell(
        nn.WithLossCell(net, lambda y, t: 99 * ops.mse_loss(y, t)), optimizer, scale
    )
    return lambda x, y: step(x, y)[0]


def check_optimizers():
    configure(threshold=0)
    for make_optimizer, make_step in [
        (lambda weights: nn.AdamWeightDecay(weights, 0.01, weight_decay=0.1), clipped_step),
        (lambda weights: nn.Lamb(weights, 0.01), clipped_step),
        (lambda weights: nn.AdaFactor(weights), step_of_two_graphs),
        (lambda weights: mint.optim.AdamW(weights, 0.01), step_of_two_graphs),
        (lambda weights: nn.Adam(weights, 0.01), scaled_step),
    ]:
        expected, whole, _ = eagerly(trained, make_optimizer, make_step, Tensor(X), Tensor(Y))
        actual, optimizer, step = trained(make_optimizer, make_step, mine(X), mine(Y))
        close(actual, expected, 1e-4)
        for part, full in zip(optimizer.get_parameters(), whole.get_parameters(), strict=True):
            assert full.size < ROWS or part.size * SIZE == full.size, part
        if make_step is not step_of_two_graphs:
            # One for the bucket of all weights in the forward pass, and none for the state.
            assert ms.explain(step, mine(X), mine(Y)).count("all_gather(") == 1


def check_which_weights_are_sharded():
    configure(threshold=1, size=2)
    shapes = {"large": (ROWS, 256), "odd": (3, 256), "small": (ROWS, 2), "kept": (ROWS, 256)}
    weights = [
        ms.Parameter(ops.ones(s), name, parallel_optimizer=name != "kept") for name, s in shapes.items()
    ]
    optimizer = nn.Momentum(weights, 0.5, 0.9)
    optimizer(tuple(map(ops.ones, shapes.values())))
    for held in (weights, optimizer.moments):
        assert [each.shape for each in held] == [(SIZE, 256), (3, 128), (ROWS, 2), (ROWS, 256)]
    slices = [None] * SIZE
    mint.distributed.all_gather_object(slices, weights[1].asnumpy())
    parts = [ms.Parameter(Tensor(part), "odd") for part in slices]
    close(ms.merge_sliced_parameter(parts, optimizer.parameter_layout_dict), np.full((3, 256), 0.5))


def check_a_model_in_the_wrapper():
    images = np.random.default_rng(1).standard_normal((ROWS, 2, 4, 4), np.float32)

    def fitted(wrap, x, y):
        ms.set_seed(0)
        layers = nn.Conv2d(2, ROWS, 3), nn.BatchNorm2d(ROWS), nn.ReLU(), nn.MaxPool2d(4), nn.Flatten()
        net = nn.SequentialCell(*layers)
        model = ms.Model(wrap(net), nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1, 0.9))
        model.train(3, ms.dataset.NumpySlicesDataset((x[None], y[None]), shuffle=False))
        return model.predict(Tensor(x)), net

    def sharded(net):
        wrapped = AutoParallel(net)
        wrapped.hsdp(threshold=0)
        return wrapped

    ms.reset_auto_parallel_context()
    expected, _ = eagerly(fitted, lambda net: net, images, Y)
    actual, net = fitted(sharded, mine(images).asnumpy(), mine(Y).asnumpy())
    close(actual, mine(expected).asnumpy(), 1e-4)
    assert net[0].weight.shape == (2, 2, 3, 3) and net[1].moving_mean.shape == (ROWS,)


if __name__ == "__main__":
    run_checks(globals())
