"""From samples to Tensors."""

import copy
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from typing import cast

import numpy as np

from zoospore._core.dtypes import float64
from zoospore._eager.operators.shape.arrangement import stack
from zoospore._eager.tensor.tensor import Tensor


def _is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "SUO"


def _mapping_like(sample: Mapping[object, object], items: dict[object, object]) -> object:
    with suppress(TypeError):
        if not isinstance(sample, MutableMapping):
            return cast(Callable[[object], object], type(sample))(items)
        # A copy keeps what else the class holds, such as a defaultdict's factory.
        copied = copy.copy(sample)
        copied.update(items)
        return copied
    return items


def _sequence_like(sample: Sequence[object], items: list[object]) -> object:
    """A plain tuple becomes a list, as does a sequence that cannot be made from one."""
    kind = cast(Callable[..., object], type(sample))
    if isinstance(sample, tuple):
        return kind(*items) if hasattr(sample, "_fields") else items
    with suppress(TypeError):
        return kind(items)
    return items


def default_convert(data: object) -> object:
    """`data` with Tensors in the place of NumPy's numbers and arrays of numbers, at any depth."""
    if _is_numeric(data):
        return Tensor.from_numpy(data) if isinstance(data, np.ndarray) else Tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data


def default_collate(batch: Sequence[object]) -> object:
    """One value of the samples' structure, in which numbers, arrays and Tensors are stacked.

    Python floats give float64, and strings stay as they are.
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor):
        return stack(cast(Sequence[Tensor], batch))
    if _is_numeric(first):
        return Tensor.from_numpy(np.stack(cast(Sequence[np.generic], batch)))
    if isinstance(first, int | float):
        return Tensor(list(batch), float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        mappings = cast(Sequence[Mapping[object, object]], batch)
        return _mapping_like(first, {key: default_collate([each[key] for each in mappings]) for key in first})
    if isinstance(first, Sequence):
        rows = cast(Sequence[Sequence[object]], batch)
        if len(lengths := sorted({len(row) for row in rows})) > 1:
            raise RuntimeError(f"The samples of a batch must be equally long, but have {lengths} items.")
        return _sequence_like(first, [default_collate(column) for column in zip(*rows, strict=True)])
    kind = f"arrays of {first.dtype}" if isinstance(first, np.ndarray) else type(first).__name__
    raise TypeError(f"'default_collate' cannot make a batch of {kind}. Give the DataLoader a 'collate_fn'.")
