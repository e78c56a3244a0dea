"""Activation functions under PyTorch's signatures."""

from zoospore._core.dtypes import Type
from zoospore._eager.operators.math.elementwise import Number
from zoospore._eager.operators.nn import activation
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor


def _finish(operator: str, input: Tensor, result: Tensor, inplace: bool) -> Tensor:
    return writes.store(operator, input, result) if inplace else result


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`min(max(input, 0), 6)`."""
    return _finish("relu6", input, activation.relu6(input), inplace)


def leaky_relu(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """`input`, times `negative_slope` where it is negative."""
    return activation.leaky_relu(input, negative_slope)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, else `alpha * (exp(input) - 1)`."""
    return _finish("elu", input, activation.elu(input, alpha), inplace)


def selu(input: Tensor) -> Tensor:
    """The scaled ELU of self-normalising networks."""
    return activation.selu(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    return _finish("silu", input, activation.silu(input), inplace)


def mish(input: Tensor) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return activation.mish(input)


def logsigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(input))`, finite for finite `input`."""
    return activation.logsigmoid(input)


def hardtanh(input: Tensor, min_val: Number = -1.0, max_val: Number = 1.0, inplace: bool = False) -> Tensor:
    """Limits the values to `[min_val, max_val]`."""
    return _finish("hardtanh", input, activation.hardtanh(input, min_val, max_val), inplace)


def hardtanh_(input: Tensor, min_val: Number = -1, max_val: Number = 1) -> Tensor:
    """`hardtanh` in place."""
    return hardtanh(input, min_val, max_val, inplace=True)


def threshold(input: Tensor, threshold: Number, value: Number, inplace: bool = False) -> Tensor:
    """`input` where it is above `threshold`, else `value`."""
    return _finish("threshold", input, activation.threshold(input, threshold, value), inplace)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along `dim`, times the sigmoid of the second."""
    return activation.glu(input, dim)


def softmax(input: Tensor, dim: int | None = None, dtype: Type | None = None) -> Tensor:
    """Exponentials that sum to one along an axis: `exp(input) / sum(exp(input))`.

    The largest value is subtracted first, so large inputs do not overflow.

    Args:
        input: a Tensor of floats.
        dim: the axis; by default the last, whatever the number of axes.
        dtype: the dtype to convert `input` to first, such as float32 for 16-bit attention scores.

    Returns:
        A Tensor of the same shape.

    Examples:
        >>> print(mint.softmax(Tensor([[1000.0, 1000.0], [0.0, -np.inf]]), -1))
        [[0.5 0.5]
         [1.  0. ]]
    """
    return activation.softmax(input, -1 if dim is None else dim, dtype=dtype)


def npu_gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`gelu`, by the name of Ascend's own kernel."""
    return activation.gelu(input, approximate)
