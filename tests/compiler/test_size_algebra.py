"""Symbolic sizes against Python's own ints, on seeded random expressions."""

import itertools
import operator
import random

import pytest
import torch

from zoospore._graph.ir import views
from zoospore._graph.ir.graph import TensorType, dense_strides
from zoospore._graph.ir.operators import aten
from zoospore._graph.sizes.assumptions import Assumptions
from zoospore._graph.sizes.evaluation import Versions, evaluator, first_failure
from zoospore._graph.sizes.expressions import highest, lowest, maximum, minimum, symbol

N, M = symbol(0, 2), symbol(1, 2)
POINTS = list(itertools.product([2, 3, 4, 7, 16, 33], repeat=2))
RELATIONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq]


def expression(rng, depth):
    """A function of two sizes."""
    if not depth:
        constant = rng.randint(-4, 9)
        return rng.choice([lambda n, m: n, lambda n, m: m, lambda n, m: constant])
    first, second, divisor = (
        expression(rng, depth - 1),
        expression(rng, rng.randrange(depth)),
        rng.choice([2, 3, 8, -2]),
    )
    combine = rng.choice([operator.add, operator.sub, operator.mul, minimum, maximum])
    return rng.choice(
        [
            lambda n, m: combine(first(n, m), second(n, m)),
            lambda n, m: combine(first(n, m), second(n, m)),
            lambda n, m: first(n, m) // divisor,
            lambda n, m: first(n, m) % divisor,
            lambda n, m: first(n, m) // m,
        ]
    )


def test_values_and_bounds_are_those_of_ints():
    rng = random.Random(0)
    for _ in range(400):
        size = (function := expression(rng, 4))(N, M)
        values = [function(*point) for point in POINTS]
        assert [*map(evaluator(size), POINTS)] == values, size
        assert lowest(size) <= min(values) <= max(values) <= highest(size), size


def test_answers_and_solutions_hold_wherever_the_guards_do():
    rng = random.Random(1)
    for _ in range(300):
        questions = [(rng.choice(RELATIONS), expression(rng, 2), expression(rng, 2)) for _ in range(3)]
        other, start = expression(rng, 3), rng.choice(POINTS)
        assumptions = Assumptions(start)
        answers = [assumptions.holds(relation, a(N, M), b(N, M)) for relation, a, b in questions]
        failure, solved = first_failure(assumptions.guards), evaluator(assumptions.resolved(other(N, M)))
        assert failure(start) is None
        for point in (point for point in POINTS if failure(point) is None):
            assert answers == [relation(a(*point), b(*point)) for relation, a, b in questions]
            assert solved(point) == other(*point)


def test_equal_forms_are_one_object():
    assert -(-N // 2) is (N + 1) // 2
    assert ((N + 1) // 2 + 1) // 2 is (N + 3) // 4
    assert (N * M * 6 + N * 2) // (M * 3 + 1) is N * 2
    assert minimum(N // 2, N) is N // 2


def test_what_the_bounds_prove_needs_no_guard():
    with Assumptions((5, 9)).active() as assumptions:
        assert [N * M > N, N != 1, N % 4 < 4, 2 * (N // 2) <= N, bool(N * 2 - 5)] == [True] * 5
        assert not assumptions.guards
        assert [M > N, M == N + 4, N <= 512] == [True] * 3
    assert [*map(str, assumptions.guards)] == ["s1 >= s0 + 1", "s1 == s0 + 4", "s0 <= 512"]


def test_a_version_serves_the_sizes_that_meet_its_guards():
    made = []
    versions = Versions(lambda: made.append(N > 10) or len(made))
    assert [versions.at((n,)) for n in (3, 10, 11, 4, 500)] == [1, 1, 2, 1, 2]


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        (aten.view.default, lambda n, m: [[-1, 2, 3]]),
        (aten.view.default, lambda n, m: [[n, 1, m * 6]]),
        (aten.view.default, lambda n, m: [[m, n, 6]]),
        (aten.expand.default, lambda n, m: [[4, 1, -1, m, m, 6]]),
        (aten.slice.Tensor, lambda n, m: [2, 1, -1, 2]),
        (aten.slice.Tensor, lambda n, m: [0, -m, 16]),
        (aten.select.int, lambda n, m: [2, -2]),
        (aten.squeeze.default, lambda n, m: []),
        (aten.unsqueeze.default, lambda n, m: [2]),
        (aten.transpose.int, lambda n, m: [0, -1]),
        (aten.split.Tensor, lambda n, m: [(n + 1) // 2]),
        (aten.unfold.default, lambda n, m: [2, 2, 3]),
    ],
)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 1, 3), (3, 2, 1, 0)])
def test_symbolic_views_are_torchs(op, arguments, order):
    def viewed(n, m):
        shape = n, 1, m, 6
        try:
            return views.view_of(
                op, TensorType(shape, torch.float32, dense_strides(shape, order)), arguments(n, m), {}
            )
        except RuntimeError:
            return None

    for point in POINTS[::5]:
        with Assumptions(point).active():
            symbolic = viewed(N, M)
        assert evaluator(symbolic)(point) == viewed(*point)
