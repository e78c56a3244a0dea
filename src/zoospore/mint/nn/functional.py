"""The operators of network layers, with PyTorch's signatures."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._kernels.activation import (
    gelu, hardshrink, hardsigmoid, hardswish, log_softmax_ext as log_softmax, prelu, relu, sigmoid, softplus,
    softshrink,
)
from zoospore._kernels.blocks import pixel_shuffle
from zoospore._kernels.inplace import elu_, relu_, sigmoid_, threshold_
from zoospore._kernels.linalg import dense as linear
from zoospore._kernels.mathematics import tanh
from zoospore._kernels.norms import normalize
from zoospore._kernels.sampling import dropout2d_ext as dropout2d, dropout_ext as dropout
from zoospore.mint._spellings.activations import (
    elu, glu, hardtanh, hardtanh_, leaky_relu, logsigmoid, mish, relu6, selu, silu, softmax, threshold,
)
from zoospore.mint._spellings.arrays import flatten, one_hot, pad

__all__ = [
    "dropout", "dropout2d", "elu", "elu_", "flatten", "gelu", "glu", "hardshrink", "hardsigmoid", "hardswish",
    "hardtanh", "hardtanh_", "leaky_relu", "linear", "log_softmax", "logsigmoid", "mish", "normalize",
    "one_hot", "pad", "pixel_shuffle", "prelu", "relu", "relu6", "relu_", "selu", "sigmoid", "sigmoid_",
    "silu", "softmax", "softplus", "softshrink", "tanh", "threshold", "threshold_",
]
# fmt: on
