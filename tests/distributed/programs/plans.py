"""What the compiler chooses, and what it says of its choice."""

import re

import mindspore as ms
import numpy as np
import pytest
from checking import RANK, SIZE, close, eagerly, run_checks
from mindspore import Tensor, nn, ops
from mindspore.parallel.auto_parallel import AutoParallel
from mindspore.parallel.distributed import DistributedDataParallel
from mindspore.parallel.nn import GradAccumulation, Pipeline
from models import Setup, alone, batch_for, configure, losses, step_for

ROWS = 4 * SIZE
X = np.random.default_rng(0).standard_normal((ROWS, 256), np.float32)


def figure(plan, name):
    return float(re.search(rf"Predicted {name}: ([\d.]+) MB", plan)[1])


def stack(layers=6, width=256):
    ms.set_seed(0)
    return nn.SequentialCell([cell for _ in range(layers) for cell in (nn.Dense(width, width), nn.Tanh())])


def trainer(net, wrap=lambda cell: cell, optimizer=nn.Adam):
    return nn.TrainOneStepCell(
        wrap(nn.WithLossCell(net, nn.MSELoss())), optimizer(net.trainable_params(), 1e-3)
    )


def mine():
    return [Tensor(np.split(X, SIZE)[RANK])] * 2


def one_process(make):
    ms.reset_auto_parallel_context()
    return eagerly(lambda: losses(make().set_train(), [Tensor(X)] * 2))


def check_each_level_trades_traffic_for_memory():
    plans, x = [], ops.ones((4, 1024))
    for level in (1, 2, 3):
        configure(Setup(level=level, full_batch=False))
        plans.append(ms.explain(trainer(stack(8, 1024), lambda cell: GradAccumulation(cell, 2)), x, x))
    memory, traffic = ([figure(plan, name) for plan in plans] for name in ("memory", "traffic"))
    assert memory[0] > memory[1] > memory[2] and traffic[0] < traffic[1] < traffic[2], (memory, traffic)


def check_exchanges_run_beside_products():
    configure(Setup(level=3, full_batch=False))
    wide = nn.SequentialCell([nn.Dense(*sizes, has_bias=False) for sizes in [(256, 2048), (2048, 256)] * 3])
    steps = re.findall(
        r"\b(start_all_gather|start_all_to_all|wait|contract|mm)\(", ms.explain(trainer(wide), *mine())
    )
    under_way = np.cumsum([{"s": 1, "w": -1}.get(step[0], 0) for step in steps])
    hidden = [count > 0 for step, count in zip(steps, under_way, strict=True) if step in ("contract", "mm")]
    assert sum(hidden) >= len(hidden) - 3, steps


def check_the_levels_of_replicas():
    expected = one_process(lambda: trainer(stack(2)))
    for level, mode in [(1, ms.PYNATIVE_MODE), (2, ms.GRAPH_MODE), (3, ms.GRAPH_MODE)]:
        configure(Setup(level=level, full_batch=False), "data_parallel", gradients_mean=True)
        ms.set_context(mode=mode)
        step = trainer(stack(2))
        close(ops.AllReduce()(Tensor(losses(step, mine()))) / SIZE, expected, 1e-4)
        assert step.optimizer.moment1[0].shape == (256 // SIZE, 256)
        assert step.weights[0].shape == (256 // SIZE if level == 3 else 256, 256)
        assert mode == ms.PYNATIVE_MODE or "all_to_all" in ms.explain(step, *mine())


def check_a_search_fits_the_limit():
    expected = one_process(lambda: trainer(stack()))
    for limit, is_whole in [("1GB", True), ("0.004GB", False)]:
        ms.set_context(mode=ms.PYNATIVE_MODE, max_device_memory=limit)
        wrapped = AutoParallel(step := trainer(stack()), "recursive_programming")
        wrapped.save_operator_strategy_file(f"choice{RANK}.json")
        wrapped.save_param_strategy_file(f"splits{RANK}.json")
        close(losses(wrapped, mine()), expected, 1e-4)
        assert figure(ms.explain(wrapped, *mine()), "memory") <= float(limit[:-2]) * 1024
        assert is_whole or step.parameter_layout_dict
    ms.set_context(max_device_memory="0.001GB")
    with pytest.raises(MemoryError, match="the smallest needs"):
        AutoParallel(trainer(stack()), "recursive_programming")(*mine())
    for mode, load in [("recursive_programming", "operator"), ("semi_auto", "param")]:
        wrapped = AutoParallel(again := trainer(stack()), mode)
        getattr(wrapped, f"load_{load}_strategy_file")(
            f"{'splits' if load == 'param' else 'choice'}{RANK}.json"
        )
        close(losses(wrapped, mine()), expected, 1e-4)
        assert again.parameter_layout_dict == step.parameter_layout_dict
    ms.set_context(max_device_memory="1024GB")


def check_a_search_on_the_llama():
    expected, _ = alone(setup := Setup(layers=1))
    configure(setup, "auto_parallel")
    close(losses(step_for(setup), batch_for(setup, RANK, SIZE)), expected, 1e-4)


class Counting(nn.Cell):
    """Its micro-batches differ in Python, so they cannot be traced once."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def construct(self, x):
        self.seen = [*self.seen, None][-2:]
        return x * len(self.seen)


def check_pipelines_with_state():
    def make(middle):
        ms.set_seed(0)
        net = nn.SequentialCell(nn.Dense(256, 8), nn.BatchNorm1d(8), middle(), nn.Dense(8, 256))
        stages = {"_backbone.0": 0, "_backbone.1": 0, "_backbone.3": SIZE - 1}
        made.append(trainer(net, lambda cell: Pipeline(cell, 2, stages), nn.SGD))
        return made[-1]

    for middle in (nn.ReLU, Counting):
        made = []
        expected = one_process(lambda middle=middle: make(middle))
        wrapped = AutoParallel(make(middle).set_train())
        wrapped.pipeline(SIZE)
        close(losses(wrapped, [Tensor(X)] * 2), expected, 1e-4)
        whole, part = (step.network.network._backbone[1].moving_mean for step in made)
        close(part, whole.asnumpy() if RANK == 0 else [], 1e-4)
        assert ("micro-batches" in ms.explain(wrapped, Tensor(X), Tensor(X))) == (middle is nn.ReLU)


def check_the_wrapper_for_replicas():
    ms.reset_auto_parallel_context()
    ms.set_context(mode=ms.PYNATIVE_MODE)
    net = DistributedDataParallel(nn.Dense(1, 1, RANK + 1.0, has_bias=False))
    gradient, x = ms.grad(net, None, net.module.weight), Tensor([[RANK + 1.0]])
    close(net(ops.ones((1, 1))), [[1]])
    with net.no_sync():
        close(gradient(x), [[RANK + 1]])
    close(gradient(x), [[SIZE + 1]])
    net.zero_grad()
    close(gradient(x), [[(SIZE + 1) / 2]])


if __name__ == "__main__":
    run_checks(globals())
