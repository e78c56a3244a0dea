"""`Model`, its callbacks and metrics, and checkpoints."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._exchange.exporting import export
from zoospore._exchange.loading import load, load_mindir, save_mindir
from zoospore._metrics.averages import Dice, Loss, MAE, MSE
from zoospore._metrics.base import Metric, rearrange_inputs
from zoospore._metrics.classification import (
    Accuracy, F1, Fbeta, Precision, Recall, Top1CategoricalAccuracy, Top5CategoricalAccuracy,
    TopKCategoricalAccuracy,
)
from zoospore._metrics.confusion import ConfusionMatrix, ConfusionMatrixMetric
from zoospore._metrics.curves import ROC, auc
from zoospore._metrics.registry import get_metric_fn, get_metrics, names
from zoospore._metrics.representations import CosineSimilarity, OcclusionSensitivity
from zoospore._metrics.surfaces import HausdorffDistance, MeanSurfaceDistance, RootMeanSquareDistance
from zoospore._metrics.text import BleuScore, Perplexity
from zoospore.amp._building import build_train_network
from zoospore.amp._managers import DynamicLossScaleManager, FixedLossScaleManager, LossScaleManager
from zoospore.train._background import async_ckpt_thread_status
from zoospore.train._callbacks.base import Callback, LambdaCallback, RunContext
from zoospore.train._callbacks.control import EarlyStopping, LearningRateScheduler, ReduceLROnPlateau
from zoospore.train._callbacks.fault_tolerance import TrainFaultTolerance
from zoospore.train._callbacks.monitors import History, LossMonitor, TimeMonitor
from zoospore.train._callbacks.policy import CheckpointConfig
from zoospore.train._callbacks.saving import BackupAndRestore, ModelCheckpoint, OnRequestExit
from zoospore.train._callbacks.summaries import SummaryCollector
from zoospore.train._callbacks.utilization import FlopsUtilizationCollector
from zoospore.train._checkpoints import (
    get_ckpt_path_with_strategy, load_checkpoint, load_checkpoint_async, load_param_into_net, save_checkpoint,
)
from zoospore.train._conversion import ckpt_to_safetensors, safetensors_to_ckpt
from zoospore.train._feeding import DatasetHelper, connect_network_with_dataset, data_sink
from zoospore.train._landscapes import SummaryLandscape
from zoospore.train._model import Model
from zoospore.train._shards.loading import load_distributed_checkpoint
from zoospore.train._shards.strategies import build_searched_strategy, restore_group_info_list
from zoospore.train._shards.transforming import merge_sliced_parameter
from zoospore.train._summaries import SummaryRecord
from zoospore.train._thor import ConvertModelUtils, ConvertNetUtils

__all__ = [
    "Accuracy", "BackupAndRestore", "BleuScore", "Callback", "CheckpointConfig", "ConfusionMatrix",
    "ConfusionMatrixMetric", "ConvertModelUtils", "ConvertNetUtils", "CosineSimilarity", "DatasetHelper",
    "Dice",
    "DynamicLossScaleManager",
    "EarlyStopping", "F1", "Fbeta", "FixedLossScaleManager", "FlopsUtilizationCollector", "HausdorffDistance",
    "History", "LambdaCallback", "LearningRateScheduler", "Loss", "LossMonitor", "LossScaleManager", "MAE",
    "MSE", "MeanSurfaceDistance", "Metric", "Model", "ModelCheckpoint", "OcclusionSensitivity",
    "OnRequestExit", "Perplexity", "Precision", "ROC", "Recall", "ReduceLROnPlateau",
    "RootMeanSquareDistance", "RunContext", "SummaryCollector", "SummaryLandscape", "SummaryRecord",
    "TimeMonitor",
    "Top1CategoricalAccuracy", "Top5CategoricalAccuracy", "TopKCategoricalAccuracy", "TrainFaultTolerance",
    "async_ckpt_thread_status", "auc", "build_searched_strategy", "build_train_network",
    "ckpt_to_safetensors", "connect_network_with_dataset", "data_sink", "export",
    "get_ckpt_path_with_strategy", "get_metric_fn", "get_metrics", "load", "load_checkpoint",
    "load_checkpoint_async", "load_distributed_checkpoint", "load_mindir", "load_param_into_net",
    "merge_sliced_parameter", "names", "rearrange_inputs", "restore_group_info_list", "safetensors_to_ckpt",
    "save_checkpoint", "save_mindir",
]
# fmt: on
