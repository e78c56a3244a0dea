"""Private Primitives of activations."""

from zoospore import mint, ops
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint.nn import functional
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "InplaceElu", "InplaceHardtanh", "InplaceReLU", "InplaceSiLU", "InplaceThreshold", "LogSigmoid", "ReLUV3",
]
# fmt: on


class ReLUV3(ops.ReLU):
    pass


class LogSigmoid(Primitive):
    """The result, and `exp(-abs(input))`, which MindSpore keeps for the gradient."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return ops.logsigmoid(input), ops.stop_gradient(mint.exp(-mint.abs(input)))


class InplaceReLU(Primitive):
    def __call__(self, input: Tensor) -> Tensor:
        return functional.relu(input, inplace=True)


class InplaceSiLU(Primitive):
    def __call__(self, input: Tensor) -> Tensor:
        return functional.silu(input, inplace=True)


class InplaceElu(Primitive):
    def __call__(self, input: Tensor, alpha: float = 1.0) -> Tensor:
        return functional.elu(input, alpha, inplace=True)


class InplaceHardtanh(Primitive):
    def __call__(self, input: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
        return functional.hardtanh(input, min_val, max_val, inplace=True)


class InplaceThreshold(Primitive):
    def __call__(self, input: Tensor, threshold: float, value: float) -> Tensor:
        return functional.threshold(input, threshold, value, inplace=True)
