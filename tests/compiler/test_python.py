"""Ordinary Python compiles to one graph, which gives eager mode's answer for every input."""

import contextlib
import dataclasses
import functools
import math
from collections import namedtuple

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, floats

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops

INPUTS = [(1, 2, 3), (-4, 0.5, -1), (9, 7, 8), (0, 1, -2), (2, -3, 0.25)]
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def branches(x):
    if x.sum() > 10:
        y = x * 2
    elif x.sum() > 0 and not x[0] > 1:
        y = x - 1
    else:
        return -x
    return y + 1


@program
def jumps(x):
    steps = 0
    while abs(x).sum() < 200:
        steps += 1
        x = x * 2
        if x[1] < 3:
            continue
        if x[2] > 20:
            break
        x = x + 1
    else:
        x = -x
    return x + steps, steps


@program
def return_from_nested_loops(x):
    for i in range(3):
        j = 0
        while j < x[0]:
            if x[1] * j > 4 + i:
                return x * j
            j += 1
    return x * 100


@program
def endless_loop(x):
    while True:
        x = abs(x) * 2 + 1
        if x.sum() > 50:
            return x


@program
def break_from_a_long_range(x):
    for i in range(100_000):
        if x.sum() + i > 12:
            break
    return x * i


@program
def range_of_a_tensor(x):
    total = 0
    for i in range(x[0].long().abs() + 1):
        for j in range(i, -1, -2):
            total = total + x * j
    return total


@program
def constant_counter(x):
    i, scales = Tensor(0), [2.0, 3.0, 4.0]
    while i < 3:
        x, i = x * scales[i], i + 1
    while i < 500:
        x, i = x + 0.5, i + 1
    return x


@program
def variable_first_set_in_a_loop(x):
    while abs(x).sum() < 100:
        y = x + 1
        x = x * 3
    return y


@program
def correlated_conditions(x):
    if x[0] > 1:
        y = x * 2
    if x[0] > 5:
        x = y + 1
    return x


@program
def dead_values_may_disagree(x):
    if x[0] > 0:
        t = x.sum()
        y = x + t
    else:
        t = "text"
        y = x * len(t)
    return y


@program
def shapes_change_after_an_early_return(x):
    n = 1
    if x[0] > 5:
        x = x[:2]
        return x.sum()
    x, n = x[None], 3
    if x[0, 1] > 1:
        return x.mean()
    return x.reshape(n).amax()


@program
def lazy_operators(x):
    y = x if 0 < x[0] < 5 else x * 3
    return y, x[0] > 0 and x[1] > 1, x[0] or x[2], not x[1] > 1, x[0] in (1, 9), 2 in x, x[0] not in [x[1], 0]


@program
def numbers(x):
    n, f = int(x[0]), float(x[1])
    whole = n // 2, n % 3, -n, abs(n), n**2, ~n, n << 2, n >> 1, n & 6, n | 1, n ^ 5, divmod(n, 4), 7 - n
    real = (
        n / 4,
        f * n,
        f // 0.3,
        round(f),
        math.floor(f),
        math.sqrt(abs(f)),
        2**f,
        x[2].item(),
        max(n, 2),
        min(n, 1, 3),
    )
    return whole, real, bool(x[2] > 0), isinstance(n, int), type(f) is float, (n > 0) is True, x.half() * f


@program
def builtins_on_tensors(x):
    rows = list(map(lambda pair: pair[0] * pair[1], zip(x, reversed(tuple(x)), strict=True)))  # noqa: C417
    extremes = max(x), min(x[0], x[1]), max([x[0], x[2]], key=abs), max(x[0], 2), sum(x), sum([x[0], 1], 2)
    return (
        rows,
        extremes,
        any(x > 5),
        all(v > 0 for v in x),
        len(x),
        next(iter(x)),
        round(x),
        list(filter(None, [0, 2])),
    )


@program
def containers(x):
    table, rows = dict.fromkeys("ab", x), [x, x * 2]
    if x[0] > 0:
        table["a"] = x * 5
        rows[1] = rows[1] + 1
        rows.reverse()
    pair = {"v": (x, 1)} if x[1] > 1 else {"v": (-x, 2)}
    while abs(rows[0]).sum() < 40:
        rows[0] = rows[0] * 2
    rows[int(x[1] > 1)] = -x
    return table, rows, pair, [10, 20, 30][int(x[0]) % 3], rows[x[0].long() % 2]


@program
def lists_made_in_a_branch(x):
    if x[0] > 0:
        rows = []
        for k in range(2):
            rows += [x * k]
    else:
        rows = [x] * 1
        rows.append(-x)
    return rows


@program
def closures(x):
    calls = 0

    def scale(v, *factors, shift=0, **named):
        nonlocal calls
        calls += 1
        return v * sum(factors) + shift + len(named) if v[0] > 0 else v

    if x[1] > 0.7:
        x = scale(x, 1, 2, shift=x, extra=None)
    while abs(x).sum() < 30:
        x = functools.partial(scale, shift=1)(abs(x) + 1, 2)
    return x, calls


