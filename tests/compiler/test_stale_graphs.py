"""Whatever Python state changes between two calls, a compiled function gives eager mode's answer."""

import collections
import functools
import heapq
import random
import sys
import threading
import types
import warnings

import numpy as np
import pytest
from compiler import holders
from compiler.containers import HOLDERS, Box
from helpers import assert_close, floats

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops
from zoospore.dataset import vision

X = floats(1, 2)


@pytest.fixture(autouse=True)
def names_are_given_back():
    yield
    while holders.CLEAN_UPS:
        holders.CLEAN_UPS.pop()()


def without_source(function):
    """The same function, as if it had been typed at a prompt."""
    code = function.__code__.replace(co_filename="<stdin>")
    return types.FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)


def by_operator(read):
    class Reader:
        def __rmul__(self, other):
            return other * read()

    reader = Reader()
    return lambda x: x * (1 * reader)


WAYS = {
    "direct": lambda read: lambda x: x * read(),
    "without source": lambda read: without_source(lambda x: x * read()),
    "in a special method": by_operator,
}


@pytest.mark.parametrize("name", HOLDERS)
def test_each_holder_is_followed(name):
    make, _, compiles = HOLDERS[name]
    read, change = make(1.0)
    functions = {way: build(read) for way, build in WAYS.items()}
    compiled = {way: ms.jit(f, fullgraph=compiles and way == "direct") for way, f in functions.items()}
    with warnings.catch_warnings(action="ignore", category=ms.FallbackWarning):
        for value in (1.0, 5.0, 1.0, 3.0):
            change(value)
            for way, function in functions.items():
                assert compiled[way](X).tolist() == function(X).tolist(), (way, value)
    if compiles:
        before = ms.compile_count()
        compiled["direct"](X)
        assert ms.compile_count() == before


@pytest.mark.parametrize("seed", range(30))
def test_random_changes_to_random_holders(seed):
    draw = random.Random(seed)

    def value_for(name):
        number = float(draw.randint(1, 6))
        return Tensor(number) if HOLDERS[name][1] and draw.random() < 0.5 else number

    names = draw.sample(sorted(HOLDERS), 3)
    made = [HOLDERS[name][0](value_for(name)) for name in names]
    first, second, third = (WAYS[draw.choice(sorted(WAYS))](read) for read, _ in made)

    def program(x):
        if x[0] > 0:
            return first(x) + second(x)
        return third(x) - first(x)

    compiled = ms.jit(program)
    with warnings.catch_warnings(action="ignore", category=ms.FallbackWarning):
        for _ in range(8):
            if (at := draw.randrange(4)) < 3:
                made[at][1](value_for(names[at]))
            x = X * draw.choice([-1, 1])
            assert_close(compiled(x), program(x))


def test_freezing_and_unfreezing_follow_eager_mode():
    def train(mode):
        ms.set_context(mode=mode)
        net = nn.Dense(2, 1, weight_init="ones", bias_init="zeros")
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params(), 0.01))
        history = []
        for trains in (False, True, False, True):
            net.weight.requires_grad = trains
            step(X[None], floats(0)[None])
            history.append(net.weight.value())
        return history

    eager = train(ms.PYNATIVE_MODE)
    assert eager[0].tolist() == [[1, 1]] != eager[1].tolist() == eager[2].tolist()
    assert_close(train(ms.GRAPH_MODE), eager)


def test_a_cache_is_shared_with_eager_mode():
    calls = []

    @functools.lru_cache
    def projection(size):
        calls.append(size)
        return ops.randn(size)

    compiled = ms.jit(lambda x: x + projection(2), fullgraph=True)
    assert_close([compiled(X), compiled(X)], [X + projection(2)] * 2)
    projection(2).fill_(7)
    assert_close(compiled(X), X + 7)
    assert calls == [2]


def test_a_cache_is_filled_from_what_the_call_has_written():
    weight = Parameter(floats(1))
    snapshot = functools.cache(lambda: weight * 1)

    @ms.jit
    def step():
        ops.assign_add(weight, 1)
        return snapshot() * 1

    with pytest.warns(ms.FallbackWarning, match="a cache is filled"):
        assert step().item() == 2
    before = ms.compile_count()
    assert [step().item(), step().item(), weight.item()] == [2, 2, 4]
    assert ms.compile_count() == before + 1


def test_a_module_that_a_trace_imports_first_has_real_tensors(tmp_path, monkeypatch):
    (tmp_path / "tables.py").write_text("import zoospore as ms\nRAMP = ms.ops.arange(2) * 3\n")
    monkeypatch.syspath_prepend(tmp_path)

    @ms.jit(fullgraph=True)
    def shifted(x):
        from tables import RAMP

        return x + RAMP

    assert_close(shifted(X), [1, 5])
    assert sys.modules.pop("tables").RAMP.tolist() == [0, 3]


