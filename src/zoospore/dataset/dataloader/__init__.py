"""Batches from any Python collection or iterable, with no pipeline."""

from zoospore.dataset.dataloader._collating import default_collate, default_convert
from zoospore.dataset.dataloader._loader import DataLoader, get_worker_info
from zoospore.dataset.dataloader._samplers import (
    BatchSampler,
    DistributedSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
)
from zoospore.dataset.dataloader._sources import Dataset, IterableDataset, TensorDataset

__all__ = [
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "DistributedSampler",
    "IterableDataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "TensorDataset",
    "default_collate",
    "default_convert",
    "get_worker_info",
]
