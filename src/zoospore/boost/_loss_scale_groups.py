"""A loss scale for each group of layers."""

from collections.abc import Sequence
from typing import Self

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes, staging
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.holder import wrap
from zoospore._eager.operators.optim import overflow
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor


@staging.opaque
def _with_scaled_gradient(x: Tensor, ratio: Tensor) -> Tensor:
    scaled = with_gradient(
        [x._data],
        [x._data, ratio._data],
        lambda saved, given: [overflow.scaled(wrap(given[0]), wrap(saved[1]))._data, None],
    )
    return wrap(scaled[0])


class GroupLossScaleManager(Cell):
    """The network calls `x = manager(x, k, k + 1)` after its k-th group of layers, and with 0 before all.

    There the gradient changes between two groups' scales. `loss_scale_groups` lists their Parameters.
    """

    _keeps_weight_dtype = True

    def __init__(
        self, init_loss_scale: float | Sequence[float], loss_scale_groups: Sequence[Sequence[Parameter]]
    ) -> None:
        super().__init__()
        self._loss_scale, self.loss_scale_groups, self.loss_scale_number = (
            init_loss_scale,
            loss_scale_groups,
            0,
        )
        self.dynamic_loss_scale: tuple[Parameter, ...] = ()

    def set_loss_scale_status(self, loss_scale_number: int, init_loss_scale: float | Sequence[float]) -> None:
        """Makes the scales of that many groups, from one number or from one for each."""
        self.loss_scale_number = checks.integer(self.cls_name, "loss_scale_number", loss_scale_number, 0)
        given = (
            init_loss_scale
            if isinstance(init_loss_scale, Sequence)
            else [init_loss_scale] * loss_scale_number
        )
        if len(given) != loss_scale_number:
            raise ValueError(
                f"For '{self.cls_name}', {len(given)} scales do not suit {loss_scale_number} groups."
            )
        self._params.clear()
        # The gradients before the first group and after the last are plain.
        self.dynamic_loss_scale = ParameterTuple(
            Parameter(Tensor(scale, dtypes.float32), f"layer_loss_scale_{at}", requires_grad=False)
            for at, scale in enumerate([1, *given, 1])
        )

    def update_loss_scale_status(self, layer: int, update_ratio: Tensor | float) -> Tensor:
        """Multiplies the scale of a group, counted from 0, and returns it."""
        scale = self.dynamic_loss_scale[layer + 1]
        return writes.assign(scale, scale * update_ratio).value()

    def construct(self, x: Tensor, layer1: int, layer2: int) -> Tensor:
        if not self.dynamic_loss_scale:
            return x
        return _with_scaled_gradient(x, self.dynamic_loss_scale[layer1] / self.dynamic_loss_scale[layer2])

    def get_loss_scale(self) -> float | Sequence[float]:
        """The scale to start with."""
        return self._loss_scale

    def get_update_cell(self) -> Self:
        """The manager itself."""
        return self
