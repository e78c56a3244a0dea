"""The random Primitives that `ops` does not list. Most draw where `Generator._step` says."""

import torch

from zoospore import mint
from zoospore._core import checks, random, staging
from zoospore._core.conversion import to_payload
from zoospore._core.dtypes import Type, int64
from zoospore._core.generator import Generator, stream_of
from zoospore._core.holder import unwrap
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.random import sampling, variates
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "BernoulliExt", "DropoutDoMaskExt", "DropoutGenMaskExt", "InplaceBernoulliScalar",
    "InplaceBernoulliTensor", "InplaceExponential", "InplaceNormal", "InplaceRandom", "InplaceUniform",
    "MultinomialExt", "NormalFloatFloat", "NormalFloatTensor", "NormalTensorFloat", "NormalTensorTensor",
    "RandExt", "RandInt", "RandIntLike", "RandLikeExt", "Randn", "RandnLike", "RandpermExt", "Uniform",
    "UniformExt",
]
# fmt: on

_Place = Tensor | int
_Shape = tuple[int, ...] | list[int]


@staging.opaque
def _at(seed: _Place, offset: _Place) -> Generator:
    """A generator for one draw."""
    generator = object.__new__(Generator)
    generator._stream = random.Stream.at(0, 0)
    generator._stream._data = torch.stack(
        [to_payload(each, torch.int64).reshape(()) for each in (seed, offset)]
    )
    return generator


class RandExt(Primitive):
    def __call__(self, shape: _Shape, seed: _Place, offset: _Place, dtype: Type | None = None) -> Tensor:
        return mint.rand(shape, generator=_at(seed, offset), dtype=dtype)


class Randn(Primitive):
    def __call__(self, shape: _Shape, seed: _Place, offset: _Place, dtype: Type | None = None) -> Tensor:
        return mint.randn(shape, generator=_at(seed, offset), dtype=dtype)


class RandInt(Primitive):
    def __call__(
        self, low: int, high: int, shape: _Shape, seed: _Place, offset: _Place, dtype: Type | None = None
    ) -> Tensor:
        return mint.randint(low, high, shape, generator=_at(seed, offset), dtype=dtype)


class RandLikeExt(Primitive):
    def __call__(self, tensor: Tensor, seed: _Place, offset: _Place, dtype: Type | None = None) -> Tensor:
        return sampling.rand_like(tensor, stream_of(_at(seed, offset)), dtype=dtype)


class RandnLike(Primitive):
    def __call__(self, input: Tensor, seed: _Place, offset: _Place, dtype: Type | None = None) -> Tensor:
        return sampling.randn_like(input, stream_of(_at(seed, offset)), dtype=dtype or input.dtype)


class RandIntLike(Primitive):
    def __call__(
        self, input: Tensor, low: int, high: int, seed: _Place, offset: _Place, dtype: Type | None = None
    ) -> Tensor:
        return sampling.randint_like(input, low, high, stream_of(_at(seed, offset)), dtype=dtype)


class RandpermExt(Primitive):
    def __call__(self, n: int, seed: _Place, offset: _Place, dtype: Type = int64) -> Tensor:
        return mint.randperm(n, generator=_at(seed, offset), dtype=dtype)


class MultinomialExt(Primitive):
    def __call__(
        self, input: Tensor, num_samples: int, replacement: bool, seed: _Place, offset: _Place
    ) -> Tensor:
        return mint.multinomial(input, num_samples, replacement, generator=_at(seed, offset))


class BernoulliExt(Primitive):
    def __call__(self, input: Tensor, seed: _Place, offset: _Place) -> Tensor:
        return variates.bernoulli_ext(input, generator=_at(seed, offset))


class NormalTensorTensor(Primitive):
    def __call__(self, mean: Operand, std: Operand, seed: _Place, offset: _Place) -> Tensor:
        return mint.normal(mean, std, None, _at(seed, offset))


class NormalTensorFloat(NormalTensorTensor):
    pass


class NormalFloatTensor(NormalTensorTensor):
    pass


class NormalFloatFloat(Primitive):
    def __call__(self, mean: float, std: float, size: _Shape, seed: _Place, offset: _Place) -> Tensor:
        return mint.normal(mean, std, size, _at(seed, offset))


class UniformExt(Primitive):
    def __call__(self, tensor: Tensor, a: Operand, b: Operand, seed: _Place, offset: _Place) -> Tensor:
        return variates.uniform_like(tensor, a, b, _at(seed, offset))


class Uniform(Primitive):
    """A seed or an offset other than zero names one draw."""

    def __init__(self, minval: float = 0.0, maxval: float = 1.0, seed: int = 0, offset: int = 0) -> None:
        super().__init__()
        self.minval = checks.number_in(self.name, "minval", minval, 0)
        self.maxval = checks.number_in(self.name, "maxval", maxval, minval)
        self.seed, self.offset = checks.integers(self.name, "seed and offset", (seed, offset), 0)

    def __call__(self, x: Tensor) -> Tensor:
        checks.floating(self.name, unwrap(self.name, x, "x"))
        generator = _at(self.seed, self.offset) if self.seed or self.offset else None
        return variates.uniform_like(x, self.minval, self.maxval, generator)


class InplaceBernoulliTensor(Primitive):
    def __call__(self, input: Tensor, p: Operand, seed: _Place, offset: _Place) -> Tensor:
        return variates.bernoulli_(input, p, generator=_at(seed, offset))


class InplaceBernoulliScalar(InplaceBernoulliTensor):
    pass


class InplaceNormal(Primitive):
    def __call__(self, input: Tensor, mean: float, std: float, seed: _Place, offset: _Place) -> Tensor:
        return variates.normal_(input, mean, std, generator=_at(seed, offset))


class InplaceUniform(Primitive):
    def __call__(self, input: Tensor, from_: Operand, to: Operand, seed: _Place, offset: _Place) -> Tensor:
        return variates.uniform_(input, from_, to, generator=_at(seed, offset))


class InplaceRandom(Primitive):
    def __call__(self, input: Tensor, from_: int, to: int | None, seed: _Place, offset: _Place) -> Tensor:
        return variates.random_(input, from_, to, generator=_at(seed, offset))


class InplaceExponential(Primitive):
    def __call__(self, input: Tensor, lambd: float, seed: _Place, offset: _Place) -> Tensor:
        return variates.exponential_(input, lambd, generator=_at(seed, offset))


class DropoutGenMaskExt(Primitive):
    """The mask of `DropoutExt`, with a bool for each element, whatever their `dtype`."""

    def __call__(self, shape: _Shape, p: float, seed: _Place, offset: _Place, dtype: Type) -> Tensor:
        return mint.rand(shape, generator=_at(seed, offset)) >= p


class DropoutDoMaskExt(Primitive):
    def __call__(self, input: Tensor, mask: Tensor, p: float) -> Tensor:
        return mint.where(mask, input if p == 1 else input / (1 - p), mint.zeros_like(input))
