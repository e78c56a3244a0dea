"""Layers with PyTorch's signatures and parameter names."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.mint.nn import functional
from zoospore.mint.nn._layers.activations import (
    ELU, GELU, GLU, Hardtanh, ReLU, ReLU6, SiLU, Softmax, Threshold,
)
from zoospore.mint.nn._layers.arrays import ZeroPad1d, ZeroPad3d
from zoospore.nn._layers.activations import (
    HShrink as Hardshrink, HSigmoid as Hardsigmoid, HSwish as Hardswish, LogSigmoid,
    LogSoftmaxExt as LogSoftmax, Mish, PReLUExt as PReLU, SeLU as SELU, Sigmoid, SoftShrink as Softshrink,
    Tanh,
)
from zoospore.nn._layers.arrays import PixelShuffle
from zoospore.nn._layers.basic import Flatten, Identity, Linear
from zoospore.nn._layers.dropout import Dropout2dExt as Dropout2d, DropoutExt as Dropout
from zoospore.nn._layers.padding import (
    ConstantPad1d, ConstantPad2d, ConstantPad3d, ReflectionPad1d, ReflectionPad2d, ReflectionPad3d,
    ReplicationPad1d, ReplicationPad2d, ReplicationPad3d, ZeroPad2d,
)

__all__ = [
    "ConstantPad1d", "ConstantPad2d", "ConstantPad3d", "Dropout", "Dropout2d", "ELU", "Flatten", "GELU",
    "GLU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "Identity", "Linear", "LogSigmoid",
    "LogSoftmax", "Mish", "PReLU", "PixelShuffle", "ReLU", "ReLU6", "ReflectionPad1d", "ReflectionPad2d",
    "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "SELU", "SiLU", "Sigmoid",
    "Softmax", "Softshrink", "Tanh", "Threshold", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d", "functional",
]
# fmt: on
