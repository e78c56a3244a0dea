"""Methods that draw random numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from zoospore._core.holder import Holder
from zoospore._eager.operators.random import choices, variates
from zoospore._eager.tensor.methods import method

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor


class SamplingMethods(Holder):
    __slots__ = ()

    bernoulli = method(variates.bernoulli_ext)
    bernoulli_ = method(variates.bernoulli_)
    exponential_ = method(variates.exponential_)
    log_normal = method(variates.log_normal)
    multinomial = method(choices.multinomial)
    normal_ = method(variates.normal_)
    random_ = method(variates.random_)
    random_categorical = method(choices.random_categorical)
    uniform = method(variates.uniform_like)
    uniform_ = method(variates.uniform_)

    def cauchy(self, median: float = 0.0, sigma: float = 1.0) -> Tensor:
        """Cauchy samples in this shape, in float32."""
        return variates.cauchy(self._data.shape, median, sigma)
