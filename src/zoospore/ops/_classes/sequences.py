"""Aligning, decoding and comparing sequences."""

from collections.abc import Sequence

from zoospore._core import checks
from zoospore._eager.operators.nn import alignment, decoding
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class CTCLoss(Primitive):
    """The CTC loss of logits against sparse labels, and its gradient. The last class is the blank."""

    def __init__(
        self,
        preprocess_collapse_repeated: bool = False,
        ctc_merge_repeated: bool = True,
        ignore_longer_outputs_than_inputs: bool = False,
    ) -> None:
        super().__init__()
        checks.flag(self.name, "preprocess_collapse_repeated", preprocess_collapse_repeated)
        checks.flag(self.name, "ctc_merge_repeated", ctc_merge_repeated)
        checks.flag(self.name, "ignore_longer_outputs_than_inputs", ignore_longer_outputs_than_inputs)
        self.preprocess_collapse_repeated = preprocess_collapse_repeated
        self.ctc_merge_repeated = ctc_merge_repeated
        self.ignore_longer_outputs_than_inputs = ignore_longer_outputs_than_inputs

    def __call__(
        self, x: Tensor, labels_indices: Tensor, labels_values: Tensor, sequence_length: Tensor
    ) -> tuple[Tensor, Tensor]:
        settings = (
            self.preprocess_collapse_repeated,
            self.ctc_merge_repeated,
            self.ignore_longer_outputs_than_inputs,
        )
        return alignment.sparse_ctc_loss(x, labels_indices, labels_values, sequence_length, *settings)


class CTCLossV2(Primitive):
    """The CTC loss of each sample's log-probabilities, and the forward variables."""

    def __init__(self, blank: int = 0, reduction: str = "none", zero_infinity: bool = False) -> None:
        super().__init__()
        checks.flag(self.name, "zero_infinity", zero_infinity)
        self.blank, self.zero_infinity = checks.integer(self.name, "blank", blank, 0), zero_infinity
        self.reduction = checks.one_of(self.name, "reduction", reduction, ("none",))

    def __call__(
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Tensor | Sequence[int],
        target_lengths: Tensor | Sequence[int],
    ) -> tuple[Tensor, Tensor]:
        return alignment.ctc_loss(
            log_probs, targets, input_lengths, target_lengths, self.blank, "none", self.zero_infinity
        )


class RNNTLoss(Primitive):
    """The loss of an RNN transducer, and its gradient."""

    def __init__(self, blank_label: int = 0) -> None:
        super().__init__()
        self.blank_label = checks.integer(self.name, "blank_label", blank_label, 0)

    def __call__(
        self, acts: Tensor, labels: Tensor, input_lengths: Tensor, label_lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        return alignment.rnnt_loss(acts, labels, input_lengths, label_lengths, self.blank_label)


class CTCGreedyDecoder(Primitive):
    """The best class of each step but for blanks, as a sparse tensor; and minus the sum of their scores."""

    def __init__(self, merge_repeated: bool = True) -> None:
        super().__init__()
        self.merge_repeated = merge_repeated

    def __call__(self, inputs: Tensor, sequence_length: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return decoding.ctc_greedy_decoder(inputs, sequence_length, self.merge_repeated)


class EditDistance(Primitive):
    """The Levenshtein distance between sparse sequences; with `normalize`, over the length of the truth."""

    def __init__(self, normalize: bool = True) -> None:
        super().__init__()
        self.normalize = normalize

    def __call__(
        self,
        hypothesis_indices: Tensor,
        hypothesis_values: Tensor,
        hypothesis_shape: Tensor,
        truth_indices: Tensor,
        truth_values: Tensor,
        truth_shape: Tensor,
    ) -> Tensor:
        hypothesis = hypothesis_indices, hypothesis_values, hypothesis_shape
        return decoding.edit_distance(hypothesis, (truth_indices, truth_values, truth_shape), self.normalize)


class NoRepeatNGram(Primitive):
    """Gives the lowest score to each word that would repeat an n-gram of its beam."""

    def __init__(self, ngram_size: int = 1) -> None:
        super().__init__()
        self.ngram_size = checks.integer(self.name, "ngram_size", ngram_size, 1)

    def __call__(self, state_seq: Tensor, log_probs: Tensor) -> Tensor:
        return decoding.no_repeat_ngram(state_seq, log_probs, self.ngram_size)
