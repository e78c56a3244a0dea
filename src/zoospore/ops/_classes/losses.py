"""Losses."""

from zoospore._core import checks
from zoospore._eager.operators.nn import cross_entropies, losses, margin_losses
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class _Reducing(Primitive):
    _reductions: tuple[str, ...] = losses.REDUCTIONS

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checks.one_of(self.name, "reduction", reduction, self._reductions)


class L2Loss(Primitive):
    """Half the sum of the squares."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return losses.l2_loss(input_x)


class SmoothL1Loss(_Reducing):
    """The absolute error, rounded off by a parabola within `beta` of zero."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = checks.number_in(self.name, "beta", beta, 0)

    def __call__(self, prediction: Tensor, target: Tensor) -> Tensor:
        return losses.smooth_l1_loss(prediction, target, self.beta, self.reduction)


class SoftmaxCrossEntropyWithLogits(Primitive):
    """The cross-entropy of each row of logits against probabilities, and its gradient."""

    def __call__(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        loss = cross_entropies.softmax_cross_entropy(logits, labels, False, "none")
        return loss, cross_entropies.softmax_cross_entropy_gradient(logits, labels, False)


class SparseSoftmaxCrossEntropyWithLogits(Primitive):
    """The mean cross-entropy against class numbers or, with `is_grad`, its gradient."""

    def __init__(self, is_grad: bool = False) -> None:
        super().__init__()
        checks.flag(self.name, "is_grad", is_grad)
        self.is_grad = is_grad

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.is_grad:
            return cross_entropies.softmax_cross_entropy_gradient(logits, labels, True)
        return cross_entropies.softmax_cross_entropy(logits, labels, True, "mean")


class NLLLoss(_Reducing):
    """Minus the weighted log-probability of each label, and the sum of the labels' weights."""

    def __init__(self, reduction: str = "mean", ignore_index: int = -100) -> None:
        super().__init__(reduction)
        self.ignore_index = checks.integer(self.name, "ignore_index", ignore_index)

    def __call__(self, logits: Tensor, labels: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        loss = cross_entropies.nll_loss(
            logits, labels, cross_entropies.constant(weight), self.ignore_index, self.reduction
        )
        return loss, cross_entropies.total_weight(labels, weight, self.ignore_index)


class BinaryCrossEntropy(_Reducing):
    """Cross-entropy between probabilities."""

    def __call__(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return cross_entropies.binary_cross_entropy(input, target, weight, self.reduction)


class BCEWithLogitsLoss(_Reducing):
    """Cross-entropy of `sigmoid(input)` against probabilities."""

    def __call__(
        self, input: Tensor, target: Tensor, weight: Tensor | None = None, posWeight: Tensor | None = None
    ) -> Tensor:
        return cross_entropies.binary_cross_entropy_with_logits(
            input, target, weight, posWeight, self.reduction
        )


class SigmoidCrossEntropyWithLogits(Primitive):
    """The binary cross-entropy of each logit against its label.

        -label * log(sigmoid(logits)) - (1 - label) * log(1 - sigmoid(logits))

    Inputs:
        logits: a Tensor of floats. Large values do not overflow.
        label: probabilities in the same shape. As in MindSpore, they get no gradient.

    Outputs:
        A loss for each element, in the shape of `logits`. Nothing is summed.

    Examples:
        >>> loss = ops.SigmoidCrossEntropyWithLogits()(Tensor([0.0, 50.0]), Tensor([1.0, 0.0]))
        >>> print(loss.round(decimals=3))
        [ 0.693 50.   ]
    """

    def __call__(self, logits: Tensor, label: Tensor) -> Tensor:
        fixed = cross_entropies.constant(label)
        return cross_entropies.binary_cross_entropy_with_logits(logits, fixed, reduction="none")


class KLDivLoss(_Reducing):
    """The Kullback-Leibler divergence of log-probabilities from probabilities."""

    _reductions = (*losses.REDUCTIONS, "batchmean")

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropies.kl_div(logits, labels, self.reduction)


class SoftMarginLoss(_Reducing):
    """The logistic loss."""

    def __call__(self, input: Tensor, target: Tensor) -> Tensor:
        return margin_losses.soft_margin_loss(input, target, self.reduction)


class MultiMarginLoss(_Reducing):
    """The hinge loss of the label against each other class."""

    def __init__(self, p: int = 1, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.p, self.margin = checks.one_of(self.name, "p", p, (1, 2)), margin

    def __call__(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return margin_losses.multi_margin_loss(x, target, self.p, self.margin, weight, self.reduction)


class MultilabelMarginLoss(_Reducing):
    """The hinge loss of each listed class against each other one, and which classes are listed."""

    def __call__(self, x: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return margin_losses.multilabel_margin(x, target, self.reduction)


class TripletMarginLoss(_Reducing):
    """Asks `negative` to be `margin` farther from `x` than `positive` is."""

    def __init__(self, p: int = 2, swap: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        checks.flag(self.name, "swap", swap)
        self.p, self.swap, self.eps = checks.integer(self.name, "p", p), swap, eps

    def __call__(self, x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor) -> Tensor:
        return margin_losses.triplet_margin_loss(
            x, positive, negative, margin, self.p, self.eps, self.swap, self.reduction
        )
