"""The same models as a PyTorch user writes them for speed: fused attention and optimizers, channels last."""

import io

import numpy as np
import timing
import torch
from real import data
from torch import nn
from torch.nn import functional as F

DEVICE = "cuda" if timing.ON_GPU else "cpu"
torch.backends.cudnn.benchmark = True


def tensor(array, dtype=None):
    return torch.from_numpy(array).to(DEVICE, dtype)


def staged(graph, function, dynamic=None):
    """On a GPU, `reduce-overhead` replays CUDA graphs."""
    options = "reduce-overhead" if timing.ON_GPU and not dynamic else None
    return torch.compile(function, mode=options, dynamic=dynamic) if graph else function


def training(graph, loss, optimizer, *batch):
    loss = staged(graph, loss)

    def step():
        optimizer.zero_grad()
        value = loss(*batch)
        value.backward()
        optimizer.step()
        return value

    return step


class Linear(nn.Module):
    def __init__(self, before, after, stored):
        super().__init__()
        self.weight = nn.Parameter(tensor(data.weight(after, before), stored))

    def forward(self, x):
        return F.linear(x, self.weight.to(x.dtype))


class RMSNorm(nn.RMSNorm):
    def __init__(self, width, stored):
        super().__init__(width, 1e-6, device=DEVICE, dtype=stored)

    def forward(self, x):
        return F.rms_norm(x, self.normalized_shape, self.weight.to(x.dtype), self.eps)


def rotate(x, cos, sin):
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat([-high, low], -1) * sin


