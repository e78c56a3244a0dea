"""Initial values for weights. As in MindSpore, they are seeded from NumPy's global generator."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Number, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike, NDArray

from zoospore._core import checks, devices, dtypes, lazy_data, staging
from zoospore._core.checks import Integers
from zoospore._core.conversion import MAX_RANK, share, to_payload
from zoospore._core.holder import Holder, blank, wrap
from zoospore._distributed import settings
from zoospore._eager.tensor import tiles
from zoospore._eager.tensor.tiles import Sampler

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Init: TypeAlias = "Tensor | Initializer | str | float | Number"
Array = NDArray[Any]
_FAN_MODES = ("fan_in", "fan_out")


class Initializer:
    """The base of the rules for initial weights, which layers and `initializer` take.

    A subclass defines `_initialize(arr)`, which fills a NumPy array in place.

    Args:
        **kwargs: a subclass's settings, which are only kept.

    Examples:
        >>> from zoospore.common.initializer import Initializer, initializer
        >>> class Ramp(Initializer):
        ...     def _initialize(self, arr):
        ...         arr[...] = np.arange(arr.shape[-1])
        >>> initializer(Ramp(), (2, 3)).tolist()
        [[0.0, 1.0, 2.0], [0.0, 1.0, 2.0]]
    """

    def __init__(self, **kwargs: object) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: Array) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(arr).")

    def __call__(self, arr: Array) -> None:
        self._initialize(arr)

    def make(self, shape: tuple[int, ...], dtype: dtypes.Type) -> torch.Tensor:
        if devices.current().type == "meta":
            return torch.empty(shape, dtype=dtype._torch, device="meta")
        values: Array = np.zeros(shape, _array_dtype(dtype))
        self(values)
        return to_payload(values, dtype._torch)

    def source(self, shape: tuple[int, ...], dtype: dtypes.Type) -> lazy_data.Source | None:
        """What gives any part of the values later. None if they can only be made whole, and now."""
        return None

    def _fills_as(self, kind: type[Initializer]) -> bool:
        """Whether no subclass has changed how it fills an array."""
        return all(getattr(type(self), name) is getattr(kind, name) for name in ("_initialize", "__call__"))


def _array_dtype(dtype: dtypes.Type) -> DTypeLike:
    return np.float32 if dtype is dtypes.bfloat16 else dtype._numpy


def _key() -> lazy_data.Key:
    staging.eager_only("initial weights are drawn from NumPy's random state")
    return tuple(np.random.randint(2**32, size=4, dtype=np.uint32).tolist())


def _generator() -> np.random.Generator:
    return np.random.default_rng(_key())


def _uniform(bound: float) -> Sampler:
    return lambda generator, shape, precision: (generator.random(shape, precision) * 2 - 1) * bound


def _normal(sigma: float, mean: float = 0) -> Sampler:
    return lambda generator, shape, precision: generator.standard_normal(shape, precision) * sigma + mean


def _truncated_normal(sigma: float, mean: float, a: float, b: float) -> Sampler:
    low, high = (math.erfc((mean - limit) / sigma / math.sqrt(2)) / 2 for limit in (a, b))

    def sample(generator: np.random.Generator, shape: tuple[int, ...], _: object) -> Array:
        quantiles = torch.from_numpy(np.asarray(generator.uniform(low, high, shape)))
        return np.asarray(np.clip(torch.special.ndtri(quantiles).numpy() * sigma + mean, a, b))

    return sample


class _Independent(Initializer):
    """Draws each element on its own, so a part needs no other."""

    def _sampler(self, shape: tuple[int, ...]) -> Sampler:
        raise NotImplementedError

    def _initialize(self, arr: Array) -> None:
        whole = tuple(slice(0, size) for size in arr.shape)
        tiles.fill(arr, self._sampler(arr.shape), arr.shape, _key(), whole)

    def source(self, shape: tuple[int, ...], dtype: dtypes.Type) -> lazy_data.Source | None:
        if not self._fills_as(_Independent):
            return None
        sampler = self._sampler(shape)

        def read(key: lazy_data.Key, region: lazy_data.Region) -> torch.Tensor:
            values: Array = np.empty(tiles.extent(region), _array_dtype(dtype))
            tiles.fill(values, sampler, shape, key, region)
            return share(values)

        return lazy_data.Source(shape, dtype._torch, read, _key())


def _filled(number: ArrayLike | Number, shape: tuple[int, ...], dtype: dtypes.Type) -> lazy_data.Source:
    one = share(assign(np.zeros((), _array_dtype(dtype)), number)).to(dtype._torch)
    return lazy_data.Source(shape, dtype._torch, lambda _, region: one.expand(tiles.extent(region)).clone())


def fans(shape: Sequence[int]) -> tuple[int, int]:
    """How many inputs and outputs each unit of a weight has."""
    if len(shape) < 2:
        raise ValueError(f"Fan-in and fan-out need two dimensions or more, but the shape is {shape}.")
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def fan(shape: Sequence[int], mode: str) -> int:
    """The fan-in or the fan-out."""
    return fans(shape)[checks.one_of("an initializer", "mode", mode.lower(), _FAN_MODES) == "fan_out"]


def gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps the variance through a nonlinearity; `param` is a leaky ReLU's slope."""
    linear = ["linear", "sigmoid", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))]
    gains = dict.fromkeys(linear, 1.0) | {"tanh": 5 / 3, "relu": math.sqrt(2)}
    gains["leaky_relu"] = math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    return gains[checks.one_of("an initializer", "nonlinearity", nonlinearity, gains)]


