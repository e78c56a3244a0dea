"""A graph is used only while what it read is unchanged, and what it wrote to Python's state is not lost."""

import copy
import functools
import gc
import pickle
import threading
import types
import weakref

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops

SCALE = 2.0
LAST = None
X = floats(1, 2)


def test_a_global(monkeypatch):
    run = ms.jit(lambda x: x * SCALE, fullgraph=True)
    run(X)
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert_close(run(X), [5, 10])


class Settings:
    shared = 1

    def __init__(self):
        self.table, self.rows, self.array, self.hidden = {"k": [1]}, [1], np.ones(1, np.float32), 1
        self.tensor, self.weight, self.pair = floats(1), Parameter(floats(1)), (floats(1), 1)
        self.inner, self.size = types.SimpleNamespace(value=1), Tensor([1])

    @property
    def computed(self):
        return self.hidden

    def __len__(self):
        return len(self.rows)


@pytest.mark.parametrize(
    ("read", "change"),
    [
        (lambda s: s.inner.value, lambda s: setattr(s.inner, "value", 3)),
        (lambda s: s.shared, lambda s: setattr(s, "shared", 3)),
        (lambda s: s.computed, lambda s: setattr(s, "hidden", 3)),
        (lambda s: getattr(s, "late", 1), lambda s: setattr(s, "late", 3)),
        (lambda s: vars(s)["hidden"], lambda s: setattr(s, "hidden", 3)),
        (lambda s: s.table["k"][0], lambda s: s.table["k"].__setitem__(0, 3)),
        (lambda s: sum(s.rows), lambda s: s.rows.append(2)),
        (lambda s: len(s), lambda s: s.rows.extend([1, 1])),
        (lambda s: Tensor(s.array), lambda s: s.array.fill(3)),
        (lambda s: s.tensor, lambda s: s.tensor.fill_(3)),
        (lambda s: s.tensor, lambda s: setattr(s, "tensor", floats(3))),
        (lambda s: s.tensor.sum(), lambda s: setattr(s, "tensor", floats(1, 1, 1))),
        (lambda s: ops.ones(s.size).sum(), lambda s: s.size.fill_(3)),
        (lambda s: ops.ones(s.size).sum(), lambda s: setattr(s, "size", Tensor([1, 3]))),
        (lambda s: s.pair[0], lambda s: setattr(s, "pair", (floats(3), 1))),
        (lambda s: s.weight, lambda s: s.weight.set_data(floats(3))),
        (lambda s: s.weight.sum(), lambda s: s.weight.set_data(floats(1, 2))),
        (lambda s: s.weight, lambda s: setattr(s, "weight", Parameter(floats(3)))),
    ],
)
@pytest.mark.parametrize("reached", ["by closure", "as an argument"])
def test_changed_state_is_seen(read, change, reached):
    settings = Settings()
    by_closure, by_argument = ms.jit(lambda x: x * read(settings)), ms.jit(lambda x, s: x * read(s))
    run = by_closure if reached == "by closure" else functools.partial(by_argument, s=settings)
    assert_close([run(X), run(X)], [X, X])
    change(settings)
    assert_close(run(X), X * 3)


def test_a_function_without_source_is_guarded_too():
    namespace = {"settings": Settings(), "ops": ops}
    exec("def helper(): return settings.inner.value\ndef scaled(x): return ops.relu(x) * helper()", namespace)
    run = ms.jit(namespace["scaled"], fullgraph=True)
    run(X)
    namespace["settings"].inner.value = 3
    assert_close(run(X), X * 3)


def test_a_cell_without_source_compiles_and_follows_its_children():
    namespace = {}
    exec("def construct(self, x): return self.layer(x) * 2", namespace)
    cell = type("Typed", (nn.Cell,), {"construct": namespace["construct"]})()
    run = ms.jit(cell, fullgraph=True)
    for layer in (nn.ReLU(), nn.Tanh()):
        cell.layer = layer
        assert_close(run(X), layer(X) * 2)


