"""Activation functions."""

import math

from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._eager.operators.nn import activation
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class ReLU6(Primitive):
    """`min(max(x, 0), 6)`."""

    def __call__(self, x: Tensor) -> Tensor:
        return activation.relu6(x)


class PReLU(Primitive):
    """`input`, times its channel's `weight` where it is negative. The channels are along axis 1."""

    def __call__(self, input: Tensor, weight: Tensor) -> Tensor:
        return activation.prelu(input, weight)


class SeLU(Primitive):
    """The scaled ELU of self-normalising networks."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return activation.selu(input_x)


class Sigmoid(Primitive):
    """The logistic function, `1 / (1 + exp(-input))`.

    Inputs:
        input: a Tensor of any shape.

    Outputs:
        A Tensor of the same shape and dtype, except that integers and bools give float32.

    Examples:
        >>> print(ops.Sigmoid()(Tensor([-20.0, 0.0, 1.0])).round(decimals=3))
        [0.    0.5   0.731]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return activation.sigmoid(input)


class HSigmoid(Primitive):
    """`relu6(input + 3) / 6`."""

    def __call__(self, input: Tensor) -> Tensor:
        return activation.hardsigmoid(input)


class HSwish(Primitive):
    """`input * hardsigmoid(input)`."""

    def __call__(self, input: Tensor) -> Tensor:
        return activation.hardswish(input)


class Mish(Primitive):
    """`x * tanh(softplus(x))`."""

    def __call__(self, x: Tensor) -> Tensor:
        return activation.mish(x)


class Softsign(Primitive):
    """`input_x / (1 + |input_x|)`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return activation.softsign(input_x)


class FastGeLU(Primitive):
    """`x * sigmoid(1.702 * x)`, which approximates GELU."""

    def __call__(self, x: Tensor) -> Tensor:
        return activation.fast_gelu(x)


class ReLU(Primitive):
    """`max(input, 0)`, element by element.

    Inputs:
        input: a Tensor of any shape. NaN stays NaN.

    Outputs:
        A Tensor of the same shape and dtype.

    Examples:
        >>> print(ops.ReLU()(Tensor([-1.5, 0.0, 2.5])))
        [0.  0.  2.5]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return activation.relu(input)


class GeLU(Primitive):
    """GELU in its tanh approximation."""

    def __call__(self, x: Tensor) -> Tensor:
        return activation.gelu(x, "tanh")


class Softplus(Primitive):
    """`log(1 + exp(input_x))`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return activation.softplus(input_x)


class Elu(Primitive):
    """`input_x` where it is positive, else `alpha * (exp(input_x) - 1)`."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = checks.number_in("Elu", "alpha", alpha, -math.inf)

    def __call__(self, input_x: Tensor) -> Tensor:
        return activation.elu(input_x, self.alpha)


class CeLU(Primitive):
    """`x` where it is positive, else `alpha * (exp(x / alpha) - 1)`."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = checks.number_in("CeLU", "alpha", alpha, -math.inf)

    def __call__(self, x: Tensor) -> Tensor:
        return activation.celu(x, self.alpha)


class HShrink(Primitive):
    """`input`, and 0 where its magnitude is at most `lambd`."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = checks.scalar_in("HShrink", "lambd", lambd, -math.inf)

    def __call__(self, input: Tensor) -> Tensor:
        return activation.hardshrink(input, self.lambd)


class SoftShrink(Primitive):
    """Moves each value toward zero by `lambd` at most."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = checks.scalar_in("SoftShrink", "lambd", lambd, 0)

    def __call__(self, input: Tensor) -> Tensor:
        return activation.softshrink(input, self.lambd)


class GLU(Primitive):
    """The first half along `axis`, times the sigmoid of the second."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = checks.integer("GLU", "axis", axis)

    def __call__(self, x: Tensor) -> Tensor:
        return activation.glu(x, self.axis)


class Softmax(Primitive):
    """Exponentials that sum to one along an axis: `exp(input) / sum(exp(input))`.

    Args:
        axis: the axis, alone or in a tuple of one.

    Inputs:
        input: a Tensor of floats. Large values do not overflow.

    Outputs:
        A Tensor of the same shape and dtype.

    Examples:
        >>> print(ops.Softmax()(Tensor([[1000.0, 1000.0], [0.0, -np.inf]])))
        [[0.5 0.5]
         [1.  0. ]]
    """

    def __init__(self, axis: int | tuple[int] = -1) -> None:
        super().__init__()
        checks.integers("Softmax", "axis", axis)
        self.axis = axis

    def __call__(self, input: Tensor) -> Tensor:
        return activation.softmax(input, self.axis)


class LogSoftmax(Primitive):
    """The logarithm of Softmax: `logits - log(sum(exp(logits)))` along an axis.

    It stays finite where Softmax rounds to zero.

    Args:
        axis: the axis.

    Inputs:
        logits: a Tensor of floats.

    Outputs:
        A Tensor of the same shape and dtype.

    Examples:
        >>> print(ops.LogSoftmax()(Tensor([0.0, -200.0])))
        [   0. -200.]
    """

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = checks.integer("LogSoftmax", "axis", axis)

    def __call__(self, logits: Tensor) -> Tensor:
        return activation.log_softmax(logits, self.axis)


class LogSoftmaxExt(Primitive):
    """LogSoftmax with its axis and dtype as inputs."""

    def __call__(self, input: Tensor, dim: int | None = None, dtype: Type | None = None) -> Tensor:
        return activation.log_softmax_ext(input, dim, dtype=dtype)
