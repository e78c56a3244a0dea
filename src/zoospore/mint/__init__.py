"""Operators with PyTorch's signatures."""

# ruff: noqa: I001
# fmt: off
from zoospore._kernels.counting import occurrences as bincount, sorted_unique as unique, unique_consecutive
from zoospore._kernels.cumulative import cumprod
from zoospore._kernels.reduction import logsumexp, sum
from zoospore._kernels.search import argmax, nonzero, searchsorted
from zoospore._kernels.statistics import kthvalue
from zoospore._kernels.variates import bernoulli_ext as bernoulli
from zoospore.mint import linalg, nn, special
from zoospore.mint._spellings.reductions import (
    all, amax, amin, any, cdist, count_nonzero, cummax, cummin, cumsum, mean, median, nansum, norm, prod, std,
    std_mean, var, var_mean,
)
from zoospore.mint._spellings.sampling import (
    multinomial, normal, rand, rand_like, randint, randint_like, randn, randn_like, randperm,
)
from zoospore.mint._spellings.search import argmin, argsort, histc, max, min, sort, topk
from zoospore.ops._spellings.reductions import diff_ext as diff

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "argsort", "bernoulli", "bincount", "cdist",
    "count_nonzero", "cummax", "cummin", "cumprod", "cumsum", "diff", "histc", "kthvalue", "linalg",
    "logsumexp", "max", "mean", "median", "min", "multinomial", "nansum", "nn", "nonzero", "norm", "normal",
    "prod", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm", "searchsorted",
    "sort", "special", "std", "std_mean", "sum", "topk", "unique", "unique_consecutive", "var", "var_mean",
]
# fmt: on
