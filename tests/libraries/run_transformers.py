"""Runs two pretrained models with `mindone.transformers` or with PyTorch's `transformers`.

run_transformers.py {mindone,torch} RESULTS.npz
"""

import sys

import numpy as np
from transformers import AutoTokenizer

library, destination = sys.argv[1:]
if library == "mindone":
    from mindone.transformers import DistilBertForMaskedLM, GPT2LMHeadModel
    from mindspore import tensor
else:
    import torch
    from torch import tensor
    from transformers import DistilBertForMaskedLM, GPT2LMHeadModel

    torch.set_grad_enabled(False)


def encode(name, *texts):
    tokenizer = AutoTokenizer.from_pretrained(name)
    encoded = tokenizer(list(texts), padding=len(texts) > 1, return_tensors="np")
    return {key: tensor(value) for key, value in encoded.items()}


results = {}

name = "distilbert/distilgpt2"
model, inputs = GPT2LMHeadModel.from_pretrained(name), encode(name, "A zoospore swims by means of")
results["gpt_logits"] = model(**inputs, use_cache=False, return_dict=True).logits.numpy()
results["gpt_tokens"] = model.generate(**inputs, max_new_tokens=8, do_sample=False, use_cache=False).numpy()

name = "distilbert/distilbert-base-uncased"
model = DistilBertForMaskedLM.from_pretrained(name)
inputs = encode(name, "Most algae live in [MASK].", "A longer sentence makes the first need [MASK].")
outputs = model(**inputs, output_hidden_states=True, return_dict=True)
results["bert_logits"], results["bert_states"] = outputs.logits.numpy(), outputs.hidden_states[-1].numpy()

np.savez(destination, **results)
