"""Operators with PyTorch's signatures."""

# ruff: noqa: I001
# fmt: off
from zoospore._kernels.variates import bernoulli_ext as bernoulli
from zoospore.mint import linalg, nn, special
from zoospore.mint._spellings.sampling import (
    multinomial, normal, rand, rand_like, randint, randint_like, randn, randn_like, randperm,
)

__all__ = [
    "bernoulli", "linalg", "multinomial", "nn", "normal", "rand", "rand_like", "randint", "randint_like",
    "randn", "randn_like", "randperm", "special",
]
# fmt: on
