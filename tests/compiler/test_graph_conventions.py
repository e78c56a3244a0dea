"""What MindSpore's gradients and graphs do beyond Python."""

import warnings

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, floats, normal

import zoospore as ms
from zoospore import Parameter, Tensor, grad, mutable, nn, ops

X = floats(1, 2)
ALL = ops.GradOperation(get_all=True)
WITH_SENS = ops.GradOperation(get_all=True, sens_param=True)


def product(x, y):
    return x * y


def test_outputs_that_are_no_tensors_may_be_given_gradients(mode):
    gradient = mode(WITH_SENS(lambda x, y: (x * 2, 3, None, y)))
    assert_close(gradient(X, X, (X, 1, None, X * 3)), (X * 2, X * 3))
    assert_close(gradient(X, X, (X, X * 3)), (X * 2, X * 3))
    with pytest.raises(ValueError, match="2 outputs, but 3"):
        gradient(X, X, (X, X, X))


def test_the_gradients_of_a_dict_go_by_its_keys():
    gradient = WITH_SENS(lambda x: {"a": x * 2, "b": x * 3})
    assert_close(gradient(floats(1), {"b": floats(10), "a": floats(1)}), [floats(32)])


def test_a_sparse_output_takes_a_sparse_gradient():
    dense = Tensor([[0.0, 1.0], [2.0, 0.0]])
    assert_close(WITH_SENS(Tensor.to_csr)(dense, (dense * 3).to_csr()), [dense * 3])


def test_keywords_follow_the_positional_arguments(mode):
    def function(x, y=2, *, scale=3):
        return x * y * scale

    assert_close(mode(ALL(function))(floats(1), y=floats(2), scale=floats(4)), [[8], [4], [2]])
    assert_close(mode(grad(function, 1))(floats(1), scale=floats(4)), [2])


def test_a_keyword_has_its_gradient_after_a_recorded_pass():
    class Product(nn.Cell):
        def construct(self, x, y):
            return x * y

    net, y = Product().set_grad(), X * 3
    net(X, y=y)
    assert_close(ALL(net)(X, y=y), (y, X))


def test_the_default_position_needs_no_argument():
    weight = Parameter(X)
    assert_close(grad(lambda: weight * weight, weights=weight)(), ((), X * 2))


def test_mutable_numbers_have_a_place_among_the_gradients_of_a_graph():
    assert_close(ALL(product)(X, mutable(3.0)), [[3, 3]])
    assert ms.jit(ALL(product), fullgraph=True)(X, mutable(3.0))[1:] == (0.0,)
    joined = ms.jit(WITH_SENS(lambda a, b: (a + b, len(a))), fullgraph=True)
    assert joined(mutable((7, 8), True), mutable((9,), True), ((1, 2, 3), 1)) == ((1, 2), (3,))


def test_a_number_that_a_graph_computes_is_not_mutable():
    assert len(ms.jit(lambda x: ALL(product)(x, float(x[0])), fullgraph=True)(X)) == 1


def test_grad_for_scalar_differentiates_by_numbers():
    ms.set_context(mode=ms.GRAPH_MODE, grad_for_scalar=True)
    try:
        assert ALL(product)(2.0, 3.0) == (3.0, 2.0)
    finally:
        ms.set_context(grad_for_scalar=False)
    assert ALL(product)(2.0, 3.0) == ()


def test_a_constant_argument_has_no_gradient_in_a_graph():
    constant, gradient = Tensor([3.0, 4.0], const_arg=True), ms.jit(ALL(product), fullgraph=True)
    assert_close(gradient(constant, X), [constant])
    assert_close(gradient(mutable(constant), X), (X, constant))


def test_a_mutable_int_is_an_index():
    assert_close(normal(2, 3)[mutable((1, 2))], normal(2, 3)[1, 2])


def assigning(weight):
    def function(x):
        if x.sum() > 0:
            ops.assign(weight, x * x)
            x = x * weight
        return x

    return function


@pytest.mark.parametrize("compiled", ["nothing", "the gradient", "the function"])
def test_a_weight_that_is_read_after_a_write_has_a_gradient(compiled):
    function = assigning(weight := Parameter(floats(5, 5)))
    inner = ms.jit(function, fullgraph=True) if compiled == "the function" else function
    gradient = grad(lambda x: inner(x), 0, weight)
    gradient = ms.jit(gradient, fullgraph=True) if compiled == "the gradient" else gradient
    assert_close(gradient(X), (X * X, X))


def quantised(x):
    return ops.clamp(x.astype(ms.int32), -2, 2).astype(ms.float32) * 2.5


def under_a_condition(x):
    return quantised(x) if x[0] > 0 else x


@pytest.mark.parametrize(
    "function",
    [quantised, under_a_condition, lambda x: ms.jit(quantised)(x), lambda x: ms.recompute(quantised, x)],
)
def test_a_gradient_passes_a_cast_to_integers(function, context_mode):
    with warnings.catch_warnings(action="ignore", category=ms.FallbackWarning):
        assert_close(grad(function)(floats(1.5, 0, 7)), [2, 2, 0])


