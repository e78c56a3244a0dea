"""Gradients, batching and compilation, nested in any order."""

import itertools
import warnings

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Parameter, Tensor, nn, ops

X, W = floats(0.5, -1, 2), floats(2, 3, -1)


class Weighted(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(W)
        self.frozen = Parameter(W, requires_grad=False)

    def construct(self, x, k=1.0):
        return self.w * x * x * k + self.frozen


def test_the_shapes_of_gradients(mode):
    net, dx, dw, zero = Weighted(), 2 * W * X, X * X, X * 0
    one = floats(1)

    def each(x):
        return [
            ms.grad(net, (0,))(x),
            ms.grad(net, (1, 0))(x, one),
            ms.grad(net, None, net.w)(x),
            ms.grad(net, None, [net.w, net.frozen])(x),
            ms.grad(net, None, [])(x),
            ms.grad(net, 0, [net.w], return_ids=True)(x),
            ms.grad(net, (0, 1))(x, 1.0),
            ms.grad(net, 1)(x, 1.0),
            ms.grad(lambda x: (net(x), x * 3))(x),
            ms.grad(lambda x: (net(x), x * 3), has_aux=True)(x),
            ms.value_and_grad(lambda x: (net(x), x * 3), has_aux=True)(x),
            ms.get_grad(ms.grad(net, 0, [net.w], return_ids=True)(x), net.w),
            ms.grad(lambda pair: pair[0] * pair[1])(ms.mutable((x, W))),
        ]

    total = (W * X * X).sum()[None]
    expected = [dx, (total, dx), dw, (dw, zero), (), ((0, dx), (("w", dw),)), dx, (), dx + 3]
    assert_close(mode(each)(X), [*expected, (dx, (X * 3,)), ((net(X), X * 3), dx), dw, (W, X)])


def test_grad_operation(mode):
    net = Weighted()
    weights = ms.ParameterTuple(net.trainable_params())

    def each(x):
        flags = itertools.product((False, True), repeat=2)
        return [ops.GradOperation(*pair, True)(net, weights)(x, W) for pair in flags]

    dx, dw = 2 * W * X * W, X * X * W
    assert_close(mode(each)(X), [dx, (dw,), (dx,), ((dx,), (dw,))])


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: ms.grad(ops.sin, None), ValueError),
        (lambda: ms.grad(ops.sin, -1), ValueError),
        (lambda: ms.grad(ops.sin, [0]), TypeError),
        (lambda: ms.grad(ops.sin, 1)(X), IndexError),
        (lambda: ms.grad(ops.sin, has_aux=True)(X), ValueError),
        (lambda: ms.vmap(ops.add)(X, floats(1, 2)), ValueError),
        (lambda: ms.vmap(ops.sin, 0, None)(X), ValueError),
        (lambda: ms.vjp(ops.sin, X)[1](floats(1, 2)), ValueError),
    ],
)
def test_misuse(call, error):
    with pytest.raises(error):
        call()


def test_an_integer_input_gets_a_truncated_gradient(mode):
    def each(n):
        return (
            ms.grad(lambda n: n * 1.5)(n),
            ms.grad(lambda n: n * n + X[n % 3])(n),
            ms.grad(lambda n: X[n])(n),
        )

    assert_close(mode(each)(Tensor([2], ms.int32)), [Tensor([v], ms.int32) for v in (1, 4, 0)])


def test_a_write_to_what_the_tape_saved(mode):
    def overwrite(x):
        x.mul_(2)
        y = x.tanh()
        first, _ = y.split(2)
        first[0] = 0
        return y.add_(x)

    assert_close(mode(ms.grad(overwrite))(X * 1), 2 * (1 - (2 * X).tanh() ** 2) * floats(0, 1, 1) + 2)


def test_a_weight_updated_between_vjp_and_its_use():
    net = Weighted()
    _, pull = ms.vjp(net, X, weights=[net.w])
    ms.jit(lambda: ops.assign(net.w, 0))()
    assert_close(pull(ops.ones(3)), ((2 * W * X,), (X * X,)))


def power(x):
    """x**3 near 4, x**5 near 2, -x**3 near -4."""
    y = x
    while y.abs().sum() < 30:
        y = y * x
    return y if y.sum() > 0 else -y


def in_direction_one(function):
    return lambda x: ms.jvp(function, x, ops.ones_like(x))[1]


STEPS = {
    "grad": (ms.grad, 1),
    "jvp": (in_direction_one, 1),
    "jacrev": (lambda f: lambda x: ms.jacrev(f)(x).reshape(1), 1),
    "vmap": (lambda f: lambda x: ms.vmap(f)(ops.stack([x * 0 + 7, x]))[1], 0),
    "jit": (lambda f: (lambda g: lambda x: g(x))(ms.jit(f, fullgraph=True)), 0),
}


def check_nesting(names):
    function, order = power, 0
    for name in names:
        function, order = STEPS[name][0](function), order + STEPS[name][1]
    for x, exponent, sign in [(2.0, 5, 1), (-4.0, 3, -1)]:
        slope = np.prod(exponent - np.arange(order)) * x ** (exponent - order)
        assert_close(function(floats(x)), [sign * slope], 1e-4)


