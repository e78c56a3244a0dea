"""Generates from the tiny models that run_families.py saved, with MindONE's `construct` under `jit`.

run_generate.py {torch,mindone} FOLDER FAMILY
"""

import json
import sys
from pathlib import Path

import numpy as np
from families import FAMILIES, VOCABULARY

#: The lengths of the prompts in each batch, and how many tokens to add.
REQUESTS = [([5], 4), ([9], 7), ([2], 12), ([7, 4], 5), ([3, 6, 8], 9), ([4, 4], 3), ([14], 6)]

library, folder, family = sys.argv[1:]
if library == "mindone":
    from mindone import transformers
    from mindspore import jit, tensor
else:
    import transformers
    from torch import tensor
from zoospore import compile_count  # noqa: E402

model = getattr(transformers, FAMILIES[family][0]).from_pretrained(
    Path(folder, family), attn_implementation="eager"
)
if library == "mindone":
    model.construct = jit(model.construct)

draw, texts = np.random.default_rng(0), []
for lengths, count in REQUESTS:
    mask = np.arange(max(lengths)) >= max(lengths) - np.array(lengths)[:, None]
    inputs = {"input_ids": tensor(draw.integers(3, VOCABULARY, mask.shape) * mask), "pad_token_id": 0}
    inputs |= {"min_new_tokens": count, "max_new_tokens": count}
    inputs |= {} if mask.all() else {"attention_mask": tensor(mask.astype(np.int64))}
    texts.append(model.generate(**inputs, do_sample=False).tolist())
    assert model.generate(**inputs, do_sample=True).shape == (len(lengths), max(lengths) + count)
Path(f"{library}.json").write_text(json.dumps({"texts": texts, "graphs": compile_count()}))
