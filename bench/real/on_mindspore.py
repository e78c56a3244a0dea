"""Models at the sizes and precisions that people train and serve, as a MindSpore user writes them."""

from functools import partial

import numpy as np
import timing
from real import data

import zoospore

zoospore.install()

import mindspore as ms  # noqa: E402
from mindspore import Parameter, Tensor, amp, mint, nn, ops  # noqa: E402
from mindspore.common.initializer import Normal, initializer  # noqa: E402

if timing.ON_GPU:
    ms.set_device("GPU")
DTYPES = {"float32": ms.float32, "bfloat16": ms.bfloat16}


def staged(graph, function, **options):
    return ms.jit(function, **timing.JIT_OPTIONS | options) if graph else function


def training(graph, loss, optimizer, *batch):
    gradient = ms.value_and_grad(loss, None, optimizer.parameters)

    def step(*batch):
        value, grads = gradient(*batch)
        optimizer(grads)
        return value

    return partial(staged(graph, step), *batch)


def drawn(rows, columns, stored, is_table=False):
    """From NumPy, as the peer's are; but a model that no rank can hold needs an initialiser."""
    if ms.get_auto_parallel_context("parallel_mode") != "stand_alone":
        return Parameter(initializer(Normal(1 if is_table else columns**-0.5), (rows, columns), stored))
    return Parameter(Tensor((data.normal if is_table else data.weight)(rows, columns), stored))


class Linear(nn.Cell):
    def __init__(self, before, after, stored):
        super().__init__()
        self.weight = drawn(after, before, stored)

    def construct(self, x):
        return mint.nn.functional.linear(x, self.weight.astype(x.dtype))


class RMSNorm(nn.Cell):
    def __init__(self, width, stored):
        super().__init__()
        self.gain = Parameter(ops.ones(width, stored))

    def construct(self, x):
        return ops.rms_norm(x, self.gain.astype(x.dtype), 1e-6)[0]


class LlamaBlock(nn.Cell):
    def __init__(self, width, heads, kv_heads, hidden, stored):
        super().__init__()
        self.heads, self.kv_heads, self.size = heads, kv_heads, width // heads
        self.norm1, self.norm2 = RMSNorm(width, stored), RMSNorm(width, stored)
        self.q = Linear(width, width, stored)
        self.k, self.v = (Linear(width, kv_heads * self.size, stored) for _ in range(2))
        self.out = Linear(width, width, stored)
        self.gate, self.up = Linear(width, hidden, stored), Linear(width, hidden, stored)
        self.down = Linear(hidden, width, stored)

    def by_head(self, x):
        return x.reshape(x.shape[0], x.shape[1], -1, self.size).swapaxes(1, 2)

    def construct(self, x, cos, sin, mask, cache=None, position=None):
        h = self.norm1(x)
        q = ops.rotary_position_embedding(self.by_head(self.q(h)), cos, sin, 0)
        k = ops.rotary_position_embedding(self.by_head(self.k(h)), cos, sin, 0)
        v = self.by_head(self.v(h))
        if cache is not None:
            cache[0][:, :, position] = k
            cache[1][:, :, position] = v
            k, v = cache
        h = ops.flash_attention_score(
            q, k, v, self.heads, attn_mask=mask, scalar_value=self.size**-0.5, input_layout="BNSD",
            sparse_mode=2 if cache is None else 0,
        )  # fmt: skip
        x = x + self.out(h.swapaxes(1, 2).reshape(x.shape))
        h = self.norm2(x)
        return x + self.down(ops.silu(self.gate(h)) * self.up(h))


