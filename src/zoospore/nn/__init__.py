"""Cells: layers, losses and optimizers."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._cell.cell import Cell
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
from zoospore._eager.tensor.initializers import no_init_parameters
from zoospore.nn import probability
from zoospore.nn._graph_cell import GraphCell
from zoospore.nn._layers.activations import (
    CELU, ELU, FastGelu, GELU, GLU, HShrink, HSigmoid, HSwish, Hardtanh, LeakyReLU, LogSigmoid, LogSoftmax,
    LogSoftmaxExt, Mish, PReLU, PReLUExt, RReLU, ReLU, ReLU6, SeLU, SiLU, Sigmoid, SoftShrink, Softmax,
    Softmax2d, Softmin, Softsign, Tanh, Tanhshrink, Threshold, get_activation,
)
from zoospore.nn._layers.adaptive_pooling import (
    AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d, AdaptiveMaxPool1d, AdaptiveMaxPool2d,
    AdaptiveMaxPool3d, FractionalMaxPool2d, FractionalMaxPool3d, MaxUnpool1d, MaxUnpool2d, MaxUnpool3d,
)
from zoospore.nn._layers.arrays import (
    ChannelShuffle, MatrixDiag, MatrixDiagPart, MatrixSetDiag, OneHot, PixelShuffle, PixelUnshuffle, Range,
    Roll, Tril, Triu, Unflatten,
)
from zoospore.nn._layers.attention import MultiheadAttention
from zoospore.nn._layers.basic import Dense, Flatten, Identity, Linear
from zoospore.nn._layers.class_losses import (
    BCELoss, BCEWithLogitsLoss, CTCLoss, CrossEntropyLoss, FocalLoss, KLDivLoss, NLLLoss, SampledSoftmaxLoss,
    SoftmaxCrossEntropyWithLogits,
)
from zoospore.nn._layers.combined import Conv2dBnAct, DenseBnAct
from zoospore.nn._layers.containers import CellDict, CellList, SequentialCell
from zoospore.nn._layers.convolution import (
    Conv1d, Conv1dTranspose, Conv2d, Conv2dTranspose, Conv3d, Conv3dTranspose,
)
from zoospore.nn._layers.derivatives import Jvp, Vjp
from zoospore.nn._layers.dropout import Dropout, Dropout1d, Dropout2d, Dropout2dExt, Dropout3d, DropoutExt
from zoospore.nn._layers.embeddings import Embedding, EmbeddingExt, EmbeddingLookup, MultiFieldEmbeddingLookup
from zoospore.nn._layers.images import CentralCrop, ImageGradients, ResizeBilinear, Unfold, Upsample
from zoospore.nn._layers.losses import (
    DiceLoss, GaussianNLLLoss, HuberLoss, L1Loss, L1Loss as L1LossExt, LossBase, MAELoss, MSELoss,
    MultiClassDiceLoss, PoissonNLLLoss, RMSELoss, SmoothL1Loss,
)
from zoospore.nn._layers.margin_losses import (
    CosineEmbeddingLoss, HingeEmbeddingLoss, MarginRankingLoss, MultiLabelSoftMarginLoss, MultiMarginLoss,
    MultilabelMarginLoss, SoftMarginLoss, TripletMarginLoss, TripletMarginWithDistanceLoss,
)
from zoospore.nn._layers.matrices import BiDense, MatDet, MatInverse, MatMul
from zoospore.nn._layers.normalization import (
    BatchNorm1d, BatchNorm2d, BatchNorm3d, GroupNorm, InstanceNorm1d, InstanceNorm2d, InstanceNorm3d, LRN,
    LayerNorm, LayerNormExt,
)
from zoospore.nn._layers.padding import (
    ConstantPad1d, ConstantPad2d, ConstantPad3d, Pad, ReflectionPad1d, ReflectionPad2d, ReflectionPad3d,
    ReplicationPad1d, ReplicationPad2d, ReplicationPad3d, ZeroPad2d,
)
from zoospore.nn._layers.pooling import (
    AvgPool1d, AvgPool1dExt, AvgPool2d, AvgPool2dExt, AvgPool3d, AvgPool3dExt, LPPool1d, LPPool2d, MaxPool1d,
    MaxPool2d, MaxPool2dExt, MaxPool3d,
)
from zoospore.nn._layers.recurrence import GRU, GRUCell, LSTM, LSTMCell, RNN, RNNCell
from zoospore.nn._layers.reductions import ClipByNorm, L1Regularizer, Moments, Norm, ReduceLogSumExp
from zoospore.nn._layers.similarity import MSSSIM, PSNR, SSIM
from zoospore.nn._layers.sparse import SparseTensorDenseMatmul, SparseToDense
from zoospore.nn._layers.special import DiGamma, IGamma, LBeta, LGamma
from zoospore.nn._layers.thor import Conv2dThor, DenseThor, EmbeddingLookupThor, EmbeddingThor
from zoospore.nn._layers.transformer import (
    Transformer, TransformerDecoder, TransformerDecoderLayer, TransformerEncoder, TransformerEncoderLayer,
)
from zoospore.nn._optimizers.adam import AdaMax, Adam, AdamOffload, AdamWeightDecay, Lamb, LazyAdam
from zoospore.nn._optimizers.adaptive import AdaFactor, Adadelta, Adagrad, FTRL, ProximalAdagrad, RMSProp
from zoospore.nn._optimizers.adasum import AdaSumByDeltaWeightWrapCell, AdaSumByGradWrapCell
from zoospore.nn._optimizers.base import Optimizer
from zoospore.nn._optimizers.descent import ASGD, LARS, Momentum, Rprop, SGD
from zoospore.nn._optimizers.fault_tolerance import OptTFTWrapper
from zoospore.nn._optimizers.rate_lists import (
    cosine_decay_lr, exponential_decay_lr, inverse_decay_lr, natural_exp_decay_lr, piecewise_constant_lr,
    polynomial_decay_lr, warmup_lr,
)
from zoospore.nn._optimizers.schedules import (
    CosineDecayLR, ExponentialDecayLR, InverseDecayLR, LearningRateSchedule, NaturalExpDecayLR,
    PolynomialDecayLR, WarmUpLR,
)
from zoospore.nn._optimizers.thor import thor
from zoospore.nn._training.data_parallel import DistributedGradReducer, SyncBatchNorm
from zoospore.nn._training.loss_scale import DynamicLossScaleUpdateCell, FixedLossScaleUpdateCell
from zoospore.nn._training.micro_batches import (
    GradAccumulationCell, MicroBatchInterleaved, PipelineCell, PipelineGradReducer,
)
from zoospore.nn._training.queues import GetNextSingleOp
from zoospore.nn._training.steps import TrainOneStepCell, TrainOneStepWithLossScaleCell
from zoospore.nn._training.wrappers import (
    ForwardValueAndGrad, ParameterUpdate, TimeDistributed,
    VirtualDatasetCell as VirtualDatasetCellTriple, WithEvalCell, WithGradCell, WithLossCell,
)

__all__ = [
    "ASGD", "Accuracy", "AdaFactor", "AdaMax", "AdaSumByDeltaWeightWrapCell", "AdaSumByGradWrapCell",
    "Adadelta", "Adagrad", "Adam",
    "AdamOffload",
    "AdamWeightDecay", "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool1dExt", "AvgPool2d", "AvgPool2dExt",
    "AvgPool3d", "AvgPool3dExt", "BCELoss", "BCEWithLogitsLoss", "BatchNorm1d", "BatchNorm2d", "BatchNorm3d",
    "BiDense", "BleuScore", "CELU", "CTCLoss", "Cell", "CellDict", "CellList", "CentralCrop",
    "ChannelShuffle", "ClipByNorm", "ConfusionMatrix", "ConfusionMatrixMetric", "ConstantPad1d",
    "ConstantPad2d", "ConstantPad3d", "Conv1d", "Conv1dTranspose", "Conv2d", "Conv2dBnAct", "Conv2dThor",
    "Conv2dTranspose",
    "Conv3d", "Conv3dTranspose", "CosineDecayLR", "CosineEmbeddingLoss", "CosineSimilarity",
    "CrossEntropyLoss", "Dense", "DenseBnAct", "DenseThor", "DiGamma", "Dice", "DiceLoss",
    "DistributedGradReducer",
    "Dropout", "Dropout1d", "Dropout2d", "Dropout2dExt", "Dropout3d", "DropoutExt",
    "DynamicLossScaleUpdateCell", "ELU", "Embedding", "EmbeddingExt", "EmbeddingLookup",
    "EmbeddingLookupThor", "EmbeddingThor", "ExponentialDecayLR",
    "F1", "FTRL", "FastGelu", "Fbeta", "FixedLossScaleUpdateCell", "Flatten", "FocalLoss",
    "ForwardValueAndGrad", "FractionalMaxPool2d", "FractionalMaxPool3d", "GELU", "GLU", "GRU", "GRUCell",
    "GaussianNLLLoss", "GetNextSingleOp", "GradAccumulationCell", "GraphCell", "GroupNorm", "HShrink",
    "HSigmoid", "HSwish",
    "Hardtanh", "HausdorffDistance", "HingeEmbeddingLoss", "HuberLoss", "IGamma", "Identity",
    "ImageGradients", "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d", "InverseDecayLR", "Jvp",
    "KLDivLoss", "L1Loss", "L1LossExt", "L1Regularizer", "LARS", "LBeta", "LGamma", "LPPool1d", "LPPool2d",
    "LRN", "LSTM", "LSTMCell", "Lamb", "LayerNorm", "LayerNormExt", "LazyAdam", "LeakyReLU",
    "LearningRateSchedule", "Linear", "LogSigmoid", "LogSoftmax", "LogSoftmaxExt", "Loss", "LossBase", "MAE",
    "MAELoss", "MSE", "MSELoss", "MSSSIM", "MarginRankingLoss", "MatDet", "MatInverse", "MatMul",
    "MatrixDiag", "MatrixDiagPart", "MatrixSetDiag", "MaxPool1d", "MaxPool2d", "MaxPool2dExt", "MaxPool3d",
    "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d", "MeanSurfaceDistance", "Metric", "MicroBatchInterleaved",
    "Mish", "Moments", "Momentum", "MultiClassDiceLoss", "MultiFieldEmbeddingLookup",
    "MultiLabelSoftMarginLoss", "MultiMarginLoss", "MultiheadAttention", "MultilabelMarginLoss", "NLLLoss",
    "NaturalExpDecayLR", "Norm", "OcclusionSensitivity", "OneHot", "OptTFTWrapper", "Optimizer", "PReLU",
    "PReLUExt", "PSNR", "Pad", "ParameterUpdate", "Perplexity", "PipelineCell", "PipelineGradReducer",
    "PixelShuffle", "PixelUnshuffle", "PoissonNLLLoss",
    "PolynomialDecayLR", "Precision", "ProximalAdagrad", "RMSELoss", "RMSProp", "RNN", "RNNCell", "ROC",
    "RReLU", "Range", "ReLU", "ReLU6", "Recall", "ReduceLogSumExp", "ReflectionPad1d", "ReflectionPad2d",
    "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "ResizeBilinear", "Roll",
    "RootMeanSquareDistance", "Rprop", "SGD", "SSIM", "SampledSoftmaxLoss", "SeLU", "SequentialCell", "SiLU",
    "Sigmoid", "SmoothL1Loss", "SoftMarginLoss", "SoftShrink", "Softmax", "Softmax2d",
    "SoftmaxCrossEntropyWithLogits", "Softmin", "Softsign", "SparseTensorDenseMatmul", "SparseToDense",
    "SyncBatchNorm", "Tanh", "Tanhshrink", "Threshold", "TimeDistributed", "Top1CategoricalAccuracy",
    "Top5CategoricalAccuracy", "TopKCategoricalAccuracy", "TrainOneStepCell", "TrainOneStepWithLossScaleCell",
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerEncoderLayer", "Tril", "TripletMarginLoss", "TripletMarginWithDistanceLoss", "Triu",
    "Unflatten", "Unfold", "Upsample", "VirtualDatasetCellTriple", "Vjp", "WarmUpLR", "WithEvalCell",
    "WithGradCell", "WithLossCell", "ZeroPad2d", "auc", "cosine_decay_lr", "exponential_decay_lr",
    "get_activation", "get_metric_fn", "get_metrics", "inverse_decay_lr", "names", "natural_exp_decay_lr",
    "no_init_parameters", "piecewise_constant_lr", "polynomial_decay_lr", "probability", "rearrange_inputs",
    "thor",
    "warmup_lr",
]
# fmt: on
