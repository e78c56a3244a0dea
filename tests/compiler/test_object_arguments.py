"""Objects that are data are matched by structure, and are changed as eager mode changes them."""

import collections
import copy
import dataclasses
import functools
import types

import numpy as np
import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import nn, ops

X = floats(1, 2)


def graphs_for(*calls):
    before = ms.compile_count()
    for call in calls:
        call()
    return ms.compile_count() - before


class Layer:
    def __init__(self):
        self.keys = None

    def update(self, x):
        self.keys = x if self.keys is None else self.keys + x
        return self.keys


class Cache:
    def __init__(self):
        self.layers, self.is_used = [], False

    def __getitem__(self, at):
        while len(self.layers) <= at:
            self.layers.append(Layer())
        self.is_used = True
        return self.layers[at]


@dataclasses.dataclass
class Output(collections.OrderedDict):
    logits: object = None
    cache: object = None

    def __post_init__(self):
        self.update(logits=self.logits, cache=self.cache)


def decode(x, cache=None):
    cache = cache or Cache()
    return Output(cache[1].update(cache[0].update(x) * 2), cache)


def test_every_cache_takes_the_same_two_graphs_and_is_updated_in_place():
    compiled = ms.jit(decode, fullgraph=True)

    def generate():
        cache, expected = Cache(), Cache()
        layers = cache.layers
        for step in range(3):
            output = compiled(X + step, cache=cache)
            assert_close(output.logits, decode(X + step, expected).logits)
            assert output.cache is output["cache"] is cache and cache.is_used
            assert cache.layers is layers and layers[1].keys is output.logits

    assert graphs_for(generate, generate, generate) == 2


def test_a_result_holds_one_object_wherever_the_function_put_it():
    compiled = ms.jit(decode, fullgraph=True)
    first, second = compiled(X), compiled(X)
    assert first.cache is first["cache"] and first.cache is not second.cache


class Slotted:
    __slots__ = ("unset", "value")

    def __init__(self, value):
        self.value = value


class Rows(list):
    pass


def closure(value):
    def inner(n):
        return value if n == 0 else inner(n - 1)

    return lambda: inner(2) + 0 * value


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (Slotted, lambda s: s.value),
        (Output, lambda s: s["logits"] + 0 * s.logits),
        (lambda v: types.SimpleNamespace(value=v), lambda s: s.value),
        (lambda v: collections.UserDict(ids=v), lambda s: s["ids"]),
        (lambda v: collections.deque([v], 2), lambda s: s[0] * (s.maxlen - 1)),
        (lambda v: collections.defaultdict(int, ids=v), lambda s: s["ids"] + s["absent"]),
        (lambda v: Rows([v, {1, 2}]), lambda s: s[0] * (2 in s[1])),
        (lambda v: functools.partial(ops.mul, v, other=1), lambda s: s()),
        (closure, lambda s: s()),
        (lambda v: lambda given=v: given, lambda s: s()),
        (lambda v: collections.UserDict(ids=v).get, lambda s: s("ids")),
    ],
)
def test_new_objects_of_one_structure_share_a_graph(make, read):
    compiled = ms.jit(lambda thing: (read(thing) * 2, thing), fullgraph=True)

    def call(value):
        doubled, same = compiled(thing := make(value))
        assert_close(doubled, value * 2)
        assert same is thing or isinstance(thing, types.MethodType)

    assert graphs_for(lambda: call(X), lambda: call(X + 1), lambda: call(X + 2)) == 1


def test_writes_to_slots_closures_and_attributes_reach_the_callers_objects():
    def counter(total):
        def add(x):
            nonlocal total
            total = total + x

        return add, lambda: total

    def step(x, slotted, record, add):
        slotted.unset, record.new = slotted.value * 2, [slotted]
        del slotted.value, record.old
        add(x)

    compiled = ms.jit(step, fullgraph=True)
    for start in (X, X * 5):
        slotted, record, (add, total) = Slotted(start), types.SimpleNamespace(old=1), counter(start)
        compiled(X, slotted, record, add)
        assert_close([slotted.unset, total()], [start * 2, start + X])
        assert vars(record) == {"new": [slotted]} and not hasattr(slotted, "value")


