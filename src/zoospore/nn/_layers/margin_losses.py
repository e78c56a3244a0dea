"""Loss layers that ask for a margin between scores or distances."""

from collections.abc import Callable

from zoospore import ops
from zoospore._core import checks
from zoospore._eager.operators.nn import margin_losses
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.losses import LossBase


class SoftMarginLoss(LossBase):
    """The logistic loss."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return margin_losses.soft_margin_loss(logits, labels, self.reduction)


class MultiLabelSoftMarginLoss(LossBase):
    """The binary cross-entropy of logits, averaged over the classes."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return margin_losses.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class HingeEmbeddingLoss(LossBase):
    """The distance itself where the label is 1, and what it lacks of `margin` where that is -1."""

    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = margin

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return margin_losses.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class MarginRankingLoss(LossBase):
    """What `target * (input1 - input2)` lacks of `margin`."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = margin

    def construct(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return margin_losses.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(LossBase):
    """One minus the cosine where the label is 1, and its excess over `margin` where that is -1."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = checks.number_in("CosineEmbeddingLoss", "margin", margin, -1, 1)

    def construct(self, logits_x1: Tensor, logits_x2: Tensor, labels: Tensor) -> Tensor:
        return margin_losses.cosine_embedding_loss(logits_x1, logits_x2, labels, self.margin, self.reduction)


class MultiMarginLoss(LossBase):
    """The hinge loss of the label against each other class. A `weight` in the call replaces the layer's."""

    def __init__(
        self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Tensor | None = None
    ) -> None:
        super().__init__(reduction)
        self.p, self.margin, self.weight = checks.one_of("MultiMarginLoss", "p", p, (1, 2)), margin, weight

    def construct(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        scale = self.weight if weight is None else weight
        return margin_losses.multi_margin_loss(x, target, self.p, self.margin, scale, self.reduction)


class MultilabelMarginLoss(LossBase):
    """The hinge loss of each listed class against each other one."""

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return margin_losses.multilabel_margin_loss(x, target, self.reduction)


class TripletMarginLoss(LossBase):
    """Asks `negative` to be `margin` farther from `x` than `positive` is. A call may give its own margin."""

    def __init__(
        self,
        p: int = 2,
        swap: bool = False,
        eps: float = 1e-6,
        reduction: str = "mean",
        margin: Tensor | float = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.p, self.swap, self.eps, self.margin = (
            checks.integer("TripletMarginLoss", "p", p),
            swap,
            eps,
            margin,
        )

    def construct(
        self, x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float | None = None
    ) -> Tensor:
        least = self.margin if margin is None else margin
        return margin_losses.triplet_margin_loss(
            x, positive, negative, least, self.p, self.eps, self.swap, self.reduction
        )


def _euclidean(x1: Tensor, x2: Tensor) -> Tensor:
    return margin_losses.distance_along_rows("TripletMarginWithDistanceLoss", x1, x2)


class TripletMarginWithDistanceLoss(LossBase):
    """The triplet loss under `distance_function`, which is Euclidean by default."""

    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        swap: bool = False,
        reduction: str = "mean",
        margin: float = 1.0,
    ) -> None:
        super().__init__(reduction)
        checks.flag("TripletMarginWithDistanceLoss", "swap", swap)
        self.distance_function = _euclidean if distance_function is None else distance_function
        self.swap, self.margin = swap, margin

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        near, far = self.distance_function(x, positive), self.distance_function(x, negative)
        if self.swap:
            far = ops.minimum(far, self.distance_function(positive, negative))
        return margin_losses.triplet_hinge(near, far, self.margin, self.reduction, x)
