"""Exports MindONE's DistilBERT for any batch and length, and saves the files' errors at several."""

import mindspore as ms
import numpy as np
import onnxruntime
from mindone.transformers import DistilBertForMaskedLM
from transformers import DistilBertConfig

model = DistilBertForMaskedLM(DistilBertConfig(vocab_size=50, dim=16, n_layers=2, n_heads=2, hidden_dim=32))
model.set_train(False)


def logits(tokens, mask):
    return model(tokens, mask, return_dict=True).logits


placeholders = [ms.Tensor(shape=(None, None), dtype=ms.int64) for _ in range(2)]
for file_format in ("MINDIR", "ONNX"):
    ms.export(logits, *placeholders, file_name="net", file_format=file_format)
loaded, session = ms.nn.GraphCell(ms.load("net.mindir")), onnxruntime.InferenceSession("net.onnx")
random, errors = np.random.default_rng(0), []
for batch, length in [(1, 1), (1, 9), (4, 1), (5, 40), (2, 512)]:
    tokens = random.integers(0, 50, (batch, length))
    mask = (np.arange(length) <= random.integers(0, length, (batch, 1))).astype(np.int64)
    inputs = ms.Tensor(tokens), ms.Tensor(mask)
    found = loaded(*inputs).asnumpy(), *session.run(None, {"input_0": tokens, "input_1": mask})
    errors += [np.abs(each - logits(*inputs).asnumpy()).max() for each in found]
np.save("errors", errors)
