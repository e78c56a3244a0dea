"""A layer, batch normalisation and an activation in one Cell."""

from typing import Any

from zoospore._cell.cell import Cell
from zoospore._eager.operators.nn.windows import Sizes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.activations import LeakyReLU, get_activation
from zoospore.nn._layers.basic import Dense
from zoospore.nn._layers.convolution import Conv2d
from zoospore.nn._layers.normalization import BatchNorm1d, BatchNorm2d


def _activation(layer: str, activation: Any, alpha: float) -> Any:
    if isinstance(activation, str):
        return LeakyReLU(alpha) if activation == "leakyrelu" else get_activation(activation, layer)
    if not (activation is None or callable(activation)):
        raise TypeError(f"For '{layer}', 'activation' must be a name or callable, but got {activation!r}.")
    return activation


class Conv2dBnAct(Cell):
    """A convolution, optional batch normalisation and an activation. `after_fake` marks it for quantisers."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = "normal",
        bias_init: Any = "zeros",
        has_bn: bool = False,
        momentum: float = 0.997,
        eps: float = 1e-5,
        activation: Any = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        settings = kernel_size, stride, pad_mode, padding, dilation, group, has_bias, weight_init, bias_init
        self.conv = Conv2d(in_channels, out_channels, *settings)
        self.has_bn, self.has_act, self.after_fake = has_bn, activation is not None, after_fake
        if has_bn:
            self.batchnorm = BatchNorm2d(out_channels, eps, momentum)
        self.activation = _activation("Conv2dBnAct", activation, alpha)

    def construct(self, x: Tensor) -> Any:
        y = self.batchnorm(self.conv(x)) if self.has_bn else self.conv(x)
        return self.activation(y) if self.has_act else y


class DenseBnAct(Cell):
    """Dense, optional batch normalisation and an activation. `after_fake` marks it for quantisers."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = "normal",
        bias_init: Any = "zeros",
        has_bias: bool = True,
        has_bn: bool = False,
        momentum: float = 0.9,
        eps: float = 1e-5,
        activation: Any = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        self.dense = Dense(in_channels, out_channels, weight_init, bias_init, has_bias)
        self.has_bn, self.has_act, self.after_fake = has_bn, activation is not None, after_fake
        if has_bn:
            self.batchnorm = BatchNorm1d(out_channels, eps, momentum)
        self.activation = _activation("DenseBnAct", activation, alpha)

    def construct(self, x: Tensor) -> Any:
        y = self.batchnorm(self.dense(x)) if self.has_bn else self.dense(x)
        return self.activation(y) if self.has_act else y
