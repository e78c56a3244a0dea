"""Operators, as functions and as Primitive classes."""

# ruff: noqa: I001
# fmt: off
from zoospore._compiler.decorators import add_flags, constexpr
from zoospore._compiler.vmap import vmap
from zoospore._kernels.activation import (
    gelu, leaky_relu, log_softmax, logsigmoid, relu, relu6, sigmoid, silu, softmax, softplus,
)
from zoospore._kernels.arithmetic import (
    add, bitwise_and, bitwise_left_shift, bitwise_or, bitwise_right_shift, bitwise_xor, clamp, clamp as clip,
    div, floor_divide, fmod, maximum, minimum, mul, pow, remainder, sub,
)
from zoospore._kernels.arrangement import cat, cat as concat, flip, pad, stack, tile, tril, triu
from zoospore._kernels.choices import (
    choice_with_mask, log_uniform_candidate_sampler, multinomial, multinomial_with_replacement,
    random_categorical, randperm, shuffle, uniform_candidate_sampler,
)
from zoospore._kernels.clipping import clip_by_global_norm, clip_by_norm
from zoospore._kernels.counting import bincount, histc, unique, unique_consecutive, unique_with_pad
from zoospore._kernels.creation import (
    arange, cast, eye, full, full_like, linspace, ones, ones_like, stop_gradient, zeros, zeros_like,
)
from zoospore._kernels.cumulative import cummax, cummin, cumprod, cumsum, diff, logcumsumexp, trapz
from zoospore._kernels.indexing import gather, gather_elements, one_hot
from zoospore._kernels.linalg import dense, einsum, matmul
from zoospore._kernels.logic import (
    equal, equal as eq, greater, greater_equal, greater_equal as ge, less, less_equal, less_equal as le,
    logical_and, logical_not, logical_or, logical_xor, masked_fill, masked_select, not_equal, not_equal as ne,
    where, where as select,
)
from zoospore._kernels.losses import binary_cross_entropy_with_logits, cross_entropy, l1_loss, mse_loss
from zoospore._kernels.mathematics import (
    abs, ceil, cos, erf, exp, expm1, floor, isfinite, isinf, isnan, log, log1p, log2, neg, reciprocal, round,
    rsqrt, sign, sin, sqrt, square, tan, tanh, trunc,
)
from zoospore._kernels.normalization import batch_norm, layer_norm
from zoospore._kernels.norms import (
    cdist, cosine_similarity, dist, lenient_norm as norm, matrix_norm, pdist, renorm, vector_norm,
)
from zoospore._kernels.reduction import (
    all, amax, amin, aminmax, any, count_nonzero, logsumexp, mean, nanmean, nansum, prod, std, std_mean, sum,
    var, var_mean,
)
from zoospore._kernels.sampling import (
    dropout, dropout1d, dropout2d, dropout3d, gumbel_softmax, rand, rand_like, randint, randint_like, randn,
    randn_like, rrelu, standard_normal,
)
from zoospore._kernels.search import argmax, argmin, argwhere, bucketize, max, min, nonzero, searchsorted
from zoospore._kernels.segments import (
    sparse_segment_mean, unsorted_segment_max, unsorted_segment_min, unsorted_segment_prod,
    unsorted_segment_sum,
)
from zoospore._kernels.shapes import (
    broadcast_to, chunk, expand_dims, flatten, narrow, reshape, shape, split, squeeze, swapaxes, transpose,
    unstack,
)
from zoospore._kernels.sorting import argsort, intopk, msort, sort, top_k, topk
from zoospore._kernels.statistics import cov, median, nanmedian, nanquantile, quantile
from zoospore._kernels.variates import (
    bernoulli, bernoulli_, bernoulli_ext, exponential_, gamma, laplace, normal, normal_, poisson, random_,
    random_gamma, random_poisson, standard_laplace, uniform, uniform_,
)
from zoospore._kernels.windows import avg_pool2d, conv2d, max_pool2d
from zoospore._kernels.writes import assign, assign_add, assign_sub
from zoospore._tensor.tensor import is_tensor
from zoospore._transforms.gradients import jvp, vjp
from zoospore.ops._classes.arrays import (
    Cast, Concat, DType, ExpandDims, Gather, OnesLike, Reshape, Shape, Split, Squeeze, Transpose, ZerosLike,
)
from zoospore.ops._classes.dropout import Dropout, Dropout2D, Dropout3D, DropoutDoMask, DropoutGenMask
from zoospore.ops._classes.effects import Assign, AssignAdd, AssignSub, Depend, Print
from zoospore.ops._classes.elementwise import (
    Abs, Add, Cos, Div, Equal, Exp, GeLU, Greater, GreaterEqual, Less, LessEqual, Log, LogicalAnd, LogicalNot,
    LogicalOr, Maximum, Minimum, Mul, Neg, NotEqual, Pow, ReLU, RealDiv, Select, Sigmoid, Sin, Sqrt, Square,
    Sub, Tanh,
)
from zoospore.ops._classes.norms import (
    Cdist, EuclideanNorm, L2Loss, L2Normalize, LpNorm, NuclearNorm, Pdist, Renorm, SquareSumAll,
)
from zoospore.ops._classes.reductions import (
    CountNonZero, CumProd, CumSum, Cummax, Cummin, CumulativeLogsumexp, MatMul, Median, NthElement, Quantile,
    ReduceAll, ReduceAny, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceStd, ReduceSum, Softmax,
)
from zoospore.ops._classes.sampling import (
    Bernoulli, Cauchy, ComputeAccidentalHits, Gamma, LogNormalReverse, LogUniformCandidateSampler,
    Multinomial, MultinomialWithReplacement, ParameterizedTruncatedNormal, Poisson, RandomCategorical,
    RandomChoiceWithMask, RandomGamma, RandomPoisson, RandomShuffle, Randperm, RandpermV2, StandardLaplace,
    StandardNormal, TruncatedNormal, UniformCandidateSampler, UniformInt, UniformReal,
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
from zoospore.ops._composite import ForiLoop, HyperMap, Map, MultitypeFuncGraph, Scan, WhileLoop
from zoospore.ops._gradients import GradOperation, HookBackward, InsertGradientOf, grad, value_and_grad
from zoospore.ops._primitive import Primitive
from zoospore.ops._spellings.arrays import permute, unbind, unsqueeze
from zoospore.ops._spellings.elementwise import clip_by_value, floor_div
from zoospore.ops._spellings.reductions import diff_ext, reduce_max, reduce_mean, reduce_min, reduce_sum
from zoospore.ops._utilities import depend, dtype, partial, print_

__all__ = [
    "Abs", "Add", "ArgMaxWithValue", "ArgMinWithValue", "Argmax", "Argmin", "Assign", "AssignAdd",
    "AssignSub", "Bernoulli", "Bincount", "Bucketize", "Cast", "Cauchy", "Cdist", "ComputeAccidentalHits",
    "Concat", "ConfusionMatrix", "Cos", "CountNonZero", "CumProd", "CumSum", "Cummax", "Cummin",
    "CumulativeLogsumexp", "DType", "Depend", "Div", "Dropout", "Dropout2D", "Dropout3D", "DropoutDoMask",
    "DropoutGenMask", "Equal", "EuclideanNorm", "Exp", "ExpandDims", "ForiLoop", "Gamma", "Gather", "GeLU",
    "GradOperation", "Greater", "GreaterEqual", "GroupTopk", "Histogram", "HistogramFixedWidth",
    "HookBackward", "HyperMap", "InTopK", "InsertGradientOf", "L2Loss", "L2Normalize", "Less", "LessEqual",
    "ListDiff", "Log", "LogNormalReverse", "LogUniformCandidateSampler", "LogicalAnd", "LogicalNot",
    "LogicalOr", "LowerBound", "LpNorm", "Map", "MatMul", "Maximum", "Median", "Minimum", "Mul",
    "Multinomial", "MultinomialWithReplacement", "MultitypeFuncGraph", "Neg", "NonZero", "NotEqual",
    "NthElement", "NuclearNorm", "OnesLike", "ParameterizedTruncatedNormal", "Pdist", "Poisson", "Pow",
    "Primitive", "Print", "Quantile", "RandomCategorical", "RandomChoiceWithMask", "RandomGamma",
    "RandomPoisson", "RandomShuffle", "Randperm", "RandpermV2", "ReLU", "RealDiv", "ReduceAll", "ReduceAny",
    "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceStd", "ReduceSum", "Renorm", "Reshape",
    "Scan", "SearchSorted", "SegmentMax", "SegmentMean", "SegmentMin", "SegmentProd", "SegmentSum", "Select",
    "Shape", "Sigmoid", "Sin", "Softmax", "Sort", "Split", "Sqrt", "Square", "SquareSumAll", "Squeeze",
    "StandardLaplace", "StandardNormal", "Sub", "Tanh", "TopK", "Transpose", "TruncatedNormal",
    "UniformCandidateSampler", "UniformInt", "UniformReal", "Unique", "UniqueConsecutive", "UniqueWithPad",
    "UnsortedSegmentMax", "UnsortedSegmentMin", "UnsortedSegmentProd", "UnsortedSegmentSum", "UpperBound",
    "WhileLoop", "ZerosLike", "abs", "add", "add_flags", "all", "amax", "amin", "aminmax", "any", "arange",
    "argmax", "argmin", "argsort", "argwhere", "assign", "assign_add", "assign_sub", "avg_pool2d",
    "batch_norm", "bernoulli", "bernoulli_", "bernoulli_ext", "binary_cross_entropy_with_logits", "bincount",
    "bitwise_and", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "broadcast_to",
    "bucketize", "cast", "cat", "cdist", "ceil", "choice_with_mask", "chunk", "clamp", "clip",
    "clip_by_global_norm", "clip_by_norm", "clip_by_value", "concat", "constexpr", "conv2d", "cos",
    "cosine_similarity", "count_nonzero", "cov", "cross_entropy", "cummax", "cummin", "cumprod", "cumsum",
    "dense", "depend", "diff", "diff_ext", "dist", "div", "dropout", "dropout1d", "dropout2d", "dropout3d",
    "dtype", "einsum", "eq", "equal", "erf", "exp", "expand_dims", "expm1", "exponential_", "eye", "flatten",
    "flip", "floor", "floor_div", "floor_divide", "fmod", "full", "full_like", "gamma", "gather",
    "gather_elements", "ge", "gelu", "grad", "greater", "greater_equal", "gumbel_softmax", "histc", "intopk",
    "is_tensor", "isfinite", "isinf", "isnan", "jvp", "l1_loss", "laplace", "layer_norm", "le", "leaky_relu",
    "less", "less_equal", "linspace", "log", "log1p", "log2", "log_softmax", "log_uniform_candidate_sampler",
    "logcumsumexp", "logical_and", "logical_not", "logical_or", "logical_xor", "logsigmoid", "logsumexp",
    "masked_fill", "masked_select", "matmul", "matrix_norm", "max", "max_pool2d", "maximum", "mean", "median",
    "min", "minimum", "mse_loss", "msort", "mul", "multinomial", "multinomial_with_replacement", "nanmean",
    "nanmedian", "nanquantile", "nansum", "narrow", "ne", "neg", "nonzero", "norm", "normal", "normal_",
    "not_equal", "one_hot", "ones", "ones_like", "pad", "partial", "pdist", "permute", "poisson", "pow",
    "print_", "prod", "quantile", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like",
    "random_", "random_categorical", "random_gamma", "random_poisson", "randperm", "reciprocal", "reduce_max",
    "reduce_mean", "reduce_min", "reduce_sum", "relu", "relu6", "remainder", "renorm", "reshape", "round",
    "rrelu", "rsqrt", "searchsorted", "select", "shape", "shuffle", "sigmoid", "sign", "silu", "sin",
    "softmax", "softplus", "sort", "sparse_segment_mean", "split", "sqrt", "square", "squeeze", "stack",
    "standard_laplace", "standard_normal", "std", "std_mean", "stop_gradient", "sub", "sum", "swapaxes",
    "tan", "tanh", "tile", "top_k", "topk", "transpose", "trapz", "tril", "triu", "trunc", "unbind",
    "uniform", "uniform_", "uniform_candidate_sampler", "unique", "unique_consecutive", "unique_with_pad",
    "unsorted_segment_max", "unsorted_segment_min", "unsorted_segment_prod", "unsorted_segment_sum",
    "unsqueeze", "unstack", "value_and_grad", "var", "var_mean", "vector_norm", "vjp", "vmap", "where",
    "zeros", "zeros_like",
]
# fmt: on
