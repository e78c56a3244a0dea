"""Parameters whose values wait until they are used."""

import copy

import numpy as np
import pytest
from helpers import assert_close

import zoospore as ms
from zoospore import Parameter, nn, ops
from zoospore._core.lazy_data import source_of
from zoospore.common.initializer import Normal, initializer

NAMES = ["normal", "uniform", "truncatednormal", "xavier_normal", "he_uniform", "variance_scaling", "ones", 3]


@pytest.mark.parametrize("init", NAMES)
def test_any_part_has_the_values_of_an_eager_draw(init):
    shape, dtype = (700, 3, 401), ms.bfloat16 if init == "uniform" else ms.float32
    ms.set_seed(1)
    expected, following = initializer(init, shape, dtype).float().asnumpy(), np.random.rand()
    ms.set_seed(1)
    with nn.no_init_parameters():
        weight = Parameter(initializer(init, shape, dtype))
    assert (weight.shape, weight.dtype, weight.size, np.random.rand()) == (
        shape,
        dtype,
        expected.size,
        following,
    )
    region = slice(340, 360), slice(1, 3), slice(199, 401)
    assert_close(source_of(weight).part(region).float().numpy(), expected[region], 0)
    assert_close(weight.float(), expected, 0)
    assert source_of(weight) is None and type(weight) is Parameter


def test_tiles_are_independent():
    values = initializer(Normal(1), (1024, 1024)).asnumpy().reshape(2, 512, 2, 512).swapaxes(1, 2)
    assert_close(np.corrcoef(values.reshape(4, -1)), np.eye(4), 0.01)


def test_a_subclass_that_fills_otherwise_is_drawn_at_once():
    class Counting(Normal):
        def _initialize(self, arr):
            arr[:] = range(len(arr))

    with nn.no_init_parameters():
        assert initializer(Counting(), 3).tolist() == [0, 1, 2]


def test_setting_up_and_loading_draw_nothing(context_mode):
    ms.save_checkpoint(saved := nn.Dense(64, 32), "dense.ckpt")
    with nn.no_init_parameters():
        net = copy.deepcopy(nn.Dense(64, 32))
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params()))
        ms.load_checkpoint("dense.ckpt", net)
    half = net.weight.clone()
    half.set_dtype(ms.float16)
    x, y = ops.ones((2, 64)), ops.zeros((2, 32))
    ms.explain(step, x, y)
    assert all(map(source_of, [net.weight, half, *step.optimizer.moment1]))
    assert_close(step(x, y), nn.MSELoss()(saved(x), y))
    assert_close(half, saved.weight.astype(ms.float16), 0)
