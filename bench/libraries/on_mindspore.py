"""Training steps of published libraries' models, unchanged. Runs on zoospore where that is installed."""

import importlib.util
from functools import partial

import numpy as np
import timing
from libraries import shared

if importlib.util.find_spec("zoospore"):
    import zoospore

    zoospore.install()

import mindspore as ms
from mindspore import Tensor, nn


def training(graph, net, loss, optimizer, *batch):
    for each in net.trainable_params():
        each.set_data(Tensor(shared.weight(each.name, each.shape)))
    gradient = ms.value_and_grad(loss, None, optimizer.parameters)

    def step(*batch):
        value, grads = gradient(*batch)
        optimizer(grads)
        return value

    return partial(ms.jit(step) if graph else step, *map(Tensor, batch))


def adamw(net):
    return nn.AdamWeightDecay(net.trainable_params(), 1e-5, eps=1e-8)


def hf_llama(graph, batch, tokens):
    from mindone.transformers import LlamaForCausalLM
    from transformers import LlamaConfig

    net = LlamaForCausalLM(LlamaConfig(**shared.LLAMA)).set_train()
    return training(graph, net, lambda x: net(x, labels=x)[0], adamw(net), shared.tokens(batch, tokens))


def dit(graph, batch):
    from mindone.diffusers import DiTTransformer2DModel

    net = DiTTransformer2DModel(**shared.DIT).set_train()
    return training(graph, net, lambda *xs: net(*xs)[0].square().mean(), adamw(net), *shared.latents(batch))


def yolov8_layers():
    """Each is what it reads, how often it is repeated, its class and its arguments."""
    layers = [[-1, 1, "ConvNormAct", [64, 3, 2]]]
    for width, repeats in [(128, 3), (256, 6), (512, 6), (1024, 3)]:
        layers += [[-1, 1, "ConvNormAct", [width, 3, 2]], [-1, repeats, "C2f", [width, True]]]
    layers.append([-1, 1, "SPPF", [1024, 5]])
    up, down = (
        [("Upsample", [None, 2, "nearest"])] * 2,
        [("ConvNormAct", [width, 3, 2]) for width in (256, 512)],
    )
    for resize, joined, width in zip(up + down, (6, 4, 12, 9), (512, 256, 512, 1024), strict=True):
        layers += [[-1, 1, *resize], [[-1, joined], 1, "Concat", [1]], [-1, 3, "C2f", [width]]]
    return [*layers, [[15, 18, 21], 1, "YOLOv8Head", ["nc", "reg_max", "stride"]]]


def yolov8n(graph, batch, side):
    from mindyolo.models import create_loss, create_model
    from mindyolo.utils.config import Config

    ms.set_context(mode=ms.GRAPH_MODE)
    settings = {"nc": 80, "reg_max": 16, "stride": [8, 16, 32]}
    scale = {"depth_multiple": 0.33, "width_multiple": 0.25, "max_channels": 1024}
    config = Config(settings | scale | {"backbone": yolov8_layers(), "head": []})
    net = create_model("yolov8", model_cfg=config, num_classes=80).set_train()
    loss = create_loss("YOLOv8Loss", box=7.5, cls=0.5, dfl=1.5, **settings)
    boxes = [[[at, 1, 0.3, 0.4, 0.2, 0.3], [at, 7, 0.6, 0.55, 0.7, 0.6]] for at in range(batch)]
    images, optimizer = (
        shared.rng.random((batch, 3, side, side), np.float32),
        nn.Momentum(net.trainable_params(), 1e-5, 0.9),
    )

    # MindSpore cannot compile a lambda that is an argument.
    def total(x, y):
        return loss(net(x), y, x)[0]

    return training(graph, net, total, optimizer, images, np.float32(boxes))


if __name__ == "__main__":
    timing.main(
        {f.__name__: f for f in (hf_llama, dit, yolov8n)}, lambda x: float(x.asnumpy()), checked_step=0
    )
