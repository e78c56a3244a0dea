"""Calls of the `*Grad` operators, for either framework. As a script it saves MindSpore's results.

A line has a call, the forward computation, and the shapes of the operands `x`, `w`, `b` and `c` that get
gradients. `y` is the forward result, `ys` all of them, and `d` the cotangent.
"""

# ruff: noqa: E501
import math
import os
import pickle
import sys
from pathlib import Path

import numpy as np

V, M, IMAGE, VOLUME = (5,), (3, 4), (2, 2, 4, 4), (1, 2, 4, 4, 4)
LINES = """
AbsGrad()(x, d) | ops.abs(x) | V
ACosGrad()(x, d) | ops.acos(x) | V
AsinGrad()(x, d) | ops.asin(x) | V
AtanGrad()(x, d) | ops.atan(x) | V
AcoshGrad()(y, d) | ops.acosh(x + 2) | V
AsinhGrad()(y, d) | ops.asinh(x) | V
ReciprocalGrad()(y, d) | 1 / x | V
InvGrad()(y, d) | 1 / x | V
RsqrtGrad()(y, d) | ops.rsqrt(x + 2) | V
SqrtGrad()(y, d) | ops.sqrt(x + 2) | V
SigmoidGrad()(y, d) | ops.sigmoid(x) | V
TanhGrad()(y, d) | ops.tanh(x) | V
EluGrad()(d, y) | ops.elu(x) | V
EluGradExt()(d, y, 0.5, True) | F.elu(x, 0.5) | V
EluGradExt()(d, x, 0.5) | F.elu(x, 0.5) | V
SeluGrad()(d, y) | ops.selu(x) | V
LogSoftmaxGrad(0)(y, d) | ops.log_softmax(x, 0) | M
SoftmaxGrad()(y, d) | ops.softmax(x) | M
SoftmaxBackward()(d, y, 0) | ops.softmax(x, 0) | M
FastGeLUGrad()(d, x) | ops.fast_gelu(x) | V
GeLUGrad()(d, x, y) | ops.GeLU()(x) | V
GeluGradExt()(d, x) | F.gelu(x) | V
GluGrad(1)(d, x) | ops.glu(x, 1) | M
SwigluGrad()(d, x) | ops.swiglu(x) | M
HShrinkGrad(0.3)(d, x) | ops.hardshrink(x, 0.3) | M
SoftShrinkGrad(0.3)(d, x) | ops.softshrink(x, 0.3) | M
HSigmoidGrad()(d, x) | ops.hardsigmoid(x) | V
HSwishGrad()(d, x) | ops.hardswish(x) | V
HardtanhGrad()(d, x, -0.5, 0.5) | ops.hardtanh(x, -0.5, 0.5) | M
LeakyReLUGradExt()(d, y, 0.2, True) | ops.leaky_relu(x, 0.2) | V
LogitGrad()(d, x + 0.5) | ops.logit(x + 0.5) | (1,)
LogSigmoidGrad()(d, x, x) | ops.logsigmoid(x) | V
MishGradExt()(d, x) | ops.mish(x) | V
MvlgammaGrad(2)(d, x + 3) | ops.mvlgamma(x + 3, 2) | V
ReluGrad()(d, y) | ops.relu(x) | V
ReLU6Grad()(d, x + 6) | ops.relu6(x + 6) | V
SiLUGrad()(d, x) | ops.silu(x) | V
SoftplusGrad()(d, x) | ops.Softplus()(x) | V
SoftplusGradExt()(d, x, 2) | F.softplus(x, 2) | V
ThresholdGrad()(d, x, 0.1) | ops.threshold(x, 0.1, 5.0) | M
PReLUGrad()(d, x, w) | ops.prelu(x, w) | M, (4,)
IgammaGradA()(x + 2, like(x, 1.5)) * d | ops.igamma(x + 2, like(x, 1.5)) | V
MaximumGrad()(x, w, d) | ops.maximum(x, w) | M, (4,)
MinimumGrad()(x, w, d) | ops.minimum(x, w) | M, (4,)
AvgPoolGrad(3, 2, "same")(x, y, d) | ops.AvgPool(3, 2, "same")(x) | IMAGE
AvgPoolGradV1(2, 2)(ints(*x.shape), d) | ops.AvgPool(2, 2)(x) | IMAGE
AvgPool2DGrad()(d, x, 3, 2, 1) | F.avg_pool2d(x, 3, 2, 1) | IMAGE
AvgPool3DGrad(2, 2, 1)(x.shape, d) | ops.AvgPool3D(2, 2, "pad", 1)(x) | VOLUME
AvgPool3DGradExt()(d, x, 2) | F.avg_pool3d(x, 2) | VOLUME
MaxPoolGrad(3, 1, "same")(x, y, d) | ops.MaxPool(3, 1, "same")(x) | IMAGE
MaxPoolGradV1(2, 2)(x, y, d) | ops.MaxPool(2, 2)(x) | IMAGE
MaxPool3DGrad((1, 1, 2, 2, 2), (1, 1, 1, 2, 2))(x, y, d) | ops.MaxPool3D(2, (1, 2, 2))(x) | VOLUME
MaxPoolGradWithArgmax(2)(x, d, ys[1]) | ops.MaxPoolWithArgmax(2)(x) | IMAGE
MaxPoolGradWithArgmaxV2(2, 1)(x, d, ys[1]) | ops.MaxPoolWithArgmaxV2(2, 1)(x) | IMAGE
MaxPoolGradWithIndices(2)(x, d, ys[1]) | ops.MaxPoolWithArgmaxV2(2)(x) | IMAGE
MaxPool3DGradWithArgmax(2, 1, 0)(x, d, ys[1]) | ops.MaxPool3DWithArgmax(2, 1, 0)(x) | VOLUME
AdaptiveAvgPool2DGrad()(d, x.shape) | ops.adaptive_avg_pool2d(x, (3, 2)) | IMAGE
AdaptiveAvgPool3DGrad()(d, ints(*x.shape)) | ops.adaptive_avg_pool3d(x, 3) | VOLUME
AdaptiveAvgPool2DGradExt()(d, x) | ops.adaptive_avg_pool2d(x, 3) | IMAGE
AdaptiveAvgPool3DGradExt()(d, x) | ops.adaptive_avg_pool3d(x, 3) | VOLUME
AdaptiveMaxPool2DGrad()(d, x, ys[1]) | ops.AdaptiveMaxPool2D(3)(x) | IMAGE
AdaptiveMaxPool3DGrad()(d, x, ys[1]) | ops.AdaptiveMaxPool3D()(x, ints(3, 3, 2)) | VOLUME
FractionalMaxPoolGrad(True)(x, y, d, *ys[1:]) | ops.FractionalMaxPool(RATIOS, True, True, True, 1)(x) | CELLS
FractionalAvgPoolGrad()(longs(*x.shape), d, *ys[1:]) | ops.FractionalAvgPool(RATIOS, True, False, True, 1)(x) | CELLS
FractionalMaxPoolGradWithFixedKsize()(x.long(), d, ys[1]) | fractional(x) | IMAGE
FractionalMaxPool3DGradWithFixedKsize()(x, d, ys[1]) | fractional(x) | VOLUME
MaxUnpool2DGrad(2)(x, d, ints([[[5, 2]]])) | ops.MaxUnpool2D(2)(x, ints([[[5, 2]]])) | (1, 1, 1, 2)
MaxUnpool3DGrad(2)(x, d, ints([[[[5]]]])) | ops.MaxUnpool3D(2)(x, ints([[[[5]]]])) | (1, 1, 1, 1, 1)
Conv2DBackpropFilter(3, 2, stride=(2, 2))(d, IMAGES(x), x.shape) | convolved(x) | (3, 2, 2, 2)
Conv3DBackpropFilter(3, 2)(fixed(x, VOLUME), d, x.shape) | ops.Conv3D(3, 2)(fixed(x, VOLUME), x) | (3, 2, 2, 2, 2)
DepthwiseConv2dNativeBackpropFilter(1, 2)(IMAGES(x), x.shape, d) | depthwise(IMAGES(x), x) | (1, 2, 2, 2)
DepthwiseConv2dNativeBackpropInput(1, 2)(x.shape, FILTER(x), d) | depthwise(x, FILTER(x)) | IMAGE
Dilation2DBackpropInput(1, 1)(x, FILTER(x)[0], d) | ops.Dilation2D(1, 1)(x, FILTER(x)[0]) | IMAGE
Dilation2DBackpropFilter(1, 1)(IMAGES(x), x, d) | ops.Dilation2D(1, 1)(IMAGES(x), x) | (2, 2, 2)
DeformableOffsetsGrad(*WINDOW)(d, x, w) | P.nn_ops.DeformableOffsets(*WINDOW)(x, w) | IMAGE, (2, 12, 3, 3)
Col2ImGrad()(d, (2, 2)) | F.fold(x, (3, 3), 2) | (1, 4, 4)
LSTMGrad(*LSTM)(x, w, b, c, *ys[:3], d, w * 0, w * 0, x) | ops.LSTM(*LSTM)(x, w, b, c) | M + (1,), *STATES
ResizeBilinearGrad(True)(d, x) | ops.ResizeBilinearV2(True)(x, (3, 5)) | IMAGE
ResizeBicubicGrad(False, True)(d, x) | ops.ResizeBicubic(False, True)(x, (3, 5)) | IMAGE
ResizeLinear1DGrad("half_pixel")(d, x) | ops.ResizeLinear1D("half_pixel")(x, (6,)) | (1, 2, 4)
ResizeNearestNeighborGrad()(d, (4, 4)) | ops.ResizeNearestNeighbor((3, 5))(x) | IMAGE
ResizeNearestNeighborV2Grad(True)(d, (4, 4)) | ops.ResizeNearestNeighborV2(True)(x, (3, 5)) | IMAGE
UpsampleNearest1DGrad()(d, x.shape, (6,)) | F.interpolate(x, (6,)) | (1, 2, 4)
UpsampleNearest2DGrad()(d, x.shape, None, (1.5, 2.0)) | F.interpolate(x, None, (1.5, 2.0)) | IMAGE
UpsampleNearest3DGrad()(d, x.shape, (2, 5, 3)) | ops.UpsampleNearest3D()(x, (2, 5, 3)) | VOLUME
UpsampleLinear1DGrad()(d, x.shape, (6,)) | F.interpolate(x, (6,), None, "linear") | (1, 2, 4)
UpsampleBilinear2DGrad()(d, x.shape, (3, 5), None, True) | F.interpolate(x, (3, 5), None, "bilinear", True) | IMAGE
UpsampleBicubic2DGrad()(d, x.shape, (3, 5)) | F.interpolate(x, (3, 5), None, "bicubic") | IMAGE
UpsampleTrilinear3DGrad()(d, x.shape, (2, 5, 3)) | ops.UpsampleTrilinear3D()(x, (2, 5, 3)) | VOLUME
GridSampler2DGrad()(d, x, w) | ops.GridSampler2D()(x, w) | IMAGE, (2, 1, 3, 2)
GridSampler3DGrad()(d, x, w) | ops.GridSampler3D()(x, w) | VOLUME, (1, 1, 1, 2, 3)
AffineGridGrad()(d, IMAGE) | ops.affine_grid(x, IMAGE) | (2, 2, 3)
ScaleAndTranslateGrad("box")(d, x, *ZOOM) | ops.ScaleAndTranslate("box")(x, ints(3, 3), *ZOOM) | CELLS
ROIAlignGrad(2, 2, 1.0)(d, ROI(x), x.shape) | ops.ROIAlign(2, 2, 1.0)(x, ROI(x)) | IMAGE
CropAndResizeGradImage(x.dtype)(d, BOX, ints([0])[0], ints(*x.shape)) | cropped(x, BOX) | CELLS
CropAndResizeGradBoxes()(d, fixed(x, CELLS), BOX + x / 9, ints([0])[0]) / 9 | boxed(x) | (1, 4)
LayerNormGrad()(x, d, ys[2], ys[1], w) | ops.LayerNorm(1, 1, 1e-12)(x, w, b) | M, (4,), (4,)
LayerNormGradV3()(x, d, ys[2] ** -0.5, ys[1], w) | ops.LayerNorm(1, 1, 1e-12)(x, w, b) | M, (4,), (4,)
LayerNormGradExt()(d, x, (4,), *ys[1:], w, b) | A.LayerNormExt()(x, (4,), w, b) | M, (4,), (4,)
AddLayerNormGrad()(d, x, x * 0, ys[2], ys[1], w, x * 0) | A.LayerNormExt()(x, (4,), w, b) | M, (4,), (4,)
RmsNormGrad()(d, x, ys[1], w) | ops.rms_norm(x, w) | M, (4,)
GroupNormGrad()(d, x, *ys[1:], w, 2) | A.GroupNorm()(x, 2, w, b) | M + (2,), (4,), (4,)
BatchNormGrad(True)(d, x, w, *ys[3:], w) | batch_norm(True, x, w, b) | IMAGE, (2,), (2,)
BatchNormGrad()(d, x, w, w * 0, w * 0 + 2, w) | batch_norm(False, x, w, b) | IMAGE, (2,), (2,)
L2NormalizeGrad(1)(x, y, d) | ops.L2Normalize(1)(x) | M
LRNGrad(1)(d, x, y) | ops.LRN(1)(x) | IMAGE
SigmoidCrossEntropyWithLogitsGrad()(x, ODDS(x), d) | ops.SigmoidCrossEntropyWithLogits()(x, ODDS(x)) | M
SmoothL1LossGrad(0.5)(x, ODDS(x), d) | ops.smooth_l1_loss(x, ODDS(x), 0.5) | M
SoftMarginLossGrad()(x, ODDS(x), d) | ops.SoftMarginLoss()(x, ODDS(x)) | M
BinaryCrossEntropyGrad()(x + 0.5, like(x, 0.9), d) | ops.binary_cross_entropy(x + 0.5, like(x, 0.9)) | (1,)
BinaryCrossEntropyWithLogitsBackward()(d, x, ODDS(x)) | ops.BCEWithLogitsLoss()(x, ODDS(x)) | M
KLDivLossGrad("batchmean")(d, x, ODDS(x)) | ops.kl_div(x, ODDS(x), "batchmean") | M
KLDivGrad()(d, x, ODDS(x), "sum", True) | F.kl_div(x, ODDS(x), "sum", True) | M
L1LossBackwardExt()(d, x, ODDS(x)) | ops.l1_loss(x, ODDS(x)) | M
MSELossGradExt()(d, x, ODDS(x)) | ops.mse_loss(x, ODDS(x)) | M
MultiMarginLossGrad(2)(d, x, longs(1, 0, 3)) | ops.multi_margin_loss(x, longs(1, 0, 3), 2) | M
MultilabelMarginLossGrad()(d, x, ints(1, -1, 0), ys[1]) | ops.MultilabelMarginLoss()(x, ints(1, -1, 0)) | (3,)
NLLLossGrad()(x, d, ints(1, 0, 3), ODDS(x)[0], ys[1]) | ops.NLLLoss()(x, ints(1, 0, 3), ODDS(x)[0]) | M
NLLLoss2dGrad()(d, x, LABELS, like(x, 2)[0, :, 0, 0], "none", -100, d) | F.nll_loss(x, LABELS, reduction="none") * 2 | IMAGE
BiasAddGrad()(d) | ops.bias_add(IMAGES(x), x) | (2,)
DropoutGrad(0.5)(d, like(x, 1).tril()) | x.tril() * 2 | M
DropoutGradExt()(d, like(x, 1).tril() > 0, 0.5) | x.tril() * 2 | M
FlattenGrad()(d, x.shape) | ops.flatten(x) | IMAGE
SliceGrad()(d, x, (1, 0), (2, 3)) | x[1:, :3] | M
StridedSliceGrad(shrink_axis_mask=1)(d, x.shape, (1, 3), (2, 0), (1, -2)) | x[1, 3:0:-2] | M
GatherDGradV2()(x, 1, ints([0, 0], [1, 3], [2, 1]), d) | ops.gather_elements(x, 1, ints([0, 0], [1, 3], [2, 1])) | M
MaskedSelectGrad()(x, ints(1, 0, 1, 1) > 0, d) | ops.masked_select(x, ints(1, 0, 1, 1) > 0) | M
EmbeddingDenseBackward()(d, ints(2, 0, 2), 3) | x[ints(2, 0, 2)] | M
MirrorPadGrad("SYMMETRIC")(d, longs([0, 2], [1, 0])) | ops.MirrorPad("SYMMETRIC")(x, longs([0, 2], [1, 0])) | M
PadV3Grad("edge", False)(d, ints(1, 2, 0, 1)) | ops.pad(x, (1, 0, 2, 1), "replicate") | IMAGE
ReflectionPad1DGrad()(d, x, (1, 2)) | ops.pad(x, (1, 2), "reflect") | M
ReflectionPad2DGrad()(d, x, (1, 2, 0, 1)) | ops.pad(x, (1, 2, 0, 1), "reflect") | IMAGE
ReflectionPad3DGrad()(d, x, (1,) * 6) | ops.pad(x, (1,) * 6, "reflect") | VOLUME
ReplicationPad1DGrad()(d, x, (1, 2)) | ops.pad(x, (1, 2), "replicate") | M
ReplicationPad2DGrad()(d, x, (1, 2, 0, 1)) | ops.pad(x, (1, 2, 0, 1), "replicate") | IMAGE
ReplicationPad3DGrad()(d, x, (1,) * 6) | ops.pad(x, (1,) * 6, "replicate") | VOLUME
MedianGrad(False, 1)(d, x, *ys) | ops.Median(False, 1)(x) | M
TraceGrad()(d, ints(3, 4)) | ops.trace(x) | M
TraceV2Grad()(d, x.shape, 1, 0, 1) | x.diagonal(1).sum() | M
EinsumGrad("ij,j->i")((x, w), d) | x @ w | M, (4,)
CdistGrad()(d, x, ODDS(x), y) | ops.cdist(x, ODDS(x)) | M
PdistGrad(3.0)(d, x, y) | ops.pdist(x, 3.0) | M
CholeskyGrad()(y, d) | ops.cholesky((x + x.T) / 2 + ops.eye(3, dtype=x.dtype) * 4) | (3, 3)
LstsqV2Grad()(d, x, w) | ops.pinv(x) @ w | (4, 2), (4, 3)
LuUnpackGrad(True, False)(d, x[:3], x)[0] | x.tril(-1) | (4, 3)
ResizeV2Grad()(d, x, x, ints(*x.shape)) | P.image_ops.ResizeV2()(x, x, x, longs(2, 2, 3, 5)) | IMAGE
PSROIPoolingGrad(4, 1.0, 1, 2)(d, ROI(x)[..., None].floor() // 2) | P.nn_ops.PSROIPooling(1.0, 1, 2)(x, ROI(x)[..., None].floor() // 2) | (1, 2, 4, 4)
ConvolutionGrad()(d, x, w, b, 2) | F.conv2d(x, w, b, 2) | IMAGE, (3, 2, 2, 2), (3,)
ConvolutionStrGrad()(d, x, w, None, 1, "same")[:2] | F.conv2d(x, w, None, 1, "same") | IMAGE, (3, 2, 3, 3)
BatchNormGradExt(True)(d, x, w, None, None, *ys[1:]) | A.BatchNormExt()(x, w, b, None, None, True) | M, (4,), (4,)
CrossEntropyLossGrad()(d, ys[1], longs(1, 0, 3)) | A.CrossEntropyLoss()(x, longs(1, 0, 3)) | M
RepeatInterleaveGrad()(d, longs(2, 0, 1), 0) | x[longs(0, 0, 2)] | M
FlashAttentionScoreGrad(2)(x, w, b, d)[:3] | ops.flash_attention_score(x, w, b, 2) | (1, *M), (1, *M), (1, *M)
RotaryPositionEmbeddingGrad()(d, w, b, x) | ops.rotary_position_embedding(x, w, b) | IMAGE, IMAGE, IMAGE
MoeTokenPermuteGrad()(d, ys[1], 2) | ops.moe_token_permute(x, ints([0, 1], [2, 0], [1, 2])) | M
MoeTokenUnpermuteGrad()(x, d, ints(2, 0, 3, 1), w) | ops.moe_token_unpermute(x, ints(2, 0, 3, 1), w) | (4, 3), (2, 2)
SparseSegmentSumGrad()(d, *ROWS, ints(3)) | S.SparseSegmentSum()(x, *ROWS) | M
SparseSegmentMeanGrad()(d, *ROWS, ints(3)) | S.SparseSegmentMeanWithNumSegments()(x, *ROWS, ints(3)) | M
SparseSegmentSqrtNGrad()(d, *ROWS, ints(3)) | S.SparseSegmentSqrtN()(x, *ROWS) | M
SparseAddGrad()(d, AT, AT[1:], AT) | S.SparseAdd()(AT, x, SHAPE, AT[1:], w, SHAPE, x[0] * 0)[1] | (3,), (2,)
SparseSliceGrad()(d, AT, longs(0, 1), ys[1]) | ops.SparseSlice()(AT, x, SHAPE, longs(0, 1), SHAPE)[1::-1] | (3,)
SparseFillEmptyRowsGrad()(ys[2], d) | S.SparseFillEmptyRows()(AT, x, SHAPE, w)[1:] | (3,), ()
"""
CELLS, STATES = (1, 5, 5, 2), ((1, 4, 2), (1, 4, 2), (40, 1, 1))
CASES = {}
for _line in LINES.strip().splitlines():
    _call, _forward, _shapes = _line.split(" | ")
    CASES[_call] = _forward, eval(f"[{_shapes}]")


