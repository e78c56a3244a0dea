"""Activation functions."""

from __future__ import annotations

import math
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from zoospore._core import autocast, checks, promotion, tape
from zoospore._core.dtypes import Type, is_integral, torch_dtype
from zoospore._core.holder import WeakScalar, unwrap, wrap
from zoospore._eager.operators.math import arithmetic, logic
from zoospore._eager.operators.math.elementwise import Kernel, Number, in_float, unary

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


def _keeping_dtype(operator: str, kernel: Kernel, input: Tensor) -> Tensor:
    """For the activations that MindSpore defines on integers too: the result is truncated."""
    x = unwrap(operator, input)
    if is_integral(x.dtype):
        return wrap(kernel(x.double()).to(x.dtype))
    return unary(operator, kernel, input)


def _number(operator: str, argument: str, value: Number) -> Number:
    if not isinstance(value, Real | WeakScalar):
        raise TypeError(f"For '{operator}', '{argument}' must be a number, but got {type(value).__name__}.")
    return value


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
    return _keeping_dtype("leaky_relu", lambda x: functional.leaky_relu(x, alpha), input)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`input`, times its channel's `weight` where it is negative. The channels are along axis 1."""
    x, slopes = unwrap("prelu", input), unwrap("prelu", weight, "weight")
    channels = x.shape[1] if x.ndim > 1 else 1
    if slopes.ndim > 1 or slopes.numel() not in (1, channels):
        raise ValueError(
            f"For 'prelu', 'weight' must hold one value or one for each of {channels} channels, "
            f"but has shape {tuple(slopes.shape)}."
        )
    x, slopes = autocast.lowered((checks.floating("prelu", x), slopes))
    return wrap(functional.prelu(x, slopes.to(x.dtype)))


def elu(input_x: Tensor, alpha: float = 1.0) -> Tensor:
    """`input_x` where it is positive, else `alpha * (exp(input_x) - 1)`."""
    return unary("elu", partial(functional.elu, alpha=alpha), input_x)


def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """`x` where it is positive, else `alpha * (exp(x / alpha) - 1)`."""
    if alpha == 0:
        raise ValueError("For 'celu', 'alpha' must not be 0.")
    return unary("celu", partial(functional.celu, alpha=alpha), x)


def selu(input_x: Tensor) -> Tensor:
    """The scaled ELU of self-normalising networks."""
    return _keeping_dtype("selu", functional.selu, input_x)


def threshold(input: Tensor, thr: Number, value: Number) -> Tensor:
    """`input` where it is above `thr`, else `value`."""
    limit = _number("threshold", "thr", thr)
    return logic.masked_fill(input, logic.less_equal(input, limit), _number("threshold", "value", value))


def hardtanh(input: Tensor, min_val: Number = -1.0, max_val: Number = 1.0) -> Tensor:
    """Limits the values to `[min_val, max_val]`."""
    low, high = _number("hardtanh", "min_val", min_val), _number("hardtanh", "max_val", max_val)
    return arithmetic.clip(input, low, high)


def hardsigmoid(input: Tensor) -> Tensor:
    """`relu6(input + 3) / 6`."""
    return _keeping_dtype("hardsigmoid", functional.hardsigmoid, input)


def hardswish(input: Tensor) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return _keeping_dtype("hardswish", functional.hardswish, input)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`input`, and 0 where its magnitude is at most `lambd`."""
    limit = checks.scalar_in("hardshrink", "lambd", lambd, -math.inf)
    return unary("hardshrink", lambda x: x.masked_fill(x.abs() <= limit, 0), input)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Moves each value toward zero by `lambd` at most."""
    limit = checks.scalar_in("softshrink", "lambd", lambd, 0)
    return unary("softshrink", lambda x: functional.softshrink(x, limit), input)


