"""A model that is split among the ranks gives the numbers of one process. Needs an even number of ranks."""

import os
import warnings
from unittest import mock

import mindspore as ms
import numpy as np
from checking import RANK, SIZE, close, eagerly, run_checks
from mindspore import Tensor, mint, nn, ops
from mindspore.parallel.auto_parallel import AutoParallel
from mindspore.parallel.shard import Layout

rng = np.random.default_rng(0)
MESH = Layout((SIZE // 2, 2), ("dp", "mp"))
ms.set_context(mode=ms.GRAPH_MODE)
ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", full_batch=True)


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
    with mock.patch.dict(os.environ, ZOOSPORE_STRICT="0"), warnings.catch_warnings(action="ignore"):
        with np.testing.assert_raises_regex(RuntimeError, "cannot run as a graph.*Parameter 'w' is split"):
            ms.jit(lambda x: net.w * np.random.rand())(Tensor(x))
        # Another network may still have breaks.
        other = nn.Dense(8, 1, "zeros", "ones")
        close(ms.jit(lambda x: other(x) + np.random.randint(1))(Tensor(x)), np.ones((4, 1)))


def check_a_bprop_gets_a_share_of_the_gradient_of_a_split_sum():
    class Total(nn.Cell):
        def __init__(self):
            super().__init__()
            self.sum = ops.ReduceSum().shard(((SIZE // 2, 2),))

        def construct(self, x):
            return self.sum(x, -1)

        def bprop(self, x, out, dout):
            return (2 * dout[:, None].broadcast_to(x.shape),)

    close(ms.grad(Total())(ops.zeros((4, 4))), np.ones((4, 4)))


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


def check_composites_on_slices():
    """Two heads of keys are split with the queries' four, and one is shared."""

    def attended(x, gamma, key_heads):
        x = ops.reshard(x, MESH("dp", "mp", "None", "None"))
        q = ops.rotary_position_embedding(ops.rms_norm(x, gamma)[0], gamma.cos(), gamma.sin())
        k = ops.sin(x[:, :key_heads])
        return ops.flash_attention_score(q, k, k, 4, input_layout="BNSD", sparse_mode=2).sin().sum()

    x, gamma = (Tensor(rng.standard_normal(shape, np.float32)) for shape in [(2, 4, 3, 6), (6,)])
    gradients = ms.value_and_grad(lambda *xs: attended(*xs, 1) + attended(*xs, 2), (0, 1))
    (loss, found), (wanted_loss, wanted) = ms.jit(gradients)(x, gamma), eagerly(gradients, x, gamma)
    for actual, expected in zip((loss, *found), (wanted_loss, *wanted), strict=True):
        close(actual, expected.asnumpy(), 1e-4)
    assert f"[{4 // SIZE}, 2, 3, 2]" in ms.explain(gradients, x, gamma), "the statistics of a slice"


def check_the_wrapper_and_a_branch_with_dropout():
    def gated(x):
        x = ops.reshard(x, MESH("dp", "mp"))
        return ops.dropout(x) if x.sum() > 0 else x

    ms.reset_auto_parallel_context()
    ms.set_context(mode=ms.PYNATIVE_MODE)
    ms.set_seed(0)
    x = ops.ones((4, 8))
    expected, wrapped = gated(x).asnumpy(), AutoParallel(gated)
    wrapped.dataset_strategy("full_batch")
    ms.set_seed(RANK)
    close(wrapped(x), expected)
    assert (ms.get_context("mode"), ms.get_auto_parallel_context("parallel_mode")) == (1, "stand_alone")


if __name__ == "__main__":
    run_checks(globals())