@pytest.mark.parametrize("container", [nn.SequentialCell, nn.CellList])
def test_a_cell_without_source_compiles_with_a_container_and_follows_it(container):
    namespace = {}
    exec("def construct(self, x):\n for layer in self.layers: x = layer(x)\n return x", namespace)
    cell = type("Typed", (nn.Cell,), {"construct": namespace["construct"]})()
    cell.layers, run = container([nn.ReLU()]), ms.jit(cell, fullgraph=True)
    assert_close(run(X), X.clamp(0))
    cell.layers.append(nn.Tanh())
    assert_close(run(X), X.clamp(0).tanh())
    cell.layers[0] = nn.Sigmoid()
    assert_close(run(X), X.sigmoid().tanh())


def test_a_file_edited_after_its_import_is_not_believed(tmp_path):
    from compiler.programs import load

    function = load("def program(x):\n    return x + 1\n", tmp_path / "edited.py")
    (tmp_path / "edited.py").write_text("def program(x):\n    return x - 1\n")
    assert_close(ms.jit(function, fullgraph=True)(X), X + 1)


def test_training_flag_switches_between_two_graphs():
    ms.set_context(mode=ms.GRAPH_MODE)
    net, x, before = nn.SequentialCell(nn.Dropout(p=0.5)), ops.ones(64), ms.compile_count()
    for training in (False, True, False, True):
        assert bool((net.set_train(training)(x) == 0).any()) == training
    assert ms.compile_count() == before + 2


def test_a_changed_container_of_cells_is_seen(context_mode):
    class Stack(nn.Cell):
        def __init__(self):
            super().__init__()
            self.layers = nn.CellList([nn.ReLU()])

        def construct(self, x):
            for _, layer in enumerate(self.layers):
                x = layer(x)
            return x

    net = Stack()
    net(X)
    net.layers.append(nn.Tanh())
    assert_close(net(X), X.tanh())


def test_shapes_strides_dtypes_and_python_values_select_the_graph():
    def scaled(x, k):
        return x.reshape(-1) * k

    run, square, before = ms.jit(scaled, fullgraph=True), normal(3, 3), ms.compile_count()
    calls = [(square, 1), (square.T, 1), (square[:2], 1), (square.int(), 1), (square.int(), 1.0), (square, 2)]
    for arguments in calls * 2:
        assert_close(run(*arguments), scaled(*arguments))
    assert ms.compile_count() == before + len(calls)


def test_python_writes_are_replayed_without_recompiling():
    class Recurrent(nn.Cell):
        def __init__(self):
            super().__init__()
            self.state, self.weight = (floats(0, 0), floats(1)), Parameter(floats(0))

        @ms.jit(fullgraph=True)
        def construct(self, x, log, table):
            global LAST
            previous = self.state[0]
            self.state, self.seen, LAST = (previous + x, self.state[1]), [x * 2, "text"], x * 3
            if x[0] > 0:
                self.weight += 1
            log.append(previous)
            table["sum"] = x.sum()
            return previous

    cell = Recurrent()
    cell(X, [], {})
    before = ms.compile_count()
    for call in range(1, 6):
        log, table, cell.seen = [], {}, None
        assert_close(cell(X, log, table), X * call)
        assert_close([log, table, cell.seen, LAST], [[X * call], {"sum": 3}, [X * 2, "text"], X * 3])
    assert cell.weight.item() == 6 and isinstance(cell.weight, Parameter)
    assert ms.compile_count() <= before + 1


def test_lazily_made_constants_are_real_afterwards():
    @functools.lru_cache
    def ramp(n):
        return ops.arange(n)

    class Lazy:
        mask = None

        @functools.cached_property
        def shift(self):
            return ops.ones(2)

        def __call__(self, x):
            if self.mask is None:
                self.mask = ops.ones(2) * 2
            return x * self.mask + self.shift + ramp(2)

    lazy = Lazy()
    run = ms.jit(lazy, fullgraph=True)
    assert_close([run(X), run(X), run(X), lazy(X)], [[3, 6]] * 4)


