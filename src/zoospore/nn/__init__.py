"""Cells: layers, losses and optimizers."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._cell.cell import Cell
from zoospore._tensor.initializers import no_init_parameters
from zoospore.nn._layers.activations import (
    CELU, ELU, FastGelu, GELU, GLU, HShrink, HSigmoid, HSwish, Hardtanh, LeakyReLU, LogSigmoid, LogSoftmax,
    LogSoftmaxExt, Mish, PReLU, PReLUExt, RReLU, ReLU, ReLU6, SeLU, SiLU, Sigmoid, SoftShrink, Softmax,
    Softmax2d, Softmin, Softsign, Tanh, Tanhshrink, Threshold, get_activation,
)
from zoospore.nn._layers.arrays import (
    ChannelShuffle, MatrixDiag, MatrixDiagPart, MatrixSetDiag, OneHot, PixelShuffle, PixelUnshuffle, Range,
    Roll, Tril, Triu, Unflatten,
)
from zoospore.nn._layers.basic import Dense, Embedding, Flatten, Identity, Linear
from zoospore.nn._layers.containers import CellDict, CellList, SequentialCell
from zoospore.nn._layers.dropout import Dropout, Dropout1d, Dropout2d, Dropout2dExt, Dropout3d, DropoutExt
from zoospore.nn._layers.images import AvgPool2d, Conv2d, MaxPool2d
from zoospore.nn._layers.losses import (
    BCEWithLogitsLoss, CrossEntropyLoss, L1Loss, LossBase, MSELoss, SoftmaxCrossEntropyWithLogits,
)
from zoospore.nn._layers.normalization import BatchNorm1d, BatchNorm2d, LayerNorm
from zoospore.nn._layers.padding import (
    ConstantPad1d, ConstantPad2d, ConstantPad3d, Pad, ReflectionPad1d, ReflectionPad2d, ReflectionPad3d,
    ReplicationPad1d, ReplicationPad2d, ReplicationPad3d, ZeroPad2d,
)
from zoospore.nn._optimizers.adam import Adam, AdamWeightDecay
from zoospore.nn._optimizers.base import Optimizer
from zoospore.nn._optimizers.descent import Adagrad, Momentum, RMSProp, SGD
from zoospore.nn._training import TrainOneStepCell, WithLossCell

__all__ = [
    "Adagrad", "Adam", "AdamWeightDecay", "AvgPool2d", "BCEWithLogitsLoss", "BatchNorm1d", "BatchNorm2d",
    "CELU", "Cell", "CellDict", "CellList", "ChannelShuffle", "ConstantPad1d", "ConstantPad2d",
    "ConstantPad3d", "Conv2d", "CrossEntropyLoss", "Dense", "Dropout", "Dropout1d", "Dropout2d",
    "Dropout2dExt", "Dropout3d", "DropoutExt", "ELU", "Embedding", "FastGelu", "Flatten", "GELU", "GLU",
    "HShrink", "HSigmoid", "HSwish", "Hardtanh", "Identity", "L1Loss", "LayerNorm", "LeakyReLU", "Linear",
    "LogSigmoid", "LogSoftmax", "LogSoftmaxExt", "LossBase", "MSELoss", "MatrixDiag", "MatrixDiagPart",
    "MatrixSetDiag", "MaxPool2d", "Mish", "Momentum", "OneHot", "Optimizer", "PReLU", "PReLUExt", "Pad",
    "PixelShuffle", "PixelUnshuffle", "RMSProp", "RReLU", "Range", "ReLU", "ReLU6", "ReflectionPad1d",
    "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "Roll",
    "SGD", "SeLU", "SequentialCell", "SiLU", "Sigmoid", "SoftShrink", "Softmax", "Softmax2d",
    "SoftmaxCrossEntropyWithLogits", "Softmin", "Softsign", "Tanh", "Tanhshrink", "Threshold",
    "TrainOneStepCell", "Tril", "Triu", "Unflatten", "WithLossCell", "ZeroPad2d", "get_activation",
    "no_init_parameters",
]
# fmt: on
