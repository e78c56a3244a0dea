"""The operators for the overflow register. `_eager/operators/optim/float_status.py` says what sets it."""

from collections.abc import Sequence

import torch

from zoospore._core import dtypes
from zoospore._core.holder import dtype_of
from zoospore._eager.operators.optim import float_status, overflow
from zoospore._eager.operators.shape import creation, writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


def _check_floats(operator: str, x: Tensor) -> None:
    if (dtype := dtype_of(operator, x)) not in (dtypes.float16, dtypes.float32):
        raise TypeError(f"For '{operator}', the status must be float16 or float32, but got {dtype}.")


def _check_integers(operator: str, x: Tensor) -> None:
    if (dtype := dtype_of(operator, x))._torch is not torch.int32:
        raise TypeError(f"For '{operator}', the status must be int32, but got {dtype}.")
    if x.shape != float_status.STATUS_SHAPE:
        raise ValueError(f"For '{operator}', the status must have the shape (8,), but got {x.shape}.")


def _status_like(x: Tensor) -> Tensor:
    return float_status.read().astype(x.dtype) + creation.zeros_like(x)


class NPUAllocFloatStatus(Primitive):
    """A clear status: eight zeros."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self) -> Tensor:
        float_status.read()
        return creation.zeros(float_status.STATUS_SHAPE)


class NPUClearFloatStatus(Primitive):
    """Clears the overflow register, and gives zeros like `x`."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        _check_floats(self.name, x)
        float_status.clear()
        return creation.zeros_like(x)


class NPUGetFloatStatus(Primitive):
    """Fills `x` with ones if there has been an overflow, else with zeros. Its own result is zeros."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        _check_floats(self.name, x)
        writes.assign(x, _status_like(x))
        return creation.zeros_like(x)


class NPUClearFloatStatusV2(Primitive):
    """Clears the overflow register, and gives eight int32 zeros."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        _check_integers(self.name, x)
        float_status.clear()
        return creation.zeros_like(x)


class NPUGetFloatStatusV2(Primitive):
    """Eight int32 ones if there has been an overflow, else zeros."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        _check_integers(self.name, x)
        return _status_like(x)


class AllFinite(Primitive):
    """Despite MindSpore's name for it, whether any of the Tensors holds an infinity or a NaN."""

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        return ~overflow.all_finite(tensors)