@pytest.mark.parametrize("names", list(itertools.product(STEPS, repeat=2)), ids="-".join)
def test_any_two_transforms_through_control_flow(names):
    check_nesting(names)


@pytest.mark.slow
@pytest.mark.parametrize("names", list(itertools.product(STEPS, repeat=3)), ids="-".join)
def test_any_three_transforms_through_control_flow(names):
    check_nesting(names)


def test_weights_get_gradients_through_regions_and_draws(mode):
    class Recurrent(nn.Cell):
        def __init__(self):
            super().__init__()
            self.dense, self.norm, self.drop = nn.Dense(3, 3), nn.BatchNorm1d(3), nn.Dropout(p=0.3)

        def construct(self, x, iterations):
            for _ in range(iterations):
                x = self.drop(self.norm(self.dense(x))).tanh()
            return (x * x).sum()

    def run(wrap):
        ms.set_seed(1)
        net = Recurrent().set_train()
        step = wrap(ms.value_and_grad(net, 0, net.trainable_params()))
        return [step(normal(5, 3), Tensor(iterations)) for iterations in (3, 0, 2)], net.norm.moving_mean

    assert_close(run(mode), run(lambda f: f), 1e-4)


def test_a_compiled_layer_inside_an_eager_gradient():
    def run(wrap):
        ms.set_seed(1)
        net = nn.SequentialCell(nn.Dense(3, 4), nn.BatchNorm1d(4), nn.Dropout(p=0.2), nn.Tanh()).set_train()
        layer = wrap(net)
        step = ms.value_and_grad(lambda x: (layer(x) * layer(x * 2)).sum(), 0, net.trainable_params())
        return [step(normal(5, 3, seed=k)) for k in range(2)], list(net.get_parameters())

    assert_close(run(lambda net: ms.jit(net, fullgraph=True)), run(lambda net: net), 1e-4)


def test_the_branch_not_taken_gives_no_nan():
    def root(x):
        return x.sqrt() if x > 0 else x * 3

    x, expected = floats(4, -1, 0), [0.25, 3, 3]
    assert_close([ms.vmap(ms.grad(root))(x), ms.grad(ms.vmap(root))(x)], [expected] * 2)


def test_a_loop_does_not_run_for_samples_that_skip_it():
    def grow(x):
        if x > 0:
            while x < 10:
                x = x * 2
        return x

    assert_close(ms.vmap(grow)(floats(3, -1, 0)), [12, -1, 0])


def test_vmap_axes(mode):
    a, b = normal(3, 2), normal(4, 3)

    def each(a, b):
        nested = ms.vmap(lambda pair, k: (pair[0] * pair[1] * k, k + 1), ((1, None), None), (1, None))
        outer = ms.vmap(ms.vmap(lambda u, v: (u * v).sum(), (1, None)), (None, 0))
        return nested((a, b[0]), X), outer(a, b)

    assert_close(mode(each)(a, b), ((a * (b[0] * X)[:, None], X + 1), b @ a))


def test_vmap_over_cells(mode):
    cells, x = nn.CellList([nn.Dense(3, 2) for _ in range(4)]), normal(4, 3)
    assert_close(mode(ms.vmap(cells))(x), ops.stack([cell(row) for cell, row in zip(cells, x, strict=True)]))
    assert_close(mode(ms.vmap(cells[0]))(x), cells[0](x))


def test_vmap_writes_in_place_and_draws_for_each_sample():
    def fill(row):
        own = ops.zeros(2)
        own[0] = row[1]
        row[0] = -1
        return own, ops.rand(1)

    x = normal(3, 2)
    own, draws = ms.vmap(fill)(x)
    assert_close([own[:, 0], x[:, 0]], [x[:, 1], -ops.ones(3)])
    assert len(set(draws.asnumpy().ravel())) == 3


def test_vmap_of_what_cannot_be_traced():
    with pytest.warns(ms.FallbackWarning):
        assert_close(
            ms.vmap(lambda row: Tensor(np.sort(row.asnumpy())))(ops.stack([X, W])), [[-1, 0.5, 2], [-1, 2, 3]]
        )


def test_products_and_jacobians(mode):
    def pair(x, y):
        return x**3 * y.sum(), y[:2] * 2

    def each(x, y):
        return (
            ms.jvp(pair, (x, y), (W, X))[1],
            ms.vjp(pair, x, y)[1](W, X[:2]),
            ms.jacfwd(pair, (0, 1))(x, y),
            ms.jacrev(pair, (0, 1))(x, y),
        )

    x, w = X.asnumpy(), W.asnumpy()
    blocks = np.diag(3 * x**2 * w.sum()), np.outer(x**3, np.ones(3)), np.zeros((2, 3)), 2 * np.eye(2, 3)
    forward = blocks[0] @ w + blocks[1] @ x, blocks[3] @ x
    backward = w @ blocks[0], w @ blocks[1] + x[:2] @ blocks[3]
    assert_close(mode(each)(X, W), (forward, backward, *[(blocks[:2], blocks[2:])] * 2))


