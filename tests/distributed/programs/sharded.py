"""A model that is split among the ranks gives the numbers of one process. Needs an even number of ranks."""

import os

import mindspore as ms
import numpy as np
from checking import RANK, SIZE, close, run_checks
from mindspore import Tensor, mint, nn, ops
from mindspore.parallel.auto_parallel import AutoParallel
from mindspore.parallel.shard import Layout

rng = np.random.default_rng(0)
TOKENS, TARGETS = (Tensor(each, ms.int32) for each in rng.integers(0, 12, (2, 4, 3)))
WIDTH, HEADS = 8, 4
MESH = Layout((SIZE // 2, 2), ("dp", "mp"))


class Transformer(nn.Cell):
    def __init__(self, layout=None):
        super().__init__()
        self.layout = layout
        self.embed, self.norm = nn.Embedding(12, WIDTH), nn.LayerNorm((WIDTH,))
        self.query, self.key, self.value, self.mix = (nn.Dense(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down, self.head = nn.Dense(WIDTH, 16), nn.Dense(16, WIDTH), nn.Dense(WIDTH, 12)

    def split(self, x, last="None"):
        return x if self.layout is None else ops.reshard(x, self.layout("dp", "None", last))

    def heads(self, x):
        return self.split(x, "mp").reshape(4, 3, HEADS, -1).transpose(0, 2, 1, 3)

    def construct(self, tokens, targets):
        x = self.split(self.embed(tokens))
        q, k, v = (self.heads(project(self.norm(x))) for project in (self.query, self.key, self.value))
        attended = ops.softmax(q @ k.swapaxes(2, 3), -1) @ v
        x = x + self.mix(self.split(attended.transpose(0, 2, 1, 3).reshape(x.shape), "mp"))
        x = x + self.down(ops.gelu(self.split(self.up(x), "mp")))
        return ops.cross_entropy(self.head(x).reshape(-1, 12), targets.reshape(-1))


def trainer(layout, seed=0):
    ms.set_seed(seed)
    net = Transformer(layout)
    return nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.1, 0.9))


def losses(step, count):
    return [step(TOKENS, TARGETS).asnumpy() for _ in range(count)]


def eagerly(function, *args):
    ms.set_context(mode=ms.PYNATIVE_MODE)
    try:
        return function(*args)
    finally:
        ms.set_context(mode=ms.GRAPH_MODE)


ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", full_batch=True)
EXPECTED = eagerly(losses, trainer(None), 12)


def check_training():
    for dp, mp in sorted({(SIZE, 1), (1, SIZE), (SIZE // 2, 2)}):
        step = trainer(Layout((dp, mp), ("dp", "mp")), seed=RANK)
        close(losses(step, 10), EXPECTED[:10], 1e-4)
        net = step.network
        assert net.up.weight.shape == (16 // mp, WIDTH) and net.down.weight.shape == (WIDTH, 16 // mp)
        assert net.query.weight.shape == (WIDTH // mp, WIDTH) and net.mix.weight.shape == (WIDTH, WIDTH // mp)
        assert [m.shape for m in step.optimizer.moments] == [w.shape for w in step.weights]
    ms.save_checkpoint(step, f"of_{SIZE}_by_{RANK}.ckpt")
    close(losses(step, 2), EXPECTED[10:], 1e-4)
    ops.Barrier()()
    # Into slices, from a job of another size if one has run here.
    ms.load_checkpoint("of_4_by_0.ckpt" if os.path.exists("of_4_by_0.ckpt") else f"of_{SIZE}_by_0.ckpt", step)
    close(losses(step, 2), EXPECTED[10:], 1e-4)
    assert "all_reduce" in ms.explain(step, TOKENS, TARGETS)


def check_the_strategy_of_a_primitive():
    x, w = rng.standard_normal((2, 4, 8), np.float32)

    class Product(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w = ms.Parameter(Tensor(w), "w")
            self.matmul = ops.MatMul(transpose_b=True).shard(((SIZE // 2, 2), (1, 2)))

        def construct(self, x):
            return self.matmul(x, self.w)

    net = Product()
    close(net(Tensor(x)), x @ w.T)
    close(net.w, np.split(w, 2, 1)[RANK % 2])
    close(ms.grad(net, None, net.w)(Tensor(x)), np.ones((4, 4)) @ x)
    slices = [None] * SIZE
    mint.distributed.all_gather_object(slices, net.w.asnumpy())
    for strategy in (net.parameter_layout_dict, {"w": MESH("None", "mp")}):
        close(ms.merge_sliced_parameter([ms.Parameter(Tensor(s), "w") for s in slices], strategy), w)
    net.w.set_data(ops.full((4, 4), float(RANK)))
    ms.parameter_broadcast(net, net.parameter_layout_dict)
    close(net.w, np.full((4, 4), RANK % 2))
    with np.testing.assert_raises_regex(RuntimeError, "cannot run as a graph"):
        ms.jit(lambda x: net(x).asnumpy())(Tensor(x))


def check_the_strategy_of_a_cell():
    ms.set_seed(0)
    images, net = (
        ops.randn(4, 2, 5, 5),
        nn.SequentialCell(nn.Conv2d(2, 4, 3, has_bias=True), nn.BatchNorm2d(4)),
    )
    gradients = ms.value_and_grad(lambda x: net(x).sin().mean(), 0, net.set_train().trainable_params())
    expected = eagerly(gradients, images)
    net[0].shard(((SIZE // 2, 1, 1, 1),), parameter_plan={"weight": MESH("mp", "None", "None", "None")})
    loss, (by_input, by_weights) = gradients(images)
    for actual, wanted in zip(
        (loss, by_input, *by_weights), (*expected[:1], expected[1][0], *expected[1][1]), strict=True
    ):
        close(actual, wanted.asnumpy())
    assert net[0].weight.shape == (2, 2, 3, 3) and net[0].bias.shape == (2,)


def check_that_every_split_gives_the_same_values():
    def mixed(x):
        rows = ops.cat([x[1:], x.T.reshape(4, 4, 8)[:2]]).sort(2)[0]
        return rows.mean((0, 2)), (x * x[0]).sum(1, keepdims=True), ops.log_softmax(x, 1) @ x.swapaxes(1, 2)

    x = Tensor(rng.standard_normal((4, 4, 8), np.float32))
    expected = eagerly(mixed, x)
    for names in [(("mp", "dp"), "None", "None"), ("None", "dp", "mp"), ("mp", "None", "dp")]:
        sharded = ms.parallel.shard(mixed, (MESH(*names),), (None, None, MESH("dp", "mp", "None")))
        for actual, wanted in zip(ms.jit(sharded)(x), expected, strict=True):
            close(actual, wanted.asnumpy())


def check_the_wrapper_and_a_branch_with_dropout():
    def gated(x):
        x = ops.reshard(x, MESH("dp", "mp"))
        return ops.dropout(x) if x.sum() > 0 else x

    ms.reset_auto_parallel_context()
    ms.set_context(mode=ms.PYNATIVE_MODE)
    ms.set_seed(0)
    x, wrapped = ops.ones((4, 8)), AutoParallel(gated)
    expected = gated(x).asnumpy()
    np.testing.assert_raises(NotImplementedError, wrapped, x)
    wrapped.dataset_strategy("full_batch")
    ms.set_seed(RANK)
    close(wrapped(x), expected)


if __name__ == "__main__":
    run_checks(globals())