def samples(shape, seed):
    return np.random.default_rng([seed, *shape]).uniform(-0.45, 0.45, shape) * (2 if shape != (1,) else 1)


def vocabulary(ms):
    """The names that the cases use."""
    ops, operations = ms.ops, ms.ops.operations

    def ints(*values):
        return ms.Tensor(np.array(values if len(values) > 1 or np.ndim(values) > 1 else values[0], np.int32))

    def longs(*values):
        return ints(*values).long()

    pool = ms.Tensor(samples((128,), 9))

    def fixed(like, shape):
        return pool[: math.prod(shape)].reshape(shape).astype(like.dtype)

    def fractional(x):
        kind = ops.FractionalMaxPoolWithFixedKsize if x.ndim == 4 else ops.FractionalMaxPool3DWithFixedKsize
        return kind(2, 2)(x, fixed(x, (*x.shape[:2], x.ndim - 2)).abs())

    def cropped(x, boxes):
        return ops.CropAndResize()(x, boxes, ints([0])[0], (2, 3))

    box = ms.Tensor([[0.15, 0.1, 0.85, 0.6]])
    modules = operations._grad_ops, operations._sparse_grad_ops, ops.auto_generate
    called = {call.partition("(")[0] for call in CASES}
    return {name: getattr(each, name) for each in modules for name in called if hasattr(each, name)} | {
        "ops": ops,
        "P": operations,
        "A": ops.auto_generate,
        "S": operations.sparse_ops,
        "F": ms.mint.nn.functional,
        "ints": ints,
        "longs": longs,
        "fixed": fixed,
        "cropped": cropped,
        "IMAGE": IMAGE,
        "VOLUME": VOLUME,
        "CELLS": CELLS,
        "BOX": box,
        "fractional": fractional,
        "like": lambda x, value: ops.ones_like(x) * value,
        "boxed": lambda x: cropped(fixed(x, CELLS), box + x / 9),
        "convolved": lambda x: ops.Conv2D(3, 2, stride=2)(fixed(x, IMAGE), x),
        "depthwise": lambda x, w: ops.DepthwiseConv2dNative(1, 2)(x, w),
        "batch_norm": lambda training, x, w, b: ops.BatchNorm(training)(
            x, w, b, *[ms.Parameter(ops.full((2,), value, dtype=x.dtype), "moving") for value in (0.0, 2.0)]
        ),
        "IMAGES": lambda x: fixed(x, IMAGE),
        "FILTER": lambda x: fixed(x, (1, 2, 2, 2)),
        "ODDS": lambda x: fixed(x, M).abs(),
        "ROI": lambda x: ms.Tensor([[1, 0.2, 0.4, 2.1, 2.6]], x.dtype),
        "LABELS": ms.Tensor(samples((2, 4, 4), 8) > 0).long(),
        "LSTM": (1, 2, 1, True, False, 0.0),
        "RATIOS": [1.0, 1.5, 1.5, 1.0],
        "WINDOW": ((1, 1, 1, 1), (0, 0, 0, 0), (2, 2)),
        "ZOOM": (ms.Tensor([0.7, 0.6]), ms.Tensor([0.1, -0.2])),
        "ROWS": (ints(2, 0, 2), ints(0, 0, 2)),
        "AT": longs([0, 0], [0, 2], [2, 1]),
        "SHAPE": longs(4, 3),
    }


