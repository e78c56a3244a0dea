"""Around a break the code is compiled, once, and does what eager mode does."""

import gc
import traceback
import warnings
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Tensor, nn, ops
from zoospore._jit import cache
from zoospore._jit.tracing.recorder import Recorder

X = floats(1, -2, 3)
pytestmark = pytest.mark.filterwarnings("ignore::zoospore.FallbackWarning")


@pytest.fixture
def traces(monkeypatch):
    """One entry for each trace, whether or not it gives a graph."""
    made, trace = [], cache.trace_for_this_rank
    monkeypatch.setattr(cache, "trace_for_this_rank", lambda *a, **k: made.append(a[0]) or trace(*a, **k))
    return made


def results_of(function, *args, calls=8):
    np.random.seed(0)
    return [function(*args) for _ in range(calls)]


def lines_warned_of(function, *args):
    with warnings.catch_warnings(record=True, action="always") as caught:
        results_of(function, *args)
    return [str(each.message).splitlines()[1].split(": ", 1)[1] for each in caught]


class Noisy(nn.Cell):
    def __init__(self, is_noisy=True):
        super().__init__()
        self.dense, self.is_noisy = nn.Dense(3, 3), is_noisy

    def construct(self, x):
        x = ops.tanh(self.dense(x))
        if self.is_noisy:
            x = x + Tensor(np.random.normal(size=x.shape), x.dtype) * 0.1
        return ops.sin(x)


def test_the_code_before_and_after_is_compiled():
    def function(x):
        y = ops.tanh(x) * 2
        np.random.rand()
        z = ops.sin(y) + 1
        shift = Tensor(np.random.rand(3), ms.float32)
        return z * shift + y

    compiled, before = ms.jit(function), ms.compile_count()
    assert lines_warned_of(compiled, X) == [
        "np.random.rand()",
        "shift = Tensor(np.random.rand(3), ms.float32)",
    ]
    assert_close(results_of(compiled, X), results_of(function, X))
    assert ms.compile_count() == before + 3


def crossing_float(x):
    scale = np.random.rand()
    return ops.tanh(x) * scale + 1


def crossing_int(x):
    count = int(np.random.randint(2, 1000))
    return ops.tanh(x) * count


def crossing_array(x):
    noise = np.random.rand(3)
    doubled = noise * 2
    y = x + Tensor(doubled, ms.float32)
    return ops.tanh(y)


def crossing_list(x):
    draws = np.random.rand(np.random.randint(1, 99)).tolist()
    y = x * sum(draws)
    return ops.tanh(y)


def crossing_object(x):
    box = SimpleNamespace(y=ops.tanh(x), rng=np.random.default_rng(np.random.randint(9)))
    box.y = box.y * box.rng.random()
    return ops.sin(box.y)


def crossing_closure(x):
    def shifted(y):
        noise = np.random.rand()
        return ops.tanh(y + offset) * noise

    offset = x * 2
    first = shifted(x)
    offset = first + 1
    return ms.grad(shifted)(first)


def crossing_cell(x):
    layer = nn.LeakyReLU(np.random.rand())
    return ops.tanh(layer(x))


STATE = SimpleNamespace(scale=1.0)


def crossing_attribute(x):
    STATE.scale = np.random.rand()
    y = x * STATE.scale
    return ops.tanh(y)


BUFFER = np.zeros(1)


def crossing_buffer(x):
    BUFFER[0] = (x * np.random.rand()).asnumpy().sum()
    return ops.tanh(x) * Tensor(BUFFER, ms.float32)


def crossing_exception(x):
    try:
        try:
            y = ops.tanh(x)
            raise KeyError(np.random.rand())
        except KeyError:
            y = y * 2
            raise
    except KeyError as error:
        return ops.sin(y) * error.args[0]


def crossing_in_a_loop(x):
    rows = []
    for step in range(12):
        x = ops.tanh(x * step + np.random.rand())
        rows.append(x * 2)
    return ops.stack(rows)


def crossing_in_a_generator(x):
    def rows():
        for _ in range(2):
            yield ops.tanh(x) * np.random.rand()

    return sum(row * 2 for row in rows())


