"""Activation functions as layers.

Some keep the Primitive that MindSpore's have, since programs shard it and subclasses call it.
"""

import math
from typing import Any

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.math import mathematics
from zoospore._eager.operators.nn import activation
from zoospore._eager.operators.random import sampling
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor


class ReLU(Cell):
    """Replaces negative values by zero: `max(input, 0)`.

    Inputs:
        input: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.ReLU()(Tensor([-1.0, 0.0, 2.0])).tolist()
        [0.0, 0.0, 2.0]
    """

    def __init__(self) -> None:
        super().__init__()
        self.relu = ops.ReLU()

    def construct(self, input: Tensor) -> Tensor:
        return activation.relu(input)


class ReLU6(Cell):
    """Limits the values to the range from 0 to 6: `min(max(x, 0), 6)`.

    Inputs:
        x: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.ReLU6()(Tensor([-1.0, 3.0, 9.0])).tolist()
        [0.0, 3.0, 6.0]
    """

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.relu6(x)


class LeakyReLU(Cell):
    """Keeps positive values and scales negative ones: `x if x >= 0 else alpha * x`.

    Args:
        alpha: the slope below zero. Its default is 0.2, where PyTorch has 0.01.

    Inputs:
        x: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.LeakyReLU()(Tensor([-5.0, 3.0])).tolist()
        [-1.0, 3.0]
    """

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = checks.number_in("LeakyReLU", "alpha", alpha, -math.inf)

    def construct(self, x: Tensor) -> Tensor:
        return activation.leaky_relu(x, self.alpha)


class PReLU(Cell):
    """A leaky ReLU that learns its slope `w`: one for each channel, or one for all."""

    def __init__(self, channel: int = 1, w: float | list[float] | Tensor = 0.25) -> None:
        super().__init__()
        self.channel = checks.integer("PReLU", "channel", channel, 1)
        slopes = (
            w
            if isinstance(w, Tensor)
            else Tensor(w if isinstance(w, list) else [w] * channel, dtypes.float32)
        )
        checks.floating("PReLU", slopes._data)
        if slopes.shape != (channel,):
            raise ValueError(f"For 'PReLU', 'w' must have shape ({channel},), but has {slopes.shape}.")
        self.w = Parameter(slopes)

    def construct(self, x: Tensor) -> Tensor:
        return activation.prelu(x, self.w)


class PReLUExt(Cell):
    """PReLU with the arguments and the parameter name of PyTorch."""

    def __init__(self, num_parameters: int = 1, init: float = 0.25, dtype: Type | None = None) -> None:
        super().__init__()
        self.num_parameters = checks.integer("PReLU", "num_parameters", num_parameters, 1)
        self.init = init
        self.weight = Parameter(Tensor([init] * num_parameters, dtype or dtypes.float32))

    def construct(self, input: Tensor) -> Tensor:
        return activation.prelu(input, self.weight)


class RReLU(Cell):
    """A leaky ReLU whose slopes are drawn between `lower` and `upper`, also outside training."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        super().__init__()
        self.lower = checks.number_in("RReLU", "lower", lower, -math.inf)
        self.upper = checks.number_in("RReLU", "upper", upper, lower)

    def construct(self, x: Tensor) -> Tensor:
        return sampling.rrelu(x, self.lower, self.upper)


class ELU(Cell):
    """`x` where it is positive, else `alpha * (exp(x) - 1)`."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = checks.number_in("ELU", "alpha", alpha, -math.inf)

    def construct(self, x: Tensor) -> Tensor:
        return activation.elu(x, self.alpha)


class CELU(Cell):
    """`x` where it is positive, else `alpha * (exp(x / alpha) - 1)`."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = checks.number_in("CELU", "alpha", alpha, -math.inf)

    def construct(self, x: Tensor) -> Tensor:
        return activation.celu(x, self.alpha)


class SeLU(Cell):
    """The scaled ELU of self-normalising networks."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, input_x: Tensor) -> Tensor:
        return activation.selu(input_x)


class Threshold(Cell):
    """`input_x` where it is above `threshold`, else `value`."""

    def __init__(self, threshold: float, value: float) -> None:
        super().__init__()
        self.threshold = checks.number_in("Threshold", "threshold", threshold, -math.inf)
        self.value = checks.number_in("Threshold", "value", value, -math.inf)

    def construct(self, input_x: Tensor) -> Tensor:
        return activation.threshold(input_x, self.threshold, self.value)


class Hardtanh(Cell):
    """Limits the values to `[min_val, max_val]`."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0) -> None:
        super().__init__()
        self.min_val = checks.number_in("Hardtanh", "min_val", min_val, -math.inf)
        self.max_val = checks.number_in("Hardtanh", "max_val", max_val, min_val)

    def construct(self, x: Tensor) -> Tensor:
        return activation.hardtanh(x, self.min_val, self.max_val)


class HSigmoid(Cell):
    """`relu6(input + 3) / 6`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, input: Tensor) -> Tensor:
        return activation.hardsigmoid(input)


class HSwish(Cell):
    """`input * relu6(input + 3) / 6`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, input: Tensor) -> Tensor:
        return activation.hardswish(input)


class HShrink(Cell):
    """`input`, and 0 where its magnitude is at most `lambd`."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = checks.scalar_in("HShrink", "lambd", lambd, -math.inf)

    def construct(self, input: Tensor) -> Tensor:
        return activation.hardshrink(input, self.lambd)


class SoftShrink(Cell):
    """Moves each value toward zero by `lambd` at most."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = checks.scalar_in("SoftShrink", "lambd", lambd, 0)

    def construct(self, input: Tensor) -> Tensor:
        return activation.softshrink(input, self.lambd)


class Tanhshrink(Cell):
    """`x - tanh(x)`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.tanhshrink(x)


