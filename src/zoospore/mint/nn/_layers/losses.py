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
    """The squared error `(input - target) ** 2`; by default its mean.

    Args:
        reduction: "mean", "sum" or "none".

    Inputs:
        input, target: the predictions and the true values, in shapes that broadcast.

    Outputs:
        A scalar; or with "none", the loss of each element.

    Examples:
        >>> mint.nn.MSELoss("sum")(Tensor([1.0, 5.0]), Tensor([0.0, 2.0])).item()
        10.0
    """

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
    """The cross-entropy of unnormalised scores against class numbers or probabilities.

    For a class number `y`, a sample's loss is `-weight[y] * log_softmax(scores)[y]`, and "mean" divides the
    sum by that of the samples' weights. For probabilities `p` it is `-sum(weight * p * log_softmax(scores))`,
    and "mean" divides by the number of samples.

    Args:
        weight: (C,), a factor for each class; ones for None.
        ignore_index: a class number whose samples do not count.
        reduction: "mean", "sum" or "none".
        label_smoothing: the fraction of each label that is spread evenly over all classes.

    Inputs:
        input: the scores, (N, C) or (N, C, ...), with the classes on axis 1.
        target: integers in that shape without C, or probabilities in that very shape.

    Outputs:
        A scalar; or with "none", the shape of `input` without C.

    Examples:
        >>> mint.nn.CrossEntropyLoss()(Tensor([[2.0, 0.0]]), Tensor([0])).item()
        0.1269...
    """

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
    """The binary cross-entropy of `sigmoid(input)`, computed so that large scores do not overflow.

    With `p = sigmoid(input)`, an element's loss is `-weight * (pos_weight * target * log(p) + (1 - target) *
    log(1 - p))`.

    Args:
        weight, pos_weight: factors that broadcast to the input; ones for None.
        reduction: "mean", "sum" or "none".

    Inputs:
        input: unnormalised scores of any shape.
        target: probabilities of the same shape.

    Outputs:
        A scalar; or with "none", the loss of each element.

    Examples:
        >>> mint.nn.BCEWithLogitsLoss(pos_weight=Tensor([2.0]))(Tensor([0.0]), Tensor([1.0])).item()
        1.3862...
    """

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
