"""The same steps with PyTorch's `transformers` and `diffusers`, and a fused optimizer."""

import timing
import torch
from libraries import shared
from real.on_torch import adamw, training


def step_of(graph, net, loss, *batch):
    for name, each in net.train().named_parameters():
        each.data = torch.from_numpy(shared.weight(name, tuple(each.shape)))
    return training(graph, loss, adamw(net, 1e-5), *map(torch.from_numpy, batch))


def hf_llama(graph, batch, tokens):
    from transformers import LlamaConfig, LlamaForCausalLM

    net = LlamaForCausalLM(LlamaConfig(**shared.LLAMA))
    return step_of(graph, net, lambda x: net(x, labels=x)[0], shared.tokens(batch, tokens))


def dit(graph, batch):
    from diffusers import DiTTransformer2DModel

    net = DiTTransformer2DModel(**shared.DIT)
    return step_of(graph, net, lambda *xs: net(*xs)[0].square().mean(), *shared.latents(batch))


timing.main({f.__name__: f for f in (hf_llama, dit)}, lambda value: value.item(), checked_step=0)
