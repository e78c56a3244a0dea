"""Element-wise methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from zoospore._core.holder import Holder, wrap
from zoospore._kernels import (
    activation,
    arithmetic,
    creation,
    logic,
    mathematics,
)
from zoospore._kernels.elementwise import Number, Operand
from zoospore._tensor.methods import method

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor


def scaled(other: Operand, alpha: Number) -> Operand:
    return other if alpha == 1 else other * alpha


class ElementwiseMethods(Holder):
    __slots__ = ()

    def add(self: Any, other: Operand, *, alpha: Number = 1) -> Tensor:
        """`self + alpha * other`."""
        return arithmetic.add(self, scaled(other, alpha))

    def sub(self: Any, other: Operand, *, alpha: Number = 1) -> Tensor:
        """`self - alpha * other`."""
        return arithmetic.sub(self, scaled(other, alpha))

    def real(self: Any) -> Tensor:
        """The real part."""
        return wrap(torch.real(self._data))

    def imag(self: Any) -> Tensor:
        """The imaginary part; zeros for a real tensor."""
        return wrap(self._data.imag) if self._data.is_complex() else creation.zeros_like(self)

    mul = method(arithmetic.mul)
    div = method(arithmetic.div)
    pow = method(arithmetic.pow)
    maximum = method(arithmetic.maximum)
    minimum = method(arithmetic.minimum)
    clamp = clip = method(arithmetic.clamp)

    abs = method(mathematics.abs)
    neg = method(mathematics.neg)
    sign = method(mathematics.sign)
    square = method(mathematics.square)
    sqrt = method(mathematics.sqrt)
    rsqrt = method(mathematics.rsqrt)
    exp = method(mathematics.exp)
    log = method(mathematics.log)
    sin = method(mathematics.sin)
    cos = method(mathematics.cos)
    tanh = method(mathematics.tanh)
    floor = method(mathematics.floor)
    ceil = method(mathematics.ceil)
    isnan = method(mathematics.isnan)
    isfinite = method(mathematics.isfinite)
    sigmoid = method(activation.sigmoid)

    equal = eq = method(logic.equal)
    masked_fill = method(logic.masked_fill)