def assign(arr: Array, values: ArrayLike | Number) -> Array:
    """Fills an array in place."""
    arr[...] = values
    return arr


class Constant(Initializer):
    """Fills a weight with a given value.

    Args:
        value: a number, or an array that broadcasts to the weight's shape.

    Examples:
        >>> from zoospore.common.initializer import Constant, initializer
        >>> initializer(Constant(0.5), (3,)).tolist()
        [0.5, 0.5, 0.5]
    """

    def __init__(self, value: ArrayLike | Number) -> None:
        super().__init__(value=value)
        self.value = value

    def _initialize(self, arr: Array) -> None:
        arr[...] = self.value

    def source(self, shape: tuple[int, ...], dtype: dtypes.Type) -> lazy_data.Source | None:
        is_number = isinstance(self.value, Real) and self._fills_as(Constant)
        return _filled(self.value, shape, dtype) if is_number else None


class Zero(Initializer):
    """Fills a weight with zeros. Its name is "zeros".

    Examples:
        >>> from zoospore.common.initializer import Zero
        >>> nn.Dense(4, 2, bias_init=Zero()).bias.tolist()
        [0.0, 0.0]
    """

    def _initialize(self, arr: Array) -> None:
        arr.fill(0)

    def source(self, shape: tuple[int, ...], dtype: dtypes.Type) -> lazy_data.Source | None:
        return _filled(0, shape, dtype) if self._fills_as(Zero) else None


class One(Initializer):
    """Fills a weight with ones. Its name is "ones".

    Examples:
        >>> from zoospore.common.initializer import One
        >>> nn.Dense(2, 1, weight_init=One()).weight.tolist()
        [[1.0, 1.0]]
    """

    def _initialize(self, arr: Array) -> None:
        arr.fill(1)

    def source(self, shape: tuple[int, ...], dtype: dtypes.Type) -> lazy_data.Source | None:
        return _filled(1, shape, dtype) if self._fills_as(One) else None


class Uniform(_Independent):
    """Draws each element evenly from `[-scale, scale]`. Its name is "uniform".

    Args:
        scale: the largest magnitude.

    Examples:
        >>> from zoospore.common.initializer import Uniform, initializer
        >>> round(initializer(Uniform(0.5), (1000,)).abs().max().item(), 1)
        0.5
    """

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _sampler(self, shape: tuple[int, ...]) -> Sampler:
        return _uniform(self.scale)