@pytest.mark.parametrize("make", [list, lambda: types.SimpleNamespace(log=[])])
def test_arguments_that_are_one_object_or_an_object_from_elsewhere(make):
    def log_of(thing):
        return getattr(thing, "log", thing)

    def after(stage, picks):
        things = [make(), make(), make()]
        known = things[0]

        @stage
        def step(first, second):
            log_of(first).append(1)
            return X * (len(log_of(second)) + 2 * len(log_of(known)) + 4 * (second is known))

        results = []
        for first, second in picks:
            results.append((step(things[first], things[second]), copy.deepcopy(list(map(log_of, things)))))
            log_of(things[first]).clear()
        return results

    picks = [(1, 2), (1, 1), (0, 2), (1, 0), (2, 1), (0, 2), (0, 0)]
    assert_close(after(lambda f: ms.jit(f, fullgraph=True), picks), after(lambda f: f, picks))


def test_an_object_may_hold_itself():
    def call():
        node = Layer()
        node.keys, node.parent = X, [node]
        assert_close(compiled(node), X * 2)

    compiled = ms.jit(lambda node: node.keys * (1 + (node.parent[0] is node)), fullgraph=True)
    assert graphs_for(call, call) == 1


@pytest.mark.parametrize("way", ["key", "id", "cache"])
def test_a_function_that_asks_which_object_it_has_gets_the_real_one(way):
    first, second = Layer(), Layer()
    by_key, by_id = {first: 2}, {id(first): 2}
    scale = {
        "key": lambda thing: by_key.get(thing, 3),
        "id": lambda thing: by_id.get(id(thing), 3),
        "cache": functools.cache(lambda thing: by_key.get(thing, 3)),
    }[way]
    compiled = ms.jit(lambda thing: X * scale(thing), fullgraph=True)
    assert_close([compiled(second), compiled(first), compiled(second)], [X * 3, X * 2, X * 3])


def test_attributes_that_no_function_reads_may_vary():
    class Batch:
        def __init__(self, at):
            self.images, self.names = X + at, [f"{at}.png"] * at

    doubled = ms.jit(lambda batch: batch.images * 2, fullgraph=True)
    calls = [lambda at=at: assert_close(doubled(Batch(at)), (X + at) * 2) for at in range(6)]
    assert graphs_for(*calls) == 2
    named = ms.jit(lambda batch: batch.images * len(getattr(batch, "names", "")), fullgraph=True)
    assert_close([named(Batch(at)) for at in (2, 3)], [(X + 2) * 2, (X + 3) * 3])


@pytest.mark.parametrize("make", [lambda: np.zeros(5000), lambda: iter([1]), lambda: list(range(200))])
def test_bulk_that_no_function_reads_is_never_matched(make):
    class Batch:
        def __init__(self):
            self.images, self.raw = X * 1, make()

    doubled = ms.jit(lambda batch: batch.images * 2, fullgraph=True)
    assert graphs_for(*[lambda: assert_close(doubled(Batch()), X * 2)] * 3) == 1


@pytest.mark.parametrize("extras", [{f"option{at}": at for at in range(50)}, {"words": list(range(5000))}])
def test_configurations_large_objects_and_cells_are_guarded_where_they_are_read(extras):
    settings, net = types.SimpleNamespace(scale=2, **extras), nn.ReLU()
    compiled = ms.jit(lambda settings, net: net(X) * settings.scale, fullgraph=True)

    def call(**changes):
        vars(settings).update(changes)
        net.note = changes
        assert_close(compiled(settings, net), X * settings.scale)

    assert graphs_for(call, lambda: call(option0="other"), lambda: call(scale=3)) == 2


class Growing:
    def __init__(self):
        self.keys = []

    def update(self, x):
        self.keys[:] = [ops.cat([*self.keys, x], axis=1)] if self.keys else [x]
        return self.keys[0]


@pytest.mark.parametrize("is_given", [True, False])
def test_a_cache_that_grows_takes_one_graph_for_the_prompt_and_one_for_the_rest(is_given):
    def forward(tokens, cache):
        cache = cache or Growing()
        keys = cache.update((tokens[..., None] * X).swapaxes(0, 1).contiguous().swapaxes(0, 1))
        return keys.sum(1)[:, :1], cache

    def generate(step, batch, length):
        tokens, cache = ops.ones((batch, length)), Growing() if is_given else None
        for _ in range(4):
            tokens, cache = step(tokens, cache)
        return tokens

    compiled = ms.jit(forward, fullgraph=True)

    def call(*shape):
        assert_close(generate(compiled, *shape), generate(forward, *shape))

    assert graphs_for(lambda: call(2, 5), lambda: call(3, 9), lambda: call(4, 3)) == 2


def test_the_stride_of_an_axis_of_one_element_selects_no_graph():
    compiled = ms.jit(lambda x: x * 2, fullgraph=True)
    assert graphs_for(*(lambda n=n: compiled(ops.ones((1, n))[:, -1:]) for n in range(1, 4))) == 1
