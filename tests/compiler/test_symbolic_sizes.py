"""One graph for many sizes: when a function generalises, what guards it, and what the cache keeps."""

import pytest
from helpers import assert_close, normal

import zoospore as ms
from zoospore import Tensor, nn, ops
from zoospore._graph.backends.cpu.machine import host
from zoospore._jit import cache, recompiles

ANY_ROWS = Tensor(shape=[None, 4], dtype=ms.float32)
LENGTHS = [5, 9, 2, 33, 64, 17, 130]


class Mean(nn.Cell):
    def construct(self, x):
        return x.sum(0) / x.shape[0]


def graphs_for(compiled, function, calls, tolerance=1e-4):
    before = ms.compile_count()
    for args in calls:
        assert_close(compiled(*args), function(*args), tolerance)
    return ms.compile_count() - before


def rows(lengths=LENGTHS):
    return [(normal(n, 4),) for n in lengths]


def mean(x):
    return x.sum(0) / len(x)


def test_a_function_generalises_on_its_second_shape():
    assert graphs_for(ms.jit(mean, fullgraph=True), mean, rows()) == 2


def test_declared_sizes_are_symbols_from_the_first_call():
    net = Mean()
    net.set_inputs(ANY_ROWS)
    inner = ms.jit(ms.enable_dynamic(x=ANY_ROWS)(lambda x: mean(x)))
    outer = ms.enable_dynamic(x=ANY_ROWS)(ms.jit(lambda x: mean(x)))
    for compiled in (net.compile_and_run, inner, outer, ms.jit(lambda x: mean(x), dynamic=1)):
        assert graphs_for(compiled, mean, rows()) == 1


def test_a_cell_compiles_for_a_placeholder():
    net, before = Mean(), ms.compile_count()
    net.compile(ANY_ROWS)
    assert ms.compile_count() - before == 1
    assert graphs_for(net.compile_and_run, mean, rows()) == 0


def test_zero_and_one_have_graphs_of_their_own():
    def function(x):
        return x.squeeze() + 1, x[1:].sum()

    assert graphs_for(ms.jit(function, dynamic=1, fullgraph=True), function, rows([5, 1, 0, 7, 1, 0, 9])) == 3


def test_a_test_on_a_size_is_a_guard():
    def function(x):
        return x[:8] * 2 if x.shape[0] > 20 else -x

    assert graphs_for(ms.jit(function, dynamic=1, fullgraph=True), function, rows()) == 2


def test_sizes_that_have_to_agree_still_raise_when_they_do_not():
    compiled = ms.jit(lambda x, y: x[1:] + y, dynamic=1)
    assert [compiled(ops.ones(n + 1), ops.ones(n)).shape for n in (3, 8)] == [(3,), (8,)]
    assert compiled(ops.ones(5), ops.ones(1)).shape == (4,)
    with pytest.raises(ValueError, match="broadcast"):
        compiled(ops.ones(5), ops.ones(5))


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x[::2, 1:], lambda x: x[:1].broadcast_to(x.shape)])
def test_arguments_may_have_any_strides(view):
    def function(x):
        return ops.softmax(x, 1) + x.sum(0), x[1:]

    calls = [(view(normal(n + 4, 2 * n + 1)),) for n in LENGTHS]
    assert graphs_for(ms.jit(function, fullgraph=True), function, calls) <= 2


def test_a_cache_in_an_attribute_may_grow():
    class Remembering(nn.Cell):
        def __init__(self):
            super().__init__()
            self.keys = ops.ones((2, 4))

        def construct(self, x):
            self.keys = ops.cat([self.keys, x])
            return ops.softmax(x @ self.keys.T, -1) @ self.keys

    assert graphs_for(ms.jit(Remembering(), fullgraph=True), Remembering(), rows([1] * 40)) == 2


def test_writes_and_views_reach_the_callers_tensor():
    def function(x):
        x[1:] += x.shape[0]
        return x[-2]

    compiled = ms.jit(function, dynamic=1, fullgraph=True)
    for n in (5, 9):
        view = compiled(x := ops.zeros((n, 4)))
        view[:] = n + 1
        assert x[:, 0].tolist() == [0, *[n] * (n - 3), n + 1, n]


