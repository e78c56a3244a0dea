"""One job of MindFormers, from a YAML file, on the weights that `formers_reference.py` saved."""

import json
import os
import shutil
import sys
from pathlib import Path

import mindformers
import mindspore as ms
import numpy as np
import yaml
from mindformers import MindFormerConfig, Trainer, build_context
from mindformers.models import build_network

folder, family, job, stage = Path(sys.argv[1]), *sys.argv[2:]
RANK = os.environ.get("RANK", "")
YAML = f"job{RANK}.yaml"
IS_LLAMA = family == "llama"
FLOAT32 = (
    "compute_dtype layernorm_compute_type softmax_compute_type rotary_dtype param_init_type"
    if IS_LLAMA
    else "compute_dtype layernorm_compute_dtype softmax_compute_dtype rotary_dtype params_dtype"
)
LLAMA = {
    "type": "LlamaConfig", "vocab_size": 96, "hidden_size": 64, "intermediate_size": 96, "num_layers": 2,
    "num_heads": 4, "n_kv_heads": 2, "use_flash_attention": True, "embedding_init_type": "float32",
}  # fmt: skip
EXPERTS = {"moe_grouped_gemm": True, "routed_scaling_factor": 1.0, "moe_router_pre_softmax": True}
FURTHER_TOKEN = {"num_nextn_predict_layers": 1, "mtp_loss_factor": 0.3, "multi_latent_attention": True}
LORA = {
    "pet_type": "lora", "lora_rank": 4, "lora_alpha": 8, "lora_dropout": 0.0,
    "target_modules": ".*wq|.*wv|.*linear_qkv", "freeze_include": ["*"], "freeze_exclude": ["*lora*"],
}  # fmt: skip


def configured(shipped, model, **changes):
    """One of the library's own YAML files, made small. The job `ranks_D_M_P` is split so many ways."""
    settings = yaml.safe_load((Path(mindformers.__file__).parents[1] / "configs" / shipped).read_text())
    settings |= {"use_parallel": False, "use_legacy": IS_LLAMA, "auto_trans_ckpt": False} | changes
    settings["context"]["mode"] = int(stage == "eager")
    settings["parallel_config"] = {"data_parallel": 1, "model_parallel": 1}
    if job.startswith("ranks"):
        data, tensor, stages = map(int, job.split("_")[1:4])
        settings["use_parallel"], micro = data * tensor * stages > 1, stages
        settings["parallel_config"] = {
            "data_parallel": data,
            "model_parallel": tensor,
            "pipeline_stage": stages,
        }
        settings["parallel_config"] |= {"micro_batch_num": micro, "vocab_emb_dp": True}
        settings["parallel"] |= {
            "full_batch": True,
            "dataset_strategy": "full_batch",
            "enable_parallel_optimizer": data > 1,
        }
        settings["runner_config"]["batch_size"] = 4 // (data * micro)
    model = dict.fromkeys(FLOAT32.split(), "float32") | model
    if job.endswith("bfloat16"):
        model |= {"compute_dtype": "bfloat16"}
    if IS_LLAMA:
        del settings["pretrained_model_dir"]
        settings["trainer"]["model_name"] = "llama"
        settings["model"] = {"arch": {"type": "LlamaForCausalLM"}, "model_config": LLAMA | model}
    else:
        # The library would load any weights that lie beside the configuration.
        weights = shutil.ignore_patterns("*.safetensors" if job.startswith(("pretrain", "ranks")) else "")
        settings["pretrained_model_dir"] = shutil.copytree(
            folder / family, job + stage + RANK, ignore=weights
        )
        settings["model"]["model_config"] |= model
    Path(YAML).write_text(yaml.safe_dump(settings))
    config = MindFormerConfig(YAML)
    build_context(config)
    return config


def converted():
    from mindformers.models.llama.convert_weight import convert_pt_to_ms

    convert_pt_to_ms(str(folder / family), "llama.ckpt", ms.float32)
    return "llama.ckpt"


def generate():
    cache = {"seq_length": 32, "block_size": 16, "num_blocks": 12}
    if IS_LLAMA:
        cache |= {"use_past": True, "is_dynamic": True, "batch_size": 3}
    config = configured("qwen3/predict_qwen3.yaml", cache)
    if IS_LLAMA:
        network = build_network(config.model)
        ms.load_checkpoint(converted(), network)
    else:
        network = mindformers.AutoModel.from_config(YAML)
        network.load_weights(str(folder / family))
    prompts = json.loads((folder / f"{family}.json").read_text())["prompts"]
    padded = [prompt + [0] * (max(map(len, prompts)) - len(prompt)) for prompt in prompts]
    # With so cold a distribution, sampling takes the best token too.
    sampling = {"do_sample": job == "generate_sampled", "top_k": 5, "top_p": 0.9, "temperature": 1e-4}
    found = network.generate(padded, max_new_tokens=12, eos_token_id=[-1], pad_token_id=0, **sampling)
    return [row.tolist() for row in found]


