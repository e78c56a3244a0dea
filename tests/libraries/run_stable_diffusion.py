"""Runs and trains a tiny Stable Diffusion with PyTorch's `diffusers` or with MindONE's.

run_stable_diffusion.py FOLDER {torch,eager,graph} JOB...

A job is a scheduler's class, for an image from a prompt, or the class of one of MindONE's training steps.
"""

import json
import string

import numpy as np
from diffusion_models import MODELS, inputs_of
from jobs import main

LATENTS = np.random.default_rng(1).standard_normal((1, 4, 8, 8), np.float32)
REQUEST = {"prompt": "an alga", "negative_prompt": "blur", "num_inference_steps": 4, "output_type": "np"}
#: Every second call updates the weights.
RATE, CALLS, ACCUMULATED, CLIP = 0.1, 4, 2, 0.5
ADAPTER = {"r": 2, "target_modules": ["to_q", "to_v", "conv1"], "init_lora_weights": False}


def save_pipeline(folder):
    import diffusers
    import torch
    import transformers

    folder.mkdir()
    letters = [letter + end for end in ("", "</w>") for letter in string.ascii_lowercase]
    vocabulary = {token: at for at, token in enumerate(["<|startoftext|>", *letters, "<|endoftext|>"])}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    tokenizer = transformers.CLIPTokenizer(folder / "vocab.json", folder / "merges.txt", model_max_length=12)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.CLIPTextConfig(len(vocabulary), eos_token_id=tokenizer.eos_token_id, **sizes)
    vae, unet = (getattr(diffusers, MODELS[name][0])(**MODELS[name][1]) for name in ("vae", "unet"))
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    parts = vae, transformers.CLIPTextModel(config), tokenizer, unet, scheduler
    diffusers.StableDiffusionPipeline(*parts, None, None, requires_safety_checker=False).save_pretrained(
        folder
    )


def image_from(library, folder, scheduler, latents):
    pipeline = library.StableDiffusionPipeline.from_pretrained(str(folder))
    pipeline.scheduler = getattr(library, scheduler).from_config(pipeline.scheduler.config)
    return {"image": pipeline(**REQUEST, latents=latents)[0]}


def with_torch(folder, job):
    import diffusers
    import peft
    import torch

    if not (folder / "pipeline").exists():
        save_pipeline(folder / "pipeline")
    if job.endswith("Scheduler"):
        return image_from(diffusers, folder / "pipeline", job, torch.tensor(LATENTS))
    unet = diffusers.UNet2DConditionModel.from_pretrained(folder / "pipeline/unet")
    if job == "TrainStep":
        unet.add_adapter(peft.LoraConfig(**ADAPTER))
        np.savez(folder / "adapter.npz", **{k: v for k, v in unet.state_dict().items() if "lora" in k})
    weights = [weight for weight in unet.parameters() if weight.requires_grad]
    inputs = {key: torch.tensor(value) for key, value in inputs_of("unet").items()}
    noise, optimizer, losses = torch.tensor(LATENTS), torch.optim.SGD(weights, RATE), []
    inputs["sample"] = diffusers.DDPMScheduler().add_noise(inputs["sample"], noise, inputs["timestep"])
    for call in range(1, CALLS + 1):
        losses.append((unet(**inputs)[0] - noise).square().mean())
        (losses[-1] / ACCUMULATED).backward()
        if call % ACCUMULATED == 0:
            torch.nn.utils.clip_grad_norm_(weights, CLIP)
            optimizer.step()
            optimizer.zero_grad()
    return {"losses": torch.stack(losses).detach().numpy(), "output": unet(**inputs)[0].detach().numpy()}


def with_mindone(folder, job):
    import mindspore as ms
    from mindone import diffusers
    from mindone.diffusers.training_utils import TrainStep
    from mindone.peft import LoraConfig
    from mindone.trainers.ema import EMA
    from mindone.trainers.train_step import TrainOneStepWrapper

    if job.endswith("Scheduler"):
        return image_from(diffusers, folder / "pipeline", job, ms.tensor(LATENTS))
    unet = diffusers.UNet2DConditionModel.from_pretrained(folder / "pipeline/unet")
    scheduler, noise = diffusers.DDPMScheduler(), ms.tensor(LATENTS)
    inputs = [ms.tensor(inputs_of("unet")[key]) for key in ("sample", "timestep", "encoder_hidden_states")]

    def predict(sample, timestep, text):
        return unet(scheduler.add_noise(sample, noise, timestep), timestep, text)[0]

    class Loss(ms.nn.Cell):
        def __init__(self):
            super().__init__(auto_prefix=False)
            self.unet = unet

        def construct(self, *inputs):
            return (predict(*inputs) - noise).square().mean()

    class Step(TrainStep):
        def forward(self, *inputs):
            loss = self.model(*inputs)
            return self.scale_loss(loss), loss

    if job == "TrainStep":
        unet.add_adapter(LoraConfig(**ADAPTER))
        parameters = dict(unet.parameters_and_names())
        for name, values in np.load(folder / "adapter.npz").items():
            parameters[name].set_data(ms.tensor(values))
        for block in (*unet.down_blocks, unet.mid_block, *unet.up_blocks):
            block.recompute()
        step = Step(
            Loss(),
            ms.nn.SGD(unet.trainable_params(), RATE),
            ms.amp.DynamicLossScaler(1024, 2, 1),
            CLIP,
            ACCUMULATED,
            gradient_accumulation_kwargs={"sync_with_dataloader": False},
        )
        losses = [step(*inputs)[1].item() for _ in range(CALLS)]
    else:
        step = TrainOneStepWrapper(
            Loss(),
            ms.nn.SGD(unet.trainable_params(), RATE),
            ms.nn.DynamicLossScaleUpdateCell(1024, 2, 100),
            EMA(unet),
            gradient_accumulation_steps=ACCUMULATED,
            clip_grad=True,
            clip_norm=CLIP,
        )
        losses = [step(*inputs)[0].item() for _ in range(CALLS)]
    return {"losses": np.array(losses), "output": predict(*inputs).numpy()}


if __name__ == "__main__":
    main(with_torch, with_mindone)
