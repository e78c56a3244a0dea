"""The two kinds of source that a DataLoader reads."""

from collections.abc import Iterator
from typing import Generic, TypeVar

import torch.utils.data

from zoospore._core.holder import unwrap
from zoospore._eager.tensor.tensor import Tensor

_Sample = TypeVar("_Sample", covariant=True)


class Dataset(Generic[_Sample]):
    """Samples by index. Define `__getitem__`, and `__len__` for the built-in samplers."""

    def __getitem__(self, index: int) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__().")


class IterableDataset(Dataset[_Sample]):
    """Samples in an order of their own. Each worker iterates over a copy: see `get_worker_info`."""

    def __iter__(self) -> Iterator[_Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__().")


# torch's workers tell the two kinds apart by this class.
torch.utils.data.IterableDataset.register(IterableDataset)


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """The rows of Tensors that are equally long."""

    def __init__(self, *tensors: Tensor) -> None:
        lengths = [len(unwrap("TensorDataset", tensor, "tensors")) for tensor in tensors]
        if len(set(lengths)) != 1:
            raise ValueError(f"For 'TensorDataset', the Tensors must have one length, but have {lengths}.")
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])
