"""Private Primitives of losses and their masks."""

from zoospore import mint, ops
from zoospore._core import checks
from zoospore._core.holder import unwrap
from zoospore._eager.operators.nn import cross_entropies
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

__all__ = ["CrossEntropyLoss", "NLLLoss2d", "SequenceMask", "SparseSoftmaxCrossEntropyWithLogitsV2"]


class CrossEntropyLoss(Primitive):
    """The loss, the log-probabilities, and two empty places for the z-loss, which MindSpore reserves."""

    def __call__(
        self,
        input: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        reduction: str = "mean",
        ignore_index: int = -100,
        label_smoothing: float = 0.0,
        lse_square_scale_for_zloss: float = 0.0,
        return_zloss: bool = False,
    ) -> tuple[Tensor, ...]:
        if lse_square_scale_for_zloss or return_zloss:
            raise NotImplementedError(f"For '{self.name}', the arguments of the z-loss are reserved.")
        checks.rank(self.name, unwrap(self.name, input), 2)
        scale = cross_entropies.constant(weight)
        loss = cross_entropies.cross_entropy(input, target, scale, ignore_index, reduction, label_smoothing)
        logs = ops.stop_gradient(ops.log_softmax(input, 1))
        return loss.reshape(-1), logs, input.new_zeros((0,)), input.new_zeros((0,))


class NLLLoss2d(Primitive):
    def __call__(
        self, input: Tensor, target: Tensor, weight: Tensor, reduction: str = "mean", ignore_index: int = -100
    ) -> tuple[Tensor, Tensor]:
        return ops.NLLLoss(reduction, ignore_index)(input, target, weight)


class SparseSoftmaxCrossEntropyWithLogitsV2(Primitive):
    """The cross-entropy of each row against its class number, and its gradient."""

    def __call__(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        checks.rank(self.name, unwrap(self.name, logits, "logits"), 2)
        checks.indices(self.name, unwrap(self.name, labels, "labels"))
        loss = cross_entropies.cross_entropy(logits, labels, reduction="none")
        return loss, ops.softmax(logits, 1) - ops.one_hot(labels, logits.shape[1]).astype(logits.dtype)


class SequenceMask(Primitive):
    def __call__(self, lengths: Tensor, maxlen: int | Tensor) -> Tensor:
        checks.indices(self.name, unwrap(self.name, lengths, "lengths"))
        return mint.arange(checks.integer(self.name, "maxlen", maxlen, 1)) < lengths[..., None]