class Normal(_Independent):
    """Draws each element from a normal distribution. Its name is "normal".

    Args:
        sigma: the standard deviation. It comes before the mean, and its default is 0.01.
        mean: the centre.

    Examples:
        >>> from zoospore.common.initializer import Normal, initializer
        >>> weight = initializer(Normal(2.0, 10.0), (1000,))
        >>> round(weight.std().item()), round(weight.mean().item())
        (2, 10)
    """

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        super().__init__(sigma=sigma, mean=mean)
        self.sigma, self.mean = checks.number_in("Normal", "sigma", sigma, 0), mean

    def _sampler(self, shape: tuple[int, ...]) -> Sampler:
        return _normal(self.sigma, self.mean)


class TruncatedNormal(_Independent):
    """Draws each element from a normal distribution that is cut off at `a` and `b`.

    Args:
        sigma, mean: the standard deviation and the centre before the cut.
        a, b: the lowest and the highest value. They are not multiples of `sigma`, so the defaults cut off
            next to nothing.

    Examples:
        >>> from zoospore.common.initializer import TruncatedNormal, initializer
        >>> weight = initializer(TruncatedNormal(1.0, a=0.0, b=0.5), (1000,))
        >>> round(weight.min().item(), 1), round(weight.max().item(), 1)
        (0.0, 0.5)
    """

    def __init__(self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0) -> None:
        super().__init__(sigma=sigma, mean=mean, a=a, b=b)
        if sigma <= 0 or a > b:
            raise ValueError(
                f"For 'TruncatedNormal', expected sigma > 0 and a <= b, but got {sigma}, {a}, {b}."
            )
        self.sigma, self.mean, self.a, self.b = sigma, mean, a, b

    def _sampler(self, shape: tuple[int, ...]) -> Sampler:
        return _truncated_normal(self.sigma, self.mean, self.a, self.b)


class _Xavier(_Independent):
    def __init__(self, gain: float = 1) -> None:
        super().__init__(gain=gain)
        self.gain = gain

    def _sigma(self, shape: tuple[int, ...]) -> float:
        return self.gain * math.sqrt(2 / (sum(fans(shape)) or 1))


class XavierUniform(_Xavier):
    """Draws each element evenly within `gain * sqrt(6 / (fan_in + fan_out))`. Its name is "xavier_uniform".

    A weight of shape (out, in, *kernel) has `fan_in = in * prod(kernel)` and `fan_out = out * prod(kernel)`.

    Args:
        gain: a factor for the nonlinearity after the layer.

    Examples:
        >>> from zoospore.common.initializer import XavierUniform, initializer
        >>> round(initializer(XavierUniform(), (100, 50)).abs().max().item(), 2)
        0.2
    """

    def _sampler(self, shape: tuple[int, ...]) -> Sampler:
        return _uniform(math.sqrt(3) * self._sigma(shape))


class XavierNormal(_Xavier):
    """Normal with variance `2 * gain**2 / (fan_in + fan_out)`."""

    def _sampler(self, shape: tuple[int, ...]) -> Sampler:
        return _normal(self._sigma(shape))


class _He(_Independent):
    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        super().__init__(negative_slope=negative_slope, mode=mode, nonlinearity=nonlinearity)
        self.negative_slope, self.nonlinearity = negative_slope, nonlinearity
        self.mode = checks.one_of(type(self).__name__, "mode", mode.lower(), _FAN_MODES)
        self._gain = gain(nonlinearity, negative_slope)

    def _sigma(self, shape: tuple[int, ...]) -> float:
        return self._gain / math.sqrt(fan(shape, self.mode) or 1)


class HeUniform(_He):
    """Draws each element evenly within `gain * sqrt(3 / fan)`. Its name is "he_uniform".

    A weight of shape (out, in, *kernel) has `fan_in = in * prod(kernel)` and `fan_out = out * prod(kernel)`.

    Args:
        negative_slope: that of the leaky ReLU after the layer, which has
            `gain = sqrt(2 / (1 + negative_slope**2))`.
        mode: "fan_in" keeps the variance of the forward pass, and "fan_out" that of the backward pass.
        nonlinearity: "leaky_relu"; or "relu", "tanh", "sigmoid" or "linear", whose gains are `sqrt(2)`, 5 /
            3, 1 and 1.

    Examples:
        >>> from zoospore.common.initializer import HeUniform, initializer
        >>> round(initializer(HeUniform(), (100, 24)).abs().max().item(), 2)
        0.5
    """

    def _sampler(self, shape: tuple[int, ...]) -> Sampler:
        return _uniform(math.sqrt(3) * self._sigma(shape))


