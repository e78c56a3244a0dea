"""Loss scalers, for a training step that is written by hand."""

from abc import ABC, abstractmethod
from typing import Any

from zoospore._core import checks, dtypes
from zoospore._eager.operators.optim import overflow
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor


class LossScaler(ABC):
    """Scale the loss, unscale the gradients, and then adjust."""

    @abstractmethod
    def scale(self, inputs: Any) -> Any:
        """A Tensor, or a sequence of them, times the scale."""

    @abstractmethod
    def unscale(self, inputs: Any) -> Any:
        """A Tensor, or a sequence of them, divided by the scale."""

    @abstractmethod
    def adjust(self, grads_finite: Tensor) -> Any:
        """Chooses the next scale, given what `all_finite` said of the gradients."""


def _scale(owner: str, value: float | Tensor) -> Parameter:
    if not isinstance(value, Tensor):
        checks.number_in(owner, "scale_value", value, 1)
    return Parameter(Tensor(value, dtypes.float32), "scale_value")


class StaticLossScaler(LossScaler):
    """A scale that never changes."""

    def __init__(self, scale_value: float) -> None:
        self.scale_value = _scale(type(self).__name__, scale_value)

    def scale(self, inputs: Any) -> Any:
        return overflow.scaled(inputs, self.scale_value)

    def unscale(self, inputs: Any) -> Any:
        return overflow.unscaled(inputs, self.scale_value)

    def adjust(self, grads_finite: Tensor) -> bool:
        return False


class DynamicLossScaler(LossScaler):
    """A loss scale that adapts, for a training step that is written by hand.

    `scale` the loss, `unscale` the gradients, call the optimizer only if `all_finite` is true of those, and
    hand that answer to `adjust`.

    Args:
        scale_value: the first scale, at least 1.
        scale_factor: an overflow divides the scale by this, down to 1 at least.
        scale_window: after so many steps in a row without one, the scale is multiplied by `scale_factor`.

    Examples:
        >>> scaler = ms.amp.DynamicLossScaler(1024, 2, 1000)
        >>> gradient = scaler.unscale(ms.grad(lambda x: scaler.scale(x * x))(Tensor(3.0)))
        >>> gradient.item()
        6.0
        >>> _ = scaler.adjust(ms.amp.all_finite([gradient / 0]))
        >>> scaler.scale_value.item()
        512.0
    """

    def __init__(self, scale_value: float, scale_factor: int, scale_window: int) -> None:
        self.scale_value = _scale(type(self).__name__, scale_value)
        checks.number_in("DynamicLossScaler", "scale_factor", scale_factor, 1)
        self.scale_factor = scale_factor
        self.scale_window = checks.integer("DynamicLossScaler", "scale_window", scale_window, 1)
        self.counter = Parameter(Tensor(0, dtypes.int32), "counter")

    def scale(self, inputs: Any) -> Any:
        return overflow.scaled(inputs, self.scale_value)

    def unscale(self, inputs: Any) -> Any:
        return overflow.unscaled(inputs, self.scale_value)

    def adjust(self, grads_finite: Tensor) -> bool:
        finite, calm_steps = Tensor(grads_finite, dtypes.bool_).reshape(()), self.counter + 1
        grow = calm_steps >= self.scale_window
        writes.assign(
            self.scale_value, overflow.next_scale(self.scale_value, ~finite, grow, self.scale_factor)
        )
        writes.assign(self.counter, calm_steps * (finite & ~grow))
        return True
