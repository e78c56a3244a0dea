"""Tiny random models of PyTorch's `transformers`: their weights, greedy tokens and training losses."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

SIZES = {
    "vocab_size": 96, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16, "max_position_embeddings": 64,
    "rms_norm_eps": 1e-5, "initializer_range": 0.2, "tie_word_embeddings": False,
    "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2,
}  # fmt: skip
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "norm_topk_prob": True}
# MindFormers' DeepSeek always uses YaRN, and values of 512 features.
DEEPSEEK = {
    "num_key_value_heads": 4, "q_lora_rank": 32, "kv_lora_rank": 512, "qk_rope_head_dim": 16,
    "qk_nope_head_dim": 16, "v_head_dim": 16, "n_routed_experts": 8, "n_group": 2, "topk_group": 1,
    "num_experts_per_tok": 2, "moe_intermediate_size": 32, "first_k_dense_replace": 1,
    "rope_scaling": {
        "type": "yarn", "factor": 40.0, "mscale": 1.0, "mscale_all_dim": 1.0, "beta_fast": 32.0,
        "beta_slow": 1.0, "original_max_position_embeddings": 64,
    },
}  # fmt: skip
PROMPTS = [[5, 17, 33, 8, 61], [9, 40, 77], [70, 3, 12, 55, 21, 90, 44]]

folder = Path(sys.argv[1])
# Six batches of two rows. A row has one token more than the model reads.
rows = np.random.default_rng(0).integers(3, 96, (12, 17))
np.save(folder / "rows.npy", rows)
for family in sys.argv[2:]:
    torch.manual_seed(0)
    sizes = SIZES | {"qwen3_moe": EXPERTS, "deepseek_v3": DEEPSEEK}.get(family, {})
    config = transformers.AutoConfig.for_model(family, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config)
    model.save_pretrained(folder / family)
    # MindFormers refuses the keys that transformers has gained since 4.51.
    saved = json.loads((folder / family / "config.json").read_text())
    saved["torch_dtype"] = saved.pop("dtype")
    saved.pop("layer_types", None)
    if family == "deepseek_v3":
        for key in ("qk_head_dim", "head_dim", "rope_interleave", "pretraining_tp"):
            saved.pop(key, None)
        saved["rope_scaling"].pop("rope_type", None)
    (folder / family / "config.json").write_text(json.dumps(saved))
    tokens = [
        model.generate(torch.tensor([prompt]), max_new_tokens=12, do_sample=False, eos_token_id=None)[
            0
        ].tolist()
        for prompt in PROMPTS
    ]
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2, (0.9, 0.95), 1e-8, 0)
    losses = []
    for batch in torch.tensor(rows).split(2):
        optimizer.zero_grad()
        loss = model(batch, labels=batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    (folder / f"{family}.json").write_text(
        json.dumps({"prompts": PROMPTS, "tokens": tokens, "losses": losses})
    )
