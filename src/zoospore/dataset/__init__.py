"""The data pipeline."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._core.random import get_data_seed as get_seed, set_data_seed as set_seed
from zoospore.dataset import audio, config, debug, text, transforms, vision
from zoospore.dataset._dataset import (
    BatchDataset, ConcatDataset, Dataset, MapDataset, RepeatDataset, ShuffleDataset, TakeDataset, ZipDataset,
    zip_datasets as zip,
)
from zoospore.dataset._engine.batching import BatchInfo
from zoospore.dataset._engine.feedback import DSCallback
from zoospore.dataset._iterators import DictIterator, TupleIterator
from zoospore.dataset._readers.arrays import Cifar100Dataset, Cifar10Dataset
from zoospore.dataset._readers.base import DatasetCache, MappableDataset, SourceDataset
from zoospore.dataset._readers.folders import ImageFolderDataset
from zoospore.dataset._readers.mnist import FashionMnistDataset, KMnistDataset, MnistDataset
from zoospore.dataset._readers.objects import (
    FakeImageDataset, GeneratorDataset, NumpySlicesDataset, PaddedDataset, RandomDataset,
)
from zoospore.dataset._samplers import (
    DistributedSampler, PKSampler, RandomSampler, Sampler, SequentialSampler, Shuffle, SubsetRandomSampler,
    SubsetSampler, WeightedRandomSampler,
)
from zoospore.dataset._schema import Schema

__all__ = [
    "BatchDataset", "BatchInfo", "Cifar100Dataset", "Cifar10Dataset", "ConcatDataset", "DSCallback",
    "Dataset", "DatasetCache", "DictIterator", "DistributedSampler", "FakeImageDataset",
    "FashionMnistDataset", "GeneratorDataset", "ImageFolderDataset", "KMnistDataset", "MapDataset",
    "MappableDataset", "MnistDataset", "NumpySlicesDataset", "PKSampler", "PaddedDataset", "RandomDataset",
    "RandomSampler", "RepeatDataset", "Sampler", "Schema", "SequentialSampler", "Shuffle", "ShuffleDataset",
    "SourceDataset", "SubsetRandomSampler", "SubsetSampler", "TakeDataset", "TupleIterator",
    "WeightedRandomSampler", "ZipDataset", "audio", "config", "debug", "get_seed", "set_seed", "text",
    "transforms", "vision", "zip",
]
# fmt: on
