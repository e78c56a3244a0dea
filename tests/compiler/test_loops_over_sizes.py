"""A Python loop over a size that varies is one loop in the graph, where its iterations are alike."""

import pytest
from helpers import assert_close, normal

import zoospore as ms
from zoospore import ops

SHAPES = [(3, 4), (5, 2), (2, 7), (6, 4)]


def filled_cell_by_cell(x):
    mask, positions = ops.zeros(x.shape, ms.bool_), ops.arange(x.shape[1])
    for i in range(x.shape[0]):
        for j in range(len(positions)):
            mask[i, j] = positions[j].item() <= i
    return x * mask


def recurrent(x):
    state = 0
    for step in range(len(x) - 1, -1, -1):
        state = ops.tanh(state + x[step] * step)
    return state


def left_early(x):
    total = x[0] * 0
    for step in range(1, len(x), 2):
        if total.sum() > 0:
            break
        total = total + x[step]
    return total, step


def over_a_selection(x):
    total = x.sum() * 0
    for at in range(len(x[x > 1])):
        total = total + at
    return total


def first_row(x):
    return next(iter(x)) * 2


def recomputed(x):
    return ms.recompute(recurrent, x) + ms.recompute(ops.tanh, x)


def stacked(x):
    rows = []
    for step in range(len(x)):
        rows.append(x[step] * step)
    return ops.stack(rows)


def growing(x):
    rows = x[:1]
    for step in range(len(x)):
        rows = ops.cat([rows, x[step][None]])
    return rows


def row_by_row(x):
    return sum(row * at for at, row in enumerate(x))


def graphs_for(function, shapes):
    compiled, before = ms.jit(function, fullgraph=True, dynamic=1), ms.compile_count()
    for shape in shapes:
        assert_close(compiled(x := normal(*shape)), function(x), 1e-5)
    return ms.compile_count() - before


@pytest.mark.parametrize(
    "function",
    [
        filled_cell_by_cell,
        recurrent,
        left_early,
        over_a_selection,
        first_row,
        ms.grad(recurrent),
        ms.grad(recomputed),
    ],
)
def test_one_graph_serves_all_sizes(function):
    assert graphs_for(function, SHAPES) == 1


@pytest.mark.parametrize("function", [stacked, growing, row_by_row])
def test_a_loop_that_has_to_be_unrolled_pins_its_own_size_alone(function):
    assert graphs_for(function, [(3, 4), (3, 5), (3, 7), (4, 7)]) == 2


def counted(x):
    mask, count = ops.zeros(x.shape, ms.bool_), 0
    for at in range(x.shape[1]):
        mask[:, at] = x[:, at] > 0
        count += 1
    return mask, [0] * count, "abc"[at % 3]


def masked(x):
    mask = ops.zeros(x.shape, ms.bool_)
    for row in range(len(x)):
        for at in range(x.shape[1]):
            mask[row, at] = x[row, at] > 0
    return mask, "abc"[at % 3]


@pytest.mark.parametrize(("function", "loops"), [(masked, 2), (counted, 0)])
def test_a_long_loop_that_only_fills_in_a_mask_is_not_unrolled_at_fixed_sizes_either(function, loops):
    assert_close(ms.jit(function, fullgraph=True)(x := normal(2, 50)), function(x))
    assert ms.explain(function, x).count(" = while") == loops
