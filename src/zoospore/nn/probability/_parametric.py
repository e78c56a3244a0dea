"""Distributions that belong to a parametric family."""

from typing import Any, ClassVar

import numpy as np

from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.random.distributions import base as distributions
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn.probability._base import Distribution


def stored_parameter(position: int) -> property:
    """An attribute for one of `default_parameters`. Unlike a plain one, it does not rename a Parameter."""
    return property(lambda self: self.default_parameters[position])


class Parametric(Distribution):
    """A distribution whose formulas are those of its family."""

    _family: ClassVar[type[distributions.Distribution]]
    _is_discrete: ClassVar[bool] = False

    def __init__(self, seed: int | None, dtype: Type, name: str, *values: Any) -> None:
        self.parameter_names = self._family.names()
        super().__init__(seed, dtype, name, dict(zip(self.parameter_names, values, strict=True)))
        if not self._is_discrete and not dtypes.torch_dtype(dtype).is_floating_point:
            raise TypeError(f"For '{name}', 'dtype' must be a float type, but got {dtype}.")
        # Numbers follow `dtype`. Arrays keep theirs, except that float64 has to be asked for.
        kinds = [dtypes.as_dtype(value.dtype) for value in values if isinstance(value, Tensor | np.ndarray)]
        floats = [kind for kind in (*kinds, dtype) if dtypes.torch_dtype(kind).is_floating_point]
        self.parameter_type = next(
            (kind for kind in floats if kind != dtypes.float64 or kind == dtype), dtypes.float32
        )
        self.default_parameters = [
            value if value is None or isinstance(value, Tensor) else Tensor(value, self.parameter_type)
            for value in values
        ]
        if all(value is not None for value in values):
            self.batch_shape = distributions.validate(self._family, self._get_dist_args())

    def extend_repr(self) -> str:
        if self.batch_shape:
            return f"batch_shape = {self.batch_shape}"
        pairs = zip(self.parameter_names, self.default_parameters, strict=True)
        return ", ".join(f"{name} = {value}" for name, value in pairs)

    def _get_dist_type(self) -> str:
        return self._family.__name__

    def _get_dist_args(self, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        return tuple(
            distributions.bind(self._family, [*self.default_parameters], args, kwargs, self.parameter_type)
        )

    def _evaluate(self, quantity: str, args: Any, kwargs: Any, *values: Tensor) -> Tensor:
        return distributions.evaluate(self._family, quantity, self._get_dist_args(*args, **kwargs), *values)

    def _prob(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("prob", args, kwargs, value)

    def _log_prob(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("log_prob", args, kwargs, value)

    def _cdf(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("cdf", args, kwargs, value)

    def _log_cdf(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("log_cdf", args, kwargs, value)

    def _survival_function(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("survival", args, kwargs, value)

    def _log_survival(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("log_survival", args, kwargs, value)

    def _mean(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("expectation", args, kwargs)

    def _sd(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("deviation", args, kwargs)

    def _var(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("variance", args, kwargs)

    def _entropy(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._evaluate("entropy", args, kwargs)

    def _mode(self, *args: Any, **kwargs: Any) -> Tensor:
        mode = self._evaluate("mode", args, kwargs)
        return mode.astype(self.dtype) if self._is_discrete else mode

    def _sample(self, shape: Any = (), *args: Any, **kwargs: Any) -> Tensor:
        return distributions.sample(
            self._family, self._get_dist_args(*args, **kwargs), shape, self.seed, self.dtype
        )

    def _both(self, dist: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
        """The parameters of this distribution and of the other, which come first or end in `_b`."""
        checks.one_of(self.name, "dist", dist, [self._family.__name__])
        count = len(self.parameter_names)
        named = {key.removesuffix("_b"): value for key, value in kwargs.items() if key.endswith("_b")}
        own = {key: value for key, value in kwargs.items() if not key.endswith("_b")}
        others = distributions.bind(self._family, [None] * count, args[:count], named, self.parameter_type)
        return self._get_dist_args(*args[count:], **own), others

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        return distributions.divergence(self._family, *self._both(dist, args, kwargs))

    def _cross_entropy(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        own, others = self._both(dist, args, kwargs)
        return self._entropy(*own) + distributions.divergence(self._family, own, others)
