"""NumPy's functions, on Tensors."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._core.dtypes import (
    bool_, float16, float32, float32 as float_, float64, int16, int32, int32 as int_, int64, int8, uint16,
    uint32, uint32 as uint, uint64, uint8,
)
from zoospore.numpy import fft
from zoospore.numpy._arithmetic import (
    add, arctan2, bitwise_and, bitwise_or, bitwise_xor, clip, copysign, divide, divide as true_divide, divmod,
    float_power, floor_divide, fmod, gcd, heaviside, hypot, invert, invert as bitwise_not, lcm, logaddexp,
    logaddexp2, maximum, minimum, multiply, power, remainder, remainder as mod, subtract,
)
from zoospore.numpy._arrays import promote_types, result_type
from zoospore.numpy._calculus import (
    diff, ediff1d, gradient, interp, polyadd, polyder, polyint, polymul, polysub, polyval, trapz, unwrap,
)
from zoospore.numpy._constants import NINF, PINF, inf, nan, newaxis, pi
from zoospore.numpy._creation import (
    array, asarray, asfarray, copy, diag, diagflat, diagonal, empty, empty_like, eye, full, full_like,
    identity, ones, ones_like, rand, randint, randn, tri, tril, triu, vander, zeros, zeros_like,
)
from zoospore.numpy._histograms import bincount, histogram, histogram2d, histogram_bin_edges, histogramdd
from zoospore.numpy._logic import (
    array_equal, array_equiv, equal, greater, greater_equal, isclose, isfinite, isinf, isnan, isneginf,
    isposinf, isscalar, less, less_equal, logical_and, logical_not, logical_or, logical_xor, not_equal,
    signbit,
)
from zoospore.numpy._mathematics import (
    absolute, absolute as abs, absolute as fabs, arccos, arccosh, arcsin, arcsinh, arctan, arctanh, around,
    around as round, cbrt, ceil, cos, cosh, deg2rad, deg2rad as radians, exp, exp2, expm1, fix, floor, log,
    log10, log1p, log2, negative, positive, rad2deg, reciprocal, rint, sign, sin, sinh, sqrt, square, tan,
    tanh, trunc,
)
from zoospore.numpy._padding import pad
from zoospore.numpy._products import (
    convolve, corrcoef, correlate, cov, cross, dot, inner, kron, matmul, matrix_power, multi_dot, norm, outer,
    tensordot, trace,
)
from zoospore.numpy._ranges import (
    arange, bartlett, blackman, diag_indices, geomspace, hamming, hanning, indices, ix_, linspace, logspace,
    meshgrid, mgrid, ogrid, tril_indices, tril_indices_from, triu_indices, triu_indices_from,
)
from zoospore.numpy._reduction import (
    amax, amax as max, amin, amin as min, argmax, argmin, average, count_nonzero, cumprod, cumsum, mean,
    nancumsum, nanmax, nanmean, nanmin, nanstd, nansum, nanvar, ptp, sometrue, std, sum, var,
)
from zoospore.numpy._selection import (
    apply_along_axis, apply_over_axes, argwhere, choose, piecewise, ravel_multi_index, select, take,
    take_along_axis, unravel_index, where,
)
from zoospore.numpy._sets import digitize, in1d, intersect1d, isin, searchsorted, setdiff1d, unique
from zoospore.numpy._shaping import (
    append, array_split, array_str, atleast_1d, atleast_2d, atleast_3d, broadcast_arrays, broadcast_to,
    column_stack, concatenate, dsplit, dstack, expand_dims, flip, fliplr, flipud, hsplit, hstack, moveaxis,
    ravel, repeat, reshape, roll, rollaxis, rot90, size, split, squeeze, stack, swapaxes, tile, transpose,
    vsplit, vstack,
)

__opaque__ = True

__all__ = [
    "NINF", "PINF", "abs", "absolute", "add", "amax", "amin", "append", "apply_along_axis", "apply_over_axes",
    "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "argmax", "argmin",
    "argwhere", "around", "array", "array_equal", "array_equiv", "array_split", "array_str", "asarray",
    "asfarray", "atleast_1d", "atleast_2d", "atleast_3d", "average", "bartlett", "bincount", "bitwise_and",
    "bitwise_not", "bitwise_or", "bitwise_xor", "blackman", "bool_", "broadcast_arrays", "broadcast_to",
    "cbrt", "ceil", "choose", "clip", "column_stack", "concatenate", "convolve", "copy", "copysign",
    "corrcoef", "correlate", "cos", "cosh", "count_nonzero", "cov", "cross", "cumprod", "cumsum", "deg2rad",
    "diag", "diag_indices", "diagflat", "diagonal", "diff", "digitize", "divide", "divmod", "dot", "dsplit",
    "dstack", "ediff1d", "empty", "empty_like", "equal", "exp", "exp2", "expand_dims", "expm1", "eye", "fabs",
    "fft", "fix", "flip", "fliplr", "flipud", "float16", "float32", "float64", "float_", "float_power",
    "floor", "floor_divide", "fmod", "full", "full_like", "gcd", "geomspace", "gradient", "greater",
    "greater_equal", "hamming", "hanning", "heaviside", "histogram", "histogram2d", "histogram_bin_edges",
    "histogramdd", "hsplit", "hstack", "hypot", "identity", "in1d", "indices", "inf", "inner", "int16",
    "int32", "int64", "int8", "int_", "interp", "intersect1d", "invert", "isclose", "isfinite", "isin",
    "isinf", "isnan", "isneginf", "isposinf", "isscalar", "ix_", "kron", "lcm", "less", "less_equal",
    "linspace", "log", "log10", "log1p", "log2", "logaddexp", "logaddexp2", "logical_and", "logical_not",
    "logical_or", "logical_xor", "logspace", "matmul", "matrix_power", "max", "maximum", "mean", "meshgrid",
    "mgrid", "min", "minimum", "mod", "moveaxis", "multi_dot", "multiply", "nan", "nancumsum", "nanmax",
    "nanmean", "nanmin", "nanstd", "nansum", "nanvar", "negative", "newaxis", "norm", "not_equal", "ogrid",
    "ones", "ones_like", "outer", "pad", "pi", "piecewise", "polyadd", "polyder", "polyint", "polymul",
    "polysub", "polyval", "positive", "power", "promote_types", "ptp", "rad2deg", "radians", "rand",
    "randint", "randn", "ravel", "ravel_multi_index", "reciprocal", "remainder", "repeat", "reshape",
    "result_type", "rint", "roll", "rollaxis", "rot90", "round", "searchsorted", "select", "setdiff1d",
    "sign", "signbit", "sin", "sinh", "size", "sometrue", "split", "sqrt", "square", "squeeze", "stack",
    "std", "subtract", "sum", "swapaxes", "take", "take_along_axis", "tan", "tanh", "tensordot", "tile",
    "trace", "transpose", "trapz", "tri", "tril", "tril_indices", "tril_indices_from", "triu", "triu_indices",
    "triu_indices_from", "true_divide", "trunc", "uint", "uint16", "uint32", "uint64", "uint8", "unique",
    "unravel_index", "unwrap", "vander", "var", "vsplit", "vstack", "where", "zeros", "zeros_like",
]
# fmt: on
