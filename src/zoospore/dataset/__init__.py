"""The data pipeline."""

# ruff: noqa: I001
# fmt: off
from zoospore._core.random import get_data_seed as get_seed, set_data_seed as set_seed
from zoospore.dataset import config, transforms, vision
from zoospore.dataset._mnist import FashionMnistDataset, MnistDataset
from zoospore.dataset._pipeline import Dataset
from zoospore.dataset._sources import GeneratorDataset, NumpySlicesDataset

__all__ = [
    "Dataset", "FashionMnistDataset", "GeneratorDataset", "MnistDataset", "NumpySlicesDataset", "config",
    "get_seed", "set_seed", "transforms", "vision",
]
# fmt: on
