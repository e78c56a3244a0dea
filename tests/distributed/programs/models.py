"""A small Llama and a small mixture of experts, which take their annotations from a layout."""

from dataclasses import dataclass

import mindspore as ms
import numpy as np
from mindspore import Layout, Tensor, nn, ops

WIDTH, HEADS, KEY_HEADS, LENGTH, WORDS, EXPERTS, ROWS = 16, 4, 2, 8, 24, 4, 16
BATCH = np.random.default_rng(0).integers(0, WORDS, (2, ROWS, LENGTH), np.int32)
#: Micro-batches then count unequal numbers of tokens.
BATCH[1, ::3, 5:] = -100


@dataclass(frozen=True)
class Setup:
    """How many ranks share the batch, the positions, the products and the experts; and the rest."""

    dp: int = 1
    cp: int = 1
    mp: int = 1
    ep: int = 1
    stages: int = 1
    micro: int = 1
    level: int = 0
    layers: int = 2
    #: Whether the positions are also split among the ranks that share the products, between those.
    sp: bool = False
    experts: bool = False
    tied: bool = False
    dropout: float = 0.0
    recompute: bool = False
    interleave: bool = False
    full_batch: bool = True
    clip: bool = False
    scheduler: str = "1f1b"

    def split(self, x, *names):
        if self.dp * self.cp * self.mp * self.ep == 1:
            return x
        matrix = Layout((self.dp, self.ep, self.cp, self.mp), ("dp", "ep", "cp", "mp"))
        return ops.reshard(x, matrix(*names))

    def between_products(self, x):
        return self.split(x, ("dp", "ep"), ("cp", "mp") if self.sp else "cp", "None")

    def inside_products(self, x):
        return self.split(x, ("dp", "ep"), "cp", "mp")


def dense(inputs, outputs):
    return nn.Dense(inputs, outputs, has_bias=False)


class Norm(nn.Cell):
    def __init__(self):
        super().__init__()
        self.gamma = ms.Parameter(ms.common.initializer.initializer("ones", (WIDTH,)))

    def construct(self, x):
        return ops.rms_norm(x, self.gamma)[0]