class Llama(nn.Cell):
    def __init__(self, tokens, width, heads, kv_heads, hidden, layers, vocab, dtype, stored):
        super().__init__()
        self.compute = dtype
        self.table = drawn(vocab, width, stored, is_table=True)
        self.blocks = nn.CellList([LlamaBlock(width, heads, kv_heads, hidden, stored) for _ in range(layers)])
        self.norm, self.head = RMSNorm(width, stored), Linear(width, vocab, stored)
        self.cos, self.sin = (Tensor(t, dtype) for t in data.rotary_tables(tokens, width // heads))
        self.future = Tensor(np.triu(np.ones((tokens, tokens), bool), 1))
        # What sparse_mode 2 takes at any length.
        self.causal = Tensor(np.triu(np.ones((2048, 2048), bool), 1))

    def construct(self, ids, caches=None, position=None):
        cos, sin, mask = self.cos, self.sin, self.causal
        if position is not None:
            cos, sin, mask = cos[:, :, position], sin[:, :, position], self.future[position]
        x = ops.gather(self.table, ids, 0).astype(self.compute)
        for i, block in enumerate(self.blocks):
            x = block(x, cos, sin, mask, caches[i] if caches else None, position)
        return self.head(self.norm(x))


def llama(graph, batch, dtype, **sizes):
    """One AdamW step with float32 weights."""
    net = Llama(**sizes, dtype=DTYPES[dtype], stored=ms.float32).set_train()
    ids, labels = (Tensor(data.integers(sizes["vocab"], batch, sizes["tokens"])) for _ in range(2))

    def loss(ids, labels):
        return ops.cross_entropy(net(ids).float().reshape(-1, sizes["vocab"]), labels.reshape(-1))

    return training(graph, loss, nn.AdamWeightDecay(net.trainable_params(), 1e-4, eps=1e-8), ids, labels)


def decode(graph, new_tokens, dtype, **sizes):
    """Greedy generation for one user, from the middle of a cache of fixed length."""
    dtype = DTYPES[dtype]
    net = Llama(**sizes, dtype=dtype, stored=dtype).set_train(False)
    shape = (1, sizes["kv_heads"], sizes["tokens"], sizes["width"] // sizes["heads"])
    caches = [[Parameter(ops.zeros(shape, dtype)) for _ in range(2)] for _ in range(sizes["layers"])]

    def advance(token, position):
        logits = net(token, caches, position)
        return logits.argmax(-1).astype(ms.int64), position + 1, logits.float().abs().mean()

    advance = staged(graph, advance)
    start = Tensor([[1]]), Tensor([sizes["tokens"] // 2])

    def step():
        token, position = start
        for _ in range(new_tokens):
            token, position, size = advance(token, position)
        return size

    return step


def conv_norm(before, after, kernel, stride=1):
    weight = Tensor(data.weight(after, before, kernel, kernel))
    conv = nn.Conv2d(before, after, kernel, stride, "pad", kernel // 2, weight_init=weight)
    return nn.SequentialCell(conv, nn.BatchNorm2d(after))


class Bottleneck(nn.Cell):
    def __init__(self, before, inside, stride):
        super().__init__()
        self.body = nn.SequentialCell(
            conv_norm(before, inside, 1), nn.ReLU(), conv_norm(inside, inside, 3, stride), nn.ReLU(),
            conv_norm(inside, 4 * inside, 1),
        )  # fmt: skip
        self.skip = nn.Identity() if before == 4 * inside else conv_norm(before, 4 * inside, 1, stride)

    def construct(self, x):
        return ops.relu(self.body(x) + self.skip(x))


def resnet50(graph, batch, side, dtype):
    """One step of SGD with momentum, in mixed precision."""
    net = nn.SequentialCell(
        conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, "pad", 1),
        *(Bottleneck(*block) for block in data.stages([3, 4, 6, 3])),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(),
        nn.Dense(2048, 1000, Tensor(data.weight(1000, 2048)), has_bias=False),
    ).set_train()  # fmt: skip
    if dtype != "float32":
        net = amp.auto_mixed_precision(net, "O2", DTYPES[dtype])
    images, labels = Tensor(data.normal(batch, 3, side, side)), Tensor(data.integers(1000, batch))

    def loss(images, labels):
        return ops.cross_entropy(net(images), labels)

    return training(graph, loss, nn.Momentum(net.trainable_params(), 1e-4, 0.9), images, labels)


class EncoderBlock(nn.Cell):
    """Attention is written out, as in most published BERTs and ViTs."""

    def __init__(self, width, heads, stored, drop):
        super().__init__()
        self.heads, self.drop = heads, nn.Dropout(p=drop)
        self.qkv, self.out = Linear(width, 3 * width, stored), Linear(width, width, stored)
        self.up, self.down = Linear(width, 4 * width, stored), Linear(4 * width, width, stored)
        self.norm1, self.norm2 = (nn.LayerNorm((width,), epsilon=1e-5, dtype=stored) for _ in range(2))

    def construct(self, x):
        batch, tokens, width = x.shape
        q, k, v = ops.unstack(self.qkv(x).reshape(batch, tokens, 3, self.heads, -1).transpose(2, 0, 3, 1, 4))
        weights = self.drop(
            ops.softmax(ops.matmul(q, k.swapaxes(-1, -2)) * (width // self.heads) ** -0.5, -1)
        )
        h = self.out(ops.matmul(weights, v).swapaxes(1, 2).reshape(batch, tokens, width))
        x = self.norm1(x + self.drop(h)).astype(h.dtype)
        h = self.down(ops.gelu(self.up(x)))
        return self.norm2(x + self.drop(h)).astype(h.dtype)


def bert(graph, batch, tokens, width, heads, layers, dtype):
    """One AdamW step with dropout and float32 weights."""
    net = nn.SequentialCell([EncoderBlock(width, heads, ms.float32, 0.1) for _ in range(layers)]).set_train()
    x, y = (Tensor(data.normal(batch, tokens, width), DTYPES[dtype]) for _ in range(2))

    def loss(x, y):
        return ((net(x).float() - y.float()) ** 2).mean()

    return training(graph, loss, nn.AdamWeightDecay(net.trainable_params(), 1e-5, eps=1e-8), x, y)


def lengths(graph, count, longest, width, heads, layers, dtype):
    """Inference on `count` sentences, each of another length. The first call holds every compilation."""
    dtype = DTYPES[dtype]
    net = nn.SequentialCell([EncoderBlock(width, heads, dtype, 0.0) for _ in range(layers)]).set_train(False)
    sizes = data.rng.permutation(np.arange(8, longest))[:count]
    sentences = [Tensor(data.normal(1, size, width), dtype) for size in sizes]

    def encode(x):
        return net(x).float().abs().mean()

    encode = staged(graph, encode, dynamic=1)
    return lambda: [encode(x) for x in sentences][-1]


WORKLOADS = {f.__name__: f for f in (llama, decode, resnet50, bert, lengths)}

if __name__ == "__main__":
    timing.main(WORKLOADS, Tensor.item, checked_step=0)
