import numpy as np
import pytest
from helpers import assert_close, floats, normal
from training import batches, parts

import zoospore as ms
from zoospore import amp, boost, nn, ops
from zoospore._jit.flops import count_flops

FINITE = [1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 1]
#: What MindSpore makes of a scale of 4, with a factor and a window of 2.
SCALES = [4, 8, 8, 16, 16, 8, 4, 2, 1, 1, 1, 2, 2]
X, Y = map(ms.Tensor, batches(1)[0])


def step_of(kind, *args):
    network, loss, optimizer = parts()
    return kind(nn.WithLossCell(network, loss), optimizer, *args)


def test_sens_scales_the_gradients(context_mode):
    (loss, plain), (same, scaled) = (step_of(nn.TrainOneStepCell, sens, True)(X, Y) for sens in (None, 8))
    assert_close((same, scaled), (loss, {name: gradient * 8 for name, gradient in plain.items()}))


def test_an_overflow_skips_the_update_and_moves_the_scale(context_mode):
    step, plain = (
        step_of(nn.TrainOneStepWithLossScaleCell, nn.DynamicLossScaleUpdateCell(4, 2, 2)),
        step_of(nn.TrainOneStepCell),
    )
    results = [step(X if finite else X * np.inf, Y) for finite in FINITE]
    assert [(not overflow, float(scale)) for _, overflow, scale in results] == list(
        zip(FINITE, SCALES, strict=True)
    )
    for _ in range(sum(FINITE)):
        plain(X, Y)
    assert_close(step.weights, plain.weights)


class Clipping(nn.TrainOneStepWithLossScaleCell):
    def construct(self, x, y):
        loss = self.network(x, y)
        status, sens = self.start_overflow_check(loss, self.scale_sense)
        gradients = self.grad(self.network, self.weights)(x, y, sens.astype(loss.dtype))
        gradients = self.grad_reducer(self.hyper_map(lambda each: (each / sens).clip(-0.01, 0.01), gradients))
        if not self.process_loss_scale(self.get_overflow_status(status, gradients)):
            self.optimizer(gradients)
        return loss


def test_a_subclass_has_the_parts_of_a_step(context_mode):
    step = step_of(Clipping, floats(2))
    step.set_sense_scale(floats(64))
    step(X * np.nan, Y)
    step(X, Y)
    assert_close(step.weights[1], floats(0.001, 0.001, -0.001))


def test_scalers_and_managers_move_alike(mode):
    scaler, manager = amp.DynamicLossScaler(4, 2, 2), amp.DynamicLossScaleManager(4, 2, 2)
    adjust = mode(lambda gradient: scaler.adjust(amp.all_finite((X, gradient))))
    for finite, scale in zip(FINITE, SCALES, strict=True):
        adjust(floats(1, 1 if finite else np.nan))
        manager.update_loss_scale(not finite)
        assert float(scaler.scale_value) == manager.get_loss_scale() == scale


def test_a_scale_may_exceed_float16(mode):
    scaler, small = amp.StaticLossScaler(2**17), floats(2**-10).half()
    assert_close(mode(scaler.scale)(small), floats(128).half())
    assert_close(mode(lambda x: scaler.unscale((scaler.scale(x),)))(small), (small,))


def test_accumulated_gradients_are_unscaled(mode):
    scaler, sums = amp.StaticLossScaler(4), ms.ParameterTuple([ms.Parameter(floats(8), "sum")])
    assert_close(mode(lambda: scaler.unscale(sums))(), (floats(2),))


def test_endless_overflow_is_an_error():
    manager = amp.DynamicLossScaleManager()
    with pytest.raises(RuntimeError, match="in a row"):
        for _ in range(1001):
            manager.update_loss_scale(True)


