"""Which losses have a gradient for their class weights."""

import numpy as np
import pytest
import torch
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Tensor, mint, nn, ops

F = mint.nn.functional
LOGITS, WEIGHTS = normal(4, 3, 2).double(), floats(0.5, 1, 3).double()
LABELS, SOFT = Tensor([[0, 2], [1, -100], [2, 2], [1, 0]]), ops.softmax(normal(4, 3, 2, seed=1), 1).double()


@pytest.mark.parametrize(
    "loss",
    [
        lambda w: F.cross_entropy(LOGITS, SOFT, w, label_smoothing=0.2),
        lambda w: mint.nn.CrossEntropyLoss(w, reduction="none")(LOGITS, SOFT),
        lambda w: ops.cross_entropy(LOGITS, LABELS, w, label_smoothing=0.2),
        lambda w: nn.CrossEntropyLoss(w)(LOGITS, LABELS),
        lambda w: nn.NLLLoss(w, reduction="sum")(LOGITS, LABELS),
        lambda w: nn.FocalLoss(w)(LOGITS, SOFT),
    ],
)
def test_against_finite_differences(loss):
    steps = Tensor(np.eye(3) * 1e-6)
    slopes = [float((loss(WEIGHTS + step) - loss(WEIGHTS - step)).sum()) / 2e-6 for step in steps]
    assert_close(ms.grad(loss)(WEIGHTS), slopes)


@pytest.mark.parametrize(
    "loss",
    [
        lambda w: F.cross_entropy(LOGITS, LABELS, w),
        lambda w: mint.nn.NLLLoss(w)(LOGITS, LABELS),
        lambda w: ops.NLLLoss()(LOGITS[..., 0], LABELS[:, 0], w),
        lambda w: ops.multi_margin_loss(LOGITS[..., 0], LABELS[:, 0], weight=w),
    ],
)
def test_mindspores_kernels_take_them_as_constants(loss):
    assert_close(ms.grad(loss)(WEIGHTS), np.zeros(3))


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("target", [LABELS, SOFT], ids=["classes", "probabilities"])
@pytest.mark.parametrize("at", [np.s_[:], np.s_[0, ..., 0]], ids=["batch", "sample"])
def test_the_weighted_values_are_torchs(at, target, reduction):
    operands, settings = (LOGITS[at], target[at], WEIGHTS), {"reduction": reduction, "label_smoothing": 0.2}
    expected = torch.nn.functional.cross_entropy(*(torch.tensor(x.asnumpy()) for x in operands), **settings)
    loss, _ = ms.vjp(lambda *xs: ops.cross_entropy(*operands[:2], *xs, **settings), WEIGHTS)
    assert_close([loss, ops.cross_entropy(*operands, **settings)], [Tensor(expected.numpy())] * 2)
