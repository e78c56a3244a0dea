"""The data pipeline."""

from zoospore._core.random import get_data_seed as get_seed
from zoospore._core.random import set_data_seed as set_seed
from zoospore.dataset import config, transforms, vision
from zoospore.dataset._mnist import FashionMnistDataset, MnistDataset
from zoospore.dataset._pipeline import Dataset
from zoospore.dataset._sources import GeneratorDataset, NumpySlicesDataset

__all__ = [
    "Dataset",
    "FashionMnistDataset",
    "GeneratorDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "config",
    "get_seed",
    "set_seed",
    "transforms",
    "vision",
]