def test_accumulation_equals_a_larger_batch(context_mode):
    network, loss, optimizer = parts()
    accumulate, whole = boost.GradientAccumulation(2, optimizer), step_of(nn.TrainOneStepCell)
    gradients = ms.value_and_grad(nn.WithLossCell(network, loss), None, optimizer.parameters)
    for _ in range(2):
        accumulate(*gradients(X[:1], Y[:1]))
        accumulate(*gradients(X[1:], Y[1:]))
        whole(X, Y)
    assert_close(optimizer.parameters, whole.weights)


def test_gradient_cells(context_mode):
    network, x = nn.Dense(2, 1, weight_init="ones", has_bias=False), floats([1, 2], [3, 4])
    weights, sens = ms.ParameterTuple(network.trainable_params()), floats([1], [10])
    assert_close(
        nn.ForwardValueAndGrad(network, weights, True, True, True)(x, sens),
        (floats([3], [7]), ((floats([1, 1], [10, 10]),), (floats([31, 42]),))),
    )
    assert_close(nn.ForwardValueAndGrad(network)(x)[1], ops.ones((2, 2)))
    assert_close(nn.WithGradCell(network, nn.L1Loss("sum"))(x, sens), (floats([-2, -2]),))
    nn.ParameterUpdate(network.weight)(x[:1])
    assert_close(network.weight, x[:1])


@pytest.mark.parametrize(("time", "merged"), [(1, None), (1, 0), (0, 1), (-3, None)])
def test_time_distributed(time, merged, context_mode):
    layer, x = nn.Dense(4, 5), normal(2, 3, 4)
    assert_close(
        nn.TimeDistributed(layer, time, merged)(x),
        x.asnumpy() @ layer.weight.asnumpy().T + layer.bias.asnumpy(),
    )


@pytest.mark.parametrize("kind", [nn.MicroBatchInterleaved, nn.GradAccumulationCell])
def test_pieces_of_a_batch_are_summed(kind, context_mode):
    assert_close(kind(nn.L1Loss(), 2)(floats(1, 3, 5, 7), floats(0, 0, 0, 0)), 8)
    with pytest.raises(ValueError, match="equal pieces"):
        kind(nn.Identity(), 2)(floats(1, 2, 3))


class Noisy(nn.Cell):
    def __init__(self):
        super().__init__()
        self.norm, self.dropout, self.weight = nn.BatchNorm1d(4), nn.Dropout(p=0.5), ms.Parameter(ops.ones(4))

    def construct(self, x):
        return (self.dropout(x) * self.weight).sum() + 0 * self.norm(x).sum()


class LossThenGradient(nn.TrainOneStepCell):
    def construct(self, x):
        loss = self.network(x)
        return loss, self.grad(self.network, self.weights)(x, ops.ones_like(loss))[0].sum()


class FallingBack(LossThenGradient):
    def construct(self, x):
        return super().construct(ms.Tensor(x.asnumpy()))


@pytest.mark.filterwarnings("ignore::zoospore.FallbackWarning")
@pytest.mark.parametrize("kind", [LossThenGradient, FallingBack])
def test_a_loss_and_then_its_gradient_are_one_pass(kind, context_mode):
    network = Noisy()
    step = kind(network, nn.SGD([network.weight])).set_train()
    losses, gradients = zip(*(step(ops.ones((500, 4))) for _ in range(2)), strict=True)
    assert_close(gradients, losses)
    assert losses[0] != losses[1]
    assert_close(network.norm.moving_mean, 0.19)


def test_a_gradient_by_other_inputs_is_a_pass_of_its_own():
    network = Noisy().set_train().set_grad()
    network(ops.ones((2, 4)))
    ms.grad(network)(ops.ones((2, 4)))
    assert_close(network.norm.moving_mean, 0.19)


def test_the_two_passes_merge_in_a_graph():
    class Step(nn.TrainOneStepCell):
        def construct(self, x, y):
            return self.network(x, y), self.grad(self.network, self.weights)(x, y, 1.0)

    assert count_flops(step_of(Step), (X, Y)) == count_flops(step_of(nn.TrainOneStepCell), (X, Y)) == 96
