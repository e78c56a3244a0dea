"""Activation functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import checks, tape
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import unwrap, wrap
from zoospore._kernels.elementwise import unary

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`; NaN stays NaN."""
    if not inplace:
        return unary("relu", torch.relu, input)
    unwrap("relu", input)
    tape.write(input, torch.relu_)
    return input


def relu6(x: Tensor) -> Tensor:
    """`min(max(x, 0), 6)`."""
    return unary("relu6", functional.relu6, x)


def leaky_relu(input: Tensor, alpha: float = 0.2) -> Tensor:
    """`input`, times `alpha` where it is negative."""
    return unary("leaky_relu", lambda x: functional.leaky_relu(x, alpha), input)


def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-input))`."""
    return unary("sigmoid", torch.sigmoid, input)


def logsigmoid(x: Tensor) -> Tensor:
    """`log(sigmoid(x))`, finite for finite `x`."""
    return unary("logsigmoid", functional.logsigmoid, x)


def silu(input: Tensor) -> Tensor:
    """`input * sigmoid(input)`."""
    return unary("silu", functional.silu, input)


def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, taken as linear above `threshold`."""
    return unary("softplus", lambda x: functional.softplus(x, beta, threshold), input)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """The Gaussian error linear unit: exact, or with `approximate='tanh'`."""
    checks.one_of("gelu", "approximate", approximate, ("none", "tanh"))
    return unary("gelu", lambda x: functional.gelu(x, approximate=approximate), input)


def softmax(input: Tensor, axis: int | tuple[int] = -1, *, dtype: Type | None = None) -> Tensor:
    """Exponentials that sum to one along `axis`."""
    x = unwrap("softmax", input)
    x = checks.floating("softmax", x.to(torch_dtype(dtype, x.dtype)))
    (along,) = checks.per_axis("softmax", "axis", axis, 1, least=-(x.ndim or 1))
    return wrap(torch.softmax(x, checks.axis("softmax", along, x.ndim)))


def log_softmax(logits: Tensor, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`, computed without overflow."""
    x = checks.floating("log_softmax", unwrap("log_softmax", logits))
    return wrap(torch.log_softmax(x, checks.axis("log_softmax", axis, x.ndim)))