class Softsign(Cell):
    """`x / (1 + |x|)`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.softsign(x)


class Sigmoid(Cell):
    """The logistic function `1 / (1 + exp(-x))`, whose values lie between 0 and 1.

    Inputs:
        x: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.Sigmoid()(Tensor([0.0, 2.0])).tolist()
        [0.5, 0.8807...]
    """

    def __init__(self) -> None:
        super().__init__()
        self.sigmoid = ops.Sigmoid()

    def construct(self, x: Tensor) -> Tensor:
        return activation.sigmoid(x)


class LogSigmoid(Cell):
    """`log(sigmoid(x))`, finite for finite `x`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.logsigmoid(x)


class Tanh(Cell):
    """The hyperbolic tangent `(exp(x) - exp(-x)) / (exp(x) + exp(-x))`.

    Inputs:
        x: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.Tanh()(Tensor([0.0, 1.0])).tolist()
        [0.0, 0.7615...]
    """

    def __init__(self) -> None:
        super().__init__()
        self.tanh = ops.Tanh()

    def construct(self, x: Tensor) -> Tensor:
        return mathematics.tanh(x)


class SiLU(Cell):
    """`x * sigmoid(x)`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.silu(x)


class Mish(Cell):
    """`x * tanh(softplus(x))`."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.mish(x)


class GELU(Cell):
    """The Gaussian error linear unit `x * (1 + erf(x / sqrt(2))) / 2`; by default its approximation.

    Args:
        approximate: whether `tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))` takes the place of the `erf`.
            `mint.nn.GELU` is exact by default.

    Inputs:
        x: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> x = Tensor([1.0])
        >>> nn.GELU()(x).item(), nn.GELU(approximate=False)(x).item()
        (0.8411..., 0.8413...)
    """

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        if not isinstance(approximate, bool):
            raise TypeError(f"For 'GELU', 'approximate' must be a bool, but got {approximate!r}.")
        self.approximate = approximate

    def construct(self, x: Tensor) -> Tensor:
        return activation.gelu(x, "tanh" if self.approximate else "none")


class FastGelu(Cell):
    """`x * sigmoid(1.702 * x)`, which approximates GELU."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.fast_gelu(x)


class GLU(Cell):
    """The first half along `axis`, times the sigmoid of the second."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = checks.integer("GLU", "axis", axis)

    def construct(self, x: Tensor) -> Tensor:
        return activation.glu(x, self.axis)


class Softmax(Cell):
    """Turns scores into probabilities: `exp(input) / sum(exp(input))` along an axis.

    Args:
        axis: the one along which the results sum to 1.

    Inputs:
        input: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.Softmax()(Tensor([[1.0, 1.0], [0.0, 2.0]])).tolist()
        [[0.5, 0.5], [0.1192..., 0.8807...]]
    """

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = axis
        self.softmax = ops.Softmax(axis)

    def construct(self, input: Tensor) -> Tensor:
        return activation.softmax(input, self.axis)


class Softmin(Cell):
    """The Softmax of `-x`."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: Tensor) -> Tensor:
        return activation.softmin(x, self.axis)


class Softmax2d(Cell):
    """Softmax over the channels of an image, or of a batch of them."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, x: Tensor) -> Tensor:
        return activation.softmax2d(x)


class LogSoftmax(Cell):
    """The logarithm of `Softmax`, without overflow: `x - log(sum(exp(x)))` along an axis.

    Args:
        axis: the one that holds the classes.

    Inputs:
        x: a float Tensor of any shape.

    Outputs:
        A Tensor of the same shape.

    Examples:
        >>> nn.LogSoftmax()(Tensor([1000.0, 0.0])).tolist()
        [0.0, -1000.0]
    """

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = checks.integer("LogSoftmax", "axis", axis)
        self.log_softmax = ops.LogSoftmax(axis)

    def construct(self, x: Tensor) -> Tensor:
        return activation.log_softmax(x, self.axis)


class LogSoftmaxExt(Cell):
    """LogSoftmax with the argument of PyTorch."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        return activation.log_softmax_ext(input, self.dim)


BY_NAME: dict[str, type[Cell]] = {
    "celu": CELU,
    "elu": ELU,
    "fast_gelu": FastGelu,
    "gelu": GELU,
    "hardtanh": Hardtanh,
    "hshrink": HShrink,
    "hsigmoid": HSigmoid,
    "hswish": HSwish,
    "leakyrelu": LeakyReLU,
    "logsigmoid": LogSigmoid,
    "logsoftmax": LogSoftmax,
    "logsoftmaxExt": LogSoftmaxExt,
    "mish": Mish,
    "prelu": PReLU,
    "preluExt": PReLUExt,
    "relu": ReLU,
    "relu6": ReLU6,
    "rrelu": RReLU,
    "selu": SeLU,
    "sigmoid": Sigmoid,
    "silu": SiLU,
    "softmax": Softmax,
    "softmax2d": Softmax2d,
    "softmin": Softmin,
    "softshrink": SoftShrink,
    "softsign": Softsign,
    "tanh": Tanh,
    "tanhshrink": Tanhshrink,
}


def get_activation(name: str | None, prim_name: str | None = None) -> Any:
    """A new activation layer from its name in lower case; None for None."""
    if name is None:
        return None
    if name not in BY_NAME:
        operator = prim_name or "get_activation"
        raise KeyError(f"For '{operator}', the activation must be one of {list(BY_NAME)}, but got {name!r}.")
    return BY_NAME[name]()