def forward(names, call, operands):
    """The forward results."""
    results = eval(CASES[call][0], names | dict(zip("xwbc", operands, strict=False)))
    return results if isinstance(results, tuple) else (results,)


def backward(names, call, operands, results, cotangent):
    """The gradient of each operand."""
    given = dict(zip("xwbc", operands, strict=False)) | {"y": results[0], "ys": results, "d": cotangent}
    found = eval(call, names | given)
    return found if isinstance(found, tuple) else (found,)


def prepared(ms, names, call, dtype):
    """The operands, the forward results and a cotangent."""
    operands = [ms.Tensor(samples(shape, at).astype(dtype)) for at, shape in enumerate(CASES[call][1])]
    results = forward(names, call, operands)
    return operands, results, ms.Tensor(samples(results[0].shape, 7)).astype(results[0].dtype)


if __name__ == "__main__":
    import mindspore
    import mindspore.ops.operations._sparse_grad_ops

    for number, case in enumerate(CASES):
        # Some calls end the process.
        if not (child := os.fork()):
            words = vocabulary(mindspore)
            gradients = backward(words, case, *prepared(mindspore, words, case, np.float32))
            Path(sys.argv[1], str(number)).write_bytes(pickle.dumps([each.asnumpy() for each in gradients]))
            os._exit(0)
        os.waitpid(child, 0)
