"""Trains with mindcv's data, optimizers, schedulers, losses and trainer. A plain MindSpore program.

    train_mindcv.py {eager,graph} [RECIPE...]

Each recipe leaves RECIPE.json, with its losses and accuracy or with a traceback.
"""

import json
import sys
import traceback
from pathlib import Path

import mindcv
import mindspore as ms
import numpy as np
from mindcv.utils import StateMonitor, create_trainer, get_metrics
from PIL import Image

CLASSES, SIDE, EPOCHS = 3, 32, 6

#: What each recipe passes to mindcv's factories.
RECIPES = {
    "plain": {
        "optimizer": {"opt": "momentum", "weight_decay": 1e-4, "weight_decay_filter": "norm_and_bias"},
        "scheduler": {"scheduler": "cosine_decay", "lr": 5e-4},
        "loss": {"name": "CE", "label_smoothing": 0.1},
    },
    "customized": {
        "transforms": {"auto_augment": "randaug-m3-n1", "re_prob": 0.2, "interpolation": "bicubic"},
        "loader": {"mixup": 0.1, "cutmix": 0.1, "cutmix_prob": 0.5},
        "optimizer": {"opt": "adamw", "weight_decay": 0.01},
        "scheduler": {"scheduler": "polynomial_decay", "lr": 1e-3},
        "loss": {"name": "BCE"},
        "trainer": {"ema": True, "ema_decay": 0.5, "clip_grad": True, "gradient_accumulation_steps": 2},
    },
}


def write_images(root):
    """Noise, which is brighter in the channel of the class."""
    random = np.random.default_rng(0)
    for split, count in (("train", 16), ("val", 4)):
        for label in range(CLASSES):
            (folder := root / split / f"class{label}").mkdir(parents=True, exist_ok=True)
            for number in range(count):
                pixels = random.integers(0, 128, (40, 48, 3)) + 127 * np.eye(3)[label]
                Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.jpg")


def loader(split, transforms=None, options=None):
    training = split == "train"
    rows = mindcv.create_dataset("", "images", split, shuffle=training, num_parallel_workers=1)
    steps = mindcv.create_transforms("imagenet", SIDE, training, **transforms or {})
    settings = {"is_training": training, "num_classes": CLASSES, "transform": steps, **(options or {})}
    return mindcv.create_loader(rows, 6, training, num_parallel_workers=1, **settings)


class Losses(ms.train.Callback):
    def __init__(self):
        self.values = []

    def on_train_epoch_end(self, run_context):
        outputs = run_context.original_args().net_outputs
        self.values.append(float(outputs[0] if isinstance(outputs, tuple) else outputs))


def train(name, recipe):
    data, held_out = loader("train", recipe.get("transforms"), recipe.get("loader")), loader("val")
    network = mindcv.create_model("resnet18", num_classes=CLASSES)
    periods = {"num_epochs": EPOCHS, "warmup_epochs": 1, "decay_epochs": EPOCHS - 1}
    rates = mindcv.create_scheduler(data.get_dataset_size(), **periods, **recipe["scheduler"])
    optimizer = mindcv.create_optimizer(network, lr=rates, **recipe["optimizer"])
    loss, metrics, options = (
        mindcv.create_loss(**recipe["loss"]),
        get_metrics(CLASSES),
        recipe.get("trainer", {}),
    )
    trainer = create_trainer(network, loss, optimizer, metrics, "O0", None, "fixed", **options)
    monitor = StateMonitor(
        trainer,
        "resnet18",
        model_ema=options.get("ema", False),
        dataset_sink_mode=False,
        dataset_val=held_out,
        metric_name=list(metrics),
        val_interval=2,
        ckpt_save_dir=name,
        ckpt_save_interval=EPOCHS,
        ckpt_save_policy="latest_k",
        summary_dir=f"{name}/summary",
    )
    losses = Losses()
    trainer.train(EPOCHS, data, callbacks=[monitor, losses])
    return {"losses": losses.values, "accuracy": float(trainer.eval(held_out)["Top_1_Accuracy"])}


def main(mode, *names):
    ms.set_context(mode=ms.GRAPH_MODE if mode == "graph" else ms.PYNATIVE_MODE)
    ms.set_seed(0)
    write_images(Path("images"))
    for name in names or RECIPES:
        try:
            result = train(name, RECIPES[name])
        except Exception:
            result = {"error": traceback.format_exc()}
        Path(f"{name}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
