"""Transforms of any column."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._core import dtypes

__all__ = ["Compose", "TypeCast"]


class TypeCast:
    """Converts to a MindSpore or NumPy dtype."""

    def __init__(self, data_type: Any) -> None:
        self.data_type = dtypes.dtype_to_nptype(data_type)

    def __call__(self, data: Any) -> NDArray[Any]:
        return np.asarray(data).astype(self.data_type)


class Compose:
    """Applies transforms in turn."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        if not transforms or not all(map(callable, transforms)):
            raise ValueError(f"For 'Compose', expected a list of transforms, but got {transforms!r}.")
        self.transforms = list(transforms)

    def __call__(self, *data: Any) -> Any:
        for transform in self.transforms:
            result = transform(*data)
            data = result if isinstance(result, tuple) else (result,)
        return data[0] if len(data) == 1 else data
