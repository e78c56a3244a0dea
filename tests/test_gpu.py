"""Whole programs on a CUDA device, against the same on the CPU."""

import numpy as np
import pytest
from helpers import assert_close, normal, on_device

import zoospore as ms
from zoospore import Tensor, nn, ops

pytestmark = pytest.mark.gpu


class Sequence(nn.Cell):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 8, batch_first=True, bidirectional=True)
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
        self.head = nn.Dense(16, 3)

    def construct(self, x):
        return self.head(self.encoder(self.lstm(x[:, 0])[0]).mean(1))


def images():
    layers = [nn.Conv2d(2, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()]
    return nn.SequentialCell(*layers, nn.Dense(128, 3))


def losses(make, optimizer):
    ms.set_seed(0)
    net = make().set_train()
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer(net.trainable_params()))
    return [step(normal(4, 2, 8, 8), Tensor([0, 2, 1, 1])).item() for _ in range(4)]


@pytest.mark.parametrize("make", [images, Sequence])
@pytest.mark.parametrize("optimizer", [nn.Adam, nn.AdamWeightDecay, nn.SGD])
def test_training(context_mode, make, optimizer):
    with on_device("GPU"):
        on_gpu = losses(make, optimizer)
    assert_close(on_gpu, losses(make, optimizer), 1e-3)


def test_control_flow_and_random_draws(mode):
    def grow(x):
        while x.abs().sum() < 100:
            x = x * 2 + ops.rand(3) if x[0] > 0 else x * -3
        return x

    with on_device("GPU"):
        ms.set_seed(1)
        expected = ms.value_and_grad(grow)(normal(3))
        ms.set_seed(1)
        assert_close(mode(ms.value_and_grad(grow))(normal(3)), expected)
        assert expected[0].device == "GPU"


@pytest.mark.parametrize("level", ["O0", "O2"])
def test_a_model_trains_and_its_checkpoint_moves_to_the_cpu(context_mode, level):
    x, labels = normal(8, 2, 8, 8).asnumpy(), np.arange(8, dtype=np.int32) % 3
    with on_device("GPU"):
        net = images()
        model = ms.Model(net, nn.CrossEntropyLoss(), nn.Adam(net.trainable_params()), amp_level=level)
        model.train(2, ms.dataset.NumpySlicesDataset((x, labels)).batch(4))
        ms.save_checkpoint(net, "net.ckpt")
        on_gpu = model.predict(Tensor(x)).asnumpy()
    net = images()
    ms.load_checkpoint("net.ckpt", net)
    assert_close(net(Tensor(x)).asnumpy(), on_gpu, 2e-2)
