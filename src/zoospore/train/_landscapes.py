"""Loss landscapes: the loss on a plane through the weights of a run."""

import itertools
import json
import math
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions import watching
from zoospore._metrics.averages import Loss
from zoospore.dataset import Dataset, GeneratorDataset
from zoospore.train._files import open_records
from zoospore.train._model import Model
from zoospore.train._snapshots import FOLDER, METADATA, Options
from zoospore.train._summaries import SummaryRecord

Floats = NDArray[np.float64]
Setup = Callable[[], tuple[Model, Cell, Dataset, Mapping[str, object]]]
#: How far a landscape reaches beyond the path, as a part of its extent.
_MARGIN = 0.2


def _across_path(path: Floats) -> tuple[Floats, Floats]:
    """The two directions in which the path moves most about its end, and its points in their plane."""
    directions = np.linalg.svd(path - path[-1], full_matrices=False)[2][:2]
    return directions, (path - path[-1]) @ directions.T


def _at_random(weights: Sequence[Floats]) -> Floats:
    """Two directions whose part for each Parameter is as long as that Parameter."""
    parts = [np.random.standard_normal((2, weight.size)) for weight in weights]
    lengths = [
        np.linalg.norm(w) / np.linalg.norm(p, axis=1, keepdims=True)
        for w, p in zip(weights, parts, strict=True)
    ]
    return np.concatenate(list(map(np.multiply, parts, lengths)), axis=1)


class _Surface:
    """The loss as a function of the trainable weights, on a fixed sample of the data."""

    def __init__(self, setup: Setup, samples: int) -> None:
        self._model, self.network, dataset, metrics = setup()
        losses = [name for name, metric in metrics.items() if isinstance(metric, Loss)]
        if not losses:
            raise ValueError("For 'SummaryLandscape', the metrics of 'callback_fn' must include a Loss.")
        count = math.ceil(samples / dataset.get_batch_size())
        # Every point of a landscape has to see the same rows, whatever the dataset shuffles or draws.
        batches = list(
            itertools.islice(dataset.create_tuple_iterator(num_epochs=1, output_numpy=True), count)
        )
        self._sample = GeneratorDataset(batches, dataset.get_col_names(), shuffle=False)
        self._name, self.weights = losses[0], self.network.trainable_params()

    def __call__(self, point: Floats) -> float:
        ends = np.cumsum([weight.size for weight in self.weights])
        for weight, part in zip(self.weights, np.split(point, ends[:-1]), strict=True):
            writes.assign(weight, Tensor(part.reshape(weight.shape), weight.dtype))
        return float(self._model.eval(self._sample)[self._name])


class SummaryLandscape:
    """Makes landscapes from the weights that a SummaryCollector with `collect_landscape` has kept."""

    def __init__(self, summary_dir: str | os.PathLike[str]) -> None:
        self._folder = Path(summary_dir).resolve()

    def clean_ckpt(self) -> None:
        """Removes those weights."""
        shutil.rmtree(self._folder / FOLDER, ignore_errors=True)

    def _load(self, surface: _Surface, unit: str, count: int) -> list[Floats]:
        """Loads a snapshot, and gives its trainable weights."""
        records = open_records(self._folder / FOLDER / f"{unit}_{count}.ckpt")
        for parameter in surface.network.get_parameters():
            if parameter.name not in records:
                raise ValueError(f"For 'SummaryLandscape', the run had no Parameter {parameter.name!r}.")
            writes.assign(parameter, Tensor(records[parameter.name], parameter.dtype))
        return [np.asarray(records[weight.name], np.float64).ravel() for weight in surface.weights]

    def _landscapes(self, surface: _Surface, options: Options) -> Iterable[tuple[str, dict[str, Floats]]]:
        size, unit = options.landscape_size, options.unit

        def grid(centre: Floats, directions: Floats, low: Floats, high: Floats) -> dict[str, Floats]:
            x, y = np.linspace(low, high, size).T
            loss = [[surface(centre + a * directions[0] + b * directions[1]) for a in x] for b in y]
            return {"x": x, "y": y, "loss": np.array(loss)}

        for interval in map(sorted, options.intervals) if options.create_landscape.get("train", True) else ():
            path = np.stack([np.concatenate(self._load(surface, unit, count)) for count in interval])
            directions, points = _across_path(path)
            margin = np.ptp(points, axis=0) * _MARGIN
            found = grid(path[-1], directions, points.min(0) - margin, points.max(0) + margin)
            heights = [[surface(path[-1] + point @ directions)] for point in points]
            yield f"{unit}_{interval[0]}_{interval[-1]}", found | {"path": np.hstack([points, heights])}
        if options.create_landscape.get("result", True):
            weights = self._load(surface, unit, max(map(max, options.intervals)))
            yield "result", grid(np.concatenate(weights), _at_random(weights), -np.ones(2), np.ones(2))

    def gen_landscapes_with_multi_process(
        self,
        callback_fn: Setup,
        collect_landscape: Mapping[str, object] | None = None,
        device_ids: Sequence[int] | None = None,
        output: str | os.PathLike[str] | None = None,
    ) -> None:
        """Writes each as an image for TensorBoard, and as arrays in `landscape/<name>/`.

        `callback_fn()` gives a Model, its network, a dataset and its metrics, one of which is a Loss. This
        process does all the work on the current device, whatever `device_ids` lists.
        """
        checks.integers("SummaryLandscape", "device_ids", device_ids or (), 0)
        if not (metadata := self._folder / FOLDER / METADATA).is_file():
            raise FileNotFoundError(
                f"No SummaryCollector with 'collect_landscape' has left {str(metadata)!r}."
            )
        options = Options().updated(json.loads(metadata.read_text()) | dict(collect_landscape or {}))
        folder = self._folder if output is None else Path(output)
        with SummaryRecord(folder) as record:
            for name, arrays in self._landscapes(_Surface(callback_fn, options.num_samples), options):
                for key, values in arrays.items():
                    watching.save(folder / "landscape" / name / f"{key}.npy", values)
                record.add_value("image", f"landscape/{name}", Tensor(arrays["loss"][None, None]))
                record.record(0)
