"""Trains a tiny Llama with MindONE's `Trainer`, or by the same rule with PyTorch's `transformers` and `peft`.

run_trainer.py FOLDER {torch,eager,graph} RECIPE...

A recipe is "full" or "lora", and any of "+recompute", "+bf16" and "+fp16". PyTorch runs the first two.
"""

import numpy as np
from jobs import main

RATE, STEPS, EPSILON, DECAY = 0.01, 4, 1e-3, 0.1
TOKENS = np.random.default_rng(0).integers(3, 50, (3, 9))


def with_torch(folder, recipe):
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(50, num_key_value_heads=1, **sizes))
    model.save_pretrained(folder / "llama")
    if recipe == "lora":
        lora = peft.LoraConfig(task_type="CAUSAL_LM", r=2, target_modules=["q_proj", "v_proj", "up_proj"])
        model = peft.get_peft_model(model, lora)
        model.save_pretrained(folder / "adapter")
    tokens, losses = torch.tensor(TOKENS), []
    moments = {weight: (0, 0) for weight in model.parameters() if weight.requires_grad}
    for _ in range(STEPS):
        model.zero_grad()
        (loss := model(input_ids=tokens, labels=tokens).loss).backward()
        torch.nn.utils.clip_grad_norm_(moments, 1.0)
        losses.append(loss.item())
        # MindONE's AdamW has no bias correction.
        for weight, (m, v) in moments.items():
            m, v = moments[weight] = 0.9 * m + 0.1 * weight.grad, 0.999 * v + 0.001 * weight.grad**2
            weight.data -= RATE * (m / (v.sqrt() + EPSILON) + DECAY * (weight.ndim > 1) * weight.data)
    return {"losses": np.array(losses), "logits": model(input_ids=tokens).logits.detach().numpy()}


def with_mindone(folder, recipe):
    import mindspore as ms
    from mindone.peft import PeftModel
    from mindone.transformers import LlamaForCausalLM
    from mindone.transformers.trainer import Trainer
    from mindone.transformers.training_args import TrainingArguments

    class Loss(ms.nn.Cell):
        """The Trainer refuses a model that takes `**kwargs`."""

        def __init__(self, model):
            super().__init__(auto_prefix=False)
            self.model = model

        def gradient_checkpointing_enable(self, **options):
            self.model.gradient_checkpointing_enable(**options)

        def construct(self, input_ids, labels):
            return self.model(input_ids=input_ids, labels=labels, return_dict=False)[:1]

    kind, *options = recipe.split("+")
    model = LlamaForCausalLM.from_pretrained(folder / "llama")
    if kind == "lora":
        model = PeftModel.from_pretrained(model, str(folder / "adapter"), is_trainable=True)
    arguments = TrainingArguments(
        str(folder / recipe),
        max_steps=STEPS,
        per_device_train_batch_size=len(TOKENS),
        learning_rate=RATE,
        lr_scheduler_type="constant",
        adam_epsilon=EPSILON,
        weight_decay=DECAY,
        gradient_checkpointing="recompute" in options,
        bf16="bf16" in options,
        fp16="fp16" in options,
        amp_opt_level="O2",
        logging_steps=1,
        save_steps=STEPS,
        save_only_model=True,
        report_to="none",
        remove_unused_columns=False,
        disable_tqdm=True,
    )
    losses, rows = [], [{"input_ids": row, "labels": row} for row in TOKENS]

    class Recording(Trainer):
        """The Trainer's own log gives a running sum of the losses."""

        def training_step(self, model, inputs):
            loss, overflow = super().training_step(model, inputs)
            losses.append(loss.item())
            return loss, overflow

    Recording(Loss(model), arguments, train_dataset=rows).train()
    if kind == "lora":
        model.save_pretrained(str(folder / recipe))
        base = LlamaForCausalLM.from_pretrained(folder / "llama")
        model = PeftModel.from_pretrained(base, str(folder / recipe)).merge_and_unload()
    logits = model.set_train(False)(input_ids=ms.tensor(TOKENS), return_dict=False)[0]
    return {"losses": np.array(losses), "logits": logits.float().numpy()}


if __name__ == "__main__":
    main(with_torch, with_mindone)
