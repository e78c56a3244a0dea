"""The way into a graph that has run before, and the memory that the graphs of one function have in common."""

import dataclasses
import weakref
from typing import NamedTuple

import pytest
from helpers import assert_close, normal

import zoospore as ms
from zoospore import Parameter, nn, ops
from zoospore._jit.cache import compile_count


class Pair(NamedTuple):
    x: object
    y: object


@dataclasses.dataclass
class Record:
    x: object
    y: object


def described(*args, **kwargs):
    def walk(item):
        if isinstance(item, ms.Tensor):
            return item * 2
        if isinstance(item, Record):
            return "record", walk(item.x), walk(item.y)
        if isinstance(item, dict):
            return [(key, walk(value)) for key, value in item.items()]
        if isinstance(item, tuple | list):
            return type(item).__name__, [walk(each) for each in item]
        return repr(item)

    return walk(args), walk(kwargs), len(args) > 1 and args[0] is args[-1]


@pytest.mark.filterwarnings("ignore::zoospore.RecompileWarning")
def test_no_call_enters_the_graph_of_other_arguments():
    x, y, many = normal(2, 2), normal(2, 2, seed=1), [normal(2, 2, seed=seed) for seed in range(5)]
    calls = [(x,), (x.T,), (x[:1],), (x.half(),), (x, y), (x, x), (x, 1), (x, 1.0), (x, True), (x, None), ()]
    calls += [([x, y],), ((x, y),), ([x],), (Pair(x, y),), (Record(x, y),), ({"a": x},), ({"b": x},)]
    calls += [(*many, x), (*many, many[0]), (Parameter(x),), (Parameter(y),)]
    calls = [(args, {}) for args in calls] + [((x,), {"a": y}), ((x,), {"b": y})]
    compiled, expected = ms.jit(described, fullgraph=True), [repr(described(*a, **k)) for a, k in calls]
    before = compile_count()
    for first in range(len(calls)):
        for second in range(len(calls)):
            compiled(*calls[first][0], **calls[first][1])
            result = compiled(*calls[second][0], **calls[second][1])
            assert abs(first - second) > 2 or repr(result) == expected[second]
    assert compile_count() - before == len(calls)


class Layer(nn.Cell):
    offset = 1

    def __init__(self):
        super().__init__()
        self.factor = 2

    def shift(self, x):
        return x + self.offset

    def construct(self, x):
        return self.shift(x) * self.factor


def with_property(kind, layer):
    kind.factor = property(lambda self: 5 if self is layer else 2)


@pytest.mark.parametrize(
    ("change", "traces"),
    [
        (lambda kind, layer: vars(layer).update(factor=3), 1),
        (lambda kind, layer: setattr(layer, "offset", 4), 1),
        (lambda kind, layer: setattr(layer, "shift", abs), 1),
        (lambda kind, layer: setattr(layer, "__class__", type("Other", (kind,), {"offset": 7})), 1),
        (lambda kind, layer: object.__setattr__(layer, "__dict__", vars(layer) | {"factor": 9}), 1),
        (lambda kind, layer: setattr(kind, "offset", 6), 1),
        (lambda kind, layer: setattr(kind, "shift", staticmethod(abs)), 1),
        (with_property, 1),
        (lambda kind, layer: vars(layer).update(offset=1, unread=0), 0),
        (lambda kind, layer: setattr(kind, "offset", 1), 0),
    ],
)
def test_a_change_to_one_of_many_like_layers_is_seen(change, traces):
    kind = type("Derived", (Layer,), {})
    net, x = nn.SequentialCell([kind() for _ in range(6)]), normal(2)
    compiled = ms.jit(lambda v: net(v), fullgraph=True)
    compiled(x)
    before = compile_count()
    change(kind, net[3])
    assert_close(compiled(x), net(x))
    assert compile_count() - before == traces


@pytest.mark.filterwarnings("ignore:.*shares memory")
@pytest.mark.parametrize(
    "pick",
    [
        lambda state, x: (x[:3], x[2:5]),
        lambda state, x: (state[1:4], x[:3]),
        lambda state, x: (x[:3], state[:3]),
    ],
)
def test_arguments_that_come_to_share_memory_with_what_is_written(pick, monkeypatch):
    monkeypatch.delenv("ZOOSPORE_STRICT", raising=False)

    def after(stage):
        state, x = normal(6), normal(6, seed=1)

        @stage
        def step(written, read):
            written += 1
            state.mul_(2)
            return written + read + state[:3]

        return step(x[:3], x[3:]), step(*pick(state, x)), state, x

    assert_close(after(ms.jit), after(lambda function: function))


def chain(x):
    return ((x.exp() @ x.T).tanh() @ x).sum(0)


def planned_bytes(function, *args):
    return int(ms.explain(function, *args).split("Planned memory: ")[1].split()[0])


def test_the_graphs_of_a_function_hold_one_arena_as_large_as_the_largest():
    compiled, inputs = ms.jit(chain, fullgraph=True), [normal(rows, 4) for rows in (8, 24, 16)]
    compiled(inputs[0])
    [arena] = compiled._graphs.arenas
    outgrown = weakref.ref(arena.buffer)
    for x in inputs * 2:
        assert_close(compiled(x), chain(x), 1e-4)
    assert outgrown() is None and len(arena.buffer) == planned_bytes(chain, inputs[1])
    assert_close(ms.grad(lambda x: compiled(x))(inputs[0]), ms.grad(chain)(inputs[0]), 1e-4)
    assert compiled._graphs.arenas == [arena]


def test_only_the_last_two_graphs_keep_memory_for_their_results():
    compiled, storages = ms.jit(lambda x: x + 1, fullgraph=True), []
    for rows in range(1, 5):
        storages.append(weakref.ref(compiled(ops.zeros((rows, 2**15)))._data.untyped_storage()))
    assert [storage() is not None for storage in storages] == [False, False, True, True]


def test_a_callback_calls_the_function_that_is_running():
    def inner(array):
        return compiled(ms.Tensor(array[:-1])).asnumpy().sum() + array if len(array) > 2 else array

    operator = ops.Custom(inner, lambda shape: shape, lambda dtype: dtype, "pyfunc")

    def function(x):
        kept = x @ x.T
        return kept @ operator(x.sin())

    compiled, x = function, normal(4, 4)
    expected, compiled = function(x), ms.jit(function, fullgraph=True)
    assert_close([compiled(x), compiled(x)], [expected] * 2, 1e-4)
