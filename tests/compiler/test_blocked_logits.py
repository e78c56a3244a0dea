"""The logits of a large vocabulary are never whole."""

import numpy as np
import pytest
from compiler.sizes import largest_value, planned_bytes, watch_halves
from helpers import assert_close, normal

import zoospore as ms
from zoospore import Tensor, nn, ops
from zoospore._graph.backends import base
from zoospore._graph.backends.cpu.backend import Cpu
from zoospore._graph.backends.cuda.backend import Cuda

BATCH, TOKENS, WIDTH, CLASSES = 2, 20, 8, 50
WHOLE = BATCH * (TOKENS - 1) * (CLASSES - 2)
LABELS = Tensor(np.random.default_rng(0).integers(0, CLASSES - 2, (BATCH, TOKENS)), ms.int32)
IGNORING = ops.where(LABELS % 5 == 0, -100, LABELS)
WEIGHTS = normal(CLASSES).abs()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Three blocks, of which the last is shorter."""
    for backend in (Cpu, base.Backend):
        monkeypatch.setattr(backend, "least_block", (12, 1))


def operands(dtype=ms.float32, batch=BATCH):
    return [x.astype(dtype) for x in (normal(batch, TOKENS, WIDTH), normal(CLASSES, WIDTH), normal(CLASSES))]


def rows(x):
    return x.reshape(-1, x.shape[-1])


def plain(x, w, b, labels=IGNORING):
    return ops.cross_entropy(rows(ops.dense(x, w, b).float()), labels.reshape(-1))


def shifted_and_smoothed(x, w, b):
    logits = rows((ops.matmul(x, w.T) + b).float()[:, :-1])
    return ops.cross_entropy(logits, IGNORING[:, 1:].reshape(-1), WEIGHTS, label_smoothing=0.1)


def weighted(x, w, b):
    return nn.CrossEntropyLoss(WEIGHTS)(rows(ops.dense(x, w, b)), IGNORING.reshape(-1))


def classes_second(x, w, b):
    return ops.cross_entropy(ops.dense(x, w, b).swapaxes(1, 2), IGNORING, reduction="sum") * 0.125


def sparse(x, w, b):
    return nn.SoftmaxCrossEntropyWithLogits(True, "mean")(rows(ops.dense(x, w, b)), LABELS.reshape(-1))


def one_hot(x, w, b):
    hot = ops.one_hot(LABELS.reshape(-1), CLASSES, Tensor(0.9), Tensor(0.002))
    return nn.SoftmaxCrossEntropyWithLogits(False, "mean")(rows(ops.dense(x, w, b)), hot)


def gathered(x, w, b):
    picked = ops.gather_elements(ops.log_softmax(ops.dense(x, w, b))[:, :-1], 2, LABELS[:, 1:, None])
    counted = (IGNORING[:, 1:, None] >= 0).float()
    return -(picked * counted).sum() / counted.sum()


def by_hand(x, w, b):
    logits = ops.dense(x, w, b)
    powers = ops.exp(logits - ops.max(logits, -1, True)[0])
    logs = ops.log(powers / powers.sum(-1, keepdims=True))
    return -(logs * ops.one_hot(LABELS, CLASSES)).sum()


def stabilised(x, w, b):
    logits = ops.dense(x, w, b)
    logits -= ops.stop_gradient(logits.amax(-1, keepdims=True))
    return (
        ops.log(ops.exp(logits).sum(-1)) - ops.gather_elements(logits, 2, LABELS[..., None])[..., 0]
    ).mean()


def tied(x, w, b):
    return plain(x + ops.gather(w, LABELS, 0), w, b) * WEIGHTS[0]


def capped_and_padded(x, w, b):
    logits = ops.tanh(ops.dense(x, w, b)[..., :-2] / 30) * 30
    return ops.cross_entropy(rows(logits), LABELS.reshape(-1)) + (ops.logsumexp(logits, -1) ** 2).mean()


def focal(x, w, b):
    each = ops.cross_entropy(rows(ops.dense(x, w, b)), IGNORING.reshape(-1), reduction="none")
    return ((1 - ops.exp(-each)) ** 2 * each).mean()


def two_heads(x, w, b):
    return plain(x, w, b) + plain(x * 2, w, None, LABELS)


def checked(function, *args, tolerance=1e-4):
    """The size of the graph's largest value."""
    assert_close(ms.jit(function, fullgraph=True)(*args), function(*args), tolerance)
    return largest_value(ms.explain(function, *args))


