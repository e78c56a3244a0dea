"""A Cell that reads a dataset."""

from collections.abc import Sequence

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core.dtypes import Type
from zoospore._eager.tensor.tensor import Tensor


class GetNextSingleOp(Cell):
    """`ops.GetNext` as a Cell."""

    def __init__(
        self, dataset_types: Sequence[Type], dataset_shapes: Sequence[Sequence[int]], queue_name: str
    ) -> None:
        super().__init__()
        self.get_next = ops.GetNext(dataset_types, dataset_shapes, len(dataset_types), queue_name)

    def construct(self) -> tuple[Tensor, ...]:
        return self.get_next()
