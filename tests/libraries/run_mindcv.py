"""Runs the smallest model of each of mindcv's families. A plain MindSpore program.

    run_mindcv.py FOLDER STAGE [MODEL...]

The stage `reference` writes checkpoints, and `eager` and `graph` read them. Each model leaves
FOLDER/MODEL.STAGE.npz, or a traceback in FOLDER/MODEL.STAGE.txt. Models that have a result are skipped.
"""

import json
import os
import sys
import traceback
from pathlib import Path

import mindcv
import mindspore as ms
import numpy as np

#: Each model, and the side of the images that it gets.
SIDES = json.loads((Path(__file__).parent / "mindcv_models.json").read_text())


def randomize(network):
    """Many families start with zeros in the head or in each residual branch, which would hide errors."""
    random = np.random.default_rng(0)
    for parameter in network.trainable_params():
        noise = random.standard_normal(parameter.shape, np.float32)
        if parameter.ndim > 1 and parameter.name.endswith("weight"):
            values = noise / np.sqrt(noise[0].size)
        else:
            values = parameter.asnumpy() + noise / 10
        if ".attn.temperature" in parameter.name:
            # XCiT does not scale its scores, so at a temperature of one rounding decides the output.
            values = values / 200
        parameter.set_data(ms.Tensor(values, parameter.dtype))


def mend_reference():
    """Two families of this release fail on MindSpore 2.7.1 itself, for reasons that change no number."""
    ms.ops.ResizeBilinear = lambda size: lambda images: ms.ops.ResizeBilinearV2()(images, size)
    mindcv.models.rexnet.ReXNetV1._initialize_weights = lambda self: None


def run(name, stage, folder, results):
    if stage == "reference":
        mend_reference()
    elif stage == "graph":
        ms.set_context(mode=ms.GRAPH_MODE)
    network, checkpoint = mindcv.create_model(name, num_classes=10), str(folder / f"{name}.ckpt")
    if stage == "reference":
        randomize(network)
        ms.save_checkpoint(network, checkpoint)
    else:
        unloaded, unused = ms.load_param_into_net(network, ms.load_checkpoint(checkpoint))
        assert not unloaded and not unused, (unloaded, unused)
    random = np.random.default_rng(1)
    images = ms.Tensor(random.standard_normal((2, 3, SIDES[name], SIDES[name]), np.float32))
    targets = ms.Tensor(random.standard_normal(10, np.float32))

    def loss(images):
        logits = network(images)
        logits = logits[0] if isinstance(logits, tuple) else logits
        return (logits * targets).sum(), logits

    differentiate = ms.value_and_grad(loss, 0, network.trainable_params(), has_aux=True)
    differentiate = ms.jit(differentiate) if stage == "graph" else differentiate
    # Training draws random masks, so only evaluation can be compared with the reference.
    for phase in ("evaluation",) if stage == "reference" else ("evaluation", "training"):
        network.set_train(phase == "training")
        (_, logits), (by_images, by_weights) = differentiate(images)
        results.setdefault("logits", logits.asnumpy())
        results[f"{phase}_by_images"] = by_images.asnumpy()
        results[f"{phase}_by_weights"] = np.array([np.linalg.norm(g.asnumpy()) for g in by_weights])


def main(folder, stage, *names):
    for name in names or SIDES:
        result, log = (Path(folder, f"{name}.{stage}.{suffix}") for suffix in ("npz", "txt"))
        if result.exists() and not log.exists():
            continue
        log.write_text("The process died.")
        # MindSpore is unreliable after an error, so each model gets a process.
        if os.fork():
            os.wait()
            continue
        results = {}
        try:
            run(name, stage, Path(folder), results)
            log.unlink()
        except Exception:
            log.write_text(traceback.format_exc())
        np.savez(result, **results)
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
