"""Trains LeNet in graph mode. This is a plain MindSpore program: run it with `zoospore run`, or on MindSpore.

Without arguments it learns the handwritten digits that scikit-learn bundles (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository). With --data it reads a folder of MNIST-format files.
"""

import argparse
import gzip
import math
import shutil
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import dataset, nn
from mindspore.dataset import transforms, vision
from tqdm import tqdm


class LeNet(nn.Cell):
    def __init__(self, classes=10):
        super().__init__()
        self.features = nn.SequentialCell(
            nn.Conv2d(1, 6, 5),
            nn.BatchNorm2d(6),
            nn.ReLU(),
            nn.MaxPool2d(2, 2),
            nn.Conv2d(6, 16, 5, pad_mode="valid"),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.MaxPool2d(2, 2),
        )
        self.classifier = nn.SequentialCell(
            nn.Flatten(),
            nn.Dense(400, 120, activation="relu"),
            nn.Dense(120, 84, activation="relu"),
            nn.Dense(84, classes),
        )

    def construct(self, images):
        return self.classifier(self.features(images))


def digits():
    """The 8 x 8 digits, enlarged to MNIST's size. Every fifth is held out."""
    from sklearn.datasets import load_digits

    bundle = load_digits()
    enlarged = np.pad(np.kron(bundle.images, np.ones((3, 3))), ((0, 0), (2, 2), (2, 2)))
    images = (enlarged * 255 / 16).astype(np.uint8)[..., None]
    held_out = np.arange(len(images)) % 5 == 0
    return [
        dataset.NumpySlicesDataset((images[rows], bundle.target[rows]), ["image", "label"], shuffle=shuffle)
        for rows, shuffle in ((~held_out, True), (held_out, False))
    ]


def mnist(folder, scratch):
    # MindSpore itself reads these files only after they have been unpacked.
    if ms.__name__ == "mindspore" and not any(folder.glob("*ubyte")):
        for packed in folder.glob("*ubyte.gz"):
            with gzip.open(packed) as source, open(scratch / packed.stem, "wb") as target:
                shutil.copyfileobj(source, target)
        folder = scratch
    return [dataset.MnistDataset(str(folder), usage, shuffle=usage == "train") for usage in ("train", "test")]


def batches(rows, batch_size):
    rows = rows.map([vision.Rescale(1 / 255, 0), vision.HWC2CHW()], "image")
    return rows.map(transforms.TypeCast(ms.int32), "label").batch(batch_size)


def train(network, data, epochs, peak_rate):
    steps = epochs * data.get_dataset_size()
    rates = [peak_rate * (1 + math.cos(math.pi * step / steps)) / 2 for step in range(steps)]
    optimizer = nn.Adam(network.trainable_params(), rates)
    train_step = nn.TrainOneStepCell(nn.WithLossCell(network, nn.CrossEntropyLoss()), optimizer)
    train_step.set_train()
    rows = data.create_tuple_iterator(num_epochs=epochs)
    with tqdm(total=steps, unit="step") as progress:
        for epoch in range(1, epochs + 1):
            for images, labels in rows:
                loss = train_step(images, labels)
                progress.set_postfix(epoch=epoch, loss=f"{loss.item():.3f}", refresh=False)
                progress.update()


def accuracy(network, data):
    network.set_train(False)
    hits = [
        network(images).asnumpy().argmax(1) == labels.asnumpy()
        for images, labels in data.create_tuple_iterator(num_epochs=1)
    ]
    return np.concatenate(hits).mean()


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="MNIST-format files, gzipped or not")
    parser.add_argument("--epochs", type=positive, help="default: 3 with --data, 15 on the digits")
    parser.add_argument("--batch-size", type=positive, default=64)
    parser.add_argument("--learning-rate", type=float, default=3e-3, help="where the cosine schedule starts")
    parser.add_argument("--checkpoint", type=Path, default=Path("lenet.ckpt"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    checkpoint = str(options.checkpoint).removesuffix(".ckpt") + ".ckpt"
    options.checkpoint.parent.mkdir(parents=True, exist_ok=True)

    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            sources = mnist(options.data, Path(scratch)) if options.data else digits()
        except (ValueError, RuntimeError) as error:
            parser.exit(1, f"{error}\n")
        train_data, test_data = (batches(rows, options.batch_size) for rows in sources)

        network = LeNet()
        train(network, train_data, options.epochs or (3 if options.data else 15), options.learning_rate)
        print(f"Test accuracy: {accuracy(network, test_data):.2%}")

        ms.save_checkpoint(network, checkpoint)
        restored = LeNet()
        ms.load_param_into_net(restored, ms.load_checkpoint(checkpoint))
        print(f"Reloaded from {checkpoint}: {accuracy(restored, test_data):.2%}")


if __name__ == "__main__":
    main()
