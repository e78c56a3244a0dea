"""Operators, as functions and as Primitive classes."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._jit.decorators import add_flags, constexpr
from zoospore._jit.vmap import jacfwd, jacrev, vmap
from zoospore._distributed.groups import is_initialized
from zoospore._distributed.membership import TCPStore, init_process_group, is_available
from zoospore._extensions.building import CustomOpBuilder
from zoospore._extensions.data_types import DataType
from zoospore._extensions.hybrid import kernel, kernel as ms_kernel
from zoospore._extensions.implementations import get_vm_impl_fn, vm_impl_registry
from zoospore._extensions.records import (
    AiCPURegOp, AkgAscendRegOp, AkgGpuRegOp, CpuRegOp, CustomRegOp, TBERegOp,
)
from zoospore._extensions.registration import custom_info_register, op_info_register
from zoospore._extensions.watching import tensordump
from zoospore._eager.operators.nn.activation import (
    celu, elu, fast_gelu, gelu, glu, hardshrink, hardsigmoid, hardswish, hardtanh, leaky_relu, log_softmax,
    logsigmoid, mish, prelu, relu, relu6, selu, sigmoid, silu, softmax, softmin, softplus, softshrink,
    softshrink as soft_shrink, softsign, swiglu, tanhshrink, threshold,
)
from zoospore._eager.operators.nn.adaptive_pooling import (
    adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool2d as adaptive_avg_pool2d_ext,
    adaptive_avg_pool3d, adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d, max_unpool1d,
    max_unpool2d, max_unpool3d,
)
from zoospore._eager.operators.nn.alignment import ctc_loss
from zoospore._eager.operators.math.arithmetic import (
    add, add as tensor_add, bitwise_and, bitwise_left_shift, bitwise_or, bitwise_right_shift, bitwise_xor,
    clamp, clamp as clip, div, div as divide, float_power, float_power as float_power_ext, floor_divide,
    floor_divide as floordiv, floor_divide as tensor_floordiv, fmax, fmin, fmod, gcd, lcm, maximum, minimum,
    mul, mul as multiply, mul as tensor_mul, mul as tensor_muls, pow, pow as pows, pow as tensor_pow,
    real_div as tensor_div, remainder, sub, sub as subtract, truncate_div,
)
from zoospore._eager.operators.shape.arrangement import (
    cat, cat as concat, column_stack, dstack, flip, fliplr, flipud, hstack, repeat_interleave,
    reverse_sequence, roll, rot90, stack, tile, tril, triu, vstack,
)
from zoospore._eager.operators.math.bessel import (
    bessel_i0, bessel_i0e, bessel_i1, bessel_i1e, bessel_j0, bessel_j1, bessel_k0, bessel_k0e, bessel_k1,
    bessel_k1e, bessel_y0, bessel_y1,
)
from zoospore._eager.operators.shape.blocks import (
    batch_to_space_nd, channel_shuffle, pixel_shuffle, pixel_unshuffle, space_to_batch_nd,
)
from zoospore._eager.operators.nn.boxes import (
    bounding_box_decode, bounding_box_encode, check_valid, iou, rotated_iou,
)
from zoospore._eager.operators.random.choices import (
    choice_with_mask, log_uniform_candidate_sampler, multinomial, multinomial_with_replacement,
    random_categorical, randperm, shuffle, uniform_candidate_sampler,
)
from zoospore._eager.operators.optim.clipping import clip_by_global_norm, clip_by_norm
from zoospore._eager.operators.comm.collectives import ReduceOp, all_gather_matmul, matmul_reduce_scatter
from zoospore._eager.operators.math.complexes import angle, conj, imag, isreal, polar, real, view_as_real
from zoospore._eager.operators.math.compound import (
    addcdiv, addcmul, addn, addn as accumulate_n, bias_add, lerp, xdivy, xlogy,
)
from zoospore._eager.operators.linalg.contractions import (
    batch_dot, cross, dot, inner, kron, outer, outer as ger, tensor_dot, trace, vecdot,
)
from zoospore._eager.operators.nn.convolution import (
    conv1d, conv2d, conv3d, conv3d_transpose, conv_transpose2d,
)
from zoospore._eager.operators.math.counting import (
    bincount, histc, unique, unique_consecutive, unique_with_pad,
)
from zoospore._eager.operators.shape.creation import (
    arange, bounded_range as range, bounded_range as tensor_range, cast, eye, full, full_like, linspace,
    logspace, ones, ones_like, scalar_to_tensor, scalar_to_tensor as scalar_to_array, stop_gradient,
    tuple_to_array, zeros, zeros_like,
)
from zoospore._eager.operators.nn.cross_entropies import (
    binary_cross_entropy, binary_cross_entropy_with_logits, cross_entropy, kl_div, nll_loss,
)
from zoospore._eager.operators.math.cumulative import (
    cummax, cummin, cumprod, diff, logcumsumexp, trapz,
)
from zoospore._eager.operators.nn.decoding import ctc_greedy_decoder
from zoospore._eager.operators.shape.diagonals import (
    block_diag, diag, diag_embed, diagflat, diagonal, diagonal_scatter, matrix_band_part, matrix_diag,
    matrix_diag_part, matrix_set_diag,
)
from zoospore._eager.operators.nn.embeddings import embedding
from zoospore._eager.operators.linalg.factorizations import (
    cholesky, eig, eigvals, geqrf, lu_unpack, orgqr, ormqr, qr, svd,
)
from zoospore._eager.operators.nn.flash_attention import (
    flash_attention_score, ring_attention_update, speed_fusion_attention,
)
from zoospore._eager.operators.math.fourier import (
    fft, fft2, fftfreq, fftn, fftshift, hfft, hfft2, hfftn, ifft, ifft2, ifftn, ifftshift, ihfft, ihfft2,
    ihfftn, irfft, irfft2, irfftn, rfft, rfft2, rfftfreq, rfftn,
)
from zoospore._eager.operators.nn.fractional_pooling import fractional_max_pool2d, fractional_max_pool3d
from zoospore._eager.operators.shape.grids import (
    cartesian_prod, combinations, meshgrid, sequence_mask, tril_indices, triu_indices, vander,
)
from zoospore._eager.operators.shape.indexing import gather, gather_elements, gather_nd, index_select, one_hot
from zoospore._eager.operators.nn.inference_attention import (
    fused_infer_attention_score, incre_flash_attention, prompt_flash_attention,
)
from zoospore._eager.operators.math.inplace import clamp_, erfinv_, sigmoid_ as inplace_sigmoid, tanh_, zero_
from zoospore._eager.operators.linalg.products import (
    addbmm, addmm, addmv, addr, baddbmm as baddbmm_ext, bidense, dense, einsum, einsum as einsum_ext, matmul,
    mm,
)
from zoospore._eager.operators.math.logic import (
    approximate_equal, equal, equal as eq, greater, greater as gt, greater as tensor_gt, greater_equal,
    greater_equal as ge, greater_equal as tensor_ge, heaviside, is_nonzero, isclose, less, less as lt,
    less as tensor_lt, less_equal, less_equal as le, less_equal as tensor_le, logical_and, logical_not,
    logical_or, logical_xor, masked_fill, masked_select, not_equal, not_equal as ne, where, where as select,
)
from zoospore._eager.operators.nn.losses import (
    gaussian_nll_loss, huber_loss, l1_loss, mse_loss, mse_loss as mse_loss_ext, smooth_l1_loss,
)
from zoospore._eager.operators.nn.margin_losses import (
    cosine_embedding_loss, hinge_embedding_loss, margin_ranking_loss, multi_margin_loss,
    multilabel_margin_loss, multilabel_soft_margin_loss, soft_margin_loss, triplet_margin_loss,
)
from zoospore._eager.operators.math.mathematics import (
    abs, abs as absolute, acos, acos as arccos, acosh, acosh as arccosh, asin, asinh, asinh as arcsinh, atan,
    atan as arctan, atan2, atan2 as arctan2, atanh, atanh as arctanh, ceil, cos, cosh, deg2rad, erf, exp,
    exp as tensor_exp, exp2, expm1, expm1 as tensor_expm1, floor, hypot, isfinite, isinf, isnan, isneginf,
    isposinf, log, log10, log1p, log2, logaddexp, logaddexp2, neg, neg as negative, positive, rad2deg,
    reciprocal, round, rsqrt, sign, sign as sgn, sin, sinh, sqrt, square, tan, tanh, trunc,
)
from zoospore._eager.operators.linalg.matrix_functions import (
    det, det as matrix_determinant, logdet, matrix_exp, matrix_power, slogdet,
    slogdet as log_matrix_determinant,
)
from zoospore._eager.operators.nn.normalization import (
    add_layer_norm, add_rms_norm, batch_norm, group_norm, layer_norm, lrn, rms_norm,
)
from zoospore._eager.operators.linalg.norms import (
    cdist, cond, cosine_similarity, dist, lenient_norm as norm, matrix_norm, pdist, renorm, vector_norm,
)
from zoospore._eager.operators.shape.padding import mirror_pad, pad, padding
from zoospore._eager.operators.nn.patches import col2im, deformable_conv2d, fold, unfold
from zoospore._eager.operators.shape.placing import (
    index_add_stored as index_add, index_fill, put_, select_scatter, slice_scatter, tensor_scatter_elements,
    with_rows as inplace_update, with_rows_added as inplace_add, with_rows_subtracted as inplace_sub,
)
from zoospore._eager.operators.nn.pooling import (
    avg_pool1d, avg_pool2d, avg_pool3d, lp_pool1d, lp_pool2d, max_pool2d, max_pool3d,
)
from zoospore._eager.operators.nn.positions import (
    multi_scale_deformable_attn_function, rotary_position_embedding,
)
from zoospore._eager.operators.math.reduction import (
    all, amax, amin, aminmax, any, count_nonzero, logsumexp, mean, nanmean, nansum, prod, std, std_mean, sum,
    var, var_mean,
)
from zoospore._eager.operators.nn.regions import crop_and_resize
from zoospore._eager.operators.math.representation import (
    copysign, eps, ldexp, nan_to_num, nextafter, population_count, signbit,
)
from zoospore._eager.operators.nn.resizing import interpolate, interpolate as upsample
from zoospore._eager.operators.nn.routing import moe_init_routing_v2, moe_token_permute, moe_token_unpermute
from zoospore._eager.operators.nn.sparse_attention import (
    lightning_indexer, nsa_compress, nsa_compress_attention, nsa_select_attention, sparse_flash_attention,
)
from zoospore._eager.operators.random.sampling import (
    dropout, dropout1d, dropout2d, dropout3d, gumbel_softmax, rand, rand_like, randint, randint_like, randn,
    randn_like, rrelu, standard_normal,
)
from zoospore._eager.operators.shape.scattering import (
    scatter_add, scatter_div, scatter_max, scatter_min, scatter_mul, scatter_nd, scatter_nd_add,
    scatter_nd_div, scatter_nd_max, scatter_nd_min, scatter_nd_mul, scatter_nd_sub, scatter_nd_update,
    scatter_sub, scatter_update, tensor_scatter_add, tensor_scatter_div, tensor_scatter_max,
    tensor_scatter_min, tensor_scatter_mul, tensor_scatter_sub, tensor_scatter_update,
)
from zoospore._eager.operators.math.search import (
    argmax, argmin, argwhere, bucketize, max, min, nonzero, searchsorted,
)
from zoospore._eager.operators.math.segments import (
    sparse_segment_mean, unsorted_segment_max, unsorted_segment_min, unsorted_segment_prod,
    unsorted_segment_sum,
)
from zoospore._eager.operators.shape.shapes import (
    adjoint, atleast_1d, atleast_2d, atleast_3d, broadcast_to, chunk, dyn_shape, expand_as, expand_dims,
    flatten, moveaxis, moveaxis as movedim, narrow, rank, ravel, reshape, reshape as reshape_, shape, size,
    split, squeeze, swapaxes, t, unstack, view_as,
)
from zoospore._eager.operators.comm.sharding import reshard
from zoospore._eager.operators.math.signals import (
    bartlett_window, blackman_window, hamming_window, hann_window, kaiser_window, stft,
)
from zoospore._eager.operators.shape.slicing import (
    block as slice, dsplit, hsplit, strided_slice, tensor_split, vsplit,
)
from zoospore._eager.operators.linalg.solvers import (
    cholesky_inverse, cholesky_solve, inverse, lstsq, lu_solve, matrix_solve, pinv,
)
from zoospore._eager.operators.math.sorting import argsort, intopk, msort, sort, top_k, topk
from zoospore._eager.operators.shape.sparse import coalesce, coo2csr, csr2coo
from zoospore._eager.operators.math.special import (
    digamma, erfc, erfinv, igamma, igammac, lgamma, logit, mvlgamma, polygamma, sinc, zeta,
)
from zoospore._eager.operators.math.statistics import cov, median, nanmedian, nanquantile, quantile
from zoospore._eager.operators.random.variates import (
    bernoulli, bernoulli_, bernoulli_ext, exponential_, gamma, laplace, normal, normal_, poisson, random_,
    random_gamma, random_poisson, standard_laplace, uniform, uniform_,
)
from zoospore._eager.operators.nn.warping import affine_grid, grid_sample
from zoospore._eager.operators.shape.writes import assign, assign_add, assign_sub
from zoospore._eager.tensor.families.conversions import type_as
from zoospore._eager.tensor.sparse import dense_to_sparse_coo, dense_to_sparse_csr
from zoospore._eager.tensor.tensor import is_tensor
from zoospore._eager.autodiff.gradients import get_grad, jvp, vjp
from zoospore._eager.autodiff.taylor import derivative, jet, linearize
from zoospore.ops import communication
from zoospore.ops._classes.activations import (
    CeLU, Elu, FastGeLU, FastGeLU as FastGelu, GLU, GeLU, GeLU as Gelu, HShrink, HSigmoid, HSwish, LogSoftmax,
    LogSoftmaxExt, Mish, PReLU, ReLU, ReLU6, SeLU, Sigmoid, SoftShrink, Softmax, Softplus, Softsign,
)
from zoospore.ops._classes.arithmetic import (
    Add, Add as TensorAdd, AddN, AddN as AccumulateNV2, Addcdiv, Addcmul, BiasAdd, Div, DivNoNan, FloorDiv,
    FloorMod, Fmax, Fmin, Gcd, Lcm, Lerp, Lerp as LerpScalar, Maximum, Minimum, Mod, Mod as TruncateMod, Mul,
    MulNoNan, Pow, RealDiv, SquaredDifference, Sub, TruncateDiv, Xdivy, Xlogy,
)
from zoospore.ops._classes.arrays import (
    BatchToSpace, BatchToSpaceND, BatchToSpaceNDV2, ChannelShuffle, Concat, DepthToSpace, Diag, DiagPart,
    FillDiagonal, MatrixBandPart, MatrixDiagPartV3, MatrixDiagV3, MatrixSetDiagV3, MirrorPad, Pad, PadV3,
    Padding, ParallelConcat, ReverseSequence, ReverseV2, Roll, SpaceToBatch, SpaceToBatchND, SpaceToDepth,
    Stack, Stack as Pack, Tile, Tril, Triu,
)
from zoospore.ops._classes.attention import (
    ApplyRotaryPosEmb, FlashAttentionScore, PagedAttention, PagedAttentionMask, ReshapeAndCache,
)
from zoospore.ops._classes.collectives import (
    AllGather, AllGatherV, AllReduce, AlltoAll, AlltoAllV, AlltoAllVC, Barrier, BatchISendIRecv, Broadcast,
    CollectiveGather, CollectiveScatter, NeighborExchange, NeighborExchangeV2, Receive, Reduce, ReduceScatter,
    ReduceScatterV, Reshard, Send,
)
from zoospore.ops._classes.convolution import (
    Col2Im, Conv2D, Conv2DBackpropInput, Conv2DTranspose, Conv3D, Conv3DTranspose, DepthwiseConv2dNative,
    Dilation2D, ExtractImagePatches, ExtractVolumePatches, Im2Col,
)
from zoospore.ops._classes.creation import (
    Cast, DType, Eye, Fill, FillV2, Fills, Identity, IdentityN, LinSpace, LogSpace, Meshgrid, OneHot, Ones,
    OnesLike, RaggedRange, Range, ScalarToTensor, ScalarToTensor as ScalarToArray, StopGradient, TrilIndices,
    TriuIndices, TupleToArray, Zeros, ZerosLike,
)
from zoospore.ops._classes.deformation import DeformableOffsets
from zoospore.ops._classes.detection import (
    BoundingBoxDecode, BoundingBoxEncode, CheckValid, CombinedNonMaxSuppression, IOU, NMSWithMask,
    NonMaxSuppressionV3, NonMaxSuppressionWithOverlaps, SampleDistortedBoundingBoxV2,
)
from zoospore.ops._classes.dropout import Dropout, Dropout2D, Dropout3D, DropoutDoMask, DropoutGenMask
from zoospore.ops._classes.effects import Assign, AssignAdd, AssignSub, Depend, Print
from zoospore.ops._classes.extensions import Custom, Morph, PyFunc
from zoospore.ops._classes.images import (
    AdjustHue, AdjustSaturation, AffineGrid, CropAndResize, ExtractGlimpse, GridSampler2D, GridSampler3D,
    HSVToRGB, RGBToHSV, ROIAlign, ResizeArea, ResizeBicubic, ResizeBilinear, ResizeBilinearV2, ResizeLinear1D,
    ResizeNearestNeighbor, ResizeNearestNeighborV2, ScaleAndTranslate, UpsampleNearest3D, UpsampleTrilinear3D,
)
from zoospore.ops._classes.indexing import (
    CopyWithSlice, EmbeddingLookup, Gather, Gather as GatherV2, Gather as SparseGatherV2, GatherD, GatherNd,
    IndexAdd, IndexAdd as InplaceIndexAdd, IndexFill, IndexPut, InplaceAdd, InplaceSub, InplaceUpdate,
    InplaceUpdateV2, MapUniform, MaskedScatter, MaskedSelect, ScatterAddWithAxis, SubAndFilter,
    TensorScatterElements,
)
from zoospore.ops._classes.linalg import (
    Cholesky, CholeskyInverse, CholeskySolve, Eig, Geqrf, LogMatrixDeterminant, Lstsq, LuSolve, LuUnpack,
    MatrixDeterminant, MatrixExp, MatrixInverse, MatrixLogarithm, MatrixPower, MatrixSolve, MatrixSolveLs,
    MatrixTriangularSolve, Orgqr, Ormqr, Qr, Svd,
)
from zoospore.ops._classes.logic import (
    ApproximateEqual, Equal, EqualCount, Greater, GreaterEqual, Heaviside, IsClose, IsFinite, IsInf, IsNan,
    Less, LessEqual, LogicalAnd, LogicalNot, LogicalOr, LogicalXor, MaskedFill, NotEqual, Select,
)
from zoospore.ops._classes.losses import (
    BCEWithLogitsLoss, BinaryCrossEntropy, KLDivLoss, L2Loss, MultiMarginLoss, MultilabelMarginLoss, NLLLoss,
    SigmoidCrossEntropyWithLogits, SmoothL1Loss, SoftMarginLoss, SoftmaxCrossEntropyWithLogits,
    SparseSoftmaxCrossEntropyWithLogits, TripletMarginLoss,
)
from zoospore.ops._classes.mathematics import (
    ACos, Abs, Acosh, Asin, Asinh, Atan, Atan2, Atanh, Ceil, Cos, Cosh, Exp, Expm1, Floor, Hypot, Inv, Log,
    Log1p, Neg, Reciprocal, Rint, Round, Rsqrt, Sign, Sin, Sinh, Sqrt, Square, Tan, Tanh, Trunc,
)
from zoospore.ops._classes.moment_updates import (
    Adam, AdamNoUpdateParam, AdamWeightDecay, ApplyAdaMax, ApplyAdamWithAmsgrad, ApplyAdamWithAmsgradV2,
    FusedAdaFactor, FusedAdaFactorWithGlobalNorm, FusedCastAdamWeightDecay,
)
from zoospore.ops._classes.normalization import BatchNorm, LRN, LayerNorm, RmsNorm
from zoospore.ops._classes.norms import (
    Cdist, EuclideanNorm, L2Normalize, LpNorm, NuclearNorm, Pdist, Renorm, SquareSumAll,
)
from zoospore.ops._classes.overflow import NPUAllocFloatStatus, NPUClearFloatStatus, NPUGetFloatStatus
from zoospore.ops._classes.pooling import (
    AdaptiveAvgPool2D, AdaptiveAvgPool3D, AdaptiveMaxPool2D, AdaptiveMaxPool3D, AvgPool, AvgPool3D,
    FractionalAvgPool, FractionalMaxPool, FractionalMaxPool3DWithFixedKsize, FractionalMaxPoolWithFixedKsize,
    MaxPool, MaxPool3D, MaxPool3DWithArgmax, MaxPoolWithArgmax, MaxPoolWithArgmaxV2, MaxUnpool2D, MaxUnpool3D,
)
from zoospore.ops._classes.products import (
    BatchMatMul, Cross, Dense, Einsum, Ger, MatMul, Trace, TridiagonalMatMul,
)
from zoospore.ops._classes.queues import GetNext
from zoospore.ops._classes.recurrence import BasicLSTMCell, DynamicGRUV2, DynamicRNN, LSTM
from zoospore.ops._classes.reductions import (
    CountNonZero, CumProd, CumSum, Cummax, Cummin, CumulativeLogsumexp, Median, NthElement, Quantile,
    ReduceAll, ReduceAny, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceStd, ReduceSum,
)
from zoospore.ops._classes.representation import (
    Angle, BitwiseAnd, BitwiseOr, BitwiseXor, CheckNumerics, CompareAndBitpack, Complex, ComplexAbs, Conj,
    Eps, FloatStatus, Imag, Invert, LeftShift, NanToNum, NextAfter, Polar, PopulationCount, Real, RightShift,
)
from zoospore.ops._classes.row_updates import (
    FusedSparseAdam, FusedSparseLazyAdam, SparseApplyAdadelta, SparseApplyAdagrad, SparseApplyAdagradV2,
    SparseApplyFtrl, SparseApplyFtrl as FusedSparseFtrl, SparseApplyFtrlV2, SparseApplyProximalAdagrad,
    SparseApplyProximalAdagrad as FusedSparseProximalAdagrad, SparseApplyRMSProp,
)
from zoospore.ops._classes.sampling import (
    Bernoulli, Cauchy, ComputeAccidentalHits, Gamma, LogNormalReverse, LogUniformCandidateSampler,
    Multinomial, MultinomialWithReplacement, NonDeterministicInts, ParameterizedTruncatedNormal, Poisson,
    RandomCategorical, RandomChoiceWithMask, RandomGamma, RandomPoisson, RandomShuffle, Randperm, RandpermV2,
    StandardLaplace, StandardNormal, TruncatedNormal, UniformCandidateSampler, UniformInt, UniformReal,
)
from zoospore.ops._classes.scatters import (
    ScatterAdd, ScatterDiv, ScatterMax, ScatterMin, ScatterMul, ScatterNd, ScatterNdAdd, ScatterNdDiv,
    ScatterNdMax, ScatterNdMin, ScatterNdMul, ScatterNdSub, ScatterNdUpdate, ScatterSub, ScatterUpdate,
    TensorScatterAdd, TensorScatterAdd as ScatterNonAliasingAdd, TensorScatterDiv, TensorScatterMax,
    TensorScatterMin, TensorScatterMul, TensorScatterSub, TensorScatterUpdate,
)
from zoospore.ops._classes.search import (
    ArgMaxWithValue, ArgMinWithValue, Argmax, Argmin, Bincount, Bucketize, ConfusionMatrix, GroupTopk,
    Histogram, HistogramFixedWidth, InTopK, ListDiff, LowerBound, NonZero, SearchSorted, Sort, TopK, Unique,
    UniqueConsecutive, UniqueWithPad, UpperBound,
)
from zoospore.ops._classes.segments import (
    SegmentMax, SegmentMean, SegmentMin, SegmentProd, SegmentSum, UnsortedSegmentMax, UnsortedSegmentMin,
    UnsortedSegmentProd, UnsortedSegmentSum,
)
from zoospore.ops._classes.sequences import (
    CTCGreedyDecoder, CTCLoss, CTCLossV2, EditDistance, NoRepeatNGram, RNNTLoss,
)
from zoospore.ops._classes.shapes import (
    BroadcastTo, ConjugateTranspose, DataFormatDimMap, DataFormatVecPermute, DynamicShape, Expand, ExpandDims,
    Flatten, InvertPermutation, Rank, Reshape, SelectView, Shape, Size, Slice, Split, SplitV, Squeeze,
    StridedSlice, TensorShape, Transpose, Transpose as TransposeView, TransposeExtView, UnravelIndex, Unstack,
    Unstack as Unpack,
)
from zoospore.ops._classes.sparse import (
    Coalesce, SparseSlice, SparseTensorDenseAdd, SparseTensorDenseMatmul, SparseToDense,
)
from zoospore.ops._classes.special import (
    BesselI0, BesselI0e, BesselI1, BesselI1e, BesselJ0, BesselJ1, BesselK0, BesselK0e, BesselK1, BesselK1e,
    BesselY0, BesselY1, Betainc, Digamma, Erf, Erfc, Erfinv, Igamma, Igammac, Lgamma, Logit, Mvlgamma,
    Polygamma, Sinc, Zeta,
)
from zoospore.ops._classes.spectral import BartlettWindow, BlackmanWindow, FFTWithSize, HammingWindow, STFT
from zoospore.ops._classes.updates import (
    ApplyAdadelta, ApplyAdagrad, ApplyAdagradDA, ApplyAdagradV2, ApplyAddSign, ApplyCenteredRMSProp,
    ApplyFtrl, ApplyGradientDescent, ApplyKerasMomentum, ApplyMomentum, ApplyPowerSign, ApplyProximalAdagrad,
    ApplyProximalGradientDescent, ApplyRMSProp, FusedWeightScaleApplyMomentum, LARSUpdate, SGD,
)
from zoospore.ops._classes.utilities import MoveTo, Partial, Reusing, ScalarCast, TensorToTuple, UpdateState
from zoospore.ops._classes.watching import (
    Assert, DumpGradient, HistogramSummary, ImageSummary, ScalarSummary, TensorDump, TensorSummary,
)
from zoospore.ops._composite import ForiLoop, HyperMap, Map, MultitypeFuncGraph, Scan, WhileLoop
from zoospore.ops._gradients import GradOperation, HookBackward, InsertGradientOf, grad, value_and_grad
from zoospore.ops._primitive import (
    Primitive, PrimitiveWithCheck, PrimitiveWithInfer, prim_attr_register,
    prim_attr_register as prim_arg_register,
)
from zoospore.ops._spellings.arrays import (
    chunk_ext, deepcopy, expand, fill, fills, gather_d, identity, inplace_index_add, numel, permute,
    repeat_elements, reverse, row_stack, scatter, shape_, stop_gradient_, swapdims, take, tensor_slice,
    transpose, unbind, unsqueeze,
)
from zoospore.ops._spellings.coo_elementwise import (
    coo_abs, coo_acos, coo_acosh, coo_asin, coo_asinh, coo_atan, coo_atanh, coo_ceil, coo_cos, coo_cosh,
    coo_exp, coo_expm1, coo_floor, coo_inv, coo_isfinite, coo_isinf, coo_isnan, coo_log, coo_log1p, coo_neg,
    coo_relu, coo_relu6, coo_round, coo_sigmoid, coo_sin, coo_sinh, coo_softsign, coo_sqrt, coo_square,
    coo_tan, coo_tanh,
)
from zoospore.ops._spellings.csr_elementwise import (
    csr_abs, csr_acos, csr_acosh, csr_asin, csr_asinh, csr_atan, csr_atanh, csr_ceil, csr_cos, csr_cosh,
    csr_exp, csr_expm1, csr_floor, csr_inv, csr_isfinite, csr_isinf, csr_isnan, csr_log, csr_log1p, csr_neg,
    csr_relu, csr_relu6, csr_round, csr_sigmoid, csr_sin, csr_sinh, csr_softsign, csr_sqrt, csr_square,
    csr_tan, csr_tanh,
)
from zoospore.ops._spellings.elementwise import (
    arcsin, augassign_add, augassign_div, augassign_floordiv, augassign_mod, augassign_mul, augassign_sub,
    clip_by_value, floor_div, floor_mod, floor_mod as floormod, floor_mod as tensor_mod, frac, i0, inv,
    invert, isnan_ext, tensor_sub, true_divide, truncate_mod,
)
from zoospore.ops._spellings.in_place_collectives import P2POp, barrier, batch_isend_irecv, isend, send
from zoospore.ops._spellings.linalg import baddbmm, bmm, mv
from zoospore.ops._spellings.process_groups import (
    all_gather_object, broadcast_object_list, destroy_process_group, gather_object, get_backend,
    get_global_rank, get_group_rank, get_process_group_ranks, get_rank, get_world_size, new_group,
    recv_object_list, scatter_object_list, send_object_list,
)
from zoospore.ops._spellings.reductions import (
    cumsum, diff_ext, reduce_max, reduce_mean, reduce_min, reduce_sum,
)
from zoospore.ops._spellings.sparse import (
    coo_add, coo_concat, csr_add, csr_div, csr_gather, csr_mm, csr_mul, csr_mv, csr_reduce_sum, csr_softmax,
    csr_tensor_get_indptr, csr_to_coo, csr_to_dense, get_dense_shape as coo_tensor_get_dense_shape,
    get_dense_shape as csr_tensor_get_dense_shape, get_dense_shape as row_tensor_get_dense_shape,
    get_indices as coo_tensor_get_indices, get_indices as csr_tensor_get_indices,
    get_indices as row_tensor_get_indices, get_values as coo_tensor_get_values,
    get_values as csr_tensor_get_values, get_values as row_tensor_get_values, make_coo_tensor,
    make_coo_tensor as make_sparse_tensor, make_csr_tensor, make_row_tensor,
    make_row_tensor as make_row_tensor_inner, row_tensor_add,
)
from zoospore.ops._spellings.switchable_collectives import (
    all_gather, all_gather_into_tensor, all_gather_into_tensor_uneven, all_reduce, all_to_all,
    all_to_all_single, all_to_all_v_c, broadcast, gather_into_tensor, irecv, recv, reduce, reduce_scatter,
    reduce_scatter_tensor, reduce_scatter_tensor_uneven, scatter_tensor, set_comm_ops_inplace,
)
from zoospore.ops._utilities import (
    depend, dtype, is_complex, is_floating_point, is_sequence_shape_unknown, is_sequence_value_unknown,
    isconstant, make_list, make_range, make_tuple, mixed_precision_cast, move_to, partial, print_,
    scalar_cast, shape_mul, tuple_len, typeof,
)

__all__ = [
    "ACos", "Abs", "AccumulateNV2", "Acosh", "Adam", "AdamNoUpdateParam", "AdamWeightDecay",
    "AdaptiveAvgPool2D", "AdaptiveAvgPool3D", "AdaptiveMaxPool2D", "AdaptiveMaxPool3D", "Add", "AddN",
    "Addcdiv", "Addcmul", "AdjustHue", "AdjustSaturation", "AffineGrid", "AiCPURegOp", "AkgAscendRegOp",
    "AkgGpuRegOp", "AllGather", "AllGatherV", "AllReduce", "AlltoAll", "AlltoAllV", "AlltoAllVC", "Angle",
    "ApplyAdaMax", "ApplyAdadelta", "ApplyAdagrad", "ApplyAdagradDA", "ApplyAdagradV2",
    "ApplyAdamWithAmsgrad", "ApplyAdamWithAmsgradV2", "ApplyAddSign", "ApplyCenteredRMSProp", "ApplyFtrl",
    "ApplyGradientDescent", "ApplyKerasMomentum", "ApplyMomentum", "ApplyPowerSign", "ApplyProximalAdagrad",
    "ApplyProximalGradientDescent", "ApplyRMSProp", "ApplyRotaryPosEmb", "ApproximateEqual",
    "ArgMaxWithValue", "ArgMinWithValue", "Argmax", "Argmin", "Asin", "Asinh", "Assert", "Assign",
    "AssignAdd", "AssignSub", "Atan", "Atan2", "Atanh", "AvgPool", "AvgPool3D", "BCEWithLogitsLoss",
    "Barrier", "BartlettWindow", "BasicLSTMCell", "BatchISendIRecv", "BatchMatMul", "BatchNorm",
    "BatchToSpace", "BatchToSpaceND", "BatchToSpaceNDV2", "Bernoulli", "BesselI0", "BesselI0e", "BesselI1",
    "BesselI1e", "BesselJ0", "BesselJ1", "BesselK0", "BesselK0e", "BesselK1", "BesselK1e", "BesselY0",
    "BesselY1", "Betainc", "BiasAdd", "BinaryCrossEntropy", "Bincount", "BitwiseAnd", "BitwiseOr",
    "BitwiseXor", "BlackmanWindow", "BoundingBoxDecode", "BoundingBoxEncode", "Broadcast", "BroadcastTo",
    "Bucketize", "CTCGreedyDecoder", "CTCLoss", "CTCLossV2", "Cast", "Cauchy", "Cdist", "CeLU", "Ceil",
    "ChannelShuffle", "CheckNumerics", "CheckValid", "Cholesky", "CholeskyInverse", "CholeskySolve",
    "Coalesce", "Col2Im", "CollectiveGather", "CollectiveScatter", "CombinedNonMaxSuppression",
    "CompareAndBitpack", "Complex", "ComplexAbs", "ComputeAccidentalHits", "Concat", "ConfusionMatrix",
    "Conj", "ConjugateTranspose", "Conv2D", "Conv2DBackpropInput", "Conv2DTranspose", "Conv3D",
    "Conv3DTranspose", "CopyWithSlice", "Cos", "Cosh", "CountNonZero", "CpuRegOp", "CropAndResize", "Cross",
    "CumProd", "CumSum", "Cummax", "Cummin", "CumulativeLogsumexp", "Custom", "CustomOpBuilder",
    "CustomRegOp", "DType", "DataFormatDimMap", "DataFormatVecPermute", "DataType", "DeformableOffsets",
    "Dense", "Depend", "DepthToSpace", "DepthwiseConv2dNative", "Diag", "DiagPart", "Digamma", "Dilation2D",
    "Div", "DivNoNan", "Dropout", "Dropout2D", "Dropout3D", "DropoutDoMask", "DropoutGenMask", "DumpGradient",
    "DynamicGRUV2", "DynamicRNN", "DynamicShape", "EditDistance", "Eig", "Einsum", "Elu", "EmbeddingLookup",
    "Eps", "Equal", "EqualCount", "Erf", "Erfc", "Erfinv", "EuclideanNorm", "Exp", "Expand", "ExpandDims",
    "Expm1", "ExtractGlimpse", "ExtractImagePatches", "ExtractVolumePatches", "Eye", "FFTWithSize",
    "FastGeLU", "FastGelu", "Fill", "FillDiagonal", "FillV2", "Fills", "FlashAttentionScore", "Flatten",
    "FloatStatus", "Floor", "FloorDiv", "FloorMod", "Fmax", "Fmin", "ForiLoop", "FractionalAvgPool",
    "FractionalMaxPool", "FractionalMaxPool3DWithFixedKsize", "FractionalMaxPoolWithFixedKsize",
    "FusedAdaFactor", "FusedAdaFactorWithGlobalNorm", "FusedCastAdamWeightDecay", "FusedSparseAdam",
    "FusedSparseFtrl", "FusedSparseLazyAdam", "FusedSparseProximalAdagrad", "FusedWeightScaleApplyMomentum",
    "GLU", "Gamma", "Gather", "GatherD", "GatherNd", "GatherV2", "Gcd", "GeLU", "Gelu", "Geqrf", "Ger",
    "GetNext",
    "GradOperation", "Greater", "GreaterEqual", "GridSampler2D", "GridSampler3D", "GroupTopk", "HSVToRGB",
    "HShrink", "HSigmoid", "HSwish", "HammingWindow", "Heaviside", "Histogram", "HistogramFixedWidth",
    "HistogramSummary", "HookBackward", "HyperMap", "Hypot", "IOU", "Identity", "IdentityN", "Igamma",
    "Igammac", "Im2Col", "Imag", "ImageSummary", "InTopK", "IndexAdd", "IndexFill", "IndexPut", "InplaceAdd",
    "InplaceIndexAdd", "InplaceSub", "InplaceUpdate", "InplaceUpdateV2", "InsertGradientOf", "Inv", "Invert",
    "InvertPermutation", "IsClose", "IsFinite", "IsInf", "IsNan", "KLDivLoss", "L2Loss", "L2Normalize",
    "LARSUpdate", "LRN", "LSTM", "LayerNorm", "Lcm", "LeftShift", "Lerp", "LerpScalar", "Less", "LessEqual",
    "Lgamma", "LinSpace", "ListDiff", "Log", "Log1p", "LogMatrixDeterminant", "LogNormalReverse",
    "LogSoftmax", "LogSoftmaxExt", "LogSpace", "LogUniformCandidateSampler", "LogicalAnd", "LogicalNot",
    "LogicalOr", "LogicalXor", "Logit", "LowerBound", "LpNorm", "Lstsq", "LuSolve", "LuUnpack", "Map",
    "MapUniform", "MaskedFill", "MaskedScatter", "MaskedSelect", "MatMul", "MatrixBandPart",
    "MatrixDeterminant", "MatrixDiagPartV3", "MatrixDiagV3", "MatrixExp", "MatrixInverse", "MatrixLogarithm",
    "MatrixPower", "MatrixSetDiagV3", "MatrixSolve", "MatrixSolveLs", "MatrixTriangularSolve", "MaxPool",
    "MaxPool3D", "MaxPool3DWithArgmax", "MaxPoolWithArgmax", "MaxPoolWithArgmaxV2", "MaxUnpool2D",
    "MaxUnpool3D", "Maximum", "Median", "Meshgrid", "Minimum", "MirrorPad", "Mish", "Mod", "Morph", "MoveTo",
    "Mul", "MulNoNan", "MultiMarginLoss", "MultilabelMarginLoss", "Multinomial", "MultinomialWithReplacement",
    "MultitypeFuncGraph", "Mvlgamma", "NLLLoss", "NMSWithMask", "NPUAllocFloatStatus", "NPUClearFloatStatus",
    "NPUGetFloatStatus", "NanToNum", "Neg", "NeighborExchange", "NeighborExchangeV2", "NextAfter",
    "NoRepeatNGram", "NonDeterministicInts", "NonMaxSuppressionV3", "NonMaxSuppressionWithOverlaps",
    "NonZero", "NotEqual", "NthElement", "NuclearNorm", "OneHot", "Ones", "OnesLike", "Orgqr", "Ormqr",
    "P2POp", "PReLU", "Pack", "Pad", "PadV3", "Padding", "PagedAttention", "PagedAttentionMask",
    "ParallelConcat", "ParameterizedTruncatedNormal", "Partial", "Pdist", "Poisson", "Polar", "Polygamma",
    "PopulationCount", "Pow", "Primitive", "PrimitiveWithCheck", "PrimitiveWithInfer", "Print", "PyFunc",
    "Qr", "Quantile", "RGBToHSV", "RNNTLoss", "ROIAlign", "RaggedRange", "RandomCategorical",
    "RandomChoiceWithMask", "RandomGamma", "RandomPoisson", "RandomShuffle", "Randperm", "RandpermV2",
    "Range", "Rank", "ReLU", "ReLU6", "Real", "RealDiv", "Receive", "Reciprocal", "Reduce", "ReduceAll",
    "ReduceAny", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceOp", "ReduceProd", "ReduceScatter",
    "ReduceScatterV", "ReduceStd", "ReduceSum", "Renorm", "Reshape", "ReshapeAndCache", "Reshard",
    "ResizeArea", "ResizeBicubic", "ResizeBilinear", "ResizeBilinearV2", "ResizeLinear1D",
    "ResizeNearestNeighbor", "ResizeNearestNeighborV2", "Reusing", "ReverseSequence", "ReverseV2",
    "RightShift", "Rint", "RmsNorm", "Roll", "Round", "Rsqrt", "SGD", "STFT", "SampleDistortedBoundingBoxV2",
    "ScalarCast", "ScalarSummary", "ScalarToArray", "ScalarToTensor", "ScaleAndTranslate", "Scan",
    "ScatterAdd", "ScatterAddWithAxis", "ScatterDiv", "ScatterMax", "ScatterMin", "ScatterMul", "ScatterNd",
    "ScatterNdAdd", "ScatterNdDiv", "ScatterNdMax", "ScatterNdMin", "ScatterNdMul", "ScatterNdSub",
    "ScatterNdUpdate", "ScatterNonAliasingAdd", "ScatterSub", "ScatterUpdate", "SeLU", "SearchSorted",
    "SegmentMax", "SegmentMean", "SegmentMin", "SegmentProd", "SegmentSum", "Select", "SelectView", "Send",
    "Shape", "Sigmoid", "SigmoidCrossEntropyWithLogits", "Sign", "Sin", "Sinc", "Sinh", "Size", "Slice",
    "SmoothL1Loss", "SoftMarginLoss", "SoftShrink", "Softmax", "SoftmaxCrossEntropyWithLogits", "Softplus",
    "Softsign", "Sort", "SpaceToBatch", "SpaceToBatchND", "SpaceToDepth", "SparseApplyAdadelta",
    "SparseApplyAdagrad", "SparseApplyAdagradV2", "SparseApplyFtrl", "SparseApplyFtrlV2",
    "SparseApplyProximalAdagrad", "SparseApplyRMSProp", "SparseGatherV2", "SparseSlice",
    "SparseSoftmaxCrossEntropyWithLogits", "SparseTensorDenseAdd", "SparseTensorDenseMatmul", "SparseToDense",
    "Split", "SplitV", "Sqrt", "Square", "SquareSumAll", "SquaredDifference", "Squeeze", "Stack",
    "StandardLaplace", "StandardNormal", "StopGradient", "StridedSlice", "Sub", "SubAndFilter", "Svd",
    "TBERegOp", "TCPStore", "Tan", "Tanh", "TensorAdd", "TensorDump", "TensorScatterAdd", "TensorScatterDiv",
    "TensorScatterElements", "TensorScatterMax", "TensorScatterMin", "TensorScatterMul", "TensorScatterSub",
    "TensorScatterUpdate", "TensorShape", "TensorSummary", "TensorToTuple", "Tile", "TopK", "Trace",
    "Transpose", "TransposeExtView", "TransposeView", "TridiagonalMatMul", "Tril", "TrilIndices",
    "TripletMarginLoss", "Triu", "TriuIndices", "Trunc", "TruncateDiv", "TruncateMod", "TruncatedNormal",
    "TupleToArray", "UniformCandidateSampler", "UniformInt", "UniformReal", "Unique", "UniqueConsecutive",
    "UniqueWithPad", "Unpack", "UnravelIndex", "UnsortedSegmentMax", "UnsortedSegmentMin",
    "UnsortedSegmentProd", "UnsortedSegmentSum", "Unstack", "UpdateState", "UpperBound", "UpsampleNearest3D",
    "UpsampleTrilinear3D", "WhileLoop", "Xdivy", "Xlogy", "Zeros", "ZerosLike", "Zeta", "abs", "absolute",
    "accumulate_n", "acos", "acosh", "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool2d_ext",
    "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d", "add",
    "add_flags", "add_layer_norm", "add_rms_norm", "addbmm", "addcdiv", "addcmul", "addmm", "addmv", "addn",
    "addr", "adjoint", "affine_grid", "all", "all_gather", "all_gather_into_tensor",
    "all_gather_into_tensor_uneven", "all_gather_matmul", "all_gather_object", "all_reduce", "all_to_all",
    "all_to_all_single", "all_to_all_v_c", "amax", "amin", "aminmax", "angle", "any", "approximate_equal",
    "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "argmax", "argmin",
    "argsort", "argwhere", "asin", "asinh", "assign", "assign_add", "assign_sub", "atan", "atan2", "atanh",
    "atleast_1d", "atleast_2d", "atleast_3d", "augassign_add", "augassign_div", "augassign_floordiv",
    "augassign_mod", "augassign_mul", "augassign_sub", "avg_pool1d", "avg_pool2d", "avg_pool3d", "baddbmm",
    "baddbmm_ext", "barrier", "bartlett_window", "batch_dot", "batch_isend_irecv", "batch_norm",
    "batch_to_space_nd", "bernoulli", "bernoulli_", "bernoulli_ext", "bessel_i0", "bessel_i0e", "bessel_i1",
    "bessel_i1e", "bessel_j0", "bessel_j1", "bessel_k0", "bessel_k0e", "bessel_k1", "bessel_k1e", "bessel_y0",
    "bessel_y1", "bias_add", "bidense", "binary_cross_entropy", "binary_cross_entropy_with_logits",
    "bincount", "bitwise_and", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "blackman_window", "block_diag", "bmm", "bounding_box_decode", "bounding_box_encode", "broadcast",
    "broadcast_object_list", "broadcast_to", "bucketize", "cartesian_prod", "cast", "cat", "cdist", "ceil",
    "celu", "channel_shuffle", "check_valid", "choice_with_mask", "cholesky", "cholesky_inverse",
    "cholesky_solve", "chunk", "chunk_ext", "clamp", "clamp_", "clip", "clip_by_global_norm", "clip_by_norm",
    "clip_by_value", "coalesce", "col2im", "column_stack", "combinations", "communication", "concat", "cond",
    "conj", "constexpr", "conv1d", "conv2d", "conv3d", "conv3d_transpose", "conv_transpose2d", "coo2csr",
    "coo_abs", "coo_acos", "coo_acosh", "coo_add", "coo_asin", "coo_asinh", "coo_atan", "coo_atanh",
    "coo_ceil", "coo_concat", "coo_cos", "coo_cosh", "coo_exp", "coo_expm1", "coo_floor", "coo_inv",
    "coo_isfinite", "coo_isinf", "coo_isnan", "coo_log", "coo_log1p", "coo_neg", "coo_relu", "coo_relu6",
    "coo_round", "coo_sigmoid", "coo_sin", "coo_sinh", "coo_softsign", "coo_sqrt", "coo_square", "coo_tan",
    "coo_tanh", "coo_tensor_get_dense_shape", "coo_tensor_get_indices", "coo_tensor_get_values", "copysign",
    "cos", "cosh", "cosine_embedding_loss", "cosine_similarity", "count_nonzero", "cov", "crop_and_resize",
    "cross", "cross_entropy", "csr2coo", "csr_abs", "csr_acos", "csr_acosh", "csr_add", "csr_asin",
    "csr_asinh", "csr_atan", "csr_atanh", "csr_ceil", "csr_cos", "csr_cosh", "csr_div", "csr_exp",
    "csr_expm1", "csr_floor", "csr_gather", "csr_inv", "csr_isfinite", "csr_isinf", "csr_isnan", "csr_log",
    "csr_log1p", "csr_mm", "csr_mul", "csr_mv", "csr_neg", "csr_reduce_sum", "csr_relu", "csr_relu6",
    "csr_round", "csr_sigmoid", "csr_sin", "csr_sinh", "csr_softmax", "csr_softsign", "csr_sqrt",
    "csr_square", "csr_tan", "csr_tanh", "csr_tensor_get_dense_shape", "csr_tensor_get_indices",
    "csr_tensor_get_indptr", "csr_tensor_get_values", "csr_to_coo", "csr_to_dense", "ctc_greedy_decoder",
    "ctc_loss", "cummax", "cummin", "cumprod", "cumsum", "custom_info_register", "deepcopy",
    "deformable_conv2d", "deg2rad", "dense", "dense_to_sparse_coo", "dense_to_sparse_csr", "depend",
    "derivative", "destroy_process_group", "det", "diag", "diag_embed", "diagflat", "diagonal",
    "diagonal_scatter", "diff", "diff_ext", "digamma", "dist", "div", "divide", "dot", "dropout", "dropout1d",
    "dropout2d", "dropout3d", "dsplit", "dstack", "dtype", "dyn_shape", "eig", "eigvals", "einsum",
    "einsum_ext", "elu", "embedding", "eps", "eq", "equal", "erf", "erfc", "erfinv", "erfinv_", "exp", "exp2",
    "expand", "expand_as", "expand_dims", "expm1", "exponential_", "eye", "fast_gelu", "fft", "fft2",
    "fftfreq", "fftn", "fftshift", "fill", "fills", "flash_attention_score", "flatten", "flip", "fliplr",
    "flipud", "float_power", "float_power_ext", "floor", "floor_div", "floor_divide", "floor_mod", "floordiv",
    "floormod", "fmax", "fmin", "fmod", "fold", "frac", "fractional_max_pool2d", "fractional_max_pool3d",
    "full", "full_like", "fused_infer_attention_score", "gamma", "gather", "gather_d", "gather_elements",
    "gather_into_tensor", "gather_nd", "gather_object", "gaussian_nll_loss", "gcd", "ge", "gelu", "geqrf",
    "ger", "get_backend",
    "get_global_rank", "get_grad", "get_group_rank", "get_process_group_ranks", "get_rank", "get_vm_impl_fn",
    "get_world_size", "glu", "grad", "greater", "greater_equal", "grid_sample", "group_norm", "gt",
    "gumbel_softmax", "hamming_window", "hann_window", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "heaviside", "hfft", "hfft2", "hfftn", "hinge_embedding_loss", "histc", "hsplit", "hstack", "huber_loss",
    "hypot", "i0", "identity", "ifft", "ifft2", "ifftn", "ifftshift", "igamma", "igammac", "ihfft", "ihfft2",
    "ihfftn", "imag", "incre_flash_attention", "index_add", "index_fill", "index_select",
    "init_process_group", "inner", "inplace_add", "inplace_index_add", "inplace_sigmoid", "inplace_sub",
    "inplace_update", "interpolate", "intopk", "inv", "inverse", "invert", "iou", "irecv", "irfft", "irfft2",
    "irfftn", "is_available", "is_complex", "is_floating_point", "is_initialized", "is_nonzero",
    "is_sequence_shape_unknown", "is_sequence_value_unknown", "is_tensor", "isclose", "isconstant", "isend",
    "isfinite", "isinf", "isnan", "isnan_ext", "isneginf", "isposinf", "isreal", "jacfwd", "jacrev", "jet",
    "jvp", "kaiser_window", "kernel", "kl_div", "kron", "l1_loss", "laplace", "layer_norm", "lcm", "ldexp",
    "le", "leaky_relu", "lerp", "less", "less_equal", "lgamma", "lightning_indexer", "linearize", "linspace",
    "log", "log10",
    "log1p", "log2", "log_matrix_determinant", "log_softmax", "log_uniform_candidate_sampler", "logaddexp",
    "logaddexp2", "logcumsumexp", "logdet", "logical_and", "logical_not", "logical_or", "logical_xor",
    "logit", "logsigmoid", "logspace", "logsumexp", "lp_pool1d", "lp_pool2d", "lrn", "lstsq", "lt",
    "lu_solve", "lu_unpack", "make_coo_tensor", "make_csr_tensor", "make_list", "make_range",
    "make_row_tensor", "make_row_tensor_inner", "make_sparse_tensor", "make_tuple", "margin_ranking_loss",
    "masked_fill", "masked_select", "matmul", "matmul_reduce_scatter", "matrix_band_part",
    "matrix_determinant", "matrix_diag", "matrix_diag_part", "matrix_exp", "matrix_norm", "matrix_power",
    "matrix_set_diag", "matrix_solve", "max", "max_pool2d", "max_pool3d", "max_unpool1d", "max_unpool2d",
    "max_unpool3d", "maximum", "mean", "median", "meshgrid", "min", "minimum", "mirror_pad", "mish",
    "mixed_precision_cast", "mm", "moe_init_routing_v2", "moe_token_permute", "moe_token_unpermute",
    "move_to", "moveaxis", "movedim", "ms_kernel", "mse_loss", "mse_loss_ext", "msort", "mul",
    "multi_margin_loss", "multi_scale_deformable_attn_function", "multilabel_margin_loss",
    "multilabel_soft_margin_loss", "multinomial", "multinomial_with_replacement", "multiply", "mv",
    "mvlgamma", "nan_to_num", "nanmean", "nanmedian", "nanquantile", "nansum", "narrow", "ne", "neg",
    "negative", "new_group", "nextafter", "nll_loss", "nonzero", "norm", "normal", "normal_", "not_equal",
    "nsa_compress", "nsa_compress_attention", "nsa_select_attention", "numel", "one_hot", "ones", "ones_like",
    "op_info_register", "orgqr", "ormqr", "outer", "pad", "padding",
    "partial", "pdist", "permute", "pinv", "pixel_shuffle", "pixel_unshuffle", "poisson", "polar",
    "polygamma", "population_count", "positive", "pow", "pows", "prelu", "prim_arg_register",
    "prim_attr_register", "print_", "prod", "prompt_flash_attention", "put_", "qr", "quantile", "rad2deg",
    "rand", "rand_like", "randint", "randint_like", "randn", "randn_like", "random_", "random_categorical",
    "random_gamma", "random_poisson", "randperm", "range", "rank", "ravel", "real", "reciprocal", "recv",
    "recv_object_list", "reduce", "reduce_max", "reduce_mean", "reduce_min", "reduce_scatter",
    "reduce_scatter_tensor",
    "reduce_scatter_tensor_uneven", "reduce_sum", "relu", "relu6", "remainder", "renorm", "repeat_elements",
    "repeat_interleave", "reshape", "reshape_", "reshard", "reverse", "reverse_sequence", "rfft", "rfft2",
    "rfftfreq", "rfftn", "ring_attention_update", "rms_norm", "roll", "rot90", "rotary_position_embedding",
    "rotated_iou", "round", "row_stack", "row_tensor_add", "row_tensor_get_dense_shape",
    "row_tensor_get_indices", "row_tensor_get_values", "rrelu", "rsqrt", "scalar_cast", "scalar_to_array",
    "scalar_to_tensor", "scatter", "scatter_add", "scatter_div", "scatter_max", "scatter_min", "scatter_mul",
    "scatter_nd", "scatter_nd_add", "scatter_nd_div", "scatter_nd_max", "scatter_nd_min", "scatter_nd_mul",
    "scatter_nd_sub", "scatter_nd_update", "scatter_object_list", "scatter_sub", "scatter_tensor",
    "scatter_update",
    "searchsorted", "select", "select_scatter", "selu", "send", "send_object_list", "sequence_mask",
    "set_comm_ops_inplace",
    "sgn", "shape", "shape_", "shape_mul", "shuffle", "sigmoid", "sign", "signbit", "silu", "sin", "sinc",
    "sinh", "size", "slice", "slice_scatter", "slogdet", "smooth_l1_loss", "soft_margin_loss", "soft_shrink",
    "softmax", "softmin", "softplus", "softshrink", "softsign", "sort", "space_to_batch_nd",
    "sparse_flash_attention", "sparse_segment_mean", "speed_fusion_attention", "split", "sqrt", "square",
    "squeeze", "stack",
    "standard_laplace", "standard_normal", "std", "std_mean", "stft", "stop_gradient", "stop_gradient_",
    "strided_slice", "sub", "subtract", "sum", "svd", "swapaxes", "swapdims", "swiglu", "t", "take", "tan",
    "tanh", "tanh_", "tanhshrink", "tensor_add", "tensor_div", "tensor_dot", "tensor_exp", "tensor_expm1",
    "tensor_floordiv", "tensor_ge", "tensor_gt", "tensor_le", "tensor_lt", "tensor_mod", "tensor_mul",
    "tensor_muls", "tensor_pow", "tensor_range", "tensor_scatter_add", "tensor_scatter_div",
    "tensor_scatter_elements", "tensor_scatter_max", "tensor_scatter_min", "tensor_scatter_mul",
    "tensor_scatter_sub", "tensor_scatter_update", "tensor_slice", "tensor_split", "tensor_sub", "tensordump",
    "threshold", "tile", "top_k", "topk", "trace", "transpose", "trapz", "tril", "tril_indices",
    "triplet_margin_loss", "triu", "triu_indices", "true_divide", "trunc", "truncate_div", "truncate_mod",
    "tuple_len", "tuple_to_array", "type_as", "typeof", "unbind", "unfold", "uniform", "uniform_",
    "uniform_candidate_sampler", "unique", "unique_consecutive", "unique_with_pad", "unsorted_segment_max",
    "unsorted_segment_min", "unsorted_segment_prod", "unsorted_segment_sum", "unsqueeze", "unstack",
    "upsample", "value_and_grad", "vander", "var", "var_mean", "vecdot", "vector_norm", "view_as",
    "view_as_real", "vjp", "vm_impl_registry", "vmap", "vsplit", "vstack", "where", "xdivy", "xlogy", "zero_",
    "zeros", "zeros_like", "zeta",
]
# fmt: on