class Tenfold(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(floats(10))

    def construct(self, x, k):
        return x * k

    def bprop(self, x, k, out, dout):
        return (dout * self.w * (1 if out.sum() > -99 else 0), None), {self.w: floats(7)}


def no_gradient(x):
    with ms._no_grad():
        square = x * x
    return square + x


def with_tensor_hook(x):
    y = x * 2
    y.register_hook(lambda g: g * 5)
    return y * 3


TENFOLD = Tenfold()


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (lambda x: TENFOLD(x, 2), 10),
        (lambda x: ops.stop_gradient(x * x) + x, 1),
        (no_gradient, 1),
        (lambda x: ops.InsertGradientOf(lambda g: g * 4)(x) * 2, 8),
        (lambda x: ops.HookBackward(lambda gs: (gs[0] * 1.5,))(x) * 2, 3),
        (with_tensor_hook, 30),
        (lambda x: ms.recompute(lambda v: v.exp().log() * 3, x), 3),
    ],
)
def test_custom_gradients_hold_everywhere(mode, function, slope):
    def in_regions(x):
        total = x * 0
        for _ in range(x[2].long()):
            total = total + function(x) if x[0] > 0 else total
        return total / 2

    compiled = ms.jit(function, fullgraph=True)
    for variant in (function, in_regions, lambda x: compiled(x), lambda x: ms.vmap(function)(x[:, None])):
        assert_close(mode(ms.grad(variant))(X), [slope] * np.ones(3))


def test_bprop_can_give_a_weights_gradient(mode):
    assert_close(mode(ms.grad(lambda x: TENFOLD(x, 2), None, TENFOLD.w))(X), [7])


def test_cell_hooks(context_mode, capsys):
    net = Weighted()
    handles = [
        net.register_forward_pre_hook(lambda cell, args: args[0] * 2),
        net.register_forward_hook(lambda cell, args, output: output + 1),
        net.register_backward_pre_hook(lambda cell, outputs: (outputs[0] * 3,)),
        net.register_backward_hook(lambda cell, inputs, outputs: print(outputs[0]) or (inputs[0] + 1,)),
        net.w.register_hook(lambda gradient: gradient * 0),
    ]
    assert_close(ms.value_and_grad(net, 0, net.w)(X), (4 * W * X * X + W + 1, (24 * W * X + 2, X * 0)))
    assert capsys.readouterr().out == "[3. 3. 3.]\n"
    for handle in handles:
        handle.remove()
    assert_close(ms.grad(net, 0, net.w)(X), (2 * W * X, X * X))


def test_a_hook_that_collects_gradients_is_not_lost():
    seen = []
    layer = ms.jit(lambda x: ops.InsertGradientOf(lambda g: seen.append(g))(x) * 2)
    with warnings.catch_warnings(action="ignore", category=ms.FallbackWarning):
        for _ in range(2):
            ms.grad(lambda x: layer(x) * 3)(X)
    assert_close(seen, [ops.ones(3) * 6] * 2)


def test_recompute_repeats_draws_but_not_updates(mode):
    def run(recomputed):
        ms.set_seed(2)
        block = nn.SequentialCell(nn.Dense(3, 8), nn.BatchNorm1d(8), nn.Dropout(p=0.5), nn.Tanh()).set_train()
        if recomputed:
            block.recompute()
        step = mode(ms.grad(lambda x: block(x) ** 2, 0, block.trainable_params()))
        return [step(normal(6, 3)) for _ in range(2)], block[1].moving_mean

    assert_close(run(True), run(False), 1e-4)


def test_recompute_lowers_the_planned_memory():
    def planned_bytes(recomputed):
        blocks = [
            nn.SequentialCell([nn.Dense(32, 32, activation="tanh") for _ in range(6)]) for _ in range(6)
        ]
        for block in blocks * recomputed:
            block.recompute()
        net = nn.SequentialCell(blocks)
        report = ms.explain(ms.grad(net, None, net.trainable_params()), normal(512, 32))
        return int(report.partition("Planned memory: ")[2].split()[0])

    assert planned_bytes(True) < planned_bytes(False) / 2


def test_a_bprop_may_call_its_own_cell(mode):
    class Exp(nn.Cell):
        def construct(self, x):
            return x.exp()

        def bprop(self, x, out, dout):
            return dout * self(x)

    x = floats(0, 1)
    assert_close(mode(ms.grad(Exp()))(x), x.exp())


def test_a_compiled_result_may_be_written_under_an_eager_gradient():
    def parts(x):
        return x * 2, (x @ x.T).reshape(-1)

    def total(make, x):
        doubled, products = make(x)
        products[0] = doubled.sum()
        return products.square().sum()

    x, gradient = normal(2, 3), ms.grad(total, 1)
    assert_close(gradient(ms.jit(parts, fullgraph=True), x), gradient(parts, x))
