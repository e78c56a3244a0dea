"""The operators that MindSpore's own backward passes are made of."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._compat.gradients.arrays import (
    BiasAddGrad, CdistGrad, CholeskyGrad, ConcatOffset, DropoutGrad, DropoutGradExt,
    DynamicBroadcastGradientArgs, EinsumGrad, EmbeddingDenseBackward, FlattenGrad, GatherDGradV2, LstsqV2Grad,
    LuUnpackGrad, MaskedSelectGrad, MedianGrad, MirrorPadGrad, PadV3Grad, PdistGrad, ReflectionPad1DGrad,
    ReflectionPad2DGrad, ReflectionPad3DGrad, RepeatInterleaveGrad, ReplicationPad1DGrad,
    ReplicationPad2DGrad, ReplicationPad3DGrad, SliceGrad, StridedSliceGrad, TraceGrad, TraceV2Grad,
)
from zoospore._compat.gradients.elementwise import (
    ACosGrad, AbsGrad, AcoshGrad, AsinGrad, AsinhGrad, AtanGrad, EluGrad, EluGradExt, FastGeLUGrad, GeLUGrad,
    GeluGradExt, GluGrad, HShrinkGrad, HSigmoidGrad, HSwishGrad, HardtanhGrad, IgammaGradA, InvGrad,
    LeakyReLUGradExt, LogSigmoidGrad, LogSoftmaxGrad, LogitGrad, MaximumGrad, MaximumGradGrad, MinimumGrad,
    MinimumGradGrad, MishGradExt, MvlgammaGrad, PReLUGrad, RandomGammaGrad, ReLU6Grad, ReciprocalGrad,
    ReluGrad, RsqrtGrad, SeluGrad, SiLUGrad, SigmoidGrad, SoftShrinkGrad, SoftmaxBackward, SoftmaxGrad,
    SoftplusGrad, SoftplusGradExt, SqrtGrad, SwigluGrad, TanhGrad, ThresholdGrad,
)
from zoospore._compat.gradients.images import (
    AffineGridGrad, CropAndResizeGradBoxes, CropAndResizeGradImage, GridSampler2DGrad, GridSampler3DGrad,
    ROIAlignGrad, ResizeBicubicGrad, ResizeBilinearGrad, ResizeLinear1DGrad, ResizeNearestNeighborGrad,
    ResizeNearestNeighborV2Grad, ScaleAndTranslateGrad, UpsampleBicubic2DGrad, UpsampleBilinear2DGrad,
    UpsampleLinear1DGrad, UpsampleNearest1DGrad, UpsampleNearest2DGrad, UpsampleNearest3DGrad,
    UpsampleTrilinear3DGrad,
)
from zoospore._compat.gradients.losses import (
    BinaryCrossEntropyGrad, BinaryCrossEntropyWithLogitsBackward, CTCLossV2Grad, CrossEntropyLossGrad,
    KLDivGrad, KLDivLossGrad, L1LossBackwardExt, MSELossGradExt, MultiMarginLossGrad,
    MultilabelMarginLossGrad, NLLLoss2dGrad, NLLLossGrad, SigmoidCrossEntropyWithLogitsGrad, SmoothL1LossGrad,
    SoftMarginLossGrad,
)
from zoospore._compat.gradients.normalization import (
    AddLayerNormGrad, BatchNormElemtGrad, BatchNormGrad, BatchNormGradGrad, BatchNormReduceGrad,
    GroupNormGrad, L2NormalizeGrad, LRNGrad, LayerNormGrad, LayerNormGradExt, LayerNormGradGrad,
    LayerNormGradV3, RmsNormGrad,
)
from zoospore._compat.gradients.sparse import (
    SparseAddGrad, SparseFillEmptyRowsGrad, SparseSegmentMeanGrad, SparseSegmentSqrtNGrad,
    SparseSegmentSumGrad, SparseSliceGrad,
)
from zoospore._compat.gradients.windows import (
    AdaptiveAvgPool2DGrad, AdaptiveAvgPool2DGradExt, AdaptiveAvgPool3DGrad, AdaptiveAvgPool3DGradExt,
    AdaptiveMaxPool2DGrad, AdaptiveMaxPool3DGrad, AvgPool2DGrad, AvgPool3DGrad, AvgPool3DGradExt, AvgPoolGrad,
    AvgPoolGradV1, Col2ImGrad, Conv2DBackpropFilter, Conv3DBackpropFilter, DeformableOffsetsGrad,
    DepthwiseConv2dNativeBackpropFilter, DepthwiseConv2dNativeBackpropInput, Dilation2DBackpropFilter,
    Dilation2DBackpropInput, FractionalAvgPoolGrad, FractionalMaxPool3DGradWithFixedKsize,
    FractionalMaxPoolGrad, FractionalMaxPoolGradWithFixedKsize, LSTMGrad, MaxPool3DGrad, MaxPool3DGradGrad,
    MaxPool3DGradWithArgmax, MaxPoolGrad, MaxPoolGradGrad, MaxPoolGradGradWithArgmax, MaxPoolGradV1,
    MaxPoolGradWithArgmax, MaxPoolGradWithArgmaxV2, MaxPoolGradWithIndices, MaxUnpool2DGrad, MaxUnpool3DGrad,
)

__all__ = [
    "ACosGrad", "AbsGrad", "AcoshGrad", "AdaptiveAvgPool2DGrad", "AdaptiveAvgPool2DGradExt",
    "AdaptiveAvgPool3DGrad", "AdaptiveAvgPool3DGradExt", "AdaptiveMaxPool2DGrad", "AdaptiveMaxPool3DGrad",
    "AddLayerNormGrad", "AffineGridGrad", "AsinGrad", "AsinhGrad", "AtanGrad", "AvgPool2DGrad",
    "AvgPool3DGrad", "AvgPool3DGradExt", "AvgPoolGrad", "AvgPoolGradV1", "BatchNormElemtGrad",
    "BatchNormGrad", "BatchNormGradGrad", "BatchNormReduceGrad", "BiasAddGrad", "BinaryCrossEntropyGrad",
    "BinaryCrossEntropyWithLogitsBackward", "CTCLossV2Grad", "CdistGrad", "CholeskyGrad", "Col2ImGrad",
    "ConcatOffset", "Conv2DBackpropFilter", "Conv3DBackpropFilter", "CropAndResizeGradBoxes",
    "CropAndResizeGradImage", "CrossEntropyLossGrad", "DeformableOffsetsGrad",
    "DepthwiseConv2dNativeBackpropFilter", "DepthwiseConv2dNativeBackpropInput", "Dilation2DBackpropFilter",
    "Dilation2DBackpropInput", "DropoutGrad", "DropoutGradExt", "DynamicBroadcastGradientArgs", "EinsumGrad",
    "EluGrad", "EluGradExt", "EmbeddingDenseBackward", "FastGeLUGrad", "FlattenGrad", "FractionalAvgPoolGrad",
    "FractionalMaxPool3DGradWithFixedKsize", "FractionalMaxPoolGrad", "FractionalMaxPoolGradWithFixedKsize",
    "GatherDGradV2", "GeLUGrad", "GeluGradExt", "GluGrad", "GridSampler2DGrad", "GridSampler3DGrad",
    "GroupNormGrad", "HShrinkGrad", "HSigmoidGrad", "HSwishGrad", "HardtanhGrad", "IgammaGradA", "InvGrad",
    "KLDivGrad", "KLDivLossGrad", "L1LossBackwardExt", "L2NormalizeGrad", "LRNGrad", "LSTMGrad",
    "LayerNormGrad", "LayerNormGradExt", "LayerNormGradGrad", "LayerNormGradV3", "LeakyReLUGradExt",
    "LogSigmoidGrad", "LogSoftmaxGrad", "LogitGrad", "LstsqV2Grad", "LuUnpackGrad", "MSELossGradExt",
    "MaskedSelectGrad", "MaxPool3DGrad", "MaxPool3DGradGrad", "MaxPool3DGradWithArgmax", "MaxPoolGrad",
    "MaxPoolGradGrad", "MaxPoolGradGradWithArgmax", "MaxPoolGradV1", "MaxPoolGradWithArgmax",
    "MaxPoolGradWithArgmaxV2", "MaxPoolGradWithIndices", "MaxUnpool2DGrad", "MaxUnpool3DGrad", "MaximumGrad",
    "MaximumGradGrad", "MedianGrad", "MinimumGrad", "MinimumGradGrad", "MirrorPadGrad", "MishGradExt",
    "MultiMarginLossGrad", "MultilabelMarginLossGrad", "MvlgammaGrad", "NLLLoss2dGrad", "NLLLossGrad",
    "PReLUGrad", "PadV3Grad", "PdistGrad", "ROIAlignGrad", "RandomGammaGrad", "ReLU6Grad", "ReciprocalGrad",
    "ReflectionPad1DGrad", "ReflectionPad2DGrad", "ReflectionPad3DGrad", "ReluGrad", "RepeatInterleaveGrad",
    "ReplicationPad1DGrad", "ReplicationPad2DGrad", "ReplicationPad3DGrad", "ResizeBicubicGrad",
    "ResizeBilinearGrad", "ResizeLinear1DGrad", "ResizeNearestNeighborGrad", "ResizeNearestNeighborV2Grad",
    "RmsNormGrad", "RsqrtGrad", "ScaleAndTranslateGrad", "SeluGrad", "SiLUGrad",
    "SigmoidCrossEntropyWithLogitsGrad", "SigmoidGrad", "SliceGrad", "SmoothL1LossGrad", "SoftMarginLossGrad",
    "SoftShrinkGrad", "SoftmaxBackward", "SoftmaxGrad", "SoftplusGrad", "SoftplusGradExt", "SparseAddGrad",
    "SparseFillEmptyRowsGrad", "SparseSegmentMeanGrad", "SparseSegmentSqrtNGrad", "SparseSegmentSumGrad",
    "SparseSliceGrad", "SqrtGrad", "StridedSliceGrad", "SwigluGrad", "TanhGrad", "ThresholdGrad", "TraceGrad",
    "TraceV2Grad", "UpsampleBicubic2DGrad", "UpsampleBilinear2DGrad", "UpsampleLinear1DGrad",
    "UpsampleNearest1DGrad", "UpsampleNearest2DGrad", "UpsampleNearest3DGrad", "UpsampleTrilinear3DGrad",
]
# fmt: on
