"""The base class of metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Self, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from zoospore._core import dtypes
from zoospore._eager.tensor.tensor import Tensor

Array: TypeAlias = NDArray[Any]
_F = TypeVar("_F", bound=Callable[..., Any])


def rearrange_inputs(func: _F) -> _F:
    """Decorates a metric's `update`, which then gets the inputs that `set_indexes` chose."""

    @wraps(func)
    def update(self: Any, *inputs: Any) -> Any:
        return func(self, *([inputs[at] for at in self.indexes] if self.indexes else inputs))

    return cast(_F, update)


class Metric(ABC):
    """The base of metrics, which sum up a result over the batches of an evaluation.

    A subclass defines `clear`, which forgets, `update`, which takes a batch, and `eval`, which gives the
    result so far. `Model.eval` calls them in that order; calling the metric itself does so for one batch.

    Examples:
        >>> class WorstError(nn.Metric):
        ...     def clear(self):
        ...         self.worst = 0.0
        ...     def update(self, predictions, labels):
        ...         self.worst = max(self.worst, (predictions - labels).abs().max().item())
        ...     def eval(self):
        ...         return self.worst
        >>> WorstError()(Tensor([1.0, 5.0]), Tensor([1.0, 2.0]))
        3.0
    """

    _indexes: list[int] | None = None

    @abstractmethod
    def clear(self) -> None:
        """Forgets all batches."""

    @abstractmethod
    def update(self, *inputs: Any) -> None:
        """Takes a batch, usually predictions and labels."""

    @abstractmethod
    def eval(self) -> Any:
        """The result for the batches since `clear`."""

    def __call__(self, *inputs: Any) -> Any:
        self.clear()
        self.update(*inputs)
        return self.eval()

    @property
    def indexes(self) -> list[int] | None:
        """What `set_indexes` was given."""
        return self._indexes

    def set_indexes(self, indexes: list[int]) -> Self:
        """Chooses and orders the inputs of an `update` that is decorated with `rearrange_inputs`."""
        if not isinstance(indexes, list) or not all(isinstance(at, int) for at in indexes):
            raise ValueError(f"For 'set_indexes', 'indexes' must be a list of ints, but got {indexes!r}.")
        self._indexes = indexes
        return self

    def _convert_data(self, data: Any) -> Array:
        if isinstance(data, Tensor):
            return (data.float() if data.dtype is dtypes.bfloat16 else data).asnumpy()
        if not isinstance(data, list | np.ndarray | np.generic):
            raise TypeError(
                f"For '{type(self).__name__}', expected a Tensor, list or array, "
                f"but got {type(data).__name__}."
            )
        return np.asarray(data)

    def _counted(self, inputs: Sequence[Any], count: int) -> Sequence[Any]:
        if len(inputs) != count:
            raise ValueError(
                f"For '{type(self).__name__}', 'update' takes {count} inputs, but got {len(inputs)}."
            )
        return inputs

    def _arrays(self, inputs: Sequence[Any], count: int = 2) -> list[Array]:
        return [self._convert_data(each) for each in self._counted(inputs, count)]

    def _mismatch(self, predictions: Array, labels: Array) -> ValueError:
        return ValueError(
            f"For '{type(self).__name__}', predictions of shape {predictions.shape} "
            f"do not fit labels of shape {labels.shape}."
        )

    def _require_samples(self, seen: object) -> None:
        if not seen:
            raise RuntimeError(f"For '{type(self).__name__}', there are no samples. Call 'update' first.")


class Average(Metric):
    """A metric that is a running total over a running count."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._total, self._count = np.float64(0), 0

    def _add(self, total: Any, count: int) -> None:
        self._total += total
        self._count += count

    def eval(self) -> Any:
        self._require_samples(self._count)
        return self._total / self._count
