#!/usr/bin/env python3
"""Milliseconds a token of a Llama's `generate`: MindONE's with `construct` under `jit`, and `transformers`'.

Run it with the Python that has zoospore, and with both libraries on its path, on an otherwise idle machine.
The two load the same random weights, 100 million of them, and take turns.
"""

import argparse
import contextlib
import io
import statistics
import tempfile
import time

import numpy as np
import torch
import transformers

import zoospore as ms

SIZES = {"hidden_size": 768, "intermediate_size": 2048, "num_hidden_layers": 12, "vocab_size": 32000}
HEADS = {"num_attention_heads": 12, "num_key_value_heads": 4}
#: The lengths of the prompts, and the settings.
CASES = {
    "greedy": ([32], {"do_sample": False}),
    "sampled": ([48], {"do_sample": True}),
    "padded, greedy": ([40, 25, 17, 33], {"do_sample": False}),
    "padded, sampled": ([21, 37], {"do_sample": True}),
}


def models(dtype: str):
    ms.install()
    from mindone.transformers import LlamaForCausalLM

    torch.manual_seed(0)
    config = transformers.LlamaConfig(**SIZES, **HEADS, tie_word_embeddings=True, pad_token_id=0)
    with tempfile.TemporaryDirectory() as folder:
        transformers.LlamaForCausalLM(config).save_pretrained(folder)
        theirs = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=getattr(torch, dtype))
        ours = LlamaForCausalLM.from_pretrained(folder, dtype=getattr(ms, dtype))
    ours.construct = ms.jit(ours.construct)
    return {"zoospore": (ours, ms.tensor), "transformers": (theirs, torch.tensor)}


def seconds(model, tensor, lengths: list[int], settings: dict, tokens: int) -> float:
    mask = np.arange(max(lengths)) >= max(lengths) - np.array(lengths)[:, None]
    ids = np.random.default_rng(0).integers(3, SIZES["vocab_size"], mask.shape) * mask
    inputs = {"input_ids": tensor(ids), "attention_mask": tensor(mask.astype(np.int64))}
    start = time.perf_counter()
    # MindONE prints a line for each token.
    with contextlib.redirect_stdout(io.StringIO()):
        made = model.generate(**inputs, **settings, min_new_tokens=tokens, max_new_tokens=tokens)
    assert made.shape[1] == max(lengths) + tokens
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    systems = models(args.dtype)
    print(f"{'ms a token':18}{'zoospore':>10}{'transformers':>14}{'ratio':>7}")
    for name, case in CASES.items():
        for system in systems.values():
            seconds(*system, *case, tokens=4)
        rounds = [
            [seconds(*each, *case, args.tokens) for each in systems.values()] for _ in range(args.rounds)
        ]
        ours, theirs = (statistics.median(times) / args.tokens * 1e3 for times in zip(*rounds, strict=True))
        print(f"{name:18}{ours:10.2f}{theirs:14.2f}{theirs / ours:7.2f}", flush=True)
    print(f"graphs: {ms.compile_count()}")


if __name__ == "__main__":
    main()
