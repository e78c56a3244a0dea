"""Python ints and floats that change become symbols, wherever a function finds them."""

import copy
import functools
import json
import math
import types

import numpy as np
import pytest
from helpers import assert_close, normal

import zoospore as ms
from zoospore import ops

SCALE = 1.0


def graphs_for(function, calls):
    """Checks each call against eager mode, and gives the number of graphs that they took."""
    compiled, before = ms.jit(function, fullgraph=True), ms.compile_count()
    for args in calls:
        assert_close(compiled(*args), function(*args))
    return ms.compile_count() - before


def test_arguments_are_symbols_from_their_second_value():
    x = normal(50)
    assert (
        graphs_for(lambda n, rate: (x[:n] * rate + n, n // 2, rate / n), [(n, n / 7) for n in range(2, 40)])
        == 2
    )


def test_a_number_keeps_its_type_and_its_special_values():
    numbers = [2, 3, 3.0, 4.5, True, -1, 0, 0.0, -0.0, math.inf, 2**60, 5, 6.5]
    compiled, x = ms.jit(lambda x, n: (x * n, n, type(n) is int, isinstance(n, float))), ms.Tensor([1, 2])
    for n in numbers:
        product, *rest = compiled(x, n)
        assert repr((product, *rest)) == repr((x * n, n, type(n) is int, isinstance(n, float)))


@pytest.mark.parametrize("home", ["attribute", "dict", "closure", "global"])
def test_state_that_is_changed_from_outside_needs_no_more_graphs(home, monkeypatch):
    settings, table, scale, x = types.SimpleNamespace(scale=1.0), {"scale": 1.0}, 1.0, normal(4)
    readers = {
        "attribute": lambda: x * settings.scale,
        "dict": lambda: x * table["scale"],
        "closure": lambda: x * scale,
        "global": lambda: x * SCALE,
    }
    compiled, before = ms.jit(readers[home], fullgraph=True), ms.compile_count()
    for step in range(1, 30):
        settings.scale = table["scale"] = scale = step / 8
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert_close(compiled(), x * scale)
    assert ms.compile_count() - before == 2


def test_a_counter_stays_in_the_graph():
    class Warming(ms.nn.Cell):
        calls = 0

        def construct(self, x):
            self.calls += 1
            return x * min(self.calls, 10) if self.calls % 4 else -x

    net, twin, x = Warming(), Warming(), normal(3)
    compiled, before = ms.jit(net, fullgraph=True), ms.compile_count()
    for _ in range(40):
        assert_close(compiled(x), twin(x))
    assert (net.calls, type(net.calls), ms.compile_count() - before) == (40, int, 3)


@pytest.mark.parametrize(
    "other_use",
    [
        lambda state: vars(state)["n"],
        lambda state: copy.copy(state).n,
        lambda state: len(repr(state)) + state.__dict__.get("n"),
        lambda state: "{.n}".format(state).count("3"),  # noqa: UP032
    ],
)
def test_a_use_that_the_runtime_does_not_see_pins_the_number(other_use):
    state, x = types.SimpleNamespace(n=2), normal(3)

    def function():
        return x * state.n + other_use(state)

    compiled = ms.jit(function)
    for state.n in range(2, 8):
        assert_close(compiled(), function())


def test_a_local_variable_is_not_taken_for_the_outer_one():
    n, x = 2, normal(3)

    def function():
        return x * n + sum(n for n in (2, 3, 4))

    compiled = ms.jit(function, fullgraph=True)
    for n in (2, 3, 4, 5):  # noqa: B007
        assert_close(compiled(), function())


@pytest.mark.filterwarnings("ignore:.*each call changes")
def test_a_number_that_a_branch_changes_starts_from_its_present_value():
    state = types.SimpleNamespace(n=2)

    def function(x):
        first = state.n
        if x.sum() > 0:
            state.n = 100
        return x * first + state.n

    compiled = ms.jit(function)
    for n, sign in zip(range(2, 8), [-1, 1, -1, -1, 1, -1], strict=True):
        state.n, x = n, ops.ones(2) * sign
        assert_close(compiled(x), x * n + (100 if sign > 0 else n))
        assert state.n == (100 if sign > 0 else n)


@functools.cache
def _doubled(n):
    return 2 * n


@pytest.mark.parametrize(
    "use",
    [
        lambda n: {3: 30, 4: 40}.get(n, 0),
        lambda n: n in {3, 5},
        lambda n: [10, 20, 30, 40, 50, 60, 70][n],
        lambda n: len("x" * n) + len([0] * n),
        lambda n: f"{n:03}" + str(n) + json.dumps([n]),
        lambda n: float(np.arange(n).sum() + np.sqrt(n) + np.prod((n, 2))),
        lambda n: (np.float32(2) * n).dtype.name,
        lambda n: (n.bit_length(), n << 1, n & 1, ~n, divmod(7, n), (-2) ** n, n**-1, 2**n),
        lambda n: (
            round(n / 2),
            math.ceil(n / 2),
            int(n / -4),
            math.sqrt(n),
            abs(3 - n),
            max(n, 4),
            min(n, 3.5),
        ),
        lambda n: (slice(1, n), {n: n}, range(n), sorted([4, n, 3])),
        _doubled,
    ],
)
def test_python_gets_what_it_would_of_an_int(use):
    compiled = ms.jit(lambda x: use(x.shape[0]), fullgraph=True, dynamic=1)
    for n in (3, 4, 5, 6, 3):
        assert repr(compiled(ops.ones(n))) == repr(use(n))


def test_an_error_of_arithmetic_is_raised_by_the_call_that_makes_it():
    compiled = ms.jit(lambda x, n: (x, 1 / (n - 5))[0])
    assert [compiled(ops.ones(1), n).item() for n in (2, 3, 4)] == [1, 1, 1]
    with pytest.raises(ZeroDivisionError):
        compiled(ops.ones(1), 5)
