"""Loss layers over classes and sequences of classes."""

from collections.abc import Sequence
from typing import Any

from zoospore._core import checks
from zoospore._core.holder import unwrap_optional
from zoospore._eager.operators.nn import alignment, cross_entropies, losses
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.losses import LossBase


def class_weight(operator: str, weight: Tensor | None) -> Tensor | None:
    if (vector := unwrap_optional(operator, weight, "weight")) is not None:
        checks.rank(operator, vector, 1)
    return weight


class CrossEntropyLoss(LossBase):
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
        logits: the scores, (N, C) or (N, C, ...), with the classes on axis 1.
        labels: integers in that shape without C, or probabilities in that very shape.

    Outputs:
        A scalar; or with "none", the shape of `logits` without C.

    Examples:
        >>> nn.CrossEntropyLoss()(Tensor([[0.0, 0.0], [9.0, 1.0]]), Tensor([1, -100], ms.int32)).item()
        0.6931...
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.label_smoothing = checks.number_in("CrossEntropyLoss", "label_smoothing", label_smoothing, 0, 1)
        self.ignore_index = checks.integer("CrossEntropyLoss", "ignore_index", ignore_index)
        self.weight = class_weight("CrossEntropyLoss", weight)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropies.cross_entropy(
            logits, labels, self.weight, self.ignore_index, self.reduction, self.label_smoothing
        )


class SoftmaxCrossEntropyWithLogits(LossBase):
    """The cross-entropy `-sum(labels * log_softmax(logits))` of each row of scores.

    By default it takes one-hot labels and does not reduce. A classifier usually wants
    `sparse=True, reduction="mean"`.

    Args:
        sparse: whether the labels are class numbers.
        reduction: "mean", "sum" or "none".

    Inputs:
        logits: (N, C), unnormalised.
        labels: probabilities of shape (N, C); or if `sparse`, integers of shape (N,).

    Outputs:
        (N,), or a scalar if it reduces.

    Examples:
        >>> loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True)
        >>> loss(Tensor([[0.0, 0.0], [2.0, 0.0]]), Tensor([1, 0])).tolist()
        [0.6931..., 0.1269...]
    """

    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        checks.flag("SoftmaxCrossEntropyWithLogits", "sparse", sparse)
        self.sparse = sparse

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropies.softmax_cross_entropy(logits, labels, self.sparse, self.reduction)


class NLLLoss(LossBase):
    """Minus the log-probability of each label."""

    def __init__(
        self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight = class_weight("NLLLoss", weight)
        self.ignore_index = checks.integer("NLLLoss", "ignore_index", ignore_index)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropies.nll_loss(logits, labels, self.weight, self.ignore_index, self.reduction)


class BCELoss(LossBase):
    """The binary cross-entropy of probabilities: `-weight * (y * log(p) + (1 - y) * log(1 - p))`.

    It stays finite where `p` is 0 or 1.

    Args:
        weight: a factor for each element, which broadcasts to the inputs.
        reduction: "mean", "sum" or "none".

    Inputs:
        logits: `p`. Despite the name these lie between 0 and 1; `BCEWithLogitsLoss` takes scores.
        labels: `y`, of the same shape.

    Outputs:
        A scalar; or with "none", the loss of each element.

    Examples:
        >>> nn.BCELoss(reduction="none")(Tensor([0.5, 0.9]), Tensor([0.0, 1.0])).tolist()
        [0.6931..., 0.1053...]
    """

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropies.binary_cross_entropy(logits, labels, self.weight, self.reduction)


class BCEWithLogitsLoss(LossBase):
    """A sigmoid and the binary cross-entropy in one, which does not overflow for large scores.

    With `p = sigmoid(input)`, an element's loss is `-weight * (pos_weight * target * log(p) + (1 - target) *
    log(1 - p))`.

    Args:
        reduction: "mean", "sum" or "none". It comes first here, and second in `mint.nn`.
        weight, pos_weight: factors that broadcast to the input; ones for None.

    Inputs:
        input: unnormalised scores of any shape.
        target: probabilities of the same shape.

    Outputs:
        A scalar; or with "none", the loss of each element.

    Examples:
        >>> nn.BCEWithLogitsLoss("none")(Tensor([0.0, -200.0]), Tensor([1.0, 1.0])).tolist()
        [0.6931..., 200.0]
    """

    def __init__(
        self, reduction: str = "mean", weight: Tensor | None = None, pos_weight: Tensor | None = None
    ) -> None:
        super().__init__(reduction)
        self.weight, self.pos_weight = weight, pos_weight

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return cross_entropies.binary_cross_entropy_with_logits(
            input, target, self.weight, self.pos_weight, self.reduction
        )


class KLDivLoss(LossBase):
    """The Kullback-Leibler divergence of log-probabilities from probabilities."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checks.one_of("KLDivLoss", "reduction", reduction, (*losses.REDUCTIONS, "batchmean"))

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropies.kl_div(logits, labels, self.reduction)


class FocalLoss(LossBase):
    """Cross-entropy times `(1 - p) ** gamma`. Labels are probabilities, or one channel of class numbers."""

    def __init__(self, weight: Tensor | None = None, gamma: float = 2.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight, self.gamma = (
            class_weight("FocalLoss", weight),
            checks.number_in("FocalLoss", "gamma", gamma, 0),
        )

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropies.focal_loss(logits, labels, self.weight, self.gamma, self.reduction)


class SampledSoftmaxLoss(LossBase):
    """Cross-entropy over the true classes and `num_sampled` others, drawn uniformly unless they are given."""

    def __init__(
        self,
        num_sampled: int,
        num_classes: int,
        num_true: int = 1,
        sampled_values: Sequence[Any] | None = None,
        remove_accidental_hits: bool = True,
        seed: int = 0,
        reduction: str = "none",
    ) -> None:
        super().__init__(reduction)
        checks.flag("SampledSoftmaxLoss", "remove_accidental_hits", remove_accidental_hits)
        name = "SampledSoftmaxLoss"
        checks.number_in(name, "num_sampled", num_sampled, 1, num_classes)
        checks.number_in(name, "num_true", num_true, 1, num_classes)
        checks.integer(name, "seed", seed, 0)
        if not isinstance(sampled_values, tuple | list | None):
            raise TypeError(f"For '{name}', 'sampled_values' must be a tuple, but got {sampled_values!r}.")
        if sampled_values is not None:
            checks.one_of(name, "len(sampled_values)", len(sampled_values), [3])
        self.num_sampled, self.num_classes, self.num_true = num_sampled, num_classes, num_true
        self.sampled_values, self.remove_accidental_hits, self.seed = (
            sampled_values,
            remove_accidental_hits,
            seed,
        )

    def construct(self, weights: Tensor, biases: Tensor, labels: Tensor, logits: Tensor) -> Tensor:
        sampled = self.sampled_values or cross_entropies.uniform_candidates(
            self.num_sampled, self.num_classes, self.seed or None
        )
        rows = labels.reshape(-1, self.num_true)
        return cross_entropies.sampled_softmax_loss(
            weights, biases, rows, logits, sampled, self.remove_accidental_hits, self.reduction
        )


class CTCLoss(LossBase):
    """The CTC loss of (time, batch, class) or (time, class) log-probabilities."""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        super().__init__(reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def construct(
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Tensor | Sequence[int],
        target_lengths: Tensor | Sequence[int],
    ) -> Tensor:
        single = isinstance(log_probs, Tensor) and log_probs.ndim == 2
        batch = log_probs.unsqueeze(1) if single else log_probs
        loss = alignment.ctc_loss(
            batch, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity
        )[0]
        return loss.reshape(()) if single else loss
