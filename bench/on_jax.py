"""The workloads in JAX, always under jit, channels last, with donated optimizer state."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax
import timing
from jax import lax
from jax.nn import relu

rng = np.random.default_rng(0)


def normal(*shape, scale=1.0):
    return jnp.asarray((rng.standard_normal(shape) * scale).astype(np.float32))


def bind(function, *args):
    function = jax.jit(function)
    return lambda: function(*args)


def training(loss, weights, *batch):
    adam = optax.adam(1e-3)
    state = [weights, adam.init(weights)]

    @jax.jit(donate_argnums=(0, 1))
    def update(weights, moments, *batch):
        value, grads = jax.value_and_grad(loss)(weights, *batch)
        change, moments = adam.update(grads, moments)
        return optax.apply_updates(weights, change), moments, value

    def step():
        state[0], state[1], value = update(*state, *batch)
        return value

    return step


def classifier(net, weights, x, classes, count):
    def loss(weights, x, y):
        return optax.softmax_cross_entropy_with_integer_labels(net(weights, x), y).mean()

    return training(loss, weights, x, jnp.asarray(rng.integers(0, classes, count)))


def affine(*shape):
    return normal(*shape, scale=0.05), normal(shape[-1], scale=0.05)


def unit(width):
    return jnp.ones(width), jnp.zeros(width)


def dense(w, x):
    return x @ w[0] + w[1]


def stack(weights, x, activation=relu):
    for w in weights[:-1]:
        x = activation(dense(w, x))
    return dense(weights[-1], x)


def conv(x, kernel, stride=1, padding="SAME"):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layout)


def norm(w, x, axis):
    spread = lax.rsqrt(x.var(axis, keepdims=True) + 1e-5)
    return (x - x.mean(axis, keepdims=True)) * spread * w[0] + w[1]


def mlp(_, batch, widths):
    weights = [affine(a, b) for a, b in pairwise(widths)]
    return classifier(stack, weights, normal(batch, widths[0]), widths[-1], batch)


def lenet(_, batch):
    def net(weights, x):
        for (kernel, bias), padding in zip(weights, ("SAME", "VALID"), strict=False):
            x = relu(conv(x, kernel, 1, padding) + bias)
            x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return stack(weights[2:], x.reshape(batch, -1))

    shapes = [(5, 5, 1, 6), (5, 5, 6, 16), (400, 120), (120, 84), (84, 10)]
    return classifier(net, [affine(*s) for s in shapes], normal(batch, 28, 28, 1), 10, batch)


def resnet(_, batch, width, blocks, side):
    def layer(kernel, before, after):
        return normal(kernel, kernel, before, after, scale=0.05), unit(after)

    def conv_norm(w, x, stride=1):
        return norm(w[1], conv(x, w[0], stride), (0, 1, 2))

    def net(weights, x):
        stem, body, head = weights
        x = relu(conv_norm(stem, x))
        for first, second, skip in body:
            h = conv_norm(second, relu(conv_norm(first, x, 2 if skip else 1)))
            x = relu(h + (conv_norm(skip, x, 2) if skip else x))
        return dense(head, x.mean((1, 2)))

    widths = [width] + [width * k for k in (1, 2, 4) for _ in range(blocks)]
    body = [(layer(3, a, b), layer(3, b, b), layer(1, a, b) if a != b else None) for a, b in pairwise(widths)]
    weights = layer(3, 3, width), body, affine(4 * width, 10)
    return classifier(net, weights, normal(batch, side, side, 3), 10, batch)


def gpt(_, batch, tokens, width, heads, layers, vocab):
    size = width // heads
    mask = np.triu(np.full((tokens, tokens), -1e9, np.float32), 1)

    def net(weights, ids):
        table, body, last, head = weights
        x = table[ids]
        for norm1, norm2, qkv, out, up, down in body:
            packed = dense(qkv, norm(norm1, x, -1)).reshape(batch, tokens, 3, heads, size)
            q, k, v = packed.transpose(2, 0, 3, 1, 4)
            mixed = jax.nn.softmax(q @ k.mT * size**-0.5 + mask) @ v
            x = x + dense(out, mixed.transpose(0, 2, 1, 3).reshape(batch, tokens, width))
            x = x + dense(down, jax.nn.gelu(dense(up, norm(norm2, x, -1))))
        return dense(head, norm(last, x, -1)).reshape(-1, vocab)

    shapes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    body = [(unit(width), unit(width), *[affine(*s) for s in shapes]) for _ in range(layers)]
    weights = normal(vocab, width, scale=0.05), body, unit(width), affine(width, vocab)
    ids = jnp.asarray(rng.integers(0, vocab, (batch, tokens)))
    return classifier(net, weights, ids, vocab, batch * tokens)


def pinn(_, points, width, layers):
    def derivative(function):
        return jax.grad(lambda x: function(x).sum())

    def loss(weights, x):
        def u(x):
            return stack(weights, x, jnp.tanh)

        return ((derivative(derivative(u))(x) + jnp.sin(x)) ** 2).mean() + (u(x) ** 2).mean()

    weights = [affine(a, b) for a, b in pairwise([1] + [width] * layers + [1])]
    return training(loss, weights, normal(points, 1))


def fusion(_, rows, columns):
    def gated_norm(x, gain, up):
        h = x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gain
        return h * jax.nn.sigmoid(h) * up + x

    return bind(gated_norm, normal(rows, columns), normal(columns), normal(rows, columns))


def loop(_, pendulums, seconds):
    def advance(state):
        angle, speed, t = state
        speed = speed - jnp.sin(angle) * 0.001
        return angle + speed * 0.001, speed, t + 0.001

    def swing(*state):
        return lax.while_loop(lambda state: state[2] < seconds, advance, state)[0]

    return bind(swing, normal(pendulums), normal(pendulums), jnp.float32(0))


def tiny(_, length, repeats):
    def chain(x, y):
        for _ in range(repeats):
            x = x * y + y
        return x

    return bind(chain, normal(length), normal(length, scale=0.1))


timing.main(
    {f.__name__: f for f in (mlp, lenet, resnet, gpt, pinn, fusion, loop, tiny)},
    lambda result: float(np.asarray(result).flat[-1]),
)