@program
def generators(x):
    def powers(v):
        for _ in range(3):
            if v[0] > 2:
                v = v * 0.5
            yield v
            v = v * v

    return sum(powers(x)), {k: v + 1 for k, v in enumerate(powers(x))}


@program
def matching(x):
    match int(x[0]):
        case 0 | 1:
            x = x + 1
        case n if n < 0:
            return x * n
        case _:
            x = x * 2
    match x.shape:
        case (size,):
            return x / size
    return None


@program
def walrus_and_annotations(x):
    scale: float = 2.0
    while (total := abs(x).sum()) < 50:
        x = x * scale
    if x[0] > 20 or (twice := x * 2)[1] > 0:
        return x
    return twice + total


@contextlib.contextmanager
def doubling(box):
    box[0] = box[0] * 2
    yield
    box[0] = box[0] + 1


@program
def with_and_try(x):
    box = [x]
    with doubling(box):
        try:
            if x[0] > 1:
                return box[0]
            x = x + {}["missing"]
        except KeyError as error:
            x = x + len(error.args)
        finally:
            box.append(None)
    return x + box[0]


@program
def exceptions_under_conditions(x):
    for k in range(2):
        try:
            while abs(x).sum() < 20:
                assert x[0] != 0, "zero"
                try:
                    if x[1] < 0:
                        raise KeyError(k)
                    if x[2] < 0:
                        raise ValueError("negative")
                except KeyError as error:
                    x = x + error.args[0]
                    break
                x = x * 2
        except ValueError:
            x = -x
            continue
        except AssertionError as error:
            return x + len(str(error)[:4])
        else:
            x = x + 0.25
    return x


Point = namedtuple("Point", "x y")


@dataclasses.dataclass
class State:
    value: Tensor
    count: int = 0


@ms.jit_class
class Accumulator:
    def __init__(self, start):
        self.__total = start

    @property
    def total(self):
        return self.__total

    def add(self, x):
        if x[0] > 0:
            self.__total = self.__total + x


class Doubler(Accumulator):
    def add(self, x):
        if x[1] > 0.7:
            super().add(x * 2)


@program
def objects(x):
    state, doubler = State(x), Doubler(x * 0)
    while abs(state.value).sum() < 30:
        state = State(state.value * 2, state.count + 1)
        doubler.add(state.value)
    return state.value, state.count, doubler.total, Point(x, 1) if x[0] > 0 else Point(-x, 2)


@program
def text(x):
    return f"{x} {x[0]:.2f} {int(x[0]):03d} {x.shape}" + "{}".format(x[1]), str(x)  # noqa: UP032


@program
def writes(x):
    y = x * 1
    row, tail = y.reshape(3, 1).T[0], y[1:]
    tail += 1
    y[0] = y[2]
    y[1:] *= 2
    y[y > 5] = 0
    row[::-2] = x[:2]
    y[[1]] += 3
    return y, row, tail


@program
def writes_in_regions(x):
    out, i = ops.zeros((4, 3)), 0
    view = out[1]
    while i < 4 and x[0] + i < 4:
        out[i] = x * i + out[i - 1]
        i += 1
    if x[1] > 1:
        out.mul_(2)
    return out, view


@program
def sparse_operators(x):
    coo = ms.COOTensor(Tensor([[1, 2], [0, 1], [1, 0]], ms.int32), x, (2, 3))
    csr = (coo if x[0] > 0 else -coo).to_csr()
    return (
        (coo * x).to_dense(),
        (csr / (x * x + 1)).to_dense(),
        coo + x,
        csr - 1,
        csr.indptr,
        csr.to_coo().indices,
    )


@program
def composites(x):
    scale = ops.MultitypeFuncGraph("scale")
    scale.register("Number", "Tensor")(lambda k, v: v * k)
    scale.register_default()(lambda k, v: v - k)
    nested = ops.HyperMap()(ops.partial(scale, int(x[0])), (x, [x + 1, 10]))
    return ops.depend(nested, x), ops.Map(scale, reverse=True)([2, 3], [x, 1]), ops.constexpr(len)(x.shape)


@program
def loop_operators(x):
    results = [ops.WhileLoop()(lambda v: abs(v).sum() < 40, lambda v: v * 2, x)]
    for unroll in (True, False):
        results.append(ops.ForiLoop()(1, 4, lambda i, v: v * 0.5 + i, x, unroll))
        results.append(ops.Scan()(lambda c, v: (c + v, (c * v, None)), 0, [x, x * 2, x * 3], None, unroll)[0])
        results.append(ops.Scan()(lambda c, _: (c * 2, c), x, None, 3, unroll))
    return results


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_compiles_to_one_graph(function):
    assert_compiles_alike(function, *(floats(*values) for values in INPUTS))


