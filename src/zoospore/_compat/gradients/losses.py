"""The gradients of losses."""

from collections.abc import Sequence

from zoospore import ops
from zoospore._compat.gradients.base import Gradient, gradient
from zoospore._compat.networks import losses
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint.nn import functional
from zoospore.ops import Primitive


class _CotangentLast(Gradient):
    def __call__(self, x: Tensor, target: Tensor, dout: Tensor) -> Tensor:
        return gradient(self._forward, dout, x, target)


class SigmoidCrossEntropyWithLogitsGrad(_CotangentLast):
    of = ops.SigmoidCrossEntropyWithLogits


class SmoothL1LossGrad(_CotangentLast):
    of = ops.SmoothL1Loss


class SoftMarginLossGrad(_CotangentLast):
    of = ops.SoftMarginLoss


class BinaryCrossEntropyGrad(Gradient):
    of = ops.BinaryCrossEntropy

    def __call__(
        self, input: Tensor, target: Tensor, grad_output: Tensor, weight: Tensor | None = None
    ) -> Tensor:
        return gradient(self._forward, grad_output, input, target, weight)


class BinaryCrossEntropyWithLogitsBackward(Primitive):
    def __call__(
        self,
        grad_output: Tensor,
        input: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        posWeight: Tensor | None = None,
        reduction: str = "mean",
    ) -> Tensor:
        return gradient(ops.BCEWithLogitsLoss(reduction), grad_output, input, target, weight, posWeight)


class KLDivLossGrad(Gradient):
    of = ops.KLDivLoss

    def __call__(self, dout: Tensor, x: Tensor, target: Tensor) -> Tensor:
        # The gradient is linear in the target, also where that is negative and the loss has no value.
        return target * gradient(self._forward, dout, x, ops.ones_like(target))


class KLDivGrad(Primitive):
    def __call__(
        self,
        grad_output: Tensor,
        input: Tensor,
        target: Tensor,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> Tensor:
        return gradient(functional.kl_div, grad_output, input, target, reduction, log_target)


class L1LossBackwardExt(Primitive):
    def __call__(self, grad_output: Tensor, input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
        return gradient(functional.l1_loss, grad_output, input, target, reduction)


class MSELossGradExt(Primitive):
    def __call__(self, dout: Tensor, x: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
        return gradient(functional.mse_loss, dout, x, target, reduction)


class MultiMarginLossGrad(Gradient):
    of = ops.MultiMarginLoss

    def __call__(self, y_grad: Tensor, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return gradient(self._forward, y_grad, x, target, weight)


class MultilabelMarginLossGrad(Gradient):
    of = ops.MultilabelMarginLoss

    def __call__(self, y_grad: Tensor, x: Tensor, target: Tensor, is_target: Tensor) -> Tensor:
        return gradient(self._forward, y_grad, x, target)


def _nll_loss(
    x: Tensor, labels: Tensor, weight: Tensor, total: Tensor, reduction: str, ignored: int
) -> Tensor:
    """The loss whose mean divides by a total weight that is given."""
    if reduction != "mean":
        return ops.nll_loss(x, labels, weight, ignored, reduction)
    return ops.nll_loss(x, labels, weight, ignored, "sum") / total.reshape(())


class NLLLossGrad(Gradient):
    of = ops.NLLLoss
    reduction: str
    ignore_index: int

    def __call__(
        self, logits: Tensor, loss_grad: Tensor, labels: Tensor, weight: Tensor, total_weight: Tensor
    ) -> Tensor:
        settings = self.reduction, self.ignore_index
        return gradient(_nll_loss, loss_grad, logits, labels, weight, total_weight, *settings)


class NLLLoss2dGrad(Primitive):
    def __call__(
        self,
        loss_grad: Tensor,
        input: Tensor,
        target: Tensor,
        weight: Tensor,
        reduction: str,
        ignore_index: int,
        total_weight: Tensor,
    ) -> Tensor:
        return gradient(_nll_loss, loss_grad, input, target, weight, total_weight, reduction, ignore_index)


class CTCLossV2Grad(Gradient):
    of = ops.CTCLossV2

    def __call__(
        self,
        grad_out: Tensor,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Tensor | Sequence[int],
        target_lengths: Tensor | Sequence[int],
        neg_log_likelihood: Tensor,
        log_alpha: Tensor,
    ) -> Tensor:
        return gradient(self._forward, grad_out, log_probs, targets, input_lengths, target_lengths)


class CrossEntropyLossGrad(Gradient):
    of = losses.CrossEntropyLoss

    def __call__(
        self,
        grad_loss: Tensor,
        log_prob: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        grad_zloss: Tensor | None = None,
        lse_for_zloss: Tensor | None = None,
        reduction: str = "mean",
        ignore_index: int = -100,
        label_smoothing: float = 0.0,
        lse_square_scale_for_zloss: float = 0.0,
    ) -> Tensor:
        settings = reduction, ignore_index, label_smoothing, lse_square_scale_for_zloss
        return gradient(self._forward, grad_loss, log_prob, target, weight, *settings)
