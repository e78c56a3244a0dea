"""Jobs of MindYOLO, in the present folder: `losses STAGE NAME...` or `train`."""

import sys
from pathlib import Path

import cv2
import mindspore as ms
import numpy as np
from mindyolo.data import COCODataset, create_loader
from mindyolo.models import create_loss, create_model
from mindyolo.optim import EMA, create_group_param, create_optimizer
from mindyolo.utils.config import Config
from mindyolo.utils.metrics import non_max_suppression
from mindyolo.utils.train_step_factory import create_train_step_fn, get_gradreducer, get_loss_scaler
from mindyolo.utils.trainer_factory import create_trainer

STRIDES = [8, 16, 32]
ANCHORS = [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]]
ANCHORED = {"box": 0.05, "obj": 1.0, "cls": 0.5, "anchor_t": 4.0, "label_smoothing": 0.0, "fl_gamma": 0.0}
ANCHORED |= {"cls_pw": 1.0, "obj_pw": 1.0, "anchors": ANCHORS}
LOSSES = {
    "YOLOv5Loss": ANCHORED,
    "YOLOv8Loss": {"box": 7.5, "cls": 0.5, "dfl": 1.5, "reg_max": 16},
}


class OfLevels(ms.nn.Cell):
    def __init__(self, loss):
        super().__init__()
        self.loss = loss

    def construct(self, a, b, c, labels, images):
        return self.loss((a, b, c), labels, images)


def losses(stage, *names):
    """Saves each loss of random predictions, and its gradient. They are written for graph mode alone."""
    boxes = [[0, 1, 0.3, 0.4, 0.2, 0.3], [0, 0, 0.6, 0.55, 0.7, 0.6], [0, -1, -1, -1, -1, -1]]
    labels = ms.Tensor([boxes, [[1, *box[1:]] for box in boxes]], ms.float32)
    for name in names:
        random, sides = np.random.default_rng(0), [128 // stride for stride in STRIDES]
        shapes = [(2, 3, n, n, 7) if "anchors" in LOSSES[name] else (2, 66, n, n) for n in sides]
        loss = create_loss(name, **LOSSES[name], stride=STRIDES, nc=2)
        levels = [ms.Tensor(random.standard_normal(shape), ms.float32) for shape in shapes]
        gradient = ms.value_and_grad(OfLevels(loss), (0, 1, 2), has_aux=True)
        (_, terms), gradients = gradient(*levels, labels, ms.ops.zeros((2, 3, 128, 128)))
        flat = np.concatenate([each.asnumpy().ravel() for each in gradients])
        np.savez(f"{name}.{stage}.npz", terms=terms.asnumpy(), gradient=flat)


def squares(count):
    """Images with one bright square each, and their boxes."""
    random = np.random.default_rng(0)
    for folder in ("images", "labels"):
        Path(folder).mkdir()
    for number in range(count):
        image, (x, y) = random.integers(0, 40, (64, 64, 3), np.uint8), random.integers(2, 30, 2)
        image[y : y + 32, x : x + 32] = 230
        cv2.imwrite(f"images/{number}.png", image)
        Path(f"labels/{number}.txt").write_text(f"0 {(x + 16) / 64} {(y + 16) / 64} 0.5 0.5\n")
        yield image, (x, y, x + 32, y + 32)


def small_network(**options):
    layers = [[-1, 1, "ConvNormAct", [width, 3, 2]] for width in (8, 16, 16, 16, 16)]
    settings = {
        "depth_multiple": 1,
        "width_multiple": 1,
        "max_channels": 64,
        "reg_max": 16,
        "stride": STRIDES,
    }
    head = [[[2, 3, 4], 1, "YOLOv8Head", ["nc", "reg_max", "stride"]]]
    config = Config(settings | {"nc": 2, "backbone": layers, "head": head})
    return create_model("yolov8", model_cfg=config, num_classes=2, **options)


def batches(epochs):
    transforms = [
        {"func_name": "letterbox", "scaleup": True},
        {"func_name": "label_norm", "xyxy2xywh_": True},
        {"func_name": "label_pad", "padding_size": 4, "padding_value": -1},
        {"func_name": "image_norm", "scale": 255.0},
        {"func_name": "image_transpose", "bgr2rgb": True, "hwc2chw": True},
    ]
    data = COCODataset(str(Path("images").resolve()), 64, transforms, is_training=True, batch_size=8)
    columns = data.column_names_getitem, data.column_names_collate
    return create_loader(data, data.train_collate_fn, *columns, 8, epochs, num_parallel_workers=1)


def train(epochs=100):
    """Trains with amp, EMA and accumulation; the checkpoint and its export then find the squares."""
    images, boxes = zip(*squares(16), strict=True)
    network = small_network()
    ema = EMA(network, small_network())
    ms.amp.auto_mixed_precision(network, amp_level="O2")
    loss, scaler = (
        create_loss("YOLOv8Loss", **LOSSES["YOLOv8Loss"], stride=STRIDES, nc=2),
        get_loss_scaler("dynamic", 8),
    )
    rates = np.linspace(0.02, 0.002, 2 * epochs).tolist()
    optimizer = create_optimizer(
        create_group_param(network.trainable_params()), "momentum", rates, nesterov=True
    )
    reducer = get_gradreducer(False, optimizer.parameters)
    step = create_train_step_fn(
        "detect", network, loss, optimizer, 1, scaler, reducer, ema, ms_jit=True, clip_grad=True
    )
    network.set_train(True)
    trainer = create_trainer(
        "small", step, scaler, network, loss, ema, optimizer, batches(epochs), 2, [], reducer, False, False
    )
    trainer.train(epochs, True, accumulate=2, keep_checkpoint_max=1, save_dir=".", rank_size=1)

    inputs = ms.Tensor(np.stack(images)[..., ::-1].transpose(0, 3, 1, 2) / 255, ms.float32)
    trained = small_network(checkpoint_path=f"weights/EMA_small-{epochs}_2.ckpt").set_train(False)
    predictions = trained(inputs)[0].asnumpy()
    found = non_max_suppression(predictions.copy(), conf_thres=0.05, conf_free=True)
    np.testing.assert_allclose([each[0, :4] for each in found], boxes, atol=8)
    ms.export(trained, inputs, file_name="small", file_format="MINDIR")
    np.testing.assert_allclose(
        ms.nn.GraphCell(ms.load("small.mindir"))(inputs)[0].asnumpy(), predictions, atol=1e-2
    )


if __name__ == "__main__":
    ms.set_seed(0)
    ms.set_context(mode=ms.GRAPH_MODE)
    {"losses": losses, "train": train}[sys.argv[1]](*sys.argv[2:])
