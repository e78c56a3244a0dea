"""A value that is an int, a float or a tensor, by the path taken, is the same one in a graph."""

import enum

import numpy as np
import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops

INPUTS = [(0, 2, 3), (2, -0.5, 1), (1, 7, -8), (-3, 0, 0.25)]


def described(value):
    if isinstance(value, tuple | list):
        return [described(item) for item in value]
    if isinstance(value, Tensor):
        return value.dtype, value.shape, value.asnumpy().astype(np.float64).round(4).tolist()
    return type(value), value


def assert_same(function, wrap=lambda function: function):
    compiled, before = ms.jit(wrap(function), fullgraph=True), ms.compile_count()
    for values in INPUTS:
        assert described(compiled(floats(*values))) == described(wrap(function)(floats(*values)))
    assert ms.compile_count() == before + 1


def int_or_float(x):
    step = 16_777_217 if x[0] > 0 else 0.5
    flag = True if x[1] > 0 else 2
    return step, x.long() * step, step // 2, -step, isinstance(step, int), flag, flag + flag, f"{step} {flag}"


def number_or_tensor(x):
    scale = 1e5
    if x[0] > 0:
        scale = x.half()[1]
    scale *= 2
    return scale, x * scale, ops.mul(x, scale), isinstance(scale, Tensor), scale is None, sum([x[0], scale])


def lazy_and_extreme(x):
    small = x.astype(ms.int8)
    first, second, third = small[0] or 300, small[0] and 0.5, max(small[1], 1.5, key=abs)
    return first, second, third, first + 1, min(x[1], 0), max(int(x[0]), 0.5), not first, str(third)


def carried(x):
    value, count, best = 1.0, 0, float("inf")
    for i in range(int(x[0])):
        value, count, best = value * x, count + 0.5, min(best, x[i])
    return value, (value + x[0]).sum(), count, best


def indexed_and_stored(x):
    at = x[1].long() % 3 if x[0] > 0 else 1
    y, rows = x * 1, [0, 0]
    y[at] = rows[0] = max(x[2], 0)
    rows.append(at)
    return y, y[at], rows, Tensor(at), ops.Scan()(lambda c, v: (c + v, c), 0, [x, y, x], None, False)


def masked(x, mask=None):
    if mask is not None and mask.shape[0] > 1:
        x = x * mask[:, None].to(x.dtype)[:, 0]
    return x


def tensor_or_none(x):
    mask, last = x > 0, None
    if mask.all() or x[0] == 0:
        mask = None
    for i in range(int(x[0])):
        last = x[i] if last is None else last * x[i]
    return mask, masked(x, mask), last, isinstance(last, Tensor), ops.clip(x, last, 2), f"{last}"


@pytest.mark.parametrize(
    "function",
    [int_or_float, number_or_tensor, tensor_or_none, lazy_and_extreme, carried, indexed_and_stored],
)
def test_values_and_types(function):
    assert_same(function)


def hinge(x):
    total = 0
    for _ in range(max(x[0].int(), 0)):
        total = total + (x * x).sum() / max(x[1].abs().sqrt(), 1)
    return total


def gated(x):
    return masked(x, x.sin() if x[0] > 0 else None).sum()


@pytest.mark.parametrize("function", [hinge, gated])
def test_gradients(function):
    assert_same(function, ms.value_and_grad)


def test_none_raises_where_a_tensor_is_needed():
    compiled = ms.jit(lambda x: (x if x[0] > 0 else None).sum(), fullgraph=True)
    assert compiled(floats(2, 3)) == 5
    with pytest.raises(AttributeError, match="NoneType"):
        compiled(floats(0, 3))


def test_code_without_source_sees_the_none():
    is_missing = eval("lambda mask: mask is None")
    compiled = ms.jit(lambda x: is_missing(x if x[0] > 0 else None))
    with pytest.warns(ms.FallbackWarning, match="None on some paths"):
        assert [compiled(floats(1)), compiled(floats(0))] == [False, True]


def test_vmap_stacks_numbers_with_tensors():
    def square(x):
        return x * x if x > 0 else 0

    both = ms.jit(ms.vmap(ms.value_and_grad(square)), fullgraph=True)
    assert_close(both(floats(-1, 3)), (floats(0, 9), floats(0, 6)))


def test_a_sum_that_starts_at_zero_has_a_tensors_methods():
    def root(x):
        total = 0
        for _ in range(int(x[0])):
            total += x * x
        return total[0] + ops.sqrt(total).sum() + total.mean()

    compiled = ms.jit(root, fullgraph=True)
    assert_close(compiled(floats(2, 3)), root(floats(2, 3)))
    with pytest.raises(TypeError, match="int"):
        compiled(floats(0, 3))


def test_element_wise_uses_need_no_region():
    assert "cond(" not in ms.explain(lambda x: x / max(x.sum(), 1), floats(1, 2))


def test_cells_take_give_and_keep_them():
    class Floor(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight = Parameter(Tensor(1.0))

        def construct(self, x):
            self.weight = self.last = max(x, 0)
            return self.last

    floor = Floor()
    assert_same(lambda x: (floor(min(x[1], x[2])), floor.last, floor.weight * 1))


class Level(enum.IntEnum):
    LOW, HIGH = 1, 2


def fibonacci(x):
    a, b = 0, 1
    for _ in range(int(x[0]) * 50):
        a, b = b, a + b
    return a


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ms.vjp(lambda v: max(v[1], 0), x)[0],
        lambda x: Level.LOW if x[0] > 0 else Level.HIGH,
        lambda x: 2**63 if x[0] > 0 else 1,
        lambda x: int(x[0]) + 2**63,
        fibonacci,
    ],
)
def test_what_no_tensor_can_carry_runs_eagerly(function):
    compiled = ms.jit(function)
    with pytest.warns(ms.FallbackWarning):
        results = [compiled(floats(*values)) for values in INPUTS]
    assert described(results) == described([function(floats(*values)) for values in INPUTS])
