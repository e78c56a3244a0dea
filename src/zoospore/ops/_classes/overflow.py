"""The operators for Ascend's overflow register.

Programs make all three, and call them only on Ascend. Other devices have no such register: an overflow
shows in the values, where `amp.all_finite` finds it.
"""

from zoospore._eager.operators.shape import creation
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class NPUAllocFloatStatus(Primitive):
    """A clear status: eight zeros."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self) -> Tensor:
        return creation.zeros(8)


class NPUClearFloatStatus(Primitive):
    """A clear status like `x`."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        return creation.zeros_like(x)


class NPUGetFloatStatus(Primitive):
    """Cannot be called: a status that never reported an overflow would let training diverge unnoticed."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        raise NotImplementedError(
            "For 'NPUGetFloatStatus', only Ascend has an overflow register. Use amp.all_finite(gradients)."
        )