def test_results_survive_the_next_call():
    run = ms.jit(lambda x: ((x * 2).exp() @ x.T + 1, x.T), fullgraph=True)
    first = run(normal(4, 4))
    kept = copy.deepcopy(first)
    run(normal(4, 4, seed=1))
    assert_close(first, kept)


def test_a_large_result_is_reused_only_when_nothing_holds_it():
    run, x = ms.jit(lambda x: x + 1), ops.zeros(100_000)
    held = [run(x).asnumpy()[5:], run(x + 1)[:3], run(x + 2)]
    addresses = {run(x + 9).asnumpy().ctypes.data for _ in range(9)}
    assert [float(each[0]) for each in held] == [1, 2, 3] and len(addresses) == 1


def test_threads_can_share_a_compiled_function():
    run, inputs, results = (
        ms.jit(lambda x: (x.tanh() @ x).sum(0)),
        [normal(64, 64, seed=k) for k in range(4)],
        {},
    )

    def work(at):
        results[at] = [run(inputs[at]) for _ in range(50)]

    threads = [threading.Thread(target=work, args=(at,)) for at in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for at, x in enumerate(inputs):
        assert_close(results[at], [(x.tanh() @ x).sum(0)] * 50, 1e-4)


def test_a_compiled_cell_can_be_copied_and_freed():
    ms.set_context(mode=ms.GRAPH_MODE)
    net = nn.Dense(2, 2)
    expected = net(X)
    for clone in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        clone.bias.set_data(clone.bias + 1)
        assert_close([clone(X), net(X)], [expected + 1, expected])
    reference = weakref.ref(net)
    del net
    gc.collect()
    assert reference() is None


def test_asking_for_a_gradient_again_does_not_compile_again():
    ms.set_context(mode=ms.GRAPH_MODE)
    net, before = nn.Dense(2, 2), ms.compile_count()
    for _ in range(3):
        ms.grad(net, 0, net.trainable_params())(X)
    assert ms.compile_count() == before + 1


def test_a_jit_method_is_inlined_and_its_reads_are_guarded():
    class Scale(ms.nn.Cell):
        factor = 2

        @ms.jit
        def construct(self, x):
            return x * self.factor

    inner, x = Scale(), floats(1, 2)
    outer = ms.jit(lambda x: inner(x) + 1, fullgraph=True)
    assert_close([outer(x), outer(x)], [floats(3, 5)] * 2)
    inner.factor = 3
    assert_close([outer(x), inner(x)], [floats(4, 7), floats(3, 6)])


def test_a_graph_that_runs_often_still_notices_every_change():
    settings, weight = {"scale": 2}, ms.Parameter(floats(1, 2))

    def f(x, y):
        assert x[0] < 100, "too large"
        return x * settings["scale"] + y * weight, x is y, y

    compiled, x, y = ms.jit(f, fullgraph=True), floats(1, 2), floats(3, 4)

    def assert_alike(*arguments):
        assert_close(compiled(*arguments), f(*arguments))
        for _ in range(20):
            assert compiled(x, y)[2] is y
        assert_close(compiled(x, y), f(x, y))

    assert_alike(x, y)
    for first in (y, floats(1), x.double(), floats(1, 0, 2, 0)[::2], ms.Parameter(x)):
        assert_alike(first, y)
    assert_close(ms.grad(lambda x: compiled(x, y)[0])(x), floats(2, 2))
    with pytest.raises(AssertionError, match="too large"):
        compiled(x * 200, y)
    settings["scale"] = 3
    assert_alike(x, y)
    weight.set_data(floats(5))
    assert_alike(x, y)
