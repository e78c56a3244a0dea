"""The operators of network layers, with PyTorch's signatures."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._eager.operators.nn.activation import (
    gelu, hardshrink, hardsigmoid, hardswish, log_softmax_ext as log_softmax, prelu, relu, sigmoid, softplus,
    softshrink,
)
from zoospore._eager.operators.nn.adaptive_pooling import (
    adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d, adaptive_max_pool2d,
)
from zoospore._eager.operators.shape.blocks import pixel_shuffle
from zoospore._eager.operators.nn.convolution import conv_transpose2d
from zoospore._eager.operators.nn.cross_entropies import kl_divergence as kl_div
from zoospore._eager.operators.nn.embeddings import embedding
from zoospore._eager.operators.math.inplace import elu_, relu_, sigmoid_, threshold_
from zoospore._eager.operators.linalg.products import dense as linear
from zoospore._eager.operators.nn.margin_losses import soft_margin_loss
from zoospore._eager.operators.math.mathematics import tanh
from zoospore._eager.operators.nn.normalization import group_norm, layer_norm
from zoospore._eager.operators.linalg.norms import normalize
from zoospore._eager.operators.nn.patches import fold, unfold
from zoospore._eager.operators.random.sampling import dropout2d_ext as dropout2d, dropout_ext as dropout
from zoospore._eager.operators.nn.warping import grid_sample
from zoospore.mint._spellings.activations import (
    elu, glu, hardtanh, hardtanh_, leaky_relu, logsigmoid, mish, relu6, selu, silu, softmax, threshold,
)
from zoospore.mint._spellings.arrays import flatten, one_hot, pad
from zoospore.mint._spellings.images import (
    adaptive_max_pool1d, avg_pool1d, avg_pool2d, avg_pool3d, conv1d, conv2d, conv3d, interpolate, max_pool2d,
    max_unpool2d, upsample,
)
from zoospore.mint._spellings.networks import (
    batch_norm, binary_cross_entropy, binary_cross_entropy_with_logits, cosine_embedding_loss, cross_entropy,
    l1_loss, mse_loss, nll_loss, smooth_l1_loss,
)

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_norm", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "conv1d", "conv2d", "conv3d", "conv_transpose2d",
    "cosine_embedding_loss", "cross_entropy",
    "dropout", "dropout2d", "elu", "elu_", "embedding", "flatten", "fold", "gelu", "glu", "grid_sample",
    "group_norm", "hardshrink", "hardsigmoid", "hardswish", "hardtanh", "hardtanh_", "interpolate", "kl_div",
    "l1_loss", "layer_norm", "leaky_relu", "linear", "log_softmax", "logsigmoid", "max_pool2d",
    "max_unpool2d", "mish", "mse_loss", "nll_loss", "normalize", "one_hot", "pad", "pixel_shuffle", "prelu",
    "relu", "relu6", "relu_", "selu", "sigmoid", "sigmoid_", "silu", "smooth_l1_loss", "soft_margin_loss",
    "softmax", "softplus", "softshrink", "tanh", "threshold", "threshold_", "unfold", "upsample",
]
# fmt: on
