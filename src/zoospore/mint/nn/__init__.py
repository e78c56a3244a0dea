"""Layers with PyTorch's signatures and parameter names."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.mint.nn import functional
from zoospore.mint.nn._layers.activations import (
    ELU, GELU, GLU, Hardtanh, ReLU, ReLU6, SiLU, Softmax, Threshold,
)
from zoospore.nn._layers.activations import (
    HShrink as Hardshrink, HSigmoid as Hardsigmoid, HSwish as Hardswish, LogSigmoid,
    LogSoftmaxExt as LogSoftmax, Mish, PReLUExt as PReLU, SeLU as SELU, Sigmoid, SoftShrink as Softshrink,
    Tanh,
)
from zoospore.nn._layers.basic import Flatten, Identity, Linear
from zoospore.nn._layers.dropout import Dropout2dExt as Dropout2d, DropoutExt as Dropout

__all__ = [
    "Dropout", "Dropout2d", "ELU", "Flatten", "GELU", "GLU", "Hardshrink", "Hardsigmoid", "Hardswish",
    "Hardtanh", "Identity", "Linear", "LogSigmoid", "LogSoftmax", "Mish", "PReLU", "ReLU", "ReLU6", "SELU",
    "SiLU", "Sigmoid", "Softmax", "Softshrink", "Tanh", "Threshold", "functional",
]
# fmt: on
