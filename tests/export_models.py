"""Small networks to export. Real MindSpore builds the same ones from this file."""

import sys

import numpy as np

if "zoospore" in sys.modules:
    import zoospore as ms
else:
    import mindspore as ms

nn, ops, mint = ms.nn, ms.ops, ms.mint


def lenet():
    return nn.SequentialCell(
        nn.Conv2d(1, 6, 5, pad_mode="valid"),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Conv2d(6, 16, 5, pad_mode="valid"),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dense(400, 120, activation="relu"),
        nn.Dense(120, 84, activation="relu"),
        nn.Dense(84, 10),
    )


def normalised_convolution(before, after, size, stride):
    return nn.SequentialCell(nn.Conv2d(before, after, size, stride), nn.BatchNorm2d(after))


class Residual(nn.Cell):
    def __init__(self, before, after, stride):
        super().__init__()
        self.first = normalised_convolution(before, after, 3, stride)
        self.second = normalised_convolution(after, after, 3, 1)
        self.shortcut = normalised_convolution(before, after, 1, stride) if stride > 1 else nn.Identity()

    def construct(self, x):
        return ops.relu(self.second(ops.relu(self.first(x))) + self.shortcut(x))


class ResNet(nn.Cell):
    """ResNet-18 by default."""

    def __init__(self, width=64, stages=4, depth=2):
        super().__init__()
        layers = [normalised_convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, pad_mode="same")]
        for stage in range(stages):
            for block in range(depth):
                stride = 2 if stage and not block else 1
                layers.append(Residual(width, width * stride, stride))
                width *= stride
        self.body, self.head = nn.SequentialCell(layers), nn.Dense(width, 10)

    def construct(self, x):
        return self.head(self.body(x).mean((2, 3)))


def encoder():
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
    return nn.TransformerEncoder(layer, 2)


