"""The operators of network layers, with PyTorch's signatures."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._kernels.activation import (
    gelu, hardshrink, hardsigmoid, hardswish, log_softmax_ext as log_softmax, prelu, relu, sigmoid, softplus,
    softshrink,
)
from zoospore._kernels.adaptive_pooling import (
    adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d, adaptive_max_pool2d,
)
from zoospore._kernels.blocks import pixel_shuffle
from zoospore._kernels.convolution import conv_transpose2d
from zoospore._kernels.cross_entropies import kl_divergence as kl_div
from zoospore._kernels.embeddings import embedding
from zoospore._kernels.inplace import elu_, relu_, sigmoid_, threshold_
from zoospore._kernels.linalg import dense as linear
from zoospore._kernels.margin_losses import soft_margin_loss
from zoospore._kernels.mathematics import tanh
from zoospore._kernels.normalization import group_norm, layer_norm
from zoospore._kernels.norms import normalize
from zoospore._kernels.patches import fold, unfold
from zoospore._kernels.sampling import dropout2d_ext as dropout2d, dropout_ext as dropout
from zoospore._kernels.warping import grid_sample
from zoospore.mint._spellings.activations import (
    elu, glu, hardtanh, hardtanh_, leaky_relu, logsigmoid, mish, relu6, selu, silu, softmax, threshold,
)
from zoospore.mint._spellings.arrays import flatten, one_hot, pad
from zoospore.mint._spellings.images import (
    adaptive_max_pool1d, avg_pool1d, avg_pool2d, avg_pool3d, conv1d, conv2d, conv3d, interpolate, max_pool2d,
    max_unpool2d, upsample,
)
from zoospore.mint._spellings.networks import (
    batch_norm, binary_cross_entropy, binary_cross_entropy_with_logits, cross_entropy, l1_loss, mse_loss,
    nll_loss, smooth_l1_loss,
)

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_norm", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "conv1d", "conv2d", "conv3d", "conv_transpose2d", "cross_entropy",
    "dropout", "dropout2d", "elu", "elu_", "embedding", "flatten", "fold", "gelu", "glu", "grid_sample",
    "group_norm", "hardshrink", "hardsigmoid", "hardswish", "hardtanh", "hardtanh_", "interpolate", "kl_div",
    "l1_loss", "layer_norm", "leaky_relu", "linear", "log_softmax", "logsigmoid", "max_pool2d",
    "max_unpool2d", "mish", "mse_loss", "nll_loss", "normalize", "one_hot", "pad", "pixel_shuffle", "prelu",
    "relu", "relu6", "relu_", "selu", "sigmoid", "sigmoid_", "silu", "smooth_l1_loss", "soft_margin_loss",
    "softmax", "softplus", "softshrink", "tanh", "threshold", "threshold_", "unfold", "upsample",
]
# fmt: on
