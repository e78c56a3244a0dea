"""Invertible element-wise maps, which turn one distribution into another."""

from typing import Any

from zoospore import ops
from zoospore._core import checks, dtypes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn.probability._transformed import Bijector

__all__ = ["Bijector", "Exp", "GumbelCDF", "Invert", "PowerTransform", "ScalarAffine", "Softplus"]


def _tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(value, dtypes.float32)


def _require(holds: Tensor, message: str) -> None:
    if checks.violated(~holds._data):
        raise ValueError(message)


class PowerTransform(Bijector):
    """`(1 + power * x) ** (1 / power)`, which is `exp(x)` for the power 0."""

    def __init__(self, power: Any = 0.0, name: str = "PowerTransform") -> None:
        super().__init__(name=name, param={"power": power})
        self._power = _tensor(power)
        _require(self._power >= 0, f"For '{name}', 'power' cannot be negative.")

    @property
    def power(self) -> Tensor:
        """The exponent's reciprocal."""
        return self._power

    def _scaled(self, function: Any, x: Tensor) -> Tensor:
        """`function(power * x) / power`, which tends to `x` for `log1p` and `expm1`."""
        power = self.cast_param_by_value(x, self._power)
        return ops.where(power == 0, x, function(power * x) / ops.where(power == 0, 1, power))

    def _forward(self, x: Tensor) -> Tensor:
        return ops.exp(self._scaled(ops.log1p, x))

    def _inverse(self, y: Tensor) -> Tensor:
        return self._scaled(ops.expm1, ops.log(y))

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return (1 - self.cast_param_by_value(x, self._power)) * self._scaled(ops.log1p, x)

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return (self.cast_param_by_value(y, self._power) - 1) * ops.log(y)


class Exp(PowerTransform):
    """`exp(x)`."""

    def __init__(self, name: str = "Exp") -> None:
        super().__init__(name=name)


class ScalarAffine(Bijector):
    """`scale * x + shift`."""

    def __init__(self, scale: Any = 1.0, shift: Any = 0.0, name: str = "ScalarAffine") -> None:
        super().__init__(is_constant_jacobian=True, name=name, param={"scale": scale, "shift": shift})
        self.scale, self.shift = _tensor(scale), _tensor(shift)

    def _increases(self) -> Any:
        return self.scale > 0

    def _forward(self, x: Tensor) -> Tensor:
        return x * self.scale.astype(x.dtype) + self.shift.astype(x.dtype)

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.shift.astype(y.dtype)) / self.scale.astype(y.dtype)

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return ops.log(ops.abs(self.scale.astype(x.dtype)))

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -self._forward_log_jacobian(y)


class Softplus(Bijector):
    """`log(1 + exp(sharpness * x)) / sharpness`."""

    def __init__(self, sharpness: Any = 1.0, name: str = "Softplus") -> None:
        super().__init__(name=name, param={"sharpness": sharpness})
        self.sharpness = _tensor(sharpness)

    def _forward(self, x: Tensor) -> Tensor:
        sharpness = self.sharpness.astype(x.dtype)
        return -ops.logsigmoid(-sharpness * x) / sharpness

    def _inverse(self, y: Tensor) -> Tensor:
        return y - self._inverse_log_jacobian(y) / self.sharpness.astype(y.dtype)

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return ops.logsigmoid(self.sharpness.astype(x.dtype) * x)

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -ops.log(-ops.expm1(-self.sharpness.astype(y.dtype) * y))


class GumbelCDF(Bijector):
    """`exp(-exp(-(x - loc) / scale))`."""

    def __init__(self, loc: Any = 0.0, scale: Any = 1.0, name: str = "GumbelCDF") -> None:
        super().__init__(name=name, param={"loc": loc, "scale": scale})
        self.loc, self.scale = _tensor(loc), _tensor(scale)
        _require(self.scale > 0, f"For '{name}', 'scale' must be positive.")

    def _exponent(self, x: Tensor) -> Tensor:
        return (self.loc.astype(x.dtype) - x) / self.scale.astype(x.dtype)

    def _forward(self, x: Tensor) -> Tensor:
        return ops.exp(-ops.exp(self._exponent(x)))

    def _inverse(self, y: Tensor) -> Tensor:
        return self.loc.astype(y.dtype) - self.scale.astype(y.dtype) * ops.log(-ops.log(y))

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        exponent = self._exponent(x)
        return exponent - ops.exp(exponent) - ops.log(self.scale.astype(x.dtype))

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return ops.log(self.scale.astype(y.dtype) / (-y * ops.log(y)))


class Invert(Bijector):
    """The inverse of another bijector."""

    def __init__(self, bijector: Bijector, name: str = "") -> None:
        if not isinstance(bijector, Bijector):
            raise TypeError(f"For 'Invert', expected a Bijector, but got {type(bijector).__name__}.")
        super().__init__(
            bijector.is_constant_jacobian,
            bijector.is_injective,
            name or f"Invert{bijector.name}",
            bijector.dtype,
        )
        self.bijector = bijector

    def _increases(self) -> Any:
        return self.bijector._increases()

    def forward(self, x: Tensor) -> Any:
        return self.bijector.inverse(x)

    def inverse(self, y: Tensor) -> Any:
        return self.bijector.forward(y)

    def forward_log_jacobian(self, x: Tensor) -> Any:
        return self.bijector.inverse_log_jacobian(x)

    def inverse_log_jacobian(self, y: Tensor) -> Any:
        return self.bijector.forward_log_jacobian(y)
