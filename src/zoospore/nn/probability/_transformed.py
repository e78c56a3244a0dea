"""The base class of bijectors, and the distribution that one makes of another."""

import copy
from collections.abc import Mapping
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes, staging
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap
from zoospore._eager.operators.math import logic
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn.probability._base import Distribution

_METHODS = ("forward", "inverse", "forward_log_jacobian", "inverse_log_jacobian")


class Bijector(Cell):
    """An invertible element-wise map. A subclass defines `_forward`, `_inverse` and their log-Jacobians."""

    def __init__(
        self,
        is_constant_jacobian: bool = False,
        is_injective: bool = True,
        name: str | None = None,
        dtype: Type | None = None,
        param: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.name = name or type(self).__name__
        if dtype is not None and not dtypes.torch_dtype(dtype).is_floating_point:
            raise TypeError(f"For '{self.name}', 'dtype' must be a float type, but got {dtype}.")
        self.is_constant_jacobian, self.is_injective, self.dtype = is_constant_jacobian, is_injective, dtype
        self.parameters = {
            key: value for key, value in (param or {}).items() if key != "self" and key[0] != "_"
        }

    @staging.opaque
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], Distribution):
            return TransformedDistribution(self, args[0])
        return super().__call__(*args, **kwargs)

    def construct(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Calls the method of that name."""
        return getattr(self, checks.one_of(self.name, "name", name, _METHODS))(*args, **kwargs)

    def cast_param_by_value(self, value: Tensor, para: Tensor) -> Tensor:
        """`para` in the dtype of `value`."""
        return para.astype(value.dtype)

    def _apply(self, method: str, value: Tensor, args: Any, kwargs: Any) -> Any:
        checks.floating(self.name, unwrap(self.name, value, "value"))
        if self.dtype is not None and value.dtype != self.dtype:
            raise TypeError(f"For '{self.name}', 'value' must be {self.dtype}, but got {value.dtype}.")
        if not hasattr(self, method):
            raise NotImplementedError(f"For '{self.name}', '{method}' is not defined.")
        return getattr(self, method)(value, *args, **kwargs)

    def _increases(self) -> Any:
        """True, or a Tensor that says where the map increases."""
        return True

    def forward(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The image of `value`."""
        return self._apply("_forward", value, args, kwargs)

    def inverse(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The point whose image is `value`."""
        return self._apply("_inverse", value, args, kwargs)

    def forward_log_jacobian(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The logarithm of the size of the derivative of `forward`."""
        return self._apply("_forward_log_jacobian", value, args, kwargs)

    def inverse_log_jacobian(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The logarithm of the size of the derivative of `inverse`."""
        return self._apply("_inverse_log_jacobian", value, args, kwargs)


class TransformedDistribution(Distribution):
    """The distribution of `bijector.forward(x)`, where `x` follows `distribution`."""

    def __init__(
        self,
        bijector: Bijector,
        distribution: Distribution,
        seed: int | None = None,
        name: str = "transformed_distribution",
    ) -> None:
        if not isinstance(bijector, Bijector) or not isinstance(distribution, Distribution):
            raise TypeError(f"For '{name}', expected a Bijector and a Distribution.")
        if not dtypes.torch_dtype(distribution.dtype).is_floating_point:
            raise TypeError(
                f"For '{name}', the distribution must have a float dtype, not {distribution.dtype}."
            )
        super().__init__(seed, distribution.dtype, name, {})
        if seed is not None:
            distribution = copy.copy(distribution)
            distribution.seed = self.seed
        self.bijector, self.distribution = bijector, distribution
        self.is_linear_transformation = bijector.is_constant_jacobian
        self.batch_shape = distribution.batch_shape

    def _log_prob(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        before = self.distribution.log_prob(self.bijector.inverse(value), *args, **kwargs)
        # Where the density is zero, an infinite Jacobian must not turn it into NaN.
        return logic.where(
            before == -float("inf"), before, before + self.bijector.inverse_log_jacobian(value)
        )

    def _tail(self, lower: bool, value: Tensor, args: Any, kwargs: Any) -> Any:
        """A decreasing bijector swaps the two tails."""
        point, increases = self.bijector.inverse(value), self.bijector._increases()
        below, above = self.distribution.cdf, self.distribution.survival_function
        same, swapped = (below, above) if lower else (above, below)
        if increases is True:
            return same(point, *args, **kwargs)
        return logic.where(increases, same(point, *args, **kwargs), swapped(point, *args, **kwargs))

    def _cdf(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        return self._tail(True, value, args, kwargs)

    def _survival_function(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        return self._tail(False, value, args, kwargs)

    def _mean(self, *args: Any, **kwargs: Any) -> Any:
        if not self.is_linear_transformation:
            raise NotImplementedError(f"For '{self.name}', the mean is known only for an affine bijector.")
        return self.bijector.forward(self.distribution.mean(*args, **kwargs))

    def _sample(self, *args: Any, **kwargs: Any) -> Any:
        return self.bijector.forward(self.distribution.sample(*args, **kwargs))