class Losses(ms.Callback):
    def __init__(self):
        self.values = []

    def on_train_step_end(self, run_context):
        loss, *_, norm = run_context.original_args().net_outputs
        micro = ms.get_auto_parallel_context("pipeline_stages")
        self.values += [loss.item() / micro, norm.item()] if job.startswith("ranks") else [loss.item()]


def dataset():
    rows = np.load(folder / "rows.npy").astype(np.int32)
    columns = {"input_ids": rows} if IS_LLAMA else {"input_ids": rows[:, :-1], "labels": rows[:, 1:]}
    if not Path("rows.mindrecord").exists():
        ms.dataset.NumpySlicesDataset(columns, shuffle=False).save("rows.mindrecord")
    loader = {"type": "MindDataset", "dataset_dir": "rows.mindrecord", "shuffle": False}
    return {
        "data_loader": loader, "input_columns": list(columns), "construct_args_key": list(columns),
        "drop_remainder": True, "num_parallel_workers": 1, "seed": 0, "prefetch_size": 1,
        "numa_enable": False,
    }  # fmt: skip


def train():
    """`pretrain` starts from random weights, `finetune` from the reference's, `resume` from its step 3.

    A job that ends in `sharded` saves in the newer format, and one in `again_sharded` resumes from that.
    """
    kind, data = "ckpt" if IS_LLAMA else "safetensors", dataset()
    changes = {
        "run_mode": "train" if job.startswith(("pretrain", "ranks")) else "finetune",
        "load_ckpt_format": kind,
        "train_dataset": data,
        "train_dataset_task": {"type": "CausalLanguageModelDataset", "dataset_config": data},
        "runner_config": {"epochs": 1, "batch_size": 2, "sink_mode": True, "sink_size": 1},
        "lr_schedule": {
            "type": "ConstantWarmUpLR",
            "learning_rate": 1e-2,
            "warmup_ratio": 0,
            "total_steps": -1,
        },
        "callbacks": [
            {"type": "MFLossMonitor"},
            {
                "type": "CheckpointMonitor",
                "prefix": "tiny",
                "save_checkpoint_steps": 3,
                "checkpoint_format": kind,
            },
        ],
    }
    if not job.startswith(("pretrain", "resume", "ranks")):
        changes["load_checkpoint"] = converted() if IS_LLAMA else str(folder / family)
    if job == "resume":
        # On one device the library refuses a safetensors file that lies in a rank's folder.
        saved = shutil.copy(f"output/checkpoint/rank_0/tiny_rank_0-3_1.{kind}", ".")
        changes |= {"load_checkpoint": saved, "resume_training": True}
    if job.endswith("sharded"):
        changes["callbacks"][1]["use_legacy_format"] = changes["ckpt_use_legacy_format"] = False
        changes["runner_config"]["epochs"] = 2 if job.startswith("ranks") else 1
    if job.endswith("again_sharded"):
        changes |= {"load_checkpoint": "output/checkpoint/iteration_00000003", "resume_training": True}
    model = {"seq_length": 16} | {"qwen3_moe": EXPERTS, "deepseek_v3": EXPERTS | FURTHER_TOKEN}.get(
        family, {}
    )
    if job == "lora":
        model["pet_config"] = LORA
    config = configured("qwen3/finetune_qwen3.yaml", model, **changes)
    losses = Losses()
    # In the parallel modes the library sets no seed.
    ms.set_seed(config.seed)
    Trainer(config, callbacks=[losses]).train()
    return losses.values


def perplexity():
    """Of a model that gives each of 96 tokens the same score."""
    from mindformers.core.metric.metric import PerplexityMetric

    metric, labels = PerplexityMetric(), ms.Tensor(np.load(folder / "rows.npy"), ms.int32)
    metric.clear()
    metric.update(ms.ops.ones((*labels.shape, 96)), labels, ms.ops.ones(labels.shape))
    return metric.eval()["PPL"]


run = {"generate": generate, "generate_sampled": generate, "perplexity": perplexity}.get(job, train)
Path(f"{job}{RANK}.json").write_text(json.dumps(run()))
