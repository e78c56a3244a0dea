"""The Cell with which libraries split a batch into micro-batches."""

from zoospore import nn
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._training.micro_batches import micro_batch


class MicroBatch(nn.Cell):
    """Piece `i` of each input."""

    def __init__(self, micro_size: int) -> None:
        super().__init__()
        self.micro_size = micro_size

    def construct(self, i: int, *inputs: Tensor) -> tuple[Tensor, ...]:
        return micro_batch("_MicroBatch", inputs, self.micro_size, i)
