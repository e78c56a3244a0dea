"""A program's own code around operators, saved tensors and `construct`."""

from contextlib import contextmanager

import pytest
from helpers import floats

import zoospore as ms
from zoospore import graph, nn, ops


class Scale(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = ms.Parameter(floats(2))

    def construct(self, x):
        if x is None:
            raise KeyError("no input")
        return x * self.weight


class Names(ms.MsDispatchMode):
    def __init__(self):
        self.seen = []

    def __ms_dispatch__(self, func, args, kwargs=None):
        self.seen.append(func.name)
        return func(*args) + 1 if func.name == "Mul" else func(*args)


def test_the_innermost_dispatch_mode_gets_each_operator():
    x = floats(3)
    with Names() as outer:
        product = x * x
        with Names() as inner:
            total = ops.add(x, x)
        x - x
    assert (outer.seen, inner.seen, product.tolist(), total.tolist()) == (["Mul", "Sub"], ["Add"], [10], [6])
    assert (x * x).tolist() == [9]


def test_a_graph_calls_a_primitives_wrapper_and_infers_its_attributes():
    def run(x):
        return ops.Hypot()(x, x * 0).width

    x = floats(3, 4)
    graph.register_op_infer("Hypot", "width")(lambda x, y: x.shape[0])
    graph.register_op_wrapper("Hypot")(lambda x, y: lambda x, y: -ops.Hypot()(x, y))
    try:
        with pytest.raises(RuntimeError, match="already"):
            graph.register_op_wrapper("Hypot")(print)
        compiled = ms.jit(lambda x: (ops.Hypot()(x, x * 0), run(x)), fullgraph=True)
        assert (compiled(x)[0].tolist(), compiled(x)[1]) == ([-3, -4], 2)
        assert ops.Hypot()(x, x * 0).tolist() == [3, 4]
    finally:
        graph.clear_op_infer()
        graph.clear_op_wrapper()
    assert ms.jit(lambda x: ops.Hypot()(x, x * 0))(x).tolist() == [3, 4]


def test_the_backward_pass_sees_what_the_hooks_make_of_saved_tensors(mode):
    square = ms.register_saved_tensors_hooks(lambda x: (x + 1, "note"), lambda kept: kept[0] * 10)(
        lambda x: x * x
    )
    net = Scale()
    net.register_saved_tensors_hooks(lambda x: x + 1, lambda x: x)
    assert mode(ms.grad(lambda x: square(x) + net(x)))(floats(3)).tolist() == [2 * 40 + 3]


def test_a_saved_tensor_that_a_hook_keeps_may_be_overwritten():
    def function(x):
        y = x * 1
        with ms.saved_tensors_hooks(lambda x: x, lambda x: x):
            square = y * y
        y.zero_()
        return square

    assert ms.grad(function)(floats(3)).tolist() == [6]


def test_a_parameters_hook_is_differentiated(mode):
    net, everywhere = Scale(), nn.SequentialCell(Scale())
    net.register_parameter_forward_hook([{"params": [net.weight], "hook": lambda weight: weight * 10}])
    y, (dx, dw) = mode(ms.value_and_grad(net, 0, net.weight))(floats(3))
    assert [each.item() for each in (y, dx, dw, net.weight)] == [60, 20, 30, 2]
    everywhere.register_parameter_forward_hook(lambda weight: -weight)
    assert everywhere(floats(3)).item() == -6
    with pytest.raises(ValueError, match="'params' and 'hook'"):
        net.register_parameter_forward_hook([{"params": []}])


def test_a_forward_hook_may_go_first_and_see_failures():
    net, seen = Scale(), []
    net.register_forward_hook(lambda cell, args, y: y + 1)
    net.register_forward_hook(lambda cell, args, y: y * 10, prepend=True)
    handle = net.register_forward_hook(lambda cell, args, y: seen.append(y), always_call=True)
    net(floats(1))
    for _ in range(2):
        with pytest.raises(KeyError, match="no input"):
            net(None)
        handle.remove()
    assert seen == [21, None]


def test_recompute_enters_a_context_for_each_pass():
    entered = []

    @contextmanager
    def noting(name):
        entered.append(name)
        yield

    options = {"use_reentrant": False, "context_fn": lambda: (noting("forward"), noting("again"))}
    cell = nn.Tanh()
    cell.recompute(**options)
    for function in (cell, lambda x: ms.recompute(ops.exp, x, **options)):
        entered.clear()
        assert (ms.grad(function)(floats(0)).item(), entered) == (1, ["forward", "again"])


def test_a_gradient_takes_that_of_the_outputs():
    gradient = ms.grad(lambda x: x * x, sens_param=True)
    assert gradient(floats(1, 2), floats(1, 10)).tolist() == [2, 40]
    assert gradient(floats(1, 2), sens=floats(0, 1)).tolist() == [0, 4]
