"""Runs and trains tiny models with PyTorch's `diffusers` or with MindONE's.

run_diffusers.py FOLDER {torch,eager,graph} MODEL[+DTYPE]...

The first saves each model, and the others load it.
"""

import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
from diffusion_models import MODELS, inputs_of
from jobs import main

RATE, STEPS = 0.05, 2


def with_torch(folder, name):
    import diffusers
    import torch

    torch.manual_seed(0)
    if name == "wan_vae":
        # MindONE leaves out the scale of this model's attention.
        attend = partial(torch.nn.functional.scaled_dot_product_attention, scale=1.0)
        functions = vars(torch.nn.functional) | {"scaled_dot_product_attention": attend}
        sys.modules[diffusers.AutoencoderKLWan.__module__].F = SimpleNamespace(**functions)
    # In evaluation mode, since DiT drops labels at random.
    model = getattr(diffusers, MODELS[name][0])(**MODELS[name][1]).eval()
    model.save_pretrained(folder / name)
    inputs = {key: torch.tensor(value) for key, value in inputs_of(name).items()}
    optimizer, steps = torch.optim.SGD(model.parameters(), RATE), []
    output = model(**inputs)[0].detach().numpy()
    for _ in range(STEPS):
        optimizer.zero_grad()
        (loss := (model(**inputs)[0] - 1).square().mean()).backward()
        optimizer.step()
        norm = sum(p.grad.square().sum() for p in model.parameters() if p.grad is not None).sqrt()
        steps.append([loss.item(), norm.item()])
    return {"output": output, "steps": np.array(steps)}


def with_mindone(folder, job):
    import mindone.diffusers
    import mindspore as ms

    name, _, dtype_name = job.partition("+")
    dtype = getattr(ms, dtype_name or "float32")
    model = getattr(mindone.diffusers, MODELS[name][0]).from_pretrained(folder / name, mindspore_dtype=dtype)
    inputs = {k: ms.tensor(v, dtype if v.dtype == np.float32 else None) for k, v in inputs_of(name).items()}
    # SD3's table of positions is a buffer in PyTorch.
    optimizer = ms.nn.SGD([p for p in model.trainable_params() if p.name != "pos_embed.pos_embed"], RATE)
    differentiate = ms.value_and_grad(
        lambda inputs: (model(**inputs)[0].float() - 1).square().mean(), None, optimizer.parameters
    )

    def step(inputs):
        loss, gradients = differentiate(inputs)
        optimizer(gradients)
        return loss, sum(gradient.float().square().sum() for gradient in gradients).sqrt()

    output = model(**inputs)[0]
    assert output.dtype == dtype, output.dtype
    step = ms.jit(step) if ms.get_context("mode") == ms.GRAPH_MODE else step
    steps = [[value.item() for value in step(inputs)] for _ in range(STEPS)]
    return {"output": output.float().numpy(), "steps": np.array(steps)}


if __name__ == "__main__":
    main(with_torch, with_mindone)
