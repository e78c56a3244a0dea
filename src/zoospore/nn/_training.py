"""Cells that join a network with its loss and its optimizer. They leave Parameter names alone."""

from typing import Any

from zoospore._cell.cell import Cell
from zoospore.nn._optimizers.base import Optimizer
from zoospore.ops._gradients import value_and_grad


class WithLossCell(Cell):
    """`loss_fn(backbone(data), label)`."""

    def __init__(self, backbone: Cell, loss_fn: Cell) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._loss_fn = backbone, loss_fn

    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(self._backbone(data), label)

    @property
    def backbone_network(self) -> Cell:
        """The network without its loss."""
        return self._backbone


class TrainOneStepCell(Cell):
    """Computes the loss, and lets the optimizer apply its gradients times `sens`.

    It does not switch the network to training; call `set_train()`.
    """

    def __init__(
        self, network: Cell, optimizer: Optimizer, sens: float | None = None, return_grad: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.optimizer = network, optimizer
        self.sens, self.return_grad = sens, return_grad
        self.weights = optimizer.parameters

    def construct(self, *inputs: Any) -> Any:
        weights = self.optimizer.parameters
        loss, gradients = value_and_grad(self.network, None, weights)(*inputs)
        if self.sens is not None:
            gradients = tuple(gradient * self.sens for gradient in gradients)
        self.optimizer(gradients)
        if self.return_grad:
            return loss, {weight.name: gradient for weight, gradient in zip(weights, gradients, strict=True)}
        return loss
