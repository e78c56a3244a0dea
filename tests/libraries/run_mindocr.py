"""A small CRNN of MindOCR learns to read four words, in the present folder: {eager,graph}"""

import sys
from pathlib import Path

import cv2
import mindspore as ms
import numpy as np
from mindocr.data import build_dataset
from mindocr.losses import build_loss
from mindocr.metrics import build_metric
from mindocr.models import build_model
from mindocr.models.backbones._registry import register_backbone_class
from mindocr.optim import create_optimizer
from mindocr.postprocess import build_postprocess
from mindocr.utils.callbacks import EvalSaveCallback
from mindocr.utils.ema import EMA
from mindocr.utils.model_wrapper import NetWithLossWrapper
from mindocr.utils.train_step_wrapper import TrainOneStepWrapper

WORDS, EPOCHS = ["ab", "cd", "e1", "f"], 250


def words(columns, is_train):
    lines = []
    for word in WORDS:
        image = np.zeros((32, 32, 3), np.uint8)
        cv2.putText(image, word, (1, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)
        cv2.imwrite(f"{word}.png", image)
        lines.append(f"{word}.png\t{word}\n")
    Path("labels.txt").write_text("".join(lines))
    pipeline = [
        {"DecodeImage": {"img_mode": "RGB", "to_float32": False}},
        {"RecCTCLabelEncode": {"max_text_len": 3}},
        {"NormalizeImage": {"is_hwc": True, "mean": [127.0] * 3, "std": [127.0] * 3}},
        {"ToCHWImage": None},
    ]
    source = {"type": "RecDataset", "dataset_root": ".", "data_dir": ".", "label_file": "labels.txt"}
    source |= {"shuffle": False, "transform_pipeline": pipeline, "output_columns": columns}
    loader = {"batch_size": 4, "shuffle": False, "drop_remainder": True, "num_workers": 1}
    return build_dataset(source, loader, is_train=is_train)


@register_backbone_class
class Columns(ms.nn.Cell):
    """Features of each four columns of an image."""

    out_channels = 16

    def __init__(self, **_):
        super().__init__()
        self.conv, self.norm = ms.nn.Conv2d(3, 16, (32, 4), (32, 4)), ms.nn.BatchNorm2d(16)

    def construct(self, x):
        return [ms.ops.relu(self.norm(self.conv(x)))]


def recognizer(**options):
    backbone = {"name": "Columns"}
    neck, head = {"name": "RNNEncoder", "hidden_size": 16}, {"name": "CTCHead", "out_channels": 37}
    return build_model({"type": "rec", "backbone": backbone, "neck": neck, "head": head}, **options)


def main():
    network, decode = recognizer(amp_level="O2"), build_postprocess({"name": "RecCTCLabelDecode"})
    loss = build_loss("CTCLoss", pred_seq_len=8, max_label_len=3, batch_size=4)
    ema = EMA(network, ema_decay=0.5)
    step = TrainOneStepWrapper(
        NetWithLossWrapper(network, loss, pred_cast_fp32=True),
        create_optimizer(network.trainable_params(), "adamw", lr=0.02),
        ms.nn.FixedLossScaleUpdateCell(16),
        ema,
        gradient_accumulation_steps=2,
        clip_grad=True,
    )
    held = words(["image", "text_padded", "text_length"], False)
    metric = build_metric({"name": "RecMetric"})
    saver = EvalSaveCallback(
        network,
        held,
        None,
        decode,
        [metric],
        True,
        batch_size=4,
        main_indicator="acc",
        ema=ema,
        val_start_epoch=EPOCHS,
    )
    ms.Model(step).train(EPOCHS, words(["image", "text_seq"], True).repeat(2), saver, dataset_sink_mode=False)

    images = next(iter(held))[0]
    trained = recognizer(ckpt_load_path="best.ckpt", amp_level="O0").set_train(False)
    ms.export(trained, images, file_name="reader", file_format="MINDIR")
    for each in (trained, ms.nn.GraphCell(ms.load("reader.mindir"))):
        assert (read := decode(each(images))["texts"]) == WORDS, read


if __name__ == "__main__":
    ms.set_seed(0)
    ms.set_context(mode=ms.GRAPH_MODE if sys.argv[1] == "graph" else ms.PYNATIVE_MODE)
    main()
