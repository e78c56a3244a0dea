"""Cells that choose the next loss scale."""

from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._eager.operators.optim import overflow as scales
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor


class FixedLossScaleUpdateCell(Cell):
    """Keeps the loss scale as it is."""

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value

    def get_loss_scale(self) -> float:
        """The scale."""
        return self.loss_scale_value

    def construct(self, _: Tensor, overflow: Any) -> Any:
        return overflow


class DynamicLossScaleUpdateCell(Cell):
    """Adapts the loss scale of a `TrainOneStepWithLossScaleCell`, which takes it as `scale_sense`.

    Args:
        loss_scale_value: the first scale.
        scale_factor: an overflow divides the scale by this, down to 1 at least.
        scale_window: after so many steps in a row without one, the scale is multiplied by `scale_factor`.

    Inputs:
        loss_scale: the Parameter that holds the scale. It is changed in place.
        overflow: whether this step overflowed, as a bool or a Tensor with one.

    Outputs:
        `overflow` as it came.

    Examples:
        >>> scale = ms.Parameter(Tensor(1024.0))
        >>> nn.DynamicLossScaleUpdateCell(1024, 2, 1000)(scale, True), scale.item()
        (True, 512.0)
    """

    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value
        self.scale_factor = checks.number_in(type(self).__name__, "scale_factor", scale_factor, 0)
        self.scale_window = checks.number_in(type(self).__name__, "scale_window", scale_window, 1)
        self.cur_iter = Parameter(Tensor(1, dtypes.int32), "current_iterator_step")
        self.last_overflow_iter = Parameter(Tensor(0, dtypes.int32), "last_overflow_iterator_step")

    def get_loss_scale(self) -> float:
        """The scale to start with."""
        return self.loss_scale_value

    def construct(self, loss_scale: Parameter, overflow: Any) -> Any:
        failed = Tensor(overflow, dtypes.bool_).reshape(())
        calm_steps = self.cur_iter - self.last_overflow_iter
        grow = calm_steps >= self.scale_window
        writes.assign(loss_scale, scales.next_scale(loss_scale, failed, grow, self.scale_factor))
        writes.assign_add(self.last_overflow_iter, calm_steps * (failed | grow))
        writes.assign_add(self.cur_iter, 1)
        return overflow
