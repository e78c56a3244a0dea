"""Random programs whose shapes follow from those of their inputs, `x[b, n, 4]` and `y[m, 4]`."""

import math
import random
from pathlib import Path

import numpy as np
from helpers import normal

import zoospore as ms
from zoospore import mint, nn, ops

#: `t` and `u` are earlier tensors, `a` and `c` axes of `t`, `k` is a small number, and `s` a size.
STEPS = """
{t}[{before}:{s}]
{t}[{before}{s}:]
{t}[{before}-{k}:]
{t}[{before}{k}:-1]
{t}[{before}::{k}]
{t}[{before}::-1]
{t}[{before}-1]
{t}[{before}None]
{t}[{before}{s} // 2]
{t}[{before}ms.Tensor([0, -1, 0])]
{t}.swapaxes({a}, {c})
{t}.reshape(-1, {t}.shape[-1])
{t}.reshape({t}.shape[0], -1)
{t}.flatten()
{t}.sum({a})
{t}.sum({a}, keepdims=True) / ({s} + 1)
{t} - {t}.mean({a}, True)
{t}.amax({a})
{t}.var({a})
{t} + {u}
{t} * {u}.sum()
{t} * {s} / math.sqrt({s} + 1)
{t} @ {u}.swapaxes(-1, -2)
{t} * 2 if {s} > {k} else {t} - 1
{t} + 1 if {s} % 2 else {t}.tanh()
{t} * 0.5 if {u}.sum() > 0.1 else {t} + {s}
{t} + ops.arange({t}.shape[-1]) / 8
ops.ones(({s}, 4)) * {t}.sum()
ops.cat([{t}, {u}], {a})
ops.cat([{t}, {t}.sin()], {a})
ops.stack([{t}, {t}.cos()], {a})
ops.tile({t}, (2,))
ops.broadcast_to({t}.sum(0), ({s}, *{t}.shape[1:]))
ops.pad({t}, ({k}, {s}))
ops.pad({t}, (0, -{t}.shape[-1] % {k}), value=1.0)
ops.flip({t}, ({a},))
ops.roll({t}, {k}, {a})
ops.cumsum({t}, {a})
ops.softmax({t}, {a})
ops.sort({t}, {a})[0]
ops.tril({t}, {k} - 2)
ops.where({t} > 0.1, {t}, 0.1 * {t})
ops.repeat_interleave({t}, 2, {a})
written({t}, np.s_[{before}{k}:], 1.5)
written({t}, np.s_[{before}::{k}], {t}[{before}::{k}] * 2)
written({t}, np.s_[{before}-1], 0.5)
dense({t})
norm({t})
strided({t}[:, None])[:, 0]
pool({t}[:, None])[:, 0]
ops.avg_pool2d({t}[:, None], 2, 2)[:, 0]
ops.adaptive_avg_pool2d({t}[:, None], ({k}, 2))[:, 0]
ops.interpolate({t}[:, None], ({s} + 1, 4))[:, 0]
ops.interpolate({t}[:, None], ({k}, {s} + 1), mode="bilinear")[:, 0]
""".strip().splitlines()
SIZES = [
    "b",
    "n",
    "m",
    "n - 1",
    "n // 2",
    "(n + 1) // 2",
    "b + m",
    "2 * b",
    "min(n, 3)",
    "max(m, 2)",
    "n % 3",
]
SIZES += ["b * m", "3", "{u}.shape[0]"]
#: Those of `b`, `n` and `m` at which a program is made.
FIRST = (3, 6, 5)
_MOST_ELEMENTS = 2000


def written(x, subscript, value):
    x = x * 1
    x[subscript] = value
    return x


def inputs(b, n, m):
    return normal(b, n, 4), normal(m, 4)


def other_sizes(seed, count):
    """With a zero and a one for each axis."""
    draw = random.Random(seed)
    sizes = [[draw.randint(2, 9) for _ in FIRST] for _ in range(count + 6)]
    for at in range(6):
        sizes[at][at % 3] = at // 3
    return [*map(tuple, sizes), (1, 1, 1)]


def program(seed, length=6):
    """A function of `x` and `y` that gives two tensors, and its source."""
    draw = random.Random(seed)
    ms.set_seed(seed)
    layers = {"dense": nn.Dense(4, 4), "norm": nn.LayerNorm((4,)), "strided": nn.Conv2d(1, 1, 3, 2)}
    scope = {"math": math, "np": np, "ms": ms, "mint": mint, "ops": ops, "written": written, **layers}
    scope["pool"] = nn.MaxPool2d(3, 2, "same")
    tensors, lines = dict(zip("xy", inputs(*FIRST), strict=True)), ["(b, n, _), m = x.shape, y.shape[0]"]
    while len(lines) <= length:
        names = [*tensors]
        t, u = draw.choice(names[-2:]), draw.choice(names)
        a, c = (draw.randrange(tensors[t].ndim) for _ in range(2))
        size = f"({draw.choice(SIZES).format(u=u)})"
        step = draw.choice(STEPS).format(t=t, u=u, a=a, c=c, k=draw.randint(1, 4), s=size, before=":, " * a)
        try:
            made = eval(step, scope | tensors | dict(zip("bnm", FIRST, strict=True)))
        except (RuntimeError, ValueError, IndexError, TypeError):
            continue
        if 0 < made.size <= _MOST_ELEMENTS and 0 < made.ndim <= 4:
            tensors[name := f"v{len(lines)}"] = made
            lines.append(f"{name} = {step}")
    source = "\n    ".join(["def function(x, y):", *lines, f"return v{length}, v{length - 1}"])
    path = Path(f"program{seed}.py").absolute()
    path.write_text(source)
    exec(compile(source, path, "exec"), scope)
    return scope["function"], source
