"""Calls of normalisation, loss, embedding, recurrent and attention layers that real MindSpore can make too.

As a script it pickles that MindSpore's answers.
"""

import os
import pickle
import sys
import zlib

import numpy as np


def _real(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def _ints(*values):
    return np.array(values, np.int32)


X, Y, Z = (_real(4, 3, seed=seed) for seed in range(3))
PROBABILITIES, LABELS, SIGNS = 1 / (1 + np.exp(Y)), _ints(2, 0, 1, 2), np.sign(Z)
WEIGHT, STEPS, TOKENS, MEMORY = np.float32([1, 2, 0.5]), _real(3, 2, 3), _real(3, 2, 4), _real(5, 2, 4)
STATE, LENGTHS, IDS = _real(4, 2, 2), _ints(3, 1), _ints([0, 2, 1], [3, 3, 0])
CAUSAL, PADDING = np.triu(np.ones((3, 3), bool), 1), np.arange(5) >= _ints([5], [3])
SAMPLED = _ints(0, 3), np.float32([[0.5], [0.2], [0.1], [0.3]]), np.float32([0.4, 0.6])

#: A layer's name, the arguments of its constructor, and those of a call. Arrays become Tensors.
CASES = [
    ("BatchNorm1d", (3, 1e-3, 0.7), (X,)),
    ("BatchNorm2d", (3,), (_real(2, 3, 2, 2),)),
    ("BatchNorm3d", (3,), (_real(2, 3, 2, 1, 2),)),
    ("LayerNorm", ((2, 4), 1, 1), (TOKENS,)),
    ("GroupNorm", (2, 4), (_real(2, 4, 3),)),
    ("LRN", (1, 2.0), (_real(1, 4, 2, 2),)),
    ("Embedding", (4, 2), (IDS,)),
    ("Embedding", (3, 2, True), (IDS,)),
    ("EmbeddingLookup", (4, 2, "normal", "DEVICE", "batch_slice", None, None, False), (IDS,)),
    *(
        (
            "MultiFieldEmbeddingLookup",
            (4, 2, 3, "normal", "DEVICE", "batch_slice", None, None, False, operator),
            (IDS, X[:2], _ints([0, 0, 2], [1, 0, 1])),
        )
        for operator in ("SUM", "MEAN", "MAX")
    ),
    ("MSELoss", ("sum",), (X, Y[0])),
    ("RMSELoss", (), (X, Y)),
    ("L1Loss", (), (X, Y)),
    ("MAELoss", ("none",), (X, Y)),
    ("SmoothL1Loss", (0.5,), (X, Y)),
    ("HuberLoss", ("sum", 0.5), (X, Y)),
    ("GaussianNLLLoss", (), (X, Y, PROBABILITIES)),
    ("PoissonNLLLoss", (False, True), (PROBABILITIES, 3 * abs(X))),
    ("DiceLoss", (0.5,), (X, PROBABILITIES)),
    ("MultiClassDiceLoss", (abs(Z.T), 1), (X, PROBABILITIES)),
    ("CrossEntropyLoss", (WEIGHT, 1, "mean", 0.1), (X, LABELS)),
    ("CrossEntropyLoss", (WEIGHT,), (X, PROBABILITIES)),
    ("SoftmaxCrossEntropyWithLogits", (True, "mean"), (X, LABELS)),
    ("SoftmaxCrossEntropyWithLogits", (False, "sum"), (X, np.eye(3, dtype=np.float32)[LABELS])),
    ("NLLLoss", (WEIGHT, 0), (X, LABELS)),
    ("BCELoss", (abs(Z),), (PROBABILITIES, (SIGNS + 1) / 2)),
    ("BCEWithLogitsLoss", ("sum", WEIGHT, abs(Z)), (X, PROBABILITIES)),
    ("KLDivLoss", ("batchmean",), (X, PROBABILITIES)),
    ("FocalLoss", (WEIGHT,), (X, LABELS[:, None])),
    ("FocalLoss", (WEIGHT, 1.5, "none"), (_real(2, 3, 2), abs(_real(2, 3, 2, seed=1)))),
    ("SampledSoftmaxLoss", (2, 4, 1, SAMPLED, False), (X, Y[:, 0], LABELS[:, None], Z)),
    ("CTCLoss", (), (STEPS, _ints([1, 2], [2, 0]), _ints(3, 2), _ints(2, 1))),
    ("MultiLabelSoftMarginLoss", (WEIGHT,), (X, PROBABILITIES)),
    ("HingeEmbeddingLoss", (0.5,), (X, SIGNS)),
    ("MarginRankingLoss", (0.5,), (X, Y, SIGNS)),
    ("CosineEmbeddingLoss", (0.1,), (X, Y, _ints(1, -1, -1, 1))),
    ("MultiMarginLoss", (2, 1.0, "none", WEIGHT), (X, LABELS.astype(np.int64))),
    ("TripletMarginWithDistanceLoss", (None, True), (X, Y, Z)),
    ("RNN", (3, 2, 2), (STEPS,)),
    ("GRU", (3, 2, 2, True, False, 0.0, True), (STEPS, STATE)),
    ("GRU", (3, 2, 1, True, False, 0.0, True), (STEPS, STATE[:2], LENGTHS)),
    ("LSTM", (3, 2, 2, True, True, 0.0, True), (STEPS.swapaxes(0, 1), (STATE, -STATE))),
    ("LSTM", (3, 2, 1, True, False, 0.0, True), (STEPS, None, LENGTHS)),
    ("RNNCell", (3, 2, True, "relu"), (STEPS[0], STATE[0])),
    ("GRUCell", (3, 2, False), (STEPS[0], STATE[0])),
    ("LSTMCell", (3, 2), (STEPS[0], (STATE[0], STATE[1]))),
    (
        "MultiheadAttention",
        (4, 2),
        (TOKENS, MEMORY, -MEMORY, -np.float32(PADDING), True, _real(4, 3, 5), False),
    ),
    ("MultiheadAttention", (4, 2, 0.0, True, True, True, 3, 3), (TOKENS, STEPS, -STEPS, None, True, CAUSAL)),
    ("MultiheadAttention", (4, 2, 0.0, False), (TOKENS[:, 0], MEMORY[:, 0], MEMORY[:, 1], PADDING[1])),
    ("TransformerEncoderLayer", (4, 2, 3, 0.0, "gelu", 1e-3, True, True), (TOKENS,)),
    ("Transformer", (4, 2, 1, 1, 3, 0.0), (MEMORY, TOKENS, None, CAUSAL, None, PADDING, None, PADDING)),
]


def tensors(ms, value):
    if isinstance(value, np.ndarray):
        return ms.Tensor(value.copy())
    return tuple(tensors(ms, item) for item in value) if isinstance(value, tuple) else value


def leaves(value):
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple | list) else [value]


