"""What cannot be compiled runs eagerly, with one warning that names the line."""

import itertools
import random
import time
import warnings

import numpy as np
import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops

INPUTS = [(1, 2, 3), (-4, 0.5, -1), (3, 7, 8)]


def factorial(n):
    return n * factorial(n - 1) if n > 1 else n


def growing_list(x):
    rows = []
    while abs(x).sum() < 50:
        rows.append(x := x * 2)
    return len(rows)


def write_to_either(x):
    y = x * 1
    z = y if x[0] > 0 else y * 2
    z[0] = 5
    return y


def write_through_a_traced_index(x):
    y = ops.stack([x, x])
    y[int(x[0]) % 2][0] = 5
    return y


def swallow_everything(x):
    try:
        return x * x.asnumpy().sum().item()
    except BaseException:
        return None


def swallow_type_errors(x):
    try:
        return ops.dropout(x, float(x[0] * 0), False)
    except TypeError:
        return None


def advance_an_iterator(x):
    numbers = itertools.count(1)
    if x[0] > 0:
        x = x * next(numbers)
    return x * next(numbers)


CASES = [
    (lambda x: Tensor(np.sort(x.asnumpy())) + x, "converted to NumPy"),
    (lambda x: [x] * len(x[x > 0]), "needs a size that depends on the values"),
    (lambda x: [x] * int(abs(x[0])), "needs the value of a number"),
    (lambda x: x.int() if x[0] > 0 else x, r"Int32\[3\] tensor on one path and a Float32\[3\]"),
    (lambda x: x if x[0] > 0 else "none", "on one path only"),
    (lambda x: factorial(x[2].long()), "recursion on a tensor"),
    (lambda x: x * (time.time() > 0), "time.time is called"),
    (growing_list, "a list depends on a tensor condition"),
    (write_to_either, "may share memory"),
    (write_through_a_traced_index, "written through an index"),
    (swallow_everything, "converted to NumPy"),
    (swallow_type_errors, "depends on a tensor"),
    (advance_an_iterator, "an iterator is advanced"),
]


@pytest.mark.parametrize(("function", "reason"), CASES)
def test_the_answer_is_right_and_the_warning_comes_once(function, reason):
    run = ms.jit(function)
    with pytest.warns(ms.FallbackWarning, match=reason) as caught:
        results = [run(floats(*values)) for values in INPUTS]
    assert [warning.filename for warning in caught] == [__file__]
    assert_close(results, [function(floats(*values)) for values in INPUTS])


def test_fullgraph_and_strict_make_it_an_error(monkeypatch):
    def detour(x):
        return x.tolist()

    line = rf"test_fallback.py:{detour.__code__.co_firstlineno + 1}: return x.tolist\(\)"
    with pytest.raises(ms.FallbackError, match=line):
        ms.jit(detour, fullgraph=True)(floats(1))
    assert "return x.tolist()" in ms.explain(detour, floats(1))
    monkeypatch.setenv("ZOOSPORE_STRICT", "1")
    with pytest.raises(ms.FallbackError, match="ZOOSPORE_STRICT"):
        ms.jit(detour)(floats(1))


@pytest.mark.parametrize(
    "draw", [np.random.rand, random.random, np.random.default_rng(0).random, itertools.count().__next__]
)
def test_outside_randomness_is_not_frozen(draw):
    run = ms.jit(lambda x: x + draw())
    with pytest.warns(ms.FallbackWarning):
        assert len({run(floats(0)).item() for _ in range(3)}) == 3


def test_writes_before_the_break_happen_once():
    log, weight = [], Parameter(floats(0))

    def step(x):
        log.append("called")
        ops.assign_add(weight, x)
        return x.tolist()

    with pytest.warns(ms.FallbackWarning):
        ms.jit(step)(floats(1))
    assert (log, weight.item()) == (["called"], 1)


def test_a_counter_whose_value_is_needed_stays_right_and_stops_compiling():
    class Counting(nn.Cell):
        calls = 0

        @ms.jit
        def construct(self, x):
            self.calls += 1
            return x * int(str(self.calls))

    cell, before = Counting(), ms.compile_count()
    with pytest.warns(ms.FallbackWarning, match="each call changes 'calls'"):
        assert [cell(floats(1)).item() for _ in range(20)] == list(range(1, 21))
    assert ms.compile_count() - before < 6


def test_overlapping_inputs_that_are_written():
    def shift(target, source):
        target.add_(1)
        return source * 1

    run, x = ms.jit(shift), floats(0, 0, 0, 0)
    assert_close(run(x[:2], x[2:]), [0, 0])
    with pytest.warns(ms.FallbackWarning, match="shares memory"):
        assert_close(run(x[:2], x[1:3]), [2, 0])


def test_an_error_that_the_function_catches():
    def lookup(x, index):
        try:
            return x[index]
        except RuntimeError:
            return x[0] * 0

    run = ms.jit(lookup)
    with warnings.catch_warnings(action="ignore", category=ms.FallbackWarning):
        assert [run(floats(4, 5), Tensor(index)).item() for index in (1, 7, 0)] == [5, 0, 4]


def test_an_int_beyond_64_bits():
    def power(n):
        result = 1
        for _ in range(n):
            result *= 1000
        return result

    run = ms.jit(power)
    assert run(Tensor(3)) == 10**9
    with pytest.warns(ms.FallbackWarning, match="outgrown"):
        assert run(Tensor(9)) == 10**27
