"""Products and linear algebra as methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from zoospore._core.holder import Holder
from zoospore._kernels import (
    linalg,
)

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


class LinalgMethods(Holder):
    __slots__ = ()

    def matmul(self: Any, tensor2: Tensor) -> Tensor:
        """`self @ tensor2`."""
        return linalg.matmul(self, tensor2)