def with_gradient(loss):
    return ms.value_and_grad(loss, (0, 1, 2))


QUICK = [shifted_and_smoothed, classes_second, gathered]
OTHERS = [weighted, sparse, one_hot, by_hand, tied, capped_and_padded, focal, two_heads]


def slow(losses):
    return [pytest.param(loss, marks=pytest.mark.slow) for loss in losses]


@pytest.mark.parametrize("loss", [plain, *slow(QUICK + OTHERS)])
def test_spellings_with_their_gradients(loss):
    assert checked(with_gradient(loss), *operands()) < WHOLE


@pytest.mark.parametrize("loss", QUICK + slow(OTHERS))
def test_spellings_on_the_librarys_kernels(loss, monkeypatch):
    backend = Cuda(has_triton=False)
    monkeypatch.setitem(base._finders, "cpu", lambda device: backend)
    assert checked(with_gradient(loss), *operands()) < WHOLE


@pytest.mark.slow
def test_a_loss_and_an_accuracy_with_no_gradient():
    def evaluate(x, w, b):
        logits = ops.dense(x, w, b)
        return ops.cross_entropy(rows(logits), LABELS.reshape(-1), reduction="none"), logits.argmax(
            -1
        ) == LABELS

    assert checked(evaluate, *operands()) < WHOLE


@pytest.mark.slow
def test_sixteen_bit_gradients_are_summed_in_float32():
    given = operands(ms.bfloat16)
    assert checked(with_gradient(plain), *given, tolerance=0.02) < WHOLE
    sums = [line for line in ms.explain(with_gradient(plain), *given).splitlines() if " = add(" in line]
    assert sum(f"Float32[{CLASSES}, {WIDTH}]" in line for line in sums) == 2


@pytest.mark.slow
def test_logits_that_are_a_result_or_need_the_total_stay_whole():
    def with_logits(x, w, b):
        logits = rows(ops.dense(x, w, b))
        return ops.cross_entropy(logits, LABELS.reshape(-1)), logits

    assert checked(ms.value_and_grad(with_logits, (0, 1), has_aux=True), *operands()) >= WHOLE
    assert checked(with_gradient(lambda *xs: ops.exp(plain(*xs) / 9)), *operands()) >= WHOLE


def test_a_label_out_of_range_raises_as_in_eager_mode():
    labels = ops.where(LABELS[1, -1] == LABELS, CLASSES, LABELS)
    with pytest.raises(Exception) as eager:
        plain(*operands(), labels)
    with pytest.raises(eager.type):
        ms.jit(plain)(*operands(), labels)


@pytest.mark.slow
def test_planned_memory_grows_by_less_than_the_logits():
    def planned(batch):
        x, w = normal(batch, TOKENS, WIDTH), normal(2000, WIDTH)
        labels = ops.zeros((batch, TOKENS), ms.int32)
        return planned_bytes(ms.grad(lambda x, w: plain(x, w, None, labels), (0, 1)), x, w)

    assert planned(16) - planned(4) < 12 * TOKENS * 2000 * 4 / 8


@pytest.mark.parametrize("loss", [plain, *slow([stabilised, shifted_and_smoothed])])
def test_no_logits_pass_between_the_halves_of_a_compiled_function(loss, monkeypatch):
    sizes = watch_halves(monkeypatch)
    compiled = ms.jit(loss)
    assert_close(
        with_gradient(lambda *xs: compiled(*xs))(*operands()), with_gradient(loss)(*operands()), 1e-4
    )
    assert len(sizes) == 2 and max(sizes) < WHOLE
