"""Dropout in class form, which takes the probability to keep and also gives the mask."""

from typing import Any

from zoospore._core import checks, random
from zoospore._eager.operators.random import sampling
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class Dropout(Primitive):
    """The result, and a mask of ones and zeros in its dtype."""

    def __init__(self, keep_prob: float = 0.5, Seed0: int = 0, Seed1: int = 0) -> None:
        super().__init__()
        if (kept := checks.number_in(self.name, "keep_prob", keep_prob, 0, 1)) == 0:
            raise ValueError("For 'Dropout', 'keep_prob' must be in (0, 1], but got 0.")
        self.keep_prob, self.Seed0, self.Seed1 = kept, Seed0, Seed1
        self._stream = random.own_stream(self.name, Seed0, Seed1)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return sampling.dropout_and_mask(x, self.keep_prob, self._stream)


class _ChannelDropout(Primitive):
    def __init__(self, keep_prob: float = 0.5) -> None:
        super().__init__()
        self.keep_prob = checks.number_in(self.name, "keep_prob", keep_prob, 0, 1)


class Dropout2D(_ChannelDropout):
    """Drops channels of `(N, C, H, W)`; gives the result and a bool mask of its shape."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return sampling.channel_dropout_and_mask(self.name, x, self.keep_prob, 2)


class Dropout3D(_ChannelDropout):
    """Drops channels of `(N, C, D, H, W)`; gives the result and a bool mask of its shape."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return sampling.channel_dropout_and_mask(self.name, x, self.keep_prob, 3)


class DropoutGenMask(Primitive):
    """A mask for `DropoutDoMask`, with eight elements to a byte."""

    def __init__(self, Seed0: int = 0, Seed1: int = 0) -> None:
        super().__init__()
        self.Seed0, self.Seed1 = Seed0, Seed1
        self._stream = random.own_stream(self.name, Seed0, Seed1)

    def __call__(self, shape: Any, keep_prob: Any) -> Tensor:
        return sampling.packed_mask(shape, keep_prob, self._stream)


class DropoutDoMask(Primitive):
    """Dropout with a mask from `DropoutGenMask`."""

    def __call__(self, input_x: Tensor, mask: Tensor, keep_prob: Any) -> Tensor:
        return sampling.apply_packed_mask(input_x, mask, keep_prob)