def test_a_random_transform_draws_on_each_call():
    crop, image = vision.RandomCrop(2), np.arange(243, dtype=np.uint8).reshape(9, 9, 3)
    compiled = ms.jit(lambda x: x + Tensor(crop(image)[0, 0, 0]))
    with pytest.warns(ms.FallbackWarning):
        assert len({compiled(X)[0].item() for _ in range(9)}) > 1


def test_an_argument_may_be_the_tensor_that_it_is_compared_with():
    compiled = ms.jit(lambda x: x * 2 if x is X else x)
    with pytest.warns(ms.FallbackWarning, match="'is' compares"):
        assert_close([compiled(X * 1), compiled(X)], [X, X * 2])


def test_a_setting_that_is_not_read_may_change():
    settings = {"scale": 2, "step": 0, "model": {"width": 1, "name": "a"}}
    compiled = ms.jit(lambda x: x * settings["scale"] * settings["model"]["width"], fullgraph=True)
    before = ms.compile_count()
    for settings["step"] in range(3):
        settings["model"]["name"] += "a"
        assert_close(compiled(X), X * 2)
    assert ms.compile_count() == before + 1


class Doubling:
    def __setattr__(self, name, value):
        super().__setattr__(name, value * 2)


def count_in(array):
    view = array.reshape(-1)
    view[:1] += 1


def append_to(state):
    state += [1]


WRITES = [
    (collections.UserDict, lambda s: s.update(k=len(s)), dict),
    (collections.UserList, append_to, list),
    (lambda: collections.deque(maxlen=2), lambda s: s.append(len(s)), list),
    (lambda: collections.defaultdict(int), lambda s: s[len(s)], dict),
    (collections.Counter, lambda s: s.update("aab"), dict),
    (lambda: collections.OrderedDict(a=1, b=2), lambda s: s.move_to_end(next(iter(s))), list),
    (lambda: {"a": 1, "b": 2, "c": 3}, lambda s: s.pop(next(iter(s))), dict),
    (lambda: [5], lambda s: heapq.heappush(s, -len(s)), list),
    (list, append_to, list),
    (set, lambda s: s.add(len(s)), set),
    (bytearray, lambda s: s.append(1), bytes),
    (lambda: np.zeros((2, 2)), count_in, np.ndarray.tolist),
    (lambda: np.zeros(2), lambda s: np.add(s, 1, out=s), np.ndarray.tolist),
    (Doubling, lambda s: setattr(s, "value", 2), vars),
    (lambda: Box(0), lambda s: vars(s).update(value=s.value + 1), vars),
    (lambda: Box(0), lambda s: object.__setattr__(s, "value", s.value + 1), vars),
]


@pytest.mark.parametrize(("make", "write", "show"), WRITES)
@pytest.mark.parametrize("way", [lambda write: write, without_source], ids=["rewritten", "without source"])
def test_a_write_happens_once_for_each_call(make, write, show, way):
    state, expected, traced = make(), make(), way(write)

    def step(x):
        traced(state)
        return x * 2

    ms.explain(step, X)
    compiled = ms.jit(step)
    with warnings.catch_warnings(action="ignore", category=ms.FallbackWarning):
        for _ in range(3):
            assert show(state) == show(expected)
            compiled(X), write(expected)
    assert show(state) == show(expected)


@pytest.mark.parametrize("way", [lambda step: step, without_source], ids=["rewritten", "without source"])
@pytest.mark.parametrize("writes_too", [False, True])
def test_a_trace_keeps_what_another_thread_writes(way, writes_too):
    table, box, log, array = {"scale": 2, "seen": 0}, Box(0), [], np.zeros(1)

    def write():
        table["seen"] += 1
        box.value += 1
        log.append("theirs")
        array[0] += 1

    def reader(x):
        return x * table["scale"] + box.value + len(log) + float(array[0])

    def writer(x):
        table["last"] = x
        log.append("ours")

    # A cached function runs for real and once, so here the other thread runs in the middle of the trace.
    @functools.cache
    def meanwhile():
        (thread := threading.Thread(target=write)).start()
        thread.join()

    read = way(reader)

    def step(x):
        y = read(x)
        if writes_too:
            writer(x)
        meanwhile()
        return y

    with warnings.catch_warnings(action="ignore", category=ms.FallbackWarning):
        ms.jit(step)(X)
    assert (table["seen"], box.value, array[0]) == (1, 1, 1)
    assert sorted(log) == ["ours"] * writes_too + ["theirs"]
