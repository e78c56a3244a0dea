"""Loss functions as layers."""

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._core.holder import unwrap
from zoospore._kernels import losses
from zoospore._kernels.elementwise import Operand
from zoospore._tensor.tensor import Tensor


class LossBase(Cell):
    """The base of losses: it keeps `reduction`, and `get_loss` applies it."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checks.one_of(type(self).__name__, "reduction", reduction, losses.REDUCTIONS)

    def get_loss(self, x: Tensor, weights: Operand = 1.0) -> Tensor:
        """`x * weights`, reduced in float32 or wider, in the dtype of `x`."""
        weighted = (x.float() if x.itemsize < 4 else x) * weights
        return losses.reduce_loss("get_loss", unwrap("get_loss", weighted), self.reduction).astype(x.dtype)


class MSELoss(LossBase):
    """The squared error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return losses.mse_loss(logits, labels, self.reduction)


class L1Loss(LossBase):
    """The absolute error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return losses.l1_loss(logits, labels, self.reduction)


class CrossEntropyLoss(LossBase):
    """Cross-entropy of logits against class numbers or probabilities."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.label_smoothing = checks.number_in("CrossEntropyLoss", "label_smoothing", label_smoothing, 0, 1)
        self.weight, self.ignore_index = weight, ignore_index

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return losses.cross_entropy(
            logits, labels, self.weight, self.ignore_index, self.reduction, self.label_smoothing
        )


class SoftmaxCrossEntropyWithLogits(LossBase):
    """Cross-entropy against probabilities or, if `sparse`, class numbers. By default it does not reduce."""

    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = sparse

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        checks.rank("SoftmaxCrossEntropyWithLogits", unwrap("SoftmaxCrossEntropyWithLogits", logits), 2)
        if not self.sparse:
            labels = labels.astype(logits.dtype).broadcast_to(logits.shape)
        return losses.cross_entropy(logits, labels, reduction=self.reduction)


class BCEWithLogitsLoss(LossBase):
    """Cross-entropy of `sigmoid(logits)` against probabilities."""

    def __init__(
        self, reduction: str = "mean", weight: Tensor | None = None, pos_weight: Tensor | None = None
    ) -> None:
        super().__init__(reduction)
        self.weight, self.pos_weight = weight, pos_weight

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return losses.binary_cross_entropy_with_logits(
            input, target, self.weight, self.pos_weight, self.reduction
        )
