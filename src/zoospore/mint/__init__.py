"""Operators with PyTorch's signatures."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._eager.operators.nn.activation import sigmoid
from zoospore._eager.operators.math.arithmetic import (
    add, bitwise_and, bitwise_not, bitwise_or, bitwise_xor, clamp, clamp as clip, div, div as divide,
    float_power, floor_divide, fmod, gcd, maximum, minimum, mul, pow, remainder, sub,
)
from zoospore._eager.operators.shape.arrangement import dstack, flip, hstack, roll, tile, tril, triu
from zoospore._eager.operators.math.complexes import imag, polar, real
from zoospore._eager.operators.math.compound import addcdiv, addcmul, lerp, xlogy
from zoospore._eager.operators.linalg.contractions import cross, outer, vector_dot as dot, wide_trace as trace
from zoospore._eager.operators.math.counting import (
    occurrences as bincount, sorted_unique as unique, unique_consecutive,
)
from zoospore._eager.operators.shape.creation import (
    arange, clone, empty, eye, full_like, linspace, ones_like, zeros_like,
)
from zoospore._eager.operators.math.cumulative import cumprod
from zoospore._eager.operators.shape.diagonals import diag_either_way as diag
from zoospore._eager.operators.shape.indexing import gather_elements as gather
from zoospore._eager.operators.linalg.products import (
    addbmm, addmm, addmv, bmm, einsum, matmul, mm, mv,
)
from zoospore._eager.operators.math.logic import (
    allclose, equal as eq, greater, greater as gt, greater_equal, greater_equal as ge, identical as equal,
    isclose, less, less as lt, less_equal, less_equal as le, logical_and, logical_not, logical_or,
    logical_xor, masked_select, not_equal, not_equal as ne,
)
from zoospore._eager.operators.math.mathematics import (
    abs, acos, acos as arccos, acosh, acosh as arccosh, asin, asinh, asinh as arcsinh, atan, atan as arctan,
    atan2, atan2 as arctan2, atanh, atanh as arctanh, ceil, cos, cosh, erf, exp, exp2, expm1, floor, frac,
    isfinite, isinf, isneginf, log, log10, log1p, log2, logaddexp, logaddexp2, neg, neg as negative,
    reciprocal, round, rsqrt, sign, sin, sinh, square, tan, tanh, trunc, trunc as fix,
)
from zoospore._eager.operators.nn.normalization import (
    batch_norm_elemt, batch_norm_gather_stats_with_counts, batch_norm_stats,
)
from zoospore._eager.operators.shape.placing import index_add, scatter, scatter_add
from zoospore._eager.operators.math.reduction import logsumexp, sum
from zoospore._eager.operators.math.representation import nan_to_num
from zoospore._eager.operators.math.search import argmax, nonzero, searchsorted
from zoospore._eager.operators.shape.shapes import (
    broadcast_to, ravel, reshape, swapaxes, t, transpose as permute,
)
from zoospore._eager.operators.shape.slicing import select
from zoospore._eager.operators.linalg.solvers import inverse, triangular_solve
from zoospore._eager.operators.math.special import erfc, erfinv, sinc
from zoospore._eager.operators.math.statistics import kthvalue
from zoospore._eager.operators.random.variates import bernoulli_ext as bernoulli
from zoospore.mint import distributed, linalg, nn, optim, special
from zoospore.mint._spellings.activations import npu_gelu, softmax
from zoospore.mint._spellings.arrays import (
    cat, cat as concat, empty_like, flatten, full, index_select, item, meshgrid, narrow, ones,
    repeat_interleave, split, squeeze, stack, zeros,
)
from zoospore.mint._spellings.elementwise import sqrt, where
from zoospore.mint._spellings.images import conv2d, conv_tbc
from zoospore.mint._spellings.linalg import addr_, baddbmm, vdot
from zoospore.mint._spellings.reductions import (
    all, amax, amin, any, cdist, count_nonzero, cummax, cummin, cumsum, mean, median, nansum, norm, prod, std,
    std_mean, var, var_mean,
)
from zoospore.mint._spellings.sampling import (
    multinomial, normal, rand, rand_like, randint, randint_like, randn, randn_like, randperm,
)
from zoospore.mint._spellings.search import argmin, argsort, histc, max, min, sort, topk
from zoospore.ops._spellings.arrays import chunk_ext as chunk, swapdims as transpose, take, unbind, unsqueeze
from zoospore.ops._spellings.elementwise import arcsin, isnan_ext as isnan
from zoospore.ops._spellings.reductions import diff_ext as diff

__all__ = [
    "abs", "acos", "acosh", "add", "addbmm", "addcdiv", "addcmul", "addmm", "addmv", "addr_", "all",
    "allclose",
    "amax", "amin", "any", "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "argmax", "argmin", "argsort", "asin", "asinh", "atan", "atan2", "atanh", "baddbmm", "batch_norm_elemt",
    "batch_norm_gather_stats_with_counts", "batch_norm_stats", "bernoulli", "bincount", "bitwise_and",
    "bitwise_not", "bitwise_or", "bitwise_xor", "bmm", "broadcast_to", "cat", "cdist", "ceil", "chunk",
    "clamp", "clip", "clone", "concat", "conv2d", "conv_tbc", "cos", "cosh", "count_nonzero", "cross",
    "cummax", "cummin",
    "cumprod", "cumsum", "diag", "diff", "distributed", "div", "divide", "dot", "dstack", "einsum", "empty",
    "empty_like", "eq", "equal", "erf", "erfc", "erfinv", "exp", "exp2", "expm1", "eye", "fix", "flatten",
    "flip", "float_power", "floor", "floor_divide", "fmod", "frac", "full", "full_like", "gather", "gcd",
    "ge", "greater", "greater_equal", "gt", "histc", "hstack", "imag", "index_add", "index_select", "inverse",
    "isclose", "isfinite", "isinf", "isnan", "isneginf", "item", "kthvalue", "le", "lerp", "less",
    "less_equal", "linalg", "linspace", "log", "log10", "log1p", "log2", "logaddexp", "logaddexp2",
    "logical_and", "logical_not", "logical_or", "logical_xor", "logsumexp", "lt", "masked_select", "matmul",
    "max", "maximum", "mean", "median", "meshgrid", "min", "minimum", "mm", "mul", "multinomial", "mv",
    "nan_to_num", "nansum", "narrow", "ne", "neg", "negative", "nn", "nonzero", "norm", "normal", "not_equal",
    "npu_gelu", "ones", "ones_like", "optim", "outer", "permute", "polar", "pow", "prod", "rand", "rand_like",
    "randint",
    "randint_like", "randn", "randn_like", "randperm", "ravel", "real", "reciprocal", "remainder",
    "repeat_interleave", "reshape", "roll", "round", "rsqrt", "scatter", "scatter_add", "searchsorted",
    "select", "sigmoid", "sign", "sin", "sinc", "sinh", "softmax", "sort", "special", "split", "sqrt",
    "square", "squeeze", "stack", "std", "std_mean", "sub", "sum", "swapaxes", "t", "take", "tan", "tanh",
    "tile", "topk", "trace", "transpose", "triangular_solve", "tril", "triu", "trunc", "unbind", "unique",
    "unique_consecutive", "unsqueeze", "var", "var_mean", "vdot", "where", "xlogy", "zeros", "zeros_like",
]
# fmt: on
