"""Random programs whose sizes depend on values. Each takes rows `x` of four, a mask and a matrix."""

import random

#: From `a`, and another selection `b`, to a new `a`. All have four columns.
_STEPS = [
    "a = ops.tanh(a @ w)",
    "a = a * len(a) / max(len(b), 1)",
    "a = a[a[:, 0] > 0]",
    "a = a[ops.nonzero(a[:, 1] < 0.5)[:, 0]]",
    "a = ops.cat([a, b])",
    "a = a[1:]",
    "a = a[: len(b)]",
    "a = a[int(mask.sum()) - 2 :]",
    "a = a - b.sum(0)",
    "a = ops.softmax(a @ b.T, -1) @ b",
    "a = a[ops.argsort(a[:, 2])].cumsum(0)",
    "a = ops.repeat_interleave(a, (a[:, 3] > 0).int() + (a[:, 0] > 1).int(), 0)",
    "a = a + ops.arange(len(a))[:, None]",
    "a = a.reshape(-1, 2, 2).swapaxes(1, 2).reshape(-1, 4)",
    "a = a * 1\n    a[a > 0] = ops.sin(a[a > 0])",
    "a = mint.index_add(x, 0, mint.where(mask)[0], x[mask] * a.sum().tanh())",
    "a, b = b, a",
    "if len(a) > 1:\n        a = a - a[1] * a.max()",
    "if not a.size:\n        a = x[:2]",
    "if b.sum() > 0:\n        a = a[a[:, 2] > 0]",
    "t = x[0]\n    for row in a:\n        t = ops.tanh(t + row)\n    a = b + t",
    "t = x[1]\n    for i in range(len(b)):\n        t = t / 2 + a[a[:, 0] > b[i, 0]].sum(0)\n    a = a * t",
]


def source_of(seed):
    steps = random.Random(seed).choices(_STEPS, k=4)
    body = "\n    ".join(["a, b = x[mask], x[x[:, 0] > 0.3]", *steps, "return (a * a).sum(), a"])
    return f"from zoospore import mint, ops\n\n\ndef program(x, mask, w):\n    {body}\n"
