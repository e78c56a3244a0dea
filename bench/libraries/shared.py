"""The settings, weights and inputs that both programs of a library's model share."""

import zlib

import numpy as np

rng = np.random.default_rng(0)
LLAMA = {"hidden_size": 768, "intermediate_size": 2048, "num_hidden_layers": 12, "vocab_size": 32000}
LLAMA |= {"num_attention_heads": 12, "num_key_value_heads": 4, "use_cache": False}
#: DiT-S/2.
DIT = {"num_attention_heads": 6, "attention_head_dim": 64, "num_layers": 12, "sample_size": 32}


def weight(name, shape):
    """By the name of its layer, so that the order in which a library makes them does not matter."""
    if len(shape) == 1:
        return np.full(shape, 0 if name.endswith(("bias", "beta")) else 1, np.float32)
    own = np.random.default_rng(zlib.crc32(name.rpartition(".")[0].encode()))
    return own.standard_normal(shape, np.float32) * np.float32(np.prod(shape[1:]) ** -0.5)


def tokens(batch, count):
    return rng.integers(0, LLAMA["vocab_size"], (batch, count))


def latents(batch):
    """With their steps and classes."""
    return rng.standard_normal((batch, 4, 32, 32), np.float32), *rng.integers(0, 1000, (2, batch))