def test_a_transformer_trains_in_one_graph():
    def training():
        ms.set_seed(0)
        net = nn.TransformerEncoderLayer(16, 2, 32, 0.1, batch_first=True).set_train()
        optimizer = nn.SGD(net.trainable_params(), 0.01)
        gradient = ms.value_and_grad(lambda x: (net(x) * x).mean(), None, optimizer.parameters)

        def step(x):
            loss, gradients = gradient(x)
            optimizer(gradients)
            return loss

        return step

    batches = [normal(2 + n % 3, n, 16) for n in LENGTHS]
    expected, before = [*map(training(), batches)], ms.compile_count()
    assert_close([*map(ms.jit(training(), dynamic=1, fullgraph=True), batches)], expected, 1e-4)
    assert ms.compile_count() - before == 1


def test_an_eager_gradient_passes_through_a_general_graph():
    def function(x):
        return (ops.tanh(x @ x.T) / len(x)).sum()

    compiled = ms.jit(function, dynamic=1)
    assert graphs_for(ms.grad(lambda x: compiled(x)), ms.grad(function), rows()) == 1
    assert graphs_for(ms.grad(compiled), ms.grad(function), rows()) == 1


def test_a_new_size_compiles_no_machine_code():
    weight = normal(4, 40)
    compiled = ms.jit(lambda x: ops.softmax((x @ weight).T, -1).max(), dynamic=1)
    compiled(normal(50, 4))
    before = host().compiled
    for n in range(51, 120):
        compiled(normal(n, 4))
    assert host().compiled == before


def test_the_graph_for_fixed_sizes_is_preferred_where_it_fits(monkeypatch):
    compiled, sizes, run = ms.jit(lambda x: x + 1), [], cache.Variant.run
    monkeypatch.setattr(cache.Variant, "run", lambda self, *args: sizes.append(args[-1]) or run(self, *args))
    for n in (32, 32, 7, 32, 32, 7, 32):
        compiled(ops.ones(n))
    assert sizes == [(), (), (7,), (), (), (7,), ()]


def test_what_refuses_symbols_is_compiled_for_each_size():
    def function(x):
        return x * int.__add__(x.shape[0], 1)

    assert graphs_for(ms.jit(function, dynamic=1, fullgraph=True), function, rows([3, 4, 5, 3])) == 3


def test_mutable_sequences_may_have_any_length():
    compiled = ms.jit(lambda items: sum(items), fullgraph=True)
    for count in (1, 3, 2, 5):
        assert compiled(ms.mutable([ops.ones(2)] * count, dynamic_len=True)).tolist() == [count] * 2


@pytest.mark.filterwarnings("ignore::zoospore.RecompileWarning")
def test_the_least_recently_used_graph_goes_and_compiling_never_stops(monkeypatch):
    monkeypatch.setattr(cache, "MOST_GRAPHS", 3)
    compiled, x = ms.jit(lambda x, name: x + len(name), fullgraph=True), ops.ones(1)

    def graphs(names):
        return graphs_for(compiled, compiled.function, [(x, name) for name in names])

    assert [graphs("abc"), graphs("ad"), graphs("acd"), graphs("b")] == [3, 1, 0, 1]
    assert graphs(map(str, range(40))) == 40


def test_recompiles_are_logged_with_their_reasons(monkeypatch, capsys):
    class Net(nn.Cell):
        mode = "sum"

        def construct(self, x, axis=None):
            return getattr(x[:8] if x.shape[0] > 20 else x, self.mode)(axis)

    monkeypatch.setenv("ZOOSPORE_LOG_RECOMPILES", "1")
    compiled = ms.jit(net := Net())
    for n, net.mode in [(3, "sum"), (4, "sum"), (30, "sum"), (30, "mean")]:
        compiled(ops.ones(n))
    compiled(ops.ones(30), axis=0)
    lines = capsys.readouterr().err.splitlines()
    expected = ["argument 0 is a Float32[4] tensor, not a Float32[3] tensor", f"s0 <= 20 from {__file__}:"]
    expected += ["'mode' is now 'mean'", "other parts"]
    assert [text in line for text, line in zip(expected, lines, strict=True)] == [True] * 4
    assert "s0 is size 0 of argument 0" in lines[1]


def test_a_function_that_keeps_recompiling_says_so_once():
    compiled = ms.jit(lambda x: x + Tensor([1.0] * len(x)))
    with pytest.warns(ms.RecompileWarning, match=r"16 times.*s0 == 16 from .*test_symbolic_sizes") as caught:
        for n in range(2, recompiles.MANY_TRACES + 8):
            compiled(ops.ones(n))
    assert len(caught) == 1
