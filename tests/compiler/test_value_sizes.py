"""Sizes that depend on values stay in one graph, for empty and single selections too."""

import numpy as np
import pytest
from compiler import programs, selecting
from helpers import assert_close, assert_compiles_alike, normal, seeds

import zoospore as ms
from zoospore import Tensor, mint, nn, ops
from zoospore._graph.runtime import program

X, W, LABELS = normal(8, 4), normal(4, 4), Tensor([0, 3, 1, 3, 3, 0, 2, 1])


def mask_of(count, seed=0):
    return Tensor(np.random.default_rng([seed, count]).permutation(8) < count)


CALLS = [(X, mask_of(count)) for count in (3, 0, 1, 8)]


def assigned(x, mask):
    y = x * 1
    y[mask] = x[mask] @ W
    y[: mask.sum()] += 1
    return y


def early_returns(x, mask):
    if not len(chosen := x[mask]):
        return ops.zeros((0, 4))
    positive = chosen[chosen[:, 0] > 0]
    return positive[:2] if positive.shape[0] > 2 else positive * 2


def suppression(x, mask):
    boxes = x[mask]
    order = ops.argsort(boxes[:, 0], descending=True)
    kept = order[:0]
    while order.size > 0:
        kept, best, rest = ops.cat([kept, order[:1]]), order[0], order[1:]
        order = rest[(boxes[rest] - boxes[best]).abs().sum(1) > 3.5]
    return boxes[kept]


def shape_in(mask, columns):
    return ops.stack([2 ** (mask.sum() % 3), mask.sum() * 0 + columns])


