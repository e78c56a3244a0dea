"""DataLoader. Its worker processes and their queues are torch's."""

from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial
from multiprocessing.context import BaseContext
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import numpy as np
import torch.utils.data

from zoospore._core import checks, devices
from zoospore._core.generator import manual_seed
from zoospore._core.random import set_seed
from zoospore.dataset.dataloader._collating import default_collate, default_convert
from zoospore.dataset.dataloader._samplers import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    checked_generator,
    count_batches,
    flag,
    generator_or_new,
)
from zoospore.dataset.dataloader._sources import Dataset, IterableDataset

if TYPE_CHECKING:
    from torch.utils.data._utils.worker import WorkerInfo

_Sample = TypeVar("_Sample", covariant=True)


def get_worker_info() -> "WorkerInfo | None":
    """In a DataLoader's worker its `id`, `num_workers`, `seed` and `dataset`; anywhere else None."""
    return torch.utils.data.get_worker_info()


def _start_worker(then: Callable[[int], None] | None, worker_id: int) -> None:
    # A forked process cannot use its parent's GPU. Batches reach the device as they are unpickled.
    devices.set_device("CPU")
    seed = torch.initial_seed() % 2**32
    set_seed(seed)
    manual_seed(seed)
    if then is not None:
        then(worker_id)


def _refuse(reason: str, **is_given: bool) -> None:
    if given := [name for name, holds in is_given.items() if holds]:
        raise ValueError(f"For 'DataLoader', {given[0]!r} cannot be given {reason}.")


class DataLoader(Generic[_Sample]):
    """Iterates over the batches of a dataset, or with `batch_size=None` over its samples.

    With `num_workers` they are made in that many processes, each `prefetch_factor` batches ahead.
    """

    def __init__(
        self,
        dataset: Dataset[_Sample],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[list[int]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[..., object] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0.0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: BaseContext | str | None = None,
        generator: np.random.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        in_order: bool = True,
    ) -> None:
        name, is_iterable = "DataLoader", isinstance(dataset, IterableDataset)
        shuffles, has_sampler = shuffle is not None and flag(name, "shuffle", shuffle), sampler is not None
        self.dataset, self.worker_init_fn = dataset, worker_init_fn
        self.batch_size = None if batch_size is None else checks.integer(name, "batch_size", batch_size, 1)
        self.drop_last, self.in_order = flag(name, "drop_last", drop_last), flag(name, "in_order", in_order)
        self.num_workers = checks.integer(name, "num_workers", num_workers, 0)
        self.pin_memory = flag(name, "pin_memory", pin_memory)
        self.persistent_workers = flag(name, "persistent_workers", persistent_workers)
        self.timeout = checks.number_in(name, "timeout", timeout, 0)
        self.generator = checked_generator(name, generator)
        self.multiprocessing_context, self.prefetch_factor = multiprocessing_context, prefetch_factor
        if not num_workers:
            _refuse(
                "without workers",
                multiprocessing_context=multiprocessing_context is not None,
                prefetch_factor=prefetch_factor is not None,
                persistent_workers=persistent_workers,
            )
        else:
            ahead = 2 if prefetch_factor is None else prefetch_factor
            self.prefetch_factor = checks.integer(name, "prefetch_factor", ahead, 1)
        _refuse("with 'shuffle'", sampler=has_sampler and shuffles)
        if is_iterable:
            has_batches = batch_sampler is not None
            _refuse(
                "for an IterableDataset", shuffle=shuffles, sampler=has_sampler, batch_sampler=has_batches
            )
        elif not hasattr(dataset, "__getitem__"):
            raise NotImplementedError(f"{type(dataset).__name__} must define __getitem__().")
        elif sampler is None:
            sized = cast(Sized, dataset)
            sampler = RandomSampler(sized, generator=generator) if shuffles else SequentialSampler(sized)
        if batch_sampler is not None:
            sized_too = batch_size != 1
            _refuse(
                "with 'batch_sampler'",
                batch_size=sized_too,
                shuffle=shuffles,
                sampler=has_sampler,
                drop_last=drop_last,
            )
            self.batch_size = None
        elif sampler is not None and batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.sampler, self.batch_sampler = sampler, batch_sampler
        is_batched = batch_sampler is not None or batch_size is not None
        self.collate_fn: Callable[..., object] = collate_fn or (
            default_collate if is_batched else default_convert
        )
        self._loader = self._torch_loader()

    def _torch_loader(self) -> torch.utils.data.DataLoader[_Sample]:
        has_batches = self.batch_sampler is not None
        return torch.utils.data.DataLoader(
            cast(torch.utils.data.Dataset[_Sample], self.dataset),
            batch_size=1 if has_batches else self.batch_size,
            sampler=None if has_batches else self.sampler,
            batch_sampler=self.batch_sampler,
            num_workers=self.num_workers,
            collate_fn=self.collate_fn,
            pin_memory=self.pin_memory and torch.cuda.is_available(),
            drop_last=self.drop_last and not has_batches and self.batch_size is not None,
            timeout=self.timeout if self.num_workers else 0,
            worker_init_fn=partial(_start_worker, self.worker_init_fn),
            multiprocessing_context=self.multiprocessing_context,
            generator=torch.Generator(),
            prefetch_factor=self.prefetch_factor,
            persistent_workers=self.persistent_workers,
            in_order=self.in_order,
        )

    def __iter__(self) -> Iterator[object]:
        if self.num_workers:
            # The workers' seeds follow from this one.
            self._loader.generator.manual_seed(int(generator_or_new(self.generator).integers(2**63)))
        return iter(self._loader)

    def __len__(self) -> int:
        if self.sampler is not None:
            return len(cast(Sized, self.sampler if self.batch_sampler is None else self.batch_sampler))
        count = len(cast(Sized, self.dataset))
        return count if self.batch_size is None else count_batches(count, self.batch_size, self.drop_last)
