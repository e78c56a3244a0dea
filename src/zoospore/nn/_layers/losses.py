"""The base of loss layers, and the losses of regression and segmentation."""

from typing import Any

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._core.holder import unwrap_optional
from zoospore._eager.operators.nn import losses
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.activations import get_activation


class LossBase(Cell):
    """The base of losses. A subclass computes the loss of each element, and hands that to `get_loss`.

    Args:
        reduction: what `get_loss` does: "mean", "sum" or "none".

    Examples:
        >>> class CubedError(nn.LossBase):
        ...     def construct(self, logits, labels):
        ...         return self.get_loss((logits - labels).abs() ** 3)
        >>> CubedError("sum")(Tensor([1.0, 2.0]), Tensor([0.0, 0.0])).item()
        9.0
    """

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checks.one_of(type(self).__name__, "reduction", reduction, losses.REDUCTIONS)
        self.average, self.reduce = reduction != "sum", reduction != "none"
        self.reduce_mean, self.reduce_sum = ops.ReduceMean(), ops.ReduceSum()
        self.mul, self.cast = ops.Mul(), ops.Cast()

    def get_axis(self, x: Tensor) -> tuple[int, ...]:
        """All the axes of `x`."""
        return tuple(range(x.ndim))

    def get_loss(self, x: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        """`x * weights`, reduced in float32 or wider, in the dtype of `x`."""
        reduction = "none" if not self.reduce else "mean" if self.average else "sum"
        return losses.reduce_weighted(x, weights, reduction)


class MSELoss(LossBase):
    """The squared error `(logits - labels) ** 2`; by default its mean.

    Args:
        reduction: "mean", "sum" or "none".

    Inputs:
        logits, labels: the predictions and the true values, in shapes that broadcast.

    Outputs:
        A scalar; or with "none", the loss of each element.

    Examples:
        >>> nn.MSELoss()(Tensor([1.0, 5.0]), Tensor([1.0, 2.0])).item()
        4.5
    """

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return losses.mse_loss(logits, labels, self.reduction)


class RMSELoss(LossBase):
    """The root of the mean squared error."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return losses.rmse_loss(logits, label)


class L1Loss(LossBase):
    """The absolute error `abs(logits - labels)`; by default its mean.

    Args:
        reduction: "mean", "sum" or "none".

    Inputs:
        logits, labels: the predictions and the true values, in shapes that broadcast.

    Outputs:
        A scalar; or with "none", the loss of each element.

    Examples:
        >>> nn.L1Loss()(Tensor([1.0, 5.0]), Tensor([1.0, 2.0])).item()
        1.5
    """

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return losses.l1_loss(logits, labels, self.reduction)


class MAELoss(LossBase):
    """The absolute error."""

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return losses.l1_loss(logits, label, self.reduction)


class SmoothL1Loss(LossBase):
    """The absolute error, rounded off within `beta` of zero. By default it does not reduce."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = checks.number_in("SmoothL1Loss", "beta", beta, 0)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return losses.smooth_l1_loss(logits, labels, self.beta, self.reduction)


class HuberLoss(LossBase):
    """Half the squared error up to `delta`, and linear from there."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = delta

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return losses.huber_loss(logits, labels, self.reduction, self.delta)


class GaussianNLLLoss(LossBase):
    """The negative log-likelihood of the labels under normal distributions."""

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        checks.flag("GaussianNLLLoss", "full", full)
        self.full, self.eps = full, checks.number_in("GaussianNLLLoss", "eps", eps, 0)

    def construct(self, logits: Tensor, labels: Tensor, var: Tensor) -> Tensor:
        return losses.gaussian_nll_loss(logits, labels, var, self.full, self.eps, self.reduction)


class PoissonNLLLoss(LossBase):
    """The negative log-likelihood of counts under Poisson distributions."""

    def __init__(
        self, log_input: bool = True, full: bool = False, eps: float = 1e-8, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return losses.poisson_nll_loss(input, target, self.log_input, self.full, self.eps, self.reduction)


class DiceLoss(LossBase):
    """One minus the overlap of two soft masks, relative to their sums of squares."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = checks.number_in("DiceLoss", "smooth", smooth, 0)

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return losses.dice_loss(logits, label, self.smooth)


class MultiClassDiceLoss(LossBase):
    """The mean over the classes of the Dice loss of `activation(logits)`."""

    def __init__(
        self, weights: Tensor | None = None, ignore_indiex: int | None = None, activation: Any = "softmax"
    ) -> None:
        super().__init__()
        if (rows := unwrap_optional("MultiClassDiceLoss", weights, "weights")) is not None:
            checks.rank("MultiClassDiceLoss", rows, 2)
        self.weights, self.ignore_indiex = weights, ignore_indiex
        self.activation = (
            get_activation(activation, "MultiClassDiceLoss") if isinstance(activation, str) else activation
        )

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        probabilities = logits if self.activation is None else self.activation(logits)
        return losses.multi_class_dice_loss(probabilities, label, self.weights, self.ignore_indiex)
