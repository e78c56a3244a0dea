"""Cells: layers, losses and optimizers."""

# ruff: noqa: I001, RUF022
# fmt: off
from zoospore._cell.cell import Cell
from zoospore.nn._layers.activations import (
    GELU, LeakyReLU, LogSoftmax, ReLU, ReLU6, SiLU, Sigmoid, Softmax, Tanh, get_activation,
)
from zoospore.nn._layers.basic import Dense, Embedding, Flatten, Identity
from zoospore.nn._layers.containers import CellDict, CellList, SequentialCell
from zoospore.nn._layers.dropout import Dropout, Dropout1d, Dropout2d, Dropout2dExt, Dropout3d, DropoutExt
from zoospore.nn._layers.images import AvgPool2d, Conv2d, MaxPool2d
from zoospore.nn._layers.losses import (
    BCEWithLogitsLoss, CrossEntropyLoss, L1Loss, LossBase, MSELoss, SoftmaxCrossEntropyWithLogits,
)
from zoospore.nn._layers.normalization import BatchNorm1d, BatchNorm2d, LayerNorm
from zoospore.nn._optimizers.adam import Adam, AdamWeightDecay
from zoospore.nn._optimizers.base import Optimizer
from zoospore.nn._optimizers.descent import Adagrad, Momentum, RMSProp, SGD
from zoospore.nn._training import TrainOneStepCell, WithLossCell

__all__ = [
    "Adagrad", "Adam", "AdamWeightDecay", "AvgPool2d", "BCEWithLogitsLoss", "BatchNorm1d", "BatchNorm2d",
    "Cell", "CellDict", "CellList", "Conv2d", "CrossEntropyLoss", "Dense", "Dropout", "Dropout1d",
    "Dropout2d", "Dropout2dExt", "Dropout3d", "DropoutExt", "Embedding", "Flatten", "GELU", "Identity",
    "L1Loss", "LayerNorm", "LeakyReLU", "LogSoftmax", "LossBase", "MSELoss", "MaxPool2d", "Momentum",
    "Optimizer", "RMSProp", "ReLU", "ReLU6", "SGD", "SequentialCell", "SiLU", "Sigmoid", "Softmax",
    "SoftmaxCrossEntropyWithLogits", "Tanh", "TrainOneStepCell", "WithLossCell", "get_activation",
]
# fmt: on