class HeNormal(_He):
    """Draws each element normally around 0, with the deviation `gain / sqrt(fan)`. Its name is "he_normal".

    A weight of shape (out, in, *kernel) has `fan_in = in * prod(kernel)` and `fan_out = out * prod(kernel)`.

    Args:
        negative_slope: that of the leaky ReLU after the layer, which has
            `gain = sqrt(2 / (1 + negative_slope**2))`.
        mode: "fan_in" keeps the variance of the forward pass, and "fan_out" that of the backward pass.
        nonlinearity: "leaky_relu"; or "relu", "tanh", "sigmoid" or "linear", whose gains are `sqrt(2)`, 5 /
            3, 1 and 1.

    Examples:
        >>> from zoospore.common.initializer import HeNormal, initializer
        >>> round(initializer(HeNormal(), (100, 50)).std().item(), 1)
        0.2
    """

    def _sampler(self, shape: tuple[int, ...]) -> Sampler:
        return _normal(self._sigma(shape))


class VarianceScaling(_Independent):
    """Zero mean and the variance `scale / fan`."""

    def __init__(
        self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal"
    ) -> None:
        super().__init__(scale=scale, mode=mode, distribution=distribution)
        shapes = ("uniform", "truncated_normal", "untruncated_normal")
        self.scale = checks.number_in("VarianceScaling", "scale", scale, math.ulp(0))
        self.mode = checks.one_of("VarianceScaling", "mode", mode, (*_FAN_MODES, "fan_avg"))
        self.distribution = checks.one_of("VarianceScaling", "distribution", distribution, shapes)

    def _sampler(self, shape: tuple[int, ...]) -> Sampler:
        units = sum(fans(shape)) / 2 if self.mode == "fan_avg" else fan(shape, self.mode)
        sigma = math.sqrt(self.scale / max(units, 1))
        if self.distribution == "uniform":
            return _uniform(math.sqrt(3) * sigma)
        if self.distribution == "untruncated_normal":
            return _normal(sigma)
        # Cutting a normal at two deviations leaves it this much of its deviation.
        sigma /= math.sqrt(1 - 4 * math.exp(-2) / (math.sqrt(2 * math.pi) * math.erf(math.sqrt(2))))
        return _truncated_normal(sigma, 0, -2 * sigma, 2 * sigma)


def _check_rank(initializer: Initializer, arr: Array, ranks: range) -> None:
    if arr.ndim not in ranks:
        raise ValueError(f"'{type(initializer).__name__}' cannot fill the shape {arr.shape}.")


class Identity(Initializer):
    """A matrix with ones on its diagonal."""

    def _initialize(self, arr: Array) -> None:
        _check_rank(self, arr, range(2, 3))
        arr[...] = np.eye(*arr.shape)