class Attention(nn.Cell):
    def __init__(self, setup):
        super().__init__()
        self.setup, size = setup, WIDTH // HEADS
        self.query, self.mix = dense(WIDTH, WIDTH), dense(WIDTH, WIDTH)
        self.key, self.value = dense(WIDTH, KEY_HEADS * size), dense(WIDTH, KEY_HEADS * size)
        angles = np.arange(LENGTH)[:, None] / 9.0 ** np.tile(np.arange(size // 2), 2)
        self.cos, self.sin = (Tensor(wave(angles)[None, None], ms.float32) for wave in (np.cos, np.sin))

    def heads(self, x):
        return self.setup.inside_products(x).reshape(len(x), LENGTH, -1, WIDTH // HEADS).transpose(0, 2, 1, 3)

    def construct(self, x):
        q, k, v = (self.heads(project(x)) for project in (self.query, self.key, self.value))
        q, k = (ops.rotary_position_embedding(each, self.cos, self.sin) for each in (q, k))
        out = ops.flash_attention_score(q, k, v, HEADS, scalar_value=0.5, input_layout="BNSD", sparse_mode=2)
        return self.mix(out.transpose(0, 2, 1, 3).reshape(x.shape))


class FeedForward(nn.Cell):
    def __init__(self, setup):
        super().__init__()
        self.setup, self.gate, self.up, self.down = (
            setup,
            dense(WIDTH, 32),
            dense(WIDTH, 32),
            dense(32, WIDTH),
        )

    def construct(self, x):
        return self.down(ops.silu(self.setup.inside_products(self.gate(x))) * self.up(x))


class Experts(nn.Cell):
    """Each sequence sends its tokens to their two best experts, each of which has room for four."""

    def __init__(self, setup):
        super().__init__()
        self.setup, self.router, draw = setup, dense(WIDTH, EXPERTS), ms.common.initializer.initializer
        self.up = ms.Parameter(draw(ms.common.initializer.Normal(0.3), (EXPERTS, WIDTH, 8)))
        self.down = ms.Parameter(draw(ms.common.initializer.Normal(0.3), (EXPERTS, 8, WIDTH)))

    def construct(self, x):
        rows, split = len(x), self.setup.split
        shares = ops.softmax(self.router(x), -1)
        chosen = (shares >= ops.topk(shares, 2)[0][..., 1:]).astype(ms.float32)
        seats = (chosen.cumsum(1)[..., None] == ops.arange(1, 5)) * chosen[..., None]
        sent = seats.reshape(rows, LENGTH, -1).swapaxes(1, 2) @ x
        sent = split(sent.reshape(rows, EXPERTS, 4, WIDTH).swapaxes(0, 1), "ep", "dp", "None", "None")
        hidden = split(ops.gelu(sent.reshape(EXPERTS, -1, WIDTH) @ self.up), "ep", "dp", "mp")
        back = (hidden @ self.down).reshape(EXPERTS, rows, 4, WIDTH).swapaxes(0, 1)
        back = split(back, ("dp", "ep"), "None", "None", "None").reshape(rows, -1, WIDTH)
        return (seats * shares[..., None]).reshape(rows, LENGTH, -1) @ back


class Layer(nn.Cell):
    def __init__(self, setup):
        super().__init__()
        self.setup, self.first, self.second, self.drop = setup, Norm(), Norm(), nn.Dropout(p=setup.dropout)
        self.attention, self.forward = Attention(setup), (Experts if setup.experts else FeedForward)(setup)

    def construct(self, x):
        x = x + self.drop(self.setup.between_products(self.attention(self.first(x))))
        return x + self.setup.between_products(self.forward(self.second(x)))


class Head(nn.Cell):
    def __init__(self, table):
        super().__init__()
        self.norm, self.table = Norm(), table

    def construct(self, x):
        return self.norm(x) @ self.table.T


class Llama(nn.Cell):
    def __init__(self, setup):
        super().__init__()
        self.setup, self.embed = setup, nn.Embedding(WORDS, WIDTH, embedding_table="xavier_uniform")
        self.layers = nn.CellList([Layer(setup) for _ in range(setup.layers)])
        self.head = Head(self.embed.embedding_table if setup.tied else dense(WIDTH, WORDS).weight)
        self.embed.pipeline_stage, self.head.pipeline_stage = 0, setup.stages - 1
        for at, layer in enumerate(self.layers):
            layer.pipeline_stage = (
                at % setup.stages if setup.interleave else at * setup.stages // setup.layers
            )
            if setup.recompute:
                layer.recompute()

    def construct(self, tokens, targets):
        x = self.setup.between_products(self.embed(tokens))
        for layer in self.layers:
            x = layer(x)
        return ops.cross_entropy(self.head(x).reshape(-1, WORDS), targets.reshape(-1))


class Step(nn.Cell):
    def __init__(self, setup):
        super().__init__(auto_prefix=False)
        self.network, self.clip = nn.PipelineCell(Llama(setup), setup.micro), setup.clip
        self.optimizer = nn.Adam(self.network.trainable_params(), 0.01, eps=1e-3)

    def construct(self, *batch):
        loss, gradients = ms.value_and_grad(self.network, None, self.optimizer.parameters)(*batch)
        self.optimizer(ops.clip_by_global_norm(gradients, 0.5) if self.clip else gradients)
        return loss


def configure(setup, mode="semi_auto_parallel", **settings):
    ms.reset_auto_parallel_context()
    ms.set_context(mode=ms.GRAPH_MODE)
    sharing = {"parallel_optimizer_threshold": 0, "optimizer_level": f"level{setup.level or 1}"}
    ms.set_auto_parallel_context(
        parallel_mode=mode,
        full_batch=setup.full_batch,
        pipeline_stages=setup.stages,
        pipeline_scheduler=setup.scheduler,
        enable_parallel_optimizer=bool(setup.level),
        parallel_optimizer_config=sharing,
        **settings,
    )


def step_for(setup, seed=0):
    ms.set_seed(seed)
    return Step(setup).set_train()


def batch_for(setup, rank, size):
    ranks = 1 if setup.full_batch else size // setup.stages
    return [Tensor(np.split(column, ranks)[rank % ranks]) for column in BATCH]


def losses(step, batch, count=3):
    return np.array([step(*batch).asnumpy() for _ in range(count)])


def alone(setup, count=3):
    """The losses and the step of one process, in eager mode."""
    ms.reset_auto_parallel_context()
    ms.set_context(mode=ms.PYNATIVE_MODE)
    return losses(step := step_for(setup), [*map(Tensor, BATCH)], count), step