def run(ms, case, compile=lambda function: function):
    """The names of the Parameters; then outputs, gradients and Parameters after a training call."""
    name, settings, inputs = case
    layer = getattr(ms.nn, name)(*tensors(ms, settings)).set_train()
    for parameter in layer.trainable_params():
        parameter.set_data(ms.Tensor(_real(*parameter.shape, seed=zlib.crc32(parameter.name.encode())) / 2))
    first, *rest = tensors(ms, inputs)

    def total(x):
        outputs = leaves(layer(x, *rest))
        return sum(
            (y * ms.Tensor(np.float32(np.sin(np.arange(y.size) + 1)).reshape(y.shape))).sum() for y in outputs
        ), outputs

    position = 0 if inputs[0].dtype.kind == "f" else None
    step = ms.value_and_grad(total, position, layer.trainable_params() or None, has_aux=True)
    results = leaves([compile(step)(first), list(layer.get_parameters())])
    return [parameter.name for parameter in layer.get_parameters()], [x.asnumpy() for x in results]


if __name__ == "__main__":
    import mindspore

    for at, case in enumerate(CASES):
        # After an error MindSpore's process is unreliable.
        if os.fork() == 0:
            try:
                with open(os.path.join(sys.argv[1], str(at)), "wb") as file:
                    pickle.dump(run(mindspore, case), file)
            finally:
                os._exit(0)
        os.wait()
