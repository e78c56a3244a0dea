"""Layers with PyTorch's signatures and parameter names."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.mint.nn import functional
from zoospore.mint.nn._layers.activations import (
    ELU, GELU, GLU, Hardtanh, ReLU, ReLU6, SiLU, Softmax, Threshold,
)
from zoospore.mint.nn._layers.arrays import ZeroPad1d, ZeroPad3d
from zoospore.mint.nn._layers.convolution import Conv1d, Conv2d, Conv3d, ConvTranspose2d
from zoospore.mint.nn._layers.images import (
    AdaptiveMaxPool1d, Fold, Unfold, Upsample, UpsamplingBilinear2d, UpsamplingNearest2d,
)
from zoospore.mint.nn._layers.losses import (
    BCELoss, BCEWithLogitsLoss, CosineEmbeddingLoss, CrossEntropyLoss, KLDivLoss, L1Loss, MSELoss, NLLLoss,
    SmoothL1Loss,
)
from zoospore.mint.nn._layers.normalization import (
    BatchNorm1d, BatchNorm2d, BatchNorm3d, GroupNorm, SyncBatchNorm,
)
from zoospore.nn._layers.activations import (
    HShrink as Hardshrink, HSigmoid as Hardsigmoid, HSwish as Hardswish, LogSigmoid,
    LogSoftmaxExt as LogSoftmax, Mish, PReLUExt as PReLU, SeLU as SELU, Sigmoid, SoftShrink as Softshrink,
    Tanh,
)
from zoospore.nn._layers.adaptive_pooling import (
    AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d, AdaptiveMaxPool2d, MaxUnpool2d,
)
from zoospore.nn._layers.arrays import PixelShuffle
from zoospore.nn._layers.basic import Flatten, Identity, Linear
from zoospore.nn._layers.dropout import Dropout2dExt as Dropout2d, DropoutExt as Dropout
from zoospore.nn._layers.embeddings import EmbeddingExt as Embedding
from zoospore.nn._layers.margin_losses import SoftMarginLoss
from zoospore.nn._layers.normalization import LayerNormExt as LayerNorm
from zoospore.nn._layers.padding import (
    ConstantPad1d, ConstantPad2d, ConstantPad3d, ReflectionPad1d, ReflectionPad2d, ReflectionPad3d,
    ReplicationPad1d, ReplicationPad2d, ReplicationPad3d, ZeroPad2d,
)
from zoospore.nn._layers.pooling import (
    AvgPool1dExt as AvgPool1d, AvgPool2dExt as AvgPool2d, AvgPool3dExt as AvgPool3d,
    MaxPool2dExt as MaxPool2d,
)

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AvgPool1d", "AvgPool2d", "AvgPool3d", "BCELoss", "BCEWithLogitsLoss", "BatchNorm1d", "BatchNorm2d",
    "BatchNorm3d", "ConstantPad1d", "ConstantPad2d", "ConstantPad3d", "Conv1d", "Conv2d", "Conv3d",
    "ConvTranspose2d", "CosineEmbeddingLoss", "CrossEntropyLoss", "Dropout", "Dropout2d", "ELU", "Embedding",
    "Flatten", "Fold",
    "GELU", "GLU", "GroupNorm", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "Identity", "KLDivLoss",
    "L1Loss", "LayerNorm", "Linear", "LogSigmoid", "LogSoftmax", "MSELoss", "MaxPool2d", "MaxUnpool2d",
    "Mish", "NLLLoss", "PReLU", "PixelShuffle", "ReLU", "ReLU6", "ReflectionPad1d", "ReflectionPad2d",
    "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "SELU", "SiLU", "Sigmoid",
    "SmoothL1Loss", "SoftMarginLoss", "Softmax", "Softshrink", "SyncBatchNorm", "Tanh", "Threshold", "Unfold",
    "Upsample", "UpsamplingBilinear2d", "UpsamplingNearest2d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
    "functional",
]
# fmt: on
