"""What gradient hooks see. The expected values are those of MindSpore 2.7.1."""

import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import nn, ops

X, Y = floats(2), floats(5)


class Watched(nn.Cell):
    """Computes `function(w, *inputs)`, and keeps what its backward hooks see."""

    def __init__(self, function, seen=None):
        super().__init__()
        self.function, self.w = function, ms.Parameter(floats(3), "w")
        self.seen = [] if seen is None else seen
        self.register_backward_pre_hook(lambda cell, outputs: cell.seen.append(outputs))
        self.handle = self.register_backward_hook(lambda cell, *gradients: cell.seen.append(gradients))

    def construct(self, *inputs, **keywords):
        return self.function(self.w, *inputs, **keywords)


def scaled(w, x):
    return x * w


def numbers(value):
    if isinstance(value, ms.Tensor):
        return value.item()
    return value and type(value)(map(numbers, value))


@pytest.fixture
def outcome(mode, monkeypatch):
    """The gradient of a function, and what the hooks of a Cell saw meanwhile."""
    monkeypatch.setenv("ZOOSPORE_FUSE", "0")

    def run(cell, gradient, *inputs):
        result = mode(gradient)(*inputs)
        return numbers(result), numbers(cell.seen)

    return run


@pytest.mark.parametrize("recomputed", [False, True])
def test_backward_hooks_lie_between_the_pre_hook_and_the_caller(outcome, recomputed):
    cell = Watched(scaled)
    cell.register_forward_pre_hook(lambda cell, inputs: inputs[0] * 7)
    cell.register_forward_hook(lambda cell, inputs, output: output * 2 + inputs[0] * 10)
    if recomputed:
        cell.recompute()
    assert outcome(cell, ms.grad(cell), X) == (112, [(1,), ((16,), (1,))])


def test_what_a_forward_hook_keeps_adds_to_the_gradient_of_the_inputs_alone(outcome):
    cell, kept = Watched(scaled), []
    cell.register_forward_hook(lambda cell, inputs, output: kept.append(output))
    assert outcome(cell, ms.grad(lambda x: cell(x) + kept.pop() * 10), X) == (33, [(1,), ((33,), (1,))])


def test_tensor_hooks_from_a_forward_hook_run_between_the_cells_own(outcome):
    def watch(cell, inputs, output):
        output.register_hook(lambda gradient: gradient * 10)
        inputs[0].register_hook(lambda gradient: gradient * 2)

    cell = Watched(scaled)
    cell.register_forward_hook(watch)
    assert outcome(cell, ms.grad(lambda x: cell(x) + x), X) == (61, [(1,), ((60,), (1,))])


@pytest.mark.parametrize(
    ("function", "inputs", "positions"),
    [
        (scaled, [X], None),
        (lambda w: w * 2, [], None),
        (lambda w, x: w * x.float(), [ms.Tensor([2])], None),
        (lambda w, x: w * ops.stop_gradient(x), [X], 0),
    ],
)
def test_a_hook_is_called_though_the_gradient_reaches_no_input(outcome, function, inputs, positions):
    cell = Watched(function)
    assert outcome(cell, ms.grad(cell, positions, cell.w), *inputs)[1] == [(1,), ((None,), (1,))]


def test_the_hook_of_a_first_layer_comes_before_that_of_its_network(outcome):
    first = Watched(scaled)
    net = Watched(lambda w, x: first(x) * 4, first.seen)
    seen = [(1,), (4,), ((None,), (4,)), ((None,), (1,))]
    assert outcome(net, ms.grad(net, None, first.w), X) == (8, seen)


def test_an_error_in_the_hook_of_a_first_layer_is_raised():
    cell = Watched(scaled)
    cell.register_backward_hook(lambda cell, inputs, outputs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ms.grad(cell, None, cell.w)(X)


def test_hooks_leave_out_what_lies_in_containers(outcome):
    def step(w, x, state):
        state.append(x * 4)
        return x * 2, (state[0] * 3,)

    def loss(x, y):
        output, (carried,) = cell(x, state := [y])
        return output + carried * 2 + state[1] * 3

    cell = Watched(step)
    assert outcome(cell, ms.grad(loss, (0, 1)), X, Y) == ((14, 6), [(1,), ((14,), (1,))])


def test_each_hook_sees_what_the_one_before_gave(outcome):
    cell = Watched(lambda w, x, y: x * y)
    cell.register_backward_pre_hook(lambda cell, outputs: outputs[0] * 10)
    cell.register_backward_hook(lambda cell, inputs, outputs: (inputs[0] + 1, None))
    cell.register_backward_hook(lambda cell, inputs, outputs: cell.seen.append(inputs))
    assert outcome(cell, ms.grad(cell, (0, 1)), X, Y) == ((51, 0), [(1,), ((50, 20), (10,)), (51, None)])


def test_a_hook_that_is_removed_before_the_backward_pass_is_not_called():
    cell = Watched(scaled)
    pull = ms.vjp(cell, X)[1]
    cell.handle.remove()
    assert numbers((pull(Y), cell.seen)) == ((15,), [(5,)])


def in_place(gradient):
    gradient.mul_(10)


def hooked_tensor(x):
    x.register_hook(in_place)
    return x


IDENTITY = nn.Identity()
IDENTITY.register_backward_pre_hook(lambda cell, outputs: in_place(*outputs))


@pytest.mark.parametrize("hooked", [hooked_tensor, IDENTITY, ops.InsertGradientOf(in_place)])
def test_a_hook_that_writes_in_place_changes_no_other_gradient(mode, hooked):
    gradient = ms.grad(lambda x, y: (y * 1 + hooked(x * 2)).sum(), (0, 1))
    assert_close(mode(gradient)(floats(1, 2), floats(3, 4)), (floats(20, 20), floats(1, 1)))


def hooked_after_a_use(x):
    y = x * 2
    z = y * 3
    y.register_hook(lambda gradient: gradient * 10)
    return z


def hooked_argument(x):
    x.register_hook(lambda gradient: gradient * 10)
    return x * 5


@pytest.mark.filterwarnings("ignore::zoospore.FallbackWarning")
@pytest.mark.parametrize(("function", "slope"), [(hooked_after_a_use, 61), (hooked_argument, 60)])
def test_a_hook_in_a_compiled_function_sees_every_use_of_its_tensor(function, slope):
    compiled = ms.jit(function)
    assert numbers(ms.grad(lambda x: compiled(x) + x)(X)) == slope


def test_a_parameter_keeps_a_hook_that_it_got_during_a_gradient():
    w = ms.Parameter(X, "w")
    assert numbers(ms.grad(lambda: w.register_hook(lambda g: g * 10) and w * 2, None, w)()) == 20
    assert numbers(ms.grad(lambda: w * 2, None, w)()) == 20


def test_a_weights_hook_runs_though_the_weight_is_unused_and_a_twin_is_removed(outcome):
    cell, hook = Watched(lambda w, x: x), lambda gradient: gradient + 1
    cell.w.register_hook(hook)
    cell.w.register_hook(hook).remove()
    assert outcome(cell, ms.grad(cell, None, cell.w), X)[0] == 1