class LlamaBlock(nn.Module):
    def __init__(self, width, heads, kv_heads, hidden, stored):
        super().__init__()
        self.size = width // heads
        self.norm1, self.norm2 = RMSNorm(width, stored), RMSNorm(width, stored)
        self.q = Linear(width, width, stored)
        self.k, self.v = (Linear(width, kv_heads * self.size, stored) for _ in range(2))
        self.out = Linear(width, width, stored)
        self.gate, self.up = Linear(width, hidden, stored), Linear(width, hidden, stored)
        self.down = Linear(hidden, width, stored)

    def by_head(self, x):
        return x.unflatten(-1, (-1, self.size)).transpose(1, 2)

    def forward(self, x, cos, sin, mask, position):
        h = self.norm1(x)
        q, k = rotate(self.by_head(self.q(h)), cos, sin), rotate(self.by_head(self.k(h)), cos, sin)
        v = self.by_head(self.v(h))
        if position is not None:
            self.keys[:, :, position], self.values[:, :, position] = k, v
            k, v = self.keys, self.values
        h = F.scaled_dot_product_attention(q, k, v, mask, is_causal=mask is None, enable_gqa=True)
        x = x + self.out(h.transpose(1, 2).reshape(x.shape))
        h = self.norm2(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


class Llama(nn.Module):
    def __init__(self, tokens, width, heads, kv_heads, hidden, layers, vocab, dtype, stored):
        super().__init__()
        self.compute = dtype
        self.table = nn.Parameter(tensor(data.normal(vocab, width), stored))
        self.blocks = nn.ModuleList(LlamaBlock(width, heads, kv_heads, hidden, stored) for _ in range(layers))
        self.norm, self.head = RMSNorm(width, stored), Linear(width, vocab, stored)
        cos, sin = data.rotary_tables(tokens, width // heads)
        self.cos, self.sin = nn.Buffer(tensor(cos, dtype)), nn.Buffer(tensor(sin, dtype))
        self.past = nn.Buffer(tensor(np.tril(np.ones((tokens, tokens), bool))))

    def forward(self, ids, position=None):
        cos, sin, mask = self.cos, self.sin, None
        if position is not None:
            cos, sin, mask = cos[:, :, position], sin[:, :, position], self.past[position]
        x = F.embedding(ids, self.table).to(self.compute)
        for block in self.blocks:
            x = block(x, cos, sin, mask, position)
        return self.head(self.norm(x))


def adamw(net, rate):
    return torch.optim.AdamW(net.parameters(), rate, weight_decay=0, fused=True)


def llama(graph, batch, dtype, **sizes):
    if not timing.ON_GPU and not torch.cpu._is_avx512_bf16_supported():
        dtype = "float32"  # PyTorch's bfloat16 step is 35 times slower on such a CPU, so nobody would use it
    net = Llama(**sizes, dtype=getattr(torch, dtype), stored=torch.float32)
    ids, labels = (tensor(data.integers(sizes["vocab"], batch, sizes["tokens"])) for _ in range(2))

    def loss(ids, labels):
        return F.cross_entropy(net(ids).float().flatten(0, 1), labels.flatten())

    return training(graph, loss, adamw(net, 1e-4), ids, labels)


def decode(graph, new_tokens, dtype, **sizes):
    dtype = getattr(torch, dtype)
    net = Llama(**sizes, dtype=dtype, stored=dtype)
    shape = (1, sizes["kv_heads"], sizes["tokens"], sizes["width"] // sizes["heads"])
    for block in net.blocks:
        block.keys, block.values = (
            nn.Buffer(torch.zeros(shape, dtype=dtype, device=DEVICE)) for _ in range(2)
        )

    def advance(token, position):
        logits = net(token, position)
        return logits.argmax(-1), position + 1, logits.float().abs().mean()

    advance = staged(graph, advance)
    start = tensor(np.array([[1]])), tensor(np.array([sizes["tokens"] // 2]))

    @torch.no_grad()
    def step():
        token, position = start
        for _ in range(new_tokens):
            token, position, size = advance(token.clone(), position.clone())
        return size

    return step


def conv_norm(before, after, kernel, stride=1):
    conv = nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False)
    conv.weight.data = torch.from_numpy(data.weight(after, before, kernel, kernel))
    return nn.Sequential(conv, nn.BatchNorm2d(after))


class Bottleneck(nn.Module):
    def __init__(self, before, inside, stride):
        super().__init__()
        self.body = nn.Sequential(
            conv_norm(before, inside, 1), nn.ReLU(), conv_norm(inside, inside, 3, stride), nn.ReLU(),
            conv_norm(inside, 4 * inside, 1),
        )  # fmt: skip
        self.skip = nn.Identity() if before == 4 * inside else conv_norm(before, 4 * inside, 1, stride)

    def forward(self, x):
        return F.relu(self.body(x) + self.skip(x))


def resnet50(graph, batch, side, dtype):
    net = nn.Sequential(
        conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1),
        *(Bottleneck(*block) for block in data.stages([3, 4, 6, 3])),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), Linear(2048, 1000, torch.float32),
    ).to(DEVICE, memory_format=torch.channels_last)  # fmt: skip
    images = tensor(data.normal(batch, 3, side, side)).to(memory_format=torch.channels_last)
    labels = tensor(data.integers(1000, batch))

    def loss(images, labels):
        with torch.autocast(DEVICE, torch.bfloat16, enabled=dtype != "float32"):
            return F.cross_entropy(net(images).float(), labels)

    return training(graph, loss, torch.optim.SGD(net.parameters(), 1e-4, 0.9, fused=True), images, labels)


class EncoderBlock(nn.Module):
    def __init__(self, width, heads, stored, drop):
        super().__init__()
        self.heads, self.drop = heads, nn.Dropout(drop)
        self.qkv, self.out = Linear(width, 3 * width, stored), Linear(width, width, stored)
        self.up, self.down = Linear(width, 4 * width, stored), Linear(4 * width, width, stored)
        self.norm1, self.norm2 = (nn.LayerNorm(width, device=DEVICE, dtype=stored) for _ in range(2))

    def forward(self, x):
        q, k, v = (
            self.qkv(x).reshape(x.shape[0], x.shape[1], 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind()
        )
        h = F.scaled_dot_product_attention(q, k, v, dropout_p=self.drop.p)
        h = self.out(h.transpose(1, 2).reshape(x.shape))
        x = self.norm1((x + self.drop(h)).to(self.norm1.weight.dtype)).to(h.dtype)
        h = self.down(F.gelu(self.up(x)))
        return self.norm2((x + self.drop(h)).to(self.norm2.weight.dtype)).to(h.dtype)


def bert(graph, batch, tokens, width, heads, layers, dtype):
    net = nn.Sequential(*(EncoderBlock(width, heads, torch.float32, 0.1) for _ in range(layers)))
    x, y = (tensor(data.normal(batch, tokens, width), getattr(torch, dtype)) for _ in range(2))

    def loss(x, y):
        return ((net(x).float() - y.float()) ** 2).mean()

    return training(graph, loss, adamw(net, 1e-5), x, y)


def on_onnxruntime(net, sentences):
    """What a user who serves the model on a CPU would pick."""
    import onnxruntime

    file, options = io.BytesIO(), onnxruntime.SessionOptions()
    torch.onnx.export(
        net.eval(), sentences[0], file, input_names=["x"], dynamic_axes={"x": [1]}, dynamo=False
    )
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    return lambda: [np.abs(session.run(None, {"x": x.numpy()})[0]).mean() for x in sentences][-1]


def lengths(graph, count, longest, width, heads, layers, dtype, onnx=False):
    dtype = getattr(torch, dtype)
    net = nn.Sequential(*(EncoderBlock(width, heads, dtype, 0.0) for _ in range(layers)))
    sizes = data.rng.permutation(np.arange(8, longest))[:count]
    sentences = [tensor(data.normal(1, size, width), dtype) for size in sizes]
    if onnx:
        return on_onnxruntime(net, sentences)
    encode = staged(graph, lambda x: net(x).float().abs().mean(), dynamic=True)
    return torch.no_grad()(lambda: [encode(x) for x in sentences][-1])


WORKLOADS = llama, decode, resnet50, bert, lengths
if __name__ == "__main__":
    timing.main({f.__name__: f for f in WORKLOADS}, lambda value: value.item(), checked_step=0)
