"""Loss layers."""

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._eager.operators.nn import cross_entropies, losses
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint._spellings import networks


class _Loss(Cell):
    _reductions: tuple[str, ...] = losses.REDUCTIONS

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checks.one_of(type(self).__name__, "reduction", reduction, self._reductions)


class L1Loss(_Loss):
    """The absolute error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return networks.l1_loss(logits, labels, self.reduction)


class MSELoss(_Loss):
    """The squared error."""

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return networks.mse_loss(input, target, self.reduction)


class SmoothL1Loss(_Loss):
    """The absolute error, rounded off by a parabola within `beta` of zero."""

    def __init__(self, reduction: str = "mean", beta: float = 1.0) -> None:
        super().__init__(reduction)
        self.beta = checks.number_in("SmoothL1Loss", "beta", beta, 0)

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return losses.smooth_l1_loss(input, target, self.beta, self.reduction)


class CrossEntropyLoss(_Loss):
    """Cross-entropy of logits against class numbers or probabilities."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.weight, self.ignore_index, self.label_smoothing = weight, ignore_index, label_smoothing

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return networks.cross_entropy(
            input, target, self.weight, self.ignore_index, self.reduction, self.label_smoothing
        )


class NLLLoss(_Loss):
    """Minus the log-probability of each label."""

    def __init__(
        self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight, self.ignore_index = weight, ignore_index

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return networks.nll_loss(input, target, self.weight, self.ignore_index, self.reduction)


class BCELoss(_Loss):
    """Cross-entropy between probabilities."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return cross_entropies.binary_cross_entropy(input, target, self.weight, self.reduction)


class BCEWithLogitsLoss(_Loss):
    """Cross-entropy of `sigmoid(input)` against probabilities."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", pos_weight: Tensor | None = None
    ) -> None:
        super().__init__(reduction)
        self.weight, self.pos_weight = weight, pos_weight

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return cross_entropies.binary_cross_entropy_with_logits(
            input, target, self.weight, self.pos_weight, self.reduction
        )


class KLDivLoss(_Loss):
    """The Kullback-Leibler divergence of log-probabilities from probabilities, or from their logarithms."""

    _reductions = (*losses.REDUCTIONS, "batchmean")

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__(reduction)
        self.log_target = log_target

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return cross_entropies.kl_divergence(input, target, self.reduction, self.log_target)


class CosineEmbeddingLoss(_Loss):
    """One minus the cosine where the target is 1, and its excess over `margin` where that is -1."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = margin

    def construct(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return networks.cosine_embedding_loss(input1, input2, target, self.margin, self.reduction)
