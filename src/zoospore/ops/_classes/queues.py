"""Reading a dataset's batches from inside a network."""

import itertools
import weakref
from collections.abc import Iterator, Sequence

from zoospore._core import staging
from zoospore._core.dtypes import Type
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive

_queues = weakref.WeakValueDictionary[str, "Queue"]()
_numbers = itertools.count()


class Queue:
    """Batches under a name, for as long as this object lives."""

    def __init__(self, rows: Iterator[Sequence[Tensor]], name: str = "") -> None:
        self.rows, self.queue_name = rows, name or f"queue_{next(_numbers)}"
        _queues[self.queue_name] = self


@staging.opaque
def _next_row(name: str) -> Sequence[Tensor]:
    staging.eager_only("a dataset is read")
    if (queue := _queues.get(name)) is None or (row := next(queue.rows, None)) is None:
        raise RuntimeError(
            f"For 'GetNext', no DatasetHelper in sink mode feeds the queue {name!r}, "
            "and no device_que whose send() was called."
        )
    return row


class GetNext(Primitive):
    """The next batch of the queue `shared_name`, which must have these dtypes and shapes. -1 is any size."""

    def __init__(
        self, types: Sequence[Type], shapes: Sequence[Sequence[int]], output_num: int, shared_name: str
    ) -> None:
        super().__init__()
        if not len(types) == len(shapes) == output_num:
            raise ValueError(f"For 'GetNext', 'types' and 'shapes' must each have {output_num} entries.")
        self.types, self.shapes, self.output_num, self.shared_name = types, shapes, output_num, shared_name

    def __call__(self) -> tuple[Tensor, ...]:
        row = tuple(_next_row(self.shared_name))
        if len(row) != self.output_num or not all(map(_fits, row, self.types, self.shapes)):
            found = [(column.dtype, column.shape) for column in row]
            raise ValueError(
                f"For 'GetNext', the batch is {found}, not {self.types} of shapes {self.shapes}."
            )
        return row


def _fits(column: Tensor, dtype: Type, shape: Sequence[int]) -> bool:
    sizes = zip(shape, column.shape, strict=False)
    return column.dtype is dtype and len(shape) == column.ndim and all(a in (b, -1, None) for a, b in sizes)