@pytest.mark.parametrize("function", [f for name, f in globals().items() if name.startswith("crossing")])
def test_what_differs_on_each_call_is_not_traced_for_each(function, traces):
    compiled = ms.jit(function)
    assert_close(results_of(compiled, X), results_of(function, X))
    assert traces
    traces.clear()
    for _ in range(5):
        compiled(X)
    assert not traces


@pytest.mark.parametrize("kind", ["hooked", "recomputed", "plain"])
def test_training_through_a_break_in_a_layer(kind):
    def train(mode):
        ms.set_seed(0)
        ms.set_context(mode=mode)
        net = nn.SequentialCell(nn.Dense(3, 3), nn.ReLU(), Noisy(), nn.Dense(3, 3), nn.Tanh())
        if kind == "hooked":
            net[2].register_forward_hook(lambda cell, args, output: output * 2)
        elif kind == "recomputed":
            net.recompute()
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params(), 0.1))
        return results_of(step, normal(2, 3), normal(2, 3, seed=1), calls=4), net.trainable_params()

    before = ms.compile_count()
    assert_close(train(ms.GRAPH_MODE), train(ms.PYNATIVE_MODE))
    # The layers before, the layer's start and end, those after, the loss and the update; and the hook.
    assert ms.compile_count() - before == 6 + (kind == "hooked")


def test_finding_the_breaks_takes_linear_time(monkeypatch):
    operators, dispatch = [], Recorder.__torch_dispatch__
    monkeypatch.setattr(Recorder, "__torch_dispatch__", lambda *args: operators.append(0) or dispatch(*args))

    def traced_for(layers):
        operators.clear()
        net = nn.SequentialCell([Noisy(at % 2 == 0) for at in range(layers)])
        assert len(lines_warned_of(ms.jit(net), normal(2, 3))) == 1
        return len(operators)

    assert traced_for(18) < 3.3 * traced_for(6)


def test_an_exception_has_eager_modes_traceback_and_effects():
    def inner(x, at, seen):
        y = x * np.random.rand()
        seen.append(y.shape)
        return y[at] + 1

    def outer(x, at, seen):
        try:
            return inner(ops.tanh(x), at, seen) * 2
        finally:
            seen.append("left")

    def outcome(function, at):
        seen = []
        with pytest.raises((IndexError, RuntimeError)) as caught:
            function(X, at, seen)
        frames = traceback.extract_tb(caught.tb)
        return caught.type, seen, [(each.name, each.lineno) for each in frames if each.filename == __file__]

    compiled = ms.jit(outer)
    compiled(X, Tensor(0), [])
    for at in (Tensor(7), 7):
        assert outcome(compiled, at) == outcome(outer, at)


def test_an_array_that_a_read_is_stored_in():
    def function(x):
        BUFFER[0] = x.asnumpy().sum()
        return x * 2

    assert lines_warned_of(ms.jit(function), X) == ["BUFFER[0] = x.asnumpy().sum()"]
    assert BUFFER[0] == 2


def test_a_variable_that_was_never_set():
    def function(x, is_set):
        if is_set:
            y = x * 2
        np.random.rand()
        return y + 1

    compiled = ms.jit(function)
    assert_close(compiled(X, True), X * 2 + 1)
    with pytest.raises(NameError, match="'y'"):
        compiled(X, False)


def test_lists_and_tensors_stay_the_same_objects_across_a_break():
    def function(x):
        first = second = [x * 1]
        view, array = first[0][1:], np.zeros(3, np.float32)
        rest = array[1:]
        np.random.rand()
        first.append(x * 2)
        view.mul_(3)
        rest += 1
        return second, array

    assert_close(results_of(ms.jit(function), X), results_of(function, X))


def test_the_local_variables_are_all_there():
    def function(x):
        y = ops.tanh(x)  # noqa: F841
        np.random.rand()
        return dict(sorted(vars().items()))

    assert_close(results_of(ms.jit(function), X), results_of(function, X))