def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`."""
    return unary("tanhshrink", in_float(functional.tanhshrink), input)


def softsign(x: Tensor) -> Tensor:
    """`x / (1 + |x|)`."""
    return unary("softsign", in_float(functional.softsign), x)


def sigmoid(input: Tensor) -> Tensor:
    """The logistic function, `1 / (1 + exp(-input))`.

    Args:
        input: a Tensor of any shape.

    Returns:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.sigmoid(Tensor([-20.0, 0.0, 1.0])).round(decimals=3))
        [0.    0.5   0.731]
    """
    return unary("sigmoid", torch.sigmoid, input)


def logsigmoid(x: Tensor) -> Tensor:
    """`log(sigmoid(x))`, finite for finite `x`."""
    return unary("logsigmoid", functional.logsigmoid, autocast.full(x))


def silu(input: Tensor) -> Tensor:
    """`input * sigmoid(input)`."""
    return unary("silu", functional.silu, input)


def mish(x: Tensor) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return unary("mish", functional.mish, x)


def fast_gelu(x: Tensor) -> Tensor:
    """`x * sigmoid(1.702 * x)`, which approximates GELU."""
    return unary("fast_gelu", in_float(lambda x: x * torch.sigmoid(1.702 * x)), x)


def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, taken as linear above `threshold`."""
    return unary("softplus", lambda x: functional.softplus(x, beta, threshold), autocast.full(input))


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """The Gaussian error linear unit: exact, or with `approximate='tanh'`."""
    checks.one_of("gelu", "approximate", approximate, ("none", "tanh"))
    return unary("gelu", lambda x: functional.gelu(x, approximate=approximate), input)


def _halves(operator: str, input: Tensor, axis: int) -> tuple[torch.Tensor, int]:
    x = checks.floating(operator, unwrap(operator, input))
    along = checks.axis(operator, axis, x.ndim)
    if not x.ndim or x.shape[along] % 2:
        raise ValueError(f"For '{operator}', axis {axis} of shape {tuple(x.shape)} cannot be halved.")
    return x, along


def glu(x: Tensor, axis: int = -1) -> Tensor:
    """The first half along `axis`, times the sigmoid of the second."""
    return wrap(functional.glu(*_halves("glu", x, axis)))


def swiglu(input: Tensor, dim: int = -1) -> Tensor:
    """The SiLU of the first half along `dim`, times the second."""
    x, along = _halves("swiglu", input, dim)
    gate, value = promotion.widened(x).tensor_split(2, along)
    return wrap((functional.silu(gate) * value).to(x.dtype))


def _logits(operator: str, input: Tensor, axis: Any, dtype: Type | None) -> tuple[torch.Tensor, int]:
    x = unwrap(operator, autocast.full(input))
    if dtype is not None:
        x = x.to(torch_dtype(dtype))
    if type(axis) is not int:
        (axis,) = checks.per_axis(operator, "axis", axis, 1, least=-(x.ndim or 1))
    return checks.floating(operator, x), checks.axis(operator, axis, x.ndim)


def softmax(input: Tensor, axis: int | tuple[int] = -1, *, dtype: Type | None = None) -> Tensor:
    """Exponentials that sum to one along an axis: `exp(input) / sum(exp(input))`.

    The largest value is subtracted first, so large inputs do not overflow.

    Args:
        input: a Tensor of floats.
        axis: the axis, alone or in a tuple of one.
        dtype: the dtype to convert `input` to first.

    Returns:
        A Tensor of the same shape.

    Examples:
        >>> print(ops.softmax(Tensor([[1000.0, 1000.0], [0.0, -np.inf]])))
        [[0.5 0.5]
         [1.  0. ]]
    """
    return wrap(torch.softmax(*_logits("softmax", input, axis, dtype)))


def softmin(x: Tensor, axis: int | tuple[int] = -1, *, dtype: Type | None = None) -> Tensor:
    """The `softmax` of `-x`."""
    logits, along = _logits("softmin", x, axis, dtype)
    return wrap(torch.softmax(-logits, along))


def softmax2d(x: Tensor) -> Tensor:
    """`softmax` over the channels of an image, or of a batch of them."""
    checks.rank("Softmax2d", unwrap("Softmax2d", x, "x"), 3, 4)
    return softmax(x, -3)


def _log_softmax(x: torch.Tensor, axis: int) -> Tensor:
    return wrap(
        x.float().log_softmax(axis).to(x.dtype) if promotion.is_half_on_cpu(x) else x.log_softmax(axis)
    )


def log_softmax(logits: Tensor, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`, computed without overflow."""
    return _log_softmax(*_logits("log_softmax", logits, axis, None))


def log_softmax_ext(input: Tensor, dim: int | None = None, *, dtype: Type | None = None) -> Tensor:
    """`log_softmax` in `dtype`. Without `dim`, along axis 0 for ranks 0, 1 and 3, else along axis 1."""
    if dim is None:
        dim = 0 if unwrap("log_softmax", input).ndim in (0, 1, 3) else 1
    return _log_softmax(*_logits("log_softmax", input, dim, dtype))
