"""Tiny configurations of model families that both `transformers` and MindONE have, and their inputs."""

import numpy as np

VOCABULARY = 96
ENCODER = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = ENCODER | {"vocab_size": VOCABULARY, "max_position_embeddings": 32}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 8}
TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
HALF = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}


def text(draw, batch, length):
    ids, mask = draw.integers(3, VOCABULARY, (batch, length)), np.ones((batch, length), np.int64)
    mask[0, -2:] = 0
    return {"input_ids": ids, "attention_mask": mask, "labels": np.where(mask, ids, -100)}


def translation(draw, batch, length):
    return text(draw, batch, length) | {"labels": draw.integers(3, VOCABULARY, (batch, length + 1))}


def speech(draw, batch, length):
    features = draw.standard_normal((batch, 8, 20), np.float32)
    return {"input_features": features, "labels": draw.integers(3, VOCABULARY, (batch, length))}


def captions(draw, batch, length):
    inputs = text(draw, batch, length) | {"pixel_values": draw.standard_normal((batch, 3, 8, 8), np.float32)}
    del inputs["labels"]
    return inputs | {"return_loss": True}


#: The class of each family, its configuration, and what makes its inputs.
FAMILIES = {
    "llama": ("LlamaForCausalLM", DECODER, text),
    "qwen2": ("Qwen2ForCausalLM", DECODER, text),
    # MindONE's looks up the layers of a new cache before it has any, on MindSpore too.
    "qwen3": ("Qwen3ForCausalLM", DECODER | {"use_cache": False}, text),
    "gemma2": ("Gemma2ForCausalLM", DECODER | {"sliding_window": 4}, text),
    "gpt2": ("GPT2LMHeadModel", TEXT, text),
    "t5": (
        "T5ForConditionalGeneration",
        TOKENS | {"vocab_size": VOCABULARY, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2},
        translation,
    ),
    "bert": ("BertForMaskedLM", TEXT, text),
    "whisper": (
        "WhisperForConditionalGeneration",
        TOKENS
        | {"vocab_size": VOCABULARY, "d_model": 32, "num_mel_bins": 8, "max_source_positions": 10}
        | {f"{half}_{name}": value for half in ("encoder", "decoder") for name, value in HALF.items()},
        speech,
    ),
    "clip": (
        "CLIPModel",
        {"text_config": TEXT | TOKENS, "vision_config": ENCODER | {"image_size": 8, "patch_size": 4}},
        captions,
    ),
    "mixtral": ("MixtralForCausalLM", DECODER | {"num_local_experts": 4}, text),
    "qwen3_moe": (
        "Qwen3MoeForCausalLM",
        DECODER | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
        text,
    ),
}
