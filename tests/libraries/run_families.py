"""Runs and trains tiny models of several families, with PyTorch's `transformers` or with MindONE under `jit`.

run_families.py {torch,mindone} FOLDER FAMILY...

The first saves each model and its results. The second loads the model, and saves its results or its error.
"""

import sys
import traceback
from pathlib import Path

import numpy as np
import transformers
from families import FAMILIES

RATE = 0.05
#: The batch and the length of each call.
SHAPES = [(2, 7), (3, 5), (4, 11), (2, 9)]


def batches(family, tensor):
    draw = np.random.default_rng(0)
    for shape in SHAPES:
        inputs = FAMILIES[family][2](draw, *shape)
        yield {name: tensor(v) if isinstance(v, np.ndarray) else v for name, v in inputs.items()}


def logits_of(output):
    if isinstance(output, tuple):
        return output[1]
    return output["logits" if "logits" in output else "logits_per_image"]


def with_torch(family, folder):
    import torch

    name, settings, _ = FAMILIES[family]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    config = kind.config_class(**settings, attn_implementation="eager")
    # The two libraries draw other masks.
    for part in (config, *(getattr(config, sub) for sub in config.sub_configs)):
        part.update({key: 0.0 for key, v in vars(part).items() if "drop" in key and isinstance(v, float)})
    model, results = kind(config).eval(), {}
    model.save_pretrained(folder / family)
    for at, inputs in enumerate(batches(family, torch.tensor)):
        results[f"logits{at}"] = logits_of(model(**inputs)).detach().numpy()
    optimizer = torch.optim.SGD(model.train().parameters(), RATE, momentum=0.9)
    for at, inputs in enumerate(batches(family, torch.tensor)):
        optimizer.zero_grad()
        (loss := model(**inputs).loss).backward()
        optimizer.step()
        norm = sum(p.grad.square().sum() for p in model.parameters() if p.grad is not None).sqrt()
        results[f"step{at}"] = np.array([loss.item(), norm.item()])
    return results


def with_mindone(family, folder):
    import mindone.transformers
    import mindspore as ms

    import zoospore

    kind = getattr(mindone.transformers, FAMILIES[family][0])
    model, results = kind.from_pretrained(folder / family, attn_implementation="eager"), {}
    forward, start = ms.jit(model), zoospore.compile_count()
    for at, inputs in enumerate(batches(family, ms.tensor)):
        results[f"logits{at}"] = logits_of(forward(**inputs, return_dict=True)).numpy()
    middle = zoospore.compile_count()

    optimizer = ms.nn.SGD(model.set_train().trainable_params(), RATE, momentum=0.9)
    differentiate = ms.value_and_grad(
        lambda inputs: model(**inputs, return_dict=True)[0], None, optimizer.parameters
    )

    @ms.jit
    def step(inputs):
        loss, gradients = differentiate(inputs)
        optimizer(gradients)
        return loss, sum(gradient.square().sum() for gradient in gradients).sqrt()

    for at, inputs in enumerate(batches(family, ms.tensor)):
        results[f"step{at}"] = np.array([value.item() for value in step(inputs)])
    return results | {"graphs": np.array([middle - start, zoospore.compile_count() - middle])}


if __name__ == "__main__":
    library, folder, *families = sys.argv[1:]
    for family in families:
        try:
            results = (with_torch if library == "torch" else with_mindone)(family, Path(folder))
            np.savez(Path(folder, f"{family}.{library}.npz"), **results)
        except Exception:
            Path(folder, f"{family}.{library}.txt").write_text(traceback.format_exc())
