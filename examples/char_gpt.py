"""Trains a character-level GPT on a text file in graph mode, and samples from it.

This is a plain MindSpore program: run it with `zoospore run`, or on MindSpore.
"""

import argparse
import math
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn, ops
from tqdm import trange


class Block(nn.Cell):
    """Causal self-attention and a perceptron, each normalised before and added to its input."""

    def __init__(self, width, heads, context):
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5
        self.future = ms.Tensor(np.triu(np.full((context, context), -1e9, np.float32), 1))
        self.attention_norm = nn.LayerNorm((width,), epsilon=1e-5)
        self.to_heads = nn.Dense(width, 3 * width)
        self.from_heads = nn.Dense(width, width)
        self.perceptron = nn.SequentialCell(
            nn.LayerNorm((width,), epsilon=1e-5),
            nn.Dense(width, 4 * width, activation="gelu"),
            nn.Dense(4 * width, width),
        )

    def attend(self, x):
        batch, length, _ = x.shape
        heads = self.to_heads(x).reshape(batch, length, 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
        query, key, value = ops.unstack(heads)
        probabilities = ops.softmax(ops.matmul(query, key.swapaxes(2, 3)) * self.scale + self.future)
        return self.from_heads(ops.matmul(probabilities, value).swapaxes(1, 2).reshape(x.shape))

    def construct(self, x):
        x = x + self.attend(self.attention_norm(x))
        return x + self.perceptron(x)


class GPT(nn.Cell):
    """Gives, at each of `context` positions, the logits of the next character."""

    def __init__(self, characters, context, width, heads, layers):
        super().__init__()
        self.context = context
        self.embedding = nn.Embedding(characters, width)
        self.positions = ms.Parameter(ops.randn(context, width) * 0.01)
        self.blocks = nn.SequentialCell([Block(width, heads, context) for _ in range(layers)])
        self.head = nn.SequentialCell(nn.LayerNorm((width,), epsilon=1e-5), nn.Dense(width, characters))

    def construct(self, tokens):
        return self.head(self.blocks(self.embedding(tokens) + self.positions))


class NextCharacterLoss(nn.Cell):
    def __init__(self, network):
        super().__init__(auto_prefix=False)
        self.network = network

    def construct(self, windows):
        logits = self.network(windows[:, :-1])
        return ops.cross_entropy(logits.reshape(-1, logits.shape[-1]), windows[:, 1:].reshape(-1))


def draw_windows(tokens, count, context, random):
    starts = random.integers(0, len(tokens) - context, (count, 1))
    return ms.Tensor(tokens[starts + np.arange(context + 1)])


def train(loss, batches, steps, peak_rate):
    warmup = steps // 20 + 1
    rates = [
        peak_rate * min(1, (step + 1) / warmup) * (1 + math.cos(math.pi * step / steps)) / 2
        for step in range(steps)
    ]
    train_step = nn.TrainOneStepCell(loss, nn.Adam(loss.trainable_params(), rates, beta2=0.99))
    train_step.set_train()
    for _ in (progress := trange(steps, unit="step")):
        progress.set_postfix(loss=f"{train_step(batches()).item():.3f}", refresh=False)
    train_step.set_train(False)


def sample(network, prompt, length, temperature, random):
    tokens = list(prompt)
    for _ in range(length):
        # Padding on the right keeps the shape, and so the graph, and cannot be seen by what precedes it.
        recent = tokens[-network.context :]
        window = np.pad(np.array(recent, np.int32), (0, network.context - len(recent)))
        logits = network(ms.Tensor(window[None])).asnumpy()[0, len(recent) - 1]
        tokens.append(np.argmax(logits + temperature * random.gumbel(size=logits.shape)))
    return tokens


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="UTF-8 text; its last tenth is held out")
    parser.add_argument("--steps", type=positive, default=1000)
    parser.add_argument("--batch-size", type=positive, default=16)
    parser.add_argument("--learning-rate", type=float, default=3e-3, help="the peak of the cosine schedule")
    parser.add_argument("--context", type=positive, default=64, help="how many characters the model sees")
    parser.add_argument("--width", type=positive, default=96)
    parser.add_argument("--heads", type=positive, default=4)
    parser.add_argument("--layers", type=positive, default=3)
    parser.add_argument("--prompt", help="default: the text's first character")
    parser.add_argument("--length", type=positive, default=400, help="how many characters to sample")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 always takes the likeliest")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        options.text = options.file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {options.file}: {error}")
    if len(options.text) // 10 <= options.context:
        parser.error(f"a context of {options.context} needs {10 * (options.context + 1)} characters of text")
    if options.width % options.heads:
        parser.error("--width must be a multiple of --heads")
    options.prompt = options.prompt or options.text[0]
    if unknown := set(options.prompt) - set(options.text):
        parser.error(f"the prompt has characters that the text lacks: {sorted(unknown)}")
    return options


def main():
    options = parse_options()
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(options.seed)
    random = np.random.default_rng(options.seed)

    alphabet = sorted(set(options.text))
    codes = {character: code for code, character in enumerate(alphabet)}
    tokens = np.array([codes[character] for character in options.text], np.int32)
    seen, held_out = np.split(tokens, [len(tokens) - len(tokens) // 10])

    def batch(source=seen):
        return draw_windows(source, options.batch_size, options.context, random)

    network = GPT(len(alphabet), options.context, options.width, options.heads, options.layers)
    loss = NextCharacterLoss(network)
    train(loss, batch, options.steps, options.learning_rate)
    nats = np.mean([loss(batch(held_out)).item() for _ in range(20)])
    print(f"Held-out loss: {nats:.3f} (guessing gives {math.log(len(alphabet)):.3f})")

    prompt = [codes[character] for character in options.prompt]
    sampled = sample(network, prompt, options.length, options.temperature, random)
    print("".join(alphabet[code] for code in sampled))


if __name__ == "__main__":
    main()