def test_loops_that_are_not_unrolled_are_regions():
    rolled = ms.explain(lambda x: ops.ForiLoop()(0, 50, lambda i, v: v.sin(), x, False), floats(1))
    assert "while_loop(" in rolled and rolled.count("= sin(") == 1
    scanned = ms.explain(lambda x: ops.Scan()(lambda c, v: (c + v, c), x, [x] * 50, None, False), floats(1))
    assert "scan(" in scanned and scanned.count("= add(") == 1


def test_two_lambdas_on_one_line():
    low, high = (lambda x: x if x[0] < 0 else -x), (lambda x: (lambda y: y * 2 if y[0] > 0 else y)(x))
    for function in (low, high):
        assert_compiles_alike(function, floats(1), floats(-2))


def test_a_long_chain_of_conditions(tmp_path):
    from compiler.programs import load

    lines = [f"    {'elif' if k else 'if'} name == {k}:\n        return x + {k}" for k in range(60)]
    assert_compiles_alike(
        load("\n".join(["def program(x, name):", *lines]), tmp_path / "chain.py"), (floats(1), 59)
    )


def test_mutable_arguments_are_inputs():
    def total(items, scale):
        return sum(items) * scale + max(items), floats(1, 2) * items[0]

    assert_compiles_alike(total, *((ms.mutable([k, 2, 3], True), ms.mutable(k / 2)) for k in range(5)))


def test_effects_happen_on_the_path_taken_and_in_order(mode, capsys):
    hits = Parameter(Tensor(0), "hits")

    def chatty(x):
        print("start", hits.value(), sep=": ")
        while x.sum() < 4:
            if x[0] > 1:
                ops.assign_add(hits, 1)
                print(f"hit at {x[0]:.1f}", (int(hits),), end="!\n")
            x = x + 1
        assert x[0] < 50, f"too large: {x.asnumpy()}"
        ops.assign_add(hits, 10)
        return x

    run = mode(chatty)
    run(floats(1))
    with pytest.raises(AssertionError, match=r"too large: \[99.\]"):
        run(floats(99))
    assert capsys.readouterr().out == "start: 0\nhit at 2.0 (1,)!\nhit at 3.0 (2,)!\nstart: 12\n"
    assert hits.item() == 12


def test_print_operator(mode, capsys):
    mode(lambda x: ops.Print()("x:", x + 1))(floats(1))
    assert capsys.readouterr().out == f"x:\n{floats(2)!r}\n"


def bad_branch(x):
    if x[0] > 0:
        return x
    raise KeyError("negative")


def unset(x):
    if x[0] > 0:
        y = x
    return y


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (bad_branch, KeyError),
        (unset, UnboundLocalError),
        (lambda x: 1 // (int(x[0]) + 1), ZeroDivisionError),
        (lambda x: [1, 2][int(x[1])], IndexError),
        (lambda x: x[x[1].long() * 9], RuntimeError),
        (lambda x: int(x[0] / 0), OverflowError),
        (lambda x: x if x else -x, ValueError),
        (lambda x: sum(x[0]), TypeError),
        (lambda x: max([]), ValueError),
        (lambda x: ~float(x[0]), TypeError),
        (lambda x: [k for k in range(x[0])], TypeError),  # noqa: C416
    ],
)
def test_mistakes_raise_what_python_raises(mode, function, error):
    with pytest.raises(error):
        mode(function)(floats(-1, 5))


def test_an_error_shows_the_users_line_and_no_compiler_frames():
    class Faulty(nn.Cell):
        def construct(self, x):
            if x.sum() > 0:
                return x + floats(1, 2, 3)
            return x

    ms.set_context(mode=ms.GRAPH_MODE)
    with pytest.raises(ValueError, match=r"^For 'add', the shapes \(2,\) and \(3,\) cannot") as caught:
        Faulty()(floats(1, 2))
    assert "return x + floats(1, 2, 3)" in [str(entry.statement).strip() for entry in caught.traceback]
    assert not [entry for entry in caught.traceback if "_jit" in str(entry.path)]


def test_results_alias_as_in_eager_mode(mode):
    def views(x):
        x[0] = 5
        y = x * 2
        return x, x[1:], y, y.reshape(3, 1), y + 0, ops.zeros(2)

    run, x = mode(views), floats(1, 2, 3)
    same, tail, y, column, other, zeros = run(x)
    tail[0], y[0], zeros[0] = 7, -1, 1
    assert same is x
    assert_close([x, column[0], other[0], run(x)[5]], [[5, 7, 3], [-1], 10, np.zeros(2)])


def test_one_tensor_passed_twice_and_written(mode):
    def bump(a, b):
        a.add_(1)
        return b * 1

    run, x = mode(bump), floats(1)
    assert_close([run(x, x), run(x, floats(7))], [[2], [7]])