class Attention(nn.Cell):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.mix, self.out = heads, nn.Dense(width, 3 * width), nn.Dense(width, width)

    def construct(self, x):
        batch, length, width = x.shape
        parts = self.mix(x).reshape(batch, length, 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
        scores = ops.matmul(parts[0], parts[1].swapaxes(-1, -2)) / (width // self.heads) ** 0.5
        future = ops.arange(length)[None, :] > ops.arange(length)[:, None]
        weights = ops.softmax(scores.masked_fill(future, -1e9), -1)
        return self.out(ops.matmul(weights, parts[2]).swapaxes(1, 2).reshape(batch, length, width))


class Gpt(nn.Cell):
    def __init__(self, words=11, width=8, heads=2, context=64):
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(context, width)
        self.attend = nn.SequentialCell(nn.LayerNorm((width,)), Attention(width, heads))
        self.think = nn.SequentialCell(
            nn.LayerNorm((width,)), nn.Dense(width, 4 * width), nn.GELU(), nn.Dense(4 * width, width)
        )
        self.head = nn.Dense(width, words, has_bias=False)

    def construct(self, tokens):
        x = self.words(tokens) + self.places(ops.arange(tokens.shape[1]))
        x = x + self.attend(x)
        return self.head(x + self.think(x))


class Each(nn.Cell):
    """Applies each of several layers to one input."""

    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.CellList(list(layers))

    def construct(self, x):
        results = ()
        for layer in self.layers:
            results += (layer(x),)
        return results


def image_layers():
    return Each(
        nn.Conv2d(4, 6, (3, 2), 2, "pad", (1, 2, 0, 1), group=2, has_bias=True),
        nn.Conv2d(4, 4, 3, dilation=2, group=4),
        nn.Conv2dTranspose(4, 2, 3, 2, has_bias=True),
        nn.AvgPool2d(2, 2),
        nn.AvgPool2d(3, 2, "same"),
        nn.MaxPool2d(3, 2, "pad", 1),
        nn.AdaptiveAvgPool2d((1, 1)),
        nn.GroupNorm(2, 4),
        nn.Pad(((0, 0), (0, 0), (1, 2), (2, 0))),
        nn.PReLU(4),
        nn.Dropout(p=0.5),
    )


def activations():
    names = "relu6 sigmoid tanh gelu elu leakyrelu hswish hsigmoid softmax logsoftmax"
    return Each(*map(nn.get_activation, names.split()), nn.SiLU(), nn.Mish(), nn.GELU(False))


class Arithmetic(nn.Cell):
    def construct(self, x):
        size = x.abs() + 1
        return (
            (2 - x) * x / size + size**1.5 - ops.square(-x),
            ops.sqrt(size) + ops.rsqrt(size) + ops.log(size) + ops.exp(x) + ops.erf(x) + ops.reciprocal(size),
            ops.sin(x) + ops.cos(x) + ops.floor(x) + ops.ceil(x) + ops.round(x),
            ops.where(ops.logical_and(x > 0, ops.logical_not(x >= 1)), x, ops.zeros_like(x)),
            ops.logical_or(x < -1, x != x) == (x <= 0),
            ops.clamp(x, -0.5, 0.5) + ops.maximum(x, x * x) + ops.minimum(x, x * x),
            (x * 4).astype(ms.int32) + 1,
            x.sum(1) + x.max(axis=1) + x.min(axis=1) + x.mean(1) + x.prod(1),
            x.argmax(-1),
            ops.cumsum(x, 1),
        )


class Rearrangement(nn.Cell):
    def construct(self, x):
        first, second = ops.split(x, 2, 1)
        return (
            ops.cat([second, first], -1),
            ops.stack([first, second], 1),
            x[:, 1:, ::2, -1],
            x.expand_dims(1).squeeze(1).transpose(0, 2, 3, 1).reshape(x.shape[0], -1),
            ops.tile(x, (1, 2, 1, 1)),
            ops.broadcast_to(x[:, :1], x.shape),
            ops.gather(x, ms.Tensor([[2, 0], [1, 1]]), 1),
            ops.flip(x, (2,)),
            ops.interpolate(x, (12, 12), mode="nearest"),
            ops.interpolate(x, (9, 4), mode="bilinear"),
        )


class MoreArithmetic(nn.Cell):
    def construct(self, x):
        whole = (x * 9).astype(ms.int32)
        return (
            (
                x // 0.7,
                x % -0.7,
                whole // -4,
                whole % 4,
                ops.div(whole, 4, rounding_mode="trunc"),
                ops.trunc(x),
            ),
            (
                ops.softplus(x),
                ops.logsigmoid(x),
                ops.celu(x, 2.0),
                ops.log1p(x.abs()),
                ops.threshold(x, 0.1, 2),
            ),
            (x.var(1), x.std(1, ddof=1), ops.norm(x, dim=1), ops.logsumexp(x, 1), x.sum() / x.shape[0]),
            (ops.max(x, 1), (x > 0).any(1), (x > -1).all(), ops.isnan(x), ops.logical_xor(x > 0, x < 1)),
            (ops.tril(x), ops.triu(x, 1), ops.einsum("abc,adc->abd", x, x), ops.matmul(x, x[0, 0])),
            (ops.one_hot(whole % 3, 3), x + ops.ones(x.shape) + ops.eye(4, 3)),
        )


class Indexing(nn.Cell):
    def construct(self, x):
        written, rows = x * 1, ms.Tensor([1, -1])
        written[:, 0] = 1
        written[:, 1:3] = x[:, :2]
        written[..., ::2] = 0
        return (
            (written, x[:, rows], x[:, rows, rows], x[:, rows, :, rows], ops.roll(x, 2, 1)),
            (ops.gather_elements(x, 1, (x > 0).astype(ms.int32)), ops.pixel_shuffle(x, 2)),
            (
                ops.pad(x, (1, -1), value=2.0),
                ops.pad(x, (1, 2, 2, 1), "reflect"),
                ops.pad(x, (1, 2), "replicate"),
            ),
            (ops.adaptive_avg_pool2d(x, (4, 3)), ops.avg_pool2d(x, 3, 2, 1, True, False)),
        )


def recurrent():
    return Each(
        nn.LSTM(4, 3, batch_first=True, bidirectional=True),
        nn.GRU(4, 3, batch_first=True),
        nn.Conv1d(5, 2, 3, has_bias=True),
        nn.Conv1dTranspose(5, 2, 3, 2),
        nn.BatchNorm1d(5),
        nn.MaxPool1d(2, 2),
    )


class Growing(nn.Cell):
    def __init__(self):
        super().__init__()
        self.step = nn.Dense(3, 3)

    def construct(self, x):
        iterations = 0
        while x.abs().sum() < 100:
            x = x * 2 + ops.tanh(self.step(x)) / x.shape[0]
            iterations += 1
            if x.mean() > 0:
                x = x.reshape(-1).flip((0,)).reshape(x.shape)
        return x, iterations


def long_recurrent():
    return nn.GRU(2, 3, batch_first=True, bidirectional=True)


class MintLayers(nn.Cell):
    def __init__(self):
        super().__init__()
        self.linear = mint.nn.Linear(6, 3)

    def construct(self, x):
        f, weight = mint.nn.functional, ops.ones((2, 4, 3, 3))
        return (
            (self.linear(x), f.gelu(x), f.leaky_relu(x), f.elu(x), f.softplus(x), f.log_softmax(x, 1)),
            (
                f.layer_norm(x, (6,)),
                f.conv2d(x, weight),
                f.max_pool2d(x, 2),
                f.avg_pool2d(x, 2),
                f.pad(x, (1, 1)),
            ),
            (
                mint.add(x, x, alpha=2),
                mint.sub(x, x * x),
                mint.div(x, 2),
                mint.pow(x, 2),
                mint.bmm(x[0], x[1]),
            ),
            (mint.mean(x, 1), mint.max(x), mint.max(x, 1)[1], mint.argmax(x, 1), mint.cumsum(x, 1)),
            (mint.flatten(x, 1), mint.stack([x, x], 1), mint.transpose(x, 1, 2), mint.split(x, 2, 1)[1]),
            (mint.chunk(x, 2, 1)[0], mint.narrow(x, 1, 0, 2), mint.tril(x), mint.triu(x)),
            (f.embedding((x > 0).astype(ms.int32), x[0, 0]), f.adaptive_avg_pool2d(x, (1, 1))),
        )


#: Each network's maker, and the shape of one sample.
MODELS = {
    "lenet": (lenet, (1, 32, 32)),
    "small_resnet": (lambda: ResNet(4, 2, 1), (3, 16, 16)),
    "resnet18": (ResNet, (3, 64, 64)),
    "encoder": (encoder, (5, 16)),
    "gpt": (Gpt, (6,)),
    "image_layers": (image_layers, (4, 6, 6)),
    "activations": (activations, (7,)),
    "arithmetic": (Arithmetic, (4, 3)),
    "rearrangement": (Rearrangement, (4, 6, 6)),
    "more_arithmetic": (MoreArithmetic, (4, 3)),
    "indexing": (Indexing, (4, 6, 6)),
    "recurrent": (recurrent, (5, 4)),
    "growing": (Growing, (3,)),
    "long_recurrent": (long_recurrent, (300, 2)),
    "mint_layers": (MintLayers, (4, 6, 6)),
}


def network(name):
    """With the weights moved off their initial values, so that no scale is one and no shift is zero."""
    net, random = MODELS[name][0](), np.random.default_rng(0)
    for parameter in net.get_parameters():
        shift = random.uniform(-0.3, 0.3, parameter.shape) / max(parameter.size / parameter.shape[0], 1)
        parameter.set_data(ms.Tensor(parameter.asnumpy() + shift.astype(np.float32)))
    return net.set_train(False)


def batch(name, size):
    random, shape = np.random.default_rng(size), (size, *MODELS[name][1])
    if name == "gpt":
        return ms.Tensor(random.integers(0, 11, shape, np.int32))
    return ms.Tensor(random.standard_normal(shape).astype(np.float32))
