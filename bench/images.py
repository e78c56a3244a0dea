#!/usr/bin/env python3
"""Images a second of a training pipeline: decode JPEG, random crop, flip, normalise, batch.

Run it with the Python that has zoospore, on an otherwise idle machine. MINDSPORE_PYTHON names a
Python that has the real MindSpore; the two then take turns on the same files.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SYSTEMS = {"zoospore": sys.executable, "mindspore": os.environ.get("MINDSPORE_PYTHON", "")}


def write_images(folder: Path, count: int) -> None:
    """Smooth pictures with grain, about as large as ImageNet's in pixels and in bytes."""
    import numpy as np
    from PIL import Image

    generator = np.random.default_rng(0)
    for at in range(count):
        shapes = Image.fromarray(generator.integers(256, size=(24, 32, 3), dtype=np.uint8)).resize((500, 375))
        pixels = np.clip(np.asarray(shapes) + generator.normal(0, 12, (375, 500, 1)), 0, 255)
        (folder / str(at % 10)).mkdir(exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / str(at % 10) / f"{at}.jpg", quality=90)


def rate(system: str, folder: str, workers: int, epochs: int) -> float:
    """In this process. The first epoch is not timed."""
    dataset = importlib.import_module(f"{system}.dataset")
    vision = importlib.import_module(f"{system}.dataset.vision")
    dataset.config.set_seed(0)
    operations = [
        vision.Decode(),
        vision.RandomResizedCrop(224),
        vision.RandomHorizontalFlip(),
        vision.Normalize([124.0, 116.0, 104.0], [58.0, 57.0, 57.0]),
        vision.HWC2CHW(),
    ]
    data = dataset.ImageFolderDataset(folder, num_parallel_workers=workers)
    batches = data.map(operations, "image", num_parallel_workers=workers).batch(32).create_tuple_iterator()
    for _ in batches:
        pass
    start = time.perf_counter()
    count = sum(images.shape[0] for _ in range(epochs) for images, _ in batches)
    return count / (time.perf_counter() - start)


def run(system: str, folder: str, workers: int, epochs: int) -> float:
    """In a process of its own."""
    command = [SYSTEMS[system], __file__, "--measure", json.dumps([system, folder, workers, epochs])]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{system} failed: {done.stderr.strip()[-1000:]}")
    return float(done.stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1024)
    parser.add_argument("--workers", type=int, default=min(8, os.cpu_count() or 1))
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        print(rate(*args.measure))
        return

    rates: dict[str, list[float]] = {system: [] for system, python in SYSTEMS.items() if python}
    with tempfile.TemporaryDirectory() as folder:
        write_images(Path(folder), args.images)
        for system in list(rates) * args.rounds:
            rates[system].append(run(system, folder, args.workers, args.epochs))
    medians = {system: statistics.median(each) for system, each in rates.items()}
    for system, median in medians.items():
        print(f"{system:10}{median:8.0f} images/s with {args.workers} workers")
    if "mindspore" in medians:
        print(f"over MindSpore: {medians['zoospore'] / medians['mindspore']:.2f}")


if __name__ == "__main__":
    main()