def test_a_cast_to_indices_breaks_no_graph():
    def lookup(x):
        if x[0] > 0:
            x = x[(x * 0.6).astype(ms.int32)] * x.floor().astype(ms.int32)
        return x

    assert_close(ms.jit(grad(lookup), fullgraph=True)(X), grad(lookup)(X))
    assert_close(grad(lambda x: ms.jit(lookup, fullgraph=True)(x))(X), [1, 2])


def test_a_graph_finds_a_whole_tensor_in_a_sequence():
    has = ms.jit(lambda x: x in ("a", 1, floats(1, 2, 3), X), fullgraph=True)
    assert (has(X + 0), has(X + 1)) == (True, False)


def test_a_graph_treats_a_dict_as_mindspore_does():
    function = ms.jit(lambda d: (d.has_key("a"), d.has_key("c"), d.values()[1]), fullgraph=True)
    assert_close(function({"a": X, "b": X * 2}), (True, False, X * 2))


def test_an_exception_may_show_a_tensor():
    def refuse(message):
        raise ValueError(message)

    with pytest.raises(ValueError, match=r"not \[1. 2.\]"):
        ms.jit(lambda x: refuse(f"not {x}"))(X)


def test_declared_inputs_bind_only_a_graph():
    net = nn.ReLU()
    net.set_inputs(Tensor(shape=[None, None], dtype=ms.float32))
    assert_close(net(X), X)
    ms.set_context(mode=ms.GRAPH_MODE)
    with pytest.raises(ValueError, match=r"set_inputs declared input 0 with shape \(-1, -1\)"):
        net(X)
    compiled = ms.jit(ms.enable_dynamic(x=Tensor(shape=[None, 2], dtype=ms.float32))(lambda x: x + 1))
    with pytest.raises(ValueError, match="enable_dynamic declared"):
        compiled(normal(2, 3))


def test_a_bprop_may_give_more_gradients_but_no_other_shapes():
    class Doubled(nn.Cell):
        def construct(self, x):
            return x

        def bprop(self, x, out, dout):
            return dout[:2] * 2, dout

    assert_close(grad(Doubled())(X), [2, 2])
    with pytest.raises(ValueError, match=r"Doubled.bprop has shape \(2,\), but its tensor has shape \(3,\)"):
        grad(Doubled())(normal(3))


def test_the_private_helpers_of_composite():
    from zoospore.ops import composite

    assert_close(composite.zeros_like((X, [1.5])), (X * 0, [0.0]))
    assert_close(composite.hyper_add((X, 1), composite.ones_like((X, 7))), (X + 1, 2))
    assert_close(composite._Grad(get_by_position=True, get_value=True)(product, None, (1,))(X, X * 3)[1], X)


def test_a_multitype_function_takes_dtypes_for_names():
    function = ops.MultitypeFuncGraph("pick")
    function.register(ms.int_, "Slice", ms.tensor_type)(lambda n, part, x: n * x[part])
    np.testing.assert_array_equal(function(2, slice(1), X).asnumpy(), [2])


def test_parameters_may_pass_their_values_on():
    a, b = Parameter(X), Parameter(X * 5)

    @ms.jit(fullgraph=True)
    def shift():
        following = a + 1
        ops.assign(b, a)
        ops.assign(a, following)

    shift()
    assert_close((a, b), (X + 1, X))


def test_a_selection_takes_a_gradient_of_a_fixed_size():
    gradient = ms.jit(WITH_SENS(lambda x: x[x > 0] * 2), fullgraph=True)
    assert_close(gradient(floats(1, -1, 3), X), [[2, 0, 4]])
    with pytest.raises(ValueError, match="but its gradient has shape"):
        gradient(floats(1, 1, 3), X)


class Switch(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = nn.CellList([nn.ReLU(), nn.Dense(2, 2), nn.Tanh()])

    def construct(self, x, index):
        return (ops.neg, ops.sin)[index % 2](self.layers[index](x))


def test_a_tensor_chooses_the_layer_within_one_graph():
    net = Switch()
    gradient = ms.value_and_grad(net, 0, net.trainable_params())
    assert_compiles_alike(gradient, *((X, Tensor(index)) for index in (0, 1, 2, -2)))
    with pytest.raises(IndexError):
        ms.jit(gradient, fullgraph=True)(X, Tensor(3))


def test_a_layer_that_a_tensor_may_choose_can_be_replaced():
    net = Switch()
    compiled = ms.jit(net, fullgraph=True)
    compiled(X, Tensor(2))
    net.layers[2] = nn.Sigmoid()
    assert_close(compiled(X, Tensor(2)), -ops.sigmoid(X))


def test_a_call_may_give_more_results_than_targets():
    def product(x):
        first, second = ops.unstack(x)
        return first * second

    with pytest.warns(UserWarning, match="4 items is unpacked into 2"):
        assert ms.jit(product, fullgraph=True)(ops.arange(2, 6)) == 6


def test_a_shape_may_have_more_sizes_than_targets_unless_the_error_is_caught():
    def rows(x):
        height, _ = x.shape
        return x + height

    def rows_of_a_matrix(x):
        try:
            height, _ = x.shape
        except ValueError:
            height = 0
        return x + height

    x = ms.ops.zeros((2, 1, 1))
    with pytest.warns(UserWarning, match="3 items is unpacked into 2"):
        assert ms.jit(rows, fullgraph=True)(x).sum() == 4
    assert ms.jit(rows_of_a_matrix)(x).sum() == 0
