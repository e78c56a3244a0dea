"""Ways to train in less time: gradient freezing and accumulation, AdaSum, few dimensions, loss scales."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.boost._accumulation import GradientAccumulation, gradient_accumulation_op, gradient_clear_op
from zoospore.boost._adasum import AdaSum
from zoospore.boost._auto import AutoBoost
from zoospore.boost._dim_reduce import DimReduce
from zoospore.boost._freezing import FreezeOpt, GradientFreeze, freeze_cell
from zoospore.boost._groups import OptimizerProcess, ParameterProcess
from zoospore.boost._less_bn import CommonHeadLastFN, LessBN
from zoospore.boost._loss_scale_groups import GroupLossScaleManager
from zoospore.boost._steps import BoostTrainOneStepCell, BoostTrainOneStepWithLossScaleCell

__all__ = [
    "AdaSum", "AutoBoost", "BoostTrainOneStepCell", "BoostTrainOneStepWithLossScaleCell", "CommonHeadLastFN",
    "DimReduce", "FreezeOpt", "GradientAccumulation", "GradientFreeze", "GroupLossScaleManager", "LessBN",
    "OptimizerProcess", "ParameterProcess", "freeze_cell", "gradient_accumulation_op", "gradient_clear_op",
]
# fmt: on