class Dirac(Initializer):
    """A convolution that passes on as many channels as it can, in each group."""

    def __init__(self, groups: int = 1) -> None:
        super().__init__(groups=groups)
        self.groups = checks.integer("Dirac", "groups", groups, 1)

    def _initialize(self, arr: Array) -> None:
        _check_rank(self, arr, range(3, 6))
        per_group, left = divmod(len(arr), self.groups)
        if left:
            raise ValueError(f"For 'Dirac', {self.groups} groups do not divide {len(arr)} channels.")
        channels = np.arange(min(per_group, arr.shape[1]))
        outputs = np.arange(self.groups)[:, None] * per_group + channels
        arr.fill(0)
        arr[outputs, channels, *(size // 2 for size in arr.shape[2:])] = 1


class Orthogonal(Initializer):
    """Orthonormal rows or columns, whichever are fewer, times `gain`. Later axes count as one."""

    def __init__(self, gain: float = 1.0) -> None:
        super().__init__(gain=gain)
        self.gain = gain

    def _initialize(self, arr: Array) -> None:
        _check_rank(self, arr, range(2, MAX_RANK + 1))
        rows, columns = len(arr), math.prod(arr.shape[1:])
        q, r = np.linalg.qr(_generator().standard_normal((max(rows, columns), min(rows, columns))))
        # Without these signs, QR's own convention would bias the draw.
        q *= np.sign(np.diagonal(r))
        arr[...] = self.gain * (q.T if rows < columns else q).reshape(arr.shape)


class Sparse(Initializer):
    """A normal matrix in which the fraction `sparsity` of each column is zero."""

    def __init__(self, sparsity: float, sigma: float = 0.01) -> None:
        super().__init__(sparsity=sparsity, sigma=sigma)
        self.sparsity, self.sigma = checks.number_in("Sparse", "sparsity", sparsity, 0, 1), sigma

    def _initialize(self, arr: Array) -> None:
        _check_rank(self, arr, range(2, 3))
        Normal(self.sigma)(arr)
        arr[_generator().random(arr.shape).argsort(0) < math.ceil(self.sparsity * len(arr))] = 0


@contextmanager
def no_init_parameters() -> Iterator[None]:
    """Initial values wait until they are used: a checkpoint may replace them, or a rank need only a part."""
    with lazy_data.deferring():
        yield


def defers() -> bool:
    """Whether values that can wait, of an initialiser or a checkpoint, should."""
    is_asked = bool(lazy_data.state.depth) or settings.splits_parameters()
    return is_asked and staging.state.tracer is None and devices.current().type != "meta"


def initialise(holder: Holder, init: Initializer, shape: tuple[int, ...], dtype: dtypes.Type) -> None:
    """Gives a new holder its values, or their source."""
    if defers() and (source := init.source(shape, dtype)) is not None:
        lazy_data.defer(holder, source)
    else:
        holder._data = init.make(shape, dtype)


BY_NAME: dict[str, type[Initializer]] = {
    "zero": Zero,
    "zeros": Zero,
    "one": One,
    "ones": One,
    "uniform": Uniform,
    "normal": Normal,
    "truncatednormal": TruncatedNormal,
    "xavier_uniform": XavierUniform,
    "xavier_normal": XavierNormal,
    "he_uniform": HeUniform,
    "he_normal": HeNormal,
    "identity": Identity,
    "dirac": Dirac,
    "orthogonal": Orthogonal,
    "variance_scaling": VarianceScaling,
}
BY_NAME |= {name.replace("_", ""): kind for name, kind in BY_NAME.items()}


def initializer(init: Init, shape: Integers | None = None, dtype: dtypes.Type = dtypes.float32) -> Tensor:
    """Makes a Tensor of initial values, usually for a Parameter. `set_seed` fixes the random ones.

    Args:
        init: an `Initializer`; the name of one, such as "zeros", "normal" or "he_uniform"; a number; or a
            Tensor, which is passed through in its own dtype.
        shape: an int or a tuple or list of them. With a Tensor it is optional, and must be that Tensor's.
        dtype: that of the result.

    Returns:
        A Tensor of that shape.

    Examples:
        >>> from zoospore.common.initializer import initializer
        >>> ms.Parameter(initializer("ones", (2, 2)), "weight").tolist()
        [[1.0, 1.0], [1.0, 1.0]]
    """
    sizes = None if shape is None else checks.integers("initializer", "shape", shape, 0)
    if isinstance(init, Holder):
        if sizes is not None and sizes != (own := tuple(lazy_data.stand_in(init).shape)):
            raise ValueError(f"For 'initializer', the Tensor has shape {own}, not {sizes}.")
        return init if lazy_data.source_of(init) and not init._is_state else wrap(init._data)
    if isinstance(init, str):
        name = init.lower() if init.lower() in BY_NAME else init.lower().replace("_", "")
        init = BY_NAME[checks.one_of("initializer", "init", name, BY_NAME)]()
    elif isinstance(init, Real):
        init = Constant(init)
    if not isinstance(init, Initializer) or sizes is None:
        raise TypeError(
            "For 'initializer', give a Tensor, or a shape with an Initializer, a name or a number; "
            f"got {type(init).__name__} and shape {shape}."
        )
    initialise(made := blank(), init, sizes, dtypes.as_dtype(dtype))
    return made