FUNCTIONS = {
    "masks": lambda x, m: (x[m], x.T[:, m], x[(x > 0) & m[:, None]], ops.masked_select(x, m[:, None])),
    "coordinates": lambda x, m: (ops.nonzero(x * m[:, None]), *mint.where(m)),
    "distinct": lambda x, m: (ops.unique(LABELS[m]), mint.unique(LABELS[m], True, True, True)),
    "counts": lambda x, m: (ops.bincount(LABELS[m]), ops.repeat_interleave(x, m.int() * 2, 0)),
    "made": lambda x, m: (ops.ones((int(m.sum()), 2)), ops.arange(3, m.sum()), x.reshape(shape_in(m, -1))),
    "slices": lambda x, m: (x[: m.sum()], x[m.sum() :], x[:, : int(m.sum()) - 4], x[: len(x[m]) - 2]),
    "numbers": lambda x, m: (x[m].shape, len(x[m]) / 2, x[m].shape == (1, 4), 0 in x[m].shape),
    "equal sizes": lambda x, m: (x[m] + x[m.flip((0,))], ops.cat([x[m], x[~m]]) + x),
    "best": lambda x, m: ops.topk(x[m][:, 0], min(3, len(x[m]))),
    "boxes": lambda x, m: ops.operations.NonMaxSuppressionV3()(x[m], x[m][:, 0], 3, 0.1, -1.0),
    "assigned": assigned,
    "early returns": early_returns,
    "suppression": suppression,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_graph_serves_every_selection(name):
    assert_compiles_alike(FUNCTIONS[name], *CALLS)


@seeds(2, 100)
def test_random_programs_and_their_gradients(seed, tmp_path):
    function = programs.load(selecting.source_of(seed), tmp_path / f"selecting{seed}.py")
    # In float64, no rounding moves a value across a threshold.
    calls = [(normal(8, 4, seed=n).double(), mask_of(n, seed), W.double()) for n in (4, 0, 1, 7)]
    assert_compiles_alike(ms.value_and_grad(function, (0, 2), has_aux=True), *calls)


def test_an_eager_gradient_goes_through_the_graph():
    def loss(x, mask):
        return (early_returns(x, mask) ** 3).sum() + ops.cross_entropy(x[~mask], LABELS[~mask])

    compiled = ms.jit(loss, fullgraph=True)
    for call in CALLS[:3]:
        assert_close(ms.grad(compiled)(*call), ms.grad(loss)(*call))


class Experts(nn.Cell):
    def __init__(self, count):
        super().__init__()
        self.gate, self.experts = nn.Dense(4, count), nn.CellList([nn.Dense(4, 4) for _ in range(count)])

    def construct(self, x):
        weights, chosen = ops.max(ops.softmax(self.gate(x)), 1)
        result = ops.zeros_like(x)
        for at, expert in enumerate(self.experts):
            (rows,) = mint.where(chosen == at)
            result.index_add_(0, rows, ops.tanh(expert(x[rows])) * weights[rows, None])
        return result


def test_experts_train_in_one_graph_and_share_their_programs(monkeypatch):
    def training():
        ms.set_seed(0)
        net = Experts(10)
        optimizer = nn.SGD(net.trainable_params(), 0.1)
        gradient = ms.value_and_grad(lambda x: (net(x) - x).square().mean(), None, optimizer.parameters)

        def step(x):
            loss, gradients = gradient(x)
            optimizer(gradients)
            return loss

        return step

    compiled, optimise = [], program.optimise
    monkeypatch.setattr(program, "optimise", lambda *args: compiled.append(args) or optimise(*args))
    batches = [normal(24, 4, seed=seed) for seed in range(4)]
    expected, before = [*map(training(), batches)], ms.compile_count()
    assert_close([*map(ms.jit(training(), fullgraph=True), batches)], expected)
    assert ms.compile_count() == before + 1
    assert len(compiled) < 24


def test_a_call_that_fails_has_written_and_printed_nothing(capsys):
    total = ms.Parameter(Tensor(0.0))

    def step(x, first, second):
        print(len(x[first]))
        ops.assign_add(total, 1.0)
        return x[first] + x[second]

    compiled = ms.jit(step)
    compiled(X, mask_of(3), mask_of(3, 1))
    with pytest.raises(ValueError, match="cannot be broadcast"):
        compiled(X, mask_of(2), mask_of(3))
    assert (float(total), capsys.readouterr().out) == (2, "3\n2\n")


@pytest.mark.parametrize(
    "function",
    [
        lambda x, m: x[m].squeeze(),
        lambda x, m: x[m] + x[:3],
        lambda x, m: x[len(x[m]) - 2],
    ],
)
def test_a_call_in_which_a_guess_is_wrong_runs_eagerly(function):
    compiled = ms.jit(function)
    assert_close(compiled(X, mask_of(3)), function(X, mask_of(3)))
    with pytest.warns(ms.FallbackWarning, match="depends on (the )?values"):
        assert_close(compiled(X, mask_of(1)), function(X, mask_of(1)))


def test_an_axis_that_depends_on_values_is_a_break():
    def function(x, mask):
        try:
            return x.sum(int(mask.sum()))
        except ValueError:
            return x

    compiled = ms.jit(function)
    with pytest.warns(ms.FallbackWarning, match="depends on the values"):
        results = [compiled(*call) for call in CALLS]
    assert_close(results, [function(*call) for call in CALLS])


def test_vmap_takes_each_sample_on_its_own():
    mapped = ms.jit(ms.vmap(lambda row: row[row > 0].sum()), fullgraph=True)
    assert_close(mapped(X[:2]), X[:2].clamp(0).sum(1))


def test_a_slice_is_still_a_view():
    x = X.copy()
    ms.jit(lambda x, mask: x[1 : mask.sum()], fullgraph=True)(x, mask_of(3))[:] = 0
    assert (x.abs().sum(1) == 0).tolist() == [False, True, True, *[False] * 5]


def test_explain_shows_the_stages():
    text = ms.explain(lambda x, mask: ops.tanh(x[mask]).sum(), X, mask_of(3))
    assert all(part in text for part in ("no fallback", "nonzero(", "stage(", "Fused kernels: "))


def test_tensors_that_hold_sizes_neither_pin_nor_branch():
    def function(x):
        shape, positions = ops.dyn_shape(x), ops.arange(x.shape[0]) + 2
        y = x.reshape(shape[1], shape[0]).sum(1) + ops.ones(Tensor(x.shape) * 2).sum()
        return y if positions[-1] > shape[0] else None, x[: positions[-1] - 3], int(shape.prod())

    compiled, before = ms.jit(function, dynamic=1, fullgraph=True), ms.compile_count()
    for rows in (5, 9, 12):
        assert_close(compiled(normal(rows, 4)), function(normal(rows, 4)))
    assert ms.compile_count() == before + 1


def test_a_loop_over_the_rows_of_any_number_is_one_graph():
    def loss(x):
        total = 0
        for row in x:
            total = ops.tanh(total + row @ W)
        return total.sum()

    gradient = ms.value_and_grad(loss)
    compiled, before = ms.jit(gradient, dynamic=1, fullgraph=True), ms.compile_count()
    for rows in (5, 3, 12):
        assert_close(compiled(normal(rows, 4)), gradient(normal(rows, 4)))
    assert ms.compile_count() == before + 1


def test_an_open_size_beside_an_empty_selection_is_refused_as_in_eager_mode():
    compiled = ms.jit(lambda x, mask: x[mask].reshape(len(x[mask]), -1), fullgraph=True)
    assert compiled(X, mask_of(3)).shape == (3, 4)
    with pytest.raises(ValueError, match="could be any size"):
        compiled(X, mask_of(0))
