"""The private names with which libraries write gradients, optimizers and mixed precision of their own."""

import pytest
import torch
from helpers import assert_close, assert_compiles_alike, floats, normal
from zoospore._c_expression.amp import AmpLevel, create_amp_strategy
from zoospore.common.api import _function_forbid_reuse
from zoospore.ops.function import nn_func

import zoospore as ms
from zoospore import nn, ops


class ScaledExp(ms.common._Function):
    """Keeps an output, a tensor of its own and a number, and doubles the true gradient."""

    @staticmethod
    def forward(ctx, x, scale):
        y = x.exp() * scale
        ctx.save_for_backward(y)
        ctx.half, ctx.factor = x * 0 + 0.5, 4
        signs = x.sign()
        ctx.mark_non_differentiable(signs)
        return y, "label", signs

    @staticmethod
    def backward(ctx, gradient, of_label, of_signs):
        assert ctx.needs_input_grad == (True, False) and of_label is None
        return gradient * ctx.saved_tensors[0] * ctx.half * ctx.factor + of_signs, None


def scaled_exp(x):
    y, _, signs = ScaledExp.apply(x, 3.0)
    return (y + signs).sum()


def test_a_function_has_its_own_first_and_second_gradient():
    x = normal(3)
    assert ScaledExp.apply(x, 3.0)[1] == "label"
    assert_close(ms.grad(scaled_exp)(x), 6 * x.exp())
    assert_close(ms.grad(lambda x: ms.grad(scaled_exp)(x).sum())(x), 12 * x.exp())


def test_a_function_compiles_also_under_a_tensor_condition():
    def branching(x):
        return scaled_exp(x) if x.sum() > 0 else scaled_exp(-2 * x)

    assert_compiles_alike(ms.grad(branching), floats(1, 2), floats(-1, 0.5))


def test_a_function_may_write_to_its_input():
    class Double(ms.common._Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(2)

        @staticmethod
        def backward(ctx, gradient):
            return gradient * 5

    def through_the_input(x):
        y = x + 1
        Double.apply(y)
        return y.sum()

    assert_close(ms.value_and_grad(through_the_input)(floats(1, 2)), (10, [5, 5]))
    assert_compiles_alike(ms.value_and_grad(through_the_input), floats(1, 2))


def test_a_function_must_give_a_gradient_for_each_input():
    class Short(ScaledExp):
        @staticmethod
        def backward(ctx, *gradients):
            return gradients[0]

    with pytest.raises(TypeError, match=r"Short\.backward must return 2 gradients, but gave 1"):
        ms.grad(lambda x: Short.apply(x, 1.0)[0].sum())(normal(2))


@pytest.mark.parametrize("flag", [False, True])
def test_the_adamw_primitive_follows_pytorch(flag):
    weight, *state = map(ms.Parameter, [normal(4), ops.zeros(4), ops.zeros(4), ops.zeros(4)])
    expected = torch.tensor(weight.numpy().copy())
    reference = torch.optim.AdamW([expected], 0.1, (0.9, 0.5), 1e-3, 0.2, amsgrad=flag, maximize=flag)
    for step in range(3):
        gradient = normal(4, seed=step + 1)
        ops.auto_generate.AdamW()(
            weight, *state, gradient, floats(step), 0.1, 0.9, 0.5, 0.2, 1e-3, flag, flag
        )
        expected.grad = torch.tensor(gradient.numpy())
        reference.step()
    assert_close(weight, expected.numpy())


@pytest.mark.parametrize(
    ("level", "dtype"),
    [(AmpLevel.AmpO0, ms.float32), (AmpLevel.AmpO3, ms.bfloat16), (AmpLevel.AmpAuto, ms.bfloat16)],
)
def test_a_strategy_of_mixed_precision_applies_when_it_is_assigned(level, dtype):
    net = nn.Dense(3, 2)
    net.amp_strategy = create_amp_strategy(level, ms.bfloat16, [], [])
    assert net.amp_strategy.get_amp_level() is level
    assert (net(normal(1, 3)).dtype, net.weight.dtype) == (dtype, ms.float32)
    with pytest.raises(NotImplementedError, match="lists of operators"):
        create_amp_strategy(level, ms.bfloat16, [("MatMul", [])], [])


def test_the_steps_of_interpolate_give_its_size():
    x = normal(1, 1, 3, 5)
    for scale in (2.0, 1.5, (0.7, 3.0)):
        factors = nn_func._interploate_ext_make_tuple(x, scale)
        expected = ms.mint.nn.functional.interpolate(x, scale_factor=scale).shape[2:]
        assert nn_func._interpolate_ext_scale_factor_convert_size(x, factors) == expected


def test_two_calls_of_a_random_function_draw_apart_in_a_graph():
    draw = _function_forbid_reuse(lambda x: ops.rand_like(x))
    ms.set_context(mode=ms.GRAPH_MODE)
    assert ms.context._get_mode() == ms.GRAPH_MODE
    assert ms.jit(lambda x: (draw(x) != draw(x)).all(), fullgraph=True)(normal(4))
