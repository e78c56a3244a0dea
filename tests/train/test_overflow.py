import numpy as np
import pytest
from helpers import assert_close, floats, graph_is_slow
from zoospore.ops.operations.math_ops import NPUClearFloatStatusV2, NPUGetFloatStatusV2
from zoospore.ops.operations.nn_ops import AllFinite

import zoospore as ms
from zoospore import amp, nn, ops

LARGEST = 65504


def halves(*values):
    return floats(*values).half()


def test_a_status_hears_of_what_is_tied_to_it(mode):
    @mode
    def doubling_overflows(x):
        status = ops.zeros(8, ms.int32)
        x = ops.depend(x, NPUClearFloatStatusV2()(status))
        return NPUGetFloatStatusV2()(ops.Depend()(status, (x + x, None))).any()

    values = [1, LARGEST, 2, np.nan, 3]
    assert [bool(doubling_overflows(halves(1, value))) for value in values] == [0, 1, 0, 1, 0]


class RegisterStep(nn.TrainOneStepCell):
    """It ties nothing to the status, as programs for PyNative mode do."""

    def construct(self, x, scale):
        status = ops.NPUAllocFloatStatus()()
        ops.NPUClearFloatStatus()(status)
        gradients = self.grad(self.network, self.weights)(x, scale)
        ops.NPUGetFloatStatus()(status)
        overflow = status.sum() >= 1
        if not overflow:
            self.optimizer(tuple([gradient / scale for gradient in gradients]))
        return overflow


@graph_is_slow
def test_a_gradient_sets_the_register(context_mode):
    network = nn.Dense(1, 1, "ones", has_bias=False).to_float(ms.float16)
    step = RegisterStep(network, nn.SGD(network.trainable_params(), 0.125))
    flags = [bool(step(floats([2]), floats([scale]))) for scale in (4, 40000, 8)]
    assert flags == [False, True, False]
    assert_close(network.weight, 1 - 2 * 0.125 * 2)


def test_a_compiled_gradient_sets_it_from_the_first_clearing_on():
    gradient, status = ms.jit(ms.grad(ops.sqrt), fullgraph=True), ops.zeros(8, ms.int32)
    gradient(floats(0))
    NPUClearFloatStatusV2()(status)
    readings = []
    for value in (1, 0, 1):
        gradient(floats(value))
        readings.append(NPUGetFloatStatusV2()(status).tolist())
    assert readings == [[0] * 8, [1] * 8, [1] * 8]


def test_all_finite_and_unscaling_take_sparse_gradients():
    def gradients(value):
        return floats(1), ms.RowTensor(ms.Tensor([2]), floats([value]), (3, 1))

    assert [bool(AllFinite()(gradients(value))) for value in (1, np.inf)] == [False, True]
    rows = amp.StaticLossScaler(4).unscale(gradients(8))[1]
    assert_close((rows.indices, rows.values), ([2], [[2]]))


@pytest.mark.parametrize(
    ("error", "operator", "status"),
    [
        (TypeError, NPUGetFloatStatusV2, ops.zeros(8)),
        (ValueError, NPUClearFloatStatusV2, ops.zeros(4, ms.int32)),
        (TypeError, ops.NPUGetFloatStatus, ops.zeros(8, ms.int32)),
        (TypeError, ops.NPUClearFloatStatus, 0),
    ],
)
def test_a_wrong_status_is_refused(error, operator, status):
    with pytest.raises(error, match=operator.__name__):
        operator()(status)
