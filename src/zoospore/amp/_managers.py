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
    """Makes `Model` multiply the loss by a constant, so that small float16 gradients do not become zero.

    Args:
        loss_scale: the factor, at least 1.
        drop_overflow_update: True divides the gradients again, and skips a step in which one overflows. False
            does neither, so the optimizer must be given the same `loss_scale`.

    Examples:
        >>> net, manager = nn.Dense(2, 1), ms.FixedLossScaleManager(1024, drop_overflow_update=False)
        >>> optimizer = nn.SGD(net.trainable_params(), loss_scale=manager.get_loss_scale())
        >>> model = ms.Model(net, nn.MSELoss(), optimizer, loss_scale_manager=manager)
        >>> model.train_network.sens
        1024
    """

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
    """Makes `Model` scale the loss by as much as it can, and skip the steps whose gradients overflow.

    Give it to `Model` as `loss_scale_manager`. More than `bad_step_max` (1000) overflows in a row are an
    error.

    Args:
        init_loss_scale: the first scale, at least 1.
        scale_factor: an overflow divides the scale by this, down to 1 at least.
        scale_window: after so many steps in a row without one, the scale is multiplied by `scale_factor`.

    Examples:
        >>> manager = ms.DynamicLossScaleManager(1024, scale_window=2)
        >>> for overflow in (True, False, False):
        ...     manager.update_loss_scale(overflow)
        ...     print(manager.get_loss_scale())
        512.0
        512.0
        1024.0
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
