"""Loss scale managers, which tell `Model` and `build_train_network` how to scale."""

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore.nn._training.loss_scale import DynamicLossScaleUpdateCell, FixedLossScaleUpdateCell


class LossScaleManager:
    """The base of managers."""

    def get_loss_scale(self) -> float:
        """The present scale."""
        raise NotImplementedError(f"{type(self).__name__} must define get_loss_scale().")

    def update_loss_scale(self, overflow: bool) -> None:
        """Hears whether the last step overflowed."""

    def get_update_cell(self) -> Cell | None:
        """The Cell that updates the scale inside a step; None if steps that overflow are not dropped."""
        return None

    def get_drop_overflow_update(self) -> bool:
        """Whether a step that overflows leaves the weights alone."""
        return self.get_update_cell() is not None


class FixedLossScaleManager(LossScaleManager):
    """A constant scale. Without `drop_overflow_update`, the optimizer's `loss_scale` has to undo it."""

    def __init__(self, loss_scale: float = 128.0, drop_overflow_update: bool = True) -> None:
        checks.number_in("FixedLossScaleManager", "loss_scale", loss_scale, 1)
        self._loss_scale, self._drop_overflow_update = loss_scale, drop_overflow_update

    def get_loss_scale(self) -> float:
        return self._loss_scale

    def get_drop_overflow_update(self) -> bool:
        return self._drop_overflow_update

    def get_update_cell(self) -> Cell | None:
        return FixedLossScaleUpdateCell(self._loss_scale) if self._drop_overflow_update else None


class DynamicLossScaleManager(LossScaleManager):
    """Divides the scale by `scale_factor` on overflow, and multiplies it after `scale_window` good steps.

    More than `bad_step_max` overflows in a row are an error.
    """

    def __init__(
        self, init_loss_scale: float = 2**24, scale_factor: float = 2, scale_window: int = 2000
    ) -> None:
        checks.number_in("DynamicLossScaleManager", "init_loss_scale", init_loss_scale, 1)
        if checks.number_in("DynamicLossScaleManager", "scale_factor", scale_factor, 0) == 0:
            raise ValueError("For 'DynamicLossScaleManager', 'scale_factor' must be positive.")
        self.loss_scale, self.scale_factor = init_loss_scale, scale_factor
        self.scale_window = checks.integer("DynamicLossScaleManager", "scale_window", scale_window, 1)
        self.cur_iter, self.last_overflow_iter = 1, 0
        self.bad_step, self.bad_step_max = 0, 1000

    def get_loss_scale(self) -> float:
        return self.loss_scale

    def update_loss_scale(self, overflow: bool) -> None:
        if overflow:
            self.loss_scale, self.last_overflow_iter = (
                max(self.loss_scale / self.scale_factor, 1),
                self.cur_iter,
            )
        elif (self.cur_iter - self.last_overflow_iter) % self.scale_window == 0:
            self.loss_scale *= self.scale_factor
        self.cur_iter += 1
        self.bad_step = self.bad_step + 1 if overflow else 0
        if self.bad_step > self.bad_step_max:
            raise RuntimeError(
                f"The gradients overflowed in {self.bad_step} steps in a row, at any loss scale."
            )

    def get_drop_overflow_update(self) -> bool:
        return True

    def get_update_cell(self) -> Cell:
        return DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)
