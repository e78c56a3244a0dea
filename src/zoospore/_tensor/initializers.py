"""Initial values for weights. As in MindSpore, they are seeded from NumPy's global generator."""

from __future__ import annotations

import math
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from zoospore._core import checks, dtypes, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import Holder, wrap

if TYPE_CHECKING:
    from zoospore._tensor.tensor import Tensor

Array = NDArray[Any]


class Initializer:
    """Fills a NumPy array in place. A subclass defines `_initialize(arr)`."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: Array) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(arr).")

    def __call__(self, arr: Array) -> None:
        self._initialize(arr)

    def make(self, shape: tuple[int, ...], dtype: dtypes.Type) -> torch.Tensor:
        values: Array = np.zeros(shape, np.float32 if dtype is dtypes.bfloat16 else dtype._numpy)
        self(values)
        return to_payload(values, dtype._torch)


def _generator() -> np.random.Generator:
    staging.eager_only("initial weights are drawn from NumPy's random state")
    return np.random.default_rng(np.random.randint(2**32, size=4, dtype=np.uint32))


def _precision(arr: Array) -> Any:
    return np.float64 if arr.dtype == np.float64 else np.float32


def _fill_uniform(arr: Array, bound: float) -> None:
    arr[...] = (_generator().random(arr.shape, _precision(arr)) * 2 - 1) * bound


def _fill_normal(arr: Array, sigma: float, mean: float = 0) -> None:
    arr[...] = _generator().standard_normal(arr.shape, _precision(arr)) * sigma + mean


def _fans(arr: Array) -> tuple[int, int]:
    if arr.ndim < 2:
        raise ValueError(f"Fan-in and fan-out need two dimensions or more, but the shape is {arr.shape}.")
    window = math.prod(arr.shape[2:])
    return arr.shape[1] * window, arr.shape[0] * window


class Constant(Initializer):
    """One value, or an array that broadcasts to the shape."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _initialize(self, arr: Array) -> None:
        arr[...] = self.value


class Zero(Initializer):
    """Zeros."""

    def _initialize(self, arr: Array) -> None:
        arr.fill(0)


class One(Initializer):
    """Ones."""

    def _initialize(self, arr: Array) -> None:
        arr.fill(1)


class Uniform(Initializer):
    """Uniform in `[-scale, scale]`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _initialize(self, arr: Array) -> None:
        _fill_uniform(arr, self.scale)


class Normal(Initializer):
    """Normal, with the deviation first."""

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        super().__init__(sigma=sigma, mean=mean)
        self.sigma, self.mean = checks.number_in("Normal", "sigma", sigma, 0), mean

    def _initialize(self, arr: Array) -> None:
        _fill_normal(arr, self.sigma, self.mean)


class TruncatedNormal(Initializer):
    """Normal within `[a, b]`. The limits are values, not multiples of `sigma`."""

    def __init__(self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0) -> None:
        super().__init__(sigma=sigma, mean=mean, a=a, b=b)
        if sigma <= 0 or a >= b:
            raise ValueError(
                f"For 'TruncatedNormal', expected sigma > 0 and a < b, but got {sigma}, {a}, {b}."
            )
        self.sigma, self.mean, self.a, self.b = sigma, mean, a, b

    def _initialize(self, arr: Array) -> None:
        limits = ((limit - self.mean) / self.sigma for limit in (self.a, self.b))
        low, high = (math.erfc(-limit / math.sqrt(2)) / 2 for limit in limits)
        quantiles = torch.from_numpy(np.asarray(_generator().uniform(low, high, arr.shape)))
        arr[...] = np.clip(torch.special.ndtri(quantiles).numpy() * self.sigma + self.mean, self.a, self.b)


class _Xavier(Initializer):
    def __init__(self, gain: float = 1) -> None:
        super().__init__(gain=gain)
        self.gain = gain

    def _sigma(self, arr: Array) -> float:
        return self.gain * math.sqrt(2 / (sum(_fans(arr)) or 1))


class XavierUniform(_Xavier):
    """Uniform with variance `2 * gain**2 / (fan_in + fan_out)`."""

    def _initialize(self, arr: Array) -> None:
        _fill_uniform(arr, math.sqrt(3) * self._sigma(arr))


class XavierNormal(_Xavier):
    """Normal with variance `2 * gain**2 / (fan_in + fan_out)`."""

    def _initialize(self, arr: Array) -> None:
        _fill_normal(arr, self._sigma(arr))


class _He(Initializer):
    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        super().__init__(negative_slope=negative_slope, mode=mode, nonlinearity=nonlinearity)
        linear = ["linear", "sigmoid", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))]
        gains = dict.fromkeys(linear, 1.0) | {"tanh": 5 / 3, "relu": math.sqrt(2)}
        gains["leaky_relu"] = math.sqrt(2 / (1 + negative_slope**2))
        name = type(self).__name__
        self.negative_slope = negative_slope
        self.mode = checks.one_of(name, "mode", mode.lower(), ("fan_in", "fan_out"))
        self.nonlinearity = checks.one_of(name, "nonlinearity", nonlinearity, gains)
        self._gain = gains[nonlinearity]

    def _sigma(self, arr: Array) -> float:
        return self._gain / math.sqrt(_fans(arr)[self.mode == "fan_out"] or 1)


class HeUniform(_He):
    """Uniform with variance `gain**2 / fan`, where the gain suits the nonlinearity."""

    def _initialize(self, arr: Array) -> None:
        _fill_uniform(arr, math.sqrt(3) * self._sigma(arr))


class HeNormal(_He):
    """Normal with variance `gain**2 / fan`, where the gain suits the nonlinearity."""

    def _initialize(self, arr: Array) -> None:
        _fill_normal(arr, self._sigma(arr))


_BY_NAME: dict[str, type[Initializer]] = {
    "zero": Zero,
    "zeros": Zero,
    "one": One,
    "ones": One,
    "uniform": Uniform,
    "normal": Normal,
    "truncatednormal": TruncatedNormal,
    "xavieruniform": XavierUniform,
    "xaviernormal": XavierNormal,
    "heuniform": HeUniform,
    "henormal": HeNormal,
}


def initializer(init: Any, shape: Any = None, dtype: dtypes.Type = dtypes.float32) -> Tensor:
    """A Tensor filled by an Initializer, its name or a number. A Tensor of that shape is passed through."""
    sizes = None if shape is None else checks.integers("initializer", "shape", shape, 0)
    if isinstance(init, Holder):
        if sizes is not None and sizes != init._data.shape:
            raise ValueError(
                f"For 'initializer', the Tensor has shape {tuple(init._data.shape)}, not {sizes}."
            )
        return wrap(init._data)
    if isinstance(init, str):
        init = _BY_NAME[checks.one_of("initializer", "init", init.lower().replace("_", ""), _BY_NAME)]()
    elif isinstance(init, Real):
        init = Constant(init)
    if not isinstance(init, Initializer) or sizes is None:
        raise TypeError(
            "For 'initializer', give a Tensor, or a shape with an Initializer, a name or a number; "
            f"got {type(init).__name__} and shape {shape}."
        )
    return wrap(init.make(sizes, dtypes.as_dtype(dtype)))
