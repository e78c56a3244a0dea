"""The operators for Ascend's overflow register.

Programs make all three, and call them only on Ascend. Other devices have no such register: an overflow
shows in the values, where `amp.all_finite` finds it.
"""

import torch

from zoospore._core import devices
from zoospore._core.holder import unwrap, wrap
from zoospore._tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class NPUAllocFloatStatus(Primitive):
    """A clear status: eight zeros."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self) -> Tensor:
        return wrap(torch.zeros(8, dtype=torch.float32, device=devices.current()))


class NPUClearFloatStatus(Primitive):
    """A clear status like `x`."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        return wrap(torch.zeros_like(unwrap(self.name, x)))


class NPUGetFloatStatus(Primitive):
    """Cannot be called: a status that never reported an overflow would let training diverge unnoticed."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        raise NotImplementedError(
            "For 'NPUGetFloatStatus', only Ascend has an overflow register. Use amp.all_finite(gradients)."
        )
