"""Gradient accumulation: the update of a large batch, from several small ones."""

from collections.abc import Sequence
from typing import Any

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor


def gradient_accumulation_op(accumulation_step: int, cumulative_grad: Tensor, grad: Tensor) -> Tensor:
    """Adds one step's part of the mean gradient."""
    return writes.assign_add(cumulative_grad, grad / accumulation_step)


def gradient_clear_op(cumulative_grad: Tensor) -> Tensor:
    """Sets the accumulated gradient to zero."""
    return writes.assign(cumulative_grad, 0)


class GradientAccumulation(Cell):
    """Called with `(loss, gradients)`; every `max_accumulation_step` calls, the optimizer gets their mean."""

    def __init__(self, max_accumulation_step: int, optimizer: Any) -> None:
        super().__init__(auto_prefix=False)
        self._max_accumulation_step = checks.integer(
            "GradientAccumulation", "max_accumulation_step", max_accumulation_step, 1
        )
        self.optimizer, self.weights = optimizer, optimizer.parameters
        self._grad_accumulation = self.weights.clone("grad_accumulation", "zeros")
        self._accumulation_step = Parameter(Tensor(0, dtypes.int32), "accumulation_step")
        # For subclasses with a `construct` of their own.
        self.hyper_map = ops.HyperMap()

    def construct(self, loss: Any, grads: Sequence[Tensor]) -> Any:
        for total, gradient in zip(self._grad_accumulation, grads, strict=True):
            gradient_accumulation_op(self._max_accumulation_step, total, gradient)
        writes.assign_add(self._accumulation_step, 1)
        if self._accumulation_step >= self._max_accumulation_step:
            self.optimizer(tuple(total.value() for total in self._grad_accumulation))
            writes.assign(self._accumulation_step, 0)
            for total in self._grad_accumulation:
                gradient_clear_op(total)
        return loss
