"""A small Transformer has the losses of one process in every layout. Four ranks save it, and two load it."""

import mindspore as ms
import numpy as np
from checking import RANK, SIZE, close, eagerly
from mindspore import Layout, Tensor, nn, ops
from places import say_where

WIDTH, HEADS, LENGTH, WORDS = 8, 4, 3, 12
BATCH = np.random.default_rng(0).integers(0, WORDS, (2, 8, LENGTH), np.int32)


class Transformer(nn.Cell):
    def __init__(self, layout=None):
        super().__init__()
        self.layout = layout
        self.embed, self.norm = nn.Embedding(WORDS, WIDTH), nn.LayerNorm((WIDTH,))
        self.query, self.key, self.value, self.mix = (
            nn.Dense(WIDTH, WIDTH, has_bias=False) for _ in range(4)
        )
        self.up, self.down = nn.Dense(WIDTH, 16), nn.Dense(16, WIDTH, has_bias=False)
        self.head = nn.Dense(WIDTH, WORDS, has_bias=False)

    def split(self, x, last="None"):
        return x if self.layout is None else ops.reshard(x, self.layout("dp", "None", last))

    def heads(self, x):
        return self.split(x, "mp").reshape(len(x), LENGTH, HEADS, -1).transpose(0, 2, 1, 3)

    def construct(self, tokens, targets):
        x = self.split(self.embed(tokens))
        normed = self.norm(x)
        q, k, v = (self.heads(project(normed)) for project in (self.query, self.key, self.value))
        attended = ops.softmax(q @ k.swapaxes(2, 3), -1) @ v
        x = x + self.mix(self.split(attended.transpose(0, 2, 1, 3).reshape(x.shape), "mp"))
        x = x + self.down(ops.gelu(self.split(self.up(x), "mp")))
        return ops.cross_entropy(self.head(x).reshape(-1, WORDS), targets.reshape(-1))


def trainer(layout=None, seed=0):
    ms.set_seed(seed)
    net = Transformer(layout)
    return nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.1, 0.9))


def losses(step, count, rows=slice(None)):
    return np.array([step(*map(Tensor, BATCH[:, rows])).asnumpy() for _ in range(count)])


def shard(index, count):
    return slice(index * 8 // count, (index + 1) * 8 // count)


def bytes_held(parameters):
    """Of the memory that they keep alive, which for a view would be more than its elements."""
    return [parameter._data.untyped_storage().nbytes() for parameter in parameters]


def assert_holds(step, in_blocks, elsewhere):
    """Into how many parts the tensor-parallel layers are divided, and the others."""
    divided = [weight.name.partition(".")[0] not in ("embed", "norm", "head") for weight in step.weights]
    expected = [
        size // (in_blocks if split else elsewhere) for size, split in zip(WHOLE, divided, strict=True)
    ]
    close(bytes_held(step.weights), expected)
    close(bytes_held(step.optimizer.moments), expected)


def configure(mode="semi_auto_parallel", **settings):
    ms.reset_auto_parallel_context()
    ms.set_context(mode=ms.PYNATIVE_MODE if mode == "data_parallel" else ms.GRAPH_MODE)
    ms.set_auto_parallel_context(parallel_mode=mode, **settings)


def mesh(*sizes):
    return Layout(sizes, ("dp", "mp"))


EXPECTED, WHOLE = eagerly(losses, trainer(), 12), bytes_held(trainer().weights)
SHARDED_OPTIMIZER = {
    "enable_parallel_optimizer": True,
    "parallel_optimizer_config": {"parallel_optimizer_threshold": 0},
}


def train_on_four():
    configure("data_parallel", gradients_mean=True, parameter_broadcast=True)
    step = trainer(seed=RANK)
    close(ops.AllReduce()(Tensor(losses(step, 10, shard(RANK, 4)))) / 4, EXPECTED[:10], 1e-4)
    assert_holds(step, 1, 1)

    configure(full_batch=True)
    step = trainer(mesh(1, 4), seed=RANK)
    close(losses(step, 10), EXPECTED[:10], 1e-4)
    assert_holds(step, 4, 1)

    configure(dataset_strategy=(mesh(2, 2)("dp", "None"),) * 2, **SHARDED_OPTIMIZER)
    step = trainer(mesh(2, 2), seed=RANK)
    close(losses(step, 10, shard(RANK // 2, 2)), EXPECTED[:10], 1e-4)
    assert_holds(step, 4, 4)
    ms.save_checkpoint(step, f"by_{RANK}.ckpt")


def resume_on_two():
    configure(**SHARDED_OPTIMIZER)
    step, rows = trainer(seed=7), shard(RANK, 2)
    # Into whole Parameters, and then into their slices.
    for _ in range(2):
        ms.load_checkpoint("by_3.ckpt", step)
        close(losses(step, 2, rows), EXPECTED[10:], 1e-4)
        assert_holds(step, 2, 2)


if __name__ == "__main__":
    {4: train_on_four, 2: resume_on_two}[SIZE]()
    say_where()