def test_a_method_that_calls_its_base():
    class Base(nn.Cell):
        def construct(self, x):
            return x * 2

    class Derived(Base):
        def construct(self, x, *, scale=3):
            y: Tensor = super().construct(x)
            return super().construct(y + np.random.rand()) * scale

    assert_close(results_of(ms.jit(Derived()), X), results_of(Derived(), X))


def test_a_loss_and_its_gradient_are_one_pass_across_a_break():
    def train(compile):
        ms.set_seed(0)
        net = nn.SequentialCell(nn.Dense(3, 3), nn.BatchNorm1d(3), nn.Dropout(p=0.5)).set_train().set_grad()

        def step(x):
            y = net(x)
            np.random.rand()
            return y, ms.grad(net)(x)

        return results_of(compile(step), normal(4, 3), calls=3), net[1].moving_mean

    assert_close(train(ms.jit), train(lambda step: step))


def test_a_break_on_one_path_leaves_the_others_whole(traces):
    layer = Noisy()
    compiled = ms.jit(layer)
    results_of(compiled, X)
    layer.is_noisy = False
    traces.clear()
    assert_close(compiled(X), layer(X))
    assert len(traces) == 1


def test_a_file_is_written_in_order(tmp_path):
    def function(x):
        with open(tmp_path / "log", "a") as file:
            y = x * 2
            file.write(f"{y.sum()}\n")
            print(y.max(), file=file)
        return y + len((tmp_path / "log").read_text())

    assert_close(results_of(ms.jit(function), X, calls=2), [X * 2 + 8, X * 2 + 16])
    assert (tmp_path / "log").read_text() == "4.0\n6.0\n" * 2


def test_a_split_function_lets_go_of_its_network():
    net = Noisy()
    results_of(ms.jit(net), X, calls=2)
    net = weakref.ref(net)
    gc.collect()
    assert net() is None


def test_explain_lists_every_break_and_changes_nothing(tmp_path):
    layer, history = Noisy(), []

    def function(x):
        y = layer(x)
        history.append(y)
        (tmp_path / "log").write_text("reached")
        y = y * len(history)
        order = np.argsort(y.asnumpy())
        return ops.exp(y)[Tensor(order)]

    np.random.seed(0)
    report = ms.explain(function, X)
    assert (history, np.random.rand(), list(tmp_path.iterdir())) == ([], np.random.RandomState(0).rand(), [])
    for words in ("np.random.normal(", "write_text(", "len(history)", "y.asnumpy()", "tanh(", "sin(", "exp("):
        assert words in report
    assert report.count("# The graph up to") >= 3


def test_explain_leaves_an_iterator_alone():
    batches = iter([X, X])

    def function(x):
        y = next(batches)
        z = next(batches)
        return x * 2 + y + z

    report = ms.explain(function, X)
    assert "has 2 breaks" in report
    assert "could not be followed" in report
    assert len(list(batches)) == 2


@pytest.mark.parametrize(
    "compiled",
    [ms.jit(dynamic=1), lambda f: ms.jit(ms.enable_dynamic(x=Tensor(shape=[None, 2], dtype=ms.float32))(f))],
)
def test_sizes_that_are_declared_to_vary_do_so_in_every_piece(compiled):
    def function(x):
        y = x * 2
        np.random.rand()
        return y + 1

    run, before = compiled(function), ms.compile_count()
    for rows in (3, 5, 4):
        assert_close(run(normal(rows, 2)), function(normal(rows, 2)))
    assert ms.compile_count() == before + 2


def test_a_cell_without_source_runs_eagerly_at_a_break():
    namespace = {"np": np, "Tensor": Tensor}
    exec("def construct(self, x): return self.dense(x) + Tensor(np.random.rand(3), x.dtype)", namespace)
    cell = type("Typed", (Noisy,), {"construct": namespace["construct"]})()
    assert_close(results_of(ms.jit(cell), X, calls=3), results_of(cell, X, calls=3))
    outer = nn.SequentialCell(cell, nn.Tanh())
    assert_close(results_of(ms.jit(outer), X, calls=3), results_of(outer, X, calls=3))
